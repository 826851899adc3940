# A library that reads and writes in no set order gives wrong numbers if an output shares memory with another array.
#
# Two blocks of one matrix lie among each other's bytes and share none, so it is not enough to compare where they begin
# and end. That only picks the pairs for the exact test.

cdef enum:
    MOST_UNSORTED = 12


cdef inline Footprint *note_footprint(Call *call, const Region *region, size_t bits, char *address) except NULL:
    """Add one to the call, for the argument that is being checked."""
    cdef Footprint *footprint = <Footprint *>scratch(call.scope, 1, sizeof(Footprint), sizeof(void *))
    footprint_of(region, bits, footprint)
    footprint.address, footprint.argument, footprint.kept_as = address, call.scope.converting, NULL
    footprint.is_written, footprint.in_place = region.is_written, region.in_place
    footprint.in_place_at = region.in_place_at * bits >> 3
    footprint.next, call.footprints = call.footprints, footprint
    return footprint


cdef int check_overlaps(Call *call) except -1:
    cdef Footprint *footprint = call.footprints
    cdef Footprint *other
    cdef size_t count = 0
    while footprint:
        set_bounds(footprint)
        if footprint.is_written and footprint.axis_count > 1 and overlaps_itself(footprint):
            refuse_overlap(call, footprint, footprint)
        footprint, count = footprint.next, count + 1
    if count > MOST_UNSORTED:
        return check_in_order(call, count)
    footprint = call.footprints
    while footprint:
        other = footprint.next
        while other:
            if footprint.start < other.end and other.start < footprint.end:
                check_pair(call, other, footprint)
            other = other.next
        footprint = footprint.next
    return 0


cdef inline void set_bounds(Footprint *footprint) noexcept:
    cdef int64_t reach
    footprint.start = footprint.address
    footprint.end = footprint.address + footprint.axes[0].length
    for axis in range(1, footprint.axis_count):
        reach = (footprint.axes[axis].length - 1) * footprint.axes[axis].stride
        footprint.start, footprint.end = footprint.start + min(reach, 0), footprint.end + max(reach, 0)


cdef int by_start(const void *one, const void *other) noexcept nogil:
    cdef char *first = (<Footprint **>one)[0].start
    cdef char *second = (<Footprint **>other)[0].start
    return (first > second) - (first < second)


cdef int check_in_order(Call *call, size_t count) except -1:
    """Compare each footprint with just those outputs, sorted by address, whose bounds may reach it."""
    cdef Footprint **outputs = <Footprint **>scratch(call.scope, count, sizeof(void *), sizeof(void *))
    cdef Footprint *footprint = call.footprints
    cdef Py_ssize_t low, high, widest = 0, output_count = 0
    while footprint:
        if footprint.is_written:
            outputs[output_count], output_count = footprint, output_count + 1
            widest = max(widest, footprint.end - footprint.start)
        footprint = footprint.next
    qsort(outputs, output_count, sizeof(void *), by_start)
    footprint = call.footprints
    while footprint:
        low, high = 0, output_count
        while low < high:
            if outputs[(low + high) // 2].start + widest <= footprint.start:
                low = (low + high) // 2 + 1
            else:
                high = (low + high) // 2
        while low < output_count and outputs[low].start < footprint.end:
            if outputs[low] != footprint:
                check_pair(call, footprint, outputs[low])
            low += 1
        footprint = footprint.next
    return 0


cdef inline bint is_in_place(const Footprint *whole, const Footprint *part) noexcept:
    return whole.in_place >> part.argument & 1 and whole.address + whole.in_place_at == part.address


cdef int check_pair(Call *call, const Footprint *one, const Footprint *other) except -1:
    if not (one.is_written or other.is_written):
        return 0
    if is_in_place(one, other) or is_in_place(other, one):
        return 0
    # Go forwards from the first byte of one, and backwards from the last of the other. They share a byte if that meets.
    cdef Axis[2 * CG_MOST_FOOTPRINT_AXES] axes
    cdef int axis, count = one.axis_count + other.axis_count
    memcpy(axes, one.axes, one.axis_count * sizeof(Axis))
    memcpy(axes + one.axis_count, other.axes, other.axis_count * sizeof(Axis))
    for axis in range(count):
        axes[axis].stride = cg_abs(axes[axis].stride)
    if can_reach(axes, merge_axes(axes, count), other.end - 1 - one.start):
        refuse_overlap(call, other if other.is_written else one, one if other.is_written else other)
    return 0


cdef inline bint overlaps_itself(const Footprint *footprint) noexcept:
    if footprint.axis_count == 2:
        return footprint.axes[1].length > 1 and cg_abs(footprint.axes[1].stride) < footprint.axes[0].length
    return has_two_ways_to_a_byte(footprint)


cdef bint has_two_ways_to_a_byte(const Footprint *footprint) noexcept:
    """They differ first along one axis, by a step or more. Steps either way along the earlier axes must undo that."""
    cdef Axis[CG_MOST_FOOTPRINT_AXES] axes
    cdef int64_t stride, middle
    cdef int axis, earlier
    for axis in range(1, footprint.axis_count):
        stride, middle = cg_abs(footprint.axes[axis].stride), 0
        for earlier in range(axis):
            axes[earlier] = Axis(2 * footprint.axes[earlier].length - 1, cg_abs(footprint.axes[earlier].stride))
            middle += (footprint.axes[earlier].length - 1) * axes[earlier].stride
        axes[axis] = Axis(footprint.axes[axis].length - 1, stride)
        if axes[axis].length and can_reach(axes, merge_axes(axes, axis + 1), middle - stride):
            return True
    return False


cdef bint can_reach(const Axis *axes, int count, int64_t distance) noexcept:
    """Tell whether some steps along these axes, of which the widest is the last, add up to the distance."""
    if count == 0 or distance < 0:
        return distance == 0
    cdef Axis widest = axes[count - 1]
    cdef int64_t by_others = 0, steps = min(distance // widest.stride, widest.length - 1)
    for axis in range(count - 1):
        by_others += (axes[axis].length - 1) * axes[axis].stride
    while steps >= 0 and distance - steps * widest.stride <= by_others:
        if can_reach(axes, count - 1, distance - steps * widest.stride):
            return True
        steps -= 1
    return False


cdef int refuse_overlap(Call *call, const Footprint *output, const Footprint *other) except -1:
    call.scope.converting = output.argument
    written = f"{text(output.kept_as)}: its array is written to" if output.kept_as else "it is written to"
    if other.argument == output.argument and other.kept_as == output.kept_as:
        raise ValueError(f"{written}, and its parts overlap each other. Give each output memory of its own")
    name = repr(parameter_names(call.function)[other.argument][0])
    name = f"{text(other.kept_as)} of {name}" if other.kept_as else name
    raise ValueError(f"{written}, and shares memory with {name}. The function cannot work in place that way")

# A footprint is the bytes that a call touches behind one pointer: a first byte, and the steps that lead to the others.
#
# The check of a view and the check for overlaps both read it.

cdef int footprint_of(const Region *region, size_t bits, Footprint *footprint) except -1:
    """Set its axes, for elements of so many bits. The first is a run of bytes. The region's size must be positive."""
    cdef int64_t run = region.size
    cdef Axis *axes = footprint.axes
    cdef int axis
    footprint.axis_count = 1
    if region.rows:
        run = take_rows(region.rows, footprint)
    elif region.steps:
        run = take_steps(region, footprint)
    for axis in range(1, footprint.axis_count):
        axes[axis].stride = cg_multiply(axes[axis].stride, bits)
        if axes[axis].stride == CG_OVERFLOW or axes[axis].stride & 7:
            run = 0
        axes[axis].stride >>= 3
    if run <= 0:  # the steps do not explain the size, so any byte within it may be touched
        run, footprint.axis_count = region.size, 1
    run = cg_add(cg_multiply(run, bits), 7)
    if run == CG_OVERFLOW or cg_multiply(region.size, bits) == CG_OVERFLOW:
        raise ValueError(f"no array can have the {region.size} elements that the call would use")
    axes[0] = Axis(run >> 3, 1)
    return 0


cdef inline void add_axis(Footprint *footprint, int64_t length, int64_t stride) noexcept:
    footprint.axes[footprint.axis_count] = Axis(length, stride)
    footprint.axis_count += 1


cdef int64_t take_rows(const Rows *rows, Footprint *footprint) noexcept:
    """Add a tensor's axes, and return the length of a run."""
    if rows.rank >= CG_MOST_FOOTPRINT_AXES:
        return 0
    for axis in range(1, rows.rank):
        add_axis(footprint, rows.lengths[axis], rows.pitches[axis - 1])
    return rows.row_bytes


cdef inline int64_t take_steps(const Region *region, Footprint *footprint) noexcept:
    """Add an axis for each stride, and return the length of a run. What the TOML leaves out follows from the size."""
    cdef int64_t[CG_MOST_STRIDES] untold  # the widest first
    cdef int64_t stride, steps, last = region.size - 1
    cdef int step, at, untold_count = 0
    for step in range(region.step_count):
        steps, stride = region.steps[step].length - 1, region.steps[step].stride
        if steps > 0:
            last = cg_subtract(last, cg_multiply(steps, cg_abs(stride)))
            add_axis(footprint, steps + 1, stride)
        elif steps < 0:
            at, stride, untold_count = untold_count, cg_abs(stride), untold_count + 1
            while at and untold[at - 1] < stride:
                untold[at], at = untold[at - 1], at - 1
            untold[at] = stride
    for step in range(untold_count):
        if 0 < untold[step] <= last:
            add_axis(footprint, last // untold[step] + 1, untold[step])
            last %= untold[step]
    return 0 if last < 0 else max(last + 1, region.width)


cdef inline bint runs_backwards(const Region *region) noexcept:
    """A stride with a length of its own leads below the pointer if it is negative. Any other counts with no sign."""
    for step in range(region.step_count):
        if region.steps[step].length > 1 and region.steps[step].stride < 0:
            return True
    return False


cdef int merge_axes(Axis *axes, int count) noexcept:
    """Sort axes that run forwards, join those that make one row together, and return how many are left."""
    cdef int at, axis, kept = 0
    cdef Axis one
    cdef Axis *inner
    for axis in range(count):
        at, one = axis, axes[axis]
        while at and axes[at - 1].stride > one.stride:
            axes[at], at = axes[at - 1], at - 1
        axes[at] = one
    for axis in range(count):
        one, inner = axes[axis], &axes[kept - 1] if kept else NULL
        if one.stride == 0 or (one.length <= 1 and one.stride != 1):
            continue
        if inner and one.stride % inner.stride == 0 and one.stride // inner.stride <= inner.length:
            inner.length += (one.length - 1) * (one.stride // inner.stride)
        else:
            axes[kept], kept = one, kept + 1
    return kept

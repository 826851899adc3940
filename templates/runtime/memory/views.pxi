# An array with gaps, such as a part of a matrix, will do if every byte that the library steps to is one of its own.
#
# The view's bytes and the region's are each a few axes. The region fits if its steps, written in the view's axes as a
# number is in digits, add up to no more than the length of each.

cdef int note_axes(
    Operand *operand, int ndim, const int64_t *shape, const int64_t *strides, int64_t item_size, int64_t stride_unit,
    Scope *scope,
) except -1:
    """List the bytes of an item first, and the widest stride last. A view that runs backwards or overlaps gets none."""
    cdef Axis *axes = <Axis *>scratch(scope, ndim + 1, sizeof(Axis), sizeof(int64_t))
    cdef int count = 1
    axes[0] = Axis(item_size, 1)
    # An axis that repeats the same elements adds none.
    spread = [(strides[axis] * stride_unit, shape[axis]) for axis in range(ndim) if shape[axis] > 1 and strides[axis]]
    for stride, length in sorted(spread):
        inner = axes[count - 1]
        if stride < (inner.length - 1) * inner.stride + 1 or count > MAX_AXES:
            return 0
        if stride == inner.length * inner.stride:
            axes[count - 1].length *= length
        else:
            axes[count], count = Axis(length, stride), count + 1
    operand.axes, operand.axis_count = axes, count
    return 0


cdef void add_steps(int64_t *reach, Operand *view, int64_t steps, int64_t stride) noexcept:
    """Move `reach`, the furthest index along each of the view's axes, by so many steps of `stride` bytes."""
    cdef int axis
    for axis in reversed(range(view.axis_count)):
        reach[axis] += steps * (stride // view.axes[axis].stride)
        stride %= view.axes[axis].stride


cdef bint add_strides(int64_t *reach, Operand *view, const Region *region) noexcept:
    """Add the steps of a region that has `strides`. Return False if they cannot be told."""
    cdef int64_t element_bytes = 1 if region.flags & CG_IN_BYTES else bits_in(region.element) // 8
    cdef int64_t one = cg_abs(region.strides[0]), other = cg_abs(region.strides[1])
    cdef int64_t[3] strides = [cg_max(one, other), cg_min(one, other), 1]
    cdef int64_t steps, last = region.size - 1
    if strides[0] == CG_OVERFLOW or element_bytes == 0 or cg_multiply(region.size, element_bytes) == CG_OVERFLOW:
        return False
    if region.copies:
        strides[0], strides[1] = other if region.copies > 1 else 0, one
    add_steps(reach, view, element_bytes - 1, 1)
    for step in range(3):
        if 0 < strides[step] <= last:
            steps = min(last // strides[step], region.copies - 1 if region.copies and step == 0 else last)
            add_steps(reach, view, steps, strides[step] * element_bytes)
            last -= steps * strides[step]
    return True


cdef bint lies_within_view(const Region *region, Operand *view) noexcept:
    cdef int64_t[MAX_AXES + 1] reach
    cdef int axis
    memset(reach, 0, sizeof(reach))
    if region.rows:
        add_steps(reach, view, region.rows.row_bytes - 1, 1)
        for axis in range(1, region.rows.rank):
            add_steps(reach, view, region.rows.lengths[axis] - 1, region.rows.pitches[axis - 1])
    elif not add_strides(reach, view, region):
        return False
    for axis in range(view.axis_count):
        if reach[axis] >= view.axes[axis].length:
            return False
    return True

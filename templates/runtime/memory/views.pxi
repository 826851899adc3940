# An array with gaps, such as a part of a matrix, will do if every byte that the library steps to is one of its own.
#
# The view's bytes and the call's footprint are each a few axes. The footprint fits if its steps, written in the view's
# axes as a number is in digits, stay within the length of each.

cdef int note_axes(
    Operand *operand, int ndim, const int64_t *shape, const int64_t *strides, int64_t item_size, int64_t stride_unit,
    Scope *scope,
) except -1:
    """List the bytes of an item, and then the array's own axes. With no strides, it is in row order."""
    if ndim > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} axes, not {ndim}")
    cdef Axis *axes = <Axis *>scratch(scope, ndim + 1, sizeof(Axis), sizeof(int64_t))
    cdef int64_t in_row_order = item_size
    cdef int axis
    axes[0] = Axis(item_size, 1)
    for axis in reversed(range(ndim)):
        axes[axis + 1] = Axis(shape[axis], strides[axis] * stride_unit if strides else in_row_order)
        in_row_order *= shape[axis]
    operand.axes, operand.axis_count = axes, ndim + 1
    return 0


cdef void add_steps(int64_t *reach, const Axis *view, int count, int64_t steps, int64_t stride) noexcept:
    """Move `reach`, an index along each of the view's axes, by so many steps of `stride` bytes."""
    cdef int axis
    for axis in reversed(range(count)):
        reach[axis] = cg_add(reach[axis], cg_multiply(steps, stride // view[axis].stride))
        stride %= view[axis].stride


cdef bint lies_within_view(const Footprint *footprint, const Operand *operand) noexcept:
    cdef Axis[MAX_AXES + 1] view
    cdef int64_t[MAX_AXES + 1] lowest, highest
    cdef int axis, count = operand.axis_count or 1
    cdef const Axis *step
    view[0] = Axis(operand.size, 1)
    for axis in range(operand.axis_count):
        view[axis] = Axis(operand.axes[axis].length, cg_abs(operand.axes[axis].stride))
    count = merge_axes(view, count)

    # The pointer stands at the far end of each axis that runs backwards.
    memset(lowest, 0, sizeof(lowest))
    for axis in range(operand.axis_count):
        if operand.axes[axis].stride < 0:
            add_steps(lowest, view, count, operand.axes[axis].length - 1, -operand.axes[axis].stride)
    memcpy(highest, lowest, sizeof(lowest))
    for axis in range(footprint.axis_count):
        step = &footprint.axes[axis]
        if step.stride < 0:
            add_steps(lowest, view, count, 1 - step.length, -step.stride)
        else:
            add_steps(highest, view, count, step.length - 1, step.stride)
    for axis in range(count):
        if lowest[axis] < 0 or not 0 <= highest[axis] < view[axis].length:
            return False
    return True


cdef bint contradicts(const Footprint *footprint, const Operand *operand) noexcept:
    """Tell whether the array has just the call's lengths, but other strides along them, as its transpose would."""
    cdef Axis[CG_MOST_FOOTPRINT_AXES] used
    cdef int64_t item_size = operand.axes[0].length
    memcpy(used, footprint.axes, sizeof(used))
    used[0] = Axis(used[0].length // item_size, item_size)
    cdef int count = footprint.axis_count, own_count = operand.axis_count - 1
    if not are_alike(used, count, operand.axes + 1, own_count, by_strides=False):
        return False
    return not are_alike(used, count, operand.axes + 1, own_count, by_strides=True)


cdef bint are_alike(const Axis *axes, int count, const Axis *others, int other_count, bint by_strides) noexcept:
    """Compare two sets of axes in any order, without those of one element."""
    cdef uint64_t is_matched = 0  # a bit for each of the others
    cdef int axis, other
    for other in range(other_count):
        is_matched |= <uint64_t>(others[other].length == 1) << other
    for axis in range(count):
        if axes[axis].length == 1:
            continue
        for other in range(other_count):
            if not is_matched >> other & 1 and axes[axis].length == others[other].length:
                if not by_strides or axes[axis].stride == others[other].stride:
                    is_matched |= <uint64_t>1 << other
                    break
        else:
            return False
    return is_matched == (CG_EVERY_ARGUMENT >> 64 - other_count if other_count else 0)


cdef int read_slice(const Operand *whole, size_t index, Operand *part, Scope *scope) except -1:
    """Describe `whole[index]`, which borrows all that the whole holds. That must have its axes."""
    cdef int64_t[MAX_AXES] lengths, strides
    cdef int axis, ndim = whole.axis_count - 2
    for axis in range(ndim):
        lengths[axis], strides[axis] = whole.axes[axis + 2].length, whole.axes[axis + 2].stride
    part[0] = whole[0]
    part.address += <int64_t>index * whole.axes[1].stride
    part.size //= whole.axes[1].length
    part.order, part.axes, part.axis_count = IN_EITHER_ORDER, NULL, 0
    return note_layout(part, ndim, lengths, strides, whole.axes[0].length, 1, scope)

# An operand is one buffer or array that a call was given. Each is read once, into a plain struct in the call's scope,
# and the checks, the waits and the keeping all work on that struct. Only one that must outlast the call, in a struct, a
# handle or a graph, becomes a Python object: a Held.

cdef enum:
    # How it was read, and so how to learn its home stream.
    BY_ADDRESS, BY_BUFFER, BY_TABLE, BY_CUPY, BY_INTERFACE, BY_DLPACK

cdef enum:
    # The order of its elements. Both bits are set where the two are the same, and neither if there are gaps.
    IN_ROW_ORDER = 1, IN_COLUMN_ORDER = 2, IN_EITHER_ORDER = 3


@cython.final
@cython.internal
@cython.no_gc_clear
cdef class Held:
    """An operand that outlasts its call. While this lives, so does the memory."""

    cdef Operand operand
    cdef object anchor, owner, storage  # in the order in which they are dropped
    cdef bytes axes
    cdef object __weakref__


cdef Operand UNREAD_OPERAND  # all else is zero
UNREAD_OPERAND.size, UNREAD_OPERAND.device, UNREAD_OPERAND.order = CG_UNKNOWN, -1, IN_EITHER_ORDER


cdef inline Operand *add_operand(Scope *scope, const Operand *like) except NULL:
    """The caller must give it a reference to its Held, or else to its owner and anchor, for `close_scope` to drop."""
    cdef Operand *operand = <Operand *>scratch(scope, 1, sizeof(Operand), sizeof(void *))
    operand[0] = like[0]
    operand.argument, operand.position = scope.converting, scope.position
    operand.next, scope.operands = scope.operands, operand
    return operand


cdef inline Operand *new_operand(Scope *scope, owner, const void *address, int side) except NULL:
    """Add one of which only the address is known so far."""
    cdef Operand *operand = add_operand(scope, &UNREAD_OPERAND)
    operand.owner, operand.address, operand.side = Py_NewRef(<PyObject *>owner), <char *>address, side
    return operand


cdef inline void set_anchor(Operand *operand, anchor) noexcept:
    operand.anchor = Py_NewRef(<PyObject *>anchor)


cdef inline object storage_of(Operand *operand):
    """Return a tensor's storage, or None. It must be kept too, since `tensor.data = other` replaces it."""
    if operand.protocol == BY_TABLE and flags_of(<object>operand.owner) & HAS_STORAGE:
        return (<object>operand.owner).untyped_storage()


cdef Held held_of(Operand *operand):
    if operand.held:
        return <Held>operand.held
    cdef Held held = Held.__new__(Held)
    held.operand = operand[0]
    held.owner, held.storage = <object>operand.owner, storage_of(operand)
    held.anchor = <object>operand.anchor if operand.anchor else None
    if operand.axes:
        held.axes = (<char *>operand.axes)[:operand.axis_count * sizeof(Axis)]
        held.operand.axes = <Axis *>bytes_in(held.axes)
    held.operand.next, held.operand.held, held.operand.is_done_on_return = NULL, <PyObject *>held, False
    return held


cdef list held_for(Scope *scope, uint64_t arguments):
    """Return the operands of the arguments whose bits are set, in the order in which they were converted."""
    cdef Operand *operand = scope.operands
    cdef list found = []
    while operand:
        if is_among(arguments, operand.argument):
            found.append(held_of(operand))
        operand = operand.next
    found.reverse()
    return found


handed.held_for = held_for


cdef int add_held(Scope *scope, list subjects, bint are_described=False) except -1:
    """Make operands of what an earlier call has stored. What is no Held, such as a callback, is only kept."""
    for each in subjects:
        if isinstance(each, Held):
            add_operand(scope, &(<Held>each).operand).is_described |= are_described
            Py_INCREF(each)
        else:
            new_operand(scope, each, NULL, CG_ON_EITHER)
    return 0


cdef inline int note_layout(
    Operand *operand, int ndim, const int64_t *shape, const int64_t *strides, int64_t item_size, int64_t stride_unit,
    Scope *scope,
) except -1:
    """`stride_unit` is the bytes that a stride of 1 stands for. With no strides, the array is in row order."""
    cdef int64_t forwards = item_size, backwards = item_size
    cdef int axis, opposite, order = IN_EITHER_ORDER, long_axes = 0
    cdef uint64_t digest = 0
    if ndim == 1 and (strides == NULL or strides[0] * stride_unit == item_size):  # it is in either order
        return 0
    if scope.axes_to_note == CG_OF_EVERY_ARRAY:
        note_axes(operand, ndim, shape, strides, item_size, stride_unit, scope)
    for axis in range(ndim):
        opposite = ndim - 1 - axis
        if shape[axis] == 0:
            return 0
        if shape[axis] > 1:
            long_axes, digest = long_axes + 1, (digest + <uint64_t>shape[axis]) * MIXER
        if strides and shape[axis] > 1 and strides[axis] * stride_unit != forwards:
            order &= ~IN_COLUMN_ORDER
        if strides and shape[opposite] > 1 and strides[opposite] * stride_unit != backwards:
            order &= ~IN_ROW_ORDER
        forwards *= shape[axis]
        backwards *= shape[opposite]
    operand.order, operand.shape = IN_ROW_ORDER if long_axes > 1 and not strides else order, digest
    if not operand.order & IN_ROW_ORDER and scope.axes_to_note == CG_OF_VIEWS:
        note_axes(operand, ndim, shape, strides, item_size, stride_unit, scope)
    return 0

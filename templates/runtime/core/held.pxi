# The one record of a buffer or an array that a call or a struct was given. While it lives, so does the memory.

cdef enum:
    # How to learn what work must be done before the memory is used.
    NEEDS_NO_WAIT, BY_TABLE, BY_CUPY, BY_INTERFACE, BY_DLPACK

cdef enum:
    # The order of its elements. Both bits are set where the two are the same, and neither if there are gaps.
    IN_ROW_ORDER = 1, IN_COLUMN_ORDER = 2, IN_EITHER_ORDER = 3

ctypedef struct Axis:
    int64_t length, stride  # in bytes


@cython.final
@cython.internal
@cython.no_gc_clear
@cython.freelist(16)
cdef class Held:
    cdef object owner
    cdef object anchor  # what else keeps the memory: a tensor's storage, DLPack's capsule, or a buffer's exporter
    cdef char *address
    cdef size_t size  # the bytes of all its elements; CG_UNKNOWN if it does not tell
    cdef int element  # see CG_ELEMENT; 0 if it has no type. A buffer's is read from its format when it is needed
    cdef int side, device  # the device is -1 if it is unknown
    cdef int order
    cdef uint64_t shape  # a digest
    cdef bytes axes  # if it has gaps, and only forward strides: an array of Axis, as views.pxi has it
    cdef bint is_read_only, has_buffer
    cdef bint may_be_pageable  # so that a copy may be done with it on return
    cdef int protocol
    cdef void *stream  # its home stream when it was converted, or null
    cdef const ExchangeTable *table
    cdef Owned *owned
    cdef Py_buffer[1] buffer  # an array, or Cython would show the collector its reference a second time
    cdef object __weakref__

    def __dealloc__(self):
        if self.has_buffer and self.anchor is not None:
            Py_INCREF(self.anchor)  # it stands for the buffer's reference
            PyBuffer_Release(self.buffer)
        if self.owned and self.owned.deleter:
            self.owned.deleter(self.owned)


cdef inline Held new_held(owner, const void *address, int side):
    cdef Held held = Held.__new__(Held)
    held.owner, held.address, held.side = owner, <char *>address, side
    held.size, held.device, held.order = CG_UNKNOWN, -1, IN_EITHER_ORDER
    return held


cdef inline Given *hold_memory(Scope *scope, Held held) except NULL:
    """The call has it from here on, for its checks, its waits and its keeping."""
    hold(scope, held)
    cdef Given *given = <Given *>scratch(scope, 1, sizeof(Given), sizeof(void *))
    given[0] = Given(scope.memory, <PyObject *>held, scope.converting, scope.position, held.stream, NULL, 0, 0, 0, 0, 0)
    scope.memory = given
    return given


cdef int hold_earlier_memory(Scope *scope, list records) except -1:
    for held in records:
        hold_memory(scope, held).is_from_earlier = True
    return 0


cdef list records_in(Scope *scope, uint64_t arguments):
    """For a store, in the order in which they were converted."""
    cdef Given *given = scope.memory
    cdef list records = []
    while given:
        if is_among(arguments, given.argument):
            records.append(anchored(<Held>given.held))
        given = given.next
    records.reverse()
    return records


cdef inline Held anchored(Held held):
    """A tensor is not enough to keep its memory, since `tensor.data = other` gives it another storage."""
    if held.protocol == BY_TABLE and held.anchor is None:
        storage_of = getattr(held.owner, "untyped_storage", None)
        held.anchor = held.owner if storage_of is None else storage_of()
    return held


cdef inline Held record_of(Target target):
    """Of the buffer or array that a field points to, if any."""
    if target is None or target.memory is None or target.lists_kernel_arguments:
        return None
    return target.memory[0]


cdef int order_of(int ndim, const int64_t *shape, const int64_t *strides, int64_t step) noexcept:
    """`step` is the stride of neighbours. With no strides, it is in row order."""
    cdef int64_t forwards = step, backwards = step
    cdef int axis, opposite, order = IN_EITHER_ORDER, long_axes = 0
    for axis in range(ndim):
        opposite = ndim - 1 - axis
        if shape[axis] == 0:
            return IN_EITHER_ORDER
        long_axes += shape[axis] > 1
        if strides and shape[axis] > 1 and strides[axis] != forwards:
            order &= ~IN_COLUMN_ORDER
        if strides and shape[opposite] > 1 and strides[opposite] != backwards:
            order &= ~IN_ROW_ORDER
        forwards *= shape[axis]
        backwards *= shape[opposite]
    return IN_ROW_ORDER if long_axes > 1 and not strides else order


cdef inline int note_layout(
    Held held, int ndim, const int64_t *shape, const int64_t *strides, int64_t item_size, int64_t stride_unit
) except -1:
    """`stride_unit` is the bytes that a stride of 1 stands for."""
    held.order, held.shape = order_of(ndim, shape, strides, item_size // stride_unit), 0
    for axis in range(ndim):
        if shape[axis] != 1:
            held.shape = (held.shape + <uint64_t>shape[axis]) * SCATTER * SCATTER
    if not held.order:
        held.axes = axes_of(ndim, shape, strides, item_size, stride_unit)
    return 0

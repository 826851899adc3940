# A batched routine takes its arrays' addresses in a table that the device can read.
#
# For a Python list, that table is in page-locked host memory. So it needs no copy, and works within a capture.

cdef enum:
    SLAB_BYTES = 1 << 16


@cython.final
@cython.internal
@cython.no_gc
cdef class Table:
    """To allocate such memory takes as long as fifty launches, and to free it waits for the device, so it is reused."""

    cdef list spares
    cdef uintptr_t address

    def __dealloc__(self):
        if self.spares is not None:
            self.spares.append(self.address)


cdef Table new_table(Library *library, size_t count):
    cdef size_t size = 64, offset
    cdef uint64_t context_id = 0
    cdef char *slab = NULL
    cdef void *context = NULL
    cdef bint has_entered = False
    while size < count * sizeof(void *):
        size *= 2
    if library.has_drivers_streams:
        with nogil:
            has_entered = cg_enter_if_none()
            context = library.current_context(&context_id)
            cg_leave(has_entered)
    cdef list spares = state.spare_tables.setdefault((<uintptr_t>context, context_id, size), [])
    if not spares:
        if context:
            with nogil:
                slab = <char *>cg_allocate_page_locked(context, max(size, <size_t>SLAB_BYTES))
        if slab == NULL:
            raise MemoryError("there is no page-locked memory for the batch's addresses, or no context")
        spares.extend([<uintptr_t>slab + offset for offset in range(0, max(size, <size_t>SLAB_BYTES), size)])
    cdef Table table = Table.__new__(Table)
    table.address, table.spares = spares.pop(), spares
    return table


cdef Operand *take_batch(Call *call, int index, const Region *table, void *pointer) except? NULL:
    """Convert a batch, whose addresses have the region `table`. Return a list's last array, for `check_in_batch`."""
    value = <object>call.arguments[index]
    if not isinstance(value, (list, tuple)):
        take(call, index, &READ_MEMORY, pointer)
        if cg_has_operand(call, index) or cg_is_null(read_pointer(pointer)):
            check_argument(call, index, read_pointer(pointer), table)
        return NULL
    cdef tuple arrays = tuple(value)
    cdef size_t room, position
    call.room[index] = len(arrays)
    check_list(call, index, table)
    call.scope.converting = index
    cdef Table addresses = new_table(call.library, table.size)
    cdef Operand *earlier = new_operand(call.scope, addresses, <void *>addresses.address, CG_ON_EITHER)
    earlier.argument = -1
    for position in range(<size_t>table.size):
        call.scope.position = position
        try:
            (<void **>addresses.address)[position] = memory_in(&READ_MEMORY, arrays[position], call.scope, &room)
            if room == CG_UNKNOWN and not table.flags & CG_MAY_BE_NULL:
                check_address((<void **>addresses.address)[position])
        except BaseException as problem:
            explain(problem, f"element {position}")
            raise
    call.scope.position, call.scope.converting = 0, -1
    write_pointer(pointer, <void *>addresses.address)
    return NULL if call.scope.operands == earlier else call.scope.operands


cdef Operand *check_in_batch(Call *call, Operand *listed, const Region *region) except? NULL:
    """Check one array of the list, and return the one before it, if any."""
    cdef Subject subject = an_argument(call)
    subject.position, call.scope.converting = listed.position, listed.argument
    check_region(call.library, region, listed, listed.size, False, &subject)
    call.scope.converting = -1
    return listed.next if listed.next.argument == listed.argument else NULL

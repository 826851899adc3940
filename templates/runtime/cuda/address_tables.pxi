# A batched routine takes its arrays' addresses in a table that the device can read.
#
# A short table is in page-locked host memory, so it needs no copy. Every block of a kernel would read a long one over
# the bus, so the call's stream copies that to device memory first. Both work within a capture.

cdef enum:
    SLAB_BYTES = 1 << 16
    MOST_ADDRESSES_ON_HOST = 64
    MOST_CACHED_TABLE_BYTES = 32 << 20


@cython.final
@cython.internal
@cython.no_gc
cdef class Table:
    """To allocate such memory takes as long as fifty launches, and to free it waits for the device, so it is reused."""

    cdef list spares
    cdef size_t size
    cdef uintptr_t on_host, on_device  # the same address, unless it is long

    def __dealloc__(self):
        if self.spares is not None:
            self.spares.append((self.on_host, self.on_device))


cdef Table new_table(Library *library, size_t count):
    cdef size_t size = 64
    cdef uint64_t context_id = 0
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
        spares.extend(allocate_tables(context, size))
    cdef Table table = Table.__new__(Table)
    table.on_host, table.on_device = spares.pop()
    table.spares, table.size = spares, size
    return table


cdef list allocate_tables(void *context, size_t size):
    cdef size_t offset, slab_size = max(size, <size_t>SLAB_BYTES)
    cdef char *on_host = NULL
    cdef char *on_device = NULL
    if context:
        with nogil:
            on_host = <char *>cg_allocate(context, slab_size, CG_ON_HOST)
            if on_host and size > MOST_ADDRESSES_ON_HOST * sizeof(void *):
                on_device = <char *>cg_allocate(context, slab_size, CG_ON_DEVICE)
    if on_host == NULL:
        raise MemoryError("there is no page-locked memory for the batch's addresses, or no context")
    on_device = on_device if on_device else on_host  # a full device can still read them there
    return [(<uintptr_t>on_host + offset, <uintptr_t>on_device + offset) for offset in range(0, slab_size, size)]


cdef int upload(Call *call, Table table, size_t count) except -1:
    """Queue the copy. It keeps the table by itself, since the call may yet be refused."""
    if table.on_device == table.on_host:
        return 0
    cdef void *stream = stream_of_work(call.scope)
    with nogil:
        has_entered = cg_enter_if_none()
        status = cg_queue_upload(<void *>table.on_device, <void *>table.on_host, count * sizeof(void *), stream)
        look_for_capture(call)
        record_event(call)
        cg_leave(has_entered)
    if status:
        raise RuntimeError(f"the batch's addresses could not be copied to the device: CUDA error {status}")
    return keep_until_done(call, [table])


cdef void *give_table(Call *call, Table table) except NULL:
    """Make it an operand of the call, and return the address for the library."""
    cdef Operand *operand = new_operand(call.scope, table, <void *>table.on_device, CG_ON_EITHER)
    operand.argument, operand.size = -1, table.size
    return operand.address


cdef Table table_of_slices(Call *call, char *first, int64_t stride, size_t count):
    """Return the table for addresses that lie evenly apart. One that this stream has copied before is used again."""
    cdef size_t position
    cdef Table table
    key = None
    if count > MOST_ADDRESSES_ON_HOST and not cg_shared.skips_caches:
        stream_of_work(call.scope)
        with nogil:
            look_for_capture(call)
            identify_stream(call)
        if call.context and call.stream_id:
            key = (call.context_id, call.stream_id, <uintptr_t>first, stride, count)
            if (table := state.uploaded_tables.get(key)) is not None:
                return table
    table = new_table(call.library, count)
    for position in range(count):
        (<char **>table.on_host)[position] = first + <int64_t>position * stride
    upload(call, table, count)
    if key is not None:
        remember_table(key, table)
    return table


cdef int remember_table(key, Table table) except -1:
    if state.uploaded_tables.setdefault(key, table) is table:
        state.uploaded_bytes += table.size
    while state.uploaded_bytes > MOST_CACHED_TABLE_BYTES and len(state.uploaded_tables) > 1:
        oldest = state.uploaded_tables.pop(next(iter(state.uploaded_tables)))
        state.uploaded_bytes -= (<Table>oldest).size
    return 0

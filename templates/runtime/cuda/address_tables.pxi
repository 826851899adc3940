# A batched routine takes its arrays' addresses in a table that the device can read.
#
# A short table is in page-locked host memory, so it needs no copy. Every block of a kernel would read a long one over
# the bus, so that is copied to device memory. A stream of our own does so at once, while the call's stream may still
# be busy with earlier work. Both work within a capture, and add nothing to its graph.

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
    cdef uintptr_t upload_stream
    cdef Py_ssize_t leases

    def __dealloc__(self):
        if self.spares is not None:
            self.spares.append((self.on_host, self.on_device))


@cython.final
@cython.internal
@cython.no_gc
cdef class Lease:
    """While a call has one, its work may not be queued yet, so no event can show that the table is free."""

    cdef Table table

    def __dealloc__(self):
        self.table.leases -= 1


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
    cdef uintptr_t stream = upload_stream_in(context, context_id) if count > MOST_ADDRESSES_ON_HOST else 0
    cdef list spares = state.spare_tables.setdefault((<uintptr_t>context, context_id, size, stream), [])
    if not spares:
        spares.extend(allocate_tables(context, size, stream != 0))
    cdef Table table = Table.__new__(Table)
    table.on_host, table.on_device = spares.pop()
    table.spares, table.size, table.upload_stream = spares, size, stream
    return table


cdef uintptr_t upload_stream_in(void *context, uint64_t context_id) except? 0:
    """Return 0 if there can be none."""
    cdef void *made = NULL
    key = (<uintptr_t>context, context_id)
    if context and key not in state.upload_streams:
        with nogil:
            made = cg_new_stream(context)
    return state.upload_streams.setdefault(key, <uintptr_t>made) if made else state.upload_streams.get(key, 0)


cdef list allocate_tables(void *context, size_t size, bint is_long):
    cdef size_t offset, slab_size = max(size, <size_t>SLAB_BYTES)
    cdef char *on_host = NULL
    cdef char *on_device = NULL
    if context:
        with nogil:
            on_host = <char *>cg_allocate(context, slab_size, CG_ON_HOST)
            if on_host and is_long:
                on_device = <char *>cg_allocate(context, slab_size, CG_ON_DEVICE)
    if on_host == NULL:
        raise MemoryError("there is no page-locked memory for the batch's addresses, or no context")
    on_device = on_device if on_device else on_host  # a full device can still read them there
    return [(<uintptr_t>on_host + offset, <uintptr_t>on_device + offset) for offset in range(0, slab_size, size)]


cdef int upload(Call *call, Table table, size_t count) except -1:
    """Have the call's stream wait for the copy. If the call is refused, a later copy to the table still follows it."""
    if table.on_device == table.on_host:
        return 0
    cdef void *stream = stream_of_work(call.scope)
    cdef void *own = <void *>table.upload_stream
    with nogil:
        status = cg_upload(<void *>table.on_device, <void *>table.on_host, count * sizeof(void *), own, stream)
    if status:
        raise RuntimeError(f"the batch's addresses could not be copied to the device: CUDA error {status}")
    return 0


cdef void *give_table(Call *call, Table table) except NULL:
    """Make it an operand of the call, and return the address for the library."""
    cdef Operand *operand = new_operand(call.scope, table, <void *>table.on_device, CG_ON_EITHER)
    operand.argument, operand.size = -1, table.size
    return operand.address


cdef void *table_of_slices(Call *call, char *first, int64_t stride, size_t count) except NULL:
    """Return the table for addresses that lie evenly apart.

    A cache stands in front of it, with the long tables that each stream has had. It keeps them, so the call need not.
    """
    cdef size_t position
    cdef dict known = tables_known_to_stream(call) if count > MOST_ADDRESSES_ON_HOST else None
    key = (<uintptr_t>first, stride, count)
    cdef Table table = None if known is None else known.get(key)
    if table is not None:
        return lease(call, table)
    table = new_table(call.library, count)
    for position in range(count):
        (<char **>table.on_host)[position] = first + <int64_t>position * stride
    upload(call, table, count)
    if known is None or not make_room_for(call, known, table.size) or known.setdefault(key, table) is not table:
        return give_table(call, table)
    state.cached_table_bytes += table.size
    return lease(call, table)


cdef dict tables_known_to_stream(Call *call):
    """Return None if the stream cannot be told from all others, as in a capture."""
    if cg_shared.skips_caches or not call.library.has_drivers_streams:
        return None
    stream_of_work(call.scope)
    with nogil:
        look_for_capture(call)
        identify_stream(call)
    if not (call.context and call.stream_id):
        return None
    key = (call.context_id, call.stream_id)
    if key not in state.cached_tables and state.cached_table_bytes >= MOST_CACHED_TABLE_BYTES:
        return None
    return state.cached_tables.setdefault(key, {})


cdef void *lease(Call *call, Table table) except NULL:
    cdef Lease taken = Lease.__new__(Lease)
    taken.table = table
    table.leases += 1
    hold(call.scope, taken)
    return <void *>table.on_device


cdef bint make_room_for(Call *call, dict known, size_t size) except -1:
    """Drop this stream's oldest tables, each once the stream has passed all that is queued on it now."""
    cdef list dropped = []
    for key, table in list(known.items()):
        if state.cached_table_bytes + size <= MOST_CACHED_TABLE_BYTES:
            break
        if not (<Table>table).leases:
            dropped.append(known.pop(key))
            state.cached_table_bytes -= (<Table>table).size
    keep_for_stream(call, dropped, call.scope.stream)
    return state.cached_table_bytes + size <= MOST_CACHED_TABLE_BYTES

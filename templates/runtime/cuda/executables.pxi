# An executable graph's launch waits for the home streams of its arrays, as any other work does.

@cython.final
@cython.internal
cdef class Executable:
    cdef list producers  # weakly, one record for each home stream that its graph's arrays may have
    cdef dict records_by_node  # what it was given itself. No tie can be added to it, so each launch keeps these

cdef AddressMap executables  # by handle


cdef Executable executable_at(void *handle):
    cdef Executable executable = found_in(&executables, <uintptr_t>handle)
    if executable is None:
        executable = Executable.__new__(Executable)
        executable.producers, executable.records_by_node = [], {}
        put_in(&executables, <uintptr_t>handle, executable)
    return executable


cdef int instantiate(void *handle, void *executable) except -1:
    """Or update: from here on, it has what the graph has now."""
    cdef Graph graph = known_graph(handle) if has_any_graph_memory else None
    cdef Held held
    forget_executable(executable)
    if graph is None:
        return 0
    cdef dict producers = {}
    for token in tokens_within(graph):
        for each in kept.get(token, ()):
            if isinstance(each, Held) and (<Held>each).protocol != NEEDS_NO_WAIT:
                held = each
                is_by_library = held.protocol in (BY_TABLE, BY_CUPY)
                producers[(<uintptr_t>held.table, held.device) if is_by_library else id(held.owner)] = held
    if producers:
        executable_at(executable).producers = [PyWeakref_NewRef(each, None) for each in producers.values()]
    return 0


cdef int set_executable(Call *call, void *handle, void *node) except -1:
    if call.scope.memory != NULL or found_in(&executables, <uintptr_t>handle) is not None:
        by_node = executable_at(handle).records_by_node
        by_node[<uintptr_t>node] = records_for_node(call, by_node.get(<uintptr_t>node))
    return 0


cdef int hold_executable(Call *call, void *handle) except -1:
    cdef Executable executable = found_in(&executables, <uintptr_t>handle)
    cdef Given *given
    if executable is None:
        return 0
    for reference in executable.producers:
        if (held := reference()) is not None:
            given = hold_memory(call.scope, held)
            given.is_from_earlier = given.is_kept_by_graph = True
    for records in executable.records_by_node.values():
        hold_earlier_memory(call.scope, records)
    return 0


cdef int forget_executable(void *handle) except -1:
    taken_from(&executables, <uintptr_t>handle)
    return 0

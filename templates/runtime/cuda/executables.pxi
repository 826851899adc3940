# An executable graph's launch waits for the home streams of its arrays, as any other work does.

@cython.final
@cython.internal
cdef class Executable:
    cdef list producers  # weakly, one Held for each home stream that its graph's arrays may have
    cdef dict held_by_node  # what it was given itself. No tie can be added to it, so each launch keeps these


cdef Executable executable_at(void *handle):
    cdef Executable executable = found_in(&state.executables, <uintptr_t>handle)
    if executable is None:
        executable = Executable.__new__(Executable)
        executable.producers, executable.held_by_node = [], {}
        put_in(&state.executables, <uintptr_t>handle, executable)
    return executable


cdef int instantiate(void *handle, void *executable) except -1:
    """Note that the executable, new or updated, has what the graph has now."""
    cdef Graph graph = known_graph(handle) if state.has_any_graph_memory else None
    forget_executable(executable)
    if graph is None:
        return 0
    cdef dict producers = {}
    for token in tokens_within(graph):
        for each in state.kept.get(token, ()):
            if isinstance(each, Held) and (<Held>each).operand.protocol not in (BY_ADDRESS, BY_BUFFER):
                operand = &(<Held>each).operand
                is_by_library = operand.protocol in (BY_TABLE, BY_CUPY) and operand.device >= 0
                producers[<uintptr_t>(operand.table if is_by_library else operand.owner), operand.device] = each
    if producers:
        executable_at(executable).producers = [PyWeakref_NewRef(each, None) for each in producers.values()]
    return 0


cdef int set_executable(Call *call, void *handle, void *node) except -1:
    if call.scope.operands != NULL or found_in(&state.executables, <uintptr_t>handle) is not None:
        by_node = executable_at(handle).held_by_node
        by_node[<uintptr_t>node] = held_for_node(call, by_node.get(<uintptr_t>node))
    return 0


cdef int hold_executable(Call *call, void *handle) except -1:
    cdef Executable executable = found_in(&state.executables, <uintptr_t>handle)
    if executable is None:
        return 0
    for reference in executable.producers:
        if (held := reference()) is not None:
            add_held(call.scope, [held])
            call.scope.operands.is_done_on_return = True  # as far as we need keep it: the graph does
    for memory in executable.held_by_node.values():
        add_held(call.scope, memory)
    return 0


cdef int forget_executable(void *handle) except -1:
    taken_from(&state.executables, <uintptr_t>handle)
    return 0

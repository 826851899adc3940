# What must last as long as a graph, its copies, its executables and their launches do.

@cython.final
@cython.internal
cdef class Tie:
    """The library's object through which a graph keeps what one node was given."""

    cdef void *graph
    cdef void *node
    cdef void *handle
    cdef uintptr_t token

    def __dealloc__(self):
        if tokens_by_node.get(<uintptr_t>self.node) == self.token:
            del tokens_by_node[<uintptr_t>self.node]

cdef dict tokens_by_node = {}
cdef dict executables = {}  # for each, what each of its nodes was given


cdef int keep_for_graph(Library *library, list held, void *graph, void *node) except -1:
    if library.tie_to_graph == NULL or graph == NULL:
        return keep_for_good(held)
    drain_retired(NULL)  # pending calls run only on the main thread, which may be blocked
    cdef Tie tie = Tie.__new__(Tie)
    tie.graph, tie.node, tie.token = graph, node, new_token()
    kept[tie.token] = [tie, held]
    with nogil:  # if this fails, the token is never retired
        tie.handle = library.tie_to_graph(graph, <void *>tie.token, retire)
    if node:
        tokens_by_node[<uintptr_t>node] = tie.token
    return 0


cdef object nodes_of(void *graph, result):
    """The library may be too old to tell a node's graph, so its handle remembers."""
    if isinstance(result, Handle):
        (<Handle>result).parent = graph
    elif isinstance(result, (tuple, list)):
        for each in result:
            nodes_of(graph, each)
    return result


cdef void *graph_of(Call *call, int index) noexcept:
    return (<Handle>call.arguments[index]).parent if isinstance(<object>call.arguments[index], Handle) else NULL


cdef list given_to(Call *call):
    cdef list held = []
    if call.scope.flags & CG_HAS_MEMORY:
        gather(call, held, False)
    return held


cdef int keep_for_node(Call *call, void *graph, void *node, bint is_changed) except -1:
    """In place of what the node had, which any executable or copy that was made meanwhile still keeps."""
    cdef Tie former = None
    if tokens_by_node:
        drain_retired(NULL)
        former = kept.get(tokens_by_node.get(<uintptr_t>node), [None])[0]
    held = given_to(call)
    if held:
        keep_for_graph(call.library, held, graph, node)
    if former is not None and former.graph == graph and former.handle and is_changed:
        handle, former.handle = former.handle, NULL
        with nogil:
            call.library.untie_from_graph(graph, handle)
    return 0


cdef int keep_for_executable(Call *call, void *executable, void *node) except -1:
    """No tie can be added to one, so each launch holds what it has by then."""
    held = given_to(call)
    if held or <uintptr_t>executable in executables:
        executables.setdefault(<uintptr_t>executable, {})[<uintptr_t>node] = held
    return 0


cdef int keep_for_launch(Call *call, void *executable, void *stream) except -1:
    nodes = executables.get(<uintptr_t>executable) if executables else None
    if nodes is None:
        return 0
    held = [each for node in nodes.values() for each in node]
    with nogil:
        look_at_stream(call, stream)
    return keep_until_passed(call, held, True) if held else 0


cdef int forget_executable(void *executable) except -1:
    executables.pop(<uintptr_t>executable, None)
    return 0

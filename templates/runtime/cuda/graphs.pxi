# What a graph's nodes were given. The library tells when that can go: it is tied to the graph, and so lasts as long as
# the graph, its copies, its executables and their launches do.

cdef enum:
    MANY_NODES = 8


@cython.final
@cython.internal
cdef class Graph:
    """What is known of one. It holds no memory itself, only the tokens under which that is kept."""

    cdef Library *library
    cdef void *handle
    cdef void *root  # the graph that it lies within, or itself
    cdef list nodes, inner_graphs
    cdef dict ties  # by node: the token, and the library's object
    cdef set tokens  # of all that it has, through its nodes, a capture or a copy


@cython.final
@cython.internal
cdef class GraphEnd:
    """It is tied to the graph, since another package may be the one to destroy that."""

    cdef Graph graph

    def __dealloc__(self):
        if self.graph is not None:
            forget_graph(self.graph)


cdef object known_graph(void *handle):
    return found_in(&state.graphs, <uintptr_t>handle)


cdef Graph new_graph(Library *library, void *handle, Graph outer):
    cdef Graph graph = Graph.__new__(Graph)
    graph.library, graph.handle, graph.root = library, handle, handle if outer is None else outer.root
    graph.nodes, graph.inner_graphs, graph.ties, graph.tokens = [], [], {}, set()
    put_in(&state.graphs, <uintptr_t>handle, graph)
    if outer is not None:
        outer.inner_graphs.append(graph)
    return graph


cdef Graph graph_at(Library *library, void *handle):
    """Return None if the library cannot tie anything to it."""
    if handle == NULL or library.tie_to_graph == NULL:
        return None
    cdef Graph graph = known_graph(handle)
    cdef GraphEnd end
    if graph is None:
        end = GraphEnd.__new__(GraphEnd)
        graph = end.graph = new_graph(library, handle, None)
        tie(graph, [end])
    return graph


cdef int forget_graph(known) except -1:
    cdef Graph graph = known
    if graph is None:
        return 0
    if known_graph(graph.handle) is graph:
        taken_from(&state.graphs, <uintptr_t>graph.handle)
    for node in graph.nodes:
        if found_in(&state.graphs_by_node, node) is graph:
            taken_from(&state.graphs_by_node, node)
    for inner in graph.inner_graphs:
        forget_graph(inner)
    graph.nodes, graph.inner_graphs = [], []
    return 0


cdef tuple tie(Graph graph, list subjects):
    cdef uintptr_t token = new_token()
    cdef void *handle
    drain_retired(NULL)  # pending calls run only on the main thread, which may be blocked
    state.kept[token] = subjects
    with nogil:  # if this fails, the token is never retired
        handle = graph.library.tie_to_graph(graph.root, <void *>token, retire)
    return token, <uintptr_t>handle


cdef int untie(Graph graph, tuple former) except -1:
    """Any executable or copy that was made meanwhile still keeps what it held."""
    cdef void *handle = <void *><uintptr_t>former[1]
    graph.tokens.discard(former[0])
    drain_retired(NULL)
    if handle and former[0] in state.kept and graph.library.untie_from_graph:
        with nogil:
            graph.library.untie_from_graph(graph.root, handle)
    return 0


cdef int keep_for_graph(Graph graph, void *node, list subjects) except -1:
    if graph is None:
        return keep_for_good(subjects)
    made = tie(graph, subjects)
    graph.tokens.add(made[0])
    state.has_any_graph_memory = True
    if node:
        graph.ties[<uintptr_t>node] = made
        note_node(graph, <uintptr_t>node)
    return 0


cdef set tokens_within(Graph graph):
    return graph.tokens.union(*[tokens_within(inner) for inner in graph.inner_graphs])


cdef inline int note_node(Graph graph, uint64_t node) except -1:
    if found_in(&state.graphs_by_node, node) is not graph:
        put_in(&state.graphs_by_node, node, graph)
        graph.nodes.append(node)
    return 0


cdef void *ask_for_graph(Library *library, void *node) noexcept:
    """Return null if the driver cannot tell."""
    if not library.has_drivers_streams:
        return NULL
    with nogil:
        return cg_graph_of_node(node)


cdef Graph graph_with(Library *library, void *node):
    cdef void *handle = ask_for_graph(library, node)
    return graph_at(library, handle) if handle else found_in(&state.graphs_by_node, <uintptr_t>node)


cdef int add_node(Call *call, void *handle, void *node) except -1:
    cdef Graph graph = graph_at(call.library, handle)
    if graph is not None:
        note_node(graph, <uintptr_t>node)
        if graph.ties:
            graph.ties.pop(<uintptr_t>node, None)  # of an earlier node at its address
        note_graphs_given(call, graph)
    return keep_for_graph(graph, node, held_for(call.scope, CG_EVERY_ARGUMENT)) if call.scope.operands else 0


cdef int set_node(Call *call, void *node) except -1:
    if not (call.scope.operands or state.has_any_graph_memory):
        return 0
    cdef Graph graph = graph_with(call.library, node)
    former = None if graph is None else graph.ties.pop(<uintptr_t>node, None)
    memory = held_for_node(call, None if former is None else state.kept.get(former[0]))
    if memory:
        keep_for_graph(graph, node, memory)
    if former is not None:
        untie(graph, former)
    return 0 if graph is None else note_graphs_given(call, graph)


cdef int end_node(Call *call, void *node) except -1:
    cdef Graph graph = taken_from(&state.graphs_by_node, <uintptr_t>node)
    former = None if graph is None else graph.ties.pop(<uintptr_t>node, None)
    return 0 if former is None else untie(graph, former)


cdef int open_node(Call *call, void *node, void *child) except -1:
    cdef Graph outer = graph_with(call.library, node)
    if outer is not None and known_graph(child) is None:
        new_graph(call.library, child, outer)
    return 0


cdef int copy_graph(Call *call, void *original, void *copy) except -1:
    cdef Graph source = known_graph(original)
    forget_graph(known_graph(copy))
    cdef Graph made = graph_at(call.library, copy) if source is not None and state.has_any_graph_memory else None
    if made is not None:
        made.tokens = tokens_within(source)
    return 0


cdef object with_nodes_of(Call *call, void *handle, result):
    note_nodes(graph_at(call.library, handle), result)
    return result


cdef object with_neighbours_of(Call *call, void *node, result):
    note_nodes(found_in(&state.graphs_by_node, <uintptr_t>node), result)
    return result


cdef int note_nodes(Graph graph, result) except -1:
    if graph is not None and isinstance(result, Handle):
        note_node(graph, bits_of(result))
    elif graph is not None and isinstance(result, (tuple, list)) and not are_known_to_driver(graph, result):
        for each in result:
            note_nodes(graph, each)
    return 0


cdef bint are_known_to_driver(Graph graph, nodes) except -1:
    """Then they need not be noted, which takes several times as long as returning them."""
    if len(nodes) < MANY_NODES or not isinstance(nodes[0], Handle):
        return False
    return ask_for_graph(graph.library, <void *><uintptr_t>bits_of(nodes[0])) == graph.handle


cdef int note_graphs_given(Call *call, Graph graph) except -1:
    """A node may have a copy of another graph, or graphs of its own that the library has listed in its struct."""
    cdef const Bound *bound
    cdef Struct owner
    cdef Referent bodies
    for address in addresses_given(call) if state.has_any_graph_memory and state.graphs.count > 1 else ():
        child = found_in(&state.graphs, address)
        if child is not None and child is not graph:
            graph.tokens |= tokens_within(child)
    for index in range(call.function.count):
        owner = struct_given(call, index)
        for row in range(0 if owner is None else owner.type.bound_count):
            bound = &owner.type.bounds[row]
            bodies = referent_at(owner, owner.data + bound.offset) if bound.type.flags & CG_BORROWED else None
            if bodies is not None and bodies.elements is not None and is_in_use(bound, owner.data):
                for body in words_in(bodies.elements.data, list_bytes(bodies)):
                    forget_graph(found_in(&state.graphs, body))
                    new_graph(call.library, <void *><uintptr_t>body, graph)
    return 0


cdef list held_for_node(Call *call, list former):
    """Return what the call was given, and what the node had that its parameters still point to, as after GetParams."""
    cdef list memory = held_for(call.scope, CG_EVERY_ARGUMENT)
    cdef Held held
    if not former:
        return memory
    if has_bare_kernel_arguments(call):
        return memory + [each for each in former if each not in memory]
    addresses = addresses_given(call) - {0, *[<uintptr_t>held.operand.address for held in memory]}
    for held in former:
        start, size = <uintptr_t>held.operand.address, 1 if held.operand.size == CG_UNKNOWN else held.operand.size
        for address in addresses:
            if start <= <uintptr_t>address < start + size:
                memory.append(held)
                break
    return memory


cdef bint has_bare_kernel_arguments(Call *call) except -1:
    """They may be the node's own, with any of its arrays among them."""
    cdef const Bound *bound
    cdef Struct owner
    cdef Referent referent
    for index in range(call.function.count):
        owner = struct_given(call, index)
        for row in range(0 if owner is None else owner.type.bound_count):
            bound = &owner.type.bounds[row]
            if bound.type.kind == CG_KERNEL_ARGUMENTS and is_in_use(bound, owner.data):
                referent = referent_at(owner, owner.data + bound.offset)
                return referent is None or not referent.lists_kernel_arguments
    return False


cdef set addresses_given(Call *call):
    """Every number among the arguments that could be an address."""
    cdef set found = set()
    for index in range(call.function.count):
        value = <object>call.arguments[index] if is_given(call, index) else None
        if isinstance(value, Struct):
            add_words_of(found, value, size_of_all(value), 0)
        elif isinstance(value, (int, Handle)) and CG_FIRST_PAGE <= int(value) <= UINT64_MAX:
            found.add(int(value))
    return found


cdef int add_words_of(set found, Struct owner, size_t size, int depth) except -1:
    cdef Referent referent
    check_depth(depth)
    found.update(words_in(owner.data, size))
    for referent in (owner.referents or {}).values():
        if referent.elements is not None:
            add_words_of(found, referent.elements, list_bytes(referent), depth + 1)
    return 0


cdef list words_in(const char *data, size_t size):
    cdef size_t index
    cdef uintptr_t word
    cdef list words = []
    for index in range(size // sizeof(void *)):
        word = <uintptr_t>read_pointer(data + index * sizeof(void *))
        if word >= CG_FIRST_PAGE:
            words.append(word)
    return words

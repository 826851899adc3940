# What must last as long as a graph, its copies and their launches do.

cdef int keep_for_graph(Call *call, list callbacks, void *graph) except -1:
    if not callbacks or call.library.tie_to_graph == NULL:
        return keep_for_good(callbacks)
    cdef uintptr_t token = new_token()
    keep(token, callbacks)
    try:
        with nogil:
            call.library.tie_to_graph(graph, <void *>token, retire)
    except errors.LoadError:
        pass  # the library is too old to tell when a graph is gone, so the token is never retired
    return 0


cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1:
    """Work that is queued on a stream runs once, unless the stream is being captured into a graph."""
    cdef void *graph = NULL
    cdef int is_capturing = -1
    if callbacks and call.library.capturing_graph != NULL:
        try:
            with nogil:
                is_capturing = call.library.capturing_graph(stream, &graph)
        except errors.LoadError:
            pass
    if is_capturing < 0:
        return keep_for_good(callbacks)
    return keep_for_graph(call, callbacks, graph) if is_capturing else keep_until_called(callbacks)

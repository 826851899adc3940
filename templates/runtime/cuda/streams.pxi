# The one rule for the memory of work on a stream: what the work waits for, and what is kept until it is done.
#
#     the call's stream is     before the call      after it            the array is kept
#     its home stream          nothing              nothing             by its own library
#     a default stream         it waits for home    home waits for it   by its own library
#     another one              it waits for home    nothing             until the stream is past the call
#
# An array with no home stream follows the last row, and so does page-locked host memory.

cdef dict own_captures = {}  # the graph of each capture that began through the bindings, by its stream


cdef int find_home_streams(Call *call) except -1:
    cdef Given *given = call.scope.memory
    settle_stream(call.scope)
    if is_copy(call.scope):
        check_orders(call)
    while given:
        if given.is_from_earlier:
            given.home = home_now(<Held>given.held, call.scope)
        given = given.next
    return prepare_repeat(call)


cdef inline bint is_copy(Scope *scope) noexcept:
    return scope.work in (CG_DOES_COPY, CG_DOES_QUEUE_COPY, CG_DOES_QUEUE)


cdef inline bint has_home_of(Given *given, Given *other) noexcept nogil:
    return other != NULL and given.home == other.home and given.home_context == other.home_context


cdef void wait_for_home_streams(Call *call) noexcept nogil:
    cdef Library *library = call.library
    cdef void *stream = NULL if call.scope.work == CG_DOES_TRANSFER else stream_of(call.scope)
    cdef Given *given = call.scope.memory
    cdef Given *last = NULL
    while given and library.wait_for_stream:
        if given.home and is_default(given.home) and library.has_drivers_streams:
            given.home_context = other_context_of(library, given.held)
        given.is_at_home = given.home == stream and given.home_context == NULL
        if given.home and not given.is_at_home and not has_home_of(given, last):
            if stream or library.has_drivers_streams:
                library.wait_for_stream(stream, given.home, NULL, given.home_context)
            last = given
        given = given.next


cdef void *other_context_of(Library *library, PyObject *held) noexcept nogil:
    """The array's context, or null if that is the current one."""
    if (<Held>held).protocol in (BY_TABLE, BY_CUPY) and is_in_primary_context((<Held>held).device):
        return NULL
    cdef void *context = context_of((<Held>held).address)
    return NULL if context == library.current_context(NULL) else context


cdef inline bint is_left_to_its_library(Given *given, void *stream) noexcept nogil:
    """Outside a capture: whether its home stream runs nothing later until this work is done."""
    if given.home == NULL or (<Held>given.held).protocol == BY_DLPACK:
        return False
    if stream == PER_THREAD_STREAM and given.home == LEGACY_STREAM and given.home_context == NULL:
        return False  # with no event in the legacy stream, other blocking streams do not wait for this one
    return given.is_at_home or is_default(stream)


cdef inline bint must_be_kept(Given *given, void *stream) noexcept nogil:
    return not (given.is_kept_by_graph or given.is_pageable or is_left_to_its_library(given, stream))


cdef void follow_up(Call *call, int64_t status) noexcept nogil:
    """All that must be asked or told once the work is queued, before the GIL is taken back."""
    cdef Library *library = call.library
    cdef int work = call.scope.work
    cdef void *stream = stream_of(call.scope)
    cdef Given *given = call.scope.memory
    cdef Given *last = NULL
    cdef bint keeps_any = False, keeps_more = False  # than the newest batch has
    if is_new_failure(call, status):
        mark_log()
    if work == CG_DOES_TRANSFER:
        return
    look_for_capture(call, stream)
    while given:
        if is_left_to_its_library(given, stream) and not given.is_at_home and not has_home_of(given, last):
            if library.wait_for_stream:
                library.wait_for_stream(given.home, stream, given.home_context, NULL)
            last = given
        if (<Held>given.held).may_be_pageable and call.is_capturing <= 0 and not given.is_pageable:
            if work == CG_DOES_COPY:  # it returns when it is done with host memory of any kind
                given.is_pageable = True
            elif work in (CG_DOES_LAUNCH, CG_DOES_QUEUE_COPY) and library.memory_kind:
                given.is_pageable = library.memory_kind((<Held>given.held).address) == CG_PAGEABLE
        if must_be_kept(given, stream):
            keeps_any, keeps_more = True, keeps_more or not given.is_in_batch
        given = given.next
    if keeps_any:
        identify(call, stream)
    if keeps_any and not keeps_more:
        mark_repeat(call, stream)


cdef inline void look_for_capture(Call *call, void *stream) noexcept nogil:
    """The legacy stream is never captured, and to ask is an error while a blocking stream is."""
    call.is_capturing, call.context = 0, NULL
    if stream != LEGACY_STREAM:
        call.is_capturing = call.library.capturing_graph(stream, &call.graph) if call.library.capturing_graph else -1


cdef inline void identify(Call *call, void *stream) noexcept nogil:
    call.context_id = call.stream_id = 0
    if call.is_capturing == 0 and call.library.identify_stream:
        call.context = call.library.identify_stream(stream, &call.context_id, &call.stream_id)


cdef int keep_for_work(Call *call) except -1:
    cdef void *stream = stream_of(call.scope)
    cdef Given *given = call.scope.memory
    cdef list records = None
    cdef bint is_kept
    if call.scope.work == CG_DOES_TRANSFER:
        return 0
    # A capture that another package began on the array's home stream follows that package's rules.
    cdef bint is_own_capture = call.is_capturing > 0 and <uintptr_t>call.graph in own_captures.values()
    cdef bint is_repeated = finish_repeat(call)
    while given:
        if is_repeated and given.is_in_batch:
            is_kept = False
        elif call.is_capturing > 0:
            is_kept = is_own_capture or not (given.is_at_home and is_left_to_its_library(given, stream))
        else:
            is_kept = must_be_kept(given, stream)
            if not is_kept and given.home and is_copy(call.scope) and not tell_allocator(<Held>given.held, given.home):
                is_kept = True
                with nogil:
                    identify(call, stream)
        if is_kept:
            if records is None:
                records = []
            records.append(<object>given.held)
        given = given.next
    return 0 if records is None else keep_until_done(call, stream, records)


cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1:
    """A callback runs once, unless the stream is being captured into a graph."""
    if not callbacks:
        return 0
    call.scope.stream = stream
    stream = stream_of(call.scope)
    cdef bint is_python = isinstance(callbacks[0], Callback)
    with nogil:
        look_for_capture(call, stream)
        if not is_python:
            identify(call, stream)
    if call.is_capturing == 0 and is_python:
        return keep_until_called(callbacks)
    return keep_until_done(call, stream, callbacks)


cdef int keep_until_done(Call *call, void *stream, list subjects) except -1:
    if call.is_capturing > 0:
        return keep_for_graph(graph_at(call.library, call.graph), NULL, subjects)
    if call.context:
        return keep_until_passed(call, stream, subjects)
    if call.library.has_drivers_streams and not has_driver():  # so nothing can be running
        return 0
    return keep_for_good(all_anchored(subjects))


cdef list all_anchored(list subjects):
    for each in subjects:
        if isinstance(each, Held):
            anchored(each)
    return subjects


cdef int begin_capture(Call *call, void *stream) except -1:
    call.scope.stream = stream
    with nogil:
        look_for_capture(call, stream_of(call.scope))
    if call.is_capturing > 0:
        own_captures[capture_key(call)] = <uintptr_t>call.graph
    return 0


cdef int end_capture(Call *call, void *stream) except -1:
    """By its stream, since a capture that has been spoilt no longer tells its graph."""
    call.scope.stream = stream
    if own_captures:
        own_captures.pop(capture_key(call), None)
    return 0


cdef tuple capture_key(Call *call):
    stream = stream_of(call.scope)
    return <uintptr_t>stream, PyThread_get_thread_ident() if stream == PER_THREAD_STREAM else 0

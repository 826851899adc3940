# Work on a stream. If a call has operands, its wrapper takes four steps around the library's function:
#
#     find_homes      with the GIL      asks each array's library for its home stream
#     before_work     without           asks the driver, has `fate_of` decide, and adds the waits
#     after_work      still without     adds the waits back, and records an event if anything must be kept
#     keep_for_work   with the GIL      hands what must be kept to the stream's queue, or to the graph
#
# The driver is asked only without the GIL, since a call that fails runs the log's callbacks under a lock.

cdef int find_homes(Call *call) except -1:
    cdef Operand *operand = call.scope.operands
    cdef Operand *last = NULL
    stream_of_work(call.scope)
    if call.scope.work in (CG_DOES_COPY, CG_DOES_QUEUE_COPY, CG_DOES_QUEUE):
        check_orders(call)
    while operand:
        operand.home = last.home if has_home_of(operand, last) else home_of(operand, call.scope)
        last, operand = operand, operand.next
    return 0


cdef int before_work(Call *call) except -1 nogil:
    decide_and_wait(call)
    return refuse_outside_capture(call) if call.fates & REFUSE else 0


cdef inline void decide_and_wait(Call *call) noexcept nogil:
    cdef bint has_entered = has_default_stream(call.scope) and enter_context_of_work(call)
    call.fates = 0
    # At home, mostly nothing is to be done whether or not the stream is being captured, and so that is not asked.
    if classify_operands(call) or cg_atomic_read(&cg_shared.own_captures):
        has_entered, call.has_sequel = has_entered or enter_context_of_work(call), True
        set_fates(call, kind_of_capture(call))
    if call.fates & WAIT and not call.fates & REFUSE:
        add_waits(call, WAIT)
    cg_leave(has_entered)


cdef inline bint enter_context_of_work(Call *call) noexcept nogil:
    """Enter the context in which the library will take a default stream, unless that is the current one."""
    if not call.library.has_drivers_streams:
        return False
    return cg_enter(cg_primary_context(call.scope.device)) if call.scope.device >= 0 else cg_enter_if_none()


cdef inline bint has_default_stream(Scope *scope) noexcept nogil:
    """Tell whether the call or an operand is on one. Only then does the context matter to `classify_operands`."""
    cdef Operand *operand = scope.operands
    while operand and not (operand.home and cg_is_default(operand.home)):
        operand = operand.next
    return operand != NULL or cg_is_default(scope.stream)


cdef inline bint classify_operands(Call *call) noexcept nogil:
    """Set what `fate_of` needs. Return whether any would have a fate with no capture, or in another package's."""
    cdef Operand *operand = call.scope.operands
    cdef Operand *last = NULL
    cdef int stream = kind_of_stream(call.scope), fates = 0
    while operand:
        if has_home_of(operand, last) and is_plain(operand) and is_plain(last):
            operand.home_context, operand.kind_of_home = last.home_context, last.kind_of_home
            operand.freeing = last.freeing
        else:
            operand.kind_of_home, operand.freeing = kind_of_home(call, operand, stream), freeing_of(call, operand)
            fates |= fate_of(stream, NO_CAPTURE, operand.kind_of_home, operand.freeing, operand.is_described)
            fates |= fate_of(stream, OTHERS_CAPTURE, operand.kind_of_home, operand.freeing, operand.is_described)
        last, operand = operand, operand.next
    return fates != 0


cdef inline bint is_plain(Operand *operand) noexcept nogil:
    return not (operand.is_described or operand.is_done_on_return or operand.may_be_pageable)


cdef int kind_of_capture(Call *call) noexcept nogil:
    look_for_capture(call)
    if call.is_capturing <= 0:
        return NO_CAPTURE
    return OWN_CAPTURE if is_own_capture(call, capture_id(call)) else OTHERS_CAPTURE


cdef void set_fates(Call *call, int capture) noexcept nogil:
    cdef Operand *operand = call.scope.operands
    cdef int stream = kind_of_stream(call.scope)
    while operand:
        operand.fate = fate_of(stream, capture, operand.kind_of_home, operand.freeing, operand.is_described)
        call.fates |= operand.fate
        operand = operand.next


cdef inline int kind_of_stream(Scope *scope) noexcept nogil:
    if scope.work == CG_DOES_TRANSFER:
        return NO_STREAM
    if scope.stream == CG_LEGACY_STREAM:
        return LEGACY_STREAM
    return PER_THREAD_STREAM if scope.stream == CG_PER_THREAD_STREAM else MADE_STREAM


cdef inline int kind_of_home(Call *call, Operand *operand, int stream) noexcept nogil:
    """Classify the operand's home stream, and set its `home_context`."""
    cdef bint asks_driver = call.library.has_drivers_streams
    operand.home_context = NULL
    if operand.home == NULL:
        return NO_HOME
    if cg_is_default(operand.home) and asks_driver:
        operand.home_context = other_context_of(operand)
    if operand.home == call.scope.stream and operand.home_context == NULL and stream != NO_STREAM:
        return SAME_HOME
    if operand.home == CG_LEGACY_STREAM:  # which is never captured
        return OTHER_HOME if operand.home_context else LEGACY_HOME
    if stream != MADE_STREAM and asks_driver:  # else it would make no difference
        if cg_capture_of(operand.home, operand.home_context) not in (0, CG_UNTOUCHABLE):
            return CAPTURED_HOME
    return OTHER_HOME


cdef void *other_context_of(Operand *operand) noexcept nogil:
    """Return the array's context, or null if that is the current one."""
    if operand.protocol in (BY_TABLE, BY_CUPY):
        if cg_is_in_primary_context(operand.device if operand.device >= 0 else cg_current_device()):
            return NULL
    cdef void *context = cg_context_of(operand.address)
    return NULL if context == cg_current_context(NULL) else context


cdef inline int freeing_of(Call *call, Operand *operand) noexcept nogil:
    if operand.is_done_on_return or (operand.may_be_pageable and is_copied_on_return(call, operand)):
        return DONE_ON_RETURN
    # torch's page-locked memory has a home, but goes to anyone once its tensor is dropped.
    cdef bint is_on_host = operand.protocol == BY_TABLE and operand.device < 0
    return FREED_IN_ORDER if operand.home and operand.protocol != BY_DLPACK and not is_on_host else FREED_AT_ONCE


cdef bint is_copied_on_return(Call *call, Operand *operand) noexcept nogil:
    """CUDA promises that only of a copy that is not queued. But the driver must copy what the GPU cannot read."""
    cdef Library *library = call.library
    if call.scope.work not in (CG_DOES_LAUNCH, CG_DOES_QUEUE_COPY) or library.memory_kind == NULL:
        return call.scope.work == CG_DOES_COPY
    return library.memory_kind(operand.address) == CG_PAGEABLE and not cg_reads_pageable_memory()


cdef void add_waits(Call *call, int direction) noexcept nogil:
    cdef Library *library = call.library
    cdef void *stream = NULL if call.scope.work == CG_DOES_TRANSFER else call.scope.stream
    cdef Operand *operand = call.scope.operands
    cdef Operand *last = NULL
    cdef bint is_repeat
    while operand and library.wait_for_stream and (stream or library.has_drivers_streams):
        is_repeat = last != NULL and last.home == operand.home and last.home_context == operand.home_context
        if operand.fate & direction and not is_repeat:
            if direction == WAIT:
                library.wait_for_stream(stream, operand.home, NULL, operand.home_context)
            else:
                library.wait_for_stream(operand.home, stream, operand.home_context, NULL)
            last = operand
        operand = operand.next


cdef int refuse_outside_capture(Call *call) except -1 with gil:
    raise ValueError(
        f"{label(call.function)}: an array's own stream is being captured into a graph, and this call is on a default "
        f"stream, so it would run now and be missing from the graph. Put it on {PACKAGE}.stream_of(array): as its "
        "stream, as that of its handle, or through its asynchronous form"
    )


cdef void after_work(Call *call, int64_t status, bint has_failed) noexcept nogil:
    if not call.fates & (WAIT_BACK | KEEP):
        return
    if is_new_failure(call, status):
        cg_note_log_position()
    cdef bint has_entered = enter_context_of_work(call)
    if call.fates & WAIT_BACK:
        add_waits(call, WAIT_BACK)
    if call.fates & KEEP and not has_failed:
        record_event(call)
    cg_leave(has_entered)


cdef int keep_for_work(Call *call) except -1:
    if call.is_capturing == 0:  # another package may have ended one that we began
        end_capture(call, call.scope.stream)
    if call.fates & KEEP and call.context:
        return keep_operands_until_passed(call)
    if not call.fates & (KEEP | KEEP_IN_GRAPH):
        return 0
    cdef Operand *operand = call.scope.operands
    cdef list subjects = []
    while operand:
        if operand.fate & (KEEP | KEEP_IN_GRAPH):
            subjects.append(held_of(operand))
        operand = operand.next
    return keep_until_done(call, subjects)


cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1:
    """Keep a callback until it has run; or, if the stream is being captured, as long as the graph."""
    if not callbacks:
        return 0
    cdef bint is_python = isinstance(callbacks[0], Callback)
    use_stream(call, stream)
    with nogil:
        look_for_capture(call)
        if not is_python:
            record_event(call)
    if call.is_capturing == 0 and is_python:
        return keep_until_called(callbacks)
    return keep_until_done(call, callbacks)


cdef int keep_until_done(Call *call, list subjects) except -1:
    if call.is_capturing > 0:
        return keep_for_graph(graph_at(call.library, call.graph), NULL, subjects)
    if call.context:
        return add_work(call, queue_of(call, True), PendingWork.__new__(PendingWork), subjects, 0)
    if call.library.has_drivers_streams and not cg_has_driver():  # so nothing can be running
        return 0
    return keep_for_good(subjects)


cdef inline int use_stream(Call *call, void *stream) except -1:
    call.scope.stream = stream
    stream_of_work(call.scope)
    return 0


cdef inline void look_for_capture(Call *call) noexcept nogil:
    """Set `is_capturing` and `graph`. The legacy stream is never captured, and to ask of it may be an error."""
    cdef Library *library = call.library
    call.is_capturing, call.context = 0, NULL
    if kind_of_stream(call.scope) in (PER_THREAD_STREAM, MADE_STREAM):
        call.is_capturing = library.capturing_graph(call.scope.stream, &call.graph) if library.capturing_graph else -1


cdef uint64_t capture_id(Call *call) noexcept nogil:
    """A graph's address may come back as another's, but the driver never gives a capture's id again."""
    return cg_capture_of(call.scope.stream, NULL) if call.library.has_drivers_streams else <uintptr_t>call.graph


cdef bint is_own_capture(Call *call, uint64_t id) noexcept with gil:
    with cython.critical_section(lock):
        return id in state.own_captures.values()


cdef int begin_capture(Call *call, void *stream) except -1:
    cdef uint64_t id = 0
    use_stream(call, stream)
    with nogil:
        look_for_capture(call)
        id = capture_id(call) if call.is_capturing > 0 else 0
    end_capture(call, stream)
    state.own_captures[address_of_stream(call.scope.stream)] = id
    cg_atomic_add(&cg_shared.own_captures, 1)
    return 0


cdef int end_capture(Call *call, void *stream) except -1:
    """Forget it by its stream, since a capture that has been spoilt no longer tells its id."""
    if state.own_captures:
        use_stream(call, stream)
        if state.own_captures.pop(address_of_stream(call.scope.stream), None) is not None:
            cg_atomic_add(&cg_shared.own_captures, -1)
    return 0

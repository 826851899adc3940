# What is kept until a stream has passed the work that was given it. An event after the work tells when that is.
#
# Each piece of work gets its number after it is queued, and before its event is recorded. So once an event has passed,
# all work on that stream with a number up to its own is done, whichever threads queued it.

cdef enum:
    WORK_BETWEEN_POLLS = 128, BYTES_BETWEEN_POLLS = 64 << 20  # a query costs a third as much as a launch
    MOST_CACHED_QUEUES = 4096, MOST_COMPARED = 16


@cython.final
@cython.internal
@cython.no_gc
@cython.freelist(32)
cdef class PendingWork:
    """What is kept for one call. A poll holds this while it asks about the event, so that no one else gets that."""

    cdef list subjects
    cdef uint64_t number
    cdef Py_ssize_t subject_count  # as it was before any was let go of
    cdef size_t place_count  # each operand's owner and address, for `subjects_taken_over`
    cdef void *places[2 * MOST_COMPARED]
    cdef void *event  # null if none could be recorded
    cdef bint has_spare_event  # which is used again. Any other is freed by the question `has_passed`

    def __dealloc__(self):
        if self.event and self.has_spare_event:
            cg_give_back_event(<Event *>self.event)


@cython.final
@cython.internal
cdef class Queue:
    cdef tuple key
    cdef Library *library
    cdef void *context
    cdef uint64_t context_id, stream_id  # 0 if the driver is too old to tell
    cdef list pending  # by number
    cdef size_t unpolled_work, unpolled_bytes
    cdef bint is_watched  # any thread can tell whether its context lives, and so may ask about its events
    cdef bint is_being_polled  # only for one that is not watched, whose events are freed as they are asked about


cdef uint64_t work_so_far() noexcept:
    return cg_atomic_read(&cg_shared.work_count)


cdef inline uint64_t address_of_stream(void *stream) noexcept:
    return PyThread_get_thread_ident() if stream == CG_PER_THREAD_STREAM else <uintptr_t>stream


cdef inline void identify_stream(Call *call) noexcept nogil:
    """Set the context and the ids of the call's stream, unless it may be captured: the question would spoil that."""
    call.context, call.context_id, call.stream_id = NULL, 0, 0
    if call.is_capturing == 0 and call.library.identify_stream:
        call.context = call.library.identify_stream(call.scope.stream, &call.context_id, &call.stream_id)


cdef inline bint can_be_watched(Call *call) noexcept nogil:
    return call.library.has_drivers_streams and call.context_id != 0


cdef void record_event(Call *call) noexcept nogil:
    """Number the work that was just queued, and record an event after it."""
    if call.is_capturing < 0:  # the call may have been the one to start the driver
        look_for_capture(call)
    identify_stream(call)
    call.work_number, call.event = cg_atomic_add(&cg_shared.work_count, 1), NULL
    if call.context and can_be_watched(call):
        call.event = cg_record_event(call.scope.stream, call.context, call.context_id)
    elif call.context and call.library.mark_stream:
        call.event = call.library.mark_stream(call.scope.stream, call.context, NULL)


cdef Queue queue_of(Call *call, bint may_be_new):
    """Find the queue of the stream that `identify_stream` has seen. An address may come back, but no id does."""
    cdef Queue queue = <Queue>found_in(&state.queues_by_stream_id, call.stream_id)
    if queue is not None and queue.context == call.context and queue.context_id == call.context_id:
        return queue
    key = (<uintptr_t>call.context, call.context_id, call.stream_id or address_of_stream(call.scope.stream))
    queue = state.queues.get(key)
    if queue is None and may_be_new:
        queue = Queue.__new__(Queue)
        queue.key, queue.library, queue.pending, queue.is_watched = key, call.library, [], can_be_watched(call)
        queue.context, queue.context_id, queue.stream_id = call.context, call.context_id, call.stream_id
        queue = state.queues.setdefault(key, queue)
    if queue is not None and queue.stream_id:
        put_in_cache(&state.queues_by_stream_id, queue.stream_id, queue, MOST_CACHED_QUEUES)
    return queue


cdef int keep_operands_until_passed(Call *call) except -1:
    cdef PendingWork work = PendingWork.__new__(PendingWork)
    cdef Operand *operand = call.scope.operands
    cdef size_t size = 0
    while operand:
        if operand.fate & KEEP and work.place_count < 2 * MOST_COMPARED:
            work.places[work.place_count], work.places[work.place_count + 1] = operand.owner, operand.address
        if operand.fate & KEEP:
            work.place_count += 2
            size += 0 if operand.size == CG_UNKNOWN else operand.size
        operand = operand.next
    cdef Queue queue = queue_of(call, True)
    cdef list subjects = subjects_taken_over(queue, work, call.work_number)
    if subjects is not None:
        return add_work(call, queue, work, subjects, 0)
    subjects = subjects_of(call.scope.operands)  # another thread may run now, and unlist the queue
    return add_work(call, queue_of(call, True), work, subjects, size)


cdef list subjects_of(Operand *operand):
    """Return what keeps the memory of this operand and the earlier ones. A queue needs no Held."""
    cdef list subjects = []
    while operand:
        if operand.fate & KEEP and operand.held:
            subjects.append(<object>operand.held)
        elif operand.fate & KEEP:
            subjects.append(<object>operand.owner)
            if operand.anchor:
                subjects.append(<object>operand.anchor)
            if (storage := storage_of(operand)) is not None:
                subjects.append(storage)
        operand = operand.next
    return subjects


cdef list subjects_taken_over(Queue queue, PendingWork work, uint64_t number):
    """A cache before `subjects_of`: if the newest work has the same memory, remove it and return its subjects."""
    if not (queue.pending and queue.is_watched) or work.place_count > 2 * MOST_COMPARED or cg_shared.skips_caches:
        return None
    cdef PendingWork newest = queue.pending[len(queue.pending) - 1]
    if newest.number > number or newest.place_count != work.place_count or len(newest.subjects) < newest.subject_count:
        return None
    if memcmp(newest.places, work.places, work.place_count * sizeof(void *)):
        return None
    subjects, newest.subjects = newest.subjects, None
    queue.pending.pop()
    return subjects


cdef int add_work(Call *call, Queue queue, PendingWork work, list subjects, size_t size) except -1:
    """Add the work that `record_event` has numbered to its stream's queue."""
    cdef Py_ssize_t place = len(queue.pending)
    work.subjects, work.subject_count, work.number, work.event = subjects, len(subjects), call.work_number, call.event
    work.has_spare_event = queue.is_watched
    while place and (<PendingWork>queue.pending[place - 1]).number > work.number:  # another thread was faster
        place -= 1
    queue.pending.insert(place, work)
    start_watching()
    queue.unpolled_work += 1
    queue.unpolled_bytes += size
    if queue.unpolled_work >= WORK_BETWEEN_POLLS or queue.unpolled_bytes >= BYTES_BETWEEN_POLLS:
        queue.unpolled_work = queue.unpolled_bytes = 0
        release_passed([queue])
    return 0


cdef int release_up_to(Queue queue, uint64_t number) except -1:
    """Let go of what was kept for the work up to this number.

    Dropping an object may let another thread run, and synchronise, and count on all of this being gone. So each
    object stays in the queue, where that thread finds it too, until the moment at which it is dropped.
    """
    while queue.pending and (<PendingWork>queue.pending[0]).number <= number:
        subjects = (<PendingWork>queue.pending[0]).subjects
        if subjects:
            subjects.pop()
        else:
            del queue.pending[0]
    return 0


cdef int unlist_if_empty(Queue queue) except -1:
    if not queue.pending and state.queues.get(queue.key) is queue:
        del state.queues[queue.key]
        if found_in(&state.queues_by_stream_id, queue.stream_id) is queue:
            taken_from(&state.queues_by_stream_id, queue.stream_id)
    return 0


cdef int release_synchronised(Queue queue, uint64_t since) except -1:
    """`since` is how much work there had been when the synchronisation began."""
    if not queue.is_watched:  # only a poll frees its events
        release_passed([queue])
    return release_up_to(queue, since)


cdef int stream_is_done(Call *call, void *stream, uint64_t since) except -1:
    if not state.queues:
        return 0
    use_stream(call, stream)
    call.is_capturing = 0
    with nogil:
        identify_stream(call)
    queue = queue_of(call, False)
    return 0 if queue is None else release_synchronised(queue, since)


cdef int context_is_done(Call *call, void *context, uint64_t since) except -1:
    cdef Queue queue
    cdef bint has_others = False
    if not state.queues:
        return 0
    if context == NULL and call.library.current_context:
        context = call.library.current_context(NULL)
    for queue in list(state.queues.values()):
        if queue.context == context:
            release_synchronised(queue, since)
        has_others |= queue.context != context
    return let_go_of_passed() if has_others else 0  # a green context's streams are filed under the primary one


cdef int context_has_ended(void *context) except -1:
    """Let go of all that was kept for it. `context` is null if the call does not name it. Polling must be paused."""
    cdef Queue queue
    cdef PendingWork work
    cdef bint has_ended
    if not state.queues:
        return 0
    for queue in list(state.queues.values()):
        with nogil:
            has_ended = queue.is_watched and cg_life_of_context(queue.context, queue.context_id) == CG_HAS_ENDED
        if queue.context == context or has_ended:
            release_up_to(queue, UINT64_MAX)
            unlist_if_empty(queue)
        elif context == NULL and not queue.is_watched:  # its events may be gone, so only a synchronisation can tell
            for work in queue.pending:
                work.event = NULL
    return 0

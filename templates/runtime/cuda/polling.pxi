# Asking the queues' events whether their work is done. While anything is kept, a thread of ours, the watcher, does so
# now and then, since another package may be the one that waits, and no further call may come.
#
# The events of a context that is gone crash the driver, so a context is first asked whether it lives. No thread waits
# for another that needs the GIL: that one may be a daemon, which Python stops for good as it ends.

cdef enum:
    WATCH_MICROSECONDS = 20000
    MOST_QUEUES_IN_CALL = 64  # more are left to the watcher, so that a call's time does not grow with their number


@cython.final
@cython.internal
cdef class Poll:
    """One queue's events, as they were when the poll began, and what was learnt of them."""

    cdef Queue queue
    cdef list pending
    cdef void **events
    cdef size_t count, passed
    cdef bint has_ended  # its context


cdef void search_events(Poll poll) noexcept nogil:
    """A stream passes its events in order, and mostly all of them, so ask about the last one and then by halves."""
    cdef size_t high = poll.count, middle = high - 1
    cdef int life = cg_life_of_context(poll.queue.context, poll.queue.context_id)
    poll.has_ended = life == CG_HAS_ENDED
    while poll.passed < high and life == CG_LIVES:
        if poll.events[middle] and cg_is_done(<Event *>poll.events[middle]):
            poll.passed = middle + 1
        else:
            high = middle
        middle = (poll.passed + high) // 2


cdef void free_passed_events(Poll poll) noexcept nogil:
    """Ask where only the current context is known to live: with a driver for CUDA 11, or a TOML's own answers."""
    cdef Library *library = poll.queue.library
    cdef uint64_t id = 0
    if not (library.current_context and library.has_passed) or library.current_context(&id) != poll.queue.context:
        return
    poll.has_ended = id != poll.queue.context_id
    for index in range(0 if poll.has_ended else poll.count):
        if poll.events[index]:
            if not library.has_passed(poll.events[index]):
                break
            poll.passed = index + 1


cdef Poll begin_poll(Queue queue, Scope *scope):
    cdef Poll poll = Poll.__new__(Poll)
    poll.queue, poll.pending = queue, queue.pending[:]
    poll.count = len(poll.pending)
    poll.events = <void **>scratch(scope, poll.count, sizeof(void *), sizeof(void *))
    for index in range(poll.count):
        poll.events[index] = (<PendingWork>poll.pending[index]).event
    queue.is_being_polled = not queue.is_watched
    return poll


cdef list polled(list queues):
    """Poll them all with one release of the GIL, since taking it back can be slow."""
    cdef Scope scope
    cdef size_t index, count
    open_scope(&scope, NULL, NULL, 0)
    try:
        polls = [begin_poll(queue, &scope) for queue in queues if not (<Queue>queue).is_being_polled]
        count = len(polls)
        each = <PyObject **>scratch(&scope, count, sizeof(void *), sizeof(void *))
        for index in range(count):
            each[index] = <PyObject *>polls[index]
        with nogil:
            cg_atomic_add(&cg_shared.running_polls, 1)
            for index in range(0 if cg_atomic_read(&cg_shared.pauses) else count):
                if (<Poll>each[index]).queue.is_watched:
                    search_events(<Poll>each[index])
                else:
                    free_passed_events(<Poll>each[index])
            cg_atomic_add(&cg_shared.running_polls, -1)
    finally:
        close_scope(&scope)
    return polls


cdef int finish_poll(Poll poll) except -1:
    """Let go of what it has found done."""
    if poll.has_ended or poll.passed:
        release_up_to(poll.queue, UINT64_MAX if poll.has_ended else (<PendingWork>poll.pending[poll.passed - 1]).number)
    poll.queue.is_being_polled = False
    return 0


cdef int release_passed(list queues) except -1:
    for poll in polled(queues):
        finish_poll(poll)
    return 0


cdef int let_go_of_passed() except -1:
    """Poll for a call that has seen an event pass, whose caller may count on the work before it being let go of."""
    return release_passed(list(state.queues.values())) if 0 < len(state.queues) <= MOST_QUEUES_IN_CALL else 0


@cython.final
@cython.internal
@cython.freelist(2)
cdef class Pause:
    """While this lives, no event is asked about."""

    def __dealloc__(self):
        cg_atomic_add(&cg_shared.pauses, -1)


cdef object pause_polling():
    pause = Pause.__new__(Pause)
    cg_atomic_add(&cg_shared.pauses, 1)
    while cg_atomic_read(&cg_shared.running_polls):
        with nogil:
            cg_sleep(20)
    return pause


cdef inline void start_watching() noexcept:
    if not state.is_watching:
        state.is_watching = PyThread_start_new_thread(watch, NULL) != <unsigned long>-1


cdef void watch(void *unused) noexcept nogil:
    """Run the watcher. It counts as a callback, so that it neither starts nor is cut off as the interpreter ends."""
    cdef int64_t microseconds = WATCH_MICROSECONDS
    cdef bint has_thread_state = False
    while microseconds:
        cg_sleep(microseconds)
        if not (Py_IsInitialized() and enter_callback()):
            return
        with gil:
            if not has_thread_state:  # it keeps one, since to make one can crash a Python that is stopping tracemalloc
                held, has_thread_state = PyGILState_Ensure(), True
            microseconds = WATCH_MICROSECONDS  # which stays if it raises
            watch_once(&microseconds)
            if not microseconds:
                PyGILState_Release(held)
        leave_callback()


cdef void watch_once(int64_t *sleep) noexcept:
    """Poll the queues, and say how long to sleep: 0 once nothing is kept. It takes a fifth of the time at most."""
    cdef Poll poll
    cdef Queue queue
    cdef void *served = NULL
    cdef int64_t began = cg_microseconds_of_this_thread()
    with cython.critical_section(lock):
        for queue in list(state.queues.values()):
            unlist_if_empty(queue)
        if not state.queues:
            state.is_watching, sleep[0] = False, 0
            return
        polls = polled([queue for queue in state.queues.values() if queue.is_watched])
        # With few queues, any time was spent waiting for the driver, and a long sleep would only make things later.
        if len(polls) > MOST_QUEUES_IN_CALL:
            sleep[0] = max(WATCH_MICROSECONDS, 4 * (cg_microseconds_of_this_thread() - began))
        for poll in polls:
            if poll.passed and poll.queue.context != served:  # a finalizer may need it
                served = poll.queue.context
                with nogil:
                    cg_serve_context(served)
            finish_poll(poll)
        if served:
            with nogil:
                cg_serve_context(NULL)

# Asking the queues' events whether their work is done. While anything is kept, a thread of ours does so now and then,
# since another package may be the one that waits, and no further call may come.
#
# The events of a context that is gone crash the driver, so a context is first asked whether it lives.

cdef enum:
    WATCH_MICROSECONDS = 20000
    MOST_QUEUES_IN_CALL = 64  # more are left to the thread, so that a call's time does not grow with their number

ctypedef struct Inquiry:
    Library *library
    void *context
    uint64_t context_id
    bint is_watched, is_dead
    void **marks
    size_t count
    size_t passed  # how many of them are known to be done, before the inquiry and after it
    bint frees_marks  # of those

cdef unsigned long poller = 0  # the thread that is asking about events
cdef int pauses = 0
cdef bint is_watching = False


cdef inline bint is_watched(Queue queue) noexcept nogil:
    """Whether any thread can tell that its context lives."""
    return queue.library.has_drivers_streams and queue.context_id != 0


cdef void inquire(Inquiry *inquiry) noexcept nogil:
    cdef size_t middle, low = inquiry.passed, high = inquiry.count
    inquiry.is_dead = not context_lives(inquiry.context, inquiry.context_id)
    if inquiry.is_dead:
        return
    middle = high - 1  # a stream passes its events in order, and mostly all of them
    while low < high:
        if inquiry.marks[middle] and is_done(inquiry.marks[middle]):
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    inquiry.passed = low
    for index in range(low if inquiry.frees_marks else 0):
        if inquiry.marks[index]:
            free_mark(inquiry.marks[index])


cdef void inquire_within_context(Inquiry *inquiry) noexcept nogil:
    """Where only the current context is known to live: with a driver for CUDA 11, or a TOML's own answers."""
    cdef Library *library = inquiry.library
    cdef uint64_t id = 0
    inquiry.passed, inquiry.frees_marks = 0, True
    if not (library.current_context and library.has_passed) or library.current_context(&id) != inquiry.context:
        return
    inquiry.is_dead = id != inquiry.context_id
    for index in range(0 if inquiry.is_dead else inquiry.count):
        if inquiry.marks[index]:
            if not library.has_passed(inquiry.marks[index]):
                break
            inquiry.passed = index + 1


cdef int prepare_inquiry(Inquiry *inquiry, Queue queue, bint frees_marks, Scope *scope) except -1:
    cdef size_t index, count = len(all_batches(queue))
    frees_marks = frees_marks and not queue.borrowers
    marks = <void **>scratch(scope, count, sizeof(void *), sizeof(void *))
    inquiry[0] = Inquiry(
        queue.library, queue.context, queue.context_id, is_watched(queue), False, marks, count, 0, frees_marks
    )
    for index in range(count):
        batch = <Batch>queue.batches[index]
        marks[index] = batch.mark
        if batch.subjects is None and inquiry.passed == index:
            inquiry.passed += 1
    return 0


cdef list take_passed(Inquiry *inquiry, Queue queue):
    """What those batches kept."""
    cdef Batch batch
    cdef list kept_lists = []
    cdef Py_ssize_t count = len(all_batches(queue)) if inquiry.is_dead else inquiry.passed
    for batch in queue.batches[:count]:
        if batch.subjects is not None:
            kept_lists.append(batch.subjects)
            batch.subjects = None
    if inquiry.frees_marks or inquiry.is_dead:
        del queue.batches[:count]
    if not queue.batches and queue.newest is None:
        unlist(queue)
    return kept_lists


cdef list poll(list chosen, bint frees_marks=False):
    """Unless another thread is at it. The result has what can now go, beside its context's address if that lives."""
    global poller
    cdef size_t index, count = len(chosen)
    cdef Scope scope
    cdef list passed = []
    if poller or pauses:
        return passed
    open_scope(&scope, NULL, NULL, 0)
    poller = PyThread_get_thread_ident()
    try:
        inquiries = <Inquiry *>scratch(&scope, count, sizeof(Inquiry), sizeof(void *))
        for index in range(count):
            prepare_inquiry(&inquiries[index], chosen[index], frees_marks, &scope)
        with nogil:
            for index in range(count):
                if inquiries[index].is_watched:
                    inquire(&inquiries[index])
                else:
                    inquire_within_context(&inquiries[index])
        for index in range(count):
            if kept_lists := take_passed(&inquiries[index], chosen[index]):
                passed.append((0 if inquiries[index].is_dead else <uintptr_t>inquiries[index].context, kept_lists))
    finally:
        poller = 0
        close_scope(&scope)
    return passed


cdef int wait_for_poller() except -1:
    while poller and poller != PyThread_get_thread_ident():
        with nogil:
            usleep(20)
    return 0


cdef int let_go_of_passed() except -1:
    """For a call that has seen an event pass, whose caller may count on the work before it being let go of."""
    if 0 < len(queues) <= MOST_QUEUES_IN_CALL:
        wait_for_poller()
        poll(list(queues.values()))
    return 0


@cython.final
@cython.internal
@cython.freelist(2)
cdef class Pause:
    """While this lives, no event is asked about."""

    def __dealloc__(self):
        global pauses
        pauses -= 1


cdef object pause_polling():
    global pauses
    pause = Pause.__new__(Pause)
    pauses += 1
    wait_for_poller()
    return pause


cdef int start_watching() except -1:
    global is_watching
    if not is_watching:
        is_watching = PyThread_start_new_thread(watch, NULL) != <unsigned long>-1
    return 0


cdef void watch(void *unused) noexcept nogil:
    """It counts as a callback, so that it neither starts nor is cut off as the interpreter ends."""
    cdef int64_t microseconds = WATCH_MICROSECONDS
    while microseconds:
        usleep(microseconds)
        if not (Py_IsInitialized() and enter_callback()):
            return
        with gil:
            microseconds = watch_once()
        leave_callback()


cdef int64_t watch_once() noexcept:
    """How long to sleep; 0 once nothing is kept. With very many queues, it still takes a fifth of the time at most."""
    global is_watching
    cdef timespec began, ended
    cdef void *context
    with cython.critical_section(lock):
        is_watching = bool(queues)
        if not is_watching:
            return 0
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began)
        passed = poll([queue for queue in queues.values() if is_watched(<Queue>queue)], True)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ended)
        for address, kept_lists in passed:
            context = <void *><uintptr_t>address
            with nogil:
                serve_context(context)
            (<list>kept_lists).clear()
        if passed:
            with nogil:
                serve_context(NULL)
    spent = (ended.tv_sec - began.tv_sec) * 1000000 + (ended.tv_nsec - began.tv_nsec) // 1000
    # With few queues, any time was spent waiting for the driver, and a long sleep would only make things later.
    return max(WATCH_MICROSECONDS, 4 * spent) if len(queues) > MOST_QUEUES_IN_CALL else WATCH_MICROSECONDS


cdef void forget_watcher() noexcept nogil:
    global is_watching, poller
    is_watching, poller = False, 0


pthread_atfork(NULL, NULL, forget_watcher)

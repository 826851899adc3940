# A loop mostly gives the same memory again. The newest batch then keeps it already, and only its event must be recorded
# once more. That is done as soon as the work is queued, which spares a second release of the GIL.

cdef enum:
    MOST_RECENT = 16


cdef inline PyObject *recent_subjects(Scope *scope) except NULL:
    """Those of the newest batch on a launch's stream, which the scope then holds; or None."""
    cdef bint is_launched_now = scope.work == CG_DOES_LAUNCH and not scope.is_lasting
    cdef Queue queue = likely_queue(stream_of(scope)) if is_launched_now else None
    if queue is None or queue.newest is None:
        return <PyObject *>None
    hold(scope, queue.newest.subjects)
    return <PyObject *>queue.newest.subjects


cdef inline PyObject *record_among(PyObject *subjects, PyObject *owner, const void *address) noexcept:
    """Null if there is none."""
    for index in range(0 if subjects == <PyObject *>None else min(length_at(subjects), <size_t>MOST_RECENT)):
        if is_record_of(item_at(subjects, index), owner, address):
            return item_at(subjects, index)
    return NULL


cdef inline bint is_record_of(PyObject *subject, PyObject *owner, const void *address) noexcept:
    if class_at(subject) != <PyObject *>Held:
        return False
    return <PyObject *>(<Held>subject).owner == owner and (<Held>subject).address == address


cdef inline int prepare_repeat(Call *call) except -1:
    """Before the call, whose stream may yet turn out to be another, or to be in a capture."""
    cdef Queue queue = likely_queue(stream_of(call.scope))
    call.repeat.queue, call.repeat.is_marked = NULL, False
    if queue is None or queue.newest is None or queue.newest.mark == NULL or not may_reuse_marks(queue):
        return 0
    if has_all_of(call.scope.memory, <PyObject *>queue.newest.subjects):
        defer(call.scope, RETURN_MARK, queue)
        queue.borrowers += 1
        call.repeat = Repeat(<PyObject *>queue, queue.newest.mark, queue.added, False)
    return 0


cdef inline bint has_all_of(Given *given, PyObject *subjects) noexcept:
    """Work that lacks some of the batch's memory must not join it, or that would be kept for longer."""
    cdef size_t found = 0
    while given:
        given.is_in_batch = found < length_at(subjects) and is_record_of(
            item_at(subjects, found), <PyObject *>(<Held>given.held).owner, (<Held>given.held).address
        )
        found += given.is_in_batch
        given = given.next
    return found == length_at(subjects)


cdef inline void mark_repeat(Call *call, void *stream) noexcept nogil:
    """After `identify`."""
    if call.repeat.queue and call.context and is_queue_of(<Queue>call.repeat.queue, call):
        call.repeat.is_marked = record_mark(call.repeat.mark, stream)


cdef inline bint finish_repeat(Call *call) noexcept:
    """Whether the batch now stands guard over this work too. A poll or another thread may have closed it meanwhile."""
    if not call.repeat.is_marked:
        return False
    queue = <Queue>call.repeat.queue
    if queue.newest is None or queue.added != call.repeat.batches_before:
        return False
    queue.newest.number = count_work()
    return True

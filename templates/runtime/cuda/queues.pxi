# What is kept until a stream has passed the work that was given it. An event after the work tells when that is.

cdef enum:
    SMALL_BYTES = 1 << 16
    MOST_IN_BATCH = 256
    BATCH_NANOSECONDS = 2000000  # or one tick of the clock, if that is longer
    BATCHES_BETWEEN_POLLS = 128, BYTES_BETWEEN_POLLS = 64 << 20  # a query costs a third as much as a launch


@cython.final
@cython.internal
@cython.freelist(32)
cdef class Batch:
    """What one event stands guard over: mostly the memory of one call."""

    cdef list subjects  # None once its work is done; its event may then be used again
    cdef void *mark  # the event; null if none could be recorded
    cdef uint64_t number  # of its last piece of work
    cdef int64_t began  # 0 unless it has only small host buffers


@cython.final
@cython.internal
cdef class Queue:
    cdef tuple key
    cdef uint64_t stream_address
    cdef Library *library
    cdef void *context
    cdef uint64_t context_id, stream_id  # 0 if the driver is too old to tell
    cdef list batches  # oldest first
    cdef Batch newest  # it follows those. No poll has seen it, so later work may still join it
    cdef uint64_t added  # how many batches, ever
    cdef size_t unpolled_batches, unpolled_bytes
    cdef bint is_listed
    cdef int borrowers  # calls that may record one of its events again, so that none may be freed

cdef dict queues = {}
cdef AddressMap likely_queues  # by a stream's address, the listed one that it last had
cdef uint64_t work_count = 0


cdef uint64_t work_so_far() noexcept:
    return work_count


cdef inline uint64_t count_work() noexcept:
    global work_count
    work_count += 1
    return work_count


cdef inline bint is_queue_of(Queue queue, Call *call) noexcept nogil:
    """A stream's address may come back as another's, but its id never does."""
    cdef bint is_in_context = queue.context == call.context and queue.context_id == call.context_id
    return is_in_context and call.stream_id and queue.stream_id == call.stream_id


cdef inline bint may_reuse_marks(Queue queue) noexcept:
    return queue.stream_id and is_watched(queue)


cdef inline uint64_t address_of_stream(void *stream) noexcept:
    return PyThread_get_thread_ident() if stream == PER_THREAD_STREAM else <uintptr_t>stream


cdef inline Queue likely_queue(void *stream):
    return <Queue>found_in(&likely_queues, address_of_stream(stream))


cdef Queue queue_of(Call *call, void *stream, bint may_be_new):
    """Of the stream that `identify` has seen."""
    cdef Queue queue = likely_queue(stream)
    if queue is not None and is_queue_of(queue, call):
        return queue
    cdef tuple key = (<uintptr_t>call.context, call.context_id, call.stream_id or address_of_stream(stream))
    queue = queues.get(key)
    if queue is None and may_be_new:
        queue = Queue.__new__(Queue)
        queue.key, queue.library, queue.batches = key, call.library, []
        queue.context, queue.context_id, queue.stream_id = call.context, call.context_id, call.stream_id
        queue.stream_address = address_of_stream(stream)
    return queue


cdef int keep_until_passed(Call *call, void *stream, list subjects) except -1:
    cdef Queue queue = queue_of(call, stream, True)
    cdef bint may_reuse = may_reuse_marks(queue) and not queue.borrowers
    cdef Batch batch = joined_batch(queue, subjects) if may_reuse and queue.newest is not None else None
    if batch is None:
        is_spare = may_reuse and not poller and len(queue.batches) and (<Batch>queue.batches[0]).subjects is None
        batch = queue.batches.pop(0) if is_spare else Batch.__new__(Batch)
        batch.subjects, batch.began = all_anchored(subjects), coarse_time() if are_small_buffers(subjects) else 0
        queue.unpolled_batches += 1
        queue.unpolled_bytes += bytes_of_all(subjects)
    batch.number = count_work()
    cdef uint64_t earlier = queue.added - 1
    while earlier != queue.added:  # the events must be in the queue's order, and another thread may have added one
        earlier = queue.added
        if queue.library.mark_stream:
            with nogil:
                batch.mark = queue.library.mark_stream(stream, queue.context, batch.mark)
        if not queue.is_listed:  # it is new, or a poll has found it empty
            listed = queues.setdefault(queue.key, queue)
            if listed is not queue:
                queue = listed
                earlier = queue.added - 1
            queue.is_listed = True
            start_watching()
        if not queue.library.has_drivers_streams:  # a TOML's own answer makes a new event each time
            break
    queue.added += 1
    all_batches(queue)
    queue.newest = batch
    put_in(&likely_queues, queue.stream_address, queue)
    if queue.unpolled_batches >= BATCHES_BETWEEN_POLLS or queue.unpolled_bytes >= BYTES_BETWEEN_POLLS:
        queue.unpolled_batches = queue.unpolled_bytes = 0
        poll([queue])
    return 0


cdef inline list all_batches(Queue queue):
    """From here on, no work joins any of them."""
    if queue.newest is not None:
        queue.batches.append(queue.newest)
        queue.newest = None
    return queue.batches


cdef inline Batch joined_batch(Queue queue, list subjects):
    """The newest batch, taken out of the queue, if its event can be recorded again without keeping much for longer."""
    cdef Batch batch = queue.newest
    if not (batch.began and len(batch.subjects) < MOST_IN_BATCH and are_small_buffers(subjects)):
        return None
    if coarse_time() - batch.began > BATCH_NANOSECONDS:
        return None
    queue.newest = None
    batch.subjects.extend(all_anchored(subjects))
    return batch


cdef inline bint are_small_buffers(list subjects) noexcept:
    for each in subjects:
        if not (isinstance(each, Held) and (<Held>each).may_be_pageable and (<Held>each).size < SMALL_BYTES):
            return False
    return True


cdef inline size_t bytes_of_all(list subjects) noexcept:
    cdef size_t total = 0
    for each in subjects:
        if isinstance(each, Held) and (<Held>each).size != CG_UNKNOWN:
            total += (<Held>each).size
    return total


cdef inline int64_t coarse_time() noexcept:
    cdef timespec clock
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock)
    return <int64_t>clock.tv_sec * 1000000000 + clock.tv_nsec


cdef int empty_batches(Queue queue, uint64_t since) except -1:
    """Their work is done. Their events stay, since a poll may be asking about them now."""
    cdef Batch batch
    cdef list done = []  # so that no finalizer runs while the queue is read
    for batch in reversed(all_batches(queue)):
        if batch.number <= since:
            if batch.subjects is None:
                break
            done.append(batch.subjects)
            batch.subjects = None
    if not is_watched(queue):
        poll([queue])
    return 0


cdef int stream_is_done(Call *call, void *stream, uint64_t since) except -1:
    """`since` is how much work there had been when the call began."""
    if not queues:
        return 0
    call.scope.stream, call.is_capturing, call.context = stream, 0, NULL
    stream = stream_of(call.scope)
    with nogil:
        identify(call, stream)
    queue = queue_of(call, stream, False)
    return 0 if queue is None else empty_batches(queue, since)


cdef int context_is_done(Call *call, void *context, uint64_t since) except -1:
    cdef Queue queue
    if not queues:
        return 0
    if context == NULL and call.library.current_context:
        context = call.library.current_context(NULL)
    others = [queue for queue in queues.values() if queue.context != context]
    for queue in [queue for queue in queues.values() if queue.context == context]:
        empty_batches(queue, since)
    return let_go_of_passed() if others else 0  # a green context's streams are filed under the primary one


cdef int context_has_ended(void *context) except -1:
    """`context` is null if the call does not name it. Polling must be paused."""
    cdef Queue queue
    cdef Batch batch
    cdef int lives
    if not queues:
        return 0
    for queue in list(queues.values()):
        with nogil:
            lives = context_lives(queue.context, queue.context_id) if is_watched(queue) else -1
        if queue.context == context or lives == 0:
            unlist(queue)
            queue.batches, queue.newest = [], None
        elif lives < 0 and context == NULL:  # its events may be gone, so only a synchronisation can vouch for it
            for batch in all_batches(queue):
                batch.mark = NULL
    return 0


cdef int unlist(Queue queue) except -1:
    if queue.is_listed:
        del queues[queue.key]
    queue.is_listed = False
    if found_in(&likely_queues, queue.stream_address) is queue:
        taken_from(&likely_queues, queue.stream_address)
    return 0

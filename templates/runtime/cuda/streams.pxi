# What must last until a stream has passed a copy.
#
# An event after the copy tells when that is, and costs a third as much as a small copy. So one event covers a batch of
# small copies, and most that are soon waited for get none. An event can only be recorded within a call that was given
# the stream, and only be asked while its context is known to live, since anyone may destroy either.

cdef enum:
    MOST_IN_BATCH = 256
    MOST_UNMARKED = 1024  # in all batches; some may never get their event
    SMALL_BYTES = 1 << 16
    BATCH_NANOSECONDS = 2000000  # or one tick of the clock, if that is longer
    RECENT_BUFFERS = 4  # a loop mostly takes turns with a few


@cython.final
@cython.internal
cdef class Batch:
    cdef list held
    cdef tuple key
    cdef void *stream
    cdef void *key_context
    cdef Context context
    cdef uint64_t stream_id  # the stream's address may come back as another's
    cdef uint64_t last_copy
    cdef void *mark


@cython.final
@cython.internal
cdef class Context:
    cdef void *address
    cdef uint64_t id
    cdef dict marked  # for each stream's id, its batches in order
    cdef list unmarkable  # batches that only the whole context can vouch for

cdef dict contexts = {}  # by address; those that hold something
cdef dict open_batches = {}  # by stream_key
cdef Batch last_batch = None
cdef size_t unmarked = 0
cdef uint64_t copies = 0
cdef int64_t last_marked = 0


cdef uint64_t copies_so_far() noexcept:
    return copies


cdef inline void *named(Library *library, void *stream) noexcept nogil:
    if stream:
        return stream
    return <void *>PER_THREAD_STREAM if library.is_per_thread else <void *>LEGACY_STREAM


cdef inline bint is_default(void *stream) noexcept nogil:
    return <uintptr_t>stream <= PER_THREAD_STREAM


cdef int wait_for_arrays(Call *call, void *stream) except -1:
    """Have the stream wait for each other one that an array names."""
    cdef Cleanup *cleanup = call.scope.cleanups
    cdef void *producer
    cdef void *previous = NULL
    cdef bint is_in_order
    open_library(call.library)
    stream = named(call.library, stream)
    while cleanup and call.library.wait_for_stream:
        producer = (<HeldArray>cleanup.subject).stream if cleanup.kind == ARRAY else NULL
        is_in_order = producer == stream or (is_default(stream) and is_default(producer))  # those wait for each other
        if producer and producer != previous and not is_in_order:
            previous = producer
            with nogil:
                call.library.wait_for_stream(stream, producer)
        cleanup = cleanup.next
    return 0


cdef void look_at_stream(Call *call, void *stream) noexcept nogil:
    cdef Library *library = call.library
    call.stream, call.context = named(library, stream), NULL
    call.is_capturing = library.capturing_graph(call.stream, &call.graph) if library.capturing_graph else -1
    if is_default(call.stream) and library.current_context:
        call.context = library.current_context(NULL)


cdef tuple stream_key(void *stream, void *context):
    """Each context has default streams of its own, and one of them for each thread."""
    thread = PyThread_get_thread_ident() if stream == <void *>PER_THREAD_STREAM else 0
    return <uintptr_t>stream, <uintptr_t>context, thread


cdef bint gather(Call *call, list held, bint is_done_with_pageable) except -1:
    """Add the memory that the call was given. True if it should be let go of as soon as can be."""
    cdef Cleanup *cleanup = call.scope.cleanups
    cdef Py_buffer *buffer
    cdef Target target
    cdef PyObject *last_targets = NULL
    cdef bint is_urgent = False, is_large
    while cleanup:
        if cleanup.kind == RELEASE_BUFFER:
            buffer = <Py_buffer *>cleanup.subject
            is_large = buffer.len >= SMALL_BYTES or (<PyObject *>buffer.obj and flags_of(buffer.obj) & IS_RESIZABLE)
            if not (is_large and is_done_with_pageable and kind_of_memory(call.library, buffer.buf) == CG_PAGEABLE):
                held.append(take_over_buffer(cleanup))
                is_urgent |= is_large
        elif cleanup.kind == UNPIN and <PyObject *>(<Struct>cleanup.subject).targets != last_targets:
            last_targets = <PyObject *>(<Struct>cleanup.subject).targets
            for target in ((<Struct>cleanup.subject).targets or {}).values():
                if is_lasting(target):
                    held.append(target)
                    is_urgent = True
        elif cleanup.kind == ARRAY:
            held.append(<object>cleanup.subject)
            is_urgent |= (<HeldArray>cleanup.subject).size >= SMALL_BYTES
        elif cleanup.kind == DECREF and cleanup.subject:
            held.append(<object>cleanup.subject)
        cleanup = cleanup.next
    return is_urgent


cdef int keep_for_copy(Call *call, bint is_done_with_pageable) except -1:
    """Outside a capture, most copies are done with pageable memory when they return."""
    if call.is_capturing == 0 and is_on_stream_of(call, last_batch) and has_buffer_of(call, last_batch):
        return join(call, last_batch, False)
    cdef list held = []
    cdef bint is_urgent = gather(call, held, is_done_with_pageable and call.is_capturing == 0)
    return keep_until_passed(call, held, is_urgent) if held else let_go_of_passed(call)


cdef inline bint is_on_stream_of(Call *call, Batch batch) noexcept:
    if batch is None or call.stream == <void *>PER_THREAD_STREAM:
        return False
    return batch.stream == call.stream and batch.key_context == call.context


cdef inline bint has_buffer_of(Call *call, Batch batch) except -1:
    """Whether one buffer is all that the call holds, and an earlier copy of the batch was given it too."""
    cdef Cleanup *only = call.scope.cleanups
    cdef Py_ssize_t index, count = len(batch.held)
    if only == NULL or only.next or only.kind != RELEASE_BUFFER:
        return False
    cdef Py_buffer *buffer = <Py_buffer *>only.subject
    for index in range(count - 1, max(count - RECENT_BUFFERS, 0) - 1, -1):
        earlier = batch.held[index]
        if isinstance(earlier, HeldBuffer) and <PyObject *>(<HeldBuffer>earlier).exporter == <PyObject *>buffer.obj:
            return (<HeldBuffer>earlier).buffer[0].buf == buffer.buf
    return False


cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1:
    """A callback runs once, unless the stream is being captured into a graph."""
    if not callbacks:
        return 0
    with nogil:
        look_at_stream(call, stream)
    if call.is_capturing == 0 and isinstance(callbacks[0], Callback):
        return keep_until_called(callbacks)
    return keep_until_passed(call, callbacks, True)


cdef int keep_until_passed(Call *call, list held, bint is_urgent) except -1:
    """For the stream that `look_at_stream` saw."""
    global unmarked
    if call.is_capturing > 0:
        return keep_for_graph(call.library, held, call.graph, NULL)
    cdef Batch batch = last_batch
    if not is_on_stream_of(call, batch):
        batch = open_batch(call) if call.is_capturing == 0 else None
        if batch is None:
            return keep_for_good(held)
    batch.held.extend(held)
    unmarked += len(held)
    return join(call, batch, is_urgent)


cdef int join(Call *call, Batch batch, bint is_urgent) except -1:
    """The batch now covers this copy too."""
    global copies, last_batch, last_marked
    copies += 1
    batch.last_copy, last_batch = copies, batch
    cdef timespec clock
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock)
    cdef int64_t now = <int64_t>clock.tv_sec * 1000000000 + clock.tv_nsec
    is_urgent |= now - last_marked > BATCH_NANOSECONDS or not batch.stream_id
    if is_urgent or len(batch.held) >= MOST_IN_BATCH or unmarked >= MOST_UNMARKED:
        last_marked = now
        context = close_batch(call.library, batch)
        if context is not None:
            poll(call.library, context)
    return 0


cdef Batch open_batch(Call *call):
    """None if the library cannot tell when a stream has passed a point."""
    cdef void *address = NULL
    cdef uint64_t context_id = 0, stream_id = 0
    key = stream_key(call.stream, call.context)
    cdef Batch batch = open_batches.get(key)
    if batch is not None or call.library.identify_stream == NULL:
        return batch
    with nogil:
        address = call.library.identify_stream(call.stream, &context_id, &stream_id)
    if address == NULL:
        return None
    batch = new_batch(address, context_id, stream_id)
    batch.key, batch.stream, batch.key_context = key, call.stream, call.context
    return open_batches.setdefault(key, batch)  # another thread may have been faster


cdef Batch new_batch(void *address, uint64_t context_id, uint64_t stream_id):
    cdef Batch batch = Batch.__new__(Batch)
    cdef Context context = living_context(address, context_id)
    if context is None:
        context = contexts[<uintptr_t>address] = Context.__new__(Context)
        context.address, context.id, context.marked, context.unmarkable = address, context_id, {}, []
    batch.held, batch.context, batch.stream_id = [], context, stream_id
    return batch


cdef Context living_context(void *address, uint64_t id):
    cdef Context context = contexts.get(<uintptr_t>address)
    if context is not None and context.id != id:  # it has been destroyed, with its work and its events
        forget_context(address)
        return None
    return context


cdef bint detach(Batch batch) except -1:
    """So that no copy joins it. False if another thread has done that."""
    global last_batch, unmarked
    if open_batches.get(batch.key) is not batch:
        return False
    del open_batches[batch.key]
    unmarked -= len(batch.held)
    if last_batch is batch:
        last_batch = None
    return True


cdef Context close_batch(Library *library, Batch batch):
    """Only within a call that was given its stream, which is not being captured. The result is known to live."""
    cdef void *stream = batch.stream
    cdef void *address
    cdef uint64_t context_id = 0, stream_id = 0
    if not detach(batch):
        return None
    with nogil:
        address = library.identify_stream(stream, &context_id, &stream_id)
    if address != batch.context.address or context_id != batch.context.id or stream_id != batch.stream_id:
        # Some of its copies were on an earlier stream at this address, and some may be on this one.
        earlier = give_up_marking(batch)
        if address == NULL:
            return None
        held = list(earlier.held)
        batch = new_batch(address, context_id, stream_id)
        batch.held, batch.key, batch.last_copy = held, earlier.key, earlier.last_copy
    with nogil:
        batch.mark = library.mark_stream(stream, address)
    batch.context = contexts.setdefault(<uintptr_t>address, batch.context)  # another thread may have found it empty
    if batch.mark == NULL:
        return give_up_marking(batch).context
    (<list>batch.context.marked.setdefault(stream_id or batch.key, [])).append(batch)
    return batch.context


cdef Batch give_up_marking(Batch batch):
    global unmarked
    batch.context = contexts.setdefault(<uintptr_t>batch.context.address, batch.context)
    batch.context.unmarkable.append(batch)
    unmarked += len(batch.held)
    return batch


cdef int poll(Library *library, Context context) except -1:
    cdef Batch batch
    cdef list batches
    cdef bint has_passed
    for key, batches in list(context.marked.items()):
        while batches:
            batch = batches.pop(0)  # so that no other thread asks about it meanwhile
            with nogil:
                has_passed = library.has_passed(batch.mark)
            if not has_passed:
                batch.context = contexts.setdefault(<uintptr_t>context.address, context)
                (<list>batch.context.marked.setdefault(key, batches)).insert(0, batch)
                break
            batch.held = None
        if not context.marked.get(key, True):
            del context.marked[key]
    return 0


cdef Context current(Library *library):
    """None unless the thread's context holds something."""
    cdef void *address
    cdef uint64_t id = 0
    if not contexts or library.current_context == NULL:
        return None
    with nogil:
        address = library.current_context(&id)
    return living_context(address, id)


cdef int let_go_of_passed(Call *call) except -1:
    context = current(call.library)
    return 0 if context is None else settle(call.library, context)


cdef int settle(Library *library, Context context) except -1:
    """A context that holds nothing is forgotten, so that later calls need ask nothing."""
    cdef Batch batch
    poll(library, context)
    if not context.marked and not context.unmarkable and contexts.get(<uintptr_t>context.address) is context:
        for batch in open_batches.values():
            if batch.context is context:
                return 0
        del contexts[<uintptr_t>context.address]
    return 0


cdef Batch batch_on(Call *call, void *stream):
    cdef void *context = NULL
    if not open_batches:
        return None
    stream = named(call.library, stream)
    if is_default(stream):
        with nogil:
            context = call.library.current_context(NULL)
    return open_batches.get(stream_key(stream, context))


cdef int mark_before(Call *call, void *stream) except -1:
    """The stream is about to be destroyed, or to get an event of the caller's that must vouch for its copies."""
    batch = batch_on(call, stream)
    if batch is not None:
        with nogil:
            look_at_stream(call, stream)
        if call.is_capturing == 0:
            close_batch(call.library, batch)
    return 0


cdef int stream_is_done(Call *call, void *stream, uint64_t since) except -1:
    """`since` is how many copies there had been when the call began."""
    cdef void *address
    cdef uint64_t context_id = 0, stream_id = 0
    if not contexts:
        return 0
    batch = batch_on(call, stream)
    with nogil:
        address = call.library.identify_stream(named(call.library, stream), &context_id, &stream_id)
    context = living_context(address, context_id)
    if batch is not None and batch.context is context and batch.stream_id == stream_id and batch.last_copy <= since:
        if detach(batch):
            batch.held = None
    return 0 if context is None else settle(call.library, context)


cdef int context_is_done(Call *call, void *address, uint64_t since) except -1:
    cdef Context context = contexts.get(<uintptr_t>address) if address else current(call.library)
    if context is None:
        return 0
    drop_unmarked(context, since)
    # The events of any other may be those of an earlier context at its address.
    return settle(call.library, context) if current(call.library) is context else 0


cdef int drop_unmarked(Context context, uint64_t since) except -1:
    global unmarked
    cdef Batch batch
    done = [batch for batch in context.unmarkable if batch.last_copy <= since]
    context.unmarkable = [batch for batch in context.unmarkable if batch.last_copy > since]
    for batch in done:
        unmarked -= len(batch.held)
    for batch in list(open_batches.values()):
        if batch.context is context and batch.last_copy <= since and detach(batch):
            done.append(batch)
    for batch in done:
        batch.held = None
    return 0


cdef void *context_with_copies(Call *call) noexcept:
    context = current(call.library)
    return NULL if context is None else context.address


cdef int forget_context(void *address) except -1:
    cdef Context context = contexts.pop(<uintptr_t>address, None)
    if context is not None:
        drop_unmarked(context, copies)
        context.marked.clear()
    return 0

# The lines of the driver's log that explain a failure. An entry is "[08:17:15.201][thread][CUDA][E] its text".
#
# The driver ends each failure with an entry "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel". The runtime
# adds some entries with no such end. To spare other calls, our position in the log is noted only once a call has
# failed, so another package's earlier failure is told from ours by its status and its age.

cdef enum:
    LOG_BYTES = 25600  # the most that the driver gives
    MOST_MILLISECONDS_OLD = 100
    QUARTER_HOUR = 15 * 60 * 1000  # each time zone is a whole number of these from another


cdef inline bint is_new_failure(Call *call, int64_t status) noexcept nogil:
    if status == 0 or call.has_noted_failure or call.library.logged_statuses == NULL or status == call.library.not_yet:
        return False
    call.has_noted_failure = True
    return True


cdef void note_failure(Call *call, int64_t status) noexcept:
    """Note the log's position before the bindings ask the driver anything more, which may be logged too."""
    if is_new_failure(call, status):
        with nogil:  # a log's callback holds the log's lock, and may be waiting for the GIL
            cg_note_log_position()


cdef str drivers_log(Library *library, int64_t status):
    """Return the lines for the failure that this thread has noted last."""
    cdef const int64_t *listed = library.logged_statuses
    while listed != NULL and listed[0] not in (0, status):
        listed += 1
    if listed == NULL or status == library.not_yet or not (listed[0] or library.has_drivers_statuses):
        return ""
    cdef list messages = recent_messages()
    earlier_ends = [at for at, message in enumerate(messages[:len(messages) - 1]) if message.startswith("Returning ")]
    messages = messages[max(earlier_ends, default=-1) + 1:]
    last = messages[len(messages) - 1] if messages else ""
    is_anothers = last.startswith("Returning ") and not listed[0] and not last.startswith(f"Returning {status} ")
    return "" if is_anothers else "\n".join(messages)


cdef list recent_messages():
    """Return this thread's, between its last two positions."""
    cdef bytearray buffer = bytearray(LOG_BYTES + 1)
    cdef char *characters = buffer
    cdef unsigned later
    with nogil:
        later = cg_dump_log(characters, LOG_BYTES)
    cdef int64_t now = cg_thread.failed_at // 1000
    cdef int minutes, seconds, milliseconds, length
    cdef unsigned long thread
    cdef list entries = []  # the lines of each, or None for another thread's and an old one
    for line in bytes(characters).splitlines():
        length = 0
        sscanf(line, b"[%*d:%d:%d.%d][%lu][%*[^]]][%*[^]]]%n", &minutes, &seconds, &milliseconds, &thread, &length)
        if length:
            age = (now - (minutes * 60 + seconds) * 1000 - milliseconds) % QUARTER_HOUR
            is_recent = age < MOST_MILLISECONDS_OLD or age == QUARTER_HOUR - 1  # it may round up
            entries.append([line[length:].strip()] if is_recent and thread == PyThread_get_thread_ident() else None)
        elif entries and entries[len(entries) - 1] is not None:
            entries[len(entries) - 1].append(line)
    own = [b"\n".join(lines) for lines in entries[:max(len(entries) - <Py_ssize_t>later, 0)] if lines is not None]
    return [decoded(message, len(message)) for message in own]

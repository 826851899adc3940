# The one rule for the memory of work on a stream. Its test is the two tables under "Streams" in docs/bindings.md.

cdef enum:
    # The call's stream. A transfer has none, since the calling thread does the work.
    NO_STREAM, LEGACY_STREAM, PER_THREAD_STREAM, MADE_STREAM

cdef enum:
    # Whether that stream is being captured, and who began that.
    NO_CAPTURE, OWN_CAPTURE, OTHERS_CAPTURE

cdef enum:
    # The operand's home stream: none, the call's, the legacy one of the call's context, or another.
    NO_HOME, SAME_HOME, LEGACY_HOME, OTHER_HOME, CAPTURED_HOME

cdef enum:
    # When the operand's memory may be given to someone else, if we do not keep it.
    FREED_AT_ONCE  # as soon as its owner is dropped
    FREED_IN_ORDER  # only to later work on its home stream
    DONE_ON_RETURN  # it does not matter

cdef enum:
    # A fate is any of these together.
    WAIT = 1  # before the call, its stream waits for the home stream
    WAIT_BACK = 2  # after the call, the home stream waits for its stream
    KEEP = 4  # until the stream has passed the call
    KEEP_IN_GRAPH = 8
    REFUSE = 16


cdef inline int fate_of(int stream, int capture, int home, int freeing, bint is_described) noexcept nogil:
    """Decide what must happen to one operand. This asks nothing and changes nothing."""
    if home == CAPTURED_HOME and stream != MADE_STREAM and not capture:
        return REFUSE  # it would run at once, and be missing from the graph
    # With no event in the legacy stream, other blocking streams do not wait for the per-thread one.
    cdef bint is_default = stream == LEGACY_STREAM or (stream == PER_THREAD_STREAM and home != LEGACY_HOME)
    cdef int waits = 0 if home in (NO_HOME, SAME_HOME) else WAIT | WAIT_BACK if is_default else WAIT
    cdef bint is_left_to_them = capture == OTHERS_CAPTURE and home == SAME_HOME and freeing == FREED_IN_ORDER
    if capture:
        return waits if is_left_to_them and not is_described else waits | KEEP_IN_GRAPH
    if stream == NO_STREAM or freeing == DONE_ON_RETURN:
        return waits
    return waits if freeing == FREED_IN_ORDER and (home == SAME_HOME or waits & WAIT_BACK) else waits | KEEP


def _fate_of(int stream, int capture, int home, int freeing, bint is_described):
    return fate_of(stream, capture, home, freeing, is_described)

# A token is a number that the library is given in place of a Python object. It retires the token when it is done with
# the object: a callback has run, or a graph is gone. Until then `state.kept` has the object.

cdef int keep(key, subject) except -1:
    (<list>state.kept.setdefault(key, [])).append(subject)
    return 0


cdef uintptr_t new_token() noexcept:
    state.last_token += 1
    return state.last_token


cdef void retire(void *token) noexcept nogil:
    """Let go of what the token keeps, but later: finalizers may call the library, which its own threads must not."""
    cdef Retired *node = <Retired *>malloc(sizeof(Retired))
    if node:
        node.token = token
        if cg_push_retired(node) and Py_IsInitialized():  # the whole process has room for only a few pending calls
            Py_AddPendingCall(drain_retired, NULL)


cdef int drain_retired(void *unused) noexcept:
    cdef Retired *node = cg_take_retired()
    cdef Retired done
    while node:
        done = node[0]
        free(node)
        node = done.next
        state.kept.pop(<uintptr_t>done.token, None)
    return 0

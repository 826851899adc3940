# What the library goes on using after a call. Whatever must end its keeping has a key, and lets go by that key:
#
#     a handle, in its family   until a function releases the handle
#     a token                   until the library retires the token: a callback has run, or a graph is gone
#     an identity               for good

cdef extern from *:
    """
    /* Any thread may push a token, with no lock and no GIL. */
    typedef struct cg_Retired { struct cg_Retired *next; void *token; } cg_Retired;
    static cg_Retired *cg_retired;

    /* True if it is the first to wait. */
    static inline int cg_push_retired(cg_Retired *node) {
        cg_Retired *first = __atomic_load_n(&cg_retired, __ATOMIC_RELAXED);
        do node->next = first;
        while (!__atomic_compare_exchange_n(&cg_retired, &first, node, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED));
        return !first;
    }

    static inline cg_Retired *cg_take_retired(void) { return __atomic_exchange_n(&cg_retired, NULL, __ATOMIC_ACQUIRE); }
    """
    ctypedef struct Retired "cg_Retired":
        Retired *next
        void *token

    bint push_retired "cg_push_retired"(Retired *) nogil
    Retired *take_retired "cg_take_retired"()

cdef dict kept = {}  # a list for each key
cdef AddressMap kept_by_handles  # a dict for each, with a list for each family
cdef uintptr_t last_token = 0


cdef int keep(key, subject) except -1:
    (<list>kept.setdefault(key, [])).append(subject)
    return 0


cdef int let_go(key) except -1:
    kept.pop(key, None)
    return 0


cdef uintptr_t new_token() noexcept:
    global last_token
    last_token += 1
    return last_token


cdef void retire(void *token) noexcept nogil:
    """Let go of what the token keeps, but later: finalizers may call the library, which its own threads must not."""
    cdef Retired *node = <Retired *>malloc(sizeof(Retired))
    if node:
        node.token = token
        if push_retired(node) and Py_IsInitialized():  # the whole process has room for only a few pending calls
            Py_AddPendingCall(drain_retired, NULL)


cdef int drain_retired(void *unused) noexcept:
    cdef Retired *node = take_retired()
    cdef Retired done
    while node:
        done = node[0]
        free(node)
        node = done.next
        let_go(<uintptr_t>done.token)
    return 0


cdef dict families_of(uint64_t handle):
    families = found_in(&kept_by_handles, handle)
    if families is None:
        families = {}
        put_in(&kept_by_handles, handle, families)
    return families


cdef int keep_until_released(Call *call, uint64_t arguments, const char *family, uint64_t handle) except -1:
    """In place of what an earlier call gave to the same handle."""
    lasting = take_over(call.scope, arguments)
    if lasting is not None:
        families_of(handle)[family] = [lasting]
    return 0


cdef int keep_too_until_released(Call *call, uint64_t arguments, const char *family, uint64_t handle) except -1:
    lasting = take_over(call.scope, arguments)
    if lasting is not None:
        families_of(handle).setdefault(family, []).append(lasting)
    return 0


cdef int release(const char *family, uint64_t handle) except -1:
    cdef dict families = found_in(&kept_by_handles, handle)
    if families is not None:
        released = families.pop(family, None)
        if not families:
            taken_from(&kept_by_handles, handle)
        del released  # only now, since dropping it may run any code
    return 0

# What the library goes on using after a call. Whatever must end its keeping has a key, and lets go by that key:
#
#     a handle, in its family   until a function releases the handle
#     a token                   until the library retires the token
#     an identity               for good

cdef enum:
    MOST_RECENT_CALLBACKS = 1000


cdef dict families_of(uint64_t handle):
    families = found_in(&state.kept_by_handles, handle)
    if families is None:
        families = {}
        put_in(&state.kept_by_handles, handle, families)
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
    cdef dict families = found_in(&state.kept_by_handles, handle)
    if families is not None:
        released = families.pop(family, None)
        if not families:
            taken_from(&state.kept_by_handles, handle)
        del released  # only now, since dropping it may run any code
    return 0


cdef int keep_until_called(list callbacks) except -1:
    cdef Callback callback
    for each in callbacks or ():
        if not isinstance(each, Callback):  # no one learns when a C function has run
            keep_for_good([each])
            continue
        callback = each
        if not callback.has_run and not callback.is_kept_for_good:
            callback.runs_once = True
            keep(callback.token, callback)
    return 0


cdef int keep_for_good(list subjects) except -1:
    """Keep each only once, however often it is given."""
    cdef Callback callback
    for each in subjects or ():
        owners = owners_in(each)
        callback = owners[0] if len(owners) == 1 and isinstance(owners[0], Callback) else None
        if callback is None:
            state.kept.setdefault(("memory", *map(id, owners)), [each])
        elif not callback.is_kept_for_good:
            callback.is_kept_for_good = True
            keep(identity_of(callback.function, callback.data), callback)
    return 0


cdef int keep_while_recent(Call *call, list subjects) except -1:
    """Only a Python callback can be let go on a guess, since a late call of it is an error and not a crash."""
    cdef Callback callback
    cdef dict recent = state.recent_callbacks.setdefault(<uintptr_t>call.function, {})
    for each in subjects or ():
        if not isinstance(each, Callback):
            keep_for_good([each])
            continue
        callback = each
        key = identity_of(callback.function, callback.data)
        if recent.get(key, callback) is not callback:  # two structs have the same pair, each with its own token
            key = callback.token
        recent.pop(key, None)
        recent[key] = callback
        if len(recent) > MOST_RECENT_CALLBACKS:
            del recent[next(iter(recent))]
    return 0


cdef list owners_in(subject):
    memory = (<Referent>subject).memory or () if isinstance(subject, Referent) else [subject]
    return [(<Held>each).owner if isinstance(each, Held) else each for each in memory]

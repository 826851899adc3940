# What is kept for a handle that another one owns, as a communicator owns its windows. It goes when either is released.
#
# One handle may be given out twice, and one may be filled in after its call. So each family has a list, and not a dict,
# of the handles, as objects or as ints, with what each keeps.

cdef int register(Call *call, uint64_t arguments, const char *family, uint64_t owner, handle) except -1:
    """One that keeps nothing is listed too, so that its release does not take another's place."""
    lasting = take_over(call.scope, arguments)
    families_of(owner).setdefault(family, []).append((handle, lasting))
    return 0


cdef list registered(const char *family, uint64_t owner):
    cdef dict families = found_in(&state.kept_by_handles, owner)
    return None if families is None else families.get(family)


cdef int use_registered(Call *call, const char *family, uint64_t owner, uint64_t handle) except -1:
    cdef Referent lasting
    for known, lasting in registered(family, owner) or ():
        if int(known) == handle and lasting is not None and lasting.memory:
            add_held(call.scope, lasting.memory, are_described=True)
    return 0


cdef int deregister(const char *family, uint64_t owner, uint64_t handle) except -1:
    entries = registered(family, owner) or []
    places = [place for place, (known, _) in enumerate(entries) if int(known) == handle]
    if places:
        del entries[places.pop()]
    return 0 if entries else release(family, owner)

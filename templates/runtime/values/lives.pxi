# Handles that a function destroys. The library would follow one afterwards without a check, and crash.
#
# Each object knows its own life, since C code may make another handle at the same address at any time. Those that are
# alive are chained by their value, so that destroying a handle reaches every object that stands for it.

cdef enum:
    ALIVE, ENDING, DESTROYED


cdef inline uint64_t key_of(Type *type, uint64_t bits) noexcept:
    """Tell the handle from all others of its type. Some are small numbers, which each context counts for itself."""
    return bits + (<uintptr_t>cg_context_for_calls() << 17) if type.flags & CG_PER_CONTEXT else bits


cdef inline void begin_life(Handle handle) noexcept:
    with cython.critical_section(lock):
        handle.life, handle.tracked_bits = ALIVE, bits_of(handle)
        key = key_of(handle.type, handle.tracked_bits)
        if key != handle.key or not handle.is_tracked:
            untrack(handle)
            handle.key = key
            if handle.tracked_bits:
                track(handle)


cdef inline void end_life(Handle handle) noexcept:
    handle.life = DESTROYED
    untrack(handle)


cdef inline void track(Handle handle) noexcept:
    entry = claim_entry(&state.living_handles, handle.key)
    if entry:
        handle.is_tracked, handle.previous, handle.next = True, NULL, <PyObject *>entry.value
        if handle.next:
            (<Handle>handle.next).previous = <PyObject *>handle
        entry.value = <void *>handle


cdef inline void untrack(Handle handle) noexcept:
    if not handle.is_tracked:
        return
    with cython.critical_section(lock):
        if not handle.is_tracked:  # another thread has destroyed it meanwhile
            return
        handle.is_tracked = False
        if handle.next:
            (<Handle>handle.next).previous = handle.previous
        if handle.previous:
            (<Handle>handle.previous).next = handle.next
        elif handle.next:
            entry_for(&state.living_handles, handle.key).value = handle.next
        else:
            remove_entry(&state.living_handles, entry_for(&state.living_handles, handle.key))


cdef inline bint is_destroyed(Handle handle) noexcept:
    """The function may have cleared it. Any other value was put there since, by C code."""
    return handle.life != ALIVE and bits_of(handle) in (handle.tracked_bits, 0)


cdef inline uint64_t usable_bits(Handle handle) except? 1:
    if is_destroyed(handle):
        refuse_destroyed(handle.type)
    return bits_of(handle)


cdef int refuse_destroyed(Type *type) except -1:
    raise ValueError(f"this {name_of(type)} has been destroyed")


cdef Referent referent_of_handle(Type *type, value, uint64_t bits):
    """Keep the object that a stored handle came from, as a CuPy stream destroys its own. None for a default handle."""
    if bits < CG_FIRST_PAGE and (type.flags & CG_OPAQUE or not bits):
        return None
    cdef Referent referent = Referent.__new__(Referent)
    referent.handle, referent.references, referent.room = new_handle(class_of(type), type, bits), [value], CG_UNKNOWN
    return referent


cdef inline bint has_destroyed_handle(Referent referent) except -1:
    value = referent.references[0]
    return is_destroyed(referent.handle) or (
        flags_of(value) & IS_FOREIGN_HANDLE and getattr(value, "_is_destroyed_", 0)
    )


@cython.final
@cython.internal
@cython.freelist(4)
cdef class Ending:
    """A handle is refused while a call is destroying it, and usable again unless that call succeeds."""

    cdef PyObject *cls
    cdef uint64_t key
    cdef object foreign  # the argument, if another cudagen package made it
    cdef bint may_describe

    def __dealloc__(self):
        change_lives(self.cls, self.key, ENDING, ALIVE)


cdef void change_lives(PyObject *cls, uint64_t key, int former, int life) noexcept:
    cdef PyObject *handle
    cdef PyObject *following = <PyObject *>pointer_in(&state.living_handles, key) if cls else NULL
    while following:
        handle, following = following, (<Handle>following).next
        if (<Handle>handle).type.cls == cls and (<Handle>handle).life == former:
            (<Handle>handle).life = life
            if life == DESTROYED:
                untrack(<Handle>handle)


cdef object begin_ending(Call *call, int index, Type *type, uint64_t bits):
    """Refuse the handle from before the call, since its address may be another's as soon as the library frees it."""
    cdef PyObject *value = call.arguments[index]
    cdef int flags = 0 if class_at(value) == INT else flags_of(<object>value)
    cdef uint64_t key = key_of(type, bits)
    if bits < CG_FIRST_PAGE and type.flags & CG_OPAQUE:  # it names a default, such as a stream
        return None
    if flags & IS_HANDLE and not is_at_ptr(<Handle>value):  # C code may have given it this value
        begin_life(<Handle>value)
    if not (flags & IS_FOREIGN_HANDLE or type.flags & CG_DESCRIBES or pointer_in(&state.living_handles, key)):
        return None
    cdef Ending ending = Ending.__new__(Ending)
    cls = class_of(type)
    ending.cls, ending.key, ending.may_describe = <PyObject *>cls, key, type.flags & CG_DESCRIBES
    ending.foreign = <object>value if flags & IS_FOREIGN_HANDLE else None
    change_lives(ending.cls, key, ALIVE, ENDING)
    return ending


cdef int finish_ending(begun) except -1:
    cdef Ending ending = <Ending>begun
    if ending is None:
        return 0
    change_lives(ending.cls, ending.key, ENDING, DESTROYED)
    ending.cls = NULL
    if ending.may_describe:
        taken_from(&state.described_by_handles, ending.key)
    if ending.foreign is not None and hasattr(ending.foreign, "_mark_destroyed_"):
        ending.foreign._mark_destroyed_()
    return 0

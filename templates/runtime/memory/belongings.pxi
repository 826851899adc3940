# What a handle keeps for later calls: arrays such as its workspace, its stream, and notes of how it was set up.

@cython.final
@cython.internal
cdef class Belongings:
    cdef dict memory  # by name: a Held, or the belongings of another handle
    cdef dict nulls  # by name, for an array that was given as null: the elements that were due
    cdef Referent stream
    cdef int64_t *notes

    def __dealloc__(self):
        free(self.notes)


cdef inline Belongings belongings_of(Library *library, uint64_t handle):
    return <Belongings>found_in(&library.belongings, handle)


cdef Belongings belongings_for(Library *library, uint64_t handle):
    cdef Belongings belongings = belongings_of(library, handle)
    if belongings is None:
        belongings = Belongings.__new__(Belongings)
        belongings.memory, belongings.nulls = {}, {}
        belongings.notes = <int64_t *>calloc(library.note_count + 1, sizeof(int64_t))
        if belongings.notes == NULL:
            raise MemoryError
        put_in(&library.belongings, handle, belongings)
    return belongings


cdef int forget_belongings(Library *library, uint64_t handle) except -1:
    library.recent_notes = NULL
    state.claims.pop((<uintptr_t>library, handle), None)
    taken_from(&library.belongings, handle)
    return 0


@cython.final
@cython.internal
cdef class StructEnd:
    """Another struct may get the address of one that is gone."""

    cdef Library *library
    cdef uint64_t address

    def __dealloc__(self):
        with cython.critical_section(lock):
            forget_belongings(self.library, self.address)


cdef int forget_with_struct(Call *call, given) except -1:
    """Nothing tells when the memory of a struct that was made with `_ptr` goes."""
    cdef StructEnd end
    if isinstance(given, Struct) and (<Struct>given).notes is None and not (<Struct>given).header.is_borrowed:
        end = (<Struct>given).notes = StructEnd.__new__(StructEnd)
        end.library, end.address = call.library, <uintptr_t>(<Struct>given).data
    return 0


cdef int give_to_handle(Call *call, uint64_t handle, const char *name, int index) except -1:
    """Have the handle keep the argument's memory, in place of what it had under that name."""
    cdef bint is_array = cg_has_operand(call, index)
    belongings = belongings_for(call.library, handle) if is_array else belongings_of(call.library, handle)
    if belongings is not None:
        belongings.nulls.pop(<bytes>name, None)
    if is_array:
        belongings.memory[<bytes>name] = held_of(call.operands[index])
    elif belongings is not None:
        belongings.memory.pop(<bytes>name, None)
    return 0


cdef int leave_null_in_handle(Call *call, uint64_t handle, const char *name, int64_t size) except -1:
    belongings_for(call.library, handle).nulls[<bytes>name] = size
    return 0


cdef int check_unclaimed(Call *call, uint64_t handle, const char *name, int index, int64_t size) except -1:
    """Refuse `size` bytes of the argument, if a handle has claimed any of them for something else."""
    if not cg_has_operand(call, index) or size <= 0:
        return 0
    start = <uintptr_t>call.operands[index].address
    for owner, claims in list(state.claims.items()):
        for kept_as, (first, last) in claims.items():
            is_replaced = owner == (<uintptr_t>call.library, handle) and kept_as == name
            if start <= last and first < start + size and not is_replaced:
                call.scope.converting = index
                raise ValueError(
                    "another descriptor keeps its own data in this memory, until that is destroyed. "
                    "Give each a buffer of its own"
                )
    return 0


cdef int claim(Call *call, uint64_t handle, const char *name, int index, int64_t size) except -1:
    cdef dict claims = state.claims.setdefault((<uintptr_t>call.library, handle), {})
    claims.pop(<bytes>name, None)
    if cg_has_operand(call, index) and size > 0:
        start = <uintptr_t>call.operands[index].address
        claims[<bytes>name] = (start, start + size - 1)
    return 0


cdef int give_stream_to_handle(Call *call, uint64_t handle, int index, Type *type, void *stream) except -1:
    belongings, given = belongings_for(call.library, handle), <object>call.arguments[index]
    former = belongings.stream
    # Programs set the same stream before each call. An int or a handle of ours does not own its stream.
    if former is not None and bits_of(former.handle) == <uintptr_t>stream and not is_destroyed(former.handle):
        if class_pointer(given) == INT or flags_of(given) & IS_HANDLE:
            return 0
    belongings.stream = referent_of_handle(type, given, <uintptr_t>stream)
    return 0


cdef int begin_work_on_handle(Call *call, uint64_t handle, AskHandle ask_stream, int work) except -1:
    """The library is asked for the handle's stream only if that is needed."""
    cg_begin_work(call, <void *><uintptr_t>handle, work)
    call.scope.ask_stream = ask_stream
    return check_stream_of_handle(call.scope, belongings_of(call.library, handle))


cdef inline int check_stream_of_handle(Scope *scope, Belongings belongings) except -1:
    cdef Referent given = None if belongings is None else belongings.stream
    # Another package may have given the handle another stream since.
    if given is not None and has_destroyed_handle(given) and <uintptr_t>stream_of_work(scope) == bits_of(given.handle):
        raise ValueError("the handle's stream has been destroyed; set another before you use the handle")
    return 0


cdef int share_belongings(Call *call, uint64_t handle, const char *name, uint64_t other) except -1:
    """Work on the handle uses whatever arrays the other one has by then, as a plan does its matrices'."""
    belongings_for(call.library, handle).memory[<bytes>name] = belongings_for(call.library, other)
    return 0


cdef object kept_by_handle(Call *call, uint64_t handle, const char *name):
    """Return a Held; the size of an array that was given as null; or None for a bare address, or if that is unknown."""
    belongings = belongings_of(call.library, handle)
    if belongings is None:
        return None
    key = <bytes>name
    return belongings.nulls[key] if key in belongings.nulls else belongings.memory.get(key)


cdef int check_kept(Call *call, int index, const char *name, kept, const Region *region, int64_t alignment) except -1:
    cdef Subject subject = an_argument(call)
    cdef Operand *operand = &(<Held>kept).operand if isinstance(kept, Held) else NULL
    subject.position = KEPT_ARRAY
    call.scope.converting = index
    try:
        check_region(call.library, region, operand, operand.size if operand else CG_UNKNOWN, False, &subject)
        if operand and (region.size or region.flags & CG_ANY_SIZE):
            check_alignment(operand.address, alignment, &subject)
        if not operand and not region.flags & CG_MAY_BE_NULL and (kept if region.flags & CG_ANY_SIZE else region.size):
            raise ValueError("it was given None for this array, and the call uses it")
    except (TypeError, ValueError) as problem:
        explain(problem, text(name))
        raise
    if has_footprint(region, operand):
        note_footprint(call, region, bits_for(region, operand), operand.address).kept_as = name
    call.scope.converting = -1
    return 0


cdef int use_belongings(Call *call, uint64_t handle) except -1:
    belongings = belongings_of(call.library, handle)
    if belongings is None or not belongings.memory:
        return 0
    return add_held(call.scope, all_held(belongings, []), are_described=True)


cdef list all_held(Belongings belongings, list outer):
    """Return its arrays, and those that it shares. `outer` led here, since two may share each other's."""
    cdef list found = []
    for each in list(belongings.memory.values()):
        if not isinstance(each, Belongings):
            found.append(each)
        elif each not in outer:
            found += all_held(each, [*outer, belongings])
    return found


cdef int note(Call *call, uint64_t handle, int number, int64_t value) except -1:
    check_answer()
    belongings = belongings_for(call.library, handle)
    belongings.notes[number] = value
    return 0


cdef int64_t recall(Library *library, int64_t handle, int number) noexcept:
    """Return a note. `cg_recall` then reads the handle's other notes by itself."""
    belongings = belongings_of(library, handle)
    if belongings is None:
        return 0
    if not cg_shared.skips_caches:
        library.recent_handle, library.recent_notes = handle, belongings.notes
    return belongings.notes[number]

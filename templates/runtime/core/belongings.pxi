# What a handle keeps for later calls: arrays such as its workspace, and notes of how it was set up.

@cython.final
@cython.internal
cdef class Belongings:
    cdef dict records  # by name
    cdef int64_t *notes

    def __dealloc__(self):
        free(self.notes)


cdef inline Belongings belongings_of(Library *library, uint64_t handle):
    return <Belongings>found_in(&library.belongings, handle)


cdef Belongings belongings_for(Library *library, uint64_t handle):
    cdef Belongings belongings = belongings_of(library, handle)
    if belongings is None:
        belongings = Belongings.__new__(Belongings)
        belongings.records, belongings.notes = {}, <int64_t *>calloc(library.note_count + 1, sizeof(int64_t))
        if belongings.notes == NULL:
            raise MemoryError
        put_in(&library.belongings, handle, belongings)
    return belongings


cdef int forget_belongings(Call *call, uint64_t handle) except -1:
    call.library.recent_notes = NULL
    taken_from(&call.library.belongings, handle)
    return 0


cdef int give_to_handle(Call *call, uint64_t handle, const char *name, int index) except -1:
    """The argument's memory, in place of what the handle had under that name."""
    if holds_memory(call, index):
        call.library.keeps_arrays = True
        belongings_for(call.library, handle).records[<bytes>name] = anchored(<Held>call.memory[index].held)
    elif (belongings := belongings_of(call.library, handle)) is not None and belongings.records:
        belongings.records.pop(<bytes>name, None)
    return 0


cdef int share_belongings(Call *call, uint64_t handle, const char *name, uint64_t other) except -1:
    """Work on the handle uses whatever arrays the other one has by then, as a plan does its matrices'."""
    belongings_for(call.library, handle).records[<bytes>name] = belongings_for(call.library, other)
    return 0


cdef object kept_by_handle(Call *call, uint64_t handle, const char *name):
    belongings = belongings_of(call.library, handle)
    return None if belongings is None or not belongings.records else belongings.records.get(<bytes>name)


cdef int check_kept(Call *call, int index, const char *name, held, const Region *region) except -1:
    cdef Subject subject = an_argument(call)
    subject.position = KEPT_ARRAY
    call.scope.converting = index
    try:
        check_region(call.library, region, held, (<Held>held).size, False, &subject)
    except (TypeError, ValueError) as problem:
        explain(problem, text(name))
        raise
    call.scope.converting = -1
    return 0


cdef int use_belongings(Call *call, uint64_t handle) except -1:
    belongings = belongings_of(call.library, handle)
    if belongings is None or not belongings.records:
        return 0
    return hold_earlier_memory(call.scope, all_records(belongings, []))


cdef list all_records(Belongings belongings, list outer):
    """With those that it shares. `outer` has the belongings that led here, since two may share each other's."""
    cdef list records = []
    for each in list(belongings.records.values()):
        if not isinstance(each, Belongings):
            records.append(each)
        elif each not in outer:
            records += all_records(each, [*outer, belongings])
    return records


cdef int note(Call *call, uint64_t handle, int number, int64_t value) except -1:
    if PyErr_Occurred():  # from a question that its expression put to the library
        reraise()
    belongings = belongings_for(call.library, handle)
    belongings.notes[number] = value
    return 0


cdef int64_t recall(Library *library, int64_t handle, int number) noexcept:
    """`cg_recall` then reads the handle's other notes by itself."""
    belongings = belongings_of(library, handle)
    if belongings is None:
        return 0
    library.recent_handle, library.recent_notes = handle, belongings.notes
    return library.recent_notes[number]

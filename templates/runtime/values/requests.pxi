# Structs that a wrapper makes for its caller, and versions.

cdef void give_version(const void *struct_pointer, size_t offset, unsigned size, uint64_t version) noexcept:
    """Unless the caller has chosen one."""
    if struct_pointer and not read_bits(<const char *>struct_pointer + offset, size, False):
        write_bits(<char *>struct_pointer + offset, size, version)


cdef object new_long_struct(Call *call, Type *type, size_t size):
    """One with at least `size` bytes, which its copies keep."""
    check_output(call, size, 1)
    return new_structs(class_of(type), defining_row(type), blocks_in(size, type.size) or 1)


cdef enum:
    TRIAL_MARGIN = 256 << 10  # how far past its end another release of the library may write a struct
    UNWRITTEN = 0xA5


cdef object new_trial(Call *call, Type *type):
    """Room for the struct as any release of the library has it, in which all that is written shows."""
    cdef Struct trial = new_long_struct(call, type, type.size + TRIAL_MARGIN)
    memset(trial.data, UNWRITTEN, size_of_all(trial))
    return trial


cdef size_t bytes_written(Struct trial) noexcept:
    """With the padding that may follow the last field."""
    cdef size_t end = size_of_all(trial)
    while end and <unsigned char>trial.data[end - 1] == UNWRITTEN:
        end -= 1
    return blocks_in(end, trial.type.alignment) * trial.type.alignment


cdef bint has_same_layout(Type *type, trial, size_t unwritten) except -1:
    """The library must stop at the struct's end; or, if that is an array of structs, at the end of one of them."""
    cdef size_t end = bytes_written(trial)
    if end and end + unwritten == type.size:
        end = type.size
    cdef Type *defined = (<Struct>trial).type
    cdef const Field *last = <const Field *>defined.rows + defined.count - 1
    cdef size_t least = type.size, step = type.size
    if defined.count and last.type.kind == CG_ARRAY and last.type.element.kind == CG_STRUCT:
        least, step = last.offset, last.type.element.size
    if end and (end < least or end > type.size or (end - least) % step):
        return False
    type.is_measured = end == type.size or end > least  # else an element's size is still to be seen
    return True


cdef int refuse_layout(Call *call, trial, int version, str release) except -1:
    cdef Type *type = (<Struct>trial).type
    sizes = f"It writes {bytes_written(trial)} bytes, and theirs has {type.size}."
    raise other_layout(call, type, version, release, sizes)


cdef int make_spare_room(Call *call, Type *element, size_t count, void *pointer) except -1:
    """As `make_room`, with as much again behind it, for a release of the library whose elements are longer."""
    check_output(call, count, element.size)
    make_room(call, element, 2 * count, pointer)
    if count:
        memset(<char *>read_pointer(pointer) + count * element.size, UNWRITTEN, count * element.size)
    return 0


cdef int check_spare_room(Call *call, Type *element, size_t count, const void *elements, str release) except -1:
    cdef size_t index, size = count * element.size
    for index in range(size, 2 * size):
        if (<const unsigned char *>elements)[index] != UNWRITTEN:
            raise other_layout(call, element, 0, release, f"It writes more than their {element.size} bytes for each.")
    return 0


cdef object other_layout(Call *call, Type *type, int version, str release, str sizes):
    library = f"{text(call.library.soname)}, version {version}," if version else text(call.library.soname)
    headers = f"the headers of CUDA {release}" if release else "the headers"
    return errors.LoadError(
        f"{label(call.function)}: {library} has another layout of {name_of(type)} than {headers}, from which these "
        f"bindings were made. {sizes} Use bindings and a library of the same release."
    )


cdef int take_field(Call *call, int index, request, str path) except -1:
    if call.arguments[index] == NULL or (index >= call.function.required and not is_given(call, index)):
        return 0
    *outer, name = path.split(".")
    for step in outer:
        request = getattr(request, step)
    cdef const Field *field = accessor_named((<Struct>request).type, name).field
    value = <object>call.arguments[index]
    is_byte_array = field.type.kind == CG_ARRAY and field.type.element.size == 1 and not field.counter.size
    if is_byte_array and isinstance(value, (bytes, bytearray)):  # as an argument, it may be shorter than its field
        value = value.ljust(field.type.count, b"\0")
    call.scope.converting = index
    setattr(request, name, value)
    call.scope.converting = -1
    return 0


cdef object field_of(request, str path):
    """That of a pointer to memory is the memory's bytes."""
    *outer, name = path.split(".")
    for step in outer:
        request = getattr(request, step)
    cdef Struct owner = <Struct>request
    cdef const Field *field = accessor_named(owner.type, name).field
    cdef Referent referent
    if field.type.kind == CG_MEMORY and owner.type.bound_count:
        referent = referent_at(owner, owner.data + field.offset)
        return b"" if referent is None else PyBytes_FromStringAndSize(<char *>referent.address, referent.room)
    if field.type.kind == CG_ARRAY and field.type.element.size == 1:
        return PyBytes_FromStringAndSize(owner.data + field.offset, filled_count(owner, field))
    return getattr(owner, name)


cdef int start_request(Call *call, request) except -1:
    grow_lists(call, request)
    return handed.use_struct(call.scope, request, 1, 0)


cdef bint grow_lists(Call *call, request) except -1:
    """Give each pointer the room that the struct's counts call for. True if one had less."""
    cdef Struct owner = <Struct>request
    cdef const Bound *bound
    cdef Referent referent
    cdef size_t needed
    cdef bint has_grown = False
    for row in range(owner.type.bound_count):
        bound = &owner.type.bounds[row]
        if bound.region == NULL or bound.type.kind == CG_ARRAY:
            continue
        slot = owner.data + bound.offset
        referent, needed = referent_at(owner, slot), needed_by(bound, owner.data)
        is_users_address = referent is None and read_pointer(slot) != NULL
        if is_users_address or not is_in_use(bound, owner.data) or needed <= (0 if referent is None else referent.room):
            continue
        element = bound.type.element if bound.type.kind == CG_LIST else &BYTE
        check_output(call, needed, element.size)
        point_while_pinned(owner, slot, new_list(element, needed))
        has_grown = True
    return has_grown


cdef int trim_lists(request) except -1:
    """To what the library has filled in."""
    cdef Struct owner = <Struct>request
    cdef Referent referent
    for row in range(owner.type.bound_count):
        referent = referent_at(owner, owner.data + owner.type.bounds[row].offset)
        if referent is not None and owner.type.bounds[row].region:
            referent.room = min(referent.room, needed_by(&owner.type.bounds[row], owner.data))
    return 0


cdef Type BYTE
BYTE.name, BYTE.kind, BYTE.size, BYTE.alignment = b"a byte", CG_INTEGER, 1, 16

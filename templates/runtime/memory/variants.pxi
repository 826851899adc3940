# A void* whose type is decided by the value of an enum.

cdef enum:
    # Where a header says only "a boolean", the library may write more than the type that is read back.
    VARIANT_BYTES = 16


cdef const Choice *choice_for(Type *choices, uint64_t key) noexcept:
    cdef const Choice *rows = <const Choice *>choices.rows
    for index in range(choices.count):
        if rows[index].key == key:
            return &rows[index]
    return NULL


cdef int unknown_choice(Type *choices, uint64_t key, str remedy) except -1:
    member = <object>recent_member(choices.element, key).member
    raise ValueError(f"cudagen does not know the type that goes with {member!r}; {remedy}")


cdef int variant_in(Call *call, int index, Type *choices, uint64_t key, Variant *variant) except -1:
    cdef const Choice *choice = choice_for(choices, key)
    value = <object>call.arguments[index]
    call.scope.converting = index
    if PyObject_CheckBuffer(value) and (choice == NULL or is_number(choice.type) and is_memory(value)):
        variant.data = cell_in(&READ_MEMORY, value, call.scope, &call.room[index])
        variant.size = choice.type.size if choice and call.room[index] == CG_UNKNOWN else call.room[index]
        require(call, index, choice.type.size if choice else 1, b"the attribute")
    elif choice == NULL:
        unknown_choice(choices, key, "pass a buffer that holds the value, such as a ctypes.c_int")
    elif choice.type.kind == CG_LIST:
        take(call, index, choice.type, &variant.data)
        variant.size = length_of(call, index) * choice.type.element.size
    elif choice.type.kind == CG_BYTES:
        variant.data = <void *>text_in(choice.type, value, call.scope, &variant.size)
    else:
        variant.size = choice.type.size
        variant.data = allocate_zeroed(call.scope, 1, variant.size + VARIANT_BYTES, VARIANT_BYTES)
        take(call, index, choice.type, variant.data)
    call.scope.converting = -1
    return 0


cdef size_t bytes_of_elements(Type *choices, uint64_t key, size_t count) except? 0:
    cdef const Choice *choice = choice_for(choices, key)
    if choice == NULL:
        unknown_choice(choices, key, "add it to [choices], since the library counts in its elements")
    if choice.type.kind == CG_LIST:
        return bytes_for(count, choice.type.element.size, 0)
    return count if choice.type.kind == CG_BYTES else bytes_for(count, choice.type.size, 0)


cdef int variant_as_given(Call *call, int index, size_t size, bint is_written, Variant *variant) except -1:
    """As C has it: the address of the value, or a buffer, beside its size."""
    variant.size, variant.buffer = size, <PyObject *>None
    take_host_bytes(call, index, &FILLED if is_written else &READ_MEMORY, size, &variant.data)
    if size and call.room[index] == CG_UNKNOWN and (cg_is_null(variant.data) or cg_is_unmapped(variant.data)):
        call.scope.converting = index
        raise ValueError(
            f"there is no memory at address {<uintptr_t>variant.data}. "
            "With a size this is the value's address; for the value itself, leave the size out"
        )
    return 0


cdef int take_cell(Call *call, int index, size_t size, void *pointer) except -1:
    """Host memory for a number that the library writes, unless the pointer is null."""
    take_host_bytes(call, index, &FILLED, size, pointer)
    return require_address(call, index, read_pointer(pointer)) if read_pointer(pointer) else 0


cdef int take_host_bytes(Call *call, int index, Type *type, size_t size, void *pointer) except -1:
    value = <object>call.arguments[index] if is_given(call, index) else 0
    call.scope.converting, call.room[index] = index, CG_UNKNOWN
    if isinstance(value, int) or is_numpy_address(value, flags_of(value)):
        write_pointer(pointer, address_in(value))
    elif PyObject_CheckBuffer(value) or flags_of(value) & IS_BYREF:
        write_pointer(pointer, cell_in(type, value, call.scope, &call.room[index]))
    else:
        reject(value, "an address or a buffer in host memory")
    call.scope.converting = -1
    return require(call, index, size, b"the size")


cdef int keep_variant(Call *call, int index, Type *choices, uint64_t key, uint64_t handle) except -1:
    """A pointer that was not given as an array leaves the handle with none."""
    cdef const Choice *choice = choice_for(choices, key)
    if choice == NULL or choice.type.kind != CG_MEMORY:
        return 0
    name = (<object>recent_member(choices.element, key).member).name.encode()
    return give_to_handle(call, handle, name, index)


cdef object dtype_of_choice(Type *choices, attribute):
    """That of one element, for a list."""
    cdef uint64_t key = bits_within(choices.element, 8 * choices.element.size, whole_number(choices.element, attribute))
    cdef const Choice *choice = choice_for(choices, key)
    if choice == NULL:
        unknown_choice(choices, key, "see the library's manual")
    prepare_records()
    cdef Type *one = choice.type.element if choice.type.kind == CG_LIST else choice.type
    return state.records.dtype(numpy_format(one)).type


cdef bint is_memory(value) except -1:
    """Whether a buffer holds the value's bytes. A numpy scalar has a buffer too, but it is a number."""
    return not hasattr(value, "dtype") or flags_of(value) & IS_ARRAY


cdef int prepare(Call *call, Type *choices, uint64_t key, size_t size, buffer, Variant *variant) except -1:
    """`size` is what the caller told the library, or 0."""
    cdef const Choice *choice = choice_for(choices, key)
    cdef size_t needed = size
    variant.type, variant.buffer = choice.type if choice else NULL, NULL
    if choice and choice.type.kind != CG_LIST:
        needed = max(size, choice.type.size)
    if buffer is not None:
        if not PyObject_CheckBuffer(buffer):
            reject(buffer, "a writable buffer")
        variant.data = cell_in(&FILLED, buffer, call.scope, &variant.size)
        if variant.size == CG_UNKNOWN:
            variant.size = max(needed, 1)
        variant.buffer = <PyObject *>buffer
        if variant.size < max(needed, 1):
            raise ValueError(f"it has {variant.size} bytes, but the attribute calls for {max(needed, 1)}")
        return 0
    if choice == NULL:
        name = parameter_names(call.function)[call.function.count - 1][0]
        unknown_choice(choices, key, f"pass a writable buffer of the right size as {name}=, and read it from there")
    if needed > CG_MAX_OUTPUT_BYTES:
        raise ValueError(f"{needed} bytes are beyond the limit for an output, {CG_MAX_OUTPUT_BYTES >> 20} MiB")
    variant.size = needed
    variant.data = allocate_zeroed(call.scope, 1, needed + VARIANT_BYTES, VARIANT_BYTES)
    return 0


cdef int variant_out(Call *call, int index, Type *choices, uint64_t key, size_t size, Variant *variant) except -1:
    cdef bint has_buffer = is_given(call, index)
    call.scope.converting = index if has_buffer else -1
    prepare(call, choices, key, size, <object>call.arguments[index] if has_buffer else None, variant)
    call.scope.converting = -1
    return 0


cdef object load_variant(Variant *variant):
    if variant.buffer:
        return <object>variant.buffer
    if variant.type.kind == CG_LIST:
        return load_list(variant.type.element, variant.data, variant.size // variant.type.element.size)
    return load(variant.type, variant.data)


cdef inline uint64_t key_at(Type *choices, const void *keys, size_t index) noexcept:
    cdef Type *key = choices.element
    return read_bits(<const char *>keys + index * key.size, key.size, key.flags & CG_SIGNED)


cdef Variant *variants_out(
    Call *call, int index, Type *choices, const void *keys, const size_t *sizes, size_t count, void *pointers
) except NULL:
    cdef Variant *variants = <Variant *>allocate(call.scope, count + 1, sizeof(Variant), sizeof(void *))
    cdef void **data = <void **>allocate(call.scope, count + 1, sizeof(void *), sizeof(void *))
    cdef tuple buffers = (None,) * count
    if is_given(call, index):
        call.scope.converting = index
        buffers = snapshot(&ADDRESS, <object>call.arguments[index])
        hold(call.scope, buffers)
        call.room[index] = len(buffers)
        require(call, index, count, b"the count")
    for i in range(count):
        prepare(call, choices, key_at(choices, keys, i), sizes[i] if sizes else 0, buffers[i], &variants[i])
        data[i] = variants[i].data
    call.scope.converting = -1
    write_pointer(pointers, data)
    return variants


cdef list load_variants(Variant *variants, size_t count):
    return [load_variant(&variants[index]) for index in range(count)]


cdef void *word_for(Scope *scope, Type *choices, uint64_t key, value, size_t *room) except? NULL:
    """The value itself if it fits in a pointer, as C would cast it; else a pointer to it."""
    cdef const Choice *choice = choice_for(choices, key)
    cdef uint64_t word = 0
    room[0] = CG_UNKNOWN
    if choice == NULL:
        if not PyObject_CheckBuffer(value) or not is_memory(value):
            unknown_choice(choices, key, "pass a buffer, or ctypes.c_void_p(n) for a number")
        return memory_in(&READ_MEMORY, value, scope, room)
    if is_pointer(choice.type):
        put(choice.type, value, &word, scope, room)
        return read_pointer(&word)
    if flags_of(value) & HOLDS_ADDRESS:
        return memory_in(&READ_MEMORY, value, scope, room)
    if value is not None:
        put(choice.type, value, &word, scope, room)
    return <void *><uintptr_t>read_bits(&word, choice.type.size, choice.type.flags & CG_SIGNED)


cdef int variant_word(Call *call, int index, Type *choices, uint64_t key, void *word) except -1:
    call.scope.converting = index
    write_pointer(word, word_for(call.scope, choices, key, <object>call.arguments[index], &call.room[index]))
    call.scope.converting = -1
    return 0


cdef int take_options(Call *call, int index, Type *choices, const void *keys, size_t count, void *words) except -1:
    value = <object>call.arguments[index]
    call.scope.converting = index
    if PyObject_CheckBuffer(value):  # the void*[] itself, from which the caller can read what the library wrote back
        write_pointer(words, cell_in(&FILLED, value, call.scope, &call.room[index]))
        require(call, index, count * sizeof(void *), b"the count")
        call.scope.converting = -1
        return 0
    cdef tuple values = snapshot(&ADDRESS, value)
    call.room[index] = len(values)
    require(call, index, count, b"the count")
    cdef void **array = <void **>allocate(call.scope, count + 1, sizeof(void *), sizeof(void *))
    cdef size_t *rooms = <size_t *>allocate(call.scope, count + 1, sizeof(size_t), sizeof(size_t))
    for i in range(count):
        array[i] = word_for(call.scope, choices, key_at(choices, keys, i), values[i], &rooms[i])
    check_option_counts(choices, keys, array, rooms, count)
    write_pointer(words, array if count else NULL)
    call.scope.converting = -1
    return 0


cdef int check_option_counts(Type *choices, const void *keys, void **words, size_t *rooms, size_t count) except -1:
    """One option may give the size of another's buffer or list."""
    cdef const Choice *rows = <const Choice *>choices.rows
    cdef size_t needed, room
    for row in range(choices.count):
        if not rows[row].is_counted:
            continue
        needed, room = 0, CG_UNKNOWN
        is_missing = rows[row].type.kind == CG_LIST
        for i in range(count):
            if key_at(choices, keys, i) == rows[row].count_key:
                needed = max(needed, <uintptr_t>words[i])
            elif key_at(choices, keys, i) == rows[row].key:
                room, is_missing = min(room, rooms[i]), False
        if needed > (0 if is_missing else room):
            counted = (<object>recent_member(choices.element, rows[row].key).member).name
            counter = (<object>recent_member(choices.element, rows[row].count_key).member).name
            raise ValueError(f"{counter} is {needed}, but {counted} has only {0 if is_missing else room}")
    return 0

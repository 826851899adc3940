# A kernel's arguments, as the array of pointers that a launch takes.

cdef Type POINTER_ARRAY
POINTER_ARRAY.kind = CG_MEMORY


cdef inline bint is_sequence(PyObject *value) noexcept:
    return class_at(value) == TUPLE or class_at(value) == LIST


cdef inline void *plain_arguments_in(PyObject *values, Scope *scope) noexcept:
    """The usual arguments, which need no Python code and no reference kept. NULL if there is any other."""
    cdef PyObject **types = NULL
    if not HAS_GIL or not is_sequence(values):
        return NULL
    cdef PyObject **items = items_at(values)
    cdef size_t count = length_at(values)
    if count == 2 and is_sequence(items[0]) and is_sequence(items[1]):
        count = length_at(items[0])
        if count != length_at(items[1]):
            return NULL
        items, types = items_at(items[0]), items_at(items[1])
    cdef uint64_t *words = <uint64_t *>aligned(scope.next, sizeof(uint64_t))
    cdef void **pointers = <void **>(words + count)
    if not count or <char *>(pointers + count) > scope.end:
        return NULL
    for index in range(count):
        if not put_word(items[index], types[index] if types else <PyObject *>None, &words[index]):
            return NULL
        pointers[index] = &words[index]
    scope.next = <char *>(pointers + count)
    return pointers


cdef inline bint put_word "cg_put_word"(PyObject *value, PyObject *ctype, uint64_t *word) noexcept:
    cdef PyObject *cls = class_at(value)
    cdef uint64_t bits
    cdef void *data = value + 1
    if ctype == <PyObject *>None:
        if base_at(cls) == <PyObject *>Handle:
            copy_word(word, (<Handle>value).storage, (<Handle>value).type.size)
            return True
        ctype = cls
    cdef Traits *traits = slot_for(ctype)
    if traits.cls != ctype:
        return False
    if cls == INT and small_int(value, &bits) and bits < traits.scalar.int_limit:
        word[0] = bits if PY_LITTLE_ENDIAN else bits << 64 - 8 * traits.scalar.size
    elif cls == ctype and traits.layout:
        data = read_pointer(data) if traits.layout == BEHIND_POINTER else data
        copy_word(word, data, traits.value_size)
    elif cls == FLOAT and traits.scalar.kind == CG_REAL:
        wide = float_at(value)
        narrow = <float>wide
        if traits.scalar.size == sizeof(float):
            memcpy(word, &narrow, sizeof(float))
            return not isinf(narrow)
        memcpy(word, &wide, sizeof(double))
    else:
        return False
    return True


cdef inline void copy_word(uint64_t *word, const void *source, size_t size) noexcept:
    if size == 8:
        memcpy(word, source, 8)
    elif size == 4:
        memcpy(word, source, 4)
    else:
        memcpy(word, source, size)


cdef void *learn_layout(value, Py_buffer *buffer) except NULL:
    """Asking for a buffer costs more than the rest of an argument, so note where this one was found."""
    cdef Traits *traits = traits_of(class_pointer(value))
    cdef const void *after_header = <PyObject *>value + 1
    if traits.flags & IS_NUMBER and buffer.len in (1, 2, 4, 8):
        if buffer.buf == after_header:
            traits.layout, traits.value_size = AFTER_HEADER, buffer.len
        elif traits.scalar.size and buffer.buf == read_pointer(after_header):
            traits.layout, traits.value_size = BEHIND_POINTER, traits.scalar.size  # this one may have been resized
    return buffer.buf


cdef void *kernel_arguments_in(value, Scope *scope) except? NULL:
    cdef tuple values, types = None
    cdef size_t room
    if not isinstance(value, (list, tuple)):
        if isinstance(value, (Handle, Struct)):
            reject(value, "a list of kernel arguments, or (values, types)")
        return memory_in(&POINTER_ARRAY, value, scope, &room)
    values = tuple(value)
    if len(values) == 2 and isinstance(values[0], (tuple, list)) and isinstance(values[1], (tuple, list)):
        values, types = tuple(values[0]), tuple(values[1])
        if len(values) != len(types):
            raise ValueError(f"there are {len(values)} values but {len(types)} types")
    cdef Py_ssize_t index = 0, count = len(values)
    if not count:
        return NULL
    # A pointer to each argument, and then a word for each, which most of them fit in.
    cdef void **pointers = <void **>allocate(scope, count, sizeof(void *) + sizeof(uint64_t), sizeof(uint64_t))
    cdef uint64_t *words = <uint64_t *>(pointers + count)
    cdef PyObject **items = items_of(values)
    cdef PyObject **ctypes = NULL if types is None else items_of(types)
    try:
        for index in range(count):
            if ctypes == NULL or ctypes[index] == <PyObject *>None:
                pointers[index] = self_typed(<object>items[index], &words[index], scope)
            else:
                pointers[index] = typed(<object>items[index], <object>ctypes[index], &words[index], scope)
    except BaseException as problem:
        explain(problem, f"kernel argument {index}")
        raise
    return pointers


cdef inline void *self_typed(value, uint64_t *word, Scope *scope) except NULL:
    if isinstance(value, Handle):
        write_bits(word, (<Handle>value).type.size, bits_of(<Handle>value))
        return word
    if flags_of(value) & KNOWS_ITS_TYPE:
        return learn_layout(value, hold_buffer(scope, value))
    return other_self_typed(value, word, scope)


cdef void *other_self_typed(value, uint64_t *word, Scope *scope) except NULL:
    if isinstance(value, Struct):
        hold(scope, value)
        return (<Struct>value).data
    if class_pointer(type(value)) == enum_metaclass:
        write_bits(word, value._size_, value & 0xFFFFFFFFFFFFFFFF)
        return word
    address = device_address(value)
    if address is not None:
        hold(scope, value)
        write_pointer(word, address_in(address))
        return word
    if isinstance(value, (int, float, complex)):
        raise TypeError(
            f"the width of a bare {type(value).__name__} is unknown; "
            "wrap it (ctypes.c_int(n), numpy.float32(x)), or pass (values, types)"
        )
    reject(value, "a handle, struct, enum member, ctypes value, numpy scalar or device array")


cdef inline void *typed(value, ctype, uint64_t *word, Scope *scope) except NULL:
    cdef Type *scalar = &traits_of(<PyObject *>ctype).scalar
    # An instance is not copied, since a field must see what is later written to it.
    if class_pointer(value) != <PyObject *>ctype and put_word(<PyObject *>value, <PyObject *>ctype, word):
        return word
    return other_typed(value, ctype, scalar[0], word, scope)


cdef void *other_typed(value, ctype, Type scalar, uint64_t *word, Scope *scope) except NULL:
    cdef size_t room
    if not scalar.size:
        return self_typed(helper("_foreign").as_instance(value, ctype), word, scope)
    if not isinstance(value, Handle) and isinstance(value, ctype):
        return self_typed(value, word, scope)
    if scalar.kind == CG_INTEGER and isinstance(value, Handle):
        value = int(value)
    put(&scalar, value, word, scope, &room)
    return word

# A kernel's arguments, as the array of pointers that a launch takes.

cdef Type POINTER_ARRAY
POINTER_ARRAY.kind = CG_MEMORY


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
        return hold_buffer(scope, value).buf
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
    if scalar.int_limit and put_quickly(scalar, <PyObject *>value, word):
        return word
    if scalar.kind == CG_REAL and type(value) is float:
        put_real(scalar, value, word)
        return word
    if scalar.size and class_pointer(value) == <PyObject *>ctype:
        return self_typed(value, word, scope)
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

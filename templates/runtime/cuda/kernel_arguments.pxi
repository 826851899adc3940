# A kernel's arguments, as the array of pointers that a launch takes.

cdef extern from "_core.h":
    """
    /* Too long for the compiler's taste, but a launch runs it for each argument. */
    static inline __attribute__((always_inline)) int cg_put_word(PyObject *, PyObject *, uint64_t *);
    """

cdef Type POINTER_ARRAY, POINTER_ARGUMENT
POINTER_ARRAY.kind = POINTER_ARGUMENT.kind = CG_MEMORY
POINTER_ARGUMENT.flags = CG_OPAQUE | CG_UNREAD


cdef inline bint is_sequence(PyObject *value) noexcept:
    return class_at(value) == TUPLE or class_at(value) == LIST


cdef inline void *plain_arguments_in(PyObject *values, Scope *scope) noexcept:
    """The usual arguments, which need no Python code and no reference kept. NULL if there is any other."""
    cdef PyObject **types = NULL
    cdef uint64_t address
    if class_at(values) == INT:
        return <void *><uintptr_t>address if small_int(values, &address) and address >= CG_FIRST_PAGE else NULL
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
    elif cls == ctype and traits.place != CG_PLACE_UNKNOWN:
        copy_word(word, number_in(value, traits.place), traits.value_size)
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


cdef void *learn_place(value, Py_buffer *buffer) except NULL:
    """So that the next number of its class needs no buffer."""
    cdef Traits *traits = traits_of(class_pointer(value))
    cdef size_t size = traits.scalar.size or buffer.len  # a ctypes value may have been resized
    if traits.flags & IS_NUMBER and size in (1, 2, 4, 8):
        traits.place, traits.value_size = place_of_number(value, buffer.buf, traits.scalar.size != 0), size
    return buffer.buf


cdef bint is_pointer_array(Py_buffer *buffer) noexcept:
    """Whether its items can be addresses: pointers, integers as wide as one, or plain bytes."""
    cdef const char *code = buffer.format
    if code == NULL or buffer.ndim == 0 or buffer.len % sizeof(void *):
        return False
    while code[0] and strchr(b"@=<>!", code[0]):
        code += 1
    return code[0] and strchr(b"PLlQqNnz&" if buffer.itemsize == sizeof(void *) else b"Bbc", code[0]) != NULL


cdef bint leads_to_addresses(pointer) except -1:
    """Whether a ctypes pointer is a `void **`, or one to an array of such."""
    target = pointer._type_
    while isinstance(target, type) and traits_of(<PyObject *>target).flags & IS_ARRAY:
        target = target._type_
    if not isinstance(target, type):
        return False
    cdef Traits *traits = traits_of(<PyObject *>target)
    return traits.flags & HOLDS_ADDRESS or is_word(&traits.scalar)


cdef inline bint is_word(Type *scalar) noexcept:
    return scalar.kind == CG_INTEGER and scalar.size == sizeof(void *)


cdef void *pointer_array_in(value, Scope *scope) except? NULL:
    """A `void *[]` that the caller has packed. A lone argument, whose comma was forgotten, must not pass for one."""
    cdef size_t room
    cdef Py_buffer *buffer
    cdef void *array
    cdef int flags = flags_of(value)
    expected = "a list of kernel arguments, (values, types), or a void *[]"
    if isinstance(value, (Handle, Struct)) or flags & IS_FOREIGN_HANDLE:
        reject(value, expected)
    if flags & IS_TYPED_POINTER and not leads_to_addresses(value):
        reject(value, expected)
    if not (value is None or isinstance(value, int) or flags & KNOWS_ITS_TYPE) and device_address(value) is not None:
        reject(value, expected)
    if flags & HOLDS_ADDRESS or not is_host_memory(&POINTER_ARRAY, value, flags):
        array = memory_in(&POINTER_ARRAY, value, scope, &room)
        if array:
            check_address(array)
        return array
    buffer = hold_buffer(scope, value)
    if not is_pointer_array(buffer):
        reject(value, expected)
    if buffer.len and read_pointer(buffer.buf):
        check_address(read_pointer(buffer.buf))
    return buffer.buf


cdef void *kernel_arguments_in(Type *type, value, Scope *scope) except? NULL:
    cdef tuple values, types = None
    if not isinstance(value, (list, tuple)):
        return pointer_array_in(value, scope)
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
                pointers[index] = typed(type.library, <object>items[index], <object>ctypes[index], &words[index], scope)
    except BaseException as problem:
        explain(problem, f"kernel argument {index}")
        raise
    return pointers


cdef inline void *self_typed(value, uint64_t *word, Scope *scope) except NULL:
    if isinstance(value, Handle):
        write_bits(word, (<Handle>value).type.size, bits_of(<Handle>value))
        return word
    if flags_of(value) & KNOWS_ITS_TYPE:
        return learn_place(value, hold_buffer(scope, value))
    return other_self_typed(value, word, scope)


cdef void *other_self_typed(value, uint64_t *word, Scope *scope) except NULL:
    if isinstance(value, Struct):
        hold(scope, value)
        return (<Struct>value).data
    if flags_of(value) & IS_FOREIGN_HANDLE:
        return self_typed(foreign_handle(value), word, scope)
    if flags_of(value) & IS_ENUM and isinstance(value, int):
        size = getattr(value, "_size_", sizeof(int))  # any other enum stands for one of C's, which is an int
        if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise OverflowError(f"{value!r} is out of range for a C enum")
        write_bits(word, size, int(value) & 0xFFFFFFFFFFFFFFFF)
        return word
    address = device_address(value)
    if address is not None:
        hold(scope, value)
        write_pointer(word, address_in(address))
        return word
    if hasattr(value, "getPtr"):  # a handle or struct of cuda.bindings, or another build's struct
        hold(scope, value)
        return address_in(value.getPtr())
    if isinstance(value, (int, float, complex)):
        raise TypeError(
            f"the width of a bare {type(value).__name__} is unknown; "
            "wrap it (ctypes.c_int(n), numpy.float32(x)), or pass (values, types)"
        )
    reject(value, "a handle, struct, enum member, ctypes value, numpy scalar or device array")


cdef inline void *typed(Library *library, value, ctype, uint64_t *word, Scope *scope) except NULL:
    cdef Type *scalar = &traits_of(<PyObject *>ctype).scalar
    # An instance is not copied, since a field must see what is later written to it.
    if class_pointer(value) != <PyObject *>ctype and put_word(<PyObject *>value, <PyObject *>ctype, word):
        return word
    return other_typed(library, value, ctype, scalar[0], word, scope)


cdef void *other_typed(Library *library, value, ctype, Type scalar, uint64_t *word, Scope *scope) except NULL:
    cdef size_t room
    if isinstance(value, ctype):
        return self_typed(value, word, scope)
    if not scalar.size:
        if "_ctypes._SimpleCData" not in lineage(ctype):
            reject(value, ctype.__name__)
        return self_typed(ctype(value), word, scope)
    value = adopted(value)
    if scalar.kind == CG_MEMORY:
        write_pointer(word, pointer_argument(library, value, scope))
        return word
    if traits_of(class_pointer(value)).scalar.size:  # another of ctypes' numbers
        value = value.value or 0 if flags_of(value) & HOLDS_ADDRESS else value.value
    elif scalar.kind == CG_INTEGER and isinstance(value, Handle):
        value = int(value)
    put(&scalar, value, word, scope, &room)
    return word


cdef void *pointer_argument(Library *library, value, Scope *scope) except? NULL:
    """What the kernel gets for a value that is typed c_void_p."""
    cdef size_t room
    if isinstance(value, Handle):
        return (<Handle>value).storage if is_at_ptr(value) else <void *><uintptr_t>bits_of(value)
    if isinstance(value, Struct) and (<Struct>value).header.is_borrowed:
        return (<Struct>value).data
    if is_word(&traits_of(class_pointer(value)).scalar):
        return address_in(value.value)
    address = device_address(value)
    if address is not None:
        hold(scope, value)
        return address_in(address)
    cdef void *host = memory_in(&POINTER_ARGUMENT, value, scope, &room)
    if room == CG_UNKNOWN:
        return host
    cdef void *on_device = NULL
    if library.device_address:
        with nogil:
            on_device = library.device_address(host)
    if on_device == NULL:
        raise TypeError(
            f"this {type(value).__name__} is in host memory that the GPU cannot read; "
            "copy it to the device, or use page-locked or managed memory"
        )
    return on_device

# Integers, reals and enums.

cdef enum:
    RECENT_SLOTS = 32

cdef Type ADDRESS
ADDRESS.name, ADDRESS.kind, ADDRESS.flags, ADDRESS.size = b"an address", CG_INTEGER, CG_OPAQUE, sizeof(void *)


cdef int reject(value, str expected) except -1:
    given = name_of((<Handle>value).type) if isinstance(value, ForeignHandle) else type(value).__name__
    if given == expected:
        given = f"that of {type(value).__module__}"
    raise TypeError(f"expected {expected}, not {given}")


cdef inline bint is_integer_like(Type *type) noexcept:
    return type.kind in (CG_INTEGER, CG_ENUM, CG_HANDLE)


cdef inline bint is_number(Type *type) noexcept:
    return is_integer_like(type) or type.kind in (CG_REAL, CG_COMPLEX, CG_BOOLEAN)


cdef inline bint is_pointer(Type *type) noexcept:
    return type.kind in (CG_MEMORY, CG_TEXT, CG_REFERENCE, CG_LIST, CG_KERNEL_ARGUMENTS, CG_CALLBACK)


cdef bint is_whole(value) noexcept:
    """Whether int(value) loses nothing: a float has __int__ too, but also __float__."""
    cdef PyTypeObject *cls = <PyTypeObject *>class_pointer(value)
    return slot_of(cls, Py_nb_index) != NULL or (slot_of(cls, Py_nb_int) != NULL and slot_of(cls, Py_nb_float) == NULL)


cdef inline uint64_t read_bits(const void *source, unsigned size, bint is_signed) noexcept:
    """Through memcpy, since a packed struct's fields are not aligned."""
    cdef uint64_t eight
    cdef uint32_t four
    cdef uint16_t two
    if size == 4:
        memcpy(&four, source, 4)
        return <uint64_t><int32_t>four if is_signed else four
    if size == 8:
        memcpy(&eight, source, 8)
        return eight
    if size == 2:
        memcpy(&two, source, 2)
        return <uint64_t><int16_t>two if is_signed else two
    return <uint64_t>(<const int8_t *>source)[0] if is_signed else (<const uint8_t *>source)[0]


cdef inline void write_bits(void *destination, unsigned size, uint64_t bits) noexcept:
    cdef uint32_t four = <uint32_t>bits
    cdef uint16_t two = <uint16_t>bits
    if size == 4:
        memcpy(destination, &four, 4)
    elif size == 8:
        memcpy(destination, &bits, 8)
    elif size == 2:
        memcpy(destination, &two, 2)
    else:
        (<uint8_t *>destination)[0] = <uint8_t>bits


cdef inline void *read_pointer(const void *source) noexcept:
    return <void *><uintptr_t>read_bits(source, sizeof(void *), False)


cdef inline void write_pointer(void *destination, const void *pointer) noexcept:
    memcpy(destination, &pointer, sizeof(void *))


cdef inline object as_int(Type *type, uint64_t bits):
    if type.flags & CG_SIGNED:
        return <int64_t>bits
    return bits


cdef uint64_t bits_within(Type *type, unsigned width, number) except? 1:
    cdef uint64_t bits
    if cg_read_int(<PyObject *>number, width, type.flags & CG_SIGNED, &bits):
        return bits
    span = <object>1 << width
    low, high = (-span // 2, span // 2 - 1) if type.flags & CG_SIGNED else (0, span - 1)
    shown = int(number) if int.bit_length(number) < 256 else "the number"
    raise OverflowError(f"{shown} is out of range for {name_of(type)} ({low} to {high})")


cdef inline bint is_quantity(Type *type) noexcept:
    """What programs may compute with a float, as in `bits / 8` or `base + 0.5 * size`; not an enum or a `void *`."""
    return type.kind == CG_HANDLE or (type.kind == CG_INTEGER and not type.flags & CG_OPAQUE)


cdef object whole_number(Type *type, value):
    """Return the int that an argument of an integer or enum type stands for."""
    cdef Type *other = type.element if type.kind in (CG_INTEGER, CG_ENUM) else NULL  # an enum that will do too
    if (type.dtypes or (other and other.dtypes)) and (name := known_dtype(value)) is not None:
        return member_for_dtype(type if type.dtypes else other, name)
    if type.kind == CG_ENUM and (other == NULL or value.__class__.__name__ != name_of(other)):
        check_enum(type, value)
    if isinstance(value, int):
        return value
    value = adopted(value)
    if isinstance(value, Handle) and (<Handle>value).type.flags & (CG_OPAQUE | CG_DEVICE):
        reject(value, "an int")
    if is_whole(value):
        return PyNumber_Index(value) if hasattr(value, "__index__") else int(value)
    if type.flags & CG_LETTER and isinstance(value, str):
        if len(value) != 1 or not value.isascii():
            raise ValueError(f"expected one letter, not {value!r}")
        return ord(value)
    if type.flags & CG_TRUNCATES and hasattr(value, "__float__"):
        return int(PyFloat_AsDouble(value))
    if is_quantity(type) and hasattr(value, "is_integer"):
        if not value.is_integer():
            raise TypeError(f"expected an int, and {value} is not a whole number")
        return int(value)
    if type.kind == CG_ENUM:
        reject(value, f"{name_of(type)}{', a dtype' if type.dtypes else ''} or an int")
    reject(value, "an int")


cdef object member_for_dtype(Type *type, bytes name):
    cdef const Constant *row = type.dtypes
    cdef const char *wanted = name
    while row.name and strcmp(row.name, wanted):
        row += 1
    if row.name == NULL:
        offered = ", ".join(by_name(type.dtypes))
        raise TypeError(f"{name_of(type)} has no member for {name.decode()}, but only for {offered}")
    return row.value


cdef int check_enum(Type *type, value) except -1:
    if class_pointer(value) == type.cls or not flags_of(value) & IS_ENUM:
        return 0
    given = value.__class__.__name__
    if given == name_of(type):  # the same enum, from another build or from cuda.bindings
        return 0
    if type.flags & CG_PLAIN and not hasattr(value, "_c_names_"):  # another package's, where enums are only ints
        return 0
    if set(text(type.c_names).split()).isdisjoint(getattr(value, "_c_names_", (given,))):
        raise TypeError(f"expected a member of {name_of(type)}, but {value.name} is a member of {given}")
    if int(value) not in class_of(type)._by_value_:
        raise TypeError(f"{name_of(type)} has no counterpart of {given}.{value.name}")
    return 0


cdef int put_integer(Type *type, value, void *destination) except -1:
    write_bits(destination, type.size, bits_within(type, 8 * type.size, whole_number(type, value)))
    return 0


cdef int put_boolean(Type *type, value, void *destination) except -1:
    write_bits(destination, type.size, bits_within(type, 1, whole_number(type, value)))
    return 0


cdef int put_real(Type *type, value, void *destination) except -1:
    if not isinstance(value, float) and isinstance(adopted(value), Handle):
        reject(value, "a number")
    return write_real(destination, type.size, PyFloat_AsDouble(value))


cdef int put_complex(Type *type, value, void *destination) except -1:
    if not isinstance(value, (complex, float)):
        if isinstance(value, str) or isinstance(adopted(value), Handle):
            reject(value, "a number")
        value = complex(value)
    write_real(destination, type.size // 2, PyComplex_RealAsDouble(value))
    return write_real(<char *>destination + type.size // 2, type.size // 2, PyComplex_ImagAsDouble(value))


cdef int write_real(void *destination, size_t size, double wide) except -1:
    cdef long double widest = wide
    if size > sizeof(double):
        memcpy(destination, &widest, sizeof(widest))
    elif not put_float(destination, size, wide):
        raise OverflowError(f"{wide} is out of range for float")
    return 0


cdef inline bint put_float(void *destination, size_t size, double wide) noexcept:
    """False if it is out of range, or if `size` is neither a float's nor a double's."""
    cdef float narrow = <float>wide
    if size == sizeof(double):
        memcpy(destination, &wide, sizeof(double))
    elif size == sizeof(float) and (isinf(wide) or not isinf(narrow)):
        memcpy(destination, &narrow, sizeof(float))
    else:
        return False
    return True


cdef double read_real(const void *source, size_t size) noexcept:
    cdef float narrow
    cdef double wide
    cdef long double widest
    if size == sizeof(float):
        memcpy(&narrow, source, sizeof(float))
        return narrow
    if size == sizeof(double):
        memcpy(&wide, source, sizeof(double))
        return wide
    memcpy(&widest, source, sizeof(widest))
    return <double>widest


cdef object load_complex(Type *type, const void *source):
    cdef size_t half = type.size // 2
    return PyComplex_FromDoubles(read_real(source, half), read_real(<const char *>source + half, half))


cdef list members_of(Type *type):
    cdef const Member *rows = <const Member *>type.rows
    return [(text(rows[i].name), as_int(type, rows[i].value)) for i in range(type.count)]


cdef object make_enum(Type *type):
    cdef const Member *rows = <const Member *>type.rows
    docs = [text(rows[i].doc) for i in range(type.count)]
    module = <object>type.library.module
    return enums.make(module, name_of(type), text(type.doc), members_of(type), docs, type.size, text(type.c_names))


cdef inline Recent *recent_member(Type *type, uint64_t bits) except NULL:
    """Valid until the next call into Python."""
    cdef Recent *slot = &type.recent[bits % RECENT_SLOTS] if type.recent else NULL
    return slot if slot and slot.member and slot.value == bits else look_up_member(type, bits)


cdef Recent *look_up_member(Type *type, uint64_t bits) except NULL:
    member = as_int(type, bits)
    cdef bint are_modules_emptied = enums.unknown_member is None  # late in Python's exit, when the number must do
    if type.kind == CG_ENUM and not are_modules_emptied:  # a status may be a plain integer
        member = enums.unknown_member(class_of(type), member)
    alone = (member,)
    if type.recent == NULL:
        type.recent = <Recent *>calloc(RECENT_SLOTS, sizeof(Recent))
        if type.recent == NULL:
            raise MemoryError
    cdef Recent *slot = &type.recent[bits % RECENT_SLOTS]
    Py_XDECREF(slot.alone)
    Py_INCREF(alone)
    slot[0] = Recent(bits, <PyObject *>member, <PyObject *>alone)
    return slot

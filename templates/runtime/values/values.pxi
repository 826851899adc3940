# The two directions for any type: `put` writes a Python value as C, and `load` reads it back.

cdef extern from "_core.h":
    """
    /* Too long for the compiler's taste, but most calls end with these. */
    static inline __attribute__((always_inline)) PyObject *cg_returned_handle(cg_Type *, uint64_t);
    static inline __attribute__((always_inline)) PyObject *cg_load_quickly(cg_Type *, const void *);
    """


cdef inline object class_of(Type *type):
    return <object>type.cls if type.cls else find_class(type)


cdef object find_class(Type *type):
    cdef Slots slots = Slots(<void *>create_handle, <void *>call_handle_class, NULL, NULL, NULL, NULL)
    if type.flags & CG_STREAM:
        slots.methods = STREAM_METHODS
    name = f"{PACKAGE}.{text(type.name)}"
    cls = state.classes.get(name)
    if cls is None:
        home, _, own_name = text(type.name).partition(".")
        if home != text(type.library.name) and type.kind != CG_HANDLE:
            cls = getattr(state.modules[home], own_name)
        elif type.kind == CG_ENUM:
            cls = make_enum(type)
        elif type.kind == CG_STRUCT:
            cls = make_struct_class(name.encode(), type)
        else:
            cls = make_class(state.rows_by_class, name.encode(), type.doc, type, Handle, slots)
        cls = state.classes.setdefault(name, cls)  # another thread may have been faster
    type.cls = <PyObject *>cls
    return cls


cdef inline bint put_as_it_is(Type *type, PyObject *value, void *destination) noexcept:
    """Write a value that needs no Python code to convert: an int, a float, or just the expected enum or handle.

    Return False for any other, and for one that must be refused. `put` makes sense of those, by the same rules.
    """
    cdef PyObject *cls = class_at(value)
    cdef uint64_t bits
    if cls == INT or (type.kind == CG_ENUM and cls == type.cls):
        if not (is_integer_like(type) or type.kind == CG_MEMORY):
            return False
        if not cg_read_int(value, 8 * type.size, type.flags & CG_SIGNED, &bits):
            return False
    elif type.kind == CG_HANDLE:
        if cls == <PyObject *>TRACKED_INT and HAS_GIL:  # else the caller may not hold `lock`
            value = <PyObject *>pointer_in(&state.handles_of_ints, <uintptr_t>value)
        return value != NULL and cg_put_handle(type, value, type.size, destination)
    else:
        return cls == FLOAT and type.kind == CG_REAL and put_float(destination, type.size, float_at(value))
    write_bits(destination, type.size, bits)
    return True


cdef int put(Type *type, value, void *destination, Scope *scope, size_t *room) except -1:
    """Write any value. `scope` keeps what a pointer leads to, and `room` is told how much that is."""
    cdef int kind = type.kind
    if kind == CG_INTEGER or kind == CG_ENUM:
        put_integer(type, value, destination)
    elif kind == CG_HANDLE:
        write_bits(destination, type.size, handle_bits(type, value, scope, room))
    elif kind == CG_REAL:
        put_real(type, value, destination)
    elif kind == CG_COMPLEX:
        put_complex(type, value, destination)
    elif kind == CG_BOOLEAN:
        put_boolean(type, value, destination)
    elif kind == CG_BYTES:
        put_bytes(type, value, destination)
    elif kind == CG_STRUCT:
        memcpy(destination, lend(scope, type, value), type.size)
    elif kind == CG_MEMORY:
        write_pointer(destination, handed.memory_in(type, value, scope, room))
    elif kind == CG_KERNEL_ARGUMENTS:
        write_pointer(destination, handed.kernel_arguments_in(type, value, scope, room))
    elif kind == CG_REFERENCE:
        write_pointer(destination, reference_to(type, value, scope))
    elif kind == CG_LIST:
        write_pointer(destination, list_in(type, value, scope, room))
    elif kind == CG_TEXT:
        write_pointer(destination, text_in(type, value, scope, room))
    else:
        write_pointer(destination, <void *><uintptr_t>handle_bits(type, value))
    return 0


cdef int put_bytes(Type *type, value, void *destination) except -1:
    cdef bytes data
    if isinstance(value, str):
        data = encoded(value)
    elif isinstance(value, (list, tuple)):
        data = bytes([number + 256 if -128 <= number < 0 else number for number in value])
    elif PyObject_CheckBuffer(value):
        data = PyMemoryView_FromObject(value).tobytes()
    else:
        reject(value, "bytes")
    cdef size_t room = type.size - 1 if type.flags & CG_DECODED else type.size  # a str has its NUL
    if <size_t>len(data) > room:
        raise ValueError(f"there is room for {room} bytes, not for {len(data)}")
    if len(data) < type.size and not type.flags & CG_TERMINATED:
        raise ValueError(f"expected exactly {type.size} bytes, not {len(data)}")
    memcpy(memset(destination, 0, type.size), bytes_in(data), len(data))
    return 0


cdef inline object load_quickly "cg_load_quickly"(Type *type, const void *source):
    if type.kind == CG_INTEGER or type.flags & (CG_PLAIN | CG_DESTROYABLE) == CG_PLAIN:
        return as_int(type, read_bits(source, type.size, type.flags & CG_SIGNED))
    if type.kind == CG_HANDLE and type.cls and not type.flags & CG_PLAIN:
        return returned_handle(type, read_bits(source, type.size, False))
    if type.kind == CG_ENUM and not type.flags & CG_PLAIN:
        return as_object(recent_member(type, read_bits(source, type.size, type.flags & CG_SIGNED)).member)
    return load(type, source)


cdef object load_result(Type *type, const void *source):
    return load_quickly(type, source)


cdef object load(Type *type, const void *source):
    cdef int kind = type.kind
    cdef uint64_t bits
    cdef Struct copy
    if is_integer_like(type) or kind == CG_BOOLEAN or kind == CG_CALLBACK:
        bits = read_bits(source, type.size, type.flags & CG_SIGNED)
        if bits and type.flags & CG_PLAIN and type.flags & CG_DESTROYABLE:
            return tracked_int(type, bits)
        if kind == CG_INTEGER or type.flags & CG_PLAIN:
            return as_int(type, bits)
        if kind == CG_ENUM:
            return <object>recent_member(type, bits).member
        if kind == CG_BOOLEAN:
            return bits != 0
        return new_handle(class_of(type), type, bits)
    if kind == CG_REAL:
        return read_real(source, type.size)
    if kind == CG_COMPLEX:
        return load_complex(type, source)
    if kind == CG_BYTES:
        return load_text(type, source, type.size)
    if kind == CG_STRUCT:
        copy = new_struct(type)
        memcpy(copy.data, source, type.size)
        return adopt(copy)
    source = read_pointer(source)
    if kind == CG_TEXT:
        if source == NULL:
            return None if type.flags & CG_OPTIONAL else load_text(type, <const char *>b"", 0)
        return load_text(type, source, strlen(<const char *>source))
    if kind == CG_REFERENCE:
        return load(type.element, source) if source else None
    return <uintptr_t>source


cdef object load_text(Type *type, const void *source, size_t size):
    if size and type.flags & (CG_DECODED | CG_TERMINATED):
        size = strnlen(<const char *>source, size)
    if type.flags & CG_DECODED:
        return decoded(<const char *>source, size)
    return PyBytes_FromStringAndSize(<const char *>source, size)


cdef str decoded(const char *characters, size_t size):
    return PyUnicode_DecodeUTF8(characters, size, b"backslashreplace")


cdef bytes encoded(characters):
    """A file's name that is not UTF-8 reaches Python with its bytes escaped, and may stand within an option."""
    return characters.encode("utf-8", "surrogateescape")

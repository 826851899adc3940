# Python values as what a pointer leads to: text, one value, or a list. memory/addresses.pxi has plain memory.

cdef const char *text_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef const char *characters = NULL
    cdef Py_ssize_t size = 0
    if value is None and type.flags & CG_OPTIONAL:
        return NULL
    if isinstance(value, int) and type.flags & CG_OPAQUE:
        if value or not type.flags & CG_OPTIONAL:
            check_address(address_in(value))
        return <const char *>address_in(value)
    if isinstance(value, bytearray):
        value = bytes(value)
    elif not isinstance(value, (bytes, str)):
        if not hasattr(value, "__fspath__"):
            reject(value, "bytes, str or a path")
        value = PyOS_FSPath(value)
        value = PyUnicode_EncodeFSDefault(value) if isinstance(value, str) else value
    if type.flags & CG_LASTING:
        value = encoded(value) if isinstance(value, str) else bytes(value)
        value = state.lasting_texts.setdefault(value, value)
    if isinstance(value, str):
        try:
            characters = PyUnicode_AsUTF8AndSize(value, &size)
        except UnicodeEncodeError:
            value = encoded(value)
    if isinstance(value, bytes):
        characters, size = bytes_in(value), len(<bytes>value)
    hold(scope, value)
    room[0] = strlen(characters)
    # NULs at the end hide nothing, and the library pads its own answers with them.
    for position in range(<Py_ssize_t>room[0], size):
        if characters[position]:
            raise ValueError(f"embedded NUL at position {room[0]}")
    return characters


cdef void *reference_to(Type *type, value, Scope *scope) except? NULL:
    cdef Type *pointee = type.element
    cdef size_t room
    if value is None:
        return NULL
    if pointee.kind == CG_STRUCT and pointee.flags & CG_NUMPY:
        return record_in(type, value, scope, &room)
    if pointee.kind == CG_STRUCT:
        return lend(scope, pointee, value)
    if isinstance(value, Handle) and is_handle_of(pointee, value):
        usable_bits(value)
        return (<Handle>value).storage  # so that a function that destroys it can clear it
    if (flags_of(value) & IS_FOREIGN_HANDLE and pointee.kind == CG_HANDLE
            and is_handle_of(pointee, foreign_handle(value))):
        return address_in(value.getPtr())
    cdef char *copy = allocate(scope, 1, pointee.size, pointee.alignment)
    put(pointee, value, copy, scope, &room)
    return copy


cdef tuple snapshot(Type *element, value):
    """A list's items as they are now: converting one may run code that changes the list."""
    if isinstance(value, (list, tuple)):
        return tuple(value)
    if value is None or (type(value) is int and value == 0):
        return ()
    if element.flags & CG_MANY and isinstance(value, RecordArray):
        return tuple(value)
    if isinstance(adopted(value), (Handle, Struct)):
        return (value,)
    if is_ordered_collection(value):
        return tuple(value)
    reject(value, f"a list of {name_of(element)}, or None")


cdef bint is_ordered_collection(value) except -1:
    """Such as a dict's keys, a range or a numpy array."""
    if isinstance(value, (str, bytes, bytearray, set, frozenset)) or not hasattr(value, "__len__"):
        return False
    return hasattr(value, "__iter__") and not handed.is_on_device(value)


cdef inline void *plain_list_in(Type *element, items, Scope *scope, size_t *room) except? NULL:
    """Convert a list with no snapshot of it. Return null if an item needs Python code, which might change the list."""
    cdef Py_ssize_t index, count = len(<list>items)
    if not HAS_GIL or not count or not is_integer_like(element):
        return NULL
    cdef char *array = allocate(scope, count, element.size, element.alignment)
    for index in range(count):
        if not put_as_it_is(element, item_at(<PyObject *>items, index), array + index * element.size):
            return NULL
    room[0] = count
    return array


cdef inline bint is_plain_array(value) except -1:
    """A subclass, such as a masked array, may have other items than its buffer."""
    return PyObject_CheckBuffer(value) and flags_of(value) & IS_HOST_ARRAY


cdef void *integers_in(Type *element, array, Scope *scope, size_t *room) except? NULL:
    """Convert a buffer of integers at once. Return null for any other buffer, or if an item may be out of range."""
    cdef Py_buffer buffer
    cdef int64_t bits
    cdef char *converted = NULL
    cdef Py_ssize_t index
    if not is_integer_like(element):
        return NULL
    if try_buffer(array, &buffer, PyBUF_STRIDES | PyBUF_FORMAT):
        PyErr_Clear()
        return NULL
    cdef int code = code_of(element_of_buffer(&buffer))
    try:
        if buffer.ndim != 1 or not buffer.strides or not buffer.shape[0] or code not in (DL_INT, DL_UINT):
            return NULL
        converted, room[0] = allocate(scope, buffer.shape[0], element.size, element.alignment), buffer.shape[0]
        for index in range(buffer.shape[0]):
            bits = read_bits(<char *>buffer.buf + index * buffer.strides[0], buffer.itemsize, code == DL_INT)
            if (bits < 0 and code == DL_UINT) or not cg_is_in_range(bits, 8 * element.size, element.flags & CG_SIGNED):
                return NULL
            write_bits(converted + index * element.size, element.size, bits)
    finally:
        PyBuffer_Release(&buffer)
    return converted


cdef void *list_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef Type *element = type.element
    cdef void *converted = plain_list_in(element, value, scope, room) if PyList_CheckExact(value) else NULL
    if converted == NULL and is_plain_array(value):
        converted = integers_in(element, value, scope, room)
    if converted:
        return converted
    if element.flags & CG_MANY and isinstance(value, (int, RecordArray)):
        return record_in(type, value, scope, room)
    if type.flags & CG_OPAQUE and isinstance(value, int) and value:
        converted, room[0] = address_in(value), CG_UNKNOWN
        check_address(converted)
        return converted
    cdef tuple items = snapshot(element, value)
    cdef size_t ignored, position, count = len(items)
    room[0] = CG_UNKNOWN if not count and type.flags & CG_OPTIONAL else count
    if not count:
        return allocate_zeroed(scope, 1, element.size, element.alignment) if type.flags & CG_NEVER_NULL else NULL
    cdef char *array = allocate(scope, count, element.size, element.alignment)
    cdef char *slot = array
    for position in range(count):
        item, scope.position = items[position], position
        if element.flags & CG_MANY:
            item = one_record(element, item)
        if not put_as_it_is(element, <PyObject *>item, slot):
            put(element, item, slot, scope, &ignored)
            if type.flags & CG_WRITABLE and element.kind == CG_STRUCT:
                defer(scope, COPY_BACK, item).source = slot
        slot += element.size
    scope.position = 0
    return array

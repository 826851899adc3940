# Python values as what a pointer leads to.

cdef void *memory_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef int flags
    room[0] = CG_UNKNOWN
    if value is None:
        return NULL
    if isinstance(value, int):
        return address_in(value)
    if isinstance(value, Handle):
        if not (<Handle>value).type.flags & CG_DEVICE and not type.flags & CG_OPAQUE:
            reject(value, "an address, a buffer or None")
        return <void *><uintptr_t>bits_of(value)
    flags = 0 if isinstance(value, (bytes, bytearray)) else flags_of(value)
    if flags & HOLDS_ADDRESS:
        hold(scope, value)  # it may own what it points to
        return read_pointer(hold_buffer(scope, value).buf)
    if PyObject_CheckBuffer(value) and not flags & IS_ADDRESS:
        if type.flags & CG_NO_BUFFER:
            reject(value, "an address, since a buffer's size cannot be checked here")
        return buffer_in(type, value, scope, room)
    address = device_address(value)
    if address is not None:
        hold(scope, value)
        return address_in(address)
    if not is_whole(value) or flags & IS_ARRAY:
        reject(value, "an address, a buffer or None")
    return address_in(value)


cdef void *buffer_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef Py_buffer *buffer = hold_buffer(scope, value)
    cdef char *data = <char *>buffer.buf
    cdef size_t size = buffer.len
    if buffer.readonly and type.flags & CG_WRITABLE:
        raise TypeError(f"expected a writable buffer, and this {value.__class__.__name__} is read-only")
    if size < type.count:
        raise ValueError(f"expected a buffer of at least {type.count} bytes, not of {size}")
    room[0] = size
    # bytes and bytearray have a NUL after their end.
    if type.flags & CG_TERMINATED and not isinstance(value, (bytes, bytearray)) and (not size or data[size - 1]):
        return memcpy(allocate_zeroed(scope, size + 1, 1, 16), data, size)
    return data


cdef const char *text_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef const char *characters
    cdef Py_ssize_t size
    if value is None and type.flags & CG_OPTIONAL:
        return NULL
    if isinstance(value, bytearray):
        value = bytes(value)
    elif not isinstance(value, (bytes, str)):
        if not hasattr(value, "__fspath__"):
            reject(value, "bytes, str or a path")
        value = PyImport_Import("os").fsencode(value)
    hold(scope, value)
    if isinstance(value, str):
        characters = PyUnicode_AsUTF8AndSize(value, &size)
    else:
        characters, size = PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value)
    room[0] = strlen(characters)
    # NULs at the end hide nothing, and the library pads its own answers with them.
    for position in range(<Py_ssize_t>room[0], size):
        if characters[position]:
            raise ValueError(f"embedded NUL at position {room[0]}")
    return characters


cdef void *reference_to(Type *type, value, Scope *scope) except? NULL:
    cdef Type *target = type.element
    cdef size_t room
    if value is None:
        return NULL
    if target.kind == CG_RECORD:
        return lend(scope, target, value)
    if isinstance(value, Handle) and is_handle_of(target, value):
        return (<Handle>value).storage  # so that a function that destroys it can clear it
    cdef char *copy = allocate(scope, 1, target.size, target.alignment)
    put(target, value, copy, scope, &room)
    return copy


cdef tuple snapshot(Type *element, value):
    """A list's items as they are now: converting one may run code that changes the list."""
    if isinstance(value, (list, tuple)):
        return tuple(value)
    if value is None:
        return ()
    if isinstance(value, (Handle, Struct)):
        return (value,)
    reject(value, f"a list of {name_of(element)}, or None")


cdef inline void *plain_list_in(Type *element, items, Scope *scope, size_t *room) except? NULL:
    """With no snapshot, as long as no item needs Python code to convert it. NULL if one does."""
    cdef Py_ssize_t index, count = len(<list>items)
    if not HAS_GIL or not count or element.kind > CG_HANDLE:
        return NULL
    cdef char *array = allocate(scope, count, element.size, element.alignment)
    for index in range(count):
        if not put_quickly(element, items_of(items)[index], array + index * element.size):
            return NULL
    room[0] = count
    return array


cdef void *list_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef Type *element = type.element
    cdef void *converted = plain_list_in(element, value, scope, room) if PyList_CheckExact(value) else NULL
    if converted:
        return converted
    cdef tuple items = snapshot(element, value)
    cdef size_t ignored, count = len(items)
    room[0] = CG_UNKNOWN if not count and type.flags & CG_OPTIONAL else count
    if not count:
        return NULL
    cdef char *array = allocate(scope, count, element.size, element.alignment)
    cdef char *slot = array
    for item in items:
        if not put_quickly(element, <PyObject *>item, slot):
            put(element, item, slot, scope, &ignored)
            if type.flags & CG_WRITABLE and element.kind == CG_RECORD:
                defer(scope, COPY_BACK, item).source = slot
        slot += element.size
    return array

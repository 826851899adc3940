# A pointer to plain memory, which may be given as an address, a buffer or an array.

cdef Type READ_MEMORY, MEMORY_WITH_GAPS, FILLED
READ_MEMORY.kind, READ_MEMORY.size = CG_MEMORY, sizeof(void *)
MEMORY_WITH_GAPS.kind, MEMORY_WITH_GAPS.size, MEMORY_WITH_GAPS.flags = CG_MEMORY, sizeof(void *), CG_GAPS
FILLED.kind, FILLED.size, FILLED.flags = CG_MEMORY, sizeof(void *), CG_WRITABLE


cdef void *memory_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef Operand *operand
    room[0] = CG_UNKNOWN
    if value is None:
        return NULL
    if isinstance(value, int):
        return address_in(value)
    cdef Traits traits = traits_of(class_pointer(value))
    cdef int flags = traits.flags
    if flags & (IS_HANDLE | IS_FOREIGN_HANDLE):
        value = adopted(value)
        if not (<Handle>value).type.flags & CG_DEVICE and not type.flags & CG_OPAQUE:
            reject(value, "an address, a buffer or None")
        return <void *><uintptr_t>usable_bits(value)
    if flags & HOLDS_ADDRESS:
        operand = new_operand(scope, value, address_held_by(value), CG_ON_EITHER)  # it may own what it points to
        operand.may_be_pageable = True
        return operand.address
    if flags & IS_BYREF:
        return referred_to(type, value, scope, room)
    if is_host_memory(type, value, flags):
        if flags & IS_NUMPY_NUMBER and type.flags & CG_UNREAD:
            reject(value, "an address of 64 bits")
        if type.flags & CG_NO_BUFFER:
            reject(value, "an address, since a buffer's size cannot be checked here")
        return buffer_in(type, value, scope, room)
    operand = read_array(value, traits, scope, True)
    if operand:
        if type.flags & CG_TERMINATED or (type.flags & CG_NO_BUFFER and operand.side == CG_ON_HOST):
            reject(value, "an address or a buffer" if type.flags & CG_TERMINATED else "an address or a device array")
        room[0] = operand.size
        return operand.address
    if not is_whole(value) or flags & IS_ARRAY:
        reject(value, "an address, a buffer or None")
    return address_in(value)


cdef void *referred_to(Type *type, reference, Scope *scope, size_t *room) except? NULL:
    """Convert what `ctypes.byref` gives, which is a value and an offset into it."""
    if not flags_of(reference._obj) & KNOWS_ITS_TYPE or type.flags & (CG_NO_BUFFER | CG_TERMINATED):
        reject(reference, "an address or a buffer")
    ctypes = PyImport_Import("ctypes")
    cdef char *address = <char *>address_in(ctypes.cast(reference, ctypes.c_void_p).value or 0)
    cdef size_t offset = address - <char *>buffer_in(type, reference._obj, scope, room)
    if offset > room[0]:
        raise ValueError(f"its offset, {<Py_ssize_t>offset}, lies outside the {room[0]} bytes that it refers to")
    room[0] -= offset
    scope.operands.address, scope.operands.size = address, room[0]
    return address


cdef bint put_array(value, void **address, Scope *scope, size_t *room) except -1:
    """Write an array's address, or return False if the value is none. With no scope, nothing is kept of it."""
    cdef Operand copy
    cdef Operand *operand = &copy
    if scope:
        operand = read_array(value, traits_of(class_pointer(value)), scope, True)
    elif not peek_at_array(value, &copy):
        operand = NULL
    if operand:
        address[0] = operand.address
    if operand and scope:
        room[0] = operand.size
    return operand != NULL


handed.memory_in, handed.put_array, handed.is_on_device = memory_in, put_array, is_on_device


cdef inline bint is_host_memory(Type *type, value, int flags) except -1:
    if not flags & HAS_BUFFER or flags & IS_CUPY_ARRAY or is_numpy_address(value, flags):
        return False
    if flags & MAY_BE_ON_DEVICE and (type.flags & CG_NO_BUFFER or not exports_buffer(value)):
        return not is_on_device(value)  # then the buffer says what is wrong
    return True


cdef bint exports_buffer(exporter) except -1:
    """CuPy's and JAX's classes have a buffer, which raises for an array that the host cannot read."""
    cdef Py_buffer buffer
    try:
        PyObject_GetBuffer(exporter, &buffer, PyBUF_STRIDES)
    except Exception:
        return False
    PyBuffer_Release(&buffer)
    return True


cdef void *cell_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    """Convert memory that holds a value. Here a c_void_p is such memory itself, as a c_int is."""
    if not flags_of(value) & (IS_TYPED_POINTER | IS_BYREF):
        return buffer_in(type, value, scope, room)
    cdef void *address = memory_in(type, value, scope, room)
    check_address(address)
    return address


cdef void *buffer_in(Type *type, value, Scope *scope, size_t *room) except? NULL:
    cdef Operand *operand = read_buffer(value, scope, type.flags & CG_GAPS != 0)
    cdef char *data = operand.address
    cdef size_t size = operand.size
    if operand.is_read_only and type.flags & CG_WRITABLE:
        raise TypeError(f"expected a writable buffer, and this {value.__class__.__name__} is read-only")
    if size < type.count:
        raise ValueError(f"expected a buffer of at least {type.count} bytes, not of {size}")
    room[0] = size
    # bytes and bytearray have a NUL after their end.
    if type.flags & CG_TERMINATED and not isinstance(value, (bytes, bytearray)) and (not size or data[size - 1]):
        return memcpy(allocate_zeroed(scope, size + 1, 1, 16), data, size)
    return data


cdef object take_filled(Call *call, int index, size_t size, void *pointer):
    """Point to room for `size` bytes: the caller's buffer, or else a new bytes object, which is returned."""
    if not is_given(call, index):
        made = PyBytes_FromStringAndSize(NULL, size)
        write_pointer(pointer, memset(bytes_in(made), 0, size) if size else allocate(call.scope, 1, 1, 1))
        return made
    given = <object>call.arguments[index]
    if isinstance(given, bytes):  # most programs pass `b" " * size`
        call.room[index] = len(<bytes>given)
        # CPython shares the objects of one byte or none among all their users.
        write_pointer(pointer, bytes_in(given) if len(<bytes>given) > 1 else allocate(call.scope, 1, 1, 1))
    else:
        take(call, index, &FILLED, pointer)
        if cg_has_operand(call, index):
            check_argument(call, index, NULL, cg_region(size, CG_OF_BYTES, CG_ON_HOST, True, CG_MAY_BE_NULL, b""))
        # A result's size is easily passed in place of its buffer, and may be far above the first page.
        if size and call.room[index] == CG_UNKNOWN and cg_is_unmapped(read_pointer(pointer)):
            call.scope.converting = index
            refuse_address(read_pointer(pointer))
    require(call, index, size, b"the result")
    return None

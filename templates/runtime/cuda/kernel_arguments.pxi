# A kernel's arguments, as the array of pointers that a launch takes.
#
# The pointers end with a null, which the driver refuses if the kernel has more parameters. After it comes a size tag
# for each argument: its size, or 0 if that is unknown, what kind of number it is, and an array's element.
# kernels.pxi holds those against the kernel later, since a struct's field is converted before its kernel is known.

cdef enum:
    SIZE_BITS = (1 << 24) - 1, IS_WHOLE = 1 << 24, IS_SIGNED = 1 << 25, IS_REAL = 1 << 26
    ELEMENT_SHIFT = 32
    PER_POINTER = 16  # its bytes, with those of its size tag

ctypedef struct Argument:
    uint64_t word  # most arguments fit in this
    uint64_t size_tag

cdef Type POINTER_ARGUMENT
POINTER_ARGUMENT.kind, POINTER_ARGUMENT.flags = CG_MEMORY, CG_OPAQUE | CG_UNREAD


cdef inline uint64_t *size_tags_of(void **pointers, size_t count) noexcept:
    return <uint64_t *>(pointers + count + 1)


cdef inline uint64_t size_tag_of(const Type *type) noexcept:
    return type.size | (IS_REAL if type.kind == CG_REAL else IS_WHOLE) | (IS_SIGNED if type.flags & CG_SIGNED else 0)


cdef void *kernel_arguments_in(Type *type, value, Scope *scope, size_t *listed) except? NULL:
    """Convert any of the four forms. `listed` is told how many there are, unless the caller has packed them."""
    if value is not None and not is_listing(value):
        return pointer_array_in(value, scope)
    values, types = () if value is None else value, None
    if items_in(values) == 2 and is_listing(item_of(values, 0)) and is_listing(item_of(values, 1)):
        values, types = item_of(values, 0), item_of(values, 1)
        if len(values) != len(types):
            raise ValueError(f"there are {len(values)} values but {len(types)} types")
    cdef Py_ssize_t index = 0, count = items_in(values)
    listed[0] = count
    if not count:
        return NULL
    cdef Argument *arguments = <Argument *>allocate(scope, count + 1, sizeof(Argument) + PER_POINTER, sizeof(uint64_t))
    cdef void **pointers = <void **>(arguments + count)
    pointers[count] = NULL
    for index in range(count):
        pointers[index] = try_argument(values, types, index, &arguments[index], scope)
        if pointers[index] == NULL:
            blame_argument(index)
        size_tags_of(pointers, count)[index] = arguments[index].size_tag
    return pointers


cdef extern from *:
    """
    static inline __attribute__((always_inline))
    void *cg_listed_argument(PyObject *, PyObject *, Py_ssize_t, void *, cg_Scope *);
    """
    # With no `except`, since `try` would save the thread's exception for each launch.
    void *try_argument "cg_listed_argument"(object, object, Py_ssize_t, void *, Scope *)


cdef inline void *listed_argument "cg_listed_argument"(
    values, types, Py_ssize_t index, void *argument, Scope *scope
) except NULL:
    ctype = None if types is None else item_of(types, index)
    if ctype is None:
        return self_typed(item_of(values, index), <Argument *>argument, scope)
    return typed(item_of(values, index), ctype, <Argument *>argument, scope)


handed.kernel_arguments_in = kernel_arguments_in


cdef int blame_argument(Py_ssize_t index) except -1:
    try:
        reraise()
    except BaseException as problem:
        explain(problem, f"kernel argument {index}")
        raise


cdef inline bint is_listing(value) noexcept:
    return isinstance(value, (list, tuple))


cdef inline object item_of(list_or_tuple, Py_ssize_t index):
    if index >= items_in(list_or_tuple):
        raise ValueError("the list has shrunk while it was being converted")
    return as_object(item_at(<PyObject *>list_or_tuple, index))


cdef inline void *self_typed(value, Argument *argument, Scope *scope) except NULL:
    """Convert a value that knows its C type. Return where its bytes are: mostly in `argument`."""
    cdef Traits traits = traits_of(class_pointer(value))
    if traits.flags & IS_HANDLE:
        write_bits(&argument.word, (<Handle>value).type.size, usable_bits(<Handle>value))
        argument.size_tag = size_tag_of((<Handle>value).type)
        add_described(scope, <Handle>value)
    elif traits.flags & KNOWS_ITS_TYPE:
        return bytes_of(value, traits, argument, scope)
    elif not put_array_argument(value, traits, argument, scope):
        return other_self_typed(value, traits, argument, scope)
    return &argument.word


cdef inline void *bytes_of(value, Traits traits, Argument *argument, Scope *scope) except NULL:
    """Return the value's own bytes. A field sees what is later written to those, so only a call may take a copy."""
    cdef void *data = &argument.word
    cdef size_t size = traits.value_size
    if traits.place != CG_PLACE_UNKNOWN and not scope.is_lasting:
        write_bits(data, size, read_bits(number_in(<PyObject *>value, traits.place), size, False))
    else:
        buffer = borrow_buffer(scope, value)
        data, size = buffer.buf, traits.scalar.size or buffer.len  # a ctypes value may have been resized
        if traits.flags & IS_NUMBER and size in (1, 2, 4, 8):
            traits.place, traits.value_size = place_of_number(value, data, traits.scalar.size != 0), size
    argument.size_tag = size_tag_of(&traits.scalar) if traits.scalar.size else min(size, <size_t>SIZE_BITS)
    if traits.flags & IS_NUMPY_INTEGER:
        argument.size_tag |= IS_WHOLE | (IS_SIGNED if traits.flags & MAY_BE_NEGATIVE else 0)
    elif traits.flags & IS_NUMPY_NUMBER:
        argument.size_tag |= IS_REAL
    return data


cdef inline bint put_array_argument(value, Traits traits, Argument *argument, Scope *scope) except -1:
    """Write an array's address, or return False if the value is none. It may have any strides."""
    if not traits.flags & NAMES_NO_STREAM and is_host_memory(&POINTER_ARGUMENT, value, traits.flags):
        return False
    cdef Operand *operand = read_array(value, traits, scope, False)
    if operand:
        write_pointer(&argument.word, address_for_kernel(scope.library, operand))
        argument.size_tag = tag_of_array(operand)
    return operand != NULL


cdef inline uint64_t tag_of_array(Operand *operand) noexcept:
    return sizeof(void *) | (<uint64_t>element_of(operand) << ELEMENT_SHIFT if operand.size else 0)


cdef inline void *address_for_kernel(Library *library, Operand *operand) except? NULL:
    """Unlike a copy, a kernel has its own idea of the order, and reads even pageable memory later."""
    operand.order, operand.may_be_pageable = IN_EITHER_ORDER, False
    return on_device(library, operand) if operand.side == CG_ON_HOST and operand.size else operand.address


cdef void *other_self_typed(value, Traits traits, Argument *argument, Scope *scope) except NULL:
    cdef int flags = traits.flags
    argument.word, argument.size_tag = 0, sizeof(void *)
    if value is None:
        return &argument.word
    hold(scope, value)
    if isinstance(value, Struct):
        if (<Struct>value).header.has_used_referents:
            use_referents(scope, value, (<Struct>value).length)
        argument.size_tag = min(size_of_all(value), <size_t>SIZE_BITS)
        return (<Struct>value).data
    if flags & IS_FOREIGN_HANDLE:
        return self_typed(foreign_handle(value), argument, scope)
    if flags & IS_ENUM and isinstance(value, int):
        size = getattr(value, "_size_", sizeof(int))  # any other enum stands for one of C's, which is an int
        if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise OverflowError(f"{value!r} is out of range for a C enum")
        write_bits(&argument.word, size, int(value) & 0xFFFFFFFFFFFFFFFF)
        argument.size_tag = size | IS_WHOLE | (IS_SIGNED if value < 0 else 0)
        return &argument.word
    if flags & HAS_DLPACK and getattr(value, "ndim", None) == 0 and getattr(value.dtype, "names", None):
        return bytes_of(value, traits, argument, scope)  # one struct
    if flags & HAS_DLPACK:  # one with a buffer, such as numpy's
        put_pointer_argument(value, argument, scope)
        return &argument.word
    if flags & IS_OTHER_NUMPY_SCALAR:
        return bytes_of(value.tobytes(), traits, argument, scope)
    if hasattr(value, "getPtr"):  # a handle or struct of cuda.bindings, or another build's struct
        argument.size_tag = 0
        return address_in(value.getPtr())
    if isinstance(value, (int, float, complex)):
        raise TypeError(
            f"the width of a bare {type(value).__name__} is unknown; "
            "wrap it (ctypes.c_int(n), numpy.float32(x)), or pass (values, types)"
        )
    reject(value, "a handle, struct, enum member, ctypes value, numpy scalar or device array")


cdef inline void *typed(value, ctype, Argument *argument, Scope *scope) except NULL:
    """Convert a value to a type of ctypes. Return where its bytes are."""
    cdef Traits wanted = traits_of(<PyObject *>ctype)
    argument.size_tag = size_tag_of(&wanted.scalar)
    if wanted.scalar.size and put_as_it_is(&wanted.scalar, <PyObject *>value, &argument.word):
        return &argument.word
    return other_typed(value, wanted, argument, scope)


cdef void *other_typed(value, Traits wanted, Argument *argument, Scope *scope) except NULL:
    cdef size_t room
    if isinstance(value, wanted.cls):
        return self_typed(value, argument, scope)
    if not wanted.scalar.size:
        if "_ctypes._SimpleCData" not in lineage(wanted.cls):
            reject(value, wanted.cls.__name__)
        return bytes_of(wanted.cls(value), wanted, argument, scope)
    value = adopted(value)
    cdef Traits traits = traits_of(class_pointer(value))
    if traits.flags & IS_HANDLE:
        add_described(scope, <Handle>value)
    if wanted.scalar.kind == CG_MEMORY:
        if isinstance(value, (int, Handle, Struct)) or not put_array_argument(value, traits, argument, scope):
            put_pointer_argument(value, argument, scope)
        return &argument.word
    if traits.scalar.size:  # another of ctypes' numbers
        value = value.value or 0 if traits.flags & HOLDS_ADDRESS else value.value
    elif wanted.scalar.kind == CG_INTEGER and traits.flags & IS_HANDLE:
        value = as_int((<Handle>value).type, usable_bits(value))
    put(&wanted.scalar, value, &argument.word, scope, &room)
    return &argument.word


cdef int put_pointer_argument(value, Argument *argument, Scope *scope) except -1:
    cdef Operand *earlier = scope.operands
    write_pointer(&argument.word, pointer_argument(value, scope))
    if scope.operands != earlier:
        argument.size_tag = tag_of_array(scope.operands)
    return 0


cdef void *pointer_argument(value, Scope *scope) except? NULL:
    """Return what the kernel gets for a value that is typed c_void_p, and is no array."""
    cdef size_t room
    hold(scope, value)
    if isinstance(value, Handle):
        return (<Handle>value).storage if is_at_ptr(value) else <void *><uintptr_t>usable_bits(value)
    if isinstance(value, Struct) and (<Struct>value).header.is_borrowed:
        return (<Struct>value).data
    if is_word(traits_of(class_pointer(value))):
        return address_in(value.value)
    cdef void *host = memory_in(&POINTER_ARGUMENT, value, scope, &room)
    return host if room == CG_UNKNOWN else address_for_kernel(scope.library, scope.operands)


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
    pointee = pointer._type_
    while isinstance(pointee, type) and traits_of(<PyObject *>pointee).flags & IS_ARRAY:
        pointee = pointee._type_
    if not isinstance(pointee, type):
        return False
    cdef Traits traits = traits_of(<PyObject *>pointee)
    return traits.flags & HOLDS_ADDRESS or is_word(traits)


cdef inline bint is_word(Traits traits) noexcept:
    return traits.scalar.kind == CG_INTEGER and traits.scalar.size == sizeof(void *)


cdef void *pointer_array_in(value, Scope *scope) except? NULL:
    """Take a `void *[]` that the caller has packed. A lone argument, its comma forgotten, must not pass for one."""
    cdef size_t room
    cdef Py_buffer *buffer
    cdef void *array
    cdef int flags = flags_of(value)
    expected = "a list of kernel arguments, (values, types), or a void *[]"
    if flags & (IS_HANDLE | IS_FOREIGN_HANDLE) or isinstance(value, Struct):
        reject(value, expected)
    if flags & IS_TYPED_POINTER and not leads_to_addresses(value):
        reject(value, expected)
    if not (isinstance(value, int) or flags & KNOWS_ITS_TYPE) and is_on_device(value):
        reject(value, expected)
    if flags & HAS_DLPACK and not PyObject_CheckBuffer(value):
        reject(value, expected)
    if flags & HOLDS_ADDRESS or not is_host_memory(&READ_MEMORY, value, flags):
        array = memory_in(&READ_MEMORY, value, scope, &room)
        if array:
            check_address(array)
        return array
    buffer = borrow_buffer(scope, value)
    if not is_pointer_array(buffer):
        reject(value, expected)
    if buffer.len and read_pointer(buffer.buf):
        check_address(read_pointer(buffer.buf))
    return buffer.buf

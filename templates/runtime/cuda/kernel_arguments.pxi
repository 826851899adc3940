# A kernel's arguments, as the array of pointers that a launch takes.
#
# The pointers end with a null, which the driver refuses if the kernel has more parameters. After it comes a mark for
# each argument: its size, or 0 if that is unknown, and what kind of number it is.

cdef enum:
    SIZE_BITS = (1 << 24) - 1, WHOLE = 1 << 24, MAY_BE_NEGATIVE = 1 << 25

ctypedef struct Argument:
    uint64_t word  # most arguments fit in this
    uint32_t mark

cdef extern from "_core.h":
    """
    /* Too long for the compiler's taste, but a launch runs it for each argument. */
    static inline __attribute__((always_inline)) uint32_t cg_put_word(PyObject *, PyObject *, uint64_t *);
    """

cdef Type POINTER_ARRAY, POINTER_ARGUMENT
POINTER_ARRAY.kind = POINTER_ARGUMENT.kind = CG_MEMORY
POINTER_ARGUMENT.flags = CG_OPAQUE | CG_UNREAD


cdef inline bint is_sequence(PyObject *value) noexcept:
    return class_at(value) == TUPLE or class_at(value) == LIST


cdef inline uint32_t *marks_of(void **pointers, size_t count) noexcept:
    return <uint32_t *>(pointers + count + 1)


cdef inline uint32_t mark_of(const Type *type) noexcept:
    cdef bint is_whole = type.kind != CG_REAL
    return type.size | (WHOLE if is_whole else 0) | (MAY_BE_NEGATIVE if type.flags & CG_SIGNED else 0)


cdef int take_kernel_arguments(Call *call, int index, Type *type, void *pointer) except -1:
    cdef Given *earlier = call.scope.memory
    call.room[index], call.scope.converting = CG_UNKNOWN, index
    cdef void *arguments = plain_arguments_in(call.arguments[index], call.scope, &call.room[index])
    if arguments == NULL:
        put(type, <object>call.arguments[index], &arguments, call.scope, &call.room[index])
    write_pointer(pointer, arguments)
    return finish_taking(call, index, earlier)


cdef inline void *plain_arguments_in(PyObject *values, Scope *scope, size_t *listed) except? NULL:
    """The usual arguments, which need no buffer and no snapshot of the list. NULL if there is any other."""
    cdef LastHome last_home
    last_home.source = NULL
    cdef PyObject *types = NULL
    cdef PyObject *array_class = NULL  # of the last array
    cdef uint32_t mark
    cdef uint64_t address
    if class_at(values) == INT:
        return <void *><uintptr_t>address if small_int(values, &address) and address >= CG_FIRST_PAGE else NULL
    if not HAS_GIL or not is_sequence(values) or scope.is_lasting:
        return NULL
    cdef size_t count = length_at(values)
    if count == 2 and is_sequence(item_at(values, 0)) and is_sequence(item_at(values, 1)):
        values, types = item_at(values, 0), item_at(values, 1)
        count = length_at(values)
        if count != length_at(types):
            return NULL
    cdef uint64_t *words = <uint64_t *>aligned(scope.next, sizeof(uint64_t))
    cdef void **pointers = <void **>(words + count)
    cdef uint32_t *marks = marks_of(pointers, count)
    if not count or <char *>(marks + count) > scope.end:
        return NULL
    scope.next = <char *>(marks + count)
    for index in range(count):
        item = item_at(values, index)
        mark = 0
        if class_at(item) != array_class:
            mark = put_word(item, item_at(types, index) if types else <PyObject *>None, &words[index])
        if not mark:
            array_class = class_at(item)
            if types or not put_device_array(scope, &last_home, item, &words[index]):
                return NULL
            if length_at(values) != count:  # its class has run code that changed the list
                return NULL
        marks[index] = mark or sizeof(void *)
        pointers[index] = &words[index]
    listed[0], pointers[count] = count, NULL
    return pointers


cdef inline uint32_t put_word "cg_put_word"(PyObject *value, PyObject *ctype, uint64_t *word) noexcept:
    """Its mark, or 0 if it takes more than this."""
    cdef PyObject *cls = class_at(value)
    cdef uint64_t bits
    if ctype == <PyObject *>None:
        if base_at(cls) == <PyObject *>Handle and (<Handle>value).state == ALIVE:
            copy_word(word, (<Handle>value).storage, (<Handle>value).type.size)
            return mark_of((<Handle>value).type)
        ctype = cls
    cdef Traits *traits = slot_for(ctype)
    if traits.cls != ctype:
        return 0
    if cls == INT and small_int(value, &bits) and bits < traits.scalar.int_limit:
        word[0] = bits if PY_LITTLE_ENDIAN else bits << 64 - 8 * traits.scalar.size
    elif cls == ctype and traits.place != CG_PLACE_UNKNOWN:
        copy_word(word, number_in(value, traits.place), traits.value_size)
        return traits.mark | traits.value_size
    elif cls == FLOAT and traits.scalar.kind == CG_REAL:
        wide = float_at(value)
        narrow = <float>wide
        if traits.scalar.size == sizeof(float):
            memcpy(word, &narrow, sizeof(float))
            return 0 if isinf(narrow) else sizeof(float)
        memcpy(word, &wide, sizeof(double))
    else:
        return 0
    return traits.mark | traits.scalar.size


cdef inline void copy_word(uint64_t *word, const void *source, size_t size) noexcept:
    if size == 8:
        memcpy(word, source, 8)
    elif size == 4:
        memcpy(word, source, 4)
    else:
        memcpy(word, source, size)


cdef void *bytes_of(value, Argument *argument, Scope *scope) except NULL:
    """Those of a value that knows its type. The next number of its class then needs no buffer."""
    cdef Py_buffer *buffer = borrow_buffer(scope, value)
    cdef Traits *traits = traits_of(class_pointer(value))
    cdef size_t size = traits.scalar.size or buffer.len  # a ctypes value may have been resized
    if traits.flags & IS_NUMBER and size in (1, 2, 4, 8):
        traits.place, traits.value_size = place_of_number(value, buffer.buf, traits.scalar.size != 0), size
    argument.mark = traits.mark | min(size, <size_t>SIZE_BITS)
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
    if not (value is None or isinstance(value, int) or flags & KNOWS_ITS_TYPE) and is_on_device(value):
        reject(value, expected)
    if flags & HAS_DLPACK and not PyObject_CheckBuffer(value):
        reject(value, expected)
    if flags & HOLDS_ADDRESS or not is_host_memory(&POINTER_ARRAY, value, flags):
        array = memory_in(&POINTER_ARRAY, value, scope, &room)
        if array:
            check_address(array)
        return array
    buffer = borrow_buffer(scope, value)
    if not is_pointer_array(buffer):
        reject(value, expected)
    if buffer.len and read_pointer(buffer.buf):
        check_address(read_pointer(buffer.buf))
    return buffer.buf


cdef void *kernel_arguments_in(Type *type, value, Scope *scope, size_t *listed) except? NULL:
    """`listed` is told how many there are, unless the caller has packed them."""
    cdef tuple values, types = None
    if value is not None and not isinstance(value, (list, tuple)):
        return pointer_array_in(value, scope)
    values = tuple(value or ())
    if len(values) == 2 and isinstance(values[0], (tuple, list)) and isinstance(values[1], (tuple, list)):
        values, types = tuple(values[0]), tuple(values[1])
        if len(values) != len(types):
            raise ValueError(f"there are {len(values)} values but {len(types)} types")
    cdef Py_ssize_t index = 0, count = len(values)
    listed[0] = count
    if not count:
        return NULL
    hold(scope, values)
    cdef Argument *arguments = <Argument *>allocate(scope, count, sizeof(Argument), sizeof(uint64_t))
    cdef void **pointers = <void **>allocate(scope, count + 1, sizeof(void *) + sizeof(uint32_t), sizeof(void *))
    pointers[count] = NULL
    cdef uint32_t *marks = marks_of(pointers, count)
    cdef Packing packing
    packing.library, packing.scope, packing.last_home.source = type.library, scope, NULL
    try:
        for index in range(count):
            if types is None or types[index] is None:
                pointers[index] = self_typed(&packing, values[index], &arguments[index])
            else:
                pointers[index] = typed(&packing, values[index], types[index], &arguments[index])
            marks[index] = arguments[index].mark
    except BaseException as problem:
        explain(problem, f"kernel argument {index}")
        raise
    return pointers


ctypedef struct Packing:
    Library *library
    Scope *scope
    LastHome last_home


cdef inline void *self_typed(Packing *packing, value, Argument *argument) except NULL:
    if isinstance(value, Handle):
        write_bits(&argument.word, (<Handle>value).type.size, usable_bits(value))
        argument.mark = mark_of((<Handle>value).type)
        return &argument.word
    cdef Traits *traits = traits_of(class_pointer(value))
    if not traits.flags & KNOWS_ITS_TYPE:
        return &argument.word if put_array(packing, value, argument) else other_self_typed(packing, value, argument)
    # A field must see what is later written to the value, so only a call takes a copy.
    argument.mark = 0 if packing.scope.is_lasting else put_word(<PyObject *>value, <PyObject *>None, &argument.word)
    return &argument.word if argument.mark else bytes_of(value, argument, packing.scope)


cdef bint put_array(Packing *packing, value, Argument *argument) except -1:
    """False if it is none. Only its address counts, so it may be strided."""
    cdef int flags = flags_of(value)
    argument.mark = sizeof(void *)
    if put_device_array(packing.scope, &packing.last_home, <PyObject *>value, &argument.word):
        return True
    if not flags & NAMES_NO_STREAM and PyObject_CheckBuffer(value) and is_host_memory(&POINTER_ARGUMENT, value, flags):
        return False
    array = array_of(value, packing.scope, True)
    if array is None:
        return False
    hold_memory(packing.scope, array)
    write_pointer(&argument.word, address_for_kernel(packing.library, array))
    return True


cdef void *address_for_kernel(Library *library, Held held) except? NULL:
    """Unlike a copy, a kernel has its own idea of the order, and reads even pageable memory later."""
    held.order, held.may_be_pageable = IN_EITHER_ORDER, False
    return on_device(library, held) if held.side == CG_ON_HOST and held.size else held.address


cdef void *other_self_typed(Packing *packing, value, Argument *argument) except NULL:
    cdef int flags = flags_of(value)
    if value is None:
        argument.word = 0
        return &argument.word
    if isinstance(value, Struct):
        if (<Struct>value).header.has_memory:
            hold_memory_of_fields(packing.scope, value, (<Struct>value).length)
        argument.mark = min(size_of_all(value), <size_t>SIZE_BITS)
        return (<Struct>value).data
    if flags & IS_FOREIGN_HANDLE:
        return self_typed(packing, foreign_handle(value), argument)
    if flags & IS_ENUM and isinstance(value, int):
        size = getattr(value, "_size_", sizeof(int))  # any other enum stands for one of C's, which is an int
        if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise OverflowError(f"{value!r} is out of range for a C enum")
        write_bits(&argument.word, size, int(value) & 0xFFFFFFFFFFFFFFFF)
        argument.mark = size | WHOLE | (MAY_BE_NEGATIVE if value < 0 else 0)
        return &argument.word
    if flags & HAS_DLPACK and getattr(value, "ndim", None) == 0 and getattr(value.dtype, "names", None):
        return bytes_of(value, argument, packing.scope)  # one struct
    if flags & HAS_DLPACK:  # one with a buffer, such as numpy's
        write_pointer(&argument.word, pointer_argument(packing, value))
        return &argument.word
    if flags & IS_OTHER_NUMPY_SCALAR:
        return bytes_of(value.tobytes(), argument, packing.scope)
    if hasattr(value, "getPtr"):  # a handle or struct of cuda.bindings, or another build's struct
        argument.mark = 0
        return address_in(value.getPtr())
    if isinstance(value, (int, float, complex)):
        raise TypeError(
            f"the width of a bare {type(value).__name__} is unknown; "
            "wrap it (ctypes.c_int(n), numpy.float32(x)), or pass (values, types)"
        )
    reject(value, "a handle, struct, enum member, ctypes value, numpy scalar or device array")


cdef inline void *typed(Packing *packing, value, ctype, Argument *argument) except NULL:
    cdef Type *scalar = &traits_of(<PyObject *>ctype).scalar
    # An instance is not copied, since a field must see what is later written to it.
    if class_pointer(value) != <PyObject *>ctype:
        argument.mark = put_word(<PyObject *>value, <PyObject *>ctype, &argument.word)
        if argument.mark:
            return &argument.word
    return other_typed(packing, value, ctype, scalar[0], argument)


cdef void *other_typed(Packing *packing, value, ctype, Type scalar, Argument *argument) except NULL:
    cdef size_t room
    if isinstance(value, ctype):
        return self_typed(packing, value, argument)
    if not scalar.size:
        if "_ctypes._SimpleCData" not in lineage(ctype):
            reject(value, ctype.__name__)
        return bytes_of(ctype(value), argument, packing.scope)
    value = adopted(value)
    if scalar.kind == CG_MEMORY:
        if isinstance(value, (int, Handle, Struct)) or not put_array(packing, value, argument):
            write_pointer(&argument.word, pointer_argument(packing, value))
            argument.mark = mark_of(&scalar)
        return &argument.word
    if traits_of(class_pointer(value)).scalar.size:  # another of ctypes' numbers
        value = value.value or 0 if flags_of(value) & HOLDS_ADDRESS else value.value
    elif scalar.kind == CG_INTEGER and isinstance(value, Handle):
        value = as_int((<Handle>value).type, usable_bits(value))
    put(&scalar, value, &argument.word, packing.scope, &room)
    argument.mark = mark_of(&scalar)
    return &argument.word


cdef void *pointer_argument(Packing *packing, value) except? NULL:
    """What the kernel gets for a value that is typed c_void_p, and is no array."""
    cdef size_t room
    if isinstance(value, Handle):
        return (<Handle>value).storage if is_at_ptr(value) else <void *><uintptr_t>usable_bits(value)
    if isinstance(value, Struct) and (<Struct>value).header.is_borrowed:
        return (<Struct>value).data
    if is_word(&traits_of(class_pointer(value)).scalar):
        return address_in(value.value)
    cdef void *host = memory_in(&POINTER_ARGUMENT, value, packing.scope, &room)
    return host if room == CG_UNKNOWN else address_for_kernel(packing.library, <Held>packing.scope.memory.held)

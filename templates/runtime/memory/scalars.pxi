# One value behind a pointer, such as BLAS's `alpha`, which may be on the host or on the device.

cdef enum:
    SCALAR_BYTES = 16  # the size and the alignment of the largest, a complex number of two doubles
    TRUSTED_MICROSECONDS = 10000


cdef inline bint is_python_number(PyObject *value) except -1:
    """Not an integer, which is an address."""
    if class_at(value) == FLOAT or class_at(value) == INT:
        return class_at(value) == FLOAT
    cdef int flags = traits_of(class_at(value)).flags
    if flags & (IS_NUMPY_NUMBER | IS_OTHER_NUMPY_SCALAR):
        return not flags & IS_NUMPY_INTEGER or not is_numpy_address(<object>value, flags)
    return isinstance(<object>value, (float, complex))


cdef inline bint is_misaligned(void *address, int element) noexcept:
    """A library may load a complex number by one instruction."""
    return code_of(element) == DL_COMPLEX and <uintptr_t>address % (bits_in(element) // 8) != 0


cdef int take_scalar(Call *call, int index, const Region *region, void *pointer) except -1:
    cdef char *copy
    check_answer()
    if is_python_number(call.arguments[index]):
        call.scope.converting = index
        write_pointer(pointer, number_as(call.scope, <object>call.arguments[index], region))
        call.scope.converting = -1
    else:
        take_scalar_memory(call, index, &READ_MEMORY, region, pointer)
    cdef void *address = read_pointer(pointer)
    cdef size_t size = bits_in(region.element) // 8
    cdef bint is_one_on_host = region.side == CG_ON_HOST and region.size == 1 and 0 < size <= SCALAR_BYTES and address
    if is_one_on_host and is_misaligned(address, region.element):
        copy = allocate(call.scope, 1, SCALAR_BYTES, SCALAR_BYTES)
        write_pointer(pointer, memcpy(copy, address, size))
    if (region.size == 0 and not region.flags & CG_ANY_SIZE) or (is_one_on_host and is_zero(address, region.element)):
        call.zero_scalars |= <uint64_t>1 << index
    return 0


cdef inline bint is_zero(const void *number, int element) noexcept:
    cdef size_t size = bits_in(element) // 8
    if code_of(element) == DL_COMPLEX:
        return is_zero(number, part_of(element)) and is_zero(<const char *>number + size // 2, part_of(element))
    if size not in (1, 2, 4, 8):
        return False
    cdef uint64_t bits = read_bits(number, size, False)
    return not (bits << 65 - 8 * size if code_of(element) in (DL_FLOAT, DL_BFLOAT) else bits)  # of either sign


cdef int take_scalar_result(Call *call, int index, const Region *region, void *pointer) except -1:
    """Return the element that `load_scalar` must read, or 0 if the caller has given the memory."""
    check_answer()
    if is_given(call, index):
        take_scalar_memory(call, index, &FILLED, region, pointer)
        call.scope.converting = index
        if region.side == CG_ON_HOST and is_misaligned(read_pointer(pointer), region.element):
            raise ValueError(f"the result must be aligned to {bits_in(region.element) // 8} bytes, or be left out")
        call.scope.converting = -1
        return 0
    call.scope.converting = index
    if region.side == CG_ON_DEVICE:
        refuse_side(region, "so it cannot be left out")
    check_number_type(region)
    call.scope.converting = -1
    write_pointer(pointer, allocate_zeroed(call.scope, 1, SCALAR_BYTES, SCALAR_BYTES))
    return region.element


cdef int take_scalar_memory(Call *call, int index, Type *type, const Region *region, void *pointer) except -1:
    value = <object>call.arguments[index]
    call.scope.converting = index
    if class_pointer(value) != INT:
        take(call, index, type, pointer)
    elif not put_as_it_is(type, <PyObject *>value, pointer):
        refuse_int(value)
    call.scope.converting = index
    cdef void *address = read_pointer(pointer)
    cdef Operand *operand = call.operands[index] if cg_has_operand(call, index) else NULL
    if operand and region.side == CG_ON_HOST:
        operand.is_done_on_return = operand.may_be_pageable
    if operand and operand.size != CG_UNKNOWN:
        if region.size and operand.side != region.side and operand.side != CG_ON_EITHER:
            check_scalar_side(call.library, region, address, operand.side, this_one(operand))
        check_argument(call, index, address, region)
    elif region.size and not (address == NULL and region.flags & CG_MAY_BE_NULL):
        check_scalar_address(call.library, value, address, region)
    call.scope.converting = -1
    return 0


cdef int check_scalar_side(Library *library, const Region *region, void *address, int side, str given) except -1:
    if region.side == CG_ON_HOST and side == CG_ON_DEVICE and kind_of_memory(library, address) != CG_ON_BOTH:
        refuse_side(region, f"{given} is on a device")
    if region.side == CG_ON_DEVICE and side == CG_ON_HOST and address_for_device(library, address) == NULL:
        refuse_side(region, f"{given} is on the host")
    return 0


cdef int refuse_side(const Region *region, str given) except -1:
    side = "host" if region.side == CG_ON_HOST else "device"
    cause = f", as the pointer mode is {side.upper()}" if region.flags & CG_SIDE_VARIES else ""
    raise TypeError(f"it must be in {side} memory{cause}, and {given}")


cdef int refuse_int(value) except -1:
    fault = f"an int is an address, and there is no memory at address {value:d}"
    raise ValueError(f"{fault}; for the number, write {value:d}.0")


cdef int check_scalar_address(Library *library, value, void *address, const Region *region) except -1:
    """The wrong side crashes the process or the GPU, and so does a number that was meant as a value.

    To ask the system and the driver takes a third as long as a launch, so a page that passes is trusted for a moment.
    """
    cdef uintptr_t page = <uintptr_t>address // CG_FIRST_PAGE
    cdef PassedPage *passed = &state.passed_pages[page % PASSED_PAGES]
    cdef int64_t now = cg_coarse_microseconds()
    if passed.page == page and passed.side == region.side and now < passed.until and not cg_shared.skips_caches:
        return 0
    cdef int kind = -1 if cg_is_null(address) else kind_of_memory(library, address)
    if cg_is_null(address) or (kind not in (CG_DEVICE_ONLY, CG_ON_BOTH) and cg_is_unmapped(address)):
        if isinstance(value, int):
            refuse_int(value)
        refuse_address(address)
    if kind in (CG_DEVICE_ONLY, CG_PAGEABLE):
        side = CG_ON_HOST if kind == CG_PAGEABLE else CG_ON_DEVICE
        check_scalar_side(library, region, address, side, "this address")
    passed[0] = PassedPage(page, region.side, now + TRUSTED_MICROSECONDS)
    return 0


cdef inline int check_number_type(const Region *region) except -1:
    cdef int code = code_of(region.element)
    cdef size_t bits = bits_in(region.element)
    if region.size not in (0, 1):  # with 0, the library does not read it
        raise TypeError(f"expected an array of {region.size} elements")
    if code not in (DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT, DL_COMPLEX) or not 8 <= bits <= 8 * SCALAR_BYTES:
        raise TypeError("expected an array or an address, since the type of the number is not known here")
    return 0


cdef void *number_as(Scope *scope, number, const Region *region) except NULL:
    cdef int code = code_of(region.element)
    cdef size_t size = bits_in(region.element) // 8
    if region.side == CG_ON_DEVICE:
        refuse_side(region, f"this is a {type(number).__name__}; give a device array")
    check_number_type(region)
    cdef char *value = allocate(scope, 1, SCALAR_BYTES, SCALAR_BYTES)
    if code == DL_COMPLEX:
        if not isinstance(number, (complex, float)):
            number = complex(number)
        write_scalar_real(value, DL_FLOAT, size // 2, PyComplex_RealAsDouble(number))
        write_scalar_real(value + size // 2, DL_FLOAT, size // 2, PyComplex_ImagAsDouble(number))
    elif class_pointer(number) != FLOAT and is_complex(number):
        raise TypeError(f"expected a real number, for {element_name(region.element)}, not {number!r}")
    elif code in (DL_INT, DL_UINT):
        write_bits(value, size, whole_scalar(number, region.element))
    else:
        write_scalar_real(value, code, size, PyFloat_AsDouble(number))
    return value


cdef bint is_complex(number) except -1:
    return isinstance(number, complex) or getattr(getattr(number, "dtype", None), "kind", "") == "c"


cdef uint64_t whole_scalar(number, int element) except? 1:
    cdef Type integer
    if not float(number).is_integer():
        raise TypeError(f"expected a whole number, for {element_name(element)}, not {number!r}")
    name = element_name(element).encode()
    integer.name, integer.flags = name, CG_SIGNED if code_of(element) == DL_INT else 0
    return bits_within(&integer, bits_in(element), int(number))


cdef inline int write_scalar_real(void *destination, int code, size_t size, double value) except -1:
    cdef uint16_t half
    if size == sizeof(half) and as_half(value, fraction_bits(code), &half):
        memcpy(destination, &half, size)
    elif not put_float(destination, size, value):
        raise OverflowError(f"{value} is out of range for {element_name(element_for(code, 8 * size))}")
    return 0


cdef inline int fraction_bits(int code) noexcept:
    """Of a number of 16 bits. The other bits are its sign and its exponent."""
    return 7 if code == DL_BFLOAT else 10


cdef bint as_half(double value, int fraction, uint16_t *half) noexcept:
    """Rounded to the nearest, and to even. False if it is too large."""
    cdef int exponent, bias = (1 << 14 - fraction) - 1, infinite = 0x7FFF >> fraction << fraction
    cdef int64_t bits = infinite | (1 << fraction - 1 if isnan(value) else 0)
    if not (isnan(value) or isinf(value)):
        frexp(value, &exponent)
        exponent = max(exponent - 1, 1 - bias) if value else 1 - bias
        bits = (<int64_t>(exponent + bias - 1) << fraction) + <int64_t>rint(ldexp(fabs(value), fraction - exponent))
        if bits >= infinite:
            return False
    half[0] = bits | (0x8000 if copysign(1, value) < 0 else 0)
    return True


cdef double read_scalar_real(const void *source, int code, size_t size) noexcept:
    if size != sizeof(uint16_t):
        return read_real(source, size)
    cdef int bits = read_bits(source, size, False), fraction = fraction_bits(code), bias = (1 << 14 - fraction) - 1
    cdef int exponent = (bits & 0x7FFF) >> fraction, digits = bits & (1 << fraction) - 1
    cdef double value = ldexp(digits | (1 << fraction if exponent else 0), max(exponent, 1) - bias - fraction)
    if exponent == 2 * bias + 1:
        value = NAN if digits else INFINITY
    return -value if bits & 0x8000 else value


cdef object load_scalar(int element, const void *source):
    """Return None for an element of 0."""
    cdef int code = code_of(element)
    cdef size_t size = bits_in(element) // 8
    if code == DL_COMPLEX:
        real = read_scalar_real(source, DL_FLOAT, size // 2)
        return PyComplex_FromDoubles(real, read_scalar_real(<const char *>source + size // 2, DL_FLOAT, size // 2))
    if code == DL_INT:
        return <int64_t>read_bits(source, size, True)
    if code == DL_UINT:
        return read_bits(source, size, False)
    return read_scalar_real(source, code, size) if element else None

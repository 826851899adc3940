# The type of a number in memory, as one int: DLPack's code for its kind, and its bits. See CG_ELEMENT.

cdef enum:
    DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6, DL_BCOMPLEX = 18
    # Our own codes: for numbers in the other byte order; for those of a type that has a name, but not one that we know;
    # and for those that an array's interface can only call void.
    BYTE_SWAPPED = 100, OTHER_TYPE = 101, UNNAMED = 102


cdef inline int element_for(int code, size_t bits) noexcept:
    return (code + 1) << 24 | bits if bits < 1 << 24 else 0


cdef inline int code_of(int element) noexcept:
    """Return -1 if it has none."""
    return (element >> 24) - 1


cdef inline size_t bits_in(int element) noexcept:
    return element & (1 << 24) - 1


cdef dict by_name(const Constant *rows):
    """`rows` end with one that has no name."""
    cdef dict values = {}
    while rows.name:
        values[text(rows.name)], rows = rows.value, rows + 1
    return values


cdef str element_name(int element):
    code, bits = code_of(element), bits_in(element)
    if code < 0:
        return "structs or an unknown type"
    for name, each in by_name(cg_named_elements()).items():
        if each == element:
            return name
    kinds = {DL_INT: "int", DL_UINT: "uint", DL_FLOAT: "float", DL_BFLOAT: "bfloat", DL_COMPLEX: "complex"}
    if code in (BYTE_SWAPPED, OTHER_TYPE, UNNAMED):
        return f"{'byte-swapped' if code == BYTE_SWAPPED else 'other'} numbers of {bits} bits"
    return f"{kinds[code]}{bits}" if code in kinds else "bool" if code == DL_BOOL else f"DLPack's type {code}"


cdef int part_of(int element) noexcept:
    """Return the type of a complex number's two parts, or 0 for any other element."""
    cdef int code = code_of(element)
    if code in (DL_COMPLEX, DL_BCOMPLEX):
        return element_for(DL_FLOAT if code == DL_COMPLEX else DL_BFLOAT, bits_in(element) // 2)
    return element_for(code - CG_PAIRS, bits_in(element) // 2) if code - CG_PAIRS in (DL_INT, DL_UINT) else 0


cdef bint has_letter(int element) noexcept:
    """Tell whether numpy has the type by itself, and so an array's interface can name it."""
    cdef size_t fewest_bits = 64 if code_of(element) == DL_COMPLEX else 8
    return code_of(element) in (DL_INT, DL_UINT, DL_FLOAT, DL_COMPLEX, DL_BOOL) and bits_in(element) >= fewest_bits


cdef inline size_t blocks_in(size_t count, size_t length) noexcept:
    return count // length + (count % length != 0)

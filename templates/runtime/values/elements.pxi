# The type of a number in memory, as one int: DLPack's code for its kind, and its bits. See CG_ELEMENT.

cdef enum:
    DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6
    BYTE_SWAPPED = 100  # our own code, for numbers in the other byte order


cdef inline int element_for(int code, size_t bits) noexcept:
    return (code + 1) << 24 | bits if bits < 1 << 24 else 0


cdef inline int code_of(int element) noexcept:
    """Return -1 if it has none."""
    return (element >> 24) - 1


cdef inline size_t bits_in(int element) noexcept:
    return element & (1 << 24) - 1


cdef str element_name(int element):
    names = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", BYTE_SWAPPED: "byte-swapped numbers of "}
    whole_names = {6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu", 17: "float4_e2m1fn"}
    code, bits = code_of(element), bits_in(element)
    if code in names:
        return f"{names[code]}{bits}{' bits' if code == BYTE_SWAPPED else ''}"
    return "structs or an unknown type" if code < 0 else whole_names.get(code, f"DLPack's type {code}")


cdef inline size_t blocks_in(size_t count, size_t length) noexcept:
    return count // length + (count % length != 0)

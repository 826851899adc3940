# The arguments of a kernel whose declaration is known. Each is converted by its parameter's type, and checked.
#
# package/_c_types.py explains the dict that a Parameter is made from.

cdef enum:
    WHOLE_PARAMETER, REAL_PARAMETER, POINTER_PARAMETER, STRUCT_PARAMETER, ARRAY_PARAMETER, UNKNOWN_PARAMETER

cdef Type POINTED_TO
POINTED_TO.kind, POINTED_TO.size, POINTED_TO.flags = CG_MEMORY, sizeof(void *), CG_GAPS | CG_UNREAD


@cython.final
@cython.freelist(8)
cdef class _Strided:
    """Says that the kernel knows this array's strides."""

    cdef readonly object array

    def __cinit__(self, array, /):
        self.array = (<_Strided>array).array if isinstance(array, _Strided) else array


@cython.final
@cython.internal
cdef class Parameter:
    """Or a field of one, or an element."""

    cdef str name
    cdef dict ctype
    cdef int kind
    cdef size_t offset, size
    cdef Type number  # of an integer or a float that needs no Python code to convert; else its size is 0
    cdef bytes type_name
    cdef Region region  # a number's element; or what a pointer leads to
    cdef size_t alignment  # of what a pointer leads to
    cdef dict pointee  # if that is a struct
    cdef object matching_dtype  # the last structured one that was held against it
    cdef list parts  # a struct's fields, or an array's one element


cdef Parameter parameter_for(str name, size_t offset, dict ctype):
    cdef Parameter made = Parameter.__new__(Parameter)
    made.name, made.ctype, made.offset, made.size = name, ctype, offset, ctype.get("size", 0)
    made.type_name = ctype["name"].encode()
    made.number.name, made.number.kind, made.region.size, made.region.depends_on = made.type_name, CG_BYTES, 1, b""
    made.region.element = element_for(ctype["element"][0], ctype["element"][1]) if "element" in ctype else 0
    cdef int code = -1 if "lanes" in ctype else code_of(made.region.element)
    if "to" in ctype:
        made.kind = POINTER_PARAMETER
        describe_pointee(made, ctype["to"])
    elif code in (DL_INT, DL_UINT, DL_BOOL):
        made.kind = WHOLE_PARAMETER
        made.number.flags = CG_OPAQUE | (CG_SIGNED if code == DL_INT else 0)
        if code != DL_BOOL:
            made.number.kind, made.number.size = CG_INTEGER, made.size
    elif code in (DL_FLOAT, DL_BFLOAT, DL_COMPLEX):
        made.kind = REAL_PARAMETER
        if code == DL_FLOAT and made.size > 2:
            made.number.kind, made.number.size = CG_REAL, made.size
    elif "of" in ctype:
        made.kind, made.parts = ARRAY_PARAMETER, [parameter_for(name, 0, ctype["of"])]
    else:
        made.kind = UNKNOWN_PARAMETER if "is_unknown" in ctype else STRUCT_PARAMETER
        if "fields" in ctype:
            made.parts = [parameter_for(field, at, inner) for field, at, inner in ctype["fields"]]
    return made


cdef int describe_pointee(Parameter pointer, dict pointee) except -1:
    while "of" in pointee:
        pointee = pointee["of"]
    pointer.region.size, pointer.region.flags = 0, CG_ANY_SIZE | CG_NOT_AS_BYTES
    pointer.region.is_written, pointer.alignment = not pointer.ctype["is_const"], 1
    if "to" in pointee:
        pointer.region.element, pointer.alignment = element_for(DL_UINT, 8 * sizeof(void *)), sizeof(void *)
    elif "element" in pointee and pointee["name"] != "char":
        code, bits = pointee["element"]
        pointer.region.element = element_for(code, bits)
        pointer.alignment = pointee.get("alignment", bits // (16 if code == DL_COMPLEX else 8))
        pointer.region.flags |= CG_REAL_OR_COMPLEX if code == DL_FLOAT and pointee.get("lanes") in (2, 4) else 0
    elif ("size" in pointee or pointee.get("is_incomplete")) and pointee["name"] != "char":
        pointer.pointee, pointer.alignment = pointee, least_alignment(pointee)
    return 0


cdef size_t least_alignment(dict ctype) except 0:
    """The compiler does not tell a struct's. It is that of its strictest field, unless the struct is packed."""
    if "of" in ctype:
        return least_alignment(ctype["of"])
    if "element" in ctype or "to" in ctype:
        return ctype.get("alignment", min(ctype["size"], 8))
    if "fields" not in ctype:
        return 1
    alignments = [(at, least_alignment(inner)) for _, at, inner in ctype["fields"]]
    strictest = max([each for _, each in alignments], default=1)
    return 1 if ctype["size"] % strictest or any([at % each for at, each in alignments]) else strictest


cdef inline int put_parameter(Parameter parameter, value, char *destination, Call *call) except -1:
    if parameter.kind == POINTER_PARAMETER:
        write_pointer(destination, checked_address(parameter, value, call))
    elif not (parameter.number.size and put_as_it_is(&parameter.number, <PyObject *>value, destination)):
        put_other_parameter(parameter, value, destination, call)
    return 0


cdef int put_other_parameter(Parameter parameter, value, char *destination, Call *call) except -1:
    if parameter.kind == WHOLE_PARAMETER:
        write_bits(destination, parameter.size, whole_parameter(parameter, value, call.scope))
    elif parameter.kind == REAL_PARAMETER:
        memcpy(destination, number_as(call.scope, plain_number(parameter, value), &parameter.region), parameter.size)
    elif parameter.kind == ARRAY_PARAMETER and (is_listing(value) or flags_of(value) & IS_HOST_ARRAY):
        put_elements(parameter, tuple(value), destination, call)
    elif parameter.kind == STRUCT_PARAMETER and parameter.parts is not None and isinstance(value, (dict, tuple, list)):
        put_fields(parameter, value, destination, call)
    elif parameter.ctype.get("lanes") == 2 and code_of(parameter.region.element) == DL_FLOAT and is_number_for(value):
        put_pair(parameter, value, destination, call.scope)  # cuComplex is a float2
    else:
        put_own_bytes(parameter, value, destination, call.scope)
    return 0


cdef bint is_number_for(value) except -1:
    return isinstance(value, (int, float, complex)) or flags_of(value) & (IS_NUMPY_NUMBER | IS_OTHER_NUMPY_SCALAR)


cdef object plain_number(Parameter parameter, value):
    """Refuse an array of one element, which Python would read as a number by waiting for its GPU."""
    if is_number_for(value):
        return value
    cdef int flags = flags_of(value)
    if flags & IS_NUMBER:  # of ctypes
        return value.value
    if flags & (IS_ARRAY | IS_HANDLE) or not hasattr(value, "__float__"):
        reject(value, f"a number, for {parameter.ctype['name']}")
    return value


cdef uint64_t whole_parameter(Parameter parameter, value, Scope *scope) except? 1:
    cdef Type number = parameter.number
    cdef bint is_bool = code_of(parameter.region.element) == DL_BOOL
    value = adopted(value)
    cdef int flags = flags_of(value)
    if flags & IS_HANDLE and not is_bool and not (<Handle>value).type.flags & CG_OPAQUE:  # such as a texture object
        add_described(scope, value)
        value = as_int((<Handle>value).type, usable_bits(value))
    elif flags & IS_NUMBER and not flags & IS_NUMPY_NUMBER:
        value = value.value
    elif getattr(getattr(value, "dtype", None), "kind", "") == "b" and not flags & IS_ARRAY:
        value = bool(value)
    if flags & IS_ARRAY or isinstance(value, Handle) or not hasattr(value, "__index__"):
        reject(value, f"{'True or False' if is_bool else 'an integer'}, for {parameter.ctype['name']}")
    value = PyNumber_Index(value)
    if value > 0 and "is_enum" in parameter.ctype:  # the compiler does not tell its sign
        number.flags &= ~CG_SIGNED
    return bits_within(&number, 1 if is_bool else 8 * parameter.size, value)


cdef int put_pair(Parameter parameter, number, char *destination, Scope *scope) except -1:
    cdef Region *region = cg_region(1, element_for(DL_COMPLEX, 8 * parameter.size), CG_ON_HOST, False, 0, b"")
    if parameter.size < 8:
        reject(number, f"a pair of numbers, for {parameter.ctype['name']}")
    memcpy(destination, number_as(scope, number, region), parameter.size)
    return 0


cdef int put_elements(Parameter array, tuple values, char *destination, Call *call) except -1:
    cdef Parameter element = array.parts[0]
    cdef Py_ssize_t index = 0
    if len(values) != array.ctype["count"]:
        raise ValueError(f"expected {array.ctype['count']} elements, for {array.ctype['name']}, not {len(values)}")
    try:
        for index in range(len(values)):
            put_parameter(element, values[index], destination + index * element.size, call)
    except BaseException as problem:
        explain(problem, f"element {index}")
        raise
    return 0


cdef int put_fields(Parameter struct_parameter, values, char *destination, Call *call) except -1:
    cdef Parameter field = None
    cdef list fields = struct_parameter.parts
    cdef bint is_by_name = isinstance(values, dict)
    cdef Py_ssize_t index
    if len(values) != len(fields):
        refuse_fields(struct_parameter, values)
    memset(destination, 0, struct_parameter.size)
    for index in range(len(fields)):
        field = <Parameter>fields[index]
        value = values.get(field.name, fields) if is_by_name else item_of(values, index)
        if value is fields:
            refuse_fields(struct_parameter, values)
        try:
            put_parameter(field, value, destination + field.offset, call)
        except BaseException as problem:
            explain(problem, f"field {field.name!r}")
            raise
    return 0


cdef int refuse_fields(Parameter struct_parameter, values) except -1:
    names = [(<Parameter>each).name for each in struct_parameter.parts]
    fields = f"{struct_parameter.ctype['name']} has the fields {', '.join(names) or '(none)'}"
    if not isinstance(values, dict):
        raise TypeError(f"{fields}, but got {len(values)} values")
    faults = [f"{name!r} is unknown" for name in values if name not in names]
    faults += [f"{name!r} is missing" for name in names if name not in values]
    raise TypeError(f"{fields}, and {' and '.join(faults)}")


cdef int put_own_bytes(Parameter parameter, value, char *destination, Scope *scope) except -1:
    """Take a value that knows its C type, as cuLaunchKernel does. For a struct, it must be no number or pointer."""
    cdef Argument argument
    cdef int flags = flags_of(value)
    cdef bint is_struct = isinstance(value, Struct)
    is_struct |= flags & (KNOWS_ITS_TYPE | IS_NUMBER | HOLDS_ADDRESS) == KNOWS_ITS_TYPE
    cdef bint is_small_float = flags & IS_OTHER_NUMPY_SCALAR and "element" in parameter.ctype
    if flags & IS_HOST_ARRAY:
        is_struct = getattr(value, "ndim", 1) == 0 and value.dtype.names is not None
    if parameter.kind != UNKNOWN_PARAMETER and not is_struct and not is_small_float:
        ways = "" if parameter.parts is None else "a list, " if "of" in parameter.ctype else "a dict, a tuple, "
        reject(value, f"{ways}a ctypes or numpy struct of {parameter.size} bytes, for {parameter.ctype['name']}")
    if isinstance(value, (int, float, complex)) and not flags & (IS_ENUM | KNOWS_ITS_TYPE):
        raise TypeError(f"its type is unknown, so wrap the {type(value).__name__}, as in ctypes.c_int(n)")
    cdef void *data = self_typed((<_Strided>value).array if isinstance(value, _Strided) else value, &argument, scope)
    if not argument.size_tag & SIZE_BITS or not fits(data, argument.size_tag, parameter.size):
        given = f"this {type(value).__name__} has {argument.size_tag & SIZE_BITS or 'an unknown number'}"
        raise TypeError(f"it must have {parameter.size} bytes, and {given}")
    if "fields" in parameter.ctype and (difference := difference_from(parameter, parameter.ctype, value)):
        raise TypeError(f"this {type(value).__name__} is not laid out as {parameter.ctype['name']}: {difference}")
    memcpy(destination, data, parameter.size)
    return 0


cdef object difference_from(Parameter parameter, dict struct_type, value):
    """Return in words how the value's structured dtype differs from the struct; None if it does not, or has none."""
    dtype = getattr(value, "dtype", None)
    if dtype is parameter.matching_dtype or not getattr(dtype, "names", None):
        return None
    difference = PyImport_Import(f"{PACKAGE}._kernels.structured").difference(struct_type, dtype)
    parameter.matching_dtype = None if difference else dtype
    return difference


cdef inline void *checked_address(Parameter pointer, value, Call *call) except? NULL:
    cdef Operand *earlier = call.scope.operands
    cdef Subject subject = an_argument(call)
    cdef bint is_strided = class_pointer(value) == <PyObject *>_Strided
    cdef size_t room
    cdef void *address = memory_in(&POINTED_TO, (<_Strided>value).array if is_strided else value, call.scope, &room)
    cdef Operand *operand = call.scope.operands
    if operand == earlier or room == CG_UNKNOWN:
        if address and cg_is_null(address):
            raise TypeError(f"expected an array for {pointer.ctype['name']}, and {value!r} is too small for an address")
        return address
    check_operand(call.library, &pointer.region, operand, &subject)
    if pointer.pointee is not None:
        check_structs(pointer, operand)
    if not operand.order & IN_ROW_ORDER and not is_strided:
        raise ValueError(
            f"it must be in row order with no gaps, and {this_one(operand)} is not. Make it contiguous; or, if the "
            "kernel knows its strides, wrap it in kernels.strided()"
        )
    if <uintptr_t>address & (pointer.alignment - 1) and operand.size:
        needs = f"its address must be a multiple of {pointer.alignment} bytes, for {pointer.ctype['name']}"
        raise ValueError(f"{needs}, and that of {this_one(operand)} is not")
    return address_for_kernel(call.library, operand)


cdef int check_structs(Parameter pointer, Operand *operand) except -1:
    cdef int element = element_of(operand)
    if element in (element_for(DL_INT, 8), element_for(DL_UINT, 8)):
        return 0
    owner = <object>operand.owner
    difference = f"it holds {element_name(element)}" if element else difference_from(pointer, pointer.pointee, owner)
    if difference:
        name = pointer.pointee["name"]
        raise TypeError(f"it must hold bytes or structs like {name}, and {this_one(operand)} does not: {difference}")
    return 0

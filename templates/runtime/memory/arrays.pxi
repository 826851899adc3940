# One reader for each way in which an object tells of its memory. Each adds an operand to the scope.

cdef enum:
    MAX_AXES = 64

cdef dict CODES_BY_LETTER = {"i": DL_INT, "u": DL_UINT, "f": DL_FLOAT, "c": DL_COMPLEX, "b": DL_BOOL}


cdef inline Operand *read_array(value, Traits traits, Scope *scope, bint needs_layout) except? NULL:
    """Return null if the value is no array. Unless `needs_layout`, a reader may skip what takes long to learn."""
    cdef const ExchangeTable *table = table_among(traits.exchange)
    if table:
        return read_by_table(value, table, traits.flags, scope, needs_layout)
    if traits.flags & IS_CUPY_ARRAY:
        return read_cupy_array(value, scope, needs_layout)
    return read_by_python_protocols(value, traits, scope, needs_layout)


cdef inline bint peek_at_array(value, Operand *copy) except -1:
    """Read where an array lies, and keep nothing of it. Return False if the value is none."""
    cdef char[512] stack
    cdef Scope scope
    open_scope(&scope, NULL, stack, sizeof(stack))
    try:
        operand = read_array(value, traits_of(class_pointer(value)), &scope, False)
        if operand:
            copy[0] = operand[0]
    finally:
        close_scope(&scope)
    return operand != NULL


cdef bint is_on_device(value) except -1:
    cdef Operand operand
    if traits_of(class_pointer(value)).exchange and peek_at_array(value, &operand):
        return operand.side != CG_ON_HOST
    return getattr(value, "__cuda_array_interface__", None) is not None or is_on_device_by_dlpack(value) > 0


cdef int is_on_device_by_dlpack(value) except -2:
    """Return -1 if it does not say."""
    tell = getattr(value, "__dlpack_device__", None)
    return -1 if tell is None else tell()[0] in (DL_CUDA, DL_CUDA_MANAGED)


cdef Operand *read_buffer(exporter, Scope *scope, bint takes_gaps) except NULL:
    cdef BufferExport exported = export_of(exporter, PyBUF_STRIDES if takes_gaps else PyBUF_ANY_CONTIGUOUS)
    cdef Py_buffer *buffer = exported.buffer
    cdef Operand *operand = new_operand(scope, exporter, buffer.buf, CG_ON_HOST)
    set_anchor(operand, exported)
    operand.protocol, operand.may_be_pageable = BY_BUFFER, True
    operand.size, operand.is_read_only = buffer.len, buffer.readonly
    if buffer.format == NULL and (dtype := getattr(exporter, "dtype", None)) is not None:
        operand.element = element_in(dtype.str, buffer.itemsize, exporter)
    if (buffer.ndim > 1 or takes_gaps) and buffer.shape:
        shape, strides = <const int64_t *>buffer.shape, <const int64_t *>buffer.strides
        note_layout(operand, buffer.ndim, shape, strides, buffer.itemsize, 1, scope)
    return operand


cdef inline Operand *read_by_table(
    value, const ExchangeTable *table, int flags, Scope *scope, bint needs_layout
) except NULL:
    cdef Operand *operand = new_operand(scope, value, NULL, CG_ON_DEVICE)
    cdef Tensor view
    cdef Ownership ownership
    operand.protocol, operand.table = BY_TABLE, table
    if flags & IS_TORCH_TENSOR and table.view_from:  # a view has no flags, and torch has no read-only tensors
        if table.view_from(<PyObject *>value, &view):
            reraise()
        read_tensor(operand, &view, 0, scope, needs_layout)
    else:
        ownership = Ownership.__new__(Ownership)
        table.owned_from(<PyObject *>value, &ownership.owned)
        set_anchor(operand, ownership)
        read_tensor(operand, &ownership.owned.tensor, ownership.owned.flags, scope, needs_layout)
    return operand


cdef Operand *read_cupy_array(array, Scope *scope, bint needs_layout) except NULL:
    """Its interface takes three times as long as this."""
    memory = array.data
    cdef Operand *operand = new_operand(scope, array, <void *><uintptr_t>memory.ptr, CG_ON_DEVICE)
    operand.protocol, operand.device = BY_CUPY, cg_only_device()
    if operand.device < 0:
        operand.device = memory.device_id
    dtype = array.dtype
    measures = <tuple>state.measures_by_dtype.get(dtype)
    if measures is None:
        measures = state.measures_by_dtype[dtype] = (dtype.itemsize, element_in(dtype.str, dtype.itemsize, array))
    operand.element = measures[1]
    needs_shape = scope.work != CG_DOES_LAUNCH or scope.axes_to_note == CG_OF_EVERY_ARRAY  # a copy, or a batch
    if needs_layout and not needs_shape and getattr(array, "_c_contiguous", False):
        operand.size = array.nbytes
    elif needs_layout:
        read_shape(operand, array.shape, array.strides, measures[0], scope)
    return operand


cdef Operand *read_by_python_protocols(value, Traits traits, Scope *scope, bint needs_layout) except? NULL:
    """Read `__cuda_array_interface__`, and call `__dlpack__` if there is none or it names no stream."""
    needs_interface = needs_layout or not traits.flags & NAMES_NO_STREAM  # DLPack tells all but writability
    interface = getattr(value, "__cuda_array_interface__", None) if needs_interface else None
    if interface is None and not traits.flags & HAS_DLPACK:
        return NULL
    cdef Operand *operand = new_operand(scope, value, NULL, CG_ON_DEVICE)
    if interface is not None:
        read_interface(operand, interface, scope)
    if interface is None or (traits.flags & HAS_DLPACK and "stream" not in interface):
        if interface is not None:
            traits.flags |= NAMES_NO_STREAM
        capsule = export_for(value, scope, interface is not None or not needs_interface, &operand.home)
        is_versioned = read_capsule(operand, capsule, scope)
        # An old capsule cannot say that it is read-only, and JAX has no interface for some types.
        operand.is_read_only |= interface is None and traits.flags & MAY_BE_ON_DEVICE and not is_versioned
    return operand


cdef bint read_capsule(Operand *operand, capsule, Scope *scope) except -1:
    """Return False if it is from before version 1. It is left unconsumed, so that it frees its tensor."""
    cdef Owned *owned = NULL
    cdef const Tensor *tensor
    if PyCapsule_IsValid(capsule, b"dltensor_versioned"):
        owned = <Owned *>PyCapsule_GetPointer(capsule, b"dltensor_versioned")
        if owned.major != 1:
            raise BufferError(f"the array uses DLPack version {owned.major}, and only version 1 is supported")
    tensor = &owned.tensor if owned else <Tensor *>PyCapsule_GetPointer(capsule, b"dltensor")
    set_anchor(operand, capsule)
    read_tensor(operand, tensor, owned.flags if owned else 0, scope, True)
    if operand.may_be_pageable:
        operand.home = NULL
    else:
        operand.protocol = BY_DLPACK
    return owned != NULL


cdef inline int read_tensor(
    Operand *operand, const Tensor *tensor, uint64_t flags, Scope *scope, bint needs_layout
) except -1:
    cdef size_t count = 1, bits = tensor.bits * tensor.lanes
    if tensor.device_type in (DL_CUDA, DL_CUDA_MANAGED):
        operand.side, operand.device = CG_ON_DEVICE if tensor.device_type == DL_CUDA else CG_ON_EITHER, tensor.device_id
    elif tensor.device_type in (DL_CPU, DL_CUDA_HOST):
        operand.side, operand.may_be_pageable = CG_ON_HOST if tensor.device_type == DL_CPU else CG_ON_EITHER, True
    else:
        raise TypeError(f"{this_one(operand)} is on unsupported DLPack device type {tensor.device_type}")
    for axis in range(tensor.ndim):
        count *= tensor.shape[axis]
    if count and tensor.data == NULL:
        raise ValueError(f"{this_one(operand)} has no memory")
    operand.address, operand.element = tensor.data + tensor.byte_offset, element_for(tensor.code, tensor.bits)
    operand.size = count * blocks_in(bits, 8) if flags & DL_IS_PADDED else blocks_in(count * bits, 8)
    operand.is_read_only |= flags & (DL_READ_ONLY | DL_IS_COPIED) != 0
    if needs_layout:
        note_layout(operand, tensor.ndim, tensor.shape, tensor.strides, bits // 8 or 1, bits // 8 or 1, scope)
    return 0


cdef int read_interface(Operand *operand, interface, Scope *scope) except -1:
    address, operand.is_read_only = interface["data"]
    operand.protocol, operand.address = BY_INTERFACE, <char *>address_in(address or 0)
    operand.home = home_by_interface(<object>operand.owner, interface)
    if "shape" not in interface:  # some stand for an address alone
        return 0
    code, strides = interface["typestr"], interface.get("strides")
    cdef int64_t item_size = int(code[2:].partition("[")[0]) * (4 if code[1] == "U" else 1)
    operand.element = element_in(code, item_size, <object>operand.owner)
    return read_shape(operand, tuple(interface["shape"]), None if strides is None else tuple(strides), item_size, scope)


cdef int read_shape(Operand *operand, tuple shape, tuple strides, int64_t item_size, Scope *scope) except -1:
    """`strides` are in bytes, and may be None."""
    cdef int64_t[MAX_AXES] lengths, steps
    cdef int axis, ndim = len(shape)
    if ndim > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} axes, not {ndim}")
    if strides is not None and len(strides) != ndim:
        raise ValueError(f"the strides {strides} do not go with the shape {shape}")
    operand.size = item_size
    for axis in range(ndim):
        lengths[axis] = shape[axis]
        if lengths[axis] < 0 or multiply_overflows(operand.size, lengths[axis], &operand.size):
            raise ValueError(f"{shape} is not a valid shape for an array")
        steps[axis] = 0 if strides is None else strides[axis]
    return note_layout(operand, ndim, lengths, NULL if strides is None else &steps[0], item_size, 1, scope)


cdef int element_in(str type_string, int64_t item_size, array) except -1:
    """The types of ml_dtypes, which CuPy and JAX use, have no letter. Only the array's dtype names them."""
    if type_string[1] in CODES_BY_LETTER and type_string[1:] != "f1":
        is_swapped = type_string[0] == (">" if PY_LITTLE_ENDIAN else "<") and item_size > 1
        return element_for(BYTE_SWAPPED if is_swapped else CODES_BY_LETTER[type_string[1]], 8 * item_size)
    if type_string[0] == "|" or type_string[1] in "mMU":  # structs, plain bytes, times and text
        return 0
    name = getattr(getattr(array, "dtype", None), "name", None)
    if name is None:
        return element_for(UNNAMED, 8 * item_size)
    cdef int element = by_name(cg_named_elements()).get(name, 0)
    return element if bits_in(element) == 8 * <size_t>item_size else element_for(OTHER_TYPE, 8 * item_size)

# The arrays of other packages, by DLPack's C table, by __cuda_array_interface__ or by __dlpack__.

cdef enum:
    LEGACY_STREAM = 1, PER_THREAD_STREAM = 2  # as both protocols and the library number them


@cython.final
@cython.internal
@cython.no_gc_clear
@cython.freelist(8)
cdef class HeldArray:
    cdef object owner
    cdef object capsule  # it is left unconsumed, so that it frees its tensor
    cdef Owned *owned
    cdef char *data
    cdef size_t size  # of its elements, in bytes
    cdef bint is_strided, is_read_only
    cdef int side  # 0 if both sides can read it
    cdef void *stream  # that it may still be written on

    def __dealloc__(self):
        if self.owned and self.owned.deleter:
            self.owned.deleter(self.owned)


cdef HeldArray array_of(value):
    """None if the value is no array."""
    cdef Traits *traits = traits_of(class_pointer(value))
    cdef const ExchangeTable *table = traits.exchange
    cdef bint has_dlpack = traits.flags & HAS_DLPACK
    interface = None if table else getattr(value, "__cuda_array_interface__", None)
    if table == NULL and interface is None and not has_dlpack:
        return None
    cdef HeldArray array = HeldArray.__new__(HeldArray)
    array.owner = value
    if table:
        table.owned_from(<PyObject *>value, &array.owned)
        read_tensor(array, &array.owned.tensor, array.owned.flags)
    elif interface is not None:
        read_interface(array, interface)
    else:
        read_capsule(array, capsule_of(value))
    return array


cdef bint is_on_device(value) except -1:
    if traits_of(class_pointer(value)).exchange:
        return array_of(value).side != CG_ON_HOST
    return getattr(value, "__cuda_array_interface__", None) is not None


cdef int read_capsule(HeldArray array, capsule) except -1:
    cdef Owned *owned
    array.capsule = capsule
    if PyCapsule_IsValid(capsule, b"dltensor_versioned"):
        owned = <Owned *>PyCapsule_GetPointer(capsule, b"dltensor_versioned")
        if owned.major != 1:
            raise BufferError(f"its DLPack is of version {owned.major}, and only version 1 is known")
        read_tensor(array, &owned.tensor, owned.flags)
    else:
        read_tensor(array, <Tensor *>PyCapsule_GetPointer(capsule, b"dltensor"), 0)
    if array.side != CG_ON_HOST:
        array.stream = <void *>LEGACY_STREAM
    return 0


cdef int read_tensor(HeldArray array, const Tensor *tensor, uint64_t flags) except -1:
    cdef size_t count = 1, bits = tensor.bits * tensor.lanes
    cdef int axis
    if tensor.device_type not in (DL_CPU, DL_CUDA, DL_CUDA_HOST, DL_CUDA_MANAGED):
        raise TypeError(f"this {type(array.owner).__name__} is on a device of DLPack's type {tensor.device_type}")
    for axis in range(tensor.ndim):
        count *= tensor.shape[axis]
    if count and tensor.data == NULL:
        raise ValueError(f"this {type(array.owner).__name__} has no memory")
    array.data = tensor.data + tensor.byte_offset
    array.size = count * blocks_in(bits, 8) if flags & DL_IS_PADDED else blocks_in(count * bits, 8)
    array.is_read_only = flags & (DL_READ_ONLY | DL_IS_COPIED)
    array.side = CG_ON_HOST if tensor.device_type == DL_CPU else CG_ON_DEVICE if tensor.device_type == DL_CUDA else 0
    if count and tensor.strides:
        array.is_strided = not is_dense(tensor.ndim, tensor.shape, tensor.strides, 1)
    return 0


cdef bint is_dense(int ndim, const int64_t *shape, const int64_t *strides, int64_t step) noexcept:
    """Whether it is in row order or in column order, with no gaps, as a host buffer must be."""
    cdef int64_t forwards = step, backwards = step
    cdef bint is_by_column = True, is_by_row = True
    cdef int axis, opposite
    for axis in range(ndim):
        opposite = ndim - 1 - axis
        is_by_column &= shape[axis] == 1 or strides[axis] == forwards
        is_by_row &= shape[opposite] == 1 or strides[opposite] == backwards
        forwards *= shape[axis]
        backwards *= shape[opposite]
    return is_by_column or is_by_row


cdef enum:
    MAX_AXES = 64


cdef int read_interface(HeldArray array, interface) except -1:
    cdef int64_t[MAX_AXES] lengths, steps
    address, array.is_read_only = interface["data"]
    array.data, array.side, array.size = <char *>address_in(address or 0), CG_ON_DEVICE, CG_UNKNOWN
    stream = interface.get("stream")
    if stream is not None:
        array.stream = address_in(stream)
    if "shape" not in interface:  # some stand for an address alone
        return 0
    shape, strides, code = interface["shape"], interface.get("strides"), interface["typestr"]
    cdef int64_t item_size = int(code[2:].partition("[")[0]) * (4 if code[1] == "U" else 1)
    cdef int axis, ndim = len(shape)
    if ndim > MAX_AXES:
        raise ValueError(f"an array has at most {MAX_AXES} axes, not {ndim}")
    array.size = item_size
    for axis in range(ndim):
        lengths[axis] = shape[axis]
        if lengths[axis] < 0 or multiply_overflows(array.size, lengths[axis], &array.size):
            raise ValueError(f"no array has the shape {shape}")
        steps[axis] = 0 if strides is None else strides[axis]
    array.is_strided = strides is not None and array.size != 0 and not is_dense(ndim, lengths, steps, item_size)
    return 0


cdef void *hold_array(Scope *scope, HeldArray array, size_t *room) except? NULL:
    if scope.held:
        hold(scope, array)
    else:
        defer(scope, ARRAY, array)
    scope.flags |= CG_HAS_MEMORY | (CG_NAMES_STREAMS if array.stream else 0)
    room[0] = array.size
    return array.data


cdef HeldArray array_given(Call *call, int index):
    """What the call holds for the argument, if that is an array."""
    cdef Cleanup *cleanup = call.scope.cleanups
    if call.scope.held:
        for each in <list>call.scope.held:
            if isinstance(each, HeldArray) and <PyObject *>(<HeldArray>each).owner == call.arguments[index]:
                return each
    while cleanup:
        if cleanup.kind == ARRAY and <PyObject *>(<HeldArray>cleanup.subject).owner == call.arguments[index]:
            return <HeldArray>cleanup.subject
        cleanup = cleanup.next
    return None


cdef int check_array(Call *call, int index, bint is_written, int side) except -1:
    array = array_given(call, index)
    if array is not None:
        call.converting = index
        check_copied(call.library, array, "it", is_written, side)
        call.converting = -1
    return 0


cdef int check_listed_arrays(
    Call *call, int index, const void *addresses, const size_t *sizes, size_t count, bint is_written
) except -1:
    """Each one's cleanup has its slot in the list."""
    cdef Cleanup *cleanup = call.scope.cleanups
    cdef size_t position
    call.converting = index
    while cleanup:
        position = (<uintptr_t>cleanup.source - <uintptr_t>addresses) // sizeof(void *)
        if cleanup.kind == ARRAY and position < count:
            array = <HeldArray>cleanup.subject
            check_copied(call.library, array, f"element {position}", is_written, 0)
            if sizes[position] > array.size:
                raise ValueError(f"element {position} has {array.size} bytes, but its size is {sizes[position]}")
        cleanup = cleanup.next
    call.converting = -1
    return 0


cdef int check_copied(Library *library, HeldArray array, str name, bint is_written, int side) except -1:
    """For an array whose bytes the library reads or writes in a row."""
    if array.is_strided:
        raise ValueError(f"{name} is not contiguous. Copy it first; or, if a pitch describes it, pass its address")
    if is_written and array.is_read_only:
        raise TypeError(f"{name} is written to, and this {type(array.owner).__name__} is read-only")
    if not array.size:
        return 0
    if side == CG_ON_HOST and array.side == CG_ON_DEVICE and kind_of_memory(library, array.data) != CG_ON_BOTH:
        raise TypeError(f"{name} must be in host memory, and this {type(array.owner).__name__} is on a device")
    if side == CG_ON_DEVICE and array.side == CG_ON_HOST:
        on_device(library, array.owner, array.data)
    return 0


cdef int kind_of_memory(Library *library, void *address) noexcept:
    """-1 if that is unknown."""
    if library.memory_kind == NULL:
        return -1
    with nogil:
        return library.memory_kind(address)


cdef void *on_device(Library *library, owner, void *host) except NULL:
    """The address at which the GPU can read this host memory."""
    cdef void *address = NULL
    if library.device_address:
        with nogil:
            address = library.device_address(host)
    if address == NULL:
        raise TypeError(
            f"this {type(owner).__name__} is in host memory that the GPU cannot read; "
            "copy it to the device, or use page-locked or managed memory"
        )
    return address

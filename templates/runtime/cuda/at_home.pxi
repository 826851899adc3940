# The quick way for torch's and CuPy's arrays. On its home stream, an array need be neither waited for nor kept, so a
# launch makes no record of it.

cdef extern from "_core.h":
    """
    /* Too long for the compiler's taste, but a launch runs it for each array. */
    static inline __attribute__((always_inline))
    int cg_put_device_array(cg_Scope *, cg_LastHome *, PyObject *, uint64_t *);
    """


cdef inline bint needs_record(Scope *scope, void *home, int device) except -1:
    if scope.work != CG_DOES_LAUNCH or scope.is_lasting or scope.library.handle == NULL or len(own_captures):
        return True
    settle_stream(scope)
    return home != stream_of(scope) or (is_default(home) and not is_in_primary_context(device))


cdef inline bint view_by_table(Scope *scope, LastHome *last, PyObject *value, Traits *traits, Tensor *tensor) except -1:
    """False if it is not in device memory. `last` is told its home."""
    cdef const ExchangeTable *table = traits.exchange
    if table.view_from(value, tensor):
        PyErr_Clear()  # the slower way will raise it again
        return False
    if tensor.device_type != DL_CUDA or tensor.data == NULL:
        return False
    if last.source != table or last.device != tensor.device_id:
        last.source, last.device, last.stream = table, tensor.device_id, stream_by_table(table, tensor.device_id)
        last.needs_record, last.recent = needs_record(scope, last.stream, last.device), NULL
    return True


cdef void *cupy_address(Scope *scope, LastHome *last, array) except? NULL:
    """`last` is told its home."""
    memory = array.data
    cdef int device = only_device()
    device = device if device >= 0 else memory.device_id
    if last.source != &last_cupy_home or last.device != device:
        last.source, last.device, last.stream = &last_cupy_home, device, stream_by_cupy(array)
        last.needs_record, last.recent = needs_record(scope, last.stream, device), NULL
    return <void *><uintptr_t>memory.ptr


cdef inline bint put_device_array "cg_put_device_array"(
    Scope *scope, LastHome *last, PyObject *value, uint64_t *word
) except -1:
    """For a kernel's argument. False for any other kind of value."""
    cdef Traits *traits = slot_for(class_at(value))
    cdef Tensor tensor
    if traits.cls != class_at(value):
        return False
    if traits.exchange and traits.exchange.view_from:
        if not view_by_table(scope, last, value, traits, &tensor):
            return False
        write_pointer(word, tensor.data + tensor.byte_offset)
    elif traits.flags & IS_CUPY_ARRAY:
        write_pointer(word, cupy_address(scope, last, <object>value))
    else:
        return False
    if last.needs_record:
        hold_kernel_array(scope, last, value, read_pointer(word))
    return True


cdef inline int hold_kernel_array(Scope *scope, LastHome *last, PyObject *value, void *address) except -1:
    if last.recent == NULL:
        last.recent = recent_subjects(scope)
    cdef PyObject *recent = record_among(last.recent, value, address)
    if recent:
        hold_memory(scope, <Held>recent).home = last.stream
        return 0
    held = new_held(<object>value, address, CG_ON_DEVICE)
    if last.source != &last_cupy_home:
        held.table = <const ExchangeTable *>last.source
    held.protocol, held.device, held.stream = BY_TABLE if held.table else BY_CUPY, last.device, last.stream
    hold_memory(scope, held)
    return 0


cdef int take_device_array(Call *call, int index, Type *type, void *pointer) except -1:
    """For a launch's argument that only `check_argument` will look at."""
    cdef PyObject *value = call.arguments[index]
    cdef Traits *traits = slot_for(class_at(value))
    cdef void *address = NULL
    if traits.cls == class_at(value):
        call.scope.converting = index
        if traits.flags & IS_TORCH_TENSOR and traits.exchange and traits.exchange.view_from:
            address = plain_tensor(call, index, traits)
        elif traits.flags & IS_CUPY_ARRAY:
            address = plain_cupy_array(call, index, <object>value)
        call.scope.converting = -1
    if address == NULL or call.last_home.needs_record:
        return take(call, index, type, pointer)
    if only_device() < 0 and not is_in_primary_context(call.last_home.device):  # it may be another device's
        return take(call, index, type, pointer)
    write_pointer(pointer, address)
    call.memory[index] = NULL
    call.has_memory |= <uint64_t>1 << index
    return 0


cdef inline void *plain_tensor(Call *call, int index, Traits *traits) except? NULL:
    """Null if it has gaps, or may be stored with the other sign."""
    cdef Tensor tensor
    cdef size_t count = 1
    if not view_by_table(call.scope, &call.last_home, call.arguments[index], traits, &tensor):
        return NULL
    for axis in range(tensor.ndim):
        count *= tensor.shape[axis]
    if tensor.lanes != 1 or tensor.bits < 8 or (count == 1 and tensor.code > DL_UINT):
        return NULL
    if not order_of(tensor.ndim, tensor.shape, tensor.strides, 1):
        return NULL
    if tensor.code == DL_COMPLEX and (<object>call.arguments[index]).is_conj():
        return NULL
    call.room[index], call.elements[index] = count * (tensor.bits // 8), element_for(tensor.code, tensor.bits)
    return tensor.data + tensor.byte_offset


cdef inline void *plain_cupy_array(Call *call, int index, array) except? NULL:
    """Null if it has gaps. Its `flags` would take as long as all of this."""
    if getattr(array, "_c_contiguous", False) is not True and getattr(array, "_f_contiguous", False) is not True:
        return NULL
    call.elements[index] = measures_of(array.dtype)[1]
    call.room[index] = array.nbytes
    return cupy_address(call.scope, &call.last_home, array)


cdef inline bint is_plainly_enough(Call *call, int index, const Region *region) noexcept:
    """For an array that has no record. If not, it needs the whole check."""
    cdef bint is_bytes = region.element == CG_OF_BYTES
    cdef int64_t each = 1 if is_bytes or region.flags & CG_IN_BYTES else bits_in(region.element) // 8
    if region.size < 0 or each == 0 or not (is_bytes or region.element == call.elements[index]):
        return False
    return <uint64_t>cg_multiply(region.size, each) <= call.room[index] and not PyErr_Occurred()

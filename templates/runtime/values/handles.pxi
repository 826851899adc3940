# Opaque pointers and integer typedefs: one class for each, so that they cannot be mixed up.

cdef Type NO_HANDLE
NO_HANDLE.name, NO_HANDLE.c_names, NO_HANDLE.kind, NO_HANDLE.size = b"Handle", b"", CG_HANDLE, sizeof(uint64_t)
NO_HANDLE.cls = <PyObject *>None

cdef extern from *:
    r"""
    static PyObject *cg_cuda_stream(PyObject *stream, PyObject *unused) {
        return Py_BuildValue("(iN)", 0, PyNumber_Index(stream));
    }

    static PyMethodDef cg_stream_methods[] = {
        {"__cuda_stream__", cg_cuda_stream, METH_NOARGS,
         "__cuda_stream__($self, /)\n--\n\nThe protocol's version, and the stream."},
        {NULL},
    };
    """
    PyMethodDef *STREAM_METHODS "cg_stream_methods"


@cython.freelist(16)
cdef class Handle:
    # The first three are `cg_HandleHead` in _core.h.
    cdef Type *type
    cdef void *storage
    cdef int life  # this and the rest, but `own_storage`, are for lives.pxi
    cdef bint is_tracked
    cdef uint64_t tracked_bits, key
    cdef PyObject *next
    cdef PyObject *previous
    cdef uint64_t own_storage

    def __cinit__(self):
        self.type, self.storage = &NO_HANDLE, &self.own_storage  # a made class sets its own type

    def __dealloc__(self):
        untrack(self)

    def __init__(self, value=None, _ptr=0, *, init_value=None):
        if self.type == &NO_HANDLE:
            raise TypeError("Handle is only a base class")
        if init_value is not None:
            if value is not None:
                raise TypeError("value and init_value mean the same; give only one")
            value = init_value
        cdef uint64_t bits = handle_bits(self.type, value)
        cdef void *address = address_in(_ptr)
        if address and bits:
            raise TypeError("a handle made with _ptr reads its value from that address; give a value or _ptr, not both")
        if is_at_ptr(self):
            raise TypeError("a handle made with _ptr cannot be initialised again")
        set_bits(self, bits)
        if address:
            self.storage = address

    def getPtr(self):
        """getPtr($self, /)\n--\n\nThe address of the handle's storage, which never moves."""
        if self.life == DESTROYED:  # C code may be about to put a new handle there, perhaps with the same address
            set_bits(self, bits_of(self))
        return <uintptr_t>self.storage

    def __int__(self):
        return as_int(self.type, bits_of(self))

    def __index__(self):
        return as_int(self.type, bits_of(self))

    def __eq__(self, other):
        if not isinstance(other, Handle):
            return NotImplemented
        return self.type.cls == (<Handle>other).type.cls and bits_of(self) == bits_of(other)

    def __hash__(self):
        cdef uint64_t bits = bits_of(self)
        return <Py_hash_t>((bits ^ <uintptr_t>self.type.cls) * MIXER >> 16)

    def __repr__(self):
        value = as_int(self.type, bits_of(self))
        return f"<{name_of(self.type)} {hex(value) if self.type.flags & CG_OPAQUE else value}>"

    def __reduce__(self):
        value = self.tracked_bits if is_destroyed(self) else int(self)
        return methodcaller("_with_value", value, is_destroyed(self)), (type(self),), self.__getstate__()

    @classmethod
    def _with_value(cls, value, is_destroyed=False):
        """Make one without a subclass's __init__, whose arguments are unknown."""
        cdef Handle handle = create_handle(cls, (), NULL)
        set_bits(handle, handle_bits(handle.type, value))
        if is_destroyed:
            end_life(handle)
        return handle

    @property
    def _cudagen_handle_(self):
        """What another build needs to take this for a handle of its own. Every version of cudagen reads it."""
        cdef unsigned flags = self.type.flags
        is_signed, is_opaque, is_device = flags & CG_SIGNED != 0, flags & CG_OPAQUE != 0, flags & CG_DEVICE != 0
        return <bytes>self.type.c_names, self.type.size, is_signed, is_opaque, is_device, is_at_ptr(self)

    @property
    def _is_destroyed_(self):
        """For another build, too."""
        return is_destroyed(self)

    def _mark_destroyed_(self):
        """Another build has destroyed it."""
        with cython.critical_section(lock):
            change_lives(self.type.cls, self.key, ALIVE, DESTROYED)


@cython.final
@cython.internal
cdef class ForeignHandle(Handle):
    """Stands for another build's handle while it is converted."""

    cdef Type own_type
    cdef bytes name, c_names


cdef inline object adopted(value):
    return foreign_handle(value) if flags_of(value) & IS_FOREIGN_HANDLE else value


cdef ForeignHandle foreign_handle(value):
    cdef ForeignHandle handle = ForeignHandle.__new__(ForeignHandle)
    cdef Type *type = &handle.own_type
    handle.name = value.__class__.__name__.encode()
    handle.c_names, type.size, is_signed, is_opaque, is_device, is_elsewhere = value._cudagen_handle_
    type.name, type.c_names, type.kind = handle.name, handle.c_names, CG_HANDLE
    type.flags = (CG_SIGNED if is_signed else 0) | (CG_OPAQUE if is_opaque else 0) | (CG_DEVICE if is_device else 0)
    if getattr(value, "_is_destroyed_", False):
        refuse_destroyed(type)
    handle.type, handle.storage = type, address_in(value.getPtr())
    if not is_elsewhere:
        handle.storage = memcpy(&handle.own_storage, handle.storage, type.size)
    return handle


cdef inline bint is_at_ptr(Handle handle) noexcept:
    return handle.storage != &handle.own_storage


cdef inline uint64_t bits_of(Handle handle) noexcept:
    return read_bits(handle.storage, handle.type.size, handle.type.flags & CG_SIGNED)


cdef inline Handle new_handle(cls, Type *type, uint64_t bits):
    cdef Handle handle = <Handle>BLANK_HANDLE(cls, (), NULL)
    handle.type = type
    set_bits(handle, bits)
    return handle


cdef inline object returned_handle "cg_returned_handle"(Type *type, uint64_t bits):
    """Use the handle before last again, if no one else has it. The last one may still be in `cg_pair`'s tuple."""
    cdef PyObject *spare = type.returned[1]
    if MAY_REUSE and spare and references_to(spare) == 1 and class_at(spare) == type.cls:
        (<Handle>spare).storage = &(<Handle>spare).own_storage
        set_bits(<Handle>spare, bits)
    else:
        handle = new_handle(<object>type.cls, type, bits)
        Py_XDECREF(spare)
        spare = Py_NewRef(<PyObject *>handle)
    type.returned[0], type.returned[1] = spare, type.returned[0]
    return as_object(spare)


cdef inline void set_bits(Handle handle, uint64_t bits) noexcept:
    """From here on it stands for a handle that is alive."""
    write_bits(handle.storage, handle.type.size, bits)
    if handle.type.flags & CG_DESTROYABLE:
        begin_life(handle)


cdef object create_handle(cls, arguments, PyObject *keywords):
    cdef Type *type = type_of_class(state.rows_by_class, cls, Handle)
    if type == NULL:
        raise TypeError("Handle is only a base class")
    return new_handle(cls, type, 0)


cdef object call_handle_class(cls, PyObject **arguments, size_t flagged_count, PyObject *names):
    cdef Type *type = type_of_class(state.rows_by_class, cls, Handle)
    cdef Py_ssize_t count = positional_count(flagged_count)
    if names == NULL and count <= 1:
        with cython.critical_section(lock):
            return new_handle(cls, type, handle_bits(type, <object>arguments[0]) if count else 0)
    handle = new_handle(cls, type, 0)
    keywords = {name: <object>arguments[count + i] for i, name in enumerate(<tuple>names if names else ())}
    handle.__init__(*[<object>arguments[i] for i in range(count)], **keywords)
    return handle


cdef Create BLANK_HANDLE = <Create>slot_of(<PyTypeObject *>Handle, Py_tp_new)


cdef inline bint is_handle_of(Type *type, Handle handle) except -1:
    if isinstance(handle, ForeignHandle):
        return not set(text(type.c_names).split()).isdisjoint(text(handle.type.c_names).split())
    return <object>handle.type.cls is class_of(type)


cdef uint64_t handle_bits(Type *type, value, Scope *scope=NULL, size_t *room=NULL) except? 1:
    """With a scope, an array that stands for a device pointer becomes one of its operands."""
    cdef Type *accepted = type
    cdef void *array
    if value is None:
        return 0
    value = adopted(value)
    if isinstance(value, Handle):
        while accepted:
            if is_handle_of(accepted, value):
                return usable_bits(value)
            accepted = accepted.element if accepted.kind == CG_HANDLE else NULL
    elif isinstance(value, int):
        if class_pointer(value) == <PyObject *>TRACKED_INT:
            check_tracked_int(type, value)
        return bits_within(type, 8 * type.size, value)
    else:
        if type.flags & CG_DEVICE and handed.put_array(value, &array, scope, room):
            return <uintptr_t>array
        if type.flags & CG_STREAM and (address := stream_address(value)) is not None:
            return bits_within(type, 8 * type.size, whole_number(type, address))
        if (is_whole(value) or is_quantity(type) and hasattr(value, "is_integer")) and not flags_of(value) & IS_ARRAY:
            return bits_within(type, 8 * type.size, whole_number(type, value))
        if flags_of(value) & HOLDS_ADDRESS:
            return bits_within(type, 8 * type.size, <uintptr_t>address_held_by(value))
    reject(value, f"{name_of(type)}, an int or None")


cdef void *address_in(value) except? NULL:
    return <void *><uintptr_t>bits_within(&ADDRESS, 8 * sizeof(void *), whole_number(&ADDRESS, value))


cdef inline int check_address(const void *address) except -1:
    return refuse_address(address) if cg_is_null(address) else 0


cdef int refuse_address(const void *address) except -1:
    raise ValueError(f"there is no memory at address {<uintptr_t>address}")

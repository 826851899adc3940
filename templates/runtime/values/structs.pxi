# Structs and unions.
#
# A struct and its views share one block of memory, and one dict of what its pointers lead to. None of them
# refers to its parent, so a struct can keep its views without making a cycle.

cdef enum:
    SMALL_STRUCT = 4096

ctypedef struct BlockHeader:
    int pins  # calls that are reading the block now, and one for good if it is read-only
    bint is_read_only
    bint is_borrowed  # the data is at an address that the user gave
    bint has_used_referents  # a field has been given an array, a callback or a handle, which each call must look at
    char *last_slot  # the last look-up in `referents`, which every launch repeats
    PyObject *last_referent


cdef Type NO_STRUCT
NO_STRUCT.name, NO_STRUCT.kind, NO_STRUCT.alignment = b"Struct", CG_STRUCT, 1
cdef BlockHeader NO_BLOCK


@cython.no_gc_clear
@cython.freelist(16)
cdef class Struct:
    cdef char *data
    cdef Type *type
    cdef BlockHeader *header  # the start of `block`
    cdef object notes  # if it is a library's handle: dropping this forgets what was noted at its address
    cdef object block  # bytes that are used as memory with a reference count, and never shown
    cdef size_t length  # how many structs lie at `data`; only a record has other than one
    cdef dict referents  # by the address of the pointer
    cdef list views  # by field

    def __cinit__(self):
        self.type, self.header, self.data = &NO_STRUCT, &NO_BLOCK, <char *>&NO_BLOCK  # a made class sets its own
        self.length = 1

    def __init__(self, *arguments, **fields):
        if self.type == &NO_STRUCT:
            raise TypeError("Struct is only a base class")
        if self.type.flags & CG_MANY:  # `create_array` has taken the size
            arguments = arguments if "size" in fields else arguments[1:]
            fields.pop("size", None)
        if arguments:
            raise TypeError(f"{name_of(self.type)}() takes keywords only")
        if "_ptr" in fields and not is_made_at(self, fields.pop("_ptr")):
            raise TypeError(f"only {name_of(self.type)} itself takes _ptr")
        for name, value in fields.items():
            initialise(self, name, value)

    def getPtr(self):
        """getPtr($self, /)\n--\n\nThe address of the struct, which never moves."""
        return <uintptr_t>self.data

    @classmethod
    def from_bytes(cls, data, /):
        """from_bytes($type, data, /)\n--\n\nA copy of the buffer, which must be of the struct's size."""
        cdef Struct made = create_struct(cls, (), NULL)
        if isinstance(data, Struct) and (<Struct>data).type == made.type:
            return copy_of(cls, data)
        cdef bytes content = PyMemoryView_FromObject(data).tobytes()
        if made.type.flags & CG_MANY or (made.type.flags & CG_NUMPY and len(content) > made.type.size):
            made = new_structs(cls, made.type, len(content) // made.type.size)
        if <size_t>len(content) != size_of_all(made):
            raise ValueError(f"{name_of(made.type)} has {made.type.size} bytes, not {len(content)}")
        memcpy(made.data, bytes_in(content), len(content))
        return made

    def __bytes__(self):
        return PyBytes_FromStringAndSize(self.data, size_of_all(self))

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.data, size_of_all(self), self.header.is_read_only, flags)

    def __eq__(self, other):
        if not isinstance(other, Struct) or (<Struct>other).type != self.type:
            return NotImplemented
        return self.length == (<Struct>other).length and not memcmp(self.data, (<Struct>other).data, size_of_all(self))

    def __copy__(self):
        return with_state(copy_of(type(self), self), self.__getstate__())

    def __deepcopy__(self, memo):
        cdef Struct copy = copy_of(type(self), self)
        with cython.critical_section(lock):
            copy_lists(copy, 0)
        state = self.__getstate__()
        if state is not None:
            memo[id(self)] = copy
            state = PyImport_Import("copy").deepcopy(state, memo)  # that module is the caller, so it is there
        return with_state(copy, state)

    def __reduce__(self):
        if self.type.flags & CG_LOCAL:
            raise TypeError(f"cannot pickle {name_of(self.type)}: it holds pointers into this process")
        return methodcaller("from_bytes", bytes(self)), (type(self),), self.__getstate__()

    def __repr__(self):
        cdef const Field *fields = <const Field *>self.type.rows
        shown = []
        for index in range(self.type.count):
            name = text(fields[index].name)
            if not name.lstrip("_").startswith(("reserved", "pad", "internal_pad")) or self.type.count == 1:
                # In a union, a pointer may be another member's bytes, so none is followed.
                may_be_stale = fields[index].type.kind in (CG_LIST, CG_TEXT)
                if may_be_stale and referent_at(self, self.data + fields[index].offset) is None:
                    shown.append(f"{name}={<uintptr_t>read_pointer(self.data + fields[index].offset):#x}")
                else:
                    shown.append(f"{name}={shown_field(self, name, &fields[index])}")
        return f"{name_of(self.type)}({', '.join(shown)})"


cdef inline size_t size_of_all(Struct owner) noexcept:
    return owner.length * owner.type.size


cdef str shown_field(Struct owner, str name, const Field *field):
    """Without numpy, which is only loaded when it is asked for."""
    cdef char *slot = owner.data + field.offset
    if field.type.kind == CG_ARRAY and field.type.flags & CG_NUMPY:
        return repr(load_list(field.type.element, slot, filled_count(owner, field)))
    if owner.type.flags & CG_MANY:
        return repr(get_field(owner, accessor_named(owner.type, name)))
    return repr(getattr(owner, name))


cdef bint is_made_at(Struct owner, address) except -1:
    """Whether `create_struct` has already taken this `_ptr`."""
    if class_pointer(owner) != owner.type.cls:
        return False
    return owner.data == address_in(address) if owner.header.is_borrowed else address_in(address) == NULL


cdef Struct new_block(cls, Type *type, size_t count):
    """Room for `count` values of any type, each as a new one starts."""
    cdef Struct made = <Struct>BLANK_STRUCT(cls, (), NULL)
    cdef size_t size = sizeof(BlockHeader) + type.alignment + count * type.size
    made.type = type
    made.block = PyBytes_FromStringAndSize(NULL, size)
    made.header = <BlockHeader *>memset(bytes_in(made.block), 0, size)
    made.data = aligned(<char *>(made.header + 1), type.alignment)
    if type.initial:
        for index in range(count):
            memcpy(made.data + index * type.size, type.initial, type.size)
    return made


cdef Struct new_structs(cls, Type *type, size_t count):
    """Even an array of none has the room of one, so that no code that takes it for a struct can overrun."""
    if count > <size_t>PY_SSIZE_T_MAX // 2 // (type.size or 1):
        raise MemoryError
    cdef Struct made = new_block(cls, type, count or 1)
    made.length = count
    return made


cdef object new_struct(Type *type):
    """For a result. As with a handle, the one before last is used again if no one else has it."""
    if not may_linger(type):
        return new_block(class_of(type), defining_row(type), 1)
    cdef PyObject *spare = type.returned[1]
    if spare and is_unused(spare, type):
        made = <Struct>spare
        made.notes = None
        memset(made.data, 0, type.size)
    else:
        made = new_block(class_of(type), defining_row(type), 1)
        spare = type.returned[1]  # the collector may have run other code
        Py_INCREF(made)
        type.returned[1] = <PyObject *>made
        Py_XDECREF(spare)
    type.returned[0], type.returned[1] = type.returned[1], type.returned[0]
    return made


cdef inline bint may_linger(Type *type) noexcept:
    """Whether it does no harm to keep one of these structs after its user has dropped it."""
    return MAY_REUSE and not (type.flags & CG_OWNS or type.initial) and type.size <= SMALL_STRUCT


cdef inline bint is_unused(PyObject *made, Type *type) noexcept:
    """A view holds the block and not the struct, so both counts matter."""
    cdef PyObject *block = <PyObject *>(<Struct>made).block
    return references_to(made) == 1 and references_to(block) == 1 and class_at(made) == type.cls


cdef void *data_of(owner) noexcept:
    return (<Struct>owner).data


cdef Struct view_of(Struct owner, Type *type, char *data):
    cdef Struct view = <Struct>BLANK_STRUCT(class_of(type), (), NULL)
    if type.flags & CG_OWNS and owner.referents is None:
        owner.referents = {}
    view.type, view.data, view.referents = defining_row(type), data, owner.referents
    view.header, view.block = owner.header, owner.block
    return view


cdef Struct borrowed(cls, Type *type, void *address):
    cdef Struct view = new_block(cls, type, 0)
    view.data = <char *>address
    view.header.is_borrowed = True
    return view


cdef object create_struct(cls, arguments, PyObject *keywords):
    cdef Type *type = struct_row(cls)
    if type == NULL:
        raise TypeError("Struct is only a base class")
    cdef void *address = NULL
    if keywords and <PyObject *>cls == type.cls:
        address = address_in((<dict>keywords).get("_ptr", 0))
    return borrowed(cls, type, address) if address else new_block(cls, type, 1)


cdef Create BLANK_STRUCT = <Create>slot_of(<PyTypeObject *>Struct, Py_tp_new)


cdef Type *struct_row(cls) except? NULL:
    """Null for one of the bases."""
    base = RecordArray if issubclass(cls, RecordArray) else Record if issubclass(cls, Record) else Struct
    return type_of_class(state.rows_by_class, cls, base)


cdef object call_struct_class(cls, PyObject **arguments, size_t flagged_count, PyObject *names):
    cdef Type *type = type_of_class(state.rows_by_class, cls, Struct)
    cdef void *address = NULL
    if positional_count(flagged_count):
        raise TypeError(f"{name_of(type)}() takes keywords only")
    if names == NULL:
        return new_block(cls, type, 1)
    cdef Py_ssize_t index, at_address = (<tuple>names).index("_ptr") if "_ptr" in <tuple>names else -1
    if at_address >= 0:
        address = address_in(<object>arguments[at_address])
    cdef Struct made = borrowed(cls, type, address) if address else new_block(cls, type, 1)
    for index in range(len(<tuple>names)):
        if index != at_address:
            initialise(made, (<tuple>names)[index], <object>arguments[index])
    return made


cdef int initialise(Struct owner, name, value) except -1:
    cdef Accessor *accessor = accessor_named(owner.type, name)
    if accessor == NULL:
        raise TypeError(hints.unknown_field(<object>owner.type.cls, name))
    return set_field(owner, <PyObject *>value, accessor)


cdef Referent referent_at(Struct owner, char *slot):
    """None unless the pointer there leads to what the struct keeps; a union's other member may have changed it."""
    cdef BlockHeader *header = owner.header
    if header.last_slot != slot:
        found = None if owner.referents is None else owner.referents.get(<uintptr_t>slot)
        if found is None:
            return None
        header.last_slot, header.last_referent = slot, <PyObject *>found
    return <Referent>header.last_referent if (<Referent>header.last_referent).address == read_pointer(slot) else None


cdef inline int check_writable(Struct owner) except -1:
    if owner.header.is_read_only:
        raise ValueError("this struct is read-only")
    return 0


cdef inline int check_unpinned(Struct owner) except -1:
    if owner.header.pins:
        check_writable(owner)
        raise BufferError("a call in progress is reading this struct; change it afterwards, or use a copy")
    return 0


cdef int point(Struct owner, char *slot, void *address, Referent referent) except -1:
    check_unpinned(owner)
    former = file_referent(owner, slot, address, referent)
    write_pointer(slot, address)
    del former  # only now, since dropping it may run any code
    return 0


cdef object file_referent(Struct owner, char *slot, void *address, Referent referent):
    """Have the struct keep `referent`, or nothing, for the pointer at `slot`. Return what it kept before."""
    owner.header.last_slot = NULL
    former = None if owner.referents is None else owner.referents.pop(<uintptr_t>slot, None)
    if referent is not None:
        referent.address = address
        owner.header.has_used_referents |= referent.memory is not None or referent.handle is not None
        if owner.referents is None:
            owner.referents = {}
        owner.referents[<uintptr_t>slot] = referent
    return former


cdef inline bint lies_within(uintptr_t slot, uintptr_t start, size_t size) noexcept:
    """Whether all of a pointer does. A union's narrow member covers only a part of one."""
    return slot >= start and slot + sizeof(void *) <= start + size


cdef int copy_into(Struct owner, char *destination, Struct source, char *data, size_t size) except -1:
    """Copy the bytes, and with them what their pointers lead to."""
    cdef uintptr_t slot, start = <uintptr_t>data, new_start = <uintptr_t>destination
    cdef dict moved = None
    cdef list former = None
    if source.referents:
        moved = {
            slot - start + new_start: referent
            for slot, referent in source.referents.items()
            if lies_within(slot, start, size)
        }
        if owner.referents is None:
            owner.referents = {}
    check_unpinned(owner)
    if owner.referents:
        former = [owner.referents.pop(slot) for slot in list(owner.referents) if slot - new_start < size]
    memmove(destination, data, size)
    if moved:
        owner.referents.update(moved)
        owner.header.has_used_referents |= source.header.has_used_referents
    owner.header.last_slot = NULL
    del former
    return 0


cdef object with_state(copy, state):
    """Give a subclass's instance its attributes, from what __getstate__ returned."""
    if state is None:
        return copy
    if hasattr(copy, "__setstate__"):
        copy.__setstate__(state)
        return copy
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        copy.__dict__.update(attributes)
    for name, value in slots.items():
        setattr(copy, name, value)
    return copy


cdef Struct copy_of(cls, Struct original):
    cdef Struct copy = new_structs(cls, original.type, original.length)
    with cython.critical_section(lock):
        copy_into(copy, copy.data, original, original.data, size_of_all(original))
    return copy


cdef int copy_lists(Struct owner, int depth) except -1:
    """Give the struct its own copy of each list that it points to."""
    cdef Referent shared, own
    cdef uintptr_t slot
    check_depth(depth)
    for slot in list(owner.referents or ()):
        shared = referent_at(owner, <char *>slot)
        if shared is not None and shared.elements is not None:
            own = new_list(shared.elements.type, shared.room)
            copy_into(own.elements, own.elements.data, shared.elements, shared.elements.data, list_bytes(own))
            copy_lists(own.elements, depth + 1)
            point(owner, <char *>slot, own.elements.data, own)
    return 0


cdef Referent new_list(Type *element, size_t count):
    cdef Referent referent = Referent.__new__(Referent)
    referent.elements, referent.room = new_block(Struct, element, count), count
    return referent


cdef inline size_t list_bytes(Referent referent) noexcept:
    return referent.room * referent.elements.type.size


cdef inline Type *defining_row(Type *type) except NULL:
    """A struct that one module borrows from another has a row in both, and the lender's is that of its instances."""
    return type if type.accessors else struct_row(class_of(type))


cdef inline Struct struct_of(Type *type, value):
    if not isinstance(value, Struct) or ((<Struct>value).type != type and (<Struct>value).type != defining_row(type)):
        reject(value, name_of(type))
    return <Struct>value

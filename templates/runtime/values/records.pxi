# Records: structs that numpy can view, and whose address will do in their place. Some classes are arrays too.
#
# Neither class adds to Struct's layout, so one function makes them all. _records.py has what needs numpy.

cdef int prepare_records() except -1:
    state.records = PyImport_Import(f"{PACKAGE}._records")
    return 0


@cython.no_gc_clear
cdef class Record(Struct):
    @property
    def ptr(self):
        """The address of the struct, which never moves."""
        return <uintptr_t>self.data

    @property
    def _data(self):
        """As NVIDIA's packages read it from their own classes."""
        return table_of(self)

    def __int__(self):
        return <uintptr_t>self.data

    def __setitem__(self, key, value):
        table_of(self)[key] = table_of(value) if isinstance(value, Record) else value

    @classmethod
    def from_ptr(cls, ptr, readonly=False, owner=None):
        """from_ptr($type, /, ptr, readonly=False, owner=None)\n--\n\nA view, which keeps `owner` alive."""
        return records_at(cls, address_in(ptr), 1, readonly, owner)

    @classmethod
    def from_buffer(cls, buffer):
        """from_buffer($type, /, buffer)\n--\n\nA view of the buffer's memory."""
        cdef BufferExport exported = export_of(buffer, PyBUF_ANY_CONTIGUOUS)
        cdef Type *type = record_row(cls)
        cdef size_t size = exported.buffer[0].len, count = size // type.size if type.flags & CG_MANY else 1
        if size != count * type.size:
            raise ValueError(f"{name_of(type)} has {type.size} bytes, and this buffer has {size}")
        return records_at(cls, exported.buffer[0].buf, count, exported.buffer[0].readonly, (buffer, exported))

    @classmethod
    def from_data(cls, data):
        """from_data($type, /, data)\n--\n\nA view of a numpy array that has the struct's dtype."""
        return cls.from_buffer(state.records.bytes_of(data, dtype_of(record_row(cls))))


@cython.no_gc_clear
cdef class RecordArray(Record):
    def __len__(self):
        return self.length

    def __iter__(self):
        return map(self.__getitem__, range(self.length))

    def __getitem__(self, key):
        if isinstance(key, str):
            return table_of(self)[key]
        if isinstance(key, list):  # a copy, as numpy gives
            chosen = [self[index] for index in key]
            copies = new_structs(class_of(self.type), defining_row(self.type), len(chosen))
            for index, each in enumerate(chosen):
                copies[index] = each
            return copies
        chosen = range(self.length)[key]
        if isinstance(chosen, int):
            return array_over(self, self.type, self.data + <size_t>chosen * self.type.size, 1)
        if chosen.step != 1:
            raise ValueError("a slice of structs cannot have a step, since the library needs them contiguous")
        return array_over(self, self.type, self.data + <size_t>chosen.start * self.type.size, len(chosen))

    def __setitem__(self, key, value):
        if isinstance(key, int) and isinstance(value, Struct):  # natively, so that its pointers keep their referents
            with cython.critical_section(lock):
                assign(self, self.type, (<Struct>self[key]).data, one_record(self.type, value))
        else:
            Record.__setitem__(self, key, value)

    def __repr__(self):
        return Struct.__repr__(self) if self.length == 1 else f"<{self.length} of {name_of(self.type)}: {list(self)}>"

    @classmethod
    def from_ptr(cls, ptr, size=1, readonly=False, owner=None):
        """from_ptr($type, /, ptr, size=1, readonly=False, owner=None)\n--\n\nA view, which keeps `owner` alive."""
        return records_at(cls, address_in(ptr), count_in(size), readonly, owner)


cdef Type *record_row(cls) except NULL:
    cdef Type *type = struct_row(cls)
    if type == NULL:
        raise TypeError(f"{cls.__name__} is only a base class")
    return type


cdef size_t count_in(size) except? 0:
    count = PyNumber_Index(size)
    if count < 0:
        raise ValueError(f"an array cannot have {count} elements")
    return count


cdef object create_array(cls, arguments, PyObject *keywords):
    given = <dict>keywords if keywords else {}
    # A subclass's __init__ has arguments of its own.
    is_own = <PyObject *>cls == record_row(cls).cls
    cdef size_t count = count_in(arguments[0] if arguments else given.get("size", 1)) if is_own else 1
    cdef void *address = address_in(given.get("_ptr", 0)) if is_own else NULL
    if count != 1 and given.keys() - {"size", "_ptr"}:
        raise TypeError("fields can be given as keywords only for an array of one element")
    return records_at(cls, address, count, False, None) if address else new_structs(cls, record_row(cls), count)


cdef Struct records_at(cls, void *address, size_t count, bint is_read_only, owner):
    if not count:
        return new_structs(cls, record_row(cls), 0)
    check_address(address)
    cdef Struct view = borrowed(cls, record_row(cls), address)
    view.length, view.block = count, (view.block, owner)
    view.header.is_read_only = view.header.pins = is_read_only
    return view


cdef Struct array_over(Struct owner, Type *element, char *data, size_t count):
    if not count:
        return new_structs(class_of(element), defining_row(element), 0)
    cdef Struct view = view_of(owner, element, data)
    view.length = count
    return view


cdef Struct array_of_copies(Type *element, const void *source, size_t count):
    cdef Struct made = new_structs(class_of(element), defining_row(element), count)
    if count:
        memcpy(made.data, source, size_of_all(made))
    return made


cdef object one_record(Type *element, item):
    """An element of a list. An int or a tuple stands for a struct's first fields."""
    if isinstance(item, RecordArray) and (<Struct>item).length != 1:
        reject(item, f"one {name_of(element)}")
    if not isinstance(item, tuple) and (isinstance(item, Struct) or not is_whole(item)):
        return item
    values = item if isinstance(item, tuple) else (item,)
    cdef Struct made = new_struct(element)
    if <size_t>len(values) > made.type.count:
        raise ValueError(f"{name_of(element)} has {made.type.count} fields, not {len(values)}")
    for index, value in enumerate(values):
        set_any_field(made, <PyObject *>value, <const Field *>made.type.rows + <size_t>index)
    return made


cdef void *record_in(Type *pointer, value, Scope *scope, size_t *room) except? NULL:
    """For a pointer to one record, or to an array's."""
    cdef void *address
    if is_whole(value) and not isinstance(value, Struct):
        address = address_in(value)
        if address:
            check_address(address)
        room[0] = CG_UNKNOWN if address else 0
        return address
    if pointer.kind == CG_REFERENCE and class_pointer(value) != pointer.element.cls:
        value = record_within(pointer.element, value)
    cdef Struct owner = struct_of(pointer.element, value)
    if owner.header.is_read_only:
        if pointer.flags & CG_WRITABLE:
            raise TypeError(f"the library may write to this {name_of(owner.type)}, which is read-only")
        owner = copy_of(class_of(owner.type), owner)  # since its version may be filled in
    room[0] = owner.length if owner.type.flags & CG_MANY else 1
    if not room[0] and pointer.kind == CG_REFERENCE:
        raise ValueError("the array is empty")
    handed.use_struct(scope, owner, room[0], 0)
    return owner.data


cdef object record_within(Type *wanted, value):
    """What a column of one stands for. As in C, a record's address is that of its first field too."""
    if isinstance(value, state.records.Column):
        return value[0]
    if not isinstance(value, Record):
        return value
    cdef Struct owner = value
    cdef const Field *first = <const Field *>owner.type.rows
    if not owner.type.count or first.type.kind != CG_STRUCT or class_of(first.type) is not class_of(wanted):
        return value
    if owner.type.flags & CG_MANY and not owner.length:
        raise ValueError("the array is empty")
    return array_over(owner, first.type, owner.data, 1)


cdef object take_array(Call *call, int index, Type *type, void *pointer):
    """The argument as an array that can be returned: itself, if it is one."""
    cdef Referent referent
    value = <object>call.arguments[index]
    call.scope.converting = index
    if not isinstance(value, RecordArray):
        referent = filled_list(type.element, value)
        value = array_over(referent.elements, type.element, referent.elements.data, referent.room)
    write_pointer(pointer, record_in(type, value, call.scope, &call.room[index]))
    call.scope.converting = -1
    return value


cdef object get_column(Struct owner, Accessor *accessor):
    """A field of an array: that of its one element if that is a plain value, and else all of theirs."""
    cdef Type *type = accessor.field.type
    if owner.length != 1 or type.flags & CG_NUMPY and type.kind == CG_ARRAY:
        return table_of(owner)[<object>accessor.name]
    value = get_field(owner, accessor)
    return state.records.Column(value) if type.kind == CG_STRUCT else value


cdef int set_column(Struct owner, PyObject *value, Accessor *accessor) except -1:
    if value and isinstance(<object>value, state.records.Column):
        struct = (<object>value)[0]
        return set_column(owner, <PyObject *>struct, accessor)
    if value == NULL or (owner.length == 1 and not is_for_numpy(accessor.field, <object>value)):
        return set_field(owner, value, accessor)
    Record.__setitem__(owner, <object>accessor.name, <object>value)
    return 0


cdef bint is_for_numpy(const Field *field, value) except -1:
    """An ndarray; or one number for a whole array of them, which numpy repeats."""
    if field.type.kind == CG_ARRAY and field.type.flags & CG_NUMPY and not field.counter.size:
        if isinstance(value, int) or (isinstance(value, (list, tuple)) and len(value) == 1):
            return True
    return getattr(value, "ndim", 0) != 0


cdef object table_of(Struct owner):
    return state.records.table(owner, dtype_of(owner.type), owner.length if owner.type.flags & CG_MANY else 1)


def _table_of(Record record not None):
    return table_of(record)


cdef object dtype_of(Type *type):
    name = text(type.name)
    return state.dtypes.get(name) or state.dtypes.setdefault(name, state.records.dtype(numpy_format(type)))


cdef object numpy_format(Type *type):
    """As numpy.dtype takes it. It has no word for a bit-field."""
    cdef const Field *fields = <const Field *>type.rows
    if type.kind == CG_STRUCT:
        whole = [index for index in range(type.count) if not fields[index].bit_width]
        return {
            "names": [text(fields[<size_t>index].name) for index in whole],
            "formats": [numpy_format(fields[<size_t>index].type) for index in whole],
            "offsets": [fields[<size_t>index].offset for index in whole],
            "itemsize": type.size,
        }
    if type.kind == CG_ARRAY:
        return numpy_format(type.element), (type.count,)
    if type.kind == CG_BYTES:
        return "i1", (type.size,)
    if type.kind == CG_REAL or type.kind == CG_COMPLEX:
        return f"{'f' if type.kind == CG_REAL else 'c'}{type.size}"
    is_c_enum = type.kind == CG_ENUM and type.size == sizeof(int)  # an int, whichever sign the compiler gave it
    is_unsigned = type.kind in (CG_INTEGER, CG_BOOLEAN, CG_ENUM) and not (type.flags & CG_SIGNED or is_c_enum)
    return f"{'u' if is_unsigned else 'i'}{type.size}"

# Reading and writing a struct's fields.

ctypedef struct Accessor:
    const Field *field
    Type *struct_type
    Py_ssize_t index
    PyObject *name

ctypedef struct Accessors:
    AddressMap by_name  # by the address of the interned name. It never changes once it is made
    Accessor *every


cdef inline Accessor *accessor_of_interned(Type *struct_type, PyObject *name) noexcept:
    return <Accessor *>pointer_in(&(<Accessors *>struct_type.accessors).by_name, <uintptr_t>name)


cdef object make_struct_class(bytes name, Type *type):
    cdef const Field *fields = <const Field *>type.rows
    cdef size_t size = sizeof(Accessors) + type.count * sizeof(Accessor) + (type.count + 1) * sizeof(PyGetSetDef)
    cdef Accessors *accessors = <Accessors *>calloc(1, size)
    if accessors == NULL:
        raise MemoryError
    accessors.every, type.accessors = <Accessor *>(accessors + 1), accessors
    cdef PyGetSetDef *getsets = <PyGetSetDef *>(accessors.every + type.count)
    cdef Accessor *accessor
    cdef MapEntry *entry
    for index in range(type.count):
        field_name = PyUnicode_InternFromString(fields[index].name)
        Py_INCREF(field_name)
        accessor = &accessors.every[index]
        accessor[0] = Accessor(&fields[index], type, index, <PyObject *>field_name)
        if entry := claim_entry(&accessors.by_name, <uintptr_t>accessor.name):
            entry.value = accessor
        getsets[index] = PyGetSetDef(
            fields[index].name, <void *>get_field, <void *>set_field, fields[index].doc, accessor
        )
        if type.flags & CG_MANY:
            getsets[index].get, getsets[index].set = <void *>get_column, <void *>set_column
    cdef Slots slots = Slots(<void *>create_array, NULL, NULL, NULL, getsets, NULL)
    if type.flags & CG_MANY:
        return make_class(state.rows_by_class, name, type.doc, type, RecordArray, slots)
    slots.create, slots.get, slots.set = <void *>create_struct, <void *>get_attribute, <void *>set_attribute
    if type.flags & CG_NUMPY:
        return make_class(state.rows_by_class, name, type.doc, type, Record, slots)
    slots.call = <void *>call_struct_class
    return make_class(state.rows_by_class, name, type.doc, type, Struct, slots)


cdef Accessor *accessor_named(Type *struct_type, name) except? NULL:
    cdef Accessor *accessor = accessor_of_interned(struct_type, <PyObject *>name)
    if accessor:
        return accessor
    for index in range(struct_type.count):
        accessor = &(<Accessors *>struct_type.accessors).every[index]
        if <object>accessor.name == name:
            return accessor
    return NULL


cdef inline Accessor *shortcut(PyObject *owner, PyObject *name) noexcept:
    """The way past the interpreter's look-up of the descriptor, which a subclass may have replaced."""
    cdef Accessor *accessor = accessor_of_interned((<Struct>owner).type, name)
    return accessor if accessor and class_at(owner) == accessor.struct_type.cls else NULL


cdef PyObject *get_attribute(PyObject *owner, PyObject *name) except? NULL:
    cdef Accessor *accessor = shortcut(owner, name)
    if accessor == NULL:
        return PyObject_GenericGetAttr(owner, name)
    if HAS_GIL and <PyObject *>(<Struct>owner).views != <PyObject *>None:
        view = item_at(<PyObject *>(<Struct>owner).views, accessor.index)
        if view != <PyObject *>None:
            return Py_NewRef(view)
    value = get_field(<Struct>owner, accessor)
    return Py_NewRef(<PyObject *>value)


cdef int set_attribute(PyObject *owner, PyObject *name, PyObject *value) noexcept:
    cdef Accessor *accessor = shortcut(owner, name)
    if HAS_GIL and accessor and value and set_quickly(owner, value, accessor.field):
        return 0
    return PyObject_GenericSetAttr(owner, name, value)


cdef inline bint is_kept_handle(Type *type) noexcept:
    """Tell whether a field of this type has a referent, by which a call learns that its handle has been destroyed."""
    return type.flags & CG_DESTROYABLE and type.kind == CG_HANDLE and type.size == sizeof(void *)


cdef inline bint set_quickly(PyObject *owner, PyObject *value, const Field *field) noexcept:
    if not is_integer_like(field.type) or field.bit_width or (<Struct>owner).header.pins:
        return False
    if is_kept_handle(field.type):
        return False
    if field.type.flags & CG_DEVICE and <PyObject *>(<Struct>owner).referents != <PyObject *>None:
        return False  # it may have an array to let go of
    return put_as_it_is(field.type, value, (<Struct>owner).data + field.offset)


cdef object get_field(Struct owner, Accessor *accessor):
    cdef const Field *field = accessor.field
    cdef char *slot = owner.data + field.offset
    if owner.type != accessor.struct_type:
        reject(owner, name_of(accessor.struct_type))
    with cython.critical_section(lock):
        if field.type.kind == CG_STRUCT:
            if owner.views is None:
                owner.views = [None] * accessor.struct_type.count
            view = owner.views[accessor.index]
            if view is None:
                view = owner.views[accessor.index] = view_of(owner, field.type, slot)
            return view
        if field.bit_width:
            return get_bit_field(field, slot)
        if field.type.kind == CG_LIST:
            return get_list(owner, field, slot)
        if field.type.kind == CG_ARRAY:
            return array_in(owner, field.type, slot, filled_count(owner, field))
        if field.to_partner:
            return get_callback_field(owner, field, slot)
        if is_kept_handle(field.type) and not field.type.flags & CG_PLAIN:
            referent = referent_at(owner, slot)
            if referent is not None and referent.handle is not None and is_destroyed(referent.handle):
                return referent.handle
        return load_quickly(field.type, slot) if is_integer_like(field.type) else fetch(owner, field.type, slot)


cdef int set_field(Struct owner, PyObject *value, Accessor *accessor) except -1:
    with cython.critical_section(lock):
        if value and owner.type == accessor.struct_type and set_quickly(<PyObject *>owner, value, accessor.field):
            return 0
        return set_any_field(struct_of(accessor.struct_type, owner), value, accessor.field)


cdef int set_any_field(Struct owner, PyObject *value, const Field *field) except -1:
    cdef char *slot = owner.data + field.offset
    try:
        if value == NULL:
            raise TypeError("a field cannot be deleted")
        if field.bit_width:
            set_bit_field(owner, field, slot, <object>value)
        elif field.type.kind == CG_LIST:
            set_list(owner, field, slot, <object>value)
        elif field.type.kind == CG_ARRAY and field.counter.size:
            set_part_of_array(owner, field, slot, <object>value)
        elif field.to_partner:
            set_callback_field(owner, field, slot, <object>value)
        else:
            assign(owner, field.type, slot, <object>value)
    except BaseException as problem:
        explain(problem, f"{name_of(owner.type)}.{text(field.name)}")
        raise
    return 0


cdef object fetch(Struct owner, Type *type, char *slot):
    if type.kind == CG_STRUCT:
        return view_of(owner, type, slot)
    if type.kind == CG_ARRAY:
        return array_in(owner, type, slot, type.count)
    # A record is mostly filled in by the library, which vouches for its text as a user does for a borrowed struct's.
    cdef bint is_vouched_for = owner.header.is_borrowed or owner.type.flags & CG_NUMPY
    if type.kind == CG_TEXT and referent_at(owner, slot) is None and not is_vouched_for:
        return load(type, slot) if has_initial_text(owner, slot) else <uintptr_t>read_pointer(slot)
    return load(type, slot)


cdef bint has_initial_text(Struct owner, char *slot) noexcept:
    cdef const char *initial = <const char *>owner.type.initial
    return initial != NULL and read_pointer(slot) == read_pointer(initial + (slot - owner.data) % owner.type.size)


cdef int assign(Struct owner, Type *type, char *slot, value) except -1:
    """All or nothing: the value is converted apart, since that may fail, or run code that uses the struct."""
    cdef Referent referent = None
    cdef Struct source
    cdef long double[2] converted
    cdef size_t room
    if type.kind == CG_STRUCT:
        source = struct_of(type, value)
        copy_into(owner, slot, source, source.data, type.size)
    elif type.kind == CG_ARRAY:
        referent = filled_list(type.element, as_elements(type, value))
        if referent.room != type.count:
            raise ValueError(f"expected {type.count} elements, not {referent.room}")
        copy_into(owner, slot, referent.elements, referent.elements.data, type.size)
    elif type.kind == CG_BYTES:
        check_writable(owner)
        put_bytes(type, value, slot)
    elif is_kept_handle(type):
        put(type, value, converted, NULL, &room)
        point(owner, slot, read_pointer(converted), referent_of_handle(type, value, <uintptr_t>read_pointer(converted)))
    elif is_number(type) and not type.flags & CG_DEVICE:
        put(type, value, converted, NULL, &room)
        check_unpinned(owner)
        memcpy(slot, converted, type.size)
    else:
        referent = put_to_last(type, value, converted)
        point(owner, slot, read_pointer(converted), referent)
    return 0


cdef Referent filled_list(Type *element, value):
    cdef tuple items = snapshot(element, value)
    cdef Referent referent = new_list(element, len(items))
    cdef Struct source, elements = referent.elements
    cdef char *slot = elements.data
    for item in items:
        if element.flags & CG_MANY:
            item = one_record(element, item)
        if element.kind == CG_STRUCT and not struct_of(element, item).referents:
            memcpy(slot, (<Struct>item).data, element.size)
        else:
            assign(elements, element, slot, item)
        slot += element.size
    return referent


cdef inline size_t filled_count(Struct owner, const Field *array) noexcept:
    return min(value_at(owner.data, array.counter), array.type.count) if array.counter.size else array.type.count


cdef object array_in(Struct owner, Type *type, char *slot, size_t count):
    if type.flags & CG_NUMPY:
        return state.records.numbers_in(owner, numpy_format(type.element), slot - owner.data, count)
    return elements_of(owner, type.element, slot, count)


cdef object as_elements(Type *array, value):
    if array.element.size != 1 or not isinstance(value, (bytes, bytearray)):
        return value
    return list(PyMemoryView_FromObject(value).cast("b" if array.element.flags & CG_SIGNED else "B"))


cdef int set_part_of_array(Struct owner, const Field *field, char *slot, value) except -1:
    cdef Referent referent = filled_list(field.type.element, as_elements(field.type, value))
    if referent.room > field.type.count:
        raise ValueError(f"there is room for {field.type.count} elements, not for {referent.room}")
    copy_into(owner, slot, referent.elements, referent.elements.data, list_bytes(referent))
    write_bits(owner.data + field.counter.offset, field.counter.size, referent.room)
    return 0


cdef object get_list(Struct owner, const Field *field, char *slot):
    cdef Type *element = field.type.element
    cdef Referent referent = referent_at(owner, slot)
    cdef char *address = <char *>read_pointer(slot)
    if referent is not None and referent.elements is not None and referent.elements.type == element:
        return elements_of(referent.elements, element, address, referent.room)
    if address == NULL and field.type.flags & CG_BORROWED:
        return blank_list(element, length_of_list(owner, field))
    if address == NULL:
        return elements_of(owner, element, NULL, 0)
    if not owner.header.is_borrowed:
        return <uintptr_t>address  # no one vouches for it, so it is not followed
    return elements_of(owner, element, address, length_of_list(owner, field))


cdef object blank_list(Type *element, size_t count):
    """What a list reads as before the library has filled it in."""
    if count > CG_MAX_OUTPUT_BYTES // element.size:
        raise ValueError(f"a count of {count} is beyond the limit for an output, {CG_MAX_OUTPUT_BYTES >> 20} MiB")
    cdef Struct elements = new_list(element, count).elements
    return elements_of(elements, element, elements.data, count)


cdef int set_list(Struct owner, const Field *field, char *slot, value) except -1:
    cdef Referent referent = filled_list(field.type.element, value)
    if field.counter.size and (referent.room + field.surplus) >> (8 * field.counter.size - 1):
        raise OverflowError(f"{referent.room} elements are more than its count can hold")
    check_unpinned(owner)
    if field.counter.size:
        write_bits(owner.data + field.counter.offset, field.counter.size, referent.room + field.surplus)
    if not referent.room and field.type.flags & CG_NEVER_NULL:
        referent.elements = new_list(field.type.element, 1).elements
        return point(owner, slot, referent.elements.data, referent)
    return point(owner, slot, referent.elements.data, referent) if referent.room else point(owner, slot, NULL, None)


cdef object get_bit_field(const Field *field, const char *slot):
    cdef uint64_t bits = 0, whole
    cdef unsigned bit, position
    for bit in range(field.bit_width):
        position = field.bit_offset + bit
        bits |= <uint64_t>(slot[position // 8] >> position % 8 & 1) << bit
    if field.type.flags & CG_SIGNED and bits >> (field.bit_width - 1):
        bits |= ~<uint64_t>0 << (field.bit_width - 1)
    write_bits(&whole, field.type.size, bits)
    return load(field.type, &whole)


cdef int set_bit_field(Struct owner, const Field *field, char *slot, value) except -1:
    cdef uint64_t bits = bits_within(field.type, field.bit_width, whole_number(field.type, value))
    cdef unsigned bit, position
    check_unpinned(owner)
    for bit in range(field.bit_width):
        position = field.bit_offset + bit
        slot[position // 8] = slot[position // 8] & ~(1 << position % 8) | (bits >> bit & 1) << position % 8
    return 0


@cython.final
@cython.internal
@cython.no_gc_clear
cdef class ArrayField:
    """Where the elements of an `Elements` lie."""

    cdef Struct owner
    cdef Type *element
    cdef char *data
    cdef size_t length

    def check(self, tuple values not None):
        with cython.critical_section(lock):
            filled_list(self.element, values)

    def write(self, size_t index, value):
        """The result is the element as it then reads."""
        if index >= self.length:
            raise IndexError(index)
        cdef char *slot = self.data + index * self.element.size
        with cython.critical_section(lock):
            assign(self.owner, self.element, slot, value)
            return fetch(self.owner, self.element, slot)


cdef object elements_of(Struct owner, Type *element, char *data, size_t count):
    if element.flags & CG_MANY:
        return array_over(owner, element, data, count)
    cdef ArrayField field = ArrayField.__new__(ArrayField)
    field.owner, field.element, field.data, field.length = owner, element, data, count
    made = Elements([fetch(owner, element, data + index * element.size) for index in range(count)])
    made._field = field
    return made

# How much a struct says there is behind each of its pointers. memory/struct_checks.pxi holds it to that.

cdef enum:
    MAX_LIST_DEPTH = 32


cdef inline uint64_t value_at(const char *data, FieldSpan span) noexcept:
    return read_bits(data + span.offset, span.size, False) if span.size else 0


cdef inline bint is_in_use(const Bound *bound, const char *data) noexcept:
    return not bound.selector.size or value_at(data, bound.selector) == bound.selected_by


cdef size_t needed_by(const Bound *bound, const char *data) except? 0:
    """In elements for a list, and else in bytes. One that is negative or overflows is more than any limit."""
    cdef Region region = bound.region(data + bound.owner_offset).region
    if bound.type.kind == CG_LIST or region.flags & CG_IN_BYTES:
        return region.size
    return cg_divide(cg_add(cg_multiply(region.size, bits_in(region.element)), 7), 8)


cdef size_t length_of_list(Struct owner, const Field *field) except? 0:
    """As the struct's other fields tell it."""
    for row in range(owner.type.bound_count):
        if owner.type.bounds[row].offset == field.offset and owner.type.bounds[row].type == field.type:
            return max(<Py_ssize_t>needed_by(&owner.type.bounds[row], owner.data), 0)
    return 1


cdef inline int check_depth(int depth) except -1:
    if depth > MAX_LIST_DEPTH:
        raise ValueError(f"structs point to one another in a circle, or more than {MAX_LIST_DEPTH} deep")
    return 0


cdef inline bint needs_pin(Struct owner) noexcept:
    return owner.type.bound_count or (
        owner.type.flags & CG_OWNS and owner.referents is not None and len(owner.referents)
    )


cdef char *lend(Scope *scope, Type *type, value) except NULL:
    """Check the struct, and return its data. It cannot be changed while the call lasts."""
    cdef Struct owner = struct_of(type, value)
    if needs_pin(owner):
        handed.use_struct(scope, owner, 1, 0)
    return owner.data


cdef object adopt(filled):
    """Copy the lists that the library pointed the struct to, since it may free them at any later call."""
    cdef Struct owner = <Struct>filled
    cdef const Bound *bound
    cdef Referent referent
    cdef char *slot
    cdef size_t count
    for row in range(owner.type.bound_count):
        bound = &owner.type.bounds[row]
        slot = owner.data + bound.offset
        if bound.type.kind != CG_LIST or not (bound.is_certain and is_in_use(bound, owner.data)):
            continue
        count = needed_by(bound, owner.data)
        is_counted = bound.region(owner.data + bound.owner_offset).region.depends_on[0]
        if not is_counted or count > CG_MAX_OUTPUT_BYTES // bound.type.element.size:
            continue
        if read_pointer(slot) != NULL and referent_at(owner, slot) is None:
            referent = new_list(bound.type.element, count)
            memcpy(referent.elements.data, read_pointer(slot), list_bytes(referent))
            point_while_pinned(owner, slot, referent)
    return filled


cdef int point_while_pinned(Struct owner, char *slot, Referent list_referent) except -1:
    """Like `point`, for the call that pins the struct, while the library is not reading it."""
    write_pointer(slot, list_referent.elements.data)
    file_referent(owner, slot, list_referent.elements.data, list_referent)
    return 0


cdef int adopt_argument(Call *call, int index) except -1:
    owner = struct_given(call, index)
    if owner is not None and not owner.header.is_borrowed:
        adopt(owner)
    return 0

# Before the library reads a struct: is there as much behind each pointer as it says, and is each handle alive?

cdef int use_struct(Scope *scope, value, size_t count, int depth) except -1:
    """Pin and check `count` structs, and make the arrays in their fields operands of the call."""
    cdef Struct owner = <Struct>value
    cdef Type *type = owner.type
    check_depth(depth)
    defer(scope, UNPIN, owner)
    owner.header.pins += 1
    for index in range(count if type.bound_count else 0):
        for row in range(type.bound_count):
            check_bound(scope, owner, &type.bounds[row], owner.data + index * type.size, depth)
    return use_referents(scope, owner, count) if owner.header.has_used_referents else 0


handed.use_struct = use_struct


cdef int use_referents(Scope *scope, Struct owner, size_t count) except -1:
    cdef uintptr_t slot, start = <uintptr_t>owner.data
    cdef size_t position = scope.position
    cdef Referent referent
    for slot, referent in (owner.referents or {}).items():
        if not lies_within(slot, start, count * owner.type.size):
            continue
        scope.position = position + (slot - start) // owner.type.size
        if referent.memory is not None:
            add_held(scope, referent.memory)
        elif referent.handle is not None and referent.address == read_pointer(<void *>slot):
            if has_destroyed_handle(referent):
                raise ValueError(f"a {name_of(referent.handle.type)} in this struct has been destroyed")
            add_described(scope, referent.handle)
    scope.position = position
    return 0


cdef inline Operand *operand_behind(Referent referent) noexcept:
    """Return the buffer or the array that a field points to, or null."""
    if referent is None or referent.memory is None or referent.lists_kernel_arguments or referent.callback is not None:
        return NULL
    return &(<Held>referent.memory[0]).operand


cdef int check_bound(Scope *scope, Struct owner, const Bound *bound, char *data, int depth) except -1:
    if not is_in_use(bound, data) or bound.type.flags & CG_BORROWED:
        return 0
    if bound.type.kind == CG_KERNEL_ARGUMENTS:
        return handed.check_kernel_field(owner, bound, data)
    cdef bint is_list = bound.type.kind in (CG_LIST, CG_ARRAY)
    cdef Referent referent = None if bound.type.kind == CG_ARRAY else referent_at(owner, data + bound.offset)
    cdef size_t room = room_behind(bound, data, referent)
    if room == CG_UNKNOWN and referent is None:
        return 0
    cdef RegionCopy copy = bound.region(data + bound.owner_offset)
    cdef Region *region = cg_region_in(&copy)
    cdef Subject subject = Subject(NULL, <PyObject *>owner, bound, data, -1)
    check_region(bound.type.library, region, NULL if is_list else operand_behind(referent), room, is_list, &subject)
    if referent is None or referent.elements is None:
        return 0
    if bound.sizes.size and referent.elements.referents:
        check_listed_referents(referent.elements, referent_at(owner, data + bound.sizes.offset), region.size, &subject)
    return use_struct(scope, referent.elements, referent.room, depth + 1) if needs_pin(referent.elements) else 0


cdef inline size_t room_behind(const Bound *bound, const char *data, Referent referent) noexcept:
    """Return CG_UNKNOWN where it cannot be checked, as for a bare address."""
    cdef bint is_list = bound.type.kind == CG_LIST
    if referent is not None:
        if referent.elements is not None and referent.elements.type != bound.type.element:  # another member's list
            return list_bytes(referent) // (bound.type.element.size if is_list else 1)
        return referent.room
    if not bound.is_certain or bound.type.kind == CG_HANDLE:
        return CG_UNKNOWN
    if bound.type.kind == CG_ARRAY:
        return bound.type.count
    cdef uintptr_t address = <uintptr_t>read_pointer(data + bound.offset)
    if address:
        return 0 if address < CG_FIRST_PAGE else CG_UNKNOWN
    return 0 if is_list and not bound.type.flags & CG_OPTIONAL else CG_UNKNOWN


cdef int check_listed_referents(Struct addresses, Referent sizes, size_t count, Subject *subject) except -1:
    cdef const Bound *bound = subject.bound
    cdef size_t index
    if sizes is None or sizes.elements is None:
        return 0
    for index in range(min(count, list_bytes(sizes) // sizeof(size_t))):
        operand = operand_behind(referent_at(addresses, addresses.data + index * addresses.type.size))
        if operand:
            subject.position, size = index, (<size_t *>sizes.elements.data)[index]
            check_listed(bound.type.library, operand, size, bound.has_written_elements, subject)
    return 0

# Before the library follows a struct's pointers: is there as much behind each as the struct says?

cdef enum:
    MAX_LIST_DEPTH = 32


cdef inline size_t term(const char *record, Term where, size_t otherwise) noexcept:
    return read_bits(record + where.offset, where.size, False) if where.size else where.constant or otherwise


cdef enum:
    TOO_MUCH = -2  # as a size_t, more than any buffer has and less than CG_UNKNOWN


cdef size_t extent(size_t width, size_t height, size_t pitch, size_t skipped_rows, size_t skipped) noexcept:
    """From the start of a pitched buffer to the last byte that is used."""
    cdef size_t total
    if width == 0 or height == 0:
        return 0
    if (
        add_overflows(skipped_rows, height - 1, &total)
        or multiply_overflows(total, pitch or width, &total)
        or add_overflows(total, skipped, &total)
        or add_overflows(total, width, &total)
    ):
        return <size_t>TOO_MUCH
    return total


cdef size_t volume(
    size_t width, size_t height, size_t depth, size_t pitch, size_t rows, size_t x, size_t y, size_t z
) noexcept:
    """Likewise for slices of `rows` rows each, starting at (x, y, z)."""
    cdef size_t skipped_rows
    if depth == 0 or width == 0 or height == 0:
        return 0
    if (
        add_overflows(z, depth - 1, &skipped_rows)
        or multiply_overflows(skipped_rows, rows or height, &skipped_rows)
        or add_overflows(skipped_rows, y, &skipped_rows)
    ):
        return <size_t>TOO_MUCH
    return extent(width, height, pitch, skipped_rows, x)


cdef inline size_t blocks_in(size_t count, size_t side) noexcept:
    return count // side + (count % side != 0)


cdef size_t needed_by(const Bound *bound, const char *record) except? 0:
    cdef size_t width = term(record, bound.count, 1), unit = term(record, bound.unit, 1), block_side = 1
    if not bound.height.size:
        return span(0, width, unit)
    cdef void *array = <void *>term(record, bound.array, 0)
    if array and bound.type.library.array_element:
        with nogil:
            unit = bound.type.library.array_element(array, &block_side) or 1
    if multiply_overflows(blocks_in(width, block_side), unit, &width):
        return <size_t>TOO_MUCH
    return volume(
        width,
        blocks_in(term(record, bound.height, 1), block_side),
        term(record, bound.depth, 1),
        term(record, bound.pitch, 0),
        term(record, bound.rows, 0),
        term(record, bound.x, 0),
        term(record, bound.y, 0),
        term(record, bound.z, 0),
    )


cdef inline bint is_in_use(const Bound *bound, const char *record) noexcept:
    """A mode that has not been set rules nothing out."""
    cdef bint is_selected = term(record, bound.member.field, bound.member.value) == bound.member.value
    return is_selected and term(record, bound.mode.field, 0) in (0, bound.mode.value)


cdef inline int check_depth(int depth) except -1:
    if depth > MAX_LIST_DEPTH:
        raise ValueError(f"structs point to one another in a circle, or more than {MAX_LIST_DEPTH} deep")
    return 0


cdef inline bint needs_pin(Struct owner) noexcept:
    return owner.type.bound_count or (owner.type.flags & CG_OWNS and owner.targets is not None and len(owner.targets))


cdef char *lend(Scope *scope, Type *type, value) except NULL:
    """The struct's data, checked; it cannot be changed while the call lasts."""
    cdef Struct owner = struct_of(type, value)
    if needs_pin(owner):
        pin(scope, owner, 1, 0)
    return owner.data


cdef int pin(Scope *scope, Struct owner, size_t count, int depth) except -1:
    cdef Type *type = owner.type
    check_depth(depth)
    defer(scope, UNPIN, owner)
    owner.header.pins += 1
    if owner.targets:
        scope.flags |= CG_HAS_MEMORY
    for index in range(count if type.bound_count else 0):
        for row in range(type.bound_count):
            check_bound(scope, owner, &type.bounds[row], owner.data + index * type.size, depth)
    return 0


cdef int check_bound(Scope *scope, Struct owner, const Bound *bound, char *record, int depth) except -1:
    if not is_in_use(bound, record) or bound.type.flags & CG_BORROWED:
        return 0
    if bound.type.kind == CG_KERNEL_ARGUMENTS:
        return check_kernel_field(owner, bound, record)
    cdef bint is_list = bound.type.kind == CG_LIST
    cdef void *address = read_pointer(record + bound.offset)
    cdef size_t room = 0
    cdef Target target = None
    if address:
        target = target_at(owner, record + bound.offset)
        if target is not None:
            room = target.room
            if target.held:
                check_target(scope, bound.type.library, target, text(bound.name), bound.is_written, bound.side)
            if target.elements is not None and target.elements.type != bound.type.element:  # another member's list
                room = list_bytes(target) // (bound.type.element.size if is_list else 1)
        elif <uintptr_t>address >= CG_FIRST_PAGE or not bound.is_certain or bound.type.kind == CG_HANDLE:
            return 0  # a raw address
    elif not is_list or not bound.is_certain or bound.type.flags & CG_OPTIONAL:
        return 0
    cdef size_t needed = needed_by(bound, record)
    if needed > room:
        unit = "elements" if is_list else "bytes"
        raise ValueError(f"{text(bound.name)} has {room} {unit}, but the struct's other fields call for {needed}")
    if bound.sizes.size and target is not None and target.elements is not None and target.elements.targets:
        check_listed_targets(scope, bound, target.elements, target_at(owner, record + bound.sizes.offset), needed)
    if target is not None and target.elements is not None and needs_pin(target.elements):
        pin(scope, target.elements, target.room, depth + 1)
    return 0


cdef int check_listed_targets(Scope *scope, const Bound *bound, Struct addresses, Target sizes, size_t count) except -1:
    cdef size_t index, size
    for index in range(count):
        target = target_at(addresses, addresses.data + index * addresses.type.size)
        if target is None:
            continue
        name = f"{text(bound.name)}[{index}]"
        check_target(scope, bound.type.library, target, name, bound.is_written, 0)
        if sizes is not None and sizes.elements is not None and (index + 1) * sizeof(size_t) <= list_bytes(sizes):
            size = (<size_t *>sizes.elements.data)[index]
            if size > target.room:
                raise ValueError(f"{name} has {target.room} bytes, but its size is {size}")
    return 0


cdef int check_target(Scope *scope, Library *library, Target target, str name, bint is_written, int side) except -1:
    cdef size_t room
    first = target.held[0] if target.held else None
    if isinstance(first, HeldBuffer) and is_written and (<HeldBuffer>first).buffer[0].readonly:
        raise TypeError(f"{name} is written to, and its buffer is read-only")
    if isinstance(first, HeldArray):
        check_copied(library, first, name, is_written, side)
        if (<HeldArray>first).stream:  # it may name another stream by now
            hold_array(scope, array_of((<HeldArray>first).owner), &room)
    return 0


cdef object adopt(filled):
    """Copy the lists that the library pointed the struct to, since it may free them at any later call."""
    cdef Struct owner = <Struct>filled
    cdef const Bound *bound
    cdef Target target
    cdef char *slot
    cdef size_t count
    for row in range(owner.type.bound_count):
        bound = &owner.type.bounds[row]
        slot = owner.data + bound.offset
        if bound.type.kind != CG_LIST or not (bound.count.size and bound.is_certain and is_in_use(bound, owner.data)):
            continue
        count = needed_by(bound, owner.data)
        if count > CG_MAX_OUTPUT_BYTES // bound.type.element.size:
            continue
        if read_pointer(slot) != NULL and target_at(owner, slot) is None:
            target = new_list(bound.type.element, count)
            memcpy(target.elements.data, read_pointer(slot), list_bytes(target))
            point_while_pinned(owner, slot, target)
    return filled


cdef int point_while_pinned(Struct owner, char *slot, Target list_target) except -1:
    """For the call that pins the struct, while the library is not reading it."""
    list_target.address = list_target.elements.data
    if owner.targets is None:
        owner.targets = {}
    write_pointer(slot, list_target.address)
    owner.header.last_slot = NULL
    owner.targets[<uintptr_t>slot] = list_target
    return 0


cdef int adopt_argument(Call *call, int index) except -1:
    if is_given(call, index) and not (<Struct>call.arguments[index]).header.is_borrowed:
        adopt(<object>call.arguments[index])
    return 0

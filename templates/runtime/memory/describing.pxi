# What describes memory keeps it, and passes it on to the call that uses it: a struct such as a tensor map, or a handle
# such as a texture object. belongings.pxi does the same for a math library's descriptors.

@cython.final
@cython.internal
cdef class Description(Referent):
    """What a struct describes. It has the region too, for a call that gives the struct other memory of that shape."""

    cdef RegionCopy copy
    cdef Region *region  # which is in the copy
    cdef Rows rows


cdef list described_by(Call *call, int index):
    """Return the argument's operands as objects of their own, since a struct that gave them may hold them too."""
    cdef Operand *operand = call.scope.operands
    cdef Operand copy
    cdef list found = []
    while operand:
        if operand.argument == index:
            copy = operand[0]
            copy.held, copy.is_described, copy.order = NULL, True, IN_EITHER_ORDER if copy.order else 0
            held = held_of(&copy)
            if operand.held:
                held.storage = (<Held>operand.held).storage
            found.append(held)
        operand = operand.next
    return found or None


cdef Description description_in(Struct owner):
    referent = None if owner is None or owner.referents is None else owner.referents.get(<uintptr_t>owner.data)
    return referent if isinstance(referent, Description) else None


cdef int check_as_described(Call *call, int index, const void *address, int keeper, const Region *own) except -1:
    """Check an argument against the region that the struct was made for, if the bindings know it, or else `own`."""
    cdef Description former = description_in(struct_given(call, keeper))
    return check_argument(call, index, address, own if former is None else former.region)


cdef int describe_in_struct(Call *call, int index, keeper, const Region *region) except -1:
    """Have the struct, and its copies, keep the argument's memory. With no region, it stays what it was."""
    if not isinstance(keeper, Struct):  # the caller has given its address
        return 0
    cdef Description former = description_in(keeper), made = Description.__new__(Description)
    made.memory, made.room = described_by(call, index), CG_UNKNOWN
    made.copy.region.flags = CG_ANY_SIZE | CG_MAY_BE_NULL
    if region == NULL and former is not None:
        region = former.region
    if region:
        made.copy = cg_copy_region(region)
    made.region = cg_region_in(&made.copy)
    made.region.depends_on = b""
    if region and region.rows:
        made.rows, made.region.rows = region.rows[0], &made.rows
        lengths = (<char *>made.rows.lengths)[:sizeof(uint64_t) * max(made.rows.rank, 0)]
        pitches = (<char *>made.rows.pitches)[:sizeof(uint64_t) * max(made.rows.rank - 1, 0)]
        made.references = [lengths, pitches]
        made.rows.lengths, made.rows.pitches = <uint64_t *>bytes_in(lengths), <uint64_t *>bytes_in(pitches)
    file_referent(keeper, (<Struct>keeper).data, NULL, made)
    return 0


cdef int describe_in_handle(Call *call, int index, Type *type, uint64_t bits) except -1:
    """Keep the argument's memory until the handle is destroyed, or describes other memory."""
    described = described_by(call, index)
    taken_from(&state.described_by_handles, key_of(type, bits))
    return 0 if described is None else put_in(&state.described_by_handles, key_of(type, bits), described)


cdef inline int add_described(Scope *scope, Handle handle) except -1:
    """Make operands of what the handle describes."""
    if not handle.type.flags & CG_DESCRIBES:
        return 0
    described = found_in(&state.described_by_handles, key_of(handle.type, bits_of(handle)))
    return 0 if described is None else add_held(scope, described)

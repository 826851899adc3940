# The arrays of a batched routine: a list of them, one array whose slices they are, or a ready table of their addresses.

cdef Batch *take_batch(Call *call, int index, const Region *table, void *pointer) except? NULL:
    """Convert a batch, whose addresses have the region `table`. Return what `check_in_batch` must check, or null."""
    value = <object>call.arguments[index]
    if isinstance(value, (list, tuple)):
        return take_listed(call, index, tuple(value), table, pointer)
    call.scope.axes_to_note = CG_OF_EVERY_ARRAY
    take(call, index, &MEMORY_WITH_GAPS, pointer)
    call.scope.axes_to_note = CG_OF_VIEWS
    cdef Operand *operand = call.operands[index] if cg_has_operand(call, index) else NULL
    if operand and operand.axis_count > 2 and not holds_addresses(operand):
        return take_slices(call, index, operand, table, pointer)
    if operand and table.size > 0 and not is_compatible(element_of(operand), table):
        call.scope.converting = index
        raise TypeError(
            "expected a list of arrays, an array with one of them at each index of its first axis, or an array of "
            f"their addresses as int64; {this_one(operand)} has no second axis, and holds "
            f"{element_name(element_of(operand))}"
        )
    if operand or cg_is_null(read_pointer(pointer)):
        check_argument(call, index, read_pointer(pointer), table)
    return NULL


cdef inline bint holds_addresses(Operand *operand) noexcept:
    return element_of(operand) in (element_for(DL_INT, 64), element_for(DL_UINT, 64))


cdef Batch *new_batch(Call *call, int index, size_t length, const Region *table) except NULL:
    call.room[index] = length
    check_list(call, index, table)
    cdef Batch *batch = <Batch *>scratch(call.scope, 1, sizeof(Batch), sizeof(void *))
    batch.argument, batch.checked, batch.whole, batch.listed = index, 0, NULL, NULL
    return batch


cdef Batch *take_slices(Call *call, int index, Operand *whole, const Region *table, void *pointer) except NULL:
    cdef Batch *batch = new_batch(call, index, whole.axes[1].length, table)
    batch.whole = whole
    write_pointer(pointer, table_of_slices(call, whole.address, whole.axes[1].stride, table.size))
    return batch


cdef Batch *take_listed(Call *call, int index, tuple arrays, const Region *table, void *pointer) except NULL:
    cdef Batch *batch = new_batch(call, index, len(arrays), table)
    cdef size_t room, position, count = table.size
    cdef Operand *earlier
    call.scope.converting = index
    cdef Table addresses = new_table(call.library, count)
    batch.listed = <Operand **>scratch(call.scope, count, sizeof(void *), sizeof(void *))
    for position in range(count):
        call.scope.position, earlier = position, call.scope.operands
        try:
            (<void **>addresses.on_host)[position] = memory_in(&MEMORY_WITH_GAPS, arrays[position], call.scope, &room)
            if room == CG_UNKNOWN and not table.flags & CG_MAY_BE_NULL:
                check_address((<void **>addresses.on_host)[position])
        except BaseException as problem:
            explain(problem, f"element {position}")
            raise
        batch.listed[position] = call.scope.operands if call.scope.operands != earlier else NULL
    call.scope.position, call.scope.converting = 0, -1
    upload(call, addresses, count)
    write_pointer(pointer, give_table(call, addresses))
    return batch


cdef int check_in_batch(Call *call, Batch *batch, int64_t count, const Region *region, int64_t alignment) except -1:
    """Check the batch's next `count` arrays, which have one region."""
    if count <= 0:
        return 0
    call.scope.converting = batch.argument
    if batch.whole:
        check_slices(call, batch, count, region, alignment)
    else:
        check_list_of_arrays(call, batch, count, region, alignment)
    call.scope.converting, batch.checked = -1, batch.checked + count
    return 0


cdef int check_slices(Call *call, Batch *batch, int64_t count, const Region *region, int64_t alignment) except -1:
    """They differ only in their addresses, so the first two stand for all."""
    cdef Subject subject = an_argument(call)
    cdef Operand part
    cdef size_t position
    for position in range(batch.checked, batch.checked + min(count, 2)):
        subject.position = position
        read_slice(batch.whole, position, &part, call.scope)
        check_region(call.library, region, &part, part.size, False, &subject)
        check_alignment(part.address, alignment if region.size else 1, &subject)
    batch.whole.may_be_pageable = part.may_be_pageable
    if has_footprint(region, &part):
        first = batch.whole.address + <int64_t>batch.checked * batch.whole.axes[1].stride
        add_axis(note_footprint(call, region, bits_for(region, &part), first), count, batch.whole.axes[1].stride)
    return 0


cdef int check_list_of_arrays(
    Call *call, Batch *batch, int64_t count, const Region *region, int64_t alignment
) except -1:
    """Arrays that lie evenly apart share a footprint, as slices do."""
    cdef Subject subject = an_argument(call)
    cdef Operand *operand
    cdef Footprint *footprint = NULL
    cdef Axis *evenly = NULL
    cdef size_t position
    for position in range(batch.checked, batch.checked + count):
        subject.position, operand = position, batch.listed[position]
        if operand == NULL:
            continue
        check_region(call.library, region, operand, operand.size, False, &subject)
        check_alignment(operand.address, alignment if region.size else 1, &subject)
        if not has_footprint(region, operand):
            continue
        if evenly and evenly.length == 1 and cg_abs(operand.address - footprint.address) < 1 << 20:
            evenly.stride = operand.address - footprint.address
        if evenly and operand.address == footprint.address + evenly.length * evenly.stride:
            evenly.length += 1
        else:
            footprint = note_footprint(call, region, bits_for(region, operand), operand.address)
            add_axis(footprint, 1, 0)
            evenly = &footprint.axes[footprint.axis_count - 1]
    return 0

# Is the memory that a pointer was given what its region calls for?

cdef enum:
    MOST_REASONS = 5
    FEWEST_BITS = 4  # of any element
    KEPT_ARRAY = -2

# What is being checked. Only a message needs it.
ctypedef struct Subject:
    Call *call  # for an argument
    PyObject *struct_owner  # for a field, with the next two
    const Bound *bound
    char *data
    Py_ssize_t position  # in a list of addresses; else -1, or KEPT_ARRAY for one that a handle keeps


cdef inline Subject an_argument(Call *call) noexcept:
    return Subject(call, NULL, NULL, NULL, -1)


cdef int check_region(
    Library *library, const Region *region, Operand *operand, size_t room, bint is_list, Subject *subject
) except -1:
    """`room` is in elements for a list, and else in bytes. `operand` is null for a list, and for a bare address."""
    cdef bint has_size = not region.flags & CG_ANY_SIZE
    cdef size_t bits = 8 if is_list else bits_for(region, operand)
    check_answer()
    if region.size == CG_OVERFLOW:
        raise ValueError(f"the size that {spelled(subject)} needs overflows or divides by 0{reasons(region, subject)}")
    if has_size and region.size == 0:  # the library does not look at it
        return 0
    if operand:
        check_operand(library, region, operand, subject)
    if room == CG_UNKNOWN or not has_size or (operand and not operand.order and region.size > 0):
        return 0
    cdef int64_t due_bits = cg_multiply(region.size, bits)
    if due_bits > 0 and <uint64_t>(due_bits - 1) >> 3 < room:
        return 0
    cdef size_t count = room // bits * 8 + room % bits * 8 // bits
    has = f"{spelled(subject)} has {count} {'element' if is_list or bits != 8 else 'byte'}{'' if count == 1 else 's'}"
    needs = "a negative number" if region.size < 0 else region.size
    raise ValueError(f"{has}, but needs {needs}{reasons(region, subject)}")


cdef inline size_t bits_for(const Region *region, Operand *operand) noexcept:
    """Return the bits of one element. For a type that the TOML does not know, trust the array, or take the fewest."""
    if region.flags & CG_IN_BYTES:
        return 8
    if region.element:
        return bits_in(region.element)
    cdef int given = element_of(operand) if operand else 0
    return FEWEST_BITS if is_plain_bytes(given) else bits_in(given)


cdef int check_operand(Library *library, const Region *region, Operand *operand, Subject *subject) except -1:
    cdef int element
    if region.size > 0 and (not operand.order & IN_ROW_ORDER or runs_backwards(region)):
        check_view(region, operand, subject)
    if region.is_written and operand.is_read_only:
        raise TypeError(f"{spelled(subject)} is written to, and {this_one(operand)} is read-only")
    if code_of(region.element) >= 0:
        element = element_of(operand)
        if element != region.element and not is_compatible(element, region):
            due = f"{spelled(subject)} must hold {element_name(region.element)}{reasons(region, subject, True)}"
            raise TypeError(f"{due}, and {this_one(operand)} holds {element_name(element)}")
    if operand.table and code_of(operand.element) > DL_UINT and may_be_lazy(operand, subject):
        check_materialised(operand, subject)
    if not operand.size:
        return 0
    if region.side == CG_ON_DEVICE and code_of(region.element) >= 0:
        check_alignment(operand.address, bits_in(region.element) >> 3, subject)
    if region.side == CG_ON_HOST and operand.side == CG_ON_DEVICE:
        if kind_of_memory(library, operand.address) != CG_ON_BOTH:
            raise TypeError(f"{spelled(subject)} must be in host memory, and {this_one(operand)} is on a device")
    elif region.side == CG_ON_DEVICE and operand.side == CG_ON_HOST:
        on_device(library, operand)
    elif region.side == CG_ON_DEVICE and subject.call and subject.call.scope.device >= 0:
        check_is_on(subject.call.scope.device, operand, subject)
    elif region.side == CG_ON_DEVICE and is_in_launch(subject) and library.has_drivers_streams:
        check_device(operand, subject)
    return 0


cdef inline int element_of(Operand *operand) noexcept:
    if operand.protocol == BY_BUFFER and not operand.element:
        return element_of_buffer((<BufferExport>operand.anchor).buffer)
    return operand.element


cdef int check_view(const Region *region, Operand *operand, Subject *subject) except -1:
    cdef Footprint footprint
    if not (region.steps or region.rows) or (not operand.order and not operand.axes):
        if operand.order:
            return 0
        advice = "Copy it first; or, if a pitch describes it, pass its address"
        raise ValueError(f"{spelled(subject)} is not contiguous. {advice}")
    footprint_of(region, bits_for(region, operand), &footprint)
    advice = "Give the view's own strides and lengths, or copy it first"
    if (not operand.order or runs_backwards(region)) and operand.size != CG_UNKNOWN:
        if not lies_within_view(&footprint, operand):
            fault = "does not run backwards" if operand.order else "is not contiguous"
            outside = f"the call would reach outside it{reasons(region, subject)}"
            raise ValueError(f"{spelled(subject)} {fault}, and {outside}. {advice}")
    if operand.axes and not operand.order & IN_ROW_ORDER and contradicts(&footprint, operand):
        lengths = f"the lengths that the call has{reasons(region, subject)}"
        raise ValueError(f"{spelled(subject)} has {lengths}, but other strides, as a transposed view does. {advice}")
    return 0


cdef inline int check_alignment(const void *address, int64_t alignment, Subject *subject) except -1:
    cdef bint is_power_of_two = not alignment & (alignment - 1)
    if alignment > 1 and (<uintptr_t>address & (alignment - 1) if is_power_of_two else <uintptr_t>address % alignment):
        refuse_alignment(alignment, subject)
    return 0


cdef int refuse_alignment(int64_t alignment, Subject *subject) except -1:
    needs = f"{spelled(subject)} lacks the alignment that the library needs"
    raise ValueError(f"{needs}: its address must be a multiple of {alignment} bytes. Copy it, or slice it elsewhere")


cdef inline bint has_footprint(const Region *region, Operand *operand) noexcept:
    """Tell whether `check_overlaps` must know of it."""
    cdef bint may_clash = region.flags & (CG_MAY_NOT_OVERLAP | CG_IS_UNREAD) == CG_MAY_NOT_OVERLAP
    return may_clash and region.size > 0 and operand != NULL and operand.size != CG_UNKNOWN


cdef inline bint is_in_launch(Subject *subject) noexcept:
    return subject.call != NULL and subject.call.scope.work == CG_DOES_LAUNCH


cdef inline int check_device(Operand *operand, Subject *subject) except -1:
    """A copy can reach any device, but a kernel only its own and the peers that it has been given access to."""
    cdef bint is_reachable = cg_only_device() == 0 or (operand.device >= 0 and cg_is_in_primary_context(operand.device))
    if not is_reachable:
        with nogil:
            is_reachable = cg_can_be_reached(operand.address)
    if not is_reachable:
        raise TypeError(f"{spelled(subject)} must be on the current device, and {this_one(operand)} is on another")
    return 0


cdef int work_on_device_of(Call *call, uint64_t handle, AskHandle ask_device) except -1:
    """The handle's device takes the place of the current one, in the checks and for a default stream."""
    if cg_only_device() != 0:
        call.scope.device = max(ask_device(handle), -1)
        check_answer()
    return 0


cdef int check_is_on(int device, Operand *operand, Subject *subject) except -1:
    cdef int found = operand.device
    if found < 0:
        with nogil:
            found = cg_device_of(operand.address)
    if found not in (device, -1):
        raise TypeError(f"{spelled(subject)} must be on device {device}, and {this_one(operand)} is on device {found}")
    return 0


cdef inline bint may_be_lazy(Operand *operand, Subject *subject) noexcept:
    """Asking costs a tenth of a launch. A real tensor is negated only as a complex one's `imag`, which has gaps."""
    cdef bint is_hurried = subject.call != NULL and subject.call.scope.work in (CG_DOES_LAUNCH, CG_DOES_QUEUE)
    if not is_hurried or code_of(operand.element) == DL_COMPLEX:
        return True
    return not operand.order or operand.size * 8 <= bits_in(operand.element)


cdef inline bint is_plain_bytes(int element) noexcept:
    return code_of(element) < 0 or element == element_for(DL_UINT, 8)


cdef bint is_compatible(int given, const Region *region) noexcept:
    """Plain bytes have no type. C itself lets a pointer to an integer lead to one of the other sign."""
    cdef int due = region.element
    if given == due or (is_plain_bytes(given) and not region.flags & CG_NOT_AS_BYTES):
        return True
    if 0 <= code_of(given) <= DL_UINT and code_of(due) <= DL_UINT:
        return bits_in(given) == bits_in(due)
    if code_of(given) == UNNAMED:
        return bits_in(given) == bits_in(due) and not has_letter(due)
    # Few libraries have arrays of the narrow complex types. And memory that is transformed in place holds real numbers
    # at one time, and complex ones at another.
    if given and given == part_of(due):
        return not has_letter(due) or region.flags & CG_REAL_OR_COMPLEX
    return region.flags & CG_REAL_OR_COMPLEX and part_of(given) == due


cdef int check_materialised(Operand *operand, Subject *subject) except -1:
    """torch conjugates or negates some views only as it reads them, and DLPack's table does not say so."""
    if not flags_of(<object>operand.owner) & IS_TORCH_TENSOR:
        return 0
    if code_of(operand.element) == DL_COMPLEX and (<object>operand.owner).is_conj():
        raise ValueError(f"{spelled(subject)} is a conjugated view, stored with the other sign; use resolve_conj()")
    if (<object>operand.owner).is_neg():
        raise ValueError(f"{spelled(subject)} is a negated view, stored with the other sign; use resolve_neg()")
    return 0


cdef int kind_of_memory(Library *library, void *address) noexcept:
    """Return -1 if that is unknown."""
    if library == NULL or library.memory_kind == NULL:
        return -1
    with nogil:
        return library.memory_kind(address)


cdef void *address_for_device(Library *library, void *host) except? NULL:
    """Return where the GPU can read this host memory, or null."""
    if library.device_address == NULL:
        return NULL
    with nogil:
        return library.device_address(host)


cdef void *on_device(Library *library, Operand *operand) except NULL:
    """Return the address at which the GPU will use this host memory in place, whenever the work runs."""
    cdef void *address = address_for_device(library, operand.address)
    operand.may_be_pageable = False
    if address == NULL:
        raise TypeError(
            f"{this_one(operand)} is in host memory that the GPU cannot read; "
            "copy it to the device, or use page-locked or managed memory"
        )
    return address


cdef str this_one(Operand *operand):
    return f"this {type(<object>operand.owner).__name__}"


cdef str spelled(Subject *subject):
    if subject.position == KEPT_ARRAY:
        return "its array"
    if subject.position < 0:
        return text(subject.bound.name) if subject.bound else "it"
    return f"{text(subject.bound.name)}[{subject.position}]" if subject.bound else f"element {subject.position}"


cdef str reasons(const Region *region, Subject *subject, bint of_element=False):
    """Say what the region's size follows from, or its element: " for m=3, lda=7"."""
    shown, paths = [], text(region.depends_on).partition(";")[2 if of_element else 0].split()
    for path in paths:
        value = value_named(subject, path)
        if len(paths) > MOST_REASONS and type(value) is int and value == 0:  # such as an offset that is not used
            continue
        if flags_of(value) & IS_ENUM:
            shown.append(f"{path}={value.name}")
        elif class_pointer(value) == <PyObject *>TRACKED_INT:  # a handle, whose value tells nothing
            shown.append(path)
        elif isinstance(value, float) or (is_whole(value) and not flags_of(value) & IS_ARRAY):
            shown.append(f"{path}={int(value)}")
        else:
            shown.append(path)
    return f" for {', '.join(shown)}" if shown else ""


cdef object value_named(Subject *subject, str path):
    """Return None if the caller has not given it."""
    cdef const Bound *bound = subject.bound
    if bound:
        owner = view_of(<Struct>subject.struct_owner, bound.owner, subject.data + bound.owner_offset)
        return nested_field(owner, path)
    name, _, rest = path.partition(".")
    for index, keywords in enumerate(parameter_names(subject.call.function)):
        if name == keywords[0] and is_given(subject.call, index):
            value = <object>subject.call.arguments[<int>index]
            return value if not rest else nested_field(value, rest) if isinstance(value, Struct) else None
    return None


cdef object nested_field(value, str path):
    """Not by `getattr`, which gives a column for a struct that is an array too."""
    cdef Struct owner
    for name in path.split("."):
        owner = value
        value = get_field(owner, accessor_named(owner.type, name))
    return value


cdef int check_argument(Call *call, int index, const void *address, const Region *region) except -1:
    cdef Subject subject = an_argument(call)
    cdef Operand *operand = call.operands[index] if cg_has_operand(call, index) else NULL
    call.scope.converting = index
    check_region(call.library, region, operand, call.room[index], False, &subject)
    if region.size and not region.flags & CG_MAY_BE_NULL:
        check_address(address)
    if has_footprint(region, operand):
        note_footprint(call, region, bits_for(region, operand), operand.address)
    call.scope.converting = -1
    return 0


cdef int check_list(Call *call, int index, const Region *region) except -1:
    cdef Subject subject = an_argument(call)
    call.scope.converting = index
    check_region(call.library, region, NULL, call.room[index], True, &subject)
    call.scope.converting = -1
    return 0


cdef int check_field_of_argument(Call *call, int index, size_t offset, const Region *region) except -1:
    """Check the pointer at `offset` in a struct argument, when other arguments say how much of it is used."""
    cdef Subject subject = an_argument(call)
    cdef Struct owner = <Struct>call.arguments[index]
    cdef Referent referent = referent_at(owner, owner.data + offset)
    cdef size_t room = CG_UNKNOWN if referent is None else referent.room
    call.scope.converting = index
    check_region(call.library, region, operand_behind(referent), room, False, &subject)
    if region.size:
        check_address(read_pointer(owner.data + offset))
    call.scope.converting = -1
    return 0


cdef int check_listed_memory(Call *call, int index, const size_t *sizes, size_t count, bint is_written) except -1:
    """Check a list of addresses, beside the list of the bytes behind each."""
    cdef Subject subject = an_argument(call)
    cdef Operand *operand = call.operands[index] if cg_has_operand(call, index) else NULL
    call.scope.converting = index
    while operand and operand.argument == index:
        if operand.position < count:
            subject.position = operand.position
            check_listed(call.library, operand, sizes[operand.position], is_written, &subject)
        operand = operand.next
    call.scope.converting = -1
    return 0


cdef int check_listed(Library *library, Operand *operand, size_t size, bint is_written, Subject *subject) except -1:
    cdef Region *region = cg_region(cg_unsigned(size), CG_OF_BYTES, CG_ON_EITHER, is_written, 0, b"")
    return check_region(library, region, operand, operand.size, False, subject)


cdef int require(Call *call, int index, size_t count, const char *reason) except -1:
    """Check a size that no region gives, since the library or an enum decides it."""
    if count > call.room[index]:
        call.scope.converting = index
        raise ValueError(f"its length is {call.room[index]}, but {text(reason)} calls for {<Py_ssize_t>count}")
    return 0


cdef int require_address(Call *call, int index, const void *address) except -1:
    call.scope.converting = index
    check_address(address)
    call.scope.converting = -1
    return 0


cdef int require_alignment(Call *call, int index, uint64_t address, int64_t alignment) except -1:
    cdef Subject subject = an_argument(call)
    call.scope.converting = index
    check_alignment(<void *><uintptr_t>address, alignment, &subject)
    call.scope.converting = -1
    return 0


cdef int check_workspace(Call *call, int index, void *address, int64_t size, int element, const char *query) except -1:
    """Check it against what the function `query` has said, since a library may go past the size that it is told."""
    cdef size_t item_size = bits_in(element) // 8, count = call.room[index] // item_size
    if size <= 0:
        return 0
    require_address(call, index, address)
    if call.room[index] != CG_UNKNOWN and count < <uint64_t>size:
        call.scope.converting = index
        unit = f"{'byte' if item_size == 1 else 'element'}{'' if count == 1 else 's'}"
        raise ValueError(f"it has {count} {unit}, but needs {size}, as {text(query)} tells")
    return 0


cdef int refuse_if(Call *call, int index, int64_t is_refused, error, const char *reason) except -1:
    check_answer()
    if is_refused:
        call.scope.converting = index
        raise error(text(reason))
    return 0


cdef int check_orders(Call *call) except -1:
    """A copy moves bytes, so between two arrays of one shape it is right only if they are in the same order."""
    cdef Operand *operand = call.scope.operands
    while operand and operand.order != IN_COLUMN_ORDER:
        operand = operand.next
    if operand == NULL:
        return 0
    cdef dict orders = {}
    operand = call.scope.operands
    while operand:
        if operand.order in (IN_ROW_ORDER, IN_COLUMN_ORDER):
            if orders.setdefault((operand.position, operand.shape), operand.order) != operand.order:
                call.scope.converting = operand.argument
                raise ValueError(
                    "one array is in row order and the other, of the same shape, in column order, as a transposed "
                    "view is. Make them the same, or pass flat views to copy the bytes as they lie"
                )
        operand = operand.next
    return 0

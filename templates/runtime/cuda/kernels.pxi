# A kernel's listed arguments, held against its parameters.
#
# Anyone may unload a module, and its kernels' addresses then come back as others. So what is known of an address is
# trusted only for the object that it was last checked with, and never to refuse a launch.

@cython.final
@cython.internal
cdef class Kernel:
    cdef bytes name
    cdef int has_no_context
    cdef bytes sizes  # an array of uint32_t; None if the library cannot tell
    cdef bytes wants  # an array of int, by its mangled name: a kind of number, the element behind a pointer, or 0
    cdef list types  # those of package/_c_types.py, which give `wants`. Both are None if its name does not tell
    cdef bint is_in_doubt


@cython.final
@cython.internal
@cython.no_gc
cdef class CheckedKernel:
    cdef object subject  # what stood for the kernel. No other object gets its address while this holds it
    cdef const void *address
    cdef Kernel kernel

cdef enum:
    WANTS_WHOLE = 1, WANTS_REAL = 2
    MOST_CHECKED = 4096, MOST_KERNELS = 16384
    MOST_PARAMETERS = 32764  # of one byte each


cdef int check_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1:
    if call.room[index] == CG_UNKNOWN:
        return 0
    checked = <CheckedKernel>found_in(&state.checked_kernels, <uintptr_t>call.arguments[kernel_index])
    if checked is not None and checked.address == kernel and takes(checked.kernel, arguments, call.room[index]):
        return 0
    return check_launch_anew(call, index, arguments, <object>call.arguments[kernel_index], kernel)


cdef int check_refused_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1:
    """Check again: the kernel may have been replaced by one with its address, its name and its first parameters."""
    if call.room[index] == CG_UNKNOWN:
        return 0
    cdef Kernel known = state.kernels.get(<uintptr_t>kernel)
    if known is not None:
        known.is_in_doubt = True
    return check_launch_anew(call, index, arguments, <object>call.arguments[kernel_index], kernel)


cdef int check_refused_struct(Call *call, int index) except -1:
    """Likewise for a struct that lists a kernel's arguments."""
    cdef Kernel known
    owner = struct_given(call, index)
    if owner is not None:
        for known in state.kernels.values():
            known.is_in_doubt = True
        call.scope.converting = index
        use_struct(call.scope, owner, 1, 0)
        call.scope.converting = -1
    return 0


cdef int check_launch_anew(Call *call, int index, void **arguments, subject, const void *address) except -1:
    cdef bint has_no_context = isinstance(subject, Handle) and (<Handle>subject).type.flags & CG_KERNEL
    call.scope.converting = index
    kernel = check_arguments(call.library, arguments, call.room[index], <void *>address, has_no_context)
    call.scope.converting = -1
    # Any other object may own the kernel's module, and must not be kept.
    if isinstance(subject, (int, Handle)) or not PyType_IS_GC(<PyTypeObject *>class_pointer(subject)):
        checked = <CheckedKernel>CheckedKernel.__new__(CheckedKernel)
        checked.subject, checked.address, checked.kernel = subject, address, kernel
        put_in_cache(&state.checked_kernels, <uintptr_t><PyObject *>subject, checked, MOST_CHECKED)
    return 0


cdef int check_kernel_field(owner, const Bound *bound, char *data) except -1:
    cdef void **arguments = <void **>read_pointer(data + bound.offset)
    cdef Referent referent = referent_at(<Struct>owner, data + bound.offset)
    cdef size_t count = referent.room if referent is not None else CG_UNKNOWN if arguments else 0
    cdef void *kernel = <void *>value_at(data, bound.kernel)
    if count == CG_UNKNOWN or not bound.is_certain or value_at(data, bound.unless):
        return 0
    if referent is not None and not referent.lists_kernel_arguments:
        return 0  # another member of a union has put it there
    cdef void *address = kernel or <void *>value_at(data, bound.other_kernel)
    try:
        check_arguments(bound.type.library, arguments, count, address, not kernel)
    except TypeError as problem:
        explain(problem, text(bound.name))
        raise
    return 0


handed.check_kernel_field = check_kernel_field


cdef Kernel check_arguments(Library *library, void **arguments, size_t count, void *address, bint has_no_context):
    cdef Kernel kernel = describe_kernel(library, address, has_no_context, state.kernels.get(<uintptr_t>address))
    if kernel.sizes is not None and parameter_count(kernel) < count:  # only its first parameters were compared
        kernel = describe_kernel(library, address, kernel.has_no_context, None)
    if len(state.kernels) >= MOST_KERNELS:
        state.kernels.clear()
    state.kernels[<uintptr_t>address] = kernel
    if takes(kernel, arguments, count):
        return kernel
    cdef size_t expected = parameter_count(kernel), index
    if expected != count:
        raise TypeError(f"{spoken(kernel)} has {expected} parameter{'' if expected == 1 else 's'}, but got {count}")
    index = first_misfit(kernel, arguments, count)
    cdef uint64_t tag = size_tags_of(arguments, count)[index]
    cdef uint32_t size = sizes_in(kernel)[index]
    if fits(arguments[index], tag, size):
        given = "an integer" if tag & IS_WHOLE else "a float" if tag & IS_REAL else "an array of "
        given += element_name(tag >> ELEMENT_SHIFT) if tag >> ELEMENT_SHIFT else ""
        wanted = kernel.types[index]["name"]
        raise TypeError(f"argument {index} of {spoken(kernel)} is {given}, but the parameter is {wanted}")
    too_large = ", and its value does not fit" if tag & IS_WHOLE and tag & SIZE_BITS > size else ""
    raise TypeError(
        f"argument {index} of {spoken(kernel)} has {tag & SIZE_BITS} bytes, but the parameter has {size}{too_large}"
    )


cdef inline bint takes(Kernel kernel, void **arguments, size_t count) noexcept:
    """Tell whether the arguments fit its parameters, as far as the library knows those."""
    if kernel.sizes is None:
        return True
    return parameter_count(kernel) == count and first_misfit(kernel, arguments, count) == count


cdef str spoken(Kernel kernel):
    return f"the kernel {decoded(kernel.name, len(kernel.name))}"


cdef inline const uint32_t *sizes_in(Kernel kernel) noexcept:
    return <const uint32_t *>bytes_in(kernel.sizes)


cdef inline size_t parameter_count(Kernel kernel) noexcept:
    return len(kernel.sizes) // sizeof(uint32_t)


cdef inline size_t first_misfit(Kernel kernel, void **arguments, size_t count) noexcept:
    """Return `count` if there is none."""
    cdef const uint64_t *size_tags = size_tags_of(arguments, count)
    cdef const uint32_t *sizes = sizes_in(kernel)
    cdef int *wants = NULL if kernel.wants is None else <int *>bytes_in(kernel.wants)
    cdef size_t index
    for index in range(count):
        if not fits(arguments[index], size_tags[index], sizes[index]):
            return index
        if wants and not is_wanted(size_tags[index], wants[index]):
            return index
    return count


cdef inline bint is_wanted(uint64_t tag, int wanted) noexcept:
    cdef int element = tag >> ELEMENT_SHIFT
    if wanted in (0, WANTS_WHOLE, WANTS_REAL):
        return not wanted or not tag & (IS_REAL if wanted == WANTS_WHOLE else IS_WHOLE)
    return element == wanted or is_compatible(element, cg_region(0, wanted, CG_ON_EITHER, 0, CG_REAL_OR_COMPLEX, b""))


cdef int wanted_for(dict ctype) except -1:
    """Programs use pointers to bytes, and to vectors such as uint4, to move any array."""
    pointee = ctype.get("to", ctype)
    code, bits = pointee.get("element", (-1, 0))
    if pointee is ctype:
        if "lanes" in ctype or code not in (DL_INT, DL_UINT, DL_BOOL, DL_FLOAT):
            return 0
        return WANTS_WHOLE if code != DL_FLOAT else WANTS_REAL if bits > 16 else 0  # a half may be given as its bits
    is_vector = "lanes" in pointee and not pointee["name"].startswith("__")
    is_any = code < 0 or (code <= DL_UINT and bits == 8) or is_vector
    return 0 if is_any else element_for(code, bits)


cdef int read_mangled_name(Kernel kernel) except -1:
    cdef int wanted
    if not kernel.name.startswith(b"_Z") or not Py_IsInitialized() or PACKAGE not in imported_modules:
        return 0  # or nothing can be imported now
    sizes = [sizes_in(kernel)[index] for index in range(parameter_count(kernel))]
    kernel.types = PyImport_Import(f"{PACKAGE}._mangling").types_of(decoded(kernel.name, len(kernel.name)), sizes)
    if kernel.types:
        kernel.wants = b""
        for ctype in kernel.types:
            wanted = wanted_for(ctype)
            kernel.wants += (<char *>&wanted)[:sizeof(wanted)]
    return 0


cdef inline bint fits(const void *argument, uint64_t tag, uint32_t size) noexcept:
    """A wider integer begins with its low bytes. The library does not say whether the parameter has a sign."""
    if tag & SIZE_BITS == size or not tag & SIZE_BITS:
        return True
    if not tag & IS_WHOLE or not size < tag & SIZE_BITS <= sizeof(uint64_t) or not PY_LITTLE_ENDIAN:
        return False
    cdef uint64_t bits = read_bits(argument, tag & SIZE_BITS, tag & IS_SIGNED)
    return bits >> 8 * size == 0 or (tag & IS_SIGNED != 0 and <int64_t>bits >> 8 * size - 1 == -1)


cdef Kernel describe_kernel(Library *library, void *address, bint has_no_context, Kernel known):
    """To learn that there is no further parameter takes a call that fails and is logged, so `known` spares that."""
    cdef Kernel kernel = Kernel.__new__(Kernel)
    cdef const char *name = NULL
    cdef ptrdiff_t count = -1, size = 0, index = 0
    cdef uint32_t narrow
    cdef int form = has_no_context if known is None else known.has_no_context
    if <uintptr_t>address < CG_FIRST_PAGE or library.kernel_name == NULL:
        return kernel
    try:
        with nogil:
            address = library.kernel_of(address) if library.kernel_of else address
            name = library.kernel_name(address, &form) if address else NULL
            count = library.kernel_parameter_count(address, form) if name else -1
        check_answer()
    except errors.LoadError:
        pass  # the launch will say so
    if name == NULL:
        return kernel
    kernel.name, kernel.has_no_context = name, form
    cdef bint may_be_known = count < 0 and known is not None and not known.is_in_doubt and known.name == kernel.name
    sizes = bytearray()
    while index != count and index <= MOST_PARAMETERS:
        if may_be_known and sizes == known.sizes:
            break
        with nogil:
            size = library.kernel_parameter(address, form, index)
        if size <= 0:
            break
        narrow = size
        sizes += (<char *>&narrow)[:sizeof(narrow)]
        index += 1
    if size >= 0:
        kernel.sizes = bytes(sizes)
        if known is not None and known.name == kernel.name and known.sizes == kernel.sizes:
            kernel.types, kernel.wants = known.types, known.wants
        else:
            read_mangled_name(kernel)
    return kernel

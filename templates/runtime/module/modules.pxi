# A generated module's names.

cdef int install(Library *library, module_name, list lenders) except -1:
    """Add the functions to the module. Classes cost more, and are made by `export` on first use."""
    cdef Function *function = library.functions
    module = imported_modules[module_name]
    state.modules[text(library.name)] = module
    Py_INCREF(module)
    for lender in lenders:
        PyImport_Import(f"{PACKAGE}.{lender}")
    library.module, library.dispatch = <PyObject *>module, <Dispatch>dispatch
    library.recall = <Recall>recall
    if library.uses_driver:
        cg_answer_by_driver(library)
    state.libraries.append(<uintptr_t>library)
    cdef dict namespace = module.__dict__
    while function.wrapper:
        name = PyUnicode_InternFromString(function.method.ml_name)
        namespace[name] = PyCFunction_NewEx(&function.method, module, module_name)
        function += 1
    cdef const Constant *constant = library.constants
    while constant.name:
        namespace[PyUnicode_InternFromString(constant.name)] = constant.value
        constant += 1
    if library.uses_numpy:
        prepare_records()
    prepare_to_load(library)
    return prepare_to_trace(library)


def __getattr__(name):
    """A module that calls `driver` through C imports `_c_interface_of_driver` from here, as an extern class."""
    if not name.startswith("_c_interface_of_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = f"{PACKAGE}.{name.removeprefix('_c_interface_of_')}"
    # The module cimports its own declarations too, and must not import itself.
    cdef PyObject *found = PyImport_GetModule(module_name)
    module = <object>found if found else PyImport_Import(module_name)
    Py_XDECREF(found)
    with cython.critical_section(lock):
        for address in state.libraries:
            if (<Library *><uintptr_t>address).module == <PyObject *>module:
                prepare_for_c(<Library *><uintptr_t>address)
    return object


_stream_of = stream_of_for(&ADDRESS)  # for a package whose modules have no type of stream


def _use_caches(bint are_used):
    """For the tests, which run both ways."""
    cg_shared.skips_caches = not are_used
    empty_map(&state.traits)
    empty_map(&state.dtype_names)
    empty_map(&state.checked_kernels)
    empty_map(&state.queues_by_stream_id)
    state.current_cupy_stream, state.last_cupy_home = None, NULL
    for address in state.libraries:
        (<Library *><uintptr_t>address).recent_notes = NULL


cdef object export(Library *library, name):
    cdef const Export *row = library.exports
    cdef bytes wanted = name.encode(errors="replace")
    module = <object>library.module
    while row.name and (strcmp(row.name, wanted) or strlen(row.name) != <size_t>len(wanted)):
        row += 1
    if row.name and row.what == CG_VARIABLE:
        return value_of_variable(library, row)
    if row.name and row.what == CG_DTYPE:
        value = dtype_of(row.type)
    elif row.name and row.what == CG_ERROR:
        value = errors.error_subclass(module, text(library.error_name), error_name(library, row.status))
    elif row.name:
        with cython.critical_section(lock):
            value = class_of(row.type)
    elif name == "__all__":
        value = starred_names(library)
    elif name == "_enum_members":
        value = enum_members(library)
    elif name == "LoadError":
        value = errors.LoadError
    elif library.error_name and name == text(library.error_name):
        status_enum = class_of(library.status) if library.status.kind == CG_ENUM else None
        c_names = by_name(library.status_names)
        value = errors.error_class(module, name, status_enum, text(library.status_fields), c_names)
    elif name.startswith("__"):
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    else:
        raise AttributeError(hints.unknown_name(module, name), name=name)
    return module.__dict__.setdefault(name, value)


cdef object value_of_variable(Library *library, const Export *row):
    cdef const void *address = row.value
    if row.symbol:
        address = find_symbol(library, row.symbol, NULL)
    with cython.critical_section(lock):
        if row.type.kind == CG_ARRAY:
            return load_list(row.type.element, address, row.type.count)
        return load(row.type, address)


cdef list starred_names(Library *library):
    """Leave out the exported variables, so that `import *` needs no library."""
    cdef const Export *row = library.exports
    names = {name for name in exported_names(library) if not name.startswith("_")}
    while row.name:
        if row.symbol:
            names.discard(text(row.name))
        row += 1
    return sorted(names)


cdef list exported_names(Library *library):
    cdef const Export *row = library.exports
    names = {*(<object>library.module).__dict__, "LoadError"}
    if library.error_name:
        names.add(text(library.error_name))
    while row.name:
        names.add(text(row.name))
        row += 1
    return sorted(names)


cdef dict enum_members(Library *library):
    """The enums that have a member of each name."""
    cdef const Export *row = library.exports
    cdef dict homes = {}
    while row.name:
        if row.what == CG_CLASS and row.type.kind == CG_ENUM and text(row.name) == name_of(row.type):
            for name, _ in members_of(row.type):
                homes.setdefault(name, []).append(text(row.name))
        row += 1
    return homes


cdef object size_of(cls):
    cdef Type *row = NULL
    if isinstance(cls, type):
        if isinstance(cls, enums.CudaEnumType):
            return cls._size_
        row = struct_row(cls)
        row = row if row else type_of_class(state.rows_by_class, cls, Handle)
    if row == NULL:
        raise TypeError(f"sizeof() takes one of this package's struct, handle or enum classes, not {cls!r}")
    return row.size


cdef bint has_function(Library *library, name) except -1:
    cdef Function *function = library.functions
    if not isinstance(name, str):
        reject(name, "a function's name")
    while function.wrapper != NULL and text(function.method.ml_name) != name:
        function += 1
    if function.wrapper == NULL or function.symbol == NULL:
        return function.wrapper != NULL
    try:
        find_symbol(library, function.symbol, function.per_thread_symbol)
    except errors.LoadError:
        return False
    return True

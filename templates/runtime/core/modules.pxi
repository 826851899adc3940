# A generated module's names.

cdef list installed = []  # the address of each Library


cdef int install(Library *library, module_name, list lenders) except -1:
    """Add the functions to the module. Classes cost more, and are made by `export` on first use."""
    cdef Function *function = library.functions
    module = imported_modules[module_name]
    modules[text(library.name)] = module
    Py_INCREF(module)
    quicken_lookups(module)
    for lender in lenders:
        PyImport_Import(f"{package}.{lender}")
    library.module, library.dispatch = <PyObject *>module, <void *>dispatch
    library.recall = <void *>recall
    if library.uses_driver:
        answer_by_driver(library)
    installed.append(<uintptr_t>library)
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
    module = PyImport_Import(f"{package}.{name.removeprefix('_c_interface_of_')}")
    with cython.critical_section(lock):
        for address in installed:  # a module that cimports its own declarations is not among them yet
            if (<Library *><uintptr_t>address).module == <PyObject *>module:
                prepare_for_c(<Library *><uintptr_t>address)
    return object


cdef object export(Library *library, name):
    cdef const Export *row = library.exports
    cdef bytes wanted = name.encode(errors="replace")
    module = <object>library.module
    while row.name and (strcmp(row.name, wanted) or strlen(row.name) != <size_t>len(wanted)):
        row += 1
    if row.name and row.what == CG_DTYPE:
        value = dtype_of(row.type)
    elif row.name and row.what == CG_ERROR:
        value = errors.error_subclass(module, text(library.error_name), error_name(library, row.status))
    elif row.name:
        with cython.critical_section(lock):
            value = class_of(row.type)
    elif name == "__all__":
        value = [name for name in exported_names(library) if not name.startswith("_")]
    elif name == "_enum_members":
        value = enum_members(library)
    elif name == "LoadError":
        value = errors.LoadError
    elif library.error_name and name == text(library.error_name):
        status_enum = class_of(library.status) if library.status.kind == CG_ENUM else None
        value = errors.error_class(module, name, status_enum, text(library.status_fields))
    elif name.startswith("__"):
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    else:
        raise AttributeError(hints.unknown_name(module, name), name=name)
    return module.__dict__.setdefault(name, value)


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
        if isinstance(cls, enum_metaclass):
            return cls._size_
        row = struct_row(cls)
        row = row if row else type_of_class(cls, Handle)
    if row == NULL:
        raise TypeError(f"sizeof() takes one of this package's struct, handle or enum classes, not {cls!r}")
    return row.size

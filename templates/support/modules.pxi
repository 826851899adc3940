# A generated module's names, and its shared library.

cdef int install(Library *library, module_name) except -1:
    """Add the functions to the module. Classes cost more, and are made by `export` on first use."""
    cdef Function *function = library.functions
    module = PyImport_Import("sys").modules[module_name]
    Py_INCREF(module)
    library.module, library.dispatch = <PyObject *>module, <void *>dispatch
    cdef dict namespace = module.__dict__
    while function.wrapper:
        name = PyUnicode_InternFromString(function.method.ml_name)
        namespace[name] = PyCFunction_NewEx(&function.method, module, module_name)
        function += 1
    return speed_up_module(module)


cdef object export(Library *library, name):
    cdef const Export *row = library.exports
    cdef bytes wanted = name.encode(errors="replace")
    module = <object>library.module
    while row.name and (strcmp(row.name, wanted) or strlen(row.name) != <size_t>len(wanted)):
        row += 1
    if row.name:
        with cython.critical_section(lock):
            value = class_of(row.type)
    elif name == "__all__":
        value = [name for name in exported_names(library) if not name.startswith("_")]
    elif name == "_enum_members":
        value = enum_members(library)
    elif name == "LoadError":
        value = helper("_errors").LoadError
    elif library.error_name and name == text(library.error_name):
        value = helper("_errors").error_class(module, name, class_of(library.status))
    elif name.startswith("__"):
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    else:
        raise AttributeError(helper("_errors").unknown_name(module, name), name=name)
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
        if row.type.kind == CG_ENUM and text(row.name) == name_of(row.type):
            for name, _ in members_of(row.type):
                homes.setdefault(name, []).append(text(row.name))
        row += 1
    return homes


cdef object size_of(cls):
    cdef Type *row = NULL
    if isinstance(cls, type):
        if class_pointer(cls) == enum_metaclass:
            return cls._size_
        row = type_of_class(cls, Struct)
        row = row if row else type_of_class(cls, Handle)
    if row == NULL:
        raise TypeError(f"sizeof() takes one of this package's struct, handle or enum classes, not {cls!r}")
    return row.size


cdef int open_library(Library *library) except -1:
    cdef void *handle = NULL if library.comes_with_toolkit else dlopen(library.soname, RTLD_NOW)
    if handle == NULL:
        handle = address_in(helper("_find").open_library(text(library.name)))
    if getenv(b"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"):
        library.is_per_thread = helper("_find").wants_per_thread_stream()
    library.handle = handle
    return 0


cdef void *find_symbol(Library *library, const char *symbol, const char *per_thread_symbol) except NULL:
    with cython.critical_section(lock):
        if library.handle == NULL:
            open_library(library)
    if library.is_per_thread and per_thread_symbol:
        symbol = per_thread_symbol
    cdef void *address = dlsym(library.handle, symbol)
    if address == NULL:
        raise helper("_errors").LoadError(
            f"{text(library.soname)} has no symbol {text(symbol)}. "
            "It is older than the headers that these bindings were made from; upgrade it to use this function."
        )
    return address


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
    except helper("_errors").LoadError:
        return False
    return True

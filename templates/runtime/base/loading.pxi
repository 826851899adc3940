# A module's shared library, which is opened at the first call, and its symbols.
#
# C code may make that call from any thread, and after Python has ended. So only the search for candidates and the
# exceptions need the GIL, and a module whose C interface is in use lists its candidates beforehand.

cdef enum:
    LONGEST_SYMBOL = 1024

cdef const char *PER_THREAD = b"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"


cdef int prepare_to_load(Library *library) except -1:
    """Import the searches now, since the first call may come at exit, when nothing can be imported."""
    library.find = find_without_python
    if library.is_searched_for:
        state.searches = PyImport_Import(f"{PACKAGE}._libraries").LIBRARIES
    return 0


cdef object candidates_of(Library *library):
    """Each is a path or the soname, or else empty for a copy that the process has already loaded.

    The libraries that a candidate needs are loaded as it is given.
    """
    if library.is_searched_for:
        return state.searches[text(library.name)].prepared_candidates()
    return [text(library.soname)]


cdef int prepare_for_c(Library *library) except -1:
    if cg_published(&library.handle) or library.candidates:
        return 0
    cdef list places = [PyUnicode_EncodeFSDefault(each) for each in candidates_of(library)]
    cdef const char **listed = <const char **>calloc(len(places) + 1, sizeof(char *))
    if listed == NULL:
        raise MemoryError
    for index in range(len(places)):
        listed[index] = strdup(<bytes>places[index])
    cg_publish(&library.candidates, listed)
    return 0


cdef int per_thread_setting() noexcept nogil:
    """-1 if it is neither on nor off."""
    cdef char[8] word
    cdef char more
    cdef const char *setting = getenv(PER_THREAD)
    cdef int words = sscanf(setting, b"%7s %c", word, &more) if setting else 0
    if words < 1 or (words == 1 and (not strcmp(word, b"0") or not PyOS_mystricmp(word, b"false"))):
        return 0
    return 1 if words == 1 and (not strcmp(word, b"1") or not PyOS_mystricmp(word, b"true")) else -1


cdef bint has_banner(Library *library, const char *path) noexcept nogil:
    """Tell whether the file is of the right major version, where the soname does not."""
    return not library.banner[0] or cg_file_contains(path, library.banner)


cdef bint open_candidate(Library *library, const char *place) noexcept nogil:
    """Open the library there. If that fails and the loader has no cause, the file is of another major version."""
    cdef bint is_path = cg_is_path(place)
    cdef const char **companion = library.companions
    cg_loader_error()
    if is_path and not has_banner(library, place):
        return False
    cdef void *handle = cg_open_library(place) if place[0] else cg_loaded_library(library.soname)
    if handle == NULL or not (is_path or has_banner(library, cg_path_of(handle))):
        return False
    while companion[0]:  # the library opens these by name, and some wheels do not tell it to look beside itself
        if not cg_open_libraries_beside(cg_path_of(handle), companion[0]):
            return False
        companion += 1
    library.is_per_thread = per_thread_setting() == 1 and library.has_per_thread_symbols
    cg_publish_once(&library.handle, handle)  # another thread may have been faster
    return True


cdef inline int open_library(Library *library) except -1:
    return 0 if cg_published(&library.handle) else search_for_library(library)


cdef int search_for_library(Library *library) except -1:
    if per_thread_setting() < 0:
        raise ValueError(f"{text(PER_THREAD)} must be 0 or 1, not {PyUnicode_DecodeFSDefault(getenv(PER_THREAD))!r}")
    search = state.searches[text(library.name)] if library.is_searched_for else None
    tried = []
    for place in candidates_of(library):
        path = PyUnicode_EncodeFSDefault(place)
        if open_candidate(library, path):
            state.chosen_places[text(library.name)] = place
            return 0
        cause = cg_loader_error()
        if place:
            tried.append(PyUnicode_DecodeFSDefault(cause) if cause else f"{place}: not of CUDA {search.major}")
    advice = text(library.remedy) if search is None else search.advice()
    message = "\n  ".join([f"{text(library.soname)} could not be loaded. {advice} Tried:", *tried])
    raise errors.with_status(<object>library.module, "library", errors.missing_library(message))


cdef inline int check_answer() except -1:
    """Raise the LoadError that a question has set, if the library lacks a function for it."""
    return reraise() if PyErr_Occurred() else 0


cdef bint selects_per_thread_stream(Call *call) except -1:
    open_library(call.library)
    return call.library.is_per_thread


cdef void *find_without_python(Library *library, const char *symbols, const char *per_thread_symbols) noexcept nogil:
    """Null if there is none. Each string may list older symbols too, with spaces between."""
    cdef char[LONGEST_SYMBOL] symbol
    cdef const char **place = <const char **>cg_published(&library.candidates)
    cdef void *address = NULL
    while cg_published(&library.handle) == NULL:
        if place == NULL or place[0] == NULL or per_thread_setting() < 0:
            return NULL
        open_candidate(library, place[0])
        place += 1
    if library.is_per_thread and per_thread_symbols:
        symbols = per_thread_symbols
    while address == NULL and symbols[0]:
        length = strcspn(symbols, b" ")
        snprintf(symbol, sizeof(symbol), b"%.*s", <int>length, symbols)
        address = cg_function_in(library.handle, symbol)
        symbols += length + (symbols[length] == b" ")
    return address


cdef void *find_symbol(Library *library, const char *symbol, const char *per_thread_symbol) except NULL:
    with cython.critical_section(lock):
        open_library(library)
    cdef void *address = find_without_python(library, symbol, per_thread_symbol)
    if address:
        return address
    wanted = text(per_thread_symbol if library.is_per_thread and per_thread_symbol else symbol).split()[0]
    cause = "It is older than the headers that these bindings were made from; upgrade it to use this function."
    if library.is_searched_for:
        path = PyUnicode_DecodeFSDefault(cg_path_of(library.handle))
        cause = state.searches[text(library.name)].why_missing(wanted, path) or cause
    missing = errors.FunctionNotFoundError(f"{text(library.soname)} has no symbol {wanted}. {cause}")
    raise errors.with_status(<object>library.module, "function", missing)

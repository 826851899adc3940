# One call: its status on the way out.

cdef object status_of(Call *call, uint64_t status):
    return <object>recent_member(call.library.status, status).member


cdef object status_alone(Call *call, uint64_t status):
    return <object>recent_member(call.library.status, status).alone


cdef object reply(Call *call, uint64_t status, Type *type, const void *output):
    value = load_quickly(type, output)
    return pair(recent_member(call.library.status, status).member, value)


cdef object failure(Call *call, uint64_t status, int outputs):
    return status_alone(call, status) + (None,) * outputs


cdef int fail(Call *call, uint64_t status, void *handle, bint is_new, tuple outputs, detail) except -1:
    """Raise the library's error. `handle` has a log, and is destroyed if the failed call has made it."""
    cdef Library *library = call.library
    cdef const char *described = library.describe(<int64_t>status) if library.describe else NULL
    description = decoded(described, strlen(described)) if described else None
    log = log_of(library, handle) if handle else None
    if handle != NULL and is_new and library.discard != NULL:
        library.discard(handle)
    cls = getattr(<object>library.module, text(library.error_name))
    raise cls(status_of(call, status), text(call.function.method.ml_name), description, log, outputs, detail)


cdef str log_of(Library *library, void *handle):
    cdef size_t size = library.log_size(handle)
    cdef bytearray log = bytearray(size + 1)
    if size:
        library.read_log(handle, log)
    return decoded(log, strlen(log))

# One call: its status on the way out.

cdef enum:
    SMALL_TEXT = 256


cdef object status_of(Call *call, uint64_t status):
    if status:
        note_failure(call, status)
    return as_object(recent_member(call.library.status, status).member)


cdef object status_alone(Call *call, uint64_t status):
    if status:
        note_failure(call, status)
    return as_object(recent_member(call.library.status, status).alone)


cdef object reply(Call *call, uint64_t status, Type *type, const void *output):
    value = load_quickly(type, output)
    # The tuple may outlive its use, so it must hold nothing that is large or that could be part of a cycle.
    cdef bint is_small = type.kind not in (CG_BYTES, CG_STRUCT, CG_REFERENCE, CG_TEXT)
    if type.kind == CG_TEXT and value is not None:
        is_small = len(value) < SMALL_TEXT
    return pair(&state.last_pair, recent_member(call.library.status, status).member, value, is_small)


cdef object reply_with_struct(Call *call, uint64_t status, made):
    cdef PyObject *member = recent_member(call.library.status, status).member
    return pair(&state.last_pair, member, made, may_linger((<Struct>made).type))


cdef object failure(Call *call, uint64_t status, int outputs):
    return status_alone(call, status) + (None,) * outputs


cdef int fail(Call *call, uint64_t status, void *handle, bint is_new, tuple outputs, detail) except -1:
    """Raise the library's error. `handle` has a log, and is destroyed if the failed call has made it."""
    cdef Library *library = call.library
    note_failure(call, status)
    log = log_of(library, handle) if handle else drivers_log(library, status)
    if handle != NULL and is_new and library.discard != NULL:
        library.discard(handle)
        check_answer()
    raise error_for(library, status, text(call.function.method.ml_name), log, outputs, detail)


cdef int fail_with_amount(Call *call, int64_t amount) except -1:
    cdef int cause = errno
    if amount == -1:
        base = getattr(<object>call.library.module, text(call.library.error_name))
        description = decoded(strerror(cause), strlen(strerror(cause)))
        raise errors.system_error(base, cause, text(call.function.method.ml_name), description)
    return fail(call, -amount, NULL, False, (), None)


cdef object error_for(Library *library, uint64_t status, str function, str log, tuple outputs, detail):
    cdef const char *described = library.describe(<int64_t>status) if library.describe else NULL
    check_answer()
    description = decoded(described, strlen(described)) if described else None
    cls = getattr(<object>library.module, error_name(library, <int64_t>status))
    return cls(<object>recent_member(library.status, status).member, function, description, log, outputs, detail)


cdef str error_name(Library *library, int64_t status):
    cdef const Export *row = library.exports
    while row.name and (row.what != CG_ERROR or row.status != status):
        row += 1
    return text(row.name if row.name else library.error_name)


cdef str log_of(Library *library, void *handle):
    cdef size_t size = library.log_size(handle)
    check_answer()
    cdef bytearray log = bytearray(size + 1)
    if size:
        library.read_log(handle, log)
        check_answer()
    return decoded(log, strlen(log))

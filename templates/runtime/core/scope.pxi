# Memory and references that are given back together, whether a conversion ends well or not.

cdef enum:
    FREE, DECREF, ARRAY, RELEASE_BUFFER, UNPIN, COPY_BACK
    CHUNK_BYTES = 512


cdef inline char *aligned(char *address, size_t alignment) noexcept:
    return <char *>((<uintptr_t>address + alignment - 1) & ~(alignment - 1))


cdef int grow(Scope *scope, size_t count, size_t size, size_t alignment) except -1:
    cdef size_t total
    if multiply_overflows(count, size, &total) or add_overflows(total, alignment + CHUNK_BYTES, &total):
        raise MemoryError
    cdef Cleanup *chunk = <Cleanup *>PyMem_Calloc(1, total)
    if chunk == NULL:
        raise MemoryError
    chunk[0] = Cleanup(scope.cleanups, FREE, chunk, NULL)
    scope.cleanups = chunk
    scope.next, scope.end = <char *>(chunk + 1), <char *>chunk + total
    return 0


cdef inline char *allocate(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    """Not zeroed."""
    cdef size_t total
    cdef char *start = aligned(scope.next, alignment)
    if multiply_overflows(count, size, &total) or start >= scope.end or total > <size_t>(scope.end - start):
        grow(scope, count, size, alignment)
        start = aligned(scope.next, alignment)
    scope.next = start + total
    return start


cdef char *allocate_zeroed(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    return <char *>memset(allocate(scope, count, size, alignment), 0, count * size)


cdef inline Cleanup *defer(Scope *scope, int kind, subject) except NULL:
    cdef Cleanup *cleanup = <Cleanup *>allocate(scope, 1, sizeof(Cleanup), sizeof(void *))
    Py_INCREF(subject)
    cleanup[0] = Cleanup(scope.cleanups, kind, <PyObject *>subject, NULL)
    scope.cleanups = cleanup
    return cleanup


cdef int hold(Scope *scope, subject) except -1:
    if scope.held:
        (<list>scope.held).append(subject)
    else:
        defer(scope, DECREF, subject)
    return 0


cdef void close_scope(Scope *scope) noexcept:
    cdef Cleanup cleanup
    while scope.cleanups:
        cleanup = scope.cleanups[0]
        scope.cleanups = cleanup.next
        if cleanup.kind == RELEASE_BUFFER:
            PyBuffer_Release(<Py_buffer *>cleanup.subject)
        elif cleanup.kind == FREE:
            PyMem_Free(cleanup.subject)
        else:
            if cleanup.kind == UNPIN:
                (<Struct>cleanup.subject).header.pins -= 1
            elif cleanup.kind == COPY_BACK:
                memcpy((<Struct>cleanup.subject).data, cleanup.source, (<Struct>cleanup.subject).type.size)
            Py_XDECREF(<PyObject *>cleanup.subject)


@cython.final
@cython.internal
@cython.no_gc_clear
cdef class Target:
    """What a pointer leads to, when that must outlast a call."""

    cdef void *address
    cdef size_t room
    cdef Scope scope
    cdef list held
    cdef Struct elements  # of a list
    cdef Callback callback

    def __dealloc__(self):
        close_scope(&self.scope)


cdef inline bint is_needed(Target target) noexcept:
    """A raw address has nothing to keep."""
    return target.scope.cleanups != NULL or len(target.held) > 0


cdef Target new_target():
    cdef Target target = Target.__new__(Target)
    target.held = []
    target.scope.held = <PyObject *>target.held
    target.room = CG_UNKNOWN
    return target

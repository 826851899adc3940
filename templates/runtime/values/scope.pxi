# Memory and references that are given back together, whether a conversion ends well or not.

cdef enum:
    FREE, DECREF, UNPIN, COPY_BACK
    CHUNK_BYTES = 4096


cdef inline void open_scope(Scope *scope, Library *library, char *stack, size_t size) noexcept:
    scope.next, scope.end, scope.cleanups, scope.operands, scope.library = stack, stack + size, NULL, NULL, library
    scope.converting, scope.work, scope.is_lasting, scope.position = -1, CG_DOES_NO_WORK, False, 0
    scope.ask_stream, scope.axes_to_note, scope.device = NULL, CG_OF_VIEWS, -1


cdef inline char *aligned(char *address, size_t alignment) noexcept:
    return <char *>((<uintptr_t>address + alignment - 1) & ~(alignment - 1))


cdef size_t bytes_for(size_t count, size_t size, size_t spare) except? 0:
    cdef size_t total
    if multiply_overflows(count, size, &total) or add_overflows(total, spare, &total) or <Py_ssize_t>total < 0:
        raise MemoryError
    return total


cdef int grow(Scope *scope, size_t count, size_t size, size_t alignment) except -1:
    cdef size_t total = bytes_for(count, size, alignment + CHUNK_BYTES)
    cdef Cleanup *chunk = <Cleanup *>PyMem_Malloc(total)
    if chunk == NULL:
        raise MemoryError
    chunk[0] = Cleanup(scope.cleanups, FREE, -1, chunk, NULL)
    scope.cleanups = chunk
    scope.next, scope.end = <char *>(chunk + 1), <char *>chunk + total
    return 0


cdef inline char *scratch(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    """Room that goes with the scope. It is not zeroed."""
    cdef size_t total
    cdef char *start = aligned(scope.next, alignment)
    if multiply_overflows(count, size, &total) or start >= scope.end or total > <size_t>(scope.end - start):
        grow(scope, count, size, alignment)
        start = aligned(scope.next, alignment)
    scope.next = start + total
    return start


cdef inline char *allocate(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    """Room for what the library is given, which may outlast the scope. It is not zeroed."""
    if scope.is_lasting:
        return allocate_lasting(scope, count, size, alignment)
    return scratch(scope, count, size, alignment)


cdef char *allocate_lasting(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    block = PyBytes_FromStringAndSize(NULL, bytes_for(count, size, alignment + 1))
    hold(scope, block)
    return aligned(bytes_in(block), alignment)


cdef char *allocate_zeroed(Scope *scope, size_t count, size_t size, size_t alignment) except NULL:
    return <char *>memset(allocate(scope, count, size, alignment), 0, count * size)


cdef inline Cleanup *defer(Scope *scope, int kind, subject) except NULL:
    cdef Cleanup *cleanup = <Cleanup *>scratch(scope, 1, sizeof(Cleanup), sizeof(void *))
    Py_INCREF(subject)
    cleanup[0] = Cleanup(scope.cleanups, kind, scope.converting, <PyObject *>subject, NULL)
    scope.cleanups = cleanup
    return cleanup


cdef inline int hold(Scope *scope, subject) except -1:
    defer(scope, DECREF, subject)
    return 0


cdef void close_scope(Scope *scope) noexcept:
    cdef Cleanup cleanup
    while scope.operands:  # first, since they may lie in what is freed below
        if scope.operands.held:
            Py_XDECREF(scope.operands.held)
        else:
            Py_XDECREF(scope.operands.anchor)
            Py_XDECREF(scope.operands.owner)
        scope.operands = scope.operands.next
    while scope.cleanups:
        cleanup = scope.cleanups[0]
        scope.cleanups = cleanup.next
        if cleanup.kind == FREE:
            PyMem_Free(cleanup.subject)
            continue
        if cleanup.kind == UNPIN:
            (<Struct>cleanup.subject).header.pins -= 1
        elif cleanup.kind == COPY_BACK:
            memcpy((<Struct>cleanup.subject).data, cleanup.source, (<Struct>cleanup.subject).type.size)
        Py_XDECREF(<PyObject *>cleanup.subject)


@cython.internal
@cython.no_gc_clear
cdef class Referent:
    """What a pointer leads to, when that must outlast a call."""

    cdef void *address
    cdef size_t room
    cdef list references  # all that its conversion allocated or borrowed
    cdef list memory  # what queued work must keep of that: each array's Held, or a callback. None if there is none
    cdef bint lists_kernel_arguments
    cdef Struct elements  # of a list
    cdef Callback callback
    cdef Handle handle  # if the pointer is a handle: an object of our own, which learns when that is destroyed


cdef inline bint is_among(uint64_t arguments, int argument) noexcept:
    return arguments == CG_EVERY_ARGUMENT or (argument >= 0 and arguments >> argument & 1)


cdef Referent take_over(Scope *scope, uint64_t arguments):
    """Return what a lasting scope holds for the arguments whose bits are set; None for nothing, as for an address."""
    cdef Cleanup *cleanup = scope.cleanups
    if cleanup == NULL and scope.operands == NULL:
        return None
    cdef Referent referent = Referent.__new__(Referent)
    referent.references, referent.room = [], CG_UNKNOWN
    while cleanup:
        if cleanup.kind != FREE and is_among(arguments, cleanup.argument):
            referent.references.append(<object>cleanup.subject)
        cleanup = cleanup.next
    referent.memory = handed.held_for(scope, arguments) or None if scope.operands else None
    return referent if referent.references or referent.memory else None


cdef Referent put_to_last(Type *type, value, void *destination):
    """Like `put`, for a value that no call's scope can hold."""
    cdef char[256] stack
    cdef Scope scope
    cdef size_t room = CG_UNKNOWN
    open_scope(&scope, type.library, stack, sizeof(stack))
    scope.is_lasting = True
    try:
        put(type, value, destination, &scope, &room)
        referent = take_over(&scope, CG_EVERY_ARGUMENT)
    finally:
        close_scope(&scope)
    if referent is not None:
        referent.room, referent.lists_kernel_arguments = room, type.kind == CG_KERNEL_ARGUMENTS and room != CG_UNKNOWN
    return referent

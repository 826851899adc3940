# The buffers that other objects export.

cdef bint names_objects(const char *format) noexcept:
    """Whether a format of the struct module has a Python object in it. Fields are named between colons."""
    cdef bint is_in_name = False
    while format and format[0]:
        if format[0] == b":":
            is_in_name = not is_in_name
        elif format[0] == b"O" and not is_in_name:
            return True
        format += 1
    return False


cdef int get_buffer(exporter, Py_buffer *buffer) except -1:
    if try_buffer(exporter, buffer, PyBUF_ANY_CONTIGUOUS | PyBUF_FORMAT) == 0:
        if not names_objects(buffer.format):
            return 0
        PyBuffer_Release(buffer)
    elif not PyErr_ExceptionMatches(ValueError):
        reraise()
    else:
        PyErr_Clear()  # numpy has no format for some types, such as bfloat16
        if not getattr(getattr(exporter, "dtype", None), "hasobject", False):
            return PyObject_GetBuffer(exporter, buffer, PyBUF_ANY_CONTIGUOUS)
    raise TypeError(f"this {type(exporter).__name__} holds Python objects, whose bytes mean nothing to a library")


cdef bint exports_buffer(exporter) except -1:
    """CuPy's and JAX's classes have a buffer, which raises for an array that the host cannot read."""
    cdef Py_buffer buffer
    try:
        PyObject_GetBuffer(exporter, &buffer, PyBUF_STRIDES)
    except Exception:
        return False
    PyBuffer_Release(&buffer)
    return True


@cython.final
@cython.internal
@cython.no_gc_clear
@cython.freelist(8)
cdef class HeldBuffer:
    """Like a memoryview, but it needs no format."""

    cdef Py_buffer[1] buffer  # an array, or Cython would show the collector its reference a second time
    cdef object exporter  # stands for that reference

    def __dealloc__(self):
        if self.exporter is not None:
            Py_INCREF(self.exporter)
            PyBuffer_Release(self.buffer)


cdef inline HeldBuffer with_exporter(HeldBuffer held):
    if <PyObject *>held.buffer[0].obj:
        held.exporter = held.buffer[0].obj
        Py_XDECREF(<PyObject *>held.exporter)
    return held


cdef HeldBuffer take_over_buffer(Cleanup *cleanup):
    """From a call's scope, so that it can outlast the call."""
    cdef HeldBuffer held = HeldBuffer.__new__(HeldBuffer)
    memcpy(held.buffer, cleanup.subject, sizeof(Py_buffer))
    cleanup.kind, cleanup.subject = DECREF, NULL
    return with_exporter(held)


cdef Py_buffer *hold_buffer(Scope *scope, exporter) except NULL:
    """While the scope lasts, the exporter can neither go away nor be resized."""
    cdef HeldBuffer held
    if scope.held:
        held = HeldBuffer.__new__(HeldBuffer)
        get_buffer(exporter, held.buffer)
        hold(scope, with_exporter(held))
        return held.buffer
    cdef Cleanup *cleanup = <Cleanup *>allocate(scope, 1, sizeof(Cleanup) + sizeof(Py_buffer), sizeof(void *))
    cdef Py_buffer *buffer = <Py_buffer *>(cleanup + 1)
    get_buffer(exporter, buffer)
    cleanup[0] = Cleanup(scope.cleanups, RELEASE_BUFFER, buffer, NULL)
    scope.cleanups = cleanup
    return buffer

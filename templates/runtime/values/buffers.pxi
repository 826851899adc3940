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


cdef int get_buffer(exporter, Py_buffer *buffer, int layout) except -1:
    if try_buffer(exporter, buffer, layout | PyBUF_FORMAT) == 0:
        if not names_objects(buffer.format):
            return 0
        PyBuffer_Release(buffer)
    elif not PyErr_ExceptionMatches(ValueError):
        reraise()
    else:
        PyErr_Clear()  # numpy has no format for some types, such as bfloat16
        if not getattr(getattr(exporter, "dtype", None), "hasobject", False):
            return PyObject_GetBuffer(exporter, buffer, layout)
    raise TypeError(f"this {type(exporter).__name__} holds Python objects, whose bytes mean nothing to a library")


@cython.final
@cython.internal
@cython.no_gc_clear
@cython.freelist(16)
cdef class BufferExport:
    """While this lives, a buffer's exporter can neither go away nor be resized."""

    cdef Py_buffer[1] buffer  # an array, or Cython would show the collector its reference a second time
    cdef object exporter  # it stands for that reference

    def __dealloc__(self):
        if self.exporter is not None:
            Py_INCREF(self.exporter)
            PyBuffer_Release(self.buffer)


cdef BufferExport export_of(exporter, int layout):
    cdef BufferExport made = BufferExport.__new__(BufferExport)
    get_buffer(exporter, made.buffer, layout)
    if <PyObject *>made.buffer[0].obj:
        made.exporter = made.buffer[0].obj
        Py_XDECREF(<PyObject *>made.exporter)
    return made


cdef Py_buffer *borrow_buffer(Scope *scope, exporter) except NULL:
    """BufferExport bytes that the library is done with when the call returns, such as a kernel's argument."""
    exported = export_of(exporter, PyBUF_ANY_CONTIGUOUS)
    hold(scope, exporter)
    hold(scope, exported)
    return exported.buffer


cdef int element_of_buffer(Py_buffer *buffer) noexcept:
    """Return 0 unless its format is that of one number."""
    cdef const char *format = buffer.format
    cdef bint is_swapped = False
    cdef int code
    while format and format[0] and strchr(b"@=<>!", format[0]):
        is_swapped = strchr(b">!" if PY_LITTLE_ENDIAN else b"<", format[0]) != NULL
        format += 1
    if format == NULL or not format[0] or (format[1] and format[0] != b"Z"):
        return 0
    if strchr(b"bhilqn", format[0]):
        code = DL_INT
    elif strchr(b"BHILQNP", format[0]):
        code = DL_UINT
    elif strchr(b"efdgZ?", format[0]):
        code = DL_COMPLEX if format[0] == b"Z" else DL_BOOL if format[0] == b"?" else DL_FLOAT
    else:
        return 0
    return element_for(BYTE_SWAPPED if is_swapped and buffer.itemsize > 1 else code, 8 * buffer.itemsize)

# Arrays and buffers that the library fills.

cdef int make_room(Call *call, Type *element, size_t count, void *pointer) except -1:
    """Point `pointer` to `count` zeroed elements; to nothing if there are none, which is how C asks for a count."""
    check_output(call, count, element.size)
    write_pointer(pointer, allocate_zeroed(call.scope, count, element.size, element.alignment) if count else NULL)
    return 0


cdef int check_output(Call *call, size_t count, size_t size) except -1:
    if count > CG_MAX_OUTPUT_BYTES // size:
        raise ValueError(
            f"{label(call.function)}: a count of {<Py_ssize_t>count} is negative or "
            f"beyond the limit for an output, {CG_MAX_OUTPUT_BYTES >> 20} MiB"
        )
    return 0


cdef object load_list(Type *element, const void *source, size_t count):
    if element.flags & CG_MANY:
        return array_of_copies(element, source, count if source else 0)
    return [load(element, <const char *>source + i * element.size) for i in range(count if source else 0)]


cdef object rows_asked_for(Call *call, int index, size_t most):
    if not is_given(call, index):
        return most
    call.scope.converting = index
    count = PyNumber_Index(<object>call.arguments[index])
    if not 0 <= count <= most:
        raise ValueError(f"the library's table has {most} entries, so it cannot give {count}")
    call.scope.converting = -1
    return count


cdef object load_table(Type *row, const void *source, size_t count):
    import numpy
    return numpy.frombuffer((<const char *>source)[:count * row.size] if source else b"", numpy_format(row))


cdef object with_field(made, str name, Call *call, int index):
    """Set the field again from Python, so that the struct keeps what it points to."""
    setattr(made, name, <object>call.arguments[index])
    return made

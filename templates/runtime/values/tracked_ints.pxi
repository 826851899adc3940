# For a library whose handles are ints: an int that is refused once it has been destroyed.
#
# An int has no room for anything else, so the handle that has its state is found by the int's own address.

cdef extern from *:
    r"""
    static PyObject *cg_reduce_tracked_int(PyObject *number, PyObject *unused) {
        return Py_BuildValue("O(N)", &PyLong_Type, PyNumber_Long(number));
    }

    static PyObject *cg_make_tracked_int_class(void (*deallocate)(PyObject *)) {
        static PyMethodDef methods[] = {{"__reduce__", cg_reduce_tracked_int, METH_NOARGS}, {NULL}};
        PyType_Slot slots[] = {{Py_tp_dealloc, deallocate}, {Py_tp_methods, methods}, {0}};
        PyType_Spec spec = {"cudagen.TrackedInt", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
        return PyType_FromSpecWithBases(&spec, (PyObject *)&PyLong_Type);
    }
    """
    object make_tracked_int_class "cg_make_tracked_int_class"(void (*deallocate)(PyObject *) noexcept)
    void PyObject_Free(void *)

cdef object TRACKED_INT = make_tracked_int_class(free_tracked_int)
cdef Create CREATE_INT = <Create>slot_of(<PyTypeObject *>INT, Py_tp_new)


cdef void free_tracked_int(PyObject *number) noexcept:
    cdef PyObject *cls = class_at(number)
    taken_from(&state.handles_of_ints, <uintptr_t>number)
    PyObject_Free(number)
    Py_XDECREF(cls)


cdef object tracked_int(Type *type, uint64_t bits):
    number = CREATE_INT(TRACKED_INT, (as_int(type, bits),), NULL)
    put_in(&state.handles_of_ints, <uintptr_t><PyObject *>number, new_handle(class_of(type), type, bits))
    return number


cdef int check_tracked_int(Type *type, number) except -1:
    cdef Handle handle = found_in(&state.handles_of_ints, <uintptr_t><PyObject *>number)
    if handle is None or not type.flags & CG_DESTROYABLE:
        return 0
    cdef Type *accepted = type
    while accepted and not is_handle_of(accepted, handle):
        accepted = accepted.element
    if accepted == NULL:
        expected, given = text(type.library.name), text(handle.type.library.name)
        raise TypeError(f"expected a {name_of(type)} of {expected}, and this is a {name_of(handle.type)} of {given}")
    usable_bits(handle)
    return 0

# For a library whose handles are ints: an int that is refused once it has been destroyed.
#
# An int has no room for anything else, so the handle that has its state is found by the int's own address.

cdef extern from *:
    r"""
    static void (*cg_forget_int)(PyObject *);

    static void cg_free_tracked_int(PyObject *number) {
        PyTypeObject *cls = Py_TYPE(number);
        cg_forget_int(number);
        PyObject_Free(number);
        Py_DECREF((PyObject *)cls);
    }

    static PyObject *cg_reduce_tracked_int(PyObject *number, PyObject *unused) {
        return Py_BuildValue("O(N)", &PyLong_Type, PyNumber_Long(number));
    }

    static PyObject *cg_make_tracked_int_class(void (*forget)(PyObject *)) {
        static PyMethodDef methods[] = {{"__reduce__", cg_reduce_tracked_int, METH_NOARGS}, {NULL}};
        PyType_Slot slots[] = {{Py_tp_dealloc, cg_free_tracked_int}, {Py_tp_methods, methods}, {0}};
        PyType_Spec spec = {"cudagen.TrackedInt", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
        cg_forget_int = forget;
        return PyType_FromSpecWithBases(&spec, (PyObject *)&PyLong_Type);
    }
    """
    object make_tracked_int_class "cg_make_tracked_int_class"(void (*forget)(PyObject *) noexcept)

cdef AddressMap handles_of_ints
cdef object TrackedInt = make_tracked_int_class(forget_int)
cdef Create create_int = <Create>slot_of(<PyTypeObject *>INT, Py_tp_new)


cdef void forget_int(PyObject *number) noexcept:
    taken_from(&handles_of_ints, <uintptr_t>number)


cdef object tracked_int(Type *type, uint64_t bits):
    number = create_int(TrackedInt, (as_int(type, bits),), NULL)
    put_in(&handles_of_ints, <uintptr_t><PyObject *>number, new_handle(class_of(type), type, bits))
    return number


cdef int check_tracked_int(Type *type, number) except -1:
    cdef Handle handle = found_in(&handles_of_ints, <uintptr_t><PyObject *>number)
    if handle is None or not type.flags & CG_DESTROYABLE:
        return 0
    if not is_handle_of(type, handle):
        expected, given = text(type.library.name), text(handle.type.library.name)
        raise TypeError(f"expected a {name_of(type)} of {expected}, and this is a {name_of(handle.type)} of {given}")
    usable_bits(handle)
    return 0


cdef int take_tracked_int(Call *call, int index, Type *type, void *value) except -1:
    """`took_recent_int` then takes the same int by itself."""
    cdef PyObject *number = call.arguments[index]
    cdef PyObject *former = type.recent_int
    if class_at(number) != <PyObject *>TrackedInt:
        return take(call, index, type, value)
    handle = <Handle>found_in(&handles_of_ints, <uintptr_t>number)
    if handle is None or handle.type.cls != type.cls or handle.state != ALIVE:
        return take(call, index, type, value)
    write_bits(value, type.size, bits_of(handle))
    type.recent_int, type.recent_handle = Py_NewRef(number), <PyObject *>handle  # the int keeps the handle
    Py_XDECREF(former)
    return 0

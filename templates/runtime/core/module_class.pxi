# The class of a generated module.
#
# Python has a quick way to look up a module's names, but not for one with a `__getattr__`, which ours need for their
# classes. Its slow way takes a third as long as a call, partly because it searches the class before the module.

cdef extern from *:
    r"""
    static getattrofunc cg_usual_attribute;
    static Py_ssize_t cg_module_dict_offset;

    static PyObject *cg_module_attribute(PyObject *module, PyObject *name) {
        PyObject *found = PyDict_GetItemWithError(*(PyObject **)((char *)module + cg_module_dict_offset), name);
        return found ? Py_NewRef(found) : PyErr_Occurred() ? NULL : cg_usual_attribute(module, name);
    }

    /* cloudpickle sends a module by its name, but knows one only by its exact class. */
    static PyObject *cg_reduce_module(PyObject *module, PyObject *unused) {
        PyObject *importlib = PyImport_ImportModule("importlib");
        PyObject *import = importlib ? PyObject_GetAttrString(importlib, "import_module") : NULL;
        Py_XDECREF(importlib);
        return import ? Py_BuildValue("N(N)", import, PyModule_GetNameObject(module)) : NULL;
    }

    static PyObject *cg_make_module_class(Py_ssize_t dict_offset) {
        static PyMethodDef methods[] = {{"__reduce__", cg_reduce_module, METH_NOARGS}, {NULL}};
        PyType_Slot slots[] = {{Py_tp_getattro, cg_module_attribute}, {Py_tp_methods, methods}, {0}};
        PyType_Spec spec = {"cudagen.module", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
        cg_module_dict_offset = dict_offset;
        cg_usual_attribute = PyType_GetSlot(&PyModule_Type, Py_tp_getattro);
        return PyType_FromSpecWithBases(&spec, (PyObject *)&PyModule_Type);
    }
    """
    object make_module_class "cg_make_module_class"(Py_ssize_t dict_offset)

cdef object ModuleType = PyImport_Import("types").ModuleType
cdef object module_class = make_module_class(ModuleType.__dictoffset__)


cdef int quicken_lookups(module) except -1:
    # Without a GIL, another thread could free what the lookup has found. A lazy loader may have a class of its own.
    if HAS_GIL and type(module) is ModuleType:
        module.__class__ = module_class
    return 0

/* Every use of the private parts of CPython, ctypes and numpy, each beside its twin that uses only the public API.
 *
 * A Python that is newer than these paths gets the twins, and so does a build with CFLAGS=-DCUDAGEN_PUBLIC_API.
 * `make bench ARGS=calls` shows what they gain, in its column "public API".
 */
#pragma once
#include <Python.h>
#include <stdint.h>
#include <string.h>

#if defined(CUDAGEN_PUBLIC_API) || defined(Py_LIMITED_API) || PY_VERSION_HEX >= 0x030F0000
#define CG_USES_PRIVATE_PATHS 0
#else
#define CG_USES_PRIVATE_PATHS 1
#endif

/* The macros that the limited API lacks. */

#ifdef Py_LIMITED_API
static inline PyObject *cg_item_at(PyObject *list_or_tuple, size_t index) {
    return PyList_CheckExact(list_or_tuple) ? PyList_GetItem(list_or_tuple, index) : PyTuple_GetItem(list_or_tuple, index);
}
#define cg_bytes_in PyBytes_AsString
#define cg_float_at PyFloat_AsDouble
#define cg_positional_count(flagged_count) 0 /* its classes are not called by vectorcall */
#else
#define cg_item_at PySequence_Fast_GET_ITEM
#define cg_bytes_in PyBytes_AS_STRING
#define cg_float_at PyFloat_AS_DOUBLE
#define cg_positional_count PyVectorcall_NARGS
#endif

#if PY_VERSION_HEX >= 0x030C0000 && CG_USES_PRIVATE_PATHS /* they are documented, but may change in any release */
#define cg_is_small_int(number) PyUnstable_Long_IsCompact((PyLongObject *)(number))
#define cg_small_int(number) PyUnstable_Long_CompactValue((PyLongObject *)(number))
#else
#define cg_is_small_int(number) 0
#define cg_small_int(number) 0
#endif

/* With that API, Cython makes a call of this even for a null, and has one for a null in every `return`. */
#ifdef Py_LIMITED_API
static inline void cg_release_if_any(PyObject *object) {
    if (object) Py_DECREF(object);
}
#undef Py_XDECREF
#define Py_XDECREF(object) cg_release_if_any((PyObject *)(object))
#endif

/* 1. Making (status, value). */

#if CG_USES_PRIVATE_PATHS
#define cg_replace_item(tuple, index, value) Py_SETREF(((PyTupleObject *)(tuple))->ob_item[index], value)
#else
#define cg_replace_item PyTuple_SetItem /* it is for a tuple that no one else has */
#endif

#ifdef Py_GIL_DISABLED
#define CG_MAY_REUSE 0
#else
#define CG_MAY_REUSE 1
#endif

typedef struct { PyObject *tuple, *status; } cg_LastPair;

/* Callers unpack it at once, so the last one is used again if no one else has it. From Python 3.14 on, a tuple caches its hash. */
static inline __attribute__((always_inline)) PyObject *cg_pair(cg_LastPair *last, PyObject *status, PyObject *value, int is_small) {
    if (!CG_MAY_REUSE || !is_small || Py_Version >= 0x030E0000) return PyTuple_Pack(2, status, value);
    if (last->tuple && Py_REFCNT(last->tuple) == 1 && last->status == status) {
        cg_replace_item(last->tuple, 1, Py_NewRef(value));
        return Py_NewRef(last->tuple);
    }
    PyObject *made = PyTuple_Pack(2, status, value), *former = last->tuple;
    last->tuple = Py_XNewRef(made), last->status = status;
    Py_XDECREF(former);
    return made;
}

/* 2. Making a handle's or a struct's class, which is never freed, and finding its row of the tables again.
 *    cg_row_of takes a subclass of a made class too, and gives null for any other. The twins file rows in the dict `rows`. */

typedef struct { void *create, *call, *get, *set; PyGetSetDef *fields; PyMethodDef *methods; } cg_Slots;

#if CG_USES_PRIVATE_PATHS /* a static type can be called without a tuple and a dict, and can have the row behind it */

typedef struct { PyTypeObject base; void *row; } cg_Class;

static inline PyObject *cg_base_of(PyObject *cls) { return (PyObject *)((PyTypeObject *)cls)->tp_base; }

static inline PyObject *cg_make_class(PyObject *rows, const char *name, const char *doc, void *row, PyObject *base, cg_Slots slots) {
    cg_Class *made = calloc(1, sizeof *made);
    char *kept_name = strdup(name);
    if (!made || !kept_name) return PyErr_NoMemory();
    made->base = (PyTypeObject){
        PyVarObject_HEAD_INIT(&PyType_Type, 0)
        .tp_name = kept_name, .tp_doc = doc, .tp_base = (PyTypeObject *)base, .tp_getset = slots.fields,
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_methods = slots.methods,
        .tp_new = (newfunc)slots.create, .tp_vectorcall = (vectorcallfunc)slots.call,
        .tp_getattro = (getattrofunc)slots.get, .tp_setattro = (setattrofunc)slots.set,
    };
    made->row = row;
    return PyType_Ready(&made->base) < 0 ? NULL : Py_NewRef(made);
}

static inline void *cg_row_of(PyObject *rows, PyObject *cls, PyObject *base) {
    while (cls && cg_base_of(cls) != base) cls = cg_base_of(cls);
    return cls && !PyType_HasFeature((PyTypeObject *)cls, Py_TPFLAGS_HEAPTYPE) ? ((cg_Class *)cls)->row : NULL;
}

#else

static inline PyObject *cg_base_of(PyObject *cls) { return PyType_GetSlot((PyTypeObject *)cls, Py_tp_base); }

static inline PyObject *cg_make_class(PyObject *rows, const char *name, const char *doc, void *row, PyObject *base, cg_Slots slots) {
    /* A heap type's own deallocator lets go of the class too, and is faster than the one for any subclass. */
    int is_on_heap = PyType_GetFlags((PyTypeObject *)base) & Py_TPFLAGS_HEAPTYPE;
    void *deallocate = is_on_heap ? PyType_GetSlot((PyTypeObject *)base, Py_tp_dealloc) : NULL;
    PyType_Slot every[] = {
        {Py_tp_doc, (void *)doc}, {Py_tp_new, slots.create}, {Py_tp_getattro, slots.get}, {Py_tp_setattro, slots.set},
        {Py_tp_getset, slots.fields}, {Py_tp_methods, slots.methods}, {Py_tp_dealloc, deallocate},
    };
    PyType_Slot given[sizeof every / sizeof *every + 1] = {{0}}, *next = given;
    for (size_t index = 0; index < sizeof every / sizeof *every; index++)
        if (every[index].pfunc) *next++ = every[index];
    unsigned immutable_if_base_is = PyType_GetFlags((PyTypeObject *)base) & Py_TPFLAGS_IMMUTABLETYPE;
    PyType_Spec spec = {strdup(name), 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | immutable_if_base_is, given};
    if (!spec.name) return PyErr_NoMemory();
    PyObject *made = PyType_FromSpecWithBases(&spec, base), *address = PyLong_FromVoidPtr(row);
    if (made && (!address || PyDict_SetItem(rows, made, address) < 0)) Py_CLEAR(made);
    Py_XDECREF(address);
    return made;
}

static inline void *cg_row_of(PyObject *rows, PyObject *cls, PyObject *base) {
    while (cls && cg_base_of(cls) != base) cls = cg_base_of(cls);
    PyObject *address = cls ? PyDict_GetItem(rows, cls) : NULL;
    return address ? PyLong_AsVoidPtr(address) : NULL;
}

#endif

/* 3. Reading a ctypes or numpy number. Asking for its buffer costs more than the rest of a kernel argument, so the
 *    first one of a class shows where they all keep their bytes. The twin learns nothing, and each is asked. */

enum { CG_PLACE_UNKNOWN, CG_AFTER_HEADER /* as in numpy */, CG_BEHIND_POINTER /* as in ctypes */ };

#if CG_USES_PRIVATE_PATHS

static inline const void *cg_number_in(PyObject *number, int place) {
    return place == CG_BEHIND_POINTER ? *(void **)(number + 1) : (void *)(number + 1);
}

static inline int cg_place_of_number(PyObject *number, const void *bytes, int is_ctypes) {
    int place = is_ctypes ? CG_BEHIND_POINTER : CG_AFTER_HEADER;
    return cg_number_in(number, place) == bytes ? place : CG_PLACE_UNKNOWN;
}

#else

static inline const void *cg_number_in(PyObject *number, int place) { return number; /* never asked */ }

static inline int cg_place_of_number(PyObject *number, const void *bytes, int is_ctypes) { return CG_PLACE_UNKNOWN; }

#endif

/* 4. Reading an enum's member, as in `RedOp.Sum`. Since the metaclass has a __getattr__, CPython makes a bound method
 *    and a tuple for each lookup, even one that succeeds. This slot gives the same answers without them. */

#if CG_USES_PRIVATE_PATHS

static inline PyObject *cg_class_attribute(PyObject *cls, PyObject *name) {
    PyObject *found = PyType_Type.tp_getattro(cls, name);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError)) return found;
    PyErr_Clear();
    return PyObject_CallMethod((PyObject *)Py_TYPE(cls), "__getattr__", "OO", cls, name);
}

static inline void cg_shorten_lookups(PyObject *metaclass) { ((PyTypeObject *)metaclass)->tp_getattro = cg_class_attribute; }

#else

static inline void cg_shorten_lookups(PyObject *metaclass) {}

#endif

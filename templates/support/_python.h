/* The parts of CPython's C API that _core needs and Cython has no words for. */
#pragma once
#include "_core.h"

#if PY_VERSION_HEX < 0x030D0000
#define Py_IsFinalizing _Py_IsFinalizing
#endif

/* A handle's or struct's class. It is never freed, like the static types that it imitates. */
typedef struct { PyTypeObject base; cg_Type *type; } cg_Class;

typedef struct { void *create, *call, *get, *set; PyGetSetDef *fields; PyMethodDef *methods; } cg_Slots;

static PyObject *cg_make_class(const char *name, cg_Type *type, PyObject *base, cg_Slots slots) {
    cg_Class *made = PyMem_RawCalloc(1, sizeof *made);
    char *kept_name = strdup(name);
    if (!made || !kept_name) return PyErr_NoMemory();
    made->base = (PyTypeObject){
        PyVarObject_HEAD_INIT(&PyType_Type, 0)
        .tp_name = kept_name, .tp_doc = type->doc, .tp_base = (PyTypeObject *)base, .tp_getset = slots.fields,
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_methods = slots.methods,
        .tp_new = (newfunc)slots.create, .tp_vectorcall = (vectorcallfunc)slots.call,
        .tp_getattro = (getattrofunc)slots.get, .tp_setattro = (setattrofunc)slots.set,
    };
    made->type = type;
    return PyType_Ready(&made->base) < 0 ? NULL : Py_NewRef(made);
}

/* The row of a made class or of a subclass of one; null for the base classes themselves. */
static inline cg_Type *cg_type_of_class(PyObject *cls, PyObject *base) {
    PyTypeObject *made = (PyTypeObject *)cls;
    while (made && made->tp_base != (PyTypeObject *)base) made = made->tp_base;
    return made && !(made->tp_flags & Py_TPFLAGS_HEAPTYPE) ? ((cg_Class *)made)->type : NULL;
}

static inline PyObject *cg_base_at(PyObject *cls) { return (PyObject *)((PyTypeObject *)cls)->tp_base; }

/* Only the made classes know their size, so only they may make instances. Returns the former tp_new. */
static void *cg_replace_new(PyObject *base, void *create) {
    void *former = ((PyTypeObject *)base)->tp_new;
    ((PyTypeObject *)base)->tp_new = (newfunc)create;
    return former;
}

/* Out of line, so that the quick path that calls it needs no stack frame. */
__attribute__((noinline)) static int cg_take_slowly(cg_Call *, int, cg_Type *, void *);

/* Too long for the compiler's taste, but a launch runs it for each argument. */
static inline __attribute__((always_inline)) int cg_put_word(PyObject *, PyObject *, uint64_t *);

/* Tells Cython that an exception is set. */
static inline int cg_reraise(void) { return -1; }

/* Whether int(value) loses nothing: a float has __int__ too, but also __float__. */
static inline int cg_is_whole(PyObject *value) {
    PyNumberMethods *number = Py_TYPE(value)->tp_as_number;
    return number && (number->nb_index || (number->nb_int && !number->nb_float));
}

static inline int cg_small_int(PyObject *value, uint64_t *out) {
    if (!CG_IS_POSITIVE_WITH(value, 2)) return cg_one_digit(value, out);
    return *out = CG_DIGITS(value)[0] | (uint64_t)CG_DIGITS(value)[1] << PyLong_SHIFT, 1;
}

/* (status, value). Callers unpack it at once, so the last one is used again if no one else has it. */
static inline PyObject *cg_pair(PyObject *status, PyObject *value) {
#if !defined(Py_GIL_DISABLED) && PY_VERSION_HEX < 0x030E0000 /* later tuples cache their hash */
    static PyObject *last;
    if (!PyType_IS_GC(Py_TYPE(value)) && !PyBytes_CheckExact(value)) { /* small, so keeping it costs nothing */
        if (last && Py_REFCNT(last) == 1 && PyTuple_GET_ITEM(last, 0) == status) {
            PyObject *former = PyTuple_GET_ITEM(last, 1);
            PyTuple_SET_ITEM(last, 1, Py_NewRef(value));
            Py_DECREF(former);
        } else {
            Py_XSETREF(last, PyTuple_Pack(2, status, value));
        }
        return Py_XNewRef(last);
    }
#endif
    return PyTuple_Pack(2, status, value);
}

static PyObject *cg_cuda_stream(PyObject *stream, PyObject *unused) {
    return Py_BuildValue("(iN)", 0, PyNumber_Index(stream));
}

static PyMethodDef cg_stream_methods[] = {
    {"__cuda_stream__", cg_cuda_stream, METH_NOARGS, "__cuda_stream__($self, /)\n--\n\nThe protocol's version, and the stream."},
    {NULL},
};

/* Tokens of callbacks that CUDA is done with. Any thread may push one, with no lock and no GIL. */
typedef struct cg_Retired { struct cg_Retired *next; void *token; } cg_Retired;
static cg_Retired *cg_retired;

static inline void cg_push_retired(cg_Retired *node) {
    node->next = __atomic_load_n(&cg_retired, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&cg_retired, &node->next, node, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
}

static inline cg_Retired *cg_take_retired(void) { return __atomic_exchange_n(&cg_retired, NULL, __ATOMIC_ACQUIRE); }

# cython: language_level=3, binding=False, auto_pickle=False, freethreading_compatible=True
# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, autotestdict=False
"""Converts between Python and C for the generated modules, by their tables. It knows no toolkit."""

cimport cython
from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_Append, PyList_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject_GetAttr
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.math cimport isinf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, getenv, malloc
from libc.string cimport memcmp, memcpy, memmove, memset, strcmp, strlen
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym


cdef extern from "_python.h":
    ctypedef struct PyGetSetDef:
        const char *name
        void *get
        void *set
        const char *doc
        void *closure

    ctypedef struct Slots "cg_Slots":
        void *create
        void *call
        void *get
        void *set
        PyGetSetDef *fields

    ctypedef struct Retired "cg_Retired":
        Retired *next
        void *token

    object make_class "cg_make_class"(const char *, Type *, object base, Slots)
    Type *type_of_class "cg_type_of_class"(object cls, object base)
    void *replace_new "cg_replace_new"(object base, void *create)
    int reraise "cg_reraise"() except -1
    bint is_whole "cg_is_whole"(object)
    bint small_int "cg_small_int"(PyObject *, uint64_t *)
    object pair "cg_pair"(PyObject *, object)
    int speed_up_module "cg_speed_up_module"(object) except -1
    PyObject *class_at "(PyObject *)Py_TYPE"(PyObject *)
    const bint HAS_GIL "(!CYTHON_COMPILING_IN_CPYTHON_FREETHREADING)"
    const bint PY_LITTLE_ENDIAN
    PyObject *Py_NewRef(PyObject *)
    PyObject *INT "((PyObject *)&PyLong_Type)"
    PyObject *FLOAT "((PyObject *)&PyFloat_Type)"
    PyObject *LIST "((PyObject *)&PyList_Type)"
    PyObject *TUPLE "((PyObject *)&PyTuple_Type)"
    PyObject *base_at "cg_base_at"(PyObject *)
    PyObject **items_at "PySequence_Fast_ITEMS"(PyObject *)
    size_t length_at "(size_t)Py_SIZE"(PyObject *)
    double float_at "PyFloat_AS_DOUBLE"(PyObject *)
    PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *)
    int PyObject_GenericSetAttr(PyObject *, PyObject *, PyObject *)
    void push_retired "cg_push_retired"(Retired *) nogil
    Retired *take_retired "cg_take_retired"()
    bint multiply_overflows "__builtin_mul_overflow"(size_t, size_t, size_t *)
    bint add_overflows "__builtin_add_overflow"(size_t, size_t, size_t *)

    size_t strnlen(const char *, size_t)
    PyObject *class_pointer "(PyObject *)Py_TYPE"(object)
    PyObject **items_of "PySequence_Fast_ITEMS"(object)
    Py_buffer *PyMemoryView_GET_BUFFER(object)
    object PyMemoryView_FromObject(object)
    const char *PyUnicode_AsUTF8AndSize(object, Py_ssize_t *) except NULL
    object PyUnicode_FromString(const char *)
    object PyUnicode_InternFromString(const char *)
    object PyUnicode_DecodeUTF8(const char *, Py_ssize_t, const char *)
    object PyNumber_Index(object)
    object PyImport_Import(object)
    object PyCFunction_NewEx(PyMethodDef *, object, object)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    int Py_AddPendingCall(int (*)(void *) noexcept, void *) nogil
    bint Py_IsInitialized() nogil
    bint Py_IsFinalizing() nogil

ctypedef object (*Create)(object cls, object arguments, PyObject *keywords)

# Where there is no GIL, this does its work: it is held in all of _core, and let go around the library.
cdef object lock = object()
cdef str package = __name__.rpartition(".")[0]


cdef object helper(str name):
    """One of the package's Python modules, which hold what is rare and so are imported late."""
    return PyImport_Import(f"{package}.{name}")


cdef str text(const char *characters):
    return PyUnicode_FromString(characters)


cdef str name_of(Type *type):
    return text(type.name).rpartition(".")[2]


cdef int reject(value, str expected) except -1:
    raise TypeError(f"expected {expected}, not {type(value).__name__}")


include "scope.pxi"
include "foreign.pxi"
include "numbers.pxi"
include "handles.pxi"
include "values.pxi"
include "pointers.pxi"
include "kernel_arguments.pxi"
include "structs.pxi"
include "fields.pxi"
include "bounds.pxi"
include "calls.pxi"
include "outputs.pxi"
include "variants.pxi"
include "callbacks.pxi"
include "modules.pxi"

# cython: language_level=3, auto_pickle=False, freethreading_compatible=True
# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, autotestdict=False
"""Converts between Python and C for the generated modules, by their tables. It knows no toolkit.

docs/architecture.md follows one launch through it. The folders at the end of this file are its layers.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches, PyErr_Occurred, PyErr_SetObject
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_CheckExact
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.pystate cimport PyGILState_Ensure, PyGILState_Release
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.weakref cimport PyWeakref_NewRef
from libc.errno cimport errno
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isinf, isnan, ldexp, rint
from libc.stdint cimport UINT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.stdio cimport snprintf, sscanf
from libc.stdlib cimport calloc, free, getenv, malloc, qsort
from libc.string cimport memcmp, memcpy, memmove, memset, strchr, strcmp, strcspn, strdup, strerror, strlen

include "_state.h"
include "_os.h"
include "_driver.h"

cdef extern from "_cpython.h":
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
        PyMethodDef *methods

    ctypedef struct LastPair "cg_LastPair":
        pass

    enum:
        CG_PLACE_UNKNOWN

    PyObject *item_at "cg_item_at"(PyObject *, size_t)
    char *bytes_in "cg_bytes_in"(object)
    double float_at "cg_float_at"(PyObject *)
    Py_ssize_t positional_count "cg_positional_count"(size_t)
    object make_class "cg_make_class"(dict rows, const char *name, const char *doc, Type *row, object base, Slots)
    Type *type_of_class "cg_row_of"(dict rows, object cls, object base)
    PyObject *base_at "cg_base_of"(PyObject *)
    object pair "cg_pair"(LastPair *, PyObject *, object, bint is_small)
    const bint MAY_REUSE "CG_MAY_REUSE"  # an object that no one else has
    const void *number_in "cg_number_in"(PyObject *, int place)
    int place_of_number "cg_place_of_number"(object, const void *, bint is_ctypes)
    void shorten_lookups "cg_shorten_lookups"(object metaclass)


# The parts of the public API, and of C, that Cython has no words for.
cdef extern from "_core.h":
    """
    static inline int cg_reraise(void) { return -1; }
    """
    int reraise "cg_reraise"() except -1  # tells Cython that an exception is set
    void *slot_of "PyType_GetSlot"(PyTypeObject *, int)
    const int Py_bf_getbuffer, Py_tp_new, Py_nb_index, Py_nb_int, Py_nb_float
    PyObject *class_at "(PyObject *)Py_TYPE"(PyObject *)
    const bint HAS_GIL "(!CYTHON_COMPILING_IN_CPYTHON_FREETHREADING)"
    const bint PY_LITTLE_ENDIAN
    const Py_ssize_t PY_SSIZE_T_MAX
    PyObject *Py_NewRef(PyObject *)
    object as_object "Py_NewRef"(PyObject *)  # with the limited API, a cast would be a call
    PyObject *INT "((PyObject *)&PyLong_Type)"
    PyObject *FLOAT "((PyObject *)&PyFloat_Type)"
    PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *)
    int PyObject_GenericSetAttr(PyObject *, PyObject *, PyObject *)
    bint multiply_overflows "__builtin_mul_overflow"(size_t, size_t, size_t *)
    bint add_overflows "__builtin_add_overflow"(size_t, size_t, size_t *)

    unsigned long PyThread_get_thread_ident() nogil
    unsigned long PyThread_start_new_thread(void (*)(void *) noexcept nogil, void *)
    Py_ssize_t items_in "Py_SIZE"(object)  # a list or a tuple
    Py_ssize_t references_to "Py_REFCNT"(PyObject *)
    bint PyType_IS_GC(PyTypeObject *)
    int PyOS_mystricmp(const char *, const char *) nogil
    size_t strnlen(const char *, size_t)
    PyObject *class_pointer "(PyObject *)Py_TYPE"(object)
    int try_buffer "PyObject_GetBuffer"(object, Py_buffer *, int)
    object PyMemoryView_FromObject(object)
    const char *PyUnicode_AsUTF8AndSize(object, Py_ssize_t *) except NULL
    object PyUnicode_FromString(const char *)
    object PyUnicode_InternFromString(const char *)
    object PyUnicode_DecodeUTF8(const char *, Py_ssize_t, const char *)
    object PyUnicode_DecodeFSDefault(const char *)
    bytes PyUnicode_EncodeFSDefault(object)
    object PyOS_FSPath(object)
    PyObject *PyThreadState_GetDict()
    object PyNumber_Index(object)
    object PyImport_Import(object)
    PyObject *PyImport_GetModule(object) except? NULL
    object PyCFunction_NewEx(PyMethodDef *, object, object)
    object PyComplex_FromDoubles(double, double)
    double PyComplex_RealAsDouble(object) except? -1
    double PyComplex_ImagAsDouble(object) except? -1
    int Py_AddPendingCall(int (*)(void *) noexcept, void *) nogil
    bint Py_IsInitialized() nogil  # false from when the interpreter begins to end

ctypedef object (*Create)(object cls, object arguments, PyObject *keywords)

cdef str PACKAGE = __name__.rpartition(".")[0]
# Imported now, since a call may come when no import works: at exit, or while sys.modules is patched.
cdef object Elements = PyImport_Import(f"{PACKAGE}._elements").Elements
cdef object enums = PyImport_Import(f"{PACKAGE}._enums")
cdef object errors = PyImport_Import(f"{PACKAGE}._errors")
cdef object hints = PyImport_Import(f"{PACKAGE}._hints")
cdef object imported_modules = PyImport_Import("sys").modules
cdef object methodcaller = PyImport_Import("operator").methodcaller

shorten_lookups(enums.CudaEnumType)


cdef str text(const char *characters):
    return PyUnicode_FromString(characters)


cdef str name_of(Type *type):
    return text(type.name).rpartition(".")[2]


# What every layer stands on.
include "base/state.pxi"
include "base/address_map.pxi"
include "base/loading.pxi"

# Python values as C values. It knows no array and no stream.
include "values/scope.pxi"
include "values/elements.pxi"
include "values/buffers.pxi"
include "values/foreign.pxi"
include "values/numbers.pxi"
include "values/handles.pxi"
include "values/lives.pxi"
include "values/tracked_ints.pxi"
include "values/values.pxi"
include "values/pointers.pxi"
include "values/structs.pxi"
include "values/fields.pxi"
include "values/records.pxi"
include "values/bounds.pxi"
include "values/calls.pxi"
include "values/outputs.pxi"
include "values/requests.pxi"
include "values/tokens.pxi"
include "values/callbacks.pxi"
include "values/invoking.pxi"

# Arrays and buffers: how they are read, checked and held. It knows no queue.
include "memory/operands.pxi"
include "memory/dlpack.pxi"
include "memory/homes.pxi"
include "memory/arrays.pxi"
include "memory/footprints.pxi"
include "memory/views.pxi"
include "memory/overlaps.pxi"
include "memory/addresses.pxi"
include "memory/checks.pxi"
include "memory/struct_checks.pxi"
include "memory/variants.pxi"
include "memory/scalars.pxi"
include "memory/keeping.pxi"
include "memory/registrations.pxi"
include "memory/belongings.pxi"
include "memory/describing.pxi"

# Work on streams and graphs.
include "cuda/log.pxi"
include "cuda/kernel_arguments.pxi"
include "cuda/kernels.pxi"
include "cuda/parameters.pxi"
include "cuda/fate.pxi"
include "cuda/streams.pxi"
include "cuda/queues.pxi"
include "cuda/polling.pxi"
include "cuda/late_work.pxi"
include "cuda/graphs.pxi"
include "cuda/executables.pxi"
include "cuda/address_tables.pxi"
include "cuda/batches.pxi"

# What a generated module is made of, and the tracing of its calls.
include "module/statuses.pxi"
include "module/modules.pxi"
include "module/tracing.pxi"
include "module/probing.pxi"
include "module/launching.pxi"

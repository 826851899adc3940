# cython: language_level=3, auto_pickle=False, freethreading_compatible=True
# cython: boundscheck=False, wraparound=False, cdivision=True, infer_types=True, autotestdict=False
"""Converts between Python and C for the generated modules, by their tables. It knows no toolkit."""

cimport cython
from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches, PyErr_Occurred
from cpython.float cimport PyFloat_AsDouble
from cpython.list cimport PyList_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.weakref cimport PyWeakref_NewRef
from libc.errno cimport ENOMEM, errno
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isinf, isnan, ldexp, rint
from libc.stdint cimport UINT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.stdio cimport snprintf, sscanf
from libc.stdlib cimport calloc, free, getenv, malloc
from libc.string cimport (
    memcmp, memcpy, memmove, memset, strcasecmp, strchr, strcmp, strcspn, strdup, strerror, strlen, strrchr,
)
from posix.dlfcn cimport RTLD_NOW, dlerror, dlopen, dlsym
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open as open_file
from posix.mman cimport MAP_FAILED, MAP_PRIVATE, MS_ASYNC, PROT_READ, mmap, msync, munmap
from posix.stat cimport fstat, struct_stat
from posix.time cimport CLOCK_MONOTONIC_COARSE, CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec
from posix.unistd cimport close as close_file, getpid, usleep


include "kinds.pxi"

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

    enum:
        CG_PLACE_UNKNOWN

    PyObject *item_at "cg_item_at"(PyObject *, size_t)
    char *bytes_in "cg_bytes_in"(object)
    double float_at "cg_float_at"(PyObject *)
    Py_ssize_t positional_count "cg_positional_count"(size_t)
    object make_class "cg_make_class"(const char *name, const char *doc, Type *row, object base, Slots)
    Type *type_of_class "cg_row_of"(object cls, object base)
    PyObject *base_at "cg_base_of"(PyObject *)
    bint small_int "cg_int_of_60_bits"(PyObject *, uint64_t *)
    object pair "cg_pair"(PyObject *, object, bint is_small)
    const bint MAY_REUSE "CG_MAY_REUSE"  # an object that no one else has
    const void *number_in "cg_number_in"(PyObject *, int place)
    int place_of_number "cg_place_of_number"(object, const void *, bint is_ctypes)


# The parts of the public API, and of C, that Cython has no words for.
cdef extern from "_core.h":
    """
    static inline int cg_reraise(void) { return -1; }
    static inline void *cg_published(void **slot) { return __atomic_load_n(slot, __ATOMIC_ACQUIRE); }
    static inline void cg_publish_once(void **slot, void *value) { __sync_bool_compare_and_swap(slot, NULL, value); }
    """
    int reraise "cg_reraise"() except -1  # tells Cython that an exception is set
    void *published "cg_published"(void **slot) nogil
    void publish_once "cg_publish_once"(void **slot, void *value) nogil
    void *slot_of "PyType_GetSlot"(PyTypeObject *, int)
    const int Py_tp_new, Py_nb_index, Py_nb_int, Py_nb_float
    PyObject *class_at "(PyObject *)Py_TYPE"(PyObject *)
    const bint HAS_GIL "(!CYTHON_COMPILING_IN_CPYTHON_FREETHREADING)"
    const bint PY_LITTLE_ENDIAN
    const Py_ssize_t PY_SSIZE_T_MAX
    PyObject *Py_NewRef(PyObject *)
    object as_object "Py_NewRef"(PyObject *)  # with the limited API, a cast would be a call
    PyObject *INT "((PyObject *)&PyLong_Type)"
    PyObject *FLOAT "((PyObject *)&PyFloat_Type)"
    PyObject *LIST "((PyObject *)&PyList_Type)"
    PyObject *TUPLE "((PyObject *)&PyTuple_Type)"
    size_t length_at "(size_t)Py_SIZE"(PyObject *)
    PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *)
    int PyObject_GenericSetAttr(PyObject *, PyObject *, PyObject *)
    bint multiply_overflows "__builtin_mul_overflow"(size_t, size_t, size_t *)
    bint add_overflows "__builtin_add_overflow"(size_t, size_t, size_t *)

    int getpagesize()
    int pthread_atfork(void (*)() noexcept nogil, void (*)() noexcept nogil, void (*)() noexcept nogil)
    unsigned long PyThread_get_thread_ident() nogil
    unsigned long PyThread_start_new_thread(void (*)(void *) noexcept nogil, void *)
    Py_ssize_t references_to "Py_REFCNT"(PyObject *)
    bint PyType_IS_GC(PyTypeObject *)
    void PyErr_SetInterrupt()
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
    long long as_long_long "PyLong_AsLongLongAndOverflow"(PyObject *, int *overflow)
    object PyNumber_Index(object)
    object PyImport_Import(object)
    object PyCFunction_NewEx(PyMethodDef *, object, object)
    object PyComplex_FromDoubles(double, double)
    double PyComplex_RealAsDouble(object) except? -1
    double PyComplex_ImagAsDouble(object) except? -1
    int Py_AddPendingCall(int (*)(void *) noexcept, void *) nogil
    bint Py_IsInitialized() nogil  # false from when the interpreter begins to end

ctypedef object (*Create)(object cls, object arguments, PyObject *keywords)

# Where there is no GIL, this does its work: it is held in all of _core, and let go around the library.
cdef object lock = object()
cdef str package = __name__.rpartition(".")[0]
# Imported now, since a call may come when no import works: at exit, or while sys.modules is patched.
cdef object Elements = PyImport_Import(f"{package}._elements").Elements
cdef object enums = PyImport_Import(f"{package}._enums")
cdef object errors = PyImport_Import(f"{package}._errors")
cdef object imported_modules = PyImport_Import("sys").modules
cdef object methodcaller = PyImport_Import("operator").methodcaller
cdef object hints = PyImport_Import(f"{package}._hints")


cdef str text(const char *characters):
    return PyUnicode_FromString(characters)


cdef str name_of(Type *type):
    return text(type.name).rpartition(".")[2]


cdef int reject(value, str expected) except -1:
    given = name_of((<Handle>value).type) if isinstance(value, ForeignHandle) else type(value).__name__
    if given == expected:
        given = f"that of {type(value).__module__}"
    raise TypeError(f"expected {expected}, not {given}")


include "cuda/driver.pxi"
include "core/address_map.pxi"
include "core/scope.pxi"
include "core/held.pxi"
include "core/buffers.pxi"
include "core/foreign.pxi"
include "core/dlpack.pxi"
include "core/arrays.pxi"
include "core/views.pxi"
include "core/checks.pxi"
include "core/numbers.pxi"
include "core/handles.pxi"
include "core/values.pxi"
include "core/pointers.pxi"
include "core/structs.pxi"
include "core/fields.pxi"
include "core/records.pxi"
include "core/bounds.pxi"
include "core/calls.pxi"
include "core/statuses.pxi"
include "core/outputs.pxi"
include "core/requests.pxi"
include "core/variants.pxi"
include "core/keeping.pxi"
include "core/scalars.pxi"
include "core/belongings.pxi"
include "core/lives.pxi"
include "core/tracked_ints.pxi"
include "core/callbacks.pxi"
include "core/invoking.pxi"
include "core/module_class.pxi"
include "core/modules.pxi"
include "core/loading.pxi"
include "core/tracing.pxi"
include "core/probing.pxi"
include "cuda/log.pxi"
include "cuda/homes.pxi"
include "cuda/at_home.pxi"
include "cuda/kernel_arguments.pxi"
include "cuda/kernels.pxi"
include "cuda/streams.pxi"
include "cuda/batches.pxi"
include "cuda/queues.pxi"
include "cuda/repeats.pxi"
include "cuda/polling.pxi"
include "cuda/graphs.pxi"
include "cuda/executables.pxi"

/* The tables that describe a library to _core, and the state of one call. */
#pragma once
#include <Python.h>
#include <stdint.h>

enum {
    /* Values. */
    CG_INTEGER, CG_ENUM, CG_HANDLE, CG_REAL, CG_BOOLEAN, CG_BYTES, CG_RECORD, CG_ARRAY,
    /* Pointers, by what they lead to. */
    CG_MEMORY, CG_TEXT, CG_REFERENCE, CG_LIST, CG_KERNEL_ARGUMENTS, CG_CALLBACK,
    /* A type that an enum's value picks. */
    CG_CHOICE,
};

enum {
    CG_SIGNED = 1 << 0,
    CG_TRUNCATES = 1 << 1,   /* a launch dimension, which may be given as a float */
    CG_OPAQUE = 1 << 2,      /* a handle that is a pointer */
    CG_DEVICE = 1 << 3,      /* a handle that is a device address */
    CG_STREAM = 1 << 4,
    CG_WRITABLE = 1 << 5,    /* the library writes through this pointer */
    CG_TERMINATED = 1 << 6,  /* memory that may be text, and so must end in NUL; bytes that end at one */
    CG_OPTIONAL = 1 << 7,    /* a pointer that may be null */
    CG_DECODED = 1 << 8,     /* text that comes back as str */
    CG_OWNS = 1 << 9,        /* holds pointers to memory, which a struct must keep alive */
    CG_LOCAL = 1 << 10,      /* holds pointers or handles, which mean nothing in another process */
    CG_PLAIN = 1 << 11,      /* a handle that comes back as an int */
    CG_NO_BUFFER = 1 << 12,  /* memory whose size cannot be checked, so only an address will do */
    CG_NEVER_NULL = 1 << 13, /* a list that the library wants a pointer for even when it is empty */
    CG_BORROWED = 1 << 14,   /* a list that the library points a field to */
    CG_UNREAD = 1 << 15,     /* memory of which only the address counts, so a number's own bytes will not do */
};

#define CG_UNKNOWN SIZE_MAX /* the room behind a raw address */
#define CG_FIRST_PAGE 4096  /* Linux maps no memory below this address */
#define CG_MAX_ARGUMENTS 64
#define CG_MAX_OUTPUT_BYTES ((size_t)256 << 20)

typedef struct cg_Type cg_Type;
typedef struct cg_Library cg_Library;
typedef struct cg_Call cg_Call;

typedef struct { const char *name; uint64_t value; const char *doc; } cg_Member;

/* An integer somewhere in a record; of size 0 if there is none. */
typedef struct { int offset; unsigned char size; } cg_Term;

/* That a field of the record has this value. With no field, it always holds. */
typedef struct { cg_Term field; uint64_t value; } cg_Condition;

/* A record's field, or a callback's parameter. */
typedef struct {
    const char *name, *doc;
    cg_Type *type;
    unsigned offset;
    unsigned char bit_offset, bit_width;
    cg_Term count; /* a list's count, from the start of the record */
    int partner;   /* the distance from a callback to its user data, or back */
} cg_Field;

/* How much must lie behind one pointer of a record. */
typedef struct {
    const char *name;
    cg_Type *type;
    unsigned offset;
    cg_Condition member;      /* in a union: that the pointer's member is the one in use */
    cg_Condition mode;        /* that the struct asks for the pointer to be followed */
    unsigned char is_certain; /* false in a union with no selector */
    cg_Term count, height, depth, pitch, rows, x, y, z;
    cg_Term unit, array;      /* `count` is in units of so many bytes, or in the elements of that array */
} cg_Bound;

typedef struct {
    uint64_t key;
    cg_Type *type;
    unsigned char is_counted; /* whether the option `count_key` says how much lies behind this one */
    uint64_t count_key;
} cg_Choice;

typedef struct { uint64_t value; PyObject *member, *alone; } cg_Recent;

struct cg_Type {
    const char *name, *doc; /* a class is named with its module: "driver.CUstream" */
    const char *c_names;    /* all that a handle or enum goes by in any library, with spaces between */
    unsigned char kind;
    unsigned flags;
    unsigned size, alignment, count, bound_count;
    uint64_t int_limit; /* an int from 0 to below this is written as it is; 0 if the type takes no int */
    cg_Type *element; /* of an array or pointer; a callback's result; a choice's enum; another handle that will do */
    const void *rows; /* `count` members, fields or choices */
    const cg_Bound *bounds;
    void *trampoline;
    cg_Library *library;
    PyObject *cls; /* made on first use */
    cg_Recent *recent; /* an enum's members that were last returned */
    void *accessors;   /* a record's */
};

typedef struct {
    PyMethodDef method;
    PyObject *(*wrapper)(cg_Call *);
    const char *parameters; /* "dev len|length" */
    const char *symbol, *per_thread_symbol; /* each may list older symbols too, with spaces between */
    unsigned char count, required;
    PyObject *positions; /* by keyword; made on first use */
} cg_Function;

typedef struct { const char *name; cg_Type *type; } cg_Export;

struct cg_Library {
    const char *name, *soname, *remedy, *error_name;
    unsigned char comes_with_toolkit;
    cg_Type *status;
    cg_Function *functions; /* these two end with a row of zeros */
    const cg_Export *exports;
    PyObject *(*dispatch)(cg_Library *, cg_Function *, PyObject *const *, Py_ssize_t, PyObject *);
    /* The TOML's [questions], or null. They are asked without the GIL. */
    void *(*device_address)(void *host);
    size_t (*array_element)(void *array, size_t *block_side);
    PyObject *module;
    void *handle;
    int is_per_thread;
};

typedef struct cg_Cleanup { struct cg_Cleanup *next; int kind; void *subject, *source; } cg_Cleanup;

/* Memory and references that last as long as a call, or as long as a pointer field's value. */
typedef struct {
    char *next, *end;
    cg_Cleanup *cleanups;
    PyObject *held; /* a list that the collector can see; null in a call */
} cg_Scope;

struct cg_Call {
    cg_Library *library;
    cg_Function *function;
    PyObject *const *arguments; /* null where an optional one is left out */
    cg_Scope *scope;
    PyObject *keeper; /* the owner of a scope that may outlast the call */
    int converting; /* the argument to blame for an exception, or -1 */
    size_t room[CG_MAX_ARGUMENTS]; /* the bytes or elements behind each pointer argument */
};

/* A value whose type was picked at the call. */
typedef struct { cg_Type *type; void *data; size_t size; PyObject *buffer; } cg_Variant;

/* Most ints have one or two digits, and the API's functions for reading them are out of line. */
#if PY_VERSION_HEX < 0x030C0000
#define CG_DIGITS(value) (((PyLongObject *)(value))->ob_digit)
#define CG_IS_ZERO(value) (Py_SIZE(value) == 0)
#define CG_IS_POSITIVE_WITH(value, count) (Py_SIZE(value) == (count))
#else
#define CG_DIGITS(value) (((PyLongObject *)(value))->long_value.ob_digit)
#define CG_TAG(value) (((PyLongObject *)(value))->long_value.lv_tag & ~(uintptr_t)4) /* that bit marks immortals */
#define CG_IS_ZERO(value) (CG_TAG(value) == 1)
#define CG_IS_POSITIVE_WITH(value, count) (CG_TAG(value) == (count) << _PyLong_NON_SIZE_BITS)
#endif

static inline int cg_one_digit(PyObject *value, uint64_t *out) {
    if (__builtin_expect(CG_IS_POSITIVE_WITH(value, 1), 1)) return *out = CG_DIGITS(value)[0], 1;
    return *out = 0, CG_IS_ZERO(value);
}

/* The commonest argument by far is a small int for 32 bits, so a wrapper takes that without a call. */
static inline __attribute__((always_inline)) int cg_took_int32(cg_Call *call, int index, void *value) {
    PyObject *argument = call->arguments[index];
    uint64_t bits;
    if (__builtin_expect(!PyLong_CheckExact(argument) || !cg_one_digit(argument, &bits), 0)) return 0;
    return *(uint32_t *)value = bits, 1;
}

/* The start of _core's Handle. */
typedef struct { PyObject_HEAD cg_Type *type; void *storage; } cg_Handle;

/* Likewise a handle of 64 bits, of just the expected class. */
static inline __attribute__((always_inline)) int cg_took_handle(cg_Call *call, int index, cg_Type *type, void *value) {
    PyObject *argument = call->arguments[index];
    if (__builtin_expect((PyObject *)Py_TYPE(argument) != type->cls, 0)) return 0;
    return memcpy(value, ((cg_Handle *)argument)->storage, 8), 1;
}

#define CG_ENTRY(name, index)                                                                             \
    static PyObject *cg_wrap_##name(cg_Call *);                                                           \
    static PyObject *cg_enter_##name(PyObject *module, PyObject *const *args, Py_ssize_t n, PyObject *kw) \
    { return cg_library.dispatch(&cg_library, &cg_functions[index], args, n, kw); }
#define CG_METHOD(name, doc) \
    {#name, (PyCFunction)(void (*)(void))cg_enter_##name, METH_FASTCALL | METH_KEYWORDS, doc}, cg_wrap_##name

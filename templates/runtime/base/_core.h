/* The tables that describe a library to _core, and the state of one call.
 *
 * emit/runtime.py declares this file to Cython, and likewise the other headers here but _cpython.h. It reads enums,
 * typedefs, the heads of static functions and variables, and macros of the form `#define CG_NAME ((type)value)`.
 */
#pragma once
#include <Python.h>
#include <stdlib.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "_cpython.h"
#include "_kinds.h"
#include "_os.h"
#include "_regions.h"

#define CG_UNKNOWN ((size_t)SIZE_MAX) /* the room behind a raw address */
#define CG_FIRST_PAGE ((size_t)4096)  /* no memory is ever mapped below this address */
#define CG_MAX_OUTPUT_BYTES ((size_t)268435456)
#define CG_EVERY_ARGUMENT ((uint64_t)UINT64_MAX)
#ifdef __OPTIMIZE__
#define CG_ALWAYS_INLINE __attribute__((always_inline))
#else
#define CG_ALWAYS_INLINE
#endif
#define CG_MAYBE_UNUSED __attribute__((unused))

/* As CUDA and both protocols for arrays number them. */
#define CG_LEGACY_STREAM ((void *)1)
#define CG_PER_THREAD_STREAM ((void *)2)
static inline _Bool cg_is_default(void *stream) { return (uintptr_t)stream <= 2; }

enum { CG_PAGEABLE, CG_DEVICE_ONLY, CG_ON_BOTH }; /* what kind of memory lies at an address */
/* What a call does with the memory that it is given; see [work] in docs/keys.md. */
enum {
    CG_DOES_NO_WORK, CG_DOES_LAUNCH, CG_DOES_COPY, CG_DOES_QUEUE_COPY, CG_DOES_QUEUE, CG_DOES_TRANSFER,
    CG_DOES_LAUNCH_EXECUTABLE,
};

typedef struct cg_Type cg_Type;
typedef struct cg_Library cg_Library;
typedef struct cg_Call cg_Call;

typedef struct { const char *name; uint64_t value; const char *doc; } cg_Member;

/* Where an integer or a pointer stands in a struct. With a size of 0, there is none. */
typedef struct { int offset; unsigned char size; } cg_FieldSpan;

/* A struct's field, or a callback's parameter. */
typedef struct {
    const char *name, *doc;
    cg_Type *type;
    unsigned offset;
    unsigned char bit_offset, bit_width;
    cg_FieldSpan counter; /* it is set to the length of a list that is assigned, or of a part of an array, */
    unsigned surplus;     /* and so much more */
    int to_partner; /* the bytes from a callback to its user data, or back; 0 for any other field */
    _Bool is_user_data;
} cg_Field;

/* What must be checked of one pointer or counted array of a struct, which may be in a nested one. */
typedef struct {
    const char *name;
    cg_Type *type;
    unsigned offset;
    cg_RegionCopy (*region)(const char *fields); /* null for a kernel's arguments */
    cg_Type *owner;                         /* the struct, or the nested one, whose fields give the region */
    unsigned owner_offset;
    cg_FieldSpan selector;    /* in a union: the field that says which member is in use, */
    uint64_t selected_by;     /* and its value for this one */
    _Bool is_certain; /* false in a union with no selector */
    cg_FieldSpan sizes;       /* for a list of addresses: the list of the bytes behind each */
    _Bool has_written_elements;
    cg_FieldSpan kernel, other_kernel, unless; /* for a kernel's arguments */
} cg_Bound;

typedef struct {
    uint64_t key;
    cg_Type *type;
    _Bool is_counted; /* whether the option `count_key` says how much lies behind this one */
    uint64_t count_key;
} cg_Choice;

typedef struct { uint64_t value; PyObject *member, *alone; } cg_Recent;

typedef struct { uint64_t key; void *value; } cg_MapEntry;
typedef struct { cg_MapEntry *entries; size_t capacity, count; } cg_AddressMap;

typedef int64_t (*cg_AskHandle)(int64_t handle);

struct cg_Type {
    const char *name, *doc; /* a class is named with its module: "driver.CUstream" */
    const char *c_names;    /* all that a handle or enum goes by in any library, with spaces between */
    unsigned char kind;
    unsigned flags;
    unsigned size, alignment, count, bound_count;
    cg_Type *element; /* of an array or pointer; a callback's result; a choice's enum; another handle or enum that will do */
    const cg_Constant *dtypes; /* the member of an enum that each element type stands for, by its name; or null */
    const void *rows; /* `count` members, fields or choices */
    const cg_Bound *bounds;
    void *trampoline;
    void *const *numbered; /* more trampolines, each for one callback that has no user data; they end with a null */
    const void *initial;   /* what a new struct is a copy of; null for zeros */
    cg_AskHandle ask_stream; /* for a handle whose functions work on a stream that it has */
    cg_Library *library;
    /* The rest changes, under _core's lock. */
    PyObject *cls;         /* made on first use */
    PyObject *returned[2]; /* the last two results, which are used again once no one else has them */
    cg_Recent *recent;     /* an enum's members that were last returned */
    void *accessors;       /* of a struct's fields */
    _Bool is_measured;     /* the library was seen to write this struct as the headers have it */
};

typedef struct {
    PyMethodDef method;
    PyObject *(*wrapper)(cg_Call *);
    const char *parameters; /* "dev len|length" */
    const char *symbol, *per_thread_symbol; /* each may list older symbols too, with spaces between */
    unsigned char count, required;
    PyObject *positions; /* by keyword; made on first use, under _core's lock */
} cg_Function;

/* A name that is made on first use: a type's class or its dtype, or the exception for one status. A variable is read at
 * each use: by its symbol, or else from the header's own value. */
enum { CG_CLASS, CG_DTYPE, CG_ERROR, CG_VARIABLE };
typedef struct { const char *name; cg_Type *type; int what; int64_t status; const char *symbol; const void *value; } cg_Export;

/* Where another module's C code keeps the address of one of the library's functions. */
typedef struct cg_Slot { struct cg_Slot *next; void **slot; } cg_Slot;

typedef PyObject *(*cg_Dispatch)(cg_Library *, cg_Function *, PyObject *const *, Py_ssize_t, PyObject *);
typedef int64_t (*cg_Recall)(cg_Library *, int64_t handle, int note);

struct cg_Library {
    const char *name, *soname, *remedy, *error_name;
    _Bool is_searched_for; /* by _find.py; else only the system's loader is asked */
    const char *banner;            /* text that the right major version holds, where the soname does not tell */
    const char **companions;       /* globs for the files beside it that it needs, ending with a null */
    void *(*find)(cg_Library *, const char *symbols, const char *per_thread_symbols); /* needs no Python */
    cg_Type *status;
    const char *status_fields; /* of a status that is a struct, with spaces between */
    cg_Function *functions; /* these five end with a row of zeros */
    cg_Type *const *types;
    const cg_Export *exports;
    const cg_Constant *constants;
    const cg_Constant *status_names;    /* as C has them */
    const int64_t *logged_statuses;     /* that the driver's log may explain, ending with 0; null if it explains none */
    _Bool has_drivers_statuses; /* so it explains any for which the driver has returned the same number */
    int64_t not_yet;                    /* the status that is no failure, and is not logged */
    unsigned note_count;
    _Bool uses_numpy;
    _Bool has_per_thread_symbols; /* else a null stream is the legacy one, whatever the process has selected */
    _Bool uses_driver;         /* the CUDA driver answers the questions below that its TOML does not */
    _Bool has_drivers_streams; /* and those about events are among them */
    /* What the runtime can ask the library, or null. None needs the GIL. One that calls a header's function may set a
     * LoadError. docs/maintaining.md explains them. */
    const char *(*describe)(int64_t status);
    size_t (*log_size)(void *handle);
    void (*read_log)(void *handle, char *log);
    void (*discard)(void *handle);
    void *(*device_address)(void *host);
    size_t (*array_element)(void *array, size_t *block_side);
    int (*capturing_graph)(void *stream, void **graph);
    void *(*tie_to_graph)(void *graph, void *token, void (*done)(void *));
    void (*untie_from_graph)(void *graph, void *tie);
    int (*memory_kind)(void *address);
    void *(*kernel_of)(void *function);
    const char *(*kernel_name)(void *kernel, int *has_no_context);
    ptrdiff_t (*kernel_parameter)(void *kernel, int has_no_context, size_t index);
    ptrdiff_t (*kernel_parameter_count)(void *kernel, int has_no_context);
    void *(*current_context)(uint64_t *id);
    void *(*identify_stream)(void *stream, uint64_t *context_id, uint64_t *stream_id);
    void (*wait_for_stream)(void *stream, void *producer, void *streams_context, void *producers_context);
    void *(*mark_stream)(void *stream, void *context, void *reused_mark);
    int (*has_passed)(void *mark);
    cg_Recall recall;
    /* These change under _core's lock. */
    PyObject *module;
    cg_Dispatch dispatch;
    cg_AddressMap belongings;             /* by handle */
    int64_t recent_handle, *recent_notes; /* a cache: those of the last handle that a note was recalled of, or null */
    /* These change by atomic operations, since C code reads them without the GIL. */
    void *handle;
    void *candidates;    /* the paths to try without Python, once the C interface is in use; they end with a null */
    _Bool is_per_thread; /* set before `handle` is, and so is `end_trace` before `begin_trace` */
    void *begin_trace;   /* void *(cg_Library *, const char *name, void **arguments); null unless there is a trace */
    void (*end_trace)(void *begun, void *result);
    cg_Slot *slots;
};

typedef struct cg_Cleanup { struct cg_Cleanup *next; int kind, argument; void *subject, *source; } cg_Cleanup;

/* One buffer or array that a call was given, as an argument or within one. See memory/operands.pxi. */
typedef struct cg_Operand {
    /* What it is. Its scope, or its Held, keeps `owner`, `anchor` and `axes` alive. */
    PyObject *owner;
    PyObject *anchor; /* what else keeps the memory, or null: a buffer's export, or what DLPack gave */
    char *address;
    size_t size;      /* the bytes of all its elements; CG_UNKNOWN if it does not tell */
    int element;      /* see CG_ELEMENT; 0 if it has no type. A buffer's is read from its format when it is needed */
    int device;       /* -1 if that is unknown */
    unsigned char side, order, protocol, axis_count;
    _Bool is_read_only;
    _Bool may_be_pageable; /* and the device does not use it in place, so that a copy may be done with it on return */
    _Bool is_described;    /* the call has it through a descriptor or a handle, of which its library cannot know */
    uint64_t shape;        /* a digest */
    const cg_Axis *axes;   /* in bytes, unless it is in row order; see views.pxi */
    const void *table;     /* DLPack's, if it was read through that */
    void *home;            /* its home stream, or null */
    /* Its place in this call. */
    struct cg_Operand *next; /* the one that was converted before it */
    PyObject *held;          /* the Held that it was copied from, if it was converted before this call */
    int argument;
    size_t position;    /* in a list */
    void *home_context; /* null unless `home` is a default stream of another context than the call's */
    _Bool is_done_on_return;
    unsigned char kind_of_home, freeing, fate; /* see cuda/fate.pxi */
} cg_Operand;

enum { CG_MOST_FOOTPRINT_AXES = CG_MOST_STRIDES + 4 };

/* The bytes that a call touches behind one pointer. See memory/footprints.pxi. */
typedef struct cg_Footprint {
    struct cg_Footprint *next;
    char *address, *start, *end; /* the pointer; and the bounds, of which the first may lie below it */
    uint64_t in_place;           /* as its region has it */
    int64_t in_place_at;         /* in bytes */
    const char *kept_as;         /* the array's name, if the argument is a handle that keeps it */
    int argument, axis_count;
    _Bool is_written;
    cg_Axis axes[CG_MOST_FOOTPRINT_AXES]; /* in bytes */
} cg_Footprint;

/* The arrays of a batch, which are checked a group at a time. */
typedef struct {
    cg_Operand *whole;   /* whose slices they are; or else null, */
    cg_Operand **listed; /* and here is each, or null for a bare address */
    size_t checked;
    int argument;
} cg_Batch;

enum { CG_OF_NO_ARRAY, CG_OF_VIEWS, CG_OF_EVERY_ARRAY };

/* What the conversion of some values has allocated and borrowed. It is all given back together. */
typedef struct {
    char *next, *end; /* room for small things */
    cg_Cleanup *cleanups;
    cg_Operand *operands; /* the last one */
    cg_Library *library;
    int converting;     /* the argument to blame for an exception, or -1 */
    int device;         /* of the work, if a handle fixes that; else -1 */
    unsigned char work; /* one of CG_DOES_ */
    _Bool is_lasting;   /* what it converts may be kept afterwards, so none of that lies on the stack */
    unsigned char axes_to_note; /* one of the three above. A kernel that is given a view knows its strides itself */
    size_t position;    /* of the list's element that is being converted */
    void *stream;       /* of the work, as the caller gave it; or its handle, while `ask_stream` is not null */
    cg_AskHandle ask_stream;
} cg_Scope;

struct cg_Call {
    cg_Library *library;
    cg_Function *function;
    PyObject *const *arguments; /* null where an optional one is left out */
    cg_Scope *scope;
    uint64_t has_operand;                   /* a bit for each argument */
    cg_Operand *operands[CG_MAX_ARGUMENTS]; /* where its bit is set, the last one that it has */
    size_t room[CG_MAX_ARGUMENTS];          /* the bytes or elements behind each pointer argument */
    uint64_t zero_scalars;                  /* a bit for each argument that is known to be 0 */
    cg_Footprint *footprints;               /* that may not overlap; the last one */
    _Bool has_noted_failure;
    /* What cuda/streams.pxi has learnt of the work's stream, and decided. */
    int fates;        /* those of all its operands together */
    _Bool has_sequel; /* something may be left to do after the library's function */
    _Bool is_late;    /* the library has yet to queue the work. Only the wrappers of such a library set it */
    int is_capturing; /* -1 if that is unknown */
    void *graph, *context, *event;
    uint64_t context_id, stream_id, work_number;
};

/* A call through C is traced only while its slot is empty, so that no other call has to ask. */
static inline void cg_empty_slots(cg_Library *library) {
    for (cg_Slot *each = __atomic_exchange_n(&library->slots, NULL, __ATOMIC_SEQ_CST), *next; each; each = next) {
        __atomic_store_n(each->slot, NULL, __ATOMIC_SEQ_CST);
        next = each->next, free(each);
    }
}

static inline void cg_fill_slot(cg_Library *library, void **slot, void *function) {
    cg_Slot *filled = __atomic_load_n(&library->begin_trace, __ATOMIC_SEQ_CST) ? NULL : (cg_Slot *)malloc(sizeof(cg_Slot));
    if (!filled) return;
    __atomic_store_n(slot, function, __ATOMIC_SEQ_CST);
    *filled = (cg_Slot){__atomic_load_n(&library->slots, __ATOMIC_SEQ_CST), slot};
    while (!__atomic_compare_exchange_n(&library->slots, &filled->next, filled, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    if (__atomic_load_n(&library->begin_trace, __ATOMIC_SEQ_CST)) cg_empty_slots(library); /* one has just begun */
}

static inline int64_t cg_recall(cg_Library *library, int64_t handle, int note) {
    int is_recent = library->recent_notes && library->recent_handle == handle;
    return is_recent ? library->recent_notes[note] : library->recall(library, handle, note);
}

static inline _Bool cg_is_in_range(int64_t number, unsigned width, _Bool is_signed) {
    return is_signed ? (uint64_t)(number >> (width - 1)) + 1 <= 1 : number >= 0 && number >> (width - 1) <= 1;
}

/* False if it is out of range for int64_t. */
static inline CG_ALWAYS_INLINE _Bool cg_read_int64(PyObject *number, int64_t *value) {
    int overflow = 0;
    *value = __builtin_expect(cg_is_small_int(number), 1) ? cg_small_int(number) : PyLong_AsLongLongAndOverflow(number, &overflow);
    return !overflow;
}

/* Read an int as a C integer of `width` bits. False if it is out of range. */
static inline _Bool cg_read_int(PyObject *number, unsigned width, _Bool is_signed, uint64_t *bits) {
    if (cg_read_int64(number, (int64_t *)bits)) return cg_is_in_range(*bits, width, is_signed);
    if (is_signed || width < 64) return 0;
    *bits = PyLong_AsUnsignedLongLong(number);
    return PyErr_Occurred() ? PyErr_Clear(), 0 : 1;
}

typedef struct { PyObject_HEAD cg_Type *type; void *storage; int life; } cg_HandleHead; /* of _core's class Handle */

/* Write a handle of just this type, that no call has destroyed. False for any other value. */
static inline CG_ALWAYS_INLINE _Bool cg_put_handle(cg_Type *type, PyObject *value, unsigned size, void *destination) {
    if (__builtin_expect((PyObject *)Py_TYPE(value) != type->cls || ((cg_HandleHead *)value)->life, 0)) return 0;
    return memcpy(destination, ((cg_HandleHead *)value)->storage, size), 1;
}

/* A wrapper tries these three before it calls `take`. A call for each argument would slow a launch by a tenth. */

static inline CG_ALWAYS_INLINE _Bool cg_took_handle(cg_Call *call, int index, cg_Type *type, unsigned size, void *value) {
    return cg_put_handle(type, call->arguments[index], size, value);
}

/* With a type, a member of that enum will do too. */
static inline CG_ALWAYS_INLINE _Bool cg_took_int(cg_Call *call, int index, cg_Type *type, unsigned size, _Bool is_signed, void *value) {
    PyObject *argument = call->arguments[index];
    int64_t bits;
    if (__builtin_expect(!PyLong_CheckExact(argument) && !(type && (PyObject *)Py_TYPE(argument) == type->cls), 0)) return 0;
    if (__builtin_expect(!cg_read_int64(argument, &bits) || !cg_is_in_range(bits, 8 * size, is_signed), 0)) return 0;
    return memcpy(value, size == 4 ? (void *)&(uint32_t){bits} : &bits, size), 1;
}

static inline CG_ALWAYS_INLINE _Bool cg_took_address(cg_Call *call, int index, void *pointer) {
    return call->room[index] = CG_UNKNOWN, cg_took_int(call, index, NULL, sizeof(void *), 0, pointer);
}

static inline _Bool cg_has_operand(cg_Call *call, int index) { return call->has_operand >> index & 1; }

static inline _Bool cg_is_zero_scalar(cg_Call *call, int index) { return call->zero_scalars >> index & 1; }

static inline _Bool cg_is_null(const void *address) { return (uintptr_t)address < CG_FIRST_PAGE; }

static inline void cg_begin_work(cg_Call *call, void *stream, int work) {
    call->scope->stream = stream, call->scope->work = work;
}

static inline _Bool cg_needs_check(cg_Call *call, int index, const void *address) {
    return __builtin_expect(cg_has_operand(call, index) || cg_is_null(address), 0);
}

/* For expressions: the bytes in an element of a CUDA array, or 0; and the texels along one side of that element. */
static inline int64_t cg_ask_about_array(cg_Library *library, int64_t array, int for_side) {
    size_t element = 0, block_side = 1;
    if (array && library->array_element) {
        Py_BEGIN_ALLOW_THREADS
        element = library->array_element((void *)(uintptr_t)array, &block_side);
        Py_END_ALLOW_THREADS
        if (PyErr_Occurred()) return CG_OVERFLOW;
    }
    return (int64_t)(for_side ? block_side : element);
}
static inline int64_t cg_array_element(cg_Library *library, int64_t array) { return cg_ask_about_array(library, array, 0); }
static inline int64_t cg_array_block(cg_Library *library, int64_t array) { return cg_ask_about_array(library, array, 1); }

/* A value whose type was picked at the call. */
typedef struct { cg_Type *type; void *data; size_t size; PyObject *buffer; } cg_Variant;

/* A static library that a package holds gives its symbols through one function. See linked.c.j2. */
static inline void *cg_function_in(void *library, const char *name) {
    void *found = cg_symbol_in(library, name);
    void *(*look_up)(const char *) = found ? NULL : (void *(*)(const char *))cg_symbol_in(library, "cudagen_linked_symbol");
    return look_up ? look_up(name) : found;
}

/* A function of a library that is loaded already, or null. It may be newer than the headers. The module's own library
 * is known by its handle, since one that was opened by its path may have no soname. */
static inline void *cg_look_up(void **slot, cg_Library *own, const char *soname, const char *name) {
    void *found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    void *library = strcmp(own->soname, soname) ? NULL : __atomic_load_n(&own->handle, __ATOMIC_ACQUIRE);
    if (!found && (library || (library = cg_loaded_library(soname)))) {
        found = cg_function_in(library, name);
        __atomic_store_n(slot, found = found ? found : slot, __ATOMIC_RELEASE);
    }
    return found == slot ? NULL : found;
}

#define CG_LOOK_UP(soname, name, ...) \
    static void *slot_##name;         \
    CG_MAYBE_UNUSED __typeof__(__VA_ARGS__) *name = cg_look_up(&slot_##name, &cg_library, soname, #name)

#define CG_ENTRY(enter, wrapper, index)                                                         \
    static PyObject *wrapper(cg_Call *);                                                        \
    static PyObject *enter(PyObject *module, PyObject *const *args, Py_ssize_t n, PyObject *kw) \
    { return cg_library.dispatch(&cg_library, &cg_functions[index], args, n, kw); }
#define CG_METHOD(name, enter, doc) {name, (PyCFunction)(void (*)(void))enter, METH_FASTCALL | METH_KEYWORDS, doc}

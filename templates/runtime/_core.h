/* The tables that describe a library to _core, and the state of one call. */
#pragma once
#include <Python.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "_cpython.h"
#include "_kinds.h"
#include "_regions.h"

#define CG_UNKNOWN SIZE_MAX /* the room behind a raw address */
#define CG_FIRST_PAGE 4096  /* Linux maps no memory below this address */
#define CG_MAX_OUTPUT_BYTES ((size_t)256 << 20)
#define CG_MAYBE_UNUSED __attribute__((unused))

#define CG_EVERY_ARGUMENT UINT64_MAX

/* As CUDA and both protocols for arrays number them. */
#define CG_LEGACY_STREAM ((void *)1)
#define CG_PER_THREAD_STREAM ((void *)2)
#define CG_IS_DEFAULT_STREAM(stream) ((uintptr_t)(stream) <= 2)

enum { CG_PAGEABLE, CG_DEVICE_ONLY, CG_ON_BOTH }; /* what kind of memory lies at an address */
/* What a call does with the memory that it is given; see [work] in docs/libraries.md. */
enum {
    CG_DOES_NO_WORK, CG_DOES_LAUNCH, CG_DOES_COPY, CG_DOES_QUEUE_COPY, CG_DOES_QUEUE, CG_DOES_TRANSFER,
    CG_DOES_LAUNCH_EXECUTABLE,
};

typedef struct cg_Type cg_Type;
typedef struct cg_Library cg_Library;
typedef struct cg_Call cg_Call;

typedef struct { const char *name; uint64_t value; const char *doc; } cg_Member;

/* Where an integer or a pointer stands in a record. With a size of 0, there is none. */
typedef struct { int offset; unsigned char size; } cg_FieldSpan;

/* A record's field, or a callback's parameter. */
typedef struct {
    const char *name, *doc;
    cg_Type *type;
    unsigned offset;
    unsigned char bit_offset, bit_width;
    cg_FieldSpan counter; /* it is set to the length of a list that is assigned, or of a part of an array, */
    unsigned surplus;     /* and so much more */
    int to_partner; /* the bytes from a callback to its user data, or back; 0 for any other field */
    unsigned char is_user_data;
} cg_Field;

/* What must be checked of one pointer or counted array of a record, which may be in a nested one. */
typedef struct {
    const char *name;
    cg_Type *type;
    unsigned offset;
    cg_Region (*region)(const char *owner); /* null for a kernel's arguments */
    cg_Type *owner;                         /* the record, or the nested one, whose fields give the region */
    unsigned owner_offset;
    cg_FieldSpan selector;    /* in a union: the field that says which member is in use, */
    uint64_t selected_by;     /* and its value for this one */
    unsigned char is_certain; /* false in a union with no selector */
    cg_FieldSpan sizes;       /* for a list of addresses: the list of the bytes behind each */
    unsigned char has_written_elements;
    cg_FieldSpan kernel, other_kernel, unless; /* for a kernel's arguments */
} cg_Bound;

typedef struct {
    uint64_t key;
    cg_Type *type;
    unsigned char is_counted; /* whether the option `count_key` says how much lies behind this one */
    uint64_t count_key;
} cg_Choice;

typedef struct { uint64_t value; PyObject *member, *alone; } cg_Recent;

typedef struct { uint64_t key; PyObject *value; } cg_MapEntry;
typedef struct { cg_MapEntry *entries; size_t capacity, count; } cg_AddressMap;

enum { CG_SEEN_PAGES = 16 };

typedef int64_t (*cg_AskStream)(int64_t handle);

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
    cg_AskStream ask_stream; /* for a handle whose functions work on a stream that it has */
    cg_Library *library;
    PyObject *cls; /* made on first use */
    PyObject *returned[2]; /* the last two results, which are used again once no one else has them */
    cg_Recent *recent; /* an enum's members that were last returned */
    PyObject *recent_int, *recent_handle; /* the last int that was checked as a handle, and what it stands for */
    void *accessors;   /* a record's */
    unsigned char is_measured; /* the library was seen to write this record as the headers have it */
};

typedef struct {
    PyMethodDef method;
    PyObject *(*wrapper)(cg_Call *);
    const char *parameters; /* "dev len|length" */
    const char *symbol, *per_thread_symbol; /* each may list older symbols too, with spaces between */
    unsigned char count, required;
    PyObject *positions; /* by keyword; made on first use */
} cg_Function;

/* A name that is made on first use: a type's class or its dtype, or the exception for one status. */
enum { CG_CLASS, CG_DTYPE, CG_ERROR };
typedef struct { const char *name; cg_Type *type; int what; int64_t status; } cg_Export;

typedef struct { const char *name; int64_t value; } cg_Constant;

/* Where another module's C code keeps the address of one of the library's functions. */
typedef struct cg_Slot { struct cg_Slot *next; void **slot; } cg_Slot;

struct cg_Library {
    const char *name, *soname, *remedy, *error_name;
    unsigned char is_searched_for; /* by _find.py; else only the system's loader is asked */
    const char *banner;            /* text that the right major version holds, where the soname does not tell */
    const char **companions;       /* globs for the files beside it that it needs; these two end with a null */
    const char **candidates;       /* where to look without Python, once the C interface is in use */
    void *(*find)(cg_Library *, const char *symbols, const char *per_thread_symbols); /* needs no Python */
    cg_Type *status;
    const char *status_fields; /* of a status that is a struct, with spaces between */
    cg_Function *functions; /* these three end with a row of zeros */
    cg_Type *const *types;
    const cg_Export *exports;
    const cg_Constant *constants;
    const int64_t *logged_statuses;     /* that the driver's log may explain, ending with 0; null if it explains none */
    unsigned char has_drivers_statuses; /* so it explains any for which the driver has returned the same number */
    int64_t not_yet;                    /* the status that is no failure, and is not logged */
    /* For calls through C while there is a trace, and else null. Neither needs the GIL. */
    void *(*begin_trace)(cg_Library *, const char *name, void **arguments);
    void (*end_trace)(void *begun, void *result);
    cg_Slot *slots;
    unsigned char uses_numpy;
    unsigned char has_per_thread_symbols; /* else a null stream is the legacy one, whatever the process has selected */
    unsigned char uses_driver;         /* the CUDA driver answers the questions below that its TOML does not */
    unsigned char has_drivers_streams; /* and those about events are among them */
    PyObject *(*dispatch)(cg_Library *, cg_Function *, PyObject *const *, Py_ssize_t, PyObject *);
    /* What the runtime can ask the library, or null. None needs the GIL. One that calls a header's function may set a
     * LoadError. docs/libraries.md explains them. */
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
    int64_t (*recall)(cg_Library *, int64_t handle, int note);
    unsigned note_count;
    int64_t recent_handle, *recent_notes; /* of the last handle that a note was recalled of, or null */
    cg_AddressMap belongings;   /* by handle */
    unsigned char keeps_arrays; /* a handle has been given one, at some time */
    uint64_t seen_pages[CG_SEEN_PAGES]; /* where scalars' bare addresses were lately found to be right */
    PyObject *module;
    void *handle;
    int is_per_thread;
};

typedef struct cg_Cleanup { struct cg_Cleanup *next; int kind, argument; void *subject, *source; } cg_Cleanup;

/* One piece of memory that a call was given, as an argument or within one. */
typedef struct cg_Given {
    struct cg_Given *next; /* the one that was converted before it */
    PyObject *held;        /* its record, which the scope keeps alive */
    int argument;
    size_t position;         /* in a list */
    void *home, *home_context; /* the stream to wait for, if any; and its context, if it is another's default stream */
    unsigned char is_from_earlier; /* it was converted before this call, so its home stream must be asked again */
    unsigned char is_at_home, is_pageable, is_kept_by_graph, is_in_batch;
} cg_Given;

/* What the conversion of some values has allocated and borrowed. It is all given back together. */
typedef struct {
    char *next, *end; /* room for small things */
    cg_Cleanup *cleanups;
    cg_Given *memory;
    cg_Library *library;
    int converting;           /* the argument to blame for an exception, or -1 */
    unsigned char work;       /* one of CG_DOES_ */
    unsigned char is_lasting; /* what it converts may be kept afterwards, so none of that lies on the stack */
    size_t position;          /* of the list's element that is being converted */
    void *stream;             /* of the work, as the caller gave it; or its handle, while `ask_stream` is not null */
    cg_AskStream ask_stream;
} cg_Scope;

/* Most arrays of a call are of one library and on one device. */
typedef struct {
    const void *source; /* DLPack's table, or what stands for CuPy; null at first */
    int device;
    void *stream;
    int needs_record;
    PyObject *recent; /* records that may serve again; null until they have been looked for */
} cg_LastHome;

/* The batch that has a call's memory already; see repeats.pxi. `queue` is null if there is none. */
typedef struct { PyObject *queue; void *mark; uint64_t batches_before; int is_marked; } cg_Repeat;

struct cg_Call {
    cg_Library *library;
    cg_Function *function;
    PyObject *const *arguments; /* null where an optional one is left out */
    cg_Scope *scope;
    uint64_t has_memory;                /* a bit for each argument */
    cg_Given *memory[CG_MAX_ARGUMENTS]; /* where its bit is set, the last piece that it has */
    size_t room[CG_MAX_ARGUMENTS];      /* the bytes or elements behind each pointer argument */
    int elements[CG_MAX_ARGUMENTS];     /* of an array that has no record, so that its `memory` is null */
    cg_LastHome last_home;
    cg_Repeat repeat;
    unsigned char has_noted_failure;
    /* What was seen of the work's stream once the work was queued. */
    int is_capturing;
    void *graph, *context;
    uint64_t context_id, stream_id;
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

static inline int cg_holds_memory(cg_Call *call, int index) { return call->has_memory >> index & 1; }

static inline int cg_is_null(const void *address) { return (uintptr_t)address < CG_FIRST_PAGE; }

static inline void cg_begin_work(cg_Call *call, void *stream, int work) {
    call->scope->stream = stream, call->scope->work = work;
}

/* The library is asked for the handle's stream only if the call has memory that must be waited for or kept. */
static inline void cg_begin_work_on_handle(cg_Call *call, void *handle, cg_AskStream ask_stream, int work) {
    cg_begin_work(call, handle, work), call->scope->ask_stream = ask_stream;
}

static inline int cg_needs_check(cg_Call *call, int index, const void *address) {
    return __builtin_expect(cg_holds_memory(call, index) | cg_is_null(address), 0); /* to keep the quickest calls compact */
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
#define cg_array_element(library, array) cg_ask_about_array(library, array, 0)
#define cg_array_block(library, array) cg_ask_about_array(library, array, 1)

/* A value whose type was picked at the call. */
typedef struct { cg_Type *type; void *data; size_t size; PyObject *buffer; } cg_Variant;

/* The commonest argument by far is a small int for 32 bits, so a wrapper takes that without a call. */
static inline __attribute__((always_inline)) int cg_took_int32(cg_Call *call, int index, void *value) {
    PyObject *argument = call->arguments[index];
    uint64_t bits;
    if (__builtin_expect(!PyLong_CheckExact(argument) || !cg_int_of_30_bits(argument, &bits), 0)) return 0;
    return *(uint32_t *)value = bits, 1;
}

static inline __attribute__((always_inline)) int cg_took_int64(cg_Call *call, int index, void *value) {
    uint64_t bits;
    if (__builtin_expect(!PyLong_CheckExact(call->arguments[index]) || !cg_int_of_60_bits(call->arguments[index], &bits), 0)) return 0;
    return memcpy(value, &bits, 8), 1;
}

/* Likewise a member of an enum of 32 bits, or its number. */
static inline __attribute__((always_inline)) int cg_took_member(cg_Call *call, int index, cg_Type *type, void *value) {
    PyObject *argument = call->arguments[index];
    uint64_t bits;
    int is_number = PyLong_CheckExact(argument) || (PyObject *)Py_TYPE(argument) == type->cls;
    if (__builtin_expect(!is_number || !cg_int_of_30_bits(argument, &bits), 0)) return 0;
    return *(uint32_t *)value = bits, 1;
}

/* Likewise a bare address. */
static inline __attribute__((always_inline)) int cg_took_address(cg_Call *call, int index, void *pointer) {
    return call->room[index] = CG_UNKNOWN, cg_took_int64(call, index, pointer);
}

/* A page's slot holds its start, with the side that it was seen on in the low bits. */
#define CG_SEEN_SLOT(library, address) (library)->seen_pages[(address) / CG_FIRST_PAGE % CG_SEEN_PAGES]
#define CG_SEEN_AS(address, side) ((address) / CG_FIRST_PAGE * CG_FIRST_PAGE + (side) + 1)
#define cg_was_seen(library, address, side) (CG_SEEN_SLOT(library, address) == CG_SEEN_AS(address, side))
#define cg_note_as_seen(library, address, side) (CG_SEEN_SLOT(library, address) = CG_SEEN_AS(address, side))

/* A library may load a complex number by one instruction. */
static inline int cg_is_misaligned(uint64_t address, int element) {
    return element >> 24 == CG_OF_COMPLEX64 >> 24 && address & ((element & 0xFFFFFF) / 8 - 1);
}

/* Likewise a scalar's bare address, if its page was lately seen on that side. */
static inline __attribute__((always_inline))
int cg_took_seen_address(cg_Call *call, int index, int64_t side, int element, void *pointer) {
    uint64_t address;
    if (!cg_took_int64(call, index, &address)) return 0;
    if (__builtin_expect(!cg_was_seen(call->library, address, side) || cg_is_misaligned(address, element), 0)) return 0;
    return memcpy(pointer, &address, 8), 1;
}

/* The start of _core's Handle. */
typedef struct { PyObject_HEAD cg_Type *type; void *storage; int state; } cg_Handle;

/* Likewise a handle of just the expected class, that no call has destroyed. */
static inline __attribute__((always_inline))
int cg_took_handle(cg_Call *call, int index, cg_Type *type, void *value, size_t size) {
    PyObject *argument = call->arguments[index];
    if (__builtin_expect((PyObject *)Py_TYPE(argument) != type->cls || ((cg_Handle *)argument)->state, 0)) return 0;
    return memcpy(value, ((cg_Handle *)argument)->storage, size), 1;
}

/* Likewise a handle that is an int, if that very object was the last to be checked. */
static inline __attribute__((always_inline))
int cg_took_recent_int(cg_Call *call, int index, cg_Type *type, void *value, size_t size) {
    cg_Handle *handle = (cg_Handle *)type->recent_handle;
    if (__builtin_expect(type->recent_int != call->arguments[index] || handle->state, 0)) return 0;
    return memcpy(value, handle->storage, size), 1;
}

/* A function of a library that is loaded already, or null. It may be newer than the headers. */
static inline void *cg_look_up(void **slot, const char *soname, const char *name) {
    void *found = __atomic_load_n(slot, __ATOMIC_ACQUIRE), *library;
    if (!found && (library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD))) {
        found = dlsym(library, name);
        __atomic_store_n(slot, found = found ? found : slot, __ATOMIC_RELEASE);
    }
    return found == slot ? NULL : found;
}

#define CG_LOOK_UP(soname, name, ...) \
    static void *slot_##name;         \
    CG_MAYBE_UNUSED __typeof__(__VA_ARGS__) *name = cg_look_up(&slot_##name, soname, #name)

#define CG_ENTRY(enter, wrapper, index)                                                         \
    static PyObject *wrapper(cg_Call *);                                                        \
    static PyObject *enter(PyObject *module, PyObject *const *args, Py_ssize_t n, PyObject *kw) \
    { return cg_library.dispatch(&cg_library, &cg_functions[index], args, n, kw); }
#define CG_METHOD(name, enter, doc) {name, (PyCFunction)(void (*)(void))enter, METH_FASTCALL | METH_KEYWORDS, doc}

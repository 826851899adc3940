/* What the runtime asks the CUDA driver about memory, streams, graphs and kernels. docs/libraries.md explains each answer.
 *
 * _core knows no toolkit, so this declares the little that it needs of cuda.h, and a test holds it against that header.
 * The driver is used only once someone else has loaded it. It may be newer or older than the headers, and may lack any
 * of these functions. None of them needs the GIL, or sets the runtime library's last error.
 */
#pragma once
#include "_core.h"

#define CG_DRIVER_CONSTANTS(X)                        \
    X(CUDA_ERROR_INVALID_VALUE, 1)                    \
    X(CUDA_ERROR_NOT_FOUND, 500)                      \
    X(CUDA_ERROR_NOT_READY, 600)                      \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)        \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88) \
    X(CU_EVENT_DISABLE_TIMING, 2)                     \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1)                   \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                    \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                   \
    X(CU_MEMORYTYPE_HOST, 1)                          \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)            \
    X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)         \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)             \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)         \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)              \
    X(CU_STREAM_NON_BLOCKING, 1)                      \
    X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)

#define CG_DRIVER_FUNCTIONS(X)                                                         \
    X(cuCtxGetCurrent, void **)                                                        \
    X(cuCtxGetDevice, int *)                                                           \
    X(cuCtxGetId, void *, uint64_t *)                                                  \
    X(cuCtxPopCurrent_v2, void **)                                                     \
    X(cuCtxPushCurrent_v2, void *)                                                     \
    X(cuCtxSetCurrent, void *)                                                         \
    X(cuDeviceGetAttribute, int *, int, int)                                           \
    X(cuDeviceGetCount, int *)                                                         \
    X(cuDevicePrimaryCtxGetState, int, unsigned *, int *)                              \
    X(cuDevicePrimaryCtxRelease_v2, int)                                               \
    X(cuDevicePrimaryCtxRetain, void **, int)                                          \
    X(cuEventCreate, void **, unsigned)                                                \
    X(cuEventDestroy_v2, void *)                                                       \
    X(cuEventQuery, void *)                                                            \
    X(cuEventRecord, void *, void *)                                                   \
    X(cuFuncGetName, const char **, void *)                                            \
    X(cuFuncGetParamCount, void *, size_t *)                                           \
    X(cuFuncGetParamInfo, void *, size_t, size_t *, size_t *)                          \
    X(cuGetErrorName, int, const char **)                                              \
    X(cuGraphNodeGetContainingGraph, void *, void **)                                  \
    X(cuGraphReleaseUserObject, void *, void *, unsigned)                              \
    X(cuGraphRetainUserObject, void *, void *, unsigned, unsigned)                     \
    X(cuKernelGetName, const char **, void *)                                          \
    X(cuKernelGetParamCount, void *, size_t *)                                         \
    X(cuKernelGetParamInfo, void *, size_t, size_t *, size_t *)                        \
    X(cuLogsCurrent, unsigned *, unsigned)                                             \
    X(cuLogsDumpToMemory, unsigned *, char *, size_t *, unsigned)                      \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                       \
    X(cuPointerGetAttributes, unsigned, int *, void **, void *)                        \
    X(cuStreamGetCaptureInfo_v2, void *, int *, uint64_t *, void **, void *, size_t *) \
    X(cuStreamGetCtx, void *, void **)                                                 \
    X(cuStreamGetCtx_v2, void *, void **, void **)                                     \
    X(cuStreamGetFlags, void *, unsigned *)                                            \
    X(cuStreamGetId, void *, uint64_t *)                                               \
    X(cuStreamIsCapturing, void *, int *)                                              \
    X(cuStreamSynchronize, void *)                                                     \
    X(cuStreamWaitEvent, void *, void *, unsigned)                                     \
    X(cuThreadExchangeStreamCaptureMode, int *)                                        \
    X(cuUserObjectCreate, void **, void *, void (*)(void *), unsigned, unsigned)

#define CG_DEFINE(name, value) CG_##name = value,
enum { CG_DRIVER_CONSTANTS(CG_DEFINE) CG_MOST_DEVICES = 64 };

#define CG_DECLARE(name, ...) int (*name)(__VA_ARGS__);
static struct { CG_DRIVER_FUNCTIONS(CG_DECLARE) } cg_driver;
static int cg_has_found_driver;

__attribute__((cold)) static int cg_find_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!library) return 0;
#define CG_FIND(name, ...) cg_driver.name = (int (*)(__VA_ARGS__))dlsym(library, #name);
    CG_DRIVER_FUNCTIONS(CG_FIND)
    __atomic_store_n(&cg_has_found_driver, 1, __ATOMIC_RELEASE);
    return 1;
}

static inline int cg_has_driver(void) { return __atomic_load_n(&cg_has_found_driver, __ATOMIC_ACQUIRE) || cg_find_driver(); }
#define CG_HAS(name) (cg_has_driver() && cg_driver.name)
#define CG_CALL(name, ...) (CG_HAS(name) ? cg_driver.name(__VA_ARGS__) : CG_CUDA_ERROR_NOT_FOUND)

/* Contexts */

static void *cg_current_context(uint64_t *id) {
    void *context = NULL;
    if (CG_CALL(cuCtxGetCurrent, &context)) return NULL;
    return context && id && CG_HAS(cuCtxGetId) && cg_driver.cuCtxGetId(context, id) ? NULL : context;
}

/* The driver checks the handle here, which it does not for the events of a context that is gone. */
static int cg_context_lives(void *context, uint64_t id) {
    uint64_t present = 0;
    return !CG_HAS(cuCtxGetId) ? -1 : !cg_driver.cuCtxGetId(context, &present) && present == id;
}

/* For a thread of ours: it can free what the context's libraries have allocated, and spoils no other thread's capture. */
static void cg_serve_context(void *context) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    CG_CALL(cuCtxSetCurrent, context);
}

/* Its handle stays the same for as long as the process runs. Null if no one has started it. */
static void *cg_primary_context(int device) {
    static void *known[CG_MOST_DEVICES];
    unsigned flags = 0;
    int is_active = 0;
    if (device < 0 || device >= CG_MOST_DEVICES) return NULL;
    void *context = __atomic_load_n(&known[device], __ATOMIC_RELAXED);
    if (context || CG_CALL(cuDevicePrimaryCtxGetState, device, &flags, &is_active) || !is_active) return context;
    if (CG_CALL(cuDevicePrimaryCtxRetain, &context, device)) return NULL;
    CG_CALL(cuDevicePrimaryCtxRelease_v2, device);
    __atomic_store_n(&known[device], context, __ATOMIC_RELAXED);
    return context;
}

/* 0 if the process sees just one device, and else -1. This and the next cannot fail, so they may run with the GIL. */
static int cg_only_device(void) {
    static int count;
    if (!count) CG_CALL(cuDeviceGetCount, &count);
    return count == 1 ? 0 : -1;
}

static int cg_is_in_primary_context(int device) {
    void *current = cg_current_context(NULL);
    return current && current == cg_primary_context(device);
}

/* Memory */

static void *cg_context_of(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_CONTEXT, CG_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL}, device = -1;
    void *context = NULL, *answers[] = {&context, &device};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address)) return NULL;
    return context ? context : cg_primary_context(device); /* a pool's memory has no context */
}

static int cg_memory_kind(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_IS_MANAGED}, type = 0, is_managed = 0;
    void *answers[] = {&type, &is_managed};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address)) return -1;
    return is_managed || type == CG_CU_MEMORYTYPE_HOST ? CG_ON_BOTH : type ? CG_DEVICE_ONLY : CG_PAGEABLE;
}

static void *cg_device_address(void *host) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    int type = 0, device = 0, reads_any_memory = 0;
    void *address = NULL, *answers[] = {&type, &address};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, host)) return NULL;
    if (type) return address ? address : host;
    if (cg_current_context(NULL) && CG_CALL(cuCtxGetDevice, &device)) return NULL;
    if (CG_CALL(cuDeviceGetAttribute, &reads_any_memory, CG_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device)) return NULL;
    return reads_any_memory ? host : NULL;
}

/* By a kernel in the current context. True if that cannot be told. */
static int cg_can_be_reached(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_DEVICE_POINTER}, type = 0;
    void *reached = NULL, *answers[] = {&type, &reached};
    return !cg_current_context(NULL) || CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address) || !type || reached;
}

/* It lasts as long as the current context. In the usual mode, this would spoil a capture. */
static void *cg_allocate_page_locked(size_t size) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    void *memory = NULL;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = CG_CALL(cuMemHostAlloc, &memory, size, CG_CU_MEMHOSTALLOC_PORTABLE | CG_CU_MEMHOSTALLOC_DEVICEMAP);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return status ? NULL : memory;
}

/* Streams */

typedef struct { void *context, *green_context; } cg_StreamPlace;

/* Before CUDA 13, only the later function takes a green context's stream. It gives the primary context. */
static cg_StreamPlace cg_place_of(void *stream) {
    cg_StreamPlace place = {NULL, NULL};
    if (CG_HAS(cuStreamGetCtx_v2)) cg_driver.cuStreamGetCtx_v2(stream, &place.context, &place.green_context);
    else CG_CALL(cuStreamGetCtx, stream, &place.context);
    return place;
}

/* Not for a stream that is being captured, which the question for its id would spoil. No two streams ever have the same
 * id, so the contexts of the last few need not be asked for again. A default stream may outlive a reset. */
static void *cg_identify_stream(void *stream, uint64_t *context_id, uint64_t *stream_id) {
    static __thread struct { uint64_t stream_id, context_id; void *context; } recent[8];
    if (!CG_HAS(cuCtxGetId) || !CG_HAS(cuStreamGetId)) return cg_place_of(stream).context;
    if (cg_driver.cuStreamGetId(stream, stream_id)) return NULL;
    __auto_type known = &recent[*stream_id % 8];
    if (!known->context || known->stream_id != *stream_id || CG_IS_DEFAULT_STREAM(stream)) {
        known->stream_id = *stream_id, known->context = cg_place_of(stream).context;
        if (known->context && cg_driver.cuCtxGetId(known->context, &known->context_id)) known->context = NULL;
    }
    return *context_id = known->context_id, known->context;
}

static int cg_capturing_graph(void *stream, void **graph) {
    int status = 0;
    if (CG_CALL(cuStreamIsCapturing, stream, &status)) return -1;
    return !status ? 0 : CG_CALL(cuStreamGetCaptureInfo_v2, stream, &status, NULL, graph, NULL, NULL) ? -1 : 1;
}

/* Make the context current, unless it is null or is so already. The result is for cg_leave. */
static int cg_enter(void *context) {
    return context && context != cg_current_context(NULL) && !CG_CALL(cuCtxPushCurrent_v2, context);
}

static void cg_leave(int has_entered) {
    void *context;
    if (has_entered) CG_CALL(cuCtxPopCurrent_v2, &context);
}

static void *cg_new_event(void *context) {
    void *event = NULL;
    int has_entered = cg_enter(context), status = CG_CALL(cuEventCreate, &event, CG_CU_EVENT_DISABLE_TIMING);
    cg_leave(has_entered);
    return status ? NULL : event;
}

/* A wait needs its event only for a moment, so each of a few contexts has one that all waits take turns with. */
typedef struct { void *context, *event; uint64_t context_id; char is_taken; } cg_SpareEvent;

static cg_SpareEvent *cg_take_spare_event(void *context, uint64_t id) {
    static cg_SpareEvent spares[16];
    if (!id) return NULL;
    cg_SpareEvent *spare = &spares[id % 16];
    if (__atomic_test_and_set(&spare->is_taken, __ATOMIC_ACQUIRE)) return NULL;
    int is_ours = spare->event && spare->context == context && spare->context_id == id;
    if (!is_ours && !(spare->event && cg_context_lives(spare->context, spare->context_id))) {
        spare->context = context, spare->context_id = id, spare->event = cg_new_event(context);
        is_ours = spare->event != NULL;
    }
    if (!is_ours) __atomic_clear(&spare->is_taken, __ATOMIC_RELEASE);
    return is_ours ? spare : NULL;
}

/* Within one context, CUDA orders the legacy stream and a blocking one by itself. Neither may be in a capture. */
static int cg_is_ordered_anyway(void *stream, void *producer, void *streams_context, void *producers_context) {
    void *other = stream == CG_LEGACY_STREAM ? producer : producer == CG_LEGACY_STREAM ? stream : NULL;
    unsigned flags = 0;
    if (!stream || !other) return 0;
    if (!CG_IS_DEFAULT_STREAM(other) && (CG_CALL(cuStreamGetFlags, other, &flags) || flags & CG_CU_STREAM_NON_BLOCKING)) return 0;
    cg_StreamPlace one = streams_context ? (cg_StreamPlace){streams_context, NULL} : cg_place_of(stream);
    cg_StreamPlace two = producers_context ? (cg_StreamPlace){producers_context, NULL} : cg_place_of(producer);
    return one.context == two.context && one.green_context == two.green_context;
}

/* The id of the capture that the stream is in; 0 for none, and -1 if the stream must not be touched now. */
static uint64_t cg_capture_of(void *stream, void *context) {
    int status = 0, has_entered = cg_enter(context);
    uint64_t id = 0;
    int has_failed = CG_CALL(cuStreamGetCaptureInfo_v2, stream, &status, &id, NULL, NULL, NULL);
    cg_leave(has_entered);
    return has_failed ? (uint64_t)-1 : status ? id + 1 : 0;
}

static int cg_wait_by_event(void *stream, void *producer, void *streams_context, void *producers_context, int is_captured) {
    uint64_t context_id = 0, stream_id = 0;
    int has_entered = cg_enter(producers_context);
    void *context = is_captured ? cg_place_of(producer).context : cg_identify_stream(producer, &context_id, &stream_id);
    cg_SpareEvent *spare = context ? cg_take_spare_event(context, context_id) : NULL;
    void *event = spare ? spare->event : context ? cg_new_event(context) : NULL;
    int has_waited = event && !CG_CALL(cuEventRecord, event, producer);
    cg_leave(has_entered);
    has_entered = cg_enter(streams_context);
    has_waited = has_waited && !CG_CALL(cuStreamWaitEvent, stream, event, 0);
    cg_leave(has_entered);
    if (spare) __atomic_clear(&spare->is_taken, __ATOMIC_RELEASE);
    else if (event) CG_CALL(cuEventDestroy_v2, event);
    return has_waited;
}

/* Each context is that of a default stream, and null for the current one or for any other stream. A null `stream`
 * stands for this thread. A stream can wait for another only if both are in the same capture, or neither is in any. */
static void cg_wait_for_stream(void *stream, void *producer, void *streams_context, void *producers_context) {
    if (stream && CG_IS_DEFAULT_STREAM(stream) && !streams_context && !cg_current_context(NULL))
        stream = NULL; /* the runtime library has yet to choose its context */
    uint64_t capture = stream && stream != CG_LEGACY_STREAM ? cg_capture_of(stream, streams_context) : 0;
    if (capture == (uint64_t)-1 || (capture && producer == CG_LEGACY_STREAM)) return;
    if (cg_capture_of(producer, producers_context) != capture) return;
    if (!capture && cg_is_ordered_anyway(stream, producer, streams_context, producers_context)) return;
    if (stream == CG_LEGACY_STREAM && cg_capture_of(stream, streams_context)) return; /* a blocking stream is captured */
    if ((stream && cg_wait_by_event(stream, producer, streams_context, producers_context, capture != 0)) || capture) return;
    int has_entered = cg_enter(producers_context);
    CG_CALL(cuStreamSynchronize, producer);
    cg_leave(has_entered);
}

static void cg_free_mark(void *mark) { CG_CALL(cuEventDestroy_v2, mark); }

static int cg_record_mark(void *mark, void *stream) { return !CG_CALL(cuEventRecord, mark, stream); }

static void *cg_mark_stream(void *stream, void *context, void *reused_mark) {
    void *event = reused_mark ? reused_mark : cg_new_event(context);
    if (!event || cg_record_mark(event, stream)) return event;
    cg_free_mark(event);
    return NULL;
}

/* In the usual mode, the query would spoil a capture on any thread. After a failure, the stream does no more work. */
static int cg_is_done(void *mark) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = CG_CALL(cuEventQuery, mark);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return status != CG_CUDA_ERROR_NOT_READY;
}

static int cg_has_passed(void *mark) { return cg_is_done(mark) && (cg_free_mark(mark), 1); }

/* For a trace: the name of the status with which the stream's work has failed, or null. It spoils no capture. */
static const char *cg_fault_in(void *stream) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    const char *name = "an unknown status";
    if (!cg_current_context(NULL) || !CG_HAS(cuStreamSynchronize)) return NULL;
    int is_captured = 0, status = cg_driver.cuStreamIsCapturing(stream, &is_captured);
    if (is_captured || status == CG_CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return NULL;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    status = cg_driver.cuStreamSynchronize(stream);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return status ? CG_CALL(cuGetErrorName, status, &name), name : NULL;
}

/* The log. Each thread notes how many entries it had at the thread's last two failures. */

static __thread struct { unsigned earlier, latest; struct timespec time; } cg_log_marks;

static void cg_mark_log(void) {
    cg_log_marks.earlier = cg_log_marks.latest;
    CG_CALL(cuLogsCurrent, &cg_log_marks.latest, 0);
    clock_gettime(CLOCK_REALTIME, &cg_log_marks.time);
}

/* The text since the earlier mark. The result is how many of its entries came after the latest. */
static unsigned cg_dump_log(char *text, size_t room, struct timespec *time) {
    unsigned position = cg_log_marks.earlier;
    *time = cg_log_marks.time;
    if (cg_log_marks.latest == position || CG_CALL(cuLogsDumpToMemory, &position, text, &room, 0)) return *text = 0;
    return position - cg_log_marks.latest;
}

/* Graphs */

/* A user object lasts as long as the graph, its copies, its executables and their launches do. */
static void *cg_tie_to_graph(void *graph, void *token, void (*done)(void *)) {
    void *tie = NULL;
    if (CG_CALL(cuUserObjectCreate, &tie, token, done, 1, CG_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)) return NULL;
    return CG_CALL(cuGraphRetainUserObject, graph, tie, 1, CG_CU_GRAPH_USER_OBJECT_MOVE) ? NULL : tie;
}

static void cg_untie_from_graph(void *graph, void *tie) { CG_CALL(cuGraphReleaseUserObject, graph, tie, 1); }

static void *cg_graph_of_node(void *node) {
    void *graph = NULL;
    return CG_CALL(cuGraphNodeGetContainingGraph, node, &graph) ? NULL : graph;
}

/* Kernels. A CUfunction and a CUkernel each have functions of their own, which refuse the other. */

static int cg_ask_name(void *kernel, int has_no_context, const char **name) {
    return has_no_context ? CG_CALL(cuKernelGetName, name, kernel) : CG_CALL(cuFuncGetName, name, kernel);
}

static const char *cg_kernel_name(void *kernel, int *has_no_context) {
    const char *name = NULL;
    if (!CG_HAS(cuFuncGetParamInfo) || !CG_HAS(cuKernelGetParamInfo)) return NULL;
    if (!cg_ask_name(kernel, *has_no_context, &name)) return name;
    *has_no_context = !*has_no_context;
    return cg_ask_name(kernel, *has_no_context, &name) ? NULL : name;
}

static ptrdiff_t cg_kernel_parameter(void *kernel, int has_no_context, size_t index) {
    size_t offset = 0, size = 0;
    int status = has_no_context ? CG_CALL(cuKernelGetParamInfo, kernel, index, &offset, &size)
                                : CG_CALL(cuFuncGetParamInfo, kernel, index, &offset, &size);
    return status == CG_CUDA_ERROR_INVALID_VALUE ? 0 : status || !size ? -1 : (ptrdiff_t)size;
}

static ptrdiff_t cg_kernel_parameter_count(void *kernel, int has_no_context) {
    size_t count = 0;
    int status = has_no_context ? CG_CALL(cuKernelGetParamCount, kernel, &count) : CG_CALL(cuFuncGetParamCount, kernel, &count);
    return status ? -1 : (ptrdiff_t)count;
}

/* The driver answers each question for which the library's TOML has no answer of its own. */
static void cg_answer_by_driver(cg_Library *library) {
    library->has_drivers_streams = !library->identify_stream && !library->mark_stream && !library->has_passed;
#define CG_ANSWER(question) if (!library->question) library->question = cg_##question
    CG_ANSWER(device_address);
    CG_ANSWER(memory_kind);
    CG_ANSWER(current_context);
    CG_ANSWER(identify_stream);
    CG_ANSWER(capturing_graph);
    CG_ANSWER(wait_for_stream);
    CG_ANSWER(mark_stream);
    CG_ANSWER(has_passed);
    CG_ANSWER(tie_to_graph);
    CG_ANSWER(untie_from_graph);
    CG_ANSWER(kernel_name);
    CG_ANSWER(kernel_parameter);
    CG_ANSWER(kernel_parameter_count);
}

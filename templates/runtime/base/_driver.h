/* What the runtime asks the CUDA driver about memory, streams, graphs and kernels. docs/maintaining.md explains them.
 *
 * _core knows no toolkit, so this declares the little that it needs of cuda.h, and a test holds it against that header.
 * The driver is used only once someone else has loaded it. It may be newer or older than the headers, and may lack any
 * of these functions. None of them needs the GIL, or sets the runtime library's last error.
 */
#pragma once
#include "_state.h"

#define CG_DRIVER_CONSTANTS(X)                        \
    X(CUDA_ERROR_INVALID_VALUE, 1)                    \
    X(CUDA_ERROR_DEINITIALIZED, 4)                    \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                \
    X(CUDA_ERROR_NOT_FOUND, 500)                      \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)           \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)        \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88) \
    X(CU_EVENT_DISABLE_TIMING, 2)                     \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1)                   \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)             \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)       \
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
    X(cuLaunchKernel, void *, int, int, int, int, int, int, int, void *, void **, void **) \
    X(cuLaunchKernelEx, void *, void *, void **, void **)                              \
    X(cuLogsCurrent, unsigned *, unsigned)                                             \
    X(cuLogsDumpToMemory, unsigned *, char *, size_t *, unsigned)                      \
    X(cuMemAlloc_v2, void **, size_t)                                                  \
    X(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)                      \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                       \
    X(cuPointerGetAttributes, unsigned, int *, void **, void *)                        \
    X(cuStreamCreate, void **, unsigned)                                               \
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
enum { CG_DRIVER_CONSTANTS(CG_DEFINE) };

#define CG_DECLARE(name, ...) int (*name)(__VA_ARGS__);
struct cg_DriverFunctions { CG_DRIVER_FUNCTIONS(CG_DECLARE) };
#define cg_driver (*(struct cg_DriverFunctions *)cg_shared.driver)

__attribute__((cold)) static _Bool cg_find_driver(void) {
    void *library = cg_loaded_library(CG_DRIVER_FILE);
    struct cg_DriverFunctions *found = library ? malloc(sizeof *found) : NULL;
    if (!found) return 0;
#define CG_FIND(name, ...) found->name = (int (*)(__VA_ARGS__))cg_symbol_in(library, #name);
    CG_DRIVER_FUNCTIONS(CG_FIND)
    cg_publish_once(&cg_shared.driver, found);
    return 1;
}

static inline _Bool cg_has_driver(void) { return cg_published(&cg_shared.driver) || cg_find_driver(); }
#define CG_HAS(name) (cg_has_driver() && cg_driver.name)
#define CG_CALL(name, ...) (CG_HAS(name) ? cg_driver.name(__VA_ARGS__) : CG_CUDA_ERROR_NOT_FOUND)

/* Contexts */

static void *cg_current_context(uint64_t *id) {
    void *context = NULL;
    if (CG_CALL(cuCtxGetCurrent, &context)) return NULL;
    return context && id && CG_HAS(cuCtxGetId) && cg_driver.cuCtxGetId(context, id) ? NULL : context;
}

enum { CG_HAS_ENDED, CG_LIVES, CG_CANNOT_TELL };

/* The driver checks the handle here, which it does not for the events of a context that is gone. It may refuse to
 * answer, as within a host function, and a driver for CUDA 11 cannot. */
static int cg_life_of_context(void *context, uint64_t id) {
    uint64_t present = 0;
    switch (CG_CALL(cuCtxGetId, context, &present)) {
    case 0:
        return present == id ? CG_LIVES : CG_HAS_ENDED;
    case CG_CUDA_ERROR_CONTEXT_IS_DESTROYED: case CG_CUDA_ERROR_INVALID_CONTEXT:
    case CG_CUDA_ERROR_INVALID_VALUE: case CG_CUDA_ERROR_DEINITIALIZED:
        return CG_HAS_ENDED;
    default:
        return CG_CANNOT_TELL;
    }
}

/* For a thread of ours: it can free what the context's libraries have allocated, and spoils no other thread's capture. */
static void cg_serve_context(void *context) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    CG_CALL(cuCtxSetCurrent, context);
}

/* Its handle stays the same for as long as the process runs. Null if no one has started it. */
static void *cg_primary_context(int device) {
    void **known = cg_shared.primary_contexts;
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

/* 0 if the process sees just one device, and else -1. This and the next three may run with the GIL. */
static int cg_only_device(void) {
    int count = __atomic_load_n(&cg_shared.device_count, __ATOMIC_RELAXED);
    if (!count && !CG_CALL(cuDeviceGetCount, &count)) __atomic_store_n(&cg_shared.device_count, count, __ATOMIC_RELAXED);
    return count == 1 ? 0 : -1;
}

static _Bool cg_is_in_primary_context(int device) {
    void *current = cg_current_context(NULL);
    return current && current == cg_primary_context(device);
}

/* The one in which this thread's next call will run. If it has none, the runtime library takes that of device 0. */
static void *cg_context_for_calls(void) {
    void *current = cg_current_context(NULL);
    return current ? current : cg_primary_context(0);
}

static int cg_current_device(void) {
    int device = 0;
    return cg_current_context(NULL) && !CG_CALL(cuCtxGetDevice, &device) ? device : 0;
}

/* Make the context current, unless it is null or is so already. The result is for cg_leave. */
static _Bool cg_enter(void *context) {
    return context && context != cg_current_context(NULL) && !CG_CALL(cuCtxPushCurrent_v2, context);
}

/* Likewise, so that a default stream means to our own calls what it will to the library's. */
static _Bool cg_enter_if_none(void) { return !cg_current_context(NULL) && cg_enter(cg_primary_context(0)); }

static void cg_leave(_Bool has_entered) {
    void *context;
    if (has_entered) CG_CALL(cuCtxPopCurrent_v2, &context);
}

/* Memory */

static void *cg_context_of(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_CONTEXT, CG_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL}, device = -1;
    void *context = NULL, *answers[] = {&context, &device};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address)) return NULL;
    return context ? context : cg_primary_context(device); /* a pool's memory has no context */
}

/* -1 if that is unknown. */
static int cg_device_of(void *address) {
    int attribute = CG_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device = -1;
    void *answer = &device;
    return CG_CALL(cuPointerGetAttributes, 1, &attribute, &answer, address) || device < 0 ? -1 : device;
}

static int cg_memory_kind(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_IS_MANAGED}, type = 0, is_managed = 0;
    void *answers[] = {&type, &is_managed};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address)) return -1;
    return is_managed || type == CG_CU_MEMORYTYPE_HOST ? CG_ON_BOTH : type ? CG_DEVICE_ONLY : CG_PAGEABLE;
}

static _Bool cg_reads_pageable_memory(void) {
    int does = 0;
    return !CG_CALL(cuDeviceGetAttribute, &does, CG_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, cg_current_device()) && does;
}

static void *cg_device_address(void *host) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_DEVICE_POINTER}, type = 0;
    void *address = NULL, *answers[] = {&type, &address};
    if (CG_CALL(cuPointerGetAttributes, 2, attributes, answers, host)) return NULL;
    if (type) return address ? address : host;
    return cg_reads_pageable_memory() ? host : NULL;
}

/* By a kernel in the current context. True if that cannot be told. */
static _Bool cg_can_be_reached(void *address) {
    int attributes[] = {CG_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CG_CU_POINTER_ATTRIBUTE_DEVICE_POINTER}, type = 0;
    void *reached = NULL, *answers[] = {&type, &reached};
    return !cg_current_context(NULL) || CG_CALL(cuPointerGetAttributes, 2, attributes, answers, address) || !type || reached;
}

/* On the device, or else page-locked. It lasts as long as the context. In the usual mode, this would spoil a capture. */
static void *cg_allocate(void *context, size_t size, int side) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED, has_entered = cg_enter(context);
    void *memory = NULL;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int flags = CG_CU_MEMHOSTALLOC_PORTABLE | CG_CU_MEMHOSTALLOC_DEVICEMAP;
    int status = side == CG_ON_DEVICE ? CG_CALL(cuMemAlloc_v2, &memory, size) : CG_CALL(cuMemHostAlloc, &memory, size, flags);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    cg_leave(has_entered);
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
    if (!CG_HAS(cuCtxGetId) || !CG_HAS(cuStreamGetId)) return cg_place_of(stream).context;
    if (cg_driver.cuStreamGetId(stream, stream_id)) return NULL;
    cg_RecentStream *known = &cg_thread.recent_streams[*stream_id % CG_RECENT_STREAMS];
    if (!known->context || known->stream_id != *stream_id || cg_is_default(stream) || cg_shared.skips_caches) {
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

/* Give back an event that no one will ask about again. It needs no driver, unless its context has no id. */
static void cg_give_back_event(cg_Event *event) {
    if (event->context_id) cg_swap_spare_event(event->context_id, event);
    else CG_CALL(cuEventDestroy_v2, event->handle), free(event);
}

/* Making and destroying one takes a third as long as a launch, so a context's are used again. Null on failure. */
static cg_Event *cg_take_event(void *context, uint64_t id) {
    cg_Event *event;
    while (id && (event = cg_swap_spare_event(id, NULL))) {
        if (event->context == context && event->context_id == id && !cg_shared.skips_caches) return event;
        if (cg_life_of_context(event->context, event->context_id) == CG_LIVES) CG_CALL(cuEventDestroy_v2, event->handle);
        free(event);
    }
    if (!(event = malloc(sizeof *event))) return NULL;
    *event = (cg_Event){.context = context, .context_id = id};
    int has_entered = cg_enter(context), status = CG_CALL(cuEventCreate, &event->handle, CG_CU_EVENT_DISABLE_TIMING);
    cg_leave(has_entered);
    return status ? free(event), NULL : event;
}

/* An event at the end of the stream, or null. */
static cg_Event *cg_record_event(void *stream, void *context, uint64_t context_id) {
    cg_Event *event = context ? cg_take_event(context, context_id) : NULL;
    if (!event || !CG_CALL(cuEventRecord, event->handle, stream)) return event;
    return cg_give_back_event(event), NULL;
}

/* In the usual mode, the query would spoil a capture on any thread. One that fails does not show that work is done. */
static _Bool cg_is_done(cg_Event *event) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = CG_CALL(cuEventQuery, event->handle);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return !status;
}

static void *cg_mark_stream(void *stream, void *context, void *unused) { return cg_record_event(stream, context, 0); }
static int cg_has_passed(void *event) { return cg_is_done(event) && (cg_give_back_event(event), 1); }

/* Within one context, CUDA orders the legacy stream and a blocking one by itself. Neither may be in a capture. */
static int cg_is_ordered_anyway(void *stream, void *producer, void *streams_context, void *producers_context) {
    void *other = stream == CG_LEGACY_STREAM ? producer : producer == CG_LEGACY_STREAM ? stream : NULL;
    unsigned flags = 0;
    if (!stream || !other) return 0;
    if (!cg_is_default(other) && (CG_CALL(cuStreamGetFlags, other, &flags) || flags & CG_CU_STREAM_NON_BLOCKING)) return 0;
    cg_StreamPlace one = streams_context ? (cg_StreamPlace){streams_context, NULL} : cg_place_of(stream);
    cg_StreamPlace two = producers_context ? (cg_StreamPlace){producers_context, NULL} : cg_place_of(producer);
    return one.context == two.context && one.green_context == two.green_context;
}

#define CG_UNTOUCHABLE ((uint64_t)-1)

/* The id of the capture that the stream is in; 0 for none, and CG_UNTOUCHABLE if the stream must not be used now. */
static uint64_t cg_capture_of(void *stream, void *context) {
    int status = 0, has_entered = cg_enter(context);
    uint64_t id = 0;
    int has_failed = CG_CALL(cuStreamGetCaptureInfo_v2, stream, &status, &id, NULL, NULL, NULL);
    cg_leave(has_entered);
    return has_failed ? CG_UNTOUCHABLE : status ? id + 1 : 0;
}

static int cg_wait_by_event(void *stream, void *producer, void *streams_context, void *producers_context, int is_captured) {
    uint64_t context_id = 0, stream_id = 0;
    int has_entered = cg_enter(producers_context);
    void *context = is_captured ? cg_place_of(producer).context : cg_identify_stream(producer, &context_id, &stream_id);
    cg_Event *event = cg_record_event(producer, context, context_id);
    cg_leave(has_entered);
    if (!event) return 0;
    has_entered = cg_enter(streams_context);
    int has_waited = !CG_CALL(cuStreamWaitEvent, stream, event->handle, 0);
    cg_leave(has_entered);
    cg_give_back_event(event);
    return has_waited;
}

/* Each context is that of a default stream, and null for the current one or for any other stream. A null `stream`
 * stands for this thread. A stream can wait for another only if both are in the same capture, or neither is in any. */
static void cg_wait_for_stream(void *stream, void *producer, void *streams_context, void *producers_context) {
    if (stream && cg_is_default(stream) && !streams_context && !cg_current_context(NULL))
        stream = NULL; /* the runtime library has yet to make its context */
    uint64_t capture = stream && stream != CG_LEGACY_STREAM ? cg_capture_of(stream, streams_context) : 0;
    if (capture == CG_UNTOUCHABLE || (capture && producer == CG_LEGACY_STREAM)) return;
    if (cg_capture_of(producer, producers_context) != capture) return;
    if (!capture && cg_is_ordered_anyway(stream, producer, streams_context, producers_context)) return;
    if (stream == CG_LEGACY_STREAM && cg_capture_of(stream, streams_context)) return; /* a blocking stream is captured */
    if ((stream && cg_wait_by_event(stream, producer, streams_context, producers_context, capture != 0)) || capture) return;
    int has_entered = cg_enter(producers_context);
    CG_CALL(cuStreamSynchronize, producer);
    cg_leave(has_entered);
}

/* One that waits for no other. Null on failure. */
static void *cg_new_stream(void *context) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED, has_entered = cg_enter(context);
    void *stream = NULL;
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = CG_CALL(cuStreamCreate, &stream, CG_CU_STREAM_NON_BLOCKING);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    cg_leave(has_entered);
    return status ? NULL : stream;
}

/* Copy on the stream `own`, and have `waiting` wait for that. A capture cannot, so then this thread does. */
static int cg_upload(void *on_device, const void *on_host, size_t size, void *own, void *waiting) {
    int mode = CG_CU_STREAM_CAPTURE_MODE_RELAXED, has_entered = cg_enter_if_none();
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    int status = CG_CALL(cuMemcpyHtoDAsync_v2, on_device, on_host, size, own);
    _Bool is_captured = waiting != CG_LEGACY_STREAM && cg_capture_of(waiting, NULL);
    if (!status && (is_captured || !cg_wait_by_event(waiting, own, NULL, NULL, 0))) status = CG_CALL(cuStreamSynchronize, own);
    CG_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    cg_leave(has_entered);
    return status;
}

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

/* The log */

static void cg_note_log_position(void) {
    cg_thread.earlier_log_position = cg_thread.latest_log_position;
    CG_CALL(cuLogsCurrent, &cg_thread.latest_log_position, 0);
    cg_thread.failed_at = cg_microseconds_since_1970();
}

/* Write the text since the earlier position. The result is how many of its entries came after the latest. */
static unsigned cg_dump_log(char *text, size_t room) {
    unsigned position = cg_thread.earlier_log_position, latest = cg_thread.latest_log_position;
    if (latest == position || CG_CALL(cuLogsDumpToMemory, &position, text, &room, 0)) return *text = 0;
    return position - latest;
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

/* As CUlaunchConfig and CUlaunchAttribute are laid out. */
typedef struct { unsigned grid[3]; unsigned block[3]; unsigned shared_memory; void *stream, *attributes; unsigned attribute_count; } cg_LaunchConfig;
typedef struct { int id, padding; unsigned value[16]; } cg_LaunchAttribute;

static inline int cg_launch(cg_LaunchConfig *config, void *kernel, void **arguments) {
    unsigned *grid = config->grid, *block = config->block;
    if (config->attribute_count) return CG_CALL(cuLaunchKernelEx, config, kernel, arguments, NULL);
    return CG_CALL(cuLaunchKernel, kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2], config->shared_memory,
                   config->stream, arguments, NULL);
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

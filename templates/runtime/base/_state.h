/* The half of the runtime's changing state that is used without the GIL. state.pxi has the other half. */
#pragma once
#include "_core.h"
#define CG_IN_CORE
#include "_os.h"

enum { CG_MOST_DEVICES = 64, CG_SPARE_EVENT_LISTS = 16, CG_RECENT_STREAMS = 8 };

typedef struct cg_Retired { struct cg_Retired *next; void *token; } cg_Retired;
typedef struct cg_Event { struct cg_Event *next; void *handle, *context; uint64_t context_id; } cg_Event;
typedef struct { uint64_t stream_id, context_id; void *context; } cg_RecentStream;

typedef struct {
    /* Each of these is read and changed by atomic operations alone. */
    uint64_t work_count;       /* numbers each piece of work that has something kept for it */
    uint64_t running_polls;    /* threads that are asking the driver about our events now */
    uint64_t pauses;           /* calls that are ending a context, during which no thread may ask */
    uint64_t own_captures;     /* how many state.pxi has */
    uint64_t running_callbacks;
    uint64_t is_ending;        /* the interpreter is, so no more callbacks may start */
    cg_Retired *retired;       /* tokens that the library is done with */
    /* Each of these is found out once. Threads that race find the same, and store it atomically. */
    void *driver; /* the functions that _driver.h calls */
    int device_count;
    void *primary_contexts[CG_MOST_DEVICES];
    /* Guarded by `is_changing_spares`, which is held for a few instructions and never around a call. */
    cg_Event *spare_events[CG_SPARE_EVENT_LISTS]; /* by their context's id */
    char is_changing_spares;
    /* Set only by a test, while no call is running. A cache holds no rule, so nothing else may change with it. */
    _Bool skips_caches;
} cg_SharedState;

/* Each thread has its own, so nothing guards it. */
typedef struct {
    void *catcher;           /* of the innermost call that raises what its callbacks raise */
    uint64_t running_callbacks;
    unsigned earlier_log_position, latest_log_position; /* the entries in the driver's log at the last two failures */
    int64_t failed_at;       /* in microseconds since 1970 */
    cg_RecentStream recent_streams[CG_RECENT_STREAMS]; /* a cache, by the stream's id */
} cg_ThreadState;

static cg_SharedState cg_shared;
static CG_THREAD_LOCAL cg_ThreadState cg_thread;

/* The result is the new value. */
static inline uint64_t cg_atomic_add(uint64_t *counter, int step) { return __atomic_add_fetch(counter, step, __ATOMIC_SEQ_CST); }
static inline uint64_t cg_atomic_read(uint64_t *counter) { return __atomic_load_n(counter, __ATOMIC_SEQ_CST); }
static inline void *cg_published(void **slot) { return __atomic_load_n(slot, __ATOMIC_ACQUIRE); }
static inline void cg_publish(void **slot, void *value) { __atomic_store_n(slot, value, __ATOMIC_SEQ_CST); }
static inline void cg_publish_once(void **slot, void *value) { __sync_bool_compare_and_swap(slot, NULL, value); }

/* True if it is the only one that waits. */
static inline _Bool cg_push_retired(cg_Retired *node) {
    cg_Retired *first = __atomic_load_n(&cg_shared.retired, __ATOMIC_RELAXED);
    do node->next = first;
    while (!__atomic_compare_exchange_n(&cg_shared.retired, &first, node, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED));
    return !first;
}

static inline cg_Retired *cg_take_retired(void) { return __atomic_exchange_n(&cg_shared.retired, NULL, __ATOMIC_ACQUIRE); }

/* Add `event` to the list for this id; or, if it is null, take one out. */
static inline cg_Event *cg_swap_spare_event(uint64_t context_id, cg_Event *event) {
    while (__atomic_test_and_set(&cg_shared.is_changing_spares, __ATOMIC_ACQUIRE)) {}
    cg_Event **list = &cg_shared.spare_events[context_id % CG_SPARE_EVENT_LISTS], *first = *list;
    if (event) event->next = first;
    *list = event ? event : first ? first->next : NULL;
    __atomic_clear(&cg_shared.is_changing_spares, __ATOMIC_RELEASE);
    return event ? NULL : first;
}

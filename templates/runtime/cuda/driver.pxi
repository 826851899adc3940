# What the runtime needs of driver.h, beside the answers that it gives for each library.

cdef extern from "_driver.h" nogil:
    void *LEGACY_STREAM "CG_LEGACY_STREAM"
    void *PER_THREAD_STREAM "CG_PER_THREAD_STREAM"
    bint is_default "CG_IS_DEFAULT_STREAM"(void *stream)

    void answer_by_driver "cg_answer_by_driver"(Library *)
    bint has_driver "cg_has_driver"()
    int context_lives "cg_context_lives"(void *context, uint64_t id)  # -1 if the driver cannot tell
    void serve_context "cg_serve_context"(void *context)
    int only_device "cg_only_device"()
    bint is_in_primary_context "cg_is_in_primary_context"(int device)
    void *context_of "cg_context_of"(void *address)
    void *graph_of_node "cg_graph_of_node"(void *node)
    bint is_done "cg_is_done"(void *mark)
    bint record_mark "cg_record_mark"(void *mark, void *stream)
    void free_mark "cg_free_mark"(void *mark)
    bint can_be_reached "cg_can_be_reached"(void *address)
    void *allocate_page_locked "cg_allocate_page_locked"(size_t size)
    const char *fault_in "cg_fault_in"(void *stream)
    void mark_log "cg_mark_log"()
    unsigned dump_log "cg_dump_log"(char *text, size_t room, timespec *time)

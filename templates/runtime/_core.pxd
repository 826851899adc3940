# What the generated modules call. _core.h describes the tables.
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t


cdef extern from "_core.h":
    enum:
        CG_MAX_ARGUMENTS, CG_FIRST_PAGE, CG_CLASS, CG_DTYPE, CG_ERROR
        CG_ON_EITHER, CG_ON_HOST, CG_ON_DEVICE, CG_PAGEABLE, CG_DEVICE_ONLY, CG_ON_BOTH
        CG_IN_BYTES, CG_MAY_BE_NULL, CG_ANY_SIZE, CG_SIDE_VARIES, CG_REAL_OR_COMPLEX
        CG_DOES_NO_WORK, CG_DOES_LAUNCH, CG_DOES_COPY, CG_DOES_QUEUE_COPY, CG_DOES_QUEUE, CG_DOES_TRANSFER
        CG_DOES_LAUNCH_EXECUTABLE
    const size_t CG_UNKNOWN, CG_MAX_OUTPUT_BYTES
    const uint64_t CG_EVERY_ARGUMENT
    const int64_t CG_OVERFLOW

    ctypedef struct PyMethodDef:
        const char *ml_name

    ctypedef struct Member "cg_Member":
        const char *name
        uint64_t value
        const char *doc

    ctypedef struct FieldSpan "cg_FieldSpan":
        int offset
        unsigned char size

    ctypedef struct Region "cg_Region":
        int64_t size
        int element
        unsigned char side, is_written, flags
        const char *depends_on
        int64_t[2] strides
        int64_t copies

    ctypedef struct Field "cg_Field":
        const char *name
        const char *doc
        Type *type
        unsigned offset
        unsigned char bit_offset, bit_width
        FieldSpan counter
        unsigned surplus
        int to_partner
        bint is_user_data

    ctypedef struct Bound "cg_Bound":
        const char *name
        Type *type
        unsigned offset
        Region (*region)(const char *) noexcept
        Type *owner
        unsigned owner_offset
        FieldSpan selector, sizes, kernel, other_kernel, unless
        uint64_t selected_by
        bint is_certain, has_written_elements

    ctypedef struct Choice "cg_Choice":
        uint64_t key
        Type *type
        bint is_counted
        uint64_t count_key

    ctypedef struct Recent "cg_Recent":
        uint64_t value
        PyObject *member
        PyObject *alone

    ctypedef int64_t (*AskStream "cg_AskStream")(int64_t handle) noexcept

    ctypedef struct MapEntry "cg_MapEntry":
        uint64_t key
        PyObject *value

    ctypedef struct AddressMap "cg_AddressMap":
        MapEntry *entries
        size_t capacity, count

    ctypedef struct Type "cg_Type":
        const char *name
        const char *doc
        const char *c_names
        unsigned char kind
        unsigned flags
        unsigned size, alignment, count, bound_count
        uint64_t int_limit
        PyObject *recent_int
        PyObject *recent_handle
        PyObject **returned
        AskStream ask_stream
        Type *element
        const void *rows
        const Bound *bounds
        void *trampoline
        Library *library
        PyObject *cls
        Recent *recent
        void *accessors
        unsigned char is_measured

    ctypedef struct Function "cg_Function":
        PyMethodDef method
        PyObject *(*wrapper)(Call *)
        const char *parameters
        const char *symbol
        const char *per_thread_symbol
        unsigned char count, required
        PyObject *positions

    ctypedef struct Export "cg_Export":
        const char *name
        Type *type
        int what
        int64_t status

    ctypedef struct Constant "cg_Constant":
        const char *name
        int64_t value

    ctypedef struct Library "cg_Library":
        const char *name
        const char *soname
        const char *remedy
        const char *error_name
        bint is_searched_for
        const char *banner
        const char **companions
        const char **candidates
        void *(*find)(Library *, const char *, const char *) noexcept nogil
        Type *status
        const char *status_fields
        Function *functions
        const Export *exports
        const Constant *constants
        bint uses_numpy, uses_driver, has_drivers_streams
        void *dispatch
        const char *(*describe)(int64_t) except? NULL nogil
        size_t (*log_size)(void *) except? 0 nogil
        void (*read_log)(void *, char *) except * nogil
        void (*discard)(void *) except * nogil
        void *(*device_address)(void *) except? NULL nogil
        int (*capturing_graph)(void *, void **) noexcept nogil
        void *(*tie_to_graph)(void *, void *, void (*)(void *) noexcept nogil) noexcept nogil
        void (*untie_from_graph)(void *, void *) noexcept nogil
        int (*memory_kind)(void *) noexcept nogil
        void *(*kernel_of)(void *) except? NULL nogil
        const char *(*kernel_name)(void *, int *) noexcept nogil
        ptrdiff_t (*kernel_parameter)(void *, int, size_t) noexcept nogil
        ptrdiff_t (*kernel_parameter_count)(void *, int) noexcept nogil
        void *(*current_context)(uint64_t *) noexcept nogil
        void *(*identify_stream)(void *, uint64_t *, uint64_t *) noexcept nogil
        void (*wait_for_stream)(void *, void *, void *, void *) noexcept nogil
        void *(*mark_stream)(void *, void *, void *) noexcept nogil
        int (*has_passed)(void *) noexcept nogil
        void *recall
        unsigned note_count
        int64_t recent_handle
        int64_t *recent_notes
        AddressMap belongings
        PyObject *module
        void *handle
        bint is_per_thread, has_per_thread_symbols, keeps_arrays, has_drivers_statuses
        Type **types
        const int64_t *logged_statuses
        int64_t not_yet
        void *begin_trace
        void *end_trace

    ctypedef struct Cleanup "cg_Cleanup":
        Cleanup *next
        int kind, argument
        void *subject
        void *source

    ctypedef struct Given "cg_Given":
        Given *next
        PyObject *held
        int argument
        size_t position
        void *home
        void *home_context
        bint is_from_earlier, is_at_home, is_pageable, is_kept_by_graph, is_in_batch

    ctypedef struct Scope "cg_Scope":
        char *next
        char *end
        Cleanup *cleanups
        Given *memory
        Library *library
        int converting
        unsigned char work
        bint is_lasting
        size_t position
        void *stream
        AskStream ask_stream

    ctypedef struct LastHome "cg_LastHome":
        const void *source
        int device
        void *stream
        bint needs_record
        PyObject *recent

    ctypedef struct Repeat "cg_Repeat":
        PyObject *queue
        void *mark
        uint64_t batches_before
        bint is_marked

    ctypedef struct Call "cg_Call":
        Repeat repeat
        int *elements
        LastHome last_home
        bint has_noted_failure
        Library *library
        Function *function
        PyObject **arguments
        Scope *scope
        uint64_t has_memory
        Given *memory[CG_MAX_ARGUMENTS]
        size_t room[CG_MAX_ARGUMENTS]
        int is_capturing
        void *graph
        void *context
        uint64_t context_id, stream_id

    ctypedef struct Variant "cg_Variant":
        Type *type
        void *data
        size_t size
        PyObject *buffer

    bint took_int32 "cg_took_int32"(Call *call, int index, void *value)
    bint took_int64 "cg_took_int64"(Call *call, int index, void *value)
    bint took_member "cg_took_member"(Call *call, int index, Type *type, void *value)
    bint took_address "cg_took_address"(Call *call, int index, void *pointer)
    bint took_seen_address "cg_took_seen_address"(Call *call, int index, int64_t side, int element, void *pointer)
    bint was_seen "cg_was_seen"(Library *library, uint64_t address, int side)
    void note_as_seen "cg_note_as_seen"(Library *library, uint64_t address, int side)
    bint is_misaligned "cg_is_misaligned"(uint64_t address, int element)
    bint took_handle "cg_took_handle"(Call *call, int index, Type *type, void *value, size_t size)
    bint took_recent_int "cg_took_recent_int"(Call *call, int index, Type *type, void *value, size_t size)
    void empty_slots "cg_empty_slots"(Library *library)
    bint holds_memory "cg_holds_memory"(Call *call, int index)
    bint is_null "cg_is_null"(const void *address)
    bint needs_check "cg_needs_check"(Call *call, int index, const void *address)
    void begin_work_on_handle "cg_begin_work_on_handle"(Call *call, void *handle, AskStream ask_stream, int work)
    void begin_work "cg_begin_work"(Call *call, void *stream, int work)

    # _regions.h
    Region *cg_region(int64_t size, int64_t element, int64_t side, int64_t is_written, int flags, const char *reasons)
    Region *cg_with_stride(Region *, int64_t)
    Region *cg_with_strides(Region *, int64_t, int64_t, int64_t)
    int64_t cg_unsigned(uint64_t)
    int64_t cg_if(int64_t, int64_t, int64_t)
    int64_t cg_add(int64_t, int64_t)
    int64_t cg_subtract(int64_t, int64_t)
    int64_t cg_multiply(int64_t, int64_t)
    int64_t cg_divide(int64_t, int64_t)
    int64_t cg_remainder(int64_t, int64_t)
    int64_t cg_min(int64_t, int64_t)
    int64_t cg_max(int64_t, int64_t)
    int64_t cg_less(int64_t, int64_t)
    int64_t cg_at_most(int64_t, int64_t)
    int64_t cg_more(int64_t, int64_t)
    int64_t cg_at_least(int64_t, int64_t)
    int64_t cg_equal(int64_t, int64_t)
    int64_t cg_unequal(int64_t, int64_t)
    int64_t cg_and(int64_t, int64_t)
    int64_t cg_or(int64_t, int64_t)
    int64_t cg_not(int64_t)
    int64_t cg_negative(int64_t)
    int64_t cg_abs(int64_t)
    int64_t cg_array_element(Library *, int64_t)
    int64_t cg_array_block(Library *, int64_t)


# modules.pxi
cdef int install(Library *library, module_name, list lenders) except -1
cdef object export(Library *library, name)
cdef list exported_names(Library *library)
cdef object size_of(cls)

# loading.pxi
cdef bint selects_per_thread_stream(Call *call) except -1
cdef bint has_function(Library *library, name) except -1
cdef void *find_symbol(Library *library, const char *symbol, const char *per_thread_symbol) except NULL

# calls.pxi
cdef int take(Call *call, int index, Type *type, void *value) except -1
cdef bint is_given(Call *call, int index) noexcept
cdef bint is_true(Call *call, int index) except -1
cdef size_t length_of(Call *call, int index) except? 0

# checks.pxi
cdef int check_argument(Call *call, int index, const void *address, const Region *region) except -1
cdef int check_list(Call *call, int index, const Region *region) except -1
cdef int check_orders(Call *call) except -1
cdef int check_field_of_argument(Call *call, int index, size_t offset, const Region *region) except -1
cdef int check_listed_memory(Call *call, int index, const size_t *sizes, size_t count, bint is_written) except -1
cdef int require_alignment(Call *call, int index, uint64_t address, int64_t alignment) except -1
cdef int require_address(Call *call, int index, const void *address) except -1

# scalars.pxi, batches.pxi, at_home.pxi
cdef int take_device_array(Call *call, int index, Type *type, void *pointer) except -1
cdef int take_scalar(Call *call, int index, const Region *region, void *pointer) except -1
cdef int take_scalar_result(Call *call, int index, const Region *region, void *pointer) except -1
cdef object load_scalar(int element, const void *source)
cdef bint is_nonzero_number(Call *call, int index) except -1
cdef Given *take_batch(Call *call, int index, const Region *table, void *pointer) except? NULL
cdef Given *check_in_batch(Call *call, Given *listed, const Region *region) except? NULL

# belongings.pxi
cdef int give_to_handle(Call *call, uint64_t handle, const char *name, int index) except -1
cdef int share_belongings(Call *call, uint64_t handle, const char *name, uint64_t other) except -1
cdef object kept_by_handle(Call *call, uint64_t handle, const char *name)
cdef int check_kept(Call *call, int index, const char *name, held, const Region *region) except -1
cdef int use_belongings(Call *call, uint64_t handle) except -1
cdef int note(Call *call, uint64_t handle, int number, int64_t value) except -1
cdef int forget_belongings(Call *call, uint64_t handle) except -1

# statuses.pxi
cdef object reply(Call *call, uint64_t status, Type *type, const void *output)
cdef object reply_with_struct(Call *call, uint64_t status, made)
cdef object status_of(Call *call, uint64_t status)
cdef object status_alone(Call *call, uint64_t status)
cdef object failure(Call *call, uint64_t status, int outputs)
cdef int fail(Call *call, uint64_t status, void *handle, bint is_new, tuple outputs, detail) except -1
cdef int fail_with_amount(Call *call, int64_t amount) except -1
cdef object error_for(Library *library, uint64_t status, str function, str log, tuple outputs, detail)

# keeping.pxi
cdef int keep_until_released(Call *call, uint64_t arguments, const char *family, uint64_t handle) except -1
cdef int keep_too_until_released(Call *call, uint64_t arguments, const char *family, uint64_t handle) except -1
cdef int release(const char *family, uint64_t handle) except -1

# lives.pxi, tracked_ints.pxi
cdef int take_tracked_int(Call *call, int index, Type *type, void *value) except -1
cdef object begin_ending(Call *call, int index, Type *type, uint64_t bits)
cdef int finish_ending(ending) except -1

# values.pxi, outputs.pxi
cdef object load_result(Type *type, const void *source)
cdef object load(Type *type, const void *source)
cdef object new_struct(Type *type)
cdef void *data_of(owner) noexcept
cdef object adopt(filled)
cdef int adopt_argument(Call *call, int index) except -1
cdef object with_field(made, str name, Call *call, int index)
cdef int make_room(Call *call, Type *element, size_t count, void *pointer) except -1
cdef object load_list(Type *element, const void *source, size_t count)
cdef object rows_asked_for(Call *call, int index, size_t most)
cdef object load_table(Type *row, const void *source, size_t count)
cdef object load_text(Type *type, const void *source, size_t size)
cdef object take_filled(Call *call, int index, size_t size, void *pointer)

# requests.pxi, records.pxi
cdef void give_version(const void *struct_pointer, size_t offset, unsigned size, uint64_t version) noexcept
cdef object new_long_struct(Call *call, Type *type, size_t size)
cdef object new_trial(Call *call, Type *type)
cdef bint has_same_layout(Type *type, trial, size_t unwritten) except -1
cdef int refuse_layout(Call *call, trial, int version, str release) except -1
cdef int make_spare_room(Call *call, Type *element, size_t count, void *pointer) except -1
cdef int check_spare_room(Call *call, Type *element, size_t count, const void *elements, str release) except -1
cdef int take_field(Call *call, int index, request, str path) except -1
cdef int start_request(Call *call, request) except -1
cdef bint grow_lists(Call *call, request) except -1
cdef int trim_lists(request) except -1
cdef object field_of(request, str path)
cdef object take_array(Call *call, int index, Type *type, void *pointer)

# variants.pxi
cdef int variant_in(Call *call, int index, Type *choices, uint64_t key, Variant *variant) except -1
cdef int variant_out(Call *call, int index, Type *choices, uint64_t key, size_t size, Variant *variant) except -1
cdef int variant_as_given(Call *call, int index, size_t size, bint is_written, Variant *variant) except -1
cdef int take_cell(Call *call, int index, size_t size, void *pointer) except -1
cdef int keep_variant(Call *call, int index, Type *choices, uint64_t key, uint64_t handle) except -1
cdef object dtype_of_choice(Type *choices, attribute)
cdef int variant_word(Call *call, int index, Type *choices, uint64_t key, void *word) except -1
cdef object load_variant(Variant *variant)
cdef Variant *variants_out(
    Call *call, int index, Type *choices, const void *keys, const size_t *sizes, size_t count, void *pointers
) except NULL
cdef list load_variants(Variant *variants, size_t count)
cdef int take_options(Call *call, int index, Type *choices, const void *keys, size_t count, void *words) except -1

# callbacks.pxi
cdef list take_callback(Call *call, int index, int data_index, Type *type, void *function, void *data)
cdef list callbacks_in(Call *call, int index)
cdef int keep_until_called(list callbacks) except -1
cdef int keep_for_good(list callbacks) except -1
cdef int keep_while_recent(Call *call, list subjects) except -1
cdef int adopt_callbacks(filled) except -1
cdef object catch_from_callbacks()
cdef int raise_from_callbacks(catcher) except -1
cdef void invoke(Type *type, void *token, void **arguments, void *result) noexcept nogil

# kernel_arguments.pxi, kernels.pxi
cdef int take_kernel_arguments(Call *call, int index, Type *type, void *pointer) except -1
cdef int check_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1
cdef int check_refused_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1
cdef int check_refused_struct(Call *call, int index) except -1

# log.pxi
cdef void note_failure(Call *call, int64_t status) noexcept

# streams.pxi
cdef int find_home_streams(Call *call) except -1
cdef void wait_for_home_streams(Call *call) noexcept nogil
cdef void follow_up(Call *call, int64_t status) noexcept nogil
cdef int keep_for_work(Call *call) except -1
cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1
cdef int begin_capture(Call *call, void *stream) except -1
cdef int end_capture(Call *call, void *stream) except -1

# queues.pxi, polling.pxi
cdef uint64_t work_so_far() noexcept
cdef int stream_is_done(Call *call, void *stream, uint64_t since) except -1
cdef int context_is_done(Call *call, void *context, uint64_t since) except -1
cdef int context_has_ended(void *context) except -1
cdef int let_go_of_passed() except -1
cdef object pause_polling()

# graphs.pxi
cdef int add_node(Call *call, void *graph, void *node) except -1
cdef int set_node(Call *call, void *node) except -1
cdef int open_node(Call *call, void *node, void *graph) except -1
cdef int end_node(Call *call, void *node) except -1
cdef object with_nodes_of(Call *call, void *graph, result)
cdef object with_neighbours_of(Call *call, void *node, result)
cdef int copy_graph(Call *call, void *original, void *copy) except -1
cdef object known_graph(void *graph)
cdef int forget_graph(graph) except -1

# executables.pxi
cdef int instantiate(void *graph, void *executable) except -1
cdef int set_executable(Call *call, void *executable, void *node) except -1
cdef int hold_executable(Call *call, void *executable) except -1
cdef int forget_executable(void *executable) except -1

# What the generated modules call. _core.h describes the tables.
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char *ml_name

include "_kinds.h"
include "_regions.h"
include "_core.h"

# What those headers have as macros.
cdef extern from "_core.h":
    Region *cg_region(int64_t size, int64_t element, int64_t side, int64_t is_written, int flags, const char *reasons)
    Region *cg_with_steps(Region *, int count, ...)
    Region *cg_with_rows(Region *, int64_t rank, const void *lengths, const void *pitches)


# modules.pxi, homes.pxi
cdef object stream_of_for(Type *type)
cdef int install(Library *library, module_name, list lenders) except -1
cdef object export(Library *library, name)
cdef list exported_names(Library *library)
cdef object size_of(cls)
cdef bint has_function(Library *library, name) except -1

# loading.pxi
cdef bint selects_per_thread_stream(Call *call) except -1
cdef void *find_symbol(Library *library, const char *symbol, const char *per_thread_symbol) except NULL

# calls.pxi
cdef int take(Call *call, int index, Type *type, void *value) except -1
cdef bint is_given(Call *call, int index) noexcept
cdef bint is_true(Call *call, int index) except -1
cdef size_t length_of(Call *call, int index) except? 0

# checks.pxi
cdef int check_argument(Call *call, int index, const void *address, const Region *region) except -1
cdef int check_list(Call *call, int index, const Region *region) except -1
cdef int work_on_device_of(Call *call, uint64_t handle, AskHandle ask_device) except -1
cdef int check_orders(Call *call) except -1
cdef int check_field_of_argument(Call *call, int index, size_t offset, const Region *region) except -1
cdef int check_listed_memory(Call *call, int index, const size_t *sizes, size_t count, bint is_written) except -1
cdef int require_alignment(Call *call, int index, uint64_t address, int64_t alignment) except -1
cdef int require_address(Call *call, int index, const void *address) except -1
cdef int check_workspace(Call *call, int index, void *address, int64_t size, int element, const char *query) except -1
cdef int refuse_if(Call *call, int index, int64_t is_refused, error, const char *reason) except -1

# overlaps.pxi
cdef int check_overlaps(Call *call) except -1

# scalars.pxi, batches.pxi
cdef int take_scalar(Call *call, int index, const Region *region, void *pointer) except -1
cdef int take_scalar_result(Call *call, int index, const Region *region, void *pointer) except -1
cdef object load_scalar(int element, const void *source)
cdef Batch *take_batch(Call *call, int index, const Region *table, void *pointer) except? NULL
cdef int check_in_batch(Call *call, Batch *batch, int64_t count, const Region *region, int64_t alignment) except -1

# describing.pxi
cdef int check_as_described(Call *call, int index, const void *address, int keeper, const Region *own) except -1
cdef int describe_in_struct(Call *call, int index, keeper, const Region *region) except -1
cdef int describe_in_handle(Call *call, int index, Type *type, uint64_t bits) except -1

# belongings.pxi
cdef int give_stream_to_handle(Call *call, uint64_t handle, int index, Type *type, void *stream) except -1
cdef int begin_work_on_handle(Call *call, uint64_t handle, AskHandle ask_stream, int work) except -1
cdef int give_to_handle(Call *call, uint64_t handle, const char *name, int index) except -1
cdef int leave_null_in_handle(Call *call, uint64_t handle, const char *name, int64_t size) except -1
cdef int check_unclaimed(Call *call, uint64_t handle, const char *name, int index, int64_t size) except -1
cdef int claim(Call *call, uint64_t handle, const char *name, int index, int64_t size) except -1
cdef int share_belongings(Call *call, uint64_t handle, const char *name, uint64_t other) except -1
cdef object kept_by_handle(Call *call, uint64_t handle, const char *name)
cdef int check_kept(Call *call, int index, const char *name, kept, const Region *region, int64_t alignment) except -1
cdef int use_belongings(Call *call, uint64_t handle) except -1
cdef int note(Call *call, uint64_t handle, int number, int64_t value) except -1
cdef int forget_belongings(Library *library, uint64_t handle) except -1
cdef int forget_with_struct(Call *call, given) except -1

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

# registrations.pxi
cdef int register(Call *call, uint64_t arguments, const char *family, uint64_t owner, handle) except -1
cdef int use_registered(Call *call, const char *family, uint64_t owner, uint64_t handle) except -1
cdef int deregister(const char *family, uint64_t owner, uint64_t handle) except -1

# lives.pxi
cdef object begin_ending(Call *call, int index, Type *type, uint64_t bits)
cdef int finish_ending(begun) except -1

# values.pxi, outputs.pxi, addresses.pxi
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
cdef size_t bytes_of_elements(Type *choices, uint64_t key, size_t count) except? 0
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

# callbacks.pxi, keeping.pxi, invoking.pxi
cdef list take_callback(Call *call, int index, int data_index, Type *type, void *function, void *data)
cdef list take_callback_with_no_data(Call *call, int index, Type *type, void *function)
cdef list callbacks_in(Call *call, int index)
cdef int keep_until_called(list callbacks) except -1
cdef int keep_for_good(list callbacks) except -1
cdef int keep_while_recent(Call *call, list subjects) except -1
cdef int adopt_callbacks(filled) except -1
cdef object catch_from_callbacks()
cdef int raise_from_callbacks(catcher) except -1
cdef void invoke(Type *type, void *token, void **arguments, void *result) noexcept nogil

# kernels.pxi
cdef int check_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1
cdef int check_refused_launch(Call *call, int index, void **arguments, int kernel_index, const void *kernel) except -1
cdef int check_refused_struct(Call *call, int index) except -1

# log.pxi
cdef void note_failure(Call *call, int64_t status) noexcept

# streams.pxi
cdef int find_homes(Call *call) except -1
cdef int before_work(Call *call) except -1 nogil
cdef void after_work(Call *call, int64_t status, bint has_failed) noexcept nogil
cdef int keep_for_work(Call *call) except -1
cdef int keep_for_stream(Call *call, list callbacks, void *stream) except -1
cdef int begin_capture(Call *call, void *stream) except -1
cdef int end_capture(Call *call, void *stream) except -1

# late_work.pxi
cdef bint is_in_group(Call *call) except -1
cdef int begin_group(Call *call) except -1
cdef int put_off(Call *call, uint64_t handle) except -1
cdef int prepare_to_end_group(Call *call) except -1
cdef int end_group(Call *call, bint is_in_progress) except -1
cdef int settle_late_work(Call *call, uint64_t handle, AskHandle is_busy) except -1
cdef void *storage_in(handle) noexcept
cdef int leave_to_be_filled(Call *call, made) except -1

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

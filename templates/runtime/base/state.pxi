# All that changes while the runtime runs. _state.h has the half that is used without the GIL. Besides these, a module's
# tables have a few members that are filled in on first use; _core.h marks them, and `lock` guards them too.
#
# `lock` guards every member here. Under the GIL it does nothing. Without one, it is held in all of _core and let go
# wherever the GIL would be: around the library, and whenever Python code or a finalizer may run. So a member that was
# read before such a point must be read again after it.

cdef object lock = object()

cdef enum:
    PASSED_PAGES = 16

ctypedef struct PassedPage:
    uintptr_t page
    int side
    int64_t until

ctypedef struct LeakLine:
    LeakLine *next
    char *text
    int64_t count, size


@cython.final
@cython.internal
@cython.no_gc
cdef class State:
    # Modules and their classes
    cdef list libraries  # the address of each one's Library
    cdef dict modules  # by the library's name
    cdef dict searches, chosen_places  # likewise: where to look for its shared library, and where it was found
    cdef dict classes, dtypes  # by qualified name, so that the modules of a package share them
    cdef dict rows_by_class  # only where _cpython.h cannot put a row behind its class
    cdef object records  # the module _records, once one of ours needs it
    cdef LastPair last_pair  # the last (status, value), which is used again if no one else has it

    # Handles
    cdef AddressMap living_handles  # by `key_of`, the first of a chain. It holds no reference
    cdef AddressMap handles_of_ints  # by the address of a tracked int

    # Callbacks, and what the library goes on using
    cdef uintptr_t last_token
    cdef dict callbacks_by_token  # weakly
    cdef dict recent_callbacks  # for each function, those of the lifetime "recent", with the oldest first
    cdef set trampolines  # the addresses of those that a struct has been given
    cdef dict kept  # a list for each token or identity
    cdef AddressMap kept_by_handles  # a dict for each handle, with a list for each family
    cdef AddressMap described_by_handles  # by `key_of`, a list of Held
    cdef dict claims  # by library and handle, the first and last byte of each array that it must have to itself
    cdef dict lasting_texts  # each by itself
    cdef unsigned long exiting_thread  # once no more callbacks are admitted

    # Streams and graphs
    cdef dict queues  # by context and stream. One is here from its first work until a poll finds it empty
    cdef bint is_watching  # the watcher's thread is running
    cdef dict own_captures  # by stream, each capture that began through the bindings
    cdef dict late_work  # by library and handle, what a thread of the library's has yet to queue
    cdef list late_handles  # that the library may still write to
    cdef AddressMap graphs, executables  # by handle
    cdef AddressMap graphs_by_node  # since a driver before CUDA 13.1 cannot tell
    cdef bint has_any_graph_memory
    cdef dict spare_tables  # by context and size, the addresses of a batch's tables that are not in use
    cdef dict upload_streams  # by context, the one that copies those tables
    cdef dict kernels  # by address

    # Tracing
    cdef object tracer
    cdef LeakLine *first_leak_line  # these four are read once Python has ended, and no other thread runs
    cdef LeakLine *last_leak_line
    cdef int leak_descriptor, leak_process

    # Caches, which stay empty while `skips_caches` is set
    cdef AddressMap traits  # by class
    cdef AddressMap dtype_names  # by the dtype
    cdef AddressMap checked_kernels  # by the object that stood for the kernel
    cdef AddressMap queues_by_stream_id
    cdef PassedPage[PASSED_PAGES] passed_pages  # those that lately had a scalar
    cdef dict cached_tables  # of batches' slices: for each stream, by their addresses, with the oldest first
    cdef size_t cached_table_bytes
    cdef dict measures_by_dtype  # of CuPy's: the bytes of an item, and the element
    cdef object current_cupy_stream  # its function
    cdef uintptr_t last_cupy_stream
    cdef void *last_cupy_home  # what its arrays named while that stream was current; null if unknown

    def __cinit__(self):
        self.libraries, self.trampolines = [], set()
        self.modules, self.chosen_places, self.classes, self.dtypes, self.rows_by_class = {}, {}, {}, {}, {}
        self.callbacks_by_token, self.recent_callbacks, self.kept = {}, {}, {}
        self.queues, self.own_captures, self.spare_tables, self.kernels, self.measures_by_dtype = {}, {}, {}, {}, {}
        self.claims, self.upload_streams, self.cached_tables = {}, {}, {}
        self.lasting_texts, self.late_work, self.late_handles = {}, {}, []


cdef State state = State()

# A layer calls only those below it. These are the functions that one needs of a higher layer, which sets them as _core
# is imported. They never change afterwards.
ctypedef struct Handed:
    # To values/, by memory/
    void *(*memory_in)(Type *, object value, Scope *, size_t *room) except? NULL
    bint (*put_array)(object value, void **address, Scope *, size_t *room) except -1
    bint (*is_on_device)(object value) except -1
    int (*use_struct)(Scope *, object owner, size_t count, int depth) except -1
    list (*held_for)(Scope *, uint64_t arguments)
    # To values/ and memory/, by cuda/
    void *(*kernel_arguments_in)(Type *, object value, Scope *, size_t *count) except? NULL
    int (*check_kernel_field)(object owner, const Bound *, char *data) except -1

cdef Handed handed


cdef void forget_other_threads() noexcept nogil:
    """A forked child has only the thread that forked."""
    cg_shared.running_callbacks, cg_shared.running_polls = cg_thread.running_callbacks, 0
    cg_shared.is_changing_spares = state.is_watching = False


cg_run_in_forked_child(forget_other_threads)

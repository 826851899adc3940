# What the generated modules call. _core.h describes the tables.
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


cdef extern from "_core.h":
    enum:
        CG_INTEGER, CG_ENUM, CG_HANDLE, CG_REAL, CG_BOOLEAN, CG_BYTES, CG_RECORD, CG_ARRAY
        CG_MEMORY, CG_TEXT, CG_REFERENCE, CG_LIST, CG_KERNEL_ARGUMENTS, CG_CALLBACK, CG_CHOICE
        CG_SIGNED, CG_TRUNCATES, CG_OPAQUE, CG_DEVICE, CG_STREAM, CG_WRITABLE, CG_TERMINATED
        CG_OPTIONAL, CG_DECODED, CG_OWNS, CG_LOCAL, CG_PLAIN, CG_NO_BUFFER, CG_NEVER_NULL, CG_BORROWED, CG_UNREAD
        CG_MAX_ARGUMENTS, CG_FIRST_PAGE
    const size_t CG_UNKNOWN, CG_MAX_OUTPUT_BYTES

    ctypedef struct PyMethodDef:
        const char *ml_name

    ctypedef struct Member "cg_Member":
        const char *name
        uint64_t value
        const char *doc

    ctypedef struct Term "cg_Term":
        int offset
        unsigned char size

    ctypedef struct Condition "cg_Condition":
        Term field
        uint64_t value

    ctypedef struct Field "cg_Field":
        const char *name
        const char *doc
        Type *type
        unsigned offset
        unsigned char bit_offset, bit_width
        Term count
        int partner

    ctypedef struct Bound "cg_Bound":
        const char *name
        Type *type
        unsigned offset
        Condition member, mode
        bint is_certain
        Term count, height, depth, pitch, rows, x, y, z, unit, array

    ctypedef struct Choice "cg_Choice":
        uint64_t key
        Type *type
        bint is_counted
        uint64_t count_key

    ctypedef struct Recent "cg_Recent":
        uint64_t value
        PyObject *member
        PyObject *alone

    ctypedef struct Type "cg_Type":
        const char *name
        const char *doc
        const char *c_names
        unsigned char kind
        unsigned flags
        unsigned size, alignment, count, bound_count
        uint64_t int_limit
        Type *element
        const void *rows
        const Bound *bounds
        void *trampoline
        Library *library
        PyObject *cls
        Recent *recent
        void *accessors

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

    ctypedef struct Library "cg_Library":
        const char *name
        const char *soname
        const char *remedy
        const char *error_name
        bint comes_with_toolkit
        Type *status
        Function *functions
        const Export *exports
        void *dispatch
        void *(*device_address)(void *) except? NULL nogil
        size_t (*array_element)(void *, size_t *) except? 0 nogil
        PyObject *module
        void *handle
        bint is_per_thread

    ctypedef struct Cleanup "cg_Cleanup":
        Cleanup *next
        int kind
        void *subject
        void *source

    ctypedef struct Scope "cg_Scope":
        char *next
        char *end
        Cleanup *cleanups
        PyObject *held

    ctypedef struct Call "cg_Call":
        Library *library
        Function *function
        PyObject **arguments
        Scope *scope
        PyObject *keeper
        int converting
        size_t room[CG_MAX_ARGUMENTS]

    ctypedef struct Variant "cg_Variant":
        Type *type
        void *data
        size_t size
        PyObject *buffer

    bint took_int32 "cg_took_int32"(Call *call, int index, void *value)
    bint took_handle "cg_took_handle"(Call *call, int index, Type *type, void *value)


# modules.pxi
cdef int install(Library *library, module_name) except -1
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
cdef int require(Call *call, int index, size_t count, const char *counted_by) except -1
cdef int require_bytes(Call *call, int index, const void *memory, size_t count, const char *counted_by) except -1
cdef int require_address(Call *call, int index, const void *memory) except -1
cdef int require_rows(Call *call, int index, const void *memory, size_t width, size_t height, size_t pitch) except -1
cdef int require_volume(
    Call *call, int index, size_t offset, size_t width, size_t height, size_t depth, size_t pitch, size_t rows
) except -1
cdef object success(Call *call)
cdef object reply(Call *call, Type *type, const void *output)
cdef object status_of(Call *call, uint64_t status)
cdef object status_alone(Call *call, uint64_t status)
cdef object failure(Call *call, uint64_t status, int outputs)
cdef object error(Call *call, uint64_t status, description, log, outputs)
cdef int outlive(Call *call) except -1
cdef int retain(Call *call, const char *family, uint64_t key) except -1
cdef int retain_too(Call *call, const char *family, uint64_t key) except -1
cdef int release(const char *family, uint64_t key) except -1

# values.pxi, outputs.pxi
cdef object load(Type *type, const void *source)
cdef object new_struct(Type *type)
cdef void *data_of(owner) noexcept
cdef object adopt(filled)
cdef int adopt_argument(Call *call, int index) except -1
cdef object with_field(made, str name, Call *call, int index)
cdef int make_room(Call *call, Type *element, size_t count, void *pointer) except -1
cdef list load_list(Type *element, const void *source, size_t count)
cdef object load_text(Type *type, const void *source, size_t size)
cdef object take_filled(Call *call, int index, size_t size, void *pointer)

# variants.pxi
cdef int variant_in(Call *call, int index, Type *choices, uint64_t key, Variant *variant) except -1
cdef int variant_out(Call *call, int index, Type *choices, uint64_t key, size_t size, Variant *variant) except -1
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
cdef int keep_forever(list callbacks) except -1
cdef void *keep_until_retired(list callbacks) except NULL
cdef void retire(void *token) noexcept nogil
cdef void invoke(Type *type, void *token, void **arguments, void *result) noexcept nogil

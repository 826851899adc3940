# DLPack's structs, as version 1 of its specification lays them out.

cdef enum:
    DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13
    DL_READ_ONLY = 1, DL_IS_COPIED = 2, DL_IS_PADDED = 4

ctypedef struct Tensor:
    char *data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides  # in elements; null if it is in row order
    uint64_t byte_offset

ctypedef struct Owned:
    uint32_t major, minor
    void *manager
    void (*deleter)(Owned *) noexcept
    uint64_t flags
    Tensor tensor

# A class's __dlpack_c_exchange_api__.
ctypedef struct ExchangeTable:
    uint32_t major, minor
    ExchangeTable *earlier
    void *allocate
    int (*owned_from)(PyObject *, Owned **) except -1
    void *to_python
    int (*view_from)(PyObject *, Tensor *) noexcept  # it may be null
    int (*current_work_stream)(int32_t device_type, int32_t device_id, void **stream) except -1


cdef inline const ExchangeTable *table_among(const void *first) noexcept:
    """Return the one of a class's tables that is of version 1, or null."""
    cdef const ExchangeTable *table = <const ExchangeTable *>first
    while table and table.major != 1:
        table = table.earlier
    return table


@cython.final
@cython.internal
cdef class Ownership:
    cdef Owned *owned

    def __dealloc__(self):
        if self.owned and self.owned.deleter:
            self.owned.deleter(self.owned)


cdef object capsule_of(value, stream):
    """`stream` is as DLPack numbers it: None for the legacy stream or the host, and -1 for no wait at all."""
    options = {} if stream is None else {"stream": stream}
    try:
        return value.__dlpack__(max_version=(1, 0), copy=False, **options)
    except TypeError:  # it is from before version 1
        return value.__dlpack__(**options)

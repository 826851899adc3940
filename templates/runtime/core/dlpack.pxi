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


cdef const ExchangeTable *exchange_table_of(cls) except? NULL:
    capsule = getattr(cls, "__dlpack_c_exchange_api__", None)
    if not PyCapsule_IsValid(capsule, b"dlpack_exchange_api"):
        return NULL
    cdef ExchangeTable *table = <ExchangeTable *>PyCapsule_GetPointer(capsule, b"dlpack_exchange_api")
    while table and table.major != 1:
        table = table.earlier
    return table


cdef object capsule_of(value):
    """With no stream named, the array is made ready for the legacy default stream."""
    try:
        return value.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # it is from before version 1
        return value.__dlpack__()

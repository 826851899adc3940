# What the classes of ctypes, numpy and other packages mean as arguments. The answers are cached by class.
#
# A class is known by the names of its bases, since neither package is imported, and sys.modules may be empty.

cdef enum:
    KNOWS_ITS_TYPE = 1 << 0  # a ctypes value or a numpy scalar
    IS_NUMBER = 1 << 1  # one of those, with a single number in it
    IS_NUMPY_NUMBER = 1 << 2
    IS_NUMPY_INTEGER = 1 << 3
    HOLDS_ADDRESS = 1 << 4  # any of ctypes' pointers
    IS_TYPED_POINTER = 1 << 5  # one of those that leads to data: POINTER(T), c_char_p
    IS_ARRAY = 1 << 6
    MAY_BE_ON_DEVICE = 1 << 7
    IS_ENUM = 1 << 8
    IS_FOREIGN_HANDLE = 1 << 9  # of another package that cudagen built
    HAS_DLPACK = 1 << 10
    IS_CUPY_ARRAY = 1 << 11
    IS_OTHER_NUMPY_SCALAR = 1 << 12  # such as a bfloat16, which has no buffer
    IS_TORCH_TENSOR = 1 << 13
    NAMES_NO_STREAM = 1 << 14  # one of its arrays was seen to have an interface without one, as JAX's have
    IS_HOST_ARRAY = 1 << 15  # numpy's or the standard library's
    IS_NUMBA_ARRAY = 1 << 16
    HAS_STORAGE = 1 << 17  # as torch's tensors have
    IS_HANDLE = 1 << 18
    MAY_BE_NEGATIVE = 1 << 19  # of a numpy integer
    HAS_BUFFER = 1 << 20
    IS_BYREF = 1 << 21
    MOST_KNOWN_CLASSES = 256

cdef dict CTYPES_SIZES = {
    "b": 1, "B": 1, "?": 1, "h": sizeof(short), "H": sizeof(short), "i": sizeof(int), "I": sizeof(int),
    "l": sizeof(long), "L": sizeof(long), "q": 8, "Q": 8, "f": 4, "d": 8, "P": sizeof(void *),
}


@cython.final
@cython.internal
@cython.no_gc
cdef class Traits:
    cdef object cls  # so that no other class gets its address
    cdef int flags
    cdef int place  # where its instances keep their number, once one has been seen
    cdef size_t value_size
    cdef const void *exchange  # DLPack's first table, or null
    cdef Type scalar  # what the class stands for, if it is one of ctypes' simple types; else of size 0


cdef inline Traits traits_of(PyObject *cls):
    traits = <Traits>found_in(&state.traits, <uintptr_t>cls)
    return learn_traits(<object>cls) if traits is None else traits


cdef set lineage(cls):
    return {f"{getattr(base, '__module__', '')}.{base.__name__}" for base in cls.__mro__}


cdef int flags_for(cls, set bases) except -1:
    cdef int flags = 0
    if "numpy.number" in bases:
        flags = KNOWS_ITS_TYPE | IS_NUMBER | IS_NUMPY_NUMBER | (IS_NUMPY_INTEGER if "numpy.integer" in bases else 0)
        return flags | (MAY_BE_NEGATIVE if "numpy.signedinteger" in bases else 0)
    if issubclass(cls, Handle):
        return IS_HANDLE
    if not bases.isdisjoint(("numpy.bool", "numpy.bool_", "numpy.void")):
        return KNOWS_ITS_TYPE
    if "numpy.generic" in bases and bases.isdisjoint(("numpy.character", "numpy.object_")):
        return IS_OTHER_NUMPY_SCALAR
    if "_ctypes._Pointer" in bases or not bases.isdisjoint(("ctypes.c_char_p", "ctypes.c_wchar_p")):
        return KNOWS_ITS_TYPE | HOLDS_ADDRESS | IS_TYPED_POINTER
    if "ctypes.c_void_p" in bases or "_ctypes.CFuncPtr" in bases:
        return KNOWS_ITS_TYPE | HOLDS_ADDRESS
    if not bases.isdisjoint(("_ctypes.CArgObject", "builtins.CArgObject")):  # the second, up to Python 3.11
        return IS_BYREF
    if "_ctypes._CData" in bases:
        flags |= KNOWS_ITS_TYPE
    if hasattr(cls, "__dlpack__") or hasattr(cls, "__len__"):
        flags |= IS_ARRAY
    if hasattr(cls, "__dlpack__"):
        flags |= HAS_DLPACK
    name = f"{getattr(cls, '__module__', '')}.{cls.__name__}"
    if name == "cupy.ndarray":  # a subclass may say otherwise
        flags |= IS_CUPY_ARRAY
    if name in ("numpy.ndarray", "array.array"):
        flags |= IS_HOST_ARRAY
    if "torch.Tensor" in bases:
        flags |= IS_TORCH_TENSOR
    if hasattr(cls, "__cuda_ndarray__"):
        flags |= IS_NUMBA_ARRAY
    if hasattr(cls, "untyped_storage"):
        flags |= HAS_STORAGE
    if hasattr(cls, "__cuda_array_interface__"):
        flags |= MAY_BE_ON_DEVICE
    # The enums of cuda.bindings 13.2 and later are ints that only imitate Enum.
    if "enum.Enum" in bases or (issubclass(cls, int) and hasattr(cls, "__members__")):
        flags |= IS_ENUM
    if hasattr(cls, "_cudagen_handle_"):
        flags |= IS_FOREIGN_HANDLE
    return flags


cdef int describe_ctypes_number(Type *scalar, str code) except -1:
    scalar.name = b"its ctypes type"
    scalar.size = scalar.alignment = CTYPES_SIZES[code]
    if code in "fd":
        scalar.kind = CG_REAL
    elif code == "?":
        scalar.kind = CG_BOOLEAN
    else:
        scalar.kind = CG_MEMORY if code == "P" else CG_INTEGER
        scalar.flags = CG_OPAQUE if code == "P" else CG_SIGNED if code.islower() else 0
    return 0


cdef Traits learn_traits(cls):
    if not isinstance(cls, type):
        raise TypeError(f"expected a ctypes type or None, not {cls!r}")
    cdef set bases = lineage(cls)
    cdef Traits traits = Traits.__new__(Traits)
    traits.cls, traits.flags = cls, flags_for(cls, bases)
    traits.flags |= HAS_BUFFER if slot_of(<PyTypeObject *>cls, Py_bf_getbuffer) else 0
    if "_ctypes._SimpleCData" in bases and getattr(cls, "_type_", None) in CTYPES_SIZES:
        traits.flags |= IS_NUMBER
        describe_ctypes_number(&traits.scalar, cls._type_)
    capsule = getattr(cls, "__dlpack_c_exchange_api__", None)
    if PyCapsule_IsValid(capsule, b"dlpack_exchange_api"):
        traits.exchange = PyCapsule_GetPointer(capsule, b"dlpack_exchange_api")
    put_in_cache(&state.traits, <uintptr_t><PyObject *>cls, traits, MOST_KNOWN_CLASSES)
    return traits


cdef inline int flags_of(value) except -1:
    return traits_of(class_pointer(value)).flags


cdef inline bint is_numpy_address(value, int flags) except -1:
    """A narrower integer cannot hold an address, so it is data."""
    return flags & IS_NUMPY_INTEGER and value.itemsize == sizeof(void *)


cdef void *address_held_by(pointer) except? NULL:
    """Return where a ctypes pointer leads."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(pointer, &buffer, PyBUF_ANY_CONTIGUOUS)
    cdef void *address = read_pointer(buffer.buf)
    PyBuffer_Release(&buffer)
    return address


cdef bytes known_dtype(value):
    """Return its name, which takes the array libraries microseconds to tell; or None."""
    known = <tuple>found_in(&state.dtype_names, <uintptr_t><PyObject *>value)
    if known is None:
        if isinstance(value, int) or (name := name_of_dtype(value)) is None:
            return None
        known = name.encode(), value  # so that no other object gets its address
        put_in_cache(&state.dtype_names, <uintptr_t><PyObject *>value, known, MOST_KNOWN_CLASSES)
    return <bytes>known[0]


cdef str name_of_dtype(value):
    """Return None if it is no dtype of numpy, CuPy, JAX or torch."""
    cdef set bases = lineage(value if isinstance(value, type) else type(value))
    if "torch.dtype" in bases:
        return str(value).removeprefix("torch.").removesuffix("_x2")  # that is how it packs 4 bits
    if isinstance(value, type) and ("numpy.generic" in bases or hasattr(getattr(value, "dtype", None), "isnative")):
        value = PyImport_Import("numpy").dtype(value)
    elif "numpy.dtype" not in bases or isinstance(value, type):
        return None
    return value.name if value.isnative else f"byte-swapped {value.name}"


cdef object stream_address(value):
    protocol = getattr(value, "__cuda_stream__", None)
    if protocol is None:
        return None
    version, address = protocol() if callable(protocol) else protocol
    if version != 0:
        raise TypeError(f"__cuda_stream__ has version {version!r}, and only version 0 is known")
    return address

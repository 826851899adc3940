# What other packages' classes mean to us. _foreign.py works it out; the answers are cached by class.

cdef enum:
    # The same as in _foreign.py.
    KNOWS_ITS_TYPE = 1, IS_ADDRESS = 2, HOLDS_ADDRESS = 4, IS_ARRAY = 8, IS_ENUM = 16, IS_NUMBER = 32
    # A number's bytes follow the object's header, as in numpy; or a pointer to them does, as in ctypes.
    AFTER_HEADER = 1, BEHIND_POINTER = 2
    TRAIT_SLOTS = 256, TRAIT_PROBES = 8

ctypedef struct Traits:
    PyObject *cls
    int flags
    int layout  # where its instances keep their value; 0 until one has been seen
    size_t value_size
    Type scalar  # what the class stands for, if it is one of ctypes' simple types; else of size 0

cdef Traits[TRAIT_SLOTS + TRAIT_PROBES] known_traits


cdef inline Traits *slot_for(PyObject *cls) noexcept:
    """The class's own slot, else a free one, else one to evict. Without probing, two classes could take turns."""
    cdef Traits *home = &known_traits[(<uintptr_t>cls * <uintptr_t>0x9E3779B1 >> 20) % TRAIT_SLOTS]
    if home.cls == cls:
        return home
    for probe in range(TRAIT_PROBES):
        if home[probe].cls == cls or home[probe].cls == NULL:
            return &home[probe]
    return home


cdef inline Traits *traits_of(PyObject *cls) except NULL:
    """Valid until the next call into Python."""
    cdef Traits *slot = slot_for(cls)
    return slot if slot.cls == cls else learn_traits(<object>cls, slot)


cdef Traits *learn_traits(cls, Traits *slot) except NULL:
    flags, code, size = helper("_foreign").traits(cls)
    cdef Traits learnt
    memset(&learnt, 0, sizeof(Traits))
    learnt.cls, learnt.flags = <PyObject *>cls, flags
    learnt.scalar.name = b"its ctypes type"
    learnt.scalar.size = learnt.scalar.alignment = size
    learnt.scalar.kind = {"f": CG_REAL, "?": CG_BOOLEAN, "P": CG_MEMORY}.get(code, CG_INTEGER)
    learnt.scalar.flags = CG_SIGNED if code == "i" else CG_OPAQUE if code == "P" else 0
    learnt.scalar.int_limit = <uint64_t>1 << (8 * learnt.scalar.size - 1) if code in ("i", "I", "P") else 0
    cdef PyObject *evicted
    while slot.cls:  # dropping a class may run code that fills the slot again
        evicted, slot.cls = slot.cls, NULL
        Py_XDECREF(evicted)
    Py_INCREF(cls)
    slot[0] = learnt
    return slot


cdef inline int flags_of(value) except -1:
    return traits_of(class_pointer(value)).flags


cdef object device_address(value):
    """None if the value is not an array on a device."""
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else interface["data"][0]


cdef object stream_address(value):
    protocol = getattr(value, "__cuda_stream__", None)
    if protocol is None:
        return None
    version, address = protocol() if callable(protocol) else protocol
    if version != 0:
        raise TypeError(f"__cuda_stream__ has version {version!r}, and only version 0 is known")
    return address

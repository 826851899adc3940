"""The kinds and flags of the runtime's tables. Its C and its Cython get them from here, as CG_INTEGER and so on."""

import enum


class Kind(enum.Enum):
    INTEGER = enum.auto()
    ENUM = enum.auto()
    HANDLE = enum.auto()
    REAL = enum.auto()
    COMPLEX = enum.auto()
    BOOLEAN = enum.auto()
    BYTES = enum.auto()
    STRUCT = enum.auto()
    ARRAY = enum.auto()
    # Pointers, by what they lead to.
    MEMORY = enum.auto()
    TEXT = enum.auto()
    REFERENCE = enum.auto()
    LIST = enum.auto()
    KERNEL_ARGUMENTS = enum.auto()
    CALLBACK = enum.auto()
    # A type that an enum's value picks.
    CHOICE = enum.auto()


class Flag(enum.Flag):
    SIGNED = enum.auto()
    TRUNCATES = enum.auto()  # a launch dimension, which may be given as a float
    OPAQUE = enum.auto()  # a handle that is a pointer; memory that takes a handle; text or a list that takes an int
    DEVICE = enum.auto()  # a handle that is a device address
    STREAM = enum.auto()
    KERNEL = enum.auto()  # a kernel of no context, which the library tells apart from a function
    DESTROYABLE = enum.auto()  # a handle that is refused once a function has destroyed it
    PER_CONTEXT = enum.auto()  # a handle whose values each context counts for itself
    DESCRIBES = enum.auto()  # a handle that keeps the memory which it was made for
    WRITABLE = enum.auto()  # the library writes through this pointer
    TERMINATED = enum.auto()  # memory that may be text, and so must end in NUL; bytes that end at one
    OPTIONAL = enum.auto()  # a pointer that may be null
    DECODED = enum.auto()  # text that comes back as str
    OWNS = enum.auto()  # holds pointers, device addresses or handles, for which a struct must keep something
    LOCAL = enum.auto()  # holds pointers or handles, which mean nothing in another process
    PLAIN = enum.auto()  # a handle that comes back as an int
    NO_BUFFER = enum.auto()  # memory whose size cannot be checked, so only an address will do
    GAPS = enum.auto()  # memory that may be a view with gaps, since its region has strides
    NEVER_NULL = enum.auto()  # a list that the library wants a pointer for even when it is empty
    BORROWED = enum.auto()  # a list that the library points a field to
    UNREAD = enum.auto()  # memory of which only the address counts, so a number's own bytes will not do
    NUMPY = enum.auto()  # a struct that has a dtype; an array that reads as an ndarray
    MANY = enum.auto()  # a struct whose instances may hold any number of them
    LETTER = enum.auto()  # an integer that may be given as a str of one letter
    LASTING = enum.auto()  # text whose pointer the library keeps

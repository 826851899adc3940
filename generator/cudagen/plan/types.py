"""How a value goes between Python and C. Equal types are one row of the module's tables."""

from __future__ import annotations

from dataclasses import dataclass, field

from cudagen.model import Record, Signature


@dataclass(frozen=True)
class Number:
    name: str  # "unsigned int"
    size: int
    alignment: int


@dataclass(frozen=True)
class Integer(Number):
    is_signed: bool
    truncates: bool = False  # a launch dimension, which may be given as a float
    is_letter: bool = False  # it may be given as a str


@dataclass(frozen=True)
class Real(Number):
    pass


@dataclass(frozen=True)
class Complex(Number):
    pass


@dataclass(frozen=True)
class Boolean(Number):
    pass


@dataclass(frozen=True)
class Bytes:
    size: int
    truncated_at_nul: bool = False
    is_decoded: bool = False  # it comes back as str


@dataclass(frozen=True)
class Class:
    """A type that has a Python class. Its name tells it from the module's others, so nothing else is compared."""

    name: str  # in this module: "cudaStream_t"
    home: str = field(compare=False)  # where the class is defined: "driver.CUstream"
    doc: str = field(compare=False)
    c_names: tuple[str, ...] = field(compare=False)  # all that it goes by in any library
    size: int = field(compare=False)


@dataclass(frozen=True)
class Member:
    name: str
    value: int
    doc: str


@dataclass(frozen=True)
class Enumeration(Class):
    is_signed: bool = field(compare=False)
    members: tuple[Member, ...] = field(compare=False)
    is_int: bool = field(compare=False)  # it comes back as a plain int
    dtypes: tuple[tuple[str, int], ...] = field(compare=False, default=())  # the member for each element type


@dataclass(frozen=True)
class Handle(Class):
    is_pointer: bool = field(compare=False)
    is_signed: bool = field(compare=False)
    is_device_address: bool = field(compare=False)
    is_stream: bool = field(compare=False)
    is_kernel: bool = field(compare=False)
    is_destroyable: bool = field(compare=False)
    is_per_context: bool = field(compare=False)
    describes_memory: bool = field(compare=False)
    stream_helper: str | None = field(compare=False)  # gives the stream on which its functions work
    device_helper: str | None = field(compare=False)  # gives their device
    busy_helper: str | None = field(compare=False)  # tells whether the library has yet to queue its work
    is_int: bool = field(compare=False)  # it comes back as an int, and has no class after all


@dataclass(frozen=True)
class EitherHandle:
    usual: Handle
    other: Handle | EitherHandle


@dataclass(frozen=True)
class EitherNumber:
    """It takes the members of another enum too, and comes back as the usual one."""

    usual: Integer | Enumeration
    other: Enumeration


@dataclass(frozen=True)
class Struct(Class):
    """Its fields are in a `Layout`, since they may lead back to it."""

    alignment: int = field(compare=False)
    record: Record = field(compare=False)
    uses_numpy: bool = field(compare=False)  # it has a dtype, and an address will do for a pointer to it
    is_array: bool = field(compare=False)  # an instance may hold any number of them
    describes_memory: bool = field(compare=False)
    starts_as: str | None = field(compare=False)  # the macro or constant that a new one is a copy of


@dataclass(frozen=True)
class Trampoline:
    """How a C call reaches a Python callable."""

    signature: Signature
    parameters: tuple[Type, ...]
    user_data: int | None  # the position of the parameter that tells which callable
    result: Type | None


@dataclass(frozen=True)
class FunctionPointer(Class):
    trampoline: Trampoline | None = field(compare=False)  # None if only an address will do


@dataclass(frozen=True)
class FixedArray:
    element: Type
    length: int
    uses_numpy: bool = False  # it reads as an ndarray


@dataclass(frozen=True)
class Memory:
    """An address or a buffer."""

    is_written: bool = False
    needs_terminator: bool = False  # it may be text
    takes_any_handle: bool = False
    is_unread: bool = False  # only its address counts, so a number's own bytes will not do
    refuses_buffers: bool = False  # since their size cannot be checked
    takes_gaps: bool = False
    least_bytes: int = 0


@dataclass(frozen=True)
class String:
    is_optional: bool
    is_decoded: bool
    takes_address: bool = False
    is_lasting: bool = False


@dataclass(frozen=True)
class PointerToOne:
    element: Type
    is_written: bool = False  # only told for a struct that can be read-only


@dataclass(frozen=True)
class PointerToMany:
    element: Type
    is_optional: bool = False
    is_written: bool = False
    is_never_null: bool = False  # the library wants a pointer even if there are no elements
    is_borrowed: bool = False  # the library points to an array of its own
    takes_address: bool = False


@dataclass(frozen=True)
class LaunchArguments:
    pass


@dataclass(frozen=True)
class Alternative:
    key: int
    type: Type
    count_key: int | None  # the option that says how much lies behind this one


@dataclass(frozen=True)
class Alternatives:
    """The type that goes with each member of an enum."""

    keys: Enumeration
    as_words: bool  # each value stands in a `void *` itself, so a struct is passed by its address
    alternatives: tuple[Alternative, ...] = field(compare=False)


AnyPointer = Memory | String | PointerToOne | PointerToMany | LaunchArguments
Type = Number | Bytes | Class | EitherHandle | EitherNumber | FixedArray | AnyPointer | Alternatives


def parts_of(whole: Type) -> list[Type]:
    """The types that it is made of, but for a struct's fields."""
    match whole:
        case FixedArray(element=element) | PointerToOne(element=element) | PointerToMany(element=element):
            return [element]
        case EitherHandle() | EitherNumber():
            return [whole.usual, whole.other]
        case FunctionPointer(trampoline=Trampoline() as trampoline):
            return [*trampoline.parameters, *filter(None, [trampoline.result])]
        case Alternatives():
            return [whole.keys, *(alternative.type for alternative in whole.alternatives)]
    return []

"""One class for each role that a parameter, a field or a result can have. Its attributes are the role's TOML keys."""

from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from typing import ClassVar, Literal

from cudagen.spec.expressions import Expression, Name

Position = Literal["parameter", "field", "result"]


class Partner(str):
    """The name of another parameter of the same function, or of another field of the same struct."""


@dataclass(frozen=True)
class Role:
    word: ClassVar[str]  # what the TOML calls it
    positions: ClassVar[tuple[Position, ...]] = ("parameter",)

    @property
    def partners(self) -> dict[str, Partner]:
        """By key: {"data": "userData"}."""
        return {key: value for key, value in vars(self).items() if isinstance(value, Partner)}

    @property
    def expressions(self) -> dict[str, Expression]:
        found = {key: value for key, value in vars(self).items() if isinstance(value, Expression)}
        found |= {f"stride {at + 1}": each for at, each in enumerate(getattr(self, "strides", ()))}
        found |= {f"copies {at + 1}": each for at, each in enumerate(getattr(self, "copies", ()))}
        return found | {f"in_place.{name}": when for name, when in getattr(self, "in_place", {}).items()}

    @property
    def parts(self) -> list["Role"]:
        """The roles that stand on the same member, for the arrays that it keeps."""
        return []

    @property
    def counter(self) -> str | None:
        """The name that is all of its size."""
        size = self.expressions.get("size")
        return size.path if isinstance(size, Name) else None


@dataclass(frozen=True)
class Input(Role):
    """Its Python value is converted by its type alone, whether it is an argument or is assigned to a field."""

    positions: ClassVar[tuple[Position, ...]] = ("parameter", "field")


@dataclass(frozen=True)
class Value(Input):
    word = "value"
    positions = ("parameter", "field", "result")
    as_number: bool = False  # a struct whose `element` is complex takes a Python number
    also: tuple[str, ...] = ()  # other types of handle, or another enum, that will do
    refused_if: Expression | None = None  # the library would take the call, and go wrong
    because: str = ""  # the message for that
    raises: Literal["ValueError", "TypeError", "NotImplementedError"] = "ValueError"
    optional: bool = False  # a number that is 0 if it is left out
    kept_by: Partner | None = None  # of a handle: another, whose work goes on using this stream or this one's arrays
    keeps: dict[str, Role] = dataclass_field(default_factory=dict, hash=False)  # of a handle: its arrays, by name

    @property
    def parts(self) -> list[Role]:
        return [replace(each, kept_as=name) if isinstance(each, Buffer) else each for name, each in self.keeps.items()]


@dataclass(frozen=True)
class Fixed(Role):
    """An integer, or a pointer to one, that the wrapper gives by itself."""

    word = "fixed"
    value: int | str  # or a constant's name; or "NULL", for any pointer

    @property
    def is_null(self) -> bool:
        return self.value == "NULL"


@dataclass(frozen=True)
class Dimension(Input):
    word = "dimension"


@dataclass(frozen=True)
class Letter(Input):
    """A character that picks an option, as in LAPACK."""

    word = "letter"


@dataclass(frozen=True)
class StreamFlags(Input):
    """Flags that choose a default stream. If they choose none, it is the one that the process has selected."""

    word = "stream_flags"
    positions = ("parameter",)
    legacy: str
    per_thread: str


@dataclass(frozen=True)
class Text(Input):
    word = "text"
    positions = ("parameter", "field", "result")
    optional: bool = False
    decoded: bool = False  # it comes back as str, whatever the module's other text does
    address: bool = False  # an address will do too
    lasting: bool = False  # the library keeps the pointer, so each distinct text is kept until the process ends


@dataclass(frozen=True)
class Reference(Input):
    word = "reference"
    positions = ("parameter",)
    measured: bool = False  # releases of the library differ in its layout, so a trial call shows how much is written
    unwritten: int = 0  # the bytes at its end that the library leaves as they are
    version_from: str | None = None  # `f(int *)`, which gives the library's version for the refusal
    described_by: Partner | None = None  # the struct or handle that the call makes, to describe this one's memory
    refused_if: Expression | None = None
    because: str = ""


@dataclass(frozen=True)
class List(Input):
    word = "list"
    size: Expression
    optional: bool = False  # it may be None whatever the size
    never_null: bool = False  # the library wants a pointer even if it is empty
    address: bool = False  # an address will do too
    updated: bool = False  # the library writes to its structs
    type: str | None = None  # of the elements, spelled as in [choices]
    measured: bool = False  # its size is a parameter, which gets its length and is no argument
    sizes: Partner | None = None  # the list that has the bytes behind each element, which is an address
    written: bool = False  # the library writes to those bytes
    returned: bool = False  # it is a result too, as the library left it
    skip_empty: bool = False  # the library refuses a count of 0, so it is not called for an empty list


@dataclass(frozen=True)
class PartlyFilled(Role):
    """An array within a struct, of which only so many elements are in use."""

    word = "partly_filled"
    positions = ("field",)
    size: Expression
    whole: bool = False  # it is read and assigned whole all the same


@dataclass(frozen=True)
class Buffer(Input):
    size: Expression | None = None  # in elements
    bytes: Expression | None = None  # or else in bytes
    element: Expression | None = None  # in place of the type that the header gives
    real_or_complex: Expression | None = None  # when an array of either kind will do, in the element's precision
    side: Expression | None = None  # where an array must be
    strides: tuple[Expression, ...] = ()  # the steps between the elements that are used, so that a view may have gaps
    copies: tuple[Expression, ...] = ()  # how many things lie each of the last strides apart
    width: Expression | None = None  # how many elements are used together, if that is more than in the last run
    in_place: dict[str, Expression] = dataclass_field(default_factory=dict, hash=False)  # when another may be the same
    in_place_at: Expression | None = None  # the element at which that other one then begins
    rank: Expression | None = None  # `bytes` are those of one row, of a tensor with so many axes
    lengths: Partner | None = None  # the list that has the length of each axis
    pitches: Partner | None = None  # the list that has the bytes of a step along each but the first
    alignment: Expression | None = None  # in bytes, where a library needs more than its elements have
    optional: bool = False
    scaled_by: Partner | None = None  # it may be null if this scalar is known to be 0
    reason: str = ""  # why it has no size, for the report
    field: str | None = None  # the pointer is this field of a struct that is passed by value
    kept_by: Partner | None = None  # the handle that goes on using it
    kept_as: str | None = None  # its name there, if not its own. On a handle: the kept array that the role is about
    exclusive: bool = False  # no other handle may keep its own data in the same memory
    described_by: Partner | None = None  # the struct or handle that the call makes or changes, to describe it


@dataclass(frozen=True)
class Source(Buffer):
    word = "source"
    written: Expression | None = None  # when the library writes to it after all


@dataclass(frozen=True)
class Destination(Buffer):
    word = "destination"
    size_from: str | None = None  # the function that tells how large it must be. `{name}` stands for this one's name


@dataclass(frozen=True)
class Scalar(Buffer):
    """One value that the library reads through a pointer. A Python number will do where it is on the host."""

    word = "scalar"
    positions = ("parameter",)


@dataclass(frozen=True)
class ScalarResult(Buffer):
    """One value that the library writes. Where it is on the host, it may be left out, and is then returned."""

    word = "scalar_result"
    positions = ("parameter",)


@dataclass(frozen=True)
class Batch(Buffer):
    """Pointers in device memory, each to an array that the other keys describe. A list of arrays will do."""

    word = "batch"
    positions = ("parameter",)
    length: Expression | None = None
    groups: Expression | None = None  # the other keys then describe each group of arrays


@dataclass(frozen=True)
class Note(Role):
    """Never written in a TOML: an entry of [notes] is held against its function as if it were one."""

    word = "note"
    value: Expression


@dataclass(frozen=True)
class Image(Input):
    """Memory that may be text, and so must end in a NUL."""

    word = "image"
    size: Expression | None = None


@dataclass(frozen=True)
class Address(Input):
    word = "address"
    positions = ("parameter", "field", "result")
    becomes: str | None = None  # the field of the result that takes this value, and must keep it alive


@dataclass(frozen=True)
class BareAddress(Input):
    word = "bare_address"


@dataclass(frozen=True)
class AnyHandle(Input):
    word = "any_handle"


@dataclass(frozen=True)
class KernelArguments(Input):
    word = "kernel_arguments"
    kernel: Partner | None = None  # they are checked against its parameters
    other_kernel: Partner | None = None  # a field that counts where `kernel` is null
    unless: Partner | None = None  # a pointer that may have the arguments in their place


@dataclass(frozen=True)
class Raw(Input):
    word = "raw"
    reason: str = ""


@dataclass(frozen=True)
class Callback(Role):
    word = "callback"
    positions = ("parameter", "field")
    data: Partner | None = None  # its user data
    lifetime: Literal["call", "once", "stream", "kept", "recent", "process"] = "process"
    stream: Partner | None = None  # where a callback of the lifetime "stream" is queued


@dataclass(frozen=True)
class UserData(Role):
    """Never written in a TOML: a callback's `data` gives it."""

    word = "user_data"


@dataclass(frozen=True)
class Out(Role):
    word = "out"
    starts_as: Expression | None = None  # a number that the library finds there, if not 0
    on_failure: bool = False  # it describes a failure, so it is given with one
    type: str | None = None  # what a `void *` points to, spelled as in [choices]
    margin: Expression | None = None  # it is a size, and so much is added, since the library uses more than it tells
    room: int = 1  # the library may write so many, of which the first is the result


@dataclass(frozen=True)
class Request(Role):
    """A struct that the wrapper makes. It gives the struct's lists as much room as the library asks for."""

    word = "request"
    takes: dict[str, str] = dataclass_field(default_factory=dict, hash=False)  # fields, by their arguments' names
    optional: bool = False  # those arguments may be left out
    gives: tuple[str, ...] | None = None  # the fields that are results, in place of the struct
    up_to: str | None = None  # the field that says how much of the list in `gives` is a result
    type: str | None = None  # a later version of the struct than the header's pointer has
    size: Partner | None = None  # its bytes, if the library writes on past its end
    versions: bool = False  # the argument `version` picks another version of the struct


@dataclass(frozen=True)
class Inout(Role):
    word = "inout"
    optional: bool = False
    margin: int = 0  # the library may write so many bytes more than this size, so it is told so many fewer


@dataclass(frozen=True)
class Capacity(Role):
    """How many elements there is room for on the way in, and how many there are on the way out."""

    word = "capacity"
    query: bool = False  # a capacity of 0 asks how many there are


@dataclass(frozen=True)
class OutList(Role):
    word = "out_list"
    size: Expression | None = None
    size_from: str | None = None  # the function that tells the size
    up_to: Partner | None = None  # the output that says how much of it is a result
    skipped_by: str | None = None  # a keyword of the wrapper's own, with which the list is not asked for
    never_null: bool = False  # the library wants a pointer even when it is only asked for the count
    measured: bool = False  # releases of the library differ in its elements' size, so there is room to spare


@dataclass(frozen=True)
class OutBytes(Role):
    word = "out_bytes"
    size: Expression | None = None
    size_from: str | None = None
    text: bool = False


@dataclass(frozen=True)
class BorrowedList(Role):
    """The library points to an array of its own, which is copied at once."""

    word = "borrowed_list"
    positions: ClassVar[tuple[Position, ...]] = ("parameter", "field")
    size: Expression


@dataclass(frozen=True)
class BorrowedTable(BorrowedList):
    """The same for numbers, or rows of them, which come back as a numpy array."""

    word = "borrowed_table"
    positions = ("parameter",)
    keyword: str  # of the wrapper's own, which asks for only the first so many


@dataclass(frozen=True)
class Fill(Role):
    """The caller's buffer is filled; with none, the data is returned."""

    word = "fill"
    size_from: str
    text: bool = False


@dataclass(frozen=True)
class Variant(Role):
    """A `void *` whose type [choices] gives, by the value of an enum."""

    selector: Partner


@dataclass(frozen=True)
class VariantIn(Variant):
    word = "variant_in"
    count: Partner | None = None
    counts: Literal["bytes", "elements"] | None = None
    kept_by: Partner | None = None  # the handle that keeps an array which is the value, under the enumerator's name


@dataclass(frozen=True)
class VariantOut(Variant):
    word = "variant_out"
    count: Partner | None = None
    counts: Literal["bytes", "elements"] = "bytes"
    used: Partner | None = None  # where the library tells the bytes that it wrote or, given no room, that it needs


@dataclass(frozen=True)
class VariantWord(Variant):
    """The value stands in the pointer itself if it fits."""

    word = "variant_word"


@dataclass(frozen=True)
class VariantsOut(Variant):
    word = "variants_out"
    count: Partner
    sizes: Partner | None = None  # the list that has the size of each


@dataclass(frozen=True)
class Options(Variant):
    word = "options"
    count: Partner


@dataclass(frozen=True)
class VariantSize(Role):
    """The size of a variant, which the wrapper knows."""

    word = "variant_size"
    optional: bool = False  # the caller may give it all the same, and then gives the variant's address as in C


@dataclass(frozen=True)
class Status(Role):
    word = "status"
    positions = ("result",)
    also: tuple[str, ...] = ()  # other statuses that are no failure


@dataclass(frozen=True)
class Ready(Role):
    """A status that is an answer, True or False, where failures raise."""

    word = "ready"
    positions = ("result",)
    not_yet: str


@dataclass(frozen=True)
class Amount(Role):
    """A count, or else minus a status; -1 means that errno has the cause."""

    word = "amount"
    positions = ("result",)


def _subclasses(cls: type[Role]) -> list[type[Role]]:
    return [each for child in cls.__subclasses__() for each in (child, *_subclasses(child))]


BY_WORD = {cls.word: cls for cls in _subclasses(Role) if hasattr(cls, "word") and cls not in (UserData, Note)}

"""The tables of a library's TOML, but for the roles. docs/keys.md and docs/maintaining.md explain the keys."""

from dataclasses import dataclass, field
from typing import Literal

RuleName = Literal[
    "documented_list", "counted_list", "callback", "evident_callback", "named_text", "text", "sized_result",
    "evident_output", "single_output", "const_struct", "single_struct", "memory_field", "versioned_struct",
]  # fmt: skip
# None of these makes room for the library to write to, so a wrong guess cannot overrun any.
SAFE_RULES: tuple[RuleName, ...] = ("evident_callback", "named_text", "const_struct")


@dataclass(frozen=True)
class OnWindows:
    """`[library.windows]`: what takes the place of the keys that name Linux's files."""

    dll: str
    dll_by_major: dict[str, str] = field(default_factory=dict)
    companions: tuple[str, ...] = ()
    remedy: str | None = None


@dataclass(frozen=True)
class Source:
    """`[library]`: where the headers and the shared library come from. "{major}" is the toolkit's major version."""

    title: str
    headers: tuple[str, ...]
    soname: str
    version: str = "0"  # of a package that has no toolkit to take its version from
    include_dirs: tuple[str, ...] = ()
    library_dirs: tuple[str, ...] | None = None
    defines: tuple[str, ...] = ()  # "NAME" or "NAME=value"
    prelude: str = ""  # C that goes before the headers
    cplusplus_headers: tuple[str, ...] = ()  # their prototypes under `#if defined(__cplusplus)` are read too
    own_headers: tuple[str, ...] | None = None  # globs over the included headers that are the library's too
    leave_out: tuple[str, ...] = ()  # globs over functions, variables and constants
    optional_headers: tuple[str, ...] = ()
    shares_types_with: tuple[str, ...] = ()
    part_of: str | None = None  # a library that lends it types and its exception, and that always comes with it
    wheel: str | None = None  # a requirement
    many_versions: bool = False  # so an entry that these headers lack is no mistake
    system: bool = False  # only the system's loader finds it
    version_function: str | None = None  # `int f(int *)`: the newest CUDA_VERSION that this machine can run
    tells_version: str | None = None  # the function that gives the library's version, or each of its three parts
    remedy: str | None = None  # how to get it
    components: tuple[str, ...] = ()  # extras of cuda-toolkit; "crt|nvcc" is the first that a toolkit has
    binary_components: tuple[str, ...] = ()  # the first that a toolkit has holds `soname`
    headers_only: bool = False  # a build leaves the shared library to the wheels that the user installs
    included_headers: tuple[str, ...] = ()  # needed by `headers`, but packaged apart
    interop_headers: tuple[str, ...] = ()  # optional too, and in need of our stand-ins for GL, EGL and VDPAU
    interop_needs: tuple[str, ...] = ()  # stand-ins that they use but do not include
    per_thread_define: str | None = None  # the macro that selects the per-thread-stream symbols
    older_define: str | None = None  # the macro under which the headers declare older versions of their functions
    soname_by_major: dict[str, str] = field(default_factory=dict)  # exceptions: {"11": "libcudart.so.11.0"}
    banner: str = ""  # text in the library that tells its major version, if the soname does not
    never_exported: tuple[str, ...] = ()  # globs for the symbols that no release of the library has
    companions: tuple[str, ...] = ()  # globs for the files beside it that it opens by name
    twin_suffix: str = ""  # a function whose name is another's with this has that one's entries: "_64"
    older_symbols: tuple[str, ...] = ()  # to try where a function's own is missing: "{name}"
    needs: tuple[str, ...] = ()  # those of our libraries whose shared libraries this one's loads
    refused_fields: dict[str, str] = field(default_factory=dict)  # headers that have "struct.field" are wrong, and why
    windows: OnWindows | None = None


@dataclass(frozen=True)
class LastError:
    """The two functions that give the failure which the library has last noted for the thread."""

    peek: str
    clear: str  # it forgets the failure too


@dataclass(frozen=True)
class DriverLog:
    """Which of a library's failures the CUDA driver's log can explain."""

    same_status: bool = False  # those for which the driver has returned the same number
    statuses: tuple[str, ...] = ()  # and these, whatever it has returned


@dataclass(frozen=True)
class Style:
    """`[python]`: what the module is like."""

    status: str | None = None  # a C type, or a key of [enums]
    status_field: str | None = None  # of a status that is a struct; the first, if not given
    success: str | None = None  # the status with the value 0, if not given
    in_progress: str | None = None  # a status that is no failure: a thread of the library's will queue the work
    error: str | None = None  # the exception's name
    raises: bool = False  # whatever --errors says
    decodes: bool = False  # text comes back as str, whatever --errors says
    always_status: bool = False  # a function with no status gives success before its result
    describe: str | None = None  # the function that gives a status's text
    log: str | None = None  # the function that gives the log of the handle that a call failed on
    destroy: str | None = None  # the function that frees a handle that a failed call has made
    last_error: LastError | None = None  # ours is then kept from other users of the library
    driver_log: DriverLog | None = None
    error_per_status: bool = False  # each failure has a subclass of `error`
    no_library: str | None = None  # the status whose exception a missing library raises too
    no_function: str | None = None  # likewise for a missing symbol
    checkers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # functions that raise but for these statuses
    dtype_getters: dict[str, str] = field(default_factory=dict)  # functions that tell [choices], each for an enum
    too_small: str | None = None  # the status that asks for more room
    unsigned_constants: tuple[str, ...] = ()  # negative, and yet compared with unsigned values
    prefix: str | tuple[str, ...] = ()  # is dropped from names
    suffix: str = ""  # is dropped from the names of types
    member_prefix: str = ""  # an enum's members also have their C names without this
    symbol_names: bool = False  # a function is named after its symbol: init_v2
    snake_case: bool = False
    words: tuple[str, ...] = ()  # that snake_case does not split: "NvLink"
    renames: dict[str, str] = field(default_factory=dict)  # exceptions, for functions and types by their C names
    fields: dict[str, str] = field(default_factory=dict)  # likewise for the fields of any struct
    handles: Literal["classes", "ints"] = "classes"
    enums: Literal["members", "ints"] = "members"  # what comes back
    structs: Literal["plain", "records"] = "plain"
    text_fields: bool = False  # each `char[N]` field is a str
    version_field: str | None = None  # is filled in with the constant that has the struct's name without `suffix`
    typedef_handles: bool = False  # each typedef of an integer or of `void *` is a handle
    refuses_overlap: bool = False  # no output may share memory with another array, unless its role has `in_place`
    rules: tuple[RuleName, ...] = SAFE_RULES
    keep_gil: tuple[str, ...] = ()  # functions that never block or call back
    calls_back: tuple[str, ...] = ()  # functions that raise what a callback raises while they run
    keywords: dict[str, str] = field(default_factory=dict)  # a second keyword for parameters of this name
    aliases: dict[str, str] = field(default_factory=dict)  # a second name, for a function by its C name or any other

    @property
    def prefixes(self) -> tuple[str, ...]:
        return (self.prefix,) if isinstance(self.prefix, str) else self.prefix


@dataclass(frozen=True)
class TypeFacts:
    """An entry of `[types]`."""

    handle: Literal["plain", "device", "stream", "kernel"] | None = None
    destroyed_by: str | tuple[str, ...] = ()  # the function that ends a handle's life, after which it is refused
    per_context: bool = False  # a handle whose values each context counts for itself
    describes: bool = False  # a handle or a struct that keeps the memory of a role's `described_by`
    made_by: tuple[str, ...] | None = None  # globs over the functions whose caller must destroy it
    element: str | None = None  # the type of an array's elements that a struct stands for: "complex64"
    dtypes: str | None = None  # the table that gives the element type for each member of an enum, so a dtype will do
    stream: str | None = None  # the helper that gives the stream on which a handle's functions work
    device: str | None = None  # the helper that gives the number of the device on which they work
    is_busy: str | None = None  # the helper that tells whether a call that was `in_progress` on a handle still is
    starts_as: str | None = None  # the macro or the constant that initialises a new struct
    same_as: str | None = None  # a handle or enum of a library in `shares_types_with`
    follow: bool = False  # a callback whose pointers each lead to one struct, or to text
    selector: str | None = None  # the field that says which member of the union is in use
    selects: dict[str, str] = field(default_factory=dict)  # member -> enumerator
    array: bool = False  # a record whose class is also that of an array of them
    version: str | None = None  # the constant for its version field, if that is not named after it
    prefix: str | None = None  # that an enum's members lose. One that lacks it goes by its name in `members`
    members: dict[str, str] = field(default_factory=dict)  # more names for an enum's members

    @property
    def destroyers(self) -> tuple[str, ...]:
        return (self.destroyed_by,) if isinstance(self.destroyed_by, str) else self.destroyed_by


@dataclass(frozen=True)
class MacroEnum:
    """An entry of `[enums]`."""

    macros: tuple[str, ...]  # globs
    type: str | None = None  # an integer type; if not given, the typedef of the enum's name
    prefix: str | None = None  # is dropped from the macros
    members: dict[str, str] = field(default_factory=dict)  # macros whose members have other names, by those


@dataclass(frozen=True)
class Choice:
    """An entry of `[choices]`."""

    type: str
    count: str | None = None  # the option that says how much lies behind this one


@dataclass(frozen=True)
class Lifetime:
    """A call's arguments stay in use until another call. Each dict maps a function to its handle parameter."""

    keep: dict[str, str]
    release: dict[str, str]
    when: str | None = None  # only if this parameter is not 0
    only: tuple[str, ...] = ()  # just these parameters, beside those of earlier calls
    within: str | None = None  # the parameter with a handle that owns the other one, and whose end releases it too


@dataclass(frozen=True)
class Allocation:
    """An entry of `[allocations]`. Each dict maps functions, with spaces between, to the parameter with the address."""

    made_by: dict[str, str]
    freed_by: dict[str, str]
    size: str | None = None  # the parameter with its bytes, where a function has it


@dataclass(frozen=True)
class Work:
    """An entry of `[work]`: what functions do with a stream or a graph."""

    does: Literal[
        "launch", "copy", "queue_copy", "queue", "transfer", "mark", "wait", "poll", "finish", "end_context",
        "begin_capture", "end_capture", "add_node", "set_node", "open_node", "end_node", "list_nodes",
        "list_neighbours", "copy_graph", "end_graph", "instantiate", "set_executable", "launch_executable",
        "end_executable", "begin_group", "end_group",
    ]  # fmt: skip
    on: tuple[str, ...] = ()  # the parameters that have its stream, graph and so on


QuestionName = Literal[
    "device_address", "memory_kind", "array_element",
    "capturing_graph", "tie_to_graph", "untie_from_graph",
    "kernel_of", "kernel_name", "kernel_parameter", "kernel_parameter_count",
    "current_context", "identify_stream", "wait_for_stream", "mark_stream", "has_passed",
]  # fmt: skip


@dataclass(frozen=True)
class Question:
    """The body of a C function, for what only the library can tell or do."""

    code: str
    calls: tuple[str, ...] = ()  # the headers' functions. One that has none serves the library's borrowers too


@dataclass(frozen=True)
class Undeclared:
    """A function that returns the status, and that some versions of the headers do not declare."""

    parameters: tuple[str, ...]  # their types
    per_thread_symbol: str | None = None


@dataclass(frozen=True)
class Capsules:
    """`[capsules]`: the C interface that extension modules expect, if they were compiled against `cuda.bindings`."""

    if_missing: str  # in C: the status by which they know to look for an exception
    mangled: tuple[str, ...] = ()  # globs over the types that have Cython's own names there
    spellings: dict[str, str] = field(default_factory=dict)  # exceptions, by C type or by "function.parameter"
    undeclared: dict[str, Undeclared] = field(default_factory=dict)
    linked_in: bool = False  # NVIDIA's package holds the library itself, so ours links in its static one

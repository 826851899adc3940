"""A library's TOML, apart from `[library]`: what its headers leave unsaid. docs/libraries.md has the vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from cudagen.libraries import Library


@dataclass(frozen=True)
class Usage:
    """How a parameter or field is used. A str names another parameter or field, unless it says otherwise."""

    role: str
    origin: str = "TOML"
    count: str | int | None = None  # of elements, or of bytes
    minus: int = 0  # fewer than `count`
    margin: int = 0  # the library may write so many bytes more than this size, so it is told so many fewer
    per: str | None = None  # one element for every so many of `count`
    sizes: str | None = None  # the list that has the size of each output
    size_from: str | None = None  # the function that tells the count
    selector: str | None = None  # the enum that decides the type
    data: str | None = None  # a callback's user data
    lifetime: Literal["call", "once", "stream", "kept", "process"] = "process"  # of a callback
    stream: str | None = None  # where a callback of the lifetime "stream" is queued
    type: str | None = None  # the type behind a void *, or of a list's elements, spelled as in [choices]
    becomes: str | None = None  # the field of the result that takes this value, and must keep it alive
    also: str | None = None  # other handle types that will do, with spaces between
    optional: bool = False  # may be None whatever the count
    on_failure: bool = False  # an output that describes a failure
    updated: bool = False  # the library writes to the list's structs
    text: bool = False  # bytes that are text
    query: bool = False  # a count of 0 asks how many there are
    skipped_by: str | None = None  # a keyword of the wrapper's own, with which this output is not asked for
    legacy: str | None = None  # the flag that asks for the legacy default stream
    per_thread: str | None = None  # and for the per-thread one, which is added if that stream is selected
    when: str | None = None  # the pointer is followed only if this field
    equals: str | None = None  # has this enumerator's value
    field: str | None = None  # the pointer is this field of a struct that is passed by value
    reason: str = ""  # why it stays raw
    # A pitched buffer, whose `count` is the width of a row.
    height: str | None = None
    depth: str | None = None
    pitch: str | None = None
    rows: str | None = None
    x: str | None = None
    y: str | None = None
    z: str | None = None
    unit: str | None = None  # `count` is in units of so many bytes
    array: str | None = None  # or in the elements of this array, unless it is null

    @property
    def summary(self) -> str:
        counted = f", sized by {self.size_from}" if self.size_from else f", counted by {self.count}" * bool(self.count)
        return self.role.replace("_", " ") + counted + f", typed by {self.selector}" * bool(self.selector)

    @property
    def partners(self) -> list[str]:
        """The parameters or fields that it names."""
        named = (
            self.count,
            self.per,
            self.sizes,
            self.selector,
            self.data,
            self.stream,
            self.height,
            self.depth,
            self.pitch,
            self.when,
            self.unit,
            self.array,
        )
        return [name for name in (*named, self.rows, self.x, self.y, self.z) if isinstance(name, str)]


@dataclass(frozen=True)
class Style:
    """`[python]`."""

    status: str  # "CUresult"
    error: str  # the exception's name
    prefix: str | None = None  # set for a library in snake_case, with int handles, that always raises
    describe: str | None = None  # the function that gives a status's text
    log: str | None = None  # the function that gives the log of the handle that a call failed on
    destroy: str | None = None  # frees a handle that a failed call has made
    not_ready: str | None = None  # the status that `queries` give as False under --errors raise
    queries: list[str] = field(default_factory=list)
    keep_gil: list[str] = field(default_factory=list)  # functions that never block or call back
    keywords: dict[str, str] = field(default_factory=dict)  # a second keyword for parameters of this name
    aliases: dict[str, str] = field(default_factory=dict)  # a second name for a function
    shares_handles_with: str | None = None  # a library


@dataclass(frozen=True)
class TypeFacts:
    device: bool = False  # a device address
    stream: bool = False
    same_as: str | None = None  # a handle or enum of the library in `shares_handles_with`
    follow: bool = False  # a callback whose pointers each lead to one struct, or to text
    selector: str | None = None  # the field that says which member of the union is in use
    selects: dict[str, str] = field(default_factory=dict)  # member -> enumerator


@dataclass(frozen=True)
class Lifetime:
    """A call's arguments stay in use until another call. Each dict maps a function to its handle parameter."""

    keep: dict[str, str]
    release: dict[str, str]
    when: str | None = None  # only if this parameter is not 0
    only: list[str] = field(default_factory=list)  # just these parameters, beside those of earlier calls


@dataclass(frozen=True)
class Graphs:
    """How to tie a Python callback's life to a graph's."""

    type: str
    capture_info: list[str]  # the first of these that reports the graph
    create_object: str
    create_flag: str
    retain_object: str
    retain_flag: str


@dataclass(frozen=True)
class Question:
    """The body of a C function, for what only the library can tell of a value."""

    calls: list[str]
    code: str


@dataclass(frozen=True)
class Facts:
    style: Style
    types: dict[str, TypeFacts]
    conventions: dict[str, list[Usage]]  # by C declaration: "const CUgraphNode *dependencies"
    functions: dict[str, dict[str, Usage]]
    structs: dict[str, dict[str, Usage]]
    choices: dict[str, str | dict[str, str]]  # by enumerator
    lifetimes: dict[str, Lifetime]
    graphs: Graphs | None
    questions: dict[str, Question]


def read_facts(library: Library) -> Facts:
    tables = dict(library.facts)
    conventions: dict[str, list[Usage]] = {}
    for declarations, entries in tables.pop("conventions", {}).items():
        for declaration in declarations.split(", "):
            alternatives = entries if isinstance(entries, list) else [entries]
            conventions[declaration] = [_usage(entry, "convention") for entry in alternatives]
    facts = Facts(
        style=Style(**tables.pop("python")),
        types={name: TypeFacts(**entry) for name, entry in _by_name(tables.pop("types", {}))},
        conventions=conventions,
        functions=_usages(tables.pop("functions", {})),
        structs=_usages(tables.pop("structs", {})),
        choices=dict(_by_name(tables.pop("choices", {}))),
        lifetimes={name: Lifetime(**entry) for name, entry in tables.pop("lifetimes", {}).items()},
        graphs=Graphs(**tables.pop("graphs")) if "graphs" in tables else None,
        questions={name: Question(**entry) for name, entry in tables.pop("questions", {}).items()},
    )
    assert not tables, f"{library.name}.toml has unknown tables: {', '.join(tables)}"
    return facts


def _by_name(table: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    """A key may hold several names, with spaces between."""
    return ((name, entry) for names, entry in table.items() for name in names.split())


def _usages(table: dict[str, Any]) -> dict[str, dict[str, Usage]]:
    usages: dict[str, dict[str, Usage]] = {}
    for owner, entries in _by_name(table):
        usages.setdefault(owner, {}).update({name: _usage(entry, "TOML") for name, entry in _by_name(entries)})
    return usages


def _usage(entry: str | dict[str, Any], origin: str) -> Usage:
    return Usage(entry, origin) if isinstance(entry, str) else Usage(origin=origin, **entry)

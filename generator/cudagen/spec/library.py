"""A library's TOML as data."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from cudagen.model import Function
from cudagen.spec.decode import Place
from cudagen.spec.expressions import Expression, Helper
from cudagen.spec.roles import Role
from cudagen.spec.tables import (
    Allocation,
    Capsules,
    Choice,
    Lifetime,
    MacroEnum,
    Question,
    QuestionName,
    Source,
    Style,
    TypeFacts,
    Work,
)
from cudagen.targets import Target, is_windows

FOLDER = Path(__file__).parents[1] / "libraries"
# Our own few typedefs for the GL, EGL and VDPAU headers that NVIDIA's interop headers include.
STAND_INS = FOLDER / "stand_ins"
RESULT = "return"  # stands for a function's result among its parameters, none of which can have this name


@dataclass(frozen=True)
class Entry:
    """One line of [functions] or [structs]: a role for each of these members of each of these owners."""

    owners: tuple[str, ...]  # each may be a glob
    members: tuple[str, ...]
    role: Role
    place: Place


@dataclass(frozen=True)
class Entries:
    every: tuple[Entry, ...] = ()

    def of(self, *names: str) -> dict[str, Entry]:
        """By member, for the owner that goes by these names. An entry that names it wins over a glob's."""
        globbed = [entry for glob, entry in self._globs if any(fnmatchcase(name, glob) for name in names)]
        named = [entry for name in names for entry in self._by_owner.get(name, ())]
        return {member: entry for entry in globbed + named for member in entry.members}

    @cached_property
    def _by_owner(self) -> dict[str, list[Entry]]:
        entries: dict[str, list[Entry]] = {}
        for entry in self.every:
            for owner in entry.owners:
                entries.setdefault(owner, []).append(entry)
        return entries

    @cached_property
    def _globs(self) -> list[tuple[str, Entry]]:
        return [(owner, entry) for entry in self.every for owner in entry.owners if set("*?[") & set(owner)]


@dataclass(frozen=True)
class Notes:
    """An entry of `[notes]`: what these functions tell of a handle, for the expressions of later calls."""

    functions: tuple[str, ...]  # each may be a glob
    on: str  # the parameter that has the handle
    values: dict[str, tuple[Expression, ...]]  # of each, the first that fits applies
    place: Place


@dataclass(frozen=True, eq=False)
class Library:
    name: str  # the module's: "driver"
    path: Path
    digest: str  # of the file's content, and of its lenders'
    source: Source
    style: Style
    lenders: tuple[Library, ...] = ()  # those in `shares_types_with`, and theirs
    types: dict[str, TypeFacts] = field(default_factory=dict)
    enums: dict[str, MacroEnum] = field(default_factory=dict)
    conventions: dict[str, tuple[Role, ...]] = field(default_factory=dict)  # by C declaration: "const void *image"
    helpers: dict[str, Helper] = field(default_factory=dict)  # the built-in ones and its lenders' too
    notes: tuple[Notes, ...] = ()
    functions: Entries = Entries()
    structs: Entries = Entries()
    choices: dict[str, Choice] = field(default_factory=dict)  # by enumerator
    lifetimes: dict[str, Lifetime] = field(default_factory=dict)
    allocations: dict[str, Allocation] = field(default_factory=dict)  # by what a report of leaks calls them
    questions: dict[QuestionName, tuple[Question, ...]] = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)  # that questions call if they are there, with their C types
    work: dict[str, Work] = field(default_factory=dict)  # by globs over functions, with spaces between
    replaced: dict[str, str] = field(default_factory=dict)  # for a name that is gone, what to use
    capsules: Capsules | None = None
    version: str = ""  # of its own wheel, as the user asked for it: "2.28"

    @property
    def reference(self) -> str:
        """What `load_library` takes to give this library again."""
        return (self.name if self.is_ours else str(self.path)) + (f"=={self.version}" if self.version else "")

    @property
    def is_ours(self) -> bool:
        return self.path.parent == FOLDER

    def at(self, version: str) -> Library:
        return self if version == self.version else replace(self, version=version)

    @cached_property
    def queues_late(self) -> bool:
        """Whether a call's work may reach its stream only after the call has returned."""
        return bool(self.style.in_progress) or any(work.does == "begin_group" for work in self.work.values())

    @property
    def place(self) -> Place:
        return Place(self.path)

    @property
    def needs_toolkit(self) -> bool:
        return any(library.source.components for library in (self, *self.lenders))

    @cached_property
    def uses_driver(self) -> bool:
        """Whether its streams and device memory are CUDA's, so that the driver can be asked about them."""
        roles = [entry.role for entry in (*self.functions.every, *self.structs.every)]
        roles += [role for alternatives in self.conventions.values() for role in alternatives]
        sides = (role.expressions["side"] for role in roles if "side" in role.expressions)
        return (
            self.needs_toolkit
            or any(facts.handle in ("stream", "device") for facts in self.types.values())
            or any(side.text != "host" for side in sides)
            or any(lender.uses_driver for lender in self.lenders)
        )

    @property
    def whole(self) -> Library | None:
        """The library that it is `part_of`."""
        return self.lenders[0] if self.source.part_of else None

    @property
    def error_name(self) -> str:
        if self.whole:
            return self.whole.error_name
        return self.style.error or self.name.title().replace("_", "") + "Error"

    @cached_property
    def on_windows(self) -> Library:
        """The same, with its DLL's name as `soname`. One that has no DLL can still lend its types."""
        source, own = self.source, self.source.windows
        if own:
            source = replace(source, soname=own.dll, soname_by_major=own.dll_by_major)
            source = replace(source, companions=own.companions, remedy=own.remedy)
        return replace(self, source=source, lenders=tuple(each.on_windows for each in self.lenders))

    def on(self, target: Target | None) -> Library:
        return self.on_windows if is_windows(target) else self

    def names_for(self, function: Function) -> list[str]:
        """Those under which the TOML may speak of it. A later one's entries win."""
        names = (function.newer, function.name.removesuffix(self.source.twin_suffix), function.name)
        return list(dict.fromkeys(filter(None, names)))

    def facts_about(self, *names: str) -> TypeFacts:
        """For the type that goes by these names. A lender's TOML speaks for the types that it lends."""
        known = (library.types[name] for library in (self, *self.lenders) for name in names if name in library.types)
        return next(known, TypeFacts())

    def components_in(self, offered: Container[str]) -> Iterator[str]:
        """The components to fetch from a toolkit that offers these. It may lack some."""
        for library in (self, *self.lenders):
            for choice in library.source.components:
                yield from [name for name in choice.split("|") if name in offered][:1]

    def soname_for(self, major: int) -> str:
        return with_major(self.source.soname_by_major.get(str(major), self.source.soname), major)

    def includes(self, headers: Sequence[str]) -> str:
        """The C that brings the headers in. The parser and the compiler must both see just this."""
        lines = []
        for define in self.source.defines:
            name, equals, value = define.partition("=")
            lines += [f"#undef {name}", f"#define {name} {value if equals else 1}"]
        if self.source.prelude:
            lines.append(self.source.prelude.strip())
        return "".join(f"{line}\n" for line in (*lines, *(f"#include <{header}>" for header in headers)))


def with_major(text: str, major: int) -> str:
    return text.replace("{major}", str(major))

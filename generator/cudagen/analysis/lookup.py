"""Find a name from any part of it, and follow it through the releases."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from cudagen.emit.docs import signatures
from cudagen.errors import CudagenError
from cudagen.model import Api, Enum, Function, Record, Typedef, declaration, named_in
from cudagen.model.serialize import loads
from cudagen.parse import parsed
from cudagen.plan.names import Names
from cudagen.plan.status import plan_status
from cudagen.plan.typer import Typer
from cudagen.plan.types import Enumeration
from cudagen.plan.wrappers import Wrapping, why_unwrappable
from cudagen.spec import Library
from cudagen.toolkit import Located

Model = tuple[Library, Api]

# With more matches than this, each gets one line.
MOST_IN_FULL = 8


@dataclass(frozen=True)
class Entry:
    name: str  # as in C
    python_name: str
    line: str  # "CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10"
    state: str  # what is compared between releases
    doc: str
    names: Names
    subject: Enum | Record | Function | Typedef | None = None
    is_member: bool = False


@dataclass(frozen=True)
class Query:
    text: str

    @cached_property
    def words(self) -> list[str]:
        return self.text.lower().split()

    @cached_property
    def number(self) -> int | None:
        """A status's."""
        is_number = re.fullmatch(r"-?\d{1,20}|0x[0-9a-f]{1,16}", self.text.lower())
        return int(self.text, 16 if "x" in self.text.lower() else 10) if is_number else None

    def is_in(self, text: str) -> bool:
        lower = text.lower()
        return all(word in lower for word in self.words)

    def may_be_in(self, c_text: str) -> bool:
        """Whatever its names are in Python."""
        lower = c_text.lower()
        return all(part in lower for word in self.words for part in re.split(r"[._]", word))

    def matches(self, entry: Entry) -> bool:
        # A struct's name is not reason enough to list each of its fields.
        field = entry.name.partition(".")[2].lower()
        if field and "." not in self.text and not any(word in field for word in self.words):
            return False
        return self.is_in(entry.name) or self.is_in(entry.python_name)

    def names(self, entry: Entry) -> bool:
        """Whether it is just the entry's name, or the field's."""
        return self.text.lower() in (
            entry.name.lower(),
            entry.python_name.lower(),
            entry.name.lower().partition(".")[2],
        )


def read_for(query: Query, libraries: Iterable[Located], cache_dir: Path) -> list[Model]:
    """Those that may have a match. Decoding a model takes most of the time."""
    texts = ((each.library, parsed(each, cache_dir).model) for each in libraries)
    is_kept = (lambda text: True) if query.number is not None else query.may_be_in
    return [(library, loads(text)) for library, text in texts if is_kept(text)]


def find(query: Query, apis: Sequence[Model]) -> list[Entry]:
    """The best first: the name itself, then names that end with it, then shorter ones."""
    if statuses := [entry for model in apis for entry in _statuses(*model, query.number)]:
        return statuses
    found = [entry for model in apis for entry in _entries(*model, query) if query.matches(entry)]
    return sorted(found, key=lambda e: (not query.names(e), not e.name.lower().endswith(query.words[-1]), len(e.name)))


def _statuses(library: Library, api: Api, number: int | None) -> Iterator[Entry]:
    status = None if number is None else plan_status(Typer(api, library, raises=False))
    if status and isinstance(status.code, Enumeration):
        names, code = Names(api, library), status.code
        for member in (each for each in code.members if each.value == number):
            yield Entry(
                member.name, member.name, f"{code.name}.{member.name} = {number}", f"= {number}", member.doc, names
            )


def nothing_found(query: Query, apis: Sequence[Model], where: str) -> CudagenError:
    if query.number is not None:
        return CudagenError(f"No status in {where} is {query.number}, and no name contains it.")
    names = {entry.name.lower(): entry.name for model in apis for entry in _entries(*model, Query(""))}
    close = [names[name] for name in get_close_matches(query.text.lower(), names, n=3)]
    hint = f"Did you mean {' or '.join(close)}?" if close else "Try a shorter part of it."
    return CudagenError(f"No name in {where} contains {query.text!r}. {hint}")


def describe(query: Query, entries: Sequence[Entry]) -> Iterator[str]:
    is_of_several = len({entry.names.library.name for entry in entries}) > 1
    for entry in entries:
        yield f"{entry.line}  ({entry.names.library.name})" if is_of_several else entry.line
        if len(entries) <= MOST_IN_FULL or query.names(entry):
            yield from (f"    {line}" for line in _details(entry))
            yield ""


def history(query: Query, releases: Mapping[str, Sequence[Model]], of: str) -> Iterator[str]:
    """`releases` are oldest first, and are `of` CUDA or a library."""
    found = {
        release: {(e.names.api.library, e.name): e for e in find(query, apis)} for release, apis in releases.items()
    }
    latest = {key: entry for entries in found.values() for key, entry in entries.items()}
    if not latest:
        raise nothing_found(query, list(releases.values())[-1], f"{of} {next(iter(releases))} to {list(releases)[-1]}")
    exact = {key: entry for key, entry in latest.items() if query.names(entry)}
    for key, newest in (exact or latest).items():
        yield newest.line
        state = None
        for index, (release, entries) in enumerate(found.items()):
            now = entries[key].state if key in entries else None
            if now is None and state is not None:
                yield f"    {release}: removed"
            elif now != state:
                yield f"    {release}: {'changed' if state else 'appeared' if index else 'already there'}: {now}"
            state = now
        yield ""


def _entries(library: Library, api: Api, query: Query) -> Iterator[Entry]:
    """At least those that match."""
    names = Names(api, library)
    for enum in api.enums:
        c_title = api.public_name(enum)
        title = names.of(enum) if c_title else ""
        if c_title:
            yield Entry(c_title, title, f"enum {title}", f"{len(enum.members)} members", enum.doc, names, enum)
        for name, member in zip(_member_names(names, enum), enum.members, strict=True):
            qualified, state = f"{title}.{name}".lstrip("."), f"= {member.value}"
            if query.is_in(f"{qualified} {member.name}"):
                python_name = qualified if library.style.prefix else name
                yield Entry(member.name, python_name, f"{qualified} {state}", state, member.doc, names, enum, True)
    for function in api.functions:
        prototype = declaration(function.signature, function.name)
        notes = [prototype]
        if function.symbol not in (None, function.name):
            notes.append(f"symbol {function.symbol}")
        if function.deprecated:
            notes.append("deprecated")
        yield Entry(function.name, names[function.name], prototype, ", ".join(notes), function.doc, names, function)
    titles = {api.public_name(enum) for enum in api.enums}
    for record in api.records:
        if record.fields is not None and (title := api.public_name(record) or ""):
            titles.add(title)
            state = f"{record.size} bytes, aligned to {record.alignment}, {len(api.members(record))} fields"
            yield Entry(title, names.of(record), f"{record.kind} {title}: {state}", state, record.doc, names, record)
            for field in (field for field in api.members(record) if query.is_in(f"{title}.{field.name}")):
                path, state = f"{title}.{field.name}", f"{declaration(field.type)} at {field.offset}"
                yield Entry(path, path, f"{path}: {state}", state, field.doc, names, None, True)
    for t in api.typedefs:
        if t.name not in titles and t.location:
            yield Entry(t.name, t.name, f"typedef {declaration(t.type, t.name)}", declaration(t.type), t.doc, names, t)
    for c in api.constants:
        yield Entry(c.name, c.name, f"{c.name} = {c.value!r}", f"= {c.value!r}", c.doc, names)
    for v in api.variables:
        yield Entry(v.name, v.name, declaration(v.type, v.name), declaration(v.type), v.doc, names)
    for alias in api.aliases:
        yield Entry(alias.name, alias.name, f"{alias.name} = {alias.target}", f"= {alias.target}", "", names)


def _member_names(names: Names, enum: Enum) -> list[str]:
    return names.members(enum)


def _details(entry: Entry) -> Iterator[str]:
    names, api, subject = entry.names, entry.names.api, entry.subject
    if entry.doc:
        yield entry.doc.partition("\n")[0]
    if isinstance(subject, Function):
        typer = Typer(api, names.library, raises=False)
        if not why_unwrappable(typer, subject):
            yield from (f"Python: {api.library}.{each}" for each in signatures(Wrapping(typer).wrap(subject)))
        yield f"Symbol: {', '.join(filter(None, (subject.symbol, subject.per_thread_symbol))) or 'none; it is inline'}"
        if subject.deprecated:
            yield "Deprecated"
        return
    if isinstance(subject, Enum) and not entry.is_member:
        members = zip(_member_names(names, subject), subject.members, strict=True)
        yield from (f"{name} = {member.value}" for name, member in members)
    if isinstance(subject, Record):
        yield from (f"{field.offset:4}  {declaration(field.type, field.name)}" for field in api.members(subject))
    if isinstance(subject, Enum | Record):
        takers = [
            names[function.name]
            for function in api.functions
            if any(api.definition(link) is subject for p in function.signature.parameters for link in named_in(p.type))
        ]
        fields = [
            f"{names.of(record)}.{field.name}"
            for record in api.records
            for field in record.fields or ()
            if field.name and api.definition(field.type) is subject
        ]
        if takers:
            yield f"Taken by: {', '.join(takers)}"
        if fields:
            yield f"In fields: {', '.join(fields)}"

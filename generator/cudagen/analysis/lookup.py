"""Find a name from any part of it, and follow it through the releases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from cudagen.errors import CudagenError
from cudagen.libraries import load_library
from cudagen.model import Api, Enum, Function, Record, Typedef, declaration, named_in
from cudagen.plan.facts import Style, read_facts
from cudagen.plan.names import Names
from cudagen.plan.table import Table
from cudagen.plan.wrappers import Wrapping, why_unwrappable

# With more matches than this, each gets one line.
MOST_IN_FULL = 8


@dataclass(frozen=True)
class Entry:
    name: str  # as in C
    python_name: str
    line: str  # "CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10"
    state: str  # what is compared between releases
    doc: str
    api: Api
    subject: Enum | Record | Function | Typedef | None = None
    is_member: bool = False


def find(query: str, apis: Sequence[Api]) -> list[Entry]:
    """The best first: the name itself, then names that end with it, then shorter ones."""
    wanted = query.lower()
    found = [
        e for api in apis for e in _entries(api, wanted) if wanted in e.name.lower() or wanted in e.python_name.lower()
    ]
    # A struct's name is not reason enough to list each of its fields.
    found = [e for e in found if "." in wanted or "." not in e.name or wanted in e.name.partition(".")[2].lower()]
    return sorted(found, key=lambda e: (not _is_named(e, wanted), not e.name.lower().endswith(wanted), len(e.name)))


def may_match(query: str, function: str) -> bool:
    """From the C name alone, whatever the function is called in Python."""
    return query.replace("_", "").lower() in function.replace("_", "").lower()


def nothing_found(query: str, apis: Sequence[Api], where: str) -> CudagenError:
    names = {entry.name.lower(): entry.name for api in apis for entry in _entries(api)}
    close = [names[name] for name in get_close_matches(query.lower(), names, n=3)]
    hint = f"Did you mean {' or '.join(close)}?" if close else "Try a shorter part of it, or --library all."
    return CudagenError(f"No name in {where} contains {query!r}. {hint}")


def describe(query: str, entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        yield entry.line
        if len(entries) <= MOST_IN_FULL or _is_named(entry, query.lower()):
            yield from (f"    {line}" for line in _details(entry))
            yield ""


def history(query: str, releases: Mapping[str, Sequence[Api]]) -> Iterator[str]:
    """`releases` are oldest first."""
    found = {release: {(e.api.library, e.name): e for e in find(query, apis)} for release, apis in releases.items()}
    latest = {key: entry for entries in found.values() for key, entry in entries.items()}
    if not latest:
        raise nothing_found(query, list(releases.values())[-1], f"CUDA {next(iter(releases))} to {list(releases)[-1]}")
    exact = {key: entry for key, entry in latest.items() if _is_named(entry, query.lower())}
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


def _is_named(entry: Entry, wanted: str) -> bool:
    return wanted in (entry.name.lower(), entry.python_name.lower())


def _entries(api: Api, wanted: str = "") -> Iterator[Entry]:
    """At least those whose names hold `wanted`."""
    names = Names(api, Style(**load_library(api.library).facts["python"]))
    for enum in api.enums:
        title = names.of(enum) if api.public_name(enum) else ""
        if title:
            yield Entry(
                api.public_name(enum) or "", title, f"enum {title}", f"{len(enum.members)} members", enum.doc, api, enum
            )
        for name, member in zip(names.members(enum), enum.members, strict=True):
            qualified = f"{title}.{name}".lstrip(".")
            if wanted in f"{qualified} {member.name}".lower():
                yield Entry(
                    member.name,
                    qualified if names.style.prefix else name,
                    f"{qualified} = {member.value}",
                    f"= {member.value}",
                    member.doc,
                    api,
                    enum,
                    True,
                )
    for f in api.functions:
        prototype = declaration(f.signature, f.name)
        state = prototype + f", symbol {f.symbol}" * (f.symbol not in (None, f.name)) + ", deprecated" * f.deprecated
        yield Entry(f.name, names.function(f.name), prototype, state, f.doc, api, f)
    titles = {api.public_name(enum) for enum in api.enums}
    for record in api.records:
        if record.fields is not None and (title := api.public_name(record) or ""):
            titles.add(title)
            state = f"{record.size} bytes, aligned to {record.alignment}, {len(api.members(record))} fields"
            yield Entry(title, title, f"{record.kind} {title}: {state}", state, record.doc, api, record)
            for field in (field for field in api.members(record) if wanted in f"{title}.{field.name}".lower()):
                path, state = f"{title}.{field.name}", f"{declaration(field.type)} at {field.offset}"
                yield Entry(path, path, f"{path}: {state}", state, field.doc, api, None, True)
    for t in api.typedefs:
        if t.name not in titles and t.location:
            yield Entry(t.name, t.name, f"typedef {declaration(t.type, t.name)}", declaration(t.type), t.doc, api, t)
    for c in api.constants:
        yield Entry(c.name, c.name, f"{c.name} = {c.value!r}", f"= {c.value!r}", c.doc, api)
    for alias in api.aliases:
        yield Entry(alias.name, alias.name, f"{alias.name} = {alias.target}", f"= {alias.target}", "", api)


def _details(entry: Entry) -> Iterator[str]:
    api, subject = entry.api, entry.subject
    facts = read_facts(load_library(api.library))
    names = Names(api, facts.style)
    if entry.doc:
        yield entry.doc.partition("\n")[0]
    if isinstance(subject, Function):
        if not why_unwrappable(subject):
            wrapping = Wrapping(Table(names, facts, decodes=False, shared={}), raises=bool(facts.style.prefix))
            yield from (f"Python: {api.library}.{signature}" for signature in wrapping.wrap(subject).signatures)
        yield f"Symbol: {', '.join(filter(None, (subject.symbol, subject.per_thread_symbol))) or 'none; it is inline'}"
        yield from ["Deprecated"] * subject.deprecated
        return
    if isinstance(subject, Enum) and not entry.is_member:
        yield from (f"{name} = {m.value}" for name, m in zip(names.members(subject), subject.members, strict=True))
    if isinstance(subject, Record):
        yield from (f"{field.offset:4}  {declaration(field.type, field.name)}" for field in api.members(subject))
    if isinstance(subject, Enum | Record):
        takers = [
            names.function(function.name)
            for function in api.functions
            if any(api.definition(link) is subject for p in function.signature.parameters for link in named_in(p.type))
        ]
        fields = [
            f"{names.of(record)}.{field.name}"
            for record in api.records
            for field in record.fields or ()
            if field.name and api.definition(field.type) is subject
        ]
        yield from [f"Taken by: {', '.join(takers)}"] * bool(takers) + [f"In fields: {', '.join(fields)}"] * bool(
            fields
        )

"""What changed between two models of a library, and whether it breaks code written for the older."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from cudagen.model import (
    Api,
    Array,
    CType,
    Enum,
    Field,
    Function,
    Named,
    Parameter,
    Pointer,
    Record,
    Signature,
    declaration,
    is_versioned,
)

Severity = Literal["breaking", "compatible", "added"]
Definition = TypeVar("Definition", Enum, Record)

# `--kind` and the headings of a report, in order, with the kinds of change under each.
GROUPS = {
    "libraries": ("library",),
    "enums": ("enum", "enumerator"),
    "functions": ("function",),
    "structs": ("struct", "field"),
    "constants": ("constant", "variable"),
    "typedefs": ("typedef",),
}
_END_MARKER = re.compile(r"_(MAX|COUNT|LAST|END|NUM(_[A-Z]+)*)$|[a-z](Max|Count|Last|Num[A-Z]\w*)$")
_VERSION_MACRO = re.compile(r"_(VERSION(_CODE)?|MAJOR|MINOR|PATCH(LEVEL)?)$")
_RESERVED = re.compile(r"(?i)(^|[._])(reserved|pad(ding)?|unused|oversize)[\d_]*(\.|$)|Reserved\d*$")


@dataclass(frozen=True)
class Change:
    kind: str  # "enumerator"
    name: str  # "CU_TARGET_COMPUTE_101"; a field is "CUlaunchConfig.attrs"
    change: str  # "added", "removed", "renumbered", "renamed", "signature", "symbol", "size", ...
    severity: Severity
    old: int | float | str | None = None
    new: int | float | str | None = None
    owner: str | None = None  # the enum or struct
    note: str = ""
    library: str = ""
    breaks: Literal["source", "binary"] | None = None  # Python source, or only what is compiled
    successor: str | None = None  # of what is removed
    python_old: str | None = None  # a function's signature
    python_new: str | None = None


def diff(old: Api, new: Api) -> list[Change]:
    changes = (
        *_enums(old, new),
        *_functions(old, new),
        *_structs(old, new),
        *_constants(old, new),
        *_variables(old, new),
        *_typedefs(old, new),
    )
    return [replace(change, library=new.library) for change in _joined(changes)]


def _joined(changes: Sequence[Change]) -> Iterator[Change]:
    """A macro that has become an enumerator, or the reverse, is one change."""
    values = [change for change in changes if change.kind in ("enumerator", "constant")]
    gone, come = ({c.name: c for c in values if c.change == what} for what in ("removed", "added"))
    both = {name for name in gone.keys() & come.keys() if gone[name].kind != come[name].kind}
    for change in changes:
        if change.name not in both:
            yield change
        elif change is come[change.name]:
            before = gone[change.name]
            note = "it was a macro" if before.kind == "constant" else f"it was a member of {before.owner}"
            what = "redeclared" if before.old == change.new else "renumbered"
            severity: Severity = "compatible" if before.old == change.new else "breaking"
            yield replace(change, change=what, severity=severity, old=before.old, note=note)


def _enums(old: Api, new: Api) -> Iterator[Change]:
    for name, before, after in _paired(old, new, old.enums, new.enums):
        if before is None or after is None:
            yield _came_or_went("enum", name, came=before is None)
        elif (former := _title(old, before)) not in _names(new, after) and old.public_name(before):
            yield Change("enum", former, "renamed", "breaking", former, name, owner=name)
            yield Change("enum", name, "added", "added", owner=name, note="with the members that it had before")
        if before and after and before.size != after.size:
            yield Change("enum", name, "size", "breaking", before.size, after.size, owner=name)
        yield from _members(name, before, after)


def _members(enum: str, before: Enum | None, after: Enum | None) -> Iterator[Change]:
    old, new = ({m.name: m.value for m in side.members} if side else {} for side in (before, after))
    added = {name: value for name, value in new.items() if name not in old}
    for name, value in old.items():
        if name not in new:
            successor = next((other for other in added if added[other] == value), None)
            severity: Severity = "compatible" if _RESERVED.search(name) else "breaking"
            if successor and not _END_MARKER.search(name):
                del added[successor]
                yield Change("enumerator", name, "renamed", severity, name, successor, enum, f"still {value}")
            else:
                yield Change("enumerator", name, "removed", severity, old=value, owner=enum)
        elif value != new[name]:
            is_marker = bool(_END_MARKER.search(name)) and _is_last(name, old) and _is_last(name, new)
            severity, note = ("compatible", "an end marker") if is_marker else ("breaking", "")
            yield Change("enumerator", name, "renumbered", severity, value, new[name], enum, note)
    for name, value in added.items():
        yield Change("enumerator", name, "added", "added", new=value, owner=enum)


def _is_last(name: str, members: Mapping[str, int]) -> bool:
    return name == list(members)[-1] or members[name] == max(members.values())


def _functions(old: Api, new: Api) -> Iterator[Change]:
    before, after = ({function.name: function for function in api.functions} for api in (old, new))
    by_symbol = {function.symbol: function.name for function in new.functions if function.symbol}
    for name, function in before.items():
        if name not in after:
            note = f"its symbol is now {by_symbol[function.symbol]}" if function.symbol in by_symbol else ""
            yield Change("function", name, "removed", "breaking", old=_prototype(function), note=note)
            continue
        if change := _call_change(old, new, function, after[name]):
            yield change
        if function.deprecated != after[name].deprecated:
            yield Change("function", name, "deprecated" if after[name].deprecated else "undeprecated", "compatible")
    for name, function in after.items():
        if name not in before:
            yield Change("function", name, "added", "added", new=_prototype(function))


def _call_change(old: Api, new: Api, before: Function, after: Function) -> Change | None:
    """A new signature comes with a new symbol, and the two are one change."""
    symbols = [" / ".join(filter(None, (f.symbol, f.per_thread_symbol))) or "inline" for f in (before, after)]
    if _prototype(before) == _prototype(after) and _meaning(old, before.signature) == _meaning(new, after.signature):
        return (
            Change("function", after.name, "symbol", "compatible", symbols[0], symbols[1])
            if symbols[0] != symbols[1]
            else None
        )
    notes = [f"symbol {symbols[0]} -> {symbols[1]}"] if symbols[0] != symbols[1] else []
    is_same = _meaning(old, before.signature) == _meaning(new, after.signature)
    names = [[p.name for p in f.signature.parameters] for f in (before, after)]
    if is_same and any(name and name in names[1] and names[1].index(name) != at for at, name in enumerate(names[0])):
        is_same = False
        notes.insert(0, "its parameters have changed places")
    elif is_same:
        notes.insert(0, "the same types" if names[0] == names[1] else "the same types; calls by keyword must follow")
    elif _prototype(before) == _prototype(after):
        notes.insert(0, "a typedef in it has changed")
    severity: Severity = "compatible" if is_same else "breaking"
    return Change(
        "function", after.name, "signature", severity, _prototype(before), _prototype(after), note="; ".join(notes)
    )


def _structs(old: Api, new: Api) -> Iterator[Change]:
    records = ([r for r in api.records if r.fields is not None and api.public_name(r)] for api in (old, new))
    for name, before, after in _paired(old, new, *records):
        if before is None or after is None:
            yield _came_or_went("struct", name, came=before is None)
            continue
        for measure in ("size", "alignment"):
            if getattr(before, measure) != getattr(after, measure):
                yield Change(
                    "struct", name, measure, "breaking", getattr(before, measure), getattr(after, measure), name
                )
        yield from _fields(name, old, new, dict(_leaves(old, before)), dict(_leaves(new, after)))


def _fields(struct: str, old: Api, new: Api, before: dict[str, Field], after: dict[str, Field]) -> Iterator[Change]:
    def change(path: str, what: str, was: str | None, now: str | None) -> Change:
        is_reserved = _RESERVED.search(path)
        severity, note = ("compatible", "reserved space") if is_reserved else ("breaking", "")
        return Change("field", f"{struct}.{path}", what, severity, was, now, struct, note)  # type: ignore[arg-type]

    for path, field in before.items():
        other = after.get(path)
        if other is None:
            yield change(path, "removed", _place(field), None)
        elif (field.offset, field.bit_offset) != (other.offset, other.bit_offset):
            yield change(path, "moved", _place(field), _place(other))
        elif (_meaning(old, field.type), field.bit_width) != (_meaning(new, other.type), other.bit_width):
            yield change(path, "type", _place(field), _place(other))
    spare = [range(f.offset, f.offset + old.size_of(f.type)) for path, f in before.items() if _RESERVED.search(path)]
    for path, field in after.items():
        if path not in before:
            note = "carved from reserved space" if any(field.offset in space for space in spare) else ""
            yield Change("field", f"{struct}.{path}", "added", "added", new=_place(field), owner=struct, note=note)


def _leaves(api: Api, record: Record, prefix: str = "", base: int = 0) -> Iterator[tuple[str, Field]]:
    """A nested struct with a name is compared under that name; one without is part of this one."""
    for member in api.members(record):
        inner = api.definition(member.type)
        if isinstance(inner, Record) and not api.public_name(inner):
            yield from _leaves(api, inner, f"{prefix}{member.name}.", base + member.offset)
        else:
            yield prefix + member.name, replace(member, offset=base + member.offset)


def _constants(old: Api, new: Api) -> Iterator[Change]:
    before, after = _values(old), _values(new)
    for name, value in before.items():
        if name not in after:
            yield Change("constant", name, "removed", "breaking", old=value)
        elif repr(value) != repr(after[name]):
            is_version = (value, after[name]) == (old.cuda_version, new.cuda_version)
            is_version |= old.library_version != new.library_version and bool(_VERSION_MACRO.search(name))
            yield Change("constant", name, "value", "compatible" if is_version else "breaking", value, after[name])
    yield from (Change("constant", name, "added", "added", new=after[name]) for name in after if name not in before)


def _variables(old: Api, new: Api) -> Iterator[Change]:
    before, after = ({each.name: declaration(each.type) for each in api.variables} for api in (old, new))
    for name, ctype in before.items():
        if name not in after:
            yield Change("variable", name, "removed", "breaking", old=ctype)
        elif ctype != after[name]:
            yield Change("variable", name, "type", "breaking", ctype, after[name])
    yield from (Change("variable", name, "added", "added", new=after[name]) for name in after if name not in before)


def _values(api: Api) -> dict[str, int | float | str]:
    members = {member.name: member.value for enum in api.enums for member in enum.members}
    aliases = {alias.name: members[alias.target] for alias in api.aliases if alias.target in members}
    return {constant.name: constant.value for constant in api.constants} | aliases


def _typedefs(old: Api, new: Api) -> Iterator[Change]:
    """Those that come and go with an enum or a struct are reported there."""
    before, after = _type_names(old), _type_names(new)

    def is_reported_elsewhere(api: Api, ctype: CType, others: Mapping[str, CType]) -> bool:
        target = api.definition(ctype)
        return isinstance(target, Enum | Record) and not others.keys() & _names(api, target)

    for name, ctype in before.items():
        if name not in after:
            if not is_reported_elsewhere(old, ctype, after):
                yield Change("typedef", name, "removed", "breaking", old=declaration(ctype))
        elif _meaning(old, ctype) != _meaning(new, after[name]):
            targets = (old.definition(ctype), new.definition(after[name]))
            if not all(isinstance(target, Enum | Record) for target in targets):
                yield Change("typedef", name, "type", "breaking", _meaning(old, ctype), _meaning(new, after[name]))
    for name, ctype in after.items():
        if name not in before and not is_reported_elsewhere(new, ctype, before):
            yield Change("typedef", name, "added", "added", new=declaration(ctype))


def _type_names(api: Api) -> dict[str, CType]:
    aliases: dict[str, CType] = {a.name: Named(a.target) for a in api.aliases if a.target in api.definitions}
    return {typedef.name: typedef.type for typedef in api.typedefs if typedef.location} | aliases


def _paired(
    old: Api, new: Api, before: Sequence[Definition], after: Sequence[Definition]
) -> Iterator[tuple[str, Definition | None, Definition | None]]:
    """By what users call them; else by any other name; and enums, failing that, by their members."""
    by_name = {name: each for each in after for name in _names(new, each)}
    by_member = {m.name: e for e in after if isinstance(e, Enum) for m in e.members}
    known = {name for each in before for name in _names(old, each)}
    taken = set()
    definition: Definition
    for definition in before:
        names = [_title(old, definition), *_names(old, definition)]
        match = next((by_name[name] for name in names if name in by_name), None)
        if match is None and isinstance(definition, Enum):
            heirs = (by_member[m.name] for m in definition.members if m.name in by_member)
            match = next((heir for heir in heirs if not known & set(_names(new, heir))), None)
        if match is None:
            yield names[0], definition, None
        else:
            taken.add(match.name)
            yield names[0] if names[0] in by_name else _title(new, match), definition, match
    yield from ((_title(new, d), None, d) for d in after if d.name not in taken and not known & set(_names(new, d)))


def _names(api: Api, definition: Enum | Record) -> list[str]:
    return [name for name in api.names_of(definition) if not name.startswith("(")]


def _title(api: Api, definition: Enum | Record) -> str:
    return api.public_name(definition) or definition.name


def _came_or_went(kind: str, name: str, *, came: bool) -> Change:
    return (
        Change(kind, name, "added", "added", owner=name)
        if came
        else Change(kind, name, "removed", "breaking", owner=name)
    )


def _prototype(function: Function) -> str:
    return declaration(function.signature, function.name)


def _place(field: Field) -> str:
    bits = f" : {field.bit_width}, from bit {field.bit_offset}" if field.bit_width else ""
    return f"{declaration(field.type)}{bits} at {field.offset}"


def _meaning(api: Api, ctype: CType) -> str:
    """The same for two spellings of one type. What changes inside a struct or enum is reported there."""

    def plain(ctype: CType) -> CType:
        match api.resolve(ctype):
            case Pointer(to=target):
                return Pointer(plain(target))
            case Array(of=element, length=length):
                return Array(plain(element), length)
            case Signature(result=result, parameters=parameters, variadic=variadic):
                return Signature(plain(result), tuple(Parameter("", plain(p.type)) for p in parameters), variadic)
        definition = api.definition(ctype)
        if isinstance(definition, Enum | Record):
            title = _title(api, definition)
            return Named(title.rpartition("_v")[0] if is_versioned(title) else title)
        # `unsigned long` and `unsigned long long` are one type to a caller.
        return Named(f"{definition.kind}{8 * definition.size}" if definition else "void")

    return declaration(plain(ctype))

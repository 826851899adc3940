"""A struct's fields, and how much must lie behind each of its pointers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from cudagen.model import Api, Field, Pointer, Record, declaration
from cudagen.plan.facts import Usage
from cudagen.plan.names import identifier
from cudagen.plan.rows import BoundRow, Condition, FieldRow, Row, Term
from cudagen.plan.rules import RAW, is_char, is_function_pointer, is_void_pointer, stated

if TYPE_CHECKING:
    from cudagen.plan.table import Table

_TERMS = ("count", "height", "depth", "pitch", "rows", "x", "y", "z", "unit", "array")
_METHODS = ("getPtr", "from_bytes", "self")


def names_of(api: Api, record: Record) -> list[str]:
    """Those by which the TOML may know it."""
    return [*api.typedef_names.get(record.name, ()), record.name.partition(" ")[2]]


def paths_in(api: Api, record: Record) -> dict[str, Field]:
    """Every field, nested ones too ("extent.width"), at its offset in the record."""
    paths = {}
    for member in api.members(record):
        paths[member.name] = member
        if isinstance(inner := api.definition(member.type), Record):
            for path, field in paths_in(api, inner).items():
                paths[f"{member.name}.{path}"] = replace(field, offset=member.offset + field.offset)
    return paths


def describe(row: Row, record: Record, table: Table) -> None:
    api, members = table.api, table.api.members(record)
    entries = {k: v for name in names_of(api, record) for k, v in table.facts.structs.get(name, {}).items()}
    paths = paths_in(api, record)
    usages = {m.name: stated(api, entries.get(m.name), table.facts, m.name, m.type, set(paths)) for m in members}

    def term(path: str | int | None) -> Term:
        return Term(paths[path].offset, api.size_of(paths[path].type)) if isinstance(path, str) else Term()

    def bound(path: str, usage: Usage, pointer: Row) -> BoundRow:
        terms = {name: term(getattr(usage, name)) for name in _TERMS if isinstance(getattr(usage, name), str)}
        mode = {"mode": Condition(term(usage.when), _enumerators(api)[usage.equals])} if usage.equals else {}
        return BoundRow(path, pointer, paths[path].offset, terms, mode)

    partners: dict[str, int] = {}
    for member, after in pairwise(members):
        callback = table.value(member.type) if is_function_pointer(api, member.type) else None
        if callback and any(p.partner for p in callback.fields) and is_void_pointer(after.type):
            partners |= {member.name: after.offset - member.offset, after.name: member.offset - after.offset}
            usages |= {
                member.name: Usage("callback", "rule: callback"),
                after.name: Usage("user_data", "rule: callback"),
            }
    for member in members:
        usage = usages[member.name] or _by_type(table, member)
        field = FieldRow(
            name=identifier(member.name, _METHODS),
            type=table.used_as(usage, member.type),
            offset=member.offset,
            bit_offset=member.bit_offset,
            bit_width=member.bit_width or 0,
            count=term(usage.count) if usage.role in ("list", "borrowed_list") else Term(),
            partner=partners.get(member.name, 0),
            doc=member.doc,
            declaration=declaration(member.type, member.name),
            usage=usage,
        )
        row.fields.append(field)
        row.flags |= field.type.flags & {"OWNS", "LOCAL"}
        row.holds_callbacks |= field.type.holds_callbacks or bool(field.partner)
        own = [bound(member.name, usage, field.type)] if usage.count else []
        row.bounds += _guarded([*own, *_nested(member.name, field.type, member.offset)], member, record, table)
    for path, usage in entries.items():
        if "." in path and {path, *usage.partners} <= paths.keys():
            row.bounds.append(bound(path, usage, table.used_as(usage, paths[path].type)))


def _by_type(table: Table, member: Field) -> Usage:
    resolved = table.api.resolve(member.type)
    if not isinstance(resolved, Pointer) or table.names.handle(member.type):
        return Usage("value", "its type")
    if is_void_pointer(resolved):
        return Usage("source" if getattr(resolved.to, "const", False) else "destination", "its type")
    is_text = is_char(table.api, resolved.to) and getattr(resolved.to, "const", False)
    return Usage("text", "its type", optional=True) if is_text else RAW


def _nested(path: str, row: Row, offset: int) -> Iterator[BoundRow]:
    for bound in row.bounds:
        terms = {name: Term(term.offset + offset, term.size) for name, term in bound.terms.items()}
        conditions = {
            name: replace(when, field=Term(when.field.offset + offset, when.field.size))
            for name, when in bound.conditions.items()
        }
        yield replace(
            bound, name=f"{path}.{bound.name}", offset=bound.offset + offset, terms=terms, conditions=conditions
        )
    if row.kind == "ARRAY" and row.element and "OWNS" in row.flags:
        for index in range(row.count):
            yield from _nested(f"{path}[{index}]", row.element, offset + index * row.element.size)


def _guarded(bounds: list[BoundRow], member: Field, record: Record, table: Table) -> list[BoundRow]:
    """In a union, a pointer is in use only when the selector says so."""
    api = table.api
    if not bounds or not _is_in_union(api, record, member.name):
        return bounds
    facts = table.facts_about(*names_of(api, record))
    values = _enumerators(api)
    selector = next((m for m in api.members(record) if m.name == facts.selector), None)
    if selector is None or facts.selects.get(member.name) not in values:
        return [replace(bound, is_certain=False) for bound in bounds]
    selected = Condition(Term(selector.offset, api.size_of(selector.type)), values[facts.selects[member.name]])
    return [replace(bound, conditions=bound.conditions | {"member": selected}) for bound in bounds]


def _enumerators(api: Api) -> dict[str, int]:
    return {member.name: member.value for enum in api.enums for member in enum.members}


def _is_in_union(api: Api, record: Record, name: str) -> bool:
    for field in record.fields or ():
        inner = api.definition(field.type)
        if not field.name and isinstance(inner, Record) and any(m.name == name for m in api.members(inner)):
            return record.kind == "union" or _is_in_union(api, inner, name)
    return record.kind == "union"

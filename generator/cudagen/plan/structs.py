"""A struct's fields, and how much must lie behind each of its pointers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cudagen.model import Api, Field, Parameter, Record
from cudagen.plan import types
from cudagen.plan.fitting import Setting
from cudagen.plan.inference import Use, infer
from cudagen.plan.names import distinct
from cudagen.plan.rules import Owner
from cudagen.plan.shapes import is_integer
from cudagen.plan.typer import Typer
from cudagen.plan.types import Type
from cudagen.spec import roles
from cudagen.spec.roles import Role

_METHODS = ("getPtr", "from_bytes", "self", "_ptr")
RECORD_METHODS = (*_METHODS, "ptr", "from_ptr", "from_data", "from_buffer")


@dataclass(frozen=True)
class Place:
    """Where an integer stands in a struct."""

    offset: int
    size: int

    def moved(self, distance: int) -> Place:
        return Place(self.offset + distance, self.size)


Term = Place | int  # an integer field, or a constant


@dataclass(frozen=True)
class Condition:
    field: Place
    value: int


@dataclass(frozen=True)
class Bound:
    """How much must lie behind one pointer, which may be in a nested struct."""

    path: str
    type: Type
    offset: int
    terms: dict[str, Term]  # by the role's key: "count", "pitch"
    mode: Condition | None = None  # that the struct asks for the pointer to be followed
    member: Condition | None = None  # in a union: that the pointer's member is the one in use
    is_certain: bool = True  # false in a union with no selector
    is_written: bool = False
    side: str | None = None  # where an array must be

    def within(self, path: str, offset: int) -> Bound:
        def moved(condition: Condition | None) -> Condition | None:
            return Condition(condition.field.moved(offset), condition.value) if condition else None

        return replace(
            self,
            path=f"{path}.{self.path}",
            offset=self.offset + offset,
            terms={key: term.moved(offset) if isinstance(term, Place) else term for key, term in self.terms.items()},
            mode=moved(self.mode),
            member=moved(self.member),
        )


@dataclass(frozen=True)
class PlannedField:
    name: str  # in Python
    use: Use
    member: Field
    count: Term | None  # of a list, or of an array that is partly filled
    partner_offset: int | None  # that of a callback's user data, or of the user data's callback


@dataclass(frozen=True)
class Layout:
    fields: tuple[PlannedField, ...]
    bounds: tuple[Bound, ...]
    version: Condition | None  # what its version field must hold


class Layouts:
    def __init__(self, typer: Typer) -> None:
        self._typer, self._api = typer, typer.api
        self._known: dict[types.Struct, Layout] = {}

    def __getitem__(self, struct: types.Struct) -> Layout:
        if struct not in self._known:
            self._known[struct] = self._plan(struct)
        return self._known[struct]

    def held_in(self, whole: Type) -> Iterator[Type]:
        """The type and all that stands in its own bytes."""
        yield whole
        if isinstance(whole, types.FixedArray):
            yield from self.held_in(whole.element)
        elif isinstance(whole, types.Struct):
            for field in self[whole].fields:
                yield from self.held_in(field.use.type)

    def along(self, struct: types.Struct, path: str) -> list[PlannedField]:
        """The fields that lead to a nested one, such as "value.str"."""
        name, _, rest = path.partition(".")
        field = next(each for each in self[struct].fields if each.use.name == name)
        return (
            [field, *self.along(field.use.type, rest)] if rest and isinstance(field.use.type, types.Struct) else [field]
        )

    def holds_callbacks(self, whole: Type) -> bool:
        structs = (each for each in self.held_in(whole) if isinstance(each, types.Struct))
        return any(isinstance(field.use.role, roles.Callback) for each in structs for field in self[each].fields)

    def _plan(self, struct: types.Struct) -> Layout:
        record = struct.record
        api, members, paths = self._api, self._api.members(record), self._api.paths_in(record)
        setting = Setting(self._typer, {path: field.type for path, field in paths.items()}, is_struct=True)
        entries = self._typer.library.structs.of(*api.names_of(record))
        owner = Owner(record.name, [Parameter(m.name, m.type, m.doc) for m in members], is_struct=True)
        uses = infer(setting, owner, entries)
        pairs = {use.name: use.role.data for use in uses if isinstance(use.role, roles.Callback) and use.role.data}
        partners: dict[str, str] = {**pairs, **{data: callback for callback, data in pairs.items()}}

        fields, bounds = [], []
        wanted = (self._typer.names.field(member.name) for member in members)
        names = distinct(wanted, RECORD_METHODS if struct.uses_numpy else _METHODS)
        for name, use, member in zip(names, uses, members, strict=True):
            own = self._bounds(member.name, use.role, use.type, paths)
            count = own[0].terms["count"] if own and isinstance(use.type, types.PointerToMany) else None
            if isinstance(use.role, roles.PartlyFilled):
                count = self._place(paths[use.role.count])
            partner_offset = paths[partners[use.name]].offset if use.name in partners else None
            fields.append(PlannedField(name, use, member, count, partner_offset))
            found = [*own, *self._nested(member.name, use.type, member.offset)]
            bounds += self._guarded(found, member, record)
        for path, entry in entries.items():
            if "." not in path or path not in paths:
                continue
            if problem := setting.problem(entry.role, paths[path].type):
                if not self._typer.library.source.many_versions:
                    raise entry.place.error(problem)
            else:
                bounds += self._bounds(path, entry.role, self._typer.of_role(entry.role, paths[path].type), paths)
        return Layout(tuple(fields), tuple(bounds), self._version(record, paths))

    def _version(self, record: Record, paths: Mapping[str, Field]) -> Condition | None:
        library, names = self._typer.library, self._api.names_of(record)
        field = paths.get(library.style.version_field or "")
        if field is None or not is_integer(self._api, field.type):
            return None
        constants = [library.facts_about(*names).version, *(name.removesuffix(library.style.suffix) for name in names)]
        value = next((self._api.values[name] for name in constants if name in self._api.values), None)
        return None if value is None else Condition(self._place(field), value)

    def _bounds(self, path: str, role: Role, pointer: Type, paths: Mapping[str, Field]) -> list[Bound]:
        """One for each mode in which the pointer is followed."""
        partners = {key: name for key, name in role.partners.items() if key != "when"}
        terms: dict[str, Term] = {key: self._place(paths[name]) for key, name in partners.items() if name in paths}
        if isinstance(role, roles.KernelArguments) and role.kernel:
            return [Bound(path, pointer, paths[path].offset, terms)]
        if not isinstance(role, roles.Buffer | roles.Image | roles.List | roles.BorrowedList) or role.count is None:
            return []
        if isinstance(role.count, int):
            terms["count"] = role.count
        bound = Bound(path, pointer, paths[path].offset, terms)
        if not isinstance(role, roles.Buffer):
            return [replace(bound, is_written=isinstance(role, roles.List) and role.written)]
        if isinstance(role.unit, int):
            terms["unit"] = role.unit
        bound = replace(bound, is_written=isinstance(role, roles.Destination), side=role.side)
        modes = [Condition(self._place(paths[str(role.when)]), self._api.values[name]) for name in role.modes]
        return [replace(bound, mode=mode) for mode in modes] or [bound]

    def _nested(self, path: str, inner: Type, offset: int) -> Iterator[Bound]:
        if isinstance(inner, types.Struct):
            yield from (bound.within(path, offset) for bound in self[inner].bounds)
        elif isinstance(inner, types.FixedArray) and any(self._nested(path, inner.element, 0)):
            step = size_of(inner.element, self._api.pointer_size)
            for index in range(inner.length):
                yield from self._nested(f"{path}[{index}]", inner.element, offset + index * step)

    def _guarded(self, bounds: list[Bound], member: Field, record: Record) -> list[Bound]:
        """In a union, a pointer is in use only when the selector says so."""
        api = self._api
        if not bounds or not _is_in_union(api, record, member.name):
            return bounds
        facts = self._typer.library.facts_about(*api.names_of(record))
        selector = next((each for each in api.members(record) if each.name == facts.selector), None)
        value = api.values.get(facts.selects.get(member.name, ""))
        if selector is None or value is None:
            return [replace(bound, is_certain=False) for bound in bounds]
        return [replace(bound, member=Condition(self._place(selector), value)) for bound in bounds]

    def _place(self, field: Field) -> Place:
        return Place(field.offset, self._api.size_of(field.type))


def size_of(whole: Type, pointer_size: int) -> int:
    match whole:
        case types.Number() | types.Bytes() | types.Class():
            return whole.size
        case types.EitherHandle():
            return whole.usual.size
        case types.FixedArray():
            return whole.length * size_of(whole.element, pointer_size)
        case types.Alternatives():
            return 0
    return pointer_size


def _is_in_union(api: Api, record: Record, name: str) -> bool:
    for field in record.fields or ():
        inner = api.definition(field.type)
        if not field.name and isinstance(inner, Record) and any(m.name == name for m in api.members(inner)):
            return record.kind == "union" or _is_in_union(api, inner, name)
    return record.kind == "union"

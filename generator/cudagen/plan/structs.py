"""A struct's fields, and how much must lie behind each of its pointers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cudagen.model import Api, Field, Parameter, Record
from cudagen.plan import types
from cudagen.plan.fitting import Setting
from cudagen.plan.inference import Use, infer
from cudagen.plan.names import distinct
from cudagen.plan.regions import Region, Regions, is_checked
from cudagen.plan.rules import Owner
from cudagen.plan.shapes import is_integer
from cudagen.plan.typer import Typer
from cudagen.plan.types import Type
from cudagen.spec import roles
from cudagen.spec.expressions import counter_of
from cudagen.spec.roles import Role

_METHODS = ("getPtr", "from_bytes", "self", "_ptr")
RECORD_METHODS = (*_METHODS, "ptr", "from_ptr", "from_data", "from_buffer")


@dataclass(frozen=True)
class FieldSpan:
    """Where an integer or a pointer stands in a struct."""

    offset: int
    size: int

    def moved(self, distance: int) -> FieldSpan:
        return FieldSpan(self.offset + distance, self.size)


@dataclass(frozen=True)
class Condition:
    field: FieldSpan
    value: int


@dataclass(frozen=True)
class FieldRegion:
    """The region of a struct's pointer, whose names are that struct's fields."""

    struct: types.Struct
    path: str
    region: Region


@dataclass(frozen=True)
class Bound:
    """What must be checked of one pointer or counted array, which may be in a nested struct."""

    path: str
    type: Type
    offset: int
    region: FieldRegion | None  # None for a kernel's arguments
    partners: dict[str, FieldSpan]  # by the role's key: "kernel", "sizes"
    struct_offset: int = 0  # where the struct of its region begins
    member: Condition | None = None  # in a union: that the pointer's member is the one in use
    is_certain: bool = True  # false in a union with no selector
    has_written_elements: bool = False  # of a list of addresses

    def within(self, path: str, offset: int) -> Bound:
        return replace(
            self,
            path=f"{path}.{self.path}",
            offset=self.offset + offset,
            struct_offset=self.struct_offset + offset,
            partners={key: span.moved(offset) for key, span in self.partners.items()},
            member=Condition(self.member.field.moved(offset), self.member.value) if self.member else None,
        )


@dataclass(frozen=True)
class Counter:
    """The field that is set when a list or a part of an array is assigned."""

    field: FieldSpan
    surplus: int  # over the length


@dataclass(frozen=True)
class PlannedField:
    name: str  # in Python
    use: Use
    member: Field
    counter: Counter | None
    partner_offset: int | None  # that of a callback's user data, or of the user data's callback


@dataclass(frozen=True)
class Layout:
    fields: tuple[PlannedField, ...]
    bounds: tuple[Bound, ...]
    version: Condition | None  # what its version field must hold


class Layouts:
    def __init__(self, typer: Typer, regions: Regions) -> None:
        self._typer, self._api, self._regions = typer, typer.api, regions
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

    def callbacks_in(self, whole: Type) -> list[roles.Callback]:
        structs = (each for each in self.held_in(whole) if isinstance(each, types.Struct))
        held = (field.use.role for each in structs for field in self[each].fields)
        return [role for role in held if isinstance(role, roles.Callback)]

    def _plan(self, struct: types.Struct) -> Layout:
        record = struct.record
        api, members, paths = self._api, self._api.members(record), self._api.paths_in(record)
        setting = Setting(
            self._typer, self._regions, {path: field.type for path, field in paths.items()}, is_struct=True
        )
        entries = self._typer.library.structs.of(*api.names_of(record))
        owner = Owner(record.name, [Parameter(m.name, m.type, m.doc) for m in members], is_struct=True)
        uses = infer(setting, owner, entries)
        pairs = {use.name: use.role.data for use in uses if isinstance(use.role, roles.Callback) and use.role.data}
        partners: dict[str, str] = {**pairs, **{data: callback for callback, data in pairs.items()}}

        fields, bounds = [], []
        wanted = (self._typer.names.field(member.name) for member in members)
        names = distinct(wanted, RECORD_METHODS if struct.uses_numpy else _METHODS)
        for name, use, member in zip(names, uses, members, strict=True):
            own = self._bounds(struct, member.name, use.role, use.type, use.region, paths)
            partner_offset = paths[partners[use.name]].offset if use.name in partners else None
            fields.append(PlannedField(name, use, member, self._counter(use, paths), partner_offset))
            found = [*own, *self._nested(member.name, use.type, member.offset)]
            bounds += self._guarded(found, member, record)
        for path, entry in entries.items():
            if "." not in path or path not in paths:
                continue
            if problem := setting.problem(entry.role, paths[path].type):
                if not self._typer.library.source.many_versions:
                    raise entry.place.error(problem)
            else:
                pointer = self._typer.of_role(entry.role, paths[path].type)
                region = self._regions.of(entry.role, paths[path].type, setting.members)
                bounds += self._bounds(struct, path, entry.role, pointer, region, paths)
        return Layout(tuple(fields), tuple(bounds), self._version(record, paths))

    def _version(self, record: Record, paths: Mapping[str, Field]) -> Condition | None:
        library, names = self._typer.library, self._api.names_of(record)
        field = paths.get(library.style.version_field or "")
        if field is None or not is_integer(self._api, field.type):
            return None
        constants = [library.facts_about(*names).version, *(name.removesuffix(library.style.suffix) for name in names)]
        value = next((self._api.values[name] for name in constants if name in self._api.values), None)
        return None if value is None else Condition(self._span(field), value)

    def _bounds(
        self,
        struct: types.Struct,
        path: str,
        role: Role,
        pointer: Type,
        region: Region | None,
        paths: Mapping[str, Field],
    ) -> list[Bound]:
        """None if there is nothing to check."""
        partners = {key: self._span(paths[name]) for key, name in role.partners.items() if name in paths}
        if isinstance(role, roles.KernelArguments) and role.kernel:
            return [Bound(path, pointer, paths[path].offset, None, partners)]
        if region is None or not is_checked(role, region):
            return []
        bound = Bound(path, pointer, paths[path].offset, FieldRegion(struct, path, region), partners)
        return [replace(bound, has_written_elements=isinstance(role, roles.List) and role.written)]

    def _counter(self, use: Use, paths: Mapping[str, Field]) -> Counter | None:
        is_partial = isinstance(use.role, roles.PartlyFilled) and not use.role.whole
        counted = counter_of(use.region.size) if use.region else None
        if counted is None or not (is_partial or isinstance(use.type, types.PointerToMany)):
            return None
        return Counter(self._span(paths[counted[0]]), counted[1])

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
        return [replace(bound, member=Condition(self._span(selector), value)) for bound in bounds]

    def _span(self, field: Field) -> FieldSpan:
        return FieldSpan(field.offset, self._api.size_of(field.type))


def size_of(whole: Type, pointer_size: int) -> int:
    match whole:
        case types.Number() | types.Bytes() | types.Class():
            return whole.size
        case types.EitherHandle() | types.EitherNumber():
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

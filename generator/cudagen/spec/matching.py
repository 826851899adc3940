"""Which of the names in a library's TOML its headers lack."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass
from fnmatch import filter as matching

from cudagen.errors import CudagenError, did_you_mean
from cudagen.model import Api, declaration
from cudagen.spec.decode import Place
from cudagen.spec.library import RESULT, Entries, Library


@dataclass(frozen=True)
class Unmatched:
    place: Place
    lack: str  # "the headers have no function"
    name: str
    valid: Collection[str]

    def __str__(self) -> str:
        return f"{self.lack} {self.name!r}"

    def error(self) -> CudagenError:
        return self.place.error(f"{self}.{did_you_mean(self.name, self.valid)}")


def unmatched(library: Library, apis: Sequence[Api]) -> Iterator[Unmatched]:
    """The names that none of these models has."""
    known, place, style = _Known(apis), library.place, library.style
    for key in ("describe", "log", "destroy"):
        yield from known.lacks("function", [getattr(style, key)], place / "python" / key)
    if style.last_error:
        yield from known.lacks("function", astuple(style.last_error), place / "python" / "last_error")
    yield from known.lacks("function", style.keep_gil, place / "python" / "keep_gil")
    yield from known.lacks("function", style.calls_back, place / "python" / "calls_back")
    yield from known.lacks("function", [library.source.tells_version], place / "library" / "tells_version")
    if style.driver_log:
        yield from known.lacks("constant", style.driver_log.statuses, place / "python" / "driver_log")
    yield from _work(library, known)
    lent = {name for lender in library.lenders for name in lender.helpers}
    for name, helper in library.helpers.items():
        yield from known.lacks("constant", () if name in lent else helper.cases, place / "expressions" / name)
        yield from known.lacks("function", helper.calls, place / "expressions" / name)
    for notes in library.notes:
        yield from known.lacks("function", notes.functions, notes.place)
    yield from known.lacks("name", style.renames, place / "python" / "renames")
    yield from known.lacks("field", [*style.fields, style.version_field], place / "python" / "fields")
    yield from known.lacks("type", style.dtype_getters.values(), place / "python" / "dtype_getters")
    passed = [status for statuses in style.checkers.values() for status in statuses]
    yield from known.lacks("constant", passed, place / "python" / "checkers")
    for key in ("too_small", "in_progress", "no_library", "no_function"):
        yield from known.lacks("constant", [getattr(style, key)], place / "python" / key)
    yield from known.lacks("constant", style.unsigned_constants, place / "python" / "unsigned_constants")
    yield from known.lacks("parameter", style.keywords, place / "python" / "keywords")
    if style.status not in library.enums:
        yield from known.lacks("type", [style.status], place / "python" / "status")
    yield from known.lacks("constant", [style.success], place / "python" / "success")
    yield from known.lacks("type", library.types, place / "types")
    for name, facts in library.types.items():
        fields = known.fields.get(name, ())
        for field in filter(None, (facts.selector, *facts.selects)):
            if field not in fields:
                yield Unmatched(place / "types" / name, f"{name} has no field", field, fields)
        yield from known.lacks("constant", facts.selects.values(), place / "types" / name / "selects")
        yield from known.lacks("function", [*facts.destroyers, *(facts.made_by or ())], place / "types" / name)
        yield from known.lacks("initialiser", [facts.starts_as], place / "types" / name / "starts_as")
        yield from known.lacks("constant", [facts.version, *facts.members.values()], place / "types" / name)
    for name, enum in library.enums.items():
        yield from known.lacks("type", [enum.type or name], place / "enums" / name)
        yield from known.lacks("constant", [*enum.macros, *enum.members.values()], place / "enums" / name / "macros")
    yield from known.lacks("declaration", library.conventions, place / "conventions")
    yield from known.lacks("constant", library.choices, place / "choices")
    yield from known.lacks("constant", [choice.count for choice in library.choices.values()], place / "choices")
    aliased = {alias: known.parameters[name] for alias, name in style.aliases.items() if name in known.parameters}
    yield from _entries(library.functions, known.parameters | aliased, "function", "parameter")
    yield from _entries(library.structs, known.fields, "struct", "field")
    yield from _lifetimes(library, known)
    yield from _allocations(library, known)
    for name, alternatives in library.questions.items():
        for question in alternatives:
            yield from known.lacks("function", question.calls, place / "questions" / name)


class _Known:
    def __init__(self, apis: Sequence[Api]) -> None:
        self.parameters: dict[str, set[str]] = {}  # by function
        self.fields: dict[str, set[str]] = {}  # by each name of a struct
        self._apis = apis
        declarations = set()
        for api in apis:
            for function in api.functions:
                parameters = function.named_parameters
                self.parameters.setdefault(function.name, {RESULT}).update(p.name for p in parameters)
                declarations |= {declaration(p.type, p.name) for p in parameters}
            for record in api.records:
                declarations |= {declaration(field.type, field.name) for field in api.members(record)}
                for name in api.names_of(record):
                    self.fields.setdefault(name, set()).update(api.paths_in(record))
        definitions = {name for api in apis for name in api.definitions}
        self._names: dict[str, Collection[str]] = {
            "function": self.parameters.keys(),
            "name": self.parameters.keys() | definitions,
            "field": set().union(*self.fields.values()),
            "parameter": set().union(*self.parameters.values()),
            "declaration": declarations,
            "type": definitions | {name.rpartition(" ")[2] for name in definitions},
            "initialiser": {name for api in apis for name in api.initialisers},
            "constant": {name for api in apis for name in api.values},
        }

    def members_of(self, function: str) -> set[str]:
        """Its parameters, and their fields."""
        found = ((api, api.functions_by_name[function]) for api in self._apis if function in api.functions_by_name)
        return {path for api, each in found for path in api.paths_among(each.named_parameters)}

    def lacks(self, kind: str, names: Collection[str | None], place: Place) -> Iterator[Unmatched]:
        valid = self._names[kind]
        for name in filter(None, names):
            if name not in valid and (kind == "declaration" or not matching(valid, name)):
                yield Unmatched(place, f"the headers have no {kind}", name, valid)


def _entries(entries: Entries, members: dict[str, set[str]], owner_kind: str, kind: str) -> Iterator[Unmatched]:
    """An entry may pair several owners with several members. Each of them must match, but not each pair."""
    for entry in entries.every:
        owners = []
        for glob in entry.owners:
            found = [glob] if glob in members else matching(members, glob)
            if not found:
                yield Unmatched(entry.place, f"the headers have no {owner_kind}", glob, members.keys())
            elif not any(members[owner].intersection(entry.members) for owner in found):
                yield Unmatched(entry.place, f"{glob} has no {kind}", entry.members[0], members[found[0]])
            else:
                owners += found
        present = {member for owner in owners for member in members[owner]}
        for member in entry.members:
            if owners and member not in present:
                yield Unmatched(entry.place, f"{' '.join(entry.owners)} has no {kind}", member, present)


def _work(library: Library, known: _Known) -> Iterator[Unmatched]:
    """Of the functions that a glob matches, one must have the parameters."""
    for globs, work in library.work.items():
        yield from known.lacks("function", globs.split(), library.place / "work")
        for glob in globs.split():
            members = {path for name in matching(known.parameters, glob) for path in known.members_of(name)}
            for name in work.on:
                if matching(known.parameters, glob) and name not in members:
                    yield Unmatched(library.place / "work" / globs, f"{glob} has no parameter", name, members)


def _lifetimes(library: Library, known: _Known) -> Iterator[Unmatched]:
    for family, lifetime in library.lifetimes.items():
        place = library.place / "lifetimes" / family
        yield from known.lacks("function", [*lifetime.keep, *lifetime.release], place)
        for function, handle in (*lifetime.keep.items(), *lifetime.release.items()):
            if handle not in known.parameters.get(function, [handle]):
                yield Unmatched(place, f"{function} has no parameter", handle, known.parameters[function])
        present = {name for function in lifetime.keep for name in known.parameters.get(function, ())}
        for name in filter(None, (lifetime.when, lifetime.within, *lifetime.only)):
            if present and name not in present:
                yield Unmatched(place, f"{' '.join(lifetime.keep)} has no parameter", name, present)


def _allocations(library: Library, known: _Known) -> Iterator[Unmatched]:
    for kind, allocation in library.allocations.items():
        place = library.place / "allocations" / kind
        yield from known.lacks("function", [*allocation.made_by, *allocation.freed_by], place)
        for function, path in (*allocation.made_by.items(), *allocation.freed_by.items()):
            if function in known.parameters and path not in (members := {RESULT, *known.members_of(function)}):
                yield Unmatched(place, f"{function} has no parameter", path, members)
        present = {name for function in allocation.made_by for name in known.parameters.get(function, ())}
        if present and allocation.size and allocation.size not in present:
            yield Unmatched(place, f"{' '.join(allocation.made_by)} has no parameter", allocation.size, present)

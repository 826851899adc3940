"""Read a library's TOML, by name if it is one of ours and else by path, and refuse what is wrong in it."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from cudagen.errors import CudagenError, did_you_mean
from cudagen.files import digest, file_digest, read_toml
from cudagen.spec.decode import Place, decode
from cudagen.spec.expressions import Expression, Helper, HelperCall, Number
from cudagen.spec.groups import GROUPS
from cudagen.spec.helpers import check_calls, lendable, read_helpers
from cudagen.spec.library import FOLDER, RESULT, Entries, Entry, Library, Notes, with_major
from cudagen.spec.references import is_path, split_version
from cudagen.spec.roles import Position, Role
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

_TAKEN_NAMES = (*GROUPS, "utils")
_HEADER = re.compile(r'[^<>"\n\r\0]+')
_DEFINE = re.compile(r"[A-Za-z_]\w*(=[^\n\r]*(?<!\\))?", re.ASCII)
_T = TypeVar("_T")


@dataclass(frozen=True)
class _File:
    """Its tables. Those whose keys may hold several names are taken apart afterwards."""

    library: Source
    python: Style = field(default_factory=Style)
    types: dict[str, TypeFacts] = field(default_factory=dict)
    enums: dict[str, MacroEnum] = field(default_factory=dict)
    expressions: dict[str, str | int | dict] = field(default_factory=dict)  # type: ignore[type-arg]
    notes: dict[str, dict[str, str | int | tuple[str, ...]]] = field(default_factory=dict)
    conventions: dict[str, str | dict | list] = field(default_factory=dict)  # type: ignore[type-arg]
    functions: dict[str, dict[str, Role]] = field(default_factory=dict)
    structs: dict[str, dict[str, Role]] = field(default_factory=dict)
    choices: dict[str, str | Choice] = field(default_factory=dict)
    lifetimes: dict[str, Lifetime] = field(default_factory=dict)
    allocations: dict[str, Allocation] = field(default_factory=dict)
    questions: dict[str, Question | tuple[Question, ...]] = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)
    work: dict[str, Work] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)
    capsules: Capsules | None = None


def library_names() -> list[str]:
    """Those that come with cudagen."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_library(reference: str | Path) -> Library:
    """By its name or its path, and perhaps with a version: "nccl==2.28.9"."""
    named, version = split_version(str(reference))
    library = _load(_path_of(named, Path.cwd()), ())
    if version and not library.source.wheel:
        advice = "Its version is the toolkit's." if library.source.components else "That takes `wheel` in its TOML."
        raise CudagenError(f"{library.name} has no releases of its own, so =={version} cannot apply. {advice}")
    return library.at(version)


def _path_of(reference: str, folder: Path) -> Path:
    if is_path(reference):
        path = (folder / reference).parent.resolve() / Path(reference).name
        if not path.is_file():
            raise CudagenError(f"There is no file {folder / reference}.")
        return path
    if reference not in library_names():
        raise CudagenError(
            f"There is no library named {reference!r}.{did_you_mean(reference, library_names())} "
            f"Choose from {', '.join(library_names())}, or give the path of a .toml file."
        )
    return FOLDER / f"{reference}.toml"


def _load(path: Path, borrowers: tuple[Path, ...]) -> Library:
    name, content_digest = path.stem, file_digest(path)
    file = _read(path, content_digest)
    if not _is_name(name) or name.startswith("_") or name in _TAKEN_NAMES:
        raise CudagenError(
            f"{path}: the module is named after this file, and {name!r} cannot be a module's name. Rename the file."
        )
    lenders = tuple({each.path: each for each in _lenders(file.library, path, borrowers)}.values())
    return _library(path, content_digest, lenders)


@cache
def _library(path: Path, content_digest: str, lenders: tuple[Library, ...]) -> Library:
    name, place, file = path.stem, Place(path), _read(path, content_digest)
    if file.library.part_of and (file.python.error or not (lenders[0].style.status and lenders[0].style.raises)):
        raise (place / "library" / "part_of").error(
            "the library that is named here must set `status` and `raises` in [python]. Both libraries raise "
            "its exception, so this one cannot set `error`."
        )
    lent = {name: each for lender in lenders for name, each in lendable(lender.helpers).items()}
    notes = tuple(_notes(functions, table, place / "notes" / functions) for functions, table in file.notes.items())
    helpers = read_helpers(
        file.expressions, lent, (name for each in notes for name in each.values), place / "expressions"
    )
    for each in notes:
        check_calls((value for values in each.values.values() for value in values), helpers, each.place)
    for type_name, facts in file.types.items():
        for key in ("stream", "device", "is_busy"):
            if helper := getattr(facts, key):
                check_calls([HelperCall(helper, (Number(0),))], helpers, place / "types" / type_name / key)
    if bool(file.python.in_progress) != any(facts.is_busy for facts in file.types.values()):
        raise place.error("`in_progress` in [python] and `is_busy` in [types] need each other.")
    if len({work.does for work in file.work.values()} & {"begin_group", "end_group"}) == 1:
        raise (place / "work").error("'begin_group' and 'end_group' need each other.")
    return Library(
        name=name,
        path=path,
        digest=digest(content_digest, *(lender.digest for lender in lenders)),
        source=file.library,
        style=file.python,
        lenders=lenders,
        types=_by_name(file.types, place / "types"),
        enums=file.enums,
        conventions=_conventions(file.conventions, helpers, place / "conventions"),
        helpers=helpers,
        notes=notes,
        functions=_entries(file.functions, "parameter", helpers, place / "functions"),
        structs=_entries(file.structs, "field", helpers, place / "structs"),
        choices={
            name: Choice(choice) if isinstance(choice, str) else choice
            for name, choice in _by_name(file.choices, place / "choices").items()
        },
        lifetimes=file.lifetimes,
        allocations={kind: _allocation(each, place / "allocations" / kind) for kind, each in file.allocations.items()},
        questions={
            decode(QuestionName, name, place / "questions"): each if isinstance(each, tuple) else (each,)
            for name, each in file.questions.items()
        },
        symbols=file.symbols,
        work=file.work,
        replaced=file.replaced,
        capsules=file.capsules,
    )


@cache
def _read(path: Path, content_digest: str) -> _File:
    file: _File = decode(_File, read_toml(path), Place(path))
    _check_source(file.library, Place(path) / "library")
    _check_python_names(file, Place(path))
    return file


def _lenders(source: Source, path: Path, borrowers: tuple[Path, ...]) -> Iterator[Library]:
    for reference in filter(None, (source.part_of, *source.shares_types_with)):
        place = Place(path) / "library" / ("part_of" if reference == source.part_of else "shares_types_with")
        try:
            lender_path = _path_of(reference, path.parent)
        except CudagenError as error:
            raise place.error(str(error)) from None
        if lender_path in (path, *borrowers):
            raise place.error(f"{reference} leads back to this library, and libraries cannot share types in a circle.")
        lender = _load(lender_path, (*borrowers, path))
        yield from (lender, *lender.lenders)


def _check_source(source: Source, place: Place) -> None:
    if not source.headers:
        raise (place / "headers").error("name at least one header.")
    for key in ("headers", "optional_headers", "interop_headers", "interop_needs"):
        for header in getattr(source, key):
            if not _HEADER.fullmatch(header):
                raise (place / key).error(f"{header!r} cannot stand in an #include.")
    for key, defines in (("defines", source.defines), ("older_define", filter(None, [source.older_define]))):
        for define in defines:
            if not _DEFINE.fullmatch(define):
                raise (place / key).error(f"write NAME or NAME=value on one line, not {define!r}.")
    if not source.soname or "/" in source.soname:
        raise (place / "soname").error("give a file's name, such as libpaint.so.1, and its folder in library_dirs.")
    if source.windows and not re.fullmatch(r"(?i)[^/\\]+\.dll", source.windows.dll):
        raise (place / "windows" / "dll").error("give a file's name, such as paint.dll.")
    for name in source.needs:
        if name not in library_names():
            raise (place / "needs").unknown("library", name, library_names())
    try:
        Version(source.version)
    except InvalidVersion:
        raise (place / "version").error(f"{source.version!r} is not a version such as 1.2.") from None
    try:
        Requirement(with_major(source.wheel or "none", 0))
    except InvalidRequirement:
        raise (place / "wheel").error(f"{source.wheel!r} is not a requirement such as paint==1.2.") from None


def _check_python_names(file: _File, place: Place) -> None:
    style = file.python
    names = {
        place / "python" / "error": [style.error or "Error"],
        place / "python" / "aliases": list(style.aliases),
        place / "python" / "keywords": list(style.keywords.values()),
        place / "python" / "renames": list(style.renames.values()),
        place / "python" / "fields": list(style.fields.values()),
        place / "python" / "checkers": list(style.checkers),
        place / "python" / "dtype_getters": list(style.dtype_getters),
        place / "types": [name for facts in file.types.values() for name in facts.members],
        place / "enums" / "members": [name for enum in file.enums.values() for name in enum.members],
        place / "enums": list(file.enums),
        place / "symbols": list(file.symbols),
        place / "lifetimes": list(file.lifetimes),
    }
    for where, listed in names.items():
        for name in listed:
            if not _is_name(name):
                raise where.error(f"{name!r} cannot be a name in Python.")


def _is_name(text: str) -> bool:
    return text.isidentifier() and text.isascii() and not keyword.iskeyword(text)


def _by_name(table: dict[str, _T], place: Place) -> dict[str, _T]:
    """A key may hold several names, with spaces between."""
    entries: dict[str, _T] = {}
    for names, entry in table.items():
        for name in names.split():
            if name in entries:
                raise place.error(f"{name} has two entries.")
            entries[name] = entry
    return entries


def _allocation(entry: Allocation, place: Place) -> Allocation:
    return Allocation(
        _by_name(entry.made_by, place / "made_by"), _by_name(entry.freed_by, place / "freed_by"), entry.size
    )


def _notes(functions: str, table: dict[str, str | int | tuple[str, ...]], place: Place) -> Notes:
    if "on" not in table:
        raise place.error("the key 'on' is missing.")
    if () in table.values():
        raise place.error("a note needs an expression, and has an empty list.")
    values = {
        name: tuple(decode(Expression, each, place / name) for each in (value if isinstance(value, tuple) else [value]))
        for name, value in table.items()
        if name != "on"
    }
    return Notes(tuple(functions.split()), decode(str, table["on"], place / "on"), values, place)


def _check_role(role: Role, helpers: dict[str, Helper], place: Place) -> None:
    for each in (role, *role.parts):
        check_calls(each.expressions.values(), helpers, place)


def _conventions(table: dict[str, Any], helpers: dict[str, Helper], place: Place) -> dict[str, tuple[Role, ...]]:
    conventions: dict[str, tuple[Role, ...]] = {}
    for declarations, value in table.items():
        alternatives = value if isinstance(value, list) else [value]
        roles = tuple(decode(Role, each, place / declarations) for each in alternatives)
        for role in roles:
            _check_role(role, helpers, place / declarations)
        for declaration in map(str.strip, declarations.split(",")):
            if declaration in conventions:
                raise place.error(f"{declaration} has two entries.")
            conventions[declaration] = roles
    return conventions


def _entries(
    table: dict[str, dict[str, Role]], position: Position, helpers: dict[str, Helper], place: Place
) -> Entries:
    entries, seen = [], set()
    for owners, roles in table.items():
        for members, role in roles.items():
            entry = Entry(tuple(owners.split()), tuple(members.split()), role, place / owners / members)
            _check_role(role, helpers, entry.place)
            for member in entry.members:
                stands_on = "result" if member == RESULT else position
                if stands_on not in role.positions:
                    raise entry.place.error(f"the role {role.word!r} is not for a {stands_on}.")
                for owner in entry.owners:
                    if (owner, member) in seen:
                        raise entry.place.error(f"{owner}.{member} has two entries.")
                    seen.add((owner, member))
            entries.append(entry)
    return Entries(tuple(entries))

"""One library's module: its wrappers, the types that they need, and all that it exports."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from cudagen.errors import did_you_mean
from cudagen.model import Api, Enum, Function, Omission, Record, Typedef, Variable, declaration
from cudagen.plan import types
from cudagen.plan.belongings import has_belongings
from cudagen.plan.elements import ELEMENTS, elements_in
from cudagen.plan.fitting import unknown_type
from cudagen.plan.inference import Use
from cudagen.plan.names import BUILT_IN, Names
from cudagen.plan.regions import Regions
from cudagen.plan.shapes import is_enum, is_opaque
from cudagen.plan.status import Status
from cudagen.plan.structs import Layouts
from cudagen.plan.typer import Typer, has_class
from cudagen.plan.types import Type
from cudagen.plan.wrappers import Wrapper, Wrapping, called_by_symbol, why_unwrappable
from cudagen.spec import Library, roles
from cudagen.spec.tables import LastError, Question, QuestionName


@dataclass(frozen=True)
class Module:
    library: Library
    api: Api
    names: Names
    wrappers: list[Wrapper]
    collected: list[Type]  # every type that it uses
    layouts: Layouts
    regions: Regions
    exports: dict[str, types.Class]
    constants: dict[str, int | float | str]  # by C name
    variables: dict[str, tuple[Variable, Type]]  # by their names in Python
    dtypes: dict[str, types.Struct]
    dtype_getters: dict[str, types.Alternatives]
    errors: dict[str, int]  # the subclass for each status
    aliases: dict[str, str]  # second names, for all but functions
    status: Status | None
    raises: bool
    questions: dict[QuestionName, tuple[Question, Library]]  # each with the library that it is put to
    functions: list[Function]  # all that the module calls
    called_inline: dict[str, Function]  # those that its inline functions call, by the name that they use
    omissions: list[Omission]
    has_comments: bool = True

    @property
    def name(self) -> str:
        return self.library.name

    def comment(self, text: str) -> str:
        """A comment of the headers, as the package may have it. The rules have read it either way."""
        return text if self.has_comments else ""

    @cached_property
    def has_belongings(self) -> bool:
        return has_belongings(self.library)

    @cached_property
    def checked_belongings(self) -> set[str]:
        """The names of the arrays that some call checks of a handle that keeps them."""
        stated = (role for entry in self.library.functions.every for role in (entry.role, *entry.role.parts))
        return {role.kept_as for role in stated if isinstance(role, roles.Buffer) and role.kept_as and not role.kept_by}

    @cached_property
    def note_numbers(self) -> dict[str, int]:
        """What the runtime files each under, since a call may recall a dozen."""
        names = (name for name, helper in self.library.helpers.items() if helper.is_note)
        return {name: number for number, name in enumerate(names)}

    @property
    def not_yet(self) -> list[int]:
        """The statuses that say that work is not done yet, which is no failure."""
        stated = (entry.role for entry in self.library.functions.every)
        names = {role.not_yet for role in stated if isinstance(role, roles.Ready)}
        return sorted(self.api.values[name] for name in names if name in self.api.values)

    @property
    def logged_statuses(self) -> list[int]:
        """Those that the driver's log may explain, whatever the driver has returned."""
        log = self.library.style.driver_log
        return [self.api.values[name] for name in (log.statuses if log else ()) if name in self.api.values]

    @property
    def status_names(self) -> dict[str, int]:
        """As C has them, where Python's are shorter."""
        enum = self.api.definition(self.status.ctype) if self.status else None
        if not (self.status and isinstance(enum, Enum) and isinstance(self.status.code, types.Enumeration)):
            return {}
        in_python = {member.name for member in self.status.code.members[: len(enum.members)]}
        return {member.name: member.value for member in enum.members if member.name not in in_python}

    @property
    def error_name(self) -> str | None:
        return self.library.error_name if self.raises and self.status else None

    @property
    def last_error(self) -> LastError | None:
        """With the functions' symbols in place of their names."""
        named, functions = self.library.style.last_error, self.api.functions_by_name
        if named is None or named.peek not in functions or named.clear not in functions:
            return None
        return LastError(str(functions[named.peek].symbol), str(functions[named.clear].symbol))

    def use_of_last_error(self, name: str) -> Literal["sets", "peeks", "clears"] | None:
        named, function = self.library.style.last_error, self.api.functions_by_name.get(name)
        if not (named and self.last_error and self.status and function):
            return None
        if name in (named.peek, named.clear):
            return "peeks" if name == named.peek else "clears"
        return "sets" if self.status.is_returned_by(self.api, function) else None

    @property
    def checkers(self) -> dict[str, tuple[int, ...]]:
        """The statuses that each lets pass."""
        if not (self.status and self.raises):
            return {}
        values, checkers = self.api.values, self.library.style.checkers
        return {
            name: (self.status.success, *(values[s] for s in also if s in values)) for name, also in checkers.items()
        }

    @property
    def statuses_if_missing(self) -> dict[str, tuple[str, int]]:
        """The exception and the status for a "library" or a "function" that is not found."""
        style, classes = self.library.style, {status: name for name, status in self.errors.items()}
        named = {"library": style.no_library, "function": style.no_function}
        statuses = {what: self.api.values[name] for what, name in named.items() if name in self.api.values}
        if self.error_name is None:
            return {}
        return {what: (classes.get(status, self.error_name), status) for what, status in statuses.items()}

    @property
    def unsigned_constants(self) -> list[str]:
        """By their names in Python, second names too."""
        names = [self.names[name] for name in self.library.style.unsigned_constants if name in self.constants]
        return names + [alias for alias, target in self.aliases.items() if target in names]

    @property
    def named_constants(self) -> dict[str, int | float | str]:
        return {self.names[name]: value for name, value in self.constants.items()}

    @property
    def classes(self) -> list[types.Class]:
        """Those that this module defines."""
        return [cls for name, cls in self.exports.items() if cls.home == f"{self.name}.{name}"]

    @property
    def borrowed(self) -> set[str]:
        """The homes of the classes that other modules define."""
        return {cls.home for cls in self.exports.values() if not cls.home.startswith(f"{self.name}.")}

    @property
    def uses(self) -> Iterator[tuple[str, Use]]:
        """Each parameter and field, with its owner's name."""
        for wrapper in self.wrappers:
            yield from ((wrapper.function.name, use) for use in wrapper.parameters)
        for cls in self.classes:
            if isinstance(cls, types.Struct):
                yield from ((cls.name, field.use) for field in self.layouts[cls].fields)

    @property
    def raw(self) -> list[tuple[str, Use]]:
        return [(owner, use) for owner, use in self.uses if isinstance(use.role, roles.Raw)]

    def left_out(self, kind: Literal["function", "header"]) -> list[Omission]:
        return [omission for omission in self.omissions if omission.kind == kind]

    @property
    def lacking_headers(self) -> list[str]:
        source = self.library.source
        return [each for each in source.optional_headers + source.interop_headers if each not in self.api.headers]

    @property
    def public_names(self) -> list[str]:
        names = {*(wrapper.name for wrapper in self.wrappers), *self.exports, *BUILT_IN}
        names |= {*self.named_constants, *self.dtypes, *self.errors, *self.aliases, *self.checkers, *self.dtype_getters}
        names |= {*self.variables, *filter(None, [self.error_name])}
        return sorted(name for name in names if not name.startswith("_"))

    @property
    def starred_names(self) -> list[str]:
        """What `import *` gives. To read an exported variable, the library must be loaded."""
        exported = {name for name, (variable, _) in self.variables.items() if variable.symbol}
        return [name for name in self.public_names if name not in exported]


def offered_names(typer: Typer) -> set[str]:
    """All that --only can match."""
    names = typer.names
    offered = {*typer.library.style.aliases, *typer.library.style.dtype_getters}
    offered |= {names[name] for name in (*names.constants, *(each.name for each in typer.api.variables))}
    for function in typer.api.functions:
        offered |= {function.name, names[function.name]}
    for _, name, cls in typer.named_types():
        offered |= _names_for(name, cls) if cls else set()
    return offered


def _names_for(name: str, cls: Type) -> set[str]:
    return {name, *(member.name for member in cls.members)} if isinstance(cls, types.Enumeration) else {name}


def plan_module(typer: Typer, only: Sequence[str], lent: Container[str]) -> Module:
    """`only` are globs, and none means everything. `lent` are the homes of classes that other modules borrow."""
    api, library, names, wrapping = typer.api, typer.library, typer.names, Wrapping(typer)
    _check_choices(typer)
    _check_style(typer)
    _check_expressions(typer, wrapping.regions)

    def is_wanted(*spellings: str) -> bool:
        return not only or any(fnmatchcase(spelling, glob) for spelling in spellings for glob in only)

    wanted = [(names[each.name], each) for each in api.functions if is_wanted(names[each.name], each.name)]
    for alias, name in library.style.aliases.items():
        if name in api.functions_by_name and is_wanted(alias):
            wanted.append((alias, api.functions_by_name[name]))
    wrappers, omissions = [], []
    for name, function in wanted:
        if reason := why_unwrappable(typer, function):
            omissions.append(Omission(function.name, reason, function.location, "function"))
        else:
            wrappers.append(wrapping.wrap(function, name))

    variables = {}
    for variable in (each for each in api.variables if is_wanted(names[each.name])):
        if api.size_of(variable.type) and not is_opaque(api, variable.type):
            variables[names[variable.name]] = variable, typer.value(variable.type)
        else:
            omissions.append(Omission(variable.name, "a variable whose size or content is unknown", variable.location))

    named = list(typer.named_types())
    roots = [use.type for wrapper in wrappers for use in filter(None, (*wrapper.parameters, wrapper.result))]
    roots += [struct for wrapper in wrappers for _, struct in wrapper.versions]
    dtype_getters = {name: choices for name, choices in _dtype_getters(typer) if is_wanted(name)}
    roots += [*dtype_getters.values(), *(each for _, each in variables.values())]
    if wrapping.status:
        roots += filter(None, (wrapping.status.code, wrapping.status.struct))
    for c_name, name, cls in named:
        if cls and (cls.home in lent or (is_wanted(*_names_for(name, cls)) and not _is_foreign(api, c_name))):
            roots.append(cls)
    collected = _collect(roots, wrapping.layouts)
    exports = {each.name: each for each in collected if isinstance(each, types.Class) and has_class(each)}
    exports |= {name: cls for _, name, cls in named if cls and cls in collected}

    questions = _questions(typer)
    symbols = (symbol for wrapper in wrappers for symbol in wrapper.function.calls)
    called_inline = {symbol: callee for symbol in symbols if (callee := called_by_symbol(typer, symbol))}
    needed = _needed(
        wrappers, wrapping.status if typer.raises else None, (question for question, _ in questions.values())
    )
    needed |= {function.name for function in called_inline.values()}
    needed |= {name for helper in library.helpers.values() for name in helper.calls}
    constants = {name: value for name, value in names.constants.items() if is_wanted(names[name])}
    records = {name: cls for name, cls in exports.items() if isinstance(cls, types.Struct) and cls.uses_numpy}
    dtypes = {names.dtype(name): cls for name, cls in records.items()}
    errors = _errors(typer, wrapping.status)
    return Module(
        library=library,
        api=api,
        names=names,
        wrappers=wrappers,
        collected=list(collected),
        layouts=wrapping.layouts,
        regions=wrapping.regions,
        exports=exports,
        constants=constants,
        variables=variables,
        dtypes=dtypes,
        dtype_getters=dtype_getters,
        errors=errors,
        aliases=_aliases(typer, {*exports, *(names[name] for name in constants), *dtypes, *errors}, is_whole=not only),
        status=wrapping.status,
        raises=typer.raises,
        questions=questions,
        functions=[function for function in api.functions if function.name in needed],
        called_inline=called_inline,
        omissions=[
            *omissions,
            *_unused(api.omissions, library),
            *_classless(typer, (name for name, _, cls in named if not cls)),
        ],
    )


def _unused(omissions: Iterable[Omission], library: Library) -> list[Omission]:
    initialisers = {facts.starts_as for facts in library.types.values()}
    return [each for each in omissions if each.name not in initialisers]


def _dtype_getters(typer: Typer) -> Iterator[tuple[str, types.Alternatives]]:
    for name, enum in typer.library.style.dtype_getters.items():
        if keys := typer.api.named(enum):
            if not is_enum(typer.api, keys):
                raise (typer.library.place / "python" / "dtype_getters" / name).error(f"{enum} is not an enum.")
            yield name, typer.alternatives(keys, as_words=False)


def _errors(typer: Typer, status: Status | None) -> dict[str, int]:
    if not (typer.raises and typer.library.style.error_per_status and status):
        return {}
    if not isinstance(status.code, types.Enumeration):
        raise (typer.library.place / "python" / "error_per_status").error("this key needs a `status` that is an enum.")
    first_names = {member.value: member.name for member in reversed(status.code.members)}
    failures = (value for value in sorted(first_names) if value != status.success)
    return {typer.names.error_for(first_names[value]): value for value in failures}


def _aliases(typer: Typer, names: Collection[str], *, is_whole: bool) -> dict[str, str]:
    library, functions = typer.library, typer.api.functions_by_name
    for target in library.style.aliases.values():
        if is_whole and not library.source.many_versions and target not in names and target not in functions:
            hint = did_you_mean(target, [*functions, *names])
            raise (library.place / "python" / "aliases").error(f"there is no function or other name {target!r}.{hint}")
    return {alias: target for alias, target in library.style.aliases.items() if target in names}


def _check_choices(typer: Typer) -> None:
    for name, choice in typer.library.choices.items():
        if not typer.library.source.many_versions and not typer.spelled(choice.type):
            raise (typer.library.place / "choices" / name).error(unknown_type(typer, choice.type))


def _check_expressions(typer: Typer, regions: Regions) -> None:
    library = typer.library
    for name, facts in library.types.items():
        if facts.element and facts.element not in ELEMENTS:
            raise (library.place / "types" / name / "element").unknown("element type", facts.element, ELEMENTS)
        if facts.dtypes and not (facts.dtypes in library.helpers and elements_in(library.helpers[facts.dtypes])):
            raise (library.place / "types" / name / "dtypes").error(
                f"{facts.dtypes!r} must be a helper in [expressions] that is a table of element types."
            )
        if facts.starts_as in typer.api.initialisers and (ctype := typer.api.named(name)):
            record, given = typer.api.definition(ctype), typer.api.initialisers[facts.starts_as] or ctype
            if not isinstance(record, Record) or not record.fields or typer.api.definition(given) is not record:
                raise (library.place / "types" / name / "starts_as").error(
                    f"{name} must be a struct, and {facts.starts_as} a value of that struct."
                )
    lent = {name for lender in library.lenders for name in lender.helpers}
    for name in library.helpers:
        if not library.source.many_versions and name not in lent and (problem := regions.helper_problem(name)):
            raise (library.place / "expressions" / name).error(problem)


def _check_style(typer: Typer) -> None:
    style, place = typer.library.style, typer.library.place / "python"
    if (style.no_library or style.no_function) and not style.status:
        raise (place / ("no_library" if style.no_library else "no_function")).error("it needs `status`.")
    if style.last_error and not style.status:
        raise (place / "last_error").error("it needs `status`.")
    for name in style.unsigned_constants:
        value = typer.names.constants.get(name)
        is_absent = value is None and name not in typer.api.values and name.isidentifier()
        if not is_absent and not (isinstance(value, int) and value < 0):
            raise (place / "unsigned_constants").error(f"{name} is not a macro for a negative integer.")


def _collect(roots: list[Type], layouts: Layouts) -> dict[Type, None]:
    """The roots and every type that they lead to, in the order in which they are met."""
    collected: dict[Type, None] = {}
    waiting = roots[::-1]
    while waiting:
        each = waiting.pop()
        if each in collected:
            continue
        collected[each] = None
        waiting += types.parts_of(each)
        if isinstance(each, types.Struct):
            waiting += [field.use.type for field in layouts[each].fields]
            waiting += [bound.type for bound in layouts[each].bounds]
    return collected


def _questions(typer: Typer) -> dict[QuestionName, tuple[Question, Library]]:
    """Of each question's alternatives, the first whose functions these headers have; else a lender's that has none."""
    chosen: dict[QuestionName, tuple[Question, Library]] = {}
    for library in (typer.library, *typer.library.lenders):
        functions = typer.api.functions_by_name.keys() if library is typer.library else set[str]()
        for name, alternatives in library.questions.items():
            for question in (each for each in alternatives if functions >= set(each.calls)):
                chosen.setdefault(name, (question, library))
    return chosen


def _needed(wrappers: Sequence[Wrapper], raised: Status | None, questions: Iterable[Question]) -> set[str]:
    functions = [wrapper.function for wrapper in wrappers]
    functions += [sizer.function for wrapper in wrappers for sizer in wrapper.sizers]
    functions += [query.function for wrapper in wrappers for query in wrapper.queries]
    if raised:
        functions += filter(None, [raised.describe])
    if raised and raised.log:
        functions += filter(None, (raised.log.read, raised.log.size, raised.log.destroy))
    used = (use.role for wrapper in wrappers for use in wrapper.parameters)
    names = {role.version_from for role in used if isinstance(role, roles.Reference) and role.version_from}
    names |= {name for question in questions for name in question.calls}
    return names | {function.name for function in functions}


def _is_foreign(api: Api, c_name: str) -> bool:
    definition = api.definitions.get(c_name)
    if isinstance(definition, Typedef):
        return definition.location is None
    return isinstance(definition, Enum | Record) and definition.is_foreign


def _classless(typer: Typer, c_names: Iterable[str]) -> Iterator[Omission]:
    for name in c_names:
        typedef = typer.api.definitions.get(name)
        if not isinstance(typedef, Typedef) or not typedef.location:
            continue
        if is_opaque(typer.api, typedef.type):
            yield Omission(name, "only a pointer to it can be passed", typedef.location)
        else:
            yield Omission(name, f"it needs no class, being {declaration(typedef.type)}", typedef.location)

"""One use, held against one library of one toolkit. Where a value is not evident, nothing is said."""

import enum
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from cudagen.analysis.check.uses import ANY_CALL, Call, Constant, Dotted, Given, Problem, Rule, Unpacking, Use
from cudagen.analysis.surface import Surface
from cudagen.plan import types
from cudagen.plan.inference import Use as Parameter
from cudagen.plan.results import Result, name_of
from cudagen.plan.structs import RECORD_METHODS
from cudagen.plan.wrappers import Argument, Wrapper
from cudagen.spec import roles

_UNLISTED = ("_", "anon_")  # NVIDIA's package numbers its unnamed structs
_LISTS = (roles.OutList, roles.BorrowedList, roles.Variant)
_OF_ANY_ENUM = {*dir(int), *dir(enum.IntEnum), *dir(enum.EnumType), "name", "value"}


@dataclass(frozen=True)
class Instance:
    """Of a struct, a handle or an enum; or a list."""

    type: types.Type


@dataclass(frozen=True)
class Results:
    wrapper: Wrapper
    values: tuple[Instance | None, ...]
    items: tuple[Result, ...]  # which a slice may have made fewer than the wrapper gives

    def __str__(self) -> str:
        return str(replace(self.wrapper.results(), items=self.items))


Meaning = Surface | Wrapper | types.Class | Instance | Results | None


def meaning_at(surface: Surface, steps: Dotted) -> Meaning:
    value: Meaning = surface
    for step in steps:
        value = _after(surface, value, step)
    return value


def _after(surface: Surface, value: Meaning, step: str) -> Meaning:
    match value, step[0]:
        case Surface(), _:
            return surface.wrappers.get(step) or surface.classes.get(step)
        case Wrapper() as wrapper, "(":
            return _results(wrapper, step)
        case types.Class() as cls, "(":
            return Instance(cls)
        case types.Enumeration(members=members) as cls, _ if any(member.name == step for member in members):
            return Instance(cls)
        case Results(wrapper, values, items), "[" if ":" in step:
            return Results(wrapper, pick(values, step), pick(items, step))
        case Results(values=values), "[":
            return pick(values, step)  # type: ignore[no-any-return]
        case Instance(types.Struct(is_array=False) as struct), _ if field := surface.fields(struct).get(step):
            return _instance(field.use.type)
    return None


def pick(items: tuple[Any, ...], step: str) -> Any:
    """For a step such as "[1]" or "[1:]". None if there is no such item."""
    if not step.startswith("["):
        return None
    start, colon, end = step[1:-1].partition(":")
    if colon:
        return items[int(start) : int(end) if end else None]
    return items[int(start)] if -len(items) <= int(start) < len(items) else None


def _results(wrapper: Wrapper, call: str) -> Meaning:
    if wrapper.filled and call == ANY_CALL:
        return None
    if wrapper.filled and int(call[1:-1]) > wrapper.required:
        return None  # with a buffer it gives one fewer, and the buffer may be None
    results = wrapper.results()
    values = tuple(_output(each) if isinstance(each, Parameter) else None for each in results.items)
    return Results(wrapper, values, results.items) if results.is_tuple else next(iter(values), None)


def _output(use: Parameter) -> Instance | None:
    is_one = isinstance(use.role, roles.Out | roles.Value | roles.Request)
    return _instance(use.type) if is_one else None


def _is_indivisible(output: Parameter, is_unpacked: bool) -> bool:
    """Text may be indexed, but nobody means to unpack it."""
    if isinstance(output.role, roles.OutBytes) or isinstance(output.type, types.String | types.Bytes):
        return is_unpacked
    is_array = isinstance(output.type, types.Struct) and output.type.is_array
    is_one = isinstance(output.type, types.Number | types.Class) and not is_array
    return isinstance(output.role, roles.ScalarResult) or (is_one and not isinstance(output.role, _LISTS))


def _instance(of: types.Type) -> Instance | None:
    """Of what the library gives, which may be a plain int."""
    return None if isinstance(of, types.Enumeration | types.Handle) and of.is_int else Instance(of)


class Judge:
    """`evident` gives the value of an argument, which may be another library's."""

    def __init__(self, surface: Surface, evident: Callable[[Dotted], Meaning]) -> None:
        self._surface, self._evident = surface, evident

    def subject(self, use: Use, steps: Dotted) -> Meaning:
        """What the use is made of."""
        return meaning_at(self._surface, steps if isinstance(use.how, Unpacking) else steps[:-1])

    def problem(self, use: Use, steps: Dotted) -> Problem | None:
        subject, last = self.subject(use, steps), steps[-1]
        if problem := self._taken_for_a_tuple(use, steps):
            return problem
        match subject, use.how:
            case Results() as results, Unpacking() as unpacking:
                return _unpacking(results, unpacking)
            case Wrapper() as wrapper, Call() as call:
                return self._call(wrapper, call)
            case types.Struct(is_array=False) as struct, Call(keywords=keywords):
                return next(filter(None, (self._field(struct, name, TypeError) for name in keywords)), None)
            case Results(wrapper, values) as results, "key" if last.startswith("[") and int(last[1:-1]) >= len(values):
                text = f"{wrapper.name} has no result at index {last[1:-1]}"
                return Problem("results", IndexError, text, f"Its results are {results}.")
            case _ if not last.isidentifier() or not isinstance(use.how, str):
                return None
            case Surface(), "attribute" | "import" | "from import":
                return self._name(last, AttributeError if use.how == "attribute" else ImportError)
            case types.Enumeration() as cls, _:
                return self._member(cls, last, KeyError if use.how == "key" else AttributeError)
            case Instance(types.Struct(is_array=False) as struct), "attribute":
                return self._field(struct, last, AttributeError)
        return None

    def _taken_for_a_tuple(self, use: Use, steps: Dotted) -> Problem | None:
        """As in `status, handle = cublas.create()`, where failures raise and the one result comes bare."""
        is_unpacked = isinstance(use.how, Unpacking)
        call = steps if is_unpacked else steps[:-1] if use.how == "key" and steps[-1].startswith("[") else ()
        wrapper = self._surface.wrappers.get(call[0]) if len(call) == 2 and call[1].startswith("(") else None
        if wrapper is None or wrapper.filled or (results := wrapper.results()).is_tuple:
            return None
        if not all(_is_indivisible(each, is_unpacked) for each in results.outputs):
            return None
        given = f"only {name_of(results.items[0])}" if results.items else "None"
        text = f"{wrapper.name} is {'unpacked' if is_unpacked else 'indexed'}, but gives {given}"
        return Problem("results", TypeError, text, "It returns no status and no tuple.")

    def c_problem(self, use: Use, steps: Dotted) -> Problem | None:
        """For Cython's module, which has C's names and C's parameters."""
        function = self._surface.api.functions_by_name.get(steps[0])
        if function and len(steps) == 2 and isinstance(use.how, Call) and not use.how.is_open:
            count, due = len(use.how.positional) + len(use.how.keywords), function.named_parameters
            advice = f"Write {function.name}({', '.join(each.name or '' for each in due)})."
            return None if count == len(due) else _miscounted(function.name, count, len(due), advice)
        names, last = self._surface.c_names, steps[-1]
        is_member = len(steps) == 2 and steps[0] in self._surface.enums
        if last in names or last.startswith((*_UNLISTED, "(", "[")) or not (len(steps) == 1 or is_member):
            return None
        text = f"the cy{self._surface.library.name} module has no {last}"
        return Problem("name", ImportError, text, c_name=last, valid_names=names)

    def _name(self, name: str, error: type[Exception]) -> Problem | None:
        surface = self._surface
        if name in surface.names or (name.startswith(_UNLISTED) and not name.startswith("__CUDA")):
            return None
        return self._missing("name", f"the {surface.library.name} module has no {name}", name, surface.names, error)

    def _member(self, cls: types.Enumeration, name: str, error: type[Exception]) -> Problem | None:
        members = {member.name for member in cls.members}
        if name in members or name in _OF_ANY_ENUM or name.startswith("_"):
            return None
        return self._missing("member", f"{cls.name} has no member {name}", name, members, error)

    def _missing(self, rule: Rule, text: str, name: str, valid: Collection[str], error: type[Exception]) -> Problem:
        # Where members lose their prefix, many enums have an UNKNOWN or a COUNT.
        home = None if self._surface.library.style.prefixes else self._surface.homes.get(name)
        if home:
            return Problem("enum", error, f"{text}; it belongs to {home}", is_mistake=True)
        return Problem(rule, error, text, c_name=name, valid_names=valid)

    def _field(self, struct: types.Struct, name: str, error: type[Exception]) -> Problem | None:
        fields = self._surface.fields(struct)
        if name in fields or name in RECORD_METHODS or name.startswith("_"):
            return None
        text = f"{struct.name} has no field {name}"
        return Problem("field", error, text, c_name=f"{struct.name}.{name}", valid_names=fields)

    def _call(self, wrapper: Wrapper, call: Call) -> Problem | None:
        arguments, advice = wrapper.arguments, f"Write {wrapper.brief_signature}."
        given: dict[str, Given] = {each.name: value for each, value in zip(arguments, call.positional, strict=False)}
        for keyword, value in call.keywords.items():
            name = next((each.name for each in arguments if keyword in (each.name, each.other_keyword)), None)
            if name is None or name in given:
                fault = f"is given the argument {name} twice" if name else f"has no argument {keyword}"
                return Problem("arguments", TypeError, f"{wrapper.name} {fault}", advice)
            given[name] = value
        lacks_one = not call.is_open and any(each.name not in given for each in arguments[: wrapper.required])
        if lacks_one or len(call.positional) > len(arguments):
            takes = f"{wrapper.required} to {len(arguments)}" if wrapper.required < len(arguments) else len(arguments)
            return _miscounted(wrapper.name, len(call.positional) + len(call.keywords), takes, advice)
        return next(filter(None, (self._argument(wrapper, each, given.get(each.name)) for each in arguments)), None)

    def _argument(self, wrapper: Wrapper, argument: Argument, given: Given) -> Problem | None:
        due, value = argument.use.type, self._evident(given) if isinstance(given, tuple) else None
        if not isinstance(argument.use.role, roles.Value | roles.Reference):
            return None
        kind = value.type if isinstance(value, Instance) else None
        subject = f"{wrapper.name}'s {argument.name}"
        struct = due.element if isinstance(due, types.PointerToOne) else due
        if isinstance(struct, types.Struct) and not struct.uses_numpy:  # an address will do for a record
            wrong = given.type_name if isinstance(given, Constant) else None
            wrong = kind.name if isinstance(kind, types.Handle | types.Enumeration) else wrong
            wrong = "int" if isinstance(kind, types.Integer) else wrong
            if wrong:
                fields = ", ".join(name for name in self._surface.fields(struct) if "reserved" not in name)
                advice = f"Pass a {struct.name}, whose fields are {fields}."
                return Problem("struct", TypeError, f"{subject} is given as {wrong}, but must be a struct", advice)
        is_sure = isinstance(given, tuple) and given[-1] != ANY_CALL  # and not only an annotation's word
        match due, kind:
            case types.Integer() | types.Enumeration() | types.Handle(), types.Struct(uses_numpy=False) if is_sure:
                text = f"{subject} is given a {kind.name}, but takes no struct"
                return Problem("struct", TypeError, text, f"Pass its value as {due.name}.")
            case types.Enumeration(), types.Enumeration() if set(due.c_names).isdisjoint(kind.c_names):
                text = f"{subject} is given a member of {kind.name}, but takes one of {due.name}"
                return Problem("enum", TypeError, text, f"Pass a member of {due.name}.")
        return None


def _unpacking(results: Results, unpacking: Unpacking) -> Problem | None:
    count, wrapper = len(results.values), results.wrapper
    if count == unpacking.count or (unpacking.has_star and count > unpacking.count):
        return None
    variables = _counted(unpacking.count, "variable")
    text = f"{wrapper.name} is unpacked into {variables}, but gives {_counted(count, 'result')}"
    return Problem("results", ValueError, text, f"Unpack {results}.")


def _miscounted(function: str, count: int, takes: object, advice: str) -> Problem:
    text = f"{function} gets {_counted(count, 'argument')}, but takes {takes}"
    return Problem("arguments", TypeError, text, advice)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.9) -> str:
    close = get_close_matches(name, sorted(candidates), n=1, cutoff=cutoff)
    return f"Did you mean {close[0]}?" if close else ""

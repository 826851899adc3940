"""What the reader can know of a value. None stands for one that it knows nothing of."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from cudagen.analysis.check.guards import Site
from cudagen.analysis.check.modules import FORMER_NAMES, NVIDIAS
from cudagen.analysis.check.uses import Constant, Dotted
from cudagen.options import Options

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_LONGEST = 1000  # characters of a computed value, so that `s = s + s` cannot fill the memory


@dataclass(frozen=True, slots=True)
class Named:
    """Something of the bindings, a module, or a name from a package that is not checked."""

    path: Dotted
    is_probed: bool = False  # the code has asked whether it is there, so that testing it tests the toolkit
    is_starred: bool = field(default=False, compare=False)  # a `*` brought it, so no import has been checked for it


@dataclass(frozen=True, slots=True)
class Imported:
    """By `from module import name`. The other file is read only if the variable is used."""

    importer: Path
    module: Dotted
    name: str


@dataclass(frozen=True, slots=True)
class Known:
    cases: tuple[Any, ...]  # one value, or one for each driver that the toolkit can run on
    is_of_toolkit: bool = False  # it depends on the toolkit, so a test of it is a guard
    # A test of the toolkit picked it, but it is no version itself. To compare it with an unknown value is no guard.
    is_chosen: bool = False


@dataclass(frozen=True, slots=True)
class Undecided:
    """It depends on the toolkit, in a way that cannot be worked out."""


@dataclass(frozen=True, slots=True)
class Items:
    """A container whose every item is in its place. One with `keys` is a dict."""

    values: tuple["Value", ...]
    keys: tuple["Value", ...] | None = None


@dataclass(eq=False)
class Scope:
    """A function may run at any later time, so of the scopes around it it sees what each variable `ever` is."""

    file: Path
    outer: "Scope | None" = None
    ever: dict[str, "Value"] = field(default_factory=dict)
    # The variables that are set only by code that this toolkit does not run. What uses them is still checked.
    where_dead: dict[str, "Value"] = field(default_factory=dict)
    functions: list["Function"] = field(default_factory=list)  # with the methods of its classes
    by_word: dict[str, list["Function"]] = field(default_factory=lambda: defaultdict(list))  # an index of those


@dataclass(eq=False)
class Function:
    node: Definition
    scope: Scope
    parameters: dict[str, "Value"]  # what their annotations say
    defaults: dict[str, "Value"]
    decorators: dict[str, "Value"]  # by their last names
    guard: Site | None
    is_dead: bool
    owner: "Class | None"

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")


@dataclass(eq=False)
class Class:
    bases: list["Value"]
    members: dict[str, "Value"] = field(default_factory=dict)
    methods: list[Function] = field(default_factory=list)
    fields: dict[str, "Value"] = field(default_factory=dict)  # what its methods set on any instance

    def lineage(self) -> list["Class"]:
        return list(
            dict.fromkeys([self, *(c for base in self.bases if isinstance(base, Class) for c in base.lineage())])
        )


@dataclass(frozen=True, slots=True)
class Object:
    cls: Class


@dataclass(frozen=True, slots=True)
class Method:
    function: Function
    receiver: Object | Class


Value = Named | Imported | Known | Constant | Undecided | Items | Function | Class | Object | Method | None
UNDECIDED = Undecided()
NONE = Known((None,))


def join(first: Value, second: Value) -> Value:
    """What holds of a value that may be either. `None` only stands in until there is a real one."""
    if first == second:
        return first
    if NONE in (first, second):
        other = second if first == NONE else first
        return other if is_of_toolkit(other) else widened(other) or other
    match first, second:
        case Known(), Known() if first.cases == second.cases:
            return first if first.is_of_toolkit else second
        case Named(), Named() if _module_name(first.path) == _module_name(second.path):
            return first  # to try one package's module and then another's is still to use that module
        case Items(), Items() if len(first.values) == len(second.values) and first.keys == second.keys:
            return Items(tuple(map(join, first.values, second.values)), first.keys)
    if uncomputable([first, second]):
        return UNDECIDED
    return widened(first) if type_name(first) == type_name(second) else None


def join_all(values: Iterable[Value]) -> Value:
    return reduce(join, list(values) or [NONE])


def items_of(value: Value) -> Sequence[Value] | None:
    """What iterating gives, if each item is in its place."""
    if isinstance(value, Items):
        return value.keys or value.values
    if isinstance(value, Known) and all(isinstance(case, tuple) for case in value.cases):
        return [Known(cases, value.is_of_toolkit) for cases in zip(*value.cases, strict=False)]
    return None


def type_name(value: Value) -> str:
    """Of a number or a string."""
    if isinstance(value, Known) and isinstance(value.cases[0], int | float | str | bytes):
        return type(value.cases[0]).__name__
    return value.type_name if isinstance(value, Constant) else ""


def widened(value: Value) -> Constant | None:
    """Any number or string of its type."""
    return Constant(name) if (name := type_name(value)) else None


def only(value: Value) -> Any:
    """The Python value, if there is just one."""
    return value.cases[0] if isinstance(value, Known) and len(value.cases) == 1 else None


def is_of_toolkit(value: Value) -> bool:
    if isinstance(value, Items):
        return any(map(is_of_toolkit, value.values))
    return value is UNDECIDED or (isinstance(value, Known) and value.is_of_toolkit)


def uncomputable(operands: Iterable[Value]) -> Value:
    """The result of an operation that cannot be carried out."""
    telling = (each for each in operands if not (isinstance(each, Known) and each.is_chosen))
    return UNDECIDED if any(map(is_of_toolkit, telling)) else None


def compute(operation: Callable[..., Any], *operands: Value) -> Value:
    """`operation` is one of ours. The checked code only picks it, and gives it numbers and strings."""
    known = [compute(_packed, *each.values) if isinstance(each, Items) and not each.keys else each for each in operands]
    columns = [each.cases for each in known if isinstance(each, Known)]
    if len(columns) < len(operands):
        return uncomputable(operands)
    count = max(map(len, columns), default=1)
    try:
        results = [operation(*(column[index % len(column)] for column in columns)) for index in range(count)]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return uncomputable(operands)
    cases = tuple(tuple(each) if isinstance(each, list) else each for each in results)
    if len(repr(cases[0])) > _LONGEST:
        return uncomputable(operands)
    is_dependent = any(map(is_of_toolkit, operands))
    is_chosen = is_dependent and not uncomputable(operands)
    return Known(cases[:1] if len(set(cases)) == 1 else cases, is_dependent, is_chosen)


def truth(value: Value) -> Known | Undecided | None:
    """None too where the driver decides, since either may then happen with this toolkit."""
    if isinstance(value, Named) and value.is_probed:
        return Known((True,), is_of_toolkit=True)
    if isinstance(value, Known):
        verdicts = set(map(bool, value.cases))
        return Known(tuple(verdicts), value.is_of_toolkit) if len(verdicts) == 1 else None
    return UNDECIDED if value is UNDECIDED else None


def as_flag(value: Value, verdict: Known | Undecided) -> Value:
    """A True or a False that a test of the toolkit has chosen stands for that test, and so may another constant."""
    if isinstance(verdict, Known) and isinstance(value, Known) and value != NONE and not value.is_of_toolkit:
        return Known(value.cases, is_of_toolkit=True, is_chosen=not isinstance(only(value), bool))
    return UNDECIDED if verdict is UNDECIDED and type_name(value) == "bool" else value


def _module_name(path: Dotted) -> object:
    is_module = path[:-1] in (NVIDIAS, NVIDIAS[:1], (Options.package,))
    return FORMER_NAMES.get(path[-1], path[-1]) if is_module else path


def _packed(*values: Any) -> tuple[Any, ...]:
    return values

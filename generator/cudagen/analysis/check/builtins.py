"""What Python's operators and well-known functions make of values."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from packaging.version import Version

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.uses import Dotted
from cudagen.analysis.check.values import (
    UNDECIDED,
    Items,
    Known,
    Named,
    Value,
    compute,
    items_of,
    only,
    uncomputable,
)
from cudagen.analysis.check.versions import DISTRIBUTIONS, names_version_of, release_as_text

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Sub: operator.sub,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
_PURE: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (int, float, str, bool, divmod, min, max, any, all)
}
_PURE |= dict.fromkeys(("Version", "LooseVersion", "parse_version", "parse"), Version)
TEXT_METHODS = {
    "split",
    "rsplit",
    "partition",
    "startswith",
    "endswith",
    "strip",
    "lower",
    "isdigit",
    "removeprefix",
}
_MAY_READ_A_VERSION = re.compile(r"(?i)ver|parse|least|match|search|findall|compare")
PARTS_OF_A_VERSION = {"major", "minor", "micro", "release", "base_version"}
_TUPLE = Named(("builtins", "tuple"))


def operate(op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.Add):
        return compute(operator.add, left, right)
    if type(op) in _ARITHMETIC:  # `+ 0` refuses a string, which these could make of any length
        return compute(lambda first, second: _ARITHMETIC[type(op)](first + 0, second + 0), left, right)
    return uncomputable([left, right])


def compare(op: ast.cmpop, left: Value, right: Value, bindings: Bindings) -> Value:
    if isinstance(op, ast.Is | ast.IsNot) and right == Known((None,)):
        if isinstance(left, Named) and left.is_probed:
            return Known((isinstance(op, ast.IsNot),), is_of_toolkit=True)
        if isinstance(left, Known) and left.cases != (None,) and left.is_of_toolkit:
            return None  # a version is None until it has been asked for
    is_list_of_names = isinstance(right, Named) and right.path[-1] in ("__members__", "__dict__")
    if isinstance(op, ast.In | ast.NotIn) and isinstance(right, Named) and is_list_of_names:
        found = has(Named(right.path[:-1]), left, bindings)
        return found if isinstance(op, ast.In) else compute(operator.not_, found)
    return compute(_COMPARISONS[type(op)], left, right)


def has(owner: Value, name: Value, bindings: Bindings) -> Value:
    if not (isinstance(owner, Named) and bindings.owns(owner)):
        return None
    return bindings.has(owner.path, only(name)) if isinstance(only(name), str) else UNDECIDED


def call_function(path: Dotted, arguments: Sequence[Value], bindings: Bindings) -> Value:
    """One that is not among the checked files."""
    name = path[-1]
    match name, arguments:
        case "len", [value]:
            items = items_of(value)
            return uncomputable([value]) if items is None else Known((len(items),))
        case "signature", [function] if bindings.owns(function):
            return UNDECIDED
        case "get" | "getenv", [key, *_] if names_version_of(bindings.subject, str(only(key))):
            return UNDECIDED
        case "hasattr", [owner, attribute]:
            return has(owner, attribute, bindings)
        case "dir" | "vars", [Named(owner)]:
            return Named((*owner, "__dict__"))
        case "isinstance", [value, kinds] if bindings.length(value) is not None:
            return Known((True,)) if _TUPLE in (items_of(kinds) or [kinds]) else None
        case "tuple" | "list", [value] if not (isinstance(value, Items) and value.keys):
            return value
        case "map", [Named(function), value] if (items := items_of(value)) is not None:
            return Items(tuple(call_function(function, [each], bindings) for each in items))
        case "map", _:
            return uncomputable(arguments)
        case "get_device_capability", _:
            return Known(tuple((major, minor) for major in range(5, 15) for minor in (0, 5, 9)))
        case "version", [value] if DISTRIBUTIONS.fullmatch(str(only(value))):
            return release_as_text(bindings.cuda)
        case "distribution" | "get_distribution", [value] if DISTRIBUTIONS.fullmatch(str(only(value))):
            return UNDECIDED
        case _, [_, *_] if name in _PURE:
            return compute(_PURE[name], *arguments)
    return uncomputable(arguments) if _MAY_READ_A_VERSION.search(name) else None

"""What Python's operators and well-known functions make of values."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from packaging.version import Version

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.uses import Constant, Dotted
from cudagen.analysis.check.values import (
    UNDECIDED,
    Each,
    Items,
    Known,
    Named,
    Partial,
    Value,
    any_item,
    compute,
    is_dict,
    items_of,
    join,
    only,
    some_item,
    uncomputable,
)
from cudagen.analysis.check.versions import DISTRIBUTIONS, names_cuda_version, release_as_text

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
_OF_TEXT = {"split", "rsplit", "partition", "startswith", "endswith", "strip", "lower", "isdigit", "removeprefix"}
_MAY_READ_A_VERSION = re.compile(r"(?i)ver|parse|least|match|search|findall|compare")
PARTS_OF_A_VERSION = {"major", "minor", "micro", "release", "base_version"}
ONLY_READ_A_CONTAINER = {"get", "values", "items", "keys", "copy", "index", "count"}
_TUPLE = Named(("builtins", "tuple"))
NUMBERS = ("int", "float", "bool")


def operate(op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.Add):
        if isinstance(left, Items) and isinstance(right, Items):
            return Items(left.values + right.values)
        if isinstance(left, Items | Each):
            return Each(join(any_item(left), any_item(right)))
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
    if left == right == _TUPLE:
        left = right = Known(("tuple",))
    is_list_of_names = isinstance(right, Named) and right.path[-1] in ("__members__", "__dict__")
    if isinstance(op, ast.In | ast.NotIn) and isinstance(right, Named) and is_list_of_names:
        found = has(Named(right.path[:-1]), left, bindings)
        return found if isinstance(op, ast.In) else compute(operator.not_, found)
    return compute(_COMPARISONS[type(op)], left, right)


def has(owner: Value, name: Value, bindings: Bindings) -> Value:
    if not (isinstance(owner, Named) and bindings.owns(owner)):
        return None
    return bindings.has(owner.path, only(name)) if isinstance(only(name), str) else UNDECIDED


def element(value: Value, bindings: Bindings) -> Value:
    """What a loop over it gives."""
    if isinstance(value, Named):
        return Named((*value.path, "[0]")) if bindings.is_array(value) else None
    return None if is_dict(value) else some_item(value)


def unpacked(value: Value, bindings: Bindings) -> Sequence[Value] | None:
    """What a `*` gives, if each item is in its place."""
    if isinstance(value, Named) and (count := bindings.length(value)) is not None:
        return [bindings.value((*value.path, f"[{index}]")) for index in range(count)]
    return items_of(value)


def repacked(value: Value, bindings: Bindings) -> Value:
    """The last results of a call, if that is what a tuple holds, as `rest` does in `def helper(status, *rest)`."""
    items = value.values if isinstance(value, Items) else ()
    if items and isinstance(last := items[-1], Named) and last.path[1:]:
        results = unpacked(Named(last.path[:-1]), bindings) or ()
        if tuple(results[-len(items) :]) == items:
            return Named((*last.path[:-1], f"[{len(results) - len(items)}:]"))
    return value


def call_function(path: Dotted, arguments: Sequence[Value], bindings: Bindings) -> Value:
    """One that is not among the checked files."""
    name = path[-1]
    match name, arguments:
        case "len", [value]:
            items = items_of(value)
            return uncomputable([value]) or Constant("int") if items is None else Known((len(items),))
        case "current_device", []:
            return Constant("int")
        case "signature", [function] if bindings.owns(function):
            return UNDECIDED
        case "get" | "getenv", [key, *_] if names_cuda_version(str(only(key))):
            return UNDECIDED
        case "hasattr", [owner, attribute]:
            return has(owner, attribute, bindings)
        case "dir" | "vars", [Named(owner)]:
            return Named((*owner, "__dict__"))
        case "isinstance", [value, kinds] if bindings.length(value) is not None:
            return Known((True,)) if _TUPLE in (items_of(kinds) or [kinds]) else None
        case "type", [value] if bindings.length(value) is not None:
            return _TUPLE
        case "tuple" | "list", [value] if not is_dict(value):
            return value
        case "sorted" | "reversed" | "iter", [value]:
            return Each(element(value, bindings))
        case "next" | "min" | "max", [value, *_] if name == "next" or bindings.matters(value):
            return element(value, bindings)
        case "range", _:
            return Each(Constant("int"))
        case "enumerate", [value, *_]:
            return Each(Items((Constant("int"), element(value, bindings))))
        case "zip", _:
            return Each(Items(tuple(element(each, bindings) for each in arguments)))
        case "map", [Named(function), value] if (items := items_of(value)) is not None:
            return Items(tuple(call_function(function, [each], bindings) for each in items))
        case "map", _:
            return uncomputable(arguments)
        case "cast", [_, value] if path[0] == "typing":
            return value
        case "wraps", [_]:
            return Named(("functools", "update_wrapper"))
        case "update_wrapper", [wrapper, *_]:
            return wrapper
        case "get_device_capability", _:
            return Known(tuple((major, minor) for major in range(5, 15) for minor in (0, 5, 9)))
        case "partial", [function, *first]:
            return Partial(function, tuple(first))
        case "version", [value] if DISTRIBUTIONS.fullmatch(str(only(value))):
            return release_as_text(bindings.release)
        case "distribution" | "get_distribution", [value] if DISTRIBUTIONS.fullmatch(str(only(value))):
            return UNDECIDED
        case _, [_, *_] if name in _PURE:
            return compute(_PURE[name], *arguments) or (Constant(name) if name in NUMBERS else None)
    return uncomputable(arguments) if _MAY_READ_A_VERSION.search(name) else None


def call_method(owner: Value, name: str, arguments: Sequence[Value]) -> Value:
    """Of a string or a container."""
    if not isinstance(owner, Items | Each):
        if name in _OF_TEXT:
            return compute(getattr(str, name), owner, *arguments)
        return uncomputable([owner])
    match name:
        case "get" | "pop" | "setdefault":
            return join(some_item(owner), arguments[1]) if arguments[1:] else some_item(owner)
        case "values":
            return Each(any_item(owner))
        case "items":
            return Each(Items((None, some_item(owner))))
    return owner if name == "copy" else None


def after_method(owner: Items | Each, name: str, arguments: Sequence[Value]) -> Value:
    """What the container is then."""
    item = any_item(owner)
    if name in ("append", "add", "insert", "setdefault") and arguments:
        item = join(item, arguments[-1])
    elif name in ("extend", "update"):
        item = join(item, any_item(arguments[0])) if arguments else None
    return Each(item, is_dict(owner))

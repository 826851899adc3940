"""A call of one of the checked functions: what it is given, and what comes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.analysis.check.guards import Ending, Handlers, Site
from cudagen.analysis.check.uses import Use
from cudagen.analysis.check.values import Function, Items, Value

Arguments = tuple[Sequence[Value], Mapping[str, Value], bool]  # by position, by name, and whether there may be more


@dataclass(frozen=True)
class Caller:
    call: tuple[Path, Use]  # the outermost
    depth: int
    handlers: Handlers
    private: tuple[Path, str] | None


@dataclass(frozen=True)
class CallResult:
    value: Value = None
    guard: Site | None = None  # a test in it that raises, and so guards what follows the call
    is_dead: bool = False
    ending: Ending = None  # if it never returns


def bind(function: Function, arguments: Arguments) -> dict[str, Value]:
    """Each parameter's value. An annotation speaks for an argument that is not known."""
    positional, keywords, is_open = arguments
    signature = function.node.args
    names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    given = ({} if is_open else function.defaults) | dict(zip(names, positional, strict=False)) | dict(keywords)
    values = {name: given.get(name) or annotated for name, annotated in function.parameters.items()}
    if signature.vararg:
        values[signature.vararg.arg] = None if is_open else Items(tuple(positional[len(names) :]))
    if signature.kwarg:
        values[signature.kwarg.arg] = None
    return values

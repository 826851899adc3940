"""pyclibrary reads each declarator's shape, and its answer becomes a tree of the model's types."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

from pyclibrary import CParser
from pyparsing import ParserElement

from cudagen.model import Array, CType, Named, Parameter, Pointer, Signature
from cudagen.parse.normalise import ELLIPSIS, Shape
from cudagen.parse.tokens import Item

# pyclibrary turns the packrat cache on, which only costs time on text that needs no backtracking.
ParserElement.disable_memoization()

Bound = Callable[[list[Item]], int | None]


def read(shape: Shape, bound: Bound) -> CType:
    """The declared type. `bound` says what to put for the expression in an array's brackets."""
    return _tree(_parsed(shape.text), shape, bound)


@cache
def _parser() -> Any:
    return CParser(process_all=False)


@cache
def _parsed(text: str) -> Any:
    """With names taken out, thousands of declarators share a few hundred shapes."""
    parser = _parser()
    parser.defs["types"].clear()
    parser.build_parser().parse_string(text, parse_all=True)
    (declared,) = parser.defs["types"].values()
    return declared


def _tree(parsed: Any, shape: Shape, bound: Bound, *, is_parameter: bool = False) -> CType:
    base, *qualifiers = parsed.type_quals
    ctype: CType = Named(_name(parsed.type_spec, shape), "const" in base, "volatile" in base)
    steps: list[tuple[Any, Any]] = []
    for is_array, run in groupby(zip(parsed.declarators, qualifiers, strict=True), _is_array):
        # pyclibrary lists `a[2][3]` and `(a[2])[3]` in opposite orders; the last bound is the innermost.
        steps += sorted(run, reverse=True) if is_array else run  # noqa: B031  (only one of them runs)
    for index, (step, words) in enumerate(steps, start=1):
        if step == "*":
            ctype = Pointer(ctype, "const" in words, "volatile" in words)
        elif isinstance(step, list):
            expression = shape.slots[step[0]]
            assert isinstance(expression, list)
            decays = is_parameter and index == len(steps)
            ctype = Array(ctype, None if decays else bound(expression))
        else:
            named = [(name, t) for name, t, _ in step if _name(t.type_spec, shape) != ELLIPSIS]
            parameters = tuple(_parameter(name, t, shape, bound) for name, t in named)
            ctype = Signature(ctype, parameters, variadic=len(named) < len(step))
    return ctype


def _parameter(name: str, parsed: Any, shape: Shape, bound: Bound) -> Parameter:
    ctype = _tree(parsed, shape, bound, is_parameter=True)
    if isinstance(ctype, Array):
        return Parameter(_name(name, shape), Pointer(ctype.of), from_array=True)
    return Parameter(_name(name, shape), Pointer(ctype) if isinstance(ctype, Signature) else ctype)


def _name(placeholder: str, shape: Shape) -> str:
    return str(shape.slots[int(placeholder[1:])])


def _is_array(step: tuple[Any, Any]) -> bool:
    return isinstance(step[0], list)

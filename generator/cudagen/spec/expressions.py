"""The expressions of a TOML, such as a buffer's size. They are in Python's syntax, and are never evaluated here."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

MOST_CHARACTERS = 1000
MOST_LEVELS = 40
MOST_PARTS = 2000
LARGEST_NUMBER = 2**63 - 1

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.FloorDiv: "divide", ast.Mod: "remainder",
    ast.Lt: "less", ast.LtE: "at_most", ast.Gt: "more", ast.GtE: "at_least", ast.Eq: "equal", ast.NotEq: "unequal",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative",
}  # fmt: skip
# These take a CUDA array, and put the library's question `array_element` to it.
ASKING_FUNCTIONS = ("array_element", "array_block")
ITEM_SIZE = "item_size"  # of what a pointer leads to, in bytes
PART_SIZE = "part_size"  # likewise, behind a pointer to pointers
SIZE_FUNCTIONS = (ITEM_SIZE, PART_SIZE)
FUNCTIONS = ("min", "max", "abs", *SIZE_FUNCTIONS, *ASKING_FUNCTIONS)


class BadExpressionError(Exception):
    pass


@dataclass(frozen=True)
class Expression:
    text: str = field(default="", compare=False, kw_only=True)  # as the TOML has it, if this is a whole expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return ()

    def walk(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(each.path for each in self.walk() if isinstance(each, Name)))


@dataclass(frozen=True)
class Number(Expression):
    value: int


@dataclass(frozen=True)
class Name(Expression):
    """A parameter, a field such as `extent.width`, a constant of the headers, or a word such as `host`."""

    path: str


@dataclass(frozen=True)
class Operation(Expression):
    operator: str  # one of _OPERATORS or FUNCTIONS; or "if", with the condition first
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True)
class HelperCall(Expression):
    helper: str
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True)
class Helper:
    """An entry of `[expressions]`, which has a body, a result for each enumerator, or C; or else a note."""

    parameters: tuple[str, ...]
    body: Expression | None
    cases: dict[str, Expression]
    code: str | None = None  # the body of a C function, which gives a number
    calls: tuple[str, ...] = ()  # the headers' functions that the code calls
    is_note: bool = False  # it gives what an earlier call has noted of a handle, or 0

    @property
    def expressions(self) -> list[Expression]:
        return [self.body] if self.body else list(self.cases.values())


def named(path: str) -> Name:
    return Name(path, text=path)


def parse(text: str) -> Expression:
    if re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", text, re.ASCII):  # it may be a keyword, such as `from`
        return named(text)
    if len(text) > MOST_CHARACTERS:
        raise BadExpressionError(
            f"an expression has at most {MOST_CHARACTERS} characters. Move parts of it into helpers in [expressions]."
        )
    text = " ".join(text.split())
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadExpressionError(f"{text!r} is not an expression: {getattr(error, 'msg', error)}.") from None
    whole = _converted(tree, 0)
    if next(islice(whole.walk(), MOST_PARTS, None), None):  # each `in` repeats its left side
        raise BadExpressionError(
            f"an expression has at most {MOST_PARTS} parts. Move some of them into helpers in [expressions]."
        )
    return replace(whole, text=text)


def counter_of(size: Expression | None) -> tuple[str, int] | None:
    """The one name that the size follows from, and by how much that exceeds it, where a length can give it back."""
    match size:
        case Name(path):
            return path, 0
        case Operation("subtract", (Name(path), Number(surplus))):
            return path, surplus
        case Operation("max", (Operation("subtract") as difference, Number(0))):
            return counter_of(difference)
    return None


def _converted(node: ast.expr, level: int) -> Expression:
    if level > MOST_LEVELS:
        raise BadExpressionError(
            f"an expression is at most {MOST_LEVELS} levels deep. Move parts of it into helpers in [expressions]."
        )

    def each(*nodes: ast.expr) -> tuple[Expression, ...]:
        return tuple(_converted(inner, level + 1) for inner in nodes)

    match node:
        case ast.Constant(value=int(value)) if value <= LARGEST_NUMBER:
            return Number(int(value))
        case ast.Constant(value=str(letter)) if len(letter) == 1 and letter.isascii():
            return Number(ord(letter))
        case ast.Name() | ast.Attribute() if path := _path(node):
            return Name(path)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Operation(_OPERATORS[type(operator)], each(left, right))
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            return Operation(_OPERATORS[type(unary)], each(operand))
        case ast.BoolOp(logical, values):
            return _folded(_OPERATORS[type(logical)], each(*values))
        case ast.IfExp(condition, if_true, if_false):
            return Operation("if", each(condition, if_true, if_false))
        case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Tuple(choices) | ast.List(choices)]) if choices:
            subject, *options = each(left, *choices)
            is_among = _folded("or", tuple(Operation("equal", (subject, option)) for option in options))
            return is_among if isinstance(test, ast.In) else Operation("not", (is_among,))
        case ast.Compare(left, tests, others) if all(type(test) in _OPERATORS for test in tests):
            sides = each(left, *others)
            pairs = (Operation(_OPERATORS[type(test)], sides[at : at + 2]) for at, test in enumerate(tests))
            return _folded("and", tuple(pairs))
        case ast.Call(ast.Name(name), arguments, []):
            return _call(name, each(*arguments))
    raise BadExpressionError(
        f"{ast.unparse(node)!r} cannot stand in an expression. An expression may have whole numbers of 64 "
        "bits, names, + - * // %, comparisons, `in`, `and`, `or`, `not`, `a if c else b`, and calls of min, "
        "max, abs and helpers."
    )


def _path(node: ast.expr) -> str | None:
    """`lambda_` stands for a C name that is a keyword in Python."""
    match node:
        case ast.Name(name):
            return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name
        case ast.Attribute(owner, name) if outer := _path(owner):
            return f"{outer}.{_path(ast.Name(name))}"
    return None


def _call(name: str, arguments: tuple[Expression, ...]) -> Expression:
    if name not in FUNCTIONS:
        return HelperCall(name, arguments)
    if name in ("min", "max"):
        if len(arguments) < 2:
            raise BadExpressionError(f"{name} takes two values or more.")
        return _folded(name, arguments)
    if len(arguments) != 1:
        raise BadExpressionError(f"{name} takes one value.")
    return Operation(name, arguments)


def _folded(operator: str, values: tuple[Expression, ...]) -> Expression:
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2  # so that a long list makes no deep tree
    return Operation(operator, (_folded(operator, values[:middle]), _folded(operator, values[middle:])))

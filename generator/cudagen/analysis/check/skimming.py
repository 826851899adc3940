"""Python's parser reads a few megabytes a second, so these find what is worth giving to it."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache

Import = ast.Import | ast.ImportFrom
_IMPORT = re.compile(r"import\b[ \t]*(?:\((?:[^)#]|#[^\n]*+)*+\)|(?:[^\n;#\\]|\\\n)*+)")
_FROM = re.compile(r"(?:\bfrom[ \t.][\w. \t]*(?:\\\n[ \t]*)?)?$")
_FUNCTION = re.compile(r"\n([ \t]*)(?:async[ \t]+)?def[ \t]+\w+")
_SHARED = re.compile(r"al[ \t](?:(?<=global.)|(?<=nonlocal.))([\w, \t]+)")  # a fixed start is found far sooner
_SET = re.compile(r"\.(\w++)(?=[^=\n(]*+(?<![!<>])=(?!=)|\.(?:append|add|extend|insert|setdefault|update)\()")
_ONLY_NAMES = re.sub(rb"[^\w.]", b" ", bytes(range(256)))
_END_OF_HEADER = re.compile(r":[ \t]*(?:#[^\n]*)?\n")


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def expression_at(text: str, line: int, column: int) -> ast.expr | None:
    """Parsed where it stands in its file."""
    try:
        statement = parse("(" + "\n" * (line - 1) + " " * (column - (line == 1)) + text + ")").body[0]
    except (SyntaxError, ValueError):
        return None
    return statement.value if isinstance(statement, ast.Expr) else None


def imports_in(text: str) -> Iterator[Import]:
    """All of them, and perhaps some that only stand in a string."""
    for found in _IMPORT.finditer(text):
        line = text.rfind("\n", 0, max(found.start() - 1, 0)) + 1
        if text[line - 2 : line] == "\\\n":
            line = text.rfind("\n", 0, line - 1) + 1
        before = _FROM.search(text[max(line, found.start() - 300) : found.start()])
        if before and (statement := _import(before[0] + found[0])):
            yield statement


def outside_imports(name: re.Pattern[str], text: str) -> Iterator[str]:
    """The last word of each whole name that matches, unless its line is a sound import."""
    for found in name.finditer(text):
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        line = before + text[found.start() : found.end() + 300].partition("\n")[0]
        if not (before.endswith(".") or _import(line.strip())):
            yield re.findall(r"\.?\w+", found[0])[-1]


@lru_cache(maxsize=1 << 16)
def _import(text: str) -> Import | None:
    try:
        statement = parse(text).body[0]
    except (SyntaxError, ValueError, IndexError):
        return None
    return statement if isinstance(statement, Import) else None


def without_bodies(text: str) -> tuple[str, dict[int, str]]:
    """With `pass` for each outermost function's body; and the bodies, by their first lines, which do not move."""
    parts: list[str] = []
    bodies: dict[int, str] = {}
    position, line = 0, 1
    while function := _FUNCTION.search(text, position):
        after = _next_statement(len(function[1])).search(text, function.end())
        end = after.start() if after else len(text)
        colons = (found.end() for found in _END_OF_HEADER.finditer(text, function.end(), end))
        start = next(
            (at for at in colons if text.count("(", function.end(), at) == text.count(")", function.end(), at)), end
        )
        body = text[start:end]
        line += text.count("\n", position, start)
        ends_in_a_string = body.count('"""') % 2 or body.count("'''") % 2
        if body and not ends_in_a_string:
            bodies[line] = body
            body = f"{function[1]} pass" + "\n" * body.count("\n")
        parts += text[position:start], body
        position, line = end, line + body.count("\n")
    return "".join([*parts, text[position:]]), bodies


@cache
def shared_in(text: str) -> set[str]:
    """The variables that it declares `global` or `nonlocal`."""
    return {name for names in _SHARED.findall(text) for name in re.findall(r"\w+", names)}


@cache
def set_in(text: str) -> set[str]:
    """The attributes that it may set or fill."""
    return set(_SET.findall(text))


def words_in(text: str) -> set[str]:
    """Its variables, its attributes with a dot before them, and the empty word, which any text has."""
    spaced = text.encode(errors="replace").translate(_ONLY_NAMES).replace(b".", b" .")  # far quicker than `findall`
    return {"", *spaced.decode().split()}


@lru_cache
def _next_statement(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]{{0,{indent}}}[^\s#)\]]")

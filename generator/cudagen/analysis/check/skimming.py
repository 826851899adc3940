"""Python's parser reads a few megabytes a second, so these find what is worth giving to it."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache

Import = ast.Import | ast.ImportFrom
_IMPORT = re.compile(r"import\b[ \t]*(?:\((?:[^)#]|#[^\n]*+)*+\)|(?:[^\n;#\\]|\\\n)*+)")
_FROM = re.compile(r"(?:\bfrom[ \t.][\w. \t]*(?:\\\n[ \t]*)?)?$")
_FUNCTION = re.compile(r"\n([ \t]*)(?:async[ \t]+)?def[ \t]+(\w+)")


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def imports_in(text: str) -> Iterator[Import]:
    """All of them, and perhaps some that only stand in a string."""
    for found in _IMPORT.finditer(text):
        line = text.rfind("\n", 0, max(found.start() - 1, 0)) + 1
        if text[line - 2 : line] == "\\\n":
            line = text.rfind("\n", 0, line - 1) + 1
        before = _FROM.search(text[max(line, found.start() - 300) : found.start()])
        if before and (statement := _import(before[0] + found[0])):
            yield statement


@lru_cache(maxsize=1 << 16)
def _import(text: str) -> Import | None:
    try:
        statement = ast.parse(text).body[0]
    except (SyntaxError, ValueError):
        return None
    return statement if isinstance(statement, Import) else None


def without_idle_functions(text: str, words: Collection[str]) -> str:
    """Each outermost function that has none of these variables is left empty. Lines keep their numbers."""
    mention = re.compile("|".join(rf"{re.escape(word)}\b(?<![\w.]{re.escape(word)})" for word in words))
    parts: list[str] = []
    position = 0
    while function := _FUNCTION.search(text, position):
        after = _next_statement(len(function[1])).search(text, function.end())
        end = after.start() if after else len(text)
        body = text[function.start() : end]
        ends_in_a_string = body.count('"""') % 2 or body.count("'''") % 2
        if not ends_in_a_string and not mention.search(body):
            body = f"\n{function[1]}def {function[2]}(): pass" + "\n" * (body.count("\n") - 1)
        parts += text[position : function.start()], body
        position = end
    return "".join([*parts, text[position:]])


@lru_cache
def _next_statement(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]{{0,{indent}}}[^\s#)\]]")

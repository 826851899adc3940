"""Cython source, rewritten line for line as Python. Its declared types are left out."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator

from cudagen.analysis.check.changes import UNMISTAKABLE
from cudagen.analysis.check.skimming import expression_at, parse

_NOT_CODE = re.compile(r"""(?s)#[^\n]*|("{3}|'{3})(?:\\.|.)*?\1|(["'])(?:\\.|[^\n])*?\2""")
_OF_CUDA = "|".join(UNMISTAKABLE.values())
_WORTH_RESTORING = re.compile(rf"(?<![\w.])(?:[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|(?:{_OF_CUDA})\w+)")
_INDENTED = r":[ \t]*\n((?:\1[ \t]+[^\n]*\n|[ \t]*\n)*)"
_C_BLOCK = re.compile(
    r"(?m)^([ \t]*)(?:cdef|cpdef|ctypedef)(?: +(?:public|readonly|api|packed))*"
    rf"(?: +(?:extern|struct|union|enum|cppclass|fused)\b[^\n]*)?{_INDENTED}"
)
_CLASS = re.compile(r"(?m)^([ \t]*)cdef[ \t]+(?:\w+[ \t]+)*?class\b")
_FUNCTION = re.compile(r"(?m)^([ \t]*)(?:cp?def|def)\b[^=\n]*?(\w+)[ \t]*\(((?:[^()]|\([^()]*\))*)\)[^:\n]*:")
_ONLY_DECORATED = re.compile(r"(?m)^([ \t]*)@.*(?=\n[ \t]*pass\b)")
_PARAMETER = re.compile(r"(\*{0,2}\w+)(?: +(?:not|or) +None)?\s*(?:[:=]|$)")
_VARIABLE = re.compile(r"(?m)^([ \t]*)(?:cdef|DEF)\b[^=\n(,]*?(\w+)[ \t]*=")
_DECLARATION = re.compile(r"(?m)^([ \t]*)(?:cdef|cpdef|ctypedef|include)\b(?:\\\n|[^\n()]|\((?:[^()]|\([^()]*\))*\))*")
_BEFORE_AN_OPERAND = r"(?:[-=(,\[{:+*/%^|]|[<>] |\b(?:return|if|elif|else|while|and|or|not|in|is)\b)[\s\\]*"
_CAST_OR_ADDRESS = re.compile(
    rf"({_BEFORE_AN_OPERAND})((?:<\w[\w .*\[\]?]*>|&|new(?= +\w+[(\[]))+|(?<=sizeof\()[^()]*)"
)
_MOST_MENDED = 200  # lines of a file


def as_python(text: str) -> str:
    """A line that is still no Python is left out. What stays keeps its line and, but for a parameter, its column."""
    code = _C_BLOCK.sub(lambda found: _in_place_of(found, "pass"), without_comments(text) + "\n")
    code = _CLASS.sub(lambda found: _in_place_of(found, "class"), code)
    code = _FUNCTION.sub(lambda found: _in_place_of(found, f"def {found[2]}({_parameters(found[3])}):"), code)
    code = _VARIABLE.sub(lambda found: _in_place_of(found, f"{found[2]}="), code)
    code = _DECLARATION.sub(lambda found: _in_place_of(found, "pass"), code)
    code = _ONLY_DECORATED.sub(lambda found: _in_place_of(found, "pass"), code)
    code = _CAST_OR_ADDRESS.sub(lambda found: found[1] + _blank(found[2]), code)
    code = re.sub(
        r"\bcimport\b", "import ", re.sub(r"(?m)^[ \t]*(IF|ELIF|ELSE)\b", lambda found: found[0].lower(), code)
    )
    lines = code.split("\n")
    for _ in range(_MOST_MENDED):
        try:
            parse("\n".join(lines))
            break
        except SyntaxError as error:
            _leave_out(lines, min(error.lineno or 1, len(lines)) - 1, error)
        except (ValueError, RecursionError, MemoryError):
            break
    return "\n".join(lines)


def _leave_out(lines: list[str], index: int, error: SyntaxError) -> None:
    if "expected an indented block" in error.msg:
        index = max((at for at in range(index + 1) if lines[at].rstrip().endswith(":") and at < index), default=index)
        lines[index] += " pass"
        return
    while index and (not lines[index].strip() or lines[index - 1].endswith("\\")):
        lines[index], index = "", index - 1
    line = lines[index]
    indent, stand_in = line[: len(line) - len(line.lstrip())], "if _:" if line.rstrip().endswith(":") else "pass"
    lines[index] = "" if line.strip() == stand_in or isinstance(error, IndentationError) else indent + stand_in


def _parameters(text: str) -> str:
    """Their names alone."""
    names = map(_PARAMETER.search, re.sub(r"\[[^\[\]]*\]|\([^()]*\)", " ", text).split(","))
    return ",".join(found[1].lstrip("*") for found in names if found)


def _in_place_of(found: re.Match[str], code: str) -> str:
    """On as many lines, and with what follows on the last of them in its place if there is room."""
    text = found[1] + code + "\n" * (found[0].count("\n") - code.count("\n"))
    return text if "\n" in text else text.ljust(len(found[0]))


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """And without the text of strings in triple quotes, as docstrings are. What stays keeps its line and column."""

    def blanked(found: re.Match[str]) -> str:
        if quotes := found[1]:
            return quotes + _blank(found[0][3:-3]) + quotes
        return _blank(found[0]) if found[0].startswith("#") else found[0]

    return _NOT_CODE.sub(blanked, text)


def restore_names(statements: list[ast.stmt], text: str, python: str) -> None:
    """Each dotted name or name of CUDA's that `as_python` left out, as in a cast, is put before its statement."""
    places = sorted(_with_their_blocks(statements), key=lambda place: place[0].lineno)
    code = _NOT_CODE.sub(lambda found: _blank(found[0]), text)
    for number, (line, kept) in enumerate(zip(code.split("\n"), python.split("\n"), strict=False), start=1):
        for name in (each for each in _WORTH_RESTORING.finditer(line) if places and each[0] not in kept):
            statement, block = places[max(bisect_right(places, number, key=lambda place: place[0].lineno) - 1, 0)]
            if expression := expression_at(name[0], number, name.start()):
                block.insert(block.index(statement), ast.copy_location(ast.Expr(expression), statement))


def _with_their_blocks(block: list[ast.stmt]) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    for statement in block:
        yield statement, block
        for part in (statement, *getattr(statement, "handlers", ())):
            for name in ("body", "orelse", "finalbody"):
                yield from _with_their_blocks(getattr(part, name, []))

"""The names that Cython source takes from the bindings. Its calls are left to its compiler."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from cudagen.analysis.check.guards import names_cuda_version
from cudagen.analysis.check.modules import Modules
from cudagen.analysis.check.skimming import imports_in
from cudagen.analysis.check.uses import Dotted, Use

_NOT_CODE = re.compile(r"""(?s)#[^\n]*|("{3}|'{3})(?:\\.|.)*?\1|(["'])(?:\\.|[^\n])*?\2""")
_STATEMENT = re.compile(r"(?m)^[ \t]*(?:from[ \t]+[\w.]+[ \t]+)?c?import\b[ \t]*(?:\([^)]*\)|(?:\\\n|[^\n])*)")
_DOTTED = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_HEADER = re.compile(r"(?i)([ \t]*)(if|elif|else|try|except)\b")


class CythonReader:
    def __init__(self, file: Path, modules: Modules, text: str) -> None:
        self._file, self._modules = file, modules
        self._code = _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)

    def variables(self) -> dict[str, Dotted]:
        found = {}
        for _, node in self._imports():
            for alias, path in self._modules.imported(self._file, node):
                if path and self._modules.is_of_bindings(path):
                    is_outermost = isinstance(node, ast.Import) and not alias.asname
                    found[alias.asname or alias.name.partition(".")[0]] = path[:1] if is_outermost else path
        return found

    def uses(self, inherited: dict[str, Dotted]) -> Iterator[Use]:
        """`inherited` are the variables of its .pxd."""
        for statement, node in self._imports():
            is_from = isinstance(node, ast.ImportFrom)
            module = self._modules.module_of(self._file, node, getattr(node, "module", "") or "") if is_from else None
            if module and self._modules.is_of_bindings(module):
                yield self._use(module, statement.end() - len(statement[0].lstrip()), is_import=True)
            for alias, path in self._modules.imported(self._file, node):
                if path and alias.name != "*" and self._modules.is_of_bindings(path):
                    *_, last = re.finditer(rf"(?<![\w.])(?<!\bas ){re.escape(alias.name)}\b", statement[0])
                    yield self._use(path, statement.start() + last.start(), is_import=True)
        variables = inherited | self.variables()
        for dotted in _DOTTED.finditer(_STATEMENT.sub(lambda found: " " * len(found[0]), self._code)):
            first, *steps = dotted[0].split(".")
            path, offset = variables.get(first), dotted.start() + len(first) + 1
            for step in steps:
                path = self._modules.step(self._file, path, step) if path else None
                if path:
                    yield self._use(path, offset, is_import=False)
                offset += len(step) + 1

    def is_guarded(self, line: int) -> bool:
        """Within a `try`, or a branch of a test of the version or of a name."""
        lines = self._code.split("\n")[:line]
        indent, is_in_chain = _indent_of(lines[-1]), False
        for text in (each for each in reversed(lines[:-1]) if each.strip()):
            if _indent_of(text) > indent or (_indent_of(text) == indent and not is_in_chain):
                continue
            header, indent = _HEADER.match(text), _indent_of(text)
            keyword = header[2].lower() if header else ""
            if keyword == "try" or (keyword and (names_cuda_version(text) or "hasattr" in text)):
                return True
            is_in_chain = keyword in ("elif", "else", "except")
        return False

    def _imports(self) -> Iterator[tuple[re.Match[str], ast.Import | ast.ImportFrom]]:
        for statement in _STATEMENT.finditer(self._code):
            yield from ((statement, node) for node in imports_in(re.sub(r"\bcimport\b", "import", statement[0])))

    def _use(self, path: Dotted, offset: int, *, is_import: bool) -> Use:
        line_start = self._code.rfind("\n", 0, offset) + 1
        column = len(self._code[line_start:offset].encode())
        return Use(path, self._code.count("\n", 0, offset) + 1, column, "import" if is_import else "attribute")


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())

"""The checked files, whatever the toolkit: which of them import which, and their syntax, parsed when it is needed."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from cudagen.analysis.check.cython import as_python, restore_names
from cudagen.analysis.check.findings import Finding
from cudagen.analysis.check.modules import FORMER_NAMES, NVIDIAS, Modules
from cudagen.analysis.check.skimming import Import, imports_in, outside_imports, parse, without_bodies
from cudagen.analysis.check.sources import CYTHON_SUFFIXES, SourceFile, read_source
from cudagen.analysis.check.uses import Dotted
from cudagen.analysis.check.values import Class, Definition

_UNREADABLE = (SyntaxError, ValueError, OSError, RecursionError, MemoryError)


class Tree:
    def __init__(self, files: Sequence[Path], packages: Collection[Dotted], *, skims: bool) -> None:
        """Unless it `skims`, each file is parsed whole and has the empty word, so that all of it is read."""
        self.skims = skims
        self.modules = Modules(files, packages)
        self.sources: dict[Path, SourceFile] = {}
        self.unread: list[Finding] = []
        for file in files:
            try:
                self.sources[file] = read_source(file)
            except _UNREADABLE as error:
                self.report_unread(file, error)
        self.text, self.cells = cache(self._text), cache(self._cells)
        self.body, self.body_text = cache(self._body), cache(self._body_text)
        self.lines = cache(lambda file: self.sources[file].text.split("\n"))
        self._bodies: dict[Path, dict[int, str]] = {}  # that were left out, each by its first line
        # The survey completes these three, so that they are whole before any problem is judged.
        self.words: dict[Path, set[str]] = defaultdict(set)  # so far, those that come straight from the bindings
        self.assigned: set[Dotted] = set()  # what the code itself sets on the bindings' modules and classes
        self.subclasses: set[Class] = set()  # of the bindings' classes
        # Each variable that a file imports from another, with that file and its name there, unless it is the file.
        self.links: dict[Path, list[tuple[str, Path, str]]] = defaultdict(list)
        self._imported: dict[Path, set[Dotted]] = defaultdict(set)  # of the bindings
        self.importers: dict[Path, set[Path]] = defaultdict(set)
        self.with_postponed_annotations: set[Path] = set()
        names = [".".join(each) for each in (*packages, NVIDIAS, *((NVIDIAS[0], name) for name in FORMER_NAMES))]
        package_name = re.compile(rf"(?:{'|'.join(map(re.escape, [*names, 'from cuda']))})\b")
        for file, source in self.sources.items():
            text = source.text.replace("cimport", "import") if file.suffix in CYTHON_SUFFIXES else source.text
            for node in imports_in(text):
                self._link(file, node)
            # The package may be named in a string for importlib, or in an import that has a syntax error.
            self.words[file].update(outside_imports(package_name, text) if skims else [""])
            if pxd := self.pxd_of(file):
                self.links[file].append(("*", pxd, "*"))
                self.importers[pxd].add(file)

    def pxd_of(self, file: Path) -> Path | None:
        """A .pyx has its names with no import."""
        return file.with_suffix(".pxd") if file.suffix == ".pyx" and file.with_suffix(".pxd") in self.sources else None

    def imports(self, file: Path, module: Dotted) -> bool:
        """By a statement, or by a string for `importlib`."""
        is_bound = any(path[: len(module)] == module for path in self._imported[file])
        return is_bound or any(f"{quote}{'.'.join(module)}{quote}" in self.text(file) for quote in "'\"")

    def last_line(self, file: Path, node: Definition) -> int:
        return max(node.end_lineno or 0, _first_line(node) + self.body_text(file, node).count("\n"))

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            self.report_unread(file, ValueError("its expressions are nested too deeply"))

    def report_unread(self, file: Path, error: BaseException) -> None:
        location = self.sources.get(file, SourceFile(file, "", {})).location(getattr(error, "lineno", None) or 1)
        column = max(getattr(error, "offset", None) or 1, 1)
        message = f"not checked: {getattr(error, 'msg', None) or getattr(error, 'strerror', None) or error}"
        self.unread.append(Finding(location, column, "unread", message))

    def _link(self, file: Path, node: Import) -> None:
        modules = self.modules
        module = modules.module_of(file, node, node.module or "") if isinstance(node, ast.ImportFrom) else ()
        source = modules.file_of(file, module)
        for alias in node.names:
            variable = alias.asname or alias.name
            path = modules.step(module, alias.name) if module else tuple(alias.name.split("."))
            if path == ("__future__", "annotations"):
                self.with_postponed_annotations.add(file)
            if modules.is_of_bindings(path):
                self.words[file].add("" if variable == "*" else variable.partition(".")[0])
                self._imported[file].add(path)
                continue
            for other, name in ((source, alias.name), (modules.file_of(file, path), "")):
                if other:
                    self.links[file].append((variable, other, name))
                    self.importers[other].add(file)

    def _text(self, file: Path) -> str:
        text = self.sources[file].text
        return as_python(text) if file.suffix in CYTHON_SUFFIXES else text

    def _cells(self, file: Path) -> list[list[ast.stmt]]:
        """Each cell of a notebook stands or falls by itself. Any other file is one."""
        if file.suffix in CYTHON_SUFFIXES:
            statements = self._parse(file, self.text(file))
            restore_names(statements, self.sources[file].text, self.text(file))
            return [statements]
        if self.skims and not self.sources[file].cell_starts:
            with suppress(*_UNREADABLE):
                outline, bodies = without_bodies(self.text(file))
                statements, self._bodies[file] = parse(outline).body, bodies
                return [statements]
        starts = [start - 1 for start in self.sources[file].cell_starts.values()]
        if not starts:
            return [self._parse(file, self.text(file))]
        spans = zip(starts, [*starts[1:], None], strict=True)
        return [self._parse_block(file, start + 1, "\n".join(self.lines(file)[start:end])) for start, end in spans]

    def _body(self, file: Path, node: Definition) -> list[ast.stmt]:
        if isinstance(node, ast.Lambda):
            return [ast.copy_location(ast.Return(node.body), node.body)]
        line = node.body[0].lineno
        text = self._bodies.get(file, {}).get(line) if isinstance(node.body[0], ast.Pass) else None
        return node.body if text is None else self._parse_block(file, line, text)

    def _body_text(self, file: Path, node: Definition) -> str:
        line = _first_line(node)
        return self._bodies.get(file, {}).get(line) or "\n".join(self.lines(file)[line - 1 : node.end_lineno])

    def _parse_block(self, file: Path, line: int, text: str) -> list[ast.stmt]:
        """It may be indented as a whole."""
        first = re.search(r"(?m)^([ \t]*)[^\s#]", text)
        if not (first and first[1]):
            return self._parse(file, "\n" * (line - 1) + text)
        statements = self._parse(file, "\n" * (line - 2) + "if 1:\n" + text)
        return [*statements[0].body, *statements[1:]] if statements and isinstance(statements[0], ast.If) else []

    def _parse(self, file: Path, text: str) -> list[ast.stmt]:
        try:
            return parse(text).body
        except _UNREADABLE as error:
            self.report_unread(file, error)
            return []


def _first_line(node: Definition) -> int:
    """Of its body."""
    return node.lineno if isinstance(node, ast.Lambda) else node.body[0].lineno

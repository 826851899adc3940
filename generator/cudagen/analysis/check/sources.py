"""The files to check, and their text."""

import io
import json
import os
import re
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cudagen.analysis.check.findings import Location
from cudagen.build.output import MANIFEST

MAX_BYTES = 8 << 20
MAX_NOTEBOOK_BYTES = 128 << 20  # most of one is its outputs
CYTHON_SUFFIXES = (".pyx", ".pxd", ".pxi")
_PYTHON_SUFFIXES = (".py", ".pyi", ".ipynb")
_SKIPPED_FOLDERS = {"__pycache__", "node_modules"}
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:(?:[\w, ]+= *)?[%!](?![= ]).*(?:(?<=\\)\n.*)*|! .*|\?.*|[\w.]+\?+[ \t]*$)")
_TIMED = re.compile(r"(?m)^([ \t]*)%time +")
_CELL_OF_PYTHON = re.compile(r"\s*%%(time|timeit|capture|prun)\b")


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: str
    cell_starts: dict[int, int]  # in a notebook: the first line of each cell of code, by its number

    def location(self, line: int) -> Location:
        cell = max((number for number, start in self.cell_starts.items() if start <= line), default=0)
        return Location(self.path, cell, line - self.cell_starts.get(cell, 1) + 1)


def files_in(paths: Sequence[Path], excluded: Sequence[str]) -> list[Path]:
    """In a folder, hidden folders, virtual environments and cudagen's own output are passed over."""
    found = (file for path in paths for file in (_walk(path, excluded) if path.is_dir() else [path]))
    return [file for file in dict.fromkeys(found) if not _is_excluded(file, excluded)]


def _walk(folder: Path, excluded: Sequence[str]) -> Iterator[Path]:
    for child in sorted(folder.iterdir()):
        if not child.is_dir():
            if child.suffix.lower() in _PYTHON_SUFFIXES or child.suffix in CYTHON_SUFFIXES:
                yield child
        elif not (
            child.name.startswith(".")
            or child.name in _SKIPPED_FOLDERS
            or child.is_symlink()
            or _is_excluded(child, excluded)
            or any((child / name).exists() for name in ("pyvenv.cfg", "conda-meta", MANIFEST))
        ):
            yield from _walk(child, excluded)


def _is_excluded(path: Path, globs: Sequence[str]) -> bool:
    """A glob may match any run of a path's parts: "tests", "*_pb2.py", "src/old"."""
    whole = f"/{os.path.relpath(path)}/" if globs else ""
    patterns = (os.path.relpath(glob) for glob in globs if glob)
    return any(fnmatchcase(whole, f"*/{pattern}/*") for pattern in patterns)


def read_source(path: Path) -> SourceFile:
    """Raises OSError, ValueError or SyntaxError."""
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_BYTES
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if path.stat().st_size > limit:
        raise ValueError(f"it is larger than {limit >> 20} MiB, which is the limit")
    if is_notebook:
        return _notebook(path)
    with tokenize.open(path) as file:
        return SourceFile(path, file.read(), {})


def _notebook(path: Path) -> SourceFile:
    """As one module, with IPython's own lines blanked."""
    texts, starts, line = ["\n"], {}, 2  # an indented cell is parsed under a line before it
    try:
        notebook = json.loads(path.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        for number, cell in enumerate(notebook["cells"] if "python" in language.lower() else (), start=1):
            if cell["cell_type"] == "code":
                texts.append(_as_python(io.StringIO("".join(cell["source"]), newline=None).read()) + "\n")
                starts[number], line = line, line + texts[-1].count("\n")
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError):
        raise ValueError("it is not a notebook of format 4") from None
    return SourceFile(path, "".join(texts), starts)


def _as_python(cell: str) -> str:
    if cell.lstrip().startswith("%%") and not _CELL_OF_PYTHON.match(cell):
        return ""
    return _MAGIC.sub(lambda magic: magic[1] + "pass" + "\n" * magic[0].count("\n"), _TIMED.sub(r"\1", cell))

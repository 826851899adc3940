"""Check the names that Python source takes from the bindings against toolkits."""

import ast
import enum
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from cudagen.analysis.references import FORMER_NAMES, Dotted, Usage, imports_in, module_of, read_usage, words_in
from cudagen.errors import CudagenError
from cudagen.model import Api
from cudagen.parse import load_api
from cudagen.plan.names import BUILT_IN
from cudagen.plan.typer import Typer
from cudagen.plan.types import Enumeration
from cudagen.selection import available, toolkit_for
from cudagen.spec import Library, library_names, load_library

MAX_BYTES = 8 << 20  # of one source file
_SKIPPED_FOLDERS = {"__pycache__", "node_modules"}
_OF_ANY_ENUM = {*dir(int), *dir(enum.IntEnum), *dir(enum.EnumType), "name", "value"}


@dataclass(frozen=True, order=True)
class Finding:
    file: Path
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


class Vocabulary:
    """The names of one library's module."""

    def __init__(self, api: Api, library: Library) -> None:
        typer = Typer(api, library, raises=False)
        classes = {name: cls for _, name, cls in typer.named_types() if cls}
        enums = {name: cls for name, cls in classes.items() if isinstance(cls, Enumeration)}
        self.release = api.release
        self.members = {name: {member.name: member.value for member in cls.members} for name, cls in enums.items()}
        self.homes = {member.name: cls.name for cls in enums.values() for member in cls.members}
        self.names = {typer.names[name] for name in (*api.functions_by_name, *typer.names.constants)}
        self.names |= {*classes, *BUILT_IN, *library.style.aliases, library.error_name}


class Checker:
    def __init__(
        self, paths: Sequence[Path], sources: Sequence[str | Path], packages: Sequence[str], cache_dir: Path
    ) -> None:
        self.files = list(dict.fromkeys(file for path in paths for file in _python_files(path)))
        self.guarded = 0  # missing names that the code allows for
        self._sources, self._cache_dir = sources, cache_dir
        self._modules = {
            (*package.split("."), name): name for package in packages for name in library_names()
        } | FORMER_NAMES
        self._by_name: dict[Dotted, list[Path]] = {}
        for file in self.files:
            name = _module_name(file)
            for start in range(len(name)):
                self._by_name.setdefault(name[start:], []).append(file)
        self._usages: dict[Path, Usage] = {}
        self._open: set[Path] = set()  # being read, when imports go in a circle
        self._unreadable: list[Finding] = []
        self._vocabulary = cache(self._load_vocabulary)
        self.releases = [toolkit_for(source, [], cache_dir).release for source in sources]

    def findings(self) -> list[Finding]:
        found = [finding for file in self.files for finding in self._check(file)]
        return sorted({*found, *self._unreadable})

    def unmentioned(self, enum_name: str) -> Iterator[tuple[str, int, dict[str, int]]]:
        """For each toolkit: its release, the number of members, and those that no file mentions."""
        words = {word for file in self.files for word in words_in(self._parse(file))}
        words |= {reference.path[-1] for file in self.files for reference in self._usage(file).references}
        library, _, name = enum_name.rpartition(".")
        known: set[str] = set()
        for source in self._sources:
            vocabularies = (self._vocabulary(source, each) for each in ([library] if library else library_names()))
            for vocabulary in filter(None, vocabularies):
                known |= vocabulary.members.keys()
                if members := vocabulary.members.get(name):
                    mentioned = {value for member, value in members.items() if member in words}
                    yield (vocabulary.release, len(members), {m: v for m, v in members.items() if v not in mentioned})
                    break
        if name not in known:
            raise CudagenError(
                f"--coverage: there is no enum {enum_name} in CUDA {' or '.join(self.releases)}.{_nearest(name, known)}"
            )

    def _check(self, file: Path) -> Iterator[Finding]:
        lines: list[str] = []
        for reference in self._usage(file).references:
            library, names = self._locate(reference.path)
            problems: dict[str, list[str]] = {}
            for source, release in zip(self._sources, self.releases, strict=True):
                if library and (problem := self._problem(self._vocabulary(source, library), library, names)):
                    problems.setdefault(problem, []).append(release)
            for problem, releases in problems.items():
                if reference.is_guarded and "belongs to" not in problem:
                    self.guarded += 1
                    continue
                if not lines:
                    with tokenize.open(file) as text:
                        lines = text.read().split("\n")
                column = len(lines[reference.line - 1].encode()[: reference.column].decode()) + 1
                yield Finding(file, reference.line, column, problem.replace("{releases}", ", ".join(releases)))

    def _problem(self, vocabulary: Vocabulary | None, library: str, names: Dotted) -> str | None:
        """With the last name only: those before it are references of their own."""
        if vocabulary is None:
            return None if names else f"CUDA {{releases}} has no {library} library"
        if not names or (names[-1].startswith("_") and not names[-1].startswith("__CUDA")):
            return None
        name = names[-1]
        if len(names) == 1 and name not in vocabulary.names:
            subject, candidates = f"{library} has no {name}", vocabulary.names
        elif len(names) == 2 and name not in {*vocabulary.members.get(names[0], [name]), *_OF_ANY_ENUM}:
            subject, candidates = f"{names[0]} has no member {name}", set(vocabulary.members[names[0]])
        else:
            return None
        if name in vocabulary.homes:
            return f"{subject}; it belongs to {vocabulary.homes[name]}"
        return f"{subject} in CUDA {{releases}}.{_nearest(name, candidates)}".rstrip(".")

    def _locate(self, path: Dotted, depth: int = 0) -> tuple[str | None, Dotted]:
        """The library that a path leads into, and the names after it. It may lead through a checked file."""
        for length in range(1, len(path) + 1):
            if path[:length] in self._modules:
                return self._modules[path[:length]], path[length:]
        for length in range(len(path) - 1, 0, -1):
            files = self._by_name.get(path[:length], [])
            if len(files) == 1 and depth < 10 and (target := self._usage(files[0]).exports.get(path[length])):
                library, names = self._locate((*target, *path[length + 1 :]), depth + 1)
                # What the other file itself names wrongly is reported there.
                return (library, names) if path[length + 1 :] else (None, ())
        return None, ()

    def _usage(self, file: Path) -> Usage:
        if file not in self._usages:
            self._usages[file] = Usage()
            tree, package = self._parse(file), file.resolve().parent.parts
            self._open.add(file)
            try:
                if self._may_use_bindings(tree, package):
                    self._usages[file] = read_usage(tree, package, self._star)
            except RecursionError:
                self._unreadable.append(Finding(file, 1, 1, "not checked: its expressions are nested too deeply"))
            self._open.remove(file)
        return self._usages[file]

    def _parse(self, file: Path) -> ast.Module:
        try:
            if file.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB, which is the limit")
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(file.read_bytes())
        except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
            line, column = getattr(error, "lineno", None) or 1, getattr(error, "offset", None) or 1
            self._unreadable.append(Finding(file, line, max(column, 1), f"not checked: {getattr(error, 'msg', error)}"))
            return ast.Module([], [])

    def _may_use_bindings(self, tree: ast.Module, package: Dotted) -> bool:
        """Most files of a project import nothing that leads to them, and need no closer look."""
        for node in imports_in(tree):
            for alias in node.names:
                path = (*module_of(node, package), *alias.name.removesuffix("*").split("."))
                path = path if path[-1] else path[:-1]
                is_whole_package = isinstance(node, ast.Import) and not alias.asname
                starts = path[:1] if is_whole_package else path
                if any(starts[: len(module)] == module[: len(starts)] for module in self._modules):
                    return True
                if self._mentions(path) or (isinstance(node, ast.ImportFrom) and self._mentions(path[:-1], path[-1:])):
                    return True
        return False

    def _mentions(self, module: Dotted, name: Dotted = ()) -> bool:
        """Whether the checked file of that name has a variable (of that name) that leads to the bindings."""
        files = self._by_name.get(module, [])
        if len(files) != 1 or files[0] in self._open:
            return len(files) == 1
        exports = self._usage(files[0]).exports
        targets = (exports.get(each) for each in name or exports)
        return any(target and self._locate((*target, ""))[0] for target in targets)

    def _star(self, module: Dotted) -> set[str]:
        library = self._modules.get(module)
        vocabularies = (self._vocabulary(source, library) for source in self._sources if library)
        return {name for vocabulary in filter(None, vocabularies) for name in vocabulary.names}

    def _load_vocabulary(self, source: str | Path, name: str) -> Vocabulary | None:
        for located in available(source, [load_library(name)], self._cache_dir):
            return Vocabulary(load_api(located, self._cache_dir), located.library)
        return None


def _python_files(path: Path) -> Iterator[Path]:
    """In a folder, hidden folders and virtual environments are passed over."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.is_dir():
            if child.suffix == ".py":
                yield child
        elif not (
            child.name.startswith(".")
            or child.name in _SKIPPED_FOLDERS
            or child.is_symlink()
            or (child / "pyvenv.cfg").exists()
        ):
            yield from _python_files(child)


def _module_name(file: Path) -> Dotted:
    """From the root of the file system, since any ending of that may be what it is imported as."""
    file = file.resolve()
    return file.parent.parts if file.stem == "__init__" else (*file.parent.parts, file.stem)


def _nearest(name: str, candidates: set[str]) -> str:
    close = get_close_matches(name, sorted(candidates), n=1, cutoff=0.9)
    return f" Did you mean {close[0]}?" if close else ""

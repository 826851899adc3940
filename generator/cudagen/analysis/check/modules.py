"""What an import means: the bindings, a checked file that may pass some of them on, or neither."""

import ast
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, reduce
from itertools import takewhile
from pathlib import Path

from cudagen.analysis.check.skimming import Import
from cudagen.analysis.check.uses import Dotted

NVIDIAS, NVMATHS = ("cuda", "bindings"), ("nvmath", "bindings")
# NVIDIA's modules before they moved into cuda.bindings.
FORMER_NAMES = {"cuda": "driver", "cudart": "runtime", "nvrtc": "nvrtc"}
FORMER_NAMES |= {f"c{old}": f"cy{new}" for old, new in FORMER_NAMES.items()}
FORMER_NAMES_GONE_IN = "13.0"
FORMER_VERSION, FORMER_VERSION_GONE_BY = ("cuda", "__version__"), "13.1"
_ROOT = "/"  # begins the path of a relative import, which is that of its folder


@dataclass(frozen=True)
class BindingsPath:
    """Where a path leads within the bindings."""

    package: Dotted
    module: str  # which may not exist
    steps: Dotted
    major: int | None = None  # if it is in `cu12` or the like
    former_name: str | None = None


class Modules:
    def __init__(self, files: Sequence[Path], packages: Collection[Dotted]) -> None:
        self._packages = sorted({*packages, NVIDIAS}, key=len, reverse=True)
        resolve = cache(Path.resolve)
        self._folders = {file: resolve(file.parent).parts for file in files}
        self._by_name: dict[Dotted, list[tuple[Dotted, Path]]] = {}  # each with the folder that the name starts in
        # Of the files of one module, a .py stands for it before a .pyx, and that before a .pxd.
        modules = {
            file.with_suffix(""): file for kind in (".pxd", ".pyx", ".py") for file in files if file.suffix == kind
        }
        for file in modules.values():
            name = self._folders[file] if file.stem == "__init__" else (*self._folders[file], file.stem)
            for start in range(len(name)):
                if not start or not _is_package(name[:start]):
                    self._by_name.setdefault(name[start:], []).append((name[:start], file))
        self.is_of_bindings, self.place = cache(self._is_of_bindings), cache(self._place)
        self._outermost = {package[0] for package in self._packages}

    def _place(self, path: Dotted) -> BindingsPath | None:
        for package in self._packages:
            if path[: len(package)] == package and (rest := path[len(package) :]):
                if rest[0].startswith("cu") and rest[0][2:].isdecimal():
                    return BindingsPath(package, rest[1], rest[2:], int(rest[0][2:])) if rest[1:] else None
                return BindingsPath(package, rest[0], rest[1:])
        if path[1:] and path[0] == NVIDIAS[0] and path[1] in FORMER_NAMES:
            return BindingsPath(NVIDIAS, FORMER_NAMES[path[1]], path[2:], former_name=".".join(path[:2]))
        return None

    def _is_of_bindings(self, path: Dotted) -> bool:
        """Or a slip of the pen for their package."""
        if not path or path[0] not in self._outermost:
            return False
        if path in (NVIDIAS[:1], FORMER_VERSION) or misspells_package(path):
            return True
        return self.place(path) is not None or any(path[: len(each)] == each for each in self._packages)

    def step(self, path: Dotted, name: str) -> Dotted:
        """A relative import may lead into a package of the user's bindings."""
        longer = (*path, name)
        if path[:1] == (_ROOT,):
            return next((each for each in self._packages if longer[-len(each) :] == each), longer)
        return longer

    def file_of(self, importer: Path, module: Dotted) -> Path | None:
        """The nearest file of that name. One outside any package is found only from its folder and those below."""
        if module not in self._by_name:
            return None
        here, by_nearness = self._folders[importer], defaultdict(list)
        for start, file in self._by_name[module]:
            if file != importer and (len(module) > 1 or file.stem == "__init__" or here[: len(start)] == start):
                shared_folders = list(takewhile(bool, map(str.__eq__, here, self._folders[file])))
                by_nearness[len(shared_folders)].append(file)
        nearest = by_nearness[max(by_nearness, default=0)]
        return nearest[0] if len(nearest) == 1 else None

    def module_of(self, importer: Path, node: Import, dotted: str) -> Dotted:
        """What a statement's module, or one of its plain names, leads to."""
        folder, level = self._folders[importer], node.level if isinstance(node, ast.ImportFrom) else 0
        start = folder[: max(len(folder) - level + 1, 1)] if level else ()
        return reduce(self.step, filter(None, dotted.split(".")), start)


def misspells_package(path: Dotted) -> bool:
    return len(path) > 1 and path[0] == NVIDIAS[0] and path[1] != NVIDIAS[1] and _is_near(path[1], NVIDIAS[1])


@cache
def _is_near(word: str, other: str) -> bool:
    return bool(get_close_matches(word, [other], cutoff=0.8))


@cache
def _is_package(folder: Dotted) -> bool:
    return Path(*folder, "__init__.py").exists()

"""Find a shared library. One of a toolkit's is only ever of the major version that the bindings were made from."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

try:
    from ._built_from import FOLDERS
except ImportError:  # the package has left the machine that made it
    FOLDERS = {}

ON_WINDOWS = sys.platform == "win32"
DRIVER = "nvcuda.dll" if ON_WINDOWS else "libcuda.so.1"
BY_THE_LOADER = "the system's loader finds it" + ("" if ON_WINDOWS else ", as by LD_LIBRARY_PATH or ldconfig")
_PATH_AT_IMPORT = sys.path  # for a first call at exit, when sys.path is None
_IN_A_WHEEL = ("bin/x86_64", "bin", "nvvm/bin") if ON_WINDOWS else ("lib64", "lib", "nvvm/lib64")
_IN_A_TOOLKIT = (*_IN_A_WHEEL, *(("bin/x64", "nvvm/bin/x64") if ON_WINDOWS else ("targets/*/lib",)))
_IN_CONDA = (*_IN_A_TOOLKIT, *(f"Library/{each}" for each in _IN_A_TOOLKIT if ON_WINDOWS))
_IN_TORCH = ("torch/lib",) if ON_WINDOWS else ()  # on Linux, it takes NVIDIA's wheels
_FIRST_WITH_ONE_FOLDER = 13  # its wheels share nvidia/cu13; before, each has its own, such as nvidia/cublas


class Search:
    def __init__(
        self,
        name: str,
        *,
        soname: str,
        major: int,
        has_banner: bool,
        wheel_folders: tuple[str, ...],
        pin: tuple[str, ...],
        never_exported: tuple[str, ...],
        needs: list[str],
        remedy: str,
    ) -> None:
        self.name, self.soname, self.remedy = name, soname, remedy
        self.needs = needs  # sonames
        self.major = major  # of the toolkit; 0 if it has none
        self.has_banner = has_banner  # so its content tells its major version, whatever the file's name is
        self.wheel_folders = wheel_folders
        self.pin = pin  # the name and version of the wheel that the headers came with, if any
        self.never_exported = never_exported  # globs
        self.built_from = FOLDERS.get(name, [])

    def candidates(self) -> Iterator[str]:
        """What to give the loader, in order. An empty one stands for a copy that the process has already loaded."""
        return (place for places, _ in self._stages() for place in places)

    def prepared_candidates(self) -> Iterator[str]:
        """The loader would take a file's needs from LD_LIBRARY_PATH first, and miss those in another wheel."""
        for place in self.candidates():
            if os.sep in place:
                self._load_needs(Path(place).parent)
            yield place

    def _load_needs(self, folder: Path) -> None:
        """Those that came with the library go first. If one cannot be had, the loader will say so."""
        lacking = [soname for soname in self.needs if not is_loaded(soname)] if sys.meta_path else []
        if not lacking:
            return
        import ctypes

        beside = _matching([str(folder.parents[2])], _of_nvidias()) if folder.match("*/nvidia/*/*") else []
        folders = [folder, *sorted([*beside, *environment_folders()], key=self._is_of_another_major)]
        for soname in lacking:
            for path in files_in(folders, [soname]):
                with suppress(OSError):
                    ctypes.CDLL(path)
                    break

    def why_chosen(self, candidate: str) -> str:
        return next(reason for places, reason in self._stages() if candidate in places)

    def _stages(self) -> Iterator[tuple[Iterable[str], str]]:
        yield map(str, Path(__file__).parent.glob(f"_linked_{self.name}.*so")), "this package holds it"
        yield [""], "the process had loaded it already"
        yield self._within([Path(folder) for folder in self.built_from]), "the package was built beside it"
        installed = environment_folders(self.wheel_folders, has_nvidias=bool(self.major))
        yield self._within(sorted(installed, key=self._is_of_another_major)), "it is installed in this environment"
        yield [self.soname], BY_THE_LOADER
        if ON_WINDOWS:
            yield self._within(system_folders()), "it is on PATH"
        if self.major:
            yield self._within(toolkit_folders()), "it is in CUDA_HOME, CUDA_PATH or an installed toolkit"

    def advice(self) -> str:
        for folder in self.built_from:
            if not Path(folder).is_dir():
                cause = f"{folder} is gone, as when cudagen's cache is deleted or moved."
                return f"{cause} Build the package again to get it back. Or else: {self.remedy}"
        return self.remedy

    def why_missing(self, symbol: str, path: str) -> str:
        """Why the library at `path` lacks a function, if it is known that an upgrade would not help."""
        if any(fnmatchcase(symbol, glob) for glob in self.never_exported):
            return "The headers declare the function, but no known release of the library exports it."
        if not self.pin or sys.meta_path is None:  # nothing can be imported at exit
            return ""
        from importlib.metadata import distributions  # slow to import, and only needed for this error

        (name, version), folder = self.pin, Path(path).resolve().parent
        installed = distributions(name=name, path=[str(site) for site in folder.parents[2:4]])
        is_from_cache = folder.parent.name == f"{name}-{version}"
        if is_from_cache or any(_numbers(each.version) >= _numbers(version) for each in installed):
            return "The headers declare the function, but the library does not export it, though it is no older."
        return ""

    def _is_of_another_major(self, folder: Path) -> bool:
        """cuSPARSE and cuRAND have one soname in CUDA 12 and 13, and the wheels of both may be installed."""
        wheel = next((each for each in folder.parents[:2] if each.parent.name == "nvidia"), None)
        if self.wheel_folders or not self.major or wheel is None:
            return False
        return wheel.name != f"cu{self.major}" if self.major >= _FIRST_WITH_ONE_FOLDER else wheel.match("cu[0-9]*")

    def _within(self, folders: list[Path]) -> Iterator[str]:
        names = [self.soname]
        if self.has_banner:  # the wheels of CUDA 11 and 12 name libNVVM without a version
            names.append(self.soname.partition(".so")[0] + ".so")
        return files_in(folders, names)


def is_loaded(soname: str) -> bool:
    import ctypes  # it takes as long as all the rest of an import

    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(soname))
    try:
        ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def environment_folders(wheel_folders: tuple[str, ...] = (), has_nvidias: bool = True) -> list[Path]:
    """Where pip and conda put libraries."""
    nvidias = [*_of_nvidias(), *_IN_TORCH] if has_nvidias else []
    roots = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX")))
    condas = [root for root in roots if Path(root, "conda-meta").is_dir()]
    return _matching(sys.path or _PATH_AT_IMPORT, [*wheel_folders, *nvidias]) + _matching(condas, _IN_CONDA)


def _of_nvidias() -> list[str]:
    return [f"nvidia/*/{subfolder}" for subfolder in _IN_A_WHEEL]


def system_folders() -> list[Path]:
    """Where the system's loader is likely to look, or on Windows where programs expect it to."""
    named = filter(None, os.environ.get("PATH" if ON_WINDOWS else "LD_LIBRARY_PATH", "").split(os.pathsep))
    usual = [] if ON_WINDOWS else _matching(["/usr"], ["lib64", "lib/*-linux-gnu"])
    return [*map(Path, filter(_is_trusted, named)), *usual]


def toolkit_folders() -> list[Path]:
    homes = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")))
    root, names = "/usr/local", "cuda*"
    if ON_WINDOWS:
        root, names = os.environ.get("PROGRAMFILES", ""), "NVIDIA GPU Computing Toolkit/CUDA/v*"
    return _matching(homes, _IN_A_TOOLKIT) + _matching([root], [f"{names}/{each}" for each in _IN_A_TOOLKIT])


def _is_trusted(folder: str) -> bool:
    """On Windows, programs are started in folders that anyone can write to, such as Downloads."""
    return not ON_WINDOWS or Path(folder).is_absolute()


def files_in(folders: list[Path], names: list[str]) -> Iterator[str]:
    paths = (str((folder / name).absolute()) for folder in folders for name in names)
    return filter(os.path.exists, paths)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _matching(roots: Iterable[str], patterns: Sequence[str]) -> list[Path]:
    return [
        path for root in filter(_is_trusted, roots) for pattern in patterns for path in sorted(Path(root).glob(pattern))
    ]

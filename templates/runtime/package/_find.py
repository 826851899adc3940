"""Find a shared library. One of a toolkit's is only ever of the major version that the bindings were made from."""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ._errors import missing_library

try:
    from ._built_from import FOLDERS
except ImportError:  # the package has left the machine that made it
    FOLDERS = {}

_PATH_AT_IMPORT = sys.path  # for a first call at exit, when sys.path is None
_SUBFOLDERS = ("lib64", "lib", "nvvm/lib64", "targets/*/lib")
_RTLD_DI_LINKMAP = 2

Candidates = Iterator[tuple[str, int]]  # each with the mode for dlopen


class Search:
    def __init__(
        self,
        name: str,
        *,
        soname: str,
        major: int,
        banner: str,
        companions: tuple[str, ...],
        wheel_folders: tuple[str, ...],
        remedy: str,
    ) -> None:
        self.soname, self.remedy = soname, remedy
        self.major = major  # of the toolkit; 0 if it has none
        self.banner = banner  # text that the right major version holds, where the soname does not tell
        self.companions = companions  # globs for the files beside it that it needs
        self.wheel_folders = wheel_folders
        self.built_from = FOLDERS.get(name, [])

    def open(self) -> int:
        """The handle from dlopen."""
        tried: list[str] = []
        for place, mode in self._candidates():
            try:
                return self._open(place, mode)
            except OSError as error:
                if not mode & os.RTLD_NOLOAD:
                    tried.append(str(error))
        raise missing_library("\n  ".join([f"{self.soname} could not be loaded. {self._advice()} Tried:", *tried]))

    def _advice(self) -> str:
        for folder in self.built_from:
            if not Path(folder).is_dir():
                cause = f"{folder} is gone, as when cudagen's cache is deleted or moved."
                return f"{cause} Build the package again to get it back. Or else: {self.remedy}"
        return self.remedy

    def _open(self, place: str, mode: int) -> int:
        if os.sep in place:
            self._check_banner(place)
        library = ctypes.CDLL(place, mode)
        if os.sep not in place:
            self._check_banner(_path_of(library))
        # The library opens these by name, and some of NVIDIA's wheels do not tell it to look beside itself.
        for pattern in self.companions:
            for path in sorted(Path(_path_of(library)).parent.glob(pattern)):
                ctypes.CDLL(str(path))
        return int(library._handle)

    def _check_banner(self, path: str) -> None:
        if self.banner and not _contains(path, self.banner):
            raise OSError(f"{path}: not of CUDA {self.major}")

    def _candidates(self) -> Candidates:
        yield self.soname, os.RTLD_NOW | os.RTLD_NOLOAD  # one copy is enough, if another package has loaded it
        yield from self._within([Path(folder) for folder in self.built_from])
        yield from self._within(environment_folders(self.wheel_folders, has_nvidias=bool(self.major)))
        yield self.soname, os.RTLD_NOW
        if self.major:
            yield from self._within(toolkit_folders())

    def _within(self, folders: list[Path]) -> Candidates:
        names = [self.soname]
        if self.banner:  # the wheels of CUDA 11 and 12 name libNVVM without a version
            names.append(self.soname.partition(".so")[0] + ".so")
        return ((path, os.RTLD_NOW) for path in files_in(folders, names))


def environment_folders(wheel_folders: tuple[str, ...] = (), has_nvidias: bool = True) -> list[Path]:
    """Where pip and conda put libraries."""
    nvidias = [f"nvidia/*/{subfolder}" for subfolder in _SUBFOLDERS[:3]] if has_nvidias else []
    roots = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX")))
    condas = [root for root in roots if Path(root, "conda-meta").is_dir()]
    return _matching(sys.path or _PATH_AT_IMPORT, [*wheel_folders, *nvidias]) + _matching(condas, _SUBFOLDERS)


def system_folders() -> list[Path]:
    """Where the system's loader is likely to look."""
    named = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return [*map(Path, named), *_matching(["/usr"], ["lib64", "lib/*-linux-gnu"])]


def toolkit_folders() -> list[Path]:
    homes = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")))
    return _matching(homes, _SUBFOLDERS) + _matching(["/usr/local"], [f"cuda*/{each}" for each in _SUBFOLDERS])


def files_in(folders: list[Path], names: list[str]) -> Iterator[str]:
    paths = (str((folder / name).absolute()) for folder in folders for name in names)
    return filter(os.path.exists, paths)


def _matching(roots: Iterable[str], patterns: Sequence[str]) -> list[Path]:
    return [path for root in roots for pattern in patterns for path in sorted(Path(root).glob(pattern))]


def _contains(path: str, banner: str) -> bool:
    with Path(path).open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(banner.encode()) >= 0


def _path_of(library: ctypes.CDLL) -> str:
    """It is the second member of the library's `struct link_map`."""
    link_map = ctypes.POINTER(ctypes.c_char_p)()
    ctypes.CDLL(None).dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(link_map))
    return os.fsdecode(link_map[1])

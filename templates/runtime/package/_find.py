"""Find a shared library. One of a toolkit's is only ever of the major version that the bindings were made from."""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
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
        tried = [f"{folder} is gone. Build the package again to get it back." for folder in self._missing_folders()]
        for place, mode in self._candidates():
            try:
                return self._open(place, mode)
            except OSError as error:
                if not mode & os.RTLD_NOLOAD:
                    tried.append(str(error))
        raise missing_library("\n  ".join([f"{self.soname} could not be loaded. {self.remedy} Tried:", *tried]))

    def _missing_folders(self) -> list[str]:
        return [folder for folder in self.built_from if not Path(folder).is_dir()]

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
        for folder in self.built_from:
            yield from self._within(folder, ".")
        nvidia = [f"nvidia/*/{subfolder}" for subfolder in _SUBFOLDERS[:3]] if self.major else []
        for folder in sys.path or _PATH_AT_IMPORT:
            yield from self._within(folder, *self.wheel_folders, *nvidia)
        for root in filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX"))):
            if Path(root, "conda-meta").is_dir():
                yield from self._within(root, *_SUBFOLDERS)
        yield self.soname, os.RTLD_NOW
        if self.major:
            for root in filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))):
                yield from self._within(root, *_SUBFOLDERS)
            yield from self._within("/usr/local", *(f"cuda*/{subfolder}" for subfolder in _SUBFOLDERS))

    def _within(self, root: str, *folders: str) -> Candidates:
        names = [self.soname]
        if self.banner:  # the wheels of CUDA 11 and 12 name libNVVM without a version
            names.append(self.soname.partition(".so")[0] + ".so")
        for pattern in (f"{folder}/{name}" for folder in folders for name in names):
            yield from ((str(path.absolute()), os.RTLD_NOW) for path in sorted(Path(root).glob(pattern)))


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

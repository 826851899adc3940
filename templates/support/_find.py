"""Find a toolkit's shared library: only ever of the major version that the bindings were made from."""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._errors import LoadError
from ._libraries import LIBRARIES, MAJOR

_PATH_AT_IMPORT = sys.path  # for a first call at exit, when sys.path is None
_SUBFOLDERS = ("lib64", "lib", "nvvm/lib64", "targets/*/lib")


def open_library(name: str) -> int:
    """The handle from dlopen."""
    soname, banner, companions, remedy = LIBRARIES[name]
    tried = []
    for place, mode in _candidates(soname, has_banner=bool(banner)):
        try:
            if banner and os.sep in place and not _contains(place, banner):
                raise OSError(f"{place}: not of CUDA {MAJOR}")
            library = ctypes.CDLL(place, mode)
            if banner and os.sep not in place and not _contains(path := _path_of(library), banner):
                raise OSError(f"{path}: not of CUDA {MAJOR}")
            _load_companions(library, companions)
            return int(library._handle)
        except OSError as error:
            if not mode & os.RTLD_NOLOAD:
                tried.append(f"\n  {error}")
    raise LoadError(f"{soname} could not be loaded. {remedy} Tried:{''.join(tried)}")


def _load_companions(library: ctypes.CDLL, patterns: tuple[str, ...]) -> None:
    """The library opens these by name, and some of NVIDIA's wheels do not tell it to look beside itself."""
    for pattern in patterns:
        for path in sorted(Path(_path_of(library)).parent.glob(pattern)):
            ctypes.CDLL(str(path))


def _candidates(soname: str, *, has_banner: bool) -> Iterator[tuple[str, int]]:
    # The wheels of CUDA 11 and 12 name libNVVM without a version.
    names = (soname, soname.partition(".so")[0] + ".so")[: 1 + has_banner]

    def within(root: str | Path, *folders: str) -> Iterator[tuple[str, int]]:
        for pattern in (f"{folder}/{name}" for folder in folders for name in names):
            yield from ((str(path), os.RTLD_NOW) for path in sorted(Path(root).glob(pattern)))

    yield soname, os.RTLD_NOW | os.RTLD_NOLOAD  # one copy is enough, if another package has loaded it
    yield from within(Path(__file__).parent, "_libs/*")
    for folder in sys.path or _PATH_AT_IMPORT:
        yield from within(folder, *(f"nvidia/*/{subfolder}" for subfolder in _SUBFOLDERS[:3]))
    for root in filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX"))):
        if Path(root, "conda-meta").is_dir():
            yield from within(root, *_SUBFOLDERS)
    yield soname, os.RTLD_NOW
    for root in filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))):
        yield from within(root, *_SUBFOLDERS)
    yield from within("/usr/local", *(f"cuda*/{subfolder}" for subfolder in _SUBFOLDERS))


def _contains(path: str, banner: str) -> bool:
    with Path(path).open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(banner.encode()) >= 0


def _path_of(library: ctypes.CDLL) -> str:
    """glibc's handle is a `struct link_map`, whose second member is the path."""
    return os.fsdecode(ctypes.cast(library._handle, ctypes.POINTER(ctypes.c_char_p))[1])

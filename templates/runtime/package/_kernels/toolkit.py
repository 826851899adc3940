"""Finds NVRTC and the toolkit's headers, and compiles with them through the cache."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache as memoised
from importlib import import_module
from pathlib import Path

from .. import _core, _find
from .._libraries import LIBRARIES
from . import cache
from .binaries import FORMAT, Binary
from .sources import Source

try:
    from .._built_from import INCLUDE_FOLDERS
except ImportError:  # the package has left the machine that made it
    INCLUDE_FOLDERS = []

_SEARCH = LIBRARIES["nvrtc"]
_SEPARATE_WHEELS = ("cuda_runtime", "cuda_nvcc", "cuda_cccl")  # before CUDA 13


def compiled(source: Source, arch: str | int, instance: str = "") -> Binary:
    """`arch` is as the user has given it, or else a GPU's compute capability."""
    key = _key(source, arch, instance)
    binary = cache.read(key) if key else None
    if binary is None:
        from .compiler import Compiler  # a process whose kernels are all cached never loads it

        compiler = Compiler(str(_nvrtc_file()), [str(each) for each in _include_folders()] if source.others else [])
        binary = compiler.compile(source, [arch] if isinstance(arch, str) else arch, instance)
        if key and _key(Source(source.text, source.path, source.options, source.headers), arch, instance) == key:
            cache.write(key, binary)  # no file has changed since it was read
    return binary


def _key(source: Source, arch: str | int, instance: str) -> str | None:
    """A digest of all that the result depends on. None if that cannot be told."""
    if source.has_computed_include:
        return None
    folders = _include_folders() if source.others else []
    toolkits = [_stamp(folder / name) for folder in folders for name in ("", *sorted(source.others))]
    our_code = [_stamp(path) for path in Path(__file__).parent.glob("*.py")]
    parts = (source.text, source.path, source.options, source.headers, sorted(source.contents.items()), arch, instance)
    return hashlib.sha256(
        ascii((FORMAT, parts, _stamp(_nvrtc_file()), toolkits, sorted(our_code))).encode()
    ).hexdigest()


def _stamp(path: Path) -> tuple[str, int, int]:
    """An installer gives each file that it writes a new time."""
    try:
        about = path.stat()
    except OSError:
        return "", 0, 0
    return str(path), about.st_size, about.st_mtime_ns


@memoised
def _nvrtc_file() -> Path:
    """The file that the module `nvrtc` would load. To load it takes longer than all the rest of a cached start."""
    for candidate in _SEARCH.candidates():
        if os.sep in candidate:
            return Path(candidate).resolve()
        if candidate or _find.is_loaded(_SEARCH.soname):
            break
    import_module("..nvrtc", __package__)
    return Path(_core._Probe("nvrtc", int).open()[0]).resolve()


@memoised
def _include_folders() -> list[Path]:
    """Those beside NVRTC, those of the build, and those beside each folder in which a library is looked for."""
    beside = _headers_beside(_nvrtc_file().parent)
    elsewhere = (each for folder in _library_folders() for each in _headers_beside(folder))
    found = dict.fromkeys(each.resolve() for each in (*beside, *map(Path, INCLUDE_FOLDERS), *elsewhere))
    return [each for folder in found for each in (folder, folder / "cccl") if each.is_dir()]


def _library_folders() -> Iterator[Path]:
    yield from _find.environment_folders()
    yield from _find.toolkit_folders()


def _headers_beside(library_folder: Path) -> list[Path]:
    """None of another major version."""
    root = library_folder.parents[library_folder.parent.name == "bin"]  # as in bin/x86_64 on Windows
    roots = [root.parent / each for each in _SEPARATE_WHEELS] if root.name in ("cuda_nvrtc", "cuda_runtime") else [root]
    version_header = roots[0] / "include/cuda.h"
    if not version_header.is_file():
        return [root / "include"] if root.name == f"cu{_SEARCH.major}" else []
    with version_header.open("rb") as file:
        version = re.search(rb"#define CUDA_VERSION (\d+)", file.read(1 << 15))
    return [each / "include" for each in roots] if version and int(version[1]) // 1000 == _SEARCH.major else []

"""What a toolkit holds, wherever it came from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cudagen.errors import CudagenError
from cudagen.libraries import Library
from cudagen.toolkit.versions import METAPACKAGE, release_of

VERSION_HEADER = "cuda.h"
_SEARCHED_BYTES = 16 << 20  # the real definition is within the first few thousand
_COMMENT_OR_VERSION = re.compile(
    rb"/\*.*?(?:\*/|\Z)|//[^\r\n]*|#[ \t]*define[ \t]+CUDA_VERSION[ \t(]+([0-9]{4,9})", re.DOTALL
)


@dataclass(frozen=True)
class Toolkit:
    version: str  # "13.1.1"; "13.1" for a folder, whose headers do not tell the patch
    include_dirs: tuple[Path, ...]  # absolute; the first holds cuda.h
    library_dirs: tuple[Path, ...] = ()
    # The index's wheels for each component, {"nvrtc": ["nvidia-cuda-nvrtc"]}; empty for a folder.
    wheel_names: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def release(self) -> str:
        return release_of(self.version)

    @property
    def major(self) -> int:
        return int(self.release.partition(".")[0])

    @property
    def cuda_version(self) -> int:
        return self.major * 1000 + int(self.release.partition(".")[2]) * 10

    def headers_of(self, library: Library) -> list[str]:
        """What to include, in order."""
        interop = [name for name in library.interop_headers if self.find_header(name)]
        optional = [name for name in library.optional_headers if self.find_header(name)]
        return library.headers + optional + library.interop_needs * bool(interop) + interop

    def find_header(self, name: str) -> Path | None:
        return next((folder / name for folder in self.include_dirs if (folder / name).is_file()), None)

    def missing_headers(self, library: Library) -> list[str]:
        return [name for name in library.headers + library.included_headers if not self.find_header(name)]

    def has(self, library: Library) -> bool:
        """A fetched toolkit holds only the libraries that it was asked for."""
        return not self.missing_headers(library)

    def requirement(self, library: Library) -> str | None:
        """What pip must install for the library to load: this release or a later one of the same major."""
        if not library.binary_components:
            return None
        named = (name for part in library.binary_components for name in self.wheel_names.get(part, ()))
        through_extras = f"{METAPACKAGE}[{','.join(library.binary_components)}]"
        return f"{next(named, through_extras)}>={self.release},<{self.major + 1}"


def header_release(header: Path) -> str:
    """The release that a cuda.h declares: CUDA_VERSION 13010 is "13.1"."""
    with header.open("rb") as file:
        text = file.read(_SEARCHED_BYTES)
    for match in _COMMENT_OR_VERSION.finditer(text):
        if match[1]:
            major, rest = divmod(int(match[1]), 1000)
            return f"{major}.{rest // 10}"
    raise CudagenError(
        f"{header} does not define CUDA_VERSION as a number such as 13010. Use the header of a CUDA toolkit."
    )

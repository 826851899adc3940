"""The choices that change what is generated."""

import keyword
import sys
from dataclasses import dataclass
from typing import Literal

from cudagen.errors import CudagenError

OLDEST_PYTHON = (3, 11)  # the first whose limited API has the buffer protocol


@dataclass(frozen=True)
class Options:
    package: str = "cudabind"  # may be dotted: "acme._cuda"
    only: tuple[str, ...] = ()  # globs over public names; empty means everything
    errors: Literal["return", "raise"] = "return"
    abi3: bool = False  # compiled against the limited API, for every Python from OLDEST_PYTHON on

    @property
    def replaces_nvidias(self) -> bool:
        """Whether the package stands in for `cuda-bindings`, to the packages that were compiled against that too."""
        return self.package == "cuda.bindings"

    def __post_init__(self) -> None:
        parts = self.package.split(".")
        if not all(part.isidentifier() and part.isascii() and not keyword.iskeyword(part) for part in parts):
            raise CudagenError(f"{self.package!r} cannot be imported. Give --package a name such as acme._cuda.")
        if parts[0] in sys.stdlib_module_names:
            raise CudagenError(f"{parts[0]!r} is a module of Python's own. Give --package another name.")

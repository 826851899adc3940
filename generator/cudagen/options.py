"""The choices that change what is generated."""

import keyword
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cudagen.errors import CudagenError
from cudagen.targets import Target

OLDEST_PYTHON = (3, 11)  # the first whose limited API has the buffer protocol


@dataclass(frozen=True)
class Options:
    package: str = "cudabind"  # may be dotted: "acme._cuda"
    only: tuple[str, ...] = ()  # globs over public names; empty means everything
    errors: Literal["return", "raise"] = "return"
    abi3: bool = False  # compiled against the limited API, for every Python from OLDEST_PYTHON on
    kernels: tuple[Path, ...] = ()  # files of CUDA C++, each of which becomes a module
    arch: tuple[str, ...] = ()  # that they are compiled for: "sm_90"
    kernel_options: tuple[str, ...] = ()  # NVRTC's
    target: Target | None = None
    comments: bool = True  # the docstrings and the stubs have the headers' comments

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
        self._check_kernels()

    def _check_kernels(self) -> None:
        if self.kernels and not self.arch:
            raise CudagenError("--kernels needs the GPUs to compile for. Add each, as in --arch sm_80 --arch sm_90.")
        if not self.kernels and (self.arch or self.kernel_options):
            raise CudagenError("--arch and --kernel-option are for the files of --kernels, and there is none.")
        for arch in self.arch:
            if not re.fullmatch(r"(sm|compute)_[0-9]{2,3}[af]?", arch):
                raise CudagenError(f"{arch!r} is not an architecture. Give --arch one such as sm_90 or sm_90a.")
        for path in self.kernels:
            name = path.stem
            if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name) or name.startswith("__"):
                raise CudagenError(f"{path} would be the module {name!r}, which cannot be imported. Rename the file.")
            if [each.stem for each in self.kernels].count(name) > 1:
                raise CudagenError(f"Two files of --kernels would both be the module {name}. Rename one.")

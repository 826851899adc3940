"""What a user's choices mean, whether they come from the command line or from pyproject.toml."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.selection import ToolkitSource, libraries_named
from cudagen.targets import target_named

CACHE_VARIABLE = "CUDAGEN_CACHE_DIR"
TARGET_VARIABLE = "CUDAGEN_TARGET"
LOCAL_CACHE = "headers_cache"
DEFAULT_LIBRARIES = ("driver",)
KERNELS_NEED = ("driver", "nvrtc")
ERROR_STYLES = ("return", "raise")


def default_cache(folder: Path = Path()) -> Path:
    """Outside the project unless `folder` has one, so that no tool that packs a project finds NVIDIA's files."""
    from platformdirs import user_cache_path

    return folder / LOCAL_CACHE if (folder / LOCAL_CACHE).is_dir() else user_cache_path("cudagen")


def chosen_sources(
    versions: Sequence[str], homes: Sequence[Path], libraries: Sequence[str], otherwise: str | None = None
) -> list[ToolkitSource]:
    """The toolkits that were named, else the environment's. Empty if none was named and no library needs one."""
    if versions and homes:
        raise CudagenError("--cuda-version and --cuda-home each name a toolkit. Give only one of them.")
    if versions or homes:
        return list(dict.fromkeys(versions or homes))
    if not any(each.needs_toolkit for each in libraries_named(libraries)):
        return []
    if folder := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return [Path(folder)]
    if otherwise:
        return [otherwise]
    raise CudagenError(
        "No toolkit was named. Give --cuda-version (such as 13.1 or latest) or --cuda-home, or set CUDA_HOME."
    )


def chosen_options(
    libraries: Sequence[str],
    package: str = Options.package,
    only: Sequence[str] = (),
    errors: str | None = None,
    abi3: bool = False,
    kernels: Sequence[Path] = (),
    arch: Sequence[str] = (),
    kernel_options: Sequence[str] = (),
    target: str | None = None,
    comments: bool | None = None,
    *,
    for_wheel: bool = False,
) -> Options:
    """`errors` and `comments` are None if the user did not state them."""
    named = libraries_named(libraries)
    if errors == "return" and all(library.style.raises for library in named):
        names = ", ".join(library.name for library in named)
        raise CudagenError(f"--errors return cannot apply to {names}, whose functions always raise.")
    style: Literal["return", "raise"] = "raise" if errors == "raise" else "return"
    files = tuple(dict.fromkeys(path.absolute() for path in kernels))
    options = Options(
        package, tuple(sorted(set(only))), style, abi3, files, tuple(sorted(set(arch))), tuple(kernel_options)
    )
    # The comments are under the headers' licence, and a wheel is passed on. cuda.core reads those of cuda.bindings.
    has_comments = (not for_wheel or options.replaces_nvidias) if comments is None else comments
    return replace(options, target=target_named(target), comments=has_comments)


def libraries_for(libraries: Sequence[str], options: Options) -> list[str]:
    """With those that the kernels need."""
    return [*libraries, *(KERNELS_NEED if options.kernels else ())]

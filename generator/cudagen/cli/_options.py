"""The options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from cudagen.errors import CudagenError
from cudagen.libraries import library_names, load_library
from cudagen.options import Options
from cudagen.selection import ALL

Command = TypeVar("Command", bound=Callable[..., Any])
FOLDER = click.Path(file_okay=False, path_type=Path)

cache_dir_option = click.option(
    "--cache-dir",
    type=FOLDER,
    metavar="DIR",
    default="headers_cache",
    envvar="CUDAGEN_CACHE_DIR",
    show_default=True,
    show_envvar=True,
    help="Where downloads, models and compiled modules are kept.",
)
library_option = click.option(
    "--library",
    "libraries",
    type=click.Choice([*library_names(), ALL]),
    multiple=True,
    default=["driver"],
    show_default=True,
    help="Repeatable. 'all' is every library that the toolkit has.",
)


def source_options(command: Command) -> Command:
    """Adds `cuda_version` and `cuda_home`, for `chosen_source`."""
    version = click.option(
        "--cuda-version", metavar="V", help="A toolkit on the package index: 13.1, 13.1.1, 13 or latest."
    )
    home = click.option(
        "--cuda-home",
        type=FOLDER,
        metavar="DIR",
        help="An installed toolkit. With neither option, CUDA_HOME or CUDA_PATH.",
    )
    return version(home(command))


def chosen_source(cuda_version: str | None, cuda_home: Path | None, otherwise: str | None = None) -> str | Path:
    """A version or a folder: from the command line, else from pyproject.toml, else from the environment."""
    if cuda_version is not None and cuda_home is not None:
        if is_typed("cuda_version") == is_typed("cuda_home"):
            raise CudagenError("--cuda-version and --cuda-home each name a toolkit. Give only one of them.")
        return cuda_version if is_typed("cuda_version") else cuda_home
    if cuda_version is not None:
        return cuda_version
    if folder := cuda_home or os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return Path(folder)
    if otherwise:
        return otherwise
    raise CudagenError(
        "No toolkit was named. Give --cuda-version (such as 13.1 or latest) or --cuda-home, or set CUDA_HOME."
    )


def is_typed(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE


def package_options(command: Command) -> Command:
    """Adds `package`, `only` and `errors`, the fields of `Options`."""
    package = click.option(
        "--package",
        metavar="NAME",
        default=Options.package,
        show_default=True,
        help="The name to import. A dotted one nests in your own package.",
    )
    only = click.option(
        "--only",
        metavar="GLOB",
        multiple=True,
        help="Repeatable. Just the matching names, and the types that they need.",
    )
    errors = click.option(
        "--errors",
        type=click.Choice(["return", "raise"]),
        default=Options.errors,
        show_default=True,
        help="Whether a function returns its status or raises on failure.",
    )
    return package(only(errors(command)))


def chosen_options(libraries: Sequence[str], package: str, only: tuple[str, ...], errors: str) -> Options:
    styles = [load_library(name).facts["python"] for name in libraries if name != ALL]
    is_stated = click.get_current_context().get_parameter_source("errors") is not ParameterSource.DEFAULT
    if errors == "return" and is_stated and ALL not in libraries and all("prefix" in style for style in styles):
        raise CudagenError(f"--errors return cannot apply to {', '.join(libraries)}, whose functions always raise.")
    return Options(package, tuple(sorted(set(only))), "raise" if errors == "raise" else "return")

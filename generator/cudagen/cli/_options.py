"""The options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.selection import ToolkitSource, libraries_named
from cudagen.spec import ALL, is_path, library_names, load_library

Command = TypeVar("Command", bound=Callable[..., Any])
FOLDER = click.Path(file_okay=False, path_type=Path)


class LibraryType(click.types.StringParamType):
    name = "name|file.toml"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value != ALL and not is_path(value):
            try:
                load_library(value)
            except CudagenError as error:
                self.fail(str(error), param, ctx)
        return value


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
    type=LibraryType(),
    multiple=True,
    default=["driver"],
    show_default=True,
    help=f"Repeatable: {', '.join(library_names())}; 'all' of those that the toolkit has; or a library's TOML.",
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


def chosen_source(cuda_version: str | None, cuda_home: Path | None, otherwise: str | None = None) -> ToolkitSource:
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


def source_if_needed(
    cuda_version: str | None, cuda_home: Path | None, libraries: Sequence[str], otherwise: str | None = None
) -> ToolkitSource | None:
    """None if no option names a toolkit and none of the libraries needs one."""
    if (
        cuda_version is None
        and cuda_home is None
        and not any(each.needs_toolkit for each in libraries_named(libraries))
    ):
        return None
    return chosen_source(cuda_version, cuda_home, otherwise)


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
    named = libraries_named(libraries)
    is_stated = click.get_current_context().get_parameter_source("errors") is not ParameterSource.DEFAULT
    if errors == "return" and is_stated and all(library.style.raises for library in named):
        names = ", ".join(library.name for library in named)
        raise CudagenError(f"--errors return cannot apply to {names}, whose functions always raise.")
    return Options(package, tuple(sorted(set(only))), "raise" if errors == "raise" else "return")

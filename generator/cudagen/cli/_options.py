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
LOCAL_CACHE = Path("headers_cache")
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


def _default_cache() -> Path:
    """Outside the project, so that no tool that packs one finds NVIDIA's files."""
    from platformdirs import user_cache_path

    return LOCAL_CACHE if LOCAL_CACHE.is_dir() else user_cache_path("cudagen")


cache_dir_option = click.option(
    "--cache-dir",
    type=FOLDER,
    metavar="DIR",
    default=_default_cache,
    envvar="CUDAGEN_CACHE_DIR",
    show_default=f"{LOCAL_CACHE} if it exists, else ~/.cache/cudagen",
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
every_library_option = click.option(
    "--library",
    "libraries",
    type=LibraryType(),
    multiple=True,
    default=[ALL],
    show_default=True,
    help="Repeatable: one of NVIDIA's libraries, or a library's TOML.",
)


def with_nvidias(libraries: Sequence[str]) -> list[str]:
    """The libraries that a project builds do not narrow a search, unless none of them is of a toolkit."""
    is_of_toolkit = any(library.needs_toolkit for library in libraries_named(libraries))
    return [ALL, *filter(is_path, libraries)] if is_of_toolkit and not is_typed("libraries") else list(libraries)


def source_options(command: Command) -> Command:
    """Adds `cuda_version` and `cuda_home`, for `chosen_sources`."""
    version = click.option(
        "--cuda-version", metavar="V", multiple=True, help="A toolkit on the package index: 13.1, 13.1.1, 13 or latest."
    )
    home = click.option(
        "--cuda-home",
        type=FOLDER,
        metavar="DIR",
        multiple=True,
        help="An installed toolkit. With neither option, CUDA_HOME or CUDA_PATH.",
    )
    return version(home(command))


def chosen_sources(versions: Sequence[str], homes: Sequence[Path], otherwise: str | None = None) -> list[ToolkitSource]:
    """Versions or folders: from the command line, else from pyproject.toml, else from the environment."""
    if versions and homes:
        if is_typed("cuda_version") == is_typed("cuda_home"):
            raise CudagenError("--cuda-version and --cuda-home each name a toolkit. Give only one of them.")
        return list(dict.fromkeys(versions if is_typed("cuda_version") else homes))
    if versions or homes:
        return list(dict.fromkeys(versions or homes))
    if folder := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return [Path(folder)]
    if otherwise:
        return [otherwise]
    raise CudagenError(
        "No toolkit was named. Give --cuda-version (such as 13.1 or latest) or --cuda-home, or set CUDA_HOME."
    )


def sources_if_needed(
    versions: Sequence[str], homes: Sequence[Path], libraries: Sequence[str], otherwise: str | None = None
) -> list[ToolkitSource]:
    """None if no option names a toolkit and none of the libraries needs one."""
    if not versions and not homes and not any(each.needs_toolkit for each in libraries_named(libraries)):
        return []
    return chosen_sources(versions, homes, otherwise)


def only_source(sources: Sequence[ToolkitSource]) -> ToolkitSource | None:
    if len(sources) > 1:
        raise CudagenError(
            f"This command reads one toolkit, and {' and '.join(map(str, sources))} were named. "
            "Give just one --cuda-version or --cuda-home."
        )
    return next(iter(sources), None)


def is_typed(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.COMMANDLINE


def package_options(command: Command) -> Command:
    """Adds `package`, `only`, `errors` and `abi3`, the fields of `Options`."""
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
    abi3 = click.option("--abi3", is_flag=True, help="Compile once for Python 3.11 and all later ones.")
    return package(only(errors(abi3(command))))


def chosen_options(libraries: Sequence[str], package: str, only: tuple[str, ...], errors: str, abi3: bool) -> Options:
    named = libraries_named(libraries)
    is_stated = click.get_current_context().get_parameter_source("errors") is not ParameterSource.DEFAULT
    if errors == "return" and is_stated and all(library.style.raises for library in named):
        names = ", ".join(library.name for library in named)
        raise CudagenError(f"--errors return cannot apply to {names}, whose functions always raise.")
    return Options(package, tuple(sorted(set(only))), "raise" if errors == "raise" else "return", abi3)

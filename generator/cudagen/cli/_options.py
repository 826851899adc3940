"""The options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource
from packaging.version import Version

from cudagen.choices import (
    CACHE_VARIABLE,
    DEFAULT_LIBRARIES,
    ERROR_STYLES,
    LOCAL_CACHE,
    TARGET_VARIABLE,
    chosen_sources,
    default_cache,
)
from cudagen.config import Key
from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.selection import ToolkitSource, beyond, libraries_named, toolkit_for
from cudagen.spec import ALL, GROUPS, is_path, library_names, load_library
from cudagen.targets import TARGETS
from cudagen.toolkit import cached_releases

Command = TypeVar("Command", bound=Callable[..., Any])
FOLDER = click.Path(file_okay=False, path_type=Path)


class LibraryType(click.types.StringParamType):
    name = "name|file.toml"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value not in GROUPS and not is_path(value):
            try:
                load_library(value)
            except CudagenError as error:
                self.fail(str(error), param, ctx)
        return value


def keys_of(command: click.Command) -> dict[str, Key]:
    """Its long options, as keys of pyproject.toml."""
    return {
        flag.removeprefix("--"): _as_key(option)
        for option in command.params
        for flag in option.opts
        if isinstance(option, click.Option) and flag.startswith("--")
    }


def _as_key(option: click.Option) -> Key:
    assert option.name
    if option.is_flag:
        return Key(option.name, "flag")
    if isinstance(option.type, click.Path):
        return Key(option.name, "path", option.multiple)
    if isinstance(option.type, LibraryType):
        return Key(option.name, "library", option.multiple)
    choices = tuple(option.type.choices) if isinstance(option.type, click.Choice) else ()
    return Key(option.name, "text", option.multiple, choices)


cache_dir_option = click.option(
    "--cache-dir",
    type=FOLDER,
    metavar="DIR",
    default=default_cache,
    envvar=CACHE_VARIABLE,
    show_default=f"{LOCAL_CACHE} if it exists, else ~/.cache/cudagen",
    show_envvar=True,
    help="The folder in which cudagen keeps downloads, parsed headers and compiled modules.",
)
_GROUPS = "".join(f"'{name}' stands for {', '.join(each.libraries)}. " for name, each in GROUPS.items())
_LIBRARIES = (
    f"one of {', '.join(library_names())}, or the TOML file that describes any other C library. {_GROUPS}"
    "For a library with releases of its own, choose one as in nccl==2.28.9. Repeat the option to name several."
)
library_option = click.option(
    "--library",
    "libraries",
    type=LibraryType(),
    multiple=True,
    default=DEFAULT_LIBRARIES,
    show_default=True,
    help=f"A library to use: {_LIBRARIES}",
)
every_library_option = click.option(
    "--library",
    "libraries",
    type=LibraryType(),
    multiple=True,
    default=[ALL],
    show_default=True,
    help=f"A library to look in: {_LIBRARIES}",
)


def with_nvidias(libraries: Sequence[str]) -> list[str]:
    """The libraries that a project builds do not narrow a search, unless none of them is of a toolkit."""
    is_of_toolkit = any(library.needs_toolkit for library in libraries_named(libraries))
    return beyond([ALL], libraries) if is_of_toolkit and not is_typed("libraries") else list(libraries)


def source_options(command: Command) -> Command:
    """Adds `cuda_version` and `cuda_home`, for `sources_if_needed`."""
    version = click.option(
        "--cuda-version",
        metavar="V",
        multiple=True,
        help="Download this CUDA toolkit from the package index: 13.1, 13.1.1, 13 or latest.",
    )
    home = click.option(
        "--cuda-home",
        type=FOLDER,
        metavar="DIR",
        multiple=True,
        help="Use the CUDA toolkit that is installed in this folder. If you give neither this option nor "
        "--cuda-version, the folder in CUDA_HOME or CUDA_PATH is used.",
    )
    return version(home(command))


def sources_if_needed(
    versions: Sequence[str], homes: Sequence[Path], libraries: Sequence[str], otherwise: str | None = None
) -> list[ToolkitSource]:
    """A version or a folder on the command line overrides either in pyproject.toml."""
    if is_typed("cuda_version") != is_typed("cuda_home"):
        versions, homes = (versions, ()) if is_typed("cuda_version") else ((), homes)
    return chosen_sources(versions, homes, libraries, otherwise)


def toolkit_beneath(
    versions: Sequence[str], homes: Sequence[Path], libraries: Sequence[str], cache_dir: Path
) -> ToolkitSource | None:
    """For a command that can do with any toolkit: the one that is named, a project's newest, or else the cache's."""
    sources = sources_if_needed(versions, homes, libraries, newest_at_hand(cache_dir))
    if len(sources) > 1 and not is_typed("cuda_version") and not is_typed("cuda_home"):
        return max(sources, key=lambda source: Version(toolkit_for(source, [], cache_dir).release))
    return only_source(sources)


def newest_at_hand(cache_dir: Path) -> str:
    return ["latest", *cached_releases(cache_dir)][-1]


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
    """Adds `package`, `only`, `errors`, `abi3` and `comments`, for `chosen_options`."""
    package = click.option(
        "--package",
        metavar="NAME",
        default=Options.package,
        show_default=True,
        help="The name under which the bindings are imported. A dotted name, such as acme._cuda, puts them "
        "inside your own package.",
    )
    only = click.option(
        "--only",
        metavar="GLOB",
        multiple=True,
        help="Bind only the names that match this pattern, such as 'cuMem*', and the types that they need. "
        "Repeat the option to give several patterns.",
    )
    errors = click.option(
        "--errors",
        type=click.Choice(ERROR_STYLES),
        callback=_if_stated,
        default=Options.errors,
        show_default=True,
        help="Whether a function returns its status, as in cuda.bindings, or raises an exception when it fails.",
    )
    abi3 = click.option(
        "--abi3", is_flag=True, help="Compile for Python's stable ABI, so that one build serves Python 3.11 and later."
    )
    comments = click.option(
        "--comments/--no-comments",
        default=None,
        help="Whether the docstrings and stubs have the headers' comments, which are under the headers' licence.  "
        "[default: yes, except in a wheel that is not named cuda.bindings]",
    )
    return package(only(errors(abi3(comments(command)))))


def target_option(*, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "--target",
        type=click.Choice(list(TARGETS)),
        multiple=multiple,
        envvar=TARGET_VARIABLE,
        show_envvar=True,
        help="Use the headers and a cross compiler for this platform, so that a wheel can be published. It needs "
        f"cudagen[cross].{' Repeat the option for several.' if multiple else ''}",
    )


def _if_stated(ctx: click.Context, parameter: click.Parameter, value: str) -> str | None:
    return None if ctx.get_parameter_source(str(parameter.name)) is ParameterSource.DEFAULT else value

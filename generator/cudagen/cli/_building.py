"""What `build` and `generate` share."""

import shlex
from pathlib import Path
from typing import Any

import click

from cudagen.build import Request, Result
from cudagen.build.majors import build_package
from cudagen.choices import chosen_options, libraries_for
from cudagen.cli._options import (
    FOLDER,
    Command,
    cache_dir_option,
    library_option,
    package_options,
    source_options,
    sources_if_needed,
    target_option,
)
from cudagen.targets import runs_here
from cudagen.toolkit import Located, install_command


def building_options(command: Command) -> Command:
    out = click.option(
        "--out",
        type=FOLDER,
        metavar="DIR",
        help="Write the package in this folder, which then goes on PYTHONPATH.  [default: generated/<release>]",
    )
    kernels = click.option(
        "--kernels",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        multiple=True,
        help="Compile this file of CUDA C++ into a module of the package, which is named after it. Repeat the option "
        "for several files.",
    )
    arch = click.option(
        "--arch",
        metavar="NAME",
        multiple=True,
        help="Compile the kernels for this architecture, such as sm_90. Repeat the option for several.",
    )
    kernel_options = click.option(
        "--kernel-option",
        "kernel_options",
        metavar="OPTION",
        multiple=True,
        help="Give NVRTC this option for the kernels, as in --kernel-option=--use_fast_math.",
    )
    command = kernels(arch(kernel_options(out(cache_dir_option(command)))))
    return source_options(library_option(package_options(target_option()(command))))


def run(
    *,
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    libraries: tuple[str, ...],
    out: Path | None,
    cache_dir: Path,
    compiles: bool,
    wheel: bool = False,
    **package_choices: Any,
) -> None:
    options = chosen_options(libraries, **package_choices, for_wheel=wheel)
    request = Request(None, libraries, options, cache_dir, out, compiles, wheel)
    package = build_package(
        request, sources_if_needed(cuda_version, cuda_home, libraries_for(libraries, request.options))
    )
    for result in package.builds:
        _summarise(request, result)
    if package.removed:
        click.echo(
            f"Removed these modules, since they were built from other headers or options: {', '.join(package.removed)}"
        )
    if package.wheel:
        click.echo(f"Wheel: {package.wheel}")
    if request.compiles and runs_here(options.target):
        statement = f"from {request.options.package} import {', '.join(package.builds[-1].counts)}"
        click.echo(f'To import it:\n  PYTHONPATH={shlex.quote(str(package.output.root))} python -c "{statement}"')


def _summarise(request: Request, result: Result) -> None:
    toolkit, output = result.selection.toolkit, result.output
    done = "Already up to date:" if result.was_current else "Built" if request.compiles else "Generated"
    purpose = f" for CUDA {toolkit.version}" if toolkit else ""
    purpose += f" on {request.options.target.name}" if request.options.target else ""
    click.echo(f"{done} {output.package}{purpose} in {output.folder}")
    for name, counts in result.counts.items():
        click.echo(f"  {name}: {counts}")
    if left := [each for each in result.selection.libraries if _is_left_to_the_user(each)]:
        click.echo(
            f"Only the headers of {', '.join(each.library.name for each in left)} were fetched. "
            "Unless PyTorch or a toolkit has brought the libraries, install them:\n"
            f"  {install_command(left)}"
        )
    if result.selection.not_on_windows:
        click.echo(f"Left out, since they have no version for Windows: {', '.join(result.selection.not_on_windows)}")
    if toolkit and result.selection.lacking:
        click.echo(f"Left out, since CUDA {toolkit.version} lacks them: {', '.join(result.selection.lacking)}")


def _is_left_to_the_user(located: Located) -> bool:
    return located.library.source.headers_only and located.wheel is not None

"""What `build` and `generate` share."""

import shlex
from pathlib import Path
from typing import Any

import click

from cudagen.build import Request, Result, build
from cudagen.cli._options import (
    FOLDER,
    Command,
    cache_dir_option,
    chosen_options,
    library_option,
    package_options,
    source_if_needed,
    source_options,
)


def building_options(command: Command) -> Command:
    out = click.option(
        "--out", type=FOLDER, metavar="DIR", help="The folder to put on PYTHONPATH.  [default: generated/<release>]"
    )
    return source_options(library_option(package_options(out(cache_dir_option(command)))))


def run(
    *,
    cuda_version: str | None,
    cuda_home: Path | None,
    libraries: tuple[str, ...],
    out: Path | None,
    cache_dir: Path,
    compiles: bool,
    wheel: bool = False,
    **package_choices: Any,
) -> None:
    options = chosen_options(libraries, **package_choices)
    source = source_if_needed(cuda_version, cuda_home, libraries)
    request = Request(source, libraries, options, cache_dir, out, compiles, wheel)
    _summarise(request, build(request))


def _summarise(request: Request, result: Result) -> None:
    version, folder = result.selection.toolkit and result.selection.toolkit.version, result.output.folder
    done = "Already up to date:" if result.was_current else "Built" if request.compiles else "Generated"
    package = f"{request.options.package} for CUDA {version}" if result.selection.toolkit else request.options.package
    click.echo(f"{done} {package} in {folder}")
    for name, counts in result.counts.items():
        click.echo(f"  {name}: {counts}")
    if result.selection.lacking:
        click.echo(f"Left out, since CUDA {version} lacks them: {', '.join(result.selection.lacking)}")
    if result.removed:
        click.echo(f"Removed, since they were built from other headers or options: {', '.join(result.removed)}")
    if result.wheel:
        click.echo(f"Wheel: {result.wheel}")
    if request.compiles:
        statement = f"from {request.options.package} import {', '.join(result.counts)}"
        click.echo(f'To import it:\n  PYTHONPATH={shlex.quote(str(result.output.root))} python -c "{statement}"')

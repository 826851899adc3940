from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from cudagen.build import Request
from cudagen.choices import chosen_options
from cudagen.cli._options import (
    FOLDER,
    cache_dir_option,
    is_typed,
    library_option,
    package_options,
    source_options,
    target_option,
    toolkit_beneath,
)
from cudagen.errors import CudagenError
from cudagen.selection import with_own_releases
from cudagen.sync import CUDA, Series, followed_by, sync
from cudagen.targets import TARGETS


@click.command
@click.option(
    "--record",
    type=click.Path(dir_okay=False, path_type=Path),
    default="cudagen-sync.json",
    show_default=True,
    help="The file that lists the releases which are already built. Commit this file.",
)
@click.option("--release", metavar="V", help="Build only this release. Use it to choose where a new record starts.")
@library_option
@source_options
@package_options
@target_option(multiple=True)
@click.option(
    "--out",
    "out_root",
    type=FOLDER,
    metavar="DIR",
    default="generated",
    show_default=True,
    help="The folder in which each release gets a folder for its wheel and its list of changes.",
)
@cache_dir_option
def command(
    record: Path,
    release: str | None,
    libraries: tuple[str, ...],
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    target: tuple[str, ...],
    out_root: Path,
    cache_dir: Path,
    **choices: Any,
) -> None:
    """Build a wheel for each new CUDA release, and list its changes.

    With one --library that has releases of its own, such as nccl, follow those, on the toolkit that you name.
    """
    template = Request("", libraries, chosen_options(libraries, **choices, for_wheel=True), cache_dir, out_root)
    followed, library = followed_by(record), with_own_releases(libraries)
    if library and followed != CUDA:
        if library.version:
            raise CudagenError(f"sync follows every release of {library.name}. To build just one, give --release.")
        series = Series(
            replace(template, source=toolkit_beneath(cuda_version, cuda_home, libraries, cache_dir)), library
        )
    elif is_typed("cuda_version") or is_typed("cuda_home"):
        raise CudagenError(
            "This follows CUDA's releases, so --cuda-version and --cuda-home cannot apply. Give --release."
        )
    else:
        series = Series(template)
    if followed not in (None, series.name):
        raise CudagenError(f"{record} has the releases of {followed}. For {series.name}'s, name another --record.")
    outcomes = []
    for outcome in sync(series, record, release, [TARGETS[name] for name in dict.fromkeys(target)]):
        click.echo(f"{outcome.markdown}\n")
        outcomes.append(outcome)
    if not outcomes:
        click.echo(f"Nothing new: {record} is up to date.")
    if failed := [outcome.version for outcome in outcomes if outcome.has_failed]:
        raise CudagenError(
            f"{series.name} {', '.join(failed)} failed, and was not recorded. The cause is in the report above."
        )

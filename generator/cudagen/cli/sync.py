from pathlib import Path
from typing import Any

import click

from cudagen.build import Request
from cudagen.choices import chosen_options
from cudagen.cli._options import FOLDER, cache_dir_option, library_option, package_options, target_option
from cudagen.errors import CudagenError
from cudagen.sync import sync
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
    target: tuple[str, ...],
    out_root: Path,
    cache_dir: Path,
    **choices: Any,
) -> None:
    """Build a wheel for each new CUDA release, and list its changes."""
    template = Request("", libraries, chosen_options(libraries, **choices, for_wheel=True), cache_dir, out_root)
    outcomes = []
    for outcome in sync(template, record, release, [TARGETS[name] for name in dict.fromkeys(target)]):
        click.echo(f"{outcome.markdown}\n")
        outcomes.append(outcome)
    if not outcomes:
        click.echo(f"Nothing new: {record} is up to date.")
    if failed := [outcome.version for outcome in outcomes if outcome.has_failed]:
        raise CudagenError(f"CUDA {', '.join(failed)} failed, and was not recorded. The cause is in the report above.")

import json
from pathlib import Path

import click

from cudagen import progress
from cudagen.cli._options import cache_dir_option, is_typed, library_option, source_options, toolkit_beneath
from cudagen.errors import CudagenError
from cudagen.selection import own_releases, with_own_releases
from cudagen.toolkit import cached_releases, list_releases, release_of


@click.command
@library_option
@source_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The format of the list.",
)
@cache_dir_option
def command(
    libraries: tuple[str, ...], cuda_version: tuple[str, ...], cuda_home: tuple[Path, ...], style: str, cache_dir: Path
) -> None:
    """List the toolkits on the package index, and those cached.

    With one --library that has releases of its own, such as nccl, list those, for the toolkit's major version.
    """
    if library := with_own_releases(libraries):
        releases = own_releases(library, toolkit_beneath(cuda_version, cuda_home, libraries, cache_dir), cache_dir)
        listed = releases.listed()
        cached = list(filter(releases.is_cached, listed))
        progress.note(f"The releases of {releases.project}:")
    elif is_typed("cuda_version") or is_typed("cuda_home"):
        raise CudagenError("--cuda-version and --cuda-home apply only to one --library that has releases of its own.")
    elif is_typed("libraries"):
        raise CudagenError("--library applies only to one library that has releases of its own, such as nccl.")
    else:
        listed, cached = list_releases(cache_dir), cached_releases(cache_dir)
    if style == "json":
        rows = [{"release": release_of(version), "version": version, "cached": version in cached} for version in listed]
        click.echo(json.dumps({"releases": rows}, indent=1))
        return
    for release in dict.fromkeys(map(release_of, listed)):
        patches = (f"{v} (cached)" if v in cached else v for v in listed if release_of(v) == release)
        click.echo(f"{release:6} {', '.join(patches)}")

from functools import partial
from pathlib import Path

import click

from cudagen import progress
from cudagen.analysis import lookup
from cudagen.cli._options import (
    cache_dir_option,
    is_typed,
    library_option,
    only_source,
    source_options,
    sources_if_needed,
)
from cudagen.errors import CudagenError
from cudagen.model.serialize import loads
from cudagen.parse import load_api, parsed
from cudagen.selection import available, libraries_named, select, toolkit_for
from cudagen.toolkit import cached_releases, list_releases, newest_patches


@click.command
@click.argument("name")
@source_options
@library_option
@click.option("--history", is_flag=True, help="Show the releases in which it appeared, changed or left.")
@cache_dir_option
def command(
    name: str,
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    libraries: tuple[str, ...],
    history: bool,
    cache_dir: Path,
) -> None:
    """Find a name from any part of it, in any case.

    With no toolkit named, it looks in the newest one that is cached.
    """
    if not name.strip():
        raise CudagenError("Give a part of a name, such as warp_size.")
    if history:
        if is_typed("cuda_home"):
            raise CudagenError("--history follows the releases on the package index, so --cuda-home cannot apply.")
        versions = list_releases(cache_dir, refresh=False)
        if cuda_version and is_typed("cuda_version"):  # up to that one
            versions = versions[: versions.index(toolkit_for(cuda_version[-1], [], cache_dir).version) + 1]
        wanted = libraries_named(libraries)
        for library in wanted:
            if not library.needs_toolkit:
                raise CudagenError(f"--history follows CUDA's releases, and {library.name} is in none of them.")
        releases, cached = {}, cached_releases(cache_dir)
        for release, version in newest_patches(versions).items():
            if version not in cached:
                progress.note(f"Fetching and reading CUDA {version}...")
            releases[release] = [
                (each.library, loads(parsed(each, cache_dir).model, has_function=partial(lookup.may_match, name)))
                for each in available(version, wanted, cache_dir)
            ]
        click.echo("\n".join(lookup.history(name, releases)).rstrip())
        return
    source = only_source(
        sources_if_needed(cuda_version, cuda_home, libraries, ["latest", *cached_releases(cache_dir)][-1])
    )
    selection = select(source, libraries, cache_dir)
    apis = [(each.library, load_api(each, cache_dir)) for each in selection.libraries]
    where = ", ".join(library.name for library, _ in apis)
    if selection.toolkit:
        where = f"CUDA {selection.toolkit.release} ({where})"
    if not (entries := lookup.find(name, apis)):
        raise lookup.nothing_found(name, apis, where)
    progress.note(f"In {where}:")
    click.echo("\n".join(lookup.describe(name, entries)).rstrip())

import re
from collections.abc import Sequence
from pathlib import Path

import click
from packaging.version import Version

from cudagen import progress
from cudagen.analysis import lookup
from cudagen.analysis.lookup import Query
from cudagen.analysis.removals import removals
from cudagen.analysis.timeline import LibraryTimeline, Timeline
from cudagen.cli._options import (
    cache_dir_option,
    every_library_option,
    is_typed,
    only_source,
    source_options,
    toolkit_beneath,
    with_nvidias,
)
from cudagen.errors import CudagenError
from cudagen.model.serialize import loads
from cudagen.parse import load_api, parsed
from cudagen.selection import (
    ToolkitSource,
    available,
    libraries_named,
    our_others,
    own_releases,
    select,
    toolkit_for,
    with_own_releases,
)
from cudagen.spec import ALL, Library
from cudagen.toolkit import cached_releases, list_releases, newest_patches


@click.command
@click.argument("words", metavar="NAME...", nargs=-1, required=True)
@source_options
@every_library_option
@click.option("--history", is_flag=True, help="Show the releases in which the name appeared, changed or was removed.")
@cache_dir_option
def command(
    words: tuple[str, ...],
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    libraries: tuple[str, ...],
    history: bool,
    cache_dir: Path,
) -> None:
    """Find a CUDA name from parts of it, or a status by its number.

    Upper and lower case are the same: `cudagen lookup max shared memory`. For a name that was removed, the answer
    says what replaced it. If you name no toolkit, the newest one in the cache is searched.
    """
    query, references = Query(" ".join(words).strip()), with_nvidias(libraries)
    if not query.words:
        raise CudagenError("Give a part of a name, such as warp_size.")
    if ALL in references and not is_typed("libraries"):
        references += _others_named_in(query, references)
    # The query's own library has a history that the toolkit's cannot share.
    others = [each for each in references if each != ALL]
    own = with_own_releases(others if others and not is_typed("libraries") else references)
    if history and not own:
        _show_history(query, cuda_version, libraries_named(references), cache_dir)
        return
    source = toolkit_beneath(cuda_version, cuda_home, references, cache_dir)
    if history and own:
        _show_own_history(query, own, source, cache_dir)
    else:
        _show(query, source, references, cache_dir)


def _others_named_in(query: Query, references: Sequence[str]) -> list[str]:
    """Only those that the query names, as `cublasSgemm` does, since each takes a download."""
    text = " ".join(query.words).lower()
    return [name for name in our_others(references) if re.sub("[A-Z].*", "", name) in text]


def _show(query: Query, source: ToolkitSource | None, references: Sequence[str], cache_dir: Path) -> None:
    selection = select(source, references, cache_dir, headers_only=True)
    entries = lookup.find(query, lookup.read_for(query, selection.libraries, cache_dir))
    where = ", ".join(f"{each.library.name} {each.version}".strip() for each in selection.libraries)
    gone: list[str] = []
    toolkit, having = selection.toolkit, {entry.names.library for entry in entries}
    timeline = Timeline(cache_dir, may_fetch=isinstance(source, str))
    for located in selection.libraries if query.number is None else ():
        if located.library not in having and (having or gone):
            continue
        if located.version:
            own = LibraryTimeline(own_releases(located.library, source, cache_dir), source)
            gone += removals(query, located, located.version, own, cache_dir)
        elif toolkit and located.library.needs_toolkit and not located.library.source.wheel:
            gone += removals(query, located, toolkit.release, timeline, cache_dir)
    where = f"CUDA {toolkit.release} ({where})" if toolkit else where
    if not entries and not gone:
        apis = [(each.library, load_api(each, cache_dir)) for each in selection.libraries]
        error = lookup.nothing_found(query, apis, where)
        if ALL in references and (others := our_others(references)):
            raise CudagenError(f"{error}\nTo look in {', '.join(others)}, name them with --library.")
        raise error
    progress.note(f"In {where}:")
    click.echo("\n".join([*gone, "", *lookup.describe(query, entries)]).strip())


def _show_own_history(query: Query, library: Library, source: ToolkitSource | None, cache_dir: Path) -> None:
    """Up to the version that is named, if one is."""
    own = own_releases(library, source, cache_dir)
    last, listed, releases = own.resolve(library.version), own.listed(refresh=False), {}
    for version in listed[: listed.index(last) + 1]:
        if not own.is_cached(version):
            progress.note(f"Fetching and reading {library.name} {version}...")
        located = select(source, [library.at(version).reference], cache_dir, headers_only=True).named[0]
        releases[version] = [(library, loads(parsed(located, cache_dir).model, has_function=query.may_be_in))]
    click.echo("\n".join(lookup.history(query, releases, library.name)).rstrip())


def _show_history(query: Query, up_to: Sequence[str], libraries: Sequence[Library], cache_dir: Path) -> None:
    if is_typed("cuda_home"):
        raise CudagenError("--history follows the releases on the package index, so --cuda-home cannot apply.")
    for library in libraries:
        if library.source.wheel:
            raise CudagenError(
                f"{library.name} has releases of its own. Name it alone, as in --library {library.reference}."
            )
        if not library.needs_toolkit:
            raise CudagenError(f"--history follows CUDA's releases, and {library.name} is in none of them.")
    versions = list_releases(cache_dir, refresh=False)
    if is_typed("cuda_version"):
        versions = versions[: versions.index(toolkit_for(only_source(up_to) or "", [], cache_dir).version) + 1]
    patches = newest_patches(versions)
    # Each library takes a download for each release, so only those are followed in which it is found.
    for version in reversed({Version(each).major: each for each in patches.values()}.values()):
        models = lookup.read_for(query, available(version, libraries, cache_dir), cache_dir)
        if found := lookup.find(query, models):
            best = [entry for entry in found if query.names(entry)] or found
            libraries = list(dict.fromkeys(entry.names.library for entry in best))
            break
    else:
        libraries = [each for each in libraries if each.name == "driver"] or libraries
    releases, cached = {}, cached_releases(cache_dir)
    for release, version in patches.items():
        if version not in cached:
            progress.note(f"Fetching and reading CUDA {version}...")
        releases[release] = [
            (each.library, loads(parsed(each, cache_dir).model, has_function=query.may_be_in))
            for each in available(version, libraries, cache_dir)
        ]
    click.echo("\n".join(lookup.history(query, releases, "CUDA")).rstrip())

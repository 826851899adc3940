from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from cudagen import progress
from cudagen.analysis.diff import GROUPS
from cudagen.analysis.report import Report
from cudagen.analysis.sides import compare, compare_releases
from cudagen.cli._options import (
    cache_dir_option,
    is_typed,
    library_option,
    only_source,
    source_options,
    sources_if_needed,
    toolkit_beneath,
)
from cudagen.errors import CudagenError
from cudagen.selection import ToolkitSource, own_releases, with_own_releases
from cudagen.spec import Library, is_path
from cudagen.toolkit import is_version, list_releases
from cudagen.toolkit.versions import matching


@click.command
@click.argument("old")
@click.argument("new")
@library_option
@source_options
@click.option(
    "--kind",
    "groups",
    type=click.Choice(list(GROUPS)[1:]),
    multiple=True,
    help="Show only the changes to this kind of declaration. Repeat the option to show several kinds.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    show_default=True,
    help="The format of the report.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["source", "breaking", "any"]),
    help="Exit with status 1 if a change breaks Python source (source), if it breaks C source or compiled code "
    "(breaking), or if anything has changed (any).",
)
@cache_dir_option
def command(
    old: str,
    new: str,
    libraries: tuple[str, ...],
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    groups: tuple[str, ...],
    style: str,
    fail_on: str | None,
    cache_dir: Path,
) -> None:
    """Show what changed between two toolkits, and what that breaks.

    OLD and NEW are each a CUDA version such as 13.1, a toolkit's folder, a file from `cudagen parse` or a library's
    TOML file. With one --library that has releases of its own, they are two of its versions. --cuda-version and
    --cuda-home name the toolkit that such a library, or a TOML file, needs.
    """
    library = with_own_releases(libraries) if is_version(old) and is_version(new) else None
    toolkit = toolkit_beneath(cuda_version, cuda_home, libraries, cache_dir) if library else None
    if library and _are_its_own(library, (old, new), toolkit, cache_dir):
        if library.version and is_typed("libraries"):
            raise CudagenError(f"OLD and NEW name the releases of {library.name}, so =={library.version} cannot apply.")
        report = compare_releases(library, old, new, toolkit, cache_dir)
    else:
        if library:
            progress.note(f"Comparing the headers of {library.name} for those two toolkits.")
        report = _compared(old, new, libraries, cuda_version, cuda_home, cache_dir)
    if groups:
        kinds = {kind for group in ("libraries", *groups) for kind in GROUPS[group]}
        report = replace(report, changes=[change for change in report.changes if change.kind in kinds])
    click.echo({"text": report.as_text, "markdown": report.as_markdown, "json": report.as_json}[style]())
    if fail_on and any(fail_on in ("any", change.severity, change.breaks) for change in report.changes):
        raise click.exceptions.Exit(1)


def _are_its_own(library: Library, sides: Sequence[str], toolkit: ToolkitSource | None, cache_dir: Path) -> bool:
    """Two versions of CUDA, such as 12.9 and 13.0, compare the wheels for those two toolkits."""
    if not library.needs_toolkit:
        return True
    own, toolkits = (
        own_releases(library, toolkit, cache_dir).listed(refresh=False),
        list_releases(cache_dir, refresh=False),
    )
    return all(matching(side, own) for side in sides) or not all(matching(side, toolkits) for side in sides)


def _compared(
    old: str, new: str, libraries: Sequence[str], versions: Sequence[str], homes: Sequence[Path], cache_dir: Path
) -> Report:
    file_decides = not is_typed("libraries") and any(Path(side).is_file() for side in (old, new))
    tomls = [side for side in (old, new) if is_path(side)]
    if not tomls and (is_typed("cuda_version") or is_typed("cuda_home")):
        raise CudagenError("OLD and NEW name the toolkits, so --cuda-version and --cuda-home cannot apply.")
    toolkit = next(filter(None, (only_source(sources_if_needed(versions, homes, [t])) for t in tomls)), None)
    return compare(old, new, None if file_decides else libraries, cache_dir, toolkit)

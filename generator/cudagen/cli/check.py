import gc
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click

from cudagen import progress
from cudagen.analysis.check import Checker
from cudagen.analysis.check.sources import files_in
from cudagen.analysis.compared import Compared, ComparedLibrary
from cudagen.cli._options import (
    cache_dir_option,
    every_library_option,
    newest_at_hand,
    source_options,
    sources_if_needed,
    with_nvidias,
)
from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.selection import ToolkitSource, libraries_named, our_others, select, with_own_releases
from cudagen.spec import ALL, Library, load_library, name_of
from cudagen.spec.references import split_version


@click.command
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@source_options
@click.option(
    "--package",
    metavar="NAME",
    help="The name under which your code imports the bindings, if it is not cudabind or cuda.bindings.",
)
@click.option(
    "--errors",
    type=click.Choice(["return", "raise"]),
    default="return",
    help="The --errors option with which that package was built.",
)
@every_library_option
@click.option(
    "--exclude",
    metavar="GLOB",
    multiple=True,
    help="Skip the files and folders that match this pattern. Repeat the option to give several patterns.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    show_default=True,
    help="Print the findings as text, as JSON, or as annotations for GitHub Actions.",
)
@click.option(
    "--guarded",
    is_flag=True,
    help="Also list the problems that the code guards against, as with a test of the version, and the line of each "
    "guard.",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Also fail if a use is unverified: its name differs between the toolkits, and it was not proven right.",
)
@click.option(
    "--coverage",
    "enums",
    metavar="ENUM",
    multiple=True,
    help="Also list the members of this enum that the code never mentions.",
)
@cache_dir_option
def command(
    paths: tuple[Path, ...],
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    package: str | None,
    errors: str,
    libraries: tuple[str, ...],
    exclude: tuple[str, ...],
    style: str,
    guarded: bool,
    strict: bool,
    enums: tuple[str, ...],
    cache_dir: Path,
) -> None:
    """Find what in your code would fail with a CUDA toolkit.

    Each PATH is a Python, Cython or notebook file, or a folder of them. The code is read and never run. Repeat
    --cuda-version or --cuda-home for each toolkit that you support, or --library NAME==V for each release of one
    library.
    """
    files = files_in(paths, exclude)
    if not files and not exclude:
        raise CudagenError(f"There is no Python, Cython or notebook file in {', '.join(map(str, paths))}.")
    versions = _several_versions(libraries)
    if versions:
        libraries = tuple(split_version(each)[0] if name_of(each) == versions[0].name else each for each in libraries)
    otherwise = newest_at_hand(cache_dir) if versions or with_own_releases(libraries) else None
    sources = sources_if_needed(cuda_version, cuda_home, with_nvidias(libraries), otherwise)
    compared = _compared(versions, libraries, sources, cache_dir)
    own = Options(package or Options.package).package
    raising = {(Options.package,): False, tuple(own.split(".")): errors == "raise"}
    gc.disable()  # it would look through each syntax tree over and over, and none has a cycle
    sys.setrecursionlimit(5000)  # a file is read within the expression that first needs it
    checker = Checker(files, compared, libraries_named([ALL, *libraries, *our_others([ALL, *libraries])]), raising)
    outcome = checker.run(explains_guarded=guarded)
    coverage = [(name, *each) for name in enums for each in checker.unmentioned(name)]
    if style == "json":
        keys = ("enum", "release", "members", "unmentioned")
        rows = [dict(zip(keys, (name, *facts), strict=True)) for name, _, *facts in coverage]
        click.echo(outcome.as_json(rows, lists_guarded=guarded))
    else:
        for finding in outcome.findings:
            click.echo(finding.as_annotation("error") if style == "github" else finding.as_text())
        for each in outcome.unverified:
            click.echo(each.as_annotation("error" if strict else "warning") if style == "github" else each.as_text())
        for each in outcome.guarded if guarded else ():
            click.echo(each.as_text())
        for name, where, _, total, members in coverage:
            click.echo(f"{name}{where}: {len(members)} of {total} members are never mentioned")
            for member, value in members.items():
                click.echo(f"  {member} = {value}")
    progress.note(outcome.summary())
    if outcome.findings or (strict and outcome.unverified):
        raise click.exceptions.Exit(1)


def _several_versions(references: Sequence[str]) -> list[Library]:
    """Those of the library that is named with more than one."""
    by_file = defaultdict(list)
    for library in (load_library(each) for each in dict.fromkeys(references) if split_version(each)[1]):
        by_file[library.path].append(library)
    several = [each for each in by_file.values() if len(each) > 1]
    if len(several) > 1:
        names = " and ".join(each[0].name for each in several)
        raise CudagenError(f"check compares the releases of one library at a time, and {names} each have several.")
    return next(iter(several), [])


def _compared(
    versions: Sequence[Library], references: Sequence[str], sources: Sequence[ToolkitSource], cache_dir: Path
) -> Compared:
    if versions and len(sources) > 1:
        raise CudagenError(
            f"check compares either toolkits ({', '.join(map(str, sources))}) or the releases of {versions[0].name}. "
            "Give just one --cuda-version or --cuda-home, and run it once for each."
        )
    source = next(iter(sources), None)
    if not versions and len(sources) < 2 and (alone := with_own_releases(references)):
        found = select(source, [alone.reference], cache_dir, headers_only=True).named[0].version
        versions = [alone.at(found)] if found else []  # the header in a toolkit's folder has no version
    if not versions:
        return Compared(sources, cache_dir)
    compared = ComparedLibrary(versions, source, cache_dir)
    beneath = f", on CUDA {compared.cuda_in('')}" if source else ""
    progress.note(f"Checking against {compared.title} {', '.join(compared.releases)}{beneath}.")
    return compared

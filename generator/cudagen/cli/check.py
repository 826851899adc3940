from pathlib import Path

import click

from cudagen import progress
from cudagen.analysis.check import Checker
from cudagen.cli._options import cache_dir_option, chosen_sources, source_options
from cudagen.errors import CudagenError
from cudagen.options import Options


@click.command
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@source_options
@click.option("--package", metavar="NAME", help="Your generated package, if it is not cudabind or cuda.bindings.")
@click.option(
    "--coverage", "enums", metavar="ENUM", multiple=True, help="Also list its members that are never mentioned."
)
@cache_dir_option
def command(
    paths: tuple[Path, ...],
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    package: str | None,
    enums: tuple[str, ...],
    cache_dir: Path,
) -> None:
    """Find names in Python source that a toolkit lacks, or that belong to another enum."""
    sources = chosen_sources(cuda_version, cuda_home)
    packages = ["cuda.bindings", Options.package, Options(package or Options.package).package]
    checker = Checker(paths, list(sources), packages, cache_dir)
    if not checker.files:
        raise CudagenError(f"There is no Python file in {', '.join(map(str, paths))}.")
    findings = checker.findings()
    for finding in findings:
        click.echo(finding)
    for name in enums:
        for release, total, members in checker.unmentioned(name):
            click.echo(f"{name} in CUDA {release}: {len(members)} of {total} members are never mentioned")
            for member, value in members.items():
                click.echo(f"  {member} = {value}")
    guarded = f"; missing names that the code guards against: {checker.guarded}" if checker.guarded else ""
    progress.note(f"Files checked: {len(checker.files)}; findings: {len(findings)}{guarded}.")
    if findings:
        raise click.exceptions.Exit(1)

from pathlib import Path

import click

from cudagen.cli._options import (
    cache_dir_option,
    library_option,
    only_source,
    source_options,
    sources_if_needed,
    target_option,
)
from cudagen.errors import CudagenError
from cudagen.files import write_atomic
from cudagen.parse import parsed
from cudagen.selection import libraries_named, select
from cudagen.targets import target_named


@click.command
@source_options
@library_option
@target_option()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the JSON to this file, and not to standard output.",
)
@cache_dir_option
def command(
    cuda_version: tuple[str, ...],
    cuda_home: tuple[Path, ...],
    libraries: tuple[str, ...],
    target: str | None,
    output: Path | None,
    cache_dir: Path,
) -> None:
    """Print the declarations in one library's headers as JSON."""
    named = libraries_named(libraries)
    if len(named) - sum(each.whole is not None for each in named) > 1:
        raise CudagenError("A model holds one library. Name just one with --library.")
    source = only_source(sources_if_needed(cuda_version, cuda_home, libraries))
    selection = select(source, libraries, cache_dir, headers_only=True, target=target_named(target))
    text = parsed(selection.named[0], cache_dir).model
    if output is None:
        click.echo(text, nl=False)
    elif output.exists() and not output.is_file():  # /dev/stdout, or a pipe
        output.write_text(text, "utf-8")
    else:
        write_atomic(output.resolve(), text)

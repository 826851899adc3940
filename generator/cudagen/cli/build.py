from typing import Any

import click

from cudagen.cli._building import building_options, run


@click.command
@building_options
@click.option("--wheel", is_flag=True, help="Also write a wheel in the output folder.")
def command(**choices: Any) -> None:
    """Make an importable package from a toolkit's headers, or from any C library's.

    Name a toolkit of each major version for one package that serves them all.
    """
    run(compiles=True, **choices)

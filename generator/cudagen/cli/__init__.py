"""Arguments in, exit status out. Each subcommand is a module here, which defines `command`."""

import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from cudagen.cli._options import keys_of
from cudagen.config import COMMANDS, read_config
from cudagen.errors import CudagenError
from cudagen.targets import require_linux

FAILED = 2


class Commands(click.Group):
    """Imports only the command that runs, and gives every command the same exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            discard_output()
            ctx.exit(128 + signal.SIGPIPE)
        except (CudagenError, OSError) as error:
            discard_output()
            click.echo(f"Error: {describe(error)}", err=True)
            ctx.exit(FAILED)


def load_command(name: str) -> click.Command:
    command: click.Command = import_module(f"{__name__}.{name}").command
    command.name = name
    return command


def discard_output() -> None:
    """Python flushes standard output again as it exits, and would complain of a closed pipe or a full disk."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{error.strerror}: {path}" if path else error.strerror
    return str(error)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cudagen")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn NVIDIA's CUDA headers into compiled Python bindings.

    To begin, run `cudagen build --cuda-version 13.1`. `cudagen COMMAND --help` lists a command's options, which you
    can also set in the table [tool.cudagen] of pyproject.toml.

    The exit status is 0 on success, 1 if `check` or `diff --fail-on` has found something, and 2 after an error.
    """
    require_linux()
    gc.set_threshold(100_000)  # tokens, models and plans all stay alive, so looking for garbage often only costs time
    if config := read_config(Path.cwd()):
        running = str(ctx.invoked_subcommand)
        ctx.default_map = {running: config.values_for(running, keys_of(load_command(running)))}
        for name in sorted(config.table.keys() & COMMANDS):  # a mistake shows, whichever command's table has it
            config.own_values(name, keys_of(load_command(name)))

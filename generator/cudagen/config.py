"""`[tool.cudagen]` of pyproject.toml, as defaults for the command line's options."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from cudagen.errors import CudagenError, did_you_mean
from cudagen.files import read_toml
from cudagen.spec import is_path

TABLE = "tool.cudagen"
# The top table describes the project's package, so its keys are this command's options.
MAIN_COMMAND = "build"


@dataclass(frozen=True)
class Config:
    path: Path
    table: dict[str, Any]

    def defaults(self, ctx: click.Context) -> dict[str, dict[str, Any]]:
        """Check the whole table, and return click's `default_map` for the command that `ctx` is about to run."""
        group, running = ctx.command, ctx.invoked_subcommand
        assert isinstance(group, click.Group) and running
        commands = group.list_commands(ctx)

        def options_of(name: str) -> dict[str, click.Option]:
            command = group.get_command(ctx, name)
            assert command
            return {
                flag.removeprefix("--"): option
                for option in command.params
                for flag in option.opts
                if isinstance(option, click.Option) and flag.startswith("--")
            }

        shared = {key: value for key, value in self.table.items() if key not in commands}
        self._convert(TABLE, shared, options_of(MAIN_COMMAND), also_valid=commands, ctx=ctx)
        own = {
            name: self._convert(f"{TABLE}.{name}", self.table[name], options_of(name), ctx=ctx)
            for name in commands
            if name in self.table
        }.get(running, {})
        options = options_of(running)
        inherited = {key: value for key, value in shared.items() if key in options}
        if "cuda_version" in own or "cuda_home" in own:  # two ways to say one thing
            inherited = {key: value for key, value in inherited.items() if not key.startswith("cuda-")}
        inherited = {key: value for key, value in inherited.items() if options[key].name not in own}
        return {running: self._convert(TABLE, inherited, options, ctx=ctx) | own}

    def _convert(
        self,
        title: str,
        table: Any,
        options: dict[str, click.Option],
        *,
        ctx: click.Context,
        also_valid: Iterable[str] = (),
    ) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise CudagenError(f"{self.path}: {title} must be a table. Write [{title}].")
        values = {}
        for key, value in table.items():
            if key not in options:
                hint = did_you_mean(key, [*options, *also_valid])
                raise CudagenError(
                    f"{self.path}: [{title}] has no key {key!r}.{hint} Its keys are: {', '.join(options)}."
                )
            try:
                values[str(options[key].name)] = self._value(options[key], value, ctx)
            except click.BadParameter as error:
                raise CudagenError(f"{self.path}: {key} in [{title}]: {error.message}") from None
        return values

    def _value(self, option: click.Option, value: Any, ctx: click.Context) -> Any:
        if option.is_flag:
            if not isinstance(value, bool):
                raise click.BadParameter(f"{value!r} is not a boolean. Write true or false, with no quotes.")
            return value
        items = value if isinstance(value, list) and option.multiple else [value]
        # A version above all must be text: as a number, 13.10 would be 13.1.
        if not items or not all(isinstance(item, str) for item in items):
            wanted = "a quoted string, or a list of one or more" if option.multiple else "one quoted string"
            raise click.BadParameter(f"{value!r} is of the wrong type. Write {wanted}.")
        converted = []
        for item in items:
            if isinstance(option.type, click.Path) or (option.name == "libraries" and is_path(item)):
                converted.append(str(self.path.parent / Path(item).expanduser()))
            else:
                option.type.convert(item, option, ctx)
                converted.append(item)
        return converted if option.multiple else converted[0]


def read_config(folder: Path) -> Config | None:
    """The table in the nearest pyproject.toml at or above `folder`, if that file has one."""
    candidates = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        return None
    tool = read_toml(path).get("tool")
    if not isinstance(tool, dict) or "cudagen" not in tool:
        return None
    if not isinstance(tool["cudagen"], dict):
        raise CudagenError(f"{path}: {TABLE} must be a table. Write [{TABLE}].")
    return Config(path, tool["cudagen"])

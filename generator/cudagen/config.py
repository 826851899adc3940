"""`[tool.cudagen]` of pyproject.toml, for the commands and the build hooks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cudagen.choices import ERROR_STYLES
from cudagen.errors import CudagenError, did_you_mean
from cudagen.files import read_toml
from cudagen.spec import GROUPS, is_path, load_library
from cudagen.targets import TARGETS

TABLE = "tool.cudagen"
COMMANDS = ("build", "check", "diff", "generate", "lookup", "parse", "releases", "sync")  # each may have a table


@dataclass(frozen=True)
class Key:
    parameter: str  # the name under which its value is handed on
    kind: Literal["text", "flag", "path", "library"] = "text"
    takes_list: bool = False
    choices: Sequence[str] = ()  # empty if any text will do


# The top table describes the project's package, so its keys are the options of `cudagen build`.
BUILD_KEYS = {
    "cuda-version": Key("cuda_version", takes_list=True),
    "cuda-home": Key("cuda_home", "path", takes_list=True),
    "library": Key("libraries", "library", takes_list=True),
    "package": Key("package"),
    "only": Key("only", takes_list=True),
    "errors": Key("errors", choices=ERROR_STYLES),
    "abi3": Key("abi3", "flag"),
    "target": Key("target", choices=tuple(TARGETS)),
    "comments": Key("comments", "flag"),
    "kernels": Key("kernels", "path", takes_list=True),
    "arch": Key("arch", takes_list=True),
    "kernel-option": Key("kernel_options", takes_list=True),
    "out": Key("out", "path"),
    "cache-dir": Key("cache_dir", "path"),
    "wheel": Key("wheel", "flag"),
}


@dataclass(frozen=True)
class Config:
    path: Path
    table: dict[str, Any]

    def values_for(self, command: str, keys: Mapping[str, Key]) -> dict[str, Any]:
        """By parameter: the values in the command's own table, and those of the top table that it has `keys` for."""
        shared = {name: value for name, value in self.table.items() if name not in COMMANDS}
        self._convert(TABLE, shared, BUILD_KEYS, also_valid=COMMANDS)
        own = self.own_values(command, keys)
        inherited = {name: value for name, value in shared.items() if name in keys and keys[name].parameter not in own}
        if "cuda_version" in own or "cuda_home" in own:  # two ways to say one thing
            inherited = {name: value for name, value in inherited.items() if not name.startswith("cuda-")}
        return self._convert(TABLE, inherited, keys) | own

    def own_values(self, command: str, keys: Mapping[str, Key]) -> dict[str, Any]:
        return self._convert(f"{TABLE}.{command}", self.table.get(command, {}), keys)

    def _convert(
        self, title: str, table: Any, keys: Mapping[str, Key], also_valid: Iterable[str] = ()
    ) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise CudagenError(f"{self.path}: {title} must be a table. Write [{title}].")
        values = {}
        for name, value in table.items():
            if name not in keys:
                hint = did_you_mean(name, [*keys, *also_valid])
                raise CudagenError(
                    f"{self.path}: [{title}] has no key {name!r}.{hint} Its keys are: {', '.join(keys)}."
                )
            try:
                values[keys[name].parameter] = self._value(keys[name], value)
            except CudagenError as error:
                raise CudagenError(f"{self.path}: {name} in [{title}]: {error}") from None
        return values

    def _value(self, key: Key, value: Any) -> Any:
        if key.kind == "flag":
            if not isinstance(value, bool):
                raise CudagenError(f"{value!r} is not a boolean. Write true or false, with no quotes.")
            return value
        items = value if isinstance(value, list) and key.takes_list else [value]
        # A version above all must be text: as a number, 13.10 would be 13.1.
        if not items or not all(isinstance(item, str) for item in items):
            wanted = "a quoted string, or a list of one or more" if key.takes_list else "one quoted string"
            raise CudagenError(f"{value!r} is of the wrong type. Write {wanted}.")
        converted = [self._item(key, item) for item in items]
        return converted if key.takes_list else converted[0]

    def _item(self, key: Key, item: str) -> str | Path:
        if key.kind == "path" or (key.kind == "library" and is_path(item)):
            path = self.path.parent / Path(item).expanduser()
            return path if key.kind == "path" else str(path)
        if key.kind == "library" and item not in GROUPS:
            load_library(item)
        if key.choices and item not in key.choices:
            raise CudagenError(f"{item!r} is not one of {', '.join(map(repr, key.choices))}.")
        return item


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

"""TOML values -> dataclasses, by their type hints. Each refusal names the file, the place and the nearest word."""

from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from cudagen.errors import CudagenError, did_you_mean
from cudagen.spec.expressions import BadExpressionError, Expression, parse
from cudagen.spec.roles import BY_WORD, Partner, Role
from cudagen.spec.size_keys import KEYS_BY_ROLE, BufferKeys

_SPOKEN = {str: "a quoted string", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


@dataclass(frozen=True)
class Place:
    file: Path
    keys: tuple[str, ...] = ()

    def __truediv__(self, key: str) -> "Place":
        return Place(self.file, (*self.keys, key))

    def __str__(self) -> str:
        """As the TOML would spell it: `[functions] paint_mix.colour`."""
        if not self.keys:
            return "its top level"
        table, *keys = self.keys
        return f"[{table}] {'.'.join(key if key.isidentifier() else repr(key) for key in keys)}".rstrip()

    def error(self, problem: str) -> CudagenError:
        return CudagenError(f"{self.file}: {self}: {problem}")

    def unknown(self, what: str, word: str, valid: Iterable[str]) -> CudagenError:
        choices = list(valid)
        return self.error(
            f"there is no {what} {word!r}.{did_you_mean(word, choices)} Choose from: {', '.join(choices)}."
        )


def decode(hint: Any, value: Any, place: Place) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Role:
        return _role(value, place)
    if Expression in (hint, *arguments) and origin not in (dict, tuple):
        return _expression(value, place)
    if origin is tuple and arguments[0] is Expression and not isinstance(value, list):
        return (_expression(value, place),)
    options = [option for option in arguments if option is not NoneType] if origin in (Union, UnionType) else [hint]
    fitting = [option for option in options if type(value) is _toml_type(option)]
    if not fitting:
        wanted = " or ".join(_SPOKEN[_toml_type(option)] for option in options)
        raise place.error(f"write {wanted}, not {str(value)[:60]!r}.")
    if origin in (Union, UnionType):
        return decode(fitting[0], value, place)
    if origin is Literal and value not in arguments:
        raise place.unknown("choice", value, arguments)
    if origin is tuple:
        return tuple(decode(arguments[0], item, place) for item in value)
    if origin is dict:
        return {key: decode(arguments[1], item, place / key) for key, item in value.items()}
    if is_dataclass(hint):
        return _table(hint, value, place)
    if hint is int and value < 0:
        raise place.error(f"write a number of 0 or more, not {value}.")
    return Partner(value) if hint is Partner else value


def _expression(value: Any, place: Place) -> Expression:
    if isinstance(value, Expression):  # one that shorter keys have made
        return value
    try:
        return parse(str(decode(str | int, value, place)))
    except BadExpressionError as problem:
        raise place.error(str(problem)) from None


def _toml_type(hint: Any) -> type:
    if hint is Partner or get_origin(hint) is Literal:
        return str
    if is_dataclass(hint):
        return dict
    plain: type = get_origin(hint) or hint
    return list if plain is tuple else plain


@cache
def _hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls)}


def _table(cls: Any, table: dict[str, Any], place: Place, also_valid: Iterable[str] = ()) -> Any:
    hints = _hints(cls)
    for key in table:
        if key not in hints:
            raise place.unknown("key", key, [*also_valid, *hints])
    for field in fields(cls):
        if field.name not in table and field.default is MISSING and field.default_factory is MISSING:
            raise place.error(f"the key {field.name!r} is missing.")
    return cls(**{key: decode(hints[key], value, place / key) for key, value in table.items()})


def _role(value: Any, place: Place) -> Any:
    """Either a role's word, or a table with that under `role`."""
    keys = dict(value) if isinstance(value, dict) else {"role": value}
    if "role" not in keys:
        raise place.error(f"the key 'role' is missing.{did_you_mean(next(iter(keys), ''), ['role'])}")
    word = decode(str, keys.pop("role"), place)
    if word not in BY_WORD:
        raise place.unknown("role", word, sorted(BY_WORD))
    short_keys = [each.name for each in fields(KEYS_BY_ROLE[word])] if word in KEYS_BY_ROLE else []
    if given := {key: keys.pop(key) for key in short_keys if key in keys}:
        keys |= _translated(_table(KEYS_BY_ROLE[word], given, place), keys, place)
    return _table(BY_WORD[word], keys, place, also_valid=["role", *short_keys])


def _translated(short_keys: Any, others: dict[str, Any], place: Place) -> dict[str, Any]:
    try:
        made: dict[str, Any] = short_keys.translated()
        if isinstance(short_keys, BufferKeys) and (short_keys.on_host or short_keys.on_device):
            made["side"] = short_keys.side(_expression(others["side"], place / "side") if "side" in others else None)
    except BadExpressionError as problem:
        raise place.error(str(problem)) from None
    if made.keys() & {"size", "bytes"} and others.keys() & {"size", "bytes"}:
        raise place.error("the entry has two sizes. Give either `count` or an expression in `size` or `bytes`.")
    return made

"""The model as JSON. The dataclasses are the schema; docs/model.md describes it."""

import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from cudagen.errors import CudagenError
from cudagen.model.api import Api
from cudagen.model.types import VOID, Array, CType, Named, Pointer, Signature, named_in

FORMAT = 1
MAX_BYTES = 256 << 20
_TYPE_BY_KEY = {"name": Named, "to": Pointer, "of": Array, "result": Signature}

Decoder = Callable[[Any], Any]


def dumps(api: Api) -> str:
    """One declaration a line, so that two models can be compared as text."""
    lines = []
    for key, value in {"format": FORMAT, **_encode(api)}.items():
        if isinstance(value, tuple) and value and is_dataclass(value[0]):
            rows = ",\n".join(f"  {json.dumps(row, default=_encode)}" for row in value)
            lines.append(f' "{key}": [\n{rows}\n ]')
        else:
            lines.append(f' "{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def loads(text: str | bytes, source: str = "The model", has_function: Callable[[str], bool] | None = None) -> Api:
    """`has_function` picks functions by name. They are most of a model, so leaving them out saves time."""
    remedy = "Make it again with `cudagen parse`."
    try:
        data = json.loads(text)
        if not isinstance(data, dict) or "format" not in data:
            raise ValueError('it has no "format" key')
        if (found := data.pop("format")) != FORMAT:
            raise CudagenError(
                f"{source} has format version {found!r}, and this cudagen reads version {FORMAT}. "
                "Upgrade cudagen, or make the model again with `cudagen parse`."
            )
        if has_function:
            data["functions"] = [function for function in data["functions"] if has_function(function["name"])]
        api: Api = _decoder(Api)(data)
        _check_links(api)
    except (ValueError, TypeError, RecursionError) as error:
        raise CudagenError(f"{source} is not a cudagen model: {error}. {remedy}") from None
    return api


def read_model(path: Path) -> Api:
    if path.stat().st_size > MAX_BYTES:
        raise CudagenError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a model.")
    return loads(path.read_bytes(), str(path))


def _encode(value: Any) -> dict[str, Any]:
    pairs = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: item for field, item in pairs if field.default is MISSING or item != field.default}


@cache
def _decoder(hint: Any) -> Decoder:
    arguments = get_args(hint)
    if hint == CType:
        return _decode_type
    if is_dataclass(hint):
        return _dataclass_decoder(hint)
    if get_origin(hint) is tuple:
        as_list, item = _decoder(list), _decoder(arguments[0])
        return lambda value: tuple(map(item, as_list(value)))
    if get_origin(hint) is UnionType and NoneType in arguments:
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)

    is_choice, allowed = get_origin(hint) is Literal, arguments or (hint,)

    def check(value: Any) -> Any:
        if (value if is_choice else type(value)) not in allowed:
            raise ValueError(f"{str(value)[:40]!r} stands where {getattr(hint, '__name__', hint)} belongs")
        return value

    return check


def _dataclass_decoder(cls: Any) -> Decoder:
    as_dict = _decoder(dict)
    decoders = {name: _decoder(hint) for name, hint in get_type_hints(cls).items()}

    def decode(value: Any) -> Any:
        try:
            return cls(**{key: decoders[key](item) for key, item in as_dict(value).items()})
        except KeyError as unknown:
            raise ValueError(f"{cls.__name__} has no key {unknown}") from None

    return decode


def _decode_type(value: Any) -> Any:
    for key, cls in _TYPE_BY_KEY.items():
        if key in value:
            return _decoder(cls)(value)
    raise ValueError(f"{str(value)[:40]!r} is not a type")


def _check_links(api: Api) -> None:
    """A typedef may name only the typedefs before it, as in C; so `Api.resolve` always ends."""
    known = {VOID, *api.definitions} - {typedef.name for typedef in api.typedefs}

    def check(owner: str, ctype: CType) -> None:
        for link in named_in(ctype):
            if link.name not in known:
                raise ValueError(f"{owner} uses the undeclared type {link.name!r}")

    for typedef in api.typedefs:
        check(typedef.name, typedef.type)
        if typedef.name in known:
            raise ValueError(f"{typedef.name} is declared twice")
        known.add(typedef.name)
    for record in api.records:
        for field in record.fields or ():
            check(record.name, field.type)
    for function in api.functions:
        check(function.name, function.signature)
    for variable in api.variables:
        check(variable.name, variable.type)

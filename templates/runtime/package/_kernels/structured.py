"""Holds a structured dtype against the struct that a pointer leads to."""

from collections.abc import Iterator
from typing import Any

from .._c_types import BOOL, COMPLEX, FLOAT, INT, UINT, CType

_KINDS = {INT: "i", UINT: "i", FLOAT: "f", COMPLEX: "c", BOOL: "b"}


def difference(struct: CType, dtype: Any) -> str | None:
    """How they differ, in words. The fields' names need not agree."""
    if dtype.itemsize != struct.get("size", dtype.itemsize):
        return f"its items have {dtype.itemsize} bytes, and {struct['name']} has {struct['size']}"
    given = {offset: (kind, size) for offset, kind, size in _numbers_in(dtype, 0)}
    for path, offset, kind, size in _numbers_of(struct, struct["name"], 0):
        if kind and given.get(offset) != (kind, size):
            return f"it has nothing like {path} at byte {offset}"
    return None


def _numbers_of(ctype: CType, path: str, offset: int) -> Iterator[tuple[str, int, str | None, int]]:
    """A complex number counts as two real ones. The kind is None for a type that numpy lacks."""
    if "to" in ctype:
        yield path, offset, "i", ctype["size"]
    elif "element" in ctype:
        code, bits = ctype["element"]
        kind, size = ("f", bits // 16) if code == COMPLEX else (_KINDS.get(code), max(bits // 8, 1))
        yield from ((path, offset + at, kind, size) for at in range(0, ctype["size"], size))
    elif "of" in ctype:
        for index in range(ctype["count"]):
            yield from _numbers_of(ctype["of"], f"{path}[{index}]", offset + index * ctype["of"].get("size", 0))
    else:
        for name, within, inner in ctype.get("fields", ()):
            yield from _numbers_of(inner, f"{path}.{name}", offset + within)


def _numbers_in(dtype: Any, offset: int) -> Iterator[tuple[int, str, int]]:
    if dtype.names:
        for name in dtype.names:
            yield from _numbers_in(dtype.fields[name][0], offset + dtype.fields[name][1])
    elif dtype.subdtype:
        for at in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _numbers_in(dtype.base, offset + at)
    elif dtype.isnative:
        kind, size = {"c": ("f", dtype.itemsize // 2), "S": ("i", 1), "u": ("i", dtype.itemsize)}.get(
            dtype.kind, (dtype.kind, dtype.itemsize)
        )
        yield from ((offset + at, kind, size) for at in range(0, dtype.itemsize, size or 1))

"""Each kernel's declaration, from the compiler's own description of it."""

import re
from typing import Any

from .. import _c_types
from .._c_types import BOOL, FLOAT, INT, UINT, CType
from .._mangling import demangled
from .dwarf import Entry, Reader, functions_in

Signature = dict[str, Any]  # `name`, and `parameters` with a name, or null, and a type for each

# By DWARF's encodings.
_CODES = {2: BOOL, 4: FLOAT, 5: INT, 6: INT, 7: UINT, 8: UINT, 16: UINT}
_BASE_CLASS = "__b_"  # NVRTC makes it a member of this name


def signatures_in(ptx: str, debug_ptx: str) -> dict[str, Signature]:
    """By symbol. `ptx` is what will run, and `debug_ptx` is the same source compiled with `-G`."""
    functions = functions_in(debug_ptx)
    by_meaning = {repr(demangled(symbol)): entry for symbol, entry in functions.items()}  # a static's symbol may vary
    found = {}
    for symbol, declared in re.findall(r"(?m)^(?:\.\w+ )*\.entry\s+([\w$]+)\s*\(([^)]*)\)", ptx):
        meaning = demangled(symbol)
        entry = functions.get(symbol) or by_meaning.get(repr(meaning))
        parameters = [[each["name"], _type_of(each["type"])] for each in entry.within("parameter")] if entry else []
        sizes = re.findall(r"\.param\b.*?\.[bfsu](\d+)\b.*?(?:\[(\d+)\])?,?$", declared, re.MULTILINE)
        if [each.get("size") for _, each in parameters] != [int(bits) // 8 * int(count or 1) for bits, count in sizes]:
            raise ValueError(
                f"{meaning.name} has other parameters when it is compiled for debugging, so its types cannot be told. "
                "Do not let them depend on __CUDACC_DEBUG__, and use no long double"
            )
        is_readable = meaning.name != symbol or not entry
        found[symbol] = {"name": meaning.name if is_readable else entry and entry["name"], "parameters": parameters}
    return found


def _type_of(entry: Entry | None, pointers: int = 0) -> CType:
    """So many `pointers` have led here. After two, a struct's fields are left out, since it may point to itself."""
    if entry is None or entry.tag == "void":
        return {"name": "void"}
    if entry.tag in ("typedef", "const", "qualified"):
        inner = _type_of(entry["type"], pointers)
        return inner | {"alias": _name_of(entry)} if entry.tag == "typedef" else inner
    if entry.tag == "pointer":
        target = _type_of(entry["type"], pointers + 1)
        spelt = _c_types.pointer(
            target | {"name": target.get("alias", target["name"])}, is_const=_is_const(entry["type"])
        )
        return spelt | {"to": target}
    if entry.tag == "array":
        made = _type_of(entry["type"], pointers)
        for axis in reversed(entry.within("range")):
            count = axis["count"] or (0 if axis["upper_bound"] is None else axis["upper_bound"] + 1)
            made = {"name": f"{made['name']}[{count}]", "size": made.get("size", 0) * count, "of": made, "count": count}
        return made
    name, size = _name_of(entry), entry["size"]
    if entry.tag == "number" and entry["encoding"] in _CODES and size <= 8:
        return _c_types.number(name, _CODES[entry["encoding"]], 8 * size)
    if entry.tag == "enum" and size:
        return _c_types.number(name, INT, 8 * size) | {"is_enum": True}
    made = _c_types.of_class(name) | ({"size": size} if size else {"is_incomplete": entry.tag in ("struct", "union")})
    fields = _fields_of(entry, pointers) if entry.tag == "struct" and size and pointers < 2 else None
    return made if fields is None else made | {"fields": fields}


def _fields_of(struct: Entry, pointers: int) -> list[list[Any]] | None:
    """With those of its bases and its anonymous structs. None if it has a bit field or an anonymous union."""
    found: list[list[Any]] = []
    for member in struct.within("member", "base"):
        if member["is_declaration"]:  # a static one
            continue
        if member["bit_size"]:
            return None
        place = member["location"]  # a number, or one operation that adds a number
        offset = Reader(place[1:]).number() if isinstance(place, bytes) else place or 0
        ctype = _type_of(member["type"], pointers)
        if member["name"] and not member["name"].startswith(_BASE_CLASS):
            found.append([member["name"], offset, ctype])
        elif "fields" in ctype:
            found += [[name, offset + within, inner] for name, within, inner in ctype["fields"]]
        else:
            return None
    return found if len({name for name, _, _ in found}) == len(found) else None


def _is_const(entry: Entry | None) -> bool:
    while entry is not None and entry.tag in ("typedef", "qualified", "array"):
        entry = entry["type"]
    return entry is not None and entry.tag == "const"


def _name_of(entry: Entry) -> str:
    """NVRTC mangles that of a type in a namespace, a class or a template."""
    return demangled(entry["name"] or "(unnamed)").name

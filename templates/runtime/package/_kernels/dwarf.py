"""Reads the DWARF that NVRTC writes into PTX under `-G`. Libraries for DWARF read it only from an ELF file."""

import re
from collections.abc import Iterator
from typing import Any

# The attributes that are read, by their numbers in the DWARF standard.
_ATTRIBUTES = {
    0x03: "name", 0x0B: "size", 0x0D: "bit_size", 0x2F: "upper_bound", 0x31: "origin", 0x37: "count", 0x38: "location",
    0x3C: "is_declaration", 0x3E: "encoding", 0x47: "origin", 0x49: "type", 0x6E: "symbol", 0x2007: "symbol",
}  # fmt: skip
_TAGS = {
    0x01: "array", 0x02: "struct", 0x04: "enum", 0x05: "parameter", 0x0D: "member", 0x0F: "pointer", 0x10: "pointer",
    0x13: "struct", 0x16: "typedef", 0x17: "union", 0x1C: "base", 0x21: "range", 0x24: "number", 0x26: "const",
    0x2E: "function", 0x35: "qualified", 0x37: "qualified", 0x39: "namespace", 0x3B: "void", 0x42: "pointer",
}  # fmt: skip
# The forms of a value: those of a fixed size, the blocks by the size of their length, and the references.
_SIZES = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0E: 4, 0x10: 4, 0x17: 4, 0x19: 0}
_BLOCKS = {0x03: 2, 0x04: 4, 0x09: None, 0x0A: 1, 0x18: None}
_REFERENCES = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8}
_STRING, _VARIABLE_LENGTH = 0x08, (0x0D, 0x0F)
_UNIT_HEADER_BYTES = 11


class Entry:
    def __init__(self, tag: str | None, parent: "Entry | None", everything: "dict[int, Entry]") -> None:
        self.tag, self.parent, self._everything = tag, parent, everything
        self.values: dict[str, Any] = {}
        self.children: list[Entry] = []

    def __getitem__(self, attribute: str) -> Any:
        """None if neither it nor the declaration that it stands for has the attribute."""
        if attribute not in self.values:
            return self._everything[self.values["origin"]][attribute] if "origin" in self.values else None
        return self._everything[self.values[attribute]] if attribute == "type" else self.values[attribute]

    def within(self, *tags: str) -> "list[Entry]":
        return [child for child in self.children if child.tag in tags]


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int | None = None) -> int:
        """With no size, it is in LEB128."""
        if size is not None:
            return int.from_bytes(self.take(size), "little")
        byte = self.take(1)[0]
        return byte if byte < 0x80 else byte & 0x7F | self.number() << 7

    def value(self, form: int) -> int | str | bytes:
        if form == _STRING:
            return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode(errors="replace")
        if form in _BLOCKS:
            return self.take(self.number(_BLOCKS[form]))
        return self.number(None if form in _VARIABLE_LENGTH else _SIZES.get(form, _REFERENCES.get(form, -1)))


def functions_in(ptx: str) -> dict[str, Entry]:
    """By symbol."""
    found = [entry for entry in _entries(ptx) if entry.tag == "function"]
    found.sort(key=lambda entry: "is_declaration" not in entry.values)  # a definition has its parameters' names
    return {entry["symbol"] or entry["name"]: entry for entry in found}


def _entries(ptx: str) -> Iterator[Entry]:
    shapes, reader = _shapes(_section(ptx, "abbrev")), Reader(_section(ptx, "info"))
    everything: dict[int, Entry] = {}
    reader.at, parent = _UNIT_HEADER_BYTES, None
    while reader.at < len(reader.data):
        start, code = reader.at, reader.number()
        if not code:
            parent = parent.parent if parent else None
            continue
        tag, has_children, attributes = shapes[code]
        entry = everything[start] = Entry(_TAGS.get(tag), parent, everything)
        for attribute, form in attributes:
            value = reader.value(form)
            if attribute in _ATTRIBUTES:
                entry.values[_ATTRIBUTES[attribute]] = value
        if parent:
            parent.children.append(entry)
        parent = entry if has_children else parent
        yield entry


def _shapes(section: bytes) -> dict[int, tuple[int, int, list[tuple[int, int]]]]:
    """DWARF's abbreviations: for each code, a tag, whether there are children, and each attribute with its form."""
    reader, shapes = Reader(section), {}
    while reader.at < len(section) and (code := reader.number()):
        tag, has_children = reader.number(), reader.number(1)
        shapes[code] = tag, has_children, list(iter(lambda: (reader.number(), reader.number()), (0, 0)))
        for _, form in shapes[code][2]:
            if form not in (*_SIZES, *_BLOCKS, *_REFERENCES, _STRING, *_VARIABLE_LENGTH):
                raise NotImplementedError(f"this NVRTC writes DWARF with the form {form:#x}; upgrade cudagen")
    return shapes


def _section(ptx: str, name: str) -> bytes:
    """A label stands for an address, of which none is needed."""
    body = re.search(rf"(?m)^\s*\.section\s+\.debug_{name}\s*\{{([^}}]*)", ptx)
    data = bytearray()
    for bits, values in re.findall(r"\.b(\d+) ([^\n/]+)", body[1] if body else ""):
        for value in values.split(","):
            number = int(value) if value.strip().lstrip("-").isdigit() else 0
            data += (number % (1 << int(bits))).to_bytes(int(bits) // 8, "little")
    return bytes(data)

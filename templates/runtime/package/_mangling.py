"""Reads the names that C++ compilers give to kernels, by the Itanium ABI. What it cannot read, it does not guess."""

import re
from typing import Any, NamedTuple

from . import _c_types
from ._c_types import BOOL, FLOAT, INT, LONG_BITS, UINT, CType

_NUMBERS = {
    "b": ("bool", BOOL, 8), "c": ("char", INT, 8), "a": ("signed char", INT, 8), "h": ("unsigned char", UINT, 8),
    "s": ("short", INT, 16), "t": ("unsigned short", UINT, 16), "i": ("int", INT, 32), "j": ("unsigned int", UINT, 32),
    "l": ("long", INT, LONG_BITS), "m": ("unsigned long", UINT, LONG_BITS), "x": ("long long", INT, 64),
    "y": ("unsigned long long", UINT, 64), "f": ("float", FLOAT, 32), "d": ("double", FLOAT, 64),
}  # fmt: skip
_OTHER_BUILTINS = {"v": "void", "w": "wchar_t", "n": "__int128", "o": "unsigned __int128", "e": "long double"}
_LONGEST_NAME = 1 << 16  # each substitution may double a name
_UNREADABLE = (LookupError, TypeError, ValueError, RecursionError)


class Demangled(NamedTuple):
    name: str  # "ns::scale<float, 4>"
    parameters: list[CType] | None  # None if they cannot be read


def demangled(symbol: str) -> Demangled:
    """A name that is not mangled, or that cannot be read, stays as it is."""
    reader = _Reader(symbol)
    try:
        reader.expect("_Z")
        name = reader.name(is_type=False)
    except _UNREADABLE:
        return Demangled(symbol, None)
    try:
        return Demangled(name, reader.parameters())
    except _UNREADABLE:
        return Demangled(name, None)


def types_of(symbol: str, sizes: list[int]) -> list[CType] | None:
    """The parameters, if they agree with the sizes that the driver tells. Numba's names, for one, do not."""
    types = demangled(symbol).parameters
    if types is None or len(types) != len(sizes):
        return None
    return types if all(each.get("size", size) == size for each, size in zip(types, sizes, strict=True)) else None


class _Reader:
    """A pack of template arguments is a list of types."""

    def __init__(self, symbol: str) -> None:
        self._symbol, self._at = symbol, 0
        self._seen: list[Any] = []  # what a substitution can refer to
        self._arguments: list[Any] | None = None  # of the kernel, if it is a template

    def _take(self, pattern: str) -> str:
        """Empty if the pattern does not come next."""
        found = re.compile(pattern).match(self._symbol, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def expect(self, pattern: str) -> str:
        if not (found := self._take(pattern)):
            raise ValueError(pattern)
        return found

    def parameters(self) -> list[CType]:
        if self._arguments is not None:
            self.expect("v")  # a template's result
        found = []
        while self._at < len(self._symbol):
            found += _each(self._type())
        return [each for each in found if each["name"] != "void"]

    def name(self, *, is_type: bool) -> str:
        is_nested, name, arguments = self._take("N"), "", None
        while True:
            if name and self._take("I"):
                arguments = self._template_arguments()
                name = f"{name}<{', '.join(_spelt(each) for argument in arguments for each in _each(argument))}>"
            elif not name and self._take("St"):
                name = f"std::{self._identifier()}"
            elif not name and self._symbol[self._at] == "S":
                name = self._substitution()["name"]
                continue
            elif not name and self._symbol[self._at] == "T":
                name = self._type()["name"]
                continue
            else:
                name, arguments = "::".join(filter(None, (name, self._identifier()))), None
            is_last = (
                self._take("E") if is_nested else not self._symbol.startswith("I", self._at) or arguments is not None
            )
            if is_type or not is_last:
                self._remember(_c_types.of_class(name))
            if is_last:
                self._arguments = self._arguments if is_type else arguments
                return name

    def _identifier(self) -> str:
        """Empty for an anonymous namespace."""
        length = int(self.expect(r"L?\d+").lstrip("L"))
        self._at += length
        found = self._symbol[self._at - length : self._at]
        if len(found) < length:
            raise ValueError(found)
        return "" if found.startswith(("_GLOBAL__N_", "_INTERNAL_")) else found

    def _remember(self, found: Any) -> Any:
        if any(len(each["name"]) > _LONGEST_NAME for each in _each(found)):
            raise ValueError("too long")
        self._seen.append(found)
        return found

    def _substitution(self) -> Any:
        index = self.expect("S[0-9A-Z]*_")[1:-1]
        return self._seen[int(index, 36) + 1 if index else 0]

    def _template_arguments(self) -> list[Any]:
        found: list[Any] = []
        while not self._take("E"):
            if self._take("J"):
                found.append([each for argument in self._template_arguments() for each in _each(argument)])
            elif self._take("L"):
                kind, value = self._type(), self.expect(r"n?\d+E")[:-1].replace("n", "-")
                if kind["name"] == "bool":
                    value = "false" if value == "0" else "true"
                found.append({"name": value if "element" in kind else f"({kind['name']}){value}"})
            else:
                found.append(self._type())
        return found

    def _type(self) -> Any:
        letter = self._symbol[self._at]
        if letter in _NUMBERS or letter in _OTHER_BUILTINS:
            self._at += 1
            return _c_types.number(*_NUMBERS[letter]) if letter in _NUMBERS else {"name": _OTHER_BUILTINS[letter]}
        if self._take("[PRO]"):
            return self._remember(_mapped(self._type(), _pointer_to))
        if qualifiers := self._take("r?V?K?"):
            return self._remember(_mapped(self._type(), lambda each: each | {"const": "K" in qualifiers}))
        if self._take("Dp"):
            return self._remember(self._type())
        if index := self._take(r"T\d*_"):
            return self._remember((self._arguments or [])[int(index[1:-1] or -1) + 1])
        if count := self._take(r"A\d+_"):
            inner = self._type()
            return self._remember(inner | {"name": f"{inner['name']}[{count[1:-1]}]"})
        if self._take("F"):
            while not self._take("E"):
                self._type()
            return self._remember({"name": "function"})
        start = self._at
        if self._take("S[0-9A-Z]*_(?!I)"):
            self._at = start
            return self._substitution()
        return _c_types.of_class(self.name(is_type=True))


def _spelt(ctype: CType) -> str:
    name: str = ctype["name"]
    return name if not ctype.get("const") else f"{name}const" if name.endswith("*") else f"const {name}"


def _pointer_to(target: CType) -> CType:
    return _c_types.pointer(target, is_const=target.get("const", False))


def _each(found: Any) -> list[CType]:
    return found if isinstance(found, list) else [found]


def _mapped(found: Any, change: Any) -> Any:
    return list(map(change, found)) if isinstance(found, list) else change(found)

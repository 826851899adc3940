"""What things are called in Python."""

import keyword
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from cudagen.model import Api, CType, Enum, Named, Pointer, Record, Scalar, Signature, Typedef, is_versioned
from cudagen.plan.facts import Style

# What every module has besides the library's names.
BUILT_IN = ("LoadError", "is_available", "sizeof")
_C_LIBRARY_INTEGER = re.compile(r"(u?int\w+|s?size|ptrdiff|wchar|time|off|pid)_t")


def identifier(name: str, reserved: Container[str] = ()) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    while keyword.iskeyword(name) or name in reserved:
        name += "_"
    return name


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@dataclass(frozen=True)
class Names:
    api: Api
    style: Style

    def function(self, name: str) -> str:
        return identifier(snake_case(name.removeprefix(self.style.prefix)) if self.style.prefix else name)

    def parameter(self, name: str) -> str:
        return identifier(snake_case(name) if self.style.prefix else name)

    def type(self, name: str) -> str:
        return identifier(name.removeprefix(self.style.prefix or "") or name)

    def members(self, enum: Enum) -> list[str]:
        """Without the library's prefix, each word that all of them begin with goes."""
        words = [member.name.split("_") for member in enum.members]
        if self.style.prefix:
            while all(len(w) > 1 and w[0] == words[0][0] and not w[1][:1].isdigit() for w in words):
                words = [w[1:] for w in words]
        return [identifier("_".join(w), ("name", "value", "mro")) for w in words]

    def of(self, definition: Enum | Record) -> str:
        """One that C leaves unnamed is called after the field that holds it."""
        if name := self.api.public_name(definition):
            return self.type(name)
        owner, _, path = definition.name.partition(" ")[2].strip("()").partition(".")
        for kind in ("struct", "union"):
            if path and isinstance(record := self.api.definitions.get(f"{kind} {owner}"), Record):
                owner = self.of(record)
        parts = [part for part in path.split(".") if part and not part.isdigit()] or ["unnamed"]
        return identifier("_".join([owner, *parts]), self.api.definitions)

    def handle(self, ctype: CType) -> str | None:
        """The class of an opaque pointer, a function pointer or an integer typedef."""
        resolved = self.api.resolve(ctype)
        if isinstance(resolved, Pointer):
            target = self.api.definition(resolved.to)
            if isinstance(target, Record) and target.fields is None:
                return self._opaque_typedefs.get(target.name, identifier(target.name.partition(" ")[2]))
            if isinstance(self.api.resolve(resolved.to), Signature):
                named = next((t for t in (ctype, resolved.to) if isinstance(t, Named)), None)
                return self._unversioned(named.name) if named else "callback"
            is_void = self.api.resolve(resolved.to) == Named("void")
            return self._unversioned(ctype.name) if is_void and isinstance(ctype, Named) else None
        scalar = self.api.definition(ctype)
        if isinstance(ctype, Named) and isinstance(scalar, Scalar) and ctype.name != scalar.name:
            is_integer = scalar.kind in ("signed", "unsigned") and scalar.size <= 8
            if is_integer and not _C_LIBRARY_INTEGER.fullmatch(ctype.name):
                return self._unversioned(ctype.name)
        return None

    def _unversioned(self, name: str) -> str:
        plain = self.api.definitions.get(name.rpartition("_v")[0]) if is_versioned(name) else None
        return identifier(plain.name if isinstance(plain, Typedef) and plain.type == Named(name) else name)

    @cached_property
    def _opaque_typedefs(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for typedef in self.api.typedefs:
            if isinstance(typedef.type, Pointer) and isinstance(target := self.api.definition(typedef.type.to), Record):
                names.setdefault(target.name, self._unversioned(typedef.name))
        return names

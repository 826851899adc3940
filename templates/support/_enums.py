"""The enum classes, which are made on first use."""

import enum
import sys

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


class CudaEnumType(enum.EnumType):
    def __getattr__(cls, name: str) -> "Any":
        members = cls.__dict__.get("_member_map_", {})
        if name in members:
            return members[name]
        if name.startswith("_") or "_size_" not in cls.__dict__:
            raise AttributeError(f"{cls.__name__} has no attribute {name!r}")
        from ._errors import unknown_member_name

        raise AttributeError(unknown_member_name(sys.modules.get(cls.__module__), cls, name), name=name)


class CudaEnum(enum.IntEnum, metaclass=CudaEnumType):
    # IntEnum would print the bare number, where cuda.bindings prints the name.
    __str__ = enum.Enum.__str__

    def __reduce_ex__(self, protocol: "Any") -> "Any":
        return unknown_member, (type(self), self.value)


def make(module: "ModuleType", name: str, doc: str, members: list[tuple[str, int]], size: int) -> "Any":
    cls: Any = CudaEnum(name, members, module=module.__name__)  # type: ignore[call-arg, arg-type]
    cls.__doc__, cls._size_ = doc, size
    return cls


def unknown_member(cls: "Any", value: int) -> "Any":
    """For a value that the headers lack, such as a newer driver's status. The class does not list it."""
    if value in cls._value2member_map_:
        return cls(value)
    member = int.__new__(cls, value)
    member._name_, member._value_ = f"UNKNOWN_{value}", value
    return member

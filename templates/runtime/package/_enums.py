"""The enum classes, which are made on first use, and the other kinds of int."""

import enum

from ._hints import unknown_member_name

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


class CudaEnumType(enum.EnumType):
    def __getattr__(cls, name: str) -> "Any":
        members = cls.__dict__.get("_by_name_", {})  # Python 3.11 leaves some members to this method
        if name in members:
            return members[name]
        if name.startswith("_") or "_by_name_" not in cls.__dict__:
            raise AttributeError(f"{cls.__name__} has no attribute {name!r}")
        raise AttributeError(unknown_member_name(cls._module_, cls, name), name=name)


class CudaEnum(enum.IntEnum, metaclass=CudaEnumType):
    # IntEnum would print the bare number, which tells the reader of an error message nothing.
    __str__ = enum.Enum.__str__

    def __reduce_ex__(self, protocol: "Any") -> "Any":
        return unknown_member, (type(self), self.value)


def make(
    module: "ModuleType", name: str, doc: str, members: list[tuple[str, int]], docs: list[str], size: int, c_names: str
) -> "Any":
    """`docs` are the members'. `c_names` are the enum's own and its counterpart's in another library."""
    cls: Any = CudaEnum(name, members, module=module.__name__)  # type: ignore[call-arg, arg-type]
    cls._by_name_ = dict(cls.__members__)
    cls._by_value_ = {member.value: member for member in cls._by_name_.values()}
    for each in cls._by_name_.values():
        each.__doc__ = ""
    cls._module_, cls._size_, cls._c_names_ = module, size, tuple(c_names.split())
    documented = [(member, text) for (member, _), text in zip(members, docs, strict=True) if text]
    for member, text in reversed(documented):  # so that an alias does not replace the first name's
        cls[member].__doc__ = text
    listing = "\n".join(member + f"\n{text}".replace("\n", "\n    ") for member, text in documented)
    cls.__doc__ = f"{doc}\n\n{listing}".strip()
    return cls


def unknown_member(cls: "Any", value: int) -> "Any":
    """For a value that the headers lack, such as a newer driver's status. The class does not list it."""
    if value in cls._by_value_:
        return cls(value)
    member = int.__new__(cls, value)
    member._name_, member._value_, member.__doc__ = f"UNKNOWN_{value}", value, ""
    return member


class UnsignedConstant(int):
    """A negative constant that stands in unsigned fields. As in C, it equals what it becomes in 32 or 64 bits."""

    __slots__ = ()
    __hash__ = int.__hash__

    def __eq__(self, other: object) -> "Any":
        if hasattr(other, "dtype"):
            return other == self._for(other)
        return other in (int(self), self % (1 << 32), self % (1 << 64))

    def __ne__(self, other: object) -> "Any":
        return other != self._for(other) if hasattr(other, "dtype") else not self == other

    def __array_ufunc__(self, ufunc: "Any", method: str, *inputs: "Any", **keywords: "Any") -> "Any":
        """numpy asks this where an array of fields stands on the left."""
        value = self._for(inputs[-1] if inputs[0] is self else inputs[0])
        return getattr(ufunc, method)(*(value if each is self else each for each in inputs), **keywords)

    def _for(self, array: "Any") -> int:
        dtype = getattr(array, "dtype", None)
        is_unsigned = dtype is not None and getattr(dtype, "kind", None) == "u" and dtype.itemsize >= 4
        return self % (1 << 8 * array.dtype.itemsize) if is_unsigned else int(self)

"""What the classes of ctypes, numpy and other packages mean as arguments. Neither is imported here."""

import enum
import numbers
import sys
from typing import Any

# The same as in foreign.pxi.
KNOWS_ITS_TYPE, IS_ADDRESS, HOLDS_ADDRESS, IS_ARRAY, IS_ENUM, IS_NUMBER = 1, 2, 4, 8, 16, 32
# ctypes' codes, by how a number is written: signed, unsigned, real, boolean or as an address.
_SCALARS = {
    code: kind for codes, kind in zip(("bhilq", "BHILQ", "fd", "?", "P"), "iIf?P", strict=True) for code in codes
}


def traits(cls: Any) -> tuple[int, str, int]:
    """The flags of its instances; and its kind and size, if it is a ctypes number."""
    if not isinstance(cls, type):
        raise TypeError(f"expected a ctypes type or None, not {cls!r}")
    flags = (
        IS_ENUM * issubclass(cls, enum.Enum)
        | IS_ADDRESS * issubclass(cls, numbers.Integral)
        | IS_ARRAY * (hasattr(cls, "__dlpack__") or hasattr(cls, "__len__"))
    )
    if (numpy := sys.modules.get("numpy")) and issubclass(cls, numpy.number | numpy.bool_ | numpy.void):
        return flags & ~IS_ARRAY | KNOWS_ITS_TYPE | IS_NUMBER * issubclass(cls, numpy.number), "", 0
    if (ctypes := sys.modules.get("ctypes")) and issubclass(cls, ctypes.Array.__base__):
        flags |= KNOWS_ITS_TYPE | HOLDS_ADDRESS * issubclass(cls, (ctypes.c_void_p, ctypes._CFuncPtr))
        if issubclass(cls, ctypes._SimpleCData) and (kind := _SCALARS.get(getattr(cls, "_type_", ""))):
            return flags | IS_NUMBER, kind, ctypes.sizeof(cls)
    return flags, "", 0


def as_instance(value: Any, ctype: type) -> Any:
    """A kernel argument whose type is not one of ctypes' numbers."""
    if isinstance(value, ctype):
        return value
    if (ctypes := sys.modules.get("ctypes")) and issubclass(ctype, ctypes._SimpleCData):
        return ctype(value)
    raise TypeError(f"expected {ctype.__name__}, not {type(value).__name__}")

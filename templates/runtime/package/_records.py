"""Records as numpy sees them. It is imported only when one of these is called."""

from ._core import Struct, _table_of

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from typing import Any


def dtype(description: "Any") -> "Any":
    import numpy

    return numpy.dtype(description)


def table(record: "Any", of: "Any", count: int) -> "Any":
    import numpy

    return numpy.ndarray(count, of, record).view(numpy.recarray)


def numbers_in(record: "Any", of: "Any", offset: int, count: int) -> "Any":
    import numpy

    return numpy.frombuffer(record, of, count, offset)


def bytes_of(data: "Any", of: "Any") -> "Any":
    """A view. A union's dtype has no buffer of its own."""
    import numpy

    if not isinstance(data, numpy.ndarray):
        raise TypeError(f"expected a numpy array, not {type(data).__name__}")
    if data.dtype != of or data.ndim > 1 or not data.flags.c_contiguous:
        raise ValueError(f"expected a contiguous array of one dimension, with the dtype {of}")
    return numpy.asarray(data).reshape(-1).view("u1")


class Column:
    """A struct within an array of one. As in an array of any length, each of its fields reads as an array."""

    __slots__ = ("_struct",)

    def __init__(self, struct: "Any") -> None:
        object.__setattr__(self, "_struct", struct)

    def __getattr__(self, name: str) -> "Any":
        if name.startswith("_") or name not in vars(type(self._struct)):
            raise AttributeError(f"{type(self._struct).__name__} has no field {name!r}")
        value = getattr(self._struct, name)
        if isinstance(value, Column):
            return value
        is_one_struct = isinstance(value, Struct) and not hasattr(value, "__len__")
        return Column(value) if is_one_struct else _table_of(self._struct)[name]

    def __setattr__(self, name: str, value: "Any") -> None:
        setattr(
            self._struct, name, value[0] if isinstance(value, Column) or getattr(value, "shape", 0) == (1,) else value
        )

    def __len__(self) -> int:
        return 1

    def __getitem__(self, key: int | str) -> "Any":
        return getattr(self, key) if isinstance(key, str) else [self._struct][key]

    def __repr__(self) -> str:
        return f"[{self._struct!r}]"

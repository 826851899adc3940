"""Arguments and results as a trace has them: small values that keep nothing alive, and hold no buffer's contents."""

from ctypes import _SimpleCData, c_void_p
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ._errors import is_from_signal

MOST_ITEMS = 32  # of a list
MOST_CHARACTERS = 120  # of text


class Address(int):
    """A pointer, or a handle that is one."""

    def __repr__(self) -> str:
        return hex(self)


@dataclass(frozen=True)
class ArrayInfo:
    """What a trace keeps of an array or a buffer."""

    kind: str  # the name of its class
    dtype: str
    shape: tuple[int, ...]
    device: str

    def __repr__(self) -> str:
        return one_line(f"<{self.kind} {self.dtype}{list(self.shape)} on {self.device}>")


class Fields(dict[str, Any]):
    """A struct's fields, but for those that are 0 or are arrays."""

    name = ""

    def __repr__(self) -> str:
        return f"{self.name}({by_name(self)})"


@dataclass(frozen=True)
class Other:
    """Any other object, such as a callback. Its own `repr` could be slow, or show its contents."""

    description: str

    def __repr__(self) -> str:
        return one_line(f"<{self.description}>")


def light(value: Any, as_in_c: Any, level: int = 0) -> Any:
    """`as_in_c` is the probe's, for a list's handles and structs."""
    if value is None or isinstance(value, Enum | Address) or type(value) in (int, float, complex, bool):
        return value
    if isinstance(value, str):
        return value if len(value) <= MOST_CHARACTERS else f"{value[:MOST_CHARACTERS]}..."
    if isinstance(value, dict) and None in value:
        fields = Fields({name: light(each, as_in_c) for name, each in value.items() if name})
        fields.name = value[None]
        return fields
    if isinstance(value, list | tuple) and level < 3:
        items = [light(as_in_c(None, each), as_in_c, level + 1) for each in value[:MOST_ITEMS]]
        return [*items, Other(f"{len(value) - MOST_ITEMS} more")] if len(value) > MOST_ITEMS else items
    if isinstance(value, type):
        return Other(value.__name__)
    try:
        return _number_or_array(value, is_listed=level > 0)
    except Exception as problem:  # any attribute of another package's object may raise
        if is_from_signal(problem):
            raise
        return Other(type(value).__name__)


def _number_or_array(value: Any, *, is_listed: bool) -> Any:
    """A ctypes number is a buffer, unless it is one of a kernel's arguments."""
    kind = type(value).__name__
    if type(value).__module__ == "numpy" and kind != "ndarray" and value.dtype.kind in "biufc":
        return value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, c_void_p):
        return Address(value.value or 0)
    if is_listed and issubclass(type(value), _SimpleCData) and kind not in ("c_char_p", "c_wchar_p", "py_object"):
        return value.value
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        dtype, shape = str(value.dtype).rpartition(".")[2], tuple(map(int, value.shape))
        return ArrayInfo(kind, dtype, shape, _device_of(value))
    if interface := getattr(value, "__cuda_array_interface__", None):
        return ArrayInfo(kind, str(interface["typestr"]), tuple(interface["shape"]), "cuda")
    with memoryview(value) as view:
        return ArrayInfo(kind, "bytes", (view.nbytes,), "cpu")


def _device_of(array: Any) -> str:
    """CuPy's has an `id`, and torch's, JAX's and numpy's say what they are. numba's arrays have none."""
    device = getattr(array, "device", None)
    if device is None:
        return "cuda" if hasattr(type(array), "__cuda_array_interface__") else "cpu"
    return f"cuda:{device.id}" if type(device).__module__.startswith("cupy") else str(device)


def shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return value.name if isinstance(value, Enum) and value.name.isidentifier() else repr(value)


def by_name(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in values.items())


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)

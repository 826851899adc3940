"""A tensor map from an array."""

from collections.abc import Sequence
from typing import Any

from .. import driver
from .loading import failure

# Members of CUtensorMapDataType. An unsigned type moves the bits of any other.
_DATA_TYPES = {"int32": 3, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED_BY_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_ALIGNMENT, _LONGEST_BOX, _MOST_AXES = 16, 256, 5


def tensor_map(
    array: Any,
    box: Sequence[int],
    *,
    swizzle: int = 0,
    l2_promotion: int = 0,
    oob_fill: int = 0,
    element_strides: Sequence[int] | None = None,
    data_type: int | None = None,
) -> Any:
    """Describe the array to the tensor memory accelerator. `box` and `element_strides` are in its order of axes."""
    name, item_size, shape, strides = _layout_of(array)
    steps = [1] * len(shape) if element_strides is None else list(element_strides)
    if not 1 <= len(shape) <= _MOST_AXES or len(box) != len(shape) or len(steps) != len(shape):
        raise ValueError(
            f"tensor_map(): the array must have 1 to 5 axes, and the box as many: {shape} and {tuple(box)}"
        )
    if 0 in shape or (shape[-1] > 1 and strides[-1] != item_size) or any(each % _ALIGNMENT for each in strides[:-1]):
        raise ValueError(
            "tensor_map(): the array must have elements, with no gaps along its last axis, and a multiple of 16 bytes "
            f"for each other stride. Its shape is {shape}, and its strides in bytes are {strides}"
        )
    if not all(0 < each <= _LONGEST_BOX for each in box) or box[-1] * item_size % _ALIGNMENT:
        raise ValueError(
            f"tensor_map(): the box's lengths must be 1 to 256, and its rows a multiple of 16 bytes: {box}"
        )
    if data_type is None:
        if item_size not in _UNSIGNED_BY_SIZE:
            raise TypeError(f"tensor_map(): a map cannot hold {name}")
        data_type = _DATA_TYPES.get(name, _UNSIGNED_BY_SIZE[item_size])
    lists = (list(each)[::-1] for each in (shape, strides[:-1], box, steps))
    encode = getattr(driver, "cuTensorMapEncodeTiled")  # noqa: B009 (--only may leave it out of the stub)
    made = encode(data_type, len(shape), array, *lists, 0, swizzle, l2_promotion, oob_fill)
    status, made = made if isinstance(made, tuple) else (0, made)
    if status:
        raise failure(status, "cuTensorMapEncodeTiled")
    return made


def _layout_of(array: Any) -> tuple[str, int, tuple[int, ...], tuple[int, ...]]:
    """The strides are in bytes. That of an axis of length 1 means nothing, so it gets one that the driver takes."""
    if not hasattr(array, "shape") or not hasattr(array, "dtype"):
        raise TypeError(f"tensor_map(): expected an array, not {type(array).__name__}")
    shape, item_size = tuple(array.shape), array.dtype.itemsize
    given = (
        [each * item_size for each in array.stride()] if hasattr(array, "stride") else getattr(array, "strides", None)
    )
    strides, extent = [0] * len(shape), item_size
    for axis in reversed(range(len(shape))):
        is_free = shape[axis] == 1 and axis < len(shape) - 1
        strides[axis] = extent + -extent % _ALIGNMENT if is_free else extent if given is None else given[axis]
        extent = strides[axis] * shape[axis]
    return str(array.dtype).rpartition(".")[2], item_size, shape, tuple(strides)

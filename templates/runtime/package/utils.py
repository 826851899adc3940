"""What programs use of `cuda.bindings.utils`."""

from ._core import Handle


def get_cuda_native_handle(obj: object) -> int:
    """The value of a handle, such as a stream or a context, as an int."""
    if not isinstance(obj, Handle):
        raise TypeError(f"expected one of this package's handles, not {type(obj).__name__}")
    return int(obj)

"""What the stubs share. None of this exists at run time."""

import ctypes
import enum
from collections.abc import Sequence
from os import PathLike
from typing import Any, ClassVar, Literal, Protocol, Self, SupportsIndex, TypeAlias

from typing_extensions import Buffer, disjoint_base

class _Enum(enum.IntEnum):
    # Unlike int's, so that a member is not a _PlainInt.
    @property
    def imag(self) -> int: ...  # type: ignore[override]

class _PlainInt(Protocol):
    """An int that is not a member of one of our enums."""

    def __index__(self) -> int: ...
    @property
    def imag(self) -> Literal[0]: ...

@disjoint_base
class _Handle:
    def __new__(cls, value: Self | int | None = 0, _ptr: int = 0, *, init_value: int | None = None) -> Self: ...
    def getPtr(self) -> int: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...

class _Integer(_Handle): ...
class _DevicePointer(_Handle): ...

class _StreamHandle(_Handle):
    def __cuda_stream__(self) -> tuple[int, int]: ...

@disjoint_base
class _Struct:
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def getPtr(self) -> int: ...
    @classmethod
    def from_bytes(cls, data: _Buffer, /) -> Self: ...
    def __bytes__(self) -> bytes: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object) -> Self: ...

class _HostArray(Protocol):
    """numpy's stubs declare no buffer before Python 3.12."""

    @property
    def __array_interface__(self) -> Any: ...

class _DeviceArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

class _Stream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...

class _NumpyInteger(SupportsIndex, _HostArray, Protocol): ...

_Int: TypeAlias = int | _Integer | _NumpyInteger
_Buffer: TypeAlias = Buffer | _HostArray
_Bytes: TypeAlias = _Buffer | str | Sequence[int]
_Text: TypeAlias = str | bytes | bytearray | PathLike[str] | PathLike[bytes]
_Memory: TypeAlias = int | _Buffer | _DevicePointer | _DeviceArray | ctypes.c_void_p | None
_KernelArguments: TypeAlias = (
    Sequence[_Handle | _Enum | _Buffer | _DeviceArray] | tuple[Sequence[Any], Sequence[Any]] | int | _Buffer | None
)

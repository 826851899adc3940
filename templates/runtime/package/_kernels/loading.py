"""Gives images to the driver. It goes through ctypes, since the package's own `driver` may lack any function."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from .. import _core, driver
from .._errors import CudaError

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # of CUfunction_attribute
_RELAXED = 2  # of CUstreamCaptureMode
_INVALID_VALUE = 1


@cache
def error_class() -> "type[CudaError]":
    """A driver that returns its statuses has no exception of its own."""
    module: Any = driver
    names = dir(module)  # a name that it lacks takes long to refuse, because of the hint
    if "CUDAError" in names:
        return cast("type[CudaError]", module.CUDAError)
    status_enum = module.CUresult if "CUresult" in names else None
    attributes: dict[str, Any] = {
        "__module__": f"{__name__.rsplit('.', 2)[0]}.kernels",
        "_status_enum": status_enum,
        "_detail_fields": [],
        "_c_names": {},
    }
    return type("DriverError", (CudaError,), attributes)


def failure(status: int, function: str, log: str | None = None) -> CudaError:
    log, description = _core._drivers_log(status) if log is None else log, ctypes.c_char_p()
    _opened().cuGetErrorString(status, ctypes.byref(description))
    return error_class()(status, function, (description.value or b"").decode(), log)


@cache
def _opened() -> ctypes.CDLL:
    return ctypes.CDLL(_core._Probe("driver", int).open()[0])


@cache
def _library() -> ctypes.CDLL:
    if status := _opened().cuInit(0):
        raise failure(status, "cuInit")
    return _opened()


def _function(name: str) -> Callable[..., int]:
    try:
        return _library()[name]
    except AttributeError:
        raise driver.LoadError(f"The GPU's driver has no {name}. Install one for CUDA 12.4 or later.") from None


def _call(name: str, *arguments: Any) -> None:
    if status := _function(name)(*arguments):
        raise failure(status, name)


def _result(ctype: Any, name: str, *arguments: Any) -> Any:
    value = ctype()
    _call(name, ctypes.byref(value), *arguments)
    return value.value


def current_device() -> int:
    return _result(ctypes.c_int, "cuCtxGetDevice") if _result(ctypes.c_void_p, "cuCtxGetCurrent") else 0


@cache
def capability_of(device: int) -> int:
    major, minor = (
        _result(ctypes.c_int, "cuDeviceGetAttribute", each, device) for each in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    return int(10 * major + minor)


@cache
def loaded(image: bytes) -> ctypes.c_void_p:
    """A CUlibrary, which serves every context. It is never unloaded, since a graph may hold one of its kernels."""
    mode = ctypes.c_int(_RELAXED)
    _call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
    try:
        return ctypes.c_void_p(_result(ctypes.c_void_p, "cuLibraryLoadData", image, None, None, 0, None, None, 0))
    finally:
        _call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))


def kernel_in(image: bytes, symbol: str) -> int:
    return int(_result(ctypes.c_void_p, "cuLibraryGetKernel", loaded(image), symbol.encode()))


def allow_shared_memory(kernel: int, device: int, size: int) -> None:
    where = ctypes.c_void_p(kernel), device
    if size > _result(ctypes.c_int, "cuKernelGetAttribute", _MAX_DYNAMIC_SHARED_SIZE_BYTES, *where):
        status = _function("cuKernelSetAttribute")(_MAX_DYNAMIC_SHARED_SIZE_BYTES, min(size, 2**31 - 1), *where)
        if status == _INVALID_VALUE:
            raise ValueError(f"the GPU has no room for {size} bytes of shared memory beside the kernel's own")
        if status:
            raise failure(status, "cuKernelSetAttribute")


def parameter_sizes(image: bytes) -> dict[str, list[int]]:
    """By the symbol of each kernel. That needs a context, so a thread with none starts the one that a runtime would."""
    if _result(ctypes.c_void_p, "cuCtxGetCurrent"):
        return _parameter_sizes(image)
    _call("cuCtxPushCurrent_v2", ctypes.c_void_p(_result(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", 0)))
    try:
        return _parameter_sizes(image)
    finally:
        _result(ctypes.c_void_p, "cuCtxPopCurrent_v2")


def _parameter_sizes(image: bytes) -> dict[str, list[int]]:
    kernels = (ctypes.c_void_p * _result(ctypes.c_uint, "cuLibraryGetKernelCount", loaded(image)))()
    _call("cuLibraryEnumerateKernels", kernels, len(kernels), loaded(image))
    found: dict[str, list[int]] = {}
    for kernel in map(ctypes.c_void_p, kernels):
        sizes = found[_result(ctypes.c_char_p, "cuKernelGetName", kernel).decode()] = []
        offset, size, ask = ctypes.c_size_t(), ctypes.c_size_t(), _function("cuKernelGetParamInfo")
        while not (status := ask(kernel, ctypes.c_size_t(len(sizes)), ctypes.byref(offset), ctypes.byref(size))):
            sizes.append(size.value)
        if status != _INVALID_VALUE:  # which says that there is no further one
            raise failure(status, "cuKernelGetParamInfo")
    return found

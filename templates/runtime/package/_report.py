"""What a bug report needs: the versions, the GPUs, and each library's file."""

import ctypes
import os
import platform
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ._errors import CudaError, LoadError
from ._find import BY_THE_LOADER, DRIVER, ON_WINDOWS
from ._libraries import LIBRARIES
from ._trace_facts import Library

_SETTINGS = ("CUDA", "LD_LIBRARY_PATH", "LD_PRELOAD")  # the beginnings of their names
_MAJOR, _MINOR = 75, 76  # the device's attributes for its compute capability


def report(version: str, release: str, libraries: Sequence[str], *, uses_driver: bool) -> str:
    lines = [f"{__package__} {version}, from {f'the headers of CUDA {release}' if release else 'C headers'}"]
    lines += [f"  in {Path(__file__).parent}", f"Python {platform.python_version()} on {platform.platform()}"]
    lines += [f"{name}={value!r}" for name, value in sorted(os.environ.items()) if name.startswith(_SETTINGS)]
    for name in libraries:  # before the driver is loaded for the GPUs, which would be a reason of its own
        lines += _about_library(name)
    return "\n".join([*lines, *(_about_gpus() if uses_driver else ())])


def _about_library(name: str) -> list[str]:
    try:
        module = import_module(f".{name}", __package__)
        library = Library(name)
        path, candidate = library.probe.open()
    except (LoadError, ImportError, ValueError, OSError) as problem:
        return [f"{name}: missing", *(f"  {line}" for line in str(problem).splitlines())]
    reason = LIBRARIES[name].why_chosen(candidate or "") if name in LIBRARIES else BY_THE_LOADER
    file = Path(path).resolve()
    return [f"{name}: {_version_of(module, library, file)}", f"  {file}", f"  chosen since {reason}"]


def _version_of(module: Any, library: Library, file: Path) -> str:
    by_name = f"version {file.name.partition('.so.')[2]}, by its file's name" if ".so." in file.name else "no version"
    if library.version_function is None:
        return by_name
    name, count = library.version_function
    function, parts = library.functions[name], []
    try:
        for arguments in [(0,), (1,), (2,)] if count else [()]:  # the major version, the minor one and the patch
            answer = getattr(module, name)(*arguments)
            for (key, _), value in zip(function.results, answer if function.is_tuple else [answer], strict=True):
                if not key and value != library.success:
                    return f"{by_name} ({name} gives {value!s})"
                parts += [value.decode() if isinstance(value, bytes) else str(value)] if key else []
    except (CudaError, LoadError) as problem:
        return f"{by_name} ({str(problem).splitlines()[0]})"
    return f"version {'.'.join(parts)}"


def _about_gpus() -> Iterator[str]:
    """By ctypes, since the package may have no module for the driver."""
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError as problem:
        yield f"NVIDIA's driver is missing, so there is no GPU: {problem}"
        return
    number, other, size, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(256)
    driver.cuDriverGetVersion(ctypes.byref(number))
    mapped = "" if ON_WINDOWS else Path("/proc/self/maps").read_text(errors="replace")
    files = [line.partition("/libcuda.so.")[2] for line in mapped.split()]
    release = next((each for each in files if "." in each), "of an unknown release")
    yield f"Driver {release}, which runs up to CUDA {number.value // 1000}.{number.value % 1000 // 10}"
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(number)):
        status_name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(status_name))
        yield f"There is no GPU to use: cuInit gives {(status_name.value or b'status').decode()} ({status})"
        return
    for device in range(number.value):
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(number), _MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(other), _MINOR, device)
        driver.cuDeviceTotalMem_v2(ctypes.byref(size), device)
        capability = f"compute capability {number.value}.{other.value}"
        yield f"GPU {device}: {name.value.decode(errors='replace')}, {capability}, {size.value >> 20} MiB"

"""What programs use of `cuda.bindings.utils`."""

import os
import warnings
from collections.abc import Sequence
from importlib import import_module

from ._core import Handle
from ._errors import LoadError

# For each major version of PTX, the first CUDA to have each of its minor versions.
_CUDA_BY_PTX = {
    1: "1.0 1.1 2.0 2.1 2.2",
    2: "3.0 3.1 3.2 4.0",
    3: "4.1 5.0 5.5",
    4: "6.0 6.5 7.0 7.5",
    5: "8.0",
    6: "9.0 9.1 9.2 10.0 10.1 10.2",
    7: "11.0 11.1 11.2 11.3 11.4 11.5 11.6 11.7 11.8",
    8: "12.0 12.1 12.2 12.3 12.4 12.5 12.7 12.8 12.9",
    9: "13.0 13.1 13.2 13.3 13.4 13.5",
}
_EMPTY_IR = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
!nvvmir.version = !{{!0}}
!0 = !{{i32 {}, i32 {}, i32 {}, i32 {}}}
"""  # noqa: E501
_OFF = ("", "0", "false", "no", "off")
_has_compared_versions = False


def get_cuda_native_handle(obj: object) -> int:
    """The value of a handle, such as a stream or a context, as an int."""
    if not isinstance(obj, Handle):
        raise TypeError(f"expected one of this package's handles, not {type(obj).__name__}")
    return int(obj)


def get_ptx_ver(ptx: str) -> str:
    """What its `.version` directive says: "8.8"."""
    import re  # it takes longer than all the rest of an import

    found = re.search(r"(?m)^\s*\.version\s+(\d+\.\d+)", ptx)
    if not found:
        raise ValueError("this PTX has no .version directive")
    return found[1]


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The first CUDA that can load PTX of this version: 12090 for "8.8"."""
    for ptx_major, releases in _CUDA_BY_PTX.items():
        for ptx_minor, release in enumerate(releases.split()):
            if ptx_version == f"{ptx_major}.{ptx_minor}":
                major, minor = map(int, release.split("."))
                return 1000 * major + 10 * minor
    raise ValueError(f"{ptx_version!r} is not a known version of PTX")


def check_nvvm_compiler_options(options: Sequence[str]) -> bool:
    """Whether libNVVM is there, and compiles an empty program with these options."""
    nvvm = import_module(".nvvm", __package__)
    try:
        program = nvvm.create_program()
    except LoadError:
        return False
    try:
        source = _EMPTY_IR.format(*nvvm.ir_version()).encode()
        nvvm.add_module_to_program(program, source, len(source), "empty.ll")
        nvvm.compile_program(program, len(options), list(options))
    except nvvm.nvvmError as error:
        if error.status != nvvm.Result.ERROR_INVALID_OPTION:
            raise
        return False
    finally:
        nvvm.destroy_program(program)
    return True


def warn_if_cuda_major_version_mismatch() -> None:
    """Warn, once, if the driver is of an older major version than the headers."""
    global _has_compared_versions
    is_silenced = os.environ.get("CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING", "").strip().lower() not in _OFF
    if _has_compared_versions or is_silenced:
        return
    _has_compared_versions = True
    driver = import_module(".driver", __package__)
    answer = driver.cuDriverGetVersion()
    status, version = answer if isinstance(answer, tuple) else (0, answer)
    if status:
        raise RuntimeError(f"cuDriverGetVersion failed with {status}")
    built, installed = driver.CUDA_VERSION // 1000, version // 1000
    if built > installed:
        warnings.warn(f"These bindings are for CUDA {built}, and the driver only runs CUDA {installed}.", stacklevel=2)

"""`ops.saxpy[blocks, 256](2.0, x, y, n)`, as the tutorial writes it, beside C and the launchers that take arrays."""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from turns import compiled, in_turns

BATCH = 200  # few enough that the driver's queue never fills
SAXPY = 'extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {}'
WIDE = ", ".join(f"float *x{index}, int n{index}" for index in range(8))
SOURCE = f"""{SAXPY}
extern "C" __global__ void wide({WIDE}) {{}}
struct Settings {{ float a, b; int rows, columns; }};
extern "C" __global__ void with_struct(Settings settings, const float *x, float *y) {{}}
"""
C_LOOP = """
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
void run(void *function, void *stream, int count) {
    static long values[2]; void *arguments[16];
    for (int index = 0; index < 16; index++) arguments[index] = values;
    while (count--) cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, stream, arguments, 0);
}
"""
C, OURS, ON_CUPY, RAW_KERNEL, TRITON = "C", "cudagen, torch", "cudagen, CuPy", "`RawKernel`, CuPy", "Triton, torch"
_SAXPY = {
    OURS: "ops.saxpy[blocks, 256](2.0, x, y, n)",
    ON_CUPY: "ops.saxpy[blocks, 256](2.0, cupy_x, cupy_y, n)",
    RAW_KERNEL: "raw_saxpy((blocks,), (256,), (float32(2.0), cupy_x, cupy_y, int32(n)))",
    TRITON: "triton_kernel[(blocks,)](x, y, y, n)",
}
# The kernel, whether the libraries are on a stream of their own, and the statements.
CASES = {
    "saxpy": ("saxpy", False, _SAXPY),
    "saxpy on a side stream": ("saxpy", True, _SAXPY),
    "16 arguments": (
        "wide",
        False,
        {
            OURS: f"ops.wide[blocks, 256]({'x, n, y, n, ' * 4})",
            ON_CUPY: f"ops.wide[blocks, 256]({'cupy_x, n, cupy_y, n, ' * 4})",
            RAW_KERNEL: f"raw_wide((blocks,), (256,), ({'cupy_x, int32(n), cupy_y, int32(n), ' * 4}))",
        },
    ),
    "a struct": (
        "with_struct",
        False,
        {
            OURS: "ops.with_struct[blocks, 256]((2.0, 3.0, n, n), x, y)",
            ON_CUPY: "ops.with_struct[blocks, 256]((2.0, 3.0, n, n), cupy_x, cupy_y)",
            RAW_KERNEL: "raw_with_struct((blocks,), (256,), (array((2.0, 3.0, n, n), settings), cupy_x, cupy_y))",
        },
    ),
}
START = """
import ctypes, time, cupy, numpy
x = cupy.asarray(numpy.ones(4, "f4")); source = {source!r}; start = time.perf_counter()
{statement}
cupy.cuda.runtime.deviceSynchronize(); print(time.perf_counter() - start)
"""
_FIRST_LAUNCH = "from cudabind import kernels; kernels.compile(source).saxpy[1, 256](2.0, x, x, 4)"
_PLAIN_COMPILE = """
from cudabind import nvrtc
program = nvrtc.nvrtcCreateProgram(source, "k.cu", 0, None, None)[1]
options = [f"-arch=sm_{cupy.cuda.Device().compute_capability}", "--no-cache"]
assert nvrtc.nvrtcCompileProgram(program, 2, options) == (0,) and nvrtc.nvrtcGetCUBIN(program)[1]
"""
OUR_START, CUPYS_START = "cudagen, cache warm", "CuPy's `RawKernel`, cache warm"
OUR_COLD_START = "cudagen, cache empty"
# Whether the caches are kept from one run to the next, and the program.
STARTS = {
    CUPYS_START: (
        True,
        "cupy.RawKernel(source, 'saxpy')((1,), (256,), (numpy.float32(2), x, x, numpy.int32(4)))",
    ),
    OUR_START: (True, _FIRST_LAUNCH),
    "NVRTC's plain compile, with no launch": (False, _PLAIN_COMPILE),
    OUR_COLD_START: (False, _FIRST_LAUNCH),
}


def _package() -> Path:
    return built(TOOLKIT, ("driver", "nvrtc"))


def time_launches(rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds by case and contender."""
    return run_isolated(_take_turns, rounds, path=[_package(), Path(__file__).parent])


def time_starts(rounds: int) -> dict[str, float]:
    """Milliseconds, in a new process that has made its first array."""
    samples: dict[str, list[float]] = {title: [] for title in STARTS}
    with tempfile.TemporaryDirectory() as scratch:
        for turn in range(rounds + 1):
            for title, (is_warm, statement) in STARTS.items():
                folder = scratch if is_warm else tempfile.mkdtemp(dir=scratch)
                variables = {"PYTHONPATH": str(_package()), "CUDAGEN_KERNEL_CACHE": folder, "CUPY_CACHE_DIR": folder}
                variables["PYTHONDONTWRITEBYTECODE"] = ""  # the peers have theirs from pip
                command = [sys.executable, "-c", START.format(source=SAXPY, statement=statement)]
                seconds = float(subprocess.check_output(command, env=os.environ | variables))
                samples[title] += [1e3 * seconds] if turn else []
    return {title: statistics.median(times) for title, times in samples.items()}


def _take_turns(rounds: int) -> dict[str, dict[str, float]]:
    import cupy
    import numpy as np
    import torch
    from cudabind import kernels
    from triton_kernel import empty

    x, y = torch.zeros(2, 1000, device="cuda")
    raw = {f"raw_{name}": cupy.RawKernel(SOURCE, name) for name, _, _ in CASES.values()}
    names: dict[str, Any] = {"ops": kernels.compile(SOURCE), "triton_kernel": empty, "blocks": 4, "n": 1000, **raw}
    names |= {"x": x, "y": y, "cupy_x": cupy.asarray(x), "cupy_y": cupy.asarray(y)}
    names |= {"float32": np.float32, "int32": np.int32, "array": np.array, "settings": np.dtype("f4,f4,i4,i4")}
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    loop, side, times = compiled(C_LOOP).run, torch.cuda.Stream(), {}

    def in_c(*handles: int) -> Callable[[int], float]:
        return lambda count: timeit.timeit(lambda: loop(*map(ctypes.c_void_p, handles), count), number=1)

    for title, (kernel, is_aside, statements) in CASES.items():
        stream = side if is_aside else torch.cuda.default_stream()
        timers = {C: in_c(raw[f"raw_{kernel}"].kernel.ptr, stream.cuda_stream)}
        timers |= {name: timeit.Timer(each, globals=names).timeit for name, each in statements.items()}
        with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream) if is_aside else cupy.cuda.Stream.null:
            times[title] = in_turns(timers, rounds, BATCH, torch.cuda.synchronize)
    return times

"""A launch with three arrays and an int, and a small copy, on a real GPU. All take turns in one process and stream."""

import ctypes
import itertools
import random
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from support.peer import peer, provided

BATCH = 200  # few enough that the driver's queue never fills
SOURCE = 'extern "C" __global__ void empty(float *a, float *b, float *c, int n) {}'
C_LOOP = """
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
void run(void *function, void *stream, int count) {
    long a = 4096, b = 8192, c = 12288; int n = 7;
    void *arguments[] = {&a, &b, &c, &n};
    while (count--) cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, 0);
}
"""
C, HANDLES, TORCH, CUPY, RAW_KERNEL = (
    "C",
    "cudagen, handles",
    "cudagen, torch tensors",
    "cudagen, CuPy arrays",
    "CuPy's `RawKernel`",
)
COPY_ADDRESS, COPY_BUFFER = "cudagen, its address", "cudagen, a numpy array"
LAUNCH = "{}.cuLaunchKernel({}, 1, 1, 1, 32, 1, 1, 0, {}, {}, 0)"
LAUNCHES = {
    HANDLES: LAUNCH.format("driver", "function", "stream", "handles"),
    "cudagen, (values, types)": LAUNCH.format("driver", "function", "stream", "typed"),
    TORCH: LAUNCH.format("driver", "function", "stream", "tensors"),
    CUPY: LAUNCH.format("driver", "function", "stream", "arrays"),
    "13.5.1, (values, types)": LAUNCH.format("theirs", "their_function", "their_stream", "typed"),
    RAW_KERNEL: "raw_kernel((1,), (32,), arrays)",
    "Triton, torch tensors": "triton_kernel[(1,)](*tensors[:3], 7)",
    "cuda.core 1.3.1, addresses": "core.launch(core_stream, config, core_kernel, *addresses, number)",
}
COPIES = {
    COPY_ADDRESS: "driver.cuMemcpyHtoDAsync(pointer, pinned_address, 16, stream)",
    COPY_BUFFER: "driver.cuMemcpyHtoDAsync(pointer, pinned, 16, stream)",
    "cudagen, 100 arrays in turn": "driver.cuMemcpyHtoDAsync(pointer, next(turns), 16, stream)",
    "13.5.1, a numpy array": "theirs.cuMemcpyHtoDAsync(their_pointer, pinned, 16, their_stream)",
}


def time_launches(rounds: int) -> dict[str, float]:
    """Nanoseconds by contender."""
    folders = [built(TOOLKIT, ("driver",)), peer("13.5"), *provided("cuda-core==1.3.1"), Path(__file__).parent]
    return run_isolated(_take_turns, rounds, path=folders)


def _names() -> dict[str, Any]:
    """What the statements use."""
    import cuda.core as core
    import cupy
    import numpy as np
    import torch
    from cuda.bindings import driver as theirs
    from cudabind import driver
    from triton_kernel import empty

    device = core.Device()
    device.set_current()
    core_stream, config = device.create_stream(), core.LaunchConfig(grid=1, block=32)
    core_kernel = (
        core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("empty")
    )
    raw_kernel = cupy.RawKernel(SOURCE, "empty")
    function, stream = driver.CUfunction(raw_kernel.kernel.ptr), driver.CUstream(int(core_stream.handle))
    their_function, their_stream = theirs.CUfunction(int(function)), theirs.CUstream(int(stream))
    torch.cuda.set_stream(torch.cuda.ExternalStream(int(stream)))
    cupy_stream = cupy.cuda.Stream.from_external(stream).use()

    triton_kernel, number = empty, np.int32(7)
    tensors = [*(torch.zeros(32, device="cuda") for _ in range(3)), number]
    arrays = (*(cupy.zeros(32, "f4") for _ in range(3)), number)
    addresses = [each.data_ptr() for each in tensors[:3]]
    handles = [*map(driver.CUdeviceptr, addresses), number]
    typed = (*addresses, 7), (*[ctypes.c_void_p] * 3, ctypes.c_int)
    pinned = torch.zeros(4).pin_memory().numpy()
    pointer, their_pointer, pinned_address = handles[0], theirs.CUdeviceptr(addresses[0]), pinned.ctypes.data
    turns = itertools.cycle([pinned[:] for _ in range(100)])
    return locals()


def _take_turns(rounds: int) -> dict[str, float]:
    names = _names()
    driver, function, stream = (names[name] for name in ("driver", "function", "stream"))
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as scratch:
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", Path(scratch, "loop.so")]
        subprocess.run(command, input=C_LOOP, text=True, check=True)
        loop = ctypes.CDLL(str(Path(scratch, "loop.so"))).run

    def in_c(count: int) -> float:
        return timeit.timeit(
            lambda: loop(ctypes.c_void_p(int(function)), ctypes.c_void_p(int(stream)), count), number=1
        )

    timers: dict[str, Callable[[int], float]] = {C: in_c, "C again": in_c}
    for title, statement in (LAUNCHES | COPIES).items():
        result = eval(statement, names)
        assert not isinstance(result, tuple) or result == (0,), title
        timers[title] = timeit.Timer(statement, globals=names).timeit
    samples: dict[str, list[float]] = {title: [] for title in timers}
    for _ in range(rounds):
        for title in random.sample(list(timers), len(timers)):
            samples[title].append(timers[title](BATCH) / BATCH * 1e9)
            assert driver.cuStreamSynchronize(stream)[0] == 0
    # The host's speed drifts, so each time is taken relative to C's in the same round.
    usual = statistics.median(samples[C])
    return {
        title: usual * statistics.median(time / base for time, base in zip(times, samples[C], strict=True))
        for title, times in samples.items()
    }

"""A launch with three arrays and an int, and a small copy, on a real GPU. All take turns in one process and stream."""

import ctypes
import itertools
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from support.peer import peer, provided
from turns import compiled, in_turns

BATCH = 200  # few enough that the driver's queue never fills
SOURCE = 'extern "C" __global__ void empty(float *a, float *b, float *c, int n) {}'
C_LOOP = """
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
int cuEventRecord(void *, void *), cuStreamWaitEvent(void *, void *, int), cuStreamIsCapturing(void *, int *);
void run(void *function, void *stream, void *home, void *event, void *last_event, int count) {
    long a = 4096, b = 8192, c = 12288; int n = 7, is_captured;
    void *arguments[] = {&a, &b, &c, &n};
    while (count--) {
        if (last_event) cuStreamIsCapturing(home, &is_captured), cuStreamIsCapturing(stream, &is_captured);
        if (event) cuEventRecord(event, home), cuStreamWaitEvent(stream, event, 0);
        cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, 0);
        if (last_event) cuEventRecord(last_event, stream);
    }
}
"""
C, HANDLES, TORCH, CUPY, RAW_KERNEL = (
    "C",
    "cudagen, handles",
    "cudagen, torch tensors",
    "cudagen, CuPy arrays",
    "CuPy's `RawKernel`",
)
C_WAITING, ELSEWHERE = "C, waiting for another stream", "cudagen, torch tensors on another stream"
C_KEEPING = "C, waiting, asking about captures and recording an event"
TYPED, THEIR_TYPED = "cudagen, (values, types)", "cuda-bindings 13.5.1, (values, types)"
JAX = "cudagen, JAX arrays"
COPY_ADDRESS, COPY_BUFFER = "cudagen, its address", "cudagen, a numpy array"
LAUNCH = "{}.cuLaunchKernel({}, 1, 1, 1, 32, 1, 1, 0, {}, {}, 0)"
LAUNCHES = {
    HANDLES: LAUNCH.format("driver", "function", "stream", "handles"),
    TYPED: LAUNCH.format("driver", "function", "stream", "typed"),
    TORCH: LAUNCH.format("driver", "function", "stream", "tensors"),
    "cudagen, torch tensors and `stream_of`": LAUNCH.format("driver", "function", "stream_of(tensor)", "tensors"),
    CUPY: LAUNCH.format("driver", "function", "stream", "arrays"),
    ELSEWHERE: LAUNCH.format("driver", "function", "other_stream", "tensors"),
    "cudagen, 100 sets of tensors in turn on another stream": LAUNCH.format(
        "driver", "function", "other_stream", "next(sets)"
    ),
    JAX: LAUNCH.format("driver", "function", "stream", "jax_arrays"),
    THEIR_TYPED: LAUNCH.format("theirs", "their_function", "their_stream", "typed"),
    RAW_KERNEL: "raw_kernel((1,), (32,), arrays)",
    "Triton, torch tensors": "triton_kernel[(1,)](*tensors[:3], 7)",
    "cuda.core 1.3.1, addresses": "core.launch(core_stream, config, core_kernel, *addresses, number)",
}
COPIES = {
    COPY_ADDRESS: "driver.cuMemcpyHtoDAsync(pointer, pinned_address, 16, stream)",
    COPY_BUFFER: "driver.cuMemcpyHtoDAsync(pointer, pinned, 16, stream)",
    "cudagen, 100 arrays in turn": "driver.cuMemcpyHtoDAsync(pointer, next(turns), 16, stream)",
    "cuda-bindings 13.5.1, a numpy array": "theirs.cuMemcpyHtoDAsync(their_pointer, pinned, 16, their_stream)",
}
STREAMS = {
    "`torch.cuda.current_stream()`": "torch.cuda.current_stream()",
    "`stream_of(tensor)`": "stream_of(tensor)",
    "`stream_of(cupy_array)`": "stream_of(cupy_array)",
}


def time_launches(rounds: int) -> dict[str, float]:
    """Nanoseconds by contender."""
    folders = [built(TOOLKIT, ("driver",)), peer("13.5"), *provided("cuda-core==1.3.1"), Path(__file__).parent]
    return run_isolated(_take_turns, rounds, path=folders, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})


def _names() -> dict[str, Any]:
    """What the statements use."""
    import cuda.core as core
    import cupy
    import jax
    import numpy as np
    import torch
    from cuda.bindings import driver as theirs
    from cudabind import driver, stream_of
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
    tensor, cupy_array = tensors[0], arrays[0]
    jax_arrays = [*(jax.numpy.zeros(32).block_until_ready() for _ in range(3)), number]
    sets = itertools.cycle([[*(torch.zeros(32, device="cuda") for _ in range(3)), number] for _ in range(100)])
    other_stream = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)[1]
    event, last_event = (driver.cuEventCreate(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)[1] for _ in range(2))
    addresses = [each.data_ptr() for each in tensors[:3]]
    handles = [*map(driver.CUdeviceptr, addresses), number]
    typed = (*addresses, 7), (*[ctypes.c_void_p] * 3, ctypes.c_int)
    pinned = torch.zeros(4).pin_memory().numpy()
    pointer, their_pointer, pinned_address = handles[0], theirs.CUdeviceptr(addresses[0]), pinned.ctypes.data
    turns = itertools.cycle([pinned[:] for _ in range(100)])
    return locals() | {"stream_of": stream_of}


def _take_turns(rounds: int) -> dict[str, float]:
    names = _names()
    driver, function, stream = (names[name] for name in ("driver", "function", "stream"))
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    loop = compiled(C_LOOP).run

    def in_c(*handles: Any) -> Callable[[int], float]:
        pointers = [ctypes.c_void_p(int(each)) for each in (function, *handles)]
        return lambda count: timeit.timeit(lambda: loop(*pointers, count), number=1)

    timers = {C: in_c(stream, 0, 0, 0), "C again": in_c(stream, 0, 0, 0)}
    timers[C_WAITING] = in_c(names["other_stream"], stream, names["event"], 0)
    timers[C_KEEPING] = in_c(names["other_stream"], stream, names["event"], names["last_event"])
    for title, statement in (LAUNCHES | COPIES | STREAMS).items():
        result = eval(statement, names)
        assert not isinstance(result, tuple) or result == (0,), title
        timers[title] = timeit.Timer(statement, globals=names).timeit

    def drain() -> None:
        assert driver.cuCtxSynchronize()[0] == 0

    return in_turns(timers, rounds, BATCH, drain)

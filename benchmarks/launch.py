"""A four-argument launch on a real GPU: C, cudagen and one peer take turns in one process and one context."""

import ctypes
import random
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from support.peer import VERSIONS, peer

BATCH = 200  # few enough that the driver's queue never fills
PTX = b"""
.version 7.8
.target sm_75
.address_size 64
.visible .entry empty(.param .u64 a, .param .u64 b, .param .u32 n, .param .f32 x) { ret; }
"""
C_LOOP = """
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
void run(void *function, void *stream, int count) {
    long a = 4096, b = 8192; int n = 7; float x = 0.5f;
    void *arguments[] = {&a, &b, &n, &x};
    while (count--) cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, 0);
}
"""
SETUP = """
from ctypes import c_float, c_int, c_void_p
function, stream, pointer = driver.CUfunction(function), driver.CUstream(stream), driver.CUdeviceptr(4096)
typed = (4096, 8192, 7, 0.5), (c_void_p, c_void_p, c_int, c_float)
plain = [pointer, pointer, c_int(7), c_float(0.5)]
"""


def time_launches(rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds by peer and contender."""
    ours = built(TOOLKIT, ("driver",))
    return {v: run_isolated(_take_turns, rounds, path=[ours, peer(release)]) for release, v in VERSIONS.items()}


def _take_turns(rounds: int) -> dict[str, float]:
    from cuda.bindings import driver as theirs
    from cudabind import driver

    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
    function = int(driver.cuModuleGetFunction(driver.cuModuleLoadData(PTX)[1], "empty")[1])
    stream = int(driver.cuStreamCreate(1)[1])
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as scratch:
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", Path(scratch, "loop.so")]
        subprocess.run(command, input=C_LOOP, text=True, check=True)
        loop = ctypes.CDLL(str(Path(scratch, "loop.so"))).run

    def in_c(count: int) -> float:
        return timeit.timeit(lambda: loop(ctypes.c_void_p(function), ctypes.c_void_p(stream), count), number=1)

    timers = {"C": in_c, "C again": in_c}
    for title, module, form in (
        ("cudagen, (values, types)", driver, "typed"),
        ("cudagen, plain list", driver, "plain"),
        ("peer, (values, types)", theirs, "typed"),
    ):
        names = {"driver": module, "function": function, "stream": stream}
        exec(SETUP, names)
        statement = f"driver.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, {form}, 0)"
        assert eval(statement, names)[0] == 0
        timers[title] = timeit.Timer(statement, globals=names).timeit
    samples: dict[str, list[float]] = {title: [] for title in timers}
    for _ in range(rounds):
        for title in random.sample(list(timers), len(timers)):
            samples[title].append(timers[title](BATCH) / BATCH * 1e9)
            assert driver.cuStreamSynchronize(stream)[0] == 0
    return {title: statistics.median(times) for title, times in samples.items()}

"""The builds for a real GPU. CUDAGEN_GPU_TOOLKIT names a toolkit's folder, for a machine with no network."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from support.builds import built
from support.toolkits import ROOT

TOOLKIT = Path(os.environ["CUDAGEN_GPU_TOOLKIT"]).resolve() if "CUDAGEN_GPU_TOOLKIT" in os.environ else "13.1"
LIBRARIES = ("driver", "nvjitlink", "nvrtc", "runtime")
ADD = 'extern "C" __global__ void add(int *x, int n) { x[threadIdx.x] += n; }'


def has_gpu():
    """Asked in another process, since this one may hold the fake driver."""
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode


def packages():
    usual = built(TOOLKIT, (*LIBRARIES, "cufile", "nvml"))
    return [usual, built(TOOLKIT, LIBRARIES, "raising", errors="raise"), ROOT / "examples"]


def start():
    """The driver module that raises, with a context on the first GPU."""
    cu = import_module("raising.driver")
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
    return cu


def read(cu, pointer, count=4):
    result = np.empty(count, np.int32)
    cu.cuMemcpyDtoH(result, pointer, result.nbytes)
    return result.tolist()


def zeroed(cu, count=4):
    pointer = cu.cuMemAlloc(4 * count)
    cu.cuMemsetD32(pointer, 0, count)
    cu.cuCtxSynchronize()
    return pointer


def kernel(source, name):
    """A function's address, which either build takes."""
    return int(import_module("compile_and_launch").compile_kernel(0, source, name))

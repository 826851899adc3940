"""The builds for a real GPU. CUDAGEN_GPU_TOOLKIT names a toolkit's folder, for a machine with no network."""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np
from support.builds import built
from support.toolkits import ROOT

TOOLKIT = Path(os.environ["CUDAGEN_GPU_TOOLKIT"]).resolve() if "CUDAGEN_GPU_TOOLKIT" in os.environ else "13.1"
LIBRARIES = ("driver", "nvjitlink", "nvrtc", "runtime")
ADD = 'extern "C" __global__ void add(int *x, int n) { x[threadIdx.x] += n; }'
SPIN = 'extern "C" __global__ void spin(long long n) { long long end = clock64() + n; while (clock64() < end); }'
COPY = 'extern "C" __global__ void copy(int *target, const int *source) { target[threadIdx.x] = source[threadIdx.x]; }'
SIZES = dict.fromkeys(("gridDimX", "gridDimY", "gridDimZ", "blockDimY", "blockDimZ"), 1) | {"blockDimX": 4}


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


class Bench:
    """Every kernel is loaded and every allocator warm beforehand, since either may synchronise the device."""

    def __init__(self):
        import cupy
        import torch

        self.cu, self.torch, self.cupy = start(), torch, cupy
        self.spinner, self.copier = kernel(SPIN, "spin"), kernel(COPY, "copy")
        self.ours, self.result = self.cu.cuStreamCreate(1), zeroed(self.cu)
        self.sides = {"torch": torch.cuda.Stream(), "cupy": cupy.cuda.Stream(non_blocking=True)}
        for library in self.sides:
            for is_aside in (False, True):
                with self.using(library, is_aside):
                    [self.full(library, 0) for _ in range(8)]
        self.spin(None, 1), self.launch(self.result, self.result, None), self.cu.cuCtxSynchronize()

    @contextmanager
    def using(self, library, is_aside):
        """Gives the library's current stream."""
        side = self.sides[library]
        with (self.torch.cuda.stream(side) if library == "torch" else side) if is_aside else nullcontext():
            yield side if is_aside else None

    def full(self, library, value):
        if library == "torch":
            return self.torch.full((4,), value, dtype=self.torch.int32, device="cuda")
        return self.cupy.full(4, value, "i4")

    def spin(self, stream, cycles=100_000_000):
        self.cu.cuLaunchKernel(self.spinner, 1, 1, 1, 1, 1, 1, 0, stream, [ctypes.c_longlong(cycles)], None)

    def launch(self, target, source, stream):
        self.cu.cuLaunchKernel(self.copier, 1, 1, 1, 4, 1, 1, 0, stream, [target, source], None)

    def node(self, target, source):
        return self.cu.CUDA_KERNEL_NODE_PARAMS(func=self.copier, kernelParams=[target, source], **SIZES)

    def ways(self):
        from raising import runtime as rt

        cu, one, kind = self.cu, rt.dim3(x=1, y=1, z=1), rt.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        return {
            "a launch": self.launch,
            "a copy": lambda a, b, s: cu.cuMemcpyDtoDAsync(a, b, 16, s) if s else cu.cuMemcpyDtoD(a, b, 16),
            "a struct": lambda a, b, s: cu.cuMemcpy2DAsync(cu.CUDA_MEMCPY2D(dstDevice=a, srcDevice=b, srcMemoryType=2, dstMemoryType=2, WidthInBytes=16, Height=1), s),
            "the runtime's launch": lambda a, b, s: rt.cudaLaunchKernel(self.copier, one, rt.dim3(x=4, y=1, z=1), [a, b], 0, s),
            "the runtime's copy": lambda a, b, s: rt.cudaMemcpyAsync(a, b, 16, kind, s),
            "a graph": self.by_graph,
        }  # fmt: skip

    def by_graph(self, target, source, stream):
        graph = self.cu.cuGraphCreate(0)
        self.cu.cuGraphAddKernelNode(graph, None, 0, self.node(target, source))
        self.cu.cuGraphLaunch(self.cu.cuGraphInstantiate(graph, 0), stream)

    def outcome(self):
        self.cu.cuCtxSynchronize()
        return read(self.cu, self.result)[0]

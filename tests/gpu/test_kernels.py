"""The module `kernels` on a real GPU."""

import ctypes
import os
import subprocess
import sys
import threading
import zipfile
from importlib import import_module

import numpy as np
import pytest
from support.builds import cudagen
from support.gpu import TOOLKIT, Bench, packages
from support.isolation import isolated
from support.signatures import Program
from support.toolkits import ROOT

pytestmark = pytest.mark.gpu
on_gpu = isolated(packages, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
SAXPY = "__global__ void saxpy(float a, const float *x, float *y, int n) { if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x]; }"


def compiled(source, **settings):
    return import_module("cudabind.kernels").compile(source, **settings)


@pytest.mark.parametrize("seed", range(3))
@on_gpu
def test_a_kernel_writes_back_what_was_passed_and_each_wrong_argument_is_refused(seed):
    import torch

    def arrays(dtype, is_transposed=False):
        tensor = torch.zeros(2, 3, dtype=getattr(torch, np.dtype(dtype).name), device="cuda")
        return tensor.T if is_transposed else tensor, tensor.data_ptr()

    def launched(launch, arguments, size):
        out = torch.zeros(size, dtype=torch.uint8, device="cuda")
        launch(*arguments, out)
        return bytes(out.tolist())

    program = Program(100 + seed, 30)
    program.check(compiled(f"#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n{program.source}"), arrays, launched)


@pytest.mark.parametrize("library", ["torch", "cupy"])
@on_gpu
def test_on_the_home_stream_on_another_and_from_a_new_thread(library):
    bench, copy = (
        Bench(),
        compiled("__global__ void k(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }").k,
    )
    copy[1, 4](bench.result, bench.result)
    for value, (is_aside, stream) in enumerate([(False, None), (True, None), (True, bench.ours), (True, 0)], 1):
        with bench.using(library, is_aside) as home:
            bench.spin(home)
            copy.configure(1, 4, stream=stream)(bench.result, bench.full(library, value))
            following = [bench.full(library, -1) for _ in range(4)]
        assert bench.outcome() == value and following
    bench.spin(None)
    thread = threading.Thread(target=copy[1, 4], args=(bench.result, bench.full(library, 9)))
    thread.start(), thread.join()
    assert bench.outcome() == 9


@on_gpu
def test_the_arrays_of_each_library():
    import cupy
    import jax.numpy as jnp
    import ml_dtypes
    import torch
    from numba import cuda

    ops = compiled(f"#include <cuda_bf16.h>\n#include <cuComplex.h>\n{SAXPY}\ntemplate <class T> __global__ void one(T *x, T value) {{ *x = value; }}")  # fmt: skip
    y = torch.zeros(4, device="cuda")
    for x in (cupy.ones(4, "f4"), jnp.ones(4), cuda.to_device(np.ones(4, "f4")), torch.ones(4).pin_memory()):
        ops.saxpy[1, 32](2, x, y, 4)
    assert y.tolist() == [8] * 4
    for x, error, message in [
        (jnp.ones(4), TypeError, "read-only"),
        (cupy.ones(4), TypeError, "holds float64"),
        (cupy.ones((2, 2), "f4").T, ValueError, "row order"),
        (cuda.to_device(np.ones(4, "i4")), TypeError, "holds int32"),
        (torch.ones(4), TypeError, "host memory"),
    ]:
        with pytest.raises(error, match=message):
            ops.saxpy[1, 32](2, y, x, 4)
    half, pair = cupy.zeros(1, ml_dtypes.bfloat16), torch.zeros(1, dtype=torch.complex64, device="cuda")
    ops.one.instance(half.dtype)[1, 1](half, 1.5), ops.one.instance(pair.dtype)[1, 1](pair, 1 + 2j)
    assert (half.get()[0], pair.item()) == (1.5, 1 + 2j)
    with pytest.raises(ValueError, match="conjugated"):
        ops.one.instance(pair.dtype)[1, 1](pair.conj(), 0)


@on_gpu
def test_settings_and_failures():
    import torch
    from cudabind import kernels

    ops = compiled("""
        #include <cstdint>
        #include <cooperative_groups.h>
        #include <cub/block/block_reduce.cuh>
        __global__ void last(int *out, int n) { extern __shared__ int room[]; room[n - 1] = n; __syncthreads(); *out = room[n - 1]; }
        __global__ void together(int *out) { atomicAdd(out, 1); cooperative_groups::this_grid().sync(); out[1] = *out; }
        namespace { __global__ void total(int64_t *out) { *out = cub::BlockReduce<int, 32>().Sum(2); } }
    """)
    out = torch.zeros(2, dtype=torch.int32, device="cuda")
    ops.last.configure(1, 1, shared_memory=160_000)(out, 40_000)
    assert out[0] == 40_000
    ops.together.configure(8, 32, cooperative=True)(out.zero_())
    assert out.tolist() == [256, 256]
    ops.total[1, 32](out.view(torch.int64))
    with pytest.raises(ValueError, match="no room for 1000000 bytes"):
        ops.last.configure(1, 1, shared_memory=1_000_000)(out, 1)
    with pytest.raises(kernels.DriverError, match=r"(?s)last: CUDA_ERROR_INVALID_VALUE.*[Bb]lock"):
        ops.last[1, 2000](out, 1)


@on_gpu
def test_a_first_use_within_a_capture_and_a_trace():
    import cudabind
    import torch

    x, y, graph = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), cudabind.trace(sync=True) as calls:
        compiled(SAXPY).saxpy[1, 32](2, x, y, 4)
    graph.replay(), graph.replay()
    assert y.tolist() == [4] * 4 and [(each.kernel, each.failed) for each in calls] == [("saxpy", False)]


@pytest.mark.parametrize("kind", ["cubin", "fatbin", "ptx"])
@on_gpu
def test_an_image_from_nvcc(kind, tmp_path):
    import torch
    from cudabind import driver, kernels

    (tmp_path / "k.cu").write_text(f'{SAXPY}\nextern "C" __global__ void fill(int *out, int n) {{ *out = n; }}')
    nvcc = ["/usr/local/cuda/bin/nvcc", "-arch=native", f"--{kind}", "k.cu", "-o", "image"]
    subprocess.run(nvcc, cwd=tmp_path, check=True)
    ops, x, out = (
        kernels.load(tmp_path / "image"),
        torch.ones(4, device="cuda"),
        torch.zeros(1, dtype=torch.int32, device="cuda"),
    )
    ops.saxpy[1, 32](2, x, x, 4), ops.fill[1, 1](out, ctypes.c_int(7))
    assert (x.tolist(), out.item(), str(ops.saxpy)) == ([3] * 4, 7, "saxpy(float, const float *, float *, int)")
    for message, call in [
        (r"saxpy\(\) argument 1: it must hold float32", lambda: ops.saxpy[1, 32](2, x.double(), x, 4)),
        ("wrap the int", lambda: ops.fill[1, 1](out, 7)),
        ("an array of float64", lambda: driver.cuLaunchKernel(ops.saxpy.handle, *[1] * 6, 0, 0, [np.float32(1), x.double(), x, np.int32(1)], None)),
    ]:  # fmt: skip
        with pytest.raises(TypeError, match=message):
            call()
    with pytest.raises(ValueError, match=r"cut short|has no kernel"):
        kernels.load((tmp_path / "image").read_bytes()[:-300])


@on_gpu
def test_the_kernels_of_other_compilers_launch_as_before():
    import cupy
    import torch
    from cudabind import driver
    from numba import cuda

    vars(np).setdefault("row_stack", np.vstack)  # which numba-cuda 0.30 needs, and numpy 2.5 lacks

    @cuda.jit("void(float32[::1], int32)")
    def fill(array, value):
        array[0] = value

    x, module = torch.zeros(4, device="cuda"), cupy.RawModule(code=SAXPY, name_expressions=["saxpy"])
    theirs = next(iter(fill.overloads.values()))._codelibrary.get_cufunc().handle
    as_numba_has_it = [None, None, np.int64(4), np.int64(4), x, np.int64(4), np.int64(4), np.int32(5)]
    assert driver.cuLaunchKernel(int(theirs), *[1] * 6, 0, 0, as_numba_has_it, None) == (0,)
    arguments = [np.float32(2), x, x, np.int32(1)]
    assert driver.cuLaunchKernel(module.get_function("saxpy").kernel.ptr, *[1] * 6, 0, 0, arguments, None) == (0,)
    sys.path.insert(0, str(ROOT / "benchmarks"))
    triton_kernel = import_module("triton_kernel").empty[(1,)](x, x, x, 7)
    assert driver.cuLaunchKernel(
        triton_kernel.function, 1, 1, 1, 128, 1, 1, 0, 0, [x, x, x, np.int32(7), None, None], None
    ) == (0,)
    assert x[0] == 15


USE_THE_WHEEL = """
import cupy, pathlib, sys, torch
from acme._cuda import ops
sys.modules["acme._cuda.nvrtc"] = sys.modules["acme._cuda._kernels.toolkit"] = None
for x in (torch.ones(4, device="cuda"), cupy.asarray([1.0] * 4, "f4")):
    ops.saxpy[1, 32](2.0, x, x, 4)
    print(x.tolist())
"""


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_a_wheel_runs_with_no_compiler(arch, tmp_path):
    """The older architecture runs from PTX."""
    (tmp_path / "ops.cu").write_text(SAXPY)
    toolkit = ("--cuda-version", TOOLKIT) if isinstance(TOOLKIT, str) else ("--cuda-home", TOOLKIT)
    options = (
        "--kernels",
        "ops.cu",
        "--arch",
        arch,
        "--package",
        "acme._cuda",
        "--only",
        "cuInit",
        "--only",
        "nvrtcVersion",
    )
    result = cudagen("build", *toolkit, *options, "--abi3", "--wheel", "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    zipfile.ZipFile(next(tmp_path.glob("out/*.whl"))).extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    assert (
        subprocess.check_output([sys.executable, "-c", USE_THE_WHEEL], env=environment, text=True)
        == "[3.0, 3.0, 3.0, 3.0]\n" * 2
    )

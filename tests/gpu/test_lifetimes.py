"""Captures, threads, descriptions and exits on a real GPU, which must have tensor maps. Each producer is behind a slow kernel."""

import copy
import ctypes
import gc
import os
import subprocess
import sys
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from support.builds import built
from support.gpu import SPIN, TOOLKIT, Bench, kernel, packages, start, zeroed
from support.isolation import isolated

pytestmark = pytest.mark.gpu
on_gpu = isolated(packages)
with_math = isolated(lambda: [*packages(), built(TOOLKIT, ("math",), "mathbind")])
INT32, FLOAT16 = 3, 6
LOAD_TILE = r"""
struct __align__(64) Map { char bytes[128]; };
extern "C" __global__ void load_tile(int *target, const __grid_constant__ Map map) {
    __shared__ __align__(128) int tile[4];
    __shared__ __align__(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), is_there = 0;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" :: "r"(at) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 16;" :: "r"(at) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], [%2];"
                 :: "r"(to), "l"(&map), "r"(at) : "memory");
    while (!is_there)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_there) : "r"(at) : "memory");
    *target = tile[0];
}
"""
FETCH = 'extern "C" __global__ void fetch(int *target, cudaTextureObject_t t) { *target = tex1Dfetch<int>(t, 0); }'


def tensor_map(cu, array, rows=1, data_type=INT32):
    return cu.cuTensorMapEncodeTiled(data_type, 2, array, [4, rows], [16], [4, 1], [1, 1], 0, 0, 0, 0)


def texture(cu, array, size=16):
    resource = cu.CUDA_RESOURCE_DESC(resType=cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR)
    linear = resource.res.linear
    linear.devPtr, linear.sizeInBytes = array, size
    linear.format, linear.numChannels = cu.CUarray_format.CU_AD_FORMAT_SIGNED_INT32, 1
    return cu.cuTexObjectCreate(resource, cu.CUDA_TEXTURE_DESC(flags=1), None)


def on_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@on_gpu
def test_stream_of_agrees_with_each_library():
    from numba import cuda
    from raising import stream_of

    bench = Bench()
    torch, cupy = bench.torch, bench.cupy
    tensor, pinned, array = bench.full("torch", 0), torch.zeros(4).pin_memory(), bench.full("cupy", 0)
    for is_aside in (False, True, False):
        with bench.using("torch", is_aside), bench.using("cupy", is_aside):
            for each in (tensor, tensor[:0], pinned, torch.nn.Parameter(tensor.float())):
                assert int(stream_of(each)) == torch.cuda.current_stream().cuda_stream
            assert stream_of(array) == bench.cu.CUstream(cupy.cuda.get_current_stream().ptr)
    theirs = cuda.stream()
    assert [int(stream_of(cuda.device_array(4, stream=each))) for each in (0, theirs)] == [0, int(theirs.handle)]
    with pytest.raises(TypeError, match="no home stream"):
        stream_of(torch.zeros(4))


@with_math
def test_a_call_that_would_be_missing_from_torchs_graph_is_refused():
    from mathbind import cublas, stream_of

    bench, handle = Bench(), cublas.create()
    torch, graph = bench.torch, bench.torch.cuda.CUDAGraph()
    source, target, a, c = bench.full("torch", 1), bench.full("torch", 0), *torch.ones(2, 4, 4, device="cuda")
    calls = [
        lambda stream: bench.launch(target, source, stream),
        lambda stream: (cublas.set_stream(handle, stream or 0), cublas.sgemm(handle, 0, 0, 4, 4, 4, 1.0, a, 4, a, 4, 0.0, c, 4)),
    ]  # fmt: skip
    calls[1](None)
    with torch.cuda.graph(graph):
        for call in calls:
            with pytest.raises(ValueError, match="stream_of"):
                call(None)
            call(stream_of(source))
    source.fill_(5), a.fill_(2), graph.replay()
    assert target.tolist() == [5] * 4 and c[0, 0] == 16


@with_math
def test_a_new_thread_neither_blocks_nor_spoils_a_capture():
    from mathbind import cublas
    from raising import runtime

    bench, handle = Bench(), cublas.create()
    torch, cu = bench.torch, bench.cu
    x, a, c = torch.ones(4, device="cuda"), torch.ones(2, 2, device="cuda"), torch.zeros(2, 2, device="cuda")
    calls = [
        lambda: cublas.sscal(handle, 4, 2.0, x, 1),
        lambda: runtime.cudaMemsetAsync(c, 0, 16, None),
        lambda: cublas.sgemm_batched(handle, 0, 0, 2, 2, 2, 1.0, [a], 2, [a], 2, 0.0, [c], 2, 1),
    ]
    for call in calls:
        on_a_new_thread(call)  # which loads its kernel
        bench.spin(None, 1_000_000_000)
        on_a_new_thread(call)
        assert not torch.cuda.default_stream().query()
        torch.cuda.synchronize()
        cu.cuStreamBeginCapture(bench.ours, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
        on_a_new_thread(call)
        cu.cuStreamEndCapture(bench.ours)
    assert x.tolist() == [8] * 4 and c.tolist() == [[2, 2]] * 2


@on_gpu
def test_a_pinned_tensor_that_is_still_being_written():
    bench = Bench()
    host, source = bench.torch.zeros(4, dtype=bench.torch.int32).pin_memory(), bench.full("torch", 7)
    bench.spin(None), host.copy_(source, non_blocking=True)
    bench.cu.cuMemcpyHtoDAsync(bench.result, host, 16, bench.ours)
    assert bench.outcome() == 7


@pytest.mark.parametrize("kind", ["tensor map", "texture"])
@on_gpu
def test_a_description_of_a_temporary_that_is_still_being_written(kind):
    bench = Bench()
    function = kernel(FETCH, "fetch") if kind == "texture" else kernel(LOAD_TILE, "load_tile")
    for value in (1, 2, 3):
        bench.spin(None, 50_000_000), bench.spin(bench.ours, 100_000_000 if value % 2 else 1)
        made = copy.copy((texture if kind == "texture" else tensor_map)(bench.cu, bench.full("torch", value)))
        following = [bench.full("torch", -1) for _ in range(4)]
        bench.cu.cuLaunchKernel(function, *[1] * 6, 0, bench.ours, [bench.result, made], None)
        del made
        following += [bench.full("torch", -1) for _ in range(4)]
        assert bench.outcome() == value


@on_gpu
def test_a_description_that_does_not_fit_its_tensor():
    import torch

    cu, matrix = start(), torch.zeros(64, 4, dtype=torch.int32, device="cuda")
    tensor_map(cu, matrix, 64)
    for error, call in [
        (ValueError, lambda: tensor_map(cu, matrix, 128)),
        (TypeError, lambda: tensor_map(cu, matrix.view(torch.bfloat16), 64, FLOAT16)),
        (TypeError, lambda: tensor_map(cu, matrix.cpu(), 64)),
        (ValueError, lambda: texture(cu, matrix, 1 << 20)),
    ]:
        with pytest.raises(error, match="argument"):
            call()


@on_gpu
def test_textures_of_one_number_in_two_contexts():
    cu, made = start(), {}
    for _ in range(2):
        context = cu.cuCtxCreate(None, 0, 0)
        made[context] = texture(cu, zeroed(cu))
    assert len(set(map(int, made.values()))) == 1
    for context, each in made.items():
        cu.cuCtxSetCurrent(context), cu.cuTexObjectDestroy(each)


@with_math
def test_torchs_graph_keeps_a_workspace_and_a_handle_its_stream():
    import cupy
    import torch
    from mathbind import cublas, stream_of

    handle, graph, x = cublas.create(), torch.cuda.CUDAGraph(), torch.ones(1 << 20, device="cuda")
    cublas.set_stream(handle, cupy.cuda.Stream()), gc.collect()
    assert cublas.sasum(handle, x.numel(), x, 1) == x.numel()
    workspace = torch.empty(4 << 20, dtype=torch.uint8, device="cuda")
    reference = weakref.ref(workspace)
    with torch.cuda.graph(graph):
        cublas.set_stream(handle, stream_of(x)), cublas.set_workspace(handle, workspace, 4 << 20)
        cublas.sscal(handle, x.numel(), 2.0, x, 1)
    cublas.set_workspace(handle, torch.empty_like(workspace), 4 << 20)
    del workspace
    graph.replay(), torch.cuda.synchronize(), time.sleep(0.05)
    assert reference() is not None and x[0] == 2
    del graph
    assert any(reference() is None or time.sleep(0.01) for _ in range(300))


@on_gpu
def test_a_query_within_a_host_function_lets_go_of_nothing():
    bench, seen = Bench(), []
    cu, other, event = bench.cu, bench.cu.cuStreamCreate(1), bench.cu.cuEventCreate(0)
    source = bench.torch.zeros(4).pin_memory().numpy()[:]
    reference = weakref.ref(source)
    bench.spin(bench.ours, 1_000_000_000), cu.cuMemcpyHtoDAsync(bench.result, source, 16, bench.ours)
    del source
    returning = import_module("cudabind.driver")
    cu.cuLaunchHostFunc(other, lambda _: seen.append((returning.cuEventQuery(event), reference() is not None)), None)
    cu.cuStreamSynchronize(other)
    assert seen[0][1] and reference() is not None


@on_gpu
def test_a_buffer_is_free_once_its_stream_is_synchronised():
    cu = start()
    pointer, stream, host, spin = zeroed(cu), cu.cuStreamCreate(1), cu.cuMemAllocHost(16), kernel(SPIN, "spin")
    for turn in range(300):
        view = memoryview((ctypes.c_char * 16).from_address(host))
        cu.cuMemcpyHtoDAsync(pointer, view, 16, stream)
        cu.cuLaunchKernel(spin, *[1] * 6, 0, stream, [ctypes.c_longlong(1000)], None)
        end = time.perf_counter() + (0.03 if turn % 3 == 0 else 0.002)
        while time.perf_counter() < end:
            pass
        cu.cuStreamSynchronize(stream)
        assert sys.getrefcount(view) == 2
        view.release()


POLLS_AT_EXIT = """
import ctypes, os, sys, threading, time
from support.gpu import start, zeroed
cu = start()
class Owner:
    def __del__(self, release=cu.cuDevicePrimaryCtxRelease, write=os.write):
        release(0), write(1, b"released")
def poll():
    cu.cuCtxSetCurrent(context)
    while True:
        cu.cuMemcpyHtoDAsync(pointer, host, 16, stream), cu.cuEventQuery(event)
context, pointer, stream, event = cu.cuCtxGetCurrent(), zeroed(cu), cu.cuStreamCreate(1), cu.cuEventCreate(0)
host, sys.owner = (ctypes.c_char * 16).from_address(cu.cuMemAllocHost(16)), Owner()
threading.Thread(target=poll, daemon=True).start()
time.sleep(0.1)
"""


@on_gpu
def test_a_daemon_that_polls_does_not_hang_the_exit():
    environment = {name: value for name, value in os.environ.items() if name != "CUDAGEN_TESTS_RUN_FIRST"}
    for _ in range(8):
        result = subprocess.run([sys.executable, "-c", POLLS_AT_EXIT], env=environment, capture_output=True, timeout=60)
        assert (result.returncode, result.stdout) == (0, b"released"), result.stderr


@isolated(packages, env={"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"})
def test_torchs_other_allocator_gives_no_warning():
    bench = Bench()
    with warnings.catch_warnings(action="error"):
        for stream in (None, bench.ours):
            bench.cu.cuMemcpyDtoDAsync(bench.result, bench.full("torch", 3), 16, stream)
    assert bench.outcome() == 3 and bench.torch.cuda.get_allocator_backend() == "cudaMallocAsync"

"""The rule for streams on a real GPU. Each producer is behind a slow kernel, and nothing synchronises beforehand."""

import ctypes
import gc
import mmap
import random
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from support.gpu import SPIN, Bench, kernel, packages, start, zeroed
from support.isolation import isolated

pytestmark = pytest.mark.gpu
on_gpu = isolated(packages, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
ADD_UP = 'extern "C" __global__ void add_up(int *total, const int *one) { atomicAdd(total, *one); }'
MIB = 1 << 20


class Forwarding:
    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def seconds_until(holds):
    began = time.monotonic()
    while not holds() and time.monotonic() < began + 3:
        time.sleep(0.002)
    return time.monotonic() - began


@pytest.mark.parametrize("library", ["torch", "cupy"])
@on_gpu
def test_a_temporary_that_is_still_being_written_arrives_and_is_not_reused(library):
    bench, value = Bench(), 0
    for name, way in bench.ways().items():
        for is_aside in (False, True):
            for stream in (None, bench.ours):
                for wrap in (lambda array: array, Forwarding):
                    value += 1
                    with bench.using(library, is_aside) as home:
                        bench.spin(home, 20_000_000)
                        bench.spin(stream, 60_000_000 if value % 3 else 1)
                        way(bench.result, wrap(bench.full(library, value)), stream)
                        following = [bench.full(library, -1) for _ in range(4)]
                    assert bench.outcome() == value, (name, is_aside, stream, wrap)
                    del following


@on_gpu
def test_with_addresses_those_races_are_lost():
    bench = Bench()
    with bench.using("torch", True) as home:
        bench.spin(home)
        tensor = bench.full("torch", 5)
        bench.launch(bench.result, bench.cu.CUdeviceptr(tensor.data_ptr()), None)
    assert bench.outcome() != 5


@pytest.mark.parametrize("library", ["torch", "cupy"])
@on_gpu
def test_the_home_stream_waits_for_the_default_one(library):
    bench = Bench()
    with bench.using(library, True):
        array = bench.full(library, 1)
        bench.spin(None), bench.cu.cuMemsetD32(array, 7, 4)
        assert array.tolist() == [7] * 4


@on_gpu
def test_jax_and_numba():
    import jax
    import jax.numpy as jnp
    from numba import cuda

    bench = Bench()
    slowly = jax.jit(lambda x, n: jnp.full(4, n + (jax.lax.fori_loop(0, 40, lambda _, y: y @ x, x)[0, 0] > 9), "i4"))
    matrix = jnp.eye(4096)
    slowly(matrix, 0).block_until_ready()
    for value, way in enumerate(bench.ways().values(), 1):
        for stream in (None, bench.ours):
            way(bench.result, slowly(matrix, value), stream)
            following = [jnp.full(4, -1, "i4") for _ in range(4)]
            assert bench.outcome() == value and following
    bench.launch(bench.result, jnp.ones(8, jnp.bfloat16), bench.ours)
    assert bench.outcome() == 0x3F803F80
    with pytest.raises(TypeError, match="read-only"):
        bench.cu.cuMemsetD8(jnp.ones(8, jnp.bfloat16), 0, 16)

    for theirs in (0, cuda.stream()):
        array, handle = cuda.to_device(np.zeros(4, "i4"), stream=theirs), theirs and int(theirs.handle)
        (
            bench.spin(handle),
            bench.cu.cuMemsetD32Async(array.__cuda_array_interface__["data"][0], 77 + bool(theirs), 4, handle),
        )
        bench.launch(bench.result, array, bench.ours)
        assert bench.outcome() == 77 + bool(theirs)


def green_stream(cu):
    resource = cu.cuDeviceGetDevResource(0, cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
    green = cu.cuGreenCtxCreate(cu.cuDevResourceGenerateDesc([resource], 1), 0, 1)
    return green, cu.cuGreenCtxStreamCreate(green, 1, 0)


@on_gpu
def test_a_green_or_second_context_waits_for_the_arrays_legacy_stream():
    bench = Bench()
    cu, (green, stream) = bench.cu, green_stream(bench.cu)
    second = cu.cuCtxCreate(None, 0, 0)
    theirs, host = cu.cuStreamCreate(0), bench.torch.zeros(4, dtype=bench.torch.int32).pin_memory()
    cu.cuCtxPopCurrent()
    for value, (context, on) in enumerate(
        [(None, stream), (second, theirs), (second, None), (cu.cuCtxFromGreenCtx(green), None)], 1
    ):
        bench.spin(None)
        tensor = bench.full("torch", value)
        cu.cuCtxPushCurrent(context or cu.cuCtxGetCurrent())
        cu.cuMemcpyAsync(host, tensor, 16, on), cu.cuStreamSynchronize(on), cu.cuCtxPopCurrent()
        assert host.tolist() == [value] * 4


@on_gpu
def test_two_blocking_streams_run_at_once():
    bench = Bench()
    source = SPIN.replace("long long n", "long long n, int *array")
    cu, spin, array = bench.cu, kernel(source, "spin"), bench.full("cupy", 0)
    streams, times = [cu.cuStreamCreate(0) for _ in range(2)], []
    for given in [cu.CUdeviceptr(array.data.ptr), array] * 2:
        began = time.perf_counter()
        for stream in streams:
            cu.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, [ctypes.c_longlong(400_000_000), given], None)
        cu.cuCtxSynchronize(), times.append(time.perf_counter() - began)
    assert times[3] < 1.5 * times[2]


@on_gpu
def test_views_whose_bytes_are_not_their_values():
    import torch

    cu, numbers = start(), torch.tensor([1 + 2j], device="cuda")
    for view in (numbers.conj(), numbers.conj().imag):
        with pytest.raises(ValueError, match="other sign"):
            cu.cuMemcpyDtoH(bytearray(4), view, 4)
    tensor, host = torch.arange(6, device="cuda").reshape(2, 3), np.zeros((3, 2), "i8")
    with pytest.raises(ValueError, match="row order"):
        cu.cuMemcpyDtoH(host, tensor.T, 48)
    cu.cuMemcpyDtoH(host.reshape(2, 3).T, tensor.T, 48)
    assert host.ravel().tolist() == list(range(6))


@on_gpu
def test_a_tensors_storage_is_kept():
    bench = Bench()
    tensor = bench.full("torch", 5)
    bench.spin(bench.ours), bench.cu.cuMemcpyDtoDAsync(bench.result, tensor, 16, bench.ours)
    tensor.data = bench.full("torch", -1)
    following = [bench.full("torch", -1) for _ in range(8)]
    assert bench.outcome() == 5 and following


@on_gpu
def test_at_home_tensors_take_no_more_memory_than_addresses():
    bench = Bench()
    torch, cu, peaks = bench.torch, bench.cu, {}
    source = torch.zeros(32 * MIB, dtype=torch.uint8, device="cuda")

    def copies(give):
        for _ in range(50):
            target = torch.empty_like(source)
            cu.cuMemcpyDtoDAsync(give(target), source, 32 * MIB, torch.cuda.current_stream())

    for name, give in (("addresses", torch.Tensor.data_ptr), ("tensors", lambda tensor: tensor)):
        for where in (nullcontext(), torch.cuda.stream(bench.sides["torch"]), torch.cuda.graph(torch.cuda.CUDAGraph())):
            torch.cuda.synchronize(), torch.cuda.reset_peak_memory_stats()
            with where:
                bench.spin(torch.cuda.current_stream()), copies(give)
            peaks.setdefault(name, []).append(torch.cuda.max_memory_allocated() // MIB)
    assert peaks["tensors"] == peaks["addresses"] and max(peaks["tensors"]) < 100


@on_gpu
def test_what_another_stream_had_goes_within_100_ms_with_no_further_call():
    bench = Bench()
    torch, before = bench.torch, bench.torch.cuda.memory_allocated()
    gc.disable()  # with torch imported, a full collection stops every thread for over 100 ms
    for _ in range(5):
        bench.spin(bench.ours)
        bench.cu.cuMemsetD8Async(torch.empty(1024 * MIB, dtype=torch.uint8, device="cuda"), 0, 1024 * MIB, bench.ours)
        assert torch.cuda.memory_allocated() > before
        torch.cuda.synchronize()
        seconds = seconds_until(lambda: torch.cuda.memory_allocated() == before)
        assert seconds < 0.1, seconds
    with mmap.mmap(-1, 4096) as mapped:
        for _ in range(3):
            bench.cu.cuMemcpyHtoDAsync(bench.result, np.frombuffer(mapped, "u1", 16), 16, bench.ours)
        torch.cuda.synchronize()


@pytest.mark.parametrize("library", ["torch", "cupy"])
@on_gpu
def test_a_capture_keeps_its_arrays_and_is_never_spoilt(library):
    bench = Bench()
    cu, value = bench.cu, 0
    for wrap in (lambda array: array, Forwarding):
        for name, way in list(bench.ways().items())[:-1]:
            for is_at_home in (False, True):
                value += 1
                with bench.using(library, is_at_home) as home:
                    array, stream = bench.full(library, value), home or bench.ours
                    cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
                    way(bench.result, wrap(array), stream)
                    graph = cu.cuStreamEndCapture(stream)
                    executable = cu.cuGraphInstantiate(graph, 0)
                    del array
                    cu.cuGraphDestroy(graph), time.sleep(0.01), gc.collect()
                    following = [bench.full(library, -1) for _ in range(4)]
                    cu.cuGraphLaunch(executable, stream)
                assert bench.outcome() == value and following, (name, wrap, is_at_home)


@on_gpu
def test_nodes_that_are_changed():
    bench = Bench()
    cu, graph, references = bench.cu, bench.cu.cuGraphCreate(0), []

    def tensor(value):
        references.append(weakref.ref(made := bench.full("torch", value)))
        return made

    def outcome():
        time.sleep(0.05), gc.collect()
        following = [bench.full("torch", -1) for _ in range(8)]
        executable = cu.cuGraphInstantiate(graph, 0)
        cu.cuGraphLaunch(executable, bench.ours), cu.cuGraphExecDestroy(executable)
        return following and bench.outcome()

    first = cu.cuGraphAddKernelNode(graph, None, 0, bench.node(bench.result, tensor(1)))
    parameters = cu.cuGraphKernelNodeGetParams(first)
    parameters.blockDimX = 2
    cu.cuGraphKernelNodeSetParams(first, parameters)
    assert outcome() == 1
    copy = cu.CUDA_MEMCPY3D(
        dstDevice=bench.result,
        srcDevice=tensor(2),
        srcMemoryType=2,
        dstMemoryType=2,
        WidthInBytes=16,
        Height=1,
        Depth=1,
    )
    second = cu.cuGraphAddMemcpyNode(graph, [first], 1, copy, cu.cuCtxGetCurrent())
    copy = cu.cuGraphMemcpyNodeGetParams(second)
    copy.WidthInBytes = 8
    cu.cuGraphMemcpyNodeSetParams(second, copy)
    assert outcome() == 2
    found = cu.cuGraphNodeGetDependencies(second)[0][0]
    for value in range(300):
        cu.cuGraphKernelNodeSetParams(found if value % 2 else int(first), bench.node(bench.result, tensor(value)))
    assert seconds_until(lambda: sum(each() is not None for each in references) == 2) < 1
    cu.cuGraphDestroy(graph)
    assert seconds_until(lambda: all(each() is None for each in references)) < 1


@on_gpu
def test_child_graphs_conditional_bodies_and_graphs_for_the_device():
    bench = Bench()
    cu = bench.cu

    def with_body(graph):
        handle = cu.cuGraphConditionalHandleCreate(graph, cu.cuCtxGetCurrent(), 1, 1)
        node = cu.CUgraphNodeParams(type=cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
        node.conditional.handle, node.conditional.size, node.conditional.ctx = handle, 1, cu.cuCtxGetCurrent()
        cu.cuGraphAddNode(graph, None, None, 0, node)
        return node.conditional.phGraph_out[0]

    def with_child(graph):
        child = cu.cuGraphCreate(0)
        cu.cuGraphAddEmptyNode(child, None, 0)
        return cu.cuGraphChildGraphNodeGetGraph(cu.cuGraphAddChildGraphNode(graph, None, 0, child))

    for_device = cu.CUgraphInstantiate_flags.CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
    for value, (inner, flags) in enumerate([(with_body, 0), (with_child, 0), (lambda graph: graph, for_device)], 1):
        graph, tensor = cu.cuGraphCreate(0), bench.full("torch", 0)
        cu.cuGraphAddKernelNode(inner(graph), None, 0, bench.node(bench.result, tensor))
        executable, reference = cu.cuGraphInstantiate(graph, int(flags)), weakref.ref(tensor)
        cu.cuGraphDestroy(graph), time.sleep(0.05), bench.spin(None), tensor.fill_(value)
        del tensor
        cu.cuGraphLaunch(executable, bench.ours)
        assert reference() is not None and bench.outcome() == value
        cu.cuGraphExecDestroy(executable)
        assert seconds_until(lambda: reference() is None) < 1  # noqa: B023


@on_gpu
def test_buffers_go_with_their_context_whoever_ends_it():
    import torch

    cu, theirs, pinned = start(), ctypes.CDLL("libcuda.so.1"), torch.zeros(4).pin_memory().numpy()

    def queued(stream):
        view = pinned[:]
        cu.cuMemcpyAsync(pinned.ctypes.data + 8, view, 8, stream)
        return weakref.ref(view)

    green, stream = green_stream(cu)
    reference = queued(stream)
    cu.cuStreamDestroy(stream), cu.cuGreenCtxDestroy(green)
    assert seconds_until(lambda: reference() is None) < 0.1
    for turn in range(12):  # so that our thread asks at each stage of the destruction
        context = cu.cuCtxCreate(None, 0, 0)
        pointer, spin, stream = zeroed(cu), kernel(SPIN, "spin"), cu.cuStreamCreate(1)
        cu.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, [ctypes.c_longlong(turn * 10_000_000)], None)
        view = pinned[:]
        cu.cuMemcpyHtoDAsync(pointer, view, 16, stream)
        reference = weakref.ref(view)
        del view
        assert theirs.cuCtxDestroy_v2(ctypes.c_void_p(int(context))) == 0
        assert seconds_until(lambda: reference() is None) < 0.1  # noqa: B023


@pytest.mark.parametrize("library", ["torch", "cupy"])
@on_gpu
def test_threads_that_repeat_launches_on_shared_streams(library):
    bench = Bench()
    adder, streams = kernel(ADD_UP, "add_up"), [bench.ours, bench.cu.cuStreamCreate(1)]

    def work(seed, give):
        choices, count = random.Random(seed), 0
        for _ in range(400):
            stream, one = choices.choice(streams), bench.full(library, 1)
            references.append(weakref.ref(one))
            for _ in range(choices.randint(1, 4)):
                bench.spin(stream, choices.choice([1, 200_000]))
                bench.cu.cuLaunchKernel(adder, 1, 1, 1, 1, 1, 1, 0, stream, [bench.result, give(one)], None)
                count += 1
                if choices.random() < 0.02:
                    bench.cu.cuStreamSynchronize(stream)
            del one
            bench.full(library, 1000)  # it takes the same memory, if that is free
        return count

    def miscount(give):
        before = bench.outcome()
        with ThreadPoolExecutor(4, initializer=start) as pool:
            count = sum(pool.map(work, range(4), [give] * 4))
        return bench.outcome() - before - count

    def address_of(array):
        return bench.cu.CUdeviceptr(array.__cuda_array_interface__["data"][0])

    references = []
    assert miscount(lambda array: array) == 0
    assert not any(reference() is not None for reference in references)
    assert miscount(address_of) != 0

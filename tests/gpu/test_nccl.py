"""The real NCCL, which torch brings, with one rank. tests/libraries/test_nccl.py has several on a fake."""

import gc
import pickle
import time
import weakref
from contextlib import nullcontext
from importlib import import_module

import pytest
from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import isolated

pytestmark = pytest.mark.gpu
SIZE, BUSY = 1000, 100_000_000


def package():
    """From newer headers than the library, as a user's mostly are."""
    return [built(TOOLKIT, ("driver", "nccl==2.32.7"), "ncclbind")]


def start(blocking=1):
    import torch

    nccl = import_module("ncclbind.nccl")
    torch.zeros(1, device="cuda"), torch.cuda._sleep(1)
    unique = nccl.UniqueId.from_bytes(bytes(pickle.loads(pickle.dumps(nccl.get_unique_id()))))
    comm = nccl.comm_init_rank_config(1, unique, 0, nccl.Config(blocking=blocking, comm_name="tests"))
    wait(nccl, comm)
    return torch, nccl, comm


def wait(nccl, comm):
    while (state := nccl.comm_get_async_error(comm)) == nccl.Result.InProgress:
        time.sleep(0.0005)
    assert state == nccl.Result.Success


def to_oneself(nccl, comm, source, target, stream):
    nccl.group_start()
    nccl.send(source, SIZE, source.dtype, 0, comm, stream), nccl.recv(target, SIZE, target.dtype, 0, comm, stream)
    nccl.group_end()


@isolated(package)
def test_each_collective_and_type_touches_just_what_is_checked():
    torch, nccl, comm = start()
    between = {"all_reduce": [0], "reduce": [0, 0], "broadcast": [0], "all_gather": [], "reduce_scatter": [0]}
    between |= {"alltoall": [], "gather": [0], "scatter": [0]}
    names = "int8 uint8 int32 uint32 int64 uint64 float16 float32 float64 bfloat16 float8_e4m3fn float8_e5m2"
    for dtype in (getattr(torch, name) for name in names.split()):
        for name, rest in between.items():
            source, whole = torch.arange(37, device="cuda").to(dtype), torch.full((137,), 5, device="cuda").to(dtype)
            getattr(nccl, name)(source, whole[50:87], 37, dtype, *rest, comm, None)
            assert whole.double().tolist() == [5] * 50 + source.double().tolist() + [5] * 50, (name, dtype)
            with pytest.raises(ValueError, match="needs 37"):
                getattr(nccl, name)(source, whole[:36], 37, dtype, *rest, comm, None)
    with pytest.raises(TypeError, match="host memory"):
        nccl.bcast(torch.zeros(4), 4, torch.float32, 0, comm, None)
    with pytest.raises(nccl.NCCLError, match="InvalidArgument"):
        nccl.bcast(torch.zeros(4, device="cuda"), 4, torch.float32, 3, comm, None)
    nccl.comm_destroy(comm)


@pytest.mark.parametrize("blocking", [1, 0], ids=["blocking", "non-blocking"])
@isolated(package)
def test_a_send_and_a_receive_to_oneself_on_busy_streams(blocking):
    torch, nccl, comm = start(blocking)
    home, other = torch.cuda.Stream(), torch.cuda.Stream()
    for turn, stream in enumerate([None, home, other] * 3):
        with torch.cuda.stream(home):
            target = torch.zeros(SIZE, device="cuda")
            torch.cuda._sleep(BUSY)
            source = torch.full((SIZE,), turn + 1.0, device="cuda")
            reference = weakref.ref(source)
            nccl.group_start()
            (
                nccl.send(source, SIZE, source.dtype, 0, comm, stream),
                nccl.recv(target, SIZE, target.dtype, 0, comm, stream),
            )
            del source
            others = [torch.full((SIZE,), -1.0, device="cuda")]
            with torch.cuda.stream(other):
                torch.cuda._sleep(2 * BUSY)
            nccl.group_end()
            others.append(torch.full((SIZE,), -2.0, device="cuda"))
            wait(nccl, comm)
            others.append(torch.full((SIZE,), -3.0, device="cuda"))
            stream is other and other.synchronize()
            assert target.tolist() == [turn + 1] * SIZE
        torch.cuda.synchronize(), time.sleep(0.1)
        assert reference() is None


@pytest.mark.parametrize("blocking", [1, 0], ids=["blocking", "non-blocking"])
@isolated(package)
def test_groups_in_captures(blocking):
    torch, nccl, comm = start(blocking)
    from ncclbind import driver, stream_of

    source, target = torch.ones(2, SIZE, device="cuda")
    to_oneself(nccl, comm, source, target, None), wait(nccl, comm)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        with pytest.raises(ValueError, match="stream_of"):
            nccl.all_reduce(source, target, SIZE, source.dtype, 0, comm, None)
        to_oneself(nccl, comm, source * 2, target, stream_of(source)), wait(nccl, comm)
    source.fill_(4), graph.replay()
    assert target.tolist() == [8] * SIZE

    stream, temporary = driver.cuStreamCreate(1)[1], torch.full((SIZE,), 3.0, device="cuda")
    reference = weakref.ref(temporary)
    torch.cuda.synchronize(), driver.cuStreamBeginCapture(stream, 2)
    to_oneself(nccl, comm, temporary, target, stream), wait(nccl, comm)
    _, own = driver.cuStreamEndCapture(stream)
    del temporary
    others, (_, executable) = [torch.zeros(SIZE, device="cuda") for _ in range(4)], driver.cuGraphInstantiate(own, 0)
    driver.cuGraphLaunch(executable, stream), driver.cuStreamSynchronize(stream)
    assert target.tolist() == [3] * SIZE and reference() is not None and others
    driver.cuGraphExecDestroy(executable), driver.cuGraphDestroy(own)
    assert any(time.sleep(0.02) or reference() is None for _ in range(100))


@pytest.mark.parametrize("blocking", [1, 0], ids=["blocking", "non-blocking"])
@isolated(package)
def test_splits_registrations_and_factors(blocking):
    torch, nccl, comm = start(blocking)
    part = nccl.comm_split(comm, 0, 0, None)
    wait(nccl, comm)
    assert any(int(part) or time.sleep(0.01) for _ in range(500))
    wait(nccl, part)
    assert (nccl.comm_count(part), nccl.comm_user_rank(part), nccl.comm_cu_device(part)) == (1, 0, 0)

    x = torch.ones(SIZE, device="cuda")
    for factor, residence in ((2.0, "HostImmediate"), (torch.full((1,), 3.0, device="cuda"), "Device")):
        op = nccl.red_op_create_pre_mul_sum(factor, x.dtype, nccl.ScalarResidence[residence], comm)
        nccl.all_reduce(x, x, SIZE, x.dtype, op, comm, None), wait(nccl, comm), nccl.red_op_destroy(op, comm)
    assert x.tolist() == [6] * SIZE
    reference, handle = weakref.ref(x), nccl.comm_register(comm, x, 4 * SIZE)
    del x
    assert reference() is not None
    nccl.comm_deregister(comm, handle), gc.collect()
    assert reference() is None

    memory = nccl.mem_alloc(1 << 21)
    nccl.group_start()
    window = nccl.comm_window_register(comm, memory, 1 << 21, nccl.NCCL_WIN_COLL_SYMMETRIC)
    nccl.group_end(), wait(nccl, comm), nccl.comm_window_deregister(comm, window), nccl.mem_free(memory)
    nccl.comm_abort(part), nccl.comm_abort(comm)


@isolated(package)
def test_the_other_ways_to_a_communicator():
    torch, nccl, comm = start()
    import cupy.cuda.nccl
    import torch.distributed as dist

    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0"))
    torchs = dist.group.WORLD._get_backend(torch.device("cuda"))._comm_ptr()
    cupys = cupy.cuda.nccl.NcclCommunicator(1, cupy.cuda.nccl.get_unique_id(), 0)
    scalable = nccl.comm_init_rank_scalable(1, 0, 1, [nccl.get_unique_id()], nccl.Config())
    x, y = torch.arange(8.0, device="cuda").view(2, 4)
    for each in (
        torchs,
        cupys.comm,
        scalable,
        *nccl.comm_init_all(1, [0]),
        nccl.comm_init_rank(1, nccl.get_unique_id(), 0),
    ):
        with pytest.raises(ValueError, match="needs 5") if each == torchs else nullcontext():
            nccl.all_gather(x, y, 5 if each == torchs else 4, x.dtype, each, None)
        nccl.all_reduce(x, y.zero_(), 4, x.dtype, nccl.RedOp.Sum, each, None)
        assert y.tolist() == [0, 1, 2, 3]
    major, minor, patch = torch.cuda.nccl.version()
    assert nccl.get_version() == major * 10000 + minor * 100 + patch
    nccl.group_start(), nccl.all_reduce(x, y, 4, x.dtype, 0, comm, None)
    assert nccl.group_simulate_end().size == nccl.sizeof(nccl.SimInfo)
    dist.destroy_process_group()

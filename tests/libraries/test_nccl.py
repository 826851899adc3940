"""NCCL with several ranks, on a fake. The sizes are those that nccl.h states. tests/gpu has the real library, with one."""

import ctypes
import pickle
import threading
import weakref

import numpy as np
import pytest
from support.arrays import SIZE, Interfaced, Library, Tensor
from support.fake import load_fake
from support.isolation import run_isolated
from support.math_libraries import OnDevice, on_device
from support.nccl import COMM, REFERENCE, module, simulated_nccl
from support.streams import LEGACY, PRIMARY, goes_unaided, is_gone, simulated
from support.toolkits import model, planned
from support.values import ADDRESS

HOME, OTHER = ADDRESS + 0x100, ADDRESS + 0x200
COUNT, RANK, RANKS = 6, 1, 4
# The elements that are read and written on the root and elsewhere; the arguments between the type and the communicator.
COLLECTIVES = {
    "all_reduce": ((6, 6), (6, 6), "op"),
    "reduce": ((6, 6), (6, 0), "op root"),
    "broadcast": ((6, 6), (0, 6), "root"),
    "all_gather": ((6, 24), (6, 24), ""),
    "reduce_scatter": ((24, 6), (24, 6), "op"),
    "alltoall": ((24, 24), (24, 24), ""),
    "gather": ((6, 24), (6, 0), "root"),
    "scatter": ((24, 6), (0, 6), "root"),
}


@pytest.fixture
def nccl():
    return module()


@pytest.fixture
def gpu(fake, nccl):
    with simulated(fake) as gpu:
        yield gpu
        gpu.captured.clear()
        gpu.run()


@pytest.fixture(autouse=True)
def library(gpu, nccl):
    with simulated_nccl(gpu) as library:
        yield library
        library.progress(), nccl.comm_destroy(COMM)


def collective(nccl, name, source, target, root=RANK):
    between = [{"op": 0, "root": root}[each] for each in COLLECTIVES[name.removesuffix("_config")][2].split()]
    config = [nccl.CollConfig()] if name.endswith("_config") else []
    getattr(nccl, name)(source, target, COUNT, np.float32, *between, COMM, None, *config)


@pytest.mark.parametrize("suffix", ["", "_config"])
@pytest.mark.parametrize("root", [RANK, 2], ids=["on the root", "elsewhere"])
@pytest.mark.parametrize("name", COLLECTIVES)
def test_each_array_is_checked_by_the_rank(name, root, suffix, nccl, gpu):
    gpu.pinned, sizes = False, COLLECTIVES[name][root != RANK]
    right = [on_device(size) if size else None for size in sizes]
    collective(nccl, name + suffix, *right, root)
    for at, size in enumerate(sizes):
        wrongs = {"needs": on_device(size - 1), "float64": on_device(size, "f8"), "address 0": None} if size else {}
        for message, wrong in wrongs.items():
            with pytest.raises((TypeError, ValueError), match=f"'{('sendbuff', 'recvbuff')[at]}'.*{message}"):
                collective(nccl, name + suffix, *right[:at], wrong, *right[at + 1 :], root)


@pytest.mark.parametrize("name", COLLECTIVES)
def test_work_in_place_is_at_the_ranks_own_part(name, nccl):
    whole, sizes = np.zeros(60, "f4"), COLLECTIVES[name][0]

    def call(shift):
        starts = [shift if size == min(sizes) and (at or sizes[0] != sizes[1]) else 0 for at, size in enumerate(sizes)]
        collective(
            nccl, name, *(OnDevice(whole[start : start + size]) for start, size in zip(starts, sizes, strict=True))
        )

    right = None if name == "alltoall" else 0 if sizes[0] == sizes[1] else RANK * COUNT
    for shift in range(max(sizes)):
        if shift == right:
            call(shift)
        else:
            with pytest.raises(ValueError, match="shares memory"):
                call(shift)


def test_a_transposed_view(nccl):
    with pytest.raises(ValueError, match="column order"):
        collective(nccl, "all_reduce", OnDevice(np.zeros((2, 3), "f4").T), on_device((3, 2)))


def on_two_devices():
    nccl, fake = module(), load_fake()
    with (
        simulated(fake) as gpu,
        simulated_nccl(gpu) as library,
        fake.on("cuDeviceGetCount", lambda count: count.__setitem__(0, 2)),
    ):
        array, entered = Library(gpu, Tensor, HOME).full(1), []
        gpu.contexts.append(PRIMARY + 0x100)  # of device 1
        with fake.on("cuCtxPushCurrent", lambda context: entered.append(int(context)) or gpu.cuCtxPushCurrent(context)):
            nccl.send(array, SIZE, np.uint8, 0, COMM, None)
        assert set(entered) == {PRIMARY} and gpu.waits[0] == ((LEGACY, PRIMARY), HOME)
        library.device = 1
        with pytest.raises(TypeError, match="must be on device 1, and this Tensor is on device 0"):
            nccl.send(array, SIZE, np.uint8, 0, COMM, HOME)


def test_the_device_is_the_communicators_and_not_the_current_one():
    run_isolated(on_two_devices)


def test_no_pointer_of_nccl_h_is_raw_in_any_release():
    for release in ("2.27.7", "2.28.9", "2.32.7"):
        plan = planned("13.1", f"nccl=={release}")
        functions = {each.name for each in plan.api.functions if each.location.file == "nccl.h"}
        assert [(owner, use.name) for owner, use in plan.raw if owner in functions] == []
        assert len(functions) > 35 and not any(name.startswith("p") for name in functions)


def test_a_unique_id_and_a_config(nccl):
    made = nccl.UniqueId.from_bytes(bytes(range(128)))
    assert bytes(pickle.loads(pickle.dumps(made))) == bytes(range(128))
    config, values = nccl.Config(comm_name="a name of " + str(ADDRESS)), model("13.1", REFERENCE).values
    assert (config.size, config.magic, config.version) == (nccl.sizeof(nccl.Config), 0xCAFEBEEF, 23207)
    assert config.blocking == values["NCCL_CONFIG_UNDEF_INT"]
    names = []
    with load_fake("13.1", REFERENCE).on(
        "ncclCommInitRankConfig", lambda *given: names.append(int(given[4][0].commName))
    ):
        nccl.comm_init_rank_config(RANKS, made, RANK, config)
    config.comm_name, config.size = "another", config.size + 8
    assert ctypes.string_at(names[0]) == f"a name of {ADDRESS}".encode()
    with pytest.raises(ValueError, match="greater than the struct's own"):
        nccl.comm_init_rank_config(RANKS, made, RANK, config)


def test_a_struct_that_nccl_fills_tells_it_how_much_there_is(nccl):
    properties = nccl.comm_query_properties(COMM)
    assert (properties.size, properties.version) == (nccl.sizeof(nccl.CommProperties), 23207)
    newer = load_fake("13.1", REFERENCE).on("ncclGetVersion", lambda version: version.__setitem__(0, 23303))
    with newer, pytest.raises(ValueError, match="differs between releases"):
        nccl.dev_comm_create(COMM, nccl.DevCommRequirements(), nccl.DevComm())


def copy(nccl, source, target, stream):
    nccl.all_reduce(source, target, SIZE, np.uint8, 0, COMM, stream)


@pytest.mark.parametrize("cls", [Tensor, Interfaced])
@pytest.mark.parametrize("stream", [HOME, LEGACY, OTHER], ids=["home", "default", "another"])
@pytest.mark.parametrize(("depth", "is_blocking"), [(0, True), (1, True), (2, True), (0, False), (1, False)])
def test_a_temporary_outlives_work_that_is_queued_late(cls, stream, depth, is_blocking, nccl, library, gpu):
    arrays, library.is_blocking = Library(gpu, cls, HOME), is_blocking
    source, target, others = arrays.full(1), arrays.full(0), []
    reference = weakref.ref(source.storage)
    for _ in range(depth):
        nccl.group_start()
    copy(nccl, source, target, stream)
    del source
    for _ in range(depth):
        others.append(arrays.full(8))  # it takes any memory that is free
        nccl.group_end()
    others.append(arrays.full(9))
    assert (nccl.comm_get_async_error(COMM) == nccl.Result.InProgress) != is_blocking
    library.progress()
    assert nccl.comm_get_async_error(COMM) == nccl.Result.Success
    others.append(arrays.full(10))
    gpu.run(HOME), gpu.run()
    assert set(target.storage.block) == {1} and goes_unaided(reference)


def test_a_group_waits_for_the_home_of_each_call_as_it_is_at_the_end(nccl, gpu):
    arrays = Library(gpu, Tensor, HOME)
    source, target = arrays.full(1), arrays.full(0)
    nccl.group_start(), copy(nccl, source, target, LEGACY), arrays.fill(source, 2)
    arrays.stream = OTHER
    nccl.group_end()
    gpu.run(HOME)
    assert set(target.storage.block) == {2} and gpu.waits[-1] == (HOME, (LEGACY, PRIMARY))


def test_a_group_is_its_threads_own_and_ends_though_it_fails(nccl, gpu, library):
    arrays = Library(gpu, Tensor, HOME)
    first, second = arrays.full(1), arrays.full(1)
    references = weakref.ref(first), weakref.ref(second)
    nccl.group_start(), nccl.send(first, SIZE, np.uint8, 0, COMM, HOME)
    thread = threading.Thread(target=nccl.send, args=(second, SIZE, np.uint8, 0, COMM, HOME))
    thread.start(), thread.join()
    del first, second
    assert is_gone(references[1]) and not is_gone(references[0])
    with (
        load_fake("13.1", REFERENCE).on("ncclGroupEnd", lambda: 5),
        pytest.raises(nccl.NCCLError, match="InvalidUsage"),
    ):
        nccl.group_end()
    assert is_gone(references[0])


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_graph_keeps_the_arrays_of_a_group(is_blocking, nccl, gpu, library):
    arrays, library.is_blocking = Library(gpu, Tensor, HOME), is_blocking
    source, target = arrays.full(1), arrays.full(0)
    reference = weakref.ref(source)
    gpu.run(), gpu.cuStreamBeginCapture(OTHER, 0)
    nccl.group_start(), copy(nccl, source, target, OTHER), nccl.group_end()
    library.progress(), nccl.comm_get_async_error(COMM)
    del source
    graph = gpu.captured.pop(OTHER)
    assert not is_gone(reference)
    gpu.destroy(graph)
    assert is_gone(reference)


@pytest.mark.parametrize("is_grouped", [True, False])
def test_a_handle_that_nccl_fills_in_later(is_grouped, nccl, library):
    library.is_blocking = is_grouped
    is_grouped and nccl.group_start()
    made = nccl.comm_split(COMM, 0, 0, None)
    nccl.comm_split(COMM, 0, 0, None)  # NCCL writes to this one too, though it is dropped
    others = [nccl.Comm() for _ in range(50)]
    assert int(made) == 0
    nccl.group_end() if is_grouped else library.progress()
    assert int(made) == COMM + 0x100 and not any(map(int, others))
    nccl.comm_destroy(made)
    with pytest.raises(ValueError, match="has been destroyed"):
        nccl.comm_count(made)


@pytest.mark.parametrize("ending", ["deregister", "comm_destroy", "comm_abort"])
@pytest.mark.parametrize("kind", ["comm", "comm_window"])
def test_a_registered_buffer_is_kept_until_its_last_registration_ends(kind, ending, nccl):
    array = on_device(8)
    reference = weakref.ref(array)
    nccl.group_start()
    handles = [getattr(nccl, f"{kind}_register")(COMM, array, 32, *[0] * (kind != "comm")) for _ in range(2)]
    nccl.group_end()
    with pytest.raises(ValueError, match="needs 33"):
        nccl.comm_register(COMM, array, 33)
    del array
    getattr(nccl, f"{kind}_deregister")(COMM, handles[0])
    assert not is_gone(reference)
    getattr(nccl, f"{kind}_deregister")(COMM, handles[1]) if ending == "deregister" else getattr(nccl, ending)(COMM)
    assert is_gone(reference)


def test_work_follows_the_rule_for_its_operators_factor(nccl, gpu):
    factor = Library(gpu, Tensor, HOME).full(1)
    reference, op = (
        weakref.ref(factor),
        nccl.red_op_create_pre_mul_sum(factor, np.uint8, nccl.ScalarResidence.Device, COMM),
    )
    nccl.all_reduce(ADDRESS, ADDRESS, 0, np.uint8, op, COMM, OTHER), nccl.red_op_destroy(op, COMM)
    del factor
    assert gpu.waits == [(OTHER, HOME)] and not is_gone(reference)
    gpu.run()
    assert goes_unaided(reference)

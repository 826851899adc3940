"""--errors raise, in one process with the default build."""

import pickle
import struct

import pytest
from support.builds import built_to_raise, imported
from support.values import ADDRESS


@pytest.fixture(scope="module")
def raising(fake):
    return imported("driver", built_to_raise(), "raising")


def test_the_names_are_the_same_in_two_builds_that_stay_apart(raising, driver):
    assert set(raising.__all__) == {*driver.__all__, "CUDAError"}
    assert raising.CUstream is not driver.CUstream
    assert driver.cuStreamQuery(raising.CUstream(ADDRESS)) == (0,)


def test_another_builds_handles_keep_their_types(raising, driver, fake):
    pointer, seen = raising.cuMemAlloc(64), []
    arguments = [pointer, raising.CUdevice(-2), raising.CUmemLocation(id=5), raising.CUfunc_cache(2)]
    with fake.on("cuLaunchKernel", lambda *a: seen.extend(a[9][i].read(n) for i, n in enumerate((8, 4, 8, 4)))):
        driver.cuLaunchKernel(raising.CUkernel(ADDRESS), *[1] * 6, 0, 0, arguments, None)
    assert b"".join(seen) == struct.pack("Qiiii", int(pointer), -2, 0, 5, 2)
    with fake.recording() as calls:
        driver.cuMemFree(pointer), driver.cuMemFreeHost(pointer), driver.cuMemAlloc(raising.cuuint64_t(int(pointer)))
    assert [list(call.arguments.values())[-1] for call in calls] == [int(pointer)] * 3
    event = raising.cuEventCreate(0)
    for refusing in (driver.cuStreamQuery, driver.cuMemFreeHost, driver.cuMemAlloc, driver.CUstream):
        with pytest.raises(TypeError, match="not CUevent"):
            refusing(event)
    with pytest.raises(TypeError, match=r"expected CUlaunchConfig, not that of raising\.driver"):
        driver.cuLaunchKernelEx(raising.CUlaunchConfig(), 0, None, None)


def test_outputs_come_back_bare(raising, fake):
    assert raising.cuInit(0) is None
    with fake.on("cuMemAlloc", lambda pointer, size: pointer.__setitem__(0, 7)):
        assert raising.cuMemAlloc(1) == raising.CUdeviceptr(7)
    assert raising.cuMemGetInfo() == (0, 0)
    with fake.on("cuDeviceGetName", lambda name, *_: name.write("GPU é".encode())):
        assert raising.cuDeviceGetName(64, 0) == "GPU é"


def test_a_failure_raises(raising, fake):
    text = raising.CUuuid(bytes=b"out of memory\0\0\0")
    with (
        fake.on("cuGetErrorString", lambda status, out: out.__setitem__(0, text.getPtr())),
        fake.returning("cuMemAlloc", 2),
        pytest.raises(
            raising.CUDAError, match=r"^cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY \(2\): out of memory$"
        ) as raised,
    ):
        raising.cuMemAlloc(1)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert error.status is raising.CUresult.CUDA_ERROR_OUT_OF_MEMORY and error.function == "cuMemAlloc"
        assert error.description == "out of memory"
    with fake.returning("cuInit", 12345), pytest.raises(raising.CUDAError) as raised:
        raising.cuInit(0)
    assert raised.value.status == 12345


def test_the_error_carries_what_describes_the_failure(raising, fake):
    with (
        fake.on("cuGraphExecUpdate", lambda e, g, info: setattr(info[0], "result", 2) or 910),
        pytest.raises(raising.CUDAError) as raised,
    ):
        raising.cuGraphExecUpdate(1, 2)
    assert raised.value.outputs[0].result == 2


@pytest.mark.parametrize("query", ["cuEventQuery", "cuStreamQuery"])
def test_not_ready_is_false(raising, fake, query):
    assert getattr(raising, query)(1) is True
    with fake.returning(query, 600):
        assert getattr(raising, query)(1) is False
    with fake.returning(query, 700), pytest.raises(raising.CUDAError):
        getattr(raising, query)(1)


def test_a_list_query_is_one_call(raising, fake):
    def edges(graph, sources, targets, data, count):
        for index in range(count[0] if sources else 0):
            sources[index], targets[index] = 10 + index, 20 + index
        count[0] = 2

    with fake.on("cuGraphGetEdges", edges):
        sources, targets, data = raising.cuGraphGetEdges(1)
    assert (list(map(int, sources)), list(map(int, targets)), len(data)) == ([10, 11], [20, 21], 2)
    assert raising.cuGraphGetNodes(1) == []
    with fake.on("cuModuleGetFunctionCount", lambda count, module: count.__setitem__(0, 3)):
        assert len(raising.cuModuleEnumerateFunctions(1)) == 3

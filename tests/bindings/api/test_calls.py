import array
import inspect
import os
import pydoc
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from cudagen.model import Enum, Pointer, Scalar, is_versioned
from cudagen.spec import roles
from support.toolkits import annotation, planned
from support.values import ADDRESS, DeviceArray


def received(fake, function, *arguments, **keywords):
    with fake.on(function.__name__) as calls:
        function(*arguments, **keywords)
    return calls[-1].arguments


def test_public_names_reach_their_versioned_symbols(driver, fake):
    with fake.recording() as calls:
        driver.cuMemAlloc(1), driver.cuStreamGetCtx(0), driver.cuStreamGetCtx_v2(0)
        driver.cuGraphInstantiate(0, 0), driver.cuGraphInstantiateWithFlags(0, 0)
    symbols = ["cuMemAlloc_v2", "cuStreamGetCtx", "cuStreamGetCtx_v2", *["cuGraphInstantiateWithFlags"] * 2]
    assert [call.symbol for call in calls] == symbols
    assert not hasattr(driver, "cuMemAlloc_v2")
    assert all(
        name.rpartition("_v")[0] in dir(driver) for name in dir(driver) if name[:2] == "cu" and is_versioned(name)
    )


def test_a_function_can_be_patched_after_it_has_been_used(driver, monkeypatch):
    real = driver.cuInit
    assert driver.cuInit is real
    with monkeypatch.context() as patch:
        patch.setitem(vars(driver), "cuInit", "replaced")
        assert driver.cuInit == "replaced"
        patch.delattr(driver, "cuInit")
        assert not hasattr(driver, "cuInit")
    assert driver.cuInit is real


def test_keywords(driver, fake):
    arguments = received(
        fake, driver.cuGraphAddDependencies, to=[2], from_=[1], hGraph=3, numDependencies=1, edgeData=None
    )
    assert (arguments["hGraph"], arguments["edgeData"]) == (3, 0)
    for call, message in (
        (lambda: driver.cuMemAlloc(), "missing required argument 'bytesize'"),
        (lambda: driver.cuMemAlloc(1, 2), "takes at most 1"),
        (lambda: driver.cuMemAlloc(1, bytesize=2), "multiple values"),
        (lambda: driver.cuMemAlloc(size=2), "unexpected keyword argument 'size'"),
    ):
        with pytest.raises(TypeError, match=message):
            call()


def test_an_unknown_status_comes_back_as_it_is(driver, fake):
    with fake.returning("cuMemGetInfo", 12345):
        status, *outputs = driver.cuMemGetInfo()
    assert (status, type(status), outputs) == (12345, driver.CUresult, [None, None])
    assert 12345 not in list(driver.CUresult)


def test_rubbish_in_any_enum_output_is_harmless(driver, fake):
    tried = 0
    for wrapper in planned("13.1").wrappers:
        parameters = wrapper.function.signature.parameters
        outputs = [
            i
            for i, p in enumerate(parameters)
            if isinstance(p.type, Pointer) and isinstance(fake.api.definition(p.type.to), Enum)
        ]
        if outputs and wrapper.parameters[outputs[0]].role == roles.Out():
            for status in (0, 1):

                def handler(*values, index=outputs[0], status=status):
                    values[index][0] = 77777
                    return status

                arguments = [None if "None" in annotation(a) else 0 for a in wrapper.arguments]
                with fake.on(wrapper.name, handler):
                    result = getattr(driver, wrapper.name)(*arguments)
                assert result[0] == status and (77777 in result[1:]) == (not status), wrapper.name
                tried += 1
    assert tried > 20


def test_an_output_that_describes_the_failure_is_returned(driver, fake):
    def fail(executable, graph, info):
        info[0].result, info[0].errorNode = 2, 0x77
        return 910

    with fake.on("cuGraphExecUpdate", fail):
        status, info = driver.cuGraphExecUpdate(1, 2)
    assert status is driver.CUresult.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE
    assert (info.result.name, info.errorNode) == (
        "CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED",
        driver.CUgraphNode(0x77),
    )


def test_the_gil_is_released_around_what_may_block(driver, fake):
    with fake.recording() as calls:
        (driver.cuCtxSynchronize(), driver.cuStreamQuery(0), driver.cuMemcpyDtoH(None, 0, 0), driver.cuMemFree(0))
        driver.cuLaunchKernel(*[0] * 11), driver.cuInit(0), driver.cuEventRecord(0, 0)
    assert [call.gil_held for call in calls] == [False] * 7


def test_constants_and_sizes(driver):
    assert (driver.CUDA_VERSION, driver.CU_STREAM_LEGACY, driver.CU_DEVICE_CPU) == (13010, 1, -1)
    assert [driver.sizeof(t) for t in (driver.CUtensorMap, driver.CUdevice, driver.CUstream, driver.CUresult)] == [
        128,
        4,
        8,
        4,
    ]
    with pytest.raises(TypeError):
        driver.sizeof(int)


def test_every_integer_parameter_refuses_what_it_cannot_hold(driver, fake):
    tried = 0
    for wrapper in planned("13.1").wrappers:
        types = {p.name: fake.api.definition(p.type) for p in wrapper.function.signature.parameters}
        for index, argument in enumerate(wrapper.arguments):
            scalar = types.get(argument.name)
            if isinstance(scalar, Scalar) and scalar.kind in ("signed", "unsigned"):
                low = -(2 ** (8 * scalar.size - 1)) if scalar.kind == "signed" else 0
                for number in (low - 1, low + 2 ** (8 * scalar.size)):
                    arguments = [harmless(driver, annotation(a)) for a in wrapper.arguments]
                    arguments[index] = number
                    with pytest.raises(OverflowError, match=f"{wrapper.name}.. argument '{argument.name}'"):
                        getattr(driver, wrapper.name)(*arguments)
                    tried += 1
    assert tried > 800


def harmless(driver, annotation):
    if "None" in annotation:
        return None
    return b"" if annotation == "_Text" else getattr(driver, annotation)() if hasattr(driver, annotation) else 0


def test_only_a_launch_dimension_may_have_a_fraction(driver, fake):
    arguments = received(fake, driver.cuLaunchKernel, 0, 1000 / 256, np.float32(2.9), 1, 1, 1, 1, 0, 0, None, 0)
    assert (arguments["gridDimX"], arguments["gridDimY"]) == (3, 2)
    assert driver.CUlaunchConfig(blockDimX=7.9).blockDimX == 7
    for number in (1.5, np.float32(1.5), float("inf"), float("nan"), "1"):
        with pytest.raises(TypeError):
            driver.cuMemAlloc(number)
    with pytest.raises(ValueError):
        driver.cuLaunchKernel(0, float("nan"), 1, 1, 1, 1, 1, 0, 0, None, 0)


def test_a_whole_float_is_its_int(driver, fake):
    assert received(fake, driver.cuMemMap, 0x7F3A_0000_0000 + 1.0 * 4096, 4096.0, 0, 1, 0)["ptr"] == 0x7F3A_0000_1000
    with pytest.raises(TypeError, match="not a whole number"):
        driver.cuMemFree(0x7F3A_0000_0000 + 0.5)
    for size in (1280 / 8, np.float64(160), np.float32(160)):
        assert received(fake, driver.cuMemAlloc, size)["bytesize"] == 160
        assert driver.CUDA_MEMCPY2D(Height=size).Height == int(driver.cuuint64_t(size)) == 160
    with pytest.raises(OverflowError):
        driver.cuMemAlloc(-8.0)
    for not_a_quantity in (driver.cuMemFreeHost, driver.cuCtxSetCacheConfig):
        with pytest.raises(TypeError):
            not_a_quantity(1.0)


def test_text(driver, fake):
    seen = []
    with fake.on("cuModuleLoad", lambda module, name: seen.append(name.read())):
        for name in (b"a/\xc3\xa9", "a/é", Path("a/é")):
            driver.cuModuleLoad(name)
    assert seen == ["a/é".encode(), "a/é".encode(), f"a{os.sep}é".encode()]
    for name in (b"a\0b", "a\0b"):
        with pytest.raises(ValueError, match="NUL"):
            driver.cuModuleLoad(name)
    with fake.on("cuDeviceGetName", lambda name, size, device: name.write(b"GPU")):
        assert driver.cuDeviceGetName(6, 0)[1] == b"GPU\0\0\0"
    with pytest.raises(ValueError):
        driver.cuDeviceGetName(-1, 0)


def test_identifiers_with_a_zero_byte_come_back_whole(driver, fake):
    with fake.on("cuDeviceGetLuid", lambda luid, mask, device: luid.write(b"ab\0defgh")):
        assert driver.cuDeviceGetLuid(0)[1] == b"ab\0defgh"
    with fake.on("cuDeviceGetUuid", lambda uuid, device: uuid.write(b"\0bcdefgh\0jklmnop")):
        assert driver.cuDeviceGetUuid(0)[1].bytes == b"\0bcdefgh\0jklmnop"


def test_list_queries(driver, fake):
    def nodes(graph, array, count):
        for index in range(min(count[0], 3) if array else 0):
            array[index] = 10 + index
        count[0] = min(count[0], 3) if array else 3

    with fake.on("cuGraphGetNodes", nodes):
        assert driver.cuGraphGetNodes(1) == (0, [], 3)
        assert driver.cuGraphGetNodes(1, 2) == (0, [driver.CUgraphNode(10), driver.CUgraphNode(11)], 2)
    with pytest.raises(ValueError, match="limit"):
        driver.cuGraphGetNodes(1, 2**60)


def test_the_limit_for_an_output(driver, fake):
    with fake.returning("cuDeviceGetName", 1):
        assert driver.cuDeviceGetName(256 << 20, 0) == (1, None)
        with pytest.raises(ValueError, match="256 MiB"):
            driver.cuDeviceGetName((256 << 20) + 1, 0)


def test_what_does_for_a_list(driver, fake):
    nodes, seen = [ADDRESS, ADDRESS + 8], []
    forms = (tuple(nodes), dict.fromkeys(nodes).keys(), range(ADDRESS, ADDRESS + 9, 8), np.array(nodes), deque(nodes))
    with fake.on("cuGraphAddEmptyNode", lambda out, graph, array, count: seen.append(array[:count])):
        for form in forms:
            driver.cuGraphAddEmptyNode(1, form, 2)
        driver.cuGraphAddEmptyNode(1, None, 0), driver.cuGraphAddEmptyNode(1, 0, 0)
    assert seen == [nodes] * len(forms) + [[], []]
    for wrong in (set(nodes), "12", b"12", iter(nodes), DeviceArray(), ADDRESS):
        with pytest.raises(TypeError, match="a list of CUgraphNode"):
            driver.cuGraphAddEmptyNode(1, wrong, 1)


def test_batched_copies(driver, fake):
    seen = []
    attributes = driver.CUmemcpyAttributes(flags=1)
    with fake.on(
        "cuMemcpyBatchAsync",
        lambda d, s, sizes, n, a, at, m, stream: seen.extend([d[:n], s[:n], sizes[:n], a[0].flags, at[:m]]),
    ):
        driver.cuMemcpyBatchAsync(
            [1, driver.CUdeviceptr(2)], (3, DeviceArray()), [5, np.int64(6)], 2, [attributes], [0], 1, 0
        )
    assert seen == [[1, 2], [3, ADDRESS], [5, 6], 1, [0]]


NUMBERS = np.array([7, ADDRESS, 0, 1 << 63], np.uint64)
ARRAYS = {
    "addresses": NUMBERS[:3],
    "the top bit": NUMBERS,
    "signed": NUMBERS[:3].astype(np.int64),
    "narrow": np.array([1, 255], np.uint8),
    "every other": NUMBERS[::2],
    "backwards": NUMBERS[2::-1],
    "repeated": np.broadcast_to(NUMBERS[1], 3),
    "byte-swapped": NUMBERS[:3].astype(">u8"),
    "unaligned": np.frombuffer(b"\0" + NUMBERS[:3].tobytes(), np.uint64, offset=1),
    "whole floats": np.array([1.0, 2.0]),
    "the standard library's": array.array("q", [1, ADDRESS]),
}


@pytest.mark.parametrize("given", ARRAYS.values(), ids=ARRAYS)
def test_an_array_of_numbers_is_its_list(driver, fake, given):
    seen = []
    with fake.on("cuMemcpyBatchAsync", lambda d, s, sizes, n, *rest: seen.extend([d[:n], s[:n], sizes[:n]])):
        driver.cuMemcpyBatchAsync(given, given, given, len(given), None, None, 0, 0)
    assert seen == [given.tolist()] * 3


def test_an_array_of_numbers_is_refused_as_its_list_is(driver):
    for wrong in (
        np.array([1, -1]),
        np.array([1, -1], np.int8),
        np.array([1, 0.5]),
        np.array([[1], [2]]),
        np.array([1]),
    ):
        errors = []
        for sizes in (wrong, wrong.tolist()):
            with pytest.raises((TypeError, ValueError, OverflowError)) as raised:
                driver.cuMemcpyBatchAsync([ADDRESS] * 2, [ADDRESS] * 2, sizes, 2, None, None, 0, 0)
            errors.append(raised.type)
        assert errors[0] is errors[1], wrong


def test_a_result_that_is_kept_never_changes(driver):
    """One that is dropped is used again."""
    kept = []
    for turn in range(60):
        result = driver.cuEventCreate(0)
        if turn % 3 == 0:
            kept.append((result, (0, driver.CUevent(int(result[1])))))
        elif turn % 5 == 0:
            kept.append((result[1], driver.CUevent(int(result[1]))))
        else:
            assert driver.cuEventDestroy(result[1]) == (0,)
        del result
    assert all(result == copy for result, copy in kept)
    assert all(driver.cuEventQuery(each[1] if isinstance(each, tuple) else each) == (0,) for each, _ in kept)


def test_help_reads_like_a_manual(driver):
    text = pydoc.plain(pydoc.render_doc(driver.cuMemAlloc))
    assert all(part in text for part in ("cuMemAlloc(bytesize)", "Parameters", "Returns", "dptr : CUdeviceptr"))
    assert planned("13.1").api.functions[0].doc.partition("\n")[0] in " ".join(driver.cuGetErrorString.__doc__.split())
    for wrapper in planned("13.1").wrappers:
        assert list(inspect.signature(getattr(driver, wrapper.name)).parameters) == [a.name for a in wrapper.arguments]
    assert driver.CUfunc_cache.__doc__ and driver.CUlaunchConfig.__doc__ and driver.CUlaunchConfig.gridDimX.__doc__

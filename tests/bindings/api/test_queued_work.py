"""What a copy checks of an array, and how long it keeps what it was given. tests/gpu has the same on a real GPU."""

import ctypes
import mmap
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from support.streams import NOT_READY, PRIMARY, goes_unaided, is_gone
from support.values import ADDRESS, CPU, DeviceArray, Dlpack, Tabled, with_interface

STREAM, OTHER, GRAPH = ADDRESS + 0x100, ADDRESS + 0x200, ADDRESS + 0x300
NOT_PERMITTED = 800


def by_interface(array):
    described = array.__array_interface__
    return with_interface(**{key: described[key] for key in ("data", "shape", "strides", "typestr")})


def read_only(array):
    array.flags.writeable = False
    return array


WRITES = {
    "a fill": lambda d, a, n: d.cuMemsetD8(a, 1, n),
    "a fill of words": lambda d, a, n: d.cuMemsetD32Async(a, 1, (n + 3) // 4, STREAM),
    "a pitched fill": lambda d, a, n: d.cuMemsetD2D16(a, n - 2, 1, 1, 2),
    "a copy": lambda d, a, n: d.cuMemcpyDtoD(a, ADDRESS, n),
    "a unified copy": lambda d, a, n: d.cuMemcpyAsync(a, ADDRESS, n, STREAM),
    "a struct": lambda d, a, n: d.cuMemcpy2D(d.CUDA_MEMCPY2D(dstDevice=a, dstMemoryType=2, WidthInBytes=n, Height=1)),
    "a node": lambda d, a, n: d.cuGraphAddMemsetNode(GRAPH, None, 0, d.CUDA_MEMSET_NODE_PARAMS(dst=a, elementSize=1, width=n, height=1), 0)[:1],
    "a batch": lambda d, a, n: d.cuMemcpyBatchAsync([ADDRESS, a], [ADDRESS] * 2, [99, n], 2, None, None, 0, STREAM),
}  # fmt: skip


@pytest.mark.parametrize("export", [by_interface, Dlpack, Tabled])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_size_contiguity_and_writability(write, export, driver, gpu):
    for array in (np.zeros(4, "f4"), np.zeros((2, 2), "f4").T, np.zeros((4, 1, 4), "u1")[:, ::5]):
        assert write(driver, export(array), 16) == (0,)
        with pytest.raises(ValueError, match="16"):
            write(driver, export(array), 17)
    for strided in (np.zeros(8, "f4")[::2], np.zeros(4, "f4")[::-1], np.broadcast_to(np.zeros(4, "f4"), (2, 4))):
        with pytest.raises(ValueError, match="not contiguous"):
            write(driver, export(strided), 4)
    with pytest.raises(TypeError, match="read-only"):
        write(driver, export(read_only(np.zeros(4))), 4)


@pytest.mark.parametrize("export", [Dlpack, Tabled])
def test_which_side_an_array_is_on(export, driver, gpu):
    host, device, gpu.pinned = export(read_only(np.arange(4, dtype="u1")), CPU), export(np.zeros(4)), False
    assert driver.cuMemcpyHtoDAsync(device, host, 4, STREAM) == driver.cuStreamSynchronize(STREAM) == (0,)
    assert gpu.arrived == [b"\0\1\2\3"] and driver.cuMemcpy(device, host, 4) == (0,)
    with pytest.raises(TypeError, match=r"'dstHost': it must be in host memory, and this \w+ is on a device"):
        driver.cuMemcpyDtoH(device, ADDRESS, 4)
    with pytest.raises(TypeError, match=r"'srcDevice': this \w+ is in host memory that the GPU cannot read"):
        driver.cuMemcpyDtoD(ADDRESS, host, 4)
    with pytest.raises(TypeError, match="on unsupported DLPack device type 10"):
        driver.cuMemcpyDtoD(ADDRESS, export(np.zeros(4), 10), 4)
    gpu.pinned = True  # or managed: both sides can read it
    assert driver.cuMemcpyDtoH(device, ADDRESS, 4) == driver.cuMemcpyDtoD(ADDRESS, host, 4) == (0,)


def test_an_array_that_only_gives_its_address_may_be_anything(driver):
    odd = by_interface(read_only(np.zeros(8)[::2]))
    assert driver.cuMemFree(odd) == driver.cuMemPrefetchAsync(odd, 999, driver.CUmemLocation(), 0, STREAM) == (0,)


def queue(driver, stream=STREAM, size=16, value=7):
    """A weak reference to a temporary array that has been given to a copy."""
    array = np.full(size, value, "u1")
    assert driver.cuMemcpyHtoDAsync(ADDRESS, array, size, stream) == (0,)
    return weakref.ref(array)


def after_an_event(driver, stream):
    _, event = driver.cuEventCreate(0)
    driver.cuEventRecord(event, stream), driver.cuEventSynchronize(event)


SYNCHRONISATIONS = {
    "the stream": lambda driver, stream: driver.cuStreamSynchronize(stream),
    "the context": lambda driver, stream: driver.cuCtxSynchronize(),
    "an event": after_an_event,
    "the context's end": lambda driver, stream: (
        driver.cuCtxSynchronize(),
        driver.cuCtxDestroy(driver.cuCtxGetCurrent()[1]),
    ),
}


@pytest.mark.parametrize("stream", [STREAM, 0, 2])
@pytest.mark.parametrize("synchronise", SYNCHRONISATIONS.values(), ids=SYNCHRONISATIONS)
def test_a_buffer_lives_until_its_stream_is_past_it(synchronise, stream, driver, gpu):
    references, resizable = [queue(driver, stream, value=number) for number in range(100)], bytearray(b"last")
    driver.cuMemcpyHtoDAsync(ADDRESS, resizable, 4, stream)
    references.append(queue(driver, stream))
    driver.cuStreamSynchronize(OTHER)
    assert all(reference() is not None for reference in references)
    with pytest.raises(BufferError):
        resizable.clear()
    synchronise(driver, stream)
    resizable.clear()
    assert gpu.arrived[:101] == [bytes([number]) * 16 for number in range(100)] + [b"last"] and is_gone(*references)


def test_a_buffer_that_is_copied_again_lives_until_its_last_copy_is_done(driver, gpu):
    array = np.zeros(16, np.uint8)
    reference = weakref.ref(array)
    for stream in [STREAM] * 1500 + [OTHER] * 2:
        driver.cuMemcpyHtoDAsync(ADDRESS, array, 16, stream)
    del array
    driver.cuStreamSynchronize(STREAM)
    assert not is_gone(reference)
    driver.cuStreamSynchronize(OTHER)
    assert is_gone(reference)


def wait_for_a_poll(driver, gpu):
    gpu.run(STREAM)
    queries = gpu.queries
    assert any(gpu.queries > queries or time.sleep(0.01) for _ in range(500))
    time.sleep(0.01)


def replace_the_stream(driver, gpu):
    gpu.run(STREAM)
    gpu._stream_ids.clear()


MEANWHILE = {
    "nothing": lambda driver, gpu: None,
    "the earlier copy ends": lambda driver, gpu: gpu.run(STREAM),
    "a poll sees that": wait_for_a_poll,
    "a synchronisation": lambda driver, gpu: driver.cuStreamSynchronize(STREAM),
    "other work is queued": lambda driver, gpu: (gpu.run(STREAM), driver.cuMemcpyDtoHAsync(bytearray(4), 1, 4, STREAM)),
    "another stream has taken its address": replace_the_stream,
}


@pytest.mark.parametrize("meanwhile", MEANWHILE.values(), ids=MEANWHILE)
def test_what_happens_during_a_repeated_copy_does_not_end_its_keeping(meanwhile, driver, fake, gpu):
    def copy(*arguments):
        meanwhile(driver, gpu)
        gpu.cuMemcpyHtoDAsync(*arguments)

    array = np.zeros(16, np.uint8)
    reference = weakref.ref(array)
    driver.cuMemcpyHtoDAsync(ADDRESS, array, 16, STREAM)
    with fake.on("cuMemcpyHtoDAsync", copy):
        driver.cuMemcpyHtoDAsync(ADDRESS, array, 16, STREAM)
    del array
    time.sleep(0.06)  # three polls
    assert not is_gone(reference)
    gpu.run(STREAM)
    assert goes_unaided(reference) and len(gpu.arrived) == 2


def test_events_are_used_again(driver, gpu):
    for _ in range(50):
        for stream in (STREAM, OTHER):
            queue(driver, stream), driver.cuStreamSynchronize(stream)
    assert 1 <= len(gpu.events) <= 4  # a poll may hold one for each stream


def test_pageable_memory_is_done_with_when_the_call_returns(driver, gpu):
    gpu.pinned, resizable = False, bytearray(4)
    with mmap.mmap(-1, 4096) as mapped:  # it could not be closed under a view
        for _ in range(3):
            driver.cuMemcpyHtoDAsync(ADDRESS, resizable, 4, STREAM)
            driver.cuMemcpyHtoDAsync(ADDRESS, np.frombuffer(mapped, "u1", 16), 16, STREAM)
    resizable.clear()
    assert is_gone(queue(driver), queue(driver, size=1 << 20))
    gpu.last.clear()


@pytest.mark.parametrize("use", ["a copy", "a launch"])
def test_a_gpu_that_reads_pageable_memory_may_do_so_later(use, driver, gpu):
    gpu.pinned, gpu.reads_pageable, array = False, True, np.zeros(16, "u1")
    reference = weakref.ref(array)
    if use == "a copy":
        driver.cuMemcpyHtoDAsync(ADDRESS, array, 16, STREAM)
    else:
        driver.cuLaunchKernel(0, *[1] * 6, 0, STREAM, [array], None)
    del array
    assert not is_gone(reference)
    driver.cuStreamSynchronize(STREAM)
    assert is_gone(reference)


@pytest.mark.parametrize("query", ["cuEventQuery", "cuCtxGetId"])
def test_a_query_that_fails_does_not_mean_done(query, driver, fake, gpu):
    reference, (_, event) = queue(driver), driver.cuEventCreate(0)
    with fake.on(query, lambda *_: NOT_PERMITTED), fake.on("cuEventSynchronize"):  # as within a host function
        driver.cuEventSynchronize(event), time.sleep(0.06)
        assert not is_gone(reference)
    gpu.run()
    assert goes_unaided(reference)


def test_a_synchronisation_lets_go_even_of_what_the_watcher_is_asking_about(driver, fake, gpu):
    is_asking, may_answer, resizable = threading.Event(), threading.Event(), bytearray(4)

    def query(event):
        is_asking.set(), may_answer.wait(30)
        return NOT_READY

    with fake.on("cuEventQuery", query):
        driver.cuMemcpyHtoDAsync(ADDRESS, resizable, 4, STREAM)
        try:
            assert is_asking.wait(30)
            driver.cuStreamSynchronize(STREAM)
            resizable.clear()
        finally:
            may_answer.set()


def test_the_watcher_goes_on_after_an_exception(driver, gpu, monkeypatch):
    class Interrupting(bytearray):
        def __del__(self):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(threading.get_ident()), ctypes.py_object(KeyError)
            )

    problems = []
    monkeypatch.setattr(sys, "unraisablehook", problems.append)
    driver.cuMemcpyHtoDAsync(ADDRESS, Interrupting(4), 4, STREAM), gpu.run()
    assert any(problems or time.sleep(0.01) for _ in range(500))
    reference = queue(driver)
    gpu.run()
    assert goes_unaided(reference)


def test_a_refused_copy_holds_nothing(driver, fake):
    with fake.returning("cuMemcpyHtoDAsync", 1):
        array = np.zeros(4)
        reference = weakref.ref(array)
        driver.cuMemcpyHtoDAsync(ADDRESS, array, 4, STREAM)
    del array
    assert is_gone(reference)


@pytest.mark.parametrize("streams", ["one", "new ones at one address", "new ones"])
def test_nothing_stays_when_another_package_synchronises(streams, driver, fake):
    """With no hooks, so that the copies come as quickly as they really do. Each is done at once."""
    references = []
    with fake.on(
        "cuStreamGetId",
        lambda stream, found: found.__setitem__(0, 1 + len(references) if "address" in streams else stream),
    ):
        for number in range(5000):
            references.append(queue(driver, STREAM + (number * 16 if streams == "new ones" else 0)))
    assert goes_unaided(*references)


def test_what_another_package_has_waited_for_goes_with_no_further_call(driver, gpu):
    passed, busy = [queue(driver, size=size) for size in (16, 16, 1 << 20)], queue(driver, OTHER)
    gpu.run(STREAM)
    assert goes_unaided(*passed) and not is_gone(busy)


def test_many_busy_streams_take_linear_time(driver, gpu):
    references = [queue(driver, STREAM + 16 * number) for number in range(2000)]
    assert gpu.queries < 20 * len(references) and not any(reference() is None for reference in references)
    gpu.run()
    assert goes_unaided(*references)


@pytest.mark.parametrize("is_made_again", [False, True])
def test_the_events_of_a_context_that_another_package_has_ended_are_never_touched(is_made_again, driver, gpu):
    reference = queue(driver, size=1 << 20)
    gpu.context_ids[PRIMARY] = gpu.context_ids[PRIMARY] + 10**6 if is_made_again else None
    assert goes_unaided(reference) and len(gpu.events) == 1
    gpu.last.clear()


def test_a_reset_lets_go_only_of_its_own_contexts_buffers(driver, fake, gpu):
    gpu.context_of_stream[OTHER] = PRIMARY + 0x100
    of_primary, of_other = queue(driver), queue(driver, OTHER)
    gpu.contexts.append(PRIMARY + 0x100)
    with fake.on("cuDevicePrimaryCtxReset", lambda device: gpu.context_ids.__setitem__(PRIMARY, None)):
        driver.cuDevicePrimaryCtxReset(0)
    assert is_gone(of_primary) and not is_gone(of_other)
    del gpu.last[STREAM]


def test_a_green_contexts_stream_on_a_driver_whose_older_query_refuses_it(driver, gpu):
    gpu.green[STREAM] = ADDRESS
    reference = queue(driver)
    driver.cuMemcpyDtoDAsync(ADDRESS, with_interface(stream=1), 4, STREAM)
    assert gpu.waits == [(STREAM, (1, PRIMARY))] and not is_gone(reference)
    gpu.run()
    assert goes_unaided(reference)


def test_a_captured_copy_keeps_even_pageable_memory_for_the_graph_and_its_executables(driver, gpu):
    gpu.pinned, gpu.captured[STREAM] = False, GRAPH
    reference = queue(driver, size=1 << 20)
    _, executable = driver.cuGraphInstantiateWithFlags(GRAPH, 0)
    driver.cuCtxSynchronize(), gpu.destroy(GRAPH)
    assert not is_gone(reference)
    gpu.destroy(executable)
    assert is_gone(reference)


def copy_of(driver, references, field="srcHost"):
    source = np.zeros(4) if field == "srcHost" else DeviceArray()
    references.append(weakref.ref(source))
    return driver.CUDA_MEMCPY3D(**{field: source})


@pytest.mark.parametrize("field", ["srcHost", "srcDevice"])
def test_a_struct_keeps_its_array_and_so_does_the_copy_once_the_struct_has_changed(field, driver, gpu):
    references = []
    parameters = copy_of(driver, references, field)
    assert not is_gone(*references)
    driver.cuMemcpy3DAsync(parameters, STREAM)
    setattr(parameters, field, ADDRESS)
    assert not is_gone(*references)
    driver.cuStreamSynchronize(STREAM)
    assert is_gone(*references)


def test_a_node_keeps_what_it_was_last_given_and_an_executable_what_it_was_made_with(driver, gpu):
    references = []
    _, node = driver.cuGraphAddMemcpyNode(GRAPH, None, 0, copy_of(driver, references), 0)
    _, executable = driver.cuGraphInstantiateWithFlags(GRAPH, 0)
    for _ in range(2):
        driver.cuGraphMemcpyNodeSetParams(node, copy_of(driver, references))
    assert [is_gone(each) for each in references] == [False, True, False]
    gpu.destroy(GRAPH), gpu.destroy(executable)
    assert is_gone(*references)


def test_what_an_executable_is_given_lasts_until_its_launches_are_over(driver, gpu):
    references = []
    for _ in range(2):
        driver.cuGraphExecMemcpyNodeSetParams(GRAPH, ADDRESS, copy_of(driver, references), 0)
    driver.cuGraphLaunch(GRAPH, STREAM), driver.cuGraphExecDestroy(GRAPH)
    assert [is_gone(each) for each in references] == [True, False]
    driver.cuStreamSynchronize(STREAM)
    assert is_gone(*references)


def test_the_data_of_a_c_callback_is_kept(driver, gpu):
    seen, data = [], np.full(4, 9, "u1")
    function, reference = (
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda p: seen.append(ctypes.string_at(p, 4))),
        weakref.ref(data),
    )
    gpu.pinned = False
    driver.cuLaunchHostFunc(STREAM, function, data)
    driver.cuGraphAddHostNode(GRAPH, None, 0, driver.CUDA_HOST_NODE_PARAMS(fn=function, userData=data))
    del data
    driver.cuStreamSynchronize(STREAM)
    assert seen == [b"\t" * 4] and not is_gone(reference)
    gpu.destroy(GRAPH)
    assert is_gone(reference)


def test_a_host_node_that_is_read_back_keeps_its_callback(driver, fake, gpu):
    calls, nodes = [], []

    def give_back(node, parameters):
        parameters[0].fn, parameters[0].userData = nodes[0]

    with fake.on("cuGraphAddHostNode", lambda *values: nodes.append((values[4][0].fn, values[4][0].userData))):
        driver.cuGraphAddHostNode(
            GRAPH, None, 0, driver.CUDA_HOST_NODE_PARAMS(fn=lambda data: calls.append(data), userData="mine")
        )
        with fake.on("cuGraphHostNodeGetParams", give_back):
            _, parameters = driver.cuGraphHostNodeGetParams(ADDRESS)
        gpu.destroy(GRAPH), is_gone()
        driver.cuGraphAddHostNode(OTHER, None, 0, parameters)
    assert parameters.userData == "mine"
    del parameters
    is_gone(), nodes[1][0](nodes[1][1])
    assert calls == ["mine"]

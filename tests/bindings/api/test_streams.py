"""The table in docs/bindings.md, row by row, on a simulated GPU. tests/gpu/test_streams.py has it on a real one."""

import ctypes
import weakref

import numpy as np
import pytest
from support.arrays import SIZE, CupyArray, Forwarding, Immutable, Interfaced, Library, NumbaArray, PinnedTensor, Tensor
from support.streams import INCREMENT, LEGACY, PER_THREAD, PRIMARY, goes_unaided, is_gone
from support.values import ADDRESS, Dlpack, with_interface

HOME, OTHER, SECOND_CONTEXT = ADDRESS + 0x100, ADDRESS + 0x200, PRIMARY + 0x100
DEFAULT = (LEGACY, PRIMARY)
WITH_HOME = pytest.mark.parametrize("cls", [Tensor, CupyArray, Interfaced])
EVERY_KIND = pytest.mark.parametrize("cls", [Tensor, Interfaced, Forwarding, Immutable])


def arguments(target, source):
    return [target, source, ctypes.c_size_t(SIZE)]


def node_of(driver, target, source):
    return driver.CUDA_KERNEL_NODE_PARAMS(func=INCREMENT, kernelParams=arguments(target, source))


def launch(driver, target, source, stream):
    return driver.cuLaunchKernel(INCREMENT, *[1] * 6, 0, stream, arguments(target, source), None)


USES = {
    "a launch": lambda d, a, s: d.cuLaunchKernel(0, *[1] * 6, 0, s, [a, a], None),
    "a typed launch": lambda d, a, s: d.cuLaunchKernelEx(d.CUlaunchConfig(hStream=s), 0, ((a,), (ctypes.c_void_p,)), None),
    "a copy": lambda d, a, s: d.cuMemcpyDtoDAsync(ADDRESS, a, 4, s),
    "a fill": lambda d, a, s: d.cuMemsetD8Async(a, 0, 4, s),
    "a struct": lambda d, a, s: d.cuMemcpy2DAsync(d.CUDA_MEMCPY2D(srcDevice=a, srcMemoryType=2), s),
    "a batch": lambda d, a, s: d.cuMemcpy3DBatchAsync(1, [batch_of(d, a)], 0, s),
    "a word": lambda d, a, s: d.cuStreamWriteValue32(s, a, 0, 0),
}  # fmt: skip


def batch_of(driver, array):
    operation = driver.CUDA_MEMCPY3D_BATCH_OP()
    operation.src.op.ptr.ptr = array
    return operation


@WITH_HOME
@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize(
    ("stream", "waits", "is_kept"),
    [(HOME, [], False), (0, [(DEFAULT, HOME), (HOME, DEFAULT)], False), (OTHER, [(OTHER, HOME)], True)],
    ids=["home", "default", "another"],
)
def test_each_row(cls, use, stream, waits, is_kept, driver, gpu):
    array = Library(gpu, cls, HOME).full(1)
    reference = weakref.ref(array.storage)
    assert use(driver, array, stream) == (0,)
    del array
    assert gpu.waits == waits and is_gone(reference) != is_kept
    gpu.run()
    assert goes_unaided(reference)


@WITH_HOME
@pytest.mark.parametrize(("home", "stream"), [(LEGACY, OTHER), (OTHER, 0), (LEGACY, PER_THREAD), (PER_THREAD, LEGACY)])
def test_no_wait_is_added_where_cuda_has_one(cls, home, stream, driver, gpu):
    gpu.blocking.add(OTHER)
    USES["a launch"](driver, Library(gpu, cls, home).full(1), stream)
    assert gpu.waits == []


@WITH_HOME
@pytest.mark.parametrize("stream", [0, OTHER])
def test_a_default_stream_is_that_of_the_arrays_context(cls, stream, driver, gpu):
    array = Library(gpu, cls, LEGACY).full(1)
    gpu.contexts.append(SECOND_CONTEXT), gpu.blocking.add(OTHER)
    gpu.context_of_stream[OTHER], theirs = SECOND_CONTEXT, (LEGACY, SECOND_CONTEXT)
    USES["a launch"](driver, array, stream)
    assert gpu.waits == ([(OTHER, DEFAULT)] if stream else [(theirs, DEFAULT), (DEFAULT, theirs)])
    assert gpu.contexts == [PRIMARY, SECOND_CONTEXT]


@WITH_HOME
def test_a_struct_asks_for_the_home_stream_when_it_is_used(cls, driver, gpu):
    library = Library(gpu, cls, OTHER)
    copy = driver.CUDA_MEMCPY2D(srcDevice=library.full(1), srcMemoryType=2)
    library.stream = HOME
    driver.cuMemcpy2DAsync(copy, OTHER)
    assert gpu.waits == [(OTHER, HOME)]


@pytest.mark.parametrize("cls", [Forwarding, Immutable])
@pytest.mark.parametrize(("stream", "asked_for"), [(OTHER, [OTHER]), (0, [LEGACY]), (PER_THREAD, [PER_THREAD, None])])
def test_an_array_with_no_home_is_told_the_stream_and_kept(cls, stream, asked_for, driver, gpu):
    array, target, gpu.moves_bytes = Library(gpu, cls, HOME).full(7), np.zeros(SIZE, "u1"), True
    reference = weakref.ref(array)
    driver.cuMemcpyDtoDAsync(target.ctypes.data, array, SIZE, stream)
    assert array.asked_for == asked_for
    del array
    assert not is_gone(reference)
    driver.cuStreamSynchronize(stream)
    assert is_gone(reference) and set(target) == {7}


def test_numba_names_no_stream_for_its_default_one(driver, gpu):
    plain, numbas = with_interface(stream=None), Library(gpu, NumbaArray, LEGACY).full(0)
    USES["a copy"](driver, plain, OTHER), USES["a copy"](driver, numbas, OTHER)
    assert gpu.waits == [(OTHER, DEFAULT)]


@pytest.mark.parametrize("use", ["a launch", "a copy", "a struct"])
def test_the_storage_is_kept_and_not_only_the_tensor(use, driver, gpu):
    library = Library(gpu, Tensor, HOME)
    tensor = library.full(1)
    reference = weakref.ref(tensor.storage)
    USES[use](driver, tensor, OTHER)
    tensor.storage = library.full(2).storage
    assert not is_gone(reference)


def test_two_arrays_of_one_shape_must_be_in_one_order(driver, gpu):
    rows, columns = np.zeros((2, 3), "f4"), np.zeros((3, 2), "f4").T
    copies = [
        lambda a, b: driver.cuMemcpyDtoH(a, Dlpack(b), 24),
        lambda a, b: driver.cuMemcpyBatchAsync([ADDRESS, Dlpack(a)], [Dlpack(a.T), Dlpack(b)], [0, 24], 2, None, None, 0, 0),
        lambda a, b: driver.cuGraphAddMemcpyNode(ADDRESS, None, 0, driver.CUDA_MEMCPY3D(dstHost=a, srcDevice=Dlpack(b)), 0),
    ]  # fmt: skip
    for copy in copies:
        for a, b in ((rows, columns), (columns, rows)):
            with pytest.raises(ValueError, match="row order"):
                copy(a, b)
        for a, b in ((rows, rows), (columns, columns), (rows.ravel(), columns), (rows, columns.T)):
            assert copy(a, b)[0] == 0
    assert driver.cuLaunchKernel(0, *[1] * 6, 0, 0, [Dlpack(rows), Dlpack(columns)], None) == (0,)


@EVERY_KIND
@pytest.mark.parametrize("home", [HOME, OTHER, LEGACY])
def test_a_capture_through_the_bindings_keeps_its_arrays_and_its_launch_waits(cls, home, driver, gpu):
    library, target, gpu.moves_bytes = Library(gpu, cls, home), np.zeros(SIZE, "u1"), True
    source = library.full(7)
    reference = weakref.ref(source.storage)
    driver.cuStreamBeginCapture(OTHER, 0)
    launch(driver, driver.CUdeviceptr(target.ctypes.data), source, OTHER)
    _, graph = driver.cuStreamEndCapture(OTHER)
    _, copy = driver.cuGraphClone(graph)
    _, executable = driver.cuGraphInstantiate(copy, 0)
    del source
    driver.cuGraphDestroy(graph), driver.cuGraphDestroy(copy), is_gone(), library.full(99)
    driver.cuGraphLaunch(executable, OTHER + 0x100), driver.cuGraphExecDestroy(executable)
    driver.cuStreamSynchronize(OTHER + 0x100)
    assert set(target) == {8} and is_gone(reference)


@WITH_HOME
@pytest.mark.parametrize("use", ["a launch", "a copy"])
def test_a_capture_of_the_arrays_own_library_keeps_nothing(cls, use, driver, gpu):
    array = Library(gpu, cls, HOME).full(1)
    reference, gpu.captured[HOME] = weakref.ref(array.storage), ADDRESS
    USES[use](driver, array, HOME)
    del array
    assert is_gone(reference)


@WITH_HOME
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_default_stream_is_refused_while_the_home_stream_is_captured(cls, use, driver, gpu):
    array, gpu.captured[HOME] = Library(gpu, cls, HOME).full(1), ADDRESS
    for stream in (0, LEGACY, PER_THREAD):
        with pytest.raises(ValueError, match=r"missing from the graph.* cudabind\.stream_of\(array\)"):
            use(driver, array, stream)
    assert gpu.last.keys() == {HOME} and use(driver, array, OTHER) == (0,) and not gpu.waits


def test_at_home_the_driver_is_asked_nothing_even_after_another_package_has_ended_our_capture(driver, fake, gpu):
    for stream in (HOME, OTHER):  # earlier tests may have left one
        driver.cuStreamBeginCapture(stream, 0), driver.cuStreamEndCapture(stream)
    array = Library(gpu, Tensor, HOME).full(1)
    driver.cuStreamBeginCapture(HOME, 0), gpu.cuStreamEndCapture(HOME, [None])
    USES["a launch"](driver, array, HOME)
    fake.calls.clear()
    USES["a launch"](driver, array, HOME)
    assert [call.name for call in fake.calls] == ["cuLaunchKernel"]


def test_a_capture_of_ours_that_another_package_has_ended_is_forgotten(driver, gpu):
    driver.cuStreamBeginCapture(HOME, 0)
    gpu.cuStreamEndCapture(HOME, [None]), gpu.cuStreamBeginCapture(HOME, 0)
    array = Library(gpu, Tensor, HOME).full(1)
    reference = weakref.ref(array.storage)
    USES["a launch"](driver, array, HOME)
    del array
    assert is_gone(reference)


@WITH_HOME
@pytest.mark.parametrize(("home", "stream"), [(LEGACY, 0), (HOME, 0), (LEGACY, OTHER), (HOME, OTHER)])
def test_a_thread_with_no_context_gets_the_same_waits_and_never_blocks(cls, home, stream, driver, gpu):
    array = Library(gpu, cls, home).full(1)
    USES["a fill"](driver, array, stream)
    expected, gpu.waits = gpu.waits, []
    with gpu.with_no_context():
        USES["a fill"](driver, array, stream)
    assert gpu.waits == expected and gpu.synchronisations == 0


@pytest.mark.parametrize("stream", [HOME, OTHER])
def test_a_page_locked_tensor_has_a_home_and_is_kept_even_there(stream, driver, gpu):
    tensor = Library(gpu, PinnedTensor, HOME).full(7)
    reference = weakref.ref(tensor.storage)
    driver.cuMemcpyHtoDAsync(ADDRESS, tensor, SIZE, stream)
    del tensor
    assert not is_gone(reference)
    driver.cuStreamSynchronize(stream)
    assert gpu.arrived == [b"\7" * SIZE] and is_gone(reference)


def test_a_pageable_tensor_has_no_home(driver, gpu):
    gpu.pinned = False
    driver.cuMemcpyHtoDAsync(ADDRESS, Library(gpu, PinnedTensor, HOME).full(7), SIZE, OTHER)
    assert not gpu.waits


@pytest.mark.parametrize("cls", [Tensor, PinnedTensor, CupyArray, NumbaArray, Interfaced])
def test_stream_of_gives_the_home_stream_and_asks_nothing_of_it(cls, driver, gpu):
    from cudabind import stream_of

    library = Library(gpu, cls, HOME)
    array = library.full(1)
    for library.stream, expected in ((HOME, HOME), (LEGACY, 0), (OTHER, OTHER), (HOME, HOME)):
        assert stream_of(array) == driver.CUstream(expected)
    assert gpu.last.keys() == {HOME} and not gpu.events


def test_stream_of_refuses_what_has_no_home(driver, gpu):
    from cudabind import stream_of

    gpu.pinned, library = False, Library(gpu, Immutable, HOME)
    for value in (np.zeros(4), library.full(1), PinnedTensor(library), with_interface(), None, ADDRESS):
        with pytest.raises(TypeError, match=r"stream_of\(\): this \w+ has no home stream"):
            stream_of(value)


def graph_with_a_node(driver, library):
    arrays, (_, graph) = [library.full(1), library.full(2)], driver.cuGraphCreate(0)
    _, node = driver.cuGraphAddKernelNode(graph, None, 0, node_of(driver, *arrays))
    return graph, node, [weakref.ref(array.storage) for array in arrays]


@pytest.mark.parametrize("found", ["as an int", "as a dependency", "by the driver"])
def test_a_node_keeps_only_its_last_arrays_however_it_was_found(found, driver, fake, gpu):
    library = Library(gpu, Interfaced, HOME)
    graph, node, references = graph_with_a_node(driver, library)
    if found != "as an int":  # another package has added it
        gpu.graphs[int(graph)].nodes[other := int(node) + 8] = int
        references, gpu.tells_graphs = [], found == "by the driver"
        with fake.on("cuGraphNodeGetDependencies", lambda node, nodes, *_: nodes.__setitem__(0, other)):
            node = other if gpu.tells_graphs else driver.cuGraphNodeGetDependencies(node, 1)[1][0]
    for _ in range(30):
        array = library.full(3)
        references.append(weakref.ref(array.storage))
        driver.cuGraphKernelNodeSetParams(int(node), node_of(driver, array, array))
    del array
    assert is_gone(*references[:-1]) and not is_gone(references[-1])
    gpu.destroy(graph)
    assert is_gone(*references)


@pytest.mark.parametrize("tells_graphs", [False, True])
def test_a_node_from_a_long_listing_keeps_its_array_until_it_is_destroyed(tells_graphs, driver, fake, gpu):
    library, (_, graph), gpu.tells_graphs = Library(gpu, Interfaced, HOME), driver.cuGraphCreate(0), tells_graphs
    others = [ADDRESS + 8 * index for index in range(20)]  # another package has added them
    gpu.graphs[int(graph)].nodes.update(dict.fromkeys(others, int))
    with fake.on("cuGraphGetNodes", lambda graph, nodes, count: nodes.write(np.array(others).tobytes())):
        node = driver.cuGraphGetNodes(graph, len(others))[1][-1]
    array = library.full(3)
    reference = weakref.ref(array.storage)
    driver.cuGraphKernelNodeSetParams(node, node_of(driver, array, array))
    del array
    assert not is_gone(reference)
    driver.cuGraphDestroyNode(node)
    assert is_gone(reference)


def test_parameters_that_are_read_back_and_changed_keep_their_arrays(driver, fake, gpu):
    graph, node, references = graph_with_a_node(driver, Library(gpu, Tensor, HOME))
    for _ in range(3):
        _, parameters = driver.cuGraphKernelNodeGetParams(node)
        parameters.gridDimX = 2
        driver.cuGraphKernelNodeSetParams(node, parameters)
    source, target = np.zeros(64, "u1"), np.zeros(64, "u1")
    _, node = driver.cuGraphAddMemcpyNode(graph, None, 0, driver.CUDA_MEMCPY3D(srcHost=source, dstHost=target), 0)
    driver.cuGraphMemcpyNodeSetParams(node, driver.CUDA_MEMCPY3D(srcHost=source.ctypes.data + 8, dstHost=ADDRESS))
    still_used, replaced = weakref.ref(source), weakref.ref(target)
    del source, target
    assert is_gone(replaced) and not any(is_gone(each) for each in (*references, still_used))
    driver.cuGraphDestroyNode(node)
    assert is_gone(still_used) and not is_gone(references[0])


def test_a_launch_waits_for_the_arrays_of_child_graphs_and_conditional_bodies(driver, fake, gpu):
    library, (_, outer), bodies = Library(gpu, Interfaced, HOME), driver.cuGraphCreate(0), (ctypes.c_void_p * 1)(OTHER)
    driver.cuGraphAddChildGraphNode(outer, None, 0, graph_with_a_node(driver, library)[0])
    conditional = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    conditional.conditional.size = 1
    with fake.on(
        "cuGraphAddNode", lambda *values: setattr(values[-1][0].conditional, "phGraph_out", ctypes.addressof(bodies))
    ):
        driver.cuGraphAddNode(outer, None, None, 0, conditional)
    array = Library(gpu, Interfaced, HOME + 8).full(1)
    driver.cuGraphAddKernelNode(conditional.conditional.phGraph_out[0], None, 0, node_of(driver, array, array))
    driver.cuGraphLaunch(driver.cuGraphInstantiate(outer, 0)[1], OTHER)
    assert sorted(gpu.waits) == [(OTHER, HOME), (OTHER, HOME + 8)]


def test_none_is_a_null_pointer_and_a_structured_array_of_no_axes_a_struct(driver, fake):
    seen, struct = [], np.array((1, 2.0), [("n", "i8"), ("x", "f8")])
    fake.describe_kernel(ADDRESS + 0x900, "k", [8, 16])
    with fake.on("cuLaunchKernel", lambda *values: seen.extend((values[9][0].read(8), values[9][1].read(16)))):
        driver.cuLaunchKernel(ADDRESS + 0x900, *[1] * 6, 0, 0, [None, struct], None)
    assert seen == [bytes(8), struct.tobytes()]

"""What cuBLAS's wrappers check, give and keep. Its extents are in test_blas_extents.py."""

import copy
import ctypes
import enum
import itertools
import json
import mmap
import pickle
import random
import weakref
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from support.fake import load_fake
from support.math_libraries import OnDevice, module, on_device, page_locked_memory
from support.own import report_of
from support.streams import LEGACY, PRIMARY, goes_unaided, is_gone, simulated
from support.values import ADDRESS, Tabled

N, T = 0, 1
R_32F, R_64F, R_16F, C_32F, R_32I, R_16BF = 0, 1, 2, 4, 10, 14
MINE, HOME = ADDRESS + 0x1000, ADDRESS + 0x2000  # streams
DEVICE_MEMORY = 2


@pytest.fixture(scope="module")
def cublas():
    return module("cublas")


@pytest.fixture
def library(cublas):
    """The fake, which remembers each handle's stream and pointer mode."""
    fake, settings = load_fake(library="cublas"), {}
    with ExitStack() as stack:
        for name in ("Stream", "PointerMode"):
            stack.enter_context(fake.on(f"cublasSet{name}", lambda h, value, n=name: settings.update({(h, n): int(value)})))  # fmt: skip
            stack.enter_context(fake.on(f"cublasGet{name}", lambda h, out, n=name: out.__setitem__(0, settings.get((h, n), 0))))  # fmt: skip
        yield fake


@pytest.fixture
def handle(cublas, library):
    return cublas.create()


@pytest.fixture
def gpu(fake):
    with simulated(fake) as simulation:
        simulation.pinned = False
        yield simulation


def read_only(array):
    array.flags.writeable = False
    return OnDevice(array)


def scalar_seen(library, name, position, size, call):
    seen = []
    with library.on(name, lambda *values: seen.append((int(values[position]), values[position].read(size)))):
        call()
    return seen[0]


def test_every_pointer_has_a_role_or_a_reason(cublas):
    report = report_of(cublas)
    assert "no rule is sure" not in report and "does not fit" not in report


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": on_device((8, 8), "f8")}, TypeError, "'a'.* must hold float32, and this OnDevice holds float64"),
        ({"b": on_device((2, 2))}, ValueError, "'b'.* has 4 elements, but needs 64 for transb=0, m=8, n=8, k=8, ldb=8"),
        ({"a": np.zeros((8, 8), "f4")}, TypeError, "'a'.* host memory that the GPU cannot read"),
        ({"c": read_only(np.zeros((8, 8), "f4"))}, TypeError, "'c'.* read-only"),
        ({"c": None}, ValueError, "'c'.* no memory at address 0"),
        ({"a": None}, ValueError, "'a'.* no memory at address 0"),
        ({"alpha": 1}, ValueError, r"'alpha'.* for the number, write 1\.0"),
        ({"beta": 0}, ValueError, r"'beta'.* for the number, write 0\.0"),
        ({"alpha": 100_000}, ValueError, r"write 100000\.0"),
        ({"alpha": -1}, ValueError, r"write -1\.0"),
        ({"alpha": True}, ValueError, r"write 1\.0"),
        ({"alpha": 1j}, TypeError, "expected a real number"),
        ({"alpha": 1e60}, OverflowError, "out of range for float32"),
        ({"alpha": np.ones(1)}, TypeError, "must hold float32"),
        ({"alpha": on_device(1)}, TypeError, "must be in host memory, as the pointer mode is HOST"),
        ({"alpha": "1"}, TypeError, "'alpha'"),
        ({"m": 2**31}, OverflowError, "'m'"),
    ],
)
def test_a_mistake_never_reaches_the_library(cublas, library, handle, change, error, message):
    a, b, c = (on_device((8, 8)) for _ in range(3))
    right = dict(transa=N, transb=N, m=8, n=8, k=8, alpha=1.0, a=a, lda=8, b=b, ldb=8, beta=0.0, c=c, ldc=8)  # noqa: C408
    with library.on("cublasSgemm") as calls:
        with pytest.raises(error, match=message):
            cublas.sgemm(handle, **right | change)
        assert "cublasSgemm" not in [each.name for each in calls]
        cublas.sgemm(handle, **right)
        assert calls[-1].arguments["C"] == c.address


def test_sizes_past_32_bits(cublas, handle):
    huge = OnDevice(np.zeros(1, "f4"))
    huge.__cuda_array_interface__["shape"] = (2**33,)
    cublas.sscal_64(handle, 2**33, 2.0, huge, 1)
    cublas.sscal(handle, 2**31 - 1, 2.0, huge, 4)
    with pytest.raises(ValueError, match=f"needs {5 * (2**31 - 2) + 1}"):
        cublas.sscal(handle, 2**31 - 1, 2.0, huge, 5)
    with pytest.raises(ValueError, match="overflows"):
        cublas.sscal_64(handle, 2**62, 2.0, huge, 2**62)


def test_an_array_may_be_null_only_if_it_is_empty_or_the_library_is_known_to_pass_it_over(cublas, library, handle):
    a, c = on_device((2, 4, 8)), on_device((8, 8))
    with library.on("cublasSgemm"), library.on("cublasSgeam") as calls:
        cublas.sgemm(handle, N, N, 8, 8, 0, 1.0, None, 8, None, 1, 2.0, c, 8)
        cublas.sgemm(handle, N, N, 0, 8, 8, 1.0, None, 1, None, 8, 2.0, on_device(0), 1)
        cublas.sgeam(handle, T, N, 8, 8, 1.0, a, 8, 0.0, None, 8, c, 8)
        assert sum("gem" in each.name or "geam" in each.name for each in calls) == 3
    with pytest.raises(ValueError, match="'a': there is no memory"):
        cublas.ssyrk(handle, 0, N, 8, 8, 0.0, None, 8, 2.0, c, 8)
    one = np.ones(1, "f4")
    for beta in (1.0, one, one.ctypes.data):
        with pytest.raises(ValueError, match="'b': there is no memory"):
            cublas.sgeam(handle, T, N, 8, 8, 1.0, a, 8, beta, None, 8, c, 8)


@pytest.mark.parametrize("kind", [OnDevice, Tabled])
def test_a_view_with_its_own_strides_passes_just_if_it_has_every_element_that_is_used(cublas, handle, kind):
    """numpy's indexing says which elements a view has."""
    whole = np.arange(3 * 6 * 5, dtype="f4").reshape(3, 6, 5)
    views = [whole[0, 1:4, 1:4], whole[0, ::2], whole[0, :, ::2], whole[:, 1], whole[0, :4, :3].T, whole[:2, :3, :4], whole[0, :, 2]]  # fmt: skip
    x, y, outcomes = on_device(1000), on_device(1000), set()
    for view, m, n, ld, count, stride in itertools.product(
        views, (1, 3, 4), (1, 3, 4), (5, 6, 10, 30), (1, 2), (15, 30)
    ):
        used = {view.flat[0] + b * stride + j * ld + i for b in range(count) for j in range(n) for i in range(m)}
        try:
            cublas.sgemv_strided_batched(handle, N, m, n, 1.0, kind(view), ld, stride, x, 1, 9, 0.0, y, 1, 9, count)  # fmt: skip
        except ValueError:
            has_passed = False
        else:
            has_passed = True
        outcomes.add(has_passed)
        is_own_layout = {4 * ld, 4 * stride if count > 1 else 4 * ld} <= set(view.strides)
        if has_passed or is_own_layout:
            assert has_passed == (used <= set(view.flat)), (view.shape, view.strides, m, n, ld, count, stride)
    assert outcomes == {True, False}


def test_a_host_view_can_be_copied(cublas, library, handle):
    host, device = np.zeros((6, 5), "f4"), on_device(12)
    with library.on("cublasGetMatrix") as calls:
        cublas.get_matrix(3, 4, 4, device, 3, host[1:5, 1:4], 5)
    assert calls[-1].arguments["B"] == host[1:, 1:].ctypes.data
    with pytest.raises(ValueError, match="would reach outside it"):
        cublas.get_matrix(4, 3, 4, device, 4, host[1:5, 1:4], 5)


@pytest.mark.parametrize(
    ("data_type", "dtype", "compute_type", "scale"),
    [
        (R_16F, "f2", "COMPUTE_16F", np.float16(0.3)),
        (R_16F, "f2", "COMPUTE_32F", np.float32(0.3)),
        (R_16BF, ml_dtypes.bfloat16, "COMPUTE_32F", np.float32(0.3)),
        (R_64F, "f8", "COMPUTE_64F", np.float64(0.3)),
        (C_32F, "c8", "COMPUTE_32F_FAST_TF32", np.complex64(0.3 - 2j)),
        (R_32I, "i4", "COMPUTE_32I", np.int32(-3)),
    ],
)
def test_enums_choose_the_types_of_arrays_and_scalars(cublas, library, handle, data_type, dtype, compute_type, scale):
    def call(array, alpha):
        compute = cublas.ComputeType[compute_type]
        cublas.gemm_ex(handle, N, N, 2, 2, 2, alpha, array, data_type, 2, array, data_type, 2, 0.0, on_device(4, dtype), data_type, 2, compute, -1)  # fmt: skip

    number = 0.3 - 2j if dtype == "c8" else -3.0 if dtype == "i4" else 0.3
    for alpha in (number, scale, np.array([scale])):
        address, seen = scalar_seen(library, "cublasGemmEx", 6, scale.nbytes, lambda: call(on_device(4, dtype), alpha))  # noqa: B023
        assert seen == scale.tobytes() and address % scale.nbytes == 0
    with pytest.raises(TypeError, match=f"must hold .* atype={data_type}.* holds float32"):
        call(on_device(4), number)
    with pytest.raises(ValueError, match="has 3 elements, but needs 4"):
        call(on_device(3, dtype), number)


def test_another_packages_enum_will_do(cublas, handle):
    theirs, x = enum.IntEnum("CudaDataType", {"CUDA_R_32F": R_32F}).CUDA_R_32F, on_device(4)
    cublas.scal_ex(handle, 4, 2.0, theirs, x, theirs, 1, theirs)
    with pytest.raises(TypeError, match="Operation"):
        cublas.sgemv(handle, cublas.FillMode.UPPER, 2, 2, 1.0, x, 2, x, 1, 0.0, x, 1)


def test_a_complex_scalar_is_aligned(cublas, library, handle):
    memory = np.zeros(5, "f8")
    misaligned = memory[1:3] if memory.ctypes.data % 16 == 0 else memory[:2]
    misaligned[:] = 2, 3
    for alpha in (2 + 3j, misaligned.view("c16"), misaligned.ctypes.data):
        address, seen = scalar_seen(library, "cublasZscal", 2, 16, lambda: cublas.zscal(handle, 1, alpha, on_device(1, "c16"), 1))  # noqa: B023 # fmt: skip
        assert address % 16 == 0 and seen == misaligned.tobytes()


def test_scalars_follow_the_pointer_mode(cublas, library, handle):
    x, alpha = on_device(4), on_device(1)
    cublas.set_pointer_mode(handle, cublas.PointerMode.DEVICE)
    assert scalar_seen(library, "cublasSscal", 2, 4, lambda: cublas.sscal(handle, 4, alpha, x, 1))[0] == alpha.address
    on_host = np.ones(1, "f4")
    for wrong in (2.0, on_host, on_host.ctypes.data):
        with pytest.raises(TypeError, match="must be in device memory, as the pointer mode is DEVICE"):
            cublas.sscal(handle, 4, wrong, x, 1)
    with pytest.raises(TypeError, match=r"'result'.* cannot be left out"):
        cublas.sdot(handle, 4, x, 1, x, 1)
    assert cublas.sdot(handle, 4, x, 1, x, 1, alpha) is None
    cublas.sscal(cublas.create(), 4, 2.0, x, 1)


def test_a_devices_address_is_refused_for_a_host_scalar(cublas, fake, handle):
    with (
        fake.on(
            "cuPointerGetAttributes", lambda _, __, answers, ___: answers[0].cast("int").__setitem__(0, DEVICE_MEMORY)
        ),
        pytest.raises(TypeError, match="pointer mode is HOST, and this address is on a device"),
    ):
        cublas.sscal(handle, 4, ADDRESS, ADDRESS, 1)


def test_an_address_with_no_memory_is_refused(cublas, handle):
    page = mmap.mmap(-1, 1 << 20)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    page.close()
    with pytest.raises(ValueError, match=f"no memory at address {address}"):
        cublas.sscal(handle, 4, address, ADDRESS, 1)


@pytest.mark.parametrize(
    ("name", "c_name", "dtype", "value"),
    [
        ("snrm2", "cublasSnrm2", "f4", np.float32(0.1)),
        ("dzasum", "cublasDzasum", "c16", np.float64(0.1)),
        ("icamax", "cublasIcamax", "c8", np.int32(3)),
        ("isamin_64", "cublasIsamin_64", "f4", np.int64(2**40)),
    ],
)
def test_a_host_result_may_be_left_out(cublas, library, handle, name, c_name, dtype, value):
    function, x, given = getattr(cublas, name), on_device(4, dtype), np.zeros(1, value.dtype)
    with library.on(c_name, lambda *values: values[-1].write(value.tobytes())):
        result = function(handle, 4, x, 1)
        assert result == value.item() and type(result) is type(value.item())
        assert function(handle, 4, x, 1, given) is None and given[0] == value


def test_a_result_in_the_middle_may_be_none(cublas, library, handle):
    x = on_device(4, "f2")
    with library.on("cublasNrm2Ex", lambda *values: values[5].write(np.float16(-1.5e-6).tobytes())):
        assert cublas.nrm2_ex(handle, 4, x, R_16F, 1, None, R_16F, R_32F) == float(np.float16(-1.5e-6))


@pytest.fixture
def page_locked():
    with page_locked_memory():
        yield


def test_a_list_of_arrays_will_do_for_a_batch(cublas, library, handle, page_locked):
    a, b = [on_device(9) for _ in range(3)], [on_device(6), on_device(6).address, on_device((2, 3))]

    def call(a=a, b=b, count=3):
        cublas.strsm_batched(handle, 0, 0, N, 0, 3, 2, 1.0, a, 3, b, 3, count)

    seen = []
    with library.on("cublasStrsmBatched", lambda *values: seen.append(values[10][:3])):
        call()
    assert seen == [[b[0].address, b[1], b[2].address]]
    call(a=on_device(3, "i8"), b=ADDRESS)
    for change, error, message in [
        ({"count": 4}, ValueError, "'a'.* has 3 elements, but needs 4 for batch_count=4"),
        ({"a": [*a[:2], on_device(8)]}, ValueError, "element 2 has 8 elements, but needs 9"),
        ({"b": [on_device(6, "f8"), *b[1:]]}, TypeError, "element 0 must hold float32"),
        ({"b": [*b[:2], read_only(np.zeros(6, "f4"))]}, TypeError, "element 2 is written to"),
        ({"b": [*b[:2], None]}, ValueError, "element 2.* no memory at address 0"),
        ({"a": on_device(27)}, TypeError, "has no second axis, and holds float32"),
        ({"a": None}, ValueError, "no memory at address 0"),
    ]:
        with pytest.raises(error, match=message):
            call(**change)


@pytest.mark.parametrize("name", ["sgemm_grouped_batched", "sgemm_grouped_batched_64"])
def test_each_array_of_a_grouped_product_is_held_against_its_group(cublas, handle, page_locked, name):
    m, n, k, counts = [2, 9, 5], [3, 9, 1], [4, 9, 2], [2, 0, 1]
    sizes = [[8, 8, 10], [12, 12, 2], [6, 6, 5]]

    def call(sizes):
        a, b, c = ([on_device(size) for size in each] for each in sizes)
        getattr(cublas, name)(handle, [N] * 3, [N] * 3, m, n, k, [1.0] * 3, a, m, b, k, [0.0] * 3, c, m, 3, counts)

    call(sizes)
    for matrix, position in itertools.product(range(3), range(3)):
        fewer = np.array(sizes)
        fewer[matrix, position] -= 1
        with pytest.raises(ValueError, match=f"element {position} has .* but needs {sizes[matrix][position]}"):
            call(fewer)


def test_the_call_waits_on_its_handles_stream_and_keeps_its_arrays(cublas, gpu, handle):
    x = on_device(4, stream=HOME)
    cublas.sscal(handle, 4, 2.0, x, 1)
    assert gpu.waits == [((LEGACY, PRIMARY), HOME), (HOME, (LEGACY, PRIMARY))]
    cublas.set_stream(handle, HOME)
    gpu.waits.clear()
    cublas.sscal(handle, 4, 2.0, x, 1)
    assert not gpu.waits

    cublas.set_stream(handle, MINE)
    cublas.sscal(handle, 4, 2.0, x, 1)
    kept = weakref.ref(x)
    del x
    assert gpu.waits == [(MINE, HOME)] and not is_gone(kept)
    gpu.run(MINE)
    assert goes_unaided(kept)


def test_a_host_scalar_is_not_kept(cublas, gpu, handle):
    gpu.pinned, alpha = False, np.ones(1, "f4")
    cublas.set_stream(handle, MINE)
    cublas.sscal(handle, 4, alpha, ADDRESS, 1)
    kept = weakref.ref(alpha)
    del alpha
    assert is_gone(kept)


def test_a_workspace_lasts_as_long_as_its_handle_or_its_work(cublas, gpu, handle):
    first, second = on_device(256, "u1", HOME), on_device(256, "u1", HOME)
    with pytest.raises(ValueError, match="has 256 bytes, but needs 257"):
        cublas.set_workspace(handle, first, 257)
    cublas.set_stream(handle, MINE)
    cublas.set_workspace(handle, first, 256)
    cublas.sscal(handle, 4, 2.0, ADDRESS, 1)
    cublas.set_workspace(handle, second, 256)
    kept = [weakref.ref(first), weakref.ref(second)]
    del first, second
    assert gpu.waits == [(MINE, HOME)] and not is_gone(kept[0])
    gpu.run(MINE)
    assert goes_unaided(kept[0]) and not is_gone(kept[1])
    cublas.destroy(handle)
    assert is_gone(kept[1])


@pytest.mark.parametrize("home", [HOME, MINE])
def test_a_graph_keeps_the_workspace_that_it_was_captured_with(cublas, gpu, handle, home):
    workspace = on_device(256, "u1", home)
    cublas.set_stream(handle, MINE)
    cublas.set_workspace(handle, workspace, 256)
    gpu.cuStreamBeginCapture(MINE, 0)
    graph = gpu.captured[MINE]
    cublas.sscal(handle, 4, 2.0, ADDRESS, 1)
    gpu.captured.clear()
    cublas.destroy(handle)
    kept = weakref.ref(workspace)
    del workspace
    assert not is_gone(kept)
    gpu.destroy(graph)
    assert goes_unaided(kept)


def test_a_new_handle_is_refused_while_its_arrays_stream_is_captured(cublas, gpu, handle):
    x, gpu.captured[HOME] = on_device(4, stream=HOME), ADDRESS
    with pytest.raises(ValueError, match="stream_of"):
        cublas.sscal(handle, 4, 2.0, x, 1)
    cublas.set_stream(handle, HOME)
    cublas.sscal(handle, 4, 2.0, x, 1)


def test_pageable_memory_is_kept_where_the_gpu_reads_it(cublas, gpu, handle):
    gpu.reads_pageable, x = True, np.ones(4, "f4")
    cublas.set_stream(handle, MINE)
    gpu.queue(MINE, int)
    cublas.saxpy(handle, 4, 2.0, x, 1, ADDRESS, 1)
    kept = weakref.ref(x)
    del x
    assert not is_gone(kept)
    gpu.run()
    assert goes_unaided(kept)


def test_a_thread_with_no_context_takes_lists_and_never_blocks(cublas, gpu, handle, page_locked):
    with gpu.with_no_context():
        cublas.strsm_batched(handle, 0, 0, N, 0, 1, 1, 1.0, [on_device(1, stream=HOME)], 1, [ADDRESS], 1, 1)
    assert gpu.waits == [((LEGACY, PRIMARY), HOME), (HOME, (LEGACY, PRIMARY))] and gpu.synchronisations == 0
    gpu.run()


class Stream:
    def __cuda_stream__(self):
        return 0, MINE


@pytest.mark.parametrize("name", ["cublas", "cufft", "curand", "cusolverDn", "cusparse"])
def test_a_handle_of_any_library_keeps_its_stream_until_it_gets_another(name):
    load_fake(library=name)
    library, stream = module(name), Stream()
    handle, kept = library.create_generator(100) if name == "curand" else library.create(), weakref.ref(stream)
    library.set_stream(handle, stream)
    del stream
    assert not is_gone(kept)
    library.set_stream(handle, 0)
    assert is_gone(kept)


def test_a_destroyed_stream_in_a_handle_is_refused(cublas, driver, library, handle):
    _, stream = driver.cuStreamCreate(0)
    cublas.set_stream(handle, stream)
    driver.cuStreamDestroy(stream)
    with pytest.raises(ValueError, match="stream has been destroyed"):
        cublas.sscal(handle, 4, 2.0, ADDRESS, 1)
    cublas.set_stream(handle, MINE)
    cublas.sscal(handle, 4, 2.0, ADDRESS, 1)


def test_a_destroyed_handle_is_refused(cublas, library, handle):
    cublas.destroy(handle)
    library.calls.clear()
    for call in (lambda: cublas.sscal(handle, 4, 2.0, ADDRESS, 1), lambda: cublas.destroy(handle)):
        with pytest.raises(ValueError, match="has been destroyed"):
            call()
    assert not library.calls


def test_many_handles_that_come_and_go(cublas):
    choices, handles, destroyed = random.Random(1), [], set()
    for _ in range(6):
        handles += [cublas.create() for _ in range(choices.choice((10, 3000)))]
        for each in choices.sample(handles, len(handles) // 3):
            if each not in destroyed:
                cublas.destroy(each)
                destroyed.add(int(each))
        handles = choices.sample(handles, len(handles) // choices.choice((2, 100)))
        for each in handles:
            with pytest.raises(ValueError, match="has been destroyed") if each in destroyed else nullcontext():
                cublas.get_pointer_mode(each)
    assert destroyed.intersection(handles)


def test_a_handle_is_copied_and_pickled_as_its_number(handle):
    copies = [copy.copy(handle), pickle.loads(pickle.dumps(handle)), json.loads(json.dumps(handle))]
    assert [(type(each), each) for each in copies] == [(int, handle)] * 3


class Tensor(Tabled):
    """It is read as torch's tensors are."""

    __module__, is_conjugated = "torch", False

    def is_conj(self):
        return self.is_conjugated

    def is_neg(self):
        return False


class ndarray(OnDevice):
    """Likewise for CuPy's arrays."""

    __module__ = "cupy"

    def __getattr__(self, name):
        if name.endswith("_contiguous"):
            return self.array.flags[name[1:].upper()]
        return SimpleNamespace(ptr=self.address, device_id=0) if name == "data" else getattr(self.array, name)


@pytest.mark.parametrize("kind", [Tensor, ndarray])
def test_an_array_at_home_is_checked_as_any_other(cublas, library, gpu, handle, kind):
    whole = np.zeros((4, 6), "c8")
    with library.on("cublasCscal") as calls:
        for array, n, step in [(whole, 24, 1), (whole.T, 12, 2), (whole[:, 1], 4, 6), (whole.view("u1"), 24, 1)]:
            cublas.cscal(handle, n, 2.0, kind(array), step)
            assert calls[-1].arguments["x"] == array.ctypes.data
            with pytest.raises(ValueError, match=r"but needs|would reach outside"):
                cublas.cscal(handle, n + 1, 2.0, kind(array), step)
    with pytest.raises(TypeError, match=r"must hold complex64, and this .* holds float64"):
        cublas.cscal(handle, 1, 2.0, kind(whole.view("f8")), 1)
    with pytest.raises(ValueError, match=r"overflows|but needs"):
        cublas.cscal_64(handle, 2**61 + 1, 2.0, kind(whole), 1)
    assert not gpu.waits

    cublas.set_stream(handle, MINE)
    array = kind(whole)
    cublas.cscal(handle, 24, 2.0, array, 1)
    kept = weakref.ref(array)
    del array
    assert gpu.waits == [(MINE, (LEGACY, PRIMARY))] and not is_gone(kept)


def test_a_conjugated_tensor_is_refused(cublas, gpu, handle):
    tensor = Tensor(np.zeros(4, "c8"))
    cublas.cscal(handle, 4, 2.0, tensor, 1)
    tensor.is_conjugated = True
    with pytest.raises(ValueError, match="resolve_conj"):
        cublas.cscal(handle, 4, 2.0, tensor, 1)

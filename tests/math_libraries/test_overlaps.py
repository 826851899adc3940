"""Outputs that share memory, transposed views and batches. numpy says which elements two views have in common."""

import ctypes
import itertools
import random
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
from support.fake import load_fake
from support.math_libraries import OnDevice, module, on_device, page_locked_memory
from support.values import Tabled

N = 0
MEMORY = np.arange(400, dtype="f4")


@pytest.fixture(scope="module")
def cublas():
    return module("cublas")


@pytest.fixture
def handle(cublas):
    with page_locked_memory():
        yield cublas.create()


def view(start, shape, strides):
    return np.ndarray(shape, "f4", MEMORY, 4 * start, [4 * each for each in strides])


def is_refused(call, *arguments):
    try:
        call(*arguments)
    except ValueError as refusal:
        assert "it is written to, and" in str(refusal)
        return True
    return False


@pytest.mark.parametrize("form", ["strides", "tensors", "lists"])
def test_a_product_is_refused_just_if_an_output_shares_an_element(cublas, handle, form):
    choices, outcomes = random.Random(form), set()
    for _ in range(1500):
        m, n, k, count = (choices.randint(1, 3) for _ in range(4))
        layouts = [(rows, columns, rows + choices.randrange(6), choices.randint(1, 30)) for rows, columns in [(m, k), (k, n), (m, n)]]  # fmt: skip
        a, b, c = (view(choices.randrange(70), (count, columns, rows), (step, ld, 1)) for rows, columns, ld, step in layouts)  # fmt: skip
        if form == "strides":
            given, product = [(OnDevice(x), *each[2:]) for x, each in zip((a, b, c), layouts, strict=True)], cublas.sgemm_strided_batched  # fmt: skip
        else:
            as_batch = OnDevice if form == "tensors" else lambda whole: list(map(OnDevice, whole))
            given, product = [(as_batch(x), each[2]) for x, each in zip((a, b, c), layouts, strict=True)], cublas.sgemm_batched  # fmt: skip
        overlaps = len(set(c.flat)) < c.size or np.shares_memory(c, a) or np.shares_memory(c, b)
        assert is_refused(product, handle, N, N, m, n, k, 1.0, *given[0], *given[1], 0.0, *given[2], count) == overlaps
        outcomes.add(overlaps)
    assert outcomes == {True, False}


def test_work_in_place_needs_the_very_same_elements(cublas, handle):
    x, next_x = OnDevice(MEMORY[:64]), OnDevice(MEMORY[1:65])
    cublas.saxpy(handle, 8, 2.0, x, 1, x, 1)
    cublas.saxpy(handle, 8, 2.0, x, 2, next_x, 2)
    cublas.sgeam(handle, N, N, 8, 8, 1.0, x, 8, 0.0, None, 8, x, 8)
    cublas.sgeam(handle, N, N, 8, 8, 1.0, x, 8, 0.0, next_x, 8, x, 8)
    assert is_refused(cublas.sgeam, handle, N, N, 8, 8, 1.0, x, 8, 1.0, next_x, 8, x, 8)
    assert is_refused(cublas.saxpy, handle, 8, 2.0, x, 1, next_x, 1)
    assert is_refused(cublas.saxpy, handle, 8, 2.0, x, 1, x, 2)
    assert is_refused(cublas.sgeam, handle, cublas.Operation.T, N, 8, 8, 1.0, x, 8, 0.0, None, 8, x, 8)


@pytest.mark.parametrize("kind", [OnDevice, Tabled])
def test_a_view_with_the_calls_lengths_must_have_its_strides(cublas, handle, kind):
    def call(a):
        cublas.sgemm(handle, N, N, 3, 2, 4, 1.0, on_device(12), 3, kind(a), 4, 0.0, on_device(6), 3)

    call(np.zeros((2, 4), "f4")), call(np.zeros((4, 2), "f4")), call(np.zeros((2, 4), "f4").T)
    with pytest.raises(ValueError, match="as a transposed view does"):
        call(np.zeros((4, 2), "f4").T)


def test_views_that_repeat_or_run_backwards(cublas, handle):
    cublas.saxpy(handle, 8, 2.0, OnDevice(np.broadcast_to(MEMORY[0], 8)), 0, on_device(8), 1)
    with pytest.raises(ValueError, match="would reach outside it"):
        cublas.saxpy(handle, 8, 2.0, OnDevice(np.broadcast_to(MEMORY[0], 8)), 1, on_device(8), 1)

    def product(a, stride):
        cublas.sgemm_strided_batched(handle, N, N, 2, 2, 2, 1.0, OnDevice(a), 2, stride, on_device(4), 2, 0, 0.0, on_device(12), 2, 4, 3)  # fmt: skip

    matrices = MEMORY[100:112].reshape(3, 2, 2)
    product(matrices[::-1], -4)
    for wrong in [(matrices, -4), (matrices[::-1], 4)]:
        with pytest.raises(ValueError, match="would reach outside it"):
            product(*wrong)


@contextmanager
def tables_of_c():
    seen = []
    with load_fake(library="cublas").on("cublasSgemmBatched", lambda *values: seen.append(values[12][: values[14]])):
        yield seen


@pytest.mark.parametrize("count", [1, 64, 65, 3000])
def test_an_array_is_a_batch_of_its_slices(cublas, handle, count):
    a, whole = on_device((count, 2, 2)), np.zeros((count + 1, 3, 2), "f4")

    def product(c, count=count):
        cublas.sgemm_batched(handle, N, N, 2, 2, 2, 1.0, a, 2, a, 2, 0.0, OnDevice(c), 2, count)

    views = [whole[:count], whole[1:, 1:], whole[::-1], whole[:count]]
    with tables_of_c() as seen:
        for each in views:
            product(each)
    assert seen == [[matrix.ctypes.data for matrix in each[:count]] for each in views]
    with pytest.raises(ValueError, match=f"has {count} elements?, but needs {count + 1}"):
        product(whole, count + 1)
    with pytest.raises(ValueError, match="element 0 has 2 elements, but needs 4"):
        product(np.zeros((count, 2), "f4"))


def test_a_narrow_type_is_told_from_another_of_its_size(cublas, handle):
    narrow, result = on_device(4, ml_dtypes.bfloat16), on_device(4, "f2")
    for has_name in (False, True):
        narrow.dtype = narrow.array.dtype if has_name else None
        with pytest.raises(TypeError, match="must hold float16"):
            cublas.hgemm(handle, N, N, 2, 2, 2, 1.0, narrow, 2, narrow, 2, 0.0, result, 2)


def test_a_dtype_stands_for_its_member_of_the_enum(cublas, handle):
    due = {np.float32: "R_32F", np.dtype("c16"): "C_64F", ml_dtypes.bfloat16: "R_16BF", np.dtype(ml_dtypes.float8_e4m3fn): "R_8F_E4M3"}  # fmt: skip
    with load_fake(library="cublas").on("cublasGemmEx") as calls:
        for (dtype, name), work in itertools.product(due.items(), (np.float32, cublas.cudaDataType.R_32F)):
            a, c = on_device(4, dtype), on_device(4)
            cublas.gemm_ex(handle, N, N, 2, 2, 2, ctypes.byref(ctypes.c_float(1)), a, dtype, 2, a, dtype, 2, 0.0, c, np.float32, 2, work, -1)  # fmt: skip
            assert calls[-1].arguments["Atype"] == cublas.cudaDataType[name]
    with pytest.raises(TypeError, match="no member for bool"):
        cublas.scal_ex(handle, 4, 2.0, np.float32, c, np.bool_, 1, np.float32)

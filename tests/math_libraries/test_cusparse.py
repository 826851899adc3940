"""cuSPARSE on its fake: every array of every case is held to scipy's size, and descriptors keep their arrays."""

import ctypes
import itertools
import re
import weakref
from contextlib import ExitStack
from importlib import import_module

import numpy as np
import pytest
from support import cusparse_generic, cusparse_legacy  # noqa: F401 (they fill CASES)
from support.cusparse_cases import CASES, Trial
from support.fake import load_fake
from support.isolation import run_isolated
from support.math_libraries import OnDevice, aligned, module, on_device, package_of
from support.peer import installed
from support.streams import is_gone, simulated

ANSWER = 96  # of each query for a buffer's size
FLOAT32, INT32, BY_COLUMNS, BY_ROWS = 0, 2, 1, 2
HOME, MINE, BUFFER = 0x5100, 0x5200, 0x7F00_0000_0000


class Library:
    """What the fake must remember."""

    addresses = itertools.count(0x6000_0000, 0x100)

    def __init__(self):
        self.sizes, self.mode, self.stream, self.answer, self.told = {}, 0, 0, ANSWER, []

    def handler_for(self, function):
        names = [each.name for each in function.named_parameters]
        if re.search("Create|create|[bB]ufferSize", " ".join([function.name, *names])):
            return lambda *values: self._create_or_answer(function.name, dict(zip(names, values, strict=True)))
        return getattr(self, function.name, None)

    def _create_or_answer(self, function, given):
        for name, value in given.items():
            if re.fullmatch("p?[bB]ufferSize.*|SpMMWorkspaceSize", name) and value:
                self.told.append(value[0])
                value[0] = self.answer
            elif name == "plan" or (name == "descr" and "createDescr" in function):
                value[0] = next(self.addresses)
            elif name == "spMatDescr":
                in_blocks = given.get("bnnz", 0) * given.get("rowBlockSize", 0) * given.get("colBlockSize", 0)
                self.sizes[value[0]] = given.get("rows", 0), given.get("nnz", in_blocks)

    def cusparseSpMatGetSize(self, descriptor, rows, columns, count):
        rows[0], count[0] = self.sizes.get(descriptor, (0, 0))

    def cusparseSetPointerMode(self, handle, mode):
        self.mode = mode

    def cusparseGetPointerMode(self, handle, mode):
        mode[0] = self.mode

    def cusparseSetStream(self, handle, stream):
        self.stream = int(stream)

    def cusparseGetStream(self, handle, stream):
        stream[0] = self.stream


@pytest.fixture(scope="module")
def sp():
    return module("cusparse")


@pytest.fixture
def fake(sp):
    return load_fake(library="cusparse")


@pytest.fixture
def library(fake):
    library = Library()
    with ExitStack() as stack:
        for function in fake.api.functions:
            if handler := library.handler_for(function):
                stack.enter_context(fake.on(function.name, handler))
        yield library


@pytest.fixture
def handle(sp, library):
    return sp.create()


@pytest.fixture
def gpu(sp):
    with simulated(load_fake()) as gpu:
        yield gpu
        gpu.run()


def read_only(values):
    values.flags.writeable = False
    return OnDevice(values)


def with_other_type(values):
    return on_device(values.size, "f4" if values.dtype != "f4" else "f8")


# Each way to spoil an array, with the arrays that it applies to and the refusal.
FAULTS = [
    (lambda values: OnDevice(values[:-1]), lambda given: given.has_size, ValueError, "but needs"),
    (with_other_type, lambda given: given.values.dtype != "u1", TypeError, "must hold"),
    (lambda values: values, lambda given: True, TypeError, "host"),
    (read_only, lambda given: given.is_written, TypeError, "read-only"),
]


class OnFake(Trial):
    """An array that is only read is read-only. The one at the position `spoilt` goes through `spoil`."""

    def __init__(self, sp, library, dtype, spoilt=None, spoil=None):
        super().__init__(sp, next(library.addresses), dtype)
        self.library, self.spoilt, self.spoil = library, spoilt, spoil
        library.mode = 0

    def make(self, given):
        values = aligned(given.values.ravel("F"))
        if len(self.arrays) == self.spoilt:
            return self.spoil(values)
        return OnDevice(values) if given.is_written else read_only(values)

    def equal(self, answer, expected):
        assert isinstance(answer, int | float | complex)

    def has_nonzeros(self, descriptor, count):
        self.library.sizes[descriptor] = self.library.sizes[descriptor][0], count


@pytest.mark.parametrize("name", CASES)
def test_the_right_arrays_pass_and_each_fault_in_each_is_refused(name, sp, library):
    run, dtypes, options = CASES[name]
    for dtype in dtypes:
        run(right := OnFake(sp, library, dtype), **options)
    for (at, (given, _)), (spoil, applies, error, message) in itertools.product(enumerate(right.arrays), FAULTS):
        if applies(given):
            with pytest.raises(error, match=message):
                run(OnFake(sp, library, dtypes[-1], at, spoil), **options)
                pytest.fail(f"array {at}, {given.values!r}, was not refused with {message!r}")


def identity(sp, n=4, stream=1):
    arrays = on_device(n + 1, "i4", stream), on_device(n, "i4", stream), on_device(n, "f4", stream)
    return sp.create_csr(n, n, n, *arrays, INT32, INT32, 0, FLOAT32), [weakref.ref(each) for each in arrays]


def vector(sp, n=4):
    return sp.create_dn_vec(n, on_device(n), FLOAT32)


def matrix(sp, values=None):
    return sp.create_dn_mat(4, 4, 4, values or on_device(16), FLOAT32, BY_COLUMNS)


def test_a_descriptor_keeps_its_arrays_until_they_are_replaced_or_it_is_destroyed(sp, library):
    a, (offsets, indices, values) = identity(sp)
    assert not any(map(is_gone, (offsets, indices, values)))
    sp.sp_mat_set_values(a, on_device(4))
    assert is_gone(values) and not is_gone(offsets)
    sp.csr_set_pointers(a, 0x7000, indices(), 0x8000)
    assert is_gone(offsets) and not is_gone(indices)
    sp.destroy_sp_mat(a)
    assert is_gone(indices)
    with pytest.raises(ValueError, match="destroyed"):
        sp.sp_mat_get_size(a)


def test_a_product_waits_for_its_descriptors_arrays_and_keeps_them_until_it_has_run(sp, fake, handle, gpu):
    a, arrays = identity(sp, stream=HOME)
    sp.set_stream(handle, MINE)
    with fake.on("cusparseSpMV", lambda *_: gpu.queue(MINE) and None):
        sp.sp_mv(handle, 0, 1.0, a, vector(sp), 0.0, vector(sp), FLOAT32, 0, BUFFER)
    assert (MINE, HOME) in gpu.waits
    sp.destroy_sp_mat(a)
    assert not any(map(is_gone, arrays))


def test_a_plan_works_on_its_handles_stream_with_its_matrices_present_arrays(sp, handle, gpu):
    b = matrix(sp)
    sp.set_stream(handle, MINE)
    operands = identity(sp)[0], b, matrix(sp)
    plan, size = sp.sp_mm_op_create_plan(handle, 0, 0, *operands, FLOAT32, 0, b"add", 3, b"mul", 3, b"end", 3)
    sp.dn_mat_set_values(b, on_device(16, stream=HOME))
    with pytest.raises(ValueError, match=f"has {ANSWER - 1} bytes, but needs {ANSWER}"):
        sp.sp_mm_op(plan, on_device(size - 1, "u1"))
    sp.sp_mm_op(plan, on_device(size, "u1"))
    assert (MINE, HOME) in gpu.waits


def solver_with(sp, handle, buffer):
    solver = sp.sp_sv_create_descr()
    problem = handle, 0, 1.0, identity(sp)[0], vector(sp), vector(sp), FLOAT32, 0, solver
    sp.sp_sv_buffer_size(*problem)
    sp.sp_sv_analysis(*problem, buffer)
    return lambda: sp.sp_sv_destroy_descr(solver)


def block_solver_with(sp, handle, buffer):
    solver = sp.sp_sm_create_descr()
    problem = handle, 0, 0, 1.0, identity(sp)[0], matrix(sp), matrix(sp), FLOAT32, 0, solver
    sp.sp_sm_buffer_size(*problem)
    sp.sp_sm_analysis(*problem, buffer)
    return lambda: sp.sp_sm_destroy_descr(solver)


def product_with(sp, handle, buffer):
    a, product = identity(sp)[0], sp.sp_gemm_create_descr()
    sp.sp_gemm_compute(handle, 0, 0, 1.0, a, a, 0.0, a, FLOAT32, 0, product, np.array([ANSWER]), buffer)
    return lambda: sp.sp_gemm_destroy_descr(product)


def preprocessed_with(sp, handle, buffer):
    a = identity(sp)[0]
    sp.sp_mv_preprocess(handle, 0, 1.0, a, vector(sp), 0.0, vector(sp), FLOAT32, 0, buffer)
    return lambda: sp.destroy_sp_mat(a)


@pytest.mark.parametrize("prepare", [solver_with, block_solver_with, product_with, preprocessed_with])
def test_a_buffer_that_the_library_goes_on_using_lasts_as_long_as_its_descriptor(prepare, sp, handle):
    buffer = on_device(ANSWER, "u1")
    destroy, reference = prepare(sp, handle, buffer), weakref.ref(buffer)
    del buffer
    assert not is_gone(reference)
    destroy()
    assert is_gone(reference)


def test_one_buffer_serves_one_analysis_at_a_time(sp, handle):
    memory = aligned(np.zeros(1024, "u1"))
    destroy = solver_with(sp, handle, OnDevice(memory[:512]))
    for prepare in (solver_with, block_solver_with, preprocessed_with):
        with pytest.raises(ValueError, match=r"'external_buffer'.* another"):
            prepare(sp, handle, OnDevice(memory[16:]))
        prepare(sp, handle, OnDevice(memory[512:]))()
    destroy()
    solver_with(sp, handle, OnDevice(memory))()


def test_a_buffer_is_held_against_what_the_library_asks_for(sp, library, handle):
    product = handle, 0, 1.0, identity(sp)[0], vector(sp), 0.0, vector(sp), FLOAT32, 0
    with pytest.raises(ValueError, match="no memory at address 0"):
        sp.sp_mv(*product, None)
    with pytest.raises(ValueError, match=f"has 8 bytes, but needs {ANSWER}, as .* tells"):
        sp.sp_mv(*product, on_device(8, "u1"))
    library.answer = 0
    sp.sp_mv(*product, None)


def test_a_matrix_with_no_values_is_refused_until_it_has_them(sp, handle):
    a = sp.create_csr(4, 4, 4, on_device(5, "i4"), on_device(4, "i4"), None, np.int32, np.dtype("i4"), 0, np.float32)
    product = handle, 0, 1.0, a, vector(sp), 0.0, vector(sp), FLOAT32, 0, BUFFER
    with pytest.raises(ValueError, match=r"'mat_a'.* it was given None for this array"):
        sp.sp_mv(*product)
    sp.sp_mat_set_values(a, on_device(4))
    sp.sp_mv(*product)


def test_a_descriptor_that_was_asked_about_two_problems_takes_the_smaller_ones_buffer(sp, library, handle):
    arguments = handle, 0, 1.0, identity(sp)[0], vector(sp), vector(sp), FLOAT32, 0, sp.sp_sv_create_descr()
    for library.answer in (50, 900):
        sp.sp_sv_buffer_size(*arguments)
    sp.sp_sv_analysis(*arguments, on_device(50, "u1"))
    with pytest.raises(ValueError, match="has 49 bytes, but needs 50"):
        sp.sp_sv_analysis(*arguments, on_device(49, "u1"))


def test_the_second_call_of_a_step_of_spgemm_is_told_the_size_that_the_first_gave(sp, library, handle):
    a = identity(sp)[0]
    arguments = handle, 0, 0, 1.0, a, a, 0.0, a, FLOAT32, 0, sp.sp_gemm_create_descr()
    assert sp.sp_gemm_work_estimation(*arguments, 0) == ANSWER
    sp.sp_gemm_work_estimation(*arguments, 0x7000_0000)
    assert library.told == [0, ANSWER]


def test_the_query_of_spgemms_estimate_passes_no_buffer_and_no_second_size(sp, fake, handle):
    a = identity(sp)[0]
    with fake.recording() as calls:
        size = sp.sp_gemm_estimate_memory_buffersize3(handle, 0, 0, 1.0, a, a, 0.0, a, FLOAT32, 0, 0x7000, 0.5)
    assert (size, calls[-1].arguments["externalBuffer3"], calls[-1].arguments["bufferSize2"]) == (ANSWER, 0, 0)


def test_arrays_that_a_new_pattern_has_outgrown_are_refused(sp, library, handle):
    a, c = identity(sp)[0], identity(sp)[0]
    library.sizes[c] = 4, 9
    with pytest.raises(ValueError, match=r"mat_c.*has 4 elements, but needs 9"):
        sp.sp_gemm_copy(handle, 0, 0, 1.0, a, a, 0.0, c, FLOAT32, 0, sp.sp_gemm_create_descr())


def test_a_batch_may_be_set_before_its_array(sp, handle):
    b = matrix(sp)
    sp.dn_mat_set_strided_batch(b, 3, 20)
    arguments = handle, 0, 0, 1.0, identity(sp)[0], b, 0.0, matrix(sp), FLOAT32, 0, BUFFER
    with pytest.raises(ValueError, match="has 16 elements, but needs 56"):
        sp.sp_mm(*arguments)
    sp.dn_mat_set_values(b, on_device(56))
    sp.sp_mm(*arguments)


def test_a_part_of_a_matrix_will_do_if_its_stride_is_the_leading_dimension(sp, handle):
    part = OnDevice(np.zeros((6, 9), "f4")[1:5, 2:6])
    c = sp.create_dn_mat(4, 4, 9, part, FLOAT32, BY_ROWS)
    sp.dn_mat_set_values(c, part)
    sp.sp_mm(handle, 0, 0, 1.0, identity(sp)[0], matrix(sp), 0.0, c, FLOAT32, 0, BUFFER)
    with pytest.raises(ValueError, match="not contiguous"):
        sp.create_dn_mat(4, 4, 4, part, FLOAT32, BY_ROWS)


def test_another_packages_descriptor_takes_any_type_and_size(sp, fake, library):
    values = on_device(1, "c16")
    with fake.on("cusparseDnVecSetValues") as calls:
        sp.dn_vec_set_values(0x7777_0000, values)
    assert calls[-1].arguments["values"] == values.address
    library.sizes[0x7778_0000] = 4, 64  # as the library says of Blocked-ELL, which has fewer
    sp.sp_mat_set_values(0x7778_0000, values)


@pytest.mark.parametrize(
    ("compute_type", "dtype"), [(0, "float32"), (1, "float64"), (2, "float16"), (4, "complex64"), (10, "int32")]
)
def test_a_number_becomes_the_compute_type(compute_type, dtype, sp, fake, handle):
    seen = []
    with fake.on("cusparseSpMV", lambda _, op, alpha, *rest: seen.append(alpha.read(np.dtype(dtype).itemsize))):
        sp.sp_mv(handle, 0, 3.0, identity(sp)[0], vector(sp), 0.0, vector(sp), compute_type, 0, BUFFER)
    assert seen == [np.array(3, dtype).tobytes()]


def test_a_scalar_is_held_against_the_pointer_mode(sp, handle):
    operands = identity(sp)[0], vector(sp), 0.0, vector(sp), FLOAT32, 0, BUFFER
    with pytest.raises(TypeError, match="must be in host memory"):
        sp.sp_mv(handle, 0, on_device(1), *operands)
    sp.set_pointer_mode(handle, sp.PointerMode.DEVICE)
    with pytest.raises(TypeError, match="pointer mode is DEVICE"):
        sp.sp_mv(handle, 0, 1.0, *operands)


def test_a_complex_tolerance_is_a_python_number(sp, fake, handle):
    with fake.on("cusparseZnnz_compress") as calls:
        sp.znnz_compress(handle, 0, sp.create_mat_descr(), None, None, None, None, 1.5 - 2j)
    assert calls[-1].arguments["tol"] == np.complex128(1.5 - 2j).tobytes()


def test_an_attribute_is_a_value_or_an_address_with_its_size(sp, fake, library):
    a, seen, unit = identity(sp)[0], [], np.ones(1, sp.get_sp_mat_attribute_dtype(sp.SpMatAttribute.DIAG_TYPE))
    with fake.on("cusparseSpMatSetAttribute", lambda _, attribute, data, size: seen.append(data.read(size))):
        sp.sp_mat_set_attribute(a, sp.SpMatAttribute.DIAG_TYPE, sp.DiagType.UNIT)
        sp.sp_mat_set_attribute(a, sp.SpMatAttribute.DIAG_TYPE, unit.ctypes.data, unit.nbytes)
    assert seen == [np.int32(1).tobytes()] * 2
    with fake.on("cusparseSpMatGetAttribute", lambda _, attribute, data, size: data.write(seen[0][:size])):
        assert sp.sp_mat_get_attribute(a, sp.SpMatAttribute.FILL_MODE) == sp.FillMode.UPPER


def describe_each_format(libraries):
    for path in libraries:
        ctypes.CDLL(str(path))
    sp, generic = import_module("with_cusparse.cusparse"), cusparse_generic
    for form in (generic.as_csr, generic.as_csc, generic.as_coo, generic.as_bsr, generic.as_sliced_ell, as_blocked_ell):
        trial = OnFake(sp, Library(), "float32")
        a = form(trial, trial.sparse(6, 10))
        (count,) = (given.values.size for given, _ in trial.arrays if given.values.dtype == "f4")
        sp.sp_mat_set_values(a, values := on_device(count))
        assert sp.sp_mat_get_values(a) == values.address
        with pytest.raises(ValueError, match=f"has {count - 1} elements, but needs {count}"):
            sp.sp_mat_set_values(a, on_device(count - 1))
        sp.sp_mat_set_attribute(a, sp.SpMatAttribute.DIAG_TYPE, sp.DiagType.UNIT)
        assert sp.sp_mat_get_attribute(a, sp.SpMatAttribute.DIAG_TYPE) == sp.DiagType.UNIT
        sp.destroy_sp_mat(a)


def as_blocked_ell(t, a):
    return t.sp.create_blocked_ell(*a.shape, 2, 4, t.source(np.zeros(6, "i4")), t.source(a[:, :4]), INT32, 0, FLOAT32)


@pytest.mark.exhaustive
def test_new_values_for_each_format_on_the_real_library():
    """Its descriptors need no GPU, and it counts the nonzeros of each format in another way."""
    folder = installed("nvidia-cusparse==12.7.3.1", "nvidia-nvjitlink==13.1.*")
    libraries = [next(folder.rglob(name)) for name in ("libnvJitLink.so.13", "libcusparse.so.12")]
    run_isolated(describe_each_format, libraries, path=[package_of("cusparse")[0]])

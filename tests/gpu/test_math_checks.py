"""Wrong calls of the math libraries are refused and right ones give right numbers, on torch's, CuPy's and JAX's arrays."""

import ctypes
import gc
import os
from importlib import import_module

import numpy as np
import pytest
from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import isolated

pytestmark = pytest.mark.gpu
CALLBACK = b"""
__device__ float2 doubled_on_loading(void *input, unsigned long long at, void *info, void *shared) {
    float2 value = ((float2 *)input)[at];
    return {2 * value.x, 2 * value.y};
}
"""


def package():
    return [built(TOOLKIT, ("math",), "mathbind")]


def started(*names):
    import torch

    torch.ones(1, device="cuda")
    return torch, *(import_module(f"mathbind.{name}") for name in names)


def many(cufft, lengths, count, types, source=(None, 1, 0), target=(None, 1, 0)):
    """Each side is an embedding, a stride and a distance."""
    plan = cufft.create()
    cufft.xt_make_plan_many(plan, len(lengths), lengths, *source, types[0], *target, types[1], count, types[1])
    return plan


@isolated(package)
def test_wrong_products_are_refused():
    import cupy
    import ml_dtypes

    torch, blas = started("cublas")
    handle, plain, lower = blas.create(), blas.Operation.N, blas.FillMode.LOWER
    a, b, c = torch.rand(3, 8, 8, device="cuda")
    zero = np.zeros(1, "f4")
    for alpha in (0.0, zero, zero.ctypes.data):
        with pytest.raises(ValueError, match=r"'a'.* no memory at address 0"):
            blas.ssyrk(handle, lower, plain, 8, 8, alpha, None, 8, 1.0, c, 8)
    blas.sgeam(handle, plain, plain, 8, 8, 2.0, a, 8, 0.0, None, 8, c, 8)
    assert torch.equal(c, 2 * a)
    with pytest.raises(ValueError, match=r"'b'.* no memory at address 0"):
        blas.sgeam(handle, plain, plain, 8, 8, 2.0, a, 8, np.ones(1, "f4").ctypes.data, None, 8, c, 8)

    with pytest.raises(ValueError, match="shares memory with 'a'"):
        blas.sgemm(handle, plain, plain, 8, 8, 8, 1.0, a, 8, b, 8, 0.0, a, 8)
    with pytest.raises(ValueError, match="overlap each other"):
        blas.sgemm_batched(handle, plain, plain, 8, 8, 8, 1.0, [a, a], 8, [b, b], 8, 0.0, [c, c], 8, 2)
    transposed = torch.rand(4, 2, device="cuda").T
    with pytest.raises(ValueError, match=r"'b'.* as a transposed view does"):
        blas.sgemm(handle, plain, plain, 3, 2, 4, 1.0, b, 3, transposed, 4, 0.0, c, 3)

    narrow = cupy.ones((8, 8), ml_dtypes.bfloat16)
    with pytest.raises(TypeError, match=r"must hold float16, and this ndarray holds bfloat16"):
        blas.hgemm(handle, plain, plain, 8, 8, 8, 1.0, narrow, 8, narrow, 8, 0.0, cupy.empty((8, 8), "f2"), 8)
    torch.cuda.synchronize()


@isolated(package, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
def test_right_products_are_accepted():
    import cupy
    import jax.numpy as jnp

    torch, blas, lt = started("cublas", "cublasLt")
    handle, plain, work = blas.create(), blas.Operation.N, blas.ComputeType.COMPUTE_32F
    a, b = torch.randint(-2, 3, (2, 8, 8), device="cuda").bfloat16()
    of_jax = jnp.asarray(a.float().cpu().numpy(), jnp.bfloat16)
    for given, narrow, wide, compute in [
        (a, torch.bfloat16, torch.float32, work),
        (of_jax, jnp.bfloat16, jnp.float32, blas.cudaDataType.R_32F),
        (of_jax, of_jax.dtype, cupy.float32, np.dtype("f4")),
    ]:
        c, alpha = torch.empty(8, 8, device="cuda"), ctypes.byref(ctypes.c_float(2))
        blas.gemm_ex(handle, plain, plain, 8, 8, 8, alpha, b, narrow, 8, given, narrow, 8, 0.0, c, wide, 8, compute, -1)
        assert torch.equal(c, 2 * a.float() @ b.float())

    a, b, d = a.float(), b.float(), torch.empty(8, 8, device="cuda")
    layout, product = lt.matrix_layout_create(a.dtype, 8, 8, 8), lt.matmul_desc_create(work, a.dtype)
    lt.matmul(handle, product, 1.0, b, layout, a, layout, 0.0, None, layout, d, layout, None, None, 0, 0)
    assert torch.equal(d, a @ b)

    a, b, c = cupy.random.random((3, 5, 8, 8), "f4")
    blas.sgemm_strided_batched(handle, plain, plain, 8, 8, 8, 1.0, b[::-1], 8, -64, a, 8, 64, 0.0, c, 8, 64, 5)
    cupy.testing.assert_allclose(c, a @ b[::-1], rtol=1e-4)
    y = torch.zeros(8, device="cuda")
    blas.saxpy(handle, 8, 2.0, torch.ones(1, device="cuda").expand(8), 0, y, 1)
    assert y.tolist() == [2] * 8


@isolated(package)
def test_batches_of_any_length_on_a_busy_stream_and_in_a_graph():
    torch, blas = started("cublas")
    handle, plain, side = blas.create(), blas.Operation.N, torch.cuda.Stream()
    blas.set_stream(handle, side)

    def product(a, b, c):
        blas.sgemm_batched(handle, plain, plain, 8, 8, 8, 1.0, b, 8, a, 8, 0.0, c, 8, len(c))

    with torch.cuda.stream(side):
        for count, form in ((count, form) for count in (3, 65, 5000) for form in (lambda each: each, list)):
            operands = torch.randint(-3, 4, (6, 3, count, 8, 8), device="cuda").float()
            torch.cuda._sleep(50_000_000)  # each table must outlast the calls that come after it
            for a, b, c in operands:
                product(form(a), form(b), form(c))
            assert torch.equal(operands[:, 2], operands[:, 0] @ operands[:, 1])

            (a, b, c), graph = operands[0], torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side):
                product(form(a), form(b), form(c))
            gc.collect()
            for other in operands[1:]:
                product(*map(list, other))
            a += 1
            graph.replay()
            assert torch.equal(c, a @ b)


@isolated(package)
def test_the_arrays_of_an_fp8_product_are_whole():
    torch, blas, lt = started("cublas", "cublasLt")
    handle, (m, n, k), attribute = lt.create(), (128, 16, 32), lt.MatmulDescAttribute
    a, b = (torch.ones(rows, k, device="cuda").to(torch.float8_e4m3fn) for rows in (m, n))

    def product(result, **settings):
        descriptor = lt.matmul_desc_create(blas.ComputeType.COMPUTE_32F, torch.float32)
        for name, value in {"TRANSA": blas.Operation.T, **settings}.items():
            lt.matmul_desc_set_attribute(descriptor, attribute[name], value)
        d = torch.empty(n, m, device="cuda", dtype=result)
        shapes = [(a.dtype, k, m, k), (b.dtype, k, n, k), (torch.bfloat16, m, n, m), (result, m, n, m)]
        of_a, of_b, of_c, of_d = (lt.matrix_layout_create(*each) for each in shapes)
        lt.matmul(handle, descriptor, 1.0, a, of_a, b, of_b, 0.0, None, of_c, d, of_d, None, None, 0, 0)
        return d.float()

    bias = torch.full((m,), 4, device="cuda", dtype=torch.bfloat16)
    assert (product(torch.float8_e4m3fn, EPILOGUE=lt.Epilogue.BIAS, BIAS_POINTER=bias) == k + 4).all()
    with pytest.raises(ValueError, match=f"BIAS_POINTER.* but needs {m}"):
        product(torch.float8_e4m3fn, EPILOGUE=lt.Epilogue.BIAS, BIAS_POINTER=bias[: m // 2])
    gelu = {"EPILOGUE": lt.Epilogue.GELU_AUX, "EPILOGUE_AUX_LD": m, "EPILOGUE_AUX_DATA_TYPE": torch.bfloat16}
    with pytest.raises(ValueError, match=f"AUX_POINTER.* but needs {m * n}"):
        product(torch.float8_e4m3fn, **gelu, EPILOGUE_AUX_POINTER=bias.repeat(n // 2))


@isolated(package)
def test_wrong_transforms_are_refused():
    torch, cufft, curand = started("cufft", "curand")
    plan, forward = cufft.create(), cufft.CUFFT_FORWARD
    cufft.make_plan1d(plan, 64, cufft.Type.Z2Z, 1)
    x, y = torch.zeros(2, 128, device="cuda", dtype=torch.complex64)
    with pytest.raises(TypeError, match="another type of transform than C2C"):
        cufft.exec_c2c(plan, x, y, forward)

    pairs = torch.zeros(1024, 2, device="cuda", dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="'output': it has 16 elements, but needs 1024"):
        cufft.xt_exec(many(cufft, [1024], 1, [cufft.cudaDataType.C_16BF] * 2), pairs, pairs[:16].clone(), forward)

    cufft.make_plan1d(plan := cufft.create(), 64, cufft.Type.R2C, 4)
    spectrum = torch.empty(4, 33, dtype=torch.complex64, device="cuda")
    with pytest.raises(ValueError, match="as a transposed view does"):
        cufft.exec_r2c(plan, torch.rand(64, 4, device="cuda").T, spectrum)
    shifted = torch.rand(257, device="cuda")[1:]
    with pytest.raises(ValueError, match="alignment"):
        cufft.exec_r2c(plan, shifted, spectrum)
    with pytest.raises(ValueError, match="alignment"):
        curand.generate_normal(curand.create_generator(curand.RngType.PSEUDO_DEFAULT), shifted, 256, 0.0, 1.0)
    with pytest.raises(cufft.cuFFTError, match="CUFFT_INVALID_SIZE"):
        cufft.make_plan1d(cufft.create(), 0, cufft.Type.C2C, 1)
    torch.cuda.synchronize()


@isolated(package)
def test_right_transforms_are_accepted():
    import cupy

    torch, cufft = started("cufft")
    forward, single = cufft.CUFFT_FORWARD, [torch.complex64] * 2
    pairs, result = cupy.random.random((2, 64, 2)).astype("f2")
    cufft.xt_exec(many(cufft, [64], 1, [cufft.cudaDataType.C_16F] * 2), pairs, result, forward)
    due = np.fft.fft(pairs.get().astype("f4").view("c8")[:, 0])
    np.testing.assert_allclose(result.get().astype("f4").view("c8")[:, 0], due, atol=0.1)

    windows = torch.rand(2048, device="cuda").unfold(0, 512, 128)
    spectra = torch.empty(len(windows), 257, dtype=torch.complex64, device="cuda")
    plan = many(cufft, [512], len(windows), [torch.float32, torch.complex64], ([512], 1, 128), ([257], 1, 257))
    cufft.exec_r2c(plan, windows, spectra)
    torch.testing.assert_close(spectra, torch.fft.rfft(windows), atol=1e-3, rtol=1e-4)

    crops = torch.rand(3, 6, 7, 10, device="cuda", dtype=torch.complex64)[:, 1:5, 2:6, :8]
    spectra = torch.empty(crops.shape, dtype=torch.complex64, device="cuda")
    cufft.exec_c2c(
        many(cufft, [4, 4, 8], 3, single, ([6, 7, 10], 1, 420), ([4, 4, 8], 1, 128)), crops, spectra, forward
    )
    torch.testing.assert_close(spectra, torch.fft.fftn(crops, dim=(1, 2, 3)), atol=1e-3, rtol=1e-4)


@isolated(package, env={"MALLOC_PERTURB_": "165"})
def test_a_plan_keeps_its_callbacks_code_and_name():
    from cuda.bindings import nvrtc

    torch, cufft = started("cufft")
    _, program = nvrtc.nvrtcCreateProgram(CALLBACK, b"callback.cu", 0, [], [])
    options = [b"-dlto", b"-rdc=true", b"-arch=compute_%d%d" % torch.cuda.get_device_capability()]
    assert nvrtc.nvrtcCompileProgram(program, len(options), options) == (0,)
    code = bytearray(nvrtc.nvrtcGetLTOIRSize(program)[1])
    nvrtc.nvrtcGetLTOIR(program, code)

    plan, name = cufft.create(), ["doubled", "on", "loading"]
    cufft.xt_set_jit_callback(plan, "_".join(name), np.array(code), len(code), cufft.XtCallbackType.LD_COMPLEX, None)
    reusing_their_memory = [(np.zeros(len(code), "u1"), os.urandom(18)) for _ in range(100)]
    cufft.make_plan1d(plan, 64, cufft.Type.C2C, 1)
    del reusing_their_memory
    x, y = torch.rand(2, 64, device="cuda", dtype=torch.complex64)
    cufft.exec_c2c(plan, x, y, cufft.CUFFT_FORWARD)
    torch.testing.assert_close(y, 2 * torch.fft.fft(x), atol=1e-3, rtol=1e-4)


@isolated(package)
def test_wrong_sparse_calls_are_refused():
    torch, sp = started("cusparse")
    a, (x, y), plain = torch.eye(64, device="cuda").to_sparse_csr(), torch.rand(2, 64, device="cuda"), sp.Operation.NON_TRANSPOSE  # fmt: skip
    handle, vectors = sp.create(), [sp.create_dn_vec(64, each, each.dtype) for each in (x, y)]

    def matrix(values):
        indices = a.crow_indices(), a.col_indices()
        return sp.create_csr(
            64, 64, 64, *indices, values, *(each.dtype for each in indices), sp.IndexBase.ZERO, a.dtype
        )

    buffer = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    with pytest.raises(ValueError, match="it was given None"):
        sp.sp_mv(handle, plain, 1.0, matrix(None), vectors[0], 0.0, vectors[1], a.dtype, sp.SpMVAlg.DEFAULT, buffer)

    def analysed():
        problem = handle, plain, 2.0, matrix(a.values()), *vectors, a.dtype, sp.SpSVAlg.DEFAULT, sp.sp_sv_create_descr()
        assert sp.sp_sv_buffer_size(*problem) <= len(buffer)
        sp.sp_sv_analysis(*problem, buffer)
        return problem

    first = analysed()
    with pytest.raises(ValueError, match="'external_buffer'"):
        analysed()
    sp.sp_sv_destroy_descr(first[-1])
    sp.sp_sv_solve(*analysed())
    assert torch.equal(y, 2 * x)

"""Small calls of the math libraries on a real GPU, beside C, nvmath, CuPy and torch. All take turns in one process."""

import ctypes
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from support.peer import NVMATH, installed, nvmath_binding
from turns import compiled, in_c, in_turns, least_binding

BATCH = 200  # few enough that the driver's queue never fills
ORDER, LENGTH = 8, 256  # of each matrix, and of each vector
C, ADDRESSES, TENSORS, THEIRS = "C", "cudagen, addresses", "cudagen, torch tensors", "nvmath, addresses"
ARRAYS, FLOOR = "cudagen, CuPy arrays", "the floor"
AS_TAUGHT = "cudagen, `set_stream(handle, stream_of(a))` and torch tensors"
C_LOOPS = f"""
typedef void *P;
static float one = 1, zero;
void sgemm(int f(P, int, int, int, int, int, P, P, int, P, int, P, P, int), P *v, int count) {{
    while (count--) f(v[0], 0, 0, {ORDER}, {ORDER}, {ORDER}, &one, v[1], {ORDER}, v[2], {ORDER}, &zero, v[3], {ORDER});
}}
void saxpy(int f(P, int, P, P, int, P, int), P *v, int count) {{
    while (count--) f(v[0], {LENGTH}, &one, v[1], 1, v[2], 1);
}}
void fft(int f(int, P, P, int), P *v, int count) {{ while (count--) f((long)v[0], v[1], v[2], -1); }}
void cholesky(int f(P, int, int, P, int, P, int, P), P *v, int count) {{
    while (count--) f(v[0], 0, {ORDER}, v[1], {ORDER}, v[2], (long)v[3], v[4]);
}}
"""
# The library, its symbol, the statement, and what the C loop gets. A name after $ is an array, or else its address.
CALLS = {
    "sgemm": (
        "cublas",
        "cublasSgemm_v2",
        "sgemm(blas, 0, 0, n, n, n, $one, $a, n, $b, n, $zero, $c, n)",
        "blas, $a, $b, $c",
    ),
    "saxpy": ("cublas", "cublasSaxpy_v2", "saxpy(blas, length, $one, $x, 1, $y, 1)", "blas, $x, $y"),
    "fft": ("cufft", "cufftExecC2C", "exec_c2c(plan, $signal, $spectrum, -1)", "plan, $signal, $spectrum"),
    "cholesky": (
        "cusolverDn",
        "cusolverDnSpotrf",
        "spotrf(solver, 0, n, $unit, n, $work, lwork, $info)",
        "solver, $unit, $work, lwork, $info",
    ),
}
OTHERS = {
    "sgemm": {
        AS_TAUGHT: (
            "cublas.set_stream(blas, stream_of(torch_a)); "
            "cublas.sgemm(blas, plain, plain, n, n, n, 1.0, torch_a, n, torch_b, n, 0.0, torch_c, n)"
        ),
        "`torch.mm`": "torch.mm(torch_a, torch_b, out=torch_c)",
        "`cupy.matmul`": "cupy.matmul(cupy_a, cupy_b, out=cupy_c)",
    },
    "saxpy": {"`Tensor.add_`": "torch_y.add_(torch_x)", "`cupy.add`": "cupy.add(cupy_x, cupy_y, out=cupy_y)"},
    "fft": {"`torch.fft.fft`": "torch.fft.fft(torch_signal)", "`cupy.fft.fft`": "cupy.fft.fft(cupy_signal)"},
    "cholesky": {
        "`torch.linalg.cholesky_ex`": "torch.linalg.cholesky_ex(torch_unit)",
        "`cupy.linalg.cholesky`": "cupy.linalg.cholesky(cupy_unit)",
    },
}
IMPORT = "import time; {setup}; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"


def _folders() -> list[Path]:
    return [built(TOOLKIT, ("math",), "mathbind"), installed(*NVMATH), Path(__file__).parent]


def time_calls(rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds by call and contender."""
    return run_isolated(_take_turns, rounds, path=_folders())


def time_imports(rounds: int) -> dict[str, float]:
    """Milliseconds. nvmath's module is also timed without the packages around it, which no user can do."""
    programs = {
        "cudagen": ("pass", "from mathbind import cublas"),
        "nvmath": ("pass", "from nvmath.bindings import cublas"),
        "nvmath, the module alone": ("from support.peer import nvmath_binding", "nvmath_binding('cublas')"),
    }
    path = [*map(str, _folders()[:2]), *sys.path[1:]]
    samples: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(rounds):
        for name, (setup, statement) in programs.items():
            program = IMPORT.format(setup=f"import sys; sys.path[:0] = {path}; {setup}", statement=statement)
            samples[name].append(1e3 * float(subprocess.check_output([sys.executable, "-c", program])))
    return {name: statistics.median(times) for name, times in samples.items()}


def _names() -> dict[str, Any]:
    """What the statements use."""
    import cupy
    import numpy as np
    import torch
    from mathbind import cublas, cufft, cusolverDn, stream_of

    n, length = ORDER, LENGTH
    blas, solver, plan = cublas.create(), cusolverDn.create(), cufft.create()
    cufft.make_plan1d(plan, length, cufft.Type.C2C, 1)
    tensors = {name: torch.eye(n, device="cuda") for name in ("a", "b", "c", "unit")}
    tensors |= {name: torch.zeros(length, device="cuda") for name in ("x", "y")}
    tensors |= {name: torch.zeros(length, dtype=torch.complex64, device="cuda") for name in ("signal", "spectrum")}
    lwork = cusolverDn.spotrf_buffer_size(solver, 0, n, tensors["unit"], n)
    tensors |= {"work": torch.zeros(lwork + 1, device="cuda"), "info": torch.zeros(1, dtype=torch.int32, device="cuda")}
    scalars = np.array([1, 0], "f4")
    names = locals() | {"address_one": scalars.ctypes.data, "address_zero": scalars.ctypes.data + 4}
    names |= {"stream_of": stream_of, "plain": cublas.Operation.N}
    names |= {f"{kind}_{name}": value for kind in ("torch", "cupy") for name, value in (("one", 1.0), ("zero", 0.0))}
    for name, tensor in tensors.items():
        names |= {f"torch_{name}": tensor, f"address_{name}": tensor.data_ptr(), f"cupy_{name}": cupy.asarray(tensor)}
    return names | {f"their_{library}": nvmath_binding(library) for library, *_ in CALLS.values()}


def _take_turns(rounds: int) -> dict[str, dict[str, float]]:
    names, loops, times = _names(), compiled(C_LOOPS), {}
    loaded = Path("/proc/self/maps").read_text().split()
    for call, (library, symbol, statement, for_c) in CALLS.items():
        statements = {
            ADDRESSES: f"{library}.{statement}".replace("$", "address_"),
            TENSORS: f"{library}.{statement}".replace("$", "torch_"),
            ARRAYS: f"{library}.{statement}".replace("$", "cupy_"),
            THEIRS: f"their_{library}.{statement}".replace("$", "address_"),
        }
        path = next(each for each in loaded if f"/lib{library.removesuffix('Dn')}.so" in each)
        values = (ctypes.c_void_p * 8)(*eval(for_c.replace("$", "address_"), names))
        chosen = getattr(loops, call), getattr(ctypes.CDLL(path), symbol), values
        plain, names["least"] = in_c(*chosen), least_binding(*chosen)
        statements[FLOOR] = "least(" + statement.partition("(")[2].replace("$", "address_")
        timers = {C: plain, "C again": plain}
        timers |= {
            title: timeit.Timer(each, globals=names).timeit for title, each in (statements | OTHERS[call]).items()
        }
        times[call] = in_turns(timers, rounds, BATCH, names["torch"].cuda.synchronize)
    return times

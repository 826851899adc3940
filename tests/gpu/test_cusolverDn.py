"""Each function of cuSOLVER Dn gives numpy's or scipy's result, on arrays of just the size that the bindings ask for."""

import re
import traceback
from importlib import import_module

import numpy as np
import pytest
from support.banded import Banded
from support.builds import built
from support.cusolver_calls import Call, OnHost, routines, variants
from support.cusolver_cases import CASES, Inputs
from support.gpu import TOOLKIT
from support.isolation import isolated, run_isolated
from support.toolkits import model

pytestmark = pytest.mark.gpu
SHAPES = [(7, 5), (90, 67)]  # the library has other kernels for small matrices
MOST_CRASHES = 8
DOES_NOTHING = re.compile(r"FAILED cusolverDn.sytri .*NotImplementedError")  # in CUDA 13.0's cuSOLVER


def packages():
    return [built(TOOLKIT, ("math",), "mathbind")]


def started():
    import_module("torch").ones(1, device="cuda")
    dn = import_module("mathbind.cusolverDn")
    return dn, dn.create()


def run_case(dn, handle, routine, inputs, options):
    case = CASES[routine.family][0](inputs, **options)
    out = Call(dn, handle, routine, inputs.dtype.str[1:], next(case), Banded, OnHost).run()
    try:
        case.send(out)
    except StopIteration:
        return


def failures_of(dn, handle, routine):
    """This raises if a fault has spoilt the context."""
    for (dtype, options), shape in ((each, shape) for each in variants(routine) for shape in SHAPES):
        try:
            run_case(dn, handle, routine, Inputs(routine.family, dtype, *shape), options)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.line for each in frames if "_cases" in each.filename and each.name != "close"]
            yield f"{routine.function.name} {dtype} {shape} {options}: {error!r} {' '.join(lines)}"
            import_module("torch").cuda.synchronize()


def run_the_rest(wanted, log):
    """The log has each function as it is begun, and each failure."""
    dn, handle = started()
    with log.open("a", buffering=1) as file:
        for routine in wanted:
            print(routine.function.name, file=file)
            if dn.is_available(routine.within(dn).__name__):
                for failure in failures_of(dn, handle, routine):
                    print(f"FAILED {failure}".replace("\n", " "), file=file)
            else:
                print(f"MISSING {routine.function.name}", file=file)


def test_each_function_gives_the_known_result(tmp_path):
    """After a crash, another process goes on with the next function."""
    path, log = packages(), tmp_path / "log"
    waiting, crashes, lines = routines(model(TOOLKIT, "cusolverDn")), [], []
    log.touch()
    while waiting and len(crashes) < MOST_CRASHES:
        try:
            run_isolated(run_the_rest, waiting, log, path=path)
        except AssertionError as crash:
            account = str(crash).partition("Extension modules")[0].partition("Current thread")[0]
            crashes.append(f"CRASHED after {log.read_text().splitlines()[-1:]}: {account[-400:]}")
        lines = log.read_text().splitlines()
        waiting = [each for each in waiting if each.function.name not in lines]
    failures = [line for line in lines if line.startswith("FAILED") and not DOES_NOTHING.match(line)]
    assert not crashes + failures, "\n".join(crashes + failures)
    assert sum(line.startswith("MISSING") for line in lines) < 10  # the library may be older than the headers


@isolated(packages)
def test_the_library_does_without_the_pointers_that_may_be_null():
    dn, handle = started()
    a, w, info = Banded(np.diag([3.0, 1.0, 2.0])), Banded(np.zeros(3)), Banded(np.zeros(1, "i4"))
    needed = dn.dgetrf_buffer_size(handle, 3, 3, a, 3)
    assert dn.dgetrf_buffer_size(handle, 3, 3, None, 3) == needed > 0
    with pytest.raises(ValueError, match=f"'workspace'.* but needs {needed}"):
        dn.dgetrf(handle, 3, 3, a, 3, Banded(np.zeros(needed - 1)), None, info)

    params, double = dn.create_params(), dn.cudaDataType.R_64F
    problem = (handle, params, dn.EigMode.NOVECTOR, dn.EigRange.I, dn.FillMode.LOWER, 3, double)
    on_device, on_host = dn.xsyevdx_buffer_size(*problem, None, 3, None, None, 1, 2, None, double, None, double)
    workspaces = (Banded(np.zeros(on_device, "u1")), on_device, np.zeros(on_host, "u1"), on_host)
    assert dn.xsyevdx(*problem, a, 3, None, None, 1, 2, double, w, double, *workspaces, info) == 2
    assert w.get()[:2] == pytest.approx([1, 2])

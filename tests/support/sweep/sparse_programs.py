"""The cases of `support.cusparse_cases`, which give each function of cuSPARSE matrices with a valid pattern."""

from functools import partial

from support import cusparse_generic, cusparse_legacy  # noqa: F401 (they fill CASES)
from support.cusparse_cases import CASES, Trial
from support.sweep.changes import changed_enums, changed_types

# The case in which each function that takes a cudaDataType is tried with every one.
WITH_EVERY_TYPE = (
    "spmv csr, spmv coo, spmv csc, spmv const, spmv sliced_ell, spmm columns, spmm rows, spmm coo, spmm bsr, "
    "spmm prepared, spmm_of_blocked_ell, sddmm preprocessed, spsv lower, spsm plain, spgemm default, spgemm_for_reuse, "
    "sparse_to_dense csr, dense_to_sparse csr, axpby, gather_and_scatter, rot, spvv, csr2csc, spmv preprocessed"
).split(", ")


class Recorded(Trial):
    """test_cusparse.py holds the same cases against scipy."""

    def make(self, given):
        change, is_number = self.sp.change, given.values.dtype.kind in "fc"
        element = getattr(change, "results" if given.is_written else "inputs", None) if is_number else None
        return self.sp.holding(given.values, element)

    def equal(self, answer, expected):
        pass

    def has_nonzeros(self, descriptor, count):
        pass


class Constant:
    """It has each descriptor that is only read made by the function for constant ones."""

    def __call__(self, recorder, step):
        twin = recorder.library.wrappers.get(step.wrapper.name.replace("create_", "create_const_"))
        if twin and None not in step.arguments.values():
            step.wrapper = twin


def programs(library):
    for name, (run, dtypes, options) in CASES.items():
        for dtype in dtypes:
            yield f"{name}, {dtype}", partial(one_case, run, dtype, options)
        first = partial(one_case, run, dtypes[0], options)
        if name in WITH_EVERY_TYPE:
            yield f"{name}, constant", first, Constant()
            for title, change in changed_types(library, None, mixes=name.startswith(("spm", "sddmm", "spvv", "axpby"))):
                yield f"{name}, {title}", first, change
        for dtype in dtypes:
            for title, change in changed_enums(*_called_in(library, run, dtype, options)):
                yield f"{name}, {dtype}, {title}", partial(one_case, run, dtype, options), change


def _called_in(library, run, dtype, options):
    """The functions that a case calls, as a run on nothing shows."""
    called = []

    class Nothing:
        def __getattr__(self, name):
            if name not in library.wrappers:
                return getattr(library.module, name)
            called.append(library.wrappers[name])
            return lambda *_: (8, 8, 8) if name == "sp_gemm_reuse_nnz" else 8

    class Unmade(Recorded):
        def make(self, given):
            return None

    run(Unmade(Nothing(), None, dtype), **options)
    return called


def one_case(run, dtype, options, sp, handle):
    sp.library.module.set_pointer_mode(handle, sp.PointerMode.HOST)
    sp.repeat_from_here()
    run(Recorded(sp, handle, dtype), **options)


def shared(module):
    return module.create()

"""The cases of `support.cusparse_cases`, which give each function of cuSPARSE matrices with a valid pattern."""

from functools import partial

from support import cusparse_generic, cusparse_legacy  # noqa: F401 (they fill CASES)
from support.cusparse_cases import CASES, Trial
from support.sweep.changes import changed_enums, changed_indices, changed_types

# The case in which each function that takes a cudaDataType is tried with every one.
WITH_EVERY_TYPE = [
    "spmv csr",
    "spmv coo",
    "spmv csc",
    "spmv sliced_ell",
    "spmm columns",
    "spmm rows",
    "spmm coo",
    "spmm bsr",
    "spmm prepared",
    "spmm_of_blocked_ell",
    "sddmm preprocessed",
    "spsv lower",
    "spsm plain",
    "spgemm default",
    "spgemm in_chunks",
    "spgemm_for_reuse",
    "sparse_to_dense csr",
    "dense_to_sparse csr",
    "axpby",
    "gather_and_scatter",
    "rot",
    "spvv",
    "csr2csc",
    "spmv preprocessed",
]


class Recorded(Trial):
    """test_cusparse.py holds the same cases against scipy."""

    def make(self, given):
        change, is_number = self.sp.change, given.values.dtype.kind in "fc"
        element = getattr(change, "results" if given.is_written else "inputs", None) if is_number else None
        is_changed_index = given.values.dtype.kind == "i" and hasattr(change, "indices")
        return self.sp.holding(given.values.astype(change.indices) if is_changed_index else given.values, element)

    def equal(self, answer, expected):
        pass

    def has_nonzeros(self, descriptor, count):
        pass


class Constant:
    """It stands for the module, and makes each descriptor whose arrays are only read by the function for that."""

    def __init__(self, module, trial):
        self._module, self._trial = module, trial

    def __getattr__(self, name):
        twin = getattr(self._module, name.replace("create_", "create_const_"), None) if "const" not in name else None
        usual = getattr(self._module, name)
        if not (twin and name.startswith("create_")):
            return usual

        def create(*arguments):
            written = [array for given, array in self._trial.arrays if given.is_written]
            return (usual if any(each is None or any(each is one for one in written) for each in arguments) else twin)(*arguments)  # fmt: skip

        return create


def programs(library):
    for name, (run, dtypes, options) in CASES.items():
        for dtype in dtypes:
            program = partial(one_case, run, dtype, options, False)
            yield f"{name}, {dtype}", program
            # The indices of the other case of gemvi suit its matrix either way round.
            for title, change in changed_enums(*_called_in(library, program)) if name != "gemvi plain" else ():
                yield f"{name}, {dtype}, {title}", program, change
        for is_constant in (False, True) if name in WITH_EVERY_TYPE else ():
            program = partial(one_case, run, dtypes[0], options, is_constant)
            called, mixes = _called_in(library, program), name.startswith(("spm", "sddmm", "spvv", "axpby"))
            changes = [*changed_types(library, called, mixes and not is_constant)]
            for title, change in changes + [*changed_indices(library, called)] * (name != "csr2csc"):
                yield f"{name}, {title}{', constant' * is_constant}", program, change


def _called_in(library, program):
    """The functions that a case calls, as a run on nothing shows."""
    called = []

    class Nothing:
        change = None

        def holding(self, *_):
            return object()

        def __getattr__(self, name):
            def call(*_):
                called.append(library.wrappers[name])
                return (8, 8, 8) if name == "sp_gemm_reuse_nnz" else 8

            return call if name in library.wrappers else getattr(library.module, name)

    program(Nothing(), None)
    return called


def one_case(run, dtype, options, is_constant, sp, handle):
    if handle:
        sp.repeat_from_here()
        sp.set_pointer_mode(handle, sp.PointerMode.HOST)
    trial = Recorded(sp, handle, dtype)
    trial.sp = Constant(sp, trial) if is_constant else sp
    run(trial, **options)


def shared(module):
    return module.create()

"""cuSOLVER Dn on a fake library. test_lapack_extents.py has the extents that LAPACK can show."""

import ctypes
import json
import re
from contextlib import nullcontext

import numpy as np
import pytest
from support.builds import cudagen
from support.cusolver_calls import ON_HOST, Call, OnHost, keywords_of, plain, routines, variants
from support.cusolver_cases import CASES, Inputs
from support.fake import load_fake
from support.isolation import run_isolated
from support.math_libraries import OnDevice, module, on_device
from support.own import report_of, sibling
from support.toolkits import model

LWORK = 11  # what the fake answers for every workspace
PAGE_LOCKED = ctypes.create_string_buffer(1 << 16)
R_64F, C_64F = 1, 5


@pytest.fixture(scope="module")
def dn():
    return module("cusolverDn")


@pytest.fixture(scope="module")
def library(dn):
    return load_fake(library="cusolverDn")


@pytest.fixture
def handle(dn):
    return dn.create()


def answering_sizes(fake, name):
    (function,) = (each for each in fake.api.functions if each.name == name)

    def answer(*values):
        for parameter, value in zip(function.signature.parameters, values, strict=True):
            if re.match("[lL]work|workspaceInBytes", parameter.name):
                value[0] = LWORK

    return fake.on(name, answer)


def wrong_arrays(array, *, is_on_host, has_type, is_written):
    """Each with the exception that it must bring, and a part of its message."""
    place, misplace = (np.asarray, OnDevice) if is_on_host else (OnDevice, np.asarray)
    yield place(array[:-1]), ValueError, f"needs {len(array)}\\b"
    yield misplace(array), TypeError, "host memory"
    if has_type:
        yield place(np.zeros(8 * len(array), "f2")), TypeError, f"must hold {array.dtype}"
    if is_written:
        yield place(read_only(array)), TypeError, "read-only"


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def check_each_array(routine, call):
    call.function(**call.arguments)
    for keyword, value in call.arguments.items():
        *others, last = value if isinstance(value, list) else [value]
        if not isinstance(last, OnDevice | OnHost):
            continue
        array, is_on_host = getattr(last, "array", last), plain(keyword) in ON_HOST
        facts = {"has_type": array.dtype != "u1", "is_written": not routine.only_reads(keyword)}
        for wrong, exception, message in wrong_arrays(np.asarray(array), is_on_host=is_on_host, **facts):
            with pytest.raises(exception, match=f"'{keyword}'.*{message}"):
                call.function(**call.arguments | {keyword: [*others, wrong] if others else wrong})
                pytest.fail(f"{call.function.__name__} does not say {message!r} of {keyword}")
        if routine.only_reads(keyword):
            call.function(**call.arguments | {keyword: OnDevice(read_only(array))})


def check_each_function(release):
    dn, fake, driver = module("cusolverDn", release), load_fake(release, "cusolverDn"), load_fake()
    handle, found = dn.create(), routines(fake.api)
    with driver.on("cuMemHostAlloc", lambda out, *_: out.__setitem__(0, ctypes.addressof(PAGE_LOCKED))):
        for routine in found:
            name = routine.function.name + "_bufferSize"
            with answering_sizes(fake, name) if routine.within(dn, "_bufferSize") else nullcontext():
                for dtype, options in variants(routine):
                    given = next(CASES[routine.family][0](Inputs(routine.family, dtype, 7, 5), **options))
                    check_each_array(routine, Call(dn, handle, routine, dtype, given, OnDevice, OnHost))
    return len(found)


def test_the_arrays_of_each_gpu_case_pass_and_no_shorter_or_other_ones_do(dn):
    """So the GPU's guard bands test the very sizes that the bindings ask for."""
    assert check_each_function("13.1") > 160


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", ["12.4", "12.9", "13.5"])
def test_the_same_holds_for_the_functions_of_other_releases(release):
    assert run_isolated(check_each_function, release) > 160


def test_no_family_is_missing_from_the_gpus_cases():
    assert {each.family for release in ("12.9", "13.5") for each in routines(model(release, "cusolverDn"))} == CASES.keys()  # fmt: skip


def test_only_the_loggers_callback_is_raw(dn):
    report = report_of(dn)
    assert re.findall(r"- `(\w+)`", report.partition("## Left out")[0]) == ["cusolverDnLoggerSetCallback"]
    assert "does not fit" not in report and "rule:" not in report


def test_each_buffer_size_takes_null_arrays_and_returns_its_sizes(dn, library, handle):
    for routine in routines(library.api):
        if sizer := routine.within(dn, "_bufferSize"):
            arguments = dict.fromkeys(keywords_of(sizer).values(), 0) | {"handle": handle, "n": 4}
            arguments |= {keyword: 4 for keyword in ("m", "k", "nrhs", "lda") if keyword in arguments}
            if routine.family == "sygvdx":  # which writes to it
                arguments["meig"] = np.zeros(1, "i4")
            with answering_sizes(library, routine.function.name + "_bufferSize"):
                if routine.family == "gels" and routine.prefix in ("CK", "CE", "CY", "IRSX"):  # these use more
                    assert sizer(**arguments) > LWORK + 4864
                else:
                    assert sizer(**arguments) == ((LWORK, LWORK) if routine.prefix == "X" else LWORK)


def test_the_enums_and_the_exception_are_those_of_the_module_cusolver(dn, library, handle):
    cusolver = sibling(dn, "cusolver")
    assert dn.cuSOLVERError is cusolver.cuSOLVERError and dn.EigMode is cusolver.EigMode
    with (
        library.returning("cusolverDnSpotrf_bufferSize", 3),
        pytest.raises(
            cusolver.cuSOLVERError, match=r"spotrf_buffer_size: CUSOLVER_STATUS_INVALID_VALUE \(3\)"
        ) as caught,
    ):
        dn.spotrf_buffer_size(handle, 0, -1, None, 1)
    assert caught.value.status is cusolver.Status.INVALID_VALUE
    with pytest.raises(cusolver.cuSOLVERError, match="ZERO_PIVOT"):
        dn.check_status(10)


def test_cublas_enums_are_taken_from_another_package_too(dn, library, handle):
    cublas = module("cublas")
    with library.on("cusolverDnSpotrf_bufferSize") as calls:
        dn.spotrf_buffer_size(handle, cublas.FillMode.UPPER, 2, None, 2)
        dn.spotrf_buffer_size(handle, dn.FillMode.UPPER, 2, None, 2)
    assert [each.arguments["uplo"] for each in calls] == [1, 1]
    with pytest.raises(TypeError, match="expected a member of FillMode, but T is a member of Operation"):
        dn.spotrf_buffer_size(handle, cublas.Operation.T, 2, None, 2)


def test_parse_gives_the_model_of_the_library_that_is_named():
    result = cudagen("parse", "--cuda-version", "13.1", "--library", "cusolverDn")
    assert "cusolverDnCreate" in {each["name"] for each in json.loads(result.stdout)["functions"]}


def test_a_job_is_a_letter_or_its_code(dn, library, handle):
    def gesvd(jobu, u):
        a, s, info = on_device(6), on_device(2), on_device(1, "i4")
        dn.sgesvd(handle, jobu, "N", 3, 2, a, 3, s, u, 3, None, 2, None, 0, None, info)

    with library.on("cusolverDnSgesvd") as calls:
        gesvd("A", on_device(9)), gesvd(ord("S"), on_device(6)), gesvd("O", None)
    assert [chr(each.arguments["jobu"]) for each in calls] == ["A", "S", "O"]
    with pytest.raises(ValueError, match=r"'u'.*no memory at address 0"):
        gesvd("S", None)
    for wrong in ("", "AS", "é"):
        with pytest.raises(ValueError, match=r"'jobu'.*expected one letter"):
            gesvd(wrong, None)


def test_the_limits_of_a_range_have_the_real_type_of_the_matrix(dn, library, handle):
    mode, chosen, seen = dn.EigMode.NOVECTOR, dn.EigRange, []

    def syevdx(which, vl, vu):
        a, w, info = on_device(4, "c16"), on_device(2, "f8"), on_device(1, "i4")
        return dn.xsyevdx(handle, 0, mode, which, 0, 2, C_64F, a, 2, vl, vu, 1, 2, R_64F, w, C_64F, 0, 0, 0, 0, info)

    def answer(*values):
        seen.append([ctypes.c_double.from_address(each).value if each else None for each in values[9:11]])
        values[13][0] = 2

    with library.on("cusolverDnXsyevdx", answer):
        assert syevdx(chosen.V, 0.25, np.array([7.0])) == 2
        syevdx(chosen.ALL, 0.5, None)
    assert seen == [[0.25, 7.0], [0.5, None]]
    with pytest.raises(ValueError, match=r"'vl'.*write 0\.0"):
        syevdx(chosen.V, 0, 1.0)
    with pytest.raises(TypeError, match=r"'vu'.*float64"):
        syevdx(chosen.V, 0.0, np.ones(1, "f4"))


def test_a_part_of_a_matrix_will_do_with_its_own_leading_dimension(dn, handle):
    part, info = OnDevice(np.zeros((8, 8), "f4", order="F")[2:5, 1:4]), on_device(1, "i4")
    dn.spotrf(handle, 0, 3, part, 8, None, 0, info)
    with pytest.raises(ValueError, match=r"'a'.*would reach outside it"):
        dn.spotrf(handle, 0, 3, part, 3, None, 0, info)


def test_a_view_is_refused_just_where_the_library_would_overwrite_its_gaps(dn, library, handle):
    refused = set()
    for routine in routines(library.api):
        if routine.family not in ("orgtr", "orgqr", "gesvdp", "gesvdj", "gesvdjBatched"):
            continue
        for dtype, options in variants(routine):
            given = next(CASES[routine.family][0](Inputs(routine.family, dtype, 7, 5), **options))
            with answering_sizes(library, routine.function.name + "_bufferSize"):
                call = Call(dn, handle, routine, dtype, given, OnDevice, OnHost)
            for name in {"a", "u", "v"} & given.keys():
                *batch, rows, columns = given[name].shape
                view = np.zeros((columns * (batch or [1])[0], call.arguments[f"ld{name}"]), dtype)[:, :rows]
                with pytest.raises(ValueError, match=f"'{name}'") if call.writes_gaps(name) else nullcontext():
                    call.function(**call.arguments | {name: OnDevice(view)})
                refused |= {routine.family} if call.writes_gaps(name) else set()
    assert refused == {"orgtr", "gesvdp", "gesvdjBatched"}


def test_the_refining_solver_takes_any_type_until_its_precision_is_known(dn, handle):
    params, infos = dn.irs_params_create(), dn.irs_infos_create()

    def solve(dtype):
        a, b, x = (on_device(4, dtype) for _ in "abx")
        dn.irs_xgesv(handle, params, infos, 2, 2, a, 2, b, 2, x, 2, None, 0, on_device(1, "i4"))

    solve("f4")
    dn.irs_params_set_solver_main_precision(params, dn.PrecType.R_64F)
    solve("f8")
    with pytest.raises(TypeError, match=r"'d_a'.*must hold float64"):
        solve("f4")


def test_the_residual_history_is_returned_or_stored(dn, library):
    infos, stored = dn.irs_infos_create(), np.zeros(1, "u8")
    with library.on("cusolverDnIRSInfosGetResidualHistory", lambda _, out: out.__setitem__(0, 0x7F00_0000_1000)):
        dn.irs_infos_get_residual_history(infos, stored.ctypes.data)
        assert dn.irs_infos_get_residual_history(infos) == stored[0] == 0x7F00_0000_1000


@pytest.mark.parametrize(
    "names",
    ["create destroy", "create_params destroy_params", "create_syevj_info destroy_syevj_info",
     "create_gesvdj_info destroy_gesvdj_info", "irs_params_create irs_params_destroy",
     "irs_infos_create irs_infos_destroy"],
)  # fmt: skip
def test_a_destroyed_handle_is_refused(dn, names):
    create, destroy = (getattr(dn, name) for name in names.split())
    made = create()
    destroy(made)
    with pytest.raises(ValueError, match="has been destroyed"):
        destroy(made)


def test_a_call_waits_for_its_arrays_on_the_handles_stream(dn, library, handle):
    ours, producer, driver = 0x5000, 0x6000, load_fake()
    a, info = on_device(4, stream=producer), on_device(1, "i4", stream=ours)
    with (
        library.on("cusolverDnGetStream", lambda _, stream: stream.__setitem__(0, ours)),
        driver.on("cuEventRecord"),
        driver.on("cuStreamWaitEvent") as calls,
    ):
        dn.spotrf_buffer_size(handle, 0, 2, a, 2)
        assert not calls
        dn.spotrf(handle, 0, 2, a, 2, None, 0, info)
    assert [(each.name, each.arguments["hStream"]) for each in calls[:2]] == [("cuEventRecord", producer), ("cuStreamWaitEvent", ours)]  # fmt: skip

import pytest
from support.builds import cudagen
from support.peer import installed

WRONG_ENUM = "CUfunction_attribute has no member CU_FUNC_CACHE_PREFER_SHARED; it belongs to CUfunc_cache"


def check(folder, *arguments, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_bytes(text if isinstance(text, bytes) else text.encode())
    return cudagen("check", ".", *(arguments or ("--cuda-version", "13.1")), cwd=folder)


@pytest.mark.parametrize(
    ("source", "place"),
    [
        (
            "from cuda.bindings import driver as binding\nattr = binding.CUfunction_attribute\nflag = attr.CU_FUNC_CACHE_PREFER_SHARED",
            "3:13",
        ),
        ("import cuda.bindings.driver\ncuda.bindings.driver.CUfunction_attribute.CU_FUNC_CACHE_PREFER_SHARED", "2:43"),
        (
            "from cudabind.driver import CUfunction_attribute as A\ndef f():\n    return 'é', A.CU_FUNC_CACHE_PREFER_SHARED",
            "3:19",
        ),
        ("from cudabind.driver import *\r\nCUfunction_attribute.CU_FUNC_CACHE_PREFER_SHARED\r\n", "2:22"),
        ("\ufefffrom helper import cu\ncu.CUfunction_attribute.CU_FUNC_CACHE_PREFER_SHARED", "2:25"),
    ],
)
def test_a_member_of_the_wrong_enum(source, place, tmp_path):
    result = check(tmp_path, program=source, helper="from cuda.bindings import driver as cu")
    assert (result.returncode, result.stdout) == (1, f"program.py:{place}: {WRONG_ENUM}\n")


def test_a_name_that_one_toolkit_lacks(tmp_path):
    source = "from acme._cuda import driver\ndriver.CUjit_target.CU_TARGET_COMPUTE_101\ndriver.cuCtxGetDevice_v2"
    lines = check(
        tmp_path, "--cuda-version", "12.9", "--cuda-version", "13.1", "--package", "acme._cuda", a=source
    ).stdout.splitlines()
    assert (
        len(lines) == 2
        and "no member CU_TARGET_COMPUTE_101 in CUDA 13.1" in lines[0]
        and "no cuCtxGetDevice_v2 in CUDA 12.9" in lines[1]
    )


def test_what_is_not_a_finding(tmp_path):
    source = """
from cuda.bindings import driver
open("ran", "w")
driver.CUresult.CUDA_SUCCESS.value, driver.CUresult.__members__
if hasattr(driver, "cuFuture"):
    driver.cuFuture()
def shadowed(driver):
    return driver.anything
"""
    result = check(tmp_path, a=source)
    assert (result.returncode, result.stdout) == (0, "") and "guards against: 1" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_file_that_does_not_parse_does_not_stop_the_rest(tmp_path):
    result = check(tmp_path, a="def (", b=b"# coding: latin-1\n# \xe9\nfrom cudabind.driver import cuFoo")
    assert result.returncode == 1 and [line.split(": ")[:2] for line in result.stdout.splitlines()] == [
        ["a.py:1:5", "not checked"],
        ["b.py:3:29", "driver has no cuFoo in CUDA 13.1"],
    ]


def test_coverage(tmp_path):
    source = "from cudabind import driver\nkinds = driver.CUfunc_cache\nkinds.CU_FUNC_CACHE_PREFER_L1, kinds.CU_FUNC_CACHE_PREFER_NONE"
    output = check(tmp_path, "--cuda-version", "13.1", "--coverage", "CUfunc_cache", a=source).stdout
    assert output.splitlines()[1:] == ["  CU_FUNC_CACHE_PREFER_SHARED = 1", "  CU_FUNC_CACHE_PREFER_EQUAL = 3"]


def test_published_projects_raise_no_false_alarm():
    result = cudagen("check", installed("numba-cuda==0.30.4", "cuda-core==0.5.1"), "--cuda-version", "13.1")
    assert (result.returncode, result.stdout) == (0, "")


def test_the_bug_that_shipped_in_numba_cuda_is_found():
    lines = cudagen("check", installed("numba-cuda==0.17.0"), "--cuda-version", "13.1").stdout.splitlines()
    assert sum("it belongs to CUfunc_cache" in line for line in lines) == 4 and any(
        line.endswith(WRONG_ENUM) for line in lines
    )

import json

import pytest
from support.builds import cudagen
from support.conda import c_libraries
from support.peer import installed
from support.toolkits import ROOT

WRONG_ENUM = "CUfunction_attribute has no member CU_FUNC_CACHE_PREFER_SHARED; it belongs to CUfunc_cache."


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
    result = check(
        tmp_path,
        a="from cudabind import driver; def (",
        idle="def (",
        b=b"# coding: latin-1\n# \xe9\nfrom cudabind.driver import cuFoo",
    )
    assert "Could not read: a.py." in result.stderr
    assert result.returncode == 1 and [line.split(": ")[:2] for line in result.stdout.splitlines()] == [
        ["a.py:1:30", "not checked"],
        ["b.py:3:29", "the driver module has no cuFoo in CUDA 13.1."],
    ]


def test_coverage(tmp_path):
    source = "from cudabind import driver\nkinds = driver.CUfunc_cache\nkinds.CU_FUNC_CACHE_PREFER_L1, f'{kinds.CU_FUNC_CACHE_PREFER_NONE}'  # CU_FUNC_CACHE_PREFER_EQUAL"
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


def test_an_import_is_not_taken_for_a_file_of_the_same_name(tmp_path):
    (tmp_path / "mylib").mkdir()
    (tmp_path / "mylib/torch.py").write_text(
        "import torch\nfrom cuda.bindings import driver as cuda\ntorch.cuda.current_stream()"
    )
    assert check(tmp_path, a="import torch\ntorch.cuda.current_stream()").stdout == ""


def test_a_package_of_the_users_by_relative_import_by_major_and_raising(tmp_path):
    (tmp_path / "pyproject.toml").write_text((ROOT / "examples/acme/pyproject.toml").read_text())
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/__init__.py").write_text(
        "from ._cuda import driver\n"
        "from ._cuda.cu12 import driver as old\n"
        "free, total = driver.cuMemGetInfo()\n"
        "status, free, total = driver.cuMemGetInfo()\n"
        "old.cuCtxCreate(0, 0)\n"
    )
    assert [line.split(": ")[0] for line in cudagen("check", ".", cwd=tmp_path).stdout.splitlines()] == [
        "acme/__init__.py:4:1"
    ]


def test_a_library_of_the_users_needs_no_toolkit(tmp_path):
    c_libraries()
    result = check(
        tmp_path, "--library", ROOT / "examples/zlib/zlib.toml", a="from cudabind import zlib\nzlib.compressBound()"
    )
    assert result.stdout == "a.py:2:1: compressBound gets 0 arguments, but takes 1. Write compressBound(sourceLen).\n"


def test_a_name_that_a_star_no_longer_brings(tmp_path):
    output = check(tmp_path, a="from cuda.bindings.runtime import *\ncudaFree(0)\ncudaThreadExit()\nunrelated()").stdout
    assert output.startswith("a.py:3:1: the runtime module has no cudaThreadExit") and output.count("\n") == 1


def test_notebooks(tmp_path):
    cells = [
        ("markdown", "driver.cuNothing"),
        ("code", "%pip install x\n!ls \\\n  -l\nfrom cuda.bindings import driver\ndriver?"),
        ("code", "%%bash\nls ("),
        ("code", "def ("),
        ("code", ["%%time\n", "x = (7\n", "  % 2)\n", "driver.cuCtxCreate(0, 0)"]),
        ("code", "  # indented as a whole\n  if x:\n      driver.cuGone"),
    ]
    notebook = {"cells": [{"cell_type": kind, "source": source} for kind, source in cells], "nbformat": 4}
    (tmp_path / "a.ipynb").write_text("\ufeff" + json.dumps(notebook))
    (tmp_path / "b.ipynb").write_text("[]")
    assert [line.split(": ")[:2] for line in check(tmp_path).stdout.splitlines()] == [
        ["a.ipynb:cell 4:1:5", "not checked"],
        ["a.ipynb:cell 5:4:1", "cuCtxCreate gets 2 arguments, but takes 3 in CUDA 13.1. It changed in 13.0, from cuCtxCreate(flags, dev). Write cuCtxCreate(ctxCreateParams, flags, dev)."],
        ["a.ipynb:cell 6:3:14", "the driver module has no cuGone in CUDA 13.1."],
        ["b.ipynb:1:1", "not checked"],
    ]  # fmt: skip


@pytest.mark.parametrize(("name", "language"), [("a.ipynb", "python3"), ("a.IPYNB", "Python"), ("a.ipynb", "ipython")])
def test_a_notebook_under_another_name(name, language, tmp_path):
    cell = {"cell_type": "code", "source": "from cudabind.driver import cuGone"}
    (tmp_path / name).write_text(json.dumps({"cells": [cell], "metadata": {"kernelspec": {"language": language}}}))
    assert check(tmp_path).stdout.startswith(f"{name}:cell 1:1:29: the driver module has no cuGone")


def test_a_syntax_error_in_the_import_of_the_bindings(tmp_path):
    broken = {
        "a": "from cuda.bindings import driver,",
        "b": "from cuda.bindings import (driver",
        "c": "from cuda improt cudart",
        "d": "import cudabind.driver as",
        "e": "from cudabind import driver\ndriver.CUstream\n\ndef f():\n    form cudabind import runtime\n",
    }
    result = check(tmp_path, "--cuda-version", "13.1", "--format", "json", **broken)
    assert (result.returncode, json.loads(result.stdout)["summary"]["unread"]) == (1, [f"{each}.py" for each in broken])


def test_a_module_of_nvmath_that_we_lack(tmp_path):
    source = "from nvmath.bindings import cudss\nimport nvmath.bindings.cutensor\nfrom nvmath.bindings import cublas"
    result = check(tmp_path, "--cuda-version", "13.1", "--package", "nvmath.bindings", a=source)
    assert result.returncode == 1 and result.stdout.splitlines() == [
        "a.py:1:29: cudagen has no module cudss. Go on importing it from nvmath.",
        "a.py:2:8: cudagen has no module cutensor. Go on importing it from nvmath.",
    ]


def test_cython(tmp_path):
    (tmp_path / "a.pxd").write_text(
        "from cuda.bindings cimport cydriver\nfrom cuda.bindings.cyruntime cimport (\n    cudaFree,\n    cudaThreadExit as leave,\n)\n"
    )
    (tmp_path / "a.pyx").write_text(
        "from cuda cimport ccudart\n"
        "cdef cydriver.CUstream stream  # cydriver.cuGone\n"
        "cdef int f() nogil:\n"
        "    IF CUDA_MAJOR >= 13:\n"
        "        cydriver.cuInit(cydriver.CUresult.CUDA_SUCCESS)\n"
        "    ELSE:\n"
        "        cydriver.cuCtxCreate_v3()\n"
        "    return cydriver.cuMemAdvise_v2('cydriver.cuGone')\n"
    )
    lines = check(tmp_path).stdout.splitlines()
    assert [line.split(": ")[0] for line in lines] == ["a.pxd:4:5", "a.pyx:1:19", "a.pyx:8:21"]
    assert lines[0].endswith(
        "the cyruntime module has no cudaThreadExit in CUDA 13.1. It was removed in 13.0. Use cudaDeviceReset."
    )


def test_as_a_gate(tmp_path):
    source = "from cudabind import driver\ndriver.cuCtxCreate(\n    0, 0\n)  # cudagen: ignore\ndriver.cuCtxCreate_v3\n"
    (tmp_path / "old").mkdir()
    for name in ("old/a.py", "x_pb2.py", "a,%.py"):
        (tmp_path / name).write_text(source)
    arguments = ["--cuda-version", "13.1", "--exclude", "old/", "--exclude", "*_pb2.py", "--format"]
    report = json.loads(check(tmp_path, *arguments, "json").stdout)
    assert report["summary"] == {"files": 1, "resolved": 2, "guarded": 0, "unverified": 0, "ignored": 1, "unread": []}
    assert [(f["file"], f["line"], f["rule"], f["releases"]) for f in report["findings"]] == [
        ("a,%.py", 5, "name", ["13.1"])
    ]
    result = check(tmp_path, *arguments, "github")
    assert result.returncode == 1 and result.stdout.startswith(
        "::error file=a%2C%25.py,line=5,col=8,title=cudagen::the driver"
    )


def test_guarded_problems_can_be_listed(tmp_path):
    source = "from cudabind import driver\nif driver.CUDA_VERSION < 13000:\n    driver.cuCtxCreate_v3\n"
    result = check(tmp_path, "--cuda-version", "13.1", "--guarded", a=source)
    assert result.returncode == 0 and result.stdout.startswith(
        "a.py:3:12: the driver module has no cuCtxCreate_v3 in CUDA 13.1."
    )
    assert result.stdout.endswith(". The guard is at a.py:2.\n")
    (row,) = json.loads(check(tmp_path, "--cuda-version", "13.1", "--guarded", "--format", "json").stdout)["guarded"]
    assert (row["line"], row["guard"]) == (3, {"file": "a.py", "cell": None, "line": 2})


def test_the_breaks_behind_the_helper_of_cuda_core_are_found():
    """These are the lines that its releases 0.3.1 and 0.3.2 changed for CUDA 13."""
    result = cudagen("check", installed("cuda-core==0.3.0"), "--cuda-version", "13.1", "--format", "json")
    found = [(each["file"].rpartition("/")[2], each["line"]) for each in json.loads(result.stdout)["findings"]]
    assert found == [("_device.py", 1053), *(("_graph.py", line) for line in (479, 489, 496, 500, 680, 688))]


def test_cuda_core_guards_its_checkpoints_by_a_list_of_names():
    result = cudagen("check", installed("cuda-core==1.2.0"), "--cuda-version", "12.9", "--guarded")
    lines = [line for line in result.stdout.splitlines() if "/checkpoint.py:" in line]
    assert lines and all("The guard is at" in line for line in lines)


def test_a_math_library_returns_no_status(tmp_path):
    output = check(tmp_path, a="from cudabind import cublas\nerr, h = cublas.create()\nh = cublas.create()").stdout
    assert output.startswith("a.py:2:1: create is unpacked, but gives only handle") and output.count("\n") == 1


def test_two_copies_of_a_package_each_use_their_own_helper(tmp_path):
    for copy, start in (("one", 0), ("two", 1)):
        (tmp_path / copy / "pkg").mkdir(parents=True)
        (tmp_path / copy / "pkg/__init__.py").write_text(f"def ok(result):\n    return result[{start}:]")
        (tmp_path / copy / "pkg/a.py").write_text(
            "from pkg import ok\nfrom cudabind import driver\nfree, total = ok(driver.cuMemGetInfo())"
        )
    assert [line.split(": ")[0] for line in check(tmp_path).stdout.splitlines()] == ["one/pkg/a.py:3:1"]


def test_resolving_nothing_is_said(tmp_path):
    result = check(tmp_path, a="from acme._cuda import driver\ndriver.cuGone")
    assert result.returncode == 0 and "No use of the bindings was found" in result.stderr


def test_with_no_network_the_release_is_as_exact_as_the_cache(index, offline, tmp_path):
    for version, members in (("13.0.0", "RED, BLUE"), ("13.1.0", "RED"), ("13.2.0", "RED")):
        index.add(version, members)
    enum = "from cudabind import driver\ndriver.CUcolour.BLUE"
    (tmp_path / "a.py").write_text(enum)

    def run(*arguments, env):
        return cudagen(*arguments, cwd=tmp_path, cache_dir=tmp_path / "cache", env=env).stdout

    run("parse", "--cuda-version", "13.0", env=index.env), run("parse", "--cuda-version", "13.2", env=index.env)
    assert "It was removed after 13.0." in run("check", ".", "--cuda-version", "13.2", env=offline)
    assert "It was removed in 13.1." in run("check", ".", "--cuda-version", "13.2", env=index.env)

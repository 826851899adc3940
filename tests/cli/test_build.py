import os
import pty
import re
import subprocess
import sys

import pytest
from support.builds import cudagen
from support.fake_build import build_fake
from support.toolkits import CACHE, toolkit, write_toolkit


def python(script, folder, **env):
    environment = os.environ | {"PYTHONPATH": str(folder)} | {key: str(value) for key, value in env.items()}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()


def refusal(result):
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def test_the_main_job_says_what_it_made_and_then_needs_no_network(tmp_path, offline):
    first = cudagen("build", "--cuda-version", "13.1", cwd=tmp_path)
    assert re.search(
        r"Built cudabind for CUDA 13\.1\.\d in generated/13.1/cudabind\n  driver: 490 functions", first.stdout
    )
    assert "Reading the headers" in first.stderr and "\x1b" not in first.stderr
    subprocess.run(
        first.stdout.splitlines()[-1].replace("python", sys.executable), shell=True, cwd=tmp_path, check=True
    )
    assert (
        "| `cuMemAlloc` | `CUdeviceptr *dptr` | out | rule: single_output |"
        in (tmp_path / "generated/13.1/cudabind/driver.report.md").read_text()
    )
    assert cudagen("build", "--cuda-version", "13.1", cwd=tmp_path, env=offline).stdout.startswith("Already up to date")


def test_a_terminal_gets_live_progress(tmp_path):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "cudagen",
        "generate",
        "--cuda-home",
        write_toolkit(tmp_path, "int f(void);"),
        "--cache-dir",
        CACHE,
    ]
    subprocess.run(command, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True, timeout=60)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "✓ Finding the headers" in shown and "\x1b[" in shown


def test_generate_gives_the_same_bytes_in_any_folder(tmp_path):
    trees = []
    for seed, name in enumerate(("one", "another folder")):
        (tmp_path / name).mkdir()
        arguments = ("--cuda-home", toolkit("13.1").include_dirs[0])
        assert (
            cudagen(
                "generate", *arguments, cwd=tmp_path / name, cache_dir="cache", env={"PYTHONHASHSEED": seed}
            ).returncode
            == 0
        )
        trees.append({path.name: path.read_bytes() for path in (tmp_path / name).glob("generated/13.1/cudabind/*")})
    assert trees[0] == trees[1] and {"cydriver.pxd", "driver.pyx", "driver.pyi", "py.typed"} <= trees[0].keys()
    assert not any(name.endswith(".so") for name in trees[0])


def test_a_toolkit_of_the_future_builds_as_it_is(tmp_path):
    added = """
        typedef enum { CU_WISH_ONE = 1u << 3 } CUwish; typedef struct { CUwish wish; CUstream stream; } CUwishInfo;
        CUresult CUDAAPI cuWishGrant(CUstream hStream, const CUwishInfo *info, float *mystery);
    """
    text = (
        (toolkit("13.1").include_dirs[0] / "cuda.h")
        .read_text("latin-1")
        .replace("CUDA_VERSION 13010", "CUDA_VERSION 14030")
    )
    (tmp_path / "cuda.h").write_text(text + added, "latin-1")
    result = cudagen("build", "--only", "cuWish*", "--only", "CUDA_VERSION", cwd=tmp_path, env={"CUDA_HOME": tmp_path})
    assert "1 raw pointer (see driver.report.md)" in result.stdout, result.stderr
    assert (
        python(
            "from cudabind.driver import *; print(CUDA_VERSION, CUwishInfo(wish=8).wish.name)",
            tmp_path / "generated/14.3",
        )
        == "14030 CU_WISH_ONE"
    )
    assert "`cuWishGrant`, `float *mystery`" in (tmp_path / "generated/14.3/cudabind/driver.report.md").read_text()


def test_only_builds_what_matches_inside_the_users_package(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/__init__.py").write_text("NAME = 'acme'")
    only = ("--only", "cuLaunchKernelEx", "--only", "cuEvent*")
    assert (
        cudagen("build", "--cuda-version", "13.1", *only, "--package", "acme._cuda", "--out", tmp_path).returncode == 0
    )
    script = """
import acme
from acme._cuda import driver as d
assert d.cuLaunchKernelEx(d.CUlaunchConfig(attrs=[d.CUlaunchAttribute()]), 0, None, 0) == (d.CUresult.CUDA_SUCCESS,)
print(acme.NAME, [hasattr(d, name) for name in ("cuEventQuery", "CUlaunchAttributeID", "cuMemAlloc", "CUtensorMap")])
"""
    assert python(script, tmp_path, LD_LIBRARY_PATH=build_fake().parent) == "acme [True, True, False, False]"


def test_a_package_that_stands_in_for_cuda_bindings(tmp_path):
    arguments = (
        "--library",
        "driver",
        "--library",
        "runtime",
        "--only",
        "cu*StreamCreate",
        "--package",
        "cuda.bindings",
    )
    assert cudagen("build", "--cuda-version", "13.1", *arguments, "--out", tmp_path).returncode == 0
    script = """
import cuda.bindings, cuda.bindings.driver as cu
from cuda.bindings import runtime
from cuda.bindings.utils import get_cuda_native_handle
print(cuda.bindings.__version__[:5], get_cuda_native_handle(runtime.cudaStream_t(7)), cu.cuStreamCreate(0)[0].name)
"""
    assert python(script, tmp_path, LD_LIBRARY_PATH=build_fake().parent) == "13.1. 7 CUDA_SUCCESS"


def test_all_leaves_out_what_a_toolkit_lacks(tmp_path):
    result = cudagen("generate", "--cuda-version", "11.8", "--library", "all", cwd=tmp_path)
    assert "lacks them: cufile, nvfatbin, nvjitlink" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ("--cuda-version 13.1", {"CC": "no-such-cc"}, "no-such-cc, was not found. Install gcc"),
        ("--cuda-version 13.1", {"CC": "", "PATH": "/nowhere"}, "No C compiler was found"),
        ("--cuda-version 13.1", {"CC": "cc -U__x86_64__ -U__aarch64__ -D__riscv"}, "unset CC and give --target"),
        ("--cuda-version 12.2.1 --library nvml", {}, "only the drivers of CUDA 12.2.0 and 12.2.1"),
        ("--cuda-version 13.10", {}, "no CUDA 13.10"),
        ("--cuda-version 12.7", {}, "12.6, 12.8"),
        ("--cuda-version thirteen", {}, "not a CUDA version"),
        ("", {}, "No toolkit was named"),
        ("--cuda-version 13.1 --cuda-home .", {}, "Give only one"),
        ("--cuda-home .", {}, "There is no cuda.h"),
        ("--cuda-version 11.8 --library nvjitlink", {}, "has no nvjitlink library"),
        (
            "--cuda-version 13.1 --only cuMemAloc",
            {},
            "matches no name in driver of CUDA 13.1. Did you mean 'cuMemAlloc'",
        ),
        ("--cuda-version 13.1 --package my-package", {}, "cannot be imported"),
        ("--cuda-version 13.1 --library nvvm --errors return", {}, "cannot apply to nvvm"),
    ],
)
def test_refusals(arguments, env, message, tmp_path):
    assert message in refusal(cudagen("build", *arguments.split(), cwd=tmp_path, env=env))
    assert not list(tmp_path.glob("generated/*/cudabind"))


def test_missing_python_headers(tmp_path):
    hide = f"import sysconfig; real = sysconfig.get_path; sysconfig.get_path = lambda n, *a, **k: {str(tmp_path)!r} if 'include' in n else real(n, *a, **k)"
    (tmp_path / "sitecustomize.py").write_text(hide)
    message = refusal(cudagen("build", "--cuda-version", "13.1", cwd=tmp_path, env={"PYTHONPATH": tmp_path}))
    assert "no Python.h" in message and "apt install" in message


def test_an_unreachable_index(tmp_path, offline):
    message = refusal(cudagen("build", "--cuda-version", "13.1", cwd=tmp_path, cache_dir="cache", env=offline))
    assert "could not be reached" in message and "--cuda-home" in message


def test_a_loose_pin_still_gives_the_toolkits_own_headers(index, tmp_path):
    index.add("13.1.0", "OWN", pin=">=13.1.0,<14")
    index.add("13.5.0", "LATER")
    index.add("13.6.0", header_release="13.5")
    assert '"OWN"' in cudagen("parse", "--cuda-version", "13.1", cache_dir=tmp_path / "cache", env=index.env).stdout
    assert "hold the cuda.h of CUDA 13.5" in refusal(
        cudagen("parse", "--cuda-version", "13.6", cache_dir=tmp_path / "cache", env=index.env)
    )


def test_a_damaged_download_is_fetched_again(index, tmp_path):
    index.add("13.1.0", "RED")
    cudagen("parse", "--cuda-version", "13.1", cache_dir=tmp_path / "cache", env=index.env)
    (header,) = tmp_path.glob("cache/**/cuda.h")
    header.write_text(header.read_text().replace("RED", "BAD"))
    assert '"RED"' in cudagen("parse", "--cuda-version", "13.1", cache_dir=tmp_path / "cache", env=index.env).stdout


def test_pips_settings_for_the_users_own_packages_do_not_apply(index, tmp_path):
    index.add("13.1.0", "OWN"), index.add("13.0.0")
    (tmp_path / "constraints.txt").write_text("nvidia-cuda-runtime==13.0.0\ncuda-toolkit==13.0.0")
    (tmp_path / "pip.conf").write_text(f"[global]\nconstraint = {tmp_path}/constraints.txt\nrequire-hashes = true")
    for number, setting in enumerate(
        ({"PIP_CONSTRAINT": tmp_path / "constraints.txt"}, {"PIP_CONFIG_FILE": tmp_path / "pip.conf"})
    ):
        result = cudagen("parse", "--cuda-version", "13.1", cache_dir=tmp_path / str(number), env=index.env | setting)
        assert '"OWN"' in result.stdout, result.stderr

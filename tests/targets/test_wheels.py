"""Wheels for each target, made with no compiler on PATH, audited, and run where they belong."""

import json
import subprocess
import sys
import zipfile

import pytest
from cudagen.targets import TARGETS
from packaging.utils import parse_wheel_filename
from support.builds import cudagen
from support.guests import FOREIGN, guest
from support.projects import project, runner

pytestmark = pytest.mark.cross
KERNEL = "__global__ void saxpy(float a, const float *x, float *y, int n) {}"
FEW = [word for name in ("cuInit", "cuStreamQuery", "nvrtcVersion") for word in ("--only", name)]
USE = "from acme._cuda import cuda_major, driver, ops; print(cuda_major(), driver.CUresult(0).name, ops.saxpy)"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return runner(tmp_path_factory.mktemp("wheels"))


def check_tag(wheel, name):
    (tag,) = parse_wheel_filename(wheel.name)[3]
    if TARGETS[name].is_windows:
        assert tag.platform == "win_amd64"
    else:
        audit = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel])
        assert json.loads(audit)["overall_tag"] == tag.platform == f"manylinux_2_17_{TARGETS[name].machine}"
    return tag


def python_there(name, wheel, site, *arguments, **variables):
    if name in FOREIGN:
        guest(name).install(site, "--no-deps", wheel)
        return guest(name).run(*arguments, cwd=site.parent, PYTHONPATH=[site, guest(name).nvidias], **variables)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel], check=True)
    return subprocess.check_output([sys.executable, "-S", *arguments], env={"PYTHONPATH": site} | variables, text=True)


@pytest.mark.parametrize("name", TARGETS)
def test_one_wheel_for_two_majors_every_python_and_kernels(name, tmp_path):
    (tmp_path / "ops.cu").write_text(KERNEL)
    choices = "--cuda-version 12.9 --cuda-version 13.1 --package acme._cuda --abi3 --kernels ops.cu --arch sm_90"
    result = cudagen("build", *choices.split(), *FEW, "--wheel", "--target", name, cwd=tmp_path, env={"PATH": ""})
    assert result.returncode == 0, result.stderr
    (wheel,) = tmp_path.glob(f"generated/12.9+13.1/{name}/*.whl")
    assert check_tag(wheel, name).abi == "abi3"
    subprocess.run([sys.executable, "-m", "abi3audit", "--strict", wheel], check=True)
    for major in ("12", "13"):
        said = python_there(name, wheel, tmp_path / "site", "-c", USE, CUDAGEN_CUDA_MAJOR=major)
        assert said.startswith(f"{major} CUDA_SUCCESS ") and "saxpy(float a, const float *x, float *y, int n)" in said


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("linux-aarch64", "setuptools"),
        ("windows-x86_64", "hatchling"),
        pytest.param("linux-aarch64", "hatchling", marks=pytest.mark.exhaustive),
        pytest.param("windows-x86_64", "setuptools", marks=pytest.mark.exhaustive),
    ],
)
def test_the_example_is_built_here_and_runs_there(name, backend, run, tmp_path):
    folder = project(tmp_path, run, backend)
    run(sys.executable, "-m", "build", "--wheel", cwd=folder, CUDAGEN_TARGET=name)
    (wheel,) = folder.glob("dist/*.whl")
    check_tag(wheel, name)
    said = python_there(name, wheel, tmp_path / "site", "-m", "acme")
    assert said.startswith("CUDA 13, since ") and ".entry twice" in said


def test_a_library_that_windows_lacks(tmp_path):
    arguments = ["generate", "--cuda-version", "13.1", "--target", "windows-x86_64", "--out", tmp_path]
    result = cudagen(*arguments, "--library", "all")
    assert "Left out, since they have no version for Windows: cufile" in result.stdout
    assert (tmp_path / "cudabind/nvml.pyi").exists() and not (tmp_path / "cudabind/cufile.pyi").exists()
    result = cudagen(*arguments, "--library", "cufile")
    assert result.returncode == 2 and "cufile has no version for Windows" in result.stderr


def test_sync_makes_each_targets_wheel(tmp_path):
    targets = [word for name in TARGETS for word in ("--target", name)]
    result = cudagen("sync", "--release", "13.1", "--only", "cuInit", "--abi3", *targets, cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    for name in TARGETS:
        check_tag(*tmp_path.glob(f"generated/13.1/{name}/*.whl"), name)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("choices", ["--library all --library math", "--library all --package cuda.bindings"])
def test_every_library(name, choices, tmp_path):
    result = cudagen("build", "--cuda-version", "13.1", *choices.split(), "--wheel", "--target", name, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    (wheel,) = tmp_path.glob(f"generated/13.1/{name}/*.whl")
    check_tag(wheel, name)
    with zipfile.ZipFile(wheel) as archive:
        stubs = [each.removesuffix(".pyi") for each in archive.namelist() if each.endswith(".pyi") and "/_" not in each]
    program = f"import {', '.join(each.replace('/', '.') for each in stubs)}; print('imported')"
    assert len(stubs) > 6 and python_there(name, wheel, tmp_path / "site", "-c", program).strip() == "imported"

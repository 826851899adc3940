"""`--kernels`: modules that hold their code, in a package and in a wheel."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from support.builds import cudagen
from support.fake_build import build_fake

SOURCE = """
#include <cstdint>
#include <cmath>
#include <cuda_bf16.h>
#include <cooperative_groups.h>
#include "sizes.cuh"
struct Point { float x, y; };
__global__ void saxpy(float a, const float *x, float *y, Size n) {}
__global__ void move(Point lambda, int, Point by) {}
template <class T> __global__ void fill(T *out) {}
template __global__ void fill<__nv_bfloat16>(__nv_bfloat16 *);
"""
FEW = ("--only", "cuInit", "--only", "cuStreamQuery", "--only", "nvrtcVersion")
USE = """
import pathlib, sys
from acme._cuda import ops
from acme._cuda.ops import saxpy
saxpy[1, 1](2.0, None, None, 4), ops.fill.instance("__nv_bfloat16")[1, 1](None)
print(ops.saxpy, "libnvrtc" in pathlib.Path("/proc/self/maps").read_text(), "cudagen" in sys.modules)
"""
TYPED = """
from acme._cuda import kernels, ops

class Array:
    def __dlpack__(self) -> object: ...

x = Array()
ops.saxpy[4, (8, 8)](2.0, x, kernels.strided(x), n=4)
ops.move.configure(1, 1, cluster=2)((1, 2), 3, by={"x": 1, "y": 2})
ops.fill.instance("float")[1, 1](x)
ops.saxpy[4, 8](2.0, x, x, 4.5)  # wrong
ops.saxpy[4, 8](x, 2.0, x, 4)  # wrong
ops.saxpy[4, 8](2.0, x, x)  # wrong
ops.saxpy[4.5, 8](2.0, x, x, 4)  # wrong
ops.move[1, 1](1.5, 3, (1, 2))  # wrong
ops.sapxy  # wrong
"""
HOPPER = {"cuDeviceGetAttribute": "*a0 = a1 == 75 ? 9 : 0;", "cuLibraryGetKernel": "*a0 = (void *)new_address();"}


def write_project(folder, settings=""):
    (folder / "src").mkdir()
    (folder / "src/ops.cu").write_text(SOURCE), (folder / "src/sizes.cuh").write_text("typedef SIZE Size;")
    keys = 'package = "acme._cuda"\nkernels = "src/ops.cu"\narch = ["sm_80", "sm_90"]\nkernel-option = "-DSIZE=int"\n'
    (folder / "pyproject.toml").write_text(f"[tool.cudagen]\n{keys}{settings}")


def run(program, *path, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables
    environment["LD_LIBRARY_PATH"] = str(build_fake(behaviour=HOPPER).parent)
    result = subprocess.run([sys.executable, "-S", "-c", program], env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_project(folder)
    result = cudagen("build", "--cuda-version", "13.1", *FEW, "--out", "out", "--wheel", cwd=folder)
    assert result.returncode == 0 and "ops: kernels for sm_80, sm_90" in result.stdout, result.stderr
    return folder


def test_the_wheel_needs_no_nvrtc_and_names_no_folder(project, tmp_path):
    with zipfile.ZipFile(next(project.glob("out/*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        assert not any(str(project).encode() in wheel.read(name) for name in wheel.namelist())
    assert "Requires-Dist" not in next(tmp_path.glob("*/METADATA")).read_text()
    assert run(USE, tmp_path) == "saxpy(float a, const float *x, float *y, Size n) False False\n"
    data = tmp_path / "acme/_cuda/ops.kernels"
    data.write_bytes(data.read_bytes()[:-1])
    assert "ops.kernels is damaged" in run(USE, tmp_path)


def test_a_new_instance_is_compiled_from_the_source_that_the_package_holds(project):
    program = "from acme._cuda import ops; print(ops.fill.instance('Size'))"
    assert run(program, project / "out") == "fill<int>(Size *out)\n"


def test_mypy_flags_just_the_wrong_lines(project, tmp_path):
    (tmp_path / "program.py").write_text(TYPED)
    command, environment = [sys.executable, "-m", "mypy", "--strict", "program.py"], {"MYPYPATH": str(project / "out")}
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    wrong = {f"program.py:{number}" for number, line in enumerate(TYPED.split("\n"), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"(?m)^(.*?:\d+): error", result.stdout)) == wrong, result.stdout + result.stderr


def test_a_change_to_an_included_file_is_built(tmp_path):
    write_project(tmp_path)
    (tmp_path / "src/ops.cu").write_text('#include "sizes.cuh"\n__global__ void k(Size n) {}')
    for ctype, annotation, said in (("int", "_Whole", "Generated"), ("int", "_Whole", "up to date"), ("float", "_Real", "Generated")):  # fmt: skip
        (tmp_path / "src/sizes.cuh").write_text(f"typedef {ctype} Size;")
        assert said in cudagen("generate", "--cuda-version", "13.1", *FEW, "--out", "out", cwd=tmp_path).stdout
        assert f"n: {annotation}" in (tmp_path / "out/acme/_cuda/ops.pyi").read_text()


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("ops.cu", "", [], "needs the GPUs to compile for"),
        ("ops.cu", "", ["--arch", "90"], "not an architecture"),
        ("my-ops.cu", "", ["--arch", "sm_90"], "cannot be imported"),
        ("kernels.cu", "", ["--arch", "sm_90"], "which the package has already"),
        ("ops.cu", "", ["--arch", "sm_90"], "has no kernel"),
        ("ops.cu", "\noops", ["--arch", "sm_90"], "ops.cu(2): error"),
        ("ops.cu", "", ["--arch", "sm_20"], "invalid value for --gpu-architecture"),
    ],
)
def test_a_mistake(name, text, options, message, tmp_path):
    (tmp_path / name).write_text(text)
    result = cudagen("generate", "--cuda-version", "13.1", *FEW, "--kernels", name, *options, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr and not list(tmp_path.rglob("__init__.py"))


@pytest.mark.shipping
def test_two_major_versions_with_abi3(tmp_path):
    write_project(tmp_path, 'abi3 = true\ncuda-version = ["12.9", "13.1"]')
    result = cudagen("build", *FEW, "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    more = "from acme._cuda import kernels; print(kernels.compile('__global__ void k(long n) {}').k, ops.__name__)"
    for major in ("12", "13"):
        said = run(USE + more, tmp_path / "out", CUDAGEN_CUDA_MAJOR=major)
        assert said.splitlines()[-1] == f"k(long n) acme._cuda.cu{major}.ops", said

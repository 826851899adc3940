"""Where DLLs are found. test_in_guests.py runs this under Wine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import built
from support.fake_build import build_fake
from support.hosting import HOST

NVRTC = Path(sys.prefix, "nvidias/nvidia/cu13/bin/x86_64")
COMPILE = """
from cudabind import nvrtc
_, program = nvrtc.nvrtcCreateProgram("__global__ void k(float *x) { *x = sinf(*x); }", "k.cu", 0, None, None)
print(nvrtc.nvrtcCompileProgram(program, 0, None)[0].name)
"""


def run(program, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != HOST}
    environment["PYTHONPATH"] = os.pathsep.join([str(built()), str(folder / "site")])
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True
    )
    return result.stdout + result.stderr


def place(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for each in files:
        shutil.copy(each, folder)


def nvrtc():
    return [NVRTC / "nvrtc64_130_0.dll", *NVRTC.glob("nvrtc-builtins*.dll")]


@pytest.mark.parametrize(
    ("folder", "variable", "value"),
    [
        ("site/nvidia/cu13/bin/x86_64", "", ""),
        ("site/nvidia/cuda_nvrtc/bin", "", ""),
        ("site/torch/lib", "", ""),
        ("conda/Library/bin", "CONDA_PREFIX", "conda"),
        ("CUDA v13 \u00e9\u4e2d/bin/x64", "CUDA_PATH", "CUDA v13 \u00e9\u4e2d"),
        ("tools", "PATH", "tools"),
    ],
    ids=["wheel", "older wheel", "torch", "conda", "CUDA_PATH", "PATH"],
)
def test_nvrtc_and_its_builtins_are_found(folder, variable, value, tmp_path):
    place(nvrtc(), tmp_path / folder)
    (tmp_path / "conda/conda-meta").mkdir(parents=True)
    assert run(COMPILE, tmp_path, **({variable: tmp_path / value} if variable else {})) == "NVRTC_SUCCESS\n"
    shutil.rmtree(tmp_path / folder)  # it is large


def test_nothing_is_taken_from_the_current_folder(tmp_path):
    for folder in (".", "bin", "nvidia/cu13/bin/x86_64"):
        place([build_fake(), build_fake(library="nvrtc")], tmp_path / folder)
    for program, name in (
        (COMPILE, "nvrtc64_130_0.dll"),
        ("from cudabind import driver; driver.cuInit(0)", "nvcuda.dll"),
    ):
        assert f"{name} could not be loaded" in run(program, tmp_path, PATH=".;bin", CUDA_PATH=".")


@pytest.mark.parametrize(("library", "call"), [("driver", "cuInit(0)"), ("nvml", "init_v2()")])
def test_the_drivers_libraries_are_in_the_systems_folder(library, call, tmp_path):
    program = f"from cudabind import {library}; {library}.{call}; print('called')"
    assert "It comes with NVIDIA's GPU driver" in run(program, tmp_path)
    copy = Path(shutil.copy(build_fake(library=library), Path(os.environ["SYSTEMROOT"], "system32")))  # Wine's own
    try:
        assert run(program, tmp_path) == "called\n"
    finally:
        copy.unlink()


def test_cudagen_says_how_to_build_for_windows(tmp_path):
    result = subprocess.run([sys.executable, "-m", "cudagen", "build"], cwd=tmp_path, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and "--target windows-x86_64" in line

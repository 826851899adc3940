"""Test suites that others wrote. Each is fetched into the cache, and none is committed."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from support.builds import built
from support.peer import installed
from support.toolkits import toolkit


@dataclass(frozen=True)
class Side:
    """How to run a suite on one package."""

    folder: Path  # the tests' paths are relative to it
    path: list[Path]  # for PYTHONPATH
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    name: str
    arguments: list[str]  # for pytest
    peer: Callable[[Path], Side]  # each is given a scratch folder
    ours: Callable[[Path], Side]
    excused: dict[str, str]  # why a test that the peer passes may fail here


# cuda.bindings has had its present names since 12.6.1.
OLD_NAMES = """
import sys
from cuda.bindings import driver as cuda, nvrtc, runtime as cudart
sys.modules.update({"cuda.cuda": cuda, "cuda.cudart": cudart, "cuda.nvrtc": nvrtc})
"""
CUDA_PYTHON = "cuda-python==12.6.0"


def _benchmark_plugin():
    return installed("pytest-benchmark==5.1.0", "py-cpuinfo")


def _cuda_python_itself(scratch):
    libraries = os.pathsep.join(map(str, toolkit("12.6", "nvrtc").library_dirs))
    return Side(installed(CUDA_PYTHON), [installed(CUDA_PYTHON), _benchmark_plugin()], {"LD_LIBRARY_PATH": libraries})


def _cuda_python_on_ours(scratch):
    package = scratch / "cuda"
    for name in ("tests", "benchmarks"):
        shutil.copytree(
            installed(CUDA_PYTHON) / "cuda" / name, package / name, ignore=shutil.ignore_patterns("*.so", "*.cpp")
        )
    (package / "bindings").symlink_to(built("12.6", ("driver", "nvrtc", "runtime"), "cuda.bindings") / "cuda/bindings")
    (package / "__init__.py").write_text(OLD_NAMES)
    for source in sorted(package.glob("tests/*.pyx")):
        _compile_again(source, scratch)
    return Side(scratch, [scratch, _benchmark_plugin()])


def _compile_again(source, root):
    """As docs/migrating.md tells the owner of Cython code to."""
    text = source.read_text().replace("cuda.ccudart", "cuda.bindings.cyruntime")
    source.write_text(text.replace("cuda.ccuda", "cuda.bindings.cydriver"))
    subprocess.run([sys.executable, "-m", "cython", "-3", "--cplus", "-I", root, source], check=True)
    includes = [f"-I{folder}" for folder in (sysconfig.get_path("include"), *toolkit("12.6", "runtime").include_dirs)]
    command = ["c++", "-w", "-shared", "-fPIC", *includes, source.with_suffix(".cpp"), "-o", source.with_suffix(".so")]
    subprocess.run(command, check=True)


# Whatever these tests set, such as a device's current pool or the core dump's file, ends with their process.
SUITES = [
    Suite(
        "cuda-python 12.6.0",
        [
            "cuda/tests",
            "cuda/benchmarks/test_launch_latency.py",
            "cuda/benchmarks/test_pointer_attributes.py",
            "--benchmark-disable",
        ],
        _cuda_python_itself,
        _cuda_python_on_ours,
        {
            "cuda.tests.test_cuda::test_cuda_repr": "it asserts on a struct's repr, which is one line here",
            "cuda.tests.test_cudart::test_cudart_eglFrame": (
                "it asserts on a fault of the peer's, which loses a write to an element of a struct's array"
            ),
        },
    ),
]

"""The tests in api/ again: optimised, under AddressSanitizer, with clang, with only the public API, and on other interpreters."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import another_python, built, cudagen, run_tests
from support.toolkits import RELEASES, libraries_of

API = Path(__file__).with_name("api")
OTHER_PYTHONS = ("python=3.12", "python=3.14", "python-freethreading=3.14")


@pytest.mark.sanitizer
def test_under_address_sanitizer(tmp_path):
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    env = {"CC": "gcc", "CFLAGS": "-fsanitize=address -fno-omit-frame-pointer -O0", "LD_PRELOAD": runtime}
    env["ASAN_OPTIONS"] = "detect_leaks=0:allocator_may_return_null=1"
    # Compiled into the cache first, since Cython is slow without Python's own allocator.
    result = cudagen("build", "--cuda-version", "13.1", "--out", tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    run_tests(sys.executable, API, env=env | {"PYTHONMALLOC": "malloc"})


@pytest.mark.slow
def test_with_optimisation():
    run_tests(sys.executable, API, env={})


@pytest.mark.exhaustive
def test_with_clang():
    run_tests(sys.executable, API, env={"CC": "clang"})


@pytest.mark.public_api
def test_with_only_the_public_api():
    run_tests(sys.executable, API, env={"CFLAGS": "-DCUDAGEN_PUBLIC_API -Wall -Werror"})


@pytest.mark.parametrize(
    "compiler", [pytest.param("gcc", marks=pytest.mark.slow), pytest.param("clang", marks=pytest.mark.clang)]
)
def test_the_c_is_clean_under_wall(compiler, tmp_path):
    selection = "--library driver --library nvrtc --only *Launch* --only nvrtc* --errors raise".split()  # noqa: SIM905
    env = {"CC": compiler, "CFLAGS": "-Wall -Werror -O0"}
    result = cudagen("build", "--cuda-version", "13.1", *selection, "--out", tmp_path, env=env)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "python",
    [
        pytest.param("python=3.13", marks=pytest.mark.second_python),
        *(pytest.param(each, marks=pytest.mark.exhaustive) for each in OTHER_PYTHONS),
    ],
)
def test_on_another_python(python):
    run_tests(another_python(python), API, env={})


@pytest.mark.parametrize(
    "python",
    [
        *(pytest.param(each, marks=pytest.mark.second_python) for each in (None, "python=3.13")),
        *(pytest.param(f"python=3.{minor}", marks=pytest.mark.exhaustive) for minor in (11, 12, 14)),
    ],
)
def test_one_abi3_wheel_on_each_python(python, tmp_path):
    (wheel,) = built(libraries=("driver",), wheel=True, abi3=True).glob("*-cp311-abi3-*.whl")
    interpreter = another_python(python) if python else sys.executable
    subprocess.run([interpreter, "-m", "pip", "install", "-q", "--target", tmp_path, wheel], check=True)
    run_tests(interpreter, API, env={"CUDAGEN_TESTS_INSTALLED": str(tmp_path)})


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", RELEASES)
def test_every_release_builds_and_makes_all_its_classes(release, tmp_path):
    result = cudagen("build", "--cuda-version", release, "--library", "all", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    script = "".join(f"from cudabind.{library} import *\n" for library in libraries_of(release))
    version = subprocess.check_output([sys.executable, "-c", f"{script}print(CUDA_VERSION)"], cwd=tmp_path)
    major, minor = map(int, release.split("."))
    assert int(version) == 1000 * major + 10 * minor

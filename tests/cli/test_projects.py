"""examples/acme and the recipes of docs/shipping.md, built and installed as their maintainers would."""

import json
import os
import re
import sys
import tarfile
import zipfile

import pytest
from support.conda import c_libraries
from support.projects import project, runner
from support.toolkits import CACHE, ROOT

pytestmark = pytest.mark.shipping
SHIPPED = re.compile(r"acme/.*(\.pyi?|\.so|py\.typed|\.trace\.json)|acme-1\.0\.dist-info/.*")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return runner(tmp_path_factory.mktemp("wheels"))


def environment_with(run, folder, *requirements):
    run(sys.executable, "-m", "venv", "--without-pip", folder / "clean", cwd=folder)
    run(sys.executable, "-m", "pip", "--python", folder / "clean/bin/python", "install", *requirements, cwd=folder)
    return folder / "clean/bin/python"


@pytest.fixture(scope="module")
def wheel(run, tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("example"), run)
    run(sys.executable, "-m", "build", cwd=folder)
    return next(folder.glob("dist/*.whl"))


def check_contents(dist):
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    assert wheel.name.startswith("acme-1.0-cp311-abi3-linux_") and wheel.stat().st_size < 3e6
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert [name for name in names if not SHIPPED.fullmatch(name) or "_built_from" in name] == []
        assert {"acme/__init__.py", "acme/_cuda/cu12/nvrtc.abi3.so", "acme/_cuda/cu13/driver.pyi"} <= set(names)
        assert len(set(names)) == len(names) and os.fsencode(CACHE) not in b"".join(map(archive.read, names))
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if re.search(r"_cuda|_cache|generated|\.h$", name)] == []


@pytest.mark.parametrize("major", [12, 13])
def test_the_example_runs_in_a_clean_environment(major, wheel, run, tmp_path):
    check_contents(wheel.parent)
    output = run(environment_with(run, tmp_path, f"{wheel}[cu{major}]"), "-m", "acme", cwd=tmp_path)
    assert output.startswith(f"CUDA {major}, since {tmp_path}/clean/") and f"release {major}." in output
    assert ".entry twice" in output


@pytest.mark.parametrize("backend", ["hatchling", "setuptools"])
def test_an_editable_install_and_then_a_release(backend, run, tmp_path):
    """Neither that install's files nor a cache within the project may be packed."""
    folder = project(tmp_path, run, backend)
    python = environment_with(run, tmp_path, "-e", folder)
    assert ".entry twice" in run(python, "-m", "acme", cwd=tmp_path)
    assert (folder / "src/acme/_cuda/cu13/driver.pyx").exists()
    (folder / "headers_cache/toolkits").mkdir(parents=True)
    (folder / "headers_cache/toolkits/cuda.h").touch()
    run(sys.executable, "-m", "build", "--sdist", cwd=folder, CUDAGEN_CACHE_DIR="")
    run(sys.executable, "-m", "build", "--wheel", cwd=folder)
    check_contents(folder / "dist")


def test_pip_install_for_one_major_and_this_python(run, tmp_path):
    folder = project(tmp_path, run)
    text = (folder / "pyproject.toml").read_text().replace('["12.9", "13.1"]', '"13.1"').replace("abi3 = true", "")
    (folder / "pyproject.toml").write_text(text)
    python = environment_with(run, tmp_path, f"{folder}[cu13]")
    assert ".version" in run(python, "-c", "import acme; print(acme.to_ptx(''))", cwd=tmp_path)
    (described,) = tmp_path.glob("clean/lib/*/site-packages/acme-1.0.dist-info/WHEEL")
    assert f"Tag: cp3{sys.version_info.minor}-cp3{sys.version_info.minor}-linux_" in described.read_text()


def test_the_wheel_passes_the_audits(wheel, run, tmp_path):
    run("abi3audit", "--strict", wheel, cwd=tmp_path)
    run("auditwheel", "repair", wheel, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("wheelhouse/*-abi3-manylinux*.whl"))) as archive:
        assert all(SHIPPED.fullmatch(name) for name in archive.namelist() if not name.endswith("/"))


def test_pyinstaller_freezes_it_with_no_flag(wheel, run, tmp_path):
    python = environment_with(run, tmp_path, f"{wheel}[cu12]", "pyinstaller")
    (tmp_path / "program.py").write_text(
        "from acme._cuda import driver, nvrtc\n"
        "print(driver.CUDA_VERSION, driver.CUlaunchConfig().attrs, nvrtc.nvrtcVersion())"
    )
    run(python, "-m", "PyInstaller", "program.py", cwd=tmp_path)
    (libraries,) = tmp_path.glob("clean/lib/*/site-packages/nvidia/cuda_nvrtc/lib")
    assert run("dist/program/program", cwd=tmp_path, LD_LIBRARY_PATH=str(libraries)) == "12090 [] (12, 9)\n"


@pytest.mark.parametrize(
    "choices",
    [
        "--cuda-version 13.5 --library all",
        "--cuda-version 12.9 --cuda-version 13.1 --library all --errors raise",
        "--cuda-version 13.1 --library runtime --only cudaMalloc",
        "--cuda-version 13.5 --library all --package cuda.bindings",
        f"--library {ROOT}/examples/zlib/zlib.toml",
    ],
    ids=["all", "two that raise", "a part", "NVIDIA's name", "zlib"],
)
def test_the_stubs_pass_strict_checkers_within_a_users_package(choices, run, tmp_path):
    c_libraries()
    outermost = "cuda" if "cuda.bindings" in choices else "acme"
    run("cudagen", "generate", "--package", "acme._cuda", *choices.split(), "--out", ".", cwd=tmp_path)
    (tmp_path / outermost / "__init__.py").touch()
    run("mypy", "--strict", outermost, cwd=tmp_path)
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    report = json.loads(run("pyright", "--outputjson", "--pythonpath", sys.executable, outermost, cwd=tmp_path))
    assert report["generalDiagnostics"] == [] and report["summary"]["filesAnalyzed"] > 10


def test_cudagens_own_release(run, tmp_path):
    """The wheel is built from the sdist, so it works only if that is whole."""
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=ROOT)
    (wheel,), (sdist,) = tmp_path.glob("dist/*.whl"), tmp_path.glob("dist/*.tar.gz")
    run("twine", "check", "--strict", wheel, sdist, cwd=tmp_path)
    command = environment_with(run, tmp_path, wheel).with_name("cudagen")
    newest = re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1]
    assert run(command, "--version", cwd=tmp_path) == f"cudagen, version {newest}\n"
    assert "driver: 1 function" in run(command, "generate", "--cuda-version=13.1", "--only=cuInit", cwd=tmp_path)


def test_the_pre_commit_hook(run, tmp_path):
    (tmp_path / "a.py").write_text("from cuda.bindings import driver\ndriver.cuCtxCreate(0, 0)\n")
    (tmp_path / "pyproject.toml").write_text('[tool.cudagen.check]\ncuda-version = "13.1"\n')
    ours = [".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "generator", "templates"]
    (tmp_path / "hook").mkdir()
    run("cp", "-a", *ours, tmp_path / "hook", cwd=ROOT)
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test"
    run("sh", "-c", commit, cwd=tmp_path / "hook"), run("git", "init", cwd=tmp_path)
    command = "! pre-commit try-repo hook cudagen-check --files a.py"
    output = run("sh", "-c", command, cwd=tmp_path, PRE_COMMIT_HOME=str(tmp_path / "home"))
    assert "a.py:2:1: cuCtxCreate gets 2 arguments" in output

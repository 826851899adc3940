"""Wheels: the ones that cudagen writes, and its own."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename
from support.builds import cudagen
from support.fake_build import build_fake
from support.toolkits import CACHE, ROOT, toolkit, write_toolkit

PIP = [sys.executable, "-m", "pip", "-q"]


def test_a_wheel_installs_and_runs_with_nothing_else(tmp_path):
    choices = (
        "--library",
        "driver",
        "--library",
        "nvfatbin",
        "--only",
        "cuInit",
        "--only",
        "version",
        "--package",
        "acme._cuda",
    )
    assert cudagen("build", "--cuda-version", "13.1", *choices, "--wheel", "--out", tmp_path / "out").returncode == 0
    (wheel,) = tmp_path.glob("out/*.whl")
    name, version, _, tags = parse_wheel_filename(wheel.name)
    assert (name, str(version)) == ("acme-cuda", toolkit("13.1").version) and tags <= set(sys_tags())
    with zipfile.ZipFile(wheel) as archive:
        assert not any(name.endswith((".h", "acme/__init__.py")) for name in archive.namelist())
        content = b"".join(map(archive.read, archive.namelist()))
    assert [
        path
        for path in (tmp_path, CACHE, ROOT, Path(sys.base_prefix, "include"), "/tmp/")
        if os.fsencode(path) in content
    ] == []

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    subprocess.run([*PIP, "--python", tmp_path / "bare/bin/python", "install", wheel], check=True)
    script = "from acme._cuda import driver, nvfatbin; print(driver.cuInit(0)[0].name, nvfatbin.version()[0]); print(open('/proc/self/maps').read())"
    output = subprocess.check_output(
        [tmp_path / "bare/bin/python", "-I", "-c", script], env={"LD_LIBRARY_PATH": str(build_fake().parent)}, text=True
    )
    assert output.startswith("CUDA_SUCCESS 13\n") and "site-packages/nvidia/cu13/lib/libnvfatbin" in output


@pytest.mark.parametrize(
    ("choices", "has_comments"),
    [("", True), ("--wheel", False), ("--wheel --comments", True), ("--wheel --package cuda.bindings", True)],
)
def test_the_headers_comments_are_in_a_wheel_only_if_asked_for(choices, has_comments, tmp_path):
    header = """
    /** \\brief Secret one. */
    typedef enum { CUDA_SUCCESS /**< Secret two. */, CUDA_ERROR_NOT_FOUND } CUresult;
    /** Secret three. */
    typedef struct { int width; /**< Secret four. */ } CUbox;
    /** Secret five. */
    #define CU_LIMIT 5
    /** \\brief Secret six. \\param box - Secret seven. */
    CUresult cuPack(CUbox box);
    """
    home = write_toolkit(tmp_path / "cuda", header)
    result = cudagen("build", "--cuda-home", home, *choices.split(), "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    content = b"".join(path.read_bytes() for path in tmp_path.glob("out/*/*.pyi"))
    for wheel in tmp_path.glob("out/*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    assert b"cuPack" in content and (b"Secret" in content) == has_comments


def test_cudagen_works_from_its_own_wheel_in_any_folder(tmp_path):
    subprocess.run([*PIP, "install", "--no-deps", "--target", tmp_path / "site", ROOT], check=True)
    assert (tmp_path / "site/cudagen/templates/module.pyx.j2").is_file()
    environment = {"PYTHONPATH": tmp_path / "site"}
    result = cudagen(
        "build", "--cuda-home", write_toolkit(tmp_path / "cuda", "#define VALUE 1"), cwd=tmp_path, env=environment
    )
    assert result.returncode == 0, result.stderr
    where = subprocess.check_output(
        [sys.executable, "-c", "import cudagen; print(cudagen.__file__)"], env=environment, cwd=tmp_path, text=True
    )
    assert where.startswith(str(tmp_path))


def test_git_sees_nothing_that_a_build_made_and_the_cache_is_the_users(tmp_path):
    project, home = tmp_path / "project", write_toolkit(tmp_path / "cuda", "int f(void);")
    (project / "src/acme/_cuda").mkdir(parents=True)
    (project / "src/acme/_cuda/mine.py").touch()
    subprocess.run(["git", "init", "-q", project], check=True)
    arguments = ["generate", "--cuda-home", home, "--package", "acme._cuda", "--out", "src"]
    environment = {"CUDAGEN_CACHE_DIR": "", "XDG_CACHE_HOME": tmp_path / "caches"}
    assert cudagen(*arguments, cwd=project, env=environment).returncode == 0
    assert any((tmp_path / "caches/cudagen").iterdir()) and not (project / "headers_cache").exists()

    (project / "headers_cache").mkdir()
    assert cudagen(*arguments, cwd=project, env=environment).returncode == 0
    assert any((project / "headers_cache").iterdir()) and not any(path.is_symlink() for path in project.rglob("*"))
    seen = subprocess.check_output(["git", "status", "--porcelain", "--untracked-files"], cwd=project, text=True)
    assert seen == "?? src/acme/_cuda/mine.py\n"

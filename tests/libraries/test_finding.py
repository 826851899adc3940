"""Where a package that has left its build machine finds NVIDIA's libraries."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.builds import built, imported
from support.isolation import run_isolated
from support.toolkits import toolkit

NOTHING = dict.fromkeys(("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"), "")


def loaded_from(package, library):
    from importlib import import_module

    module = import_module(f"{package}.{library}")
    try:
        module.version()
    except module.LoadError as error:
        return str(error)
    return Path(re.search(r"/\S*/libnv\S*", Path("/proc/self/maps").read_text())[0])


def shipped(folder, package, tmp_path):
    shutil.copytree(folder / package, tmp_path / "site" / package, ignore=shutil.ignore_patterns("_built_from.py"))
    return tmp_path / "site"


def library_of(release, library):
    return next(path for folder in toolkit(release, library).library_dirs for path in folder.glob(f"lib{library}.so*"))


@pytest.mark.parametrize(
    ("place", "variable"),
    [("site/nvidia/cu13/lib", None), ("conda/lib", "CONDA_PREFIX"), ("conda/lib", "LD_LIBRARY_PATH")],
)
def test_in_wheels_conda_or_on_the_loaders_path(place, variable, tmp_path):
    site = shipped(built(), "cudabind", tmp_path)
    (tmp_path / place).mkdir(parents=True)
    (tmp_path / "conda/conda-meta").mkdir(parents=True)
    copy = Path(shutil.copy(library_of("13.1", "nvfatbin"), tmp_path / place))
    setting = {variable: tmp_path / ("conda" if variable == "CONDA_PREFIX" else place)} if variable else {}
    assert run_isolated(loaded_from, "cudabind", "nvfatbin", path=[site], env=NOTHING | setting) == copy


def test_another_major_version_is_never_loaded(tmp_path):
    """libNVVM has the same soname in CUDA 11, 12 and 13."""
    site = shipped(built("11.8", ("nvvm",), "old"), "old", tmp_path)
    for name, release in (("a", "13.1"), ("b", "11.8")):
        (tmp_path / name / "nvvm/lib64").mkdir(parents=True)
        (tmp_path / name / "nvvm/lib64/libnvvm.so.4").symlink_to(library_of(release, "nvvm"))
    wrong = NOTHING | {"LD_LIBRARY_PATH": tmp_path / "a/nvvm/lib64", "CUDA_HOME": tmp_path / "a"}
    message = run_isolated(loaded_from, "old", "nvvm", path=[site], env=wrong)
    assert "not of CUDA 11" in message and "pip install" in message
    found = run_isolated(loaded_from, "old", "nvvm", path=[site], env=NOTHING | {"CUDA_HOME": tmp_path / "b"})
    assert found == library_of("11.8", "nvvm")


@pytest.mark.parametrize(
    ("major", "own"), [(12, "nvidia/cusparse/lib"), (13, "nvidia/cu13/lib"), (14, "nvidia/cu14/lib")]
)
def test_of_wheels_with_one_soname_those_of_the_same_major_come_first(major, own, tmp_path, monkeypatch):
    for folder in ("cu13", "cu14", "cusparse"):
        (tmp_path / "nvidia" / folder / "lib").mkdir(parents=True)
        (tmp_path / "nvidia" / folder / "lib/libcusparse.so.12").touch()
    unset = {"has_banner": False, "wheel_folders": (), "pin": (), "never_exported": (), "needs": [], "remedy": ""}
    search = imported("_find").Search("cusparse", soname="libcusparse.so.12", major=major, **unset)
    monkeypatch.setattr("sys.path", [str(tmp_path)])
    assert next(filter(None, search.candidates())) == str(tmp_path / own / "libcusparse.so.12")


def opened_with(folder):
    """Return the files of nvJitLink that loading cuSPARSE has brought."""
    from cudabind import cusparse

    assert cusparse.is_available("get_version")
    return {
        Path(each).relative_to(folder)
        for each in re.findall(r"/\S*/libnvJitLink\S*", Path("/proc/self/maps").read_text())
    }


@pytest.mark.parametrize("entry", ["site", "another"], ids=["in one folder", "each in its own, as in Bazel"])
def test_what_a_library_needs_comes_from_the_wheels_and_not_from_an_older_toolkit(entry, tmp_path):
    site = shipped(built(libraries=("cusparse",), only=("get_version",)), "cudabind", tmp_path)
    new, old, sparse = (tmp_path / each for each in (f"{entry}/nvidia/nvjitlink/lib", "old", "site/nvidia/cu13/lib"))
    for folder, name, code, *linked in (
        (new, "libnvJitLink.so.13", "int newer() { return 1; }"),
        (old, "libnvJitLink.so.13", "int older() { return 1; }"),
        (
            sparse,
            "libcusparse.so.12",
            "int newer(); int cusparseGetVersion() { return newer(); }",
            new / "libnvJitLink.so.13",
        ),
    ):
        folder.mkdir(parents=True)
        command = [
            "cc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name},-z,now",
            "-xc",
            "-",
            "-xnone",
            *linked,
            "-o",
            folder / name,
        ]
        subprocess.run(command, input=code, text=True, check=True)
    found = run_isolated(opened_with, tmp_path, path=[site, tmp_path / entry], env=NOTHING | {"LD_LIBRARY_PATH": old})
    assert found == {Path(entry, "nvidia/nvjitlink/lib/libnvJitLink.so.13")}

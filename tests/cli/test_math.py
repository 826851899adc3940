"""The commands, on the math libraries."""

import json
import shlex
import subprocess
import sys
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from cudagen.selection import libraries_named
from cudagen.spec import ALL, load_library
from cudagen.sync import read_record
from packaging.metadata import Metadata
from support.builds import cudagen
from support.own import write_library
from support.toolkits import RELEASES, planned

SIX = ["cublas", "cublasLt", "cufft", "curand", "cusolverDn", "cusparse"]
PROGRAM = """\
from {package} import cublas, cufft
handle = cublas.create()
cublas.sscal(handle, 4, 2.0, x, 1), cublas.hgemm, cufft.Type.C2C
dot = cublas.sdot(handle, 4, x, 1, x, 1)
cublas.sscal(handle, 4, 2.0, x)
cublas.set_pointer_mode(handle, cublas.Operation.N)
cufft.Result.LICENSE_ERROR
"""


def names_of(*references):
    return [library.name for library in libraries_named(references)]


def metadata_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return Metadata.from_email(archive.read(next(n for n in archive.namelist() if n.endswith("/METADATA"))))


def test_math_is_the_six_and_all_has_none_of_them():
    assert names_of("math") == sorted([*SIX, "cusolver"])  # which has the enums of cusolverDn
    assert names_of(ALL) == ["cufile", "driver", "nvfatbin", "nvjitlink", "nvml", "nvrtc", "nvvm", "runtime"]


def test_diff():
    changes = json.loads(cudagen("diff", "12.9", "13.1", "--library", "cufft", "--format", "json").stdout)["changes"]
    assert {"CUFFT_LICENSE_ERROR", "CUFFT_PARSE_ERROR"} <= {c["name"] for c in changes if c.get("breaks") == "source"}


def test_lookup_reads_a_library_that_the_name_begins_with():
    result = cudagen("lookup", "cublasHgemm", "--cuda-version", "13.1")
    assert "const __half *alpha" in result.stdout and "Python: cublas.hgemm(handle" in result.stdout
    assert "cusparse" not in result.stderr
    assert "To look in cublas, " in cudagen("lookup", "hgemm", "--cuda-version", "13.1").stderr


@pytest.mark.parametrize(
    ("package", "options"), [("cudabind", ()), ("nvmath.bindings", ("--package", "nvmath.bindings"))]
)
def test_check(package, options, tmp_path):
    (tmp_path / "a.py").write_text(PROGRAM.format(package=package))
    arguments, enum, member = cudagen(
        "check", ".", "--cuda-version", "13.1", *options, cwd=tmp_path
    ).stdout.splitlines()
    assert arguments.startswith("a.py:5:1: sscal gets 4 arguments, but takes 5")
    assert enum.startswith("a.py:6:1: set_pointer_mode's mode is given a member of Operation")
    assert member.startswith("a.py:7:14: Result has no member LICENSE_ERROR in CUDA 13.1. It was removed in 13.0.")


def test_a_users_own_library_stands_for_ours_of_that_name(tmp_path):
    toml = write_library(tmp_path, "int own_function(void);", name="cusolver")
    (tmp_path / "a.py").write_text("from cudabind import cusolver\ncusolver.own_function(1)")
    assert "own_function gets 1 argument" in cudagen("check", tmp_path, "--library", toml).stdout


def test_only_a_few_functions_for_two_majors_in_one_wheel(tmp_path):
    majors = ("--cuda-version", "12.9", "--cuda-version", "13.1")
    result = cudagen("build", *majors, "--library", "cufft", "--only", "plan1d", "--wheel", "--out", tmp_path)
    assert result.stdout.count("cufft: 1 function,") == 2, result.stderr
    (wheel,) = tmp_path.glob("*.whl")
    assert list(map(str, metadata_of(wheel).requires_dist)) == [
        'nvidia-cufft-cu12==11.*; extra == "cu12"',
        'nvidia-cufft==12.*; extra == "cu13"',
    ]
    (tmp_path / "nvidia/cufft/lib").mkdir(parents=True)
    (tmp_path / "nvidia/cufft/lib/libcufft.so.11").touch()
    script = (
        "import sys; sys.path.insert(0, ''); from cudabind import cufft; print(cufft.__name__, 'plan2d' in dir(cufft))"
    )
    shown = subprocess.check_output([sys.executable, "-IS", "-c", script], cwd=tmp_path, text=True)
    assert shown.split() == ["cudabind.cu12.cufft", "False"]


@pytest.mark.parametrize(
    "only", [pytest.param("*Version", marks=pytest.mark.shipping), pytest.param("*", marks=pytest.mark.exhaustive)]
)
def test_sync_builds_one_abi3_wheel_of_the_six(only, tmp_path):
    result = cudagen("sync", "--release", "13.1", "--library", "math", "--abi3", "--only", only, cwd=tmp_path)
    assert result.stdout.startswith("# CUDA 13.0 to 13.1") and "### cublas" in result.stdout, result.stderr
    (headers,) = read_record(tmp_path / "cudagen-sync.json").values()
    assert {"cublas_v2.h", "cublas_api.h", "cusparse.h"} <= headers.keys()
    (wheel,) = tmp_path.glob("generated/13.1/*-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {f"cudabind/{name}{end}" for name in SIX for end in (".abi3.so", ".pyi")} <= set(archive.namelist())
    wheels = {each.name.removeprefix("nvidia-") for each in metadata_of(wheel).requires_dist}
    assert wheels - {"numpy"} == {"cublas", "cufft", "curand", "cusolver", "cusparse"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", RELEASES[RELEASES.index("12.0") :])
def test_the_six_build_for_every_release(release, tmp_path):
    result = cudagen("build", "--cuda-version", release, "--library", "math", "--out", tmp_path)
    assert result.returncode == 0 and "soname" not in result.stderr, result.stderr
    script = "".join(f"from cudabind.{name} import *\n" for name in SIX)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    reports = [(tmp_path / f"cudabind/{name}.report.md").read_text() for name in SIX]
    assert [line for report in reports for line in report.splitlines() if "does not fit" in line] == []


LOADING = """
import importlib, json, re, sys
missing = {}
for name, functions in json.load(sys.stdin).items():
    module = importlib.import_module(f"real.{name}")
    missing[name] = [symbol for symbol, function in functions.items() if not module.is_available(function)]
print(json.dumps([missing, sorted(set(re.findall(r"/\\S*/lib(?:cu|nv)\\S*", open("/proc/self/maps").read())))]))
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", ["12.9", "13.5"])
def test_the_pip_command_of_the_summary_is_all_that_the_real_libraries_need(release, tmp_path):
    """It downloads about 1.5 GB."""
    arguments = ("--cuda-version", release, "--library", "math", "--package", "real", "--out", tmp_path)
    (command,) = (line for line in cudagen("build", *arguments).stdout.splitlines() if "pip install" in line)
    subprocess.run([sys.executable, "-m", *shlex.split(command), "-q", "--target", tmp_path], check=True)
    wrappers = {name: {w.function.symbol: w.name for w in planned(release, name).wrappers} for name in SIX}
    shown = subprocess.check_output(
        [sys.executable, "-S", "-c", LOADING], input=json.dumps(wrappers), cwd=tmp_path, env={}, text=True
    )
    missing, loaded = json.loads(shown)
    assert len(loaded) >= len(SIX) and all(Path(path).is_relative_to(tmp_path) for path in loaded)
    for library in map(load_library, SIX):
        symbols = filter(None, wrappers[library.name])
        listed = {s for s in symbols if any(fnmatchcase(s, glob) for glob in library.source.never_exported)}
        assert set(missing[library.name]) == listed

"""Libraries with releases of their own: toy ones on a local index, and cuDSS's real headers."""

import json
import zipfile

import pytest
from cudagen.model.serialize import loads
from cudagen.sync import read_record
from support.builds import cudagen
from support.toolkits import ROOT, write_toolkit

TOML = '[library]\ntitle = "Paint"\nheaders = ["paint.h"]\nsoname = "libpaint.so.0"\nwheel = "{}"\n'
HEADERS = {
    "0.7.1": "int paint_fill(int colour), paint_old(void);",
    "0.7.2": "int paint_fill(int colour), paint_old(void);",
    "0.8.0": "int paint_fill(int shade, int colour);",
}
CUDSS = ROOT / "examples/cudss/cudss.toml"


def publish(index, *versions):
    for version in versions:
        index.add_wheel(
            "paint-lib", version, {"paint/include/paint.h": HEADERS[version], "paint/lib/libpaint.so.0": ""}
        )


@pytest.fixture
def run(index, new_cache, tmp_path):
    (tmp_path / "paint.toml").write_text(TOML.format("paint-lib"))
    return lambda line, env=None: cudagen(*line.split(), cwd=tmp_path, cache_dir=new_cache, env=env or index.env)


def version_in(result):
    assert result.returncode == 0, result.stderr
    return loads(result.stdout).library_version


def requirements(wheel):
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    return [line.partition(": ")[2] for line in metadata.splitlines() if line.startswith("Requires-Dist")]


def test_with_no_version_each_run_takes_the_newest(index, run, offline):
    publish(index, "0.7.1", "0.7.2")
    assert version_in(run("parse --library paint.toml")) == "0.7.2"
    publish(index, "0.8.0")
    assert version_in(run("parse --library paint.toml")) == "0.8.0"
    for request, version in (("0.7", "0.7.2"), ("0.7.1", "0.7.1"), ("latest", "0.8.0")):
        assert version_in(run(f"parse --library paint.toml=={request}")) == version
    assert not run("parse --library paint.toml==0.7.1", offline).stderr
    result = run("parse --library paint.toml", offline)
    assert version_in(result) == "0.8.0" and "using the cached paint-lib 0.8.0" in result.stderr


@pytest.mark.parametrize(
    ("stated", "request_", "built", "required"),
    [
        ("paint-lib", "", "0.8.0", "paint-lib==0.8.0"),
        ("paint-lib<0.8", "", "0.7.2", "paint-lib<0.8"),
        ("paint-lib<0.8", "==0.7.1", "0.7.1", "paint-lib<0.8"),
        ("paint-lib<0.8", "==0.8", "0.8.0", "paint-lib==0.8.0"),
    ],
)
def test_a_wheel_requires_what_it_works_with(stated, request_, built, required, index, run, tmp_path):
    publish(index, *HEADERS)
    (tmp_path / "paint.toml").write_text(TOML.format(stated))
    assert f"from release {built}" in run(f"build --library paint.toml{request_} --wheel").stdout
    assert requirements(*tmp_path.glob(f"generated/paint/cudabind-{built}-*.whl")) == [required]


def test_a_version_in_pyproject_toml(index, run, tmp_path):
    publish(index, *HEADERS)
    (tmp_path / "pyproject.toml").write_text('[tool.cudagen]\nlibrary = "paint.toml==0.7.1"')
    assert version_in(run("parse")) == "0.7.1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parse --library paint.toml==0.9", "no paint-lib 0.9. Choose from: 0.7.1, 0.7.2, 0.8.0."),
        ("parse --library paint.toml==new", "'new' is not a version"),
        ("parse --library driver==13.1", "driver has no releases of its own"),
        ("build --library paint.toml==0.7.1 --library paint.toml==0.8.0", "Name just one version"),
        ("diff 0.7.1 0.8 --library paint.toml==0.7.2", "==0.7.2 cannot apply"),
        ("releases --library driver", "has releases of its own"),
        ("sync --library paint.toml==0.7.1", "give --release"),
    ],
)
def test_refusals(line, message, index, run):
    publish(index, *HEADERS)
    result = run(line)
    assert result.returncode == 2 and message in result.stderr


def test_releases_diff_and_lookup(index, run):
    publish(index, *HEADERS)
    said = run("diff 0.7.1 0.8 --library paint.toml --fail-on source")
    assert said.returncode == 1 and said.stdout.startswith("paint 0.7.1 -> 0.8.0") and "paint_old" in said.stdout
    assert run("releases --library paint.toml").stdout == "0.7    0.7.1 (cached), 0.7.2\n0.8    0.8.0 (cached)\n"
    assert "Removed in 0.8.0" in run("lookup paint_old --library paint.toml").stdout
    history = run("lookup paint_fill --history --library paint.toml").stdout.splitlines()
    assert [line.split(":")[:2] for line in history[1:]] == [["    0.7.1", " already there"], ["    0.8.0", " changed"]]


PROGRAM = """from cudabind import paint
paint.paint_fill(3)
paint.paint_old() if hasattr(paint, "paint_old") else None
call_later(paint.paint_fill)
"""


def test_check_compares_the_librarys_releases(index, run, tmp_path):
    publish(index, *HEADERS)
    (tmp_path / "a.py").write_text(PROGRAM)
    both = run("check a.py --library paint.toml==0.7.1 --library paint.toml==0.8")
    finding, unverified = both.stdout.splitlines()
    assert both.returncode == 1 and finding.startswith("a.py:2:")
    assert "takes 2 in paint 0.8.0. It changed in 0.8.0, from paint_fill(colour)." in finding
    assert unverified.startswith("a.py:4:") and "unverified: paint 0.7.1 has paint_fill(colour)" in unverified
    assert run("check a.py --library paint.toml").stdout == finding + "\n"
    assert run("check a.py --library paint.toml==0.7").returncode == 0


def test_check_keeps_cudas_version_apart_from_nccls(tmp_path):
    (tmp_path / "a.py").write_text(
        "from cudabind import driver, nccl\n"
        "nccl.alltoall\n"
        "if nccl.NCCL_VERSION_CODE >= 22800: nccl.gather\n"
        "if driver.CUDA_VERSION < 13000: nccl.scatter\n"
        "driver.cuCtxCreate(0, 0)\n"
        "if settings.cuda_version >= 13: nccl.gather\n"
        "if settings.nccl_version >= 22800: nccl.gather\n"
        "if (nccl.NCCL_MAJOR, nccl.NCCL_MINOR) >= (2, 28): nccl.gather\n"
    )
    nccls = ["--library=nccl==2.27.7", "--library=nccl==2.28.9"]
    result = cudagen("check", "a.py", *nccls, "--cuda-version=13.1", "--format=json", cwd=tmp_path)
    found = [(each["line"], each["releases"]) for each in json.loads(result.stdout)["findings"]]
    assert found == [(2, ["2.27.7"]), (5, ["2.27.7", "2.28.9"]), (6, ["2.27.7"])]
    assert "in CUDA 13.1" in json.loads(result.stdout)["findings"][1]["message"]

    (tmp_path / "pyproject.toml").write_text('[tool.cudagen]\ncuda-version = ["12.9", "13.1"]')
    result = cudagen("check", "a.py", *nccls, cwd=tmp_path)
    assert result.returncode == 2 and "Give just one --cuda-version" in result.stderr
    result = cudagen("check", "a.py", nccls[0], "--library=driver", cwd=tmp_path)
    assert "no alltoall in nccl 2.27.7." in result.stdout and "package index has no" not in result.stderr


def test_with_one_release_of_a_library_cuda_is_checked_as_usual(tmp_path):
    (tmp_path / "a.py").write_text(
        "from cudabind import driver\nif settings.cuda_version < 13: driver.cuCtxCreate(0, 0)"
    )
    enums = ["--coverage=CUlimit", "--coverage=nccl.RedOp"]
    result = cudagen("check", "a.py", "--library=nccl==2.28.9", "--cuda-version=13.1", *enums, cwd=tmp_path)
    assert result.returncode == 0 and "guards against: 1" in result.stderr
    assert "CUlimit in CUDA 13.1:" in result.stdout and "nccl.RedOp in nccl 2.28.9:" in result.stdout


def test_sync_follows_the_library_unless_the_record_has_cudas_releases(index, run, tmp_path):
    publish(index, "0.7.1")
    assert run("sync --library paint.toml").returncode == 0
    publish(index, "0.8.0")
    assert run("sync --library paint.toml").stdout.startswith("# paint 0.7.1 to 0.8.0")
    assert list(read_record(tmp_path / "cudagen-sync.json")) == ["0.7.1", "0.8.0"]
    assert requirements(*tmp_path.glob("generated/0.8/cudabind-0.8.0-*.whl")) == ["paint-lib==0.8.0"]
    assert "has the releases of paint" in run("sync").stderr

    index.add("13.9.0")
    (tmp_path / "old.json").write_text(json.dumps({"format": 1, "releases": [{"version": "13.9.0", "headers": {}}]}))
    assert run("sync --library paint.toml --record old.json").stdout.startswith("Nothing new")


@pytest.mark.parametrize(("home", "folder"), [("cuda", "cuda"), ("site/nvidia/cu13", "site/nvidia/paint")])
def test_a_local_toolkit_that_has_the_header_needs_no_index(home, folder, run, offline, tmp_path):
    write_toolkit(tmp_path / home, "")
    (tmp_path / folder / "include").mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "include/paint.h").write_text(HEADERS["0.8.0"])
    result = run(f"generate --library paint.toml --cuda-home {home}", offline)
    assert result.returncode == 0 and "paint: 1 function" in result.stdout
    (tmp_path / "a.py").write_text("from cudabind import paint\npaint.paint_old()")
    result = run(f"check a.py --library paint.toml --cuda-home {home}", offline)
    assert result.returncode == 1 and "no paint_old" in result.stdout


def test_the_parameter_that_cudss_added():
    result = cudagen("diff", "0.7.1.6", "0.8.0.10", "--library", CUDSS, "--cuda-version", "13.1", "--format", "json")
    (change,) = (each for each in json.loads(result.stdout)["changes"] if each["name"] == "cudssMatrixCreateCsr")
    assert change["breaks"] == "source" and "offset_type" in change["python_new"]
    assert "offset_type" not in change["python_old"]


def test_two_toolkits_still_compare_the_wheels_for_each():
    result = cudagen("diff", "12.9", "13.1", "--library", "nccl==2.28.9")
    assert result.stdout.startswith("CUDA 12.9 -> 13.1")

"""The build hooks on a toy project, called as a frontend calls them but with no environment to make."""

import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support.builds import cudagen
from support.toolkits import CACHE, write_toolkit

pytestmark = pytest.mark.shipping
BACKENDS = {"hatchling": "hatchling.build", "setuptools": "setuptools.build_meta"}
HIDDEN, REPLACED = "would be hidden by the package", "was not written by cudagen"
EXCLUDING = '[tool.setuptools.packages.find]\nwhere = ["src"]\nexclude = ["acme._cuda*"]'


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """What a frontend would install for the backends. A venv's own setuptools may be too old."""
    folder = tmp_path_factory.mktemp("tools")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", folder]
    subprocess.run([*install, "setuptools>=70.1", "editables"], check=True)
    return folder


@pytest.fixture
def project(tools, tmp_path):
    class Project:
        root = tmp_path / "project"

        def __init__(self, backend, files, package="acme._cuda", more=""):
            self.backend, self.files = backend, files
            for name in files:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).write_text("MINE = True\n")
            write_toolkit(tmp_path / "cuda", "#define VALUE 7")
            source = "" if "cuda-version" in more else 'cuda-home = "../cuda"'
            (self.root / "pyproject.toml").write_text(
                '[project]\nname = "acme"\nversion = "1.0"\n[tool.hatch.build.hooks.cudagen]\n'
                f'[tool.cudagen]\n{source}\npackage = "{package}"\n{more}'
            )
            (self.root / "setup.py").write_text(
                "from cudagen.hooks.setuptools import arguments\nfrom setuptools import setup\nsetup(**arguments())"
            )

        def call(self, kind, settings=None):
            script = f"import {BACKENDS[self.backend]} as b; b.build_{kind}({str(tmp_path / kind)!r}, {settings})"
            environment = os.environ | {"CUDAGEN_CACHE_DIR": str(CACHE), "PYTHONPATH": str(tools)}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each call would compile setuptools again
            command = [sys.executable, "-P", "-c", script]
            result = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True)
            assert {(self.root / name).read_text() for name in self.files} == {"MINE = True\n"}
            return result

        def build(self, kind, settings=None):
            result = self.call(kind, settings)
            assert result.returncode == 0, result.stderr
            return next((tmp_path / kind).iterdir())

        def evaluate(self, wheel, script):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(wheel.with_name("site"))
            script = f"import site; site.addsitedir({str(wheel.with_name('site'))!r}); {script}"
            return subprocess.check_output([sys.executable, "-I", "-c", script], text=True).strip()

    return Project


@pytest.mark.parametrize(
    ("backend", "kind", "mine", "package", "more", "message"),
    [
        ("hatchling", "wheel", "src/acme/_cuda.py", "acme._cuda", "", HIDDEN),
        ("hatchling", "wheel", "acme/_cuda/__init__.py", "acme._cuda", "", REPLACED),
        ("hatchling", "editable", "src/acme/__init__.py", "acme", "", REPLACED),
        ("hatchling", "editable", "acme.py", "acme._cuda", "", "would hide the package"),
        (
            "hatchling",
            "wheel",
            "lib/_cuda.py",
            "acme._cuda",
            '[tool.hatch.build]\nonly-include = ["lib"]\nsources = { lib = "acme" }',
            HIDDEN,
        ),
        ("setuptools", "wheel", "acme/_cuda.py", "acme._cuda", "", HIDDEN),
        ("setuptools", "wheel", "src/acme/_cuda/utils.py", "acme._cuda", "", REPLACED),
        ("setuptools", "editable", "acme/__init__.py", "acme", "", REPLACED),
        ("setuptools", "sdist", "src/acme/_cuda/__init__.py", "acme._cuda", EXCLUDING, REPLACED),
        ("setuptools", "sdist", "src/acme/_cuda/mine.py", "acme._cuda", EXCLUDING, "would be left out"),
    ],
)
def test_a_file_of_the_users_that_would_be_lost_is_refused(backend, kind, mine, package, more, message, project):
    outer, found, _ = mine.partition("acme/")
    result = project(backend, [mine, *([f"{outer}acme/__init__.py"] if found else [])], package, more).call(kind)
    said = result.stderr.splitlines()[-1]
    assert result.returncode and mine.removeprefix("src/") in said and message in said
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("backend", "root"), [("hatchling", "."), ("setuptools", "src")])
def test_the_users_modules_are_shipped_and_an_earlier_build_is_not(backend, root, project):
    mine = {"acme/__init__.py", "acme/_cuda/mine.py", "acme/_cuda_tools/__init__.py"}
    acme = project(backend, [f"{root}/{name}" for name in mine])
    assert cudagen("generate", "--out", root, "--errors", "raise", cwd=acme.root).returncode == 0
    with tarfile.open(acme.build("sdist")) as archive:
        names = [each.name.removeprefix("acme-1.0/").removeprefix("src/") for each in archive if each.isfile()]
    assert {name for name in names if name.startswith("acme/")} == mine
    wheel = acme.build("wheel")
    with zipfile.ZipFile(wheel) as archive:
        assert mine <= set(archive.namelist()) and "acme/_cuda/_built_from.py" not in archive.namelist()
    assert acme.evaluate(wheel, "from acme._cuda import driver, mine; print(driver.VALUE, mine.MINE)") == "7 True"


@pytest.mark.parametrize(
    ("backend", "settings", "package"),
    [("setuptools", {"editable_mode": "strict"}, "acme._cuda"), ("hatchling", None, "acme")],
)
def test_an_editable_install_has_the_bindings_and_the_users_modules(backend, settings, package, project):
    more = 'out = "elsewhere"\n[tool.hatch.build]\npackages = ["src/acme"]'
    acme = project(backend, [f"src/{package.replace('.', '/')}/mine.py"], package, more)
    (acme.root / "elsewhere/acme").mkdir(parents=True)  # as `cudagen build` would leave it
    script = f"from {package} import driver, mine; print(driver.VALUE, mine.MINE)"
    assert acme.evaluate(acme.build("editable", settings), script) == "7 True"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_math_libraries_are_shipped(backend, project):
    more = 'cuda-version = "13.1"\nlibrary = "math"\nonly = ["create", "*Version"]'
    acme = project(backend, ["src/acme/__init__.py"], more=more)
    script = (
        "from acme._cuda import cublas, cublasLt, cufft, curand, cusolverDn, cusparse; print(cublas.create.__name__)"
    )
    assert acme.evaluate(acme.build("wheel"), script) == "create"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_wheel_holds_the_projects_kernels(backend, project):
    keys = 'cuda-version = "13.1"\nonly = ["cuInit", "nvrtcVersion"]\nkernels = "src/ops.cu"\narch = "sm_90"'
    made = project(backend, ["src/acme/__init__.py"], more=keys)
    (made.root / "src/ops.cu").write_text("__global__ void scale(float *x, float factor) {}")
    script = "from acme._cuda import ops; print(ops.scale)"
    assert made.evaluate(made.build("wheel"), script) == "scale(float *x, float factor)"

"""Packages built once and kept in the cache, so that a second test run only checks that they are current."""

import logging
import os
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, chdir
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner
from cudagen.build import Request, build
from cudagen.cli import main
from cudagen.files import cache_folder, digest, locked, write_atomic
from cudagen.options import Options
from cudagen.targets import is_windows
from cudagen.toolkit import index
from support import conda
from support.hosting import TARGET, on_host
from support.toolkits import CACHE, ROOT

BUILDS = (
    cache_folder(CACHE, "test-builds") / f"{sysconfig.get_config_var('SOABI')}{f'-{TARGET.name}' if TARGET else ''}"
)
RETURN_A_STATUS = ("driver", "nvrtc", "runtime")


@cache
@on_host
def built(version="13.1", libraries=("all",), package="cudabind", only=(), errors="return", wheel=False, abi3=False):
    """The folder to import the package from, which has the wheel too."""
    if "CUDAGEN_TESTS_INSTALLED" in os.environ:  # a wheel that another Python built
        return Path(os.environ["CUDAGEN_TESTS_INSTALLED"])
    flags = digest(os.environ.get("CC", ""), os.environ.get("CFLAGS", ""), str(abi3), *only)[:6]
    out = BUILDS / f"{Path(version or 'none').name}-{package}-{'-'.join(Path(each).stem for each in libraries)}-{flags}"
    last_run, this_run = out / ".checked-by", os.environ.get("CUDAGEN_TESTS_RUN")
    if not (last_run.exists() and last_run.read_text() == f"{this_run} {wheel}" and this_run):
        build(Request(version, libraries, Options(package, only, errors, abi3, target=TARGET), CACHE, out, wheel=wheel))
        write_atomic(last_run, f"{this_run} {wheel}")
    return out


def built_to_raise():
    """The other libraries raise in any build."""
    return built(libraries=RETURN_A_STATUS, package="raising", errors="raise")


def built_under_nvidias_name():
    """A few functions of each library, and the wheel."""
    only = "cuInit cuMemAlloc cuLaunchKernel cuDriverGetVersion cuDeviceGetCount CUDA_VERSION cuda*LastError"
    only += " cudaDeviceSynchronize cudaRuntimeGetVersion nvrtcVersion nvvm* nvJitLinkVersion nvFatbinVersion"
    only += " nvmlShutdown" if is_windows(TARGET) else " nvmlShutdown cuFileDriverOpen"
    return built("13.5", ("all",), "cuda.bindings", tuple(only.split()), wheel=True)


def imported(library, folder=None, package="cudabind"):
    folder = str(folder or built())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return import_module(f"{package}.{library}")


def cudagen(*arguments, cwd=None, env=None, cache_dir=CACHE):
    """Run the command line. It has a process of its own only if `env` has a variable that Python reads as it starts."""
    variables = {"CUDA_HOME": None, "CUDA_PATH": None, "CUDAGEN_CACHE_DIR": cache_dir} | (env or {})
    variables = {name: None if value is None else str(value) for name, value in variables.items()}
    if not any(name.startswith(("PYTHON", "LD_")) for name in variables):
        return _run_in_this_process(list(map(str, arguments)), cwd or ".", variables)
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-m", "cudagen", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def _run_in_this_process(arguments, cwd, variables):
    with chdir(cwd), patch.object(logging.root, "handlers", []), ExitStack() as stack:  # pytest would take the warnings
        if any(name.startswith("PIP_") for name in variables):  # what pip said of one index does not hold for another
            stack.enter_context(patch.object(index, "settings", cache(index.settings.__wrapped__)))
        result = CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False, prog_name="cudagen")
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def run_tests(python, *paths, env):
    """Some of these tests again, with another interpreter or other flags."""
    environment = os.environ | {"CUDAGEN_TESTS_NESTED": "1", "CUDAGEN_CACHE_DIR": str(CACHE)} | env
    command = [python, "-m", "pytest", "-q", "-x", "-s", "-p", "no:cacheprovider", *paths]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]


@cache
def another_python(specification=None):
    """An interpreter from conda-forge, with cudagen and what the bindings' tests need."""
    specification = specification or ("python=3.12" if sys.version_info[:2] == (3, 13) else "python=3.13")
    prefix = cache_folder(CACHE, "conda") / specification.replace("=", "-")
    conda.install(prefix, [f"{specification.replace('=', ' ')}.*", "pip"])
    with locked(prefix / "pip.lock"):
        needs = ["-e", ROOT, "cloudpickle", "ml-dtypes", "numpy", "pytest"]
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", "-q", *needs], check=True)
    return prefix / "bin/python"

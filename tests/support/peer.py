"""NVIDIA's cuda-bindings and nvmath, installed apart from everything else. They are only ever called, never read."""

import sys
import types
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version

from cudagen.files import cache_folder, locked
from packaging.requirements import Requirement
from support.forking import run_module
from support.toolkits import CACHE

VERSIONS = {"13.1": "13.1.1", "13.5": "13.5.1"}
OF_CUDA_12 = {"12.9": "12.9.8"}
NVMATH = ("nvmath-python==1.1.0", "cuda-pathfinder")


@cache
def installed(*requirements):
    """A folder that holds these packages, without what they depend on."""
    folder = cache_folder(CACHE, "peers") / f"{'+'.join(requirements)}-{sys.implementation.cache_tag}"
    with locked(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.partial")
            options = ["-q", "--no-deps", "--no-compile", "--upgrade", "--only-binary=:all:", "--target", partial]
            result = run_module("pip", ["install", *options, *requirements])
            assert result.returncode == 0, f"pip could not install {', '.join(requirements)}:\n{result.stderr}"
            partial.rename(folder)
    return folder


def provided(*requirements):
    """Folders with those of these packages that this interpreter lacks, which a machine with no network may not."""
    return [installed(each) for each in requirements if not _is_met(Requirement(each))]


def _is_met(requirement):
    try:
        return version(requirement.name) in requirement.specifier
    except PackageNotFoundError:
        return False


def peer(release):
    version = (VERSIONS | OF_CUDA_12).get(release, f"{release}.*")
    return installed(f"cuda-bindings=={version}", "cuda-pathfinder")


def nvmath_binding(library):
    """Without the rest of nvmath, which needs a GPU's packages. `installed(*NVMATH)` must be on the path."""
    for name in ("nvmath", "nvmath.bindings"):
        package = sys.modules.setdefault(name, types.ModuleType(name))
        package.__path__ = [str(installed(*NVMATH).joinpath(*name.split(".")))]
    return import_module(f"nvmath.bindings.{library}")

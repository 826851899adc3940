"""A `--package cuda.bindings` build: its C interface, its private modules and its wheel."""

import ctypes
import json
import re
import subprocess
import sys
import sysconfig
import warnings
import zipfile
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import distributions
from pathlib import Path

import pytest
from cudagen.emit.capsules import capsules_of
from cudagen.selection import select
from packaging.requirements import Requirement
from support.builds import built
from support.builds import built_under_nvidias_name as ours
from support.fake import load_fake
from support.isolation import isolated, run_isolated
from support.peer import installed, peer
from support.toolkits import CACHE, libraries_of, model, planned
from support.values import ADDRESS

# One function of each library, with the arguments to call it with.
CALLS = {
    "driver": "cuInit(0)",
    "runtime": "cudaDeviceSynchronize()",
    "nvrtc": "nvrtcVersion(NULL, NULL)",
    "nvvm": "nvvmVersion(NULL, NULL)",
    "nvjitlink": "nvJitLinkVersion(NULL, NULL)",
    "nvfatbin": "nvFatbinVersion(NULL, NULL)",
    "nvml": "nvmlShutdown()",
    "cufile": "cuFileDriverOpen()",
}
PIP = [sys.executable, "-m", "pip", "-q"]


def capsule_names(libraries):
    found = {}
    for library in libraries:
        try:
            capsules = import_module(f"cuda.bindings.cy{library}").__pyx_capi__
        except ModuleNotFoundError:
            continue  # an older peer lacks the library
        found[library] = {key: re.search('"(.*)"', repr(capsule))[1] for key, capsule in capsules.items()}
    return found


@pytest.mark.parametrize("release", [pytest.param("12.9", marks=pytest.mark.slow), "13.1", "13.5"])
def test_every_capsule_has_the_peers_name(release):
    theirs = run_isolated(capsule_names, libraries_of(release), path=[peer(release)])
    assert len(theirs) >= 6 and sum(map(len, theirs.values())) > 900
    for library, expected in theirs.items():
        found = {key: each.signature for each in capsules_of(planned(release, library)) for key in each.keys}
        if (release, library) == ("12.9", "nvml"):  # that peer's was made from the header of CUDA 13
            declared = {function.symbol for function in model(release, library).functions}
            expected = {key: name for key, name in expected.items() if key in declared}
        assert {key: found.get(key) for key in expected} == expected


def test_the_compiled_capsules_have_those_names_too():
    found, theirs = (run_isolated(capsule_names, list(CALLS), path=[folder]) for folder in (ours(), peer("13.5")))
    for library, call in CALLS.items():
        shared = found[library].keys() & theirs[library].keys()
        assert call.partition("(")[0] in shared and all(found[library][key] == theirs[library][key] for key in shared)


@pytest.mark.clang
def test_an_extension_that_was_compiled_against_the_peer_calls_without_the_gil_and_sees_what_is_missing(tmp_path):
    source = "".join(
        f"from cuda.bindings cimport cy{library}\ndef {library}():\n    with nogil:\n        cy{library}.{call}\n"
        for library, call in CALLS.items()
    )
    (tmp_path / "client.pyx").write_text(source)
    subprocess.run(
        [sys.executable, "-m", "cython", "-3", "--cplus", "-I", peer("13.5"), tmp_path / "client.pyx"], check=True
    )
    folders = (sysconfig.get_path("include"), *select("13.5", ["all"], CACHE).toolkit.include_dirs)
    compile_command = ["clang++", "-w", "-shared", "-fPIC", *(f"-I{folder}" for folder in folders)]
    subprocess.run([*compile_command, tmp_path / "client.cpp", "-o", tmp_path / "client.so"], check=True)
    run_isolated(call_through_the_client, tmp_path, path=[ours(), tmp_path])


def call_through_the_client(folder):
    import client
    from cuda.bindings._internal.utils import FunctionNotFoundError
    from cudagen.spec import load_library

    client.runtime()  # the package has a real one, which cannot start on the fake driver
    fake = load_fake("13.5", without=["cuInit"])
    for library in CALLS.keys() - {"driver", "nvml", "runtime"}:  # each gets a library that has no function at all
        soname, text = load_library(library).soname_for(13), 'char banner[] = "Cuda compilation tools, release 13.";'
        subprocess.run(
            ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{soname}", "-o", folder / soname],
            input=text.encode(),
            check=True,
        )
        ctypes.CDLL(str(folder / soname))
    for library in CALLS.keys() - {"nvml", "runtime"}:
        with pytest.raises(FunctionNotFoundError, match="has no symbol"):
            getattr(client, library)()
    with load_fake("13.5", "nvml").on("nvmlShutdown") as calls:
        client.nvml()
    assert [call.gil_held for call in calls] == [False] and not fake.calls


def function_pointers(package):
    fake = load_fake("13.5", without=["cuInit"] if package == "ours" else [])
    found = import_module("cuda.bindings._internal.driver")._inspect_function_pointers()
    symbols = ("cuMemAlloc_v2", "cuLaunchKernel", "cuLaunchKernel_ptsz", "cuCtxCreate_v4")
    names = {ctypes.cast(fake.library[name], ctypes.c_void_p).value: name for name in symbols}
    return {key: names.get(address, bool(address)) for key, address in found.items()}


@pytest.mark.parametrize("per_thread", ["0", "1"])
def test_function_pointers_are_the_peers_and_0_where_the_library_lacks_one(per_thread):
    env = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": per_thread}
    found = run_isolated(function_pointers, "ours", path=[ours()], env=env)
    theirs = run_isolated(function_pointers, "theirs", path=[peer("13.5")], env=env)
    assert found["__cuInit"] is False and found.keys() <= theirs.keys()
    assert [found[key] for key in ("__cuMemAlloc_v2", "__cuLaunchKernel")] == [
        theirs["__cuMemAlloc_v2"],
        theirs["__cuLaunchKernel"],
    ]
    assert found["__cuLaunchKernel"].endswith("_ptsz") == (per_thread == "1")


def inspected_keys(libraries):
    load_fake("13.5")
    return {
        each: set(import_module(f"cuda.bindings._internal.{each}")._inspect_function_pointers()) for each in libraries
    }


def test_every_key_of_the_peers_function_pointers_is_there():
    libraries = ("driver", "nvrtc", "nvvm", "nvjitlink")
    env = {"LD_LIBRARY_PATH": ":".join(map(str, select("13.5", ["all"], CACHE).toolkit.library_dirs))}
    for library, keys in run_isolated(inspected_keys, libraries, path=[peer("13.5")], env=env).items():
        assert keys <= {each.slot for each in capsules_of(planned("13.5", library))}


def utilities():
    from cuda.bindings import utils

    def outcome(function, argument):
        try:
            return function(argument)
        except ValueError:
            return "refused"

    versions = [f"{major}.{minor}" for major in range(11) for minor in range(11)]
    texts = (".version 8.8\n.target sm_90", "\n  .version\t9.0", ".target sm_90")
    fake = load_fake("13.5")
    with (
        fake.on("cuDriverGetVersion", lambda version: version.__setitem__(0, 12080)),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        utils.warn_if_cuda_major_version_mismatch()
        utils.warn_if_cuda_major_version_mismatch()
    return (
        [outcome(utils.get_minimal_required_cuda_ver_from_ptx_ver, each) for each in versions],
        [outcome(utils.get_ptx_ver, each) for each in texts],
        [utils.check_nvvm_compiler_options(each) for each in ([], ["-arch=compute_90", "-g"], ["-no-such-option"])],
        [each.category for each in warned],
    )


def test_utils_answer_as_the_peers_do():
    env = {"LD_LIBRARY_PATH": ":".join(map(str, select("13.5", ["nvvm"], CACHE).toolkit.library_dirs))}
    found, theirs = (run_isolated(utilities, path=[folder], env=env) for folder in (ours(), peer("13.5")))
    assert found == theirs and found[2:] == ([True, True, False], [UserWarning])


@isolated(lambda: [ours(), installed("cuda-pathfinder")], env={"LD_LIBRARY_PATH": ""}, is_forked=False)
def test_a_missing_library_is_pathfinders_exception_too_and_the_private_modules_load_only_when_asked_for():
    from cuda.bindings import driver

    assert [name for name in sys.modules if "_internal" in name or ".cy" in name or "pathfinder" in name] == []
    from cuda.bindings._errors import missing_library
    from cuda.bindings._internal._fast_enum import FastEnum
    from cuda.pathfinder import DynamicLibNotFoundError

    assert isinstance(missing_library(""), driver.LoadError) and isinstance(
        missing_library(""), DynamicLibNotFoundError
    )
    assert isinstance(driver.CUresult(0), FastEnum) and hash(driver.CUdeviceptr(ADDRESS))


def versions():
    from cuda import bindings

    # A commit of NVIDIA's is not ours to name.
    return {name: "commit" in name or getattr(bindings._version, name) for name in bindings._version.__all__}


def test_the_version_module_is_the_peers():
    found, theirs = (run_isolated(versions, path=[folder]) for folder in (ours(), peer("13.5")))
    assert found == theirs and "__version_tuple__" in theirs


def modules_at_hand():
    import cuda.bindings.runtime

    return {name: hasattr(cuda.bindings, name) for name in ("utils", "_version", "driver", "nvrtc", "no_such_module")}


def test_the_modules_that_the_peer_imports_by_itself_need_no_import():
    found, theirs = (run_isolated(modules_at_hand, path=[folder]) for folder in (ours(), peer("13.5")))
    assert found == theirs and set(theirs.values()) == {True, False}


def test_a_build_under_another_name_has_none_of_it():
    names = [path.name for path in built().rglob("*")]
    assert not {"_internal", "_version.py"} & set(names)
    assert not [name for name in names if re.fullmatch(r"cy\w+\.(c|.*so)", name)]


def test_the_wheel_replaces_nvidias_and_leaves_its_neighbours_whole(tmp_path):
    (wheel,) = ours().glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read("cuda_bindings-13.5.1.0+cudagen.dist-info/METADATA").decode()
        binaries = [Path(name).name for name in archive.namelist() if archive.read(name).startswith(b"\x7fELF")]
    assert all(name.endswith(EXTENSION_SUFFIXES[0]) for name in binaries)  # so none is a file of NVIDIA's
    assert f"_linked_runtime{EXTENSION_SUFFIXES[0]}" in binaries
    needs = [Requirement(line) for line in re.findall(r"Requires-Dist: (.*)", metadata)]
    assert "Provides-Extra: all" in metadata
    (theirs,) = distributions(name="cuda-bindings", path=[str(peer("13.5"))])
    always = [each.name for each in map(Requirement, theirs.requires) if not each.marker]
    assert [each.name for each in needs if not each.marker] == always
    assert [each.extras for each in needs if each.marker] == [{"cufile", "nvfatbin", "nvjitlink", "nvrtc", "nvvm"}]

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    pip = [*PIP, "--python", tmp_path / "bin/python"]
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "cuda-bindings==13.5.1", "cuda-core==1.3.1", "cuda-pathfinder"],
        check=True,
    )
    (cuda,) = tmp_path.glob("lib/*/site-packages/cuda")
    neighbours = {path for path in cuda.rglob("*") if "bindings" not in path.relative_to(cuda).parts[:1]}
    subprocess.run([*pip, "install", "--no-deps", wheel], check=True)
    assert (cuda / "bindings/_enums.py").exists() and not (cuda / "bindings/_lib").exists()
    # As cuda.core 0.7 to 1.1.0 read it.
    (found,) = distributions(name="cuda-bindings", path=[str(cuda.parent)])
    assert [int(part) for part in found.version.split(".")[:3]] == [int(part) for part in theirs.version.split(".")]
    # It still meets what they require, so pip would leave it alone.
    report = subprocess.check_output(
        [*pip, "install", "--no-deps", "--dry-run", "--report=-", "cuda-bindings==13.5.1", "cuda-bindings>=13.5.0,<14"]
    )
    assert json.loads(report)["install"] == []
    subprocess.run([*pip, "uninstall", "-y", "cuda-bindings"], check=True)
    assert set(cuda.rglob("*")) == neighbours and len(neighbours) > 100

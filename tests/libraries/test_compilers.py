"""The real NVRTC, libNVVM, nvJitLink and nvFatbin, in processes that cannot find the fake driver."""

import inspect
import os
import re
from importlib import import_module
from pathlib import Path

import pytest
from support import scenarios
from support.builds import built
from support.isolation import isolated, run_isolated
from support.peer import peer
from support.toolkits import CACHE, toolkit


def package():
    return [built(), built(package="raising", errors="raise")]


def ours(function, *arguments):
    return run_isolated(function, "cudabind", *arguments, path=[built()], env={"LD_LIBRARY_PATH": "", "CUDA_HOME": ""})


def theirs(function, *arguments, release="13.1"):
    libraries = os.pathsep.join(map(str, toolkit("13.1", "all").library_dirs))
    return run_isolated(function, "cuda.bindings", *arguments, path=[peer(release)], env={"LD_LIBRARY_PATH": libraries})


def test_source_to_ptx_to_cubin_to_fatbin_as_the_peer_does_it():
    status, ptx, _ = compiled = ours(scenarios.compile_source)
    assert status == "NVRTC_SUCCESS" and b".entry twice" in ptx and b"release 13.1" in ptx
    assert compiled == theirs(scenarios.compile_source)
    cubin, version = linked = ours(scenarios.link, ptx)
    assert cubin.startswith(b"\x7fELF") and version == (13, 1)
    assert linked == theirs(scenarios.link, ptx)
    fatbin = ours(scenarios.bundle, ptx, cubin)
    assert fatbin.startswith(b"\x50\xed\x55\xba") and cubin in fatbin
    assert fatbin == theirs(scenarios.bundle, ptx, cubin, release="13.5")  # 13.1.1 has no nvfatbin


def test_ir_to_ptx_as_the_peer_does_it():
    result = ours(scenarios.compile_ir)
    assert b".entry store" in result[0] and result == theirs(scenarios.compile_ir)


def test_the_log_of_a_failed_compile():
    status, _, log = result = ours(scenarios.compile_source, b"__global__ void f() { oops; }")
    assert status == "NVRTC_ERROR_COMPILATION" and b'"oops" is undefined' in log
    assert result == theirs(scenarios.compile_source, b"__global__ void f() { oops; }")


def parameter_names(package, library):
    module = import_module(f"{package}.{library}")
    functions = {
        name: value for name, value in vars(module).items() if callable(value) and re.fullmatch("[a-z][a-z_]+", name)
    }
    return {name: list(inspect.signature(function).parameters) for name, function in functions.items()}


@pytest.mark.parametrize(("release", "library"), [("13.1", "nvvm"), ("13.1", "nvjitlink"), ("13.5", "nvfatbin")])
def test_functions_and_keywords_are_the_peers(release, library):
    expected = theirs(parameter_names, library, release=release)
    found = ours(parameter_names, library)
    found = {name: [p.removesuffix("_indirect") for p in names] for name, names in found.items()}  # either works
    assert len(expected) > 8 and {name: found.get(name) for name in expected} == expected


@isolated(package)
def test_the_libraries_that_came_with_the_headers_are_the_ones_loaded():
    from cudabind import nvfatbin, nvjitlink, nvrtc, nvvm, runtime

    assert nvrtc.nvrtcVersion()[1:] == nvjitlink.version() == nvfatbin.version() == (13, 1) and nvvm.version()
    assert runtime.cudaRuntimeGetVersion()[1] == 13010
    loaded = set(re.findall(r"/\S*/lib(?:nv\w+|cudart)\.so\S*", Path("/proc/self/maps").read_text()))
    assert len(loaded) == 5 and all(Path(path).is_relative_to(CACHE) for path in loaded)


@isolated(package)
def test_nvrtc_buffers():
    from cudabind import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(scenarios.KERNEL.decode(), None, 0, None, None)
    nvrtc.nvrtcCompileProgram(program, 0, [])
    assert nvrtc.nvrtcGetProgramLogSize(program)[1] == 1
    assert nvrtc.nvrtcGetProgramLog(program, b" " * 1) == (0,) and b" "[0] == 32
    size = nvrtc.nvrtcGetPTXSize(program)[1]
    for short in (bytearray(size - 1), b" " * (size - 1), b""):
        with pytest.raises(ValueError, match=f"calls for {size}"):
            nvrtc.nvrtcGetPTX(program, short)
    status, ptx = nvrtc.nvrtcGetPTX(program)
    assert (status, len(ptx)) == (0, size) and b".entry twice" in ptx
    assert 90 in nvrtc.nvrtcGetSupportedArchs()[1]
    with pytest.raises(ValueError, match="numOptions calls for 2"):
        nvrtc.nvrtcCompileProgram(program, 2, ["-G"])
    assert nvrtc.nvrtcDestroyProgram(int(program)) == (0,)
    _, program = nvrtc.nvrtcCreateProgram("", None, 0, None, None)
    assert nvrtc.nvrtcDestroyProgram(program) == (0,) and int(program) == 0


@isolated(package)
def test_nvrtc_raising():
    from raising import nvrtc

    program = nvrtc.nvrtcCreateProgram("oops", "bad.cu", 0, None, None)
    with pytest.raises(nvrtc.nvrtcError, match=r"(?s)nvrtcCompileProgram: NVRTC_ERROR_COMPILATION.*bad\.cu") as raised:
        nvrtc.nvrtcCompileProgram(program, 0, [])
    assert nvrtc.nvrtcGetProgramLog(program).strip() == raised.value.log


@isolated(package)
def test_an_option_that_libnvvm_does_not_know_raises():
    from cudabind import nvvm

    for option in ("--frandom-seed=1", "--pch"):
        program = nvvm.create_program()
        nvvm.add_module_to_program(program, scenarios.IR, len(scenarios.IR), "store.ll")
        with pytest.raises(nvvm.nvvmError, match="ERROR_INVALID_OPTION") as raised:
            nvvm.compile_program(program, 1, [option])
        assert raised.value.status is nvvm.Result.ERROR_INVALID_OPTION
        log = nvvm.get_program_log(program).rstrip(b"\0").decode().strip()
        assert option in log and log in str(raised.value)


@isolated(package)
def test_the_linkers_check_counts_and_report_failures():
    from cudabind import nvfatbin, nvjitlink

    with pytest.raises(ValueError, match="num_options calls for 40"):
        nvjitlink.create(40, ["-arch=sm_90"])
    with pytest.raises(nvjitlink.nvJitLinkError, match="-nonsense") as raised:
        nvjitlink.create(2, ["-arch=sm_90", "-nonsense"])
    assert raised.value.status is nvjitlink.Result.ERROR_UNRECOGNIZED_OPTION
    handle = nvjitlink.create(1, ["-arch=sm_90"])
    with pytest.raises(ValueError, match="size calls for 9"):
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, b"short", 9, "a")
    with pytest.raises(nvjitlink.nvJitLinkError, match=r"ERROR_PTX_COMPILE.*\n.*Missing \.target"):
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, b".version 8.0\noops", 17, "a")
    with pytest.raises(nvfatbin.nvFatbinError) as raised:
        nvfatbin.create(["-nonsense"], 1)
    assert raised.value.status is nvfatbin.Result.ERROR_UNRECOGNIZED_OPTION

"""C on the other side: a driver with threads of its own, and a Cython module that cimports ours."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from cudagen.spec import STAND_INS
from support.builds import built
from support.compiling import DRIVER, cython_module, shared_library
from support.fake import load_fake
from support.fake_build import build_fake
from support.isolation import run_isolated
from support.toolkits import toolkit

CLIENT = """
from libc.stdio cimport puts
from libc.stdlib cimport atexit
from cudabind cimport cydriver as cu

def allocate(size_t size):
    cdef cu.CUdeviceptr pointer = 0
    cdef cu.CUresult status
    cdef cu.CUlaunchAttribute attribute
    cdef cu.CUmemLocation location
    cdef cu.CUuuid uuid
    location.type, uuid.bytes[0] = cu.CU_MEM_LOCATION_TYPE_DEVICE, 0
    attribute.value.clusterDim.x = cu.CU_FUNC_CACHE_PREFER_L1
    with nogil:
        status = cu.cuMemAlloc(&pointer, size)
    return status == cu.CUDA_SUCCESS, pointer, attribute.value.clusterDim.x, cu.CUDA_VERSION

cdef class Resource:
    def __dealloc__(self):
        puts(b"freed" if cu.cuMemFree(0) == cu.CUDA_SUCCESS else b"failed")

def start():
    with nogil:
        cu.cuInit(0)

cdef void after_python() noexcept nogil:
    if cu.cuCtxSynchronize() == cu.CUDA_SUCCESS:
        puts(b"synchronised")

def synchronise_last():
    atexit(after_python)
"""
INTEROP_CLIENT = """
from cudabind cimport cydriver_interop as cu

cdef cu.CUgraphicsResource resource
print(<int>cu.cuGraphicsGLRegisterBuffer(&resource, 3, 0))
"""


def wait_for_a_callback():
    from cudabind import driver

    threads = []
    driver.cuLaunchHostFunc(0, lambda data: threads.append(threading.get_ident()), None)
    return driver.cuStreamSynchronize(0)[0].value, threads != [threading.get_ident()], len(threads)


def test_a_call_that_waits_for_a_python_callback_on_another_thread(tmp_path):
    source = Path(__file__).with_name("blocking.c")
    shared_library(tmp_path / DRIVER, source.read_text())
    assert run_isolated(wait_for_a_callback, path=[built()], env={"LD_LIBRARY_PATH": tmp_path}, timeout=60) == (
        0,
        True,
        1,
    )


def use_the_client():
    fake = load_fake(without=["cuInit"])
    import client

    with fake.on("cuMemAlloc", lambda pointer, size: pointer.__setitem__(0, size + 1)) as calls:
        assert client.allocate(64) == (True, 65, 2, 13010)
    assert not calls[0].gil_held
    with pytest.raises(RuntimeError, match="no symbol cuInit"):
        client.start()


def compile_client(folder, source, *include_folders):
    cython_module(folder, "client", source, built(), [*toolkit("13.1").include_dirs, *include_folders])


def output_of(script, folder, environment):
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment, text=True)


def test_a_cython_client(tmp_path):
    compile_client(tmp_path, CLIENT)
    environment = os.environ | {"PYTHONPATH": str(built())}
    run_isolated(use_the_client, path=[built(), tmp_path])
    at_exit = "import client; client.allocate(1); resource = client.Resource()"
    environment["LD_LIBRARY_PATH"] = str(build_fake().parent)
    assert output_of(at_exit, tmp_path, environment) == "freed\n"
    last = "import client; client.synchronise_last()"
    assert output_of(last, tmp_path, environment) == "synchronised\n"

    command, environment["CUDAGEN_TRACE"] = [sys.executable, "-c", f"{at_exit}; {last}"], "calls"
    traced = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert traced.stdout == "freed\nsynchronised\n"
    assert "<string>:1: driver.cuMemAlloc(bytesize=1) -> CUDA_SUCCESS, dptr=0x7f" in traced.stderr
    assert "driver.cuMemFree(dptr=0x0)" in traced.stderr


def test_the_graphics_functions_from_cython(tmp_path):
    compile_client(tmp_path, INTEROP_CLIENT, STAND_INS)
    environment = os.environ | {"PYTHONPATH": str(built()), "LD_LIBRARY_PATH": str(build_fake().parent)}
    assert output_of("import client", tmp_path, environment) == "0\n"

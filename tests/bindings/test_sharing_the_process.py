"""C code that calls without Python, and what other packages in the process must not notice of ours."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from cudagen.selection import select
from support.builds import built, built_to_raise, built_under_nvidias_name
from support.fake import load_fake
from support.fake_build import build_fake
from support.isolation import isolated, run_isolated
from support.toolkits import CACHE, libraries_of, planned
from support.values import ADDRESS

CALLER = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static int (*function)(int *, int *);
static void *call(void *unused) { int a = 0, b = 0, status = function(&a, &b); printf("%d %d\n", status, a); return 0; }
static void call_here(void) { call(0); }
void on_a_thread(void *given) { pthread_t thread; function = given; pthread_create(&thread, 0, call, 0); pthread_join(thread, 0); }
void at_exit(void *given) { function = given; atexit(call_here); }
"""
PROGRAM = """
import ctypes, importlib, sys
library, name, when = sys.argv[1:]
capsule, api = importlib.import_module(f"cuda.bindings.cy{library}").__pyx_capi__[name], ctypes.pythonapi
api.PyCapsule_GetName.restype = api.PyCapsule_GetPointer.restype = ctypes.c_void_p
signature = ctypes.c_void_p(api.PyCapsule_GetName(ctypes.py_object(capsule)))
ctypes.PyDLL("./caller.so")[when](ctypes.c_void_p(api.PyCapsule_GetPointer(ctypes.py_object(capsule), signature)))
"""
# As the real one does, it notes a failure for the thread until that is asked for.
RUNTIME = """
static __thread int last;
int cudaDeviceSynchronize(void) { return last = 700; }
int cudaStreamQuery(void *stream) { return stream ? 600 : 0; }
int cudaPeekAtLastError(void) { return last; }
int cudaGetLastError(void) { int status = last; last = 0; return status; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
"""


def shared_library(source, path):
    command = ["cc", "-shared", "-fPIC", "-pthread", "-xc", "-", f"-Wl,-soname,{path.name}", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.mark.parametrize("when", ["on_a_thread", "at_exit"])
def test_a_first_call_while_another_thread_holds_the_gil_or_after_python_has_ended(when, tmp_path):
    shared_library(CALLER, tmp_path / "caller.so")
    calls = {  # each with what it prints: its status, and its first output
        ("driver", "cuDeviceGetCount"): "0 1",
        ("driver", "cuInit"): "500 0",
        ("runtime", "cudaRuntimeGetVersion"): "0 13050",
        ("nvrtc", "nvrtcVersion"): "0 13",
        ("nvvm", "nvvmVersion"): "0 2",
    }
    environment = os.environ | {
        "PYTHONPATH": str(built_under_nvidias_name()),
        "LD_LIBRARY_PATH": str(build_fake("13.5", without=("cuInit",)).parent),
    }
    for (library, name), expected in calls.items():
        command = [sys.executable, "-c", PROGRAM, library, name, when]
        assert (
            subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=60).strip() == expected
        )


def capsule(library, name):
    found = import_module(f"cuda.bindings.cy{library}").__pyx_capi__[name]
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(ctypes.c_int)(get(found, re.search('"(.*)"', repr(found))[1].encode()))


def fail_beside_another_user(path, package):
    theirs, runtime = ctypes.CDLL(path), import_module(f"{package}.runtime")
    in_python = [lambda name=name: getattr(runtime, name)()[0] for name in ("cudaDeviceSynchronize", "cudaPeekAtLastError", "cudaGetLastError")]  # fmt: skip
    ways = [in_python]
    if package == "cuda.bindings":
        in_c = [
            capsule("runtime", name) for name in ("cudaDeviceSynchronize", "cudaPeekAtLastError", "cudaGetLastError")
        ]
        ways += [in_c, [in_c[0], *in_python[1:]], [in_python[0], *in_c[1:]]]
    for fail, peek, clear in ways:
        assert (fail(), theirs.cudaGetLastError()) == (700, 0)
        assert (peek(), peek(), clear(), clear()) == (700, 700, 700, 0)
    if package == "cudabind":  # "not ready" is no error, and takes nobody else's
        assert (theirs.cudaDeviceSynchronize(), runtime.cudaStreamQuery(ADDRESS)) == (700, (600,))
        assert (theirs.cudaGetLastError(), runtime.cudaGetLastError()) == (700, (0,))


def test_our_last_error_is_not_that_of_another_user_of_the_runtime(tmp_path):
    runtime = str(shared_library(RUNTIME, tmp_path / "libcudart.so.13"))
    run_isolated(fail_beside_another_user, runtime, "cudabind", path=[built()])
    # As when the toolkit had only the runtime's headers.
    shutil.copytree(built_under_nvidias_name() / "cuda", tmp_path / "cuda", ignore=shutil.ignore_patterns("_linked_*"))
    run_isolated(fail_beside_another_user, runtime, "cuda.bindings", path=[tmp_path])


def versions_beside(path, is_ours_first):
    from cuda.bindings import runtime

    if not is_ours_first:
        ctypes.CDLL(path)
    _, ours = runtime.cudaRuntimeGetVersion()
    theirs = ctypes.c_int()
    ctypes.CDLL("libcudart.so.13").cudaRuntimeGetVersion(ctypes.byref(theirs))
    return ours, theirs.value


@pytest.mark.parametrize("is_ours_first", [False, True])
def test_under_nvidias_name_the_runtime_is_our_own_and_nobody_elses(is_ours_first):
    (older,) = (path for each in select("13.1", ["runtime"], CACHE).toolkit.library_dirs for path in each.glob("libcudart.so.13"))  # fmt: skip
    path, env = [built_under_nvidias_name()], {"LD_LIBRARY_PATH": older.parent}
    assert run_isolated(versions_beside, str(older), is_ours_first, path=path, env=env) == (13050, 13010)


def test_every_function_that_destroys_a_handle_is_known():
    # These free memory, drop one of several references, or only undo something for the handle.
    others = re.compile(r"MemFree|AddressFree|FreeNode|cudaFree(Async|Host)?$|LogicalEndpoint|Freeze|GspUnload")
    for library in libraries_of("13.5"):
        named = [
            each for each in planned("13.5", library).wrappers if re.search("Destroy|Unload|Free", each.function.name)
        ]
        assert [each.name for each in named if not each.ends and not others.search(each.function.name)] == []


@isolated(lambda: [built(), built_to_raise()])
def test_a_handle_is_destroyed_for_every_library_and_package():
    load_fake(), load_fake(library="runtime"), load_fake(library="nvml")
    from cudabind import driver, nvml, runtime
    from raising import driver as other

    destroyers = (driver.cuStreamDestroy, runtime.cudaStreamDestroy, other.cuStreamDestroy)
    for make in (driver.CUstream, runtime.cudaStream_t, other.CUstream):
        for destroy in destroyers:
            stream = make(ADDRESS)
            destroy(stream)
            for again in destroyers:
                with pytest.raises(ValueError, match="has been destroyed"):
                    again(stream)
    events = nvml.event_set_create()
    nvml.event_set_free(int(events))
    with pytest.raises(ValueError, match="this EventSet has been destroyed"):
        nvml.event_set_wait_v2(events, 0)
    assert nvml.event_set_free(int(events)) is None

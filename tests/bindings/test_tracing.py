"""`trace()`, CUDAGEN_TRACE and `python -m cudabind`, on the fake driver."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import weakref
from importlib import import_module

import numpy as np
import pytest
from support.builds import built, built_to_raise, built_under_nvidias_name, imported
from support.compiling import DRIVER
from support.driver_log import logging
from support.fake import load_fake
from support.fake_build import build_fake
from support.hosting import HOST, TARGET
from support.math_libraries import module, on_device
from support.own import bound, write_library
from support.streams import PRIMARY, is_gone, simulated
from support.toolkits import ROOT
from support.values import ADDRESS, DeviceArray, with_interface

NOT_READY, ILLEGAL_ADDRESS, STREAM = 600, 700, ADDRESS + 0x1000


def package_of(library):
    return import_module(library.__name__.rpartition(".")[0])


@pytest.fixture
def trace(driver):
    return package_of(driver).trace


def run(program, words, *, package=None, release="13.1", **settings):
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, (package or built(), ROOT / "tests", ROOT / "generator"))),
        "CUDAGEN_TRACE": words,
    }
    environment |= {"LD_LIBRARY_PATH": str(build_fake(release).parent)} | {k: str(v) for k, v in settings.items()}
    command = [sys.executable, *(program if isinstance(program, list) else ["-c", textwrap.dedent(program)])]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def test_a_record_has_the_line_the_arguments_by_name_and_the_results(driver, trace):
    with trace() as calls:
        _, pointer = driver.cuMemAlloc(bytesize=64)
        line = sys._getframe().f_lineno - 1
        driver.cuMemcpyHtoD(pointer, np.zeros((2, 4)), 64)
        driver.cuFuncSetCacheConfig(ADDRESS, 2)
    driver.cuMemFree(pointer)
    allocation, copy, setting = calls
    assert (allocation.library, allocation.function, allocation.caller) == ("driver", "cuMemAlloc", (__file__, line))
    assert allocation.arguments == {"bytesize": 64} and allocation.results == {"dptr": int(pointer)}
    assert allocation.status is driver.CUresult.CUDA_SUCCESS and not allocation.failed and 0 < allocation.seconds < 1
    assert copy.arguments["srcHost"] == package_of(driver).ArrayInfo("ndarray", "float64", (2, 4), "cpu")
    due = f"driver.cuFuncSetCacheConfig(hfunc={ADDRESS:#x}, config=CU_FUNC_CACHE_PREFER_L1) -> CUDA_SUCCESS in "
    assert str(setting).startswith(f"{__file__}:{line + 3}: {due}")


@pytest.mark.parametrize("raises", [False, True])
def test_failures_refusals_and_not_ready(fake, driver, raises):
    driver = imported("driver", built_to_raise(), "raising") if raises else driver
    with logging(fake) as log, log.failing("cuMemAlloc", 2, "no room"), fake.returning("cuStreamQuery", NOT_READY):
        with package_of(driver).trace() as calls:
            driver.cuStreamQuery(0)
            try:
                assert driver.cuMemAlloc(1) == (2, None)
            except Exception as error:
                assert raises and error.log.startswith("no room")
            with pytest.raises(TypeError):
                driver.cuMemAlloc("1")
        assert [each.status for each in calls] == [NOT_READY, 2, None] and calls.failures == calls[1:]
    assert calls[1].log.startswith("no room") and calls[2].error.startswith("TypeError: cuMemAlloc() argument")
    assert not calls.leaks


def test_a_trace_keeps_nothing_alive_and_shows_no_contents(driver, trace):
    class Hostile:
        shape = property(lambda self: 1 / 0)
        __repr__ = None

    array, secret = np.frombuffer(b"password" * 2, "u1").copy(), b"password\0"
    kept = weakref.ref(array)
    with trace() as calls:
        driver.cuMemcpyHtoD(ADDRESS, array, 16)
        driver.cuModuleLoadData(secret)
        driver.cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, [ctypes.c_int(7), np.float32(2), with_interface()], 0)
        driver.cuModuleGetFunction(ADDRESS, "one\ntwo\u2028" + "x" * 500)
        driver.cuLaunchKernelEx(driver.CUlaunchConfig(gridDimX=5, hStream=STREAM), 0, None, None)
        with pytest.raises(TypeError):
            driver.cuMemFree(Hostile())
        driver.cuMemcpyHtoD(ADDRESS, ctypes.c_int(123456), 4)
    del array
    lines = list(map(str, calls))
    assert is_gone(kept) and all(line.isprintable() and "password" not in line and len(line) < 500 for line in lines)
    assert "kernelParams=[7, 2.0, <DeviceArray <f4[16] on cuda>]" in lines[2] and "name='one\\ntwo" in lines[3]
    assert f"config=CUlaunchConfig(gridDimX=5, hStream={STREAM:#x})" in lines[4] and "dptr=<Hostile>" in lines[5]
    assert (
        "image=<bytes bytes[9] on cpu>" in lines[1] and f"srcHost=<{ctypes.c_int.__name__} bytes[4] on cpu>" in lines[6]
    )


def test_leaks_are_what_was_made_and_not_freed_in_any_library(fake, driver, trace):
    load_fake(library="runtime")
    runtime = imported("runtime")
    with trace() as calls:
        pointers = [driver.cuMemAlloc(size)[1] for size in (16, 32)]
        runtime.cudaFree(int(pointers[0]))
        driver.cuStreamDestroy(runtime.cudaStreamCreate()[1])
        _, event = driver.cuEventCreate(0)
        driver.cuCtxGetCurrent()
        _, graph = driver.cuGraphCreate(0)
        driver.cuGraphAddEmptyNode(graph, [], 0), driver.cuGraphDestroy(graph)
        with fake.returning("cuMemFree", 1):
            driver.cuMemFree(pointers[1])
    found = [(each.kind, each.value, each.size, each.call.function) for each in calls.leaks]
    assert found == [
        ("device memory", int(pointers[1]), 32, "cuMemAlloc"),
        ("CUevent", int(event), None, "cuEventCreate"),
    ]


@pytest.mark.parametrize("given", [DeviceArray, ctypes.c_void_p, np.uint64])
def test_memory_is_freed_however_its_address_is_given(given, driver, trace):
    load_fake(library="runtime")
    runtime = imported("runtime")
    with trace() as calls:
        runtime.cudaFree(given(runtime.cudaMalloc(16)[1]))
        driver.cuMemFreeHost(given(driver.cuMemAllocHost(16)[1]))
    assert len(calls) == 4 and calls.leaks == []


def test_a_signal_handlers_exception_is_never_lost(driver, trace):
    def interrupt(number, frame):
        seen.append(number)
        raise TimeoutError

    former = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(40):
            seen = []
            with trace(), pytest.raises(TimeoutError):
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                while not seen:
                    driver.cuMemcpyHtoD(ADDRESS, bytes(4), 4)
    finally:
        signal.signal(signal.SIGALRM, former)


def test_what_goes_with_its_context_is_no_leak(fake, driver, trace):
    with simulated(fake) as gpu, trace() as calls:
        driver.cuMemAlloc(16)
        driver.cuDevicePrimaryCtxRelease(0)
        assert len(calls.leaks) == 1
        gpu.context_ids[PRIMARY] = None
        driver.cuDevicePrimaryCtxReset(0)
        assert not calls.leaks


def test_sync_lays_a_fault_to_its_kernel_and_leaves_a_capture_alone(fake, driver, trace):
    fake.describe_kernel(ADDRESS, "scatter", [])
    config, state = driver.CUlaunchConfig(hStream=STREAM), {"launched": 0}

    def wait(stream):
        assert stream == STREAM and stream not in gpu.captured
        return ILLEGAL_ADDRESS if state["launched"] >= 2 else 0

    def name(status, text):
        text[0] = ctypes.cast(b"CUDA_ERROR_ILLEGAL_ADDRESS", ctypes.c_void_p).value

    def launch(*_):
        state["launched"] += STREAM not in gpu.captured

    with simulated(fake) as gpu, fake.on("cuStreamSynchronize", wait), fake.on("cuGetErrorName", name):
        with fake.on("cuLaunchKernelEx", launch), trace(sync=True) as calls:
            driver.cuStreamBeginCapture(STREAM, 0)
            driver.cuLaunchKernelEx(config, ADDRESS, None, None)
            driver.cuStreamEndCapture(STREAM)
            assert [driver.cuLaunchKernelEx(config, ADDRESS, None, None) for _ in range(3)] == [(0,)] * 3
        assert [(each.kernel, each.fault) for each in calls.failures] == [("scatter", "CUDA_ERROR_ILLEGAL_ADDRESS")]
    assert calls.failures[0] is calls[4]


def test_a_math_library_is_waited_for_on_its_handles_stream(fake):
    cublas, library = module("cublas"), load_fake(library="cublas")
    with library.on("cublasGetStream", lambda handle, stream: stream.__setitem__(0, STREAM)):
        with fake.on("cuStreamSynchronize") as waits, package_of(cublas).trace(sync=True) as calls:
            assert cublas.snrm2(cublas.create(), 4, on_device(4), 1) == 0
        assert {each.arguments["hStream"] for each in waits} == {STREAM}
    assert calls[1].results == {"result": 0} and "x=<OnDevice <f4[4] on cuda>" in str(calls[1])
    assert [each.kind for each in calls.leaks] == ["cublasHandle_t"]


def test_traces_nest_and_see_every_thread(driver, trace):
    with trace() as outer:
        with trace() as inner:
            thread = threading.Thread(target=driver.cuInit, args=[0])
            thread.start(), thread.join()
        driver.cuCtxSynchronize()
    driver.cuInit(0)
    assert [each.thread for each in outer] == [thread.ident, threading.get_ident()] and inner == outer[:1]


def test_a_library_of_ones_own(tmp_path):
    header = """
        #include <stddef.h>
        typedef struct canvas canvas; typedef struct { int code; } outcome;
        canvas *paint_new(const char *title); outcome paint_close(canvas *it); outcome paint_fail(int code);
        void *paint_take(size_t size); void paint_give(void *memory);
    """
    code = """
        canvas *paint_new(const char *title) { static long last = 0x10000; return (canvas *)(last += 16); }
        outcome paint_close(canvas *it) { return (outcome){0}; } outcome paint_fail(int code) { return (outcome){code}; }
        void *paint_take(size_t size) { return (char *)0x20000 + size; } void paint_give(void *memory) {}
    """
    toml = """
        [python]
        status = "outcome"
        [types]
        canvas.destroyed_by = "paint_close"
        [allocations]
        paint = { made_by = { paint_take = "return" }, freed_by = { paint_give = "memory" }, size = "size" }
    """
    paint = bound(write_library(tmp_path, header, code, toml))
    with package_of(paint).trace(sync=True) as calls:
        paint.paint_close(paint.paint_new("first")), paint.paint_new("second"), paint.paint_fail(3)
        paint.paint_give(paint.paint_take(8)), paint.paint_take(24)
    assert [(each.function, each.status) for each in calls.failures] == [("paint_fail", 3)]
    assert [(each.kind, each.size, each.call.arguments) for each in calls.leaks] == [
        ("canvas", None, {"title": "second"}),
        ("paint", 24, {"size": 24}),
    ]
    report = run(["-m", paint.__name__.partition(".")[0]], "", package=tmp_path / "out").stdout
    assert "GPU" not in report
    if not TARGET:  # a package for a target does not look beside its TOML
        assert f"{tmp_path}/libpaint" in report and "the package was built beside it" in report


THROUGH_C = """
    import ctypes, re, threading
    from cuda import bindings
    from cuda.bindings import cydriver

    def capsule(name, *parameters):
        found = cydriver.__pyx_capi__[name]
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        return ctypes.CFUNCTYPE(ctypes.c_int, *parameters)(get(found, re.search('"(.*)"', repr(found))[1].encode()))

    allocate, pointer = capsule("cuMemAlloc", ctypes.c_void_p, ctypes.c_size_t), ctypes.c_uint64()
    for size in range(1, 6):
        if size % 2:
            allocate(ctypes.byref(pointer), size)
            continue
        with bindings.trace() as calls:
            assert allocate(ctypes.byref(pointer), size) == 0
        (call,), (leak,) = calls, calls.leaks
        assert (call.arguments, call.results, call.caller.line) == ({"bytesize": size}, {"dptr": pointer.value}, 17), call
        assert leak.size == size and call.status.name == "CUDA_SUCCESS"
"""


@pytest.mark.parametrize("words", ["", "calls,leaks"])
def test_calls_through_the_c_interface(words):
    result = run(THROUGH_C, words, package=built_under_nvidias_name(), release="13.5")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("driver.cuMemAlloc(bytesize=") == (5 if words else 0)
    assert ("never freed: 3 x device memory from cuMemAlloc at <string>:14, 9 bytes" in result.stderr) == bool(words)


def test_errors_writes_a_failure_with_its_reason_and_the_calls_before_it():
    program = """
        from support.driver_log import logging
        from support.fake import load_fake
        from cudabind import driver
        fake = load_fake()
        with logging(fake) as log, log.failing("cuMemAlloc", 2, "no\\rroom"), fake.returning("cuStreamQuery", 600):
            for flags in range(9):
                driver.cuInit(flags)
            driver.cuStreamQuery(0)
            driver.cuMemAlloc(1)
            driver.cuInit(0)
    """
    lines = [
        re.sub(r" in \S+ us$", "", line) for line in run(program, "errors").stderr.splitlines() if "eaders" not in line
    ]
    assert lines == [
        *(f"before: <string>:8: driver.cuInit(Flags={flags}) -> CUDA_SUCCESS" for flags in (6, 7, 8)),
        "before: <string>:9: driver.cuStreamQuery(hStream=0x0) -> CUDA_ERROR_NOT_READY",
        "failed: <string>:10: driver.cuMemAlloc(bytesize=1) -> CUDA_ERROR_OUT_OF_MEMORY",
        "    no",
        "    room",
        "    Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc",
    ]


def test_leaks_are_listed_last_so_what_python_frees_as_it_ends_is_none():
    program = """
        import atexit, os, sys
        from cudabind import driver
        class Buffer:
            def __init__(self, size):
                self.free, self.pointer = driver.cuMemFree, driver.cuMemAlloc(size)[1]
            def __del__(self):
                self.free(self.pointer)
        kept = Buffer(1)
        atexit.register(driver.cuMemFree, driver.cuMemAlloc(2)[1])
        for _ in range(3):
            driver.cuMemAlloc(100)
        driver.cuStreamCreate(0)
        if hasattr(os, "fork"):
            os.wait() if os.fork() else sys.exit()
        sys.exit(7)
    """
    result = run(program, " LEAKS ")
    assert result.returncode == 7 and result.stderr.splitlines() == [
        "never freed: 3 x device memory from cuMemAlloc at <string>:12, 300 bytes",
        "never freed: 1 x CUstream from cuStreamCreate at <string>:13",
    ]


def test_threads_lines_do_not_mix_and_memory_stays_flat(tmp_path):
    program = """
        import sys, threading
        from cudabind import driver
        def work(count):
            for _ in range(count):
                driver.cuMemFree(driver.cuMemAlloc(8)[1])
        work(100)
        before = sys.getallocatedblocks()
        threads = [threading.Thread(target=work, args=[1500]) for _ in range(4)]
        [each.start() for each in threads], [each.join() for each in threads]
        print(sys.getallocatedblocks() - before)
    """
    result = run(program, "calls errors sync leaks", CUDAGEN_TRACE_FILE=tmp_path / "trace")
    lines = (tmp_path / "trace").read_text().splitlines()
    whole = r"<string>:6: driver.cuMem(Alloc\(bytesize=8\) -> CUDA_SUCCESS, dptr=\w+|Free\(dptr=\w+\) -> CUDA_SUCCESS) in \S+ us"
    assert len(lines) == 12_200 and all(re.fullmatch(whole, line) for line in lines)
    assert not result.stderr and int(result.stdout) < 500


@pytest.mark.parametrize(
    ("words", "file", "message"),
    [
        ("calls,leak", "", "ValueError: CUDAGEN_TRACE has 'leak'. Its words are calls, errors, sync, leaks"),
        ("calls", "/no/such/folder/trace", "CUDAGEN_TRACE cannot write to /no/such/folder/trace: No such file"),
    ],
)
def test_a_wrong_setting_is_a_clear_error(words, file, message):
    result = run("from cudabind import driver", words, CUDAGEN_TRACE_FILE=file)
    assert result.returncode == 1 and message in result.stderr


def test_a_trace_that_cannot_be_written_changes_nothing():
    result = run(
        "from cudabind import driver; print(driver.cuInit(0)[0].name)", "calls", CUDAGEN_TRACE_FILE="/dev/full"
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "CUDA_SUCCESS\n", "")


def test_with_no_trace_none_of_it_is_imported():
    program = (
        "import sys; from cudabind import driver; driver.cuInit(0); print([m for m in sys.modules if '_trace' in m])"
    )
    assert run(program, "").stdout == "[]\n"


def test_the_report_names_each_file_and_what_is_missing(tmp_path):
    with_driver = run(["-m", "cudabind"], "").stdout
    assert "from the headers of CUDA 13.1" in with_driver and "GPU 0: " in with_driver
    reason = "the package was built beside it" if HOST not in os.environ else "it is installed in"
    assert re.search(rf"nvrtc: version 13\.1\n  \S+nvrtc\S+\n  chosen since {reason}", with_driver)
    assert f"  {build_fake().resolve()}\n  chosen since the system's loader finds it" in with_driver

    (tmp_path / DRIVER).write_text("damaged")
    without = run(["-m", "cudabind"], "", LD_LIBRARY_PATH=tmp_path)
    assert without.returncode == 0 and f"driver: missing\n  {DRIVER} could not be loaded" in without.stdout
    assert "NVIDIA's driver is missing" in without.stdout and "nvrtc: version 13.1" in without.stdout

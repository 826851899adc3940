"""The bindings beside the rest of Python: pickling, patched imports, threads and exit."""

import contextlib
import copy
import ctypes
import os
import pickle
import subprocess
import sys
import threading
import time
from unittest import mock

import cloudpickle
import pytest
from conftest import LIBRARIES
from cudagen.model import Enum
from support.builds import built
from support.compiling import DRIVER, shared_library
from support.fake import load_fake
from support.fake_build import build_fake
from support.isolation import isolated, run_isolated
from support.toolkits import annotation, planned
from support.values import ADDRESS


def package():
    return [built(libraries=LIBRARIES)]


def run_python(script, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=60)


def run_pickled(data):
    return pickle.loads(data)()


def test_a_function_that_uses_the_module_can_be_sent_to_a_worker(driver):
    stream, member, make = driver.CUstream(ADDRESS), driver.CUresult(2), driver.CUmemLocation
    work = cloudpickle.dumps(
        lambda: (driver.CUDA_VERSION, int(stream), member.name, make(id=4).id, driver.cuInit.__name__)
    )
    assert run_isolated(run_pickled, work, path=package()) == (13010, ADDRESS, "CUDA_ERROR_OUT_OF_MEMORY", 4, "cuInit")


IMPORTS_WITH_NO_CYCLE = """
import builtins, importlib.util, pkgutil
import cudabind

def checked(name, globals=None, locals=None, fromlist=(), level=0, real=builtins.__import__):
    whole = importlib.util.resolve_name("." * level + name, globals["__package__"]) if level else name
    if whole in under_way and whole.startswith("cudabind."):
        raise ImportError(f"a cycle: {under_way} imports {whole}")
    under_way.append(whole)
    try:
        return real(name, globals, locals, fromlist, level)
    finally:
        under_way.pop()

under_way, builtins.__import__ = [], checked
for module in pkgutil.iter_modules(cudabind.__path__):
    if not module.name.startswith("_"):
        print(module.name, __import__(f"cudabind.{module.name}").__name__)
"""


def test_every_module_imports_under_a_hook_that_forbids_cycles():
    result = run_python(IMPORTS_WITH_NO_CYCLE, PYTHONPATH=package()[0])
    assert result.returncode == 0 and "driver cudabind" in result.stdout, result.stderr


POLLS_ON_A_DAEMON_AT_EXIT = """
import os, sys, threading, time
from cudabind import driver

class Owner:
    def __del__(self, release=driver.cuDevicePrimaryCtxRelease, write=os.write):
        write(1, b"released %d" % release(0)[0])

def poll():
    while True:
        driver.cuMemcpyHtoDAsync(1 << 40, bytearray(4), 4, 1 << 41), driver.cuEventQuery(1 << 42)
        has_polled.set()

sys.owner, has_polled = Owner(), threading.Event()
threading.Thread(target=poll, daemon=True).start()
has_polled.wait(), time.sleep(0.03)
"""


def test_a_daemon_that_polls_does_not_hang_a_finalizer_that_ends_the_context():
    slow = {
        "cuEventQuery": "extern int usleep(unsigned); usleep(2000);",
        "cuPointerGetAttributes": "*(int *)a2[0] = 1;",
    }
    folder = build_fake(behaviour=slow).parent
    for _ in range(3):
        result = run_python(POLLS_ON_A_DAEMON_AT_EXIT, PYTHONPATH=package()[0], LD_LIBRARY_PATH=folder)
        assert (result.returncode, result.stdout) == (0, "released 0"), result.stderr


@pytest.mark.parametrize("base", ["CUmemLocation", "CUdeviceptr"])
@pytest.mark.parametrize("namespace", [{}, {"__slots__": ("notes",)}], ids=["dict", "slots"])
def test_a_subclass_keeps_its_attributes(base, namespace, driver):
    def initialise(self, notes):
        getattr(driver, base).__init__(self, **({"id": 3} if base == "CUmemLocation" else {"value": ADDRESS}))
        self.notes = notes

    cls = type("Annotated", (getattr(driver, base),), namespace | {"__init__": initialise})
    original = cls(["mine"])
    shallow, deep, pickled = copy.copy(original), copy.deepcopy(original), pickle.loads(cloudpickle.dumps(original))
    assert all((type(each), each, each.notes) == (cls, original, ["mine"]) for each in (shallow, deep, pickled))
    assert shallow.notes is original.notes is not deep.notes


@isolated(package)
def test_first_uses_while_sys_modules_is_patched():
    fake, queued, calls = load_fake(), [], []
    import ctypes

    import numpy as np
    from cudabind import driver

    with (
        mock.patch.dict(sys.modules, clear=True),
        fake.on("cuLaunchHostFunc", lambda stream, function, data: queued.append(lambda: function(data))),
    ):
        driver.cuLaunchHostFunc(0, calls.append, "data")
        assert driver.cuLaunchKernel(*[0] * 9, [np.int16(1), ctypes.c_short(1)], None) == (0,)
    queued[0]()
    assert calls == ["data"]


AT_EXIT = """
import ctypes, os, pathlib, sys
import numpy
from cudabind import driver

class Resource:
    def __del__(self):
        assert sys.meta_path is None
        arguments = [numpy.int16(1), ctypes.c_short(1), driver.CUlaunchConfig(), driver.CUfunc_cache(1)]
        statuses = [
            driver.cuLaunchKernel(*[0] * 9, arguments, None),
            driver.cuMemcpyHtoD(numpy.uint64(1), numpy.zeros(1), 8),
            driver.cuModuleLoad(self.path),
            driver.cuLaunchHostFunc(0, print, None),
            driver.cuDeviceGet(5),
        ]
        os.write(1, ascii(([int(status) for status, *_ in statuses], hasattr(driver, "cuMemAloc"))).encode())

resource = Resource()
resource.path = pathlib.PurePosixPath("a")
str(resource.path)
"""


def test_first_uses_at_exit():
    environment = os.environ | {"PYTHONPATH": str(package()[0]), "LD_LIBRARY_PATH": str(build_fake().parent)}
    result = subprocess.run([sys.executable, "-c", AT_EXIT], env=environment, capture_output=True, text=True)
    assert (result.stdout, result.stderr, result.returncode) == ("([0, 0, 0, 0, 101], False)", "", 0)


AFTER_THE_MODULES = """
import os, sys
from cudabind import driver

class Resource:
    def __del__(self, get=driver.cuDeviceGet, write=os.write):
        write(1, b"%d %d" % (get(0)[0], get(5)[0]))

sys.resource = Resource()  # sys is emptied last
"""


@pytest.mark.parametrize("before", ["", "driver.cuInit(0)"], ids=["first call", "first failure"])
def test_a_finalizer_gets_its_status_after_python_has_emptied_the_modules(before):
    result = run_python(AFTER_THE_MODULES + before, PYTHONPATH=package()[0], LD_LIBRARY_PATH=build_fake().parent)
    assert (result.stdout, result.stderr, result.returncode) == ("0 101", "", 0)


# These fail only before cuInit or after the driver's end, when it logs nothing. tests/gpu checks that.
NEVER_LOGGING = ("cuCtxGetCurrent", "cuDeviceGetCount", "cuDriverGetVersion")


def test_every_function_that_may_log_lets_go_of_the_gil(driver, fake):
    with fake.recording() as calls:
        for wrapper in planned("13.1").wrappers:
            if wrapper.function.symbol and isinstance(fake.api.definition(wrapper.function.signature.result), Enum):
                with contextlib.suppress(TypeError, ValueError):
                    arguments = (
                        None if "None" in annotation(a) else b"" if annotation(a) == "_Text" else 0
                        for a in wrapper.arguments
                    )
                    getattr(driver, wrapper.name)(*arguments)
    assert len({call.name for call in calls}) > 450
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        assert {call.name for call in calls if call.gil_held} == set(NEVER_LOGGING)


def fail_on_two_threads():
    fake = load_fake()
    from cudabind import driver

    messages, is_logging = [], threading.Event()

    def log(data, level, message, length):
        is_logging.set()
        time.sleep(0.05)
        messages.append(message)

    with fake.logging(), fake.returning("cuMemFree", 1):
        _, handle = driver.cuLogsRegisterCallback(log, None)
        other = threading.Thread(target=driver.cuMemFree, args=(ADDRESS,))
        other.start(), is_logging.wait()
        driver.cuDeviceGet(99)
        other.join(), driver.cuLogsUnregisterCallback(handle)
    return messages


def test_a_call_fails_while_another_threads_failure_is_being_logged():
    messages = run_isolated(fail_on_two_threads, path=package(), timeout=60)
    assert messages == [b"Returning 1 from cuMemFree", b"Returning 101 from cuDeviceGet"]


def test_a_class_that_has_no_module(driver, fake):
    """As one has, before Python 3.13, that is made by code which `exec` runs."""
    namespace = {"ctypes": ctypes}
    exec("buffer = (ctypes.c_char * 12347)()", namespace)
    assert sys.version_info >= (3, 13) or not hasattr(type(namespace["buffer"]), "__module__")
    assert driver.cuMemcpyDtoH(namespace["buffer"], ADDRESS, 12347) == (0,)


BLOCKING = """
#include <pthread.h>
static pthread_mutex_t stream = PTHREAD_MUTEX_INITIALIZER;
static void (*function)(void *), *data;
static void *run(void *unused) { pthread_mutex_lock(&stream); function(data); pthread_mutex_unlock(&stream); return 0; }
int cuLaunchHostFunc(void *s, void (*f)(void *), void *d) { pthread_t t; function = f, data = d; return pthread_create(&t, 0, run, 0); }
int cuStreamSynchronize(void *s) { pthread_mutex_lock(&stream); return pthread_mutex_unlock(&stream); }
"""
ENDS_DURING_A_CALLBACK = """
import os, sys, threading, time
from cudabind import driver

class Owner:
    def __del__(self, synchronise=driver.cuStreamSynchronize, write=os.write, error=RuntimeError):
        try:
            write(1, b"synchronised %d" % synchronise(None)[0])
        except error as refusal:
            write(1, refusal.args[0].encode())

def callback(data):
    started.set()
    for _ in range(STEPS):
        time.sleep(0.01)

started, sys.owner = threading.Event(), Owner()
driver.cuLaunchHostFunc(None, callback, None)
started.wait()
"""


@pytest.mark.parametrize(("steps", "said"), [(30, "synchronised 0"), (10**9, "a callback was still running")])
def test_exit_while_a_callback_runs_and_a_finalizer_synchronises(steps, said, tmp_path):
    shared_library(tmp_path / DRIVER, BLOCKING)
    script = ENDS_DURING_A_CALLBACK.replace("STEPS", str(steps))
    result = run_python(script, PYTHONPATH=package()[0], LD_LIBRARY_PATH=tmp_path)
    assert result.returncode == 0 and said in result.stdout + result.stderr, result.stderr


CALLS_AT_ONCE = "int cuLaunchHostFunc(void *s, void (*f)(void *), void *d) { f(d); return 0; }"
TRIES_CALLBACKS_UNTIL_ONE_IS_REFUSED = """
import os, threading, time
from cudabind import driver

def outer(data):
    ran = [None]
    while ran:
        ran.clear()
        driver.cuLaunchHostFunc(None, ran.append, None)
        os.write(1, b"ran " if ran else b"refused")
        started.set()
        time.sleep(0.01)

started = threading.Event()
threading.Thread(target=driver.cuLaunchHostFunc, args=(None, outer, None), daemon=True).start()
started.wait()
"""


def test_no_callback_starts_while_the_exit_waits_for_another(tmp_path):
    shared_library(tmp_path / DRIVER, CALLS_AT_ONCE)
    environment = os.environ | {"PYTHONPATH": str(package()[0]), "LD_LIBRARY_PATH": str(tmp_path)}
    command = [sys.executable, "-c", TRIES_CALLBACKS_UNTIL_ONE_IS_REFUSED]
    assert subprocess.check_output(command, env=environment, text=True, timeout=60).endswith("ran refused")


@isolated(package)
def test_callbacks_in_a_forked_child_and_after_atexit_is_cleared():
    import atexit
    import multiprocessing

    fake, calls = load_fake(), []
    from cudabind import driver

    def run_one():
        with fake.on("cuLaunchHostFunc", lambda stream, function, data: function(data)):
            driver.cuLaunchHostFunc(0, calls.append, "ran")
        assert calls.pop() == "ran"

    child = multiprocessing.get_context("fork").Process(target=run_one)
    child.start(), child.join()
    assert child.exitcode == 0
    atexit._clear()  # as that child does from Python 3.13 on
    run_one()

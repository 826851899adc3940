"""Each in a process of its own, since a library is loaded once."""

import sys
import sysconfig
import threading
from importlib import import_module

import pytest
from conftest import LIBRARIES
from support.builds import built
from support.compiling import DRIVER
from support.fake import load_fake
from support.isolation import isolated, run_isolated
from support.toolkits import model


def package():
    return [built(libraries=LIBRARIES)]


@isolated(package)
def test_import_loads_no_library_and_leaves_the_gil_as_it_is():
    from cudabind import driver

    assert driver.CUlaunchConfig().gridDimX == driver.CUresult.CUDA_SUCCESS
    assert not import_module("cudabind._find").is_loaded(DRIVER)
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()


@isolated(package)
def test_a_missing_symbol_raises_and_the_others_work():
    load_fake(without=["cuMemAlloc_v2"])
    from cudabind import driver

    with pytest.raises(RuntimeError, match=f"{DRIVER} has no symbol cuMemAlloc_v2") as raised:
        driver.cuMemAlloc(1)
    assert isinstance(raised.value, driver.LoadError) and driver.cuInit(0) == (0,)
    assert [driver.is_available(name) for name in ("cuMemAlloc", "cuInit", "cuFoo")] == [False, True, False]


@isolated(package)
def test_a_driver_outside_the_loaders_path():
    from cudabind import driver

    if not driver.is_available("cuInit"):  # this machine may have one
        hint = "install that" if sys.platform == "win32" else "LD_LIBRARY_PATH: /run/opengl-driver/lib on NixOS"
        with pytest.raises(driver.LoadError, match=hint):
            driver.cuInit(0)


def symbols_reached():
    fake = load_fake()
    from cudabind import driver

    with fake.recording() as calls:
        driver.cuLaunchKernel(*[0] * 11), driver.cuMemcpyHtoD(0, None, 0), driver.cuInit(0)
    return [call.symbol for call in calls]


@pytest.mark.parametrize("setting", ["", "0", "1"])
def test_the_per_thread_stream(setting):
    model("13.1")
    usual, per_thread = (
        ["cuLaunchKernel", "cuMemcpyHtoD_v2", "cuInit"],
        ["cuLaunchKernel_ptsz", "cuMemcpyHtoD_v2_ptds", "cuInit"],
    )
    reached = run_isolated(symbols_reached, path=package(), env={"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": setting})
    assert reached == (per_thread if setting == "1" else usual)


def flags_asked_for():
    fake = load_fake()
    from cudabind import driver

    assert all(driver.is_available(f.name) for f in fake.api.functions)
    with fake.recording() as calls:
        for flags in driver.CUdriverProcAddress_flags:
            assert driver.cuGetProcAddress("cuLaunchKernel", 12000, flags)[1]
    return [(call.symbol, call.arguments["flags"]) for call in calls]


@pytest.mark.parametrize(("setting", "default"), [("0", 0), ("1", 2)])
def test_the_default_of_a_look_up_is_the_selected_stream(setting, default):
    model("13.1")
    asked = run_isolated(flags_asked_for, path=package(), env={"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": setting})
    assert asked == [("cuGetProcAddress_v2", flags) for flags in (default, 1, 2)]


def test_a_driver_that_cannot_be_loaded(tmp_path):
    (tmp_path / DRIVER).write_text("damaged")
    message, is_available = run_isolated(load_error, path=package(), env={"LD_LIBRARY_PATH": tmp_path})
    assert "comes with NVIDIA's GPU driver" in message and not is_available
    due = (
        ["Windows error"]
        if sys.platform == "win32"
        else [str(tmp_path), "LD_LIBRARY_PATH", "/usr/lib/wsl/lib", "/run/opengl-driver/lib"]
    )
    assert all(each in message for each in due), message


def load_error():
    from cudabind import driver

    with pytest.raises(driver.LoadError) as raised:
        driver.cuInit(0)
    return str(raised.value), driver.is_available("cuInit")


@isolated(package)
def test_sixteen_threads_make_the_first_call_together():
    load_fake()
    from cudabind import driver

    sys.setswitchinterval(1e-6)
    barrier, results = threading.Barrier(16), []

    def first_call():
        barrier.wait()
        results.append((driver.cuStreamCreate(0), type(driver.CUlaunchAttribute().value)))

    threads = [threading.Thread(target=first_call) for _ in range(16)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert {(type(stream), cls) for (_, stream), cls in results} == {(driver.CUstream, driver.CUlaunchAttributeValue)}
    assert len(results) == 16
    assert all(status is driver.CUresult.CUDA_SUCCESS for (status, _), _ in results)

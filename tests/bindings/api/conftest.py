from importlib import import_module

import pytest
from support.arrays import install_cupy
from support.streams import simulated


@pytest.fixture
def core(driver):
    return import_module("cudabind._core")


@pytest.fixture
def gpu(driver, fake, core, monkeypatch):
    install_cupy(monkeypatch)
    with simulated(fake) as gpu:
        yield gpu
        gpu.captured.clear()
        driver.cuCtxSynchronize()
    core._use_caches(True)  # which empties them, so that no later test gets this CuPy

import ctypes
from contextlib import ExitStack
from importlib import import_module

import pytest
from support.arrays import install_cupy
from support.streams import simulated
from support.values import ADDRESS


@pytest.fixture
def kernels(driver):
    return import_module("cudabind.kernels")


class Launches(list):
    """What the fake driver has been given. Each launch has its kernel's symbol, settings, and `read(index, size)`."""

    symbols = {}  # noqa: RUF012
    sizes, on_launch = (), None

    def get_kernel(self, made, library, name):
        made[0] = address = ADDRESS + 0x10000 + 16 * len(self.symbols)
        self.symbols[address] = ctypes.string_at(name).decode()

    def launch(self, kernel, *settings):
        *sizes, shared_memory, stream, pointers, _ = settings
        data = [pointers[at].read(size) for at, size in enumerate(self.sizes)]
        self.append({"symbol": self.symbols[kernel], "sizes": sizes, "shared_memory": shared_memory, "stream": stream, "data": data})  # fmt: skip
        return self.on_launch and self.on_launch(self.symbols[kernel], pointers)


@pytest.fixture
def gpu(driver, fake, monkeypatch):
    install_cupy(monkeypatch)
    with simulated(fake) as gpu:
        yield gpu
        gpu.captured.clear()
        driver.cuCtxSynchronize()
    import_module("cudabind._core")._use_caches(True)  # which empties them, so that no later test gets this CuPy


@pytest.fixture
def launches(fake, gpu):
    made = Launches()
    with ExitStack() as stack:
        stack.enter_context(fake.on("cuLibraryGetKernel", made.get_kernel))
        stack.enter_context(fake.on("cuLaunchKernel", made.launch))
        yield made

"""The math libraries' modules on their fakes, and device arrays for them."""

import ctypes
from contextlib import contextmanager
from functools import cache

import numpy as np
from support.builds import built, imported
from support.fake import load_fake
from support.streams import LEGACY

OUT_OF_MEMORY = 2


def package_of(library, release="13.1"):
    """Its folder and its name. Each library has a package to itself, so a test builds only what it uses."""
    name = f"with_{library.lower()}"
    return built(release, (library,), name), name


@cache
def module(library, release="13.1"):
    """It calls `load_fake(release, library)`, beside the fake driver. Another release needs another process."""
    load_fake(), load_fake(release, library)
    return imported(library, *package_of(library, release))


class OnDevice:
    """A numpy array, or a view of one, that claims to be in device memory."""

    def __init__(self, array, stream=LEGACY):
        self.array, self.address = array, array.ctypes.data
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}


def aligned(values):
    """A copy that begins at a multiple of 256 bytes, as an allocation on a device does."""
    memory = np.empty(values.nbytes + 256, "u1")
    copy = np.ndarray(values.shape, values.dtype, memory, -memory.ctypes.data % 256)
    copy[...] = values
    return copy


def on_device(shape, dtype="float32", stream=LEGACY):
    return OnDevice(aligned(np.zeros(shape, dtype)), stream)


@contextmanager
def page_locked_memory():
    """The fake driver gives real memory for tables of addresses, and no device memory. The bindings never free it."""
    libc, driver = ctypes.CDLL(None), load_fake()
    libc.malloc.restype = ctypes.c_void_p
    with (
        driver.on("cuMemHostAlloc", lambda memory, size, flags: memory.__setitem__(0, libc.malloc(size))),
        driver.returning("cuMemAlloc", OUT_OF_MEMORY),
    ):
        yield

"""Array libraries for the simulated GPU, one for each way of telling a stream. Each reuses memory in stream order."""

import ctypes
import sys
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
from support.streams import LEGACY
from support.values import CPU, CUDA, Dlpack, Tabled, exchange_table

SIZE = 16


def tensor_map(driver, array, rows=1, data_type=0, width=SIZE, pitch=SIZE):
    return driver.cuTensorMapEncodeTiled(data_type, 2, array, [width, rows], [pitch], [16, 1], [1, 1], 0, 0, 0, 0)[1]


class Storage:
    def __init__(self, library):
        self.free = library.free[library.stream]
        self.block = self.free.pop() if self.free else library.gpu.allocate(SIZE)

    def __del__(self):
        self.free.append(self.block)


class Library:
    def __init__(self, gpu, cls, stream):
        self.gpu, self.cls, self.stream, self.free = gpu, cls, stream, defaultdict(list)

    def full(self, value):
        """Its work is only queued."""
        array = self.cls(self)
        self.fill(array, value)
        return array

    def fill(self, array, value):
        address = array.address
        self.gpu.queue(self.stream, lambda: ctypes.memset(address, value, SIZE))


class Array:
    def __init__(self, library):
        self.library, self.storage = library, Storage(library)

    @property
    def address(self):
        return self.storage.block.ctypes.data


class Tensor(Array, Tabled):
    """As torch's. Its library must be the one that `Tensor.library_in_use` names."""

    library_in_use, device = None, CUDA
    array = property(lambda self: self.storage.block)
    __dlpack_c_exchange_api__ = exchange_table(lambda: Tensor.library_in_use.stream)

    def __init__(self, library):
        Array.__init__(self, library)
        Tensor.library_in_use = library

    def untyped_storage(self):
        return self.storage


class Interfaced(Array):
    """It has only __cuda_array_interface__."""

    @property
    def __cuda_array_interface__(self):
        return {
            "data": (self.address, False),
            "shape": (SIZE,),
            "typestr": "|u1",
            "version": 3,
            "stream": self.library.stream,
        }


class ndarray(Interfaced):
    """As CuPy's, which are known by their name. Its library must be the one that `ndarray.library_in_use` names."""

    __module__, library_in_use = "cupy", None
    dtype, shape, strides = np.dtype("u1"), (SIZE,), (1,)
    data = property(lambda self: SimpleNamespace(ptr=self.address, device_id=0))

    def __init__(self, library):
        super().__init__(library)
        ndarray.library_in_use = library


CupyArray = ndarray


def install_cupy(monkeypatch):
    def get_current_stream():
        return SimpleNamespace(ptr=0 if CupyArray.library_in_use.stream == LEGACY else CupyArray.library_in_use.stream)

    monkeypatch.setitem(
        sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(get_current_stream=get_current_stream))
    )


class NumbaArray(Interfaced):
    """Its `stream` is 0 for the default one, and its interface then names none."""

    __cuda_ndarray__ = True

    @property
    def stream(self):
        return 0 if self.library.stream == LEGACY else SimpleNamespace(handle=self.library.stream)

    @property
    def __cuda_array_interface__(self):
        return super().__cuda_array_interface__ | ({} if self.stream else {"stream": None})


class PinnedTensor(Tensor):
    device = CPU


class Forwarding(Array):
    """It has only __dlpack__, and refuses what torch refuses."""

    def __init__(self, library):
        super().__init__(library)
        self.asked_for = []

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, stream=None, **options):
        self.asked_for.append(stream)
        if stream == 2:
            raise BufferError("the per-thread stream")
        if stream != -1:
            assert stream not in self.library.gpu.captured, "the capture is spoilt"
            self.library.gpu.order(stream or LEGACY, self.library.stream)
        return Dlpack(self.storage.block).__dlpack__(**options)


class Immutable(Forwarding):
    """As JAX's: its interface is of version 2, and tells no stream."""

    @property
    def __cuda_array_interface__(self):
        return {"data": (self.address, True), "shape": (SIZE,), "typestr": "|u1", "version": 2}

    def __dlpack__(self, stream=None, **options):
        if stream == -1:
            raise RuntimeError("invalid resource handle")
        return super().__dlpack__(stream, **options)

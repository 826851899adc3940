"""Arrays among known values. They all lie in one large allocation, so a stray access changes values and never faults."""

import ctypes
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace

import ml_dtypes
import numpy as np
from cudagen.plan.elements import ELEMENTS

ARENA_BYTES = 1 << 29
PARTS = {"complex32": "float16", "bcomplex32": "bfloat16"}
# What may lie outside an array, in every type. The first is also the NaN that atomics on halves leave in a neighbour.
NOT_A_NUMBER, FINITE, NEGATIVE = 0x7FFF, 0x4141, 0xC5C5


@cache
def numpy_type(element):
    """Of an element or of its two parts. Any other is held as bytes."""
    name = PARTS.get(element, element.removeprefix("complex_"))
    known = name != "bytes" and (getattr(np, name, None) or getattr(ml_dtypes, name, None))
    return np.dtype(known if known and ELEMENTS[name][1] % 8 == 0 else "u1")


def harmless(element, count, random):
    """The bytes of so many elements. Plain bytes are near 1 in every type of float."""
    dtype, size = numpy_type(element), -(-count * ELEMENTS[element][1] // 8)
    if dtype == np.uint8 and element != "uint8":
        return random.integers(0x3C, 0x40, size, "u1")
    real, imaginary = random.uniform(0.5, 1.5, (2, size // dtype.itemsize))
    values = real + 1j * imaginary if dtype.kind == "c" else 2 * real if dtype.kind in "iu" else real
    return values.astype(dtype).view("u1")


@dataclass(eq=False)
class Array:
    """One array of a program. `data` goes on past its `length`, in case the bindings ask for more."""

    element: str
    data: np.ndarray  # as bytes
    length: int | None  # the bytes that the mathematics calls for, if the program knows them
    is_on_host: bool = False
    is_index: bool = False  # so whatever lies outside must be a valid index too
    is_scratch: bool = False  # so what it holds afterwards means nothing
    view: tuple | None = None  # its own shape and strides, in elements
    names: set = field(default_factory=set)  # by which an error may speak of it
    start: int = 0  # in its arena

    @property
    def item_size(self):
        return max(ELEMENTS[self.element][1] // 8, 1)

    @property
    def can_have_gaps(self):
        return self.element != "bytes" and ELEMENTS[self.element][1] % 8 == 0

    @property
    def band(self):
        return 512 * (4 + min(len(self.data), 1 << 16) // 512)

    @property
    def span(self):
        """All of its part of the arena."""
        return slice(self.start - self.band, self.start + len(self.data) + self.band)

    def filling(self, kind, size):
        if self.is_index:
            one = np.array([kind == FINITE], f"u{self.item_size}").view("u1")
            return np.tile(one, size // len(one) + 1)[:size]
        return np.full(size // 2 + 1, kind, "u2").view("u1")[:size]

    def decoded(self, data):
        dtype = numpy_type(self.element)
        values = data[: len(data) // dtype.itemsize * dtype.itemsize].view(dtype)
        return values if dtype.kind in "iu" else values.astype("c16" if dtype.kind == "c" else "f8")


@dataclass(frozen=True)
class Place:
    """How one array is given in one run."""

    size: int  # in bytes
    form: str = "array"  # or "address", or "null"
    view: tuple | None = None
    shift: int = 0  # in bytes
    same_as: Array | None = None
    data: np.ndarray | None = None  # in place of its own

    def positions(self, array):
        """Of its bytes."""
        if self.view is None:
            return slice(0, self.size)
        found = np.arange(array.item_size)
        for length, stride in zip(*self.view, strict=True):
            found = np.add.outer(np.arange(length) * stride * array.item_size, found).ravel()
        return np.unique(found)


class OnDevice:
    def __init__(self, array, address, shape, strides):
        dtype = numpy_type(array.element)
        has_letter = dtype.kind in "iufc" and dtype.itemsize == array.item_size
        self.dtype = SimpleNamespace(name=array.element)
        self.__cuda_array_interface__ = {
            "data": (address, False),
            "shape": shape,
            "strides": strides,
            "typestr": dtype.str if has_letter else f"<V{array.item_size}",
            "version": 3,
            "stream": 1,
        }


class HostMemory:
    def __init__(self, size=ARENA_BYTES // 8):
        memory = np.zeros(size + 4096, "u1")
        self._memory = memory[-memory.ctypes.data % 4096 :][:size]
        self.address, self.size = self._memory.ctypes.data, size

    def write(self, start, data):
        self._memory[start : start + len(data)] = data

    def read(self, start, stop):
        return self._memory[start:stop].copy()

    def array(self, array, start, shape, strides):
        dtype = numpy_type(array.element)
        dtype = dtype if dtype.itemsize == array.item_size else np.dtype(f"V{array.item_size}")
        return np.ndarray(shape, dtype, self._memory, start, strides)


class DeviceMemory:
    def __init__(self):
        self._driver, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.addressof(context), 0)
        self._call("cuCtxSetCurrent", context.value)
        self._call("cuMemAlloc_v2", ctypes.addressof(address), ARENA_BYTES)
        self.address, self.size = address.value + ARENA_BYTES // 8, ARENA_BYTES // 2

    def _call(self, name, *arguments):
        if status := getattr(self._driver, name)(*map(ctypes.c_void_p, arguments)):
            raise SystemExit(f"{name} gave {status}: the context is lost")

    def write(self, start, data):
        self._call("cuMemcpyHtoDAsync_v2", self.address + start, data.ctypes.data, len(data), 0)

    def read(self, start, stop):
        """All work is on the legacy stream, so this waits for it."""
        data = np.empty(stop - start, "u1")
        self._call("cuMemcpyDtoH_v2", data.ctypes.data, self.address + start, len(data))
        return data

    def array(self, array, start, shape, strides):
        return OnDevice(array, self.address + start, shape, strides)


class Arenas:
    """The memory of one program, on both sides."""

    def __init__(self, device, host):
        self._sides, self._used, self.arrays = (device, host), [0, 0], []

    def add(self, array):
        """Give it a place, and its data."""
        side = array.is_on_host
        array.start = self._used[side] + array.band
        self._used[side] = -(-array.span.stop // 512) * 512
        assert self._used[side] <= self._sides[side].size, "the arena is too small"
        self.arrays.append(array)
        self._sides[side].write(array.span.start, self.content(array, Place(len(array.data)), FINITE))
        return array

    def address(self, array):
        return self._sides[array.is_on_host].address + array.start

    def now(self, array):
        self._sides[0].read(0, 1)
        return self._sides[array.is_on_host].read(array.start, array.start + array.length)

    def given(self, array, place):
        owner = place.same_as or array
        if place.form != "array":
            return None if place.form == "null" else self.address(owner) + place.shift
        shape, strides = place.view or ((place.size // array.item_size,), (1,))
        strides = tuple(each * array.item_size for each in strides)
        return self._sides[owner.is_on_host].array(array, owner.start + place.shift, tuple(shape), strides)

    def content(self, array, place, outside):
        content = array.filling(outside, array.span.stop - array.span.start)
        inside, data = place.positions(array), array.data if place.data is None else place.data
        content[array.band + place.shift :][inside] = data[inside]
        return content

    def lay_out(self, places, outside):
        """Return what each array's span now holds."""
        images = [np.zeros(size, "u1") for size in self._used]
        for array in self.arrays:
            images[array.is_on_host][array.span] = self.content(array, places[array], outside)
        for side, image in zip(self._sides, images, strict=True):
            if len(image):
                side.write(0, image)
        return {array: images[array.is_on_host][array.span] for array in self.arrays}

    def contents(self):
        images = [side.read(0, size or 1) for side, size in zip(self._sides, self._used, strict=True)]
        return {array: images[array.is_on_host][array.span] for array in self.arrays}

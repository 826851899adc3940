"""What a value means where C takes a `void *`."""

import array
import ctypes
import mmap
import struct
import weakref

import ml_dtypes
import numpy as np
import pytest
from support.values import ADDRESS, DeviceArray

ONE = struct.pack("f", 1)


@pytest.fixture(params=["an argument", "a field"])
def copy_from(request, driver, fake):
    """Copy four bytes from the value, and return the pointer that the driver gets, or else `read(pointer)`."""

    def copy(source, read=int):
        seen = []
        if request.param == "an argument":
            with fake.on("cuMemcpyHtoD", lambda device, host, size: seen.append(read(host))):
                driver.cuMemcpyHtoD(ADDRESS, source, 4)
        else:
            with fake.on("cuMemcpy2D", lambda parameters: seen.append(read(parameters[0].srcHost))):
                driver.cuMemcpy2D(driver.CUDA_MEMCPY2D(srcHost=source, srcMemoryType=1, WidthInBytes=4, Height=1))
        return seen[0]

    return copy


def test_addresses(copy_from, driver):
    addresses = (ADDRESS, np.uint64(ADDRESS), np.int64(ADDRESS), driver.CUdeviceptr(ADDRESS), ctypes.c_void_p(ADDRESS))
    assert {copy_from(each) for each in addresses} == {ADDRESS}


def test_a_device_array_whose_buffer_raises(copy_from):
    """As those of CuPy and JAX do. tests/gpu has the real ones."""

    class Closed(mmap.mmap):
        __cuda_array_interface__ = DeviceArray().__cuda_array_interface__

    closed = Closed(-1, 64)
    assert copy_from(closed) != ADDRESS  # while the host can read it, it is a buffer, whose size is checked
    closed = Closed(-1, 64)
    closed.close()
    with pytest.raises(TypeError, match="this Closed is on a device"):
        copy_from(closed)


@pytest.mark.parametrize(
    "memory",
    [
        ONE,
        bytearray(ONE),
        array.array("f", [1]),
        np.float32(1),
        np.int32(0x3F800000),
        np.array(1, "f4"),
        np.array(0x3F800000, "i8"),
        np.array([0, 1], ml_dtypes.bfloat16),
        np.array([0x3F800000], "datetime64[s]"),
        np.array([(1,)], [("Odd name", "f4")]),
        ctypes.c_float(1),
        ctypes.c_uint64(0x3F800000),
        ctypes.pointer(ctypes.c_float(1)),
        np.ones(1, "f4").ctypes.data_as(ctypes.POINTER(ctypes.c_float)),
        ctypes.c_char_p(ONE),
    ],
    ids=lambda memory: type(memory).__name__,
)
def test_memory(memory, copy_from):
    assert copy_from(memory, lambda host: host.read(4)) == ONE


def test_a_ctypes_pointer_as_a_destination_stays_as_it_is(driver, fake):
    target = ctypes.c_double()
    pointer = ctypes.pointer(target)
    with fake.on("cuMemcpyDtoH", lambda host, device, size: host.write(struct.pack("d", 2.5))):
        driver.cuMemcpyDtoH(pointer, ADDRESS, 8)
    assert target.value == pointer[0] == 2.5


@pytest.mark.parametrize(
    "wrong",
    [
        1.0,
        "text",
        [1],
        np.array([1, 2], object),
        np.zeros(2, [("a", "i4"), ("b", object)]),
        np.zeros(2, [("a", "datetime64[s]"), ("b", object)]),
        ctypes.py_object(1),
        (ctypes.py_object * 2)(1, 2),
    ],
    ids=lambda wrong: type(wrong).__name__,
)
def test_what_is_neither(wrong, copy_from):
    with pytest.raises(TypeError, match="srcHost"):
        copy_from(wrong)


def test_other_refusals(copy_from, driver):
    with pytest.raises(TypeError, match="not CUstream"):
        copy_from(driver.CUstream(ADDRESS))
    for strided in (np.zeros(8)[::2], np.zeros(8, ml_dtypes.bfloat16)[::2], memoryview(bytes(16))[::2]):
        with pytest.raises((ValueError, BufferError), match="contiguous"):
            copy_from(strided)
    with pytest.raises(ValueError, match="srcHost"):
        copy_from(64)
    with pytest.raises(ValueError, match="no memory at address 64"):
        driver.cuModuleLoadData(64)
    with pytest.raises(TypeError, match="an address of 64 bits, not int32"):
        driver.cuMemFreeHost(np.int32(7))


def test_a_buffer_cannot_be_resized_while_the_library_has_it(driver, fake):
    buffer = bytearray(8)
    with pytest.raises(BufferError), fake.on("cuMemcpyDtoH", lambda *_: buffer.extend(bytes(4096))):
        driver.cuMemcpyDtoH(buffer, 0, 8)
    buffer.extend(b"afterwards")


def test_registered_memory_is_kept_until_it_is_unregistered(driver):
    buffer = bytearray(64)
    driver.cuMemHostRegister(buffer, 64, 0)
    with pytest.raises(BufferError):
        buffer.clear()
    driver.cuMemHostUnregister(buffer)
    buffer.clear()


def test_an_array_that_has_no_format_can_be_registered(driver):
    weights = np.zeros(32, ml_dtypes.bfloat16)
    driver.cuMemHostRegister(weights, 64, 0)
    address, is_alive = weights.ctypes.data, weakref.ref(weights)
    del weights
    assert is_alive() is not None
    driver.cuMemHostUnregister(address)
    assert is_alive() is None


def test_a_preserved_image_is_kept_until_its_library_is_unloaded(driver):
    image, preserved = bytearray(b"image"), driver.CUlibraryOption.CU_LIBRARY_BINARY_IS_PRESERVED
    _, library = driver.cuLibraryLoadData(image, None, None, 0, [preserved], [1], 1)
    with pytest.raises(BufferError):
        image.clear()
    driver.cuLibraryUnload(library)
    image.clear()

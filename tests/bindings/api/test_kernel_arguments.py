import ctypes
import struct

import numpy as np
import pytest


class DeviceArray:
    __cuda_array_interface__ = {"data": (0xD000, False)}  # noqa: RUF012


class Pair(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float))


@pytest.fixture(params=["cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel", "a field"])
def launch(request, driver, fake):
    """Launch with these arguments, and return what the kernel gets for parameters of this `struct` format."""

    def run(arguments, formats):
        seen = []

        def read(pointers):
            seen.extend(
                struct.unpack(code, pointers[i].read(struct.calcsize(code)))[0]
                for i, code in enumerate(formats.split())
            )

        if request.param == "a field":
            with fake.on("cuGraphKernelNodeSetParams", lambda node, parameters: read(parameters[0].kernelParams)):
                driver.cuGraphKernelNodeSetParams(0, driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=arguments))
            return seen
        before = [driver.CUlaunchConfig(), 0] if request.param.endswith("Ex") else [0] * 9
        after = [] if "Cooperative" in request.param else [None]
        with fake.on(request.param, lambda *values: read(values[len(before)])):
            getattr(driver, request.param)(*before, arguments, *after)
        return seen

    return run


def test_values_with_types(launch, driver):
    rows = [  # the value, its type, how the kernel reads it, and what it gets
        (-1, ctypes.c_byte, "b", -1),
        (2**32 - 1, ctypes.c_uint, "I", 2**32 - 1),
        (0.5, ctypes.c_float, "f", 0.5),
        (0.1, ctypes.c_double, "d", 0.1),
        (True, ctypes.c_bool, "?", True),
        (-(2**63), ctypes.c_longlong, "q", -(2**63)),
        (0xA000, ctypes.c_void_p, "Q", 0xA000),
        (driver.CUdeviceptr(0xB000), ctypes.c_void_p, "Q", 0xB000),
        (DeviceArray(), ctypes.c_void_p, "Q", 0xD000),
        (None, ctypes.c_void_p, "Q", 0),
        (b"x", ctypes.c_char, "c", b"x"),
        (np.int64(3), ctypes.c_short, "h", 3),
    ]
    values, types, formats, expected = zip(*rows, strict=True)
    assert launch((values, types), " ".join(formats)) == list(expected)


@pytest.mark.parametrize("ctype", [None, ctypes.c_int])
def test_a_field_follows_a_ctypes_value_that_changes_later(ctype, driver, fake):
    seen = []
    with fake.on("cuGraphKernelNodeSetParams", lambda _, node: seen.append(node[0].kernelParams[0].cast("int")[0])):
        for number in (2, 3):  # the second time, its class is known
            value = ctypes.c_int(1)
            parameters = driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=((value,), (ctype,)))
            value.value = number
            driver.cuGraphKernelNodeSetParams(0, parameters)
    assert seen == [2, 3]


def test_values_that_know_their_type(launch, driver):
    values = [
        driver.CUdeviceptr(17),
        driver.CUdevice(-2),
        driver.CUmemLocation(id=5),
        driver.CUfunc_cache(2),
        ctypes.c_short(-3),
        Pair(1, 2),
        np.float16(1.5),
        np.uint8(9),
        DeviceArray(),
    ]
    expected = [17, -2, struct.pack("ii", 0, 5), 2, -3, struct.pack("if", 1, 2), 1.5, 9, 0xD000]
    assert launch(values, "Q i 8s i h 8s e B Q") == launch((values, [None] * 9), "Q i 8s i h 8s e B Q") == expected


def test_the_quick_way_for_classes_seen_before_gives_the_same(launch, driver):
    elsewhere = bytearray(b"\7\0\0\0")
    for number in (0, 1, 100):
        values = [
            driver.CUdevice(-number),
            ctypes.c_byte(-number),
            ctypes.c_int.from_buffer(elsewhere),
            ctypes.c_double(number),
        ]
        values += [np.int16(-number), np.float32(number), np.complex64(number), np.uint64(number << 50)]
        expected = [-number, -number, 7, number, -number, number, struct.pack("ff", number, 0), number << 50]
        assert launch(values, "i b i d h f 8s Q") == expected
        types = (ctypes.c_ubyte, ctypes.c_void_p, ctypes.c_float, ctypes.c_double, ctypes.c_short)
        values = (number, number << 40, number / 8, number / 3, ctypes.c_short(number))
        assert launch((values, types), "B Q f d h") == [*values[:4], number]


def test_an_array_of_pointers(launch):
    value = ctypes.c_int(41)
    pointers = np.array([ctypes.addressof(value)], np.uint64)
    assert launch(pointers, "i") == launch(pointers.ctypes.data, "i") == [41]
    assert launch(None, "") == launch([], "") == []


def test_many_arguments(launch):
    assert launch((tuple(range(500)), (ctypes.c_int,) * 500), "i " * 500) == list(range(500))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([1], TypeError, "argument 0: the width of a bare int"),
        ([ctypes.c_int(), 1.0], TypeError, "argument 1: the width of a bare float"),
        ([np.zeros(4)], TypeError, "not ndarray"),
        (((2**32 + 5,), (ctypes.c_uint,)), OverflowError, "4294967301 is out of range"),
        (((-1,), (ctypes.c_uint,)), OverflowError, "out of range"),
        (((128,), (ctypes.c_byte,)), OverflowError, "out of range"),
        (((1e300,), (ctypes.c_float,)), OverflowError, "out of range"),
        (((1.5,), (ctypes.c_int,)), TypeError, "expected an int"),
        (((1, 2), (ctypes.c_int,)), ValueError, "2 values but 1 types"),
        (((1,), (int,)), TypeError, "argument 0"),
        (((1,), ("int",)), TypeError, "expected a ctypes type"),
    ],
)
def test_refusals(launch, arguments, error, message):
    with pytest.raises(error, match=message):
        launch(arguments, "")

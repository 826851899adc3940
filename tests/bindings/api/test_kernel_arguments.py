import ctypes
import enum
import struct

import numpy as np
import pytest
from support.values import ADDRESS, DeviceArray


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
        (ADDRESS, ctypes.c_void_p, "Q", ADDRESS),
        (driver.CUdeviceptr(ADDRESS), ctypes.c_void_p, "Q", ADDRESS),
        (DeviceArray(), ctypes.c_void_p, "Q", ADDRESS),
        (None, ctypes.c_void_p, "Q", 0),
        (b"x", ctypes.c_char, "c", b"x"),
        (np.int64(3), ctypes.c_short, "h", 3),
        (1280 / 8, ctypes.c_int, "i", 160),
        (ctypes.c_float(1.5), ctypes.c_double, "d", 1.5),
        (ctypes.c_int(-3), ctypes.c_longlong, "q", -3),
        (ctypes.c_int(-3), ctypes.c_float, "f", -3),
        (ctypes.c_void_p(ADDRESS), ctypes.c_uint64, "Q", ADDRESS),
        (ctypes.c_uint64(ADDRESS), ctypes.c_void_p, "Q", ADDRESS),
        (ctypes.cast(ADDRESS, ctypes.POINTER(ctypes.c_int)), ctypes.c_void_p, "Q", ADDRESS),
        # These are at an address on the device, which the host must not read.
        (driver.CUsurfObject(_ptr=ADDRESS), ctypes.c_void_p, "Q", ADDRESS),
        (driver.CUmemLocation(_ptr=ADDRESS), ctypes.c_void_p, "Q", ADDRESS),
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
    expected = [17, -2, struct.pack("ii", 0, 5), 2, -3, struct.pack("if", 1, 2), 1.5, 9, ADDRESS]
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


def test_any_int_enum_is_a_c_enum(launch):
    Mode = enum.IntEnum("Mode", {"OFF": -1, "WIDE": 2**32})
    assert launch([Mode.OFF], "i") == [-1]
    with pytest.raises(OverflowError, match="out of range for a C enum"):
        launch([Mode.WIDE], "")


def test_an_array_of_pointers(launch):
    value = ctypes.c_int(41)
    pointers = np.array([ctypes.addressof(value)], np.uint64)
    assert launch(pointers, "i") == launch(pointers.ctypes.data, "i") == [41]
    packed = (ctypes.c_void_p * 1)(ctypes.addressof(value))
    as_pointers = (
        ctypes.pointer(packed),
        ctypes.cast(packed, ctypes.POINTER(ctypes.c_void_p)),
        ctypes.cast(packed, ctypes.c_void_p),
    )
    for form in (packed, *as_pointers, bytes(packed), pointers.view(np.int64), np.uint64(pointers.ctypes.data)):
        assert launch(form, "i") == [41]
    assert launch(0, "") == launch(None, "") == launch([], "") == []


@pytest.mark.parametrize("answer", ["pageable", "page-locked", "any memory"])
def test_a_host_array_is_a_pointer_only_if_the_gpu_can_read_it(answer, launch, fake):
    def describe(count, attributes, data, pointer):
        if answer == "page-locked":
            data[0].cast("unsigned int")[0], data[1].cast("CUdeviceptr")[0] = 1, ADDRESS

    host = np.zeros(4)
    with (
        fake.on("cuPointerGetAttributes", describe) as calls,
        fake.on("cuDeviceGetAttribute", lambda out, *_: out.__setitem__(0, answer == "any memory")),
    ):
        if answer == "pageable":
            for value in (host, bytearray(8), ctypes.c_int(), (ctypes.c_int * 2)()):
                with pytest.raises(TypeError, match=r"argument 0: .* host memory that the GPU cannot read"):
                    launch(((value,), (ctypes.c_void_p,)), "")
        else:
            expected = ADDRESS if answer == "page-locked" else host.ctypes.data
            assert launch(((host,), (ctypes.c_void_p,)), "Q") == [expected]
    assert not any(call.gil_held for call in calls)


def test_a_field_follows_a_struct_that_changes_later(driver, fake):
    location, seen = driver.CUmemLocation(), []
    parameters = driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=[location])
    location.id = 3
    with fake.on("cuGraphKernelNodeSetParams", lambda _, node: seen.append(node[0].kernelParams[0].read(8))):
        driver.cuGraphKernelNodeSetParams(0, parameters)
    assert seen == [bytes(location)]


def test_many_arguments(launch):
    assert launch((tuple(range(500)), (ctypes.c_int,) * 500), "i " * 500) == list(range(500))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([1], TypeError, "argument 0: the width of a bare int"),
        ([ctypes.c_int(), 1.0], TypeError, "argument 1: the width of a bare float"),
        ([np.zeros(4)], TypeError, "host memory that the GPU cannot read"),
        (((2**32 + 5,), (ctypes.c_uint,)), OverflowError, "4294967301 is out of range"),
        (((-1,), (ctypes.c_uint,)), OverflowError, "out of range"),
        (((128,), (ctypes.c_byte,)), OverflowError, "out of range"),
        (((1e300,), (ctypes.c_float,)), OverflowError, "out of range"),
        (((1.5,), (ctypes.c_int,)), TypeError, "expected an int"),
        (((1, 2), (ctypes.c_int,)), ValueError, "2 values but 1 types"),
        (((ctypes.c_double(1.5),), (ctypes.c_int,)), TypeError, "not a whole number"),
        (((ctypes.c_longlong(2**40),), (ctypes.c_int,)), OverflowError, "out of range"),
        (((np.int32(7),), (ctypes.c_void_p,)), TypeError, "an address of 64 bits"),
        # One argument, without the comma that would make it a tuple.
        (ctypes.c_int(5), TypeError, "a list of kernel arguments"),
        (ctypes.c_uint64(ADDRESS), TypeError, "a list of kernel arguments"),
        (np.float64(5), TypeError, "a list of kernel arguments"),
        (Pair(1, 2), TypeError, "a list of kernel arguments"),
        (DeviceArray(), TypeError, "a list of kernel arguments"),
        (np.ones(4), TypeError, "a list of kernel arguments"),
        (ctypes.pointer(ctypes.c_int(5)), TypeError, "a list of kernel arguments"),
        (np.arange(1, 5), ValueError, "no memory at address 1"),
        (5, ValueError, "no memory at address 5"),
        (((1,), (int,)), TypeError, "argument 0"),
        (((1,), ("int",)), TypeError, "expected a ctypes type"),
    ],
)
def test_refusals(launch, arguments, error, message):
    with pytest.raises(error, match=message):
        launch(arguments, "")

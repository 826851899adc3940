"""cuLaunchKernel and its kin hold their arguments against the types in a kernel's mangled name."""

import ctypes
from importlib import import_module

import numpy as np
import pytest
from support.values import ADDRESS, Tabled

KERNEL, SAXPY, SIZES = ADDRESS + 0x900, "_Z5saxpyfPKfPfi", [4, 8, 8, 4]
WAYS = {
    "a launch": lambda d, k, a: d.cuLaunchKernel(k, *[1] * 6, 0, 0, a, None),
    "with a config": lambda d, k, a: d.cuLaunchKernelEx(d.CUlaunchConfig(), k, a, None),
    "cooperative": lambda d, k, a: d.cuLaunchCooperativeKernel(k, *[1] * 6, 0, 0, a),
    "a node": lambda d, k, a: d.cuGraphAddKernelNode(ADDRESS, None, 0, d.CUDA_KERNEL_NODE_PARAMS(func=k, kernelParams=a)),
}  # fmt: skip


def array(dtype):
    return Tabled(np.zeros((2, 4), dtype).T)


@pytest.fixture(autouse=True)
def no_earlier_kernels(fake):
    fake.forget_kernels()


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_wrong_types_are_refused_and_any_strides_are_taken(way, driver, fake):
    fake.describe_kernel(KERNEL, SAXPY, SIZES)
    right = [np.float32(1), array("f4"), array("u1"), ctypes.c_int(1)]
    assert way(driver, KERNEL, right)[0] == way(driver, KERNEL, [right[0], array("c8"), None, np.int64(1)])[0] == 0
    for at, value, message in [
        (1, array("f8"), r"argument 1 of .* is an array of float64, but the parameter is const float \*"),
        (2, array("i4"), "an array of int32"),
        (0, ctypes.c_int(1), "argument 0 of .* is an integer, but the parameter is float"),
        (0, np.int64(1), "is an integer"),
        (3, np.float32(1), "is a float, but the parameter is int"),
    ]:
        with pytest.raises(TypeError, match=message):
            way(driver, KERNEL, [*right[:at], value, *right[at + 1 :]])
    with pytest.raises(TypeError, match="an array of float64"):
        way(driver, KERNEL, ((1.0, array("f8"), 0, 1), (ctypes.c_float, *[ctypes.c_void_p] * 2, ctypes.c_int)))


@pytest.mark.parametrize(
    "name",
    ["saxpy", "_Z5saxpyfPKfPf", "_Z5saxpydPKfPfi", "_Z5saxpy5ArrayIfLi1EE", "_Z5saxpyfPKfPfDTplfp_Li1EE", "_Z5saxpyiP5uint4Phf", "_Z99"],
)  # fmt: skip
def test_a_name_that_does_not_tell_or_agree_refuses_nothing(name, driver, fake):
    fake.describe_kernel(KERNEL, name, SIZES)
    assert WAYS["a launch"](driver, KERNEL, [np.int32(1), array("f8"), array("f2"), np.float32(1)]) == (0,)


def test_a_new_kernel_at_an_old_ones_address(driver, fake):
    kernel = driver.CUfunction(KERNEL)
    for name, dtype in (("_Z1kPf", "f4"), ("_Z1kPd", "f8"), ("k", "i2")):
        fake.describe_kernel(KERNEL, name, [8])
        assert WAYS["a launch"](driver, kernel, [array(dtype)]) == (0,)


def test_no_name_crashes_the_reader(driver):
    demangled = import_module("cudabind._mangling").demangled
    whole = "_ZN2ns1tI13__nv_bfloat16Li4EJifEEEvPT_PKS2_S2_1EDpPT1_PFviEPA4_f"
    assert [each["name"] for each in demangled(whole).parameters][3:] == [
        "E",
        "int *",
        "float *",
        "function *",
        "float[4] *",
    ]
    doubling = "_Z1k1AIiiE" + "".join(f"S_IS{np.base_repr(at, 36)}_S{np.base_repr(at, 36)}_E" for at in range(60))
    assert demangled(doubling).parameters is demangled("_Z1k" + "P" * 9999 + "f").parameters is None
    assert all(isinstance(demangled(whole[:a] + whole[b:]).name, str) for a in range(64) for b in range(a, 64, 3))

import copy
import ctypes
import enum
import gc
import pickle
import weakref

import numpy as np
import pytest
from support.toolkits import planned


def test_every_enum_has_the_members_of_the_model(driver, fake):
    for each in fake.api.enums:
        cls = getattr(driver, fake.api.public_name(each))
        assert issubclass(cls, enum.IntEnum)
        assert {name: member.value for name, member in cls.__members__.items()} == {
            m.name: m.value for m in each.members
        }
    assert driver.CUstreamAttrID is driver.CUkernelNodeAttrID is driver.CUlaunchAttributeID


def test_setting_a_cache_preference(driver, fake):
    with fake.on("cuFuncSetCacheConfig") as calls:
        assert driver.cuFuncSetCacheConfig(5, driver.CUfunc_cache.CU_FUNC_CACHE_PREFER_SHARED) == (0,)
        driver.cuFuncSetCacheConfig(5, 2)
    assert [call.arguments for call in calls] == [{"hfunc": 5, "config": 1}, {"hfunc": 5, "config": 2}]


def test_a_wrong_name_says_where_it_lives(driver):
    with pytest.raises(AttributeError, match=r"Write CUfunc_cache\.CU_FUNC_CACHE_PREFER_SHARED"):
        _ = driver.CUfunction_attribute.CU_FUNC_CACHE_PREFER_SHARED
    with pytest.raises(AttributeError, match="Did you mean 'CU_FUNC_CACHE_PREFER_SHARED'"):
        _ = driver.CUfunc_cache.CU_FUNC_CACHE_PREFER_SHARD
    with pytest.raises(AttributeError, match=r"Write CUresult\.CUDA_SUCCESS"):
        _ = driver.CUDA_SUCCESS
    with pytest.raises(AttributeError, match="Did you mean 'cuMemAlloc'"):
        _ = driver.cuMemalloc


def test_every_enum_parameter_and_field_refuses_another_enum(driver):
    module, wrong, tried = planned("13.1"), driver.CUcomputemode.CU_COMPUTEMODE_DEFAULT, 0
    for wrapper in module.wrappers:
        for argument in (a for a in wrapper.arguments if a.annotation.endswith(" | _PlainInt")):
            arguments = {
                a.name: None if "None" in a.annotation else b"" if a.annotation == "_Text" else 0
                for a in wrapper.arguments
            }
            with pytest.raises(TypeError, match=f"{argument.annotation.split()[0]}, but .* CUcomputemode"):
                getattr(driver, wrapper.name)(**arguments | {argument.name: wrong})
            tried += 1
    for row in module.classes:
        for field in (f for f in row.fields if f.type.kind == "ENUM" and row.kind == "RECORD"):
            with pytest.raises(TypeError, match=f"{field.type.class_name}, but .* CUcomputemode"):
                getattr(driver, row.class_name)(**{field.name: wrong})
            tried += 1
    assert tried > 120


def test_a_member_is_an_integer_too(driver, fake):
    flags = driver.CUevent_flags
    with fake.on("cuEventCreate") as calls:
        driver.cuEventCreate(flags.CU_EVENT_DISABLE_TIMING)
        driver.cuEventCreate(flags.CU_EVENT_DISABLE_TIMING | flags.CU_EVENT_INTERPROCESS)
    assert [call.arguments["Flags"] for call in calls] == [2, 6]


def test_a_value_that_the_headers_lack(driver):
    zeroed = driver.CUDA_ARRAY_DESCRIPTOR().Format
    assert (zeroed, type(zeroed), zeroed.value) == (0, driver.CUarray_format, 0)
    assert pickle.loads(pickle.dumps(zeroed)) == 0
    assert pickle.loads(pickle.dumps(driver.CUresult.CUDA_SUCCESS)) is driver.CUresult.CUDA_SUCCESS


def test_unknown_values_do_not_pile_up(driver):
    descriptor, members = driver.CUDA_ARRAY_DESCRIPTOR(), []
    for value in range(10_000, 12_000):
        descriptor.Format = value
        members.append(weakref.ref(vars(descriptor.Format).setdefault("marker", set())))
    gc.collect()
    assert 0 < sum(member() is not None for member in members) <= 32


def handle_classes(driver):
    return [getattr(driver, row.class_name) for row in planned("13.1").classes if row.kind == "HANDLE"]


def test_handles_are_values(driver):
    classes = handle_classes(driver)
    assert {driver.CUdeviceptr, driver.CUdevice, driver.CUstream} <= set(classes)
    assert len({cls(value) for cls in classes for value in (0, 7, 7)}) == 2 * len(classes)
    for cls in classes:
        handle = cls(7)
        assert cls() and int(cls()) == 0 and handle == cls(value=7) == copy.copy(handle) != cls(8)
        assert ctypes.c_uint8.from_address(handle.getPtr()).value == 7
        assert int(cls(_ptr=handle.getPtr())) == 7
        with pytest.raises(OverflowError):
            cls(2**64)


def test_every_handle_parameter_refuses_another_handle(driver):
    names, tried = {cls.__name__ for cls in handle_classes(driver)}, 0
    for wrapper in planned("13.1").wrappers:
        for argument in (a for a in wrapper.arguments if a.annotation.split()[0] in names):
            wrong = driver.CUsurfref(1) if "CUsurfref" not in argument.annotation else driver.CUevent(1)
            arguments = {
                a.name: None
                if "None" in a.annotation
                else b""
                if a.annotation == "_Text"
                else getattr(driver, a.annotation, int)()
                for a in wrapper.arguments
            }
            with pytest.raises(
                TypeError, match=f"argument '{argument.name}': expected {argument.annotation.split()[0]}"
            ):
                getattr(driver, wrapper.name)(**arguments | {argument.name: wrong})
            tried += 1
    assert tried > 500


def test_what_stands_for_a_handle(driver, fake):
    class Indexed:
        def __index__(self):
            return 9

    class Converted:
        def __int__(self):
            return 9

    class Stream:
        def __cuda_stream__(self):
            return 0, 9

    class Array:
        __cuda_array_interface__ = {"data": (9, False)}  # noqa: RUF012

    with fake.recording() as calls:
        for stream in (driver.CUstream(9), 9, Indexed(), Converted(), Stream(), np.int64(9)):
            driver.cuStreamQuery(stream)
        driver.cuMemFree(Array())
        driver.cuLaunchKernel(driver.CUkernel(9), *[0] * 10)
        driver.cuStreamQuery(None)
    assert [next(iter(call.arguments.values())) for call in calls] == [9] * 8 + [0]
    for wrong in (9.0, "9", Array(), np.array([9])):
        with pytest.raises(TypeError):
            driver.cuStreamQuery(wrong)

import copy
import ctypes
import enum
import gc
import pickle
import re
import weakref

import numpy as np
import pytest
from cudagen.plan import types
from support.toolkits import annotation, planned, struct_fields
from support.values import ADDRESS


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
        for argument in (a for a in wrapper.arguments if annotation(a).endswith(" | _PlainInt")):
            arguments = {
                a.name: None if "None" in annotation(a) else b"" if annotation(a) == "_Text" else 0
                for a in wrapper.arguments
            }
            with pytest.raises(TypeError, match=f"{annotation(argument).split()[0]}, but .* CUcomputemode"):
                getattr(driver, wrapper.name)(**arguments | {argument.name: wrong})
            tried += 1
    for struct, fields in struct_fields().items():
        for field in (f for f in fields if isinstance(f.use.type, types.Enumeration)):
            with pytest.raises(TypeError, match=f"{field.use.type.name}, but .* CUcomputemode"):
                getattr(driver, struct)(**{field.name: wrong})
            tried += 1
    assert tried > 120


def test_each_member_has_its_own_text(driver, fake):
    documented = 0
    for each in fake.api.enums:
        cls = getattr(driver, fake.api.public_name(each))
        for member in (m for m in each.members if [n.value for n in each.members].count(m.value) == 1):
            assert cls[member.name].__doc__.split() == member.doc.split()
            assert " ".join(member.doc.split()) in " ".join(cls.__doc__.split())
            documented += bool(member.doc)
    assert documented > 700


def test_a_member_is_an_integer_too(driver, fake):
    flags = driver.CUevent_flags
    with fake.on("cuEventCreate") as calls:
        driver.cuEventCreate(flags.CU_EVENT_DISABLE_TIMING)
        driver.cuEventCreate(flags.CU_EVENT_DISABLE_TIMING | flags.CU_EVENT_INTERPROCESS)
    assert [call.arguments["Flags"] for call in calls] == [2, 6]


def test_a_value_that_the_headers_lack(driver):
    zeroed = driver.CUDA_ARRAY_DESCRIPTOR().Format
    assert (zeroed, type(zeroed), zeroed.value, zeroed.name) == (0, driver.CUarray_format, 0, "UNKNOWN_0")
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
    return [getattr(driver, cls.name) for cls in planned("13.1").classes if isinstance(cls, types.Handle)]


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


def test_real_handles_are_keys(driver):
    streams = [driver.cuStreamCreate(0)[1] for _ in range(100)]
    assert all(int(stream).bit_length() == 47 for stream in streams)
    positions = {stream: index for index, stream in enumerate(streams)}
    assert [positions[driver.CUstream(int(stream))] for stream in streams] == list(range(100))
    for cls in handle_classes(driver):
        extremes = (-2, 2**31 - 1) if cls.__name__ in ("CUdevice", "EGLint") else (2**31, 256 ** driver.sizeof(cls) - 1)
        for value in (*extremes, *([ADDRESS] if driver.sizeof(cls) == 8 else [])):
            handle = cls(value)
            assert {handle: 1}[cls(value)] and int(pickle.loads(pickle.dumps(handle))) == int(handle) == value
            assert str(value) in repr(handle) or hex(value) in repr(handle)


def test_a_stream_has_the_stream_protocol(driver):
    assert driver.CUstream(ADDRESS).__cuda_stream__() == (0, ADDRESS)
    assert [cls for cls in handle_classes(driver) if hasattr(cls, "__cuda_stream__")] == [driver.CUstream]


def test_a_kernel_stands_for_a_function_where_the_header_says_so(driver, fake):
    """It says so in the comment of the function that takes the handle, or the struct with the handle in it."""
    said = {f.name: f for f in fake.api.functions if re.search(r"context-less kernel\s+CUkernel", f.doc)}
    accepting = {
        w.name
        for w in planned("13.1").wrappers
        if any("CUfunction | int | None | CUkernel" in annotation(a) for a in w.arguments)
    }
    assert said.keys() - accepting == {"cuLaunchCooperativeKernelMultiDevice"} and accepting <= said.keys()
    assert int(driver.CUDA_LAUNCH_PARAMS(function=driver.CUkernel(ADDRESS)).function) == ADDRESS
    with pytest.raises(TypeError, match="not CUkernel"):
        driver.CUDA_KERNEL_NODE_PARAMS(func=driver.CUkernel(ADDRESS))
    for function in (driver.cuCtxRecordEvent, driver.cuCtxWaitEvent):
        with pytest.raises(TypeError, match="not CUgreenCtx"):
            function(driver.CUgreenCtx(ADDRESS), 0)


def test_every_handle_parameter_refuses_another_handle(driver):
    names, tried = {cls.__name__ for cls in handle_classes(driver)}, 0
    for wrapper in planned("13.1").wrappers:
        for argument in (a for a in wrapper.arguments if annotation(a).split()[0] in names):
            wrong = driver.CUsurfref(1) if "CUsurfref" not in annotation(argument) else driver.CUevent(1)
            arguments = {
                a.name: None
                if "None" in annotation(a)
                else b""
                if annotation(a) == "_Text"
                else getattr(driver, annotation(a), int)()
                for a in wrapper.arguments
            }
            with pytest.raises(
                TypeError, match=f"argument '{argument.name}': expected {annotation(argument).split()[0]}"
            ):
                getattr(driver, wrapper.name)(**arguments | {argument.name: wrong})
            tried += 1
    assert tried > 490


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
    assert [
        next(iter(call.arguments.values()))
        for call in calls
        if "Query" in call.name or call.name in ("cuMemFree", "cuLaunchKernel")
    ] == [9] * 8 + [0]
    for wrong in (9.5, "9", Array(), np.array([9])):
        with pytest.raises(TypeError):
            driver.cuStreamQuery(wrong)

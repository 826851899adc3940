"""A void* whose type an enum decides. The expected types are read from the comments in cuda.h."""

import ctypes
import re
import struct

import pytest
from cudagen.model import Named
from support.values import ADDRESS

SIGNED, UNSIGNED, WIDE = -2, 2**32 - 2, 2**64 - 2
# The library writes 0xFE and then 0xFF bytes, as many as the type has.
POINTER = {
    "CONTEXT": ("CUcontext", WIDE),
    "MEMORY_TYPE|ACCESS_FLAGS": ("int", UNSIGNED),
    "DEVICE_POINTER|RANGE_START_ADDR|MAPPING_BASE_ADDR": ("CUdeviceptr", WIDE),
    "HOST_POINTER|BUFFER_ID|MEMORY_BLOCK_ID|RANGE_SIZE|MAPPING_SIZE|ALLOWED_HANDLE_TYPES": ("int", WIDE),
    "SYNC_MEMOPS|MAPPED|IS_.*": ("bool", True),
    "DEVICE_ORDINAL": ("int", SIGNED),
    "MEMPOOL_HANDLE": ("CUmemoryPool", WIDE),
    "P2P_TOKENS": ("CUDA_POINTER_ATTRIBUTE_P2P_TOKENS", None),
}
RANGE = {
    "READ_MOSTLY|.*_LOCATION|.*_ID": ("int", SIGNED),
    ".*_TYPE": ("CUmemLocationType", UNSIGNED),
    "ACCESSED_BY": ("list", None),
}
POOL = {"REUSE_.*": ("int", SIGNED), "RELEASE_THRESHOLD|.*_MEM_.*": ("cuuint64_t", WIDE)}
COREDUMP = {
    "ENABLE_.*|TRIGGER_HOST|LIGHTWEIGHT": ("bool", True),
    "FILE|PIPE": ("bytes", None),
    "GENERATION_FLAGS": ("int", UNSIGNED),
}
GETTERS = {
    "cuPointerGetAttribute": ("CUpointer_attribute", "CU_POINTER_ATTRIBUTE_", POINTER, lambda m: (m, 1), 0),
    "cuMemRangeGetAttribute": ("CUmem_range_attribute", "CU_MEM_RANGE_ATTRIBUTE_", RANGE, lambda m: (4, m, 1, 1), 0),
    "cuMemPoolGetAttribute": ("CUmemPool_attribute", "CU_MEMPOOL_ATTR_", POOL, lambda m: (1, m), 2),
    "cuDeviceGetGraphMemAttribute": ("CUgraphMem_attribute", "CU_GRAPH_MEM_ATTR_", POOL, lambda m: (0, m), 2),
    "cuCoredumpGetAttribute": ("CUcoredumpSettings", "CU_COREDUMP_", COREDUMP, lambda m: (m,), 1),
    "cuCoredumpGetAttributeGlobal": ("CUcoredumpSettings", "CU_COREDUMP_", COREDUMP, lambda m: (m,), 1),
}


@pytest.mark.parametrize("function", GETTERS)
def test_each_member_has_its_type_and_sign(function, driver, fake):
    enum, prefix, types, arguments, position = GETTERS[function]
    for member in (m for m in getattr(driver, enum) if not m.name.endswith("_MAX")):
        ((name, value),) = (pair for names, pair in types.items() if re.fullmatch(prefix + f"({names})", member.name))
        data = bytes([0xFE - member]) + b"\xff" * (7 if value == WIDE else 0 if value is True else 3)
        with fake.on(function, lambda *values, data=data: values[position].write(data)):
            status, answer = getattr(driver, function)(*arguments(member))
        assert (status, type(answer).__name__) == (0, name), member
        if value is None:
            assert answer == [-2 - member] if name == "list" else bytes(answer).rstrip(b"\0") == data
        else:
            assert int(answer) == (1 if value is True else value - member), member


def test_plain_getters_keep_their_sign_for_every_member(driver, fake):
    getters = [
        f
        for f in fake.api.functions
        if re.fullmatch(r"cu\w+Get(P2P)?Attribute", f.name)
        and getattr(f.signature.parameters[0].type, "to", None) == Named("int")
    ]
    assert len(getters) >= 4
    for function in getters:
        _, selector, *rest = function.signature.parameters
        with fake.on(function.name, lambda out, member, *_: out.__setitem__(0, -1 - member)):
            for member in getattr(driver, selector.type.name):
                assert getattr(driver, function.name)(member, *[0] * len(rest)) == (0, -1 - member)


def test_ordinals_may_be_negative(driver):
    ordinal, preferred = "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL", "CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION"
    assert driver.cuPointerGetAttribute(driver.CUpointer_attribute[ordinal], ADDRESS) == (0, driver.CU_DEVICE_INVALID)
    assert driver.cuMemRangeGetAttribute(4, driver.CUmem_range_attribute[preferred], ADDRESS, 64) == (0, -1)


def test_a_ctypes_pointer_leads_to_the_value(driver, fake):
    value, seen = ctypes.c_int(), []
    driver.cuPointerGetAttribute(
        driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 1, ctypes.pointer(value)
    )
    with fake.on("cuMemPoolSetAttribute", lambda pool, attribute, data: seen.append(data.cast("int")[0])):
        driver.cuMemPoolSetAttribute(1, 1, ctypes.pointer(value))
    assert seen == [value.value] == [-2]
    with pytest.raises(ValueError, match="no memory at address 0"):
        driver.cuMemPoolSetAttribute(1, 1, ctypes.POINTER(ctypes.c_int)())


def test_several_attributes_at_once(driver, fake):
    def answer(count, attributes, data, pointer):
        data[0].write(struct.pack("i", -2))
        data[1].write(struct.pack("Q", 2**40))

    members = driver.CUpointer_attribute
    with fake.on("cuPointerGetAttributes", answer):
        result = driver.cuPointerGetAttributes(
            2, [members.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, members.CU_POINTER_ATTRIBUTE_RANGE_SIZE], 1
        )
    assert result == (0, [-2, 2**40])


def test_an_unknown_member_takes_a_buffer(driver, fake):
    with pytest.raises(ValueError, match="pass a writable buffer of the right size as data="):
        driver.cuPointerGetAttribute(999, 1)
    with fake.on("cuPointerGetAttribute", lambda data, *_: data.write(b"\7")):
        assert driver.cuPointerGetAttribute(999, 1, data=ctypes.c_int())[1].value == 7
    with pytest.raises(ValueError, match="pass a buffer"):
        driver.cuMemPoolSetAttribute(1, 999, 5)
    assert driver.cuMemPoolSetAttribute(1, 999, ctypes.c_int(5)) == (0,)
    with pytest.raises(ValueError, match="calls for 8"):
        driver.cuPointerGetAttribute(driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT, 1, bytearray(4))


def test_setters(driver, fake):
    seen, threshold = [], driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    with fake.on("cuMemPoolSetAttribute", lambda pool, attribute, value: seen.append(value.read(8))):
        for value in (2**64 - 1, driver.cuuint64_t(2**64 - 1), ctypes.c_uint64(2**64 - 1)):
            driver.cuMemPoolSetAttribute(1, threshold, value)
    with fake.on("cuCoredumpSetAttribute", lambda attribute, value, size: seen.append((value.read(), size[0]))):
        driver.cuCoredumpSetAttribute(driver.CUcoredumpSettings.CU_COREDUMP_FILE, "core")
    assert seen == [b"\xff" * 8] * 3 + [(b"core", 4)]


def test_jit_options(driver, fake):
    option, log, seen = driver.CUjit_option, bytearray(16), []
    options = {
        option.CU_JIT_ERROR_LOG_BUFFER: log,
        option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: 16,
        option.CU_JIT_TARGET: driver.CUjit_target.CU_TARGET_COMPUTE_90,
        option.CU_JIT_GLOBAL_SYMBOL_NAMES: ["a", b"b"],
        option.CU_JIT_GLOBAL_SYMBOL_ADDRESSES: [1, 2],
        option.CU_JIT_GLOBAL_SYMBOL_COUNT: 2,
    }

    def create(count, keys, values, state):
        values[0].write(b"oops")
        seen.extend([values[1], values[2], ctypes.cast(values[3], ctypes.POINTER(ctypes.c_char_p))[:2]])
        state[0] = 0x51

    with fake.on("cuLinkCreate", create):
        _, state = driver.cuLinkCreate(6, list(options), list(options.values()))
    assert seen == [16, 90, [b"a", b"b"]] and log.startswith(b"oops")
    with pytest.raises(BufferError):  # the linker writes its log in later calls too
        log.clear()
    driver.cuLinkDestroy(state)
    log.pop()
    with pytest.raises(ValueError, match="SIZE_BYTES is 16, but CU_JIT_ERROR_LOG_BUFFER has only 15"):
        driver.cuLinkCreate(6, list(options), list(options.values()))
    with pytest.raises(TypeError, match="read-only"):
        driver.cuModuleLoadDataEx(b"", 1, [option.CU_JIT_INFO_LOG_BUFFER], [b"log"])
    with pytest.raises(ValueError, match="'optionValues': its length is 1"):
        driver.cuModuleLoadDataEx(b"", 2, [0, 1], [32])


def test_jit_option_values_that_the_driver_writes_back(driver, fake):
    words = (ctypes.c_void_p * 1)()
    with fake.on("cuModuleLoadDataEx", lambda *values: values[-1].write(struct.pack("f", 2.5))):
        driver.cuModuleLoadDataEx(b"image", 1, [driver.CUjit_option.CU_JIT_WALL_TIME], words)
    assert struct.unpack_from("f", words) == (2.5,)

import copy
import ctypes
import functools
import gc
import pickle
import struct
import weakref

import numpy as np
import pytest
from cudagen.model import Array, Enum, Pointer, Scalar, declaration
from support.fake_memory import format_of, leaves
from support.values import ADDRESS


def churn():
    """Take back and overwrite whatever memory has been freed."""
    gc.collect()
    return [bytearray(b"\xee" * size) for size in range(8, 600, 8) for _ in range(8)]


def samples(api, ctype):
    """A value with no zero byte, and its bytes; None for a pointer that takes a list."""
    resolved = api.resolve(ctype)
    if isinstance(resolved, Array):
        if declaration(resolved.of) in ("char", "unsigned char"):
            data = bytes(1 + index % 255 for index in range(resolved.length))
            return data, data
        element = samples(api, resolved.of)
        return element and ([element[0]] * resolved.length, element[1] * resolved.length)
    if isinstance(ctype, Pointer) and "void" not in declaration(ctype):
        return None
    code = format_of(api, ctype)
    value = -1.25 if code in "fd" else int.from_bytes(b"\x91" * struct.calcsize(code), "little", signed=code.islower())
    return value, struct.pack(code, value)


def test_every_field_of_every_struct_round_trips_at_its_offset(driver, fake):
    """The offsets are the compiler's, and are compared with libclang's in tests/parse."""
    api, tried = fake.api, 0
    for record in (r for r in api.records if r.fields and api.public_name(r)):
        cls = getattr(driver, api.public_name(record))
        assert bytes(cls()) == bytes(record.size) and cls().getPtr() % record.alignment == 0
        for (*parents, name), field in leaves(api, record):
            if field.bit_width or not (sample := samples(api, field.type)):
                continue
            (value, data), made = sample, cls()
            owner = functools.reduce(getattr, parents, made)
            setattr(owner, name, value)
            assert bytes(made) == (bytes(field.offset) + data).ljust(record.size, b"\0"), (record.name, name)
            read = getattr(owner, name)
            if isinstance(read, list):
                assert [each if isinstance(each, float) else int(each) for each in read] == value
            else:
                assert (read if isinstance(value, bytes | float) else int(read)) == value, (record.name, name)
            if isinstance(definition := api.definition(field.type), Enum):
                assert type(read) is getattr(driver, api.public_name(definition))
            elif isinstance(definition, Scalar) and definition.kind != "float":
                with pytest.raises(OverflowError):
                    setattr(owner, name, 2 ** (8 * definition.size))
            tried += 1
    assert tried > 600


def test_a_tensor_map_is_aligned_wherever_it_is_made(driver):
    assert all(driver.CUtensorMap().getPtr() % 128 == 0 for _ in range(50))


def test_every_typedef_name_is_exported(driver):
    assert driver.CUDA_MEMCPY2D is driver.CUDA_MEMCPY2D_v2 is driver.CUDA_MEMCPY2D_st


def test_constructors_and_protocols(driver):
    location = driver.CUmemLocation(type=1, id=3)
    assert bytes(location) == bytes(memoryview(location)) == struct.pack("ii", 1, 3)
    copies = (
        copy.copy(location),
        copy.deepcopy(location),
        pickle.loads(pickle.dumps(location)),
        driver.CUmemLocation.from_bytes(bytes(location)),
    )
    assert all(each == location and each.getPtr() != location.getPtr() for each in copies)
    assert location != driver.CUmemLocation() and location != bytes(location)
    assert "id=3" in repr(location)
    driver.CUmemLocation(_ptr=location.getPtr()).id = 4
    assert location.id == 4
    with pytest.raises(TypeError, match="Did you mean 'id'"):
        driver.CUmemLocation(idd=1)
    with pytest.raises(AttributeError):
        location.idd = 1
    with pytest.raises(TypeError, match="keywords only"):
        driver.CUmemLocation(1)
    with pytest.raises(ValueError, match="has 8 bytes"):
        driver.CUmemLocation.from_bytes(b"short")
    with pytest.raises(TypeError, match="pointers"):
        pickle.dumps(driver.CUlaunchConfig())


def test_ipc_handles_are_their_reserved_bytes(driver):
    data = bytes(range(64))
    assert pickle.loads(pickle.dumps(driver.CUipcMemHandle(reserved=data))).reserved == data
    for wrong in (data + b"x", b"short"):
        with pytest.raises(ValueError, match=f"64 bytes, not (for )?{len(wrong)}"):
            driver.CUipcMemHandle(reserved=wrong)


def test_writes_go_through(driver):
    config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()])
    config.attrs[0].value.clusterDim.x = 2
    assert config.attrs[0].value.clusterDim.x == 2
    texture = driver.CUDA_TEXTURE_DESC()
    texture.borderColor[0] = 1.0
    texture.addressMode[1:] = [1, 2]
    assert (texture.borderColor, texture.addressMode) == ([1.0, 0, 0, 0], [0, 1, 2])
    for change in (lambda: config.attrs.append(config.attrs[0]), config.attrs.clear, texture.borderColor.sort):
        with pytest.raises(TypeError, match="assign a new list"):
            change()
    with pytest.raises(ValueError, match="4 elements"):
        texture.borderColor = [1.0]


def test_lists_can_be_replaced(driver):
    config = driver.CUlaunchConfig()
    with pytest.raises(TypeError):
        config.attrs = [1]
    config.attrs = [driver.CUlaunchAttribute(id=4)]
    first = config.attrs[0]
    config.attrs = []
    del config
    churn()
    assert first.id == 4


def test_every_view_keeps_its_owner(driver, fake):
    views = []
    for record in (r for r in fake.api.records if r.fields and fake.api.public_name(r)):
        for field in fake.api.members(record):
            if hasattr(fake.api.definition(field.type), "fields"):
                views.append(getattr(getattr(driver, fake.api.public_name(record))(), field.name))
    churn()
    assert len(views) > 50 and not any(any(bytes(view)) for view in views)


@pytest.mark.parametrize("part", [lambda made: made, lambda made: made.tileExtent, memoryview])
def test_a_result_stays_as_it_is_while_any_part_of_it_is_held(part, driver, fake):
    widths = iter(range(1, 100))

    def fill(properties, array):
        properties[0].tileExtent.width = next(widths)

    def result():
        return driver.cuArrayGetSparseProperties(ADDRESS)[1]

    with fake.on("cuArrayGetSparseProperties", fill):
        held = [part(result()) for _ in range(5)]
    assert [bytes(each)[0] for each in held] == [1, 2, 3, 4, 5]


def test_a_result_has_nothing_of_an_earlier_one(driver):
    for _ in range(5):
        made = driver.cuArrayGetDescriptor(ADDRESS)[1]
        assert not any(bytes(made))
        made.Width = 7
        del made


def test_a_result_that_was_given_a_buffer_lets_go_of_it(driver):
    buffer = bytearray(8)
    driver.cuGraphMemcpyNodeGetParams(ADDRESS)[1].srcHost = buffer
    buffer.clear()  # it cannot be resized while it is held
    assert not buffer


def test_a_handle_read_from_a_field_is_a_value(driver):
    config = driver.CUlaunchConfig(hStream=5)
    stream, config.hStream = config.hStream, 6
    del config
    churn()
    assert int(stream) == 5


def test_every_void_pointer_field_keeps_its_buffer(driver, fake):
    api, tried = fake.api, 0
    for record in (r for r in api.records if r.fields and api.public_name(r)):
        for (*parents, name), field in leaves(api, record):
            if isinstance(field.type, Pointer) and "void" in declaration(field.type):
                made, buffer = getattr(driver, api.public_name(record))(), np.zeros(64, np.uint64)
                setattr(functools.reduce(getattr, parents, made), name, buffer)
                is_alive, copied = weakref.ref(buffer), copy.copy(made)
                del buffer, made
                assert is_alive() is not None, (record.name, name)
                del copied
                assert is_alive() is None, (record.name, name)
                tried += 1
    assert tried > 40


def test_kernel_arguments_survive_being_copied_into_other_structs(driver, fake):
    kernel = driver.CUDA_KERNEL_NODE_PARAMS_v3(kernelParams=((driver.CUdeviceptr(17),), (None,)))
    node = driver.CUgraphNodeParams()
    node.kernel = kernel
    launches = [driver.CUDA_LAUNCH_PARAMS(kernelParams=[ctypes.c_uint64(18)])]
    del kernel
    churn()
    seen = []
    with fake.on("cuGraphAddNode", lambda *a: seen.append(a[5][0].kernel.kernelParams[0].cast("CUdeviceptr")[0])):
        driver.cuGraphAddNode(1, None, None, 0, node)
    with fake.on(
        "cuLaunchCooperativeKernelMultiDevice",
        lambda array, *_: seen.append(array[0].kernelParams[0].cast("CUdeviceptr")[0]),
    ):
        driver.cuLaunchCooperativeKernelMultiDevice(launches, 1, 0)
    assert seen == [17, 18]


def test_a_cycle_through_a_pointer_field_is_collected(driver):
    class Buffer(bytearray):
        pass

    buffer = Buffer(8)
    buffer.owner = driver.CUDA_MEMCPY2D(srcHost=buffer)
    is_alive = weakref.ref(buffer)
    del buffer
    gc.collect()
    assert is_alive() is None


def test_a_struct_cannot_lose_its_list_while_the_library_reads_it(driver, fake):
    config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()])
    for change in (("attrs", []), ("numAttrs", 9)):
        with (
            pytest.raises(BufferError),
            fake.on("cuLaunchKernelEx", lambda *_, change=change: setattr(config, *change)),
        ):
            driver.cuLaunchKernelEx(config, 0, None, 0)
    config.attrs = []


def test_a_list_that_the_library_owns_is_copied(driver, fake):
    theirs = (ctypes.c_void_p * 2)(0x11, 0x22)

    def add(out, graph, dependencies, data, count, node):
        node[0].conditional.phGraph_out = ctypes.addressof(theirs)

    node = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    for size in (1, 2):  # the struct is used again, with the list of its first use in it
        node.conditional.size = size
        assert node.conditional.phGraph_out == [driver.CUgraph(0x11 if size == 2 else 0)]
        with fake.on("cuGraphAddNode", add):
            driver.cuGraphAddNode(1, None, None, 0, node)
    theirs[0] = 0
    assert node.conditional.phGraph_out == [driver.CUgraph(0x11), driver.CUgraph(0x22)]


def test_the_bytes_of_a_preferred_cluster_dimension(driver, fake):
    attribute = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION)
    (
        attribute.value.preferredClusterDim.x,
        attribute.value.preferredClusterDim.y,
        attribute.value.preferredClusterDim.z,
    ) = 4, 2, 1
    seen = []
    with fake.on("cuLaunchKernelEx", lambda config, *_: seen.append(config[0].attrs.read(72 * config[0].numAttrs))):
        driver.cuLaunchKernelEx(driver.CUlaunchConfig(attrs=[attribute]), 0, None, 0)
    assert seen == [struct.pack("<I4xIII52x", 11, 4, 2, 1)]

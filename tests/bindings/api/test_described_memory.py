"""Tensor maps and textures check their arrays, keep them, and pass them on to a launch."""

import copy
import ctypes
import weakref

import ml_dtypes
import numpy as np
import pytest
from conftest import IS_NESTED
from support.arrays import SIZE, Library, Tensor, tensor_map
from support.builds import imported
from support.fake import load_fake
from support.streams import PRIMARY, goes_unaided, is_gone
from support.values import ADDRESS, CPU, Dlpack

HOME, OTHER = ADDRESS + 0x100, ADDRESS + 0x200
UINT8, UINT16, FLOAT16, FLOAT32 = 0, 1, 6, 7


def test_a_tensor_map_is_held_against_its_array(driver, gpu):
    def encode(array, rows=64, data_type=FLOAT32, width=32, pitch=128):
        return tensor_map(driver, Dlpack(array), rows, data_type, width, pitch)

    gpu.pinned, matrix = False, np.zeros((64, 32), "f4")
    encode(matrix), encode(matrix[:, :8], width=8), encode(matrix[::2], rows=32, pitch=256)
    encode(matrix, data_type=UINT16, width=64)  # an unsigned type moves any bits
    tensor_map(driver, ADDRESS, rows=1 << 30)
    for array, changes, error, message in [
        (matrix, {"rows": 128}, ValueError, "'globalAddress': it has 8192 bytes, but needs 16384 for globalDim"),
        (matrix, {"width": 33}, ValueError, "needs 8196"),
        (matrix, {"rows": 1 << 63}, ValueError, "overflows"),
        (matrix[:, :8], {"width": 9, "rows": 2}, ValueError, "outside"),
        (matrix, {"data_type": FLOAT16}, TypeError, "must hold float16 .*, and this Dlpack holds float32"),
    ]:
        with pytest.raises(error, match=message):
            encode(array, **changes)
    for on_the_host in (Dlpack(matrix, CPU), np.zeros((64, 32), ml_dtypes.bfloat16)):
        with pytest.raises(TypeError, match="host memory"):
            tensor_map(driver, on_the_host)


def test_a_new_address_must_have_the_shape_that_the_map_was_made_for(driver, gpu):
    first, second = Dlpack(np.zeros((4, 4), "f4")), Dlpack(np.zeros((4, 4), "f4"))
    made, references = tensor_map(driver, first, 4, FLOAT32, 4, 16), [weakref.ref(first), weakref.ref(second)]
    earlier = copy.copy(made)
    with pytest.raises(ValueError, match="has 48 bytes, but needs 64"):
        driver.cuTensorMapReplaceAddress(made, Dlpack(np.zeros((3, 4), "f4")))
    with pytest.raises(TypeError, match="must hold float32"):
        driver.cuTensorMapReplaceAddress(made, Dlpack(np.zeros((4, 4), "i4")))
    driver.cuTensorMapReplaceAddress(made, second)
    del first, second
    assert [is_gone(each) for each in references] == [False, False]
    del earlier
    assert [is_gone(each) for each in references] == [True, False]
    driver.cuTensorMapReplaceAddress(made, ADDRESS)
    assert is_gone(*references)


def texture(driver, array, size=SIZE):
    resource = driver.CUDA_RESOURCE_DESC(resType=driver.CUresourcetype.CU_RESOURCE_TYPE_LINEAR)
    resource.res.linear.devPtr, resource.res.linear.sizeInBytes = array, size
    return driver.cuTexObjectCreate(resource, driver.CUDA_TEXTURE_DESC(), None)[1]


def runtimes_texture(driver, array, size=SIZE):
    load_fake(library="runtime")
    runtime = imported("runtime")
    resource = runtime.cudaResourceDesc(resType=runtime.cudaResourceType.cudaResourceTypeLinear)
    resource.res.linear.devPtr, resource.res.linear.sizeInBytes = array, size
    return runtime.cudaCreateTextureObject(resource, runtime.cudaTextureDesc(), None)[1]


TEXTURES = [texture] if IS_NESTED else [texture, runtimes_texture]  # a nested run builds only the driver


@pytest.mark.parametrize("describe", [tensor_map, *TEXTURES])
@pytest.mark.parametrize("is_typed", [False, True])
def test_a_launch_follows_the_rule_for_what_is_described(describe, is_typed, driver, gpu):
    array = Library(gpu, Tensor, HOME).full(1)
    reference, description = weakref.ref(array.storage), describe(driver, array)
    del array
    assert not is_gone(reference) and not gpu.waits
    ctype = None if describe is tensor_map else ctypes.c_uint64
    driver.cuLaunchKernel(0, *[1] * 6, 0, OTHER, ([description], [ctype]) if is_typed else [description], None)
    if describe is not tensor_map:
        driver.cuTexObjectDestroy(description)
    del description
    assert gpu.waits == [(OTHER, HOME)] and not is_gone(reference)
    gpu.run()
    assert goes_unaided(reference)


@pytest.mark.parametrize("describe", TEXTURES)
def test_a_texture_must_fit_its_array(describe, driver, gpu):
    with pytest.raises(ValueError, match="has 16384 bytes, but needs 1048576"):
        describe(driver, Dlpack(np.zeros(1 << 14, "u1")), 1 << 20)


def test_a_pitched_texture_must_fit_its_array(driver, gpu):
    resource = driver.CUDA_RESOURCE_DESC(resType=driver.CUresourcetype.CU_RESOURCE_TYPE_PITCH2D)
    image = resource.res.pitch2D
    image.devPtr, image.format, image.numChannels = Dlpack(np.zeros((4, 8, 2), "f4")), 0x20, 2
    image.width, image.height, image.pitchInBytes = 8, 4, 64
    assert driver.cuTexObjectCreate(resource, driver.CUDA_TEXTURE_DESC(), None)[0] == 0
    image.numChannels = 4
    with pytest.raises(ValueError, match="has 256 bytes, but needs 320"):
        driver.cuTexObjectCreate(resource, driver.CUDA_TEXTURE_DESC(), None)


def test_textures_of_one_number_in_two_contexts(driver, fake, gpu):
    arrays = [Dlpack(np.zeros(SIZE, "u1")) for _ in range(2)]
    references = list(map(weakref.ref, arrays))
    with fake.on("cuTexObjectCreate", lambda made, *_: made.__setitem__(0, 1)):
        first = texture(driver, arrays.pop(0))
        gpu.contexts.append(PRIMARY + 0x100)
        second = texture(driver, arrays.pop(0))
    assert driver.cuTexObjectDestroy(second) == (0,) and [is_gone(each) for each in references] == [False, True]
    gpu.contexts.pop()
    assert driver.cuTexObjectDestroy(first) == (0,) and is_gone(*references)
    with pytest.raises(ValueError, match="has been destroyed"):
        driver.cuTexObjectDestroy(first)

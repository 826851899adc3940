"""A handle that a call has destroyed is refused, and no other is."""

import copy
import ctypes
import threading

import pytest
from support.toolkits import planned
from support.values import ADDRESS

DESTROYED = pytest.raises(ValueError, match="has been destroyed")
DESTROYERS = [each for each in planned("13.1").wrappers if each.ends and len(each.arguments) == 1]


@pytest.mark.parametrize("wrapper", DESTROYERS, ids=lambda each: each.name)
def test_destroying_twice(wrapper, driver, fake):
    cls, destroy = getattr(driver, wrapper.ends.type.name), getattr(driver, wrapper.name)
    handle = cls(ADDRESS)
    with fake.on(wrapper.name) as calls:
        assert destroy(handle) == (0,)
        with DESTROYED:
            destroy(handle)
        assert len(calls) == 1 and destroy(cls(ADDRESS)) == destroy(ADDRESS) == (0,)


def test_every_use_of_every_object_that_stood_for_it(driver):
    _, stream = driver.cuStreamCreate(0)
    address, others = int(stream), [driver.CUstream(int(stream)), copy.copy(stream), driver.CUstream(init_value=stream)]
    same_address = driver.CUevent(address)
    driver.cuStreamDestroy(address)
    uses = [
        driver.cuStreamSynchronize,
        lambda each: driver.cuLaunchKernel(0, *[1] * 6, 0, each, None, None),
        lambda each: driver.cuLaunchKernel(0, *[1] * 6, 0, None, [each], None),
        lambda each: driver.cuLaunchKernel(0, *[1] * 6, 0, None, ((each,), (ctypes.c_void_p,)), None),
        lambda each: driver.CUlaunchConfig(hStream=each),
        lambda each: setattr(driver.CUlaunchConfig(), "hStream", each),
    ]
    for use in uses:
        for each in (stream, *others):
            with DESTROYED:
                use(each)
        use(driver.CUstream(address))
    assert driver.cuStreamSynchronize(address) == (0,)
    assert int(stream) == address and stream in {others[0]} and driver.cuEventQuery(same_address) == (0,)


def test_in_a_struct_that_had_it_already_and_in_a_copy_made_afterwards(driver, fake):
    _, stream = driver.cuStreamCreate(0)
    config = driver.CUlaunchConfig(hStream=stream)
    earlier_copy = copy.copy(config)
    driver.cuStreamDestroy(int(stream))
    with fake.on("cuLaunchKernelEx") as calls:
        for each in (config, earlier_copy, copy.copy(config)):
            with DESTROYED:
                driver.cuLaunchKernelEx(each, 0, None, None)
        config.hStream = driver.CUstream(int(stream))
        assert driver.cuLaunchKernelEx(config, 0, None, None) == (0,) and len(calls) == 1
    for make_copy in (copy.copy, copy.deepcopy, driver.CUstream):
        with DESTROYED:
            driver.cuStreamQuery(make_copy(stream))


def test_get_ptr_revives_it_only_until_it_is_destroyed_again(driver):
    _, stream = driver.cuStreamCreate(0)
    driver.cuStreamDestroy(stream), stream.getPtr(), driver.cuStreamDestroy(stream)
    with DESTROYED:
        driver.cuStreamDestroy(stream)


def test_in_a_list(driver):
    node = driver.CUgraphNode(ADDRESS)
    driver.cuGraphDestroyNode(node)
    with DESTROYED:
        driver.cuGraphAddEmptyNode(ADDRESS, [node], 1)


def test_one_that_could_not_be_destroyed_is_still_usable(driver, fake):
    stream, legacy = driver.CUstream(ADDRESS), driver.CUstream(1)
    with fake.returning("cuStreamDestroy", 400):
        assert driver.cuStreamDestroy(stream) == (400,)
    driver.cuStreamDestroy(legacy)
    assert driver.cuStreamQuery(stream) == driver.cuStreamQuery(legacy) == (0,)


def test_an_object_that_c_code_fills_again_with_the_same_address(driver):
    for stream in (driver.CUstream(), driver.CUstream(ADDRESS)):
        for _ in range(3):
            ctypes.c_void_p.from_address(stream.getPtr()).value = ADDRESS
            assert driver.cuStreamQuery(stream) == driver.cuStreamDestroy(stream) == (0,)


def test_another_thread_during_the_call(driver, fake):
    stream, seen = driver.CUstream(ADDRESS), []

    def meanwhile():
        with DESTROYED:
            driver.cuStreamDestroy(stream)
        seen.append(driver.CUstream(ADDRESS))  # the library has given the address out again

    def destroy(_):
        thread = threading.Thread(target=meanwhile)
        thread.start(), thread.join()

    with fake.on("cuStreamDestroy", destroy):
        driver.cuStreamDestroy(stream)
    assert driver.cuStreamQuery(*seen) == (0,)


def test_among_many(driver):
    events = [driver.CUevent(ADDRESS + 0x200 * index) for index in range(30000)]
    del events[::3]
    for event in events[::2]:
        driver.cuEventDestroy(int(event))
    assert all(driver.cuEventQuery(event) == (0,) for event in events[1::2])
    for event in events[::2]:
        with DESTROYED:
            driver.cuEventQuery(event)

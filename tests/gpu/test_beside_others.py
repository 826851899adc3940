"""Programs that work on NVIDIA's package, or that crashed on a handle which had ended, on a real GPU."""

import ctypes
import re
from contextlib import suppress
from ctypes import c_int
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support.builds import built
from support.gpu import TOOLKIT, packages, read, start, zeroed
from support.isolation import isolated

pytestmark = pytest.mark.gpu
PTX = ".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry k({}) {{ ret; }}"
ALREADY_REGISTERED = 712


def under_nvidias_name():
    return [built(TOOLKIT, ("driver", "runtime"), "cuda.bindings")]


def capsule(name, *parameters):
    found = import_module("cuda.bindings.cyruntime").__pyx_capi__[name]
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(c_int, *parameters)(get(found, re.search('"(.*)"', repr(found))[1].encode()))


def in_python(runtime):
    functions = runtime.cudaHostRegister, runtime.cudaPeekAtLastError, runtime.cudaGetLastError
    return [lambda *arguments, each=each: each(*arguments)[0] for each in functions]


def fail_between_torch_kernels(*ways):
    """Each way has a cudaHostRegister, a cudaPeekAtLastError and a cudaGetLastError that return the status."""
    import torch

    tensor, host = torch.zeros(4, device="cuda"), np.zeros(4096, np.uint8)
    assert ways[0][0](host.ctypes.data, host.nbytes, 0) == 0
    for count, (register, peek, clear) in enumerate(ways, 1):
        assert register(host.ctypes.data, host.nbytes, 0) == ALREADY_REGISTERED
        assert tensor.add_(1).tolist() == [count] * 4
        assert (peek(), peek(), clear(), clear()) == (ALREADY_REGISTERED,) * 3 + (0,)


@isolated(packages)
def test_torch_goes_on_after_a_failure_that_was_handled():
    import torch  # noqa: F401  # first, so that its copy of the runtime is the one that we find
    from cudabind import runtime
    from raising import runtime as rt

    def caught(function):
        def call(*arguments):
            try:
                function(*arguments)
            except rt.CUDAError as error:
                return error.status
            return 0

        return call

    raising = [*map(caught, (rt.cudaHostRegister, rt.cudaPeekAtLastError, rt.cudaGetLastError))]
    fail_between_torch_kernels(in_python(runtime), raising)


@isolated(under_nvidias_name)
def test_torch_goes_on_under_nvidias_name_and_through_the_capsules():
    from cuda.bindings import runtime

    python = in_python(runtime)
    c = [
        capsule("cudaHostRegister", ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint),
        capsule("cudaPeekAtLastError"),
        capsule("cudaGetLastError"),
    ]
    fail_between_torch_kernels(python, c, [c[0], *python[1:]], [python[0], *c[1:]])
    (own,) = Path(runtime.__file__).parent.glob("_linked_runtime.*so")
    assert str(own.resolve()) in Path("/proc/self/maps").read_text()
    assert runtime.cudaRuntimeGetVersion() == (0, runtime.CUDART_VERSION)


@isolated(packages)
def test_a_destroyed_stream_is_refused_and_a_new_one_at_its_address_is_not():
    from raising import runtime as rt

    cu, theirs = start(), ctypes.CDLL("libcuda.so.1")

    def made_elsewhere():
        address = ctypes.c_void_p()
        assert theirs.cuStreamCreate(ctypes.byref(address), 0) == 0
        return cu.CUstream(address.value)

    pointer, destroyed = zeroed(cu), []
    for make in (lambda: cu.cuStreamCreate(0), rt.cudaStreamCreate, made_elsewhere):
        reused = 0
        for value, destroy in enumerate((cu.cuStreamDestroy, rt.cudaStreamDestroy) * 10):
            stream = make()
            reused += int(stream) in map(int, destroyed)
            cu.cuMemsetD32Async(pointer, value, 4, stream), cu.cuStreamSynchronize(stream)
            assert read(cu, pointer) == [value] * 4
            for old in destroyed:  # even though its address may be a live stream's again
                with pytest.raises(ValueError, match="has been destroyed"):
                    cu.cuStreamSynchronize(old)
            destroy(stream), destroyed.append(stream)
            for again in (cu.cuStreamDestroy, rt.cudaStreamDestroy):
                with pytest.raises(ValueError, match="has been destroyed"):
                    again(stream)
        assert reused


@pytest.mark.parametrize("way", ["module", "library", "another package unloads"])
@isolated(packages)
def test_a_kernel_of_the_same_name_with_one_more_parameter(way):
    cu, theirs, addresses = start(), ctypes.CDLL("libcuda.so.1"), []

    def launch(function, count):
        cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, [c_int()] * count, None)

    for count in range(1, 500):
        if count > 20 and len(set(addresses)) < len(addresses):  # it is up to malloc when an address comes back
            break
        ptx = PTX.format(", ".join(f".param .u32 p{index}" for index in range(count))).encode()
        if way == "library":
            owner = cu.cuLibraryLoadData(ptx, None, None, 0, None, None, 0)
            function = cu.cuLibraryGetKernel(owner, "k")
        else:
            owner = cu.cuModuleLoadData(ptx)
            function = cu.cuModuleGetFunction(owner, "k")
        for each in (function, int(function)):
            with pytest.raises(TypeError, match=f"the kernel k has {count} parameters?, but got {count - 1}"):
                launch(each, count - 1)
            launch(each, count)
        cu.cuCtxSynchronize(), addresses.append(int(function))
        if way == "another package unloads":
            assert theirs.cuModuleUnload(ctypes.c_void_p(int(owner))) == 0
        else:
            (cu.cuLibraryUnload if way == "library" else cu.cuModuleUnload)(owner)
    assert len(set(addresses)) < len(addresses)


@isolated(packages)
def test_memory_is_mapped_at_a_whole_float():
    cu = start()
    location = cu.CUmemLocation(type=cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, id=0)
    properties = cu.CUmemAllocationProp(type=cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED, location=location)
    size = cu.cuMemGetAllocationGranularity(properties, 0)
    memory, base = cu.cuMemCreate(size, properties, 0), cu.cuMemAddressReserve(2 * size, 0, 0, 0)
    with pytest.raises(TypeError):
        cu.cuMemMap(int(base) + 0.5, size, 0, memory, 0)
    cu.cuMemMap(base, size, 0, memory, 0), cu.cuMemMap(int(base) + 1.0 * size, 1.0 * size, 0, memory, 0)
    access = cu.CUmemAccessDesc(location=location, flags=cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    cu.cuMemSetAccess(base, 2 * size, [access], 1)
    cu.cuMemsetD32(base, 9, 4)
    assert read(cu, int(base) + size) == [9] * 4
    cu.cuMemUnmap(int(base) + 1.0 * size, size)


@isolated(packages)
def test_a_short_nonce_reaches_the_driver():
    from cudabind import nvml

    nvml.init_v2()
    with suppress(nvml.NvmlError):  # only a GPU in confidential mode has a report
        report = nvml.device_get_conf_compute_gpu_attestation_report(nvml.device_get_handle_by_index_v2(0), b"eight...")
        assert bytes(report.nonce) == b"eight..." + bytes(24)

"""What went wrong between `cuda.bindings` and the packages that are built on it."""

import numpy as np
import pytest

RANKS = """
extern "C" __global__ void ranks(int *out) {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    out[blockIdx.x] = rank;
}
"""
EMPTY_IR = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""


@pytest.fixture
def device():
    from cuda.core import Device

    device = Device()
    device.set_current()
    return device


@pytest.mark.parametrize(
    "preference", [{}, {"prefer_equal": True}, {"prefer_cache": True}, {"prefer_shared": True}], ids=str
)
def test_numba_sets_each_cache_preference(preference):
    from numba import cuda

    @cuda.jit("void(int32[::1])")
    def count(out):
        out[cuda.grid(1)] = cuda.grid(1)

    (kernel,) = count.overloads.values()
    kernel._codelibrary.get_cufunc().cache_config(**preference)
    out = cuda.device_array(4, np.int32)
    count[1, 4](out)
    assert out.copy_to_host().tolist() == [0, 1, 2, 3]


def test_cuda_core_launches_with_a_cluster_dimension(device):
    from cuda.core import LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

    kernel = Program(RANKS, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("ranks")
    memory, stream = LegacyPinnedMemoryResource().allocate(6 * 4), device.create_stream()
    launch(stream, LaunchConfig(grid=2, cluster=3, block=1), kernel, memory)
    stream.sync()
    assert np.from_dlpack(memory).view(np.int32).tolist() == [0, 1, 2, 0, 1, 2]


@pytest.mark.filterwarnings("ignore")
def test_cuda_core_given_an_option_that_nvvm_lacks(device, record_property):
    """Whatever it does is recorded, and must be the same on both sides."""
    from cuda.bindings.utils import check_nvvm_compiler_options
    from cuda.core import Program, ProgramOptions

    outcomes = [check_nvvm_compiler_options(["-arch=compute_90"]), check_nvvm_compiler_options(["-no-such-option"])]
    assert outcomes == [True, False]
    for options in ({}, {"numba_debug": True}, {"lineinfo": True}, {"max_register_count": 32}, {"arch": "sm_1"}):
        try:
            program = Program(EMPTY_IR, "nvvm", ProgramOptions(**{"arch": f"sm_{device.arch}"} | options))
            outcomes.append(b".target" in bytes(program.compile("ptx").code))
        except Exception as error:
            outcomes.append((type(error).__name__, int(getattr(error, "status", 0))))
    assert outcomes[2] is True and isinstance(outcomes[-1], tuple)
    record_property("outcome", repr(outcomes))


def test_cuda_core_describes_the_gpu(record_property):
    from cuda.core import system

    def ask(device, name):
        try:
            value = getattr(device, name)
        except system.NvmlError as error:
            return type(error).__name__
        return value if isinstance(value, int | str | tuple | list) else type(value).__name__

    device = system.Device(index=0)
    lasting = "name uuid arch brand cuda_compute_capability pci_bus_id index minor_number addressing_mode".split()  # noqa: SIM905
    answers = {name: ask(device, name) for name in lasting if hasattr(type(device), name)}
    values = device.get_field_values([system.typing.FieldId.DEV_POWER_MAX_LIMIT])
    answers |= {"total": device.memory_info.total, "bus": device.pci_info.bus_id, "limit": values[0].value}
    assert answers["total"] > 1 << 30 and answers["name"]
    record_property("outcome", repr(answers))

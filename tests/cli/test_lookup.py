import pytest
from support.builds import cudagen
from support.toolkits import model


def lookup(*arguments):
    return cudagen("lookup", *arguments, "--cuda-version", "13.1")


def test_a_member_from_a_part_of_its_name():
    lines = lookup("warp_size").stdout.splitlines()
    doc = next(m.doc for enum in model("13.1").enums for m in enum.members if m.name == "CU_DEVICE_ATTRIBUTE_WARP_SIZE")
    assert lines[:3] == [
        "CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10",
        f"    {doc}",
        "    Taken by: cuDeviceGetAttribute",
    ]


def test_a_function_in_c_and_in_python():
    output = lookup("CUMEMALLOC").stdout
    assert output.startswith("CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)")
    assert "Python: driver.cuMemAlloc(bytesize: int) -> tuple[CUresult, CUdeviceptr]" in output


def test_every_library_is_searched_by_a_status_or_by_words():
    assert [line for line in lookup("719").stdout.splitlines() if line[:1].isalpha()] == [
        "CUresult.CUDA_ERROR_LAUNCH_FAILED = 719  (driver)",
        "cudaError_t.cudaErrorLaunchFailure = 719  (runtime)",
    ]
    output = lookup("max shared memory").stdout
    assert "MAX_SHARED_MEMORY_PER_BLOCK = 8  (driver)" in output and "MaxSharedMemoryPerBlock = 8  (runtime)" in output
    assert lookup("memory", "max", "shared").stdout.count("\n") == output.count("\n")
    assert "nvml.device_get_name(" in lookup("device_get_name").stdout
    assert "(driver)" not in lookup("719", "--library", "runtime").stdout


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("clockRate", "Removed in 13.0. Use cudaDeviceGetAttribute with cudaDevAttrClockRate."),
        ("cuCtxCreate_v3", "Removed in 13.0. Use cuCtxCreate."),
        ("cudaSetDoubleForHost", "Removed in 13.0. Nothing is known to replace it."),
    ],
)
def test_a_name_that_was_removed(name, told):
    result = lookup(name)
    assert (
        result.returncode == 0
        and name in result.stdout.splitlines()[0]
        and result.stdout.splitlines()[1].strip() == told
    )


def test_no_match():
    result = lookup("cuMemAlocHost")
    assert result.returncode == 2 and "Did you mean cuMemAllocHost" in result.stderr


def test_history(index, tmp_path):
    for version, members in (("1.0.0", "RED"), ("1.1.0", "RED, BLUE"), ("1.2.0", "RED, BLUE = 7"), ("1.10.0", "RED")):
        index.add(version, members)
    output = cudagen("lookup", "blue", "--history", cache_dir=tmp_path / "cache", env=index.env).stdout
    assert output.splitlines()[1:] == ["    1.1: appeared: = 1", "    1.2: changed: = 7", "    1.10: removed"]


@pytest.mark.exhaustive
def test_history_of_the_real_releases():
    assert "12.8: appeared" in cudagen("lookup", "CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION", "--history").stdout

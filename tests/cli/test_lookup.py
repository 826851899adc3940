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

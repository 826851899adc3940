"""Each line that ends in a comment must be found, with that text in its message, and no other line."""

import pytest
from cudagen.analysis import check
from cudagen.analysis.compared import Compared
from cudagen.selection import libraries_named
from support.toolkits import CACHE

BREAKS = """
from cuda.bindings import driver, nvml, nvrtc, runtime
from cuda import cudart  # removed in 13.0. Use cuda.bindings.runtime.
import cuda.bindings.drivr  # Did you mean driver?
from cuda.binding import driver as typo  # Did you mean cuda.bindings?
from cuda import __version__  # in CUDA 13.1. Use cuda.bindings.__version__.
from cuda.bindings import cudla, utils

driver.cuCtxCreate(0, dev)  # changed in 13.0, from cuCtxCreate(flags, dev). Write cuCtxCreate(ctxCreateParams, flags, dev).
driver.cuCtxCreate(None, 0, dev)  # in CUDA 12.9. This form was added in 13.0.
driver.cuCtxCreate(*arguments), driver.cuCtxCreate(**more)
driver.cuMemAlloc(size=1)  # has no argument size
driver.cuMemAlloc(1, bytesize=1)  # the argument bytesize twice
driver.cuDeviceGetName(length=1, dev=0), driver.cuGraphGetNodes(graph)
driver.cuMemAdvise(ptr, 16, advice, 0)  # location is given as int, but must be a struct in CUDA 13.1. It changed in 13.0.
driver.cuMemAdvise(ptr, 16, advice, driver.cuDeviceGet(0)[1])  # given as CUdevice
driver.cuMemAdvise(ptr, 16, advice, unknown), driver.cuMemcpy2D(None)
driver.cuFuncSetCacheConfig(f, driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS)  # Pass a member of CUfunc_cache.
runtime.cudaDeviceGetAttribute(driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)
status, a, b, n = driver.cuGraphGetEdges(graph)  # Unpack (status, from_, to, edgeData, numEdges).
status, *rest, n = driver.cuGraphGetEdges(graph)
(status,) = nvrtc.nvrtcGetPTX(program, buffer)
driver.cuInit(0)[1]  # has no result at index 1
runtime.cudaGetDeviceProperties(0)[1].clockRate  # removed in 13.0. Use cudaDeviceGetAttribute with cudaDevAttrClockRate.
_, properties = runtime.cudaGetDeviceProperties(0)
properties.computeMode  # has no field computeMode
properties.warpSize, properties.getPtr(), helper(properties).anything
driver.CUlaunchAttribute().value.clusterDim.w = 1  # has no field w
driver.CUlaunchConfig(gridDim=1)  # has no field gridDim
driver.CUresult["CUDA_SUCESS"]  # Did you mean CUDA_SUCCESS?
runtime.cudaThreadSynchronize()  # Use cudaDeviceSynchronize().
nvml.device_get_memory_info_v2(gpu).usd  # has no field usd
major, minor = nvml.device_get_cuda_compute_capability(gpu)
status, count = nvml.device_get_count_v2()  # is unpacked, but gives only deviceCount
status, name = nvml.device_get_name(gpu)  # It returns no status and no tuple.
(status,) = nvml.init_v2()  # gives None
nvml.device_get_memory_info_v2(gpu)[1]  # is indexed
nvml.device_get_name(gpu)[0]
slow, fast = nvml.device_get_supported_memory_clocks(gpu)
for properties in others:
    properties.clockRate

def annotated(p: runtime.cudaDeviceProp, q):
    q.clockRate
    return p.deviceOverlap  # Use cudaDeviceProp.asyncEngineCount.

def returns() -> runtime.cudaLaunchParams:  # the runtime module has no cudaLaunchParams
    pass

driver.cuMemAdvise(ptr, 16, advice, driver.CUmemLocation())  # is given a CUmemLocation, but takes no struct in CUDA 12.9
runtime.cudaMemAdvise(ptr, 16, advice, runtime.cudaMemLocation())  # takes no struct in CUDA 12.9

@typing.overload
def ok(result: tuple[int]) -> None: ...
@overload
def ok(result: tuple[int, int]) -> int: ...
def ok(result):
    return result[1:]

def edges():
    a, b, n = ok(driver.cuGraphGetEdges(graph, 8))  # gives 4 results in CUDA 13.1
"""
GUARDS = """
import sys, contextlib, torch
from cuda.bindings import driver
from helper import is_new

def not_guards(row_major, version, properties):
    if not row_major:
        raise ValueError
    driver.cuCtxCreate_v3  # removed
    if sys.version_info >= (3, 12) or properties.major > 8 or hasattr(properties, "name"):
        driver.cuCtxCreate_v3  # removed
    try:
        driver.cuCtxCreate_v3  # removed
    except KeyError:
        pass
    try:
        driver.cuCtxCreate(0, 0)  # gets 2 arguments
    except AttributeError:
        pass
    try:
        driver.cuCtxCreate_v3  # removed
    except Exception:
        raise

try:
    def later():
        driver.cuCtxCreate_v3  # removed
except Exception:
    pass

def handlers():
    try:
        driver.cuCtxCreate(0, 0), driver.cuCtxCreate_v3
    except Exception:
        pass
    with contextlib.suppress(AttributeError):
        driver.cuCtxCreate_v3
    try:
        from cuda.bindings import runtime
    except ImportError:
        from cuda import cudart

def too_old():
    _, number = driver.cuDriverGetVersion()
    if number < 13000:
        return True
    return False

def _private():
    driver.cuCtxCreate_v3

def versions(version):
    if driver.CUDA_VERSION >= 13000:
        driver.cuCtxCreate(None, 0, 0)
    else:
        driver.cuCtxCreate(0, 0), _private()
    torch.version.cuda.startswith("12") and driver.cuCtxCreate_v3
    driver.cuCtxCreate_v3 if version < (13, 0) else None
    if hasattr(driver, "cuCtxCreate_v3") and unknown:
        driver.cuCtxCreate_v3
    if not is_new():
        driver.cuCtxCreate_v3
    if too_old():
        return
    driver.cuCtxGetDevice_v2  # It was added in 13.0
    driver.CUfunction_attribute.CU_FUNC_CACHE_PREFER_L1  # it belongs to CUfunc_cache
"""
NEVER_RUN = """
from typing import TYPE_CHECKING, Optional
try:
    from cuda.bindings import driver as cuda, runtime
except AttributeError:
    from cuda import cuda
if TYPE_CHECKING:
    from cuda import cudart

def quoted(a: "runtime.cudaLaunchParams", b: Optional["runtime.cudaLaunchParams"], prop: "runtime.cudaDeviceProp"):
    local: runtime.cudaLaunchParams = a
    prop.clockRate  # has no field clockRate
    class Inner:
        field: runtime.cudaLaunchParams  # has no cudaLaunchParams
"""
POSTPONED = """
from __future__ import annotations
from cuda.bindings import runtime
variable: runtime.cudaLaunchParams

def f(a: runtime.cudaLaunchParams, prop: runtime.cudaDeviceProp) -> list[runtime.cudaLaunchParams]:
    prop.clockRate  # has no field clockRate
"""


@pytest.mark.parametrize(
    "source", [BREAKS, GUARDS, NEVER_RUN, POSTPONED], ids=["breaks", "guards", "never run", "postponed"]
)
def test_just_the_marked_lines(source, tmp_path):
    (tmp_path / "a.py").write_text(source)
    (tmp_path / "helper.py").write_text("import torch\ndef is_new():\n    return torch.version.cuda >= '13'")
    files = sorted(tmp_path.glob("*.py"))
    findings = check.Checker(files, Compared(["12.9", "13.1"], CACHE), libraries_named(["all"]), {}).run().findings
    expected = {
        number: line.partition("  # ")[2] for number, line in enumerate(source.split("\n"), 1) if "  # " in line
    }
    assert [finding.location.line for finding in findings] == list(expected)
    assert [each.message for each in findings if expected[each.location.line] not in each.message] == []

import os
import re
import subprocess
import sys

import pytest
from support.builds import RETURN_A_STATUS, built, built_to_raise
from support.toolkits import ROOT, libraries_of

PROGRAM = """
import ctypes
import numpy as np
from cudabind import driver, nvjitlink, nvrtc, runtime, stream_of, trace

status, pointer = driver.cuMemAlloc(64)
driver.cuMemFree(pointer)
driver.cuMemcpyHtoD(pointer, np.zeros(8), 64)
_, stream = runtime.cudaStreamCreate()
driver.cuStreamQuery(stream)
driver.cuFuncSetCacheConfig(0, driver.CUfunc_cache.CU_FUNC_CACHE_PREFER_SHARED)
driver.cuFuncSetCacheConfig(0, 1)
driver.cuLaunchKernel(driver.CUkernel(), 10 / 3, 1, 1, 1, 1, 1, 0, stream, [pointer, ctypes.c_int(1), np.float32(1)], None)
driver.cuLaunchHostFunc(stream, lambda data: None, {})
driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()]).attrs[0].value.clusterDim.x = 2
ptx: bytes = nvrtc.nvrtcGetPTX(0)[1]
handle: int = nvjitlink.create(1, ["-arch=sm_90"])
with trace() as calls:
    size: int | None = calls.leaks[0].size
    calls[0].functon  # wrong

class OnDevice:
    __cuda_array_interface__: dict[str, object]

home: driver.CUstream = stream_of(OnDevice())
stream_of(4)  # wrong
driver.CUfunction_attribute.CU_FUNC_CACHE_PREFER_SHARED  # wrong
driver.cuFuncSetCacheConfig(0, driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS)  # wrong
driver.cuStreamQuery(driver.CUevent())  # wrong
driver.cuMemFree(stream)  # wrong
driver.cuMemAlloc(1.5)  # wrong
driver.cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, [1.5], None)  # wrong
driver.CUlaunchConfig(gridDim=1)  # wrong
driver.CUmemLocation().type = driver.CUfunc_cache.CU_FUNC_CACHE_PREFER_L1  # wrong
_, _, too_many = driver.cuMemAlloc(1)  # wrong
"""


def run(module, *arguments, folder, cwd):
    environment = os.environ | {"MYPYPATH": str(folder), "PYTHONPATH": str(folder)}
    return subprocess.run(
        [sys.executable, "-m", module, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )


def test_mypy_passes_the_examples_and_flags_just_the_wrong_lines(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = run("mypy", "--strict", "program.py", *(ROOT / "examples").glob("*.py"), folder=built(), cwd=tmp_path)
    wrong = {f"program.py:{number}" for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"(?m)^(.*?:\d+): error", result.stdout)) == wrong, result.stdout + result.stderr


@pytest.mark.parametrize("package", ["cudabind", "raising"])
def test_the_stubs_match_the_compiled_modules(package, tmp_path):
    folder = built() if package == "cudabind" else built_to_raise()
    result = run(
        "mypy.stubtest",
        "--concise",
        *(f"{package}.{name}" for name in (libraries_of("13.1") if package == "cudabind" else RETURN_A_STATUS)),
        folder=folder,
        cwd=tmp_path,
    )
    assert result.returncode == 0, result.stdout[:4000] + result.stderr

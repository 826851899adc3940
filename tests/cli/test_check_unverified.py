"""A use of a changed name is proven right, a finding, guarded or unverified. A comment says which; none means right."""

import ast
import graphlib
import json
from pathlib import Path

import pytest
from cudagen.analysis import check
from cudagen.analysis.compared import Compared
from cudagen.selection import libraries_named
from support.builds import cudagen
from support.toolkits import CACHE

HEAD = """
from cuda.bindings import driver, nvml, runtime
def ok(result):
    return None if len(result) == 1 else result[1] if len(result) == 2 else result[1:]
"""
ARGUMENTS = """
runtime.cudaMemAdvise(p, n, advice, tensor.device.index)  # unverified
driver.cuMemAdvise(p, n, advice, driver.CUmemLocation())  # finding
driver.cuCtxCreate(*arguments)  # unverified
driver.cuCtxCreate(**keywords)  # unverified
functools.partial(driver.cuCtxCreate, 0)(dev)  # unverified
from cuda.bindings.driver import cuCtxCreate as create  # unverified
from cuda.bindings.driver import cuMemAdvise
cuMemAdvise(p, n, advice, where)  # unverified
result = driver.cuDevSmResourceSplitByCount(1, resource, 0, 8)
driver.cuDevSmResourceSplitByCount(1, resource, useFlags=0, minCount=8)  # finding
if driver.CUDA_VERSION >= 13000:
    driver.cuMemAdvise(p, n, advice, where)
else:
    driver.cuMemAdvise(p, n, advice, where)

def wrongly_annotated(dev: driver.CUdevResource):
    driver.cuDeviceGetName(8, dev)
"""
RESULTS = """
driver.cuGraphGetEdges(g)[3] + 1  # unverified
ok(driver.cuGraphGetEdges(g))[2] + 1  # unverified
driver.cuGraphGetEdges(g)[-1] + 1, driver.cuGraphGetEdges(g)[0], ok(driver.cuGraphGetEdges(g))[:2]
sources, targets, *_, count = ok(driver.cuGraphGetEdges(g))
sources, targets, count, *_ = ok(driver.cuGraphGetEdges(g))  # unverified
sources, *rest = ok(driver.cuGraphGetEdges(g))  # unverified
a, b, c = unknown(driver.cuGraphGetEdges(g))  # unverified
unknown(driver.cuGraphGetEdges(g))  # unverified
ok(driver.cuMemcpy3DBatchAsync(1, copies, 0, stream))
(status,) = driver.cuMemcpy3DBatchAsync(1, copies, 0, stream)  # finding

def edges():
    return driver.cuGraphGetEdges(g)  # unverified
"""
PROXIES = """
class Asking:
    def __getattr__(self, name):
        if hasattr(driver, name):
            return getattr(driver, name)
        raise AttributeError(name)

class Calling:
    def __getattr__(self, name):
        found = getattr(driver, name)
        return (lambda *arguments: ok(found(*arguments))) if callable(found) else found

def by_name(name):
    return getattr(driver, name) if hasattr(driver, name) else 1 / 0  # guarded

Asking().cuCtxCreate(0, 0)  # unverified
Asking().cuCtxCreate_v3  # unverified
Calling().cuCtxCreate(0, 0)  # unverified
Calling().cuInit(0), unknown.cuMemAlloc(1).warpSize
by_name("cuCtxCreate_v3")  # unverified
from elsewhere import cuCtxCreate_v3 as create  # unverified
unknown.cudaDeviceAttr.cudaDevAttrMaxTimelineSemaphoreInteropSupported  # unverified
unknown.device_get_pdi(gpu)  # unverified
unknown["clockRate"], unknown["name"]  # unverified
log(unknown.cuCtxCreate(0, 0), "cuCtxCreate")  # unverified
unknown.nvlinkUtilCentricScheduling = 1  # unverified
unknown.cudaResourceDesc(flags=0)  # unverified
driver.CUlaunchConfig().attrs[0].value.nvlinkUtilCentricScheduling  # unverified
match unknown:
    case runtime.cudaDeviceProp(clockRate=rate):  # unverified
        pass
"""
GUARDS = """
if driver.CUDA_VERSION < 13000:
    proxy.cuCtxCreate(0, 0)  # guarded
    proxy.cuCtxCreate(None, 0, 0)  # unverified
    proxy.cuCtxGetDevice_v2  # unverified
    prop.clockRate  # guarded
try:
    prop.clockRate  # guarded
    proxy.cuCtxCreate(0, 0)  # unverified
except AttributeError:
    pass
hasattr(prop, "clockRate"), getattr(prop, "clockRate", 0), "cuCtxCreate_v3" in dir(proxy)
getattr(proxy, "cuCtxCreate", None)(0, 0)  # unverified
prop.clockRate  # cudagen: ignore
info = {"cuda": driver.CUDA_VERSION, "debug": debug}
if info["debug"]:
    driver.cuCtxCreate(0, 0)  # finding
if info["cuda"] < 13000:
    driver.cuCtxCreate(0, 0)  # guarded
if info.get("cuda") < 13000:
    driver.cuCtxCreate(0, 0)  # guarded

def _old():
    proxy.cuCtxCreate_v3  # guarded

def caller():
    if settings.cuda_version < limit:
        _old()
"""
NOT_THE_BINDINGS = """
class Gpu:
    def __init__(self, clockRate):
        self.clockRate = clockRate
    def cuCtxCreate(self):
        return self.clockRate

def cudaThreadExit():
    "cudaThreadExit"

Gpu(1).cuCtxCreate(), cudaThreadExit(), options.flags, self.ctx, "cuCtxCreate failed"
"""
CASES = {"arguments": ARGUMENTS, "results": RESULTS, "proxies": PROXIES, "guards": GUARDS, "own": NOT_THE_BINDINGS}
BOTH = ("--cuda-version", "12.9", "--cuda-version", "13.1")


@pytest.mark.parametrize("name", CASES)
def test_how_each_line_ends(name, tmp_path):
    source = HEAD + CASES[name]
    (tmp_path / "a.py").write_text(source)
    report = check.Checker([tmp_path / "a.py"], Compared(["12.9", "13.1"], CACHE), libraries_named(["all"]), {}).run()
    lines = source.split("\n")
    ways = {"finding": report.findings, "guarded": report.guarded, "unverified": report.unverified}
    said = sorted((each.location.line, way) for way, found in ways.items() for each in found)
    marked = [(number, way) for number, line in enumerate(lines, 1) for way in ways if line.endswith(f"# {way}")]
    assert [(lines[number - 1], way) for number, way in said] == [(lines[number - 1], way) for number, way in marked]


def test_it_is_printed_and_counted_and_fails_only_a_strict_run(tmp_path):
    (tmp_path / "a.py").write_text("from elsewhere import cu\ncu.cuCtxCreate(0, 0)\ncu.cuCtxCreate_v3\ncu.cuInit(0)\n")
    result = cudagen("check", ".", *BOTH, cwd=tmp_path)
    assert result.returncode == 0 and "findings: 0; unverified: 2." in result.stderr
    assert result.stdout.splitlines() == [
        "a.py:2:4: unverified: CUDA 12.9 has cuCtxCreate(flags, dev) -> (status, pctx); "
        "CUDA 13.1 has cuCtxCreate(ctxCreateParams, flags, dev) -> (status, pctx). Could not tell what it is looked up on.",
        "a.py:3:4: unverified: driver.cuCtxCreate_v3 is in CUDA 12.9, but not in 13.1. Could not tell what it is looked up on.",
    ]
    report = json.loads(cudagen("check", ".", *BOTH, "--format", "json", cwd=tmp_path).stdout)
    assert (report["findings"], report["summary"]["unverified"]) == ([], 2)
    assert [(each["file"], each["line"], each["column"]) for each in report["unverified"]] == [
        ("a.py", 2, 4),
        ("a.py", 3, 4),
    ]
    for options, status, level in (((), 0, "warning"), (("--strict",), 1, "error")):
        result = cudagen("check", ".", *BOTH, "--format", "github", *options, cwd=tmp_path)
        assert result.returncode == status and result.stdout.startswith(f"::{level} file=a.py,line=2,col=4,")


def test_with_one_toolkit_nothing_has_changed_and_that_is_said(tmp_path):
    (tmp_path / "a.py").write_text("from cudabind import driver\ndriver.cuCtxCreate(*arguments)\n")
    result = cudagen("check", ".", "--cuda-version", "13.1", "--strict", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "") and "Give a second release" in result.stderr


def test_a_name_on_a_line_of_cython_that_is_no_python(tmp_path):
    (tmp_path / "a.pyx").write_text(
        'cdef extern from "cuda_runtime.h":\n    int cudaThreadExit()\n    int cudaFree(void *)\n'
        "def rate():\n    cdef int a = 0, b = props.clockRate\n    return a\n"
    )
    lines = cudagen("check", ".", *BOTH, cwd=tmp_path).stdout.splitlines()
    assert [line.split(": ")[:2] for line in lines] == [["a.pyx:2:9", "unverified"], ["a.pyx:5:31", "unverified"]]


def test_the_modules_of_check_import_in_no_circle():
    imports = {}
    for file in Path(check.__file__).parent.glob("*.py"):
        nodes = [each for each in ast.walk(ast.parse(file.read_text())) if isinstance(each, ast.ImportFrom)]
        names = [f"{node.module}.{alias.name}" for node in nodes for alias in node.names]
        imports[file.stem] = {name.split(".")[3] for name in names if name.startswith(f"{check.__name__}.")}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("close_reading") < order.index("expressions") < order.index("statements")

"""Each line that ends in a comment must be found, with that text in its message, and no other line.

A comment that starts with "guarded by" marks a problem that must be counted, and has the text of its guard's line.
One that starts with "unverified" marks a use that must be listed as such, and has a part of the reason.
"""

import itertools
import re
import sys

import pytest
from cudagen.analysis.check import Checker
from cudagen.analysis.check.sources import files_in
from cudagen.analysis.compared import Compared
from cudagen.selection import libraries_named
from support.peer import installed
from support.toolkits import CACHE

KIND = re.compile("^(guarded by|unverified|)")
LIBRARY = {
    "lib/__init__.py": "from .errors import *\nfrom . import compat",
    "lib/errors.py": """
def ok(result):
    if result[0].value:
        raise RuntimeError(result[0])
    if len(result) == 1:
        return None
    elif len(result) == 2:
        return result[1]
    return result[1:]

def starred(result):
    error, *rest = result
    assert not error
    return rest[0] if len(rest) == 1 else tuple(rest)

def first(result):
    _, *values = result
    return values[0] if values else None

def matches(result):
    match result:
        case (0, value):
            return value
    raise RuntimeError

def keeps_status(result):
    return result

def call(function, *arguments, **keywords):
    return ok(function(*arguments, **keywords))

def checked(function):
    def wrapper(*arguments):
        return ok(function(*arguments))
    return wrapper

def pops(result):
    values = list(result)
    assert not values.pop(0)
    return values

def deletes(result):
    values = list(result)
    del values[0]
    return values

def spread(status, *values):
    return values

def die(message):
    raise SystemExit(message)

class Base:
    def check(self, result):
        return ok(result)
""",
    "lib/fast.pyx": """
from cuda.bindings import driver, runtime
cdef extern from "x.h":
    int x(void *p)

cdef inline int verify(error) except?-1:
    cdef int code = <int>error, other
    return 0

cpdef object drop(tuple result, handle=None):
    '''Of a call.'''
    verify(result[0])
    cdef int count = len(result)
    if count == 2:
        return result[1]
    return result[1:]
""",
    "lib/compat.py": """
import importlib.metadata
_version = None

def version():
    return tuple(int(part) for part in importlib.metadata.version("cuda-bindings").split(".")[:2])

def at_least(*wanted):
    return version() >= wanted

def require(major):
    if version()[0] < major:
        raise RuntimeError

IS_NEW = at_least(13, 0)
""",
    "lib/kernels.py": """
from cuda.bindings import driver
from cuda import cudart  # there is no module

def launch(stream: driver.CUstream):
    return cudart.cudaStream_t(int(stream))
""",
    "lib/late.py": """
from cuda.bindings import driver
_old = None

def set_up():
    global _old
    if driver.CUDA_VERSION < 13000:
        _old = driver

def use():
    _old.cuInit()  # gets 0 arguments
""",
    "lib/streams.py": "from cuda.bindings import driver as cu\nDEFAULT = cu.CUstream(0)",
    "lib/devices.py": """
from cuda.bindings import runtime
from .errors import ok

def properties(index):
    return ok(runtime.cudaGetDeviceProperties(index))

class Device:
    def __init__(self, index):
        self.prop = properties(index)
""",
}
HEAD = "import sys, importlib, pytest\nfrom cuda.bindings import driver, nvrtc, runtime\nfrom lib import *\n"
HELPERS = """
import lib.errors
from lib.fast import drop
ok(runtime.cudaGetDeviceProperties(0)).clockRate  # has no field clockRate
a, b, c = ok(driver.cuGraphGetEdges(graph))  # Unpack (from_, to, edgeData, numEdges).
a, b, c = starred(driver.cuGraphGetEdges(graph))  # gives 4 results in CUDA 13.1
a, b, c = drop(driver.cuGraphGetEdges(graph))  # gives 4 results in CUDA 13.1
a, b, c = lib.errors.ok(result=driver.cuGraphGetEdges(graph))  # gives 4 results in CUDA 13.1
a, b, c = driver.cuGraphGetEdges(graph)[1:]  # gives 4 results in CUDA 13.1
a, b, c = pops(driver.cuGraphGetEdges(graph))  # unverified: results
a, b, c = deletes(driver.cuGraphGetEdges(graph))  # unverified: results
a, b, c = spread(*driver.cuGraphGetEdges(graph))  # unverified: results
matches(runtime.cudaGetDeviceProperties(0)).clockRate  # unverified: looked up on
a, b, *_ = ok(driver.cuGraphGetEdges(graph))
ok(driver.cuGraphGetEdges(graph))[3]  # has no result at index 3 in CUDA 12.9
status, free, total = keeps_status(driver.cuMemGetInfo())
free, total = keeps_status(driver.cuMemGetInfo())  # gives 3 results
first(driver.cuInit(0)), ok(driver.cuInit(0)), unknown(runtime.cudaGetDeviceProperties(0)).anything
call(driver.cuCtxCreate, 0, dev)  # in CUDA 13.1
call(runtime.cudaGetDeviceProperties, 0).clockRate  # has no field clockRate
create = checked(driver.cuCtxCreate)  # unverified: which arguments
(lambda result: result[1])(runtime.cudaGetDeviceProperties(0)).clockRate  # has no field clockRate

def later():
    create(0, dev)

class Heir(Base):
    def rate(self):
        return self.check(runtime.cudaGetDeviceProperties(0)).clockRate  # has no field clockRate
"""
VALUES = """
import contextlib, torch
class Holder:
    def rate(self):
        return self.prop.clockRate  # has no field clockRate
    def rates(self):
        return [each.clockRate for each in self.all]  # unverified: looked up on
    def changed(self):
        return self.either.clockRate  # unverified: looked up on
    def advise(self):
        runtime.cudaMemAdvise(p, n, advice, self.index)  # unverified: types of its arguments
    def __init__(self):
        self.prop, self.all, self.index = None, [], 0
        self.either = ok(runtime.cudaGetDeviceProperties(0))
    def load(self, other):
        _, self.prop = runtime.cudaGetDeviceProperties(0)
        self.all.append(self.prop)
        self.either = other
    @property
    def properties(self):
        return self.prop

class Wrapper:
    def __init__(self, prop):
        self.inner = prop
    def rate(self):
        return self.inner.clockRate  # unverified: looked up on

def report(prop):
    return prop.computeMode  # unverified: looked up on

def either(value):
    return value.clockRate if isinstance(value, Other) else 0  # unverified: looked up on

Holder().properties.clockRate  # has no field clockRate
props = [ok(runtime.cudaGetDeviceProperties(i)) for i in range(2)]
props[0].memoryClockRate  # unverified: looked up on
Wrapper(props[0]).rate(), report(props[0]), either(props[0])
for index, each in enumerate(props):
    each.clockRate  # unverified: looked up on
table = {"gpu": props[0], "other": other}
table["gpu"].clockRate  # unverified: looked up on
table["other"].clockRate  # unverified: looked up on
importlib.import_module("cuda.bindings.driver").cuCtxCreate(0, 0)  # gets 2 arguments
importlib.import_module("cuda.cudart")  # there is no module
device = 0; runtime.cudaMemAdvise(p, n, advice, device)  # given as int
runtime.cudaMemAdvise(p, n, advice, ok(runtime.cudaGetDevice()))  # given as int
runtime.cudaMemAdvise(p, n, advice, runtime.cudaCpuDeviceId)  # unverified: types of its arguments
runtime.cudaMemAdvise(p, n, advice, torch.cuda.current_device())  # unverified: types of its arguments
for name in ("warpSize", "clockRate"):  # unverified: looked up on
    getattr(props[0], name)
{name: getattr(props[0], name) for name in ("warpSize", "computeMode")}  # unverified: looked up on

def each_device():
    yield ok(runtime.cudaGetDeviceProperties(0))

@contextlib.contextmanager
def current():
    yield from each_device()

with current() as prop:
    prop.clockRate  # unverified: looked up on
arguments = (0, dev)
driver.cuCtxCreate(*arguments)  # gets 2 arguments
driver.cuCtxCreate(*((None, *arguments) if compat.IS_NEW else arguments))  # unverified: which arguments
driver.my_flag = True; driver.my_flag

class Config(driver.CUlaunchConfig):
    def name_it(self):
        self.label = "x"

def launch(config: driver.CUlaunchConfig):
    config.label
    config.lable  # has no field lable
"""
ELSEWHERE = """
from lib.devices import Device, properties
from lib.streams import cu
cu.cuCtxCreate(0, 0)  # gets 2 arguments
properties(0).clockRate  # has no field clockRate
def rate():
    return properties(0).clockRate  # has no field clockRate
def of(device: Device):
    return device.prop.clockRate  # has no field clockRate
class Mine(Device):
    def rate(self):
        return self.prop.clockRate  # has no field clockRate
"""
VERSIONS = """
import inspect, os, torch
from packaging.version import Version
if driver.CUDA_VERSION < 12000:
    raise ImportError
driver.cuCtxCreate(0, dev)  # gets 2 arguments
version = driver.CUDA_VERSION
if version >= 13000:
    driver.cuCtxCreate(0, dev)  # gets 2 arguments
else:
    driver.cuCtxCreate(0, dev)  # guarded by version >= 13000
if importlib.metadata.version("cuda-bindings").startswith("12"):
    driver.cuCtxCreate(0, dev)  # guarded by startswith
    driver.cuCtxGetDevice_v2  # in CUDA 12.9
if Version(torch.version.cuda).major == 12:
    driver.cuCtxGetDevice_v2  # in CUDA 12.9
if ok(nvrtc.nvrtcVersion()) < (13, 0):
    driver.cuCtxGetDevice_v2  # in CUDA 12.9
compat.IS_NEW and driver.cuCtxCreate_v3  # in CUDA 13.1
compat.at_least(13) or driver.cuCtxCreate_v3  # guarded by at_least
match version // 1000:
    case 12:
        driver.cuCtxCreate_v3  # guarded by case 12
    case _:
        driver.cuCtxCreate_v3  # in CUDA 13.1
if settings.cuda_version > limit:
    driver.cuCtxCreate_v3  # guarded by settings
if os.environ.get("CUDA_VERSION", "").startswith("12"):
    driver.cuCtxCreate_v3  # guarded by environ
if len(inspect.signature(driver.cuCtxCreate).parameters) == 2:  # unverified: which arguments
    driver.cuCtxCreate(0, dev)  # guarded by signature
if "ctxCreateParams" not in driver.cuCtxCreate.__doc__:  # unverified: which arguments
    driver.cuCtxCreate(0, dev)  # guarded by __doc__
if version < 13000 or unknown:
    driver.cuCtxCreate_v3  # in CUDA 13.1
DEBUG = False
if DEBUG:
    driver.cuCtxCreate_v3  # in CUDA 13.1
if version >= 13000:
    NEW = True
else:
    NEW = False
_late = None

def flags():
    NEW or driver.cuCtxCreate_v3  # guarded by NEW or
    NEW and driver.cuCtxCreate_v3  # in CUDA 13.1
    if _late < (12, 3):
        raise RuntimeError
    driver.cuCtxCreate_v3  # in CUDA 13.1

def _set_up():
    global _late
    _late = compat.version()

def of_the_driver():
    number = ok(driver.cuDriverGetVersion())
    if number >= 13000:
        driver.cuCtxGetDevice_v2  # in CUDA 12.9
    if 11040 <= number < 13000:
        driver.cuDeviceGetUuid_v2  # guarded by 11040

def demands():
    compat.require(12)
    driver.cuCtxGetDevice_v2  # in CUDA 12.9
    compat.require(13)
    driver.cuCtxGetDevice_v2  # guarded by < major

def asserts():
    assert version >= 13000
    driver.cuCtxGetDevice_v2  # guarded by assert

def dies():
    if version < 13000:
        die("too old")
    driver.cuCtxGetDevice_v2  # guarded by version < 13000

@pytest.mark.skipif(version < 13000, reason="")
def test_new():
    driver.cuCtxGetDevice_v2  # guarded by skipif
    driver.cuCtxCreate_v3  # in CUDA 13.1

def rate(prop: runtime.cudaDeviceProp):
    if hasattr(prop, "clockRate"):
        return prop.clockRate  # guarded by hasattr
    if hasattr(driver, "cuInit"):
        driver.cuCtxCreate_v3  # in CUDA 13.1
    if getattr(driver, "cuCtxGetDevice_v2", None) is None:
        driver.cuCtxCreate_v3  # guarded by getattr

def count():
    if not hasattr(driver, "cuCtxGetDevice_v2"):
        return 1
    return unknown()

def counts(limit):
    if count() > limit:
        raise RuntimeError
    driver.cuCtxGetDevice_v2  # in CUDA 12.9
    if count() < 2:
        raise RuntimeError
    driver.cuCtxGetDevice_v2  # guarded by count() < 2

def local():
    def old():
        driver.cuCtxCreate_v3  # guarded by version < 13000
    if version < 13000:
        old()
    driver.cuCtxCreate_v3  # in CUDA 13.1
    raise NotImplementedError
    driver.cuCtxCreate_v3  # unverified: looked up on

def lengths():
    r = driver.cuGraphGetEdges(graph)  # unverified: results
    if len(r) > 4:
        r[4]  # guarded by len(r)
"""
HANDLERS = """
def fallback():
    try:
        driver.cuCtxCreate(None, 0, dev)  # guarded by except TypeError
    except TypeError:
        driver.cuCtxCreate(0, dev)  # guarded by except TypeError
    driver.cuCtxCreate_v3  # in CUDA 13.1

def wrong_fallback():
    try:
        driver.cuCtxCreate(None, 0, dev)  # guarded by except TypeError
    except TypeError:
        driver.cuCtxCreate(dev)  # gets 1 argument, but takes 2

def ends():
    try:
        driver.cuCtxCreate(0, dev)  # gets 2 arguments
        driver.cuCtxCreate_v3  # in CUDA 13.1
    except Exception as error:
        sys.exit(error)
    try:
        driver.cuCtxCreate(0, dev)  # gets 2 arguments
    except Exception as error:
        raise RuntimeError from error
    try:
        driver.cuCtxCreate(0, dev)  # gets 2 arguments
    except:
        die("no")
    try:
        try:
            driver.cuCtxCreate(0, dev)  # guarded by except RuntimeError
        except TypeError as error:
            raise RuntimeError from error
    except RuntimeError:
        return

def cleans_up():
    try:
        driver.cuInit(0)
        work()
    except Exception:
        runtime.cudaThreadExit()  # has no cudaThreadExit

try:
    from cuda import cudart  # guarded by except ImportError
    IS_OLD = True
except ImportError:
    IS_OLD = False

try:
    from cuda import cuda as either  # guarded by except ImportError
except ImportError:
    from cuda.bindings import driver as either

def flagged():
    a, b, c, d, e = ok(cudart.cudaStreamGetCaptureInfo(stream))  # gives 6 results in CUDA 13.1
    either.cuCtxCreate(0, dev)  # gets 2 arguments
    IS_OLD and driver.cuCtxCreate_v3  # guarded by IS_OLD and
    IS_OLD or driver.cuCtxCreate_v3  # in CUDA 13.1
"""
OPTIONAL = """
import contextlib
try:
    from cuda import cudart  # in CUDA 13.1. It was removed in 13.0. Use cuda.bindings.runtime. The error is caught
    HAVE = True
except ImportError:
    import warnings
    cudart, HAVE = None, False
with contextlib.suppress(ImportError):
    import cuda.nvrtc  # silently turned off
old, has_old = optional_import("cuda.cuda")  # silently turned off
old.cuCtxCreate_v3  # has no cuCtxCreate_v3
result, _ = optional_import("cuda.bindings.nvml", name="Return")
result.SUCCESS

def feature():
    if not HAVE:
        raise ImportError
    cudart.cudaThreadExit()  # has no cudaThreadExit

def probe():
    try:
        from cuda import cuda  # silently turned off
        cuda.cuCtxCreate(0, dev)  # guarded by except Exception
    except Exception:
        return False
"""
FALLBACKS = """
import ctypes, importlib, pytest
try:
    from cuda.bindings.driver import cuCtxGetDevice_v2  # guarded by except ImportError
except ImportError:
    cuCtxGetDevice_v2 = None
try:
    from cuda.bindings.driver import cuCtxCreate_v3  # silently turned off
except ImportError:
    cuCtxCreate_v3 = None
try:
    from cuda.bindings.runtime import cudaThreadExit  # guarded by except ImportError
except ImportError:
    from cuda.bindings.runtime import cudaDeviceReset
try:
    from cuda import nvrtc  # guarded by except ImportError
except ImportError:
    nvrtc = ctypes.CDLL("libnvrtc.so")
with pytest.raises(ImportError):
    import cuda.ccuda  # guarded by raises
try:
    from cuda.bindings import runtime
except ImportError:
    runtime = None
if runtime is None:
    from cuda import cudart as runtime  # guarded by runtime is None
new, has_new = optional_import("cuda.bindings.nvrtc")
if not has_new:
    new, has_new = optional_import("cuda.nvrtc")  # guarded by optional_import

def load():
    for name in ("cuda.cuda", "cuda.bindings.driver"):
        try:
            return importlib.import_module(name)  # guarded by except ImportError
        except ImportError:
            continue

load().cuCtxCreate(0, dev)  # gets 2 arguments
"""
CYTHON = """
from cuda.bindings cimport cydriver, cyruntime
from cuda.bindings.cyruntime cimport *
from lib.fast cimport drop
cdef class Graph:
    cdef object prop
    cdef int edges(self, void *p) except -1:
        cdef size_t address = <size_t>p
        a, b, c = drop(driver.cuGraphGetEdges(address))  # gives 4 results
        cydriver.cuCtxCreate(&context, 0, dev)  # takes 4 in CUDA 13.1. It changed in 13.0. Write cuCtxCreate(pctx,
        cudaThreadExit()  # the cyruntime module has no cudaThreadExit
        cdef cyruntime.cudaDeviceProp properties
        cdef cudaDeviceProp *pointer
        properties.clockRate  # unverified: looked up on
        pointer.computeMode  # unverified: looked up on
        properties.warpSize, pointer[0].warpSize
        cydriver.cuMemcpy(<size_t>p, <size_t>p, sizeof(unsigned int))
        if cydriver.CUDA_VERSION >= 13000:
            cydriver.cuCtxCreate_v3(&context, NULL, 0, 0, dev)  # in CUDA 13.1
        else:
            cydriver.cuCtxCreate_v3(&context, NULL, 0, 0, dev)  # guarded by CUDA_VERSION
"""
WRAPPERS = """
import dataclasses, functools
def drops_status(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return ok(function(*arguments))
    return wrapper

def registered(function):
    return function

@drops_status
def memory():
    return driver.cuMemGetInfo()

@registered
@drops_status
def properties():
    return runtime.cudaGetDeviceProperties(0)

def by_name(name, *arguments):
    return ok(getattr(driver, name)(*arguments))

def last(result):
    return result[-1] if type(result) is tuple else result

class Proxy:
    def __getattr__(self, name):
        return self._wrap(name)
    def _wrap(self, name):
        function = getattr(driver, name)
        return functools.wraps(function)(lambda *arguments: ok(function(*arguments)))
    def __call__(self, result):
        return result[1]
    def cuCtxOwn(self):
        pass

class Session:
    def __init__(self):
        self.api = driver
    def __enter__(self):
        return self

@dataclasses.dataclass
class Gpu:
    index: int
    prop: object

proxy = Proxy()

def decorated():
    free, total = memory()
    properties().clockRate  # unverified: looked up on

def named():
    by_name("cuCtxCreate", 0, dev)  # gets 2 arguments
    by_name("cuInit", 0)

def through_a_proxy():
    a, b, c = proxy.cuGraphGetEdges(graph)  # unverified: looked up on
    proxy.cuInit(0), proxy.cuCtxOwn()
    proxy(runtime.cudaGetDeviceProperties(0)).clockRate  # unverified: looked up on

def held(device=0):
    Gpu(0, properties()).prop.clockRate  # unverified: looked up on
    max([properties()], key=score).clockRate  # unverified: looked up on
    last(runtime.cudaGetDeviceProperties(0)).clockRate  # unverified: looked up on
    runtime.cudaMemAdvise(p, n, advice, device)  # unverified: types of its arguments
    with Session() as session:
        session.api.cuCtxCreate_v3  # unverified: looked up on
"""
DEMANDS = """
import torch
NEEDED = ("cuInit", "cuCtxGetDevice_v2")  # unverified: looked up on
_is_checked = False

def in_a_loop():
    for name in NEEDED:
        if not hasattr(driver, name):
            raise RuntimeError
    driver.cuCtxGetDevice_v2  # guarded by hasattr
    driver.cuCtxCreate_v3  # in CUDA 13.1

def in_a_list():
    missing = []
    for name in NEEDED:
        if not hasattr(driver, name):
            missing.append(name)
    if missing:
        return
    driver.cuCtxGetDevice_v2  # guarded by if missing
    driver.cuCtxCreate_v3  # in CUDA 13.1

def once():
    global _is_checked
    if _is_checked:
        return
    if absent := [name for name in NEEDED if not hasattr(driver, name)]:
        raise RuntimeError(absent)
    _is_checked = True

def after_it():
    once()
    driver.cuCtxGetDevice_v2  # guarded by absent
    driver.cuCtxCreate_v3  # in CUDA 13.1

def needs_13(function):
    def wrapper():
        assert driver.CUDA_VERSION >= 13000
        return function()
    return wrapper

@needs_13
def decorated():
    driver.cuCtxGetDevice_v2  # guarded by assert
    driver.cuCtxCreate_v3  # in CUDA 13.1

class New:
    def __init__(self):
        compat.require(13)
    def method(self):
        driver.cuCtxGetDevice_v2  # guarded by < major
        driver.cuCtxCreate_v3  # in CUDA 13.1

def of_other_versions():
    major, minor = torch.cuda.get_device_capability()
    if major == 12:
        driver.cuCtxCreate_v3  # in CUDA 13.1
    if torch.cuda.get_device_properties(0).major >= 12 and torch_version >= (2, 12):
        driver.cuCtxCreate_v3  # in CUDA 13.1

def opened(force):
    if force or settings.cuda_version < limit:
        driver.cuCtxCreate_v3  # in CUDA 13.1
        return
    driver.cuCtxGetDevice_v2  # guarded by force
"""
DECLARED = {
    "gpu.pxd": """
from cuda.bindings cimport cydriver
from cuda.bindings.cyruntime cimport *
ctypedef cudaDeviceProp Prop
ctypedef Prop* PropPointer
cdef extern from "x.h":
    cydriver.CUgone make()  # has no CUgone
cdef class Gpu:
    cdef:
        readonly Prop prop
        cydriver.CUcontext context
""",
    "gpu.pyx": """
include "part.pxi"
cdef class Gpu:
    cdef int create(self) except? -1:
        cydriver.cuCtxCreate(&self.context, 0, <cydriver.CUdevice>0)  # gets 3 arguments
    def rate(self):
        return self.prop.clockRate  # unverified: looked up on

cdef int rates(const Prop* one,
               PropPointer other, int count=1) noexcept nogil:
    cdef Prop first, second, many[4]
    cdef Prop* pointer = NULL
    cdef cydriver.CUDA_MEMCPY2D copy
    one[0].clockRate  # unverified: looked up on
    other.clockRate  # unverified: looked up on
    second.clockRate  # unverified: looked up on
    many[count].clockRate  # unverified: looked up on
    pointer.clockRate  # unverified: looked up on
    first.uuid.bytes, first.name[0], copy.Height
    first.computeMode  # unverified: looked up on
""",
    "part.pxi": """
cdef int mode():
    cdef Prop prop
    return prop.computeMode  # unverified: looked up on
""",
    "user.pyx": """
cimport gpu
from gpu cimport Gpu, Prop
cdef int rate(Gpu device):
    cdef Prop one
    cdef gpu.Prop other
    cdef Unrelated own
    one.clockRate  # unverified: looked up on
    other.clockRate  # unverified: looked up on
    device.prop.clockRate  # unverified: looked up on
    own.clockRate  # unverified: looked up on
""",
}
FILES = {
    "wrappers.py": HEAD + WRAPPERS,
    "demands.py": HEAD + DEMANDS,
    "helpers.py": HEAD + HELPERS,
    "values.py": HEAD + VALUES,
    "elsewhere.py": ELSEWHERE,
    "versions.py": HEAD + VERSIONS,
    "handlers.py": HEAD + HANDLERS,
    "optional.py": OPTIONAL,
    "fallbacks.py": FALLBACKS,
    "graph.pyx": HEAD + CYTHON,
    **DECLARED,
    **LIBRARY,
}


def checked(files, **options):
    return Checker(files, Compared(["12.9", "13.1"], CACHE), libraries_named(["all"]), {}, **options).run()


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    (folder / "lib").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder, checked([folder / name for name in FILES])


@pytest.mark.parametrize("name", FILES)
def test_just_the_marked_lines(name, outcome):
    folder, found = outcome
    said = {each.location.line: each.message for each in found.findings if each.location.file == folder / name}
    for each in (each for each in found.unverified if each.location.file == folder / name):
        said.setdefault(each.location.line, each.message)
    for each in (each for each in found.guarded if each.location.file == folder / name):
        said.setdefault(
            each.location.line, f"guarded by {each.guard.file.read_text().splitlines()[each.guard.line - 1]}"
        )
    wrong = []
    for number, line in enumerate(FILES[name].split("\n"), 1):
        mark, text = line.partition("  # ")[2], said.get(number, "")
        kinds = {(bool(each), KIND.match(each)[0]) for each in (mark, text)}
        if len(kinds) > 1 or KIND.sub("", mark).strip(": ") not in text.partition("  # ")[0]:
            wrong.append(f"{line} -> {text}")
    assert not wrong, "\n".join(wrong)


def test_skimming_changes_no_result(outcome):
    """On every idiom above, and on two published packages."""
    for folder in (outcome[0], installed("cuda-core==0.3.0"), installed("numba-cuda==0.17.0")):
        files = files_in([folder], [])
        skimmed, whole = (checked(files, skims=skims) for skims in (True, False))
        assert skimmed.findings and skimmed.guarded + skimmed.unverified
        assert skimmed.as_json([], lists_guarded=True) == whole.as_json([], lists_guarded=True)


def chain(link, length):
    first = "def f0(d):\n    return runtime.cudaGetDeviceProperties(d)[1]\n"
    functions = [first, *(link.format(this=at, last=at - 1) for at in range(1, length))]
    use = f"def use():\n    return f{length - 1}(0).clockRate\n"
    return "\n".join(["from cuda.bindings import driver, runtime", use, *reversed(functions)])


@pytest.mark.parametrize(
    "link",
    [
        "def f{this}(d):\n    return f{last}(d)\n",
        "def f{this}(d):\n    driver.cuInit(0)\n    return f{last}(d)\n",
        "def f{this}(d):\n    return _g{this}(d)\ndef _g{this}(d):\n    p.cuCtxCreate(0, d)\n    return f{last}(d)\n",
    ],
    ids=["plain", "each uses the bindings", "each is private and unverified"],
)
def test_the_work_on_a_chain_of_helpers_is_linear(link, tmp_path):
    def calls_for(length):
        (tmp_path / "a.py").write_text(chain(link, length))
        counter = itertools.count()
        sys.setprofile(lambda frame, event, argument: next(counter))
        try:
            report = checked([tmp_path / "a.py"])
        finally:
            sys.setprofile(None)
        assert not report.findings and report.unverified[0].location.line == 3
        return next(counter)

    calls_for(10)  # to fill the caches
    short, middle, long = map(calls_for, (100, 250, 1000))
    assert (long - middle) / 750 < 1.1 * (middle - short) / 150

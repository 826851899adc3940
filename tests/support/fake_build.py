"""Generate and compile a stand-in for a CUDA library.

The C hands out values of the sizes that a driver does, and passes calls on; `support.fake` reads them.
"""

import os
import re
import tempfile
from pathlib import Path

from cudagen.files import cache_folder, digest
from cudagen.model import Enum, Named, Parameter, Pointer, Signature, declaration, is_versioned
from cudagen.spec import STAND_INS, load_library
from support.compiling import shared_library
from support.hosting import TARGET, on_host
from support.toolkits import CACHE, located, model

PRELUDE = """
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#ifndef _WIN32
__attribute__((weak))
#endif
extern int PyGILState_Check(void);
void (*fake_hook)(int entry, void **arguments, void *result, int gil_held);
char fake_hooked[COUNT];
int fake_status[COUNT];
static int lookup(const char *name, void **found, int version, int per_thread);

static unsigned long long last_address = 0x7f3a1c000000;
static unsigned long long new_address(void) { return last_address += 0x200; }

/* The kernels that a test has described. The driver cannot tell the parameters of any other. */
struct { void *handle; char has_no_context, name[32]; size_t count, sizes[32]; } fake_kernels[8];
static int kernel_at(void *handle, int has_no_context, __typeof__(*fake_kernels) **found) {
    for (*found = fake_kernels; *found < fake_kernels + 8; ++*found)
        if (handle && (*found)->handle == handle) return (*found)->has_no_context == has_no_context ? 0 : 400;
    return *found = 0, 0;
}
#define WITH_KERNEL(handle, has_no_context, ...) \\
    __typeof__(*fake_kernels) *k; if (!(r = kernel_at(handle, has_no_context, &k)) && k) { __VA_ARGS__; }

/* As in the driver, a failing call runs the log's callback on its own thread, under a lock. */
char fake_logs;
static void (*log_callback)(void *, int, char *, size_t);
static void *log_data;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static __attribute__((noinline)) int logged(const char *name, int status) {
    char message[200];
    if (!fake_logs || !log_callback) return status;
    pthread_mutex_lock(&log_lock);
    log_callback(log_data, 0, message, snprintf(message, sizeof message, "Returning %d from %s", status, name));
    pthread_mutex_unlock(&log_lock);
    return status;
}
"""

# What a function does when it is not told to fail. There is one device, and no memory that the driver knows of.
BEHAVIOUR = {
    "cuDeviceGet": "if (a1) r = CUDA_ERROR_INVALID_DEVICE;",
    "cuDeviceGetCount": "*a0 = 1;",
    "cuPointerGetAttribute": "if (a1 == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(int *)a0 = CU_DEVICE_INVALID;",
    "cuPointerGetAttributes": """for (unsigned i = 0; i < a0; i++)
        if (a1[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(int *)a2[i] = CU_DEVICE_INVALID;""",
    "cuMemRangeGetAttribute": """if (a2 == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION) *(int *)a0 = CU_DEVICE_CPU;
        if (a2 == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION) *(int *)a0 = CU_DEVICE_INVALID;""",
    "cuLogsRegisterCallback": "if (fake_logs) log_callback = (void *)a0, log_data = a1, *a2 = (void *)new_address();",
    "cuLogsUnregisterCallback": "log_callback = 0;",
    "cuCtxGetCurrent": "*a0 = (void *)0x55d0c0de0000;",
    "cuStreamGetCtx": "*a1 = (void *)0x55d0c0de0000;",
    "cuStreamGetCtx_v2": "*a1 = (void *)0x55d0c0de0000, *a2 = 0;",
    "cuDevicePrimaryCtxGetState": "*a2 = 1;",
    "cuCtxGetId": "*a1 = 1;",
    "cuStreamGetId": "*a1 = (size_t)a0;",
}
for kind, flag in (("Func", 0), ("Kernel", 1)):
    BEHAVIOUR[f"cu{kind}GetName"] = f"WITH_KERNEL(a1, {flag}, *a0 = k->name)"
    BEHAVIOUR[f"cu{kind}GetParamCount"] = f"WITH_KERNEL(a0, {flag}, *a1 = k->count)"
    BEHAVIOUR[f"cu{kind}GetParamInfo"] = f"WITH_KERNEL(a0, {flag}, if (a1 < k->count) *a3 = k->sizes[a1]; else r = 1)"
MAKES_A_HANDLE = re.compile(r"Create|Alloc|Malloc|Load|Instantiate|Retain|Reserve|GraphAdd|ModuleGet|LibraryGet")

# The arguments are copied so that the unhooked path needs no stack frame.
ENTRY = """
{head} __asm__("{symbol}");
{head} {{
    {result} = {initial};
    {behaviour}
    if (__builtin_expect(!fake_hooked[{index}], 1)) return {answer};
    {copies} __auto_type result = r;
    fake_hook({index}, (void *[]){{{addresses}0}}, &result, PyGILState_Check());
    r = result;
    return {answer};
}}
"""

# A driver keeps the symbols that its headers have dropped.
OLDER_CAPTURE_INFO = """
int cuStreamGetCaptureInfo_v2(void *a0, void *a1, void *a2, void *a3, void *a4, void *a5) { return NEWER(a0, a1, a2, a3, a4, 0, a5); }
"""

LOOKUP = """
static int lookup(const char *name, void **found, int version, int per_thread) {{
    static const struct {{ const char *name; int since; void *address[2]; }} rows[] = {{{rows}}};
    *found = 0;
    for (unsigned i = 0; i < sizeof rows / sizeof *rows; i++)
        if (version >= rows[i].since && !strcmp(name, rows[i].name)) *found = rows[i].address[per_thread];
    return 0;
}}
"""


def entries(api):
    """Each exported symbol, with the function of the model that it implements."""
    symbols = {}
    for function in api.functions:
        # nvJitLink exports `nvJitLinkCreate` beside the `__nvJitLinkCreate_13_1` that its header calls.
        plain = function.name if function.symbol and function.symbol.startswith("__") else None
        for symbol in filter(None, (function.symbol, function.per_thread_symbol, plain)):
            symbols.setdefault(symbol, function)
    return symbols


@on_host
def build_fake(version="13.1", library="driver", without=(), behaviour=None):
    """The path of the library, alone in a folder that suits LD_LIBRARY_PATH. It lacks the symbols `without`.

    `behaviour` has C for some functions by their names, in place of their usual one.

    Until it is hooked, every function returns 0 at once, so this is also the benchmark's do-nothing driver.
    """
    api, include_dirs = model(version, library), located(version, library).include_dirs
    source = _source(api, include_dirs, without, behaviour or {})
    soname = load_library(library).on(TARGET).soname_for(api.cuda_version // 1000)
    level = "-O0" if os.environ.get("CFLAGS") == "-O0" else "-O1"
    path = cache_folder(CACHE, "fakes") / digest(str(api.cuda_version), level, source, str(TARGET))[:16] / soname
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            includes = [f"-I{folder}" for folder in (*include_dirs, STAND_INS)]
            shared_library(Path(scratch, soname), source, level, *includes).replace(path)
    return path


def _source(api, include_dirs, without, behaviour):
    symbols = entries(api)
    present = {symbol: index for index, symbol in enumerate(symbols) if symbol not in without}
    parts = [load_library(api.library).includes(api.headers)]
    parts.append(PRELUDE.replace("COUNT", str(len(symbols))))
    parts += [_entry(api, index, symbol, symbols[symbol], behaviour) for symbol, index in present.items()]
    if "cuStreamGetCaptureInfo_v3" in present and "cuStreamGetCaptureInfo_v2" not in symbols:
        parts.append(OLDER_CAPTURE_INFO.replace("NEWER", f"fake_{present['cuStreamGetCaptureInfo_v3']}"))
    if any(function.name == "cuGetProcAddress" for function in api.functions):
        parts.append(LOOKUP.format(rows=",\n".join(_lookup_rows(symbols, present, include_dirs))))
    return "".join(parts)


def _entry(api, index, symbol, function, behaviour):
    result = Named("int") if function.signature.result == Named("void") else function.signature.result
    parameters = tuple(Parameter(f"a{i}", p.type) for i, p in enumerate(function.signature.parameters))
    if function.name == "cuGetProcAddress":
        initial = "lookup(a0, a1, a2, a3 == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)"
    elif isinstance(api.resolve(result), Named) and not hasattr(api.definition(result), "fields"):
        initial = f"fake_status[{index}]"
    else:
        initial = "{0}"
    has_status = isinstance(api.definition(result), Enum)
    return ENTRY.format(
        behaviour=behaviour.get(function.name) or (f"if (!r) {{ {_behaviour(api, function)} }}" if has_status else ""),
        answer=f'r ? logged("{function.name}", r) : r' if has_status else "r",
        head=declaration(Signature(result, parameters), f"fake_{index}"),
        symbol=symbol,
        index=index,
        result=declaration(result, "r"),
        initial=initial,
        copies="".join(f"__auto_type c{p.name} = {p.name}; " for p in parameters),
        addresses="".join(f"(void *)&c{p.name}, " for p in parameters),
    )


def _behaviour(api, function):
    first = next((p.type for p in function.signature.parameters), None)
    target = first.to if isinstance(first, Pointer) and MAKES_A_HANDLE.search(function.name) else None
    if function.name == "cuDevicePrimaryCtxRetain":
        return "if (a0) *a0 = (void *)0x55d0c0de0000;"
    if target and not target.const and (isinstance(api.resolve(target), Pointer) or target == Named("CUdeviceptr")):
        return "if (a0) *a0 = (__typeof__(*a0))new_address();"
    return BEHAVIOUR.get(function.name, "")


def _lookup_rows(symbols, present, include_dirs):
    """cuGetProcAddress takes a name without `_v2`, and gives the newest symbol that the version asked for has."""
    typedefs = "".join(path.read_text("latin-1") for d in include_dirs for path in d.glob("cudaTypedefs.h"))
    versions = {}
    for name, version in re.findall(r"\*PFN_(\w+?)_v(\d+)", typedefs):
        versions.setdefault(name, set()).add(int(version))
    families = {}
    for symbol in sorted(s for s in present if symbols[s].symbol == s):
        families.setdefault(symbol.rpartition("_v")[0] if is_versioned(symbol) else symbol, []).append(symbol)
    for name, family in families.items():
        newest = sorted(versions.get(name, ()), reverse=True)[: len(family) - 1]
        for symbol, since in zip(family, [0, *reversed(newest)], strict=True):
            per_thread = present.get(symbols[symbol].per_thread_symbol, present[symbol])
            yield f'{{"{name}", {since}, {{fake_{present[symbol]}, fake_{per_thread}}}}}'

"""The calls that are timed. Each statement is the same for cudagen's module and for cuda-bindings."""

from dataclasses import dataclass

SETUP = """
import ctypes
stream, event = driver.CUstream(0x10), driver.CUevent(0x20)
function4, function16 = driver.CUfunction(0x55D000000004), driver.CUfunction(0x55D000000016)
device, pointer = driver.CUdevice(0), driver.CUdeviceptr(0x7F0000000000)
warp_size = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE
host = bytearray(64)
config, attribute = driver.CUlaunchConfig(), driver.CUlaunchAttribute()
config.attrs, config.numAttrs = [attribute], 1
typed, self_typed, packed, address, plain = {}, {}, {}, {}, {}
for n in (4, 16):
    typed[n] = ((0x7F0000000000, 0x7F0000001000, 7, 0.5) * (n // 4),
                (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_float) * (n // 4))
    plain[n] = [pointer, pointer, ctypes.c_int(7), ctypes.c_float(0.5)] * (n // 4)
    self_typed[n] = (tuple(plain[n]), (None, None, ctypes.c_int, ctypes.c_float) * (n // 4))
    packed[n] = (ctypes.c_void_p * n)()
    address[n] = ctypes.addressof(packed[n])
globals().update({f"{form}{n}": globals()[form][n] for n in (4, 16)
                  for form in ("typed", "self_typed", "packed", "address", "plain")})
sizes, strides = [driver.cuuint64_t(64)] * 2, [driver.cuuint64_t(256)]
box, steps = [driver.cuuint32_t(8)] * 2, [driver.cuuint32_t(1)] * 2
float32, interleave = driver.CUtensorMapDataType(7), driver.CUtensorMapInterleave(0)
swizzle, promotion = driver.CUtensorMapSwizzle(0), driver.CUtensorMapL2promotion(0)
fill = driver.CUtensorMapFloatOOBfill(0)
"""

# What the driver tells of each kernel, so that every launch is checked.
KERNELS = {0x55D000000004: (8, 8, 4, 4), 0x55D000000016: (8, 8, 4, 4) * 4}

C_SETUP = """
static char host[64]; static void *arguments[16]; static CUlaunchConfig config; static CUtensorMap map;
static cuuint64_t sizes[2]; static cuuint32_t box[2];
static int value; static CUdeviceptr pointer; static CUcontext context;
"""


@dataclass(frozen=True)
class Case:
    title: str
    python: str
    c: str | None = None
    peer: str | None = None  # the peer's nearest statement, where it does not take this form


def _launches() -> list[Case]:
    forms = {
        "typed": "(values, types)",
        "self_typed": "handles and ctypes values",
        "plain": "plain list",
        "packed": "buffer",
        "address": "address",
    }
    launches = {
        "cuLaunchKernel": (
            "function{1}, 80, 1, 1, 256, 1, 1, 0, stream, {0}, 0",
            "0, 80, 1, 1, 256, 1, 1, 0, 0, arguments, 0",
        ),
        "cuLaunchKernelEx": ("config, function{1}, {0}, 0", "&config, 0, arguments, 0"),
    }
    return [
        Case(
            f"{name}, {n} arguments, {title}",
            f"driver.{name}({python.format(f'{form}{n}', n)})",
            f"{name}({c})",
            f"driver.{name}({python.format(f'self_typed{n}', n)})" if form == "plain" else None,
        )
        for name, (python, c) in launches.items()
        for n in (4, 16)
        for form, title in forms.items()
    ]


CASES = [
    Case("no argument", "driver.cuCtxSynchronize()", "cuCtxSynchronize()"),
    Case("handles", "driver.cuEventRecord(event, stream)", "cuEventRecord(0, 0)"),
    Case("ints as handles", "driver.cuEventRecord(0x20, 0x10)", "cuEventRecord(0, 0)"),
    Case("enum in, value out", "driver.cuDeviceGetAttribute(warp_size, device)", "cuDeviceGetAttribute(&value, 10, 0)"),
    Case("handle out", "driver.cuMemAlloc(256)", "cuMemAlloc(&pointer, 256)"),
    Case("current context", "driver.cuCtxGetCurrent()", "cuCtxGetCurrent(&context)"),
    Case("polling an event", "driver.cuEventQuery(event)", "cuEventQuery(0)"),
    Case("host buffer", "driver.cuMemcpyHtoD(pointer, host, 64)", "cuMemcpyHtoD(pointer, host, 64)"),
    *_launches(),
    Case(
        "tensor-map encoding",
        "driver.cuTensorMapEncodeTiled(float32, 2, 0x7F0000000000, sizes, strides, box, steps,"
        " interleave, swizzle, promotion, fill)",
        "cuTensorMapEncodeTiled(&map, 7, 2, 0, sizes, sizes, box, box, 0, 0, 0, 0)",
    ),
    Case("making a struct", "driver.CUlaunchConfig()"),
    Case("setting a field", "config.gridDimX = 80"),
    Case("setting a nested field", "attribute.value.clusterDim.x = 2"),
]

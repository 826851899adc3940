"""NVRTC has no C library. These are the parts of its headers that kernels, and cuda.h, commonly include."""

_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long long"}  # as libcu++ has them
_NAMES = [f"{sign}int{bits}_t" for bits in _INTEGERS for sign in ("", "u")] + ["intptr_t", "uintptr_t"]


def _defined(**macros: str) -> str:
    return "".join(f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in macros.items())


_STDINT = "".join(
    f"typedef signed {ctype} int{bits}_t;\ntypedef unsigned {ctype} uint{bits}_t;\n"
    for bits, ctype in _INTEGERS.items()
)
_STDINT += "typedef int64_t intptr_t;\ntypedef uint64_t uintptr_t;\n"
_FLOAT = _defined(
    FLT_MAX="3.402823466e+38F",
    FLT_MIN="1.175494351e-38F",
    FLT_EPSILON="1.192092896e-07F",
    DBL_MAX="1.7976931348623157e+308",
    DBL_MIN="2.2250738585072014e-308",
    DBL_EPSILON="2.2204460492503131e-016",
)
_MATH = _defined(INFINITY="__int_as_float(0x7f800000)", NAN="__int_as_float(0x7fffffff)", M_PI="3.14159265358979323846")

HEADERS = {
    "stdint.h": _STDINT,
    "cstdint": f"{_STDINT}namespace std {{ {' '.join(f'using ::{name};' for name in _NAMES)} }}\n",
    **dict.fromkeys(("float.h", "cfloat"), _FLOAT),
    **dict.fromkeys(("math.h", "cmath"), _MATH),
    # NVRTC has built in what a kernel can use of these.
    **dict.fromkeys(("assert.h", "cassert", "stddef.h", "stdio.h", "cstdio", "stdlib.h", "string.h"), "\n"),
}

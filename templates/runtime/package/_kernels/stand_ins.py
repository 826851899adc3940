"""NVRTC has no C library. These are the parts of its headers that kernels, and cuda.h, commonly include."""

import math

_CONSTANTS = {
    "M_E": math.e, "M_LOG2E": math.log2(math.e), "M_LN2": math.log(2), "M_PI": math.pi, "M_PI_2": math.pi / 2,
    "M_2_SQRTPI": 2 / math.sqrt(math.pi), "M_SQRT2": math.sqrt(2), "M_SQRT1_2": math.sqrt(0.5),
}  # fmt: skip
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long long"}  # as libcu++ has them
_NAMES = [f"{sign}int{bits}_t" for bits in _INTEGERS for sign in ("", "u")] + ["intptr_t", "uintptr_t"]


def _defined(**macros: str) -> str:
    return "".join(f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in macros.items())


_STDINT = "".join(
    f"typedef signed {ctype} int{bits}_t;\ntypedef unsigned {ctype} uint{bits}_t;\n"
    for bits, ctype in _INTEGERS.items()
)
_STDINT += "typedef int64_t intptr_t;\ntypedef uint64_t uintptr_t;\n"
for _bits, _suffix in ((8, ""), (16, ""), (32, ""), (64, "LL")):
    _most, _unsigned = 2 ** (_bits - 1) - 1, f"U{_suffix}" if _bits >= 32 else ""
    _STDINT += _defined(
        **{
            f"INT{_bits}_MAX": f"{_most}{_suffix}",
            f"INT{_bits}_MIN": f"(-{_most}{_suffix} - 1)",
            f"UINT{_bits}_MAX": f"{2 * _most + 1}{_unsigned}",
        }
    )
_LIMITS = _defined(
    CHAR_BIT="8",
    INT_MAX="2147483647",
    INT_MIN="(-2147483647 - 1)",
    UINT_MAX="4294967295U",
    LLONG_MAX="9223372036854775807LL",
)
_FLOAT = _defined(
    FLT_MAX="3.402823466e+38F",
    FLT_MIN="1.175494351e-38F",
    FLT_EPSILON="1.192092896e-07F",
    DBL_MAX="1.7976931348623157e+308",
    DBL_MIN="2.2250738585072014e-308",
    DBL_EPSILON="2.2204460492503131e-016",
)
_MATH = _defined(
    INFINITY="(1.0f / 0.0f)",
    NAN="(0.0f / 0.0f)",
    **{name: repr(value) for name, value in _CONSTANTS.items()},
)

HEADERS = {
    "stdint.h": _STDINT,
    "cstdint": f"{_STDINT}namespace std {{ {' '.join(f'using ::{name};' for name in _NAMES)} }}\n",
    **dict.fromkeys(("float.h", "cfloat"), _FLOAT),
    **dict.fromkeys(("limits.h", "climits"), _LIMITS),
    "cstddef": "namespace std { using ::size_t; using ::ptrdiff_t; }\n",
    **dict.fromkeys(("math.h", "cmath"), _MATH),
    # NVRTC has built in what a kernel can use of these.
    **dict.fromkeys(("assert.h", "cassert", "stddef.h", "stdio.h", "cstdio", "stdlib.h", "string.h"), "\n"),
}

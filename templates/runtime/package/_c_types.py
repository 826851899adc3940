"""The types of a kernel's parameters, as dicts that JSON can hold. Each has its `name` in C++, and may have:

size                   its bytes, where those are known
element                for a number, or a vector of them: DLPack's code for its kind, and its bits
lanes, alignment       for a vector such as float4
to, is_const           for a pointer: the type that it leads to, and whether that is read-only
fields                 for a struct that can be given field by field: a name, an offset and a type for each
is_incomplete          for a struct of which the compiler has told only the name
is_enum, is_unknown    the second is for a parameter of which only the size can be trusted
alias                  the name of its typedef
of, count              for an array
"""

import re
import sys
from typing import Any

CType = dict[str, Any]

INT, UINT, FLOAT, BFLOAT, COMPLEX, BOOL, E4M3, E5M2, E8M0, E2M1 = 0, 1, 2, 4, 5, 6, 10, 12, 14, 17
POINTER_BYTES = 8
LONG_BITS = 32 if sys.platform == "win32" else 64  # a kernel has the host's

_SCALARS = {
    "__half": (FLOAT, 16), "__half_raw": (FLOAT, 16), "cutlass::half_t": (FLOAT, 16), "c10::Half": (FLOAT, 16),
    "__nv_bfloat16": (BFLOAT, 16), "__nv_bfloat16_raw": (BFLOAT, 16), "cutlass::bfloat16_t": (BFLOAT, 16),
    "c10::BFloat16": (BFLOAT, 16), "__nv_fp8_e4m3": (E4M3, 8), "__nv_fp8_e5m2": (E5M2, 8), "__nv_fp8_e8m0": (E8M0, 8),
}  # fmt: skip
_PACKED = {
    "__half2": (FLOAT, 16, 2), "__half2_raw": (FLOAT, 16, 2), "__nv_bfloat162": (BFLOAT, 16, 2),
    "__nv_bfloat162_raw": (BFLOAT, 16, 2), "__nv_fp8x2_e4m3": (E4M3, 8, 2), "__nv_fp8x4_e4m3": (E4M3, 8, 4),
    "__nv_fp8x2_e5m2": (E5M2, 8, 2), "__nv_fp8x4_e5m2": (E5M2, 8, 4), "__nv_fp8x2_e8m0": (E8M0, 8, 2),
    "__nv_fp8x4_e8m0": (E8M0, 8, 4), "__nv_fp4x2_e2m1": (E2M1, 4, 2), "__nv_fp4x4_e2m1": (E2M1, 4, 4),
}  # fmt: skip
_LANES = {
    "char": (INT, 8), "short": (INT, 16), "int": (INT, 32), "long": (INT, LONG_BITS), "longlong": (INT, 64),
    "float": (FLOAT, 32), "double": (FLOAT, 64),
}  # fmt: skip


def number(name: str, code: int, bits: int) -> CType:
    return {"name": name, "size": bits // 8, "element": [code, bits]}


def pointer(target: CType, *, is_const: bool) -> CType:
    name = target["name"]
    if name.endswith("*"):
        name += "const *" if is_const else "*"
    else:
        name = f"const {name} *" if is_const else f"{name} *"
    return {"name": name, "size": POINTER_BYTES, "to": target, "is_const": is_const}


def of_class(name: str) -> CType:
    """What is known of a class by its name: some of CUDA's stand for numbers."""
    if name in _SCALARS:
        return number(name, *_SCALARS[name])
    if name in _PACKED:
        return _vector(name, *_PACKED[name])
    if found := re.fullmatch(r"(?:\w+::)*complex<(float|double)>", name):
        return number(name, COMPLEX, 2 * _LANES[found[1]][1])
    found = re.fullmatch(r"(u?)([a-z]+?)([1-4])(?:_(16|32)a)?", name)
    if not found or found[2] not in _LANES or (found[1] and _LANES[found[2]][0] == FLOAT):
        return {"name": name}
    code, bits = _LANES[found[2]]
    made = _vector(name, UINT if found[1] else code, bits, int(found[3]))
    return made | {"alignment": int(found[4])} if found[4] else made


def _vector(name: str, code: int, bits: int, lanes: int) -> CType:
    size = bits * lanes // 8
    alignment = bits // 8 if lanes == 3 else min(size, 16)
    return {"name": name, "size": size, "element": [code, bits], "lanes": lanes, "alignment": alignment}

"""The types of arrays' elements, and the TOML's tables that give one for each member of an enum."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cudagen.model import Api, Enum
from cudagen.spec import Library
from cudagen.spec.expressions import Helper, Name

PAIRS = 64  # is added to the code of a complex number's parts, where DLPack has none for the whole
_OWN_CODE = 96

# DLPack's code for each, and its bits. Any array will do for `bytes`.
ELEMENTS: dict[str, tuple[int | None, int]] = {
    "bytes": (None, 8),
    **{f"int{bits}": (0, bits) for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (4, 8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    **{f"complex{bits}": (5, bits) for bits in (32, 64, 128)},
    "bcomplex32": (18, 32),
    **{f"complex_int{bits}": (PAIRS, 2 * bits) for bits in (4, 8, 16, 32, 64)},
    **{f"complex_uint{bits}": (PAIRS + 1, 2 * bits) for bits in (4, 8, 16, 32, 64)},
    "float8_e4m3fn": (10, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m3fnu": (_OWN_CODE, 8),
    "float8_e8m0fnu": (14, 8),
    "float6_e2m3fn": (15, 6),
    "float6_e3m2fn": (16, 6),
    "float4_e2m1fn": (17, 4),
}


@dataclass(frozen=True)
class Unmapped:
    """A member of an enum that stands for a type, and that a table of such types lacks."""

    helper: str
    member: str


def elements_in(helper: Helper) -> dict[str, str]:
    """By enumerator. It is empty unless the helper is a table of element types."""
    cases = helper.cases.items()
    return {member: each.path for member, each in cases if isinstance(each, Name) and each.path in ELEMENTS}


def members_by_dtype(helper: Helper, values: Mapping[str, int]) -> tuple[tuple[str, int], ...]:
    """Of the members that stand for one type, the first counts."""
    found: dict[str, int] = {}
    for member, element in elements_in(helper).items():
        if member in values and element != "bytes":
            found.setdefault(element, values[member])
    return tuple(found.items())


def unmapped(library: Library, api: Api) -> Iterator[Unmapped]:
    """For each table of element types that the library can use, its lenders' too."""
    enums = [each for each in api.definitions.values() if isinstance(each, Enum)]
    for name, helper in library.helpers.items():
        mapped = {api.values[member] for member in helper.cases if member in api.values}
        for enum in enums if elements_in(helper) else ():
            if any(member.name in helper.cases for member in enum.members):
                yield from (Unmapped(name, member.name) for member in enum.members if member.value not in mapped)

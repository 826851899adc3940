"""Each target's models, against libclang for that target. For Windows it reads the headers as Microsoft's compiler does."""

from importlib.util import find_spec
from pathlib import Path

import pytest
from cudagen.compiler import find_compiler
from cudagen.parse import load_api
from cudagen.selection import select
from cudagen.targets import TARGETS
from support.oracle import differences
from support.own import write_library
from support.toolkits import CACHE

pytestmark = pytest.mark.cross
HEADER = """
#include <stddef.h>
typedef struct { char tag; long count; char low : 3; unsigned high : 5; short middle : 4; wchar_t letter; } mixed;
typedef struct { char tag; long double wide; } aligned;
#define HIGH_CHAR ((char)200)
#define ALL_ONES (~0UL)
#define SIZE sizeof(mixed)
unsigned long paint(mixed *, aligned *);
"""


def clangs_options(target):
    """MinGW's headers stand for the C library of Windows. They are written for GNU's dialect."""
    builtin = Path(find_spec("ziglang").origin).with_name("lib") / "include"
    folders = [each for each in find_compiler(target, CACHE).system_dirs if each != builtin]
    triple = "x86_64-pc-windows-msvc" if target.is_windows else f"{target.machine}-linux-gnu"
    dialect = ["-fgnuc-version=4.2.1", "-U_MSC_VER", "-fno-ms-compatibility", "-D__MINGW32__", "-D__MINGW64__"]
    return [
        f"--target={triple}",
        "-nostdinc",
        *(dialect if target.is_windows else []),
        *(f"-idirafter{each}" for each in folders),
    ], folders


def compare(located, target, lent=()):
    api, (options, system) = load_api(located, CACHE), clangs_options(target)
    return api, differences(api, located.include_dirs, lent, options, system)


@pytest.mark.parametrize(
    ("name", "size", "high_char", "bits"),
    [("linux-x86_64", 24, -56, 64), ("linux-aarch64", 24, 200, 64), ("windows-x86_64", 20, -56, 32)],
)
def test_the_types_that_differ(name, size, high_char, bits, tmp_path):
    toml = write_library(tmp_path, HEADER, toml='windows.dll = "paint.dll"')
    (located,) = select(None, [str(toml)], CACHE, target=TARGETS[name]).libraries
    api, found = compare(located, TARGETS[name], lent=["none.h"])
    assert found == {}
    assert {each.name: each.value for each in api.constants} == {
        "HIGH_CHAR": high_char,
        "ALL_ONES": 2**bits - 1,
        "SIZE": size,
    }


def has_same_bits(key, *sides):
    """Microsoft's compiler makes 0xffffff00 negative in an enum. We keep it as written, for the unsigned that takes it."""
    if key[0] != "enum" or None in sides:
        return False
    ours, theirs = ((size, [(name, value % 2**32) for name, value in members]) for size, members in sides)
    return ours == theirs


@pytest.mark.parametrize("release", ["13.1", pytest.param("12.9", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("name", ["linux-aarch64", "windows-x86_64"])
def test_nvidias_headers(name, release):
    for located in select(release, ["all"], CACHE, headers_only=True, target=TARGETS[name]).libraries:
        _, found = compare(located, TARGETS[name], ["cuda.h"] if located.library.name == "cufile" else [])
        found.pop(("function", "cuFileDriverClose"), None)  # a macro hides this declaration behind that of _v2
        assert {key: pair for key, pair in found.items() if not has_same_bits(key, *pair)} == {}, located.library.name

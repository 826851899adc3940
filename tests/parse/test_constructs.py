"""Small headers, one for each kind of C construct."""

import ast
import ctypes
import pickle
import re
from pathlib import Path

import pytest
from cudagen.model import Named, declaration
from cudagen.model.serialize import dumps, loads
from pyclibrary import CParser
from support.builds import cudagen, imported
from support.oracle import differences
from support.toolkits import model, write_toolkit

HERE = Path(__file__).parent
AWKWARD = (HERE / "awkward.h").read_text()
EXPECTED = (HERE / "awkward.expected").read_text().splitlines()
COMPILERS = ["cc", pytest.param("clang", marks=pytest.mark.clang)]

CONSTRUCTS = {
    "declarators": "int (*(*table)[3])(char); typedef int (*(*T)[3])(char); typedef int (A[2])[3], B[2][3], *C[4]; void (*signal_like(int, void (*)(int)))(int);",
    "unnamed parameters": "typedef int T; struct S; void f(int, T, T *, const T *const, int (*)(T), int [], int (*)[2], unsigned, struct S *);",
    "specifiers in any order": "long unsigned int const typedef L; int long long unsigned f(char signed a, double long b, short c);",
    "names that pyclibrary reserves": "struct S { int near, far, __x, size_t_, wchar; }; int bool_(int __stdcall_, int new);",
    "bit-fields": "enum E { A, B }; struct S { int a : 3, : 0, b : 1; unsigned long long c : 40; _Bool d : 1; enum E e : 2; char f; };",
    "packing": "#pragma pack(push, 2)\nstruct P { char c; long l; };\n#pragma pack(pop)\nstruct Q { char c; long l __attribute__((packed)); };",
    "alignment": "struct __attribute__((aligned(32))) A { char c; }; struct B { char c; _Alignas(16) int i; struct A a; };",
    "nesting": "struct O { struct I { int x; } i; union { struct { int a, b; }; long c; }; struct { char d; } e[2], *p; enum { IN = 3 } k; };",
    "forward declarations": "struct L; typedef struct L L; struct L { L *next; struct M *other; }; enum E; enum E { X = 1 };",
    "flexible arrays": "struct F { int n; long data[]; }; struct Z { int n; char none[0]; };",
    "wide enums": "enum W { HUGE = 1ull << 40 }; enum N { LOW = -(1ll << 40) }; enum __attribute__((packed)) S { TINY };",
    "expressions": "struct S { int i; }; enum { A = sizeof(struct S) * 2, B = 1 ? ',' : ';', C = _Alignof(long), D = '}' };",
    "attributes": '__attribute__((nonnull(1), visibility("default"))) extern int f(char *__restrict p) __attribute__((warn_unused_result));',
    "variadic and old-style": "int log_it(const char *format, ...); int old();",
    "bodies and assertions": '_Static_assert(1, "a; }"); static inline int f(int x) { struct L { int y; } l = {x}; return l.y; } int g(void);',
    "functions by typedef": "typedef int Fn(int); Fn f; Fn *g(Fn *h);",
    "the C library's types": "#include <stdint.h>\n#include <stddef.h>\nstruct S { uint8_t a; intptr_t b; size_t c; wchar_t d; __int128 e; };",
    "macros that shape declarations": "#define DECLARE(n) typedef struct n##_st *n\nDECLARE(H);\n#define N (2 + 1)\nstruct S { int a[N * 2]; };",
}


@pytest.mark.parametrize("text", CONSTRUCTS.values(), ids=CONSTRUCTS)
def test_construct_is_read_as_libclang_reads_it(text, tmp_path):
    api = model(write_toolkit(tmp_path, text))
    assert differences(api, [tmp_path / "include"]) == {}
    assert loads(dumps(api)) == api


def test_the_constructs_compile_into_a_module(tmp_path):
    """Renamed apart, since they share one header."""
    words = r"(?<!\.)\b([A-Z]|[fghkp]|Fn|IN|LOW)\b(?!')"
    text = "\n".join(re.sub(words, rf"\1_{index}", text) for index, text in enumerate(CONSTRUCTS.values()))
    result = cudagen(
        "build", "--cuda-home", write_toolkit(tmp_path / "cuda", text), "--out", tmp_path, "--package", "constructs"
    )
    assert result.returncode == 0, result.stderr
    module = imported("driver", tmp_path, "constructs")
    bits = module.S_4(a=-4, b=-1, c=2**40 - 1, d=True, e=module.E_4.B_4)
    assert (bits.a, bits.b, bits.c, bits.d, bits.e, bits.f_4) == (-4, -1, 2**40 - 1, True, module.E_4.B_4, 0)
    with pytest.raises(OverflowError):
        bits.a = 4
    assert module.f_14(7) == 7
    assert (module.W_10.HUGE, module.N_10.LOW_10, module.sizeof(module.S_10)) == (2**40, -(2**40), 1)
    assert "`log_it` (`cuda.h:" in (tmp_path / "constructs/driver.report.md").read_text()


def model_lines(api):
    values = {m.name: m.value for e in api.enums for m in e.members} | {c.name: c.value for c in api.constants}
    yield from (f"{name} = {value}" for name, value in values.items())
    for record in api.records:
        name = api.public_name(record)
        yield f"sizeof {name} = {record.size}, alignment {record.alignment}"
        yield from (f"offset {name}.{field.name} = {field.offset}" for field in api.members(record))


@pytest.mark.parametrize("compiler", COMPILERS)
def test_awkward_header_in_the_model(compiler, tmp_path):
    result = cudagen("parse", "--cuda-home", write_toolkit(tmp_path, AWKWARD), env={"CC": compiler})
    api = loads(result.stdout)
    assert set(EXPECTED) <= set(model_lines(api))
    make_thing, twice = api.functions
    assert (make_thing.name, make_thing.symbol, make_thing.deprecated) == ("makeThing", "makeThing_v2", True)
    assert declaration(make_thing.signature) == "int (int from, const char *const *in)"
    assert (twice.name, twice.symbol) == ("twice", None)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_awkward_header_in_a_compiled_module(compiler, tmp_path):
    package = f"awkward_{compiler}"
    arguments = ("--cuda-home", write_toolkit(tmp_path / "cuda", AWKWARD), "--out", tmp_path, "--package", package)
    result = cudagen("build", *arguments, env={"CC": compiler})
    assert result.returncode == 0, result.stderr
    module = imported("driver", tmp_path, package)
    names = {name: getattr(module, name) for name in module.__all__}
    values = {
        name: value for each in names.values() for name, value in getattr(each, "__members__", {}).items()
    } | names
    for line in EXPECTED:
        match line.replace(",", "").split():
            case [name, "=", value]:
                assert values[name] == int(value)
            case ["sizeof", name, "=", size, "alignment", alignment]:
                assert module.sizeof(names[name]) == len(bytes(names[name]())) == int(size)
                assert all(struct.getPtr() % int(alignment) == 0 for struct in [names[name]() for _ in range(20)])
            case ["offset", path, "=", offset]:
                name, field = path.replace("lambda", "lambda_").split(".")
                value = {"reserved": b"\1" * 32, "d": 5e-324}.get(field, 1)
                assert bytes(names[name](**{field: value})).index(1) == int(offset)
    grid = module.Grid()
    grid.cells[2][6] = -2
    assert ctypes.c_short.from_address(grid.getPtr() + 40).value == -2
    assert bytes(module.Flags(on=1, level=5, rest=3)) == bytes([0b1011, 3, 0, 0])
    assert pickle.loads(pickle.dumps(grid)) == grid
    assert module.twice(21) == 42


def test_an_enum_that_pyclibrary_files_only_under_types_is_recovered(tmp_path):
    text = "enum Late_enum;\ntypedef enum Late_enum Late;\nenum Late_enum { FIRST = 1u<<0, SECOND = FIRST | 2 };\n"
    folder = write_toolkit(tmp_path, text)
    plain = CParser([str(folder / "include/cuda.h")]).defs
    assert "Late" in plain["types"] and "SECOND" not in plain["values"]
    enum = model(folder).definition(Named("Late"))
    assert [(m.name, m.value, m.expression) for m in enum.members] == [
        ("FIRST", 1, "1u<<0"),
        ("SECOND", 3, "FIRST | 2"),
    ]


def test_macros_of_every_kind(tmp_path):
    text = r"""
        typedef int T; enum { E = 4 }; int f(void);
        #define REAL (1.0f / 4)
        #define TEXT "a\"b" "\\c"
        #define NEGATIVE (-0x7fffffffffffffffLL - 1)
        #define ALL (~0ull)
        #define SIZE sizeof(T[3])
        #define TYPE T
        #define MEMBER E
        #define CALL f()
        #define DIVISION (1 / 0)
        #define OPEN (
        #define WITH(x) x
        #define GONE 1
        #undef GONE
        static const int LIMIT = E * 2;
        extern int counter;
    """
    api = model(write_toolkit(tmp_path, text))
    constants = {"REAL": 0.25, "TEXT": 'a"b\\c', "NEGATIVE": -(2**63), "ALL": 2**64 - 1, "SIZE": 12, "LIMIT": 8}
    assert {c.name: c.value for c in api.constants} == constants | {"CUDA_VERSION": 13010}
    assert {a.name: a.target for a in api.aliases} == {"TYPE": "T", "MEMBER": "E"}
    assert {o.name for o in api.omissions} == {"CALL", "DIVISION", "OPEN", "WITH"}
    assert [each.name for each in api.variables] == ["counter"]


def test_no_header_text_is_run(tmp_path):
    text = f'#define X __import__("os").system("touch {tmp_path}/ran")\nenum {{ exit = 1, A = exit }};\nint quit[A];'
    assert [m.value for m in model(write_toolkit(tmp_path, text)).enums[0].members] == [1, 1]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"Unsigned shifts", b"D\xe9calages non sign\xe9s"),
        lambda data: data.rstrip(),
    ],
    ids=["CRLF", "BOM", "Latin-1", "no last newline"],
)
def test_a_header_gives_the_same_model_however_and_wherever_it_was_saved(save, tmp_path):
    text = f"/** Documented.\n * \\param x - The x\n */\nint f(int x);\n{AWKWARD}"
    clean, other = write_toolkit(tmp_path / "clean", text), write_toolkit(tmp_path / 'my "tool kit" é', text)
    header = other / "include/cuda.h"
    header.write_bytes(save(header.read_bytes()))
    models = [cudagen("parse", "--cuda-home", folder, cache_dir=folder / "a cache").stdout for folder in (clean, other)]
    assert models[0] == models[1] and "The x" in models[0]


def test_quotes_and_backslashes_in_comments_stay_text(tmp_path):
    comment = r'''Ends """ and ''' + "'''" + r''' in C:\new\x "quoted" ??/ {{ 1 }} {% x %} é \N{x} and "'''
    text = f"""
        /** {comment} */
        typedef enum {{
            A /**< {comment} */
        }} E;
        /** {comment} */
        typedef struct {{
            int x; /**< {comment} */
        }} S;
        /** {comment} */
        int f(void);
        #define TEXT "\\"); import os #\\n"
    """
    result = cudagen(
        "build", "--cuda-home", write_toolkit(tmp_path / "a b", text), "--out", tmp_path / "c d", "--package", "quoted"
    )
    assert result.returncode == 0, result.stderr
    module = imported("driver", tmp_path / "c d", "quoted")
    assert all(comment in each.__doc__ for each in (module.E, *module.E, module.S, module.S.x, module.f))
    assert module.TEXT == '"); import os #\n'
    stub = ast.parse((tmp_path / "c d/quoted/driver.pyi").read_text())
    assert sum(comment in str(node.value) for node in ast.walk(stub) if isinstance(node, ast.Constant)) == 5


@pytest.mark.clang
def test_the_model_is_the_same_for_gcc_and_clang():
    models = [cudagen("parse", "--cuda-version", "13.1", env={"CC": compiler}).stdout for compiler in ("gcc", "clang")]
    assert models[0] == models[1] != ""


@pytest.mark.clang
def test_the_numbers_are_the_targets_and_not_this_machines(tmp_path):
    folder = write_toolkit(tmp_path, "typedef struct { char c; long l; void *p; } S;\n#define C ((char)-1)")
    for target, size, character in (
        ("aarch64-linux-gnu", 24, 255),
        ("i686-linux-gnu", 12, -1),
        ("s390x-linux-gnu", 24, 255),
    ):
        api = loads(cudagen("parse", "--cuda-home", folder, env={"CC": f"clang --target={target}"}).stdout)
        assert (api.records[0].size, api.constants[0].value) == (size, character)

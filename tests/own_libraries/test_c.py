"""What other libraries' headers do that CUDA's own do not."""

import ast
import ctypes
import pickle
from pathlib import Path

import pytest
from cudagen.plan.names import snake_case
from support.builds import cudagen
from support.conda import c_libraries
from support.own import bound, report_of, sibling, write_library
from support.toolkits import model, toolkit

HEADER = """
    #include <stdarg.h>
    #include <stdio.h>
    #include <string.h>
    #include <zlib.h>

    typedef void (*odd_logger)(const char *format, va_list arguments);
    int odd_vlog(const char *format, va_list arguments);
    int odd_set_logger(odd_logger logger);

    typedef struct { int first;
    #ifndef NDEBUG
        int only_when_debugging;
    #endif
    #ifdef _GNU_SOURCE
        int only_with_gnu;
    #endif
        prelude_number last[ODD_LENGTH]; } odd_layout;
    static inline int odd_last(odd_layout layout) { return layout.last[ODD_LENGTH - 1]; }

    int odd_twice(int x);
    int odd_absent(void);
    extern int odd_variable;
    static inline int odd_four_times(int x) { return odd_twice(odd_twice(x)) + strlen(""); }
    static inline int odd_eight_times(int x) { return 2 * odd_four_times(x); }
    static inline int odd_needs_absent(void) { return odd_absent(); }
    static inline int odd_reads_variable(void) { return odd_variable; }
    static inline unsigned long odd_calls_zlib(void) { return compressBound(1); }
    inline __attribute__((noinline)) int odd_plain_inline(void) { return 7; }

    typedef struct { float _Complex narrow; double _Complex wide; } odd_pair;
    double _Complex odd_square(float _Complex z);
    void odd_get_unit(double _Complex *unit);

    struct odd_stat { int inode; };
    int odd_stat(struct odd_stat *result);
    struct odd_a { int one; };
    typedef struct odd_b { double two; } odd_a;
    int odd_takes_tag(struct odd_a value);
    typedef struct { int x; } text;
    int is_available(void);

    typedef int odd_vector __attribute__((vector_size(16)));
    odd_vector odd_vectorised(void);
    typedef struct odd_shared { _Atomic(int) count; } odd_shared;
    odd_shared *odd_share(void);
    typedef unsigned char odd_uuid[16];
    int odd_first_byte(const odd_uuid uuid);
    typedef const int odd_fixed;
    int odd_fixed_plus_one(odd_fixed x);
    _Bool odd_ask(_Bool (*predicate)(void *, long), void *data);
"""
CODE = """
    int odd_set_logger(odd_logger logger) { return logger != 0; }
    int odd_twice(int x) { return 2 * x; }
    double _Complex odd_square(float _Complex z) { return z * z; }
    void odd_get_unit(double _Complex *unit) { *unit = 1i; }
    int odd_stat(struct odd_stat *result) { return result->inode = 9, 0; }
    int odd_takes_tag(struct odd_a value) { return value.one; }
    int is_available(void) { return 5; }
    odd_shared *odd_share(void) { static odd_shared shared; return &shared; }
    int odd_first_byte(const odd_uuid uuid) { return uuid[0]; }
    int odd_fixed_plus_one(odd_fixed x) { return x + 1; }
    _Bool odd_ask(_Bool (*predicate)(void *, long), void *data) { return predicate(data, -3); }
"""
TOML = '''
    defines = ["ODD_LENGTH=3"]
    prelude = """typedef short prelude_number; /* \\"\\"\\" \\\\n */"""
    [python]
    rules = ["callback", "named_text", "evident_output", "const_struct"]
'''


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    flags = ["-DODD_LENGTH=3", "-Dprelude_number=short", f"-L{c_libraries() / 'lib'}", "-lz"]
    return bound(write_library(tmp_path_factory.mktemp("odd"), HEADER, CODE, TOML, "odd", flags))


def test_a_module_has_only_its_own_librarys_names(odd):
    assert not {"printf", "FILE", "compress", "Z_OK", "z_stream"} & set(odd.__all__)
    assert "- `zlib.h` (`odd.h:5`): another library's header" in report_of(odd)


def test_whatever_is_left_out_has_a_line_in_the_report(odd):
    left_out = {
        "odd_vlog": "va_list",
        "odd_reads_variable": "needs odd_variable",
        "odd_calls_zlib": "needs compressBound",
        "odd_vector": "vector_size",
        "odd_vectorised": "uses odd_vector",
        "struct odd_shared": "Atomic",
        "odd_uuid": "needs no class",
    }
    lines = {line.split("`")[1]: line for line in report_of(odd).split("## Left out")[1].splitlines() if "`" in line}
    assert all(cause in lines[name] and not hasattr(odd, name) for name, cause in left_out.items())
    assert odd.odd_set_logger(1) == 1 and isinstance(odd.odd_share(), odd.odd_shared)


def test_the_parser_and_the_compiler_see_the_same_macros(odd):
    layout = odd.odd_layout(only_when_debugging=1, only_with_gnu=2, last=[3, 4, 5])
    assert odd.odd_last(layout) == 5


@pytest.mark.slow
def test_a_macro_in_cflags_that_changes_a_struct_is_an_error(tmp_path):
    toml = write_library(tmp_path, "typedef struct { int a;\n#ifdef WIDE\nint b;\n#endif\n} paint_point;")
    result = cudagen("build", "--library", toml, cwd=tmp_path, env={"CFLAGS": "-DWIDE -O0"})
    assert result.returncode == 2 and "paint_point is not as it was parsed" in result.stderr


def test_inline_functions_call_the_library(odd):
    assert (odd.odd_four_times(1), odd.odd_eight_times(1), odd.odd_plain_inline()) == (4, 8, 7)
    with pytest.raises(odd.LoadError, match="no symbol odd_absent"):
        odd.odd_needs_absent()


def test_complex_numbers(odd):
    assert (odd.odd_square(1 + 2j), odd.odd_square(3), odd.odd_get_unit()) == (-3 + 4j, 9, 1j)
    pair = odd.odd_pair(narrow=0.5j, wide=1e300 - 2j)
    assert (pair.narrow, pair.wide) == (0.5j, 1e300 - 2j)
    assert bytes(pair) == bytes((ctypes.c_float * 2)(0, 0.5)) + bytes((ctypes.c_double * 2)(1e300, -2))
    with pytest.raises(OverflowError):
        pair.narrow = 1e300j


def test_a_tag_stands_beside_a_function_or_a_typedef_of_its_name(odd):
    assert odd.odd_stat()[0] == 0 and odd.odd_stat()[1] == odd.struct_odd_stat(inode=9)
    assert odd.odd_takes_tag(odd.struct_odd_a(one=4)) == 4 and odd.odd_a is odd.odd_b
    with pytest.raises(TypeError, match="expected struct_odd_a, not odd_a"):
        odd.odd_takes_tag(odd.odd_a())
    assert (odd.is_available_(), odd.is_available("odd_twice"), odd.text(x=1).x) == (5, True, 1)
    assert "- `struct odd_stat` is `struct_odd_stat`" in report_of(odd)


def test_typedefs_that_hide_an_array_or_a_const(odd):
    assert (odd.odd_first_byte(b"\7" * 16), odd.odd_fixed_plus_one(2)) == (7, 3)
    assert odd.odd_ask(lambda data, number: number == data, -3) is True


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ExecC2C", "exec_c2c"), ("GetP2PStatus", "get_p2p_status"), ("Memcpy2DAsync", "memcpy2d_async"), ("Im2Col", "im2_col"),
     ("GetNvLinkState_v2", "get_nvlink_state_v2"), ("GetUUID", "get_uuid")],
)  # fmt: skip
def test_snake_case(name, expected):
    assert snake_case(name, ["NvLink"]) == expected


STATUSES = {
    "struct": (
        "typedef enum { FINE, BROKEN = 5 } code; typedef struct { code err; int more; } paint_status;",
        "(paint_status){x, 7}",
        'status = "paint_status"',
    ),
    "macros of a typedef": (
        "typedef int paint_status;\n#define FINE 0\n#define BROKEN 5\n#define OTHER 9\n",
        "x",
        'status = "paint_status"\n[enums]\npaint_status = { macros = ["FINE", "BR*"] }',
    ),
    "macros of an int": (
        "#define paint_status int\n#define FINE 0\n#define BROKEN 5\n",
        "x",
        'status = "Code"\n[enums]\nCode = { type = "int", macros = ["FINE", "BROKEN"] }',
    ),
    "no names": ("typedef long paint_status;", "x", 'status = "paint_status"'),
    "success is not 0": (
        "typedef enum { FINE = 1, BROKEN = 6 } paint_status;",
        "x + 1",
        'status = "paint_status"\nsuccess = "FINE"',
    ),
}


@pytest.mark.parametrize("kind", STATUSES)
def test_each_kind_of_status(kind, tmp_path):
    types, status, toml = STATUSES[kind]
    header = f"{types}\npaint_status paint_get(int x, int *value); short paint_other(void);"
    code = f"paint_status paint_get(int x, int *value) {{ *value = 42; return {status}; }} short paint_other() {{ return -2; }}"
    path = write_library(tmp_path, header, code, f'[python]\n{toml}\n[functions]\npaint_get.value = "out"')
    returning, raising = bound(path), bound(path, "--errors", "raise")
    (fine, value), (broken, nothing) = returning.paint_get(0), returning.paint_get(5)
    assert (value, nothing, raising.paint_get(0), raising.paint_other(), returning.paint_other()) == (
        42,
        None,
        42,
        -2,
        -2,
    )
    with pytest.raises(raising.PaintError) as caught:
        raising.paint_get(5)
    error = pickle.loads(pickle.dumps(caught.value))
    if kind == "struct":
        assert broken.more == error.detail.more == 7
        fine, broken = fine.err, broken.err
    expected = [0, 5, 5] if kind == "no names" else ["FINE", "BROKEN", "BROKEN"]
    assert [getattr(each, "name", each) for each in (fine, broken, error.status)] == expected


def test_types_that_it_shares_with_the_runtime_are_the_runtimes(tmp_path):
    header = """
        #include <cuda_runtime_api.h>
        #include <cuda.h>
        typedef struct { struct cudaExtent extent; enum cudaMemcpyKind kind; } paint_job;
        static inline cudaStream_t paint_stream(cudaStream_t stream) { return stream; }
        static inline CUdeviceptr paint_pointer(CUdeviceptr pointer) { return pointer; }
        static inline struct cudaExtent paint_grow(struct cudaExtent extent) { return extent.depth++, extent; }
    """
    toml = write_library(tmp_path, header, toml='shares_types_with = ["runtime"]')
    libraries = ["--library", "runtime", "--library", "driver", "--only", "paint*"]
    paint = bound(toml, "--cuda-version", "13.1", *libraries)
    job = paint.paint_job(kind=2)  # before the runtime has made either class
    runtime, driver = sibling(paint, "runtime"), sibling(paint, "driver")
    assert job.kind is runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost and type(job.extent) is runtime.cudaExtent
    job.extent = paint.paint_grow(runtime.cudaExtent(depth=2))
    assert paint.paint_grow(job.extent) == runtime.cudaExtent(depth=4)
    assert paint.paint_stream(driver.CUstream(5)) == runtime.cudaStream_t(5)
    array = type("Array", (), {"__cuda_array_interface__": {"data": (1 << 46, False)}})()
    assert paint.paint_pointer(array) == driver.CUdeviceptr(1 << 46) and not hasattr(paint, "cudaMalloc")


def test_destroyed_by_a_function_that_takes_the_handle_by_value(tmp_path):
    header = "typedef struct pen *pen_t; pen_t pen_make(void); void pen_free(pen_t pen); int pen_count(void);"
    code = "#include <stdlib.h>\npen_t pen_make(void) { return malloc(8); } void pen_free(pen_t pen) { free(pen); }"
    paint = bound(write_library(tmp_path / "good", header, code, '[types]\npen_t.destroyed_by = "pen_free"'))
    pen = paint.pen_make()
    paint.pen_free(pen)
    with pytest.raises(ValueError, match="has been destroyed"):
        paint.pen_free(pen)
    toml = write_library(tmp_path / "bad", header, toml='[types]\npen_t.destroyed_by = "pen_count"')
    result = cudagen("generate", "--library", toml, "--out", tmp_path / "out")
    assert result.returncode == 2 and "destroyed_by: pen_count must take a pen_t" in result.stderr


def test_one_users_library_shares_anothers_types(tmp_path):
    write_library(tmp_path, "#pragma once\ntypedef struct { int x; } base_point; int base_f(void);", name="base")
    header = '#include "base.h"\nstatic inline int paint_x(base_point point) { return point.x; }'
    toml = write_library(tmp_path, header, toml='shares_types_with = ["base.toml"]')
    paint = bound(toml, "--library", tmp_path / "base.toml")
    assert paint.paint_x(sibling(paint, "base").base_point(x=3)) == 3 and not hasattr(paint, "base_f")


def test_in_a_toolkits_one_folder_each_library_keeps_to_its_own_headers(tmp_path):
    """cuRAND's header includes all of the runtime's."""
    for folder in toolkit("13.1", "runtime").include_dirs:
        for path in (path for path in folder.rglob("*") if path.is_file()):
            link = tmp_path / "cuda/include" / path.relative_to(folder)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    (tmp_path / "cuda/include/dice.h").write_text(
        '#include <cuda_runtime.h>\n#include "dice_more.h"\nint diceRoll(dim3);'
    )
    (tmp_path / "cuda/include/dice_more.h").write_text("int diceMore(void);")
    (tmp_path / "dice.toml").write_text(
        '[library]\ntitle = "Dice"\nheaders = ["dice.h"]\nsoname = "d"\ncomponents = ["x"]'
    )
    assert [f.name for f in model(tmp_path / "cuda", tmp_path / "dice.toml").functions] == ["diceMore", "diceRoll"]


def test_text_from_a_toml_stays_text(tmp_path):
    toml = write_library(tmp_path, "int paint_f(int *x);", toml="""
        remedy = '"); } \\ ??/'
        [functions]
        paint_f.x = { role = "raw", reason = "[a](b) <c>\\n# d" }
    """)  # fmt: skip
    title = '"""\\N{x} {{ 1 }}'
    toml.write_text(toml.read_text().replace('"Paint"', f"'{title}'"))
    paint = bound(toml)
    assert (
        paint.__doc__
        == f"{title}."
        == ast.get_docstring(ast.parse(Path(paint.__file__).with_name("paint.pyi").read_text()))
    )
    with pytest.raises(paint.LoadError) as caught:
        paint.paint_f(None)
    assert '"); } \\ ??/' in str(caught.value) and r"\[a\](b) \<c\> \# d" in report_of(paint)

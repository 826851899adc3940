"""What a header gives with the shortest TOML: no guess that can overrun memory, and a report that says what to add."""

import array
import gc
import sys
import tomllib
import tracemalloc
from pathlib import Path

import pytest
from cudagen.emit.report import summary
from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.plan import plan_package
from cudagen.plan.emptiness import refuse_empty
from cudagen.plan.suggestions import for_functions
from cudagen.spec import load_library
from support.builds import cudagen
from support.conda import c_libraries
from support.own import bound, left_out_of, likely_entries, report_of, write_library
from support.toolkits import model, planned

HEADER = """
    #include <stddef.h>
    typedef struct cam_s cam;
    typedef struct { int a; } num;
    typedef num num_t[1];
    typedef struct { int a; } nameless_t[1];
    typedef void handler(int);
    typedef const char *name_t;
    typedef unsigned char key16[16];
    typedef const int fixed;
    enum { SIDES = 3 };
    typedef struct { int (*visit)(void *); void *user_data; } visitor;
    typedef struct { const int id; } stamped;

    void get_matrix(cam *c, float *matrix);
    int cam_create(cam **made);
    int cam_get_width(cam *c, int *width);
    void run_native(void (*kernel)(void *), void *args, size_t cb_args);
    void run_on_copy(void (*kernel)(void *), void *data, size_t size);
    void fill(cam *c, const float *points, size_t count);
    int visit_now(int (*visit)(void *), void *data);
    int visit_struct(const visitor *v);
    void listen_with(int (*listener)(void *), void *data);
    int tell(int which);
    int with_key(fixed (*check)(void *, key16), void *data);

    int num_of(num_t x);
    int nameless_of(nameless_t x);
    int is_set(handler h);
    void make(unsigned char out[16]);
    void make_key(key16 out);
    float sum(const float sides[static SIDES]);
    void make_identity(double m[2][2]);
    int first_of(int n, const int values[n]);
    size_t length_of(name_t name);
    typedef const char *owned_t;
    void owned_free(owned_t owned);
    int peek(volatile int **cell);
    static inline fixed peek_inline(volatile int *volatile *cell) { return cell ? **cell : -1; }
    int only_here(struct unseen *p);
    int library(void);

    int say(const char *format, ...);
    double trace(int n, double a[n][n]);
    stamped stamp(void);
    int later(enum never_defined *e);
    int gone(void) __attribute__((unavailable));
    #define size 3
    #define count(x) (x)
"""
CODE = """
    #undef size
    #include <string.h>
    void get_matrix(cam *c, float *matrix) { for (int i = 0; i < 16; i++) matrix[i] = i; }
    int cam_create(cam **made) { return *made = (cam *)64, 0; }
    int cam_get_width(cam *c, int *width) { return *width = 640, 0; }
    int visit_now(int (*visit)(void *), void *data) { return visit(data); }
    int visit_struct(const visitor *v) { return v->visit(v->user_data); }
    static visitor listeners[4000];
    static int listening;
    void listen_with(int (*listener)(void *), void *data) { listeners[listening++] = (visitor){listener, data}; }
    int tell(int which) { return visit_struct(&listeners[which < 0 ? listening + which : which]); }
    int with_key(fixed (*check)(void *, key16), void *data) { return check(data, (unsigned char *)4096); }
    int num_of(num_t x) { return x->a; }
    int nameless_of(nameless_t x) { return x->a; }
    int is_set(handler h) { return h != 0; }
    void make(unsigned char out[16]) { if (out) memset(out, 7, 16); }
    void make_key(key16 out) { make(out); }
    float sum(const float sides[static SIDES]) { return sides[0] + sides[1] + sides[2]; }
    void make_identity(double m[2][2]) { m[0][0] = m[1][1] = 1; }
    int first_of(int n, const int values[n]) { return values[0]; }
    size_t length_of(name_t name) { return name ? strlen(name) : 99; }
    int peek(volatile int **cell) { return cell ? **cell : -1; }
    int library(void) { return 5; }
"""


@pytest.fixture(scope="module")
def paint(tmp_path_factory):
    return bound(write_library(tmp_path_factory.mktemp("first"), HEADER, CODE))


def test_no_default_rule_makes_room_for_the_library_to_write_to(paint):
    matrix = array.array("f", bytes(64))
    paint.get_matrix(None, matrix)
    assert list(matrix) == list(range(16))
    assert "| out |" not in report_of(paint)


@pytest.mark.parametrize("function", ["run_native", "run_on_copy"])
def test_memory_that_the_library_reads_is_not_taken_for_user_data(paint, function):
    with pytest.raises(TypeError):
        getattr(paint, function)(lambda data: None, b"1234", 4)


@pytest.mark.parametrize("way", ["parameter", "field"])
def test_callbacks_do_not_pile_up(paint, way):
    def memory_after(calls):
        for number in range(calls):
            if way == "parameter":
                assert paint.visit_now(lambda data: data, number) == number
            else:
                assert paint.visit_struct(paint.visitor(visit=lambda data: data, user_data=number)) == number
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = memory_after(2500), memory_after(5000)
    finally:
        tracemalloc.stop()
    assert after - before < 200_000  # they would take 4 MB


def test_the_latest_thousand_callbacks_can_be_called_later_and_an_older_one_is_an_error(paint, monkeypatch):
    paint.listen_with(lambda data: data, 41)
    for _ in range(1500):  # the same pair counts once
        paint.listen_with(abs, -2)
    for number in range(998):
        paint.listen_with(lambda data: data, number)
    assert (paint.tell(0), paint.tell(1), paint.tell(-1)) == (41, 2, 997)
    paint.listen_with(abs, -3)
    unraisable = []
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    paint.tell(0)
    assert "`lifetime`" in str(unraisable[0].exc_value)


def test_typedefs_of_arrays_and_of_functions(paint):
    assert paint.num_of(paint.num(a=6)) == 6 and paint.nameless_of(array.array("i", [8])) == 8
    assert (paint.is_set(None), paint.is_set(4096)) == (0, 1)
    assert paint.with_key(lambda data, key: key + data, 1) == 4097


@pytest.mark.parametrize(
    ("function", "enough"),
    [("make", 16), ("make_key", 16), ("sum", 12), ("make_identity", 32), ("num_of", 4)],
)
def test_an_array_parameter_needs_its_declared_length(paint, function, enough):
    getattr(paint, function)(bytearray(enough))
    with pytest.raises(ValueError):
        getattr(paint, function)(bytearray(enough - 1))


def test_an_array_parameter_is_otherwise_a_pointer(paint):
    paint.make(None)
    assert paint.sum(array.array("f", [1, 2, 4])) == 7 and paint.first_of(1, array.array("i", [9])) == 9
    with pytest.raises(TypeError, match="read-only"):
        paint.make(bytes(16))


def test_a_role_cannot_give_an_array_parameter_too_little_room(tmp_path):
    header = "void corners(float out[4]);"
    with pytest.raises(CudagenError, match="has room for 1, and the header declares 4"):
        planned(None, write_library(tmp_path / "out", header, toml='[functions]\ncorners.out = "out"'))
    module = planned(None, write_library(tmp_path / "any", header, toml='[functions]\ncorners.out = "destination"'))
    assert module.wrappers[0].parameters[0].region.size.value == 4


def test_a_typedef_of_text_takes_text_or_an_address(paint):
    text = array.array("b", b"four\0")
    assert [paint.length_of(each) for each in ("é", b"abc", None, text.buffer_info()[0])] == [2, 3, 99, 4]
    with pytest.raises(TypeError):
        paint.owned_free("Python's own")


def test_what_cython_cannot_spell_and_names_that_our_own_c_uses(paint):
    assert (paint.peek(None), paint.peek_inline(None), paint.library(), paint.size) == (-1, -1, 5, 3)


def test_what_cannot_be_expressed_is_reported_and_counted(paint):
    causes = {
        "say": "variable number",
        "trace": "variable length",
        "stamp": "const field",
        "later": "never defined",
        "gone": "unavailable",
    }
    assert all(cause in left_out_of(paint)[name] and not hasattr(paint, name) for name, cause in causes.items())
    toml = Path(paint.__file__).parents[2] / "paint.toml"
    assert summary(planned(None, toml)).endswith("; 5 functions left out (see paint.report.md)")


def test_the_report_offers_entries_that_can_be_pasted(paint, tmp_path):
    offered = likely_entries(report_of(paint))
    functions = tomllib.loads(offered)["functions"]
    assert functions["cam_create"] == {"made": "out"} and functions["cam_get_width"] == {"width": "out"}
    assert functions["get_matrix"] == {"matrix": "destination"}
    assert functions["fill"] == {"points": {"role": "source", "size": "count"}}
    assert functions["run_on_copy"]["data"] == {"role": "destination", "bytes": "size"}
    module = planned(None, write_library(tmp_path, HEADER, toml=offered))
    assert module.raw == []


def test_the_report_offers_an_output_for_a_new_handle_and_a_reference_for_an_old_one(tmp_path):
    header = """
        typedef struct ihipStream_t *hipStream_t;
        typedef struct { long data[8]; } opaque_t;
        typedef opaque_t *desc_t;
        int hipStreamCreate(hipStream_t *);
        int ltMatmulDescCreate(desc_t *matmulDesc, int computeType);
        int streamDestroy(hipStream_t *stream);
    """
    assert likely_entries_by_key(planned(None, write_library(tmp_path, header))) == {
        "hipStreamCreate.arg0": "out",
        "ltMatmulDescCreate.matmulDesc": "out",
        "streamDestroy.stream": "reference",
    }


def likely_entries_by_key(module):
    return {f"{each.owner}.{each.member}": each.guess.role for each in for_functions(module)}


def refusal_of(toml, only=()):
    plan = plan_package([(load_library(str(toml)), model(None, toml))], Options(only=only))
    with pytest.raises(CudagenError) as caught:
        refuse_empty(plan, ())
    return str(caught.value)


def test_an_empty_module_is_status_2_with_the_cure(tmp_path):
    c_libraries()
    toml = write_library(tmp_path, "#define PAINT_H 1\n#include <sqlite3.h>\n")
    result = cudagen("generate", "--library", toml, "--out", tmp_path / "out")
    assert result.returncode == 2 and 'own_headers = ["sqlite3.h"]' in result.stderr
    assert not (tmp_path / "out/cudabind").exists()


@pytest.mark.parametrize(
    ("header", "only", "cure"),
    [
        ("#ifdef WANTED\nint f(void);\n#endif", (), "`defines`"),
        ("int say(const char *, ...);", (), "say is left out: it takes a variable number"),
        ("int say(const char *, ...); int f(void);", ("say",), "say is left out"),
    ],
)
def test_other_causes_of_an_empty_module(header, only, cure, tmp_path):
    assert cure in refusal_of(write_library(tmp_path, header), only)


@pytest.mark.exhaustive
def test_a_name_that_python_h_has_too_is_refused_with_a_cure_that_works(tmp_path):
    header = "typedef struct { int x; } digit; static inline int paint_x(digit d) { return d.x; }"
    result = cudagen("build", "--library", write_library(tmp_path / "a", header), "--out", tmp_path / "out")
    cure = 'defines = ["digit=paint_digit"]'
    assert result.returncode == 2 and cure in result.stderr
    cured = bound(write_library(tmp_path / "b", header, toml=cure))
    assert cured.paint_x(cured.paint_digit(x=4)) == 4

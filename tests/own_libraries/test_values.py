"""Variables, initialisers, notes on a result, and what is left out on purpose."""

import pytest
from support.builds import cudagen
from support.own import bound, left_out_of, write_library

HEADER = """
typedef struct { int size; const char *name; double scale; } options;
typedef struct canvas canvas;
#define OPTIONS_INITIALIZER { sizeof(options), "plain", 0.5 }
#define OTHER_INITIALIZER { 1 }
extern int counter, table[3], unsized[];
extern const char *title;
extern options shared __asm__("shared_v2");
extern canvas screen;
static int private_to_each_file = 3;
void count(void), pcount(void), paint(canvas *canvas, const float *points);
canvas *canvas_new(int width);
"""
CODE = """
int counter, table[3] = {1, 2, 3};
const char *title = "Paint";
options shared = {1, "shared", 2.0};
void count(void) { counter++; }
void paint(canvas *canvas, const float *points) {}
canvas *canvas_new(int width) { return (canvas *)(&counter + width); }
"""
TOML = """
leave_out = ["pc*"]
[types]
options = { starts_as = "OPTIONS_INITIALIZER" }
[notes]
canvas_new = { on = "return", width_of = "width" }
[structs]
options.name = "text"
[functions]
paint.points = { role = "source", size = "width_of(canvas)" }
"""


@pytest.fixture(scope="module")
def paint(tmp_path_factory):
    return bound(write_library(tmp_path_factory.mktemp("paint"), HEADER, CODE, TOML))


def test_a_variable_is_read_at_each_use(paint):
    before = paint.counter
    paint.count()
    assert (paint.counter, paint.table, paint.title, paint.shared.scale) == (before + 1, [1, 2, 3], b"Paint", 2.0)


def test_a_new_struct_starts_from_its_initialiser(paint):
    made = paint.options(scale=2)
    assert (made.size, made.name, made.scale) == (paint.sizeof(paint.options), b"plain", 2)
    assert paint.options().scale == 0.5 and paint.options.from_bytes(bytes(made.size)).size == 0


def test_notes_on_a_handle_that_is_returned(paint):
    narrow, wide = paint.canvas_new(2), paint.canvas_new(3)
    paint.paint(narrow, bytes(8))
    with pytest.raises(ValueError, match="has 2 elements, but needs 3"):
        paint.paint(wide, bytes(8))


def test_each_that_is_left_out_has_its_reason(paint):
    reasons = left_out_of(paint)
    assert set(reasons) == {"unsized", "screen", "private_to_each_file", "pcount", "OTHER_INITIALIZER"}
    assert "leave_out" in reasons["pcount"] and "starts_as" in reasons["OTHER_INITIALIZER"]


def helpers(count, body):
    return '[expressions]\n"h0(x)" = "x"\n' + "".join(f'"h{n + 1}(x)" = "{body.format(n)}"\n' for n in range(count))


def nested(depth):
    return "struct s0 { int a; };\n" + "".join(f"struct s{n + 1} {{ struct s{n} a, b; }};\n" for n in range(depth))


@pytest.mark.parametrize(
    ("header", "toml", "message"),
    [
        (HEADER, 'leave_out = ["qc*"]', "no function, variable or constant 'qc*'"),
        (HEADER, '[types]\noptions = { starts_as = "OPTIONS_INIT" }', "Did you mean 'OPTIONS_INITIALIZER'"),
        (HEADER, '[work]\ncount = { does = "begin_group" }', "need each other"),
        (HEADER, helpers(2000, "h{}(x) + 1"), "nested 40 deep"),
        (HEADER, helpers(30, "h{0}(x) + h{0}(x + 1)"), "10,000 calls"),
        (nested(30), "", "more than 20,000 fields"),
    ],
    ids=["leave_out", "starts_as", "half a group", "a chain of helpers", "helpers that double", "structs that double"],
)
def test_refusals(header, toml, message, tmp_path):
    result = cudagen("generate", "--library", write_library(tmp_path, header, toml=toml), cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr


def test_what_is_just_within_the_limits(tmp_path):
    toml = helpers(39, "h{}(x) + 1") + '[functions]\nf.data = { role = "source", size = "h39(n)" }'
    toml = write_library(tmp_path, nested(12) + "void f(struct s12 *s, char *data, int n);", toml=toml)
    assert cudagen("generate", "--library", toml, cwd=tmp_path).returncode == 0


def test_no_module_is_emptied_in_silence(tmp_path):
    arguments = "--cuda-version 13.1 --library driver --library nvrtc --only cuInit"
    result = cudagen("generate", *arguments.split(), cwd=tmp_path)
    assert result.returncode == 0 and "leaves no function of nvrtc" in result.stderr

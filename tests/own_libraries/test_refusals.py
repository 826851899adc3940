"""A mistake in a TOML gives status 2, with the file, the place and the nearest valid word."""

import re

import pytest
from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.parse import load_api
from cudagen.plan import plan_package
from cudagen.selection import select
from support.builds import cudagen
from support.own import write_library
from support.toolkits import CACHE

HEADER = """
    typedef enum { PAINT_OK, PAINT_BAD } paint_status;
    typedef enum { FIRST = 1 } numbered;
    typedef struct { int *weights; int count; } paint_brush;
    paint_status paint_mix(const int *colours, int count, int *result, double ratio, int *room);
    paint_status paint_on(void (*notify)(void *), void *data);
    int paint_sum(void);
"""
MISTAKES = {
    'heders = ["a.h"]': "[library]: there is no key 'heders'. Did you mean 'headers'?",
    "[function]": "its top level: there is no key 'function'. Did you mean 'functions'?",
    'defines = "A"': "[library] defines: write a list, not 'A'",
    'defines = ["A\\nB"]': "[library] defines: write NAME or NAME=value",
    'wheel = "--index-url x"': "[library] wheel: '--index-url x' is not a requirement",
    'prelude = "#include <absent.h>"': "[library]: the C compiler rejects the headers, defines or prelude: absent.h",
    'shares_types_with = ["drivr"]': "[library] shares_types_with: There is no library named 'drivr'. Did you mean 'driver'?",
    'part_of = "driver"': "[library] part_of: the library that is named here must set `status` and `raises`",
    'shares_types_with = ["paint.toml"]': "paint.toml leads back to this library",
    '[python]\nstatus = "paint_staus"': "[python] status: the headers have no type 'paint_staus'. Did you mean 'paint_status'?",
    '[python]\nstatus = "double"': "[python] status: double is not an enum, an integer, or a struct",
    '[python]\nstatus = "numbered"': "[python] success: no member of numbered has the value 0",
    '[python]\nstatus = "paint_status"\ndescribe = "paint_sum"': "[python] describe: paint_sum must take a status",
    '[python]\nrules = ["txt"]': "[python] rules: there is no choice 'txt'. Did you mean 'text'?",
    '[python]\nerror = "a b"': "[python] error: 'a b' cannot be a name",
    '[functions]\npaint_mix.result = "output"': "[functions] paint_mix.result: there is no role 'output'. Did you mean 'out",
    '[functions]\npaint_mix.colors = "raw"': "[functions] paint_mix.colors: paint_mix has no parameter 'colors'. Did you mean 'colours'?",
    '[functions]\npaint_max.result = "out"': "the headers have no function 'paint_max'. Did you mean 'paint_mix'?",
    '[functions]\npaint_mix.colours = { role = "list", cuont = "count" }': "there is no key 'cuont'. Did you mean 'count'?",
    '[functions]\npaint_mix.colours = { role = "list", count = "cnt" }': "`size` uses 'cnt', which is neither a parameter here nor a constant of the headers. Did you mean 'count'?",
    '[functions]\npaint_mix.colours = { role = "list", count = "ratio" }': "`size` can use only integers, but it uses double ratio",
    '[functions]\npaint_mix.colours = { role = "list", count = "room" }': "`size` uses the pointer room, so give room the role",
    '[functions]\npaint_mix.colours = "list"': "[functions] paint_mix.colours: the key 'size' is missing",
    '[functions]\npaint_mix.result = { role = "out", count = 2 }': "there is no key 'count'",
    '[functions]\npaint_mix.colours = "out"': "is for a pointer to a writable value, and this is const int *",
    '[functions]\npaint_mix.result = { role = "out", room = 0 }': "`room` is 1 or more",
    '[functions]\npaint_mix.count = { role = "value", keeps = { a = "source" } }': "`keeps` is for a parameter that is a handle",
    '[python]\ndtype_getters = { type_of = "paint_brush" }': "[python] dtype_getters.type_of: paint_brush is not an enum",
    '[functions]\npaint_mix.colours = { role = "out", starts_as = 1 }': "is for a pointer to an integer",
    '[functions]\npaint_mix.ratio = { role = "value", as_number = true }': "is complex64 or complex128, if it has `as_number`",
    '[functions]\npaint_mix.ratio = { role = "value", kept_by = "count" }': "a handle, if it has `kept_by`",
    '[functions]\npaint_mix.result = { role = "borrowed_table", size = 2, keyword = "n" }': "a pointer to a pointer to numbers",
    '[functions]\npaint_mix.colours = { role = "scalar", alignment = 8 }': "`alignment` is for a parameter that is a source",
    '[notes]\npaint_mix = { on = "count", colour = [] }': "a note needs an expression",
    '[functions]\npaint_mix.count = "out"': "is for a pointer, and this is int",
    '[functions]\npaint_mix.result = "out_list"': "needs a size. Give it `size` or `size_from`",
    '[functions]\npaint_mix.result = { role = "out_list", size_from = "paint_on" }': "paint_on must take only what",
    '[functions]\npaint_mix.result = "out"\n"paint_mix paint_on".result = "raw"': "paint_mix.result has two entries",
    '[functions]\npaint_sum.return = "status"': "which is not the `status` of [python]",
    '[functions]\npaint_sum.return = "out"': "the role 'out' is not for a result",
    '[functions]\npaint_on.notify = { role = "callback", data = "data", lifetime = "kept" }': "needs an entry in [lifetimes]",
    '[structs]\npaint_brush.weights = "out"': "[structs] paint_brush.weights: the role 'out' is not for a field",
    '[structs]\npaint_brush.weight = "raw"': "paint_brush has no field 'weight'. Did you mean 'weights'?",
    '[conventions]\n"int* result" = "out"': "no declaration 'int* result'. Did you mean 'int *result'?",
    '[choices]\nFIRST = "doubel"': "[choices] FIRST: the headers have no type 'doubel'. Did you mean 'double'?",
    '[lifetimes.a]\nkeep = { paint_on = "date" }\nrelease = {}': "paint_on has no parameter 'date'. Did you mean 'data'?",
    '[functions]\npaint_mix.colours = { role = "list", size = "count *" }': "[functions] paint_mix.colours.size: 'count *' is not an expression",
    '[functions]\npaint_mix.colours = { role = "list", size = "count / 2" }': "'count / 2' cannot stand in an expression",
    '[functions]\npaint_mix.colours = { role = "list", size = "1.5 * count" }': "'1.5' cannot stand in an expression",
    '[functions]\npaint_mix.colours = { role = "list", size = "__import__(1).x" }': "cannot stand in an expression",
    '[functions]\npaint_mix.colours = { role = "list", size = "99999999999999999999" }': "cannot stand in an expression",
    '[functions]\npaint_mix.colours = { role = "list", size = "count + FRIST" }': "uses 'FRIST', which is neither a parameter here nor a constant of the headers. Did you mean 'FIRST'?",
    '[functions]\npaint_mix.colours = { role = "list", size = "min(count)" }': "min takes two values or more",
    '[functions]\npaint_mix.colours = { role = "list", size = "pitchd(1, 2, 3)" }': "there is no helper 'pitchd'. Did you mean 'pitched'?",
    '[functions]\npaint_mix.colours = { role = "list", size = "blocks(count)" }': "blocks takes (count, length), and is given 1",
    '[functions]\npaint_mix.colours = { role = "list", size = 1, count = 2 }': "the entry has two sizes",
    f'[functions]\npaint_mix.colours = {{ role = "list", size = "{"-" * 900}1" }}': "at most 40 levels deep",
    f'[functions]\npaint_mix.colours = {{ role = "list", size = "{"1+" * 900}1" }}': "at most 1000 characters",
    f'[functions]\npaint_mix.colours = {{ role = "list", size = "{"(" * 30}1{" in (1, 2, 3))" * 30}" }}': "at most 2000 parts",
    '[functions]\npaint_mix.colours = { role = "source", side = "devise" }': "`side` must come out as one of either, host, device. Did you mean 'device'?",
    '[functions]\npaint_mix.colours = { role = "source", element = "count" }': "`element` must come out as one of bytes, int4",
    '[functions]\npaint_mix.colours = { role = "source", pitch = "count" }': "a pitched buffer needs `height`",
    '[functions]\npaint_mix.colours = { role = "source", side_by = "count" }': "`side_by` needs `on_host` or `on_device`",
    '[expressions]\nf = "1"': "[expressions] f: the key must be a name with parameters",
    '[expressions]\n"f(a)" = "b"': "[expressions] f: the helper f uses 'b', which is neither one of its parameters",
    '[expressions]\n"f(a)" = "g(a)"\n"g(a)" = "f(a)"': "a helper cannot call itself",
    '[expressions]\n"min(a)" = "a"': "there is already a helper named min",
    '[expressions]\n"f(a)" = { FRIST = "host" }': "no constant 'FRIST'. Did you mean 'FIRST'?",
    '[expressions]\n"f(a)" = "host"\n[functions]\npaint_mix.colours = { role = "list", size = "f(1)" }': "must come out as a number",
    '[types]\npaint_brush.element = "float"': "[types] paint_brush.element: there is no element type 'float'",
    '[work]\npaint_on = { does = "launch", on = ["date"] }': "[work] paint_on: paint_on has no parameter 'date'. Did you mean 'data'?",
    "[python": "is not valid TOML",
}  # fmt: skip


@pytest.mark.parametrize(("toml", "message"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_each_mistake_is_named(toml, message, tmp_path):
    path = write_library(tmp_path, HEADER, toml=toml)
    with pytest.raises(CudagenError, match=f"^{path}.*{re.escape(message)}"):
        (located,) = select(None, [str(path)], CACHE).libraries
        plan_package([(located.library, load_api(located, CACHE))], Options())


@pytest.mark.parametrize("command", ["build", "parse", "lookup mix"])
def test_every_command_ends_with_status_2(command, tmp_path):
    path = write_library(tmp_path, HEADER, toml='[functions]\npaint_mix.colors = "raw"')
    result = cudagen(*command.split(), "--library", path, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and "Did you mean 'colours'?" in result.stderr
    assert not list(tmp_path.glob("generated/*/cudabind"))


@pytest.mark.parametrize(("name", "message"), [("my-lib", "Rename the file"), ("driver", "would both be the module")])
def test_a_file_whose_name_will_not_do(name, message, tmp_path):
    result = cudagen(
        "generate", "--library", write_library(tmp_path, "", name=name), "--library", "driver", cwd=tmp_path
    )
    assert result.returncode == 2 and message in result.stderr

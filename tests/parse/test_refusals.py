"""Input that cannot be used gives status 2, and a message that says where and why."""

import json
import re
import tracemalloc

import pytest
from cudagen.compiler import find_compiler
from cudagen.errors import CudagenError
from cudagen.model.serialize import dumps, loads
from cudagen.parse.headers import parse_headers
from support.builds import cudagen
from support.toolkits import located, model, write_toolkit

BOMB = "#define A0 1,\n" + "".join(f"#define A{n} A{n - 1} A{n - 1} A{n - 1} A{n - 1}\n" for n in range(1, 20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("int f(;", "never closed"),
        ("int x y;", "C compiler rejects"),
        ("unknown_t f(void);", "unknown_t"),
        ("enum { A = B };", "C compiler rejects"),
        ("#include <absent.h>", "absent.h"),
        ("#error stop here", "stop here"),
        ("int " + "*" * 100 + "p;", "deeper than 40"),
        ("struct A { " + "struct { " * 60 + "int x; " + "} a; " * 60 + "};", "deeper than 40"),
        (
            "struct S0 { int x; }; " + "".join(f"struct S{n + 1} {{ struct S{n} s; }}; " for n in range(60)),
            "deeper than 40",
        ),
        ("enum { A = " + "(" * 5000 + "1" + ")" * 5000 + " };", "deeper than 200"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_declaration_is_refused_with_its_place(text, cause, tmp_path):
    result = cudagen("parse", "--cuda-home", write_toolkit(tmp_path, f"int fine(void);\n\n{text}"))
    assert result.returncode == 2 and result.stdout == ""
    assert f"{tmp_path}/include/cuda.h:3: " in result.stderr and cause in result.stderr
    assert "Traceback" not in result.stderr


def test_nesting_up_to_the_limit_is_read(tmp_path):
    declarator = "p"
    for _ in range(12):
        declarator = f"(*f)(int {declarator})"
    text = f"typedef int {declarator};\nstruct A {{ " + "struct { " * 35 + "int x; " + "} a; " * 35 + "};"
    assert len(model(write_toolkit(tmp_path, text)).records) == 36


@pytest.mark.parametrize("kind", ["file", "expansion"])
def test_a_header_past_the_size_limit_is_refused(kind, tmp_path):
    folder = write_toolkit(
        tmp_path, f'#define A "{"a" * 4000}"\n{BOMB.replace("1,", "A")}A19' if kind == "expansion" else ""
    )
    if kind == "file":
        with (folder / "include/cuda.h").open("ab") as header:
            header.truncate(65 << 20)
    result = cudagen("parse", "--cuda-home", folder)
    assert result.returncode == 2 and "64 MiB" in result.stderr


def test_memory_grows_in_step_with_the_header(tmp_path):
    unit = "/** Doc. */\ntypedef struct {{ int a[{n} + 1]; }} S{n};\nenum E{n} {{ M{n} }};\n#define C{n} {n}\nint f{n}(S{n} *s);\n"
    peaks = []
    for count in (10, 100, 1000):  # the first run only fills the caches
        folder = write_toolkit(tmp_path / str(count), "".join(unit.format(n=n) for n in range(count)))
        tracemalloc.start()
        api, _ = parse_headers(located(folder), find_compiler(None, folder))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(api.functions) == count
    assert peaks[2] < 12 * peaks[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.update(format=2), "format version 2"),
        (lambda data: data.pop("format"), 'no "format"'),
        (lambda data: data.pop("enums"), "enums"),
        (lambda data: data.update(surprise=1), "surprise"),
        (lambda data: data["enums"][0]["members"][0].update(value="1"), "'1' stands where int belongs"),
        (lambda data: data["typedefs"][0].update(type={"name": data["typedefs"][0]["name"]}), "undeclared type"),
    ],
)
def test_a_damaged_model_is_refused(change, cause):
    data = json.loads(dumps(model("13.1", "nvrtc")))
    change(data)
    with pytest.raises(CudagenError, match=re.escape(cause)):
        loads(json.dumps(data))

import json
import re
from collections import Counter

import pytest
from cudagen.analysis.diff import diff
from cudagen.analysis.sides import compare
from cudagen.model.serialize import dumps
from cudagen.spec import load_library
from support.builds import cudagen
from support.toolkits import CACHE, model, write_toolkit


def changes(*arguments):
    result = cudagen("diff", *arguments, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["changes"]


def test_13_0_to_13_1():
    added = Counter(change["kind"] for change in changes("13.0", "13.1") if change["change"] == "added")
    assert (added["enumerator"], added["enum"], added["function"]) == (30, 5, 9)
    assert {change["kind"] for change in changes("13.0", "13.1", "--kind", "enums")} == {"enum", "enumerator"}


def test_12_9_to_13_0():
    found = changes("12.9", "13.0")

    def about(name):
        return [(c["change"], c["severity"], c.get("old"), c.get("new")) for c in found if c["name"] == name]

    assert [change[1] for change in about("CU_TARGET_COMPUTE_101")] == ["breaking"] and about("CU_TARGET_COMPUTE_101")[
        0
    ][0] == "removed"
    assert about("CUtensorMap") == [("alignment", "breaking", 64, 128)]
    ((what, severity, old, new),) = about("cuCtxCreate")
    assert (what, severity, old.count(","), new.count(",")) == ("signature", "breaking", 2, 3)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("enum E { A = 1 };", "enum E { A = 1u << 0 };", []),
        ("enum E { A, B };", "enum E { A, B = 5 };", ["B renumbered breaking"]),
        ("enum E { A, B };", "enum E { A, C };", ["B renamed breaking"]),
        ("enum E { A, E_MAX };", "enum E { A, B, E_MAX };", ["E_MAX renumbered compatible", "B added added"]),
        (
            "enum E { A, E_NUM_OPTIONS };",
            "enum E { A, B, E_NUM_OPTIONS };",
            ["E_NUM_OPTIONS renumbered compatible", "B added added"],
        ),
        ("enum E { SIZE_MAX, B };", "enum E { SIZE_MAX = -1, B = 1 };", ["SIZE_MAX renumbered breaking"]),
        (
            "struct S { int a, reserved[2]; };",
            "struct S { int a, b, reserved[1]; };",
            ["S.reserved moved compatible", "S.b added added"],
        ),
        ("struct S { int a, b; };", "struct S { int b, a; };", ["S.a moved breaking", "S.b moved breaking"]),
        ("struct S { int a; };", "struct S { float a; };", ["S.a type breaking"]),
        ("struct S { int a; };", "struct S { int a, b; };", ["S size breaking", "S.b added added"]),
        ("typedef int T; void f(int x);", "typedef int T; void f(T x);", ["f signature compatible"]),
        ("typedef int T; void f(T);", "typedef long T; void f(T);", ["f signature breaking", "T type breaking"]),
        ("void f(const char *a, const char *b);", "void f(const char *b, const char *a);", ["f signature breaking"]),
        ("enum E { A };\n#define B 0", "enum E { A, B };", ["B renumbered breaking"]),
        ("void f(void);", "#define f f_v2\nvoid f(void);", ["f symbol compatible"]),
        ("void f(void);", "__attribute__((deprecated)) void f(void);", ["f deprecated compatible"]),
        ("void f(void);\n#define N 1", "#define N 2", ["f removed breaking", "N value breaking"]),
    ],
)
def test_each_kind_of_change(old, new, expected, tmp_path):
    found = diff(model(write_toolkit(tmp_path / "old", old)), model(write_toolkit(tmp_path / "new", new)))
    assert [f"{change.name} {change.change} {change.severity}" for change in found] == expected


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("enum E { A, B };", "enum E { A, B = 5 };", "binary"),
        ("enum E { A, B };", "enum E { A };", "source"),
        ("struct S { int a, b; };", "struct S { int b, a, c; };", "binary"),
        ("struct S { int a, b; };", "struct S { int a; };", "source"),
        ("struct S { int a; };", "struct S { long a; };", "binary"),
        ("struct T { int x; }; struct S { int a; };", "struct T { int x; }; struct S { struct T a; };", "source"),
        ("void f(int x);", "void f(long x);", "binary"),
        ("void f(int x);", "void f(int y);", "source"),
        ("void f(int x);", "void f(int x, int y);", "source"),
        ("void f(int x);", "void f(const char *x);", "source"),
        ("void f(int x);", "int f(int x);", "source"),
        ("#define N 1", "#define N 2", "binary"),
        ("#define N 1", "", "source"),
    ],
)
def test_what_a_change_breaks(old, new, breaks, tmp_path):
    report = compare(write_toolkit(tmp_path / "old", old), write_toolkit(tmp_path / "new", new), None, CACHE)
    found = {change.breaks for change in report.changes}
    assert breaks in found and ("source" in found) == (breaks == "source")


def test_structs_that_only_grow_break_no_source():
    statuses = [cudagen("diff", "13.3", "13.4", "--fail-on", kind).returncode for kind in ("source", "breaking")]
    assert statuses == [0, 1]


def test_the_report_of_a_new_major_version_is_short_and_leads_with_source():
    result = cudagen("diff", "12.9", "13.0", "--library", "all", "--format", "markdown", "--fail-on", "source")
    lines = result.stdout.splitlines()
    source = lines[lines.index("## Breaks Python source") : lines.index("## Needs only a rebuild")]
    assert result.returncode == 1 and len(lines) < 250 and lines.index("## Breaks Python source") < 6
    assert "  - was `cuCtxCreate(flags: int, dev: CUdevice) -> tuple[CUresult, CUcontext]`" in source
    assert any(line.startswith("- `cudaDeviceProp`: removed `clockRate` (use ") for line in source)
    assert sum("fields moved" in line for line in lines) == 1 and result.stdout.count("_ERROR_NULL_INPUT") == 1


def test_each_stated_replacement_is_for_a_name_that_went_and_is_one_that_stays():
    for library in ("driver", "nvrtc", "runtime"):
        old, new = (set(re.findall(r"\w+", dumps(model(release, library)))) for release in ("12.9", "13.1"))
        gone = {change.name for change in diff(model("12.9", library), model("13.1", library))}
        for name, advice in load_library(library).replaced.items():
            assert name in gone and name.rpartition(".")[2] in old and set(re.findall(r"\w+", advice)) - new <= {"with"}


def test_sides_formats_and_statuses(tmp_path):
    old, new = (
        write_toolkit(tmp_path / "old", "enum E { A };"),
        write_toolkit(tmp_path / "new", 'enum E { A, B };\n#define T "`<b>|"', 13020),
    )
    cudagen("parse", "--cuda-home", old, "-o", tmp_path / "old.json")
    assert changes(tmp_path / "old.json", new) == changes(old, new) != []
    assert "  + E: added B = 1" in cudagen("diff", old, new).stdout
    markdown = cudagen("diff", old, new, "--format", "markdown").stdout
    assert "- `E`: added `B = 1`" in markdown and "``" in markdown
    runs = [
        (old, new),
        (old, new, "--fail-on", "breaking"),
        (old, new, "--fail-on", "any"),
        (new, old, "--fail-on", "breaking"),
        (old, old, "--fail-on", "any"),
    ]
    assert [cudagen("diff", *arguments).returncode for arguments in runs] == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 99}', "format version 99"), ("[]", "not a cudagen model"), ('{"format": 1}', "not a cudagen model")],
)
def test_a_file_that_is_not_a_model_of_this_format(text, message, tmp_path):
    (tmp_path / "model.json").write_text(text)
    result = cudagen("diff", tmp_path / "model.json", "13.1")
    assert result.returncode == 2 and message in result.stderr

import json
from collections import Counter

import pytest
from cudagen.analysis.diff import diff
from support.builds import cudagen
from support.toolkits import model, write_toolkit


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
        ("void f(void);", "#define f f_v2\nvoid f(void);", ["f symbol compatible"]),
        ("void f(void);", "__attribute__((deprecated)) void f(void);", ["f deprecated compatible"]),
        ("void f(void);\n#define N 1", "#define N 2", ["f removed breaking", "N value breaking"]),
    ],
)
def test_each_kind_of_change(old, new, expected, tmp_path):
    found = diff(model(write_toolkit(tmp_path / "old", old)), model(write_toolkit(tmp_path / "new", new)))
    assert [f"{change.name} {change.change} {change.severity}" for change in found] == expected


def test_sides_formats_and_statuses(tmp_path):
    old, new = (
        write_toolkit(tmp_path / "old", "enum E { A };"),
        write_toolkit(tmp_path / "new", 'enum E { A, B };\n#define T "`<b>|"', 13020),
    )
    cudagen("parse", "--cuda-home", old, "-o", tmp_path / "old.json")
    assert changes(tmp_path / "old.json", new) == changes(old, new) != []
    assert "  E\n    + B" in cudagen("diff", old, new).stdout
    markdown = cudagen("diff", old, new, "--format", "markdown").stdout
    assert "### `E`\n\n- `B`" in markdown and "``" in markdown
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

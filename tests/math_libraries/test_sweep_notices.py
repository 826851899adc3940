"""The sweep of tests/gpu/test_sweep.py finds each kind of wrong fact, here in a small library on the host."""

import pytest
from support.own import bound, write_library
from support.sweep.memory import HostMemory
from support.sweep.recording import Library
from support.sweep.running import run_program
from support.toolkits import planned

BODIES = {
    "right": ("for (int i = 0; i < n; i++) y[i] = 2 * x[i];", None),
    "writes_more": ("for (int i = 0; i <= n; i++) y[i] = x[0] + x[n - 1];", "WRITTEN outside y"),
    "reads_more": ("for (int i = 0; i < n; i++) y[i] = x[i + 1];", "DEPENDS on what lies outside"),
    "reads_less": ("for (int i = 0; i < n; i++) y[i] = x[0];", "REFUSED without its last element"),
    "reverses": ("for (int i = 0; i < n; i++) y[i] = x[n - 1 - i];", "WRONG in place"),
}
HEADER = "".join(f"static inline int {name}(const float *x, float *y, int n) {{ {body} return 0; }}\n" for name, (body, _) in BODIES.items())  # fmt: skip
TOML = """
    [python]
    status = "int"
    raises = true
    refuses_overlap = true
    [functions."r* w*"]
    x = { role = "source", size = "n", in_place.y = 1 }
    y = { role = "destination", size = "n" }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    toml = write_library(tmp_path_factory.mktemp("swept"), HEADER, "int unused;", TOML)
    return Library(bound(toml), planned(None, str(toml)))


@pytest.mark.parametrize("name", BODIES)
def test_a_wrong_fact_is_a_finding(library, name):
    def program(recorder, _):
        recorder.call(name, *(recorder.ample("float32", 64, is_on_host=True) for _ in range(2)), 9)

    outcome, due = (
        run_program(library, (HostMemory(1 << 20), HostMemory(1 << 20)), None, 1, name, program),
        BODIES[name][1],
    )
    assert outcome["reached"] == [name]
    assert any(each.startswith(due) for each in outcome["findings"]) if due else not outcome["findings"], outcome

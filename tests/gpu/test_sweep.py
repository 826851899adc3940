"""The checks of the math libraries, held against the real libraries. docs/maintaining.md says what the sweep shows."""

import os

import pytest
from support.builds import built
from support.gpu import TOOLKIT
from support.sweep.coverage import gaps_in
from support.sweep.running import PROGRAMS, Sweep, run_sweep
from support.toolkits import planned

pytestmark = pytest.mark.gpu
SEED = int(os.environ.get("CUDAGEN_SWEEP_SEED", 1))
PROCESSES = 3  # more would only wait for their turn on the GPU


@pytest.fixture
def process():
    """The sweep uses no torch, so once is enough."""


@pytest.mark.parametrize("library", PROGRAMS)
def test_the_checks_agree_with_the_library(library, tmp_path):
    sweep = Sweep(TOOLKIT, "mathbind", (built(TOOLKIT, ("math",), "mathbind"),), library, SEED)
    report = run_sweep(sweep, tmp_path, PROCESSES)
    print(f"{len(report.reached)} functions, {len(report.tried)} values of enums: {dict(report.shown)}")
    problems = [*report.findings, *gaps_in(planned(TOOLKIT, library), report.reached, report.tried, report.shown)]
    assert not problems, "\n".join(problems[:200])

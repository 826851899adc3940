"""Run each outside suite on our `cuda.bindings` build and on the peer, and list what only the peer passes.

Usage: main.py [parts of suites' names]. The status is 1 if such a test has no reason in suites.py.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from outside.suites import SUITES
from support.gpu import has_gpu

PASSED = "passed"


def outcomes(suite, prepare):
    """By test: PASSED with what it recorded, or the first line of what happened instead."""
    with tempfile.TemporaryDirectory() as scratch:
        side, report = prepare(Path(scratch)), Path(scratch, "report.xml")
        search = os.pathsep.join([*map(str, side.path), *filter(None, [os.environ.get("PYTHONPATH")])])
        # With workers, a crash loses one test and not the rest.
        options = ["-n", "auto", "--dist", "loadscope", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
        command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", side.folder, f"--junitxml={report}"]
        environment = os.environ | side.env | {"PYTHONPATH": search}
        run = subprocess.run(
            [*command, *options, *suite.arguments], cwd=side.folder, env=environment, capture_output=True, text=True
        )
        if run.returncode not in (0, 1):
            sys.exit(f"pytest could not run {suite.name}:\n{run.stdout[-3000:]}{run.stderr[-3000:]}")
        return dict(map(outcome, ElementTree.parse(report).iter("testcase")))


def outcome(case):
    problem = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
    said = PASSED if problem is None else f"{problem.tag}: {problem.get('message', '')}".splitlines()[0][:200]
    recorded = [each.get("value") for each in case.iter("property") if each.get("name") == "outcome"]
    return f"{case.get('classname')}::{case.get('name')}", " with ".join([said, *recorded])


def compare(suite):
    """Print the comparison, and return whether it is acceptable."""
    theirs, ours = outcomes(suite, suite.peer), outcomes(suite, suite.ours)
    counts = [sum(result.startswith(PASSED) for result in side.values()) for side in (theirs, ours)]
    print(f"{suite.name}: of {len(theirs)} tests, the peer passes {counts[0]} and cudagen {counts[1]}.")
    lost = [test for test, result in theirs.items() if result.startswith(PASSED) and result != ours.get(test)]
    if suite.is_ours:
        lost += [test for test, result in ours.items() if not result.startswith(PASSED) and test not in lost]
    for test in lost:
        print(f"  {test}: {suite.excused.get(test) or 'UNEXPLAINED; ' + ours.get(test, 'it was not collected')}")
    return counts[0] > 0 and suite.excused.keys() >= set(lost)


if __name__ == "__main__":
    chosen = [suite for suite in SUITES if not sys.argv[1:] or any(word in suite.name for word in sys.argv[1:])]
    if not has_gpu():
        print(f"There is no GPU, so these are left out: {'; '.join(s.name for s in chosen if s.needs_gpu) or 'none'}.")
        chosen = [suite for suite in chosen if not suite.needs_gpu]
    verdicts = [compare(suite) for suite in chosen]
    sys.exit(0 if verdicts and all(verdicts) else 1)

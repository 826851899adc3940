"""`fate_of`, for every input that it can get, against the tables under "The whole rule" in docs/bindings.md."""

import itertools
import re
from collections import namedtuple

from support.toolkits import ROOT

SOURCE = (ROOT / "templates/runtime/cuda/fate.pxi").read_text()
STREAMS, CAPTURES, HOMES, FREEINGS, _ = (
    re.findall(r"\b[A-Z][A-Z_]+\b", re.sub("#.*", "", body))
    for body in re.findall(r"cdef enum:\n((?:    .*\n)+)", SOURCE)
)
FATES = {name: int(value) for name, value in re.findall(r"(?m)^    ([A-Z_]+) = (\d+)", SOURCE)}
Case = namedtuple("Case", "stream capture home freeing is_described")


def is_default(case):
    return case.stream in ("LEGACY_STREAM", "PER_THREAD_STREAM")


# What each cell says. A condition also gets the waits that the first table has given.
MEANINGS = {
    "any": lambda case, waits: True,
    "missing, or the call's stream": lambda case, waits: case.home in ("NO_HOME", "SAME_HOME"),
    "being captured": lambda case, waits: case.home == "CAPTURED_HOME",
    "the legacy stream": lambda case, waits: case.home == "LEGACY_HOME",
    "a default stream that is not being captured, or missing": lambda case, waits: (is_default(case) and case.capture == "NO_CAPTURE") or case.stream == "NO_STREAM",
    "the per-thread stream": lambda case, waits: case.stream == "PER_THREAD_STREAM",
    "a default stream": lambda case, waits: is_default(case),
    "Nothing.": set(),
    "Nothing runs: the call raises `ValueError`.": {"REFUSE"},
    "The call waits for the home stream.": {"WAIT"},
    "The call waits for the home stream, and the home stream then waits for the call.": {"WAIT", "WAIT_BACK"},
    "another package is capturing the call on the array's home stream, its library reuses memory in stream order, and you passed the array itself": lambda case, waits: case[1:] == ("OTHERS_CAPTURE", "SAME_HOME", "FREED_IN_ORDER", False),
    "the call is being captured": lambda case, waits: case.capture != "NO_CAPTURE",
    "the call has finished with the memory when it returns": lambda case, waits: case.freeing == "DONE_ON_RETURN" or case.stream == "NO_STREAM",
    "its library reuses memory in stream order, and the home stream is the call's or waits for the call": lambda case, waits: case.freeing == "FREED_IN_ORDER" and (case.home == "SAME_HOME" or "WAIT_BACK" in waits),
    "none of these holds": lambda case, waits: True,
    "the array's library": set(),
    "no one": set(),
    "the graph": {"KEEP_IN_GRAPH"},
    "the bindings, until the stream has finished the call": {"KEEP"},
}  # fmt: skip


def tables():
    section = (ROOT / "docs/bindings.md").read_text().split("### The whole rule")[1].split("\n#")[0]
    found = (table.splitlines()[2:] for table in re.findall(r"(?m)(?:^\|.*\n)+", section))
    return [[tuple(row[2:-2].split(" | ")) for row in table] for table in found]


def test_every_case_has_the_fate_that_the_manual_gives_it(core):
    (waiting, keeping), used = tables(), set()

    def outcome(table, case, waits):
        row = next(row for row in table if all(MEANINGS[cell](case, waits) for cell in row[:-1]))
        used.add(row)
        return MEANINGS[row[-1]]

    for case in itertools.starmap(Case, itertools.product(STREAMS, CAPTURES, HOMES, FREEINGS, (False, True))):
        waits = outcome(waiting, case, set())
        expected = waits if "REFUSE" in waits else waits | outcome(keeping, case, waits)
        if case.capture != "NO_CAPTURE" and case.stream in ("NO_STREAM", "LEGACY_STREAM"):
            continue  # neither can be captured
        numbers = (names.index(name) for names, name in zip((STREAMS, CAPTURES, HOMES, FREEINGS), case, strict=False))
        fate = core._fate_of(*numbers, case.is_described)
        assert {name for name, bit in FATES.items() if fate & bit} == expected, case
    assert used == {*waiting, *keeping}

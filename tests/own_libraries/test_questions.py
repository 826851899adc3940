"""A library with streams of its own, about which its TOML file answers the runtime's questions."""

import weakref

import numpy as np
import pytest
from support.own import bound, write_library
from support.streams import is_gone
from support.values import with_interface

HEADER = """
    #include <stddef.h>
    typedef struct lane_s *lane_t;
    lane_t lane_make(void);
    void lane_run(const char *data, size_t size, lane_t lane);
    void lane_finish(lane_t lane);
    void lane_poll(void);
    long lane_mark(lane_t lane);
    int lane_has_passed(long mark);
    int lane_count_waits(lane_t lane);
"""
CODE = """
    struct lane_s { int queued, finished, waits; } lanes[8], *next = lanes;
    lane_t lane_make(void) { return next++; }
    void lane_run(const char *data, size_t size, lane_t lane) { lane->queued++; }
    void lane_finish(lane_t lane) { lane->finished = lane->queued; }
    void lane_poll(void) {}
    long lane_mark(lane_t lane) { return 8 * lane->queued + (lane - lanes); }
    int lane_has_passed(long mark) { return lanes[mark % 8].finished >= mark / 8; }
    int lane_count_waits(lane_t lane) { return lane->waits; }
    void lane_undeclared_wait(lane_t lane) { lane->waits++; }
"""
TOML = """
    [python]
    raises = true
    [types]
    lane_t = { handle = "stream" }
    [functions]
    lane_run.data = { role = "source", size = "size" }
    [work]
    lane_run = { does = "queue", on = ["lane"] }
    lane_poll = { does = "poll" }
    [symbols]
    lane_undeclared_wait = "void (void *)"
    [questions]
    current_context = { code = "if (id) *id = 1; return (void *)1;" }
    identify_stream = { code = "*context_id = 1, *stream_id = (uintptr_t)stream; return (void *)1;" }
    capturing_graph = { code = "return 0;" }
    wait_for_stream = { code = "if (lane_undeclared_wait) lane_undeclared_wait(stream);" }
    mark_stream = { calls = ["lane_mark"], code = "return (void *)lane_mark(stream);" }
    has_passed = { calls = ["lane_has_passed"], code = "return lane_has_passed((long)mark);" }
"""


@pytest.fixture(scope="module")
def lane(tmp_path_factory):
    return bound(write_library(tmp_path_factory.mktemp("lane"), HEADER, CODE, TOML, "lane"))


def test_a_buffer_is_kept_until_the_library_says_that_its_mark_has_passed(lane):
    first, second, references = lane.lane_make(), lane.lane_make(), []
    for stream in (first, second):
        array = np.zeros(4, "u1")
        references.append(weakref.ref(array))
        lane.lane_run(array, 4, stream)
    del array
    lane.lane_poll()
    assert [is_gone(each) for each in references] == [False, False]
    lane.lane_finish(second), lane.lane_poll()
    assert [is_gone(each) for each in references] == [False, True]


def test_a_wait_goes_through_a_symbol_that_no_header_declares(lane):
    home, other = lane.lane_make(), lane.lane_make()
    for stream in (home, other):
        lane.lane_run(with_interface(stream=int(home)), 4, stream)
    assert (lane.lane_count_waits(home), lane.lane_count_waits(other)) == (0, 1)

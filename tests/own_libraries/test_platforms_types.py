"""The C types that differ between platforms. What they should be is asked of the library, which a compiler made."""

import ctypes

import numpy as np
import pytest
from support.own import bound, write_library

HEADER = """
#include <limits.h>
#include <stddef.h>
#define MIX_LONGEST LONG_MAX
#define MIX_HIGH_CHAR ((char)200)
typedef struct { char tag; long count; unsigned char low : 3; unsigned high : 5; short middle : 4; char last; } mix_t;
typedef struct { char a, b, c; } mix_three_t;
typedef void (*mix_visitor)(long count, char tag, mix_t *mix, void *data);
long mix_longest(void), mix_negate(long value), mix_sum(const long *values, int count);
int mix_high_char(void), mix_size(void);
void mix_fill(mix_t *mix), mix_visit(mix_visitor visitor, void *data);
double mix_read(mix_t mix, mix_three_t three, float half);
mix_three_t mix_count(void);
"""
CODE = """
long mix_longest(void) { return LONG_MAX; }
long mix_negate(long value) { return -value; }
long mix_sum(const long *values, int count) { return count ? *values + mix_sum(values + 1, count - 1) : 0; }
int mix_high_char(void) { return (char)200; }
int mix_size(void) { return sizeof(mix_t); }
void mix_fill(mix_t *mix) { *mix = (mix_t){'t', -LONG_MAX, 5, 21, -3, 'z'}; }
void mix_visit(mix_visitor visitor, void *data) { mix_t mix; mix_fill(&mix); visitor(-7, 't', &mix, data); }
double mix_read(mix_t mix, mix_three_t three, float half) { return mix.low + 10 * mix.high + 1000 * mix.middle + three.c + half; }
mix_three_t mix_count(void) { return (mix_three_t){1, 2, 3}; }
"""
TOML = """
[functions]
mix_fill.mix = "out"
mix_sum.values = { role = "list", size = "count" }
mix_visit.visitor = { role = "callback", data = "data" }
"""


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    return bound(write_library(tmp_path_factory.mktemp("mix"), HEADER, CODE, TOML, "mix"))


def test_a_long(mix):
    longest = mix.mix_longest()
    assert longest == mix.MIX_LONGEST == 2 ** (8 * ctypes.sizeof(ctypes.c_long) - 1) - 1
    assert mix.mix_negate(longest) == -longest
    assert mix.mix_sum([1, -5, 2], 3) == mix.mix_sum(np.array([1, -5, 2], ctypes.c_long), 3) == -2
    with pytest.raises(OverflowError):
        mix.mix_negate(longest + 1)


def test_the_sign_of_a_char(mix):
    assert mix.mix_high_char() == mix.MIX_HIGH_CHAR


def test_bit_fields_and_structs_by_value(mix):
    filled = mix.mix_fill()
    assert mix.sizeof(mix.mix_t) == mix.mix_size()
    assert (filled.count, filled.low, filled.high, filled.middle) == (-mix.mix_longest(), 5, 21, -3)
    assert mix.mix_read(mix.mix_t(low=1, high=30, middle=-2), mix.mix_count(), 0.5) == -1695.5


def test_a_callbacks_arguments(mix):
    seen = []
    mix.mix_visit(lambda count, tag, record, data: seen.append((count, data)), "mine")
    assert seen == [(-7, "mine")]

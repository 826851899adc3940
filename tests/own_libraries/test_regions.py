"""Sizes, element types and sides, as a user's TOML gives them."""

import ctypes
import itertools
import weakref

import numpy as np
import pytest
from support.arrays import Interfaced, Library
from support.fake import load_fake
from support.own import bound, report_of, write_library
from support.streams import LEGACY, PRIMARY, goes_unaided, is_gone, simulated
from support.values import ADDRESS, CPU, Dlpack, Tabled, with_interface

# Each is the size of a function `size_N(void *memory, long a, long b)`. Python says what it must come to.
SIZES = [
    "a + b * 2 - 1", "a // b + 9", "a % b + 9", "-a + 9", "abs(a - b)", "min(a, b, 3) + 9", "max(a, b)",
    "a if a > b else 2 * b", "(a < b) + 2 * (a <= b) + 4 * (a >= b) + 8 * (a == b) + 16 * (a != b)", "1 + (0 < a < b)",
    "(a and b) + 9", "(a or b) + 9", "1 + (not a)", "1 + (a in (1, TRANSPOSED, 5)) + 2 * (b not in [2])",
    "twice(twice(a)) + 30", "blocks(abs(a), abs(b))", "7 if b == 0 else abs(a // b)",
]  # fmt: skip
HEADER = """
    #include <stddef.h>
    typedef enum { PLAIN, TRANSPOSED = 3 } op_t;
    typedef enum { AS_SINGLE = 4, AS_DOUBLE, AS_NIBBLE, AS_FUTURE } type_t;
    typedef struct { float x, y; } pair_t;
    typedef struct queue_s *queue_t;
    typedef struct { const float *weights; int order; unsigned width : 5; double *cells; short fixed[4]; int used; } job_t;
    static inline void gemm(op_t op, int m, int k, const float *a, int lda) {}
    static inline void typed(const void *x, type_t type, size_t n) {}
    static inline void pairs(pair_t *x, unsigned *indices) {}
    static inline void old(float *c, int m, int n, int ldc) {}
    static inline void run(const job_t *job) {}
    static inline void scale(queue_t queue, float *x, int n, const char *label) {}
    static inline void forget(queue_t queue) {}
    static inline void scale_now(float *x, int n) {}
""" + "".join(f"static inline void size_{n}(void *memory, long a, long b) {{}}\n" for n in range(len(SIZES)))
TOML = """
    [types]
    pair_t.element = "complex64"
    queue_t.handle = "stream"
    [expressions]
    "twice(x)" = "x + x"
    "matrix(rows, columns, ld)" = "pitched(rows, columns, ld)"
    "type_of(type)" = { AS_SINGLE = "float32", AS_DOUBLE = "float64", AS_NIBBLE = "float4_e2m1fn" }
    [lifetimes]
    label = { keep = { scale = "queue" }, only = ["label"], release = { forget = "queue" } }
    [structs]
    job_t.weights = { role = "list", count = "order", minus = 1 }
    job_t.cells = { role = "destination", size = "width * width" }
    job_t.fixed = { role = "partly_filled", count = "used", whole = true }
    [functions]
    gemm.a = { role = "source", size = "matrix(m, k, lda) if op == PLAIN else matrix(k, m, lda)" }
    typed.x = { role = "source", size = "n", element = "type_of(type)" }
    pairs = { x = { role = "destination", size = 2 }, indices = "address" }
    old.c = { role = "destination", count = "m", height = "n", pitch = "ldc", unit = 4 }
    run.job = "reference"
    "scale scale_now".x = { role = "destination", size = "n", side = "device" }
    scale.label = "source"
""" + "".join(f'size_{n}.memory = {{ role = "source", size = "{size}" }}\n' for n, size in enumerate(SIZES))


@pytest.fixture(scope="module")
def paint(tmp_path_factory):
    return bound(write_library(tmp_path_factory.mktemp("regions"), HEADER, "int unused;", TOML))


@pytest.mark.parametrize("number", range(len(SIZES)), ids=SIZES)
def test_an_expression_comes_to_what_python_says(number, paint):
    function = getattr(paint, f"size_{number}")
    names = {"TRANSPOSED": 3, "twice": lambda x: 2 * x, "blocks": lambda n, length: -(-n // length) if length else 0}
    for a, b in itertools.product(range(-6, 7), repeat=2):
        try:
            size = eval(SIZES[number], names | {"a": a, "b": b})
        except ZeroDivisionError:
            with pytest.raises(ValueError, match="divides by 0"):
                function(bytes(99), a, b)
            continue
        if size >= 0:
            function(bytes(size), a, b)
        if size:
            with pytest.raises(ValueError, match=f"but needs {size if size > 0 else 'a negative number'} for"):
                function(bytes(max(size - 1, 0)), a, b)


@pytest.mark.parametrize(
    ("number", "a", "b"), [(0, 2**62, 2**62), (0, -(2**62), -(2**62)), (4, 2**63 - 1, -9), (14, 2**62, 0)]
)
def test_an_overflow_is_an_exception(number, a, b, paint):
    for memory in (bytes(64), ADDRESS):
        with pytest.raises(ValueError, match=f"overflows .* for a={a}"):
            getattr(paint, f"size_{number}")(memory, a, b)


def test_a_matrix_needs_up_to_its_last_element_and_the_error_says_why(paint):
    paint.gemm(paint.op_t.PLAIN, 3, 5, np.zeros(31, "f4"), 7)
    paint.gemm(paint.op_t.TRANSPOSED, 3, 5, np.zeros(19, "f4"), 7)
    paint.gemm(0, 0, 5, None, 7)
    with pytest.raises(ValueError) as caught:
        paint.gemm(paint.op_t.PLAIN, 3, 5, np.zeros(30, "f4"), 7)
    assert str(caught.value) == "gemm() argument 'a': it has 30 elements, but needs 31 for op=PLAIN, m=3, k=5, lda=7"


def by_interface(array):
    return with_interface(**{key: array.__array_interface__[key] for key in ("data", "shape", "typestr")})


@pytest.mark.parametrize("export", [np.asarray, memoryview, by_interface, Dlpack, Tabled])
def test_an_arrays_elements_are_the_headers(export, paint):
    for right in ("f4", "u1"):
        paint.gemm(0, 2, 2, export(np.zeros(16, right)), 2)
    for wrong in ("float64", "int64", "int32", "float16", "complex64", "int8", "bool"):
        with pytest.raises(TypeError, match=rf"must hold float32, .* holds {wrong}"):
            paint.gemm(0, 2, 2, export(np.zeros(16, wrong)), 2)
    paint.pairs(export(np.zeros(2, "c8")), export(np.zeros(1, "i4")))
    for x, indices in (("f8", "u4"), ("c8", "i8")):
        with pytest.raises(TypeError, match="must hold"):
            paint.pairs(export(np.zeros(2, x)), export(np.zeros(1, indices)))


def test_plain_bytes_pass_and_swapped_ones_do_not(paint):
    for plain in (bytes(16), bytearray(16), ctypes.create_string_buffer(16), (ctypes.c_float * 4)()):
        paint.gemm(0, 2, 2, plain, 2)
    for swapped in (np.zeros(4, ">f4"), by_interface(np.zeros(4, ">f4"))):
        with pytest.raises(TypeError, match="byte-swapped"):
            paint.gemm(0, 2, 2, swapped, 2)


def test_an_enum_chooses_the_element(paint):
    kinds = paint.type_t
    paint.typed(np.zeros(3), kinds.AS_DOUBLE, 3), paint.typed(bytes(2), kinds.AS_NIBBLE, 4)
    paint.typed(np.zeros(3, "i2"), kinds.AS_FUTURE, 3), paint.typed(bytes(2), kinds.AS_FUTURE, 4)
    for too_short in (np.zeros(4, "i2"), bytes(2)):  # whatever the type that the TOML does not know turns out to be
        with pytest.raises(ValueError, match="has 4 elements, but needs 5"):
            paint.typed(too_short, kinds.AS_FUTURE, 5)
    assert "- `AS_FUTURE`, which the table `type_of` lacks" in report_of(paint)
    with pytest.raises(TypeError, match="must hold float32 for type=AS_SINGLE, and this ndarray holds float64"):
        paint.typed(np.zeros(3), kinds.AS_SINGLE, 3)
    with pytest.raises(ValueError, match="has 4 elements, but needs 5"):
        paint.typed(bytes(2), kinds.AS_NIBBLE, 5)


def test_the_short_keys_still_count_bytes(paint):
    paint.old(np.zeros(17, "f4"), 2, 2, 60)
    with pytest.raises(ValueError, match="has 64 bytes, but needs 68"):
        paint.old(np.zeros(16, "f4"), 2, 2, 60)


def test_fields(paint):
    job = paint.job_t(weights=[1.0, 2.0], width=3, cells=np.zeros(9), fixed=[1, 2, 3, 4], used=4)
    assert (paint.run(job), job.order, job.weights, job.fixed) == (None, 3, [1, 2], [1, 2, 3, 4])
    for name, wrong, message in (
        ("order", 4, "job_t.weights has 2 elements, but needs 3 for order=4"),
        ("width", 4, "job_t.cells has 9 elements, but needs 16 for width=4"),
        ("used", 5, "job_t.fixed has 4 elements, but needs 5 for used=5"),
        ("cells", np.zeros(18, "f4"), "job_t.cells must hold float64"),
    ):
        changed = job.__copy__()
        setattr(changed, name, wrong)
        with pytest.raises((ValueError, TypeError), match=message):
            paint.run(changed)


def test_device_memory_is_checked_waited_for_and_kept_beside_a_lifetime(paint):
    home, stream = ADDRESS + 0x100, ADDRESS + 0x200
    with simulated(load_fake()) as gpu:
        gpu.pinned = False
        for pageable in (np.zeros(4, "f4"), Dlpack(np.zeros(4, "f4"), CPU)):
            with pytest.raises(TypeError, match="the GPU cannot read"):
                paint.scale(stream, pageable, 4, None)
        array, label = Library(gpu, Interfaced, home).full(1), np.zeros(3, "u1")
        with pytest.raises(ValueError, match="has 4 elements, but needs 5"):
            paint.scale(stream, array, 5, label)
        paint.scale_now(array, 4), paint.scale(stream, array, 4, label)
        assert gpu.waits == [((LEGACY, PRIMARY), home), (home, (LEGACY, PRIMARY)), (stream, home)]
        array, label = weakref.ref(array), weakref.ref(label)
        assert not is_gone(array)
        gpu.run()
        assert goes_unaided(array) and not is_gone(label)
        paint.forget(stream)
        assert is_gone(label)

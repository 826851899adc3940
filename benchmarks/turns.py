"""Contenders take turns in one process, beside a loop in C."""

import ctypes
import random
import statistics
import subprocess
import sysconfig
import tempfile
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

LEAST = """
#include <Python.h>
static void (*loop)(void *, void *, int), *function, *values;
static volatile uint64_t total;
static PyObject *least(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    uint64_t sum = 0;
    int overflow;
    for (Py_ssize_t index = 0; index < count; index++)
        if (PyLong_CheckExact(arguments[index])) sum += PyLong_AsLongLongAndOverflow(arguments[index], &overflow);
    total = sum;
    Py_BEGIN_ALLOW_THREADS
    loop(function, values, 1);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}
PyObject *make(void *its_loop, void *its_function, void *its_values) {
    static PyMethodDef definition = {"least", (void *)least, METH_FASTCALL | METH_KEYWORDS};
    loop = its_loop, function = its_function, values = its_values;
    return PyCFunction_NewEx(&definition, NULL, NULL);
}
"""


def compiled(source: str, *more_flags: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-O2", "-shared", "-fPIC", "-fno-plt", f"-I{sysconfig.get_path('include')}", *more_flags]
        command = ["cc", *flags, "-xc", "-", "-o", Path(scratch, "loop.so")]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(Path(scratch, "loop.so")))


def least_binding(loop: Any = None, function: Any = None, values: Any = None, *, abi3: bool = False) -> Any:
    """The floor: it reads its ints, releases the GIL, has C's `loop` make one call, and gives no result."""
    flags = ["-DPy_LIMITED_API=0x030B0000"] * abi3
    make = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("make", compiled(LEAST, *flags)))
    loop = loop or compiled("void nothing(void *function, void *values, int count) {}").nothing
    return make(loop, function, values)


def in_c(loop: Any, function: Any, values: Any) -> Callable[[int], float]:
    return lambda count: timeit.timeit(lambda: loop(function, values, count), number=1)


def in_turns(
    timers: Mapping[str, Callable[[int], float]], rounds: int, batch: int, drain: Callable[[], object]
) -> dict[str, float]:
    """Nanoseconds for each call. The host's speed drifts, so each time is taken relative to the first timer's."""
    samples: dict[str, list[float]] = {title: [] for title in timers}
    for _ in range(rounds):
        for title in random.sample(list(timers), len(timers)):
            samples[title].append(timers[title](batch) / batch * 1e9)
            drain()
    bases = next(iter(samples.values()))
    return {
        title: statistics.median(bases)
        * statistics.median(time / base for time, base in zip(times, bases, strict=True))
        for title, times in samples.items()
    }

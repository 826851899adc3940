"""How much of an array a routine of the reference BLAS or LAPACK touches, as a page that cannot be read shows it."""

import ctypes
import mmap
import subprocess
import tempfile
from functools import cache

import numpy as np
from support.conda import c_libraries

ROOM = 1 << 20
MOST_ARGUMENTS = 32
SHIM = f"""
#include <setjmp.h>
#include <signal.h>
static sigjmp_buf escape;
static void fault(int number) {{ siglongjmp(escape, 1); }}
int survives(void (*routine)(), void **a) {{
    struct sigaction ours = {{.sa_handler = fault}}, theirs;
    sigaction(SIGSEGV, &ours, &theirs);
    volatile int has_survived = 0;
    if (!sigsetjmp(escape, 1)) {{
        routine({", ".join(f"a[{index}]" for index in range(MOST_ARGUMENTS))});
        has_survived = 1;
    }}
    sigaction(SIGSEGV, &theirs, 0);
    return has_survived;
}}
"""


@cache
def _libraries():
    """By their paths, since the system's choice of libblas.so.3 may be a tuned one, which reads ahead."""
    return [ctypes.CDLL(c_libraries() / "lib" / name) for name in ("libblas.so.3", "liblapack.so.3")]


@cache
def _shim():
    with tempfile.TemporaryDirectory() as scratch:
        command = ["cc", "-std=gnu11", "-shared", "-fPIC", "-xc", "-", "-o", f"{scratch}/shim.so"]
        subprocess.run(command, input=SHIM, text=True, check=True)
        return ctypes.CDLL(f"{scratch}/shim.so")


@cache
def _guarded_memory():
    """The guard page comes right after it."""
    memory = np.frombuffer(mmap.mmap(-1, ROOM + mmap.PAGESIZE), "u1")
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + ROOM), mmap.PAGESIZE, 0) == 0
    return memory[:ROOM]


def reference(name):
    """The routine, such as "dgemm", or None."""
    return next((getattr(each, f"{name}_") for each in _libraries() if hasattr(each, f"{name}_")), None)


def extent(name, arguments, index):
    """The fewest elements of `arguments[index]` with which the routine runs. That array must have more than enough.

    An argument is an int, a letter, or a numpy scalar or flat array, which is left as it is. They must be valid,
    since the reference ends the process otherwise.
    """
    too_few, enough = -1, len(arguments[index])
    assert _survives(name, arguments, index, enough - 1), f"argument {index} of {name} needs to be longer"
    while enough - too_few > 1:
        count = (too_few + enough) // 2
        too_few, enough = (too_few, count) if _survives(name, arguments, index, count) else (count, enough)
    return enough


def _survives(name, arguments, index, count):
    copies = [np.array(each, {int: "i4", str: "S1"}.get(type(each))) for each in arguments]
    addresses = [each.ctypes.data for each in copies]
    memory, kept = _guarded_memory(), copies[index][:count].view("u1")
    memory[ROOM - kept.size :] = kept
    addresses[index] = memory.ctypes.data + ROOM - kept.size
    lengths_of_letters = [1] * (MOST_ARGUMENTS - len(addresses))
    return _shim().survives(reference(name), (ctypes.c_void_p * MOST_ARGUMENTS)(*addresses, *lengths_of_letters))

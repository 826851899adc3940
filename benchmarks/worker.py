"""One contender's process: it times the case whose number it reads, and prints nanoseconds per call."""

import ctypes
import sys
import timeit
from importlib import import_module

from cases import CASES, KERNELS, SETUP
from support.fake import Kernel

UNROLLED = 10
ROUND_SECONDS = 0.002
NOT_READY = 600


def main(contender: str, driver_path: str, polled_index: str) -> None:
    fake = ctypes.CDLL(driver_path, ctypes.RTLD_GLOBAL)
    (ctypes.c_int * 4096).in_dll(fake, "fake_status")[int(polled_index)] = NOT_READY
    for index, (handle, sizes) in enumerate(KERNELS.items()):
        (Kernel * 8).in_dll(fake, "fake_kernels")[index] = Kernel(handle, False, b"empty", len(sizes), sizes)
    if contender.endswith(".so"):
        loops = ctypes.CDLL(contender)
        timers = [lambda n, i=i: timeit.timeit(lambda: loops.run(i, n * UNROLLED), number=1) for i in range(len(CASES))]
    else:
        names = {"driver": import_module(contender)}
        exec(SETUP, names)
        statements = (case.peer if case.peer and contender.startswith("cuda.") else case.python for case in CASES)
        timers = [timeit.Timer("\n".join([statement] * UNROLLED), globals=names).timeit for statement in statements]
    repeats: dict[int, int] = {}
    for line in sys.stdin:
        case = int(line)
        if case not in repeats:
            timers[case](200)
            repeats[case] = int(ROUND_SECONDS / timers[case](200) * 200) + 1
        timers[case](5)  # the others have had the caches
        print(timers[case](repeats[case]) / repeats[case] / UNROLLED * 1e9, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

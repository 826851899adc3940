"""A batch of many small products on a real GPU, given in each way, beside `torch.bmm`."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated

COUNT, ORDER = 20_000, 8
TABLES = "cudagen, tables of addresses on the device"
SLEEP_CYCLES = 150_000_000  # longer than two of the slowest calls take the host


def time_batches(rounds: int) -> dict[str, tuple[float, float]]:
    """Microseconds on the host and on the GPU, by contender."""
    return run_isolated(_take_turns, rounds, path=[built(TOOLKIT, ("math",), "mathbind"), Path(__file__).parent])


def _contenders(rounds: int) -> dict[str, Callable[[], Any]]:
    import torch
    from mathbind import cublas

    handle, n = cublas.create(), ORDER
    roomy = [torch.rand(COUNT + 2 * rounds + 2, n, n, device="cuda") for _ in range(3)]
    whole = [each[:COUNT] for each in roomy]
    moving = iter([[each[start : start + COUNT] for each in roomy] for start in range(1, 2 * rounds + 3)])
    lists = [[each.clone() for each in tensor] for tensor in whole]
    tables = [torch.tensor([each.data_ptr() for each in tensors], device="cuda") for tensors in lists]

    def product(a: Any, b: Any, c: Any) -> None:
        cublas.sgemm_batched(handle, 0, 0, n, n, n, 1.0, b, n, a, n, 0.0, c, n, COUNT)

    def strided(a: Any, b: Any, c: Any) -> None:
        cublas.sgemm_strided_batched(handle, 0, 0, n, n, n, 1.0, b, n, n * n, a, n, n * n, 0.0, c, n, n * n, COUNT)

    return {
        TABLES: lambda: product(*tables),
        "cudagen, one tensor each": lambda: product(*whole),
        "the same, at addresses that no call has had": lambda: product(*next(moving)),
        "cudagen, lists of tensors": lambda: product(*lists),
        "cudagen, `sgemm_strided_batched`": lambda: strided(*whole),
        "`torch.bmm`": lambda: torch.bmm(whole[0], whole[1], out=whole[2]),
    }


def _take_turns(rounds: int) -> dict[str, tuple[float, float]]:
    import torch

    contenders = _contenders(rounds)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for _ in range(rounds + 1):
        for name, call in contenders.items():
            torch.cuda._sleep(SLEEP_CYCLES)  # so that the GPU never waits for the host
            call()  # the contender before it has emptied the processor's caches
            events[0].record()
            start = time.perf_counter()
            call()
            on_host = time.perf_counter() - start
            events[1].record()
            torch.cuda.synchronize()
            samples[name].append((1e6 * on_host, 1e3 * events[0].elapsed_time(events[1])))
    return {
        name: (statistics.median(each[0] for each in times[1:]), statistics.median(each[1] for each in times[1:]))
        for name, times in samples.items()
    }

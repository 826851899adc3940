"""`make bench`: prints every table, and can write the main figures into the docs."""

import os
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click
import parts
from figures import publish
from support.gpu import has_gpu

PARTS = {
    "kernel": parts.own_kernels,
    "launch": parts.launches,
    "math": parts.math_calls,
    "batch": parts.batched_products,
    "nccl": parts.collectives,
    "nvml": parts.nvml_queries,
    "every": parts.every_plain_function,
    "calls": parts.chosen_calls,
    "import": parts.imports,
    "ecosystem": parts.imports_under_nvidias_name,
    "build": parts.builds,
    "growth": parts.larger_inputs,
}
NEED_A_GPU = ("kernel", "launch", "math", "batch", "nccl", "nvml")


def machine(*, with_gpu: bool) -> str:
    processor = next((line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), "")
    facts = [
        f"{len(os.sched_getaffinity(0))} cores of {processor.partition(': ')[2]}",
        f"Python {platform.python_version()}",
    ]
    if with_gpu:
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
        facts.append(subprocess.check_output(query, text=True).strip().replace(", ", " with driver "))
    return ", ".join(facts)


@click.command
@click.argument("names", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--write", "writes", is_flag=True, help="Also put the main figures into README.md and docs/performance.md."
)
def main(names: Sequence[str], writes: bool) -> None:
    """Measure cudagen beside NVIDIA's bindings and plain C. With no NAMES, all that this machine can run."""
    for name in names or PARTS:
        if name in NEED_A_GPU and not has_gpu():
            print(f"The part {name!r} is left out, since there is no GPU.\n")
            continue
        figures, where = list(PARTS[name]()), machine(with_gpu=name in NEED_A_GPU)
        print(*figures, f"Measured on {where}.\n", sep="\n\n", flush=True)
        if writes:
            publish(name, figures, where)


if __name__ == "__main__":
    main()

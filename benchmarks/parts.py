"""Each part of the benchmark, as paragraphs of markdown."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import algebra
import batches
import building
import calls
import collective
import commands
import ecosystem
import every_function
import growth
import launch
import own_kernel
from support.peer import VERSIONS, peer

BEHIND = 1.05  # times the peer's


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] + ["---:"] * (len(heads) - 1), *rows))


def own_kernels() -> Iterator[str]:
    k, rows = own_kernel, []
    columns = (k.OURS, k.ON_CUPY, k.RAW_KERNEL, k.TRITON)
    for title, times in k.time_launches(rounds=200).items():
        ratios = {name: ns / times[k.C] for name, ns in times.items()}
        shares = (f"{(ratios[ours] - 1) / (ratios[k.RAW_KERNEL] - 1):.2f}" for ours in (k.OURS, k.ON_CUPY))
        rows.append(
            (
                title,
                f"{times[k.C]:.0f}",
                *(f"{ratios[c]:.2f}" if c in ratios else "" for c in columns),
                ", ".join(shares),
            )
        )
    yield table(("over C", "C, ns", *columns, "our time above C, over `RawKernel`'s"), rows)
    starts = k.time_starts(rounds=5)
    yield table(("to the end of the first launch", "ms"), ((title, f"{ms:.1f}") for title, ms in starts.items()))


def launches() -> Iterator[str]:
    times = launch.time_launches(rounds=500)
    kernels = [name for name in times if name not in launch.COPIES | launch.STREAMS]
    groups = {"launch": kernels, "16-byte copy": [*launch.COPIES], "finding the stream": [*launch.STREAMS]}
    for title, names in groups.items():
        base = names[0]
        rows = ((name, f"{times[name]:.0f}", f"{times[name] / times[base]:.2f}") for name in names)
        yield table((title, "ns", "over the first"), rows)
    pairs = [(launch.TORCH, launch.HANDLES), (launch.CUPY, launch.HANDLES)]
    pairs += [(launch.ELSEWHERE, launch.C_WAITING), (launch.ELSEWHERE, launch.C_KEEPING)]
    yield table(("launch", "over", "ratio"), ((a, b, f"{times[a] / times[b]:.2f}") for a, b in pairs))


def math_calls() -> Iterator[str]:
    shares = []
    for call, times in algebra.time_calls(rounds=200).items():
        base = times[algebra.C]
        yield table((call, "ns", "over C"), ((name, f"{ns:.0f}", f"{ns / base:.2f}") for name, ns in times.items()))
        shares.append(
            (call, *(f"{times[each] - base:.0f}" for each in (algebra.ADDRESSES, algebra.THEIRS, algebra.FLOOR)))
        )
    yield table(("ns more than C, on addresses", "cudagen", "nvmath", "the floor"), shares)
    imported = algebra.time_imports(rounds=7)
    rows = ((name, f"{ms:.1f}", f"{imported['cudagen'] / ms:.2f}") for name, ms in imported.items())
    yield table(("importing `cublas`", "ms", "cudagen's share"), rows)


def collectives() -> Iterator[str]:
    for call, times in collective.time_calls(rounds=100).items():
        base = times[collective.C]
        yield table((call, "ns", "over C"), ((name, f"{ns:.0f}", f"{ns / base:.2f}") for name, ns in times.items()))


def batched_products() -> Iterator[str]:
    times = batches.time_batches(rounds=15)
    base = times[batches.TABLES][1]
    rows = ((name, f"{host:.1f}", f"{gpu:.1f}", f"{gpu / base:.2f}") for name, (host, gpu) in times.items())
    yield table((f"{batches.COUNT:,} products", "host, us", "GPU, us", "GPU time over the tables'"), rows)


def nvml_queries() -> Iterator[str]:
    columns, times = ("cudagen", ecosystem.THEIRS, "pynvml"), ecosystem.time_queries(rounds=200)
    yield table(
        ("ns per query", *columns), ((query, *(f"{row[c]:.0f}" for c in columns)) for query, row in times.items())
    )


def every_plain_function() -> Iterator[str]:
    summary, worst = [], []
    for which in every_function.SETS:
        times = every_function.time_functions(which, rounds=40)
        for build in (every_function.OURS, every_function.FLOOR, every_function.ABI3, every_function.ABI3_FLOOR):
            ratios = [row[every_function.PEER] / row[build] for row in times.values()]
            tenths = statistics.quantiles(ratios, n=10)
            figures = (statistics.geometric_mean(ratios), min(ratios), tenths[0], tenths[4], tenths[8], max(ratios))
            behind = sum(ratio * BEHIND < 1 for ratio in ratios)
            summary.append((f"{which}, {build}", str(len(ratios)), *(f"{each:.2f}" for each in figures), str(behind)))
        columns = (every_function.OURS, every_function.ABI3, every_function.PEER)
        slowest = sorted(times.items(), key=lambda item: item[1][every_function.PEER] / item[1][every_function.OURS])
        rows = ((f"`{name}`", *(f"{row[column]:.0f}" for column in columns)) for name, row in slowest[:10])
        worst.append(table((f"the ten worst of {which}, ns", *columns), rows))
    heads = ("speed-up", "functions", "geometric mean", "least", "10%", "median", "90%", "most", "over 5% behind")
    yield from (table(heads, summary), *worst)


def chosen_calls() -> Iterator[str]:
    times = calls.time_calls(rounds=60)
    theirs = {title: min(row[version] for version in calls.PEERS) for title, row in times.items()}
    columns = (calls.C, calls.OURS, calls.PUBLIC, calls.ABI3, *calls.PEERS)
    yield table(
        ("ns per call", *columns, "speed-up"),
        (
            (title, *(f"{row[c]:.0f}" if c in row else "" for c in columns), f"{theirs[title] / row[calls.OURS]:.2f}")
            for title, row in times.items()
        ),
    )
    means = []
    for build in (calls.OURS, calls.ABI3):
        kinds = defaultdict(list)
        for title, row in times.items():
            kinds["launch" if title.startswith("cuLaunch") else title].append(theirs[title] / row[build])
        mean = statistics.geometric_mean(map(statistics.geometric_mean, kinds.values()))
        means.append(f"{mean:.2f} for {build}")
    yield (
        f"Over {len(kinds)} kinds of call, of which all the launches are one, the geometric mean of the speed-up is "
        f"{' and '.join(means)}."
    )
    control = [row[calls.CONTROL] / row[calls.PEERS[-1]] for row in times.values()]
    yield (
        f"Measured against itself, {calls.PEERS[-1]} gives {statistics.geometric_mean(control):.2f} "
        f"({min(control):.2f} to {max(control):.2f})."
    )


def imports() -> Iterator[str]:
    times = calls.time_imports(rounds=31)
    rows = ((name, f"{ms:.1f}", f"{ms / times[calls.OURS]:.1f}") for name, ms in times.items())
    yield table(("import and first call", "ms", "over cudagen"), rows)


def imports_under_nvidias_name() -> Iterator[str]:
    rows = []
    for module, row in ecosystem.time_imports(rounds=21).items():
        ours, theirs = row["cudagen"], row[ecosystem.THEIRS]
        rows.append((f"`{module}`", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"))
    yield table(("import, ms", "cudagen", ecosystem.THEIRS, "cudagen's share"), rows)


def builds() -> Iterator[str]:
    yield table(
        ("library", "cold build, s", "largest process, MB", "rebuild, s", "with `_core`, MB"),
        (
            (name, f"{cold:.1f}", f"{memory:.0f}", f"{again:.2f}", f"{size:.2f}")
            for name, (cold, memory, again, size) in building.time_builds().items()
        ),
    )
    seconds, size = building.time_two_majors()
    yield f"An abi3 wheel of `driver` and `nvrtc` for CUDA 12.9 and 13.1 takes {seconds:.0f} s and has {size:.2f} MB."
    sizes = (
        (version, sum(so.stat().st_size for so in peer(release).rglob("*driver.*.so")))
        for release, version in VERSIONS.items()
    )
    yield table(("the driver modules of cuda-bindings", "MB"), ((name, f"{size / 1e6:.1f}") for name, size in sizes))
    parses = building.time_parses(rounds=3)
    yield table(("uncached parse of cuda.h", "s"), ((name, f"{seconds:.2f}") for name, seconds in parses.items()))


def larger_inputs() -> Iterator[str]:
    rows = []
    for title, row in growth.time_growth(rounds=15).items():
        (usual, large), count = row[growth.OURS], growth.CASES[title][1]
        theirs = f"{row[growth.PEER][1]:.2f}" if growth.PEER in row else "refused"
        rows.append((title, f"{count:,}", f"{usual:.3f}", f"{large:.2f}", f"{large / usual:.1f}", theirs))
    yield table(("work", "usual size", "ms", "ten times it, ms", "growth", "cuda-bindings on that, ms"), rows)
    yield table(
        ("command", "s", "ten times it, s", "growth"),
        (
            (title, f"{usual:.2f}", f"{large:.2f}", f"{large / usual:.1f}")
            for title, (usual, large) in commands.time_commands(rounds=3).items()
        ),
    )
    files, seconds = commands.time_large_tree(rounds=3)
    package = commands.LARGE_TREE.replace("==", " ")
    yield f"`check` of the {files:,} files of {package}, for two toolkits, takes {seconds:.1f} s."

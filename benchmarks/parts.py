"""Each part of the benchmark, as paragraphs of markdown."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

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
from figures import Figure, Headline, Summary, table
from support.peer import VERSIONS, peer

BEHIND = 1.05  # times the peer's


def own_kernels() -> Iterator[Figure]:
    k, rows, shares = own_kernel, [], []
    columns, cases = (k.OURS, k.ON_CUPY, k.RAW_KERNEL, k.TRITON), k.time_launches(rounds=200)
    for title, times in cases.items():
        ratios = {name: ns / times[k.C] for name, ns in times.items()}
        rows.append((title, f"{times[k.C]:.0f}", *(f"{ratios[c]:.2f}" if c in ratios else "" for c in columns)))
        shares.append((title, *(f"{(ratios[ours] - 1) / (ratios[k.RAW_KERNEL] - 1):.2f}" for ours in columns[:2])))
    yield Summary(table(("over C", "C, ns", *columns), rows))
    yield table(("our time above C, over `RawKernel`'s", *columns[:2]), shares)
    saxpy = {name: _microseconds(ns) for name, ns in cases["saxpy"].items()}
    others = f"CuPy's `RawKernel` {saxpy[k.RAW_KERNEL]}, Triton {saxpy[k.TRITON]}"
    yield Headline("`ops.saxpy[blocks, 256](2.0, x, y, n)`", _beside_c(cases["saxpy"], k.OURS), others)

    starts = k.time_starts(rounds=5)
    yield table(("to the end of the first launch", "ms"), ((title, f"{ms:.1f}") for title, ms in starts.items()))
    ours, cold, cupys = (f"{starts[each]:.0f} ms" for each in (k.OUR_START, k.OUR_COLD_START, k.CUPYS_START))
    yield Summary(
        f"The first launch ends after {ours} if the kernel is cached, and {cold} if not. CuPy's takes {cupys}, cached."
    )
    yield Headline("from the import to the first launch of a cached kernel", ours, f"CuPy's `RawKernel` {cupys}")


def _microseconds(ns: float) -> str:
    return f"{ns / 1000:.1f} µs"


def _beside_c(times: dict[str, float], ours: str) -> str:
    return f"{_microseconds(times[ours])}, which is {times[ours] / times['C']:.2f} of C's"


def launches() -> Iterator[Figure]:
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
    shown = (launch.TORCH, launch.ELSEWHERE, launch.JAX, launch.TYPED, launch.THEIR_TYPED)
    yield Summary(
        table(("`cuLaunchKernel`", "over C"), ((name, f"{times[name] / times[launch.C]:.2f}") for name in shown))
    )


def math_calls() -> Iterator[Figure]:
    shares, rows, cases = [], [], algebra.time_calls(rounds=200)
    columns = (algebra.TENSORS, algebra.ARRAYS, algebra.ADDRESSES, algebra.THEIRS)
    for call, times in cases.items():
        base = times[algebra.C]
        yield table((call, "ns", "over C"), ((name, f"{ns:.0f}", f"{ns / base:.2f}") for name, ns in times.items()))
        shares.append(
            (call, *(f"{times[each] - base:.0f}" for each in (algebra.ADDRESSES, algebra.THEIRS, algebra.FLOOR)))
        )
        *_, of_torch, of_cupy = algebra.OTHERS[call]
        rows.append((call, f"{base:.0f}", *(f"{times[each] / base:.2f}" for each in (*columns, of_torch, of_cupy))))
    yield Summary(table(("over C", "C, ns", *columns, "torch's own", "CuPy's own"), rows))
    sgemm = cases["sgemm"]
    others = ", ".join(f"{name} {_microseconds(sgemm[name])}" for name in ("`torch.mm`", "`cupy.matmul`"))
    yield Headline("`cublas.set_stream` and `cublas.sgemm`, 8 by 8", _beside_c(sgemm, algebra.AS_TAUGHT), others)
    yield table(("ns more than C, on addresses", "cudagen", "nvmath", "the floor"), shares)
    imported = algebra.time_imports(rounds=7)
    rows = ((name, f"{ms:.1f}", f"{imported['cudagen'] / ms:.2f}") for name, ms in imported.items())
    yield table(("importing `cublas`", "ms", "cudagen's share"), rows)


def collectives() -> Iterator[Figure]:
    cases = collective.time_calls(rounds=100)
    for call, times in cases.items():
        base = times[collective.C]
        yield table((call, "ns", "over C"), ((name, f"{ns:.0f}", f"{ns / base:.2f}") for name, ns in times.items()))
    times = cases["all-reduce"]
    peers = {"ctypes": collective.CTYPES, "nccl4py": collective.NCCL4PY, "`torch.distributed`": collective.DISTRIBUTED}
    ratios = (f"{times[each] / times[collective.C]:.2f}" for each in (collective.OURS, *peers.values()))
    yield Summary(
        table(("over C", "C, ns", "cudagen", *peers), [("all-reduce", f"{times[collective.C]:.0f}", *ratios)])
    )
    others = ", ".join(f"{name} {_microseconds(times[each])}" for name, each in peers.items())
    yield Headline("`nccl.all_reduce` of 256 floats, on one rank", _beside_c(times, collective.OURS), others)


def batched_products() -> Iterator[Figure]:
    times = batches.time_batches(rounds=15)
    rows = ((name, f"{host:.1f}", f"{gpu:.1f}") for name, (host, gpu) in times.items())
    yield Summary(table((f"{batches.COUNT:,} products", "host, µs", "GPU, µs"), rows))


def nvml_queries() -> Iterator[Figure]:
    columns, times = ("cudagen", ecosystem.THEIRS, "pynvml"), ecosystem.time_queries(rounds=200)
    yield table(
        ("ns per query", *columns), ((query, *(f"{row[c]:.0f}" for c in columns)) for query, row in times.items())
    )


def every_plain_function() -> Iterator[Figure]:
    summary, worst, means = [], [], []
    for which in every_function.SETS:
        times = every_function.time_functions(which, rounds=40)
        for build in (every_function.OURS, every_function.FLOOR, every_function.ABI3, every_function.ABI3_FLOOR):
            ratios = [row[every_function.PEER] / row[build] for row in times.values()]
            tenths = statistics.quantiles(ratios, n=10)
            figures = (statistics.geometric_mean(ratios), min(ratios), tenths[0], tenths[4], tenths[8], max(ratios))
            behind = sum(ratio * BEHIND < 1 for ratio in ratios)
            summary.append((f"{which}, {build}", str(len(ratios)), *(f"{each:.2f}" for each in figures), str(behind)))
            if build == every_function.OURS:
                means.append(f"{figures[0]:.2f} for {which} ({len(ratios):,} functions)")
        columns = (every_function.OURS, every_function.ABI3, every_function.PEER)
        slowest = sorted(times.items(), key=lambda item: item[1][every_function.PEER] / item[1][every_function.OURS])
        rows = ((f"`{name}`", *(f"{row[column]:.0f}" for column in columns)) for name, row in slowest[:10])
        worst.append(table((f"the ten worst of {which}, ns", *columns), rows))
    heads = ("speed-up", "functions", "geometric mean", "least", "10%", "median", "90%", "most", "over 5% behind")
    yield from (table(heads, summary), *worst)
    yield Summary(f"The speed-up is {', '.join(means)}.")


def chosen_calls() -> Iterator[Figure]:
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
    yield Summary(f"Over {len(kinds)} kinds of call, the speed-up is {' and '.join(means)}.")
    control = [row[calls.CONTROL] / row[calls.PEERS[-1]] for row in times.values()]
    yield (
        f"Measured against itself, {calls.PEERS[-1]} gives {statistics.geometric_mean(control):.2f} "
        f"({min(control):.2f} to {max(control):.2f})."
    )


def imports() -> Iterator[Figure]:
    times = calls.time_imports(rounds=31)
    rows = ((name, f"{ms:.1f}", f"{ms / times[calls.OURS]:.1f}") for name, ms in times.items())
    yield table(("import and first call", "ms", "over cudagen"), rows)
    ours, abi3 = (f"{times[each]:.0f} ms" for each in (calls.OURS, calls.ABI3))
    others = "`cuda-bindings` " + " and ".join(f"{times[version]:.0f} ms in {version}" for version in calls.PEERS)
    yield Summary(f"It takes {ours}, or {abi3} with abi3. It takes {others}.")
    yield Headline("`from cudabind import driver`, and the first call", ours, others)


def imports_under_nvidias_name() -> Iterator[Figure]:
    rows = []
    for module, row in ecosystem.time_imports(rounds=21).items():
        ours, theirs = row["cudagen"], row[ecosystem.THEIRS]
        rows.append((f"`{module}`", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"))
    yield table(("import, ms", "cudagen", ecosystem.THEIRS, "cudagen's share"), rows)


def builds() -> Iterator[Figure]:
    rows = (
        (name, f"{cold:.1f}", f"{memory:.0f}", f"{again:.2f}", f"{size:.1f}")
        for name, (cold, memory, again, size) in building.time_builds().items()
    )
    yield Summary(table(("library", "first build, s", "largest process, MB", "next build, s", "modules, MB"), rows))
    seconds, size = building.time_two_majors()
    yield Summary(
        f"An abi3 wheel of `driver` and `nvrtc` for CUDA 12.9 and 13.1 takes {seconds:.0f} s and has {size:.1f} MB."
    )
    sizes = (
        (version, sum(so.stat().st_size for so in peer(release).rglob("*driver.*.so")))
        for release, version in VERSIONS.items()
    )
    yield table(("the driver modules of cuda-bindings", "MB"), ((name, f"{size / 1e6:.1f}") for name, size in sizes))
    parses = building.time_parses(rounds=3)
    yield table(("uncached parse of cuda.h", "s"), ((name, f"{seconds:.2f}") for name, seconds in parses.items()))


def larger_inputs() -> Iterator[Figure]:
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

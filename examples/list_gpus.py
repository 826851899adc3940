"""Print a line about each GPU, from NVML."""

from collections.abc import Callable

from cudabind import nvml

COLUMNS: dict[str, Callable[[int], object]] = {
    "name": nvml.device_get_name,
    "used, MiB": lambda gpu: nvml.device_get_memory_info_v2(gpu).used >> 20,
    "total, MiB": lambda gpu: nvml.device_get_memory_info_v2(gpu).total >> 20,
    "busy, %": lambda gpu: nvml.device_get_utilization_rates(gpu).gpu,
    "processes": lambda gpu: len(nvml.device_get_compute_running_processes_v3(gpu)),
    "power, W": lambda gpu: nvml.device_get_power_usage(gpu) // 1000,
}


def cell(ask: Callable[[int], object], gpu: int) -> str:
    try:
        return str(ask(gpu))
    except nvml.NotSupportedError:
        return "-"


def main() -> None:
    nvml.init_v2()
    rows = [["GPU", *COLUMNS]]
    for index in range(nvml.device_get_count_v2()):
        gpu = nvml.device_get_handle_by_index_v2(index)
        rows.append([str(index), *(cell(ask, gpu) for ask in COLUMNS.values())])
    nvml.shutdown()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.rjust, row, widths)))


if __name__ == "__main__":
    main()

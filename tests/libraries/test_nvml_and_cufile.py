"""NVML and cuFile on their fakes: what the comparison with the peer cannot show."""

import ctypes
import inspect
import pickle
import re
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
from cudagen.model import Named, Pointer, Record
from support.builds import built
from support.fake import load_fake
from support.isolation import isolated, run_isolated
from support.toolkits import ROOT, model, planned
from support.values import ADDRESS

with_nvml = isolated(lambda: [built()])
OF_NEWER_DRIVERS = ["nvmlDeviceGetComputeRunningProcesses_v3"]


def start():
    return load_fake("13.1", "nvml"), import_module("cudabind.nvml")


def test_every_function_of_the_header_is_bound():
    for release in ("11.8", "13.1", "13.5"):
        bound = {wrapper.function.name for wrapper in planned(release, "nvml").wrappers}
        assert bound == set(model(release, "nvml").functions_by_name) and len(bound) > 250


@with_nvml
def test_every_versioned_struct_reaches_the_library_with_its_version():
    """The header's own rule: the struct's size, under a number that is not 0. GPM's two have only the number."""
    fake, nvml = start()
    api, seen = fake.api, {}
    for wrapper in planned("13.1", "nvml").wrappers:
        for position, parameter in enumerate(wrapper.function.signature.parameters):
            record = api.definition(parameter.type.to) if isinstance(parameter.type, Pointer) else None
            if not isinstance(record, Record) or "version" not in api.paths_in(record) or "Metadata" in record.name:
                continue

            def read(*values, key=(wrapper.name, parameter.name), position=position):
                seen[key] = values[position][0].version

            with fake.on(wrapper.function.name, read):
                call(nvml, wrapper.name)
            version, sizes = seen[wrapper.name, parameter.name], {r.size for r in api.records if r.size >= record.size}
            assert version == 1 if "gpm" in wrapper.name else version >> 24 and version & 0xFFFFFF in sizes, (
                wrapper.name
            )
    assert len(seen) > 60 and ("device_set_clock_offsets", "info") in seen


def call(nvml, name):
    """With a new struct wherever the docstring names one, and 0 or nothing elsewhere."""
    function = getattr(nvml, name)
    kinds = dict(re.findall(r"(?m)^(\w+) : (\w+)", function.__doc__.partition("Returns\n--")[0]))
    made = {"bytes": b"", "str": ""}
    arguments = [
        getattr(nvml, kinds[each])()
        if hasattr(getattr(nvml, kinds[each], None), "from_ptr")
        else made.get(kinds[each], 0)
        for each in inspect.signature(function).parameters
    ]
    return function(*arguments)


@with_nvml
def test_a_version_that_the_caller_chose_is_kept_and_an_address_gets_one_too():
    fake, nvml = start()
    versions, memory = [], ctypes.create_string_buffer(nvml.sizeof(nvml.ClockOffset_v1))
    with fake.on("nvmlDeviceSetClockOffsets", lambda device, info: versions.append(info[0].version)):
        nvml.device_set_clock_offsets(ADDRESS, nvml.ClockOffset_v1(version=5))
        nvml.device_set_clock_offsets(ADDRESS, ctypes.addressof(memory))
    assert versions == [5, 1 << 24 | fake.api.size_of(Named("nvmlClockOffset_v1_t"))]


@with_nvml
def test_a_process_that_starts_between_the_two_calls_is_listed_too():
    fake, nvml = start()
    running = iter([2, 3, 3])

    def processes(device, count, infos):
        room, count[0] = count[0], next(running)
        if room < count[0]:
            return nvml.Return.ERROR_INSUFFICIENT_SIZE
        for index in range(count[0]):
            infos[index].pid = 100 + index

    with fake.on("nvmlDeviceGetComputeRunningProcesses", processes):
        assert [each.pid for each in nvml.device_get_compute_running_processes_v3(ADDRESS)] == [100, 101, 102]

    def no_pids(device, count, pids):
        """As driver 580 answers."""
        room, count[0] = count[0], 0
        return 0 if room else nvml.Return.ERROR_INSUFFICIENT_SIZE

    with fake.on("nvmlDeviceGetAccountingPids", no_pids):
        assert nvml.device_get_accounting_pids(ADDRESS) == []


@isolated(lambda: [built()], is_forked=False)
def test_numpy_is_loaded_only_when_an_array_is_asked_for():
    _, nvml = start()
    memory, values = nvml.device_get_memory_info_v2(ADDRESS), nvml.device_get_field_values(ADDRESS, [1, (2, 3)])
    assert (memory.total, values[1].scope_id, nvml.device_get_pci_info_v3(ADDRESS).bus_id) == (0, 3, "")
    assert repr(nvml.device_get_platform_info(ADDRESS)) and "numpy" not in sys.modules
    assert values.field_id.tolist() == [1, 2] and "numpy" in sys.modules


@with_nvml
def test_each_status_has_its_exception():
    fake, nvml = start()
    with (
        fake.returning("nvmlInit", 9),
        pytest.raises(nvml.DriverNotLoadedError, match="init_v2: NVML_ERROR_DRIVER_NOT_LOADED"),
    ):
        nvml.init_v2()
    with fake.returning("nvmlInit", 700), pytest.raises(nvml.NvmlError) as newer:
        nvml.init_v2()
    assert type(newer.value) is nvml.NvmlError and newer.value.status == 700
    assert nvml.check_status(0) == nvml.check_status_size(7) == 0
    with pytest.raises(nvml.NvmlTimeoutError):
        nvml.check_status(10)


def test_the_example_prints_its_table():
    setup = (
        "from support.fake import load_fake; import runpy; fake = load_fake('13.1', 'nvml')\n"
        "with fake.on('nvmlDeviceGetCount', lambda n: n.__setitem__(0, 2)), fake.returning('nvmlDeviceGetPowerUsage', 3):\n"
        "    with fake.on('nvmlDeviceGetName', lambda device, name, size: name.write(b'Made-up GPU')):\n"
        "        runpy.run_path('examples/list_gpus.py', run_name='__main__')"
    )
    command = [sys.executable, "-c", f"import sys; sys.path += ['tests', {str(built())!r}]\n{setup}"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert len(lines) == 3 and lines[2].split()[:3] == ["1", "Made-up", "GPU"] and lines[2].endswith("-")


@with_nvml
def test_cufile_checks_buffers_and_events_against_their_counts():
    fake, cufile = load_fake("13.1", "cufile"), import_module("cudabind.cufile")
    with pytest.raises(ValueError, match="it has 2 elements, but needs 3 for nr"):
        cufile.batch_io_get_status(ADDRESS, 1, ctypes.c_uint(3), cufile.IOEvents(2), None)
    with pytest.raises(ValueError, match="it has 8 bytes, but needs 9 for buf_ptr_offset=5, size=4"):
        cufile.read(ADDRESS, bytearray(8), 4, 0, 5)
    failure = (5011).to_bytes(4, "little") + (2).to_bytes(4, "little")
    with fake.on("cuFileDriverOpen", lambda: failure), pytest.raises(cufile.cuFileError) as caught:
        cufile.driver_open()
    assert (caught.value.status, caught.value.cuda_error) == (cufile.OpError.CUDA_DRIVER_ERROR, 2)


@with_nvml
def test_a_list_query_passes_null_only_where_the_header_allows_it():
    fake, nvml = start()

    def lister(count_at, list_at, wants_null):
        def answer(*values):
            count, room = values[count_at], values[count_at][0]
            if not room and bool(values[list_at]) == wants_null:
                return nvml.Return.ERROR_INVALID_ARGUMENT
            count[0] = 3
            return nvml.Return.ERROR_INSUFFICIENT_SIZE if room < 3 else 0

        return answer

    for c_name, answer, ask in (
        ("nvmlSystemGetHicVersion", lister(0, 1, False), nvml.system_get_hic_version),
        ("nvmlUnitGetDevices", lister(1, 2, False), lambda: nvml.unit_get_devices(ADDRESS)),
        ("nvmlDeviceGetSupportedGraphicsClocks", lister(2, 3, False), lambda: nvml.device_get_supported_graphics_clocks(ADDRESS, 1)),
        ("nvmlDeviceGetRetiredPages", lister(2, 3, False), lambda: nvml.device_get_retired_pages(ADDRESS, 0)),
        ("nvmlDeviceGetRetiredPages_v2", lister(2, 4, False), lambda: nvml.device_get_retired_pages_v2(ADDRESS, 0)[1]),
        ("nvmlDeviceGetSamples", lister(4, 5, True), lambda: nvml.device_get_samples(ADDRESS, 0, 0)[1]),
    ):  # fmt: skip
        with fake.on(c_name, answer):
            assert len(ask()) == 3, c_name


@with_nvml
def test_a_short_nonce_ends_in_zeros_and_a_long_one_is_refused():
    _, nvml = start()
    assert bytes(nvml.device_get_conf_compute_gpu_attestation_report(ADDRESS, b"a\0\xff").nonce) == b"a\0\xff" + bytes(
        29
    )
    with pytest.raises(ValueError, match="expected 32 elements, not 33"):
        nvml.device_get_conf_compute_gpu_attestation_report(ADDRESS, bytes(33))


@with_nvml
def test_a_missing_symbol_is_the_modules_exception_and_a_load_error():
    load_fake("13.1", "nvml", without=OF_NEWER_DRIVERS)
    nvml = import_module("cudabind.nvml")
    with pytest.raises(nvml.FunctionNotFoundError, match="has no symbol nvmlDeviceGetCompute") as caught:
        nvml.device_get_compute_running_processes_v3(ADDRESS)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, nvml.FunctionNotFoundError) and error.status == nvml.Return.ERROR_FUNCTION_NOT_FOUND
        assert isinstance(error, nvml.LoadError) and "has no symbol" in str(error)
        assert isinstance(error, import_module("cudabind._errors").FunctionNotFoundError)
    assert not nvml.is_available("device_get_compute_running_processes_v3")


def catch_a_missing_library():
    theirs = type("DynamicLibNotFoundError", (RuntimeError,), {})
    sys.modules["cuda.pathfinder"] = SimpleNamespace(DynamicLibNotFoundError=theirs)
    nvml = import_module("cudabind.nvml")
    for cls in (nvml.LibraryNotFoundError, nvml.LoadError, theirs):
        with pytest.raises(cls, match="could not be loaded"):
            nvml.init_v2()


def test_a_missing_library_is_the_modules_exception_and_a_load_error(tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("This hides the driver of a machine that has one.")
    run_isolated(catch_a_missing_library, path=[built()], env={"LD_LIBRARY_PATH": tmp_path})


@with_nvml
def test_a_value_that_is_not_available_equals_the_constant_at_any_width():
    _, nvml = start()
    absent, processes = nvml.NVML_VALUE_NOT_AVAILABLE, nvml.ProcessInfo(2)
    processes[0].used_gpu_memory, processes[1].used_gpu_memory = 2**64 - 1, 2**32 - 1
    stats = nvml.AccountingStats(gpu_utilization=2**32 - 1, memory_utilization=7)
    assert processes[0].used_gpu_memory == absent == stats.gpu_utilization and stats.memory_utilization != absent
    assert (processes[0].used_gpu_memory != absent) is False and absent == -1 and absent + 1 == 0
    column = processes.used_gpu_memory
    assert (column == absent).tolist() == (absent == column).tolist() == [True, False]
    assert (column != absent).tolist() == [each != absent for each in column] == [False, True]
    assert processes[0].used_gpu_memory == 2**64 - 1 and pickle.loads(pickle.dumps(absent)) == 2**64 - 1


@with_nvml
def test_an_older_driver_lists_its_processes_through_an_older_symbol():
    fake, nvml = load_fake("13.1", "nvml", without=OF_NEWER_DRIVERS), import_module("cudabind.nvml")

    def processes(device, count, infos):
        room, count[0] = count[0], 2
        if room < 2:
            return nvml.Return.ERROR_INSUFFICIENT_SIZE
        infos[0].pid, infos[1].pid = 100, 101

    for version, suffix, size in (("_v1", "", 16), ("_v2", "_v2", 24)):
        with fake.on(f"nvmlDeviceGetComputeRunningProcesses{version}", processes) as calls:
            found = getattr(nvml, f"device_get_compute_running_processes{version}")(ADDRESS)
        assert found.pid.tolist() == [100, 101] and len(bytes(found)) == 2 * size
        assert {each.symbol for each in calls} == {f"nvmlDeviceGetComputeRunningProcesses{suffix}"}
    with fake.recording() as calls:
        nvml.init_v1()
        nvml.init_v2()
    assert [each.symbol for each in calls] == ["nvmlInit", "nvmlInit_v2"]


def test_no_older_function_has_a_raw_pointer():
    for release in ("11.8", "13.5"):
        older = {each.name for each in model(release, "nvml").functions if each.newer}
        assert len(older) > 20 and not older & {owner for owner, _ in planned(release, "nvml").raw}


@with_nvml
def test_a_getter_gives_the_version_of_its_struct_that_is_asked_for():
    _, nvml = start()
    for getter, arguments, family, numbers in (
        (nvml.device_get_gpu_fabric_info_v, (), "GpuFabricInfo", (2, 3)),
        (nvml.device_get_platform_info, (), "PlatformInfo", (1, 2)),
        (nvml.device_get_nvlink_info, (), "NvLinkInfo", (1, 2)),
        (nvml.device_get_gpu_instance_profile_info_v, (0,), "GpuInstanceProfileInfo", (2, 3)),
        (nvml.gpu_instance_get_compute_instance_profile_info_v, (0, 0), "ComputeInstanceProfileInfo", (2, 3)),
        (nvml.device_get_vgpu_type_supported_placements, (0, 0), "VgpuPlacementList", (1, 2)),
    ):
        for number in numbers:
            found, cls = getter(ADDRESS, *arguments, version=number), getattr(nvml, f"{family}_v{number}")
            assert type(found) is cls and found.version == number << 24 | nvml.sizeof(cls)
    with pytest.raises(ValueError, match="have version 1 or 2 of the struct, not 3"):
        nvml.device_get_platform_info(ADDRESS, 3)
    with pytest.raises(ValueError, match="has no mode"):
        nvml.device_get_vgpu_type_supported_placements(ADDRESS, 0, 1, version=1)


def statistics_of(release, name, gpus=0):
    """Answers as that release's library was seen to: it fills half of each histogram, and only the GPUs' entries."""
    api = model(release, "cufile")
    record = api.definition(Named(f"CUfileStatsLevel{name[-1]}_t"))
    fields, written = api.paths_in(record), bytearray(b"\1" * record.size)
    for histogram in (field for path, field in fields.items() if path.endswith("_kb_hist")):
        written[histogram.offset + 128 : histogram.offset + 256] = bytes(128)
    if entries := fields.get("per_gpu_stats"):
        written[fields["num_gpus"].offset : entries.offset] = bytes(entries.offset - fields["num_gpus"].offset)
        del written[entries.offset + gpus * api.size_of(entries.type.of) :]

    def answer(stats):
        for run in re.finditer(b"\1+", written):
            ctypes.memset(int(stats) + run.start(), 1, len(run[0]))
        if entries:
            ctypes.c_uint32.from_address(int(stats) + fields["num_gpus"].offset).value = gpus

    return answer


def ask_for_statistics(build, other):
    fake, cufile = load_fake(build, "cufile"), import_module("cudabind.cufile")
    for level, gpus in ((1, 0), (2, 0), (3, 0), (3, 1), (3, 16)):
        name, getter = f"cuFileGetStatsL{level}", getattr(cufile, f"get_stats_l{level}")
        stats = getattr(cufile, f"StatsLevel{level}")()
        with (
            fake.on("cuFileGetVersion", lambda version: version.__setitem__(0, 1234)),
            fake.on(name, statistics_of(other, name, gpus)),
            pytest.raises(cufile.LoadError, match=rf"version 1234, .* CUDA {build}"),
        ):
            getter(stats.ptr)
        assert not any(bytes(stats))
    # With no GPU in use, the size of a GPU's entry is not seen, so the next call is tried first again.
    for level, gpus, calls_made in ((1, 0, 3), (2, 0, 3), (3, 0, 4), (3, 2, 3)):
        name, getter = f"cuFileGetStatsL{level}", getattr(cufile, f"get_stats_l{level}")
        stats = getattr(cufile, f"StatsLevel{level}")()
        with fake.on(name, statistics_of(build, name, gpus)) as calls:
            getter(stats)
            getter(stats)
        assert bytes(stats)[:512] == b"\1" * 512 and len(calls) == calls_made


@pytest.mark.parametrize(("build", "other"), [("13.1", "13.5"), pytest.param("13.5", "13.1", marks=pytest.mark.slow)])
def test_cufile_refuses_statistics_of_another_layout_and_takes_its_own(build, other):
    run_isolated(ask_for_statistics, build, other, path=[built(build)])


@with_nvml
def test_a_driver_whose_process_entries_are_longer_is_refused():
    fake, nvml = start()

    def processes(device, count, infos):
        """With the entries of CUDA 12.2.0."""
        room, count[0] = count[0], 3
        if room < 3:
            return nvml.Return.ERROR_INSUFFICIENT_SIZE
        ctypes.memset(int(infos), 0, 3 * 32)

    with (
        fake.on("nvmlDeviceGetGraphicsRunningProcesses", processes),
        pytest.raises(nvml.LoadError, match=r"another layout of ProcessInfo_v2 than the headers of CUDA 13\.1"),
    ):
        nvml.device_get_graphics_running_processes_v3(ADDRESS)


@with_nvml
def test_the_count_of_a_fixed_array_is_held_against_its_length():
    _, nvml = start()
    request = nvml.GpmMetricsGet(num_metrics=210)
    nvml.gpm_metrics_get(request)
    request.num_metrics = 211
    with pytest.raises(ValueError, match="metrics has 210 elements, but needs 211"):
        nvml.gpm_metrics_get(request)


@with_nvml
def test_an_address_does_for_a_record_that_has_a_list():
    _, nvml = start()
    request = nvml.GpmMetricsGet(num_metrics=3)
    assert nvml.gpm_metrics_get(request.ptr) is None

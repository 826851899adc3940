"""The bindings' own tests again, under qemu and under Wine."""

import pytest
from support.guests import FOREIGN, guest

API = "tests/bindings/api"
FIRST = [
    *(f"{API}/test_{each}.py" for each in ("callbacks", "interpreter", "loading", "streams", "structs")),
    "tests/bindings/test_native_clients.py",
    "tests/bindings/test_tracing.py",
    "tests/kernels/test_launching.py",
    "tests/own_libraries/test_platforms_types.py",
]
REST = [
    API,
    "tests/kernels/test_compiling.py",
    "tests/kernels/test_mangled_names.py",
    "tests/libraries/test_runtime.py",
]
# Each has a build of its own.
SLOW = "test_a_math_library_is_waited or test_failures_refusals_and_not_ready"
WINDOWS_LACKS = {
    "fork": ["test_callbacks_in_a_forked_child"],
    "SIGALRM": ["test_a_signal_handlers_exception"],
    "EGL": ["test_graphics_interop_needs_no_graphics_headers"],
    "/proc": ["test_many_processes_and_a_start_with_no_nvrtc_loaded"],
    "modes of files": ["test_all_that_affects_the_result_is_in_the_key", "test_a_folder_that_others_can_write_to"],
    "links that `..` follows": ["(test_a_change_shows_however_the_file_is_included and link)"],
}


def run(name, folder, *arguments, without=()):
    lacking = [test for tests in WINDOWS_LACKS.values() for test in tests] if guest(name).target.is_windows else []
    unwanted = " or ".join([*without, *lacking])
    said = guest(name).run_tests(folder, *arguments, *(["-k", f"not ({unwanted})"] if unwanted else []))
    assert " passed" in said and "skipped" not in said, said[-500:]


@pytest.mark.cross
@pytest.mark.parametrize("name", FOREIGN)
def test_calls_callbacks_threads_exit_tracing_kernels_and_the_c_interface(name, tmp_path):
    only_there = ["tests/targets/on_windows.py"] if guest(name).target.is_windows else []
    run(name, tmp_path, *FIRST, *only_there, without=[SLOW])


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", FOREIGN)
def test_the_rest(name, tmp_path):
    run(name, tmp_path, *REST, "tests/bindings/test_tracing.py")

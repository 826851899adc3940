"""Names, templates, errors and the cache, with the real NVRTC and no GPU."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.builds import built

SOURCE = """
#include <cuda_bf16.h>
typedef float real;
// __global__ void in_a_comment(int n);
#define KERNEL(name) __global__ void name(real *data, const char *const *texts)
KERNEL(by_a_macro) {}
namespace ns {
namespace { __global__ void hidden(int) {} }
template <class T, int N = 4, bool FAST = false> __global__ void __launch_bounds__(256) scale(T *out, const T *x) {}
template __global__ void scale<long, 2, true>(long *, const long *);
}
template <class... Values> __global__ void many(Values... values) {}
__global__ void twice(int n) {}
__global__ void twice(float x) {}
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*never referenced")


def test_names_and_declarations(kernels):
    ops = kernels.compile(SOURCE, arch="sm_90")
    assert dir(ops) == ["by_a_macro", "hidden", "many", "scale", "twice"] and ops.by_a_macro is ops["by_a_macro"]
    assert str(ops.by_a_macro) == "by_a_macro(real *data, const char *const *texts)"
    assert str(ops.hidden) == str(ops["ns::hidden"]) == "ns::hidden(int)"
    assert str(ops["_Z5twicef"]) == "twice(float x)"
    with pytest.raises(AttributeError, match="twice names several kernels; choose one by its symbol: _Z5twice"):
        _ = ops.twice
    with pytest.raises(AttributeError, match="no kernel in_a_comment; there are: by_a_macro"):
        _ = ops.in_a_comment


def test_templates(kernels):
    ops = kernels.compile(SOURCE, arch="sm_90")
    instance = ops.scale.instance(np.dtype(ml_dtypes.bfloat16), np.int64(8))
    assert str(instance) == "ns::scale<__nv_bfloat16, 8, false>(__nv_bfloat16 *out, const __nv_bfloat16 *x)"
    assert ops["ns::scale"].instance(np.int64, 2, True) is ops["ns::scale<long,2,true>"]
    assert str(ops.many.instance("real", np.float64)) == "many<float, double>(real, double)"
    with pytest.raises(TypeError, match=r"is a template; .* ns::scale.instance\("):
        ops.scale[1, 1]
    with pytest.raises(TypeError, match=r"a dtype, an int, a bool or a name in C\+\+, and not 1.5"):
        ops.scale.instance(1.5)
    with pytest.raises(kernels.CompileError, match=r"ns::scale<nonsense> does not compile"):
        ops.scale.instance("nonsense")


def test_templates_are_found_whatever_surrounds_them(kernels):
    ops = kernels.compile(
        """
        #if 0
        __global__ void off(int n) {}
        #endif
        __device__ const char *url = "http://x"; template <class T> __global__ void __launch_bounds__(sizeof(T) * 32) k(T *p) {}
        template __global__ void k<const float>(const float *);
        namespace v2 { __global__ void k(int) {} }
        namespace a::b { struct S {}; template <class T> __global__ void deep(T) {} template <int N> __global__ void same() {} }
        namespace c { template <int N> __global__ void same() {} }
        """,
        arch="sm_90",
    )
    assert dir(ops) == ["deep", "k", "same"] and str(ops["v2::k"]) == "v2::k(int)"
    assert [str(ops.k.instance(each)) for each in (np.float32, "const float")] == ["k<float>(float *p)", "k<const float>(const float *p)"]  # fmt: skip
    assert [ops.deep.instance(np.longlong).name, ops["c::same"].instance(1).name] == [
        "a::b::deep<long long>",
        "c::same<1>",
    ]
    with pytest.raises(AttributeError, match="whole name: a::b::same, c::same"):
        _ = ops.same


def test_an_error_has_the_log_and_the_users_line(kernels, tmp_path):
    (tmp_path / "my ops.cu").write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n__global__ void k() {\r\n  oops;\r\n}\r\n")
    with pytest.raises(kernels.CompileError, match=r'my ops.cu\(3\): error: identifier "oops"') as raised:
        kernels.compile(tmp_path / "my ops.cu", arch="sm_90")
    assert "oops" in raised.value.log
    with pytest.raises(kernels.CompileError, match=r"pip install 'nvidia-cuda-runtime==13"):
        kernels.compile("#include <no_such_header.h>\n", arch="sm_90")
    with pytest.raises(kernels.CompileError, match="__CUDACC_DEBUG__"):
        kernels.compile("#ifdef __CUDACC_DEBUG__\n#define int long\n#endif\n__global__ void k(int n) {}", arch="sm_90")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("ops.cu", {}, r"pass Path\('ops.cu'\)"),
        (b"", {}, "text or a Path"),
        ("", {"options": "-O3"}, "a list of strings"),
        ("", {"options": ["-arch=sm_80"]}, "as `arch`"),
        ("", {"options": iter(["-DX"])}, "a list of strings"),
        ("", {"options": ["-dlto"]}, "no code that can be launched"),
        ("", {"arch": 90}, "such as sm_90"),
        ("//\0", {}, "NUL"),
    ],
)
def test_a_wrong_use(source, settings, message, kernels):
    with pytest.raises((TypeError, ValueError), match=message):
        kernels.compile(source, **{"arch": "sm_90"} | settings)


@pytest.mark.filterwarnings("error")
def test_the_c_librarys_usual_headers(kernels):
    source = "#include <cstdint>\n#include <float.h>\n#include <cmath>\n#include <stdint.h>\n"
    source += "static_assert(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f);\n"
    source += "static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52);\n"
    source += "#include <climits>\n#include <cstddef>\nconstexpr float least = -INFINITY;\n"
    source += "static_assert(least < -FLT_MAX && INT_MAX == INT32_MAX && UINT64_MAX + 1 == 0 && INT8_MIN == -128);\n"
    source += "__global__ void k(float *x, std::uint16_t n) { *x = n ? -INFINITY : NAN; }"
    assert str(kernels.compile(source, arch="sm_90").k) == "k(float *x, uint16_t n)"


def test_options_and_warnings(kernels):
    source = '#include "sizes.h"\n__global__ void k(TYPE *x, Size n) { int unused; }'
    settings = {
        "options": ["-DTYPE=short", "-lineinfo", "--use_fast_math"],
        "headers": {"sizes.h": "typedef long Size;"},
    }
    for _ in range(2):  # from the cache too
        with pytest.warns(kernels.CompileWarning, match='"unused" was declared') as warned:
            assert str(kernels.compile(source, arch="compute_80", **settings).k) == "k(short *x, Size n)"
        assert warned[0].filename == __file__


@pytest.mark.parametrize("executable", ["", "/no/such/python", "/bin/false"])
def test_with_no_interpreter_for_a_second_process(executable, kernels, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable), monkeypatch.setenv("CUDAGEN_KERNEL_CACHE", "")
    assert str(kernels.compile("__global__ void k(int n) {}", arch="sm_90").k) == "k(int n)"


def test_the_image_that_a_gpu_gets(kernels):
    binaries = import_module("cudabind._kernels.binaries")
    images = {name: name for name in ("sm_80", "sm_86", "sm_90a", "sm_100f", "compute_86")}
    chosen = {gpu: binaries.Binary({}, images, "", "").image_for(gpu) for gpu in (75, 80, 89, 90, 103, 120)}
    assert chosen == {75: None, 80: "sm_80", 89: "sm_86", 90: "sm_90a", 103: "sm_100f", 120: "compute_86"}


class TestTheCache:
    SOURCE = '#include "outer.h"\n__global__ void k(TYPE x) {}'

    @pytest.fixture(autouse=True)
    def scratch(self, kernels, monkeypatch, tmp_path):
        self.folder, self.kernels, self.compiles = tmp_path / "cache", kernels, []
        compiler = import_module("cudabind._kernels.compiler").Compiler
        real = compiler.compile
        monkeypatch.setattr(compiler, "compile", lambda *given, **more: self.compiles.append(1) or real(*given, **more))
        monkeypatch.setenv("CUDAGEN_KERNEL_CACHE", str(self.folder)), monkeypatch.chdir(tmp_path)
        Path("include").mkdir(), Path("ops.cu").write_text(self.SOURCE)
        Path("include/outer.h").write_text('#include "inner.h"'), Path("include/inner.h").write_text("#define TYPE int")

    def declaration(self, *options, arch="sm_90"):
        return str(self.kernels.compile(Path("ops.cu"), options=["-I", "include", *options], arch=arch).k)

    def test_all_that_affects_the_result_is_in_the_key(self):
        assert [self.declaration(), self.declaration(), len(self.compiles)] == ["k(int x)", "k(int x)", 1]
        about = Path("include/inner.h").stat()
        Path("include/inner.h").write_text("#define TYPE FOO")  # of the same size and time
        os.utime("include/inner.h", ns=(about.st_atime_ns, about.st_mtime_ns))
        assert [self.declaration(f"-DFOO={each}") for each in ("char", "long")] == ["k(char x)", "k(long x)"]
        Path("outer.h").write_text("#define TYPE bool")  # which now comes first
        assert [self.declaration("-DFOO=char"), self.declaration("-DFOO=char", arch="sm_80")] == ["k(bool x)"] * 2
        assert len(self.compiles) == 5 and self.folder.stat().st_mode & 0o077 == 0

    def test_a_name_in_brackets_is_not_looked_for_beside_the_file(self):
        Path("ops.cu").write_text(self.SOURCE.replace('"outer.h"', "<outer.h>")), Path("outer.h").write_text("")
        for ctype in ("int", "long"):
            Path("include/inner.h").write_text(f"#define TYPE {ctype}")
            assert self.declaration() == f"k({ctype} x)"

    @pytest.mark.parametrize(
        ("line", "options"),
        [
            ('#define NAME "inner.h"\n#include NAME', []),
            ('#include /* why */ "inner.h"', []),
            ('#include \\\n"inner.h"', []),
            ('#include "../link/../../inner.h"', []),
            ("", ["--pre-include=include/inner.h"]),
        ],
    )
    def test_a_change_shows_however_the_file_is_included(self, line, options):
        Path("include/a/b").mkdir(parents=True), Path("link").symlink_to("include/a/b")
        Path("include/outer.h").write_text(line)
        for ctype in ("int", "long"):
            Path("include/inner.h").write_text(f"#define TYPE {ctype}")
            assert self.declaration(*options) == f"k({ctype} x)"

    @pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b'"int"', b'"foo"')])  # fmt: skip
    def test_a_damaged_entry_is_made_again(self, damage):
        self.declaration()
        (entry,) = self.folder.iterdir()
        entry.write_bytes(damage(entry.read_bytes()))
        assert [self.declaration(), self.declaration(), len(self.compiles)] == ["k(int x)", "k(int x)", 2]

    def test_a_disk_that_takes_nothing(self, monkeypatch):
        def write_a_part(path, data, real=Path.write_bytes):
            real(path, data[:99]), real(Path("/dev/full"), data)

        monkeypatch.setattr(Path, "write_bytes", write_a_part)
        assert self.declaration() == "k(int x)" and not list(self.folder.iterdir())
        monkeypatch.setenv("CUDAGEN_KERNEL_CACHE", "/proc/cudagen")
        assert self.declaration() == "k(int x)"

    def test_a_folder_that_others_can_write_to_is_not_read(self):
        self.declaration(), self.folder.chmod(0o777)
        with pytest.warns(UserWarning, match="others can write"):
            assert self.declaration() == "k(int x)" and len(self.compiles) == 2

    def test_the_least_recently_used_go_first(self, monkeypatch):
        self.declaration("-DA")
        (first,) = self.folder.iterdir()
        (self.folder / "mine.kernels").write_bytes(bytes(99_999))
        monkeypatch.setattr(import_module("cudabind._kernels.cache"), "MOST_BYTES", 2.5 * first.stat().st_size)
        for each in "BACAD":
            self.declaration(f"-D{each}")
        assert len(self.compiles) == 4 and len(list(self.folder.iterdir())) == 3 and first.exists()

    def test_many_processes_and_a_start_with_no_nvrtc_loaded(self):
        program = (
            "import pathlib; from cudabind import kernels;"
            "ops = kernels.compile(pathlib.Path('ops.cu'), options=['-Iinclude'], arch='sm_90');"
            "print(ops.k, 'libnvrtc' in pathlib.Path('/proc/self/maps').read_text())"
        )

        def run(_):
            environment = os.environ | {"PYTHONPATH": str(built())}
            return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

        assert all(each.startswith("k(int x) ") for each in ThreadPoolExecutor(3).map(run, range(3)))
        assert run(0) == "k(int x) False\n" and len(list(self.folder.iterdir())) == 1

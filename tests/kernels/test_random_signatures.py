"""The host's C++ compiler runs each random kernel on the bytes that the fake driver gets. tests/gpu runs them on a GPU."""

import ctypes
import os
import subprocess
from importlib import import_module

import ml_dtypes
import numpy as np
import pytest
from support.signatures import Program
from support.values import Dlpack, _tensor_in

FOR_THE_HOST = """
#define __global__
#define __device__
struct __half { unsigned short x; }; struct __nv_bfloat16 { unsigned short x; }; struct float3 { float x, y, z; };
template <class T> T copy_of(void *source) { alignas(T) char bytes[sizeof(T)]; __builtin_memcpy(bytes, source, sizeof bytes); return *(T *)bytes; }
"""
HEADERS = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"


class Bfloat16(Dlpack):
    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        ctypes.c_uint8.from_address(ctypes.addressof(_tensor_in(capsule)) + 52).value = 4  # its type's code
        return capsule


def arrays(dtype, is_transposed=False):
    is_bfloat16 = dtype == ml_dtypes.bfloat16
    array = np.zeros((2, 3), "u2" if is_bfloat16 else dtype)
    return (Bfloat16 if is_bfloat16 else Dlpack)(array.T if is_transposed else array), array.ctypes.data


def on_the_host(program, folder):
    lines = [FOR_THE_HOST, program.source]
    for number, (name, types) in enumerate(program.kernels.items()):
        given = ", ".join(
            f"copy_of<{each}>(p[{at}])" for at, each in enumerate([*(t.name for t in types), "unsigned char *"])
        )
        lines.append(f'extern "C" void run{number}(void **p) {{ {name}({given}); }}')
    command = ["cc", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "host.so"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return ctypes.CDLL(str(folder / "host.so"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDAGEN_TESTS_SEEDS", "2"))))
def test_a_kernel_gets_what_was_passed_and_each_wrong_argument_is_refused(seed, kernels, launches, tmp_path):
    program = Program(seed, 12)
    host, ops = on_the_host(program, tmp_path), kernels.compile(HEADERS + program.source, arch="sm_90")

    def run(symbol, pointers):
        number = next(at for at in reversed(range(len(program.kernels))) if f"k{at}" in symbol)
        host[f"run{number}"](ctypes.c_void_p(int(pointers)))

    def launched(launch, arguments, size):
        out = np.zeros(size, "u1")
        launch(*arguments, Dlpack(out))
        return out.tobytes()

    launches.on_launch = run
    program.check(ops, arrays, launched)
    demangled = import_module("cudabind._mangling").demangled
    for symbol in {each["symbol"] for each in launches if each["symbol"].startswith("_Z")}:
        found = demangled(symbol)
        ours = f"{found.name}({', '.join(each['name'] for each in found.parameters)})"
        theirs = subprocess.check_output(["c++filt", symbol], text=True).strip().removeprefix("void ")
        assert ours.replace("const", "").replace(" ", "") == theirs.replace("const", "").replace(" ", "")

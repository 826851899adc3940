"""Programs written for cuda.bindings, which run on the real compilers and linkers. None needs a GPU."""

from importlib import import_module

KERNEL = b'extern "C" __global__ void twice(int *x) { *x *= 2; }'
IR = b"""
target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @store(i32* %out) {
  store i32 41, i32* %out
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (i32*)* @store, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
"""


def compile_source(package, source=KERNEL):
    """The status, the PTX and the log."""
    nvrtc = import_module(f"{package}.nvrtc")
    _, program = nvrtc.nvrtcCreateProgram(source, b"twice.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1] if status else bytearray(1)
    nvrtc.nvrtcGetProgramLog(program, log)
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1] if not status else b""
    if ptx:
        nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(program)
    return status.name, ptx, bytes(log)


def compile_ir(package):
    nvvm = import_module(f"{package}.nvvm")
    program = nvvm.create_program()
    nvvm.add_module_to_program(program, IR, len(IR), "store.ll")
    nvvm.verify_program(program, 0, [])
    nvvm.compile_program(program, num_options=1, options=["-arch=compute_90"])
    ptx = bytearray(nvvm.get_compiled_result_size(program))
    nvvm.get_compiled_result(program, ptx)
    nvvm.destroy_program(program)
    return bytes(ptx), nvvm.version(), nvvm.ir_version()


def link(package, ptx):
    nvjitlink = import_module(f"{package}.nvjitlink")
    handle = nvjitlink.create(1, ["-arch=sm_90"])
    nvjitlink.add_data(handle, nvjitlink.InputType.PTX, ptx, len(ptx), "twice.ptx")
    nvjitlink.complete(handle)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(handle))
    nvjitlink.get_linked_cubin(handle, cubin)
    nvjitlink.destroy(handle)
    return bytes(cubin), nvjitlink.version()


def bundle(package, ptx, cubin):
    nvfatbin = import_module(f"{package}.nvfatbin")
    handle = nvfatbin.create(["-compress=false"], 1)
    nvfatbin.add_ptx(handle, ptx, len(ptx), "90", "twice", "")
    nvfatbin.add_cubin(handle, cubin, len(cubin), "90", "twice")
    fatbin = bytearray(nvfatbin.size(handle))
    nvfatbin.get(handle, fatbin)
    nvfatbin.destroy(handle=handle)
    return bytes(fatbin)

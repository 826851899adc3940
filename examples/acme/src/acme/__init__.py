"""A library that ships its own bindings, for CUDA 12 and 13."""

from acme._cuda import nvrtc


def to_ptx(source: str) -> str:
    program = nvrtc.nvrtcCreateProgram(source, "kernel.cu", 0, None, None)
    try:
        nvrtc.nvrtcCompileProgram(program, 0, None)
        return nvrtc.nvrtcGetPTX(program)
    finally:
        nvrtc.nvrtcDestroyProgram(program)

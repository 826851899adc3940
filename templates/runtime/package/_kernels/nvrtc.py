"""Runs NVRTC, through ctypes. It imports nothing of ours, since it is also the program of a second process."""

import ctypes
import marshal
import os
import sys

# The source, its path, the headers' texts and names, the options, and a template's instance or b"".
Job = tuple[bytes, bytes, list[bytes], list[bytes], list[bytes], bytes]
# The name of a status if it failed, and else b"". Then the log, the PTX, the cubin, and the instance's symbol.
Outcome = tuple[bytes, bytes, bytes, bytes, bytes]


def opened(path: str) -> ctypes.CDLL:
    folder, file = os.path.split(path)  # pathlib takes as long to import as a small source to compile
    if sys.platform == "win32":
        builtins = "nvrtc-builtins64_" + file.rpartition("nvrtc64_")[2][:2]
    else:
        builtins = f"libnvrtc-builtins.so.{file.rpartition('libnvrtc.so.')[2].partition('.')[0]}."
    for name in os.listdir(folder):  # noqa: PTH208
        if name.startswith(builtins):  # NVRTC looks for it only by its name
            ctypes.CDLL(f"{folder}{os.sep}{name}")
    library = ctypes.CDLL(path)
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library


def run(library: ctypes.CDLL, job: Job) -> Outcome:
    text, path, headers, names, options, instance = job
    program, symbol = ctypes.c_void_p(), ctypes.c_char_p()

    def result(what: str) -> bytes:
        size = ctypes.c_size_t()
        library[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        return buffer.raw if size.value and not library[f"nvrtcGet{what}"](program, buffer) else b""

    try:
        status = (
            library.nvrtcCreateProgram(ctypes.byref(program), text, path, len(names), _array(headers), _array(names))
            or (instance and library.nvrtcAddNameExpression(program, instance))
            or library.nvrtcCompileProgram(program, len(options), _array(options))
            or (instance and library.nvrtcGetLoweredName(program, instance, ctypes.byref(symbol)))
        )
        if status:
            return library.nvrtcGetErrorString(status), result("ProgramLog"), b"", b"", b""
        return b"", result("ProgramLog"), result("PTX"), result("CUBIN"), symbol.value or b""
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def _array(strings: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(strings))(*strings)


if __name__ == "__main__":
    outcome = run(opened(sys.argv[1]), marshal.load(sys.stdin.buffer))  # it loads NVRTC while the job is being made
    sys.stdout.buffer.write(marshal.dumps(outcome))
    sys.stdout.flush()
    os._exit(0)  # NVRTC takes long to unload

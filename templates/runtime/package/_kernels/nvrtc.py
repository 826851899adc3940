"""Compiles with NVRTC. It goes through ctypes, since the package's own `nvrtc` may lack any function, by `--only`."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

from . import stand_ins
from .binaries import Binary, parts_of
from .errors import CompileError
from .signatures import signatures_in
from .sources import Source

# These conflict with -G, or only slow it down.
_NOT_FOR_DEBUGGING = ("-G", "--device-debug", "-lineinfo", "--generate-line-info", "-dopt", "--dopt", "-Ofc", "--Ofast")
_FOR_THE_DEVICE = ("--device-as-default-execution-space", "-default-device")
_NO_CACHE = ("--no-cache", "-no-cache")
_MISSING_HEADER = "cannot open source file"


class Compiled(NamedTuple):
    ptx: bytes
    cubin: bytes
    instance: str
    log: str


class Compiler:
    def __init__(self, path: str, include_folders: Sequence[str]) -> None:
        self._library, self._include_folders = ctypes.CDLL(path), include_folders
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p

    def arch_for(self, capability: int) -> str:
        """With all the features of that GPU. One that is newer than this NVRTC gets PTX."""
        count = ctypes.c_int()
        self._call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
        known = (ctypes.c_int * count.value)()
        self._call("nvrtcGetSupportedArchs", known)
        if capability in known or capability < min(known):
            return f"sm_{capability}{'a' if capability >= 90 and self._version() >= (12, 0) else ''}"
        return f"compute_{max(each for each in known if each < capability)}"

    def compile(self, source: Source, archs: Sequence[str], instance: str = "", *, keeps_ptx: bool = True) -> Binary:
        """`instance` names one of a template's. The PTX for later GPUs is that of the newest architecture."""
        archs = sorted(set(archs), key=lambda arch: (not parts_of(arch)[2], parts_of(arch)[1]))
        virtual = archs[-1].replace("sm_", "compute_")
        for_debugging = [each for each in source.options if not each.strip().startswith(_NOT_FOR_DEBUGGING)]
        with ThreadPoolExecutor() as pool:
            debugged = pool.submit(self._run, source, [f"-arch={virtual}", "-G", *for_debugging], instance)
            results = list(
                pool.map(lambda arch: self._run(source, [f"-arch={arch}", *source.options], instance), archs)
            )
        try:
            signatures = [signatures_in(each.ptx.decode(), debugged.result().ptx.decode()) for each in results][-1]
        except ValueError as problem:
            raise CompileError(f"{source.path}: {problem}.") from None
        images = {arch: each.cubin or each.ptx for arch, each in zip(archs, results, strict=True)}
        images |= {virtual: results[-1].ptx} if keeps_ptx else {}
        return Binary(signatures, images, results[-1].instance, results[-1].log)

    def _run(self, source: Source, options: Sequence[str], instance: str) -> Compiled:
        own = {name for name, _ in source.included}
        texts = {name: text for name, text in stand_ins.HEADERS.items() if name not in own} | source.headers
        program, symbol = ctypes.c_void_p(), ctypes.c_char_p()
        # cuda.h, which has CUtensorMap, declares functions for the host. NVRTC's own cache would start the driver.
        always = [_FOR_THE_DEVICE, _NO_CACHE] if self._version() >= (12, 9) else [_FOR_THE_DEVICE]
        options = [*options, *(names[0] for names in always if set(names).isdisjoint(options))]
        options = [*options, *(f"--include-path={folder}" for folder in self._include_folders)]
        with ExitStack() as stack:
            text, path, headers = _encoded(source.text), _encoded(source.path), _strings(list(texts.values()))
            self._call("nvrtcCreateProgram", ctypes.byref(program), text, path, len(texts), headers, _strings([*texts]))
            stack.callback(self._library.nvrtcDestroyProgram, ctypes.byref(program))
            if instance:
                self._call("nvrtcAddNameExpression", program, _encoded(instance))
            status = self._library.nvrtcCompileProgram(program, len(options), _strings(options))
            log = self._result(program, "ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
            if status:
                raise self._failure(status, source, instance, log)
            if instance:
                self._call("nvrtcGetLoweredName", program, _encoded(instance), ctypes.byref(symbol))
            ptx, cubin = self._result(program, "PTX"), self._result(program, "CUBIN")
            return Compiled(ptx, cubin, (symbol.value or b"").decode(), log)

    def _failure(self, status: int, source: Source, instance: str, log: str) -> CompileError:
        name = self._library.nvrtcGetErrorString(status).decode()
        message = f"{instance or source.path} does not compile ({name}):\n{log}"
        if _MISSING_HEADER in log:
            major = self._version()[0]
            wheels = ("runtime", "crt", "cccl") if major >= 13 else ("runtime", "nvcc", "cccl")
            needs = (
                f"'nvidia-cuda-{each}=={major}.*'" if major >= 13 else f"nvidia-cuda-{each}-cu{major}"
                for each in wheels
            )
            message += (
                f"\nThe toolkit's headers were looked for in: {', '.join(self._include_folders) or 'no folder'}.\n"
                f"If the file is one of those, set CUDA_HOME, or run: pip install {' '.join(needs)}"
            )
        return CompileError(message, log)

    def _version(self) -> tuple[int, int]:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        return major.value, minor.value

    def _result(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"nvrtcGet{what}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"nvrtcGet{what}", program, buffer)
        return buffer.raw

    def _call(self, function: str, *arguments: Any) -> None:
        if status := self._library[function](*arguments):
            raise CompileError(f"{function}: {self._library.nvrtcGetErrorString(status).decode()}")


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"NVRTC would stop reading at the NUL after {text.partition(chr(0))[0][-30:]!r}")
    return text.encode(errors="surrogateescape")


def _strings(texts: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(texts))(*map(_encoded, texts))

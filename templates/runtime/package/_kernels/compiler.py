"""Compiles a source for some GPUs, and reads its kernels' declarations."""

import ctypes
import marshal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from . import nvrtc, stand_ins
from .binaries import Binary, parts_of
from .errors import CompileError
from .signatures import signatures_in
from .sources import Source

# These conflict with -G, or only slow it down.
_NOT_FOR_DEBUGGING = ("-G", "--device-debug", "-lineinfo", "--generate-line-info", "-dopt", "--dopt", "-Ofc", "--Ofast")
_FOR_THE_DEVICE = ("--device-as-default-execution-space", "-default-device")
_NO_CACHE = ("--no-cache", "-no-cache")
_MISSING_HEADER = "cannot open source file"

Process = subprocess.Popen[bytes] | None


class Compiled(NamedTuple):
    log: str
    ptx: bytes
    cubin: bytes
    instance: str


class Compiler:
    def __init__(self, path: str, include_folders: Sequence[str]) -> None:
        self._path, self._include_folders = path, include_folders

    @cached_property
    def _library(self) -> ctypes.CDLL:
        return nvrtc.opened(self._path)

    @cached_property
    def _version(self) -> tuple[int, int]:
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        return major.value, minor.value

    def _arch_for(self, capability: int) -> str:
        """With all the features of that GPU. One that is newer than this NVRTC gets PTX."""
        count = ctypes.c_int()
        self._library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        known = (ctypes.c_int * count.value)()
        self._library.nvrtcGetSupportedArchs(known)
        if capability in known or capability < min(known):
            return f"sm_{capability}{'a' if capability >= 90 and self._version >= (12, 0) else ''}"
        return f"compute_{max(each for each in known if each < capability)}"

    def compile(self, source: Source, targets: Sequence[str] | int, instance: str = "") -> Binary:
        """Compile for some architectures, with the newest one's PTX for later GPUs; or for one compute capability.

        `instance` names one of a template's.
        """
        with ExitStack() as stack:
            others = [
                stack.enter_context(self._started()) for _ in ([targets] if isinstance(targets, int) else targets)
            ]
            archs = [self._arch_for(targets)] if isinstance(targets, int) else list(targets)
            archs.sort(key=lambda arch: (not parts_of(arch)[2], parts_of(arch)[1]))
            virtual = archs[-1].replace("sm_", "compute_")
            for_debugging = [each for each in source.options if not each.strip().startswith(_NOT_FOR_DEBUGGING)]
            jobs = [self._job(source, [f"-arch={arch}", *source.options], instance) for arch in archs]
            jobs.append(self._job(source, [f"-arch={virtual}", "-G", *for_debugging], instance))
            for job, process in zip(jobs[1:], others, strict=True):
                _send(job, process)
            *results, debugged = (
                self._checked(self._outcome(job, process), instance or source.path)
                for job, process in zip(jobs, [None, *others], strict=True)
            )
        try:
            signatures = [signatures_in(each.ptx.decode(), debugged.ptx.decode()) for each in results][-1]
        except ValueError as problem:
            raise CompileError(f"{source.path}: {problem}.") from None
        images = {arch: each.cubin or each.ptx for arch, each in zip(archs, results, strict=True)}
        images |= {} if isinstance(targets, int) else {virtual: results[-1].ptx}
        return Binary(signatures, images, results[-1].instance, results[-1].log)

    def _job(self, source: Source, options: Sequence[str], instance: str) -> nvrtc.Job:
        own = {name for name, _ in source.included}
        headers = {name: text for name, text in stand_ins.HEADERS.items() if name not in own} | source.headers
        # cuda.h, which has CUtensorMap, declares functions for the host. NVRTC's own cache would start the driver.
        always = [_FOR_THE_DEVICE, _NO_CACHE] if self._version >= (12, 9) else [_FOR_THE_DEVICE]
        options = [*options, *(names[0] for names in always if set(names).isdisjoint(options))]
        options += [f"--include-path={folder}" for folder in self._include_folders]
        texts, names, flags = (list(map(_encoded, each)) for each in (headers.values(), headers, options))
        return _encoded(source.text), _encoded(source.path), texts, names, flags, _encoded(instance)

    @contextmanager
    def _started(self) -> Iterator[Process]:
        """NVRTC reads one source at a time in a process. None if there is no interpreter to start another."""
        process = None
        if Path(sys.executable or "").name.startswith("python") and not hasattr(sys, "frozen"):
            with suppress(OSError):  # this process then does the job
                command = [sys.executable, "-I", "-S", nvrtc.__file__, self._path]
                process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=subprocess.DEVNULL)
        try:
            yield process
        finally:
            if process and process.returncode is None:
                process.kill()
                process.communicate()

    def _outcome(self, job: nvrtc.Job, process: Process) -> nvrtc.Outcome:
        written = process.communicate()[0] if process else b""
        is_done = process is not None and written and process.returncode == 0
        return marshal.loads(written) if is_done else nvrtc.run(self._library, job)

    def _checked(self, outcome: nvrtc.Outcome, subject: str) -> Compiled:
        status, said, ptx, cubin, instance = outcome
        log = said.rstrip(b"\0").decode(errors="replace").strip()
        if not status:
            return Compiled(log, ptx, cubin, instance.decode())
        message, major = f"{subject} does not compile ({status.decode()}):\n{log}", self._version[0]
        if _MISSING_HEADER in log:
            needs = [f"'nvidia-cuda-{each}=={major}.*'" for each in ("runtime", "crt", "cccl")]
            needs = needs if major >= 13 else [f"nvidia-cuda-{each}-cu{major}" for each in ("runtime", "nvcc", "cccl")]
            message += (
                f"\nThe toolkit's headers were looked for in: {', '.join(self._include_folders) or 'no folder'}.\n"
                f"If the file is one of those, set CUDA_HOME, or run: pip install {' '.join(needs)}"
            )
        raise CompileError(message, log)


def _send(job: nvrtc.Job, process: Process) -> None:
    if process and process.stdin:
        with suppress(BrokenPipeError):  # it has failed, and this process then does the job
            process.stdin.write(marshal.dumps(job))
            process.stdin.flush()


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"NVRTC would stop reading at the NUL after {text.partition(chr(0))[0][-30:]!r}")
    return text.encode(errors="surrogateescape")

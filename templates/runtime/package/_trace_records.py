"""The records that a trace is made of."""

import sys
import sysconfig
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._trace_values import by_name, one_line, shown

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{one_line(self.file)}:{self.line}"


@dataclass
class TracedCall:
    """One call of a library's function, from Python or through the C interface."""

    library: str
    function: str  # as Python names it
    caller: Place
    origin: Place  # the nearest line that is in no installed package; else the same as `caller`
    thread: int  # as `threading.get_ident` has it
    arguments: dict[str, Any]
    kernel: str | None = None  # the name of the one that it launches
    results: dict[str, Any] = field(default_factory=dict)
    status: int | None = None  # a member of the library's enum, if it has one; None if there was no status
    failed: bool = False  # "not ready" is no failure, and an argument that the bindings refuse is one
    error: str | None = None  # the exception that it raised with no status, as in "TypeError: ..."
    log: str = ""  # the driver's reasons for a failure, or the compiler's
    fault: str | None = None  # the status with which its work failed, if the trace waits for that
    seconds: float = 0.0

    @property
    def place(self) -> str:
        return str(self.caller) if self.origin == self.caller else f"{self.origin} via {self.caller}"

    def __str__(self) -> str:
        kernel = f" [kernel {one_line(self.kernel)}]" if self.kernel and self.kernel != self.function else ""
        outcome = [one_line(self.error)] if self.error else [] if self.status is None else [shown(self.status)]
        outcome += [by_name(self.results)] if self.results else []
        call = f"{self.library}.{self.function}({by_name(self.arguments)}){kernel}"
        return f"{self.place}: {call} -> {', '.join(outcome) or 'None'} in {self.seconds * 1e6:.1f} us"


@dataclass(frozen=True)
class Leak:
    """An allocation or a handle that has not been freed."""

    kind: str  # "device memory", or the handle's type
    value: int  # its address
    size: int | None  # in bytes, where that is known
    call: TracedCall  # that made it


def caller_and_origin(depth: int) -> tuple[Place, Place]:
    """`depth` is how many frames of the trace's own lie between this function's and the caller's."""
    try:
        frame: Any = sys._getframe(depth + 1)
    except ValueError:  # as when Python frees an object at its end
        return Place("<no Python frame>", 0), Place("<no Python frame>", 0)
    caller = Place(frame.f_code.co_filename, frame.f_lineno or 0)
    while frame and _is_installed(frame.f_code.co_filename):
        frame = frame.f_back
    return caller, Place(frame.f_code.co_filename, frame.f_lineno or 0) if frame else caller


def _is_installed(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen")) or "/site-packages/" in file or "/dist-packages/" in file

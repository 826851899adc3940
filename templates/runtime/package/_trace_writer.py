"""The lines that CUDAGEN_TRACE asks for."""

import os
import sys
from collections import deque
from contextlib import suppress
from os import write
from threading import RLock, local

from ._trace_leaks import Ledger, PrintedLedger
from ._trace_records import TracedCall
from ._trace_values import one_line

WORDS = ("calls", "errors", "sync", "leaks")
CALLS_BEFORE_A_FAILURE = 4


class Writer:
    def __init__(self, setting: str, path: str | None) -> None:
        self._words = setting.lower().replace(",", " ").split()
        if wrong := [word for word in self._words if word not in WORDS]:
            raise ValueError(f"CUDAGEN_TRACE has {wrong[0]!r}. Its words are {', '.join(WORDS)}, with commas between.")
        try:
            # A descriptor of its own, since the program may close or replace its standard error.
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666) if path else os.dup(2)
        except OSError as error:
            raise OSError(f"CUDAGEN_TRACE cannot write to {path or 'standard error'}: {error.strerror}.") from None
        self.waits = "sync" in self._words
        self.ledger: Ledger | None = PrintedLedger(self._descriptor) if "leaks" in self._words else None
        self._thread, self._lock = local(), RLock()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", RLock()))

    def receive(self, call: TracedCall) -> None:
        earlier = vars(self._thread).setdefault("calls", deque(maxlen=CALLS_BEFORE_A_FAILURE))
        lines = [str(call)] if "calls" in self._words else []
        if call.failed and "errors" in self._words and not lines:
            lines = [f"before: {each}" for each in list(earlier)] + [f"failed: {call}"]
            earlier.clear()
        else:
            earlier.append(call)
        if lines and call.failed:
            lines += [f"    {one_line(line)}" for line in call.log.splitlines()]
        if call.fault and self.waits:
            work = f"the kernel {one_line(call.kernel)}" if call.kernel else f"the work of {call.function}"
            lines.append(f"fault: {call.fault} in {work}, queued at {call.place}")
        if lines:
            self._write("".join(f"{line}\n" for line in lines).encode())

    def _write(self, data: bytes) -> None:
        with self._lock, suppress(OSError):  # a closed pipe or a full disk must not stop the program
            while data:
                data = data[write(self._descriptor, data) :]

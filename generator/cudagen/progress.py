"""What is being done, on standard error: live lines on a terminal, plain ones in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_lock = threading.Lock()
_display: "Progress | None" = None  # shared by the stages that are running


def note(text: str) -> None:
    with _lock:
        if _display:
            _display.console.print(text, markup=False, highlight=False, soft_wrap=True)
        else:
            sys.stderr.write(f"{text}\n")


@contextmanager
def stage(title: str) -> Iterator[Callable[[str], None]]:
    """Show `title` while the block runs, then its time. Stages may run at once, in threads.

    The block may call what it is given with the name of its current step.
    """
    start = time.monotonic()
    on_terminal = sys.stderr.isatty()
    with (_live_line if on_terminal else _log_line)(title) as step:
        yield step
    seconds = time.monotonic() - start
    note(f"✓ {title} ({seconds:.1f} s)" if on_terminal else f"{title}: done in {seconds:.1f} s")


@contextmanager
def _log_line(title: str) -> Iterator[Callable[[str], None]]:
    note(f"{title}...")
    yield lambda step: note(f"{title}: {step}")


@contextmanager
def _live_line(title: str) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    global _display
    with _lock:
        if _display is None:
            _display = Progress(
                SpinnerColumn(),
                TextColumn("{task.description}", markup=False),
                TimeElapsedColumn(),
                TextColumn("{task.fields[step]}", style="dim", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            _display.start()
        display = _display
        task = display.add_task(title, total=None, step="")
    try:
        yield lambda step: display.update(task, step=step)
    finally:
        with _lock:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None

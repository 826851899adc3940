"""Compiled kernels on disk. Whatever goes wrong with the cache, the source is only compiled again."""

import os
import stat
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from .binaries import Binary, binary_in

VARIABLE = "CUDAGEN_KERNEL_CACHE"
MOST_BYTES = 256 << 20
_SUFFIXES = (".kernels", ".partial")


def read(key: str) -> Binary | None:
    with suppress(OSError, RuntimeError):  # the second is for a user with no home
        if folder := _private_folder():
            data = (folder / f"{key}.kernels").read_bytes()
            with suppress(OSError):
                _mark_as_used(folder / f"{key}.kernels")
            return binary_in(data)
    return None


def write(key: str, binary: Binary) -> None:
    """Other processes see the whole entry or none."""
    with suppress(OSError, RuntimeError):
        if folder := _private_folder():
            partial = folder / f"{key}.{os.urandom(6).hex()}.partial"
            try:
                partial.write_bytes(bytes(binary))
                _mark_as_used(partial)
                partial.replace(folder / f"{key}.kernels")
            finally:
                partial.unlink(missing_ok=True)
                _trim(folder)


def _mark_as_used(path: Path) -> None:
    now = time.time_ns()  # the file system's own clock is too coarse to order two uses
    os.utime(path, ns=(now, now))


def _private_folder() -> Path | None:
    """None if the cache is off, or if someone else could put code into it."""
    setting = os.environ.get(VARIABLE)
    if setting == "":
        return None
    caches = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    folder = Path(setting or Path(caches or Path.home() / ".cache", "cudagen", "kernels"))
    folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    if sys.platform == "win32":  # whose modes tell nothing. The usual folder is the user's own
        return folder
    about = folder.stat()
    if about.st_uid == os.geteuid() and not about.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return folder
    warnings.warn(f"Kernels are not cached, since others can write to {folder}. Set {VARIABLE}.", stacklevel=1)
    return None


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.iterdir():
        if path.suffix in _SUFFIXES and len(path.name.partition(".")[0]) == 64:  # no file of the user's
            with suppress(FileNotFoundError):  # another process is trimming too
                entries.append((path.stat(), path))
    total = sum(about.st_size for about, _ in entries)
    for about, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
        if total <= MOST_BYTES:
            break
        path.unlink(missing_ok=True)
        total -= about.st_size

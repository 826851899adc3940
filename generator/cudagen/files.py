"""Files that stay whole when a run is killed, fills the disk or races another."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cudagen.errors import CudagenError

MAX_TOML_BYTES = 4 << 20


def digest(*parts: str | bytes) -> str:
    """SHA-256 of the parts, each with its length, so that ("ab", "c") is not ("a", "bc")."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(b"%d:" % len(data))
        hasher.update(data)
    return hasher.hexdigest()


def file_digest(path: Path) -> str:
    """What `sha256sum` prints for the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def source_digest(*parts: str) -> str:
    """Of these files and folders of cudagen itself, so that what it cached does not outlive a change to it."""
    package = Path(__file__).parent
    paths = (path for part in parts for path in (package / part, *sorted((package / part).rglob("*"))))
    return digest(*(path.read_bytes() for path in paths if path.is_file() and path.suffix != ".pyc"))


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise CudagenError(f"{path} is larger than {MAX_TOML_BYTES >> 20} MiB, the limit for a TOML file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CudagenError(f"{path} is not valid TOML: {error}. Mend it, and save it as UTF-8.") from None


def write_atomic(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part. Text is written as UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_sealed(path: Path, content: str | bytes) -> None:
    """Write a cache entry with its digest on the first line, for `read_sealed`."""
    data = content.encode() if isinstance(content, str) else content
    write_atomic(path, digest(data).encode() + b"\n" + data)


def read_sealed(path: Path) -> bytes | None:
    """What `write_sealed` wrote, or None if the entry is missing or damaged."""
    try:
        seal, _, data = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return data if seal == digest(data).encode() else None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file against other threads and processes. The kernel frees it if the holder dies."""
    import fcntl  # Windows has none, and must get as far as being told that it needs Linux

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cache_folder(cache_dir: Path, name: str) -> Path:
    """Make `cache_dir/name` and keep it out of git, since NVIDIA's text may not be redistributed.

    `cache_dir` itself is hidden only while it is empty: a folder with the user's files in it stays visible.
    """
    cache_dir.mkdir(parents=True, exist_ok=True)
    folder = cache_dir / name
    if not any(cache_dir.iterdir()):
        _hide_from_git(cache_dir)
    _hide_from_git(folder)
    return folder


def _hide_from_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", "*\n")

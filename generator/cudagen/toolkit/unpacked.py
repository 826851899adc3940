"""A wheel in the cache: its headers, its shared libraries, and their digests."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from cudagen.files import file_digest, read_sealed, write_sealed

_MANIFEST = "manifest"
_ALWAYS_READ_BYTES = 4 << 20  # above any header


def unpack(wheel: ZipFile, folder: Path, place_of: Callable[[str], str | None]) -> None:
    """`place_of` says where in the folder a member goes, if anywhere."""
    for member in wheel.infolist():
        is_unwanted = ".." in member.filename.split("/") or member.filename.endswith(("/", ".py"))
        if not is_unwanted and (place := place_of(member.filename)):
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            with wheel.open(member) as source, (folder / place).open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
    write_sealed(folder / _MANIFEST, json.dumps(_survey(folder, {})))


def is_intact(folder: Path) -> bool:
    """Whether the folder holds just the files that were unpacked, byte for byte."""
    manifest = read_sealed(folder / _MANIFEST)
    if manifest is None:
        return False
    recorded = json.loads(manifest)
    try:
        found = _survey(folder, recorded)
    except OSError:
        return False
    if _digests(found) != _digests(recorded):
        return False
    if found != recorded:  # a copied or restored cache; if it is read-only, it is only slower
        with suppress(OSError):
            write_sealed(folder / _MANIFEST, json.dumps(found))
    return True


def as_installed(member: str) -> str:
    return f"site/{member}"


def flattened(member: str) -> str | None:
    """Under include/ or lib/. In a toolkit's wheels, the folders above those differ between majors."""
    if header := re.search(r"(?:^|/)(include/.+)", member):
        return header[1]
    if library := re.search(r"/(lib[^/]+\.so[.0-9]*)$", member):
        return f"lib/{library[1]}"
    return None


def _survey(folder: Path, recorded: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each file's [digest, stamp].

    The libraries are hundreds of megabytes, so as in git's index a large file is read again only when its
    stamp shows that it was touched. The digest alone decides whether it is sound.
    """
    found = {}
    for path in folder.glob("*/**/*"):
        if path.is_dir():
            continue
        name, status = str(path.relative_to(folder)), path.stat()
        is_large = status.st_size > _ALWAYS_READ_BYTES
        stamp = f"{status.st_size} {status.st_ino} {status.st_ctime_ns}" if is_large else ""
        known_digest, known_stamp = recorded.get(name, ("", ""))
        found[name] = [known_digest if is_large and stamp == known_stamp else file_digest(path), stamp]
    return found


def _digests(survey: dict[str, list[str]]) -> dict[str, str]:
    return {name: entry[0] for name, entry in survey.items()}

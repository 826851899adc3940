"""A wheel in the cache: its headers, perhaps its shared libraries, and their digests."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from zipfile import ZipFile

from cudagen.files import file_digest, read_sealed, write_atomic, write_sealed

_MANIFEST = "manifest"
_FOR_HEADERS = ".headers"  # ends the name of a folder that is without the wheel's libraries
_LEFT_OUT = "left_out/libraries"  # their paths in the wheel, one on each line
_ALWAYS_READ_BYTES = 4 << 20  # above any header
_SHARED_LIBRARY = re.compile(r"(?:^|/)(lib[^/]+\.so[.0-9]*|[^/]+\.dll)$")
_BINARY = re.compile(r"\.(so[.0-9]*|dll|a|lib|o|bc|cubin|fatbin)$|(^|/)bin/")

Layout = Callable[[str], str | None]  # where in the folder a member goes, if anywhere


def folder_for(whole: Path, *, headers_only: bool) -> Path:
    """The folder that is, or will be, used. The whole wheel serves for its headers too."""
    return whole.with_name(whole.name + _FOR_HEADERS) if headers_only and not is_intact(whole) else whole


def is_present(whole: Path) -> bool:
    """Whether the wheel's headers are there, without a look at their content."""
    return whole.is_dir() or whole.with_name(whole.name + _FOR_HEADERS).is_dir()


def is_for_headers(folder: Path) -> bool:
    return folder.name.endswith(_FOR_HEADERS)


def place_in(folder: Path, layout: Layout, member: str) -> str | None:
    is_unwanted = ".." in member.split("/") or member.endswith(("/", ".py"))
    return None if is_unwanted or (is_for_headers(folder) and _BINARY.search(member)) else layout(member)


def unpack(wheel: ZipFile, folder: Path, layout: Layout) -> None:
    for member in sorted(wheel.infolist(), key=lambda member: member.header_offset):
        if place := place_in(folder, layout, member.filename):
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            with wheel.open(member) as source, (folder / place).open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
    if is_for_headers(folder):
        write_atomic(folder / _LEFT_OUT, "\n".join(filter(_SHARED_LIBRARY.search, wheel.namelist())))
    write_sealed(folder / _MANIFEST, json.dumps(_survey(folder, {})))


def libraries_in(folder: Path) -> list[PurePath]:
    """The wheel's shared libraries, whether or not they were fetched."""
    if is_for_headers(folder):
        return list(map(PurePath, (folder / _LEFT_OUT).read_text("utf-8").splitlines()))
    paths = (path.relative_to(top) for top in sorted(folder.glob("*/")) for path in sorted(top.rglob("*")))
    return [path for path in paths if _SHARED_LIBRARY.search(str(path))]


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
    if library := _SHARED_LIBRARY.search(member):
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

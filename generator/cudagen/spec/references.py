"""How a user names a library: "nccl" or "cudss.toml", and either with a version, as in "nccl==2.28.9"."""

import re
from pathlib import Path

from cudagen.errors import CudagenError

VERSION = re.compile(r"latest|[0-9]{1,9}(\.[0-9]{1,9}){0,3}(\.post[0-9]{1,9})?")


def split_version(reference: str) -> tuple[str, str]:
    """The version is empty if it has none."""
    named, equals, version = reference.rpartition("==")
    if not equals or reference.lower().endswith(".toml"):
        return reference, ""
    if not VERSION.fullmatch(version):
        raise CudagenError(f"{version[:80]!r} is not a version. Give one like {named}==2.28.9, or ==2.28 or ==latest.")
    return named, version


def is_path(reference: str) -> bool:
    return re.search(r"(?i)\.toml(==[^/]*)?$", reference) is not None


def name_of(reference: str) -> str:
    return Path(split_version(reference)[0]).stem

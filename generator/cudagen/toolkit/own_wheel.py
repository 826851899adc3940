"""A library's own wheel, such as NCCL's, from the package index and kept in the cache."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.files import cache_folder, digest, locked
from cudagen.toolkit import unpacked


@dataclass(frozen=True)
class OwnWheel:
    requirement: str
    root: Path  # has the headers and shared libraries, laid out as in site-packages

    @property
    def library_folders(self) -> tuple[str, ...]:
        return tuple(sorted({str(path.parent.relative_to(self.root)) for path in self.root.rglob("lib*.so*")}))

    def include_dirs(self, headers: Sequence[str]) -> list[Path]:
        """The folders from which these can be included."""
        files = sorted(path for path in self.root.rglob("*") if path.is_file())
        return [
            path.parents[header.count("/")] for header in headers for path in files if str(path).endswith(f"/{header}")
        ]


def fetch_wheel(requirement: str, cache_dir: Path) -> OwnWheel:
    """The index is asked once for each requirement, so one that names no version stays at what it first gave."""
    folder = cache_dir.resolve() / "wheels" / digest(requirement)[:24]
    if not unpacked.is_intact(folder):
        from cudagen.toolkit import index  # only where the network is needed, to keep a cached run short

        cache_folder(cache_dir, "wheels")
        with locked(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not unpacked.is_intact(folder):
                with index.opened(index.download_one(requirement, Path(scratch))) as wheel:
                    unpacked.unpack(wheel, Path(scratch, "unpacked"), unpacked.as_installed)
                shutil.rmtree(folder, ignore_errors=True)
                Path(scratch, "unpacked").rename(folder)
    return OwnWheel(requirement, folder / "site")

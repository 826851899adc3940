"""A library's own wheel, such as NCCL's, from the package index and kept in the cache."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.files import cache_folder, digest, locked
from cudagen.targets import Target
from cudagen.toolkit import unpacked


@dataclass(frozen=True)
class OwnWheel:
    requirement: str
    folder: Path

    @property
    def root(self) -> Path:
        """Laid out as in site-packages."""
        return self.folder / "site"

    @property
    def version(self) -> str:
        return next(self.root.glob("*.dist-info")).stem.partition("-")[2]

    @property
    def library_folders(self) -> tuple[str, ...]:
        return tuple(sorted({str(path.parent) for path in unpacked.libraries_in(self.folder)}))

    def include_dirs(self, headers: Sequence[str]) -> list[Path]:
        """The folders from which these can be included."""
        files = sorted(path for path in self.root.rglob("*") if path.is_file())
        return [
            path.parents[header.count("/")] for header in headers for path in files if str(path).endswith(f"/{header}")
        ]


def fetch_wheel(requirement: str, cache_dir: Path, target: Target | None, *, headers_only: bool) -> OwnWheel:
    """The index is asked once for each requirement, so it should name one version or one file."""
    folder = unpacked.folder_for(_folder_of(requirement, cache_dir, target), headers_only=headers_only)
    if not unpacked.is_intact(folder):
        from cudagen.toolkit import wheels  # only where the network is needed, to keep a cached run short

        cache_folder(cache_dir, "wheels")
        with locked(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not unpacked.is_intact(folder):
                wheels.fetch({Path(scratch, folder.name): requirement}, unpacked.as_installed, Path(scratch), target)
                shutil.rmtree(folder, ignore_errors=True)
                Path(scratch, folder.name).rename(folder)
    return OwnWheel(requirement, folder)


def is_fetched(requirement: str, cache_dir: Path, target: Target | None) -> bool:
    return unpacked.is_present(_folder_of(requirement, cache_dir, target))


def _folder_of(requirement: str, cache_dir: Path, target: Target | None) -> Path:
    key = digest(requirement, target.name) if target else digest(requirement)
    return cache_dir.resolve() / "wheels" / key[:24]

"""The two sides of a diff: each a version, a toolkit's folder or a model file."""

from collections.abc import Sequence
from pathlib import Path

from cudagen.analysis.diff import Change, diff
from cudagen.analysis.report import Report
from cudagen.errors import CudagenError
from cudagen.model import Api
from cudagen.model.serialize import read_model
from cudagen.parse import load_api
from cudagen.selection import ALL, select
from cudagen.toolkit import is_version


def compare(old: str | Path, new: str | Path, libraries: Sequence[str] | None, cache_dir: Path) -> Report:
    """With no `libraries`, a model file's own; else the driver."""
    sources = [_source(side) for side in (old, new)]
    files = {source: read_model(source) for source in sources if isinstance(source, Path) and not source.is_dir()}
    for path, api in files.items():
        libraries = libraries or [api.library]
        if set(libraries) != {api.library}:
            raise CudagenError(
                f"{path} is a model of {api.library}, so it cannot be compared for {', '.join(libraries)}."
            )
    sides = [
        [files[s]] if isinstance(s, Path) and s in files else _models(s, libraries or ["driver"], cache_dir)
        for s in sources
    ]
    before, after = ({api.library: api for api in side} for side in sides)
    changes: list[Change] = []
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            changes.append(Change("library", name, "removed", "breaking", library=name))
        elif name not in before:
            changes.append(Change("library", name, "added", "added", library=name))
        else:
            changes += diff(before[name], after[name])
    labels = [side[0].release for side in sides]
    if labels[0] == labels[1]:  # two patches of one release
        labels = [source if isinstance(source, str) else label for source, label in zip(sources, labels, strict=True)]
    return Report(labels[0], labels[1], changes)


def _source(side: str | Path) -> str | Path:
    if isinstance(side, str) and is_version(side):
        return side
    if not Path(side).exists():
        raise CudagenError(f"{side} is not a CUDA version such as 13.1, and there is no such file or folder.")
    return Path(side)


def _models(source: str | Path, libraries: Sequence[str], cache_dir: Path) -> list[Api]:
    selection = select(source, [ALL] if ALL in libraries else libraries, cache_dir)
    return [load_api(library, selection.toolkit, cache_dir) for library in selection.libraries]

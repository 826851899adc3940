"""The two sides of a diff: each a version, a toolkit's folder, a model file or a library's TOML."""

from collections.abc import Sequence
from pathlib import Path

from cudagen import progress
from cudagen.analysis.diff import Change, diff
from cudagen.analysis.impact import judged, judged_by_c
from cudagen.analysis.report import Report
from cudagen.analysis.surface import Surface
from cudagen.errors import CudagenError
from cudagen.model import Api
from cudagen.model.serialize import read_model
from cudagen.parse import load_api
from cudagen.selection import ToolkitSource, beyond, libraries_named, select
from cudagen.spec import Library, is_path, library_names, load_library, name_of
from cudagen.spec.groups import optional_groups
from cudagen.toolkit import is_version


def compare(
    old: str | Path,
    new: str | Path,
    libraries: Sequence[str] | None,
    cache_dir: Path,
    toolkit: ToolkitSource | None = None,
) -> Report:
    """With no `libraries`, a file's own; else the driver. `toolkit` is for a side that is a library's TOML."""
    sources = [_source(side) for side in (old, new)]
    files = [source for source in sources if isinstance(source, Path) and not source.is_dir()]
    models = {file: _model_in(file, toolkit, cache_dir) for file in files}
    names = {name_of(reference) for reference in libraries or ()} or {api.library for api in list(models.values())[:1]}
    for path, api in models.items():
        if names != {api.library}:
            raise CudagenError(
                f"{path} is a model of {api.library}, so it cannot be compared for {', '.join(sorted(names))}."
            )
    references = libraries or [str(file) for file in files if is_path(file.name)][:1] or list(names) or ["driver"]
    sides = [
        [models[source]] if isinstance(source, Path) and source in models else _models(source, references, cache_dir)
        for source in sources
    ]
    before, after = ({api.library: api for api in side} for side in sides)
    changes: list[Change] = []
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            changes.append(Change("library", name, "removed", "breaking", library=name, breaks="source"))
        elif name not in before:
            changes.append(Change("library", name, "added", "added", library=name))
        else:
            changes += _judged(before[name], after[name], [_library(name, source, references) for source in sources])
    first, last = sides[0][0], sides[1][0]
    if models and first.library_version and last.library_version not in ("", first.library_version):
        return Report(first.library_version, last.library_version, changes, first.library)
    labels = [side[0].release or str(source) for side, source in zip(sides, sources, strict=True)]
    if labels[0] == labels[1]:  # two patches of one release
        labels = [source if isinstance(source, str) else label for source, label in zip(sources, labels, strict=True)]
    return Report(labels[0], labels[1], changes, "CUDA" if first.release and last.release else "")


def compare_releases(library: Library, old: str, new: str, toolkit: ToolkitSource | None, cache_dir: Path) -> Report:
    """Two of the library's own, on one toolkit."""
    before, after = (
        load_api(select(toolkit, [library.at(version).reference], cache_dir, headers_only=True).named[0], cache_dir)
        for version in (old, new)
    )
    changes = _judged(before, after, [library, library])
    return Report(before.library_version, after.library_version, changes, library.name)


def _judged(old: Api, new: Api, libraries: Sequence[Library | None]) -> list[Change]:
    changes = diff(old, new)
    if libraries[0] and libraries[1]:
        surfaces = Surface(libraries[0], old), Surface(libraries[1], new)
        try:
            return [judged(change, *surfaces) for change in changes]
        except CudagenError as error:
            progress.note(
                "The library's TOML does not fit these headers, so what breaks Python source is judged from the "
                f"C declarations alone: {error}"
            )
    return list(map(judged_by_c, changes))


def _library(name: str, source: ToolkitSource, references: Sequence[str]) -> Library | None:
    """None for the model of a library whose TOML is not named."""
    tomls = [each for each in (str(source), *references) if is_path(each) and name_of(each) == name]
    return load_library(tomls[0]) if tomls else load_library(name) if name in library_names() else None


def _source(side: str | Path) -> str | Path:
    if isinstance(side, str) and is_version(side):
        return side
    if not Path(side).exists():
        raise CudagenError(f"{side} is not a CUDA version such as 13.1, and there is no such file or folder.")
    return Path(side)


def _model_in(file: Path, toolkit: ToolkitSource | None, cache_dir: Path) -> Api:
    if not is_path(file.name):
        return read_model(file)
    return load_api(select(toolkit, [str(file)], cache_dir, headers_only=True).named[0], cache_dir)


def _models(source: ToolkitSource, references: Sequence[str], cache_dir: Path) -> list[Api]:
    for library in libraries_named(references):
        if not library.needs_toolkit:
            raise CudagenError(
                f"{library.name} is in no toolkit, so {source} has no version of it to compare. Give two "
                "TOML or model files."
            )
    selection = select(source, beyond(optional_groups(references), references), cache_dir, headers_only=True)
    return [load_api(located, cache_dir) for located in selection.libraries]

"""The scheduled job: build each release that the index has and the record lacks."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from cudagen import progress
from cudagen.analysis.report import Report
from cudagen.analysis.sides import compare, compare_releases
from cudagen.build import Request, build
from cudagen.errors import CudagenError
from cudagen.files import file_digest, write_atomic
from cudagen.selection import own_releases, select
from cudagen.spec import Library
from cudagen.targets import Target
from cudagen.toolkit import is_version, list_releases, newest_patches, release_of
from cudagen.toolkit.versions import matching, unknown_version

FORMAT = 1
CUDA = "CUDA"
Record = dict[str, dict[str, str]]  # {"13.4.3": {"cuda.h": its SHA-256}}


@dataclass(frozen=True)
class Outcome:
    version: str
    markdown: str
    has_failed: bool = False


@dataclass(frozen=True)
class Series:
    """The releases that a job follows: CUDA's, or those of a library on the template's toolkit."""

    template: Request  # how to build
    library: Library | None = None

    @property
    def name(self) -> str:
        return self.library.name if self.library else CUDA

    def listed(self) -> list[str]:
        source, cache_dir = self.template.source, self.template.cache_dir
        return own_releases(self.library, source, cache_dir).listed() if self.library else list_releases(cache_dir)

    def request(self, version: str) -> Request:
        if self.library:
            return replace(self.template, libraries=[self.library.at(version).reference])
        return replace(self.template, source=version)

    def changes(self, old: str, new: str) -> Report:
        if self.library:
            return compare_releases(self.library, old, new, self.template.source, self.template.cache_dir)
        return compare(old, new, self.template.libraries, self.template.cache_dir)


def sync(series: Series, record_path: Path, requested: str | None, targets: Sequence[Target]) -> Iterator[Outcome]:
    """Each release has a folder under the template's `out`, and each target one within that."""
    record, listed = read_record(record_path), series.listed()
    _check_against_index(series, record, record_path, listed)
    for version in _new_versions(series, record, listed, requested):
        progress.note(f"{series.name} {version} is new.")
        try:
            markdown, headers = _handle(series, version, record, listed, targets)
        except (CudagenError, OSError) as error:
            indented = "\n".join(f"    {line}" for line in str(error).splitlines())
            yield Outcome(version, f"# {series.name} {version} failed\n\n{indented}", has_failed=True)
            continue
        _add_to_record(record_path, series, version, headers)
        record = read_record(record_path)
        yield Outcome(version, markdown)


def followed_by(path: Path) -> str | None:
    """The name of the series whose releases the record has; None if it has none."""
    return str(json.loads(path.read_bytes()).get("releases_of", CUDA)) if read_record(path) else None


def read_record(path: Path) -> Record:
    if not path.exists():
        return {}
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise CudagenError(
                f"{path} has format version {data['format']!r}, and this cudagen reads version {FORMAT}. "
                "Upgrade cudagen."
            )
        return {str(Version(release["version"])): dict(release["headers"]) for release in data["releases"]}
    except (ValueError, TypeError, KeyError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise CudagenError(f"{path} is not a sync record: {cause}. Restore it from version control.") from None


def _add_to_record(path: Path, series: Series, version: str, headers: dict[str, str]) -> None:
    """Whatever else the user keeps in the file stays there."""
    if version in read_record(path):
        return
    data: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {"format": FORMAT, "releases": []}
    if series.library:
        data["releases_of"] = series.name
    data["releases"].append({"version": version, "headers": headers})
    data["releases"].sort(key=lambda release: Version(release["version"]))
    write_atomic(path.resolve(), json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def _check_against_index(series: Series, record: Record, path: Path, listed: Sequence[str]) -> None:
    """A release from the future would make every real one look old. One that has left the index does no harm."""
    for version in record:
        if listed and Version(release_of(version)) > Version(release_of(listed[-1])):
            raise CudagenError(
                f"{path} records {series.name} {version}, but the newest on the package index is {listed[-1]}. "
                "Mend that entry, or use an index that is up to date."
            )


def _new_versions(series: Series, record: Record, listed: Sequence[str], requested: str | None) -> list[str]:
    """The newest patch of each release from the record's first on; with no record, the newest of all."""
    if requested is not None:
        if not is_version(requested):
            raise CudagenError(
                f"{requested!r} is not a {series.name} version. Give one like 13.1, 13.1.1, 13 or latest."
            )
        if not (candidates := matching(requested, listed)[-1:]):
            raise unknown_version(requested, list(listed), series.name)
    elif record:
        candidates = [v for v in newest_patches(listed).values() if Version(v) > min(map(Version, record))]
    else:
        candidates = list(listed[-1:])
    return [version for version in candidates if Version(version) not in set(map(Version, record))]


def _handle(
    series: Series, version: str, record: Record, listed: Sequence[str], targets: Sequence[Target]
) -> tuple[str, dict[str, str]]:
    request = series.request(version)
    out = (request.out or Path("generated")) / release_of(version)
    platforms: Sequence[Target | None] = targets or (None,)
    for target in platforms:
        options = replace(request.options, target=target)
        build(replace(request, options=options, out=out / target.name if target else out, wheel=True))
    markdown = f"# {series.name} {version}\n\nThere is no earlier release to compare it with."
    handled = sorted((v for v in record if Version(v) < Version(version)), key=Version)
    others = [v for v in newest_patches(listed).values() if Version(v) < Version(version) and v not in record]
    # The last one that was handled is what users have. If that is gone from the index, the next best will do.
    for before in reversed(others + handled):
        try:
            earlier = _header_digests(series.request(before))
            markdown = series.changes(before, version).as_markdown()
        except CudagenError as error:
            progress.note(f"Cannot compare with {series.name} {before}: {error}")
            continue
        if changed := [name for name, known in record.get(before, {}).items() if earlier.get(name, known) != known]:
            markdown += f"\n\n**Note:** since {before} was recorded, the index has changed its {', '.join(changed)}."
        break
    write_atomic(out / f"changes-in-{version}.md", markdown + "\n")
    return markdown, _header_digests(request)


def _header_digests(request: Request) -> dict[str, str]:
    paths = {
        name: each.find_header(name)
        for each in select(request.source, request.all_libraries, request.cache_dir, headers_only=True).libraries
        for name in (*each.headers, *each.library.source.cplusplus_headers)
    }
    return {name: file_digest(path) for name, path in sorted(paths.items()) if path}

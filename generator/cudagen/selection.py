"""From what a user named, some libraries and perhaps a toolkit, to the files of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.spec import GROUPS, Library, library_names, load_library, name_of
from cudagen.spec.groups import members_of, optional_groups
from cudagen.spec.references import is_path, split_version
from cudagen.targets import Target, is_windows
from cudagen.toolkit import Located, OwnReleases, Toolkit, fetch_toolkit, local_toolkit, locate

ToolkitSource = str | Path  # a version to fetch, or an installed toolkit's folder


@dataclass(frozen=True)
class Selection:
    toolkit: Toolkit | None
    libraries: tuple[Located, ...]  # in alphabetical order
    lacking: tuple[str, ...]  # what `all` left out
    not_on_windows: tuple[str, ...] = ()  # likewise

    @property
    def named(self) -> list[Located]:
        """Without those that come with a part of theirs."""
        wholes = [each.library.whole.name for each in self.libraries if each.library.whole]
        return [each for each in self.libraries if each.library.name not in wholes]

    def version_of(self, options: Options) -> str:
        """The package's. Others take that of `cuda.bindings` apart as three numbers."""
        first = self.named[0]
        if len(self.named) == 1 and first.library.version:
            return first.version
        if self.toolkit is None:
            stated = first.library.source.version
            return str(Version(first.version if first.version and stated == "0" else stated))
        lacks_patch = self.toolkit.version == self.toolkit.release
        return self.toolkit.version + (".0" if lacks_patch and options.replaces_nvidias else "")


def libraries_named(references: Iterable[str]) -> list[Library]:
    """In alphabetical order. Each reference is one of our names, a group, or the path of a TOML.

    A library brings the one that it is `part_of`.
    """
    by_name: dict[str, Library] = {}
    for reference in references:
        libraries = [load_library(each) for each in members_of(reference)]
        for library in libraries:
            if library.whole:
                libraries.append(library.whole)
            other = by_name.setdefault(library.name, library)
            if other.path != library.path:
                raise CudagenError(
                    f"{other.reference} and {library.reference} would both be the module {library.name}. Rename one."
                )
            if other.version and library.version and other.version != library.version:
                raise CudagenError(f"{other.reference} and {library.reference} are one library. Name just one version.")
            by_name[library.name] = other if other.version else library
    return [by_name[name] for name in sorted(by_name)]


def our_others(references: Iterable[str]) -> list[str]:
    """Our libraries that are not among these. A user's own cusparse.toml stands for ours."""
    paths = {library.name: library.path for library in libraries_named(references)}
    return [
        each.name
        for each in libraries_named(library_names())
        if each.name not in paths and (not each.whole or paths.get(each.whole.name) in (None, each.whole.path))
    ]


def beyond(groups: Sequence[str], references: Iterable[str]) -> list[str]:
    """The groups, and those of the references that they do not cover."""
    covered = {*groups, *(name for group in groups for name in members_of(group))}
    return [*groups, *(each for each in references if each not in covered)]


def with_own_releases(references: Iterable[str]) -> Library | None:
    """The library whose releases a command is about, in place of CUDA's: the only one named, if it has a wheel."""
    first, *others = libraries_named(references)
    return first if first.source.wheel and not others else None


def toolkit_for(
    source: ToolkitSource,
    libraries: Sequence[Library],
    cache_dir: Path,
    *,
    headers_only: bool = True,
    target: Target | None = None,
) -> Toolkit:
    """With those of the libraries that it has."""
    if isinstance(source, Path):
        return local_toolkit(source, target)
    return fetch_toolkit(source, libraries, cache_dir, headers_only=headers_only, target=target)


def own_releases(library: Library, source: ToolkitSource | None, cache_dir: Path) -> OwnReleases:
    """The toolkit's major version may be a part of the wheel's name."""
    return OwnReleases.of(library, toolkit_for(source, [], cache_dir) if source else None, cache_dir)


def select(
    source: ToolkitSource | None,
    references: Sequence[str],
    cache_dir: Path,
    *,
    if_present: Sequence[str] = (),
    headers_only: bool = False,
    target: Target | None = None,
) -> Selection:
    """The libraries `if_present`, like those of such a group, may be missing from the toolkit."""
    groups = optional_groups(references)
    required = {library.name for library in libraries_named(each for each in references if each not in groups)}
    optional = (each for each in if_present if not is_path(each) or Path(split_version(each)[0]).is_file())
    wanted = libraries_named([*references, *(each for each in optional if name_of(each) not in required)])
    absent = [each for each in wanted if is_windows(target) and not each.source.windows]
    for library in (each for each in absent if each.name in required):
        advice = (
            "Leave it out."
            if library.is_ours
            else f'If it has, add windows.dll = "..." to [library] in {library.path}.'
        )
        raise CudagenError(f"{library.name} has no version for Windows. {advice}")
    wanted = [each.on(target) for each in wanted if each not in absent]
    toolkit = (
        None if source is None else toolkit_for(source, wanted, cache_dir, headers_only=headers_only, target=target)
    )
    located = [locate(library, toolkit, cache_dir, headers_only=headers_only, target=target) for library in wanted]
    present = [each for each in located if not missing_headers(each)]
    lacking = [each for each in located if each not in present]
    for each in lacking:
        if each.library.name in required or not present:
            place = f"CUDA {toolkit.version}" if toolkit and isinstance(source, str) else f"The toolkit in {source}"
            homes = (name for name in optional_groups(GROUPS) if each.library.name in members_of(name))
            instead = next((f"use --library {name} for" for name in homes), "name only")
            raise CudagenError(
                f"{place} has no {each.library.name} library (it lacks {', '.join(missing_headers(each))}). "
                f"Choose another toolkit, or {instead} the libraries that this one has."
            )
    left_out = tuple(each.library.name for each in lacking if groups)
    return Selection(toolkit, tuple(present), left_out, tuple(each.name for each in absent))


def missing_headers(located: Located) -> list[str]:
    """Of a library that comes with the toolkit. Another's may be anywhere that the compiler looks."""
    source = located.library.source
    if not source.components or source.wheel or source.include_dirs:
        return []
    return [name for name in (*source.headers, *source.included_headers) if not located.find_header(name)]


def available(source: ToolkitSource, libraries: Sequence[Library], cache_dir: Path) -> list[Located]:
    """The headers of those of the libraries that the toolkit has, which may be none."""
    toolkit = toolkit_for(source, libraries, cache_dir)
    located = (locate(library, toolkit, cache_dir, headers_only=True) for library in libraries)
    return [each for each in located if not missing_headers(each)]

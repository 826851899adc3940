"""From what a user named, a version or a folder and some libraries, to a toolkit that has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.errors import CudagenError
from cudagen.libraries import Library, library_names, load_library
from cudagen.toolkit import Toolkit, fetch_toolkit, local_toolkit

ALL = "all"


@dataclass(frozen=True)
class Selection:
    toolkit: Toolkit
    libraries: tuple[Library, ...]  # in alphabetical order
    lacking: tuple[str, ...]  # what `all` left out


def toolkit_for(source: str | Path, libraries: Sequence[Library], cache_dir: Path) -> Toolkit:
    """With those of the libraries that it has."""
    return local_toolkit(source) if isinstance(source, Path) else fetch_toolkit(source, libraries, cache_dir)


def select(source: str | Path, names: Sequence[str], cache_dir: Path) -> Selection:
    """`source` is a version to fetch or an installed toolkit's folder; `names` may hold `all`."""
    named = {name for name in names if name != ALL}
    wanted = [load_library(name) for name in sorted(named.union(library_names() if ALL in names else ()))]
    toolkit = toolkit_for(source, wanted, cache_dir)
    present = tuple(library for library in wanted if toolkit.has(library))
    lacking = [library for library in wanted if library not in present]
    for library in lacking:
        if library.name in named or not present:
            place = f"The toolkit in {source}" if isinstance(source, Path) else f"CUDA {toolkit.version}"
            raise CudagenError(
                f"{place} has no {library.name} library (it lacks {', '.join(toolkit.missing_headers(library))}). "
                "Choose another toolkit, or use --library all for the libraries that this one has."
            )
    return Selection(toolkit, present, tuple(library.name for library in lacking))


def select_also(selection: Selection, source: str | Path, names: Sequence[str], cache_dir: Path) -> Selection:
    """With those of the other libraries that the toolkit has."""
    chosen = {library.name for library in selection.libraries}
    if chosen.issuperset(names):
        return selection
    wanted = [load_library(name) for name in sorted(chosen.union(names))]
    toolkit = toolkit_for(source, wanted, cache_dir)
    return Selection(toolkit, tuple(filter(toolkit.has, wanted)), selection.lacking)

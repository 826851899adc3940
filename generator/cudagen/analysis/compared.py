"""The releases against which code is checked: several of CUDA, or several of one library on one toolkit."""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from cudagen.analysis.timeline import LibraryTimeline, Timeline
from cudagen.selection import ToolkitSource, available, own_releases, select, toolkit_for
from cudagen.spec import Library
from cudagen.toolkit import Located


class Compared:
    title = "CUDA"  # what they are releases of
    subject_of_guards = "CUDA"  # whose version a test must be about, if it cannot be worked out

    def __init__(self, sources: Sequence[ToolkitSource], cache_dir: Path) -> None:
        self.cache_dir = cache_dir
        self._sources = {toolkit_for(source, [], cache_dir).release: source for source in sources}
        self.releases = sorted(self._sources, key=Version) or [""]  # a library may need no toolkit
        self.timeline = Timeline(cache_dir, may_fetch=any(isinstance(source, str) for source in sources))

    def cuda_in(self, release: str) -> str:
        """The toolkit's release, which is empty if there is none."""
        return release

    def varies(self, library: Library) -> bool:
        """Whether these are its releases, so that the timeline can tell when it changed."""
        return library.needs_toolkit and not library.source.wheel

    def where(self, library: Library | None, releases: Sequence[str]) -> str:
        """Such as " in CUDA 13.1", for a message about the library or about the package itself."""
        located = (self.locate(each, library) for each in releases if library and library.source.wheel)
        versions = dict.fromkeys(each.version for each in located if each and each.version)
        if library and versions:
            return f" in {library.name} {', '.join(versions)}"
        toolkits = ", ".join(dict.fromkeys(map(self.cuda_in, releases)))
        return f" in CUDA {toolkits}" if not library or library.needs_toolkit else ""

    def locate(self, release: str, library: Library) -> Located | None:
        if not library.needs_toolkit:
            return select(self._sources.get(release), [library.reference], self.cache_dir, headers_only=True).named[0]
        if release in self._sources:
            return next(iter(available(self._sources[release], [library], self.cache_dir)), None)
        return self.timeline.locate(release, library) if release else None


class ComparedLibrary(Compared):
    def __init__(self, versions: Sequence[Library], source: ToolkitSource | None, cache_dir: Path) -> None:
        super().__init__([source] if source else [], cache_dir)
        self.title, (self._cuda,), self._source = versions[0].name, self.releases, source
        own = own_releases(versions[0], source, cache_dir)
        self.releases = sorted({own.resolve(each.version) for each in versions}, key=Version)
        self.timeline = LibraryTimeline(own, source)
        if len(self.releases) > 1:
            self.subject_of_guards = self.title

    def cuda_in(self, release: str) -> str:
        return self._cuda

    def varies(self, library: Library) -> bool:
        return library.name == self.title

    def locate(self, release: str, library: Library) -> Located | None:
        if not self.varies(library):
            return super().locate(self._cuda, library)
        if release not in self.releases:
            return self.timeline.locate(release, library)
        return select(self._source, [library.at(release).reference], self.cache_dir, headers_only=True).named[0]

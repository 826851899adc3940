"""The release in which something began or ceased to hold, found by reading as few toolkits as can be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from cudagen import progress
from cudagen.errors import CudagenError
from cudagen.selection import ToolkitSource, available, select
from cudagen.spec import Library
from cudagen.toolkit import Located, OwnReleases, cached_releases, is_cached, list_releases, newest_patches

Holds = Callable[[str], bool]  # of a release


@dataclass(frozen=True)
class Turn:
    """Between these two releases."""

    holds_in: str
    fails_in: str
    is_exact: bool  # no release lies between them

    @property
    def is_past(self) -> bool:
        """Whether it held once and has ceased to, and not the reverse."""
        return Version(self.holds_in) < Version(self.fails_in)

    @property
    def when(self) -> str:
        earlier, later = sorted((self.holds_in, self.fails_in), key=Version)
        return f"in {later}" if self.is_exact else f"after {earlier}"


class _UnreadableError(Exception):
    pass


class Timeline:
    def __init__(self, cache_dir: Path, *, may_fetch: bool) -> None:
        self._cache_dir, self._may_fetch = cache_dir, may_fetch

    def locate(self, release: str, library: Library) -> Located | None:
        """Only for a `holds` to call. None if that release lacks the library."""
        version = self._versions[release]
        if not is_cached(version, [library], self._cache_dir):
            if not self._may_fetch:
                raise _UnreadableError
            progress.note(f"Fetching {library.name} of CUDA {release}, to tell when a name changed...")
        try:
            return next(iter(available(version, [library], self._cache_dir)), None)
        except CudagenError as error:
            self._give_up_fetching(error)
            raise _UnreadableError from None

    def turn(self, release: str, holds: Holds, at_hand: Sequence[str] = ()) -> Turn | None:
        """For something that fails in `release`. None if it fails in each release that is tried, too."""
        landmarks = (*self._earlier_landmarks(release), *self._later_landmarks(release))
        # Those at hand come first, so that nothing is fetched if one of them will do.
        good = next((each for each in (*at_hand, *landmarks) if each != release and _tried(holds, each)), None)
        if good is None:
            return None
        bad, unreadable = release, set[str]()
        while untried := [each for each in self._between(good, bad) if each not in unreadable]:
            middle = untried[len(untried) // 2]
            match _tried(holds, middle):
                case None:
                    unreadable.add(middle)
                case True:
                    good = middle
                case False:
                    bad = middle
        return Turn(good, bad, is_exact=not self._between(good, bad))

    def earlier_with(self, release: str, holds: Holds, *, is_thorough: bool) -> str | None:
        """An earlier release in which it holds. Unless `is_thorough`, only the last major version is tried."""
        landmarks = self._earlier_landmarks(release)
        return next((each for each in (landmarks if is_thorough else landmarks[:1]) if _tried(holds, each)), None)

    def _earlier_landmarks(self, release: str) -> list[str]:
        """Names seldom go within a major version, so its last release and this one's first have nearly all of them."""
        own = Version(release)
        first = [each for each in self._versions if each == f"{own.major}.0" != release]
        lasts = [each for each in reversed(self._lasts) if Version(each).major < own.major]
        return [*lasts[:1], *first, *lasts[1:]]

    def _later_landmarks(self, release: str) -> list[str]:
        return [each for each in self._lasts if Version(each) > Version(release)]

    @property
    def _lasts(self) -> list[str]:
        return list({Version(each).major: each for each in self._versions}.values())

    def _between(self, first: str, second: str) -> list[str]:
        low, high = sorted(map(Version, (first, second)))
        return [each for each in self._versions if low < Version(each) < high]

    @cached_property
    def _versions(self) -> dict[str, str]:
        """By release, oldest first. A patch that is cached will do."""
        cached = newest_patches(cached_releases(self._cache_dir))
        try:
            listed = list_releases(self._cache_dir, refresh=False) if cached or self._may_fetch else []
        except CudagenError as error:
            self._give_up_fetching(error)
            listed = []
        return newest_patches([*listed, *cached.values()]) | cached

    def _give_up_fetching(self, error: CudagenError) -> None:
        self._may_fetch = False
        progress.note(f"Only the cached toolkits can tell when a name changed. {error}")


class LibraryTimeline(Timeline):
    """Over a library's own releases, on one toolkit. Any of them may drop a name."""

    def __init__(self, releases: OwnReleases, toolkit: ToolkitSource | None) -> None:
        super().__init__(releases.cache_dir, may_fetch=True)
        self._releases, self._toolkit = releases, toolkit

    def locate(self, release: str, library: Library) -> Located | None:
        if not self._releases.is_cached(release):
            if not self._may_fetch:
                raise _UnreadableError
            progress.note(f"Fetching {library.name} {release}, to tell when a name changed...")
        try:
            return select(self._toolkit, [library.at(release).reference], self._cache_dir, headers_only=True).named[0]
        except CudagenError as error:
            self._give_up_fetching(error)
            raise _UnreadableError from None

    def _earlier_landmarks(self, release: str) -> list[str]:
        return [each for each in reversed(self._lasts) if Version(each) < Version(release)]

    @property
    def _lasts(self) -> list[str]:
        return list(newest_patches(self._versions).values())

    @cached_property
    def _versions(self) -> dict[str, str]:
        try:
            return {version: version for version in self._releases.listed(refresh=False)}
        except CudagenError as error:
            self._give_up_fetching(error)
            return {}


def _tried(holds: Holds, release: str) -> bool | None:
    try:
        return holds(release)
    except _UnreadableError:
        return None

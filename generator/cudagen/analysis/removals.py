"""For `lookup`: what an earlier release had by a name, and this one lacks."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from cudagen.analysis.lookup import Entry, Query, find, read_for
from cudagen.analysis.successors import successor
from cudagen.analysis.timeline import Timeline
from cudagen.model import Api
from cudagen.parse import load_api
from cudagen.toolkit import Located


def removals(query: Query, now: Located, release: str, timeline: Timeline, cache_dir: Path) -> Iterator[str]:
    """Of one library. If the query matches something there still, only what has just its name counts."""
    library = now.library

    def matches(located: Located | None) -> dict[str, Entry]:
        return {entry.name: entry for entry in find(query, read_for(query, filter(None, [located]), cache_dir))}

    @cache
    def gone(earlier: str) -> dict[str, Entry]:
        found = matches(timeline.locate(earlier, library))
        return {n: e for n, e in found.items() if n not in present and (query.names(e) or not present)}

    def had(name: str, earlier: str) -> bool:
        return name in gone(earlier)

    def api_of(earlier: str) -> Api:
        located = timeline.locate(earlier, library)
        assert located
        return load_api(located, cache_dir)

    present = matches(now)
    first = timeline.earlier_with(release, lambda earlier: bool(gone(earlier)), is_thorough=not present)
    for name, entry in gone(first).items() if first else ():
        turn = timeline.turn(release, partial(had, name))
        assert turn
        heir = successor(library, api_of(turn.holds_in), load_api(now, cache_dir), name)
        yield f"{entry.line}  ({library.name})"
        yield f"    Removed {turn.when}. {f'Use {heir}.' if heir else 'Nothing is known to replace it.'}"

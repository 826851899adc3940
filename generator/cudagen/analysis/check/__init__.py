"""Check the uses of the bindings in source files against toolkits.

`survey` finds the places worth reading, `close_reading` reads them as they would run with one toolkit, and `judging`
holds each use against that toolkit. A problem becomes a finding unless `guards` finds that the code allows for it.

That reading cannot follow every idiom, and need not. `changes` has the names that differ between the toolkits, and
`mentions` finds each place that spells one. Where no problem was seen and `proving` has a doubt, it is unverified.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.close_reading import CloseReading
from cudagen.analysis.check.cython import without_comments
from cudagen.analysis.check.expressions import place_of
from cudagen.analysis.check.findings import Finding, Location, Report
from cudagen.analysis.check.guards import Handler, Sighting, Site, guard_of
from cudagen.analysis.check.judging import nearest
from cudagen.analysis.check.mentions import Mention, mentions_in
from cudagen.analysis.check.proving import doubt_of
from cudagen.analysis.check.statements import Reader
from cudagen.analysis.check.survey import Survey
from cudagen.analysis.check.toolkits import Toolkits
from cudagen.analysis.check.tree import Tree
from cudagen.analysis.check.uses import Dotted, Problem, Use
from cudagen.analysis.compared import Compared
from cudagen.errors import CudagenError
from cudagen.selection import our_others
from cudagen.spec import ALL, Library

_IGNORE = re.compile(r"#\s*cudagen:\s*ignore\b")
_SILENT = " The error is caught, so the code that needs this import is silently turned off."
_Key = tuple[Path, int, int, Problem]
_Way = tuple[str, Sighting, Site | None]  # in which a problem is reached: the release, and the guard if there is one


class Checker:
    def __init__(
        self,
        files: Sequence[Path],
        compared: Compared,
        libraries: Sequence[Library],
        raising: Mapping[Dotted, bool],
        *,
        skims: bool = True,
    ) -> None:
        """`raising` has each package, and whether it was built with `--errors raise`."""
        self._tree = Tree(files, raising, skims=skims)
        self._sources = self._tree.sources
        self._toolkits = Toolkits(compared, libraries, raising, self._tree.modules)
        self._report = Report(len(files), len(list(filter(None, self._toolkits.releases))))

    def run(self, *, explains_guarded: bool = False) -> Report:
        """To explain a problem may take other toolkits, so a guarded one is only named unless that is asked for."""
        tree, report = self._tree, self._report
        every = [Bindings(self._toolkits, tree.modules, release) for release in self._toolkits.releases]
        survey = Survey(tree, every[-1], Reader)
        survey.run()
        used, texts = (use.path for use in survey.uses), [each.text for each in self._sources.values()]
        mentions = mentions_in(tree, self._toolkits.changes(used, texts) if report.toolkits > 1 else ())
        readings = [CloseReading(tree, bindings, Reader) for bindings in every]
        found: dict[_Key, list[_Way]] = defaultdict(list)
        for reading in readings:
            reading.watched.update(node for each in mentions for node in each.expressions)
            mentioned = {Site(each.file, each.node.lineno) for each in mentions}
            reading.read_at(survey.places_for(reading.bindings) | mentioned)
            for sighting in _blamed(reading):
                found[_key(sighting)].append(_way_to(sighting, reading))
        for ways in found.values():
            self._add_problem(ways, explains_guarded)
        # A test within a helper, as `hasattr` in a proxy is, says nothing of whether its caller allows for a failure.
        seen = (each for ways in found.values() for _, each, guard in ways if not (guard and each.call))
        judged = {(each.file, each.use.line, name) for each in seen for name in each.use.path}
        for mention in mentions:
            file, name, last_line = mention.file, mention.change.name, mention.expressions[-1].end_lineno or 0
            if judged.isdisjoint((file, line, name) for line in range(mention.statement.lineno, last_line + 1)):
                self._add_doubt(mention, *doubt_of(mention, readings))
        report.resolved = len(survey.resolved.union(*(each.resolved for each in readings)))
        report.findings = sorted({*report.findings, *tree.unread})
        report.guarded.sort()
        report.unverified.sort()
        return report

    def unmentioned(self, enum_name: str) -> Iterator[tuple[str, str, int, dict[str, int]]]:
        """For each release: the words for it, itself, the number of members, and those that no file's code mentions."""
        toolkits, (library, _, name) = self._toolkits, enum_name.rpartition(".")
        texts = [each.text for each in self._sources.values()]
        # The headers of a library such as cuBLAS are fetched only for code that names it.
        likely = [each for each in toolkits.libraries if each not in our_others([ALL]) or any(each in t for t in texts)]
        libraries = [each for each in toolkits.libraries if each == library] if library else likely
        known: set[str] = set()
        for release in toolkits.releases:
            for surface in filter(None, (toolkits.surface(release, each, False) for each in libraries)):
                known |= surface.enums.keys()
                if name in surface.enums:
                    members = {member.name: member.value for member in surface.enums[name].members}
                    code = (without_comments(text) for text in texts if any(member in text for member in members))
                    mentioned = {members[word] for text in code for word in re.findall(r"\w+", text) if word in members}
                    left = {member: value for member, value in members.items() if value not in mentioned}
                    yield toolkits.compared.where(surface.library, [release]), release, len(members), left
                    break
        if name not in known:
            where = f"{toolkits.compared.title} {' or '.join(toolkits.releases)}"
            raise CudagenError(f"--coverage: there is no enum {enum_name} in {where}. {nearest(name, known)}")

    def _add_problem(self, ways: Sequence[_Way], explains_guarded: bool) -> None:
        """A problem may be reached in several toolkits and through several calls. One way with no guard is enough."""
        ways = [(release, sighting, guard) for release, sighting, guard in ways if not guard] or ways
        releases = list(dict.fromkeys(release for release, _, _ in ways))
        _, sighting, guard = min(ways, key=lambda way: way[1].is_silent)
        use, problem = sighting.use, sighting.problem
        if place := self._unless_ignored(sighting.file, use):
            message = problem.text if guard and not explains_guarded else self._toolkits.message(use, problem, releases)
            message += _SILENT if sighting.is_silent else ""
            finding = Finding(*place, problem.rule, message, tuple(filter(None, releases)), self._location(guard))
            (self._report.guarded if guard else self._report.findings).append(finding)

    def _add_doubt(self, mention: Mention, doubt: str, guard: Site | None) -> None:
        change, at = mention.change, place_of(mention.node, mention.expressions[-1].end_lineno)
        if doubt and (place := self._unless_ignored(mention.file, at)):
            message = f"{change}." if guard else f"unverified: {change}. Could not tell {doubt}."
            finding = Finding(*place, change.rule, message, tuple(change.forms), self._location(guard))
            (self._report.guarded if guard else self._report.unverified).append(finding)

    def _location(self, guard: Site | None) -> Location | None:
        return self._sources[guard.file].location(guard.line) if guard else None

    def _unless_ignored(self, file: Path, use: Use) -> tuple[Location, int] | None:
        """Its place, with the column in characters."""
        lines = self._tree.lines(file)
        if any(_IGNORE.search(lines[number - 1]) for number in (use.line, use.last_line) if 0 < number <= len(lines)):
            self._report.ignored += 1
            return None
        before = lines[min(use.line, len(lines)) - 1].encode()[: use.column]
        return self._sources[file].location(use.line), len(before.decode(errors="replace")) + 1


def _way_to(sighting: Sighting, reading: CloseReading) -> _Way:
    release, problem = reading.bindings.release, sighting.problem
    guard = None if problem.is_mistake else guard_of(sighting.context, problem.error, reading.callers)
    if isinstance(guard, Handler) and reading.loses_feature(sighting, guard):
        return release, replace(sighting, is_silent=True), None
    return release, sighting, guard.site if isinstance(guard, Handler) else guard


def _blamed(reading: CloseReading) -> Iterator[Sighting]:
    """What goes wrong in a helper only because of what it was given is the fault of the call."""
    sightings = [each for each in reading.sightings if not reading.is_set_by_the_code(each)]
    always = {_key(each) for each in sightings if not each.call}
    for each in sightings:
        if each.call is None or _key(each) in always or each.use.how == "attribute":  # a field is mended where it is
            yield each
        else:
            file, call = each.call
            yield replace(each, file=file, use=replace(call, path=each.use.path, how=each.use.how))


def _key(sighting: Sighting) -> _Key:
    """A missing name is one problem, whichever exception it is seen to raise."""
    return sighting.file, sighting.use.line, sighting.use.column, replace(sighting.problem, error=Exception)

"""Check the uses of the bindings in source files against toolkits.

`program` reads the source as it would run with one toolkit, and `judging` holds each use that it sees against the
bindings of that toolkit. A problem becomes a finding unless `guards` finds that the code allows for it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.cython import without_comments
from cudagen.analysis.check.findings import Finding, Report
from cudagen.analysis.check.guards import Handler, Sighting, Site, guard_of
from cudagen.analysis.check.judging import nearest
from cudagen.analysis.check.program import Program
from cudagen.analysis.check.toolkits import Toolkits
from cudagen.analysis.check.tree import Tree
from cudagen.analysis.check.uses import Dotted, Problem
from cudagen.errors import CudagenError
from cudagen.selection import ToolkitSource, other_math
from cudagen.spec import Library

_IGNORE = re.compile(r"#\s*cudagen:\s*ignore\b")
_SILENT = " The error is caught, so the code that needs this import is silently turned off."
_Key = tuple[Path, int, int, Problem]
_Way = tuple[str, Sighting, Site | None]  # in which a problem is reached: the release, and the guard if there is one


class Checker:
    def __init__(
        self,
        files: Sequence[Path],
        sources: Sequence[ToolkitSource],
        libraries: Sequence[Library],
        raising: Mapping[Dotted, bool],
        cache_dir: Path,
    ) -> None:
        """`raising` has each package, and whether it was built with `--errors raise`."""
        self._tree = Tree(files, raising)
        self._sources = self._tree.sources
        self._toolkits = Toolkits(sources, libraries, raising, self._tree.modules, cache_dir)
        self._report = Report(len(files))

    def run(self, *, explains_guarded: bool = False) -> Report:
        """To explain a problem may take other toolkits, so a guarded one is only named unless that is asked for."""
        found: dict[_Key, list[_Way]] = defaultdict(list)
        every = [Bindings(self._toolkits, self._tree.modules, release) for release in self._toolkits.releases]
        survey = Program(self._tree, every[-1])
        survey.survey()
        resolved = survey.resolved
        for bindings in every:
            program = Program(self._tree, bindings, survey)
            suspects = {site for use, sites in survey.uses.items() if bindings.problem(use) for site in sites}
            program.read_closely(suspects | survey.doubtful)
            for sighting in _blamed(program):
                found[_key(sighting)].append(_way_to(sighting, program))
            resolved |= program.resolved
        for ways in found.values():
            self._add(ways, explains_guarded)
        self._report.resolved = len(resolved)
        self._report.findings = sorted({*self._report.findings, *self._tree.unread})
        self._report.guarded.sort()
        return self._report

    def unmentioned(self, enum_name: str) -> Iterator[tuple[str, int, dict[str, int]]]:
        """For each toolkit: its release, the number of members, and those that no file's code mentions."""
        toolkits, (library, _, name) = self._toolkits, enum_name.rpartition(".")
        texts = [each.text for each in self._sources.values()]
        # A math library's headers are fetched only for code that names it.
        likely = [each for each in toolkits.libraries if each not in other_math() or any(each in t for t in texts)]
        libraries = [each for each in toolkits.libraries if each == library] if library else likely
        known: set[str] = set()
        for release in toolkits.releases:
            for surface in filter(None, (toolkits.surface(release, each, False) for each in libraries)):
                known |= surface.enums.keys()
                if name in surface.enums:
                    members = {member.name: member.value for member in surface.enums[name].members}
                    code = (without_comments(text) for text in texts if any(member in text for member in members))
                    mentioned = {members[word] for text in code for word in re.findall(r"\w+", text) if word in members}
                    yield release, len(members), {m: value for m, value in members.items() if value not in mentioned}
                    break
        if name not in known:
            where = " or ".join(toolkits.releases)
            raise CudagenError(f"--coverage: there is no enum {enum_name} in CUDA {where}. {nearest(name, known)}")

    def _add(self, ways: Sequence[_Way], explains_guarded: bool) -> None:
        """A problem may be reached in several toolkits and through several calls. One way with no guard is enough."""
        ways = [(release, sighting, guard) for release, sighting, guard in ways if not guard] or ways
        releases = list(dict.fromkeys(release for release, _, _ in ways))
        _, sighting, guard = min(ways, key=lambda way: way[1].is_silent)
        source, use, problem = self._sources[sighting.file], sighting.use, sighting.problem
        lines = source.text.split("\n")
        if any(_IGNORE.search(lines[number - 1]) for number in (use.line, use.last_line) if 0 < number <= len(lines)):
            self._report.ignored += 1
            return
        column = len(lines[min(use.line, len(lines)) - 1].encode()[: use.column].decode(errors="replace")) + 1
        message = problem.text if guard and not explains_guarded else self._toolkits.message(use, problem, releases)
        message += _SILENT if sighting.is_silent else ""
        finding = Finding(source.location(use.line), column, problem.rule, message, tuple(filter(None, releases)))
        if guard:
            self._report.guarded.append(replace(finding, guard=self._sources[guard.file].location(guard.line)))
        else:
            self._report.findings.append(finding)


def _way_to(sighting: Sighting, program: Program) -> _Way:
    release, problem = program.bindings.release, sighting.problem
    guard = None if problem.is_mistake else guard_of(sighting.context, problem.error, program.mentions)
    if isinstance(guard, Handler) and program.loses_feature(sighting, guard):
        return release, replace(sighting, is_silent=True), None
    return release, sighting, guard.site if isinstance(guard, Handler) else guard


def _blamed(program: Program) -> Iterator[Sighting]:
    """What goes wrong in a helper only because of what it was given is the fault of the call."""
    sightings = [each for each in program.sightings if not program.is_set_by_the_code(each)]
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

"""A use, held against each toolkit; and the words for what is wrong with it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

from packaging.version import Version

from cudagen.analysis.check.changes import UNMISTAKABLE, Change, changes_between
from cudagen.analysis.check.judging import Judge, Meaning, Results, meaning_at, nearest
from cudagen.analysis.check.modules import (
    FORMER_NAMES,
    FORMER_NAMES_GONE_IN,
    FORMER_VERSION,
    FORMER_VERSION_GONE_BY,
    NVMATHS,
    BindingsPath,
    Modules,
    misspells_package,
)
from cudagen.analysis.check.uses import Dotted, Problem, Use
from cudagen.analysis.compared import Compared
from cudagen.analysis.successors import successor
from cudagen.analysis.surface import Surface
from cudagen.parse import load_api
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import Library


class Toolkits:
    """`raising` says of each package whether it was built with `--errors raise`."""

    def __init__(
        self, compared: Compared, libraries: Sequence[Library], raising: Mapping[Dotted, bool], modules: Modules
    ) -> None:
        self.compared, self.releases, self._timeline = compared, compared.releases, compared.timeline
        self.libraries = {library.name: library for library in libraries}
        self._raising, self._modules = raising, modules
        self.surface = cache(self._surface)

    def names_in(self, module: Dotted) -> set[str]:
        """What `from module import *` may bring, or brought in the last major version."""
        place = self._modules.place(module)
        if place is None or place.steps or not (library := self._library_of(place)):
            return set()
        releases, surface_in = list(self.releases), partial(self._surface_at, place)
        if self.compared.varies(library) and releases[-1]:
            earlier = self._timeline.earlier_with(releases[-1], lambda each: bool(surface_in(each)), is_thorough=False)
            releases += [earlier] if earlier else []
        surfaces, is_c = filter(None, map(surface_in, releases)), place.module != library.name
        return {name for surface in surfaces for name in (surface.c_names if is_c else surface.names)}

    def changes(self, used: Iterable[Dotted], texts: Collection[str]) -> Iterator[Change]:
        """In each library that the code uses, or whose names it spells. The others' headers are not fetched."""
        libraries = (self._library_of(place) for place in map(self._modules.place, used) if place)
        names = {each.name for each in libraries if each}
        names |= {name for name, start in UNMISTAKABLE.items() if any(re.search(start, text) for text in texts)}
        for name in sorted(names & self.libraries.keys()):
            surfaces = {release: self.surface(release, name, False) for release in self.releases}
            yield from changes_between(
                {release: each for release, each in surfaces.items() if each}, self.compared.title
            )

    def is_resolved(self, use: Use) -> bool:
        """Whether it names something in a library's module."""
        place = self._modules.place(use.path)
        return bool(place and len(place.steps) == 1 and self._library_of(place) and isinstance(use.how, str))

    def problem(self, use: Use, release: str) -> Problem | None:
        place = self._modules.place(use.path)
        return (
            None if _is_of_another_major(place, self.compared.cuda_in(release)) else self._problem(use, place, release)
        )

    def meaning(self, path: Dotted, release: str) -> Meaning:
        place = self._modules.place(path)
        surface = self.surface_of(place, release) if place and place.module in self.libraries else None
        return meaning_at(surface, place.steps) if place and surface else None

    def surface_of(self, place: BindingsPath, release: str) -> Surface | None:
        return None if _is_of_another_major(place, self.compared.cuda_in(release)) else self._surface_at(place, release)

    def message(self, use: Use, problem: Problem, releases: Sequence[str]) -> str:
        place = self._modules.place(use.path)
        library = self._library_of(place) if place else None
        where = "" if problem.is_mistake or (place and not library) else self.compared.where(library, releases)
        has_history = where and library and self.compared.varies(library)
        history = self._history(use, place, problem, releases[0]) if has_history and place and place.steps else ""
        advice = history or problem.advice or nearest(problem.c_name.rpartition(".")[2], problem.valid_names)
        return f"{problem.text}{where}. {advice}".strip()

    def _history(self, use: Use, place: BindingsPath, problem: Problem, release: str) -> str:
        """When it changed, and what to write now."""

        def holds(other: str) -> bool:
            judge = self._judge(place, other)
            return bool(judge and judge.subject(use, place.steps) and not self._problem(use, place, other))

        turn = self._timeline.turn(release, holds, self.releases)
        if turn is None:
            return ""
        if not turn.is_past:
            if problem.c_name:
                return f"It was added {turn.when}. Test for it with hasattr before you use it."
            advice = problem.advice[0].lower() + problem.advice[1:]
            return f"This form was added {turn.when}. For older toolkits, {advice}"
        before, now = self._judge(place, turn.holds_in), self._judge(place, release)
        assert before and now
        if problem.c_name:
            return f"It was removed {turn.when}. {self._replacement(place, problem, turn.holds_in, release)}".strip()
        match before.subject(use, place.steps):
            case Wrapper() as wrapper if problem.rule == "arguments" and place.module in self.libraries:
                return f"It changed {turn.when}, from {wrapper.brief_signature}. {problem.advice}"
            case Results() as results:
                return f"It changed {turn.when}, from {results}. {problem.advice}"
        return f"It changed {turn.when}. {problem.advice}"

    def _replacement(self, place: BindingsPath, problem: Problem, earlier: str, release: str) -> str:
        old, new = (self._surface_at(place, each) for each in (earlier, release))
        assert old and new
        name = old.wrappers[problem.c_name].function.name if problem.c_name in old.wrappers else problem.c_name
        heir = successor(new.library, old.api, new.api, name)
        if heir is None:
            return "Nothing is known to replace it."
        wrapper = new.wrappers.get(new.python_name(heir) or "") if place.module in self.libraries else None
        return f"Use {wrapper.brief_signature if wrapper else heir}."

    def _problem(self, use: Use, place: BindingsPath | None, release: str) -> Problem | None:
        if misspells_package(use.path) and (len(use.path) == 2 or use.how == "import"):
            text = f"there is no module {'.'.join(use.path[:2])}"
            return Problem("module", ModuleNotFoundError, text, "Did you mean cuda.bindings?", is_mistake=True)
        if use.path == FORMER_VERSION and self._has_cuda_from(FORMER_VERSION_GONE_BY, release):
            error = AttributeError if use.how == "attribute" else ImportError
            return Problem("name", error, "cuda has no __version__", "Use cuda.bindings.__version__.")
        if place is None:
            return None
        if not place.steps:
            return self._module_problem(use, place, release) if isinstance(use.how, str) else None
        judge = self._judge(place, release)
        if judge is None:
            return None
        if place.module in self.libraries:
            return judge.problem(use, place.steps)
        return judge.c_problem(use, place.steps)

    def _module_problem(self, use: Use, place: BindingsPath, release: str) -> Problem | None:
        errors = {"import": ModuleNotFoundError, "from import": ImportError}
        error, library = errors.get(str(use.how), AttributeError), self._library_of(place)
        package = ".".join(place.package)
        if place.former_name and self._has_cuda_from(FORMER_NAMES_GONE_IN, release):
            advice = f"It was removed in {FORMER_NAMES_GONE_IN}. Use {package}.{place.module}."
            return Problem("module", error, f"there is no module {place.former_name}", advice)
        if library:
            is_there = self._surface_at(place, release) or (
                library.needs_toolkit and not self.compared.cuda_in(release)
            )
            return None if is_there else Problem("module", error, f"there is no {library.name} library")
        if place.package == NVMATHS and not place.module.startswith("__"):
            return Problem("module", error, f"cudagen has no module {place.module}", "Go on importing it from nvmath.")
        # NVIDIA's package has modules that we do not build, and ours has the user's kernels under any name.
        # So only a near miss is sure to be wrong.
        known = [*self.libraries, *(f"cy{name}" for name in self.libraries)]
        meant = FORMER_NAMES.get(place.module)
        advice = f"Did you mean {meant}?" if meant else nearest(place.module, known, cutoff=0.8)
        if not advice or place.module.startswith("_"):
            return None
        return Problem("module", error, f"{package} has no module {place.module}", advice, is_mistake=True)

    def _has_cuda_from(self, first: str, release: str) -> bool:
        return Version(self.compared.cuda_in(release) or "0") >= Version(first)

    def _library_of(self, place: BindingsPath) -> Library | None:
        name = place.module
        return self.libraries.get(name) or self.libraries.get(name.removeprefix("cy").removesuffix("_interop"))

    def _judge(self, place: BindingsPath, release: str) -> Judge | None:
        surface = self._surface_at(place, release)
        return Judge(surface, lambda path: self.meaning(path, release)) if surface else None

    def _surface_at(self, place: BindingsPath, release: str) -> Surface | None:
        library = self._library_of(place)
        return self.surface(release, library.name, self._raising.get(place.package, False)) if library else None

    def _surface(self, release: str, name: str, raises: bool) -> Surface | None:
        located, cache_dir = self.compared.locate(release, self.libraries[name]), self.compared.cache_dir
        return Surface(located.library, load_api(located, cache_dir), raises=raises) if located else None


def _is_of_another_major(place: BindingsPath | None, release: str) -> bool:
    return bool(place and place.major and not release.startswith(f"{place.major}."))

"""The bindings of one toolkit, as the reader asks about them."""

from functools import cache

from cudagen.analysis.check.judging import Instance, Results
from cudagen.analysis.check.modules import FORMER_VERSION, Modules
from cudagen.analysis.check.toolkits import Toolkits
from cudagen.analysis.check.uses import Dotted, Problem, Use
from cudagen.analysis.check.values import UNDECIDED, Items, Known, Named, Value
from cudagen.analysis.check.versions import release_as_text, version_at
from cudagen.analysis.surface import Surface
from cudagen.plan import types


class Bindings:
    def __init__(self, toolkits: Toolkits, modules: Modules, release: str) -> None:
        self.release, self.cuda = release, toolkits.compared.cuda_in(release)
        self.subject, self._toolkits, self._modules = toolkits.compared.subject_of_guards, toolkits, modules
        self.star, self.is_resolved = cache(toolkits.names_in), toolkits.is_resolved
        self.meaning = cache(lambda path: toolkits.meaning(path, release))
        self.value = cache(self._value)

    def problem(self, use: Use) -> Problem | None:
        return self._toolkits.problem(use, self.release)

    def was_removed(self, use: Use) -> bool:
        """Whether what this toolkit lacks is in an older one that is checked, or is one of NVIDIA's former names."""
        releases, place = self._toolkits.releases, self._modules.place(use.path)
        older = releases[: releases.index(self.release)]
        is_former = use.path == FORMER_VERSION or bool(place and place.former_name and not place.steps)
        return is_former or any(not self._toolkits.problem(use, release) for release in older)

    def owns(self, value: Value) -> bool:
        return isinstance(value, Named) and self._modules.is_of_bindings(value.path)

    def judges(self, value: Value) -> bool:
        """Whether it is looked up on something whose names are known, so that a missing one would be seen."""
        place = self._modules.place(value.path) if isinstance(value, Named) else None
        if not (isinstance(value, Named) and place and self._toolkits.surface_of(place, self.release)):
            return False
        is_c_member = place.module.startswith("cy") and len(place.steps) == 2
        return len(place.steps) == 1 or is_c_member or self.meaning(value.path[:-1]) is not None

    def _value(self, path: Dotted) -> Value:
        """A version is its number."""
        place = self._modules.place(path)
        if path[-1] == "__version__" and not (place and place.steps[1:]):
            return release_as_text(self.cuda)
        surface = self._toolkits.surface_of(place, self.release) if place and place.steps else None
        version = version_at(surface, place.steps, self.cuda) if place and surface else None
        return version or Named(path)

    def has(self, owner: Dotted, name: str) -> Value:
        place, meaning = self._modules.place(owner), self.meaning(owner)
        is_listed = isinstance(meaning, Surface | types.Enumeration) or self.is_struct(Named(owner))
        if self.problem(Use((*owner, name), 0, 0)):
            return Known((False,), is_of_toolkit=True)
        if is_listed or (place is None and self._modules.place((*owner, name))):
            return Known((True,), is_of_toolkit=True)
        return None if isinstance(meaning, Instance | Results) else UNDECIDED

    def length(self, value: Value) -> int | None:
        """Of a call's results."""
        meaning = self.meaning(value.path) if isinstance(value, Named) else None
        return len(meaning.values) if isinstance(meaning, Results) else None

    def is_struct(self, value: Value) -> bool:
        meaning = self.meaning(value.path) if isinstance(value, Named) else None
        return isinstance(meaning, Instance) and isinstance(meaning.type, types.Struct)

    def matters(self, value: Value) -> bool:
        """Whether code that never names the bindings could misuse it. A handle or a number is only passed on."""
        if isinstance(value, Items):
            return any(map(self.matters, value.values))
        if not (isinstance(value, Named) and self.owns(value)):
            return False
        place, meaning = self._modules.place(value.path), self.meaning(value.path)
        if isinstance(meaning, Instance):
            return isinstance(meaning.type, types.Struct)
        return not isinstance(meaning, types.Handle) and (meaning is not None or not (place and place.steps))

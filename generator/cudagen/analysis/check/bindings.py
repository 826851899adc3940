"""The bindings of one toolkit, as the reader asks about them."""

import re
from collections.abc import Sequence
from functools import cache

from cudagen.analysis.check.judging import Instance, Results
from cudagen.analysis.check.modules import FORMER_VERSION, Modules
from cudagen.analysis.check.toolkits import Toolkits
from cudagen.analysis.check.uses import Dotted, Problem, Use
from cudagen.analysis.check.values import UNDECIDED, Class, Each, Giving, Items, Known, Named, Object, Partial, Value
from cudagen.analysis.check.versions import release_as_text, version_at
from cudagen.analysis.surface import Surface
from cudagen.plan import types
from cudagen.plan.wrappers import Wrapper

_FUNCTION_NAME = re.compile(r"(cu|cuda|nvrtc)[A-Z]\w+")


class Bindings:
    def __init__(self, toolkits: Toolkits, modules: Modules, release: str) -> None:
        self.release, self._toolkits, self._modules = release, toolkits, modules
        self.star, self.is_resolved = cache(toolkits.names_in), toolkits.is_resolved
        self._meaning = cache(lambda path: toolkits.meaning(path, release))
        self.value, self._path_matters = cache(self._value), cache(self._matters_at)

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

    def _value(self, path: Dotted) -> Value:
        """A version is its number."""
        place = self._modules.place(path)
        if path[-1] == "__version__" and not (place and place.steps[1:]):
            return release_as_text(self.release)
        surface = self._toolkits.surface_of(place, self.release) if place and place.steps else None
        version = version_at(surface, place.steps, self.release) if place and surface else None
        return version or Named(path)

    def has(self, owner: Dotted, name: str) -> Value:
        place, meaning = self._modules.place(owner), self._meaning(owner)
        is_listed = isinstance(meaning, Surface | types.Enumeration) or self.is_struct(Named(owner))
        if self.problem(Use((*owner, name), 0, 0)):
            return Known((False,), is_of_toolkit=True)
        if is_listed or (place is None and self._modules.place((*owner, name))):
            return Known((True,), is_of_toolkit=True)
        return None if isinstance(meaning, Instance | Results) else UNDECIDED

    def length(self, value: Value) -> int | None:
        """Of a call's results."""
        meaning = self._meaning(value.path) if isinstance(value, Named) else None
        return len(meaning.values) if isinstance(meaning, Results) else None

    def is_integer_constant(self, path: Dotted) -> bool:
        """As `cudaCpuDeviceId` is."""
        module = self._meaning(path[:-1])
        return isinstance(module, Surface) and path[-1] in module.names and path[-1] in module.api.values

    def is_handle_or_module(self, path: Dotted) -> bool:
        return isinstance(self._meaning(path), types.Handle | Surface)

    def is_struct(self, value: Value) -> bool:
        return isinstance(self._type_of(value), types.Struct)

    def is_array(self, value: Value) -> bool:
        return isinstance(self._type_of(value), types.FixedArray | types.PointerToMany)

    def _type_of(self, value: Value) -> types.Type | None:
        meaning = self._meaning(value.path) if isinstance(value, Named) else None
        return meaning.type if isinstance(meaning, Instance) else None

    def may_be_misjudged(self, function: Dotted, arguments: Sequence[Value], is_open: bool) -> bool:
        """Whether a closer look at a call's unknown arguments could show a problem."""
        wrapper = self._meaning(function)
        if not isinstance(wrapper, Wrapper):
            return False
        given = zip(wrapper.arguments, arguments, strict=False)
        return is_open or any(isinstance(due.use.type, types.Struct) and not self.owns(value) for due, value in given)

    def matters(self, value: Value) -> bool:
        """Whether code that never names the bindings could misuse it. A handle or a number is only passed on."""
        match value:
            case Named(path):
                return self._modules.is_of_bindings(path) and self._path_matters(path)
            case Known((str(text),)):  # for `getattr`
                return bool(_FUNCTION_NAME.fullmatch(text))
            case Items(values):
                return any(map(self.matters, values))
            case Each(item) | Giving(item):
                return self.matters(item)
            case Class():
                return any(each.gives_bindings for each in value.lineage())
            case Object(cls, fields):
                return bool(fields) or self.matters(cls)
            case Partial(function, arguments):
                return any(map(self.matters, (function, *arguments)))
        return False

    def _matters_at(self, path: Dotted) -> bool:
        place, meaning = self._modules.place(path), self._meaning(path)
        if isinstance(meaning, Instance):
            return self.is_struct(Named(path)) or self.is_array(Named(path))
        return not isinstance(meaning, types.Handle) and (meaning is not None or not (place and place.steps))

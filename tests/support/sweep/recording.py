"""A program's calls, made once with bare addresses and kept, so that they can be made again with arrays."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from functools import cache, partial, update_wrapper

import numpy as np
from cudagen.plan import types
from cudagen.plan.elements import ELEMENTS
from support.sweep.memory import Arenas, Array, harmless

ROOM = 3  # times an array's length, for a call whose enums were changed


class Library:
    """A module beside its plan."""

    def __init__(self, module, plan):
        self.module, self.plan, self.error = module, plan, getattr(module, plan.error_name)
        self.wrappers = {wrapper.name: wrapper for wrapper in plan.wrappers}
        self.destroyers = {each.ends.type.name: each.name for each in plan.wrappers if each.ends}
        self.data_type = cache(self._data_type)

    def _data_type(self, value):
        """The element for a cudaDataType."""
        cases, values = self.plan.library.helpers["data_type"].cases, self.plan.api.values
        return next(each.path for name, each in cases.items() if values.get(name) == value)


@dataclass
class Step:
    wrapper: object
    arguments: dict  # by their names in Python
    result: object = None

    def value_of(self, parameter):
        """By its name in C."""
        return self.arguments.get(self.name_of(parameter))

    def name_of(self, parameter):
        return next((each.name for each in self.wrapper.arguments if each.use.name == parameter), None)


def arrays_in(value):
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Array)]


def enum_of(use):
    """The type of a parameter that takes an enum, or a list of them; else None."""
    found = use.type.element if isinstance(use.type, types.PointerToMany) else use.type
    found = found.usual if isinstance(found, types.EitherNumber) else found
    return found if isinstance(found, types.Enumeration) else None


class Recorder:
    """It stands for the module. `change(recorder, step)` may alter each call before it is made."""

    def __init__(self, library, memory, random, change=None):
        self.library, self.arenas, self.random, self.change = library, Arenas(*memory), random, change
        self.steps, self.start, self._kept = [], None, {}

    def __getattr__(self, name):
        found = getattr(self.library.module, name)
        return update_wrapper(partial(self.call, name), found) if name in self.library.wrappers else found

    def holding(self, values, element=None, **facts):
        """An array with these values, which are all that the mathematics calls for. Another element keeps the zeros."""
        values = np.ravel(values, "F")
        own = "bytes" if values.dtype == np.uint8 else values.dtype.name
        element, is_index = element or own, values.dtype.kind in "iu" and own != "bytes"
        facts.setdefault("is_scratch", own == "bytes")
        count = len(values) if own == "bytes" or len(values) > 1 << 15 else ROOM * len(values) + 64
        data = np.ones(count, values.dtype).view("u1") if is_index else harmless(element, count, self.random)
        length = -(-len(values) * ELEMENTS[element][1] // 8)
        if element == own:
            data[:length] = values.view("u1")
        elif ELEMENTS[element][1] % 8 == 0:
            data[:length][np.repeat(values == 0, ELEMENTS[element][1] // 8)] = 0
        return self.arenas.add(Array(element, data, length, is_index=is_index, **facts))

    def ample(self, element, count, **facts):
        """An array that is more than long enough. The trials find out how much of it the library uses."""
        data = np.ones(count, element).view("u1") if facts.get("is_index") else harmless(element, count, self.random)
        return self.arenas.add(Array(element, data, None, **facts))

    def repeat_from_here(self):
        """By default, the calls before the first that has an array are made only once."""
        self.start = len(self.steps)

    def call(self, name, *values, **keywords):
        wrapper = self.library.wrappers[name]
        step = Step(wrapper, dict(zip((each.name for each in wrapper.arguments), values, strict=False)) | keywords)
        if self.change:
            self.change(self, step)
        arrays = [array for value in step.arguments.values() for array in arrays_in(value)]
        if arrays and self.start is None:
            self.repeat_from_here()
        for keyword, value in step.arguments.items():
            for array in arrays_in(value):
                array.names |= {keyword, *(each.name for each in values if isinstance(each, Enum))}
        self.steps.append(step)
        step.result = self._make(step, lambda array: self.arenas.address(array), {})
        for handle in (step.result, *list(step.arguments.values())[:1]) if arrays else ():
            self._kept.setdefault(id(handle), []).extend(arrays)
        return step.result

    def arrays_of(self, step, parameter):
        """Those that the argument is, or that were given to it if it is a handle."""
        value = step.value_of(parameter)
        return arrays_in(value) or self._kept.get(id(value), [])

    def repeat(self, places, changes=()):
        """Make the calls again, and return their results. `changes` has other arguments, by the id of their step."""
        handles, results = {}, []
        try:
            for step in self.steps[self.start :]:
                changed = Step(step.wrapper, step.arguments | dict(changes).get(id(step), {}))
                result = self._make(changed, lambda array: self.arenas.given(array, places[array]), handles)
                if step.wrapper.makes:
                    handles[id(step.result)] = step.wrapper.makes.type, result
                else:
                    results.append(result)
        finally:
            self._destroy(handles.values())
        return results

    def _make(self, step, given, handles):
        def actual(value):
            if isinstance(value, list):
                return [actual(each) for each in value]
            return given(value) if isinstance(value, Array) else handles.get(id(value), (None, value))[1]

        function = getattr(self.library.module, step.wrapper.name)
        return function(**{name: actual(value) for name, value in step.arguments.items()})

    def _destroy(self, handles):
        for kind, handle in reversed(list(handles)):
            if kind.name in self.library.destroyers and isinstance(handle, int):
                with suppress(self.library.error):
                    getattr(self.library.module, self.library.destroyers[kind.name])(handle)

    @contextmanager
    def session(self):
        try:
            yield self
        finally:
            self._destroy((step.wrapper.makes.type, step.result) for step in self.steps if step.wrapper.makes)

"""The experiments on one recording. Each finding is a line of text that begins with its kind."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from cudagen.spec import roles
from cudagen.spec.expressions import Number
from support.sweep.memory import FINITE, NEGATIVE, NOT_A_NUMBER, Place
from support.sweep.recording import arrays_in

TOO_SMALL = re.compile(r"has (\d+) (element|byte)s?, but needs (\d+)")
MISALIGNED = re.compile(r"argument '(\w+)': (?:(\w+): )?.*multiple of (\d+) bytes")


@dataclass
class Outcome:
    results: list
    inside: dict  # by array, all of its data as the calls have left it
    strays: list  # the arrays outside which something has changed


class Trials:
    def __init__(self, recorder, is_changed, on_stage):
        """A recording that `is_changed` has other enums than its arrays were made for."""
        self._recorder, self._arenas, self._is_changed = recorder, recorder.arenas, is_changed
        self._error, self._on_stage = recorder.library.error, on_stage
        self._steps = recorder.steps[recorder.start :]
        self._whole = {array: Place(len(array.data)) for array in self._arenas.arrays}
        self.findings, self.shown = [], Counter()

    def run_all(self, may_shift):
        self._on_stage("addresses")
        by_address = self._as_addresses(self._whole)
        self._reference = self._run(by_address, FINITE)
        if self._differences(self._reference, self._run(by_address, FINITE), self._whole):
            self._reference = None
            self.shown["unrepeatable"] += 1
        if refusal := self._refusal(self._whole):
            if not self._is_changed:
                self.findings.append(f"REFUSED with arrays, and right with addresses: {refusal}")
            return
        self._on_stage("smallest")
        unsized = self._unsized()
        self.shown["arrays of no known size"] += len(unsized)
        smallest = {
            array: Place(array.length if array in unsized else self._smallest_size(array)) for array in self._whole
        }
        self._hold("smallest", smallest)
        self._on_stage("views")
        views = self._views(smallest)
        if views != smallest:
            self._hold("views", views)
        self._on_stage("tightness")
        for array in self._whole:
            self._check_tightness(array, smallest, views)
        for step in self._steps:
            self._check_allowances(step, smallest)
        if may_shift:
            self._on_stage("shifted")
            self._check_shifted(views)

    # Running

    def _as_addresses(self, places):
        return {array: replace(place, form="address") for array, place in places.items()}

    def _run(self, places, outside, changes=()):
        before = self._arenas.lay_out(places, outside)
        results = self._recorder.repeat(places, changes)
        after, inside, strays = self._arenas.contents(), {}, []
        for array, place in places.items():
            has_changed = after[array] != before[array]
            has_changed[array.band + place.shift :][place.positions(array)] = False
            inside[array] = after[array][array.band + place.shift :]
            if has_changed.any():
                offsets = np.flatnonzero(has_changed) - array.band - place.shift
                strays.append(f"{self._name(array)} of {place.size} bytes, at bytes {offsets[0]} to {offsets[-1]}")
        return Outcome(results, inside, strays)

    def _refusal(self, places, changes=()):
        """What the bindings say against these arrays, if anything. The data around them is all there."""
        if any(array.is_index for array in places):
            self._arenas.lay_out(self._whole, FINITE)
        try:
            self._recorder.repeat(places, changes)
        except (TypeError, ValueError) as refusal:
            return str(refusal)
        except self._error:
            pass
        return None

    def _differences(self, one, other, places):
        found = [] if _agree(_flat(one.results), _flat(other.results), 1e-4) else [f"{one.results} or {other.results}"]
        for array, place in places.items():
            first, second = (each.inside[array][place.positions(array)] for each in (one, other))
            if array.is_scratch or place.form == "null" or place.same_as or np.array_equal(first, second):
                continue
            if not _agree(array.decoded(first), array.decoded(second), 2e-2 if array.item_size <= 2 else 1e-3):
                found.append(self._name(array))
        return found

    def _faults(self, places, reference, changes=(), stops_early=False):
        """With no reference, the two fillings are compared with each other."""
        faults, first = [], None
        for outside in (NOT_A_NUMBER, FINITE, NEGATIVE)[: 2 + stops_early]:  # a narrow result may equal one by chance
            outcome = self._run(places, outside, changes)
            faults += [f"WRITTEN outside {each}" for each in outcome.strays]
            other, first = reference or first, outcome
            if other and self._reference and (changed := self._differences(other, outcome, places)):
                faults.append(f"DEPENDS on what lies outside: {', '.join(changed)}")
            if faults and stops_early:
                break
        return list(dict.fromkeys(faults))

    def _hold(self, stage, places):
        self.shown[stage] += 1
        self.findings += [f"{each} ({stage})" for each in self._faults(places, self._reference)]

    def _name(self, array):
        return "/".join(sorted(array.names)) or "an unused array"

    # The smallest arrays

    def _unsized(self):
        """Those for which the TOML gives a reason in place of a size."""
        uses = ((step, use) for step in self._steps for use in step.wrapper.parameters)
        reasoned = (step.value_of(use.name) for step, use in uses if getattr(use.role, "reason", ""))
        return {array for value in reasoned for array in arrays_in(value) if array.length is not None}

    def _smallest_size(self, array):
        """The bindings' message gives a guess, and a search between the refused and the accepted makes sure."""
        item, low, high, count = array.item_size, -1, len(array.data) // array.item_size, 0
        while high - low > 1:
            refusal = self._refusal(self._whole | {array: Place(count * item)})
            if refusal is None:
                was_guessed, high = count == high - 1, count
                count = (low + high) // 2 if was_guessed else high - 1
                continue
            low, told = count, TOO_SMALL.search(refusal)
            has, unit, needs = (int(told[1]), told[2], int(told[3])) if told else (1, "", 2)
            guess = -(-count * needs // has) if has else -(-needs // item) if unit == "byte" else max(needs, 2 * count)
            count = guess if low < guess < high else high - 1 if guess >= high else (low + high) // 2
        return high * item

    def _views(self, smallest):
        views = dict(smallest)
        for array, (strides, copies) in self._planned_strides().items():
            count = smallest[array].size // array.item_size
            if count and array.view is None and array.can_have_gaps:
                views[array] = self._narrowest_view(array, smallest, *_box(count, strides, copies))
        for array in (each for each in smallest if each.view and smallest[each].size):
            views[array] = replace(smallest[array], view=array.view)
            if refusal := self._refusal(smallest | {array: views[array]}):
                self.findings.append(f"REFUSED as a view, and right with addresses: {refusal}")
                views[array] = smallest[array]
        return views

    def _planned_strides(self):
        """Where they follow from the call's own arguments."""
        found = {}
        for step in self._steps:
            numbers = {each.use.name: step.arguments.get(each.name) for each in step.wrapper.arguments}
            for use in (each for each in step.wrapper.parameters if getattr(each.role, "strides", ())):
                try:
                    layout = [[abs(eval(each.text, numbers)) for each in part] for part in (use.role.strides, use.role.copies)]  # fmt: skip
                except NameError:
                    continue
                found |= dict.fromkeys(arrays_in(step.value_of(use.name)), layout)
        for step in self._steps:  # another call may take the same array as a batch
            if "StridedBatch" in step.wrapper.function.name and not any(map(arrays_in, step.arguments.values())):
                return {}
        return found

    def _narrowest_view(self, array, smallest, shape, strides):
        widest, refusal = max(shape[0], min(strides[1:], default=0)), None
        for width in range(shape[0], widest + 1):
            place = replace(smallest[array], view=((width, *shape[1:]), strides))
            if place.positions(array)[-1] >= len(array.data):
                break
            if not (refusal := self._refusal(smallest | {array: place})):
                if width > shape[0] and array.length is not None and not self._is_changed:
                    self.findings.append(f"REFUSED as a view of {shape}: {self._name(array)} needs {width} rows")
                return place
        self.findings.append(f"REFUSED as any view with strides {strides}: {refusal}")
        return smallest[array]

    # The other way round

    def _check_tightness(self, array, smallest, views):
        """If less would give the same numbers with addresses, the bindings ask for too much."""
        size, view = smallest[array].size, views[array].view
        if array.length is not None:
            if size > array.length and not self._is_changed:
                self.findings.append(f"REFUSED with {array.length} bytes, and right: {self._name(array)} needs {size}")
            return
        if not size or array.is_scratch or self._reference is None or self._has_fixed_size(array):
            return
        lesser = {"its last element": Place(size - array.item_size if array.element != "bytes" else max(size - 16, 0))}
        if view and view[0][0] > 1 and len(view[0]) > 1:
            lesser["its last row"] = Place(size, view=((view[0][0] - 1, *view[0][1:]), view[1]))
        for part, place in lesser.items():
            self.shown["tightness"] += 1
            if not self._faults(self._as_addresses(smallest | {array: place}), self._reference, stops_early=True):
                self.findings.append(f"REFUSED without {part}, and right with addresses: {self._name(array)}")

    def _has_fixed_size(self, array):
        uses = ((step, use) for step in self._steps for use in step.wrapper.parameters if use.region)
        return any(isinstance(use.region.size, Number) and step.value_of(use.name) is array for step, use in uses)

    # What is allowed because of what the library does not do

    def _check_allowances(self, step, smallest):
        if "_bufferSize" in step.wrapper.function.name:
            self._check_query(step, smallest)
            return
        for use in (each for parameter in step.wrapper.parameters for each in (parameter, *parameter.kept)):
            arrays = self._recorder.arrays_of(step, use.name)
            if not (arrays and isinstance(use.role, roles.Buffer) and use.region):
                continue
            self._on_stage(f"allowances of {step.wrapper.name}.{use.name}")
            for partner in use.role.in_place:
                self._check_in_place(step, use, arrays[-1], self._recorder.arrays_of(step, partner)[-1], smallest)
            if use.role.scaled_by and isinstance(step.value_of(use.role.scaled_by), float | complex):
                self._check_unread(step, use, arrays, smallest)
            elif use.role.optional and not (use.role.kept_by or use.role.kept_as or arrays[0].is_scratch):
                self._check_optional(step, use, arrays, smallest)
            if arrays[0].is_scratch and not use.role.kept_as:
                self._check_told_size(step, use, arrays[0], smallest)

    def _check_query(self, step, smallest):
        """A workspace's size may be asked for with no arrays."""
        self._on_stage(f"allowances of {step.wrapper.name}")
        nulls = {name: None for name, value in step.arguments.items() if arrays_in(value)}
        try:
            results = self._run(smallest, FINITE, {id(step): nulls}).results
        except (self._error, ValueError):
            self.shown["a query that needs its arrays"] += 1
            return
        self.shown["a query with no arrays"] += 1
        if self._reference and not _agree(_flat(results), _flat(self._reference.results), 1e-4):
            self.findings.append(f"WRONG with no arrays: {step.wrapper.name}")

    def _check_in_place(self, step, use, source, target, smallest):
        size = smallest[target].size
        if source is target:  # the program does so by itself
            self.shown[f"in place {step.wrapper.function.name}.{use.name}"] += 1
        if source is target or (source.element, smallest[source].size) != (target.element, size) or not size:
            return
        apart = smallest | {target: Place(size, data=source.data)}
        together = apart | {source: Place(size, same_as=target)}
        if self._refusal(together) is None:
            try:
                expected, found = self._run(apart, FINITE), self._run(together, NOT_A_NUMBER)
            except self._error:
                return
            self.shown[f"in place {step.wrapper.function.name}.{use.name}"] += 1
            if wrong := found.strays or self._differences(expected, found, together):
                self.findings.append(f"WRONG in place: {step.wrapper.name} {use.name}, in {', '.join(wrong)}")

    def _check_unread(self, step, use, arrays, smallest):
        """A null pointer is given only once known values have shown that the array does not matter."""
        changes = {id(step): {step.name_of(use.role.scaled_by): 0.0}}
        try:
            expected = self._run(smallest, FINITE, changes)
            faults = self._faults(self._as_addresses(smallest | dict.fromkeys(arrays, Place(0))), expected, changes)
            faults = faults or self._faults(smallest | dict.fromkeys(arrays, Place(0, "null")), expected, changes)
        except self._error:  # which does no harm
            return
        self.shown[f"null {step.wrapper.function.name}.{use.name}"] += 1
        self.findings += [f"{each} (with {use.role.scaled_by} = 0, and no {use.name})" for each in faults]

    def _check_optional(self, step, use, arrays, smallest):
        try:
            outcome = self._run(smallest, NOT_A_NUMBER, {id(step): {step.name_of(use.name): None}})
        except self._error:  # which does no harm
            outcome = None
        self.shown[f"null {step.wrapper.function.name}.{use.name}"] += 1
        self.findings += [
            f"WRITTEN outside {each} (with no {use.name})" for each in (outcome.strays if outcome else ())
        ]

    def _check_told_size(self, step, use, array, smallest):
        """The library must refuse a workspace that it is told is too small, or else keep within it."""
        names = use.region.size.names if use.region.size else []
        told = step.value_of(names[0]) if len(names) == 1 else None
        if type(told) is not int or told < 2 or smallest[array].size not in (told, told * array.item_size):
            return
        part = told // 8
        changes, places = (
            {id(step): {step.name_of(names[0]): part}},
            {array: Place(smallest[array].size // told * part)},
        )
        self.shown["told too little"] += 1
        try:
            strays = self._run(smallest | places, NOT_A_NUMBER, changes).strays
        except (self._error, ValueError):
            return
        self.findings += [f"WRITTEN outside {each} (told of an eighth of its workspace)" for each in strays]

    # Alignment

    def _check_shifted(self, places):
        """Each array is as far from aligned as the bindings allow, as `x[1:]` is."""
        shifts = {array: array.item_size for array in places}
        for _ in range(8 * len(places)):
            shifted = {array: replace(place, shift=shifts[array]) for array, place in places.items()}
            try:
                faults = self._faults(shifted, None)
            except self._error:
                self._arenas.contents()  # if that was a fault, this shows that the context is lost
                self.shown["shifted, and refused by the library"] += 1
                return
            except ValueError as refusal:
                told = MISALIGNED.search(str(refusal))
                named = [each for each in places if told and (told[2] or told[1]) in each.names]
                lacking = [each for each in named or places if told and shifts[each] % int(told[3])]
                if not lacking:
                    break
                shifts |= dict.fromkeys(lacking, int(told[3]))
            else:
                self.shown["shifted"] += 1
                self.findings += [f"{each} (shifted)" for each in faults]
                return
        self.shown["shifted, and refused by the bindings"] += 1


def _box(count, strides, copies):
    """The shape and strides of the fewest elements that reach so far, with the run first."""
    last, axes = count - 1, []
    untold = len(strides) - len(copies)
    for length, stride in zip(copies, strides[untold:], strict=True):
        last -= (length - 1) * stride
        axes.append((length, stride))
    for stride in sorted(filter(None, strides[:untold]), reverse=True):
        axes.append((last // stride + 1, stride))
        last %= stride
    return tuple(zip((last + 1, 1), *(each for each in reversed(axes) if each[0] > 1), strict=True))


def _flat(results):
    numbers = [each for result in results for each in (result if isinstance(result, tuple) else [result])]
    return np.array([each for each in numbers if isinstance(each, int | float | complex)], "c16")


def _agree(one, other, tolerance):
    """Some kernels add in no set order."""
    if one.dtype.kind in "iu":
        return np.array_equal(one, other)
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, rtol=tolerance, atol=tolerance * scale, equal_nan=True)

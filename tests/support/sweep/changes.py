"""Changes to a program's calls that give an enum another of its values, so that a few programs visit them all."""

from dataclasses import dataclass

import numpy as np
from cudagen.spec import roles
from support.sweep.coverage import TYPE_ENUMS, members_of, size_enums
from support.sweep.recording import arrays_in, enum_of

MIXES = {"R_8I": ["R_32I", "R_32F"], "R_16F": ["R_32F"], "R_16BF": ["R_32F"], "C_16F": ["C_32F"], "C_16BF": ["C_32F"]}


@dataclass
class OtherValue:
    parameter: str
    value: int

    def __call__(self, recorder, step):
        if (name := step.name_of(self.parameter)) is None:
            return
        step.arguments[name] = self.value
        for use in step.wrapper.parameters:  # an array that the program had no need of
            is_sized_by_it = use.region and use.region.size and self.parameter in use.region.size.names
            if is_sized_by_it and isinstance(use.role, roles.Destination) and step.value_of(use.name) is None:
                step.arguments[step.name_of(use.name)] = recorder.holding(np.zeros(1 << 12, "u1"), is_scratch=False)


@dataclass
class OtherTypes:
    """`inputs` and `results` are elements, by which a program makes its arrays."""

    inputs: str
    results: str
    values: tuple  # of cudaDataType: for the inputs, the results and the work

    def __call__(self, recorder, step):
        held = [array.element for value in step.arguments.values() for array in arrays_in(value) if not array.is_index]
        for argument in step.wrapper.arguments:
            if (enum := enum_of(argument.use)) and enum.name == "cudaDataType":
                part = 2 if "compute" in argument.name else 0 if self.inputs in held else 1
                step.arguments[argument.name] = self.values[part]
            elif isinstance(argument.use.role, roles.Scalar) and isinstance(step.arguments[argument.name], float):
                step.arguments[argument.name] = float(round(step.arguments[argument.name]))


@dataclass
class OtherIndices:
    indices: str  # an element, by which a program makes its arrays of indices
    value: int

    def __call__(self, recorder, step):
        for argument in step.wrapper.arguments:
            if (enum := enum_of(argument.use)) and enum.name == "IndexType":
                step.arguments[argument.name] = self.value


def _with_visits(change, wrappers, value, is_changed):
    """The library may refuse a value at an earlier call, such as the query for a workspace. It was tried all the same."""
    uses = ((wrapper.function.name, use) for wrapper in wrappers for use in size_enums(wrapper))
    change.visits = [f"{name}.{use.name}={int(value)}" for name, use in uses if is_changed(use)]
    return change


def _is_a(name):
    return lambda use: enum_of(use) and enum_of(use).name == name


def changed_enums(*wrappers):
    uses = {use.name: use for wrapper in wrappers for use in size_enums(wrapper)}
    for name, use in uses.items():
        for value in members_of(use) if not (enum_of(use) and enum_of(use).name in TYPE_ENUMS) else ():
            change = _with_visits(OtherValue(name, value), wrappers, value, lambda each, name=name: each.name == name)
            yield f"{name}={value}", change


def changed_types(library, wrappers, mixes):
    members = library.module.cudaDataType
    for narrow in (
        members if any(map(_is_a("cudaDataType"), (use for each in wrappers for use in each.parameters))) else ()
    ):
        wider = [members[name] for name in MIXES.get(narrow.name, ())] if mixes else []
        for values in [(narrow,) * 3, *(each for wide in wider for each in [(narrow, narrow, wide), (narrow, wide, wide)])]:  # fmt: skip
            change = OtherTypes(library.data_type(values[0]), library.data_type(values[1]), values)
            yield " ".join(each.name for each in values), _with_visits(change, wrappers, narrow, _is_a("cudaDataType"))


def changed_indices(library, wrappers):
    elements = library.plan.library.helpers["index_type"].cases
    for name, element in elements.items():
        value = library.plan.api.values[name]
        yield name, _with_visits(OtherIndices(element.path, value), wrappers, value, _is_a("IndexType"))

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


def changed_enums(*wrappers):
    uses = {use.name: use for wrapper in wrappers for use in size_enums(wrapper)}
    for use in uses.values():
        if not (enum_of(use) and enum_of(use).name in TYPE_ENUMS):
            yield from ((f"{use.name}={value}", OtherValue(use.name, value)) for value in members_of(use))


def changed_types(library, wrapper, mixes):
    if wrapper and not any(enum_of(use) and enum_of(use).name == "cudaDataType" for use in wrapper.parameters):
        return
    members = library.module.cudaDataType
    for narrow in members:
        wider = [members[name] for name in MIXES.get(narrow.name, ())] if mixes else []
        for values in [(narrow,) * 3, *(each for wide in wider for each in [(narrow, narrow, wide), (narrow, wide, wide)])]:  # fmt: skip
            title = " ".join(each.name for each in values)
            yield title, OtherTypes(library.data_type(values[0]), library.data_type(values[1]), values)

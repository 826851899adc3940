"""Regions as calls of the functions in _regions.h, which notice overflow. C and Cython spell these alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cudagen.emit.questions import with_functions
from cudagen.model import Enum, Field, Scalar
from cudagen.plan.module import Module
from cudagen.plan.names import identifier
from cudagen.plan.regions import SIDES, Region, Word
from cudagen.plan.structs import FieldRegion
from cudagen.spec.expressions import ASKING_FUNCTIONS, LARGEST_NUMBER, Expression, HelperCall, Name, Number, Operation
from cudagen.spec.tables import Question

Spell = Callable[[str], str]  # a parameter's or field's path -> its value


@dataclass(frozen=True)
class CFunction:
    name: str
    parameters: str
    lines: list[str]

    @property
    def parameter_types(self) -> str:
        """A name from the TOML may be one of Cython's words."""
        return ", ".join(each.rpartition(" ")[0] for each in self.parameters.split(", "))


def word_constant(word: str) -> str:
    return f"CG_ON_{word.upper()}" if word in SIDES else f"CG_OF_{word.upper()}"


def printed(expression: Expression, spell: Spell) -> str:
    match expression:
        case Number(value):
            return str(min(value, LARGEST_NUMBER))
        case Word(word):
            return word_constant(word)
        case Name(path):
            return spell(path)
        case Operation(operator, (array,)) if operator in ASKING_FUNCTIONS:
            return f"cg_{operator}(&cg_library, {printed(array, spell)})"
        case Operation(operator, arguments):
            function = f"cg_{operator}"
        case HelperCall(helper, arguments):
            function = f"cg_helper_{helper}"
        case _:
            raise TypeError(expression)
    return f"{function}({', '.join(printed(each, spell) for each in arguments)})"


def printed_region(
    region: Region, spell: Spell, python_name: Spell, side: str | None = None, more_flags: str | None = None
) -> str:
    """`side` is a variable that has the side already."""
    flags = {"CG_IN_BYTES": region.counts_bytes, "CG_MAY_BE_NULL": region.may_be_null, "CG_ANY_SIZE": not region.size}
    flags["CG_SIDE_VARIES"] = not isinstance(region.side, Word)
    flags["CG_MAY_NOT_OVERLAP"] = not region.may_overlap
    parts = [
        printed(each, spell) for each in (region.size or Number(0), region.element, region.side, region.is_written)
    ]
    parts[2] = side or parts[2]
    parts.append(" | ".join(flag for flag, is_set in flags.items() if is_set) or "0")
    if region.real_or_complex:
        parts[-1] += f" | cg_if({printed(region.real_or_complex, spell)}, CG_REAL_OR_COMPLEX, 0)"
    if more_flags:
        parts[-1] += f" | {more_flags}"
    reasons = ";".join(" ".join(map(python_name, names)) for names in region.reasons)
    parts.append(f'"{reasons.removesuffix(";")}"')
    plain = f"cg_region({', '.join(parts)})"
    if region.rank:
        lists = ", ".join(f"<void *>{spell(each)}" for each in region.axes)
        return f"cg_with_rows({plain}, {printed(region.rank, spell)}, {lists})"
    if not region.strides:
        return plain
    lengths = (Number(0),) * (len(region.strides) - len(region.copies)) + region.copies
    pairs = zip(lengths, region.strides, strict=True)
    steps = [f"cg_step({printed(length, spell)}, {printed(stride, spell)})" for length, stride in pairs]
    stepped = f"cg_with_steps({plain}, {len(steps)}, {', '.join(steps)})"
    return f"cg_with_width({stepped}, {printed(region.width, spell)})" if region.width else stepped


def helper_functions(module: Module) -> Iterator[CFunction]:
    for name, number in module.note_numbers.items():
        yield CFunction(f"cg_helper_{name}", "int64_t handle", [f"return cg_recall(&cg_library, handle, {number});"])
    for name, parameters, body in module.regions.helper_bodies():
        declared = ", ".join(f"int64_t {_local(each)}" for each in parameters)
        yield CFunction(f"cg_helper_{name}", declared, [f"return {printed(body, _local)};"])


def asking_functions(module: Module) -> Iterator[CFunction]:
    """The helpers that ask the library. They need what only the module's own C has."""
    for name, helper in module.library.helpers.items():
        declared = ", ".join(f"int64_t {each}" for each in helper.parameters)
        if helper.code and not module.regions.helper_problem(name):
            code = with_functions(module, module.library, Question(helper.code, helper.calls))
            yield CFunction(f"cg_helper_{name}", declared, code.split("\n"))


def field_function(module: Module, of: FieldRegion, name: str) -> CFunction:
    """It gives the region, by the fields of the struct at `data`."""
    fields = module.api.paths_in(of.struct.record)
    locals_ = {path: _local(f"{identifier(path)}_{index}") for index, path in enumerate(of.region.depends_on)}
    lines = [f"int64_t {local} = {_read(module, fields[path])};" for path, local in locals_.items()]

    def python_name(path: str) -> str:
        return ".".join(field.name for field in module.layouts.along(of.struct, path))

    region = printed_region(of.region, locals_.__getitem__, python_name)
    return CFunction(name, "const char *data", [*lines, f"return cg_copy_region({region});"])


def _local(name: str) -> str:
    """One that no macro of the library's has."""
    return f"v_{name}"


def _read(module: Module, field: Field) -> str:
    scalar = module.api.definition(field.type)
    is_signed = scalar.signed if isinstance(scalar, Enum) else isinstance(scalar, Scalar) and scalar.kind == "signed"
    if field.bit_width:
        return f"cg_bit_field(data + {field.offset}, {field.bit_offset}, {field.bit_width}, {int(is_signed)})"
    return f"cg_field(data + {field.offset}, {module.api.size_of(field.type)}, {int(is_signed)})"

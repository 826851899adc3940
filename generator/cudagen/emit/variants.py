"""The converters for a `void *` whose type an enum decides, and for its size."""

from collections.abc import Callable
from typing import Any

from cudagen.emit.slots import Context, Slots
from cudagen.plan.shapes import target_of
from cudagen.spec import roles
from cudagen.spec.roles import Partner


def _choice(c: Context, role: roles.Variant) -> str:
    """The arguments that the runtime's functions for variants begin with."""
    return f"call, {c.at}, {c.row}, {c.variable(role.selector)}"


def _in_bytes(c: Context, role: roles.VariantIn | roles.VariantOut, count: Partner) -> str:
    if role.counts != "elements":
        return c.variable(count)
    return f"bytes_of_elements({c.row}, {c.variable(role.selector)}, {c.variable(count)})"


def _tell_size(c: Context, role: roles.VariantIn | roles.VariantOut) -> list[str]:
    """If the wrapper, and not its caller, tells the library the variant's size."""
    if role.count and isinstance(c.wrapper.parameter(role.count).role, roles.VariantSize):
        unit = f" // bytes_of_elements({c.row}, {c.variable(role.selector)}, 1)" if role.counts == "elements" else ""
        return [f"{c.variable(role.count)} = {c.name}.size{unit}"]
    return []


def _sized_by_caller(c: Context, count: Partner | None) -> str | None:
    """The condition under which the caller passes the variant as C does, if it may."""
    if count and c.wrapper.parameter(count).role == roles.VariantSize(optional=True):
        return f"is_given(call, {c.wrapper.position(count)})"
    return None


def _either_form(c: Context, role: roles.VariantIn | roles.VariantOut, by_value: list[str]) -> list[str]:
    if not role.count or not (condition := _sized_by_caller(c, role.count)):
        return by_value
    given = f"call, {c.at}, {_in_bytes(c, role, role.count)}, {isinstance(role, roles.VariantOut)}, &{c.name}"
    return [f"if {condition}:", f"    variant_as_given({given})", "else:", *(f"    {line}" for line in by_value)]


def _variant_in(c: Context, role: roles.VariantIn) -> Slots:
    told = _tell_size(c, role)
    by_value = [f"variant_in({_choice(c, role)}, &{c.name})", *told]
    if role.count and role.counts and not told:
        is_short = f"<size_t>{_in_bytes(c, role, role.count)} > {c.name}.size"
        by_value.append(
            f'refuse_if(call, {c.at}, {is_short}, ValueError, "it is shorter than {c.python_path(role.count)}")'
        )
    slots = Slots(f"{c.name}.data", [f"cdef Variant {c.name}"], prepare=_either_form(c, role, by_value))
    if role.kept_by:
        slots.finish = [f"keep_variant({_choice(c, role)}, {c.handle_key(role.kept_by)})"]
    return slots


def _variant_out(c: Context, role: roles.VariantOut) -> Slots:
    told = _tell_size(c, role)
    counter = role.used if told else role.count
    by_value = [f"variant_out({_choice(c, role)}, {_in_bytes(c, role, counter) if counter else 0}, &{c.name})", *told]
    slots = Slots(f"{c.name}.data", [f"cdef Variant {c.name}"], output=f"load_variant(&{c.name})")
    if role.used and told:  # a list has no room at first, so the library tells how much it needs
        slots.needs_more_room = f"not {c.name}.buffer and <size_t>{_in_bytes(c, role, role.used)} > {c.name}.size"
        if (at := c.wrapper.position(role.used)) is not None:
            problem = f"{c.wrapper.name}(): {c.python_path(role.used)} needs {c.python_path(str(role.count))}"
            by_value.insert(0, f'if is_given(call, {at}): raise TypeError("{problem}")')
    slots.prepare = _either_form(c, role, by_value)
    return slots


def _variant_size(c: Context, role: roles.VariantSize) -> Slots:
    if not target_of(c.module.api, c.use.ctype):
        return Slots(c.name, [c.zeroed(c.use.ctype)], [f"if is_given(call, {c.at}): {c.take}"] if role.optional else [])
    if not role.optional:
        return Slots(f"&{c.name}", [c.zeroed(c.target)])
    cell = c.extra("cell")
    return Slots(
        cell,
        [c.zeroed(c.target), f"{c.declaration(c.use.ctype, cell)} = &{c.name}"],
        [f"if is_given(call, {c.at}): take_cell(call, {c.at}, sizeof({c.name}), &{cell})"],
    )


def _variant_word(c: Context, role: roles.VariantWord) -> Slots:
    return Slots(c.name, [c.declaration(c.use.ctype)], prepare=[f"variant_word({_choice(c, role)}, &{c.name})"])


def _variants_out(c: Context, role: roles.VariantsOut) -> Slots:
    sizes, count, made = c.variable(role.sizes) if role.sizes else "NULL", c.variable(role.count), c.extra("made")
    return Slots(
        c.name,
        [c.declaration(c.use.ctype), f"cdef Variant *{made}"],
        prepare_last=[f"{made} = variants_out({_choice(c, role)}, {sizes}, {count}, &{c.name})"],
        output=f"load_variants({made}, {count})",
    )


def _options(c: Context, role: roles.Options) -> Slots:
    take = f"take_options({_choice(c, role)}, {c.variable(role.count)}, &{c.name})"
    return Slots(c.name, [c.declaration(c.use.ctype)], prepare_last=[take])


CONVERTERS: dict[type[roles.Role], Callable[[Context, Any], Slots]] = {
    roles.VariantIn: _variant_in,
    roles.VariantOut: _variant_out,
    roles.VariantSize: _variant_size,
    roles.VariantWord: _variant_word,
    roles.VariantsOut: _variants_out,
    roles.Options: _options,
}

"""The converters for values and memory that the caller gives, and that a region describes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cudagen.emit.quoting import c_string
from cudagen.emit.regions import printed_region
from cudagen.emit.slots import Context, Slots, due_variable
from cudagen.plan import types
from cudagen.plan.regions import POSITION, is_checked
from cudagen.spec import roles
from cudagen.spec.expressions import HelperCall


def plain_input(c: Context, role: roles.Role) -> Slots:
    if c.at is None:  # a count that the wrapper finds out
        return Slots(c.name, [c.zeroed(c.use.ctype)])
    if c.wrapper.arguments[c.at].is_optional:
        return Slots(c.name, [c.zeroed(c.use.ctype)], [c.take])
    line, kind = c.take, c.use.type
    if isinstance(kind, types.EitherHandle | types.EitherNumber):
        kind = kind.usual
    if isinstance(kind, types.Integer | types.Enumeration) and kind.size in (4, 8):
        enum = c.tables.in_cython(kind) if isinstance(kind, types.Enumeration) else "NULL"
        line = f"if not cg_took_int(call, {c.at}, {enum}, {kind.size}, {kind.is_signed}, &{c.name}): {line}"
    elif isinstance(kind, types.Handle) and not kind.is_int:
        line = f"if not cg_took_handle(call, {c.at}, {c.row}, {kind.size}, &{c.name}): {line}"
    elif isinstance(kind, types.Memory):
        line = f"if not cg_took_address(call, {c.at}, &{c.name}): {line}"
    return Slots(c.name, [c.declaration(c.use.ctype)], [line])


def describing(c: Context, keeper: str, region: str = "NULL") -> str:
    """The line by which the parameter `keeper` comes to keep this one's memory."""
    use = c.wrapper.parameter(keeper)
    kind = use.type.element if isinstance(use.type, types.PointerToOne) else use.type
    if isinstance(kind, types.Handle):
        value = c.variable(keeper) + ("" if kind is use.type else "[0]")
        return f"describe_in_handle(call, {c.at}, {c.tables.in_cython(kind)}, <uintptr_t>{value})"
    at = c.wrapper.position(keeper)
    struct = c.variable(keeper, "made") if at is None else f"<object>call.arguments[{at}]"
    return f"describe_in_struct(call, {c.at}, {struct}, {region})"


def refusal(c: Context, role: roles.Value | roles.Reference) -> list[str]:
    if role.refused_if is None:
        return []
    error = role.raises if isinstance(role, roles.Value) else "ValueError"
    return [f"refuse_if(call, {c.at}, {c.computed(role.refused_if)}, {error}, {c_string(role.because)})"]


def _value(c: Context, role: roles.Value) -> Slots:
    slots = plain_input(c, role)
    if role.kept_by and isinstance(c.use.type, types.Handle) and c.use.type.is_stream:
        slots.finish = [f"give_stream_to_handle(call, {c.handle_key(role.kept_by)}, {c.at}, {c.row}, <void *>{c.name})"]
    elif role.kept_by:
        keeper, kept_handle = c.handle_key(role.kept_by), c.handle_key(c.use.name)
        slots.finish = [f"share_belongings(call, {keeper}, {c_string(c.use.name)}, {kept_handle})"]
    slots.prepare += refusal(c, role)
    for kept in c.use.kept:
        checks = _memory(replace(c, use=kept), kept.role)
        slots.prepare_last += checks.prepare + checks.prepare_last
    return slots


def _list(c: Context, role: roles.List) -> Slots:
    slots = plain_input(c, role)
    if role.returned:
        slots.convert = [f"{c.extra('made')} = take_array(call, {c.at}, {c.row}, &{c.name})"]
        slots.output = c.extra("made")
    if role.measured:
        count = c.variable(role.counter)
        skip = [f"if not {count}: return {slots.output}"] if role.skip_empty else []
        return replace(slots, prepare=[f"{count} = length_of(call, {c.at})"], prepare_last=skip)
    _add_check(c, slots, f"check_list(call, {c.at}, {c.region})")
    if role.sizes and c.size:
        sizes = f"{c.variable(role.sizes)}, {c.printed(c.size)}"
        slots.prepare_last.append(f"check_listed_memory(call, {c.at}, {sizes}, {role.written})")
    return slots


def _memory(c: Context, role: roles.Role) -> Slots:
    slots, region = plain_input(c, role), c.use.region
    if isinstance(role, roles.Buffer) and role.kept_by:
        key, name = c.handle_key(role.kept_by), role.kept_as or c.use.name
        kept, size = f"call, {key}, {c_string(name)}", c.printed(c.size) if c.size else "1"
        slots.finish = [f"give_to_handle({kept}, {c.at})"]
        if name in c.module.checked_belongings:
            slots.finish.append(f"if not {c.name}: leave_null_in_handle({kept}, {size})")
        if role.exclusive:
            query = next((each for each in c.wrapper.queries if each.workspace == c.use.name), None)
            claimed = f"{kept}, {c.at}, {due_variable(query.answer) if query else size}"
            slots.verify, slots.finish = [f"check_unclaimed({claimed})"], [*slots.finish, f"claim({claimed})"]
    if isinstance(role, roles.Buffer) and role.described_by:
        slots.finish.append(describing(c, role.described_by, c.region if c.size else "NULL"))
    if not (region and is_checked(role, region)):
        if isinstance(role, roles.Image):  # the library refuses a null one by itself
            slots.prepare = [f"if {c.name}: require_address(call, {c.at}, {c.name})"]
    elif isinstance(role, roles.Buffer) and role.kept_as and not role.kept_by:
        name = c_string(role.kept_as)
        kept = f"kept_by_handle(call, {c.handle_key(c.use.name)}, {name})"
        check = f"check_kept(call, {c.at}, {name}, kept, {c.region}, {_alignment(c)})"
        _add_check(c, slots, f"if (kept := {kept}) is not None: {check}")
        return slots
    elif isinstance(c.use.type, types.Struct) and isinstance(role, roles.Buffer):
        offset = next(each.member.offset for each in c.module.layouts[c.use.type].fields if each.use.name == role.field)
        _add_check(c, slots, f"check_field_of_argument(call, {c.at}, {offset}, {c.region})")
    else:
        check = f"check_argument(call, {c.at}, <void *><uintptr_t>{c.name}, {c.region})"
        condition = _when_to_check(c, role)
        keeper = c.wrapper.position(role.described_by) if isinstance(role, roles.Buffer) and role.described_by else None
        if keeper is not None and not c.size:
            check = f"check_as_described(call, {c.at}, <void *><uintptr_t>{c.name}, {keeper}, {c.region})"
        _add_check(c, slots, f"if {condition}: {check}" if condition else check)
    if isinstance(role, roles.Buffer) and role.alignment:
        _add_check(c, slots, f"require_alignment(call, {c.at}, <uintptr_t>{c.name}, {_alignment(c)})")
    return slots


def _alignment(c: Context) -> str:
    return c.printed(c.use.region.alignment) if c.use.region and c.use.region.alignment else "1"


def _when_to_check(c: Context, role: roles.Role) -> str | None:
    """Little can be told of a bare device address, so its region is mostly not worked out."""
    holds = f"cg_has_operand(call, {c.at})"
    if isinstance(c.use.type, types.Handle) or _reads_callers_memory(c):
        return holds
    needs = f"cg_needs_check(call, {c.at}, {c.name})"
    assert c.use.region
    if not c.module.regions.may_be(c.use.region.side, "device"):
        return None
    return holds if c.use.region.may_be_null else needs


def _scalar(c: Context, role: roles.Scalar) -> Slots:
    """The library may have to be asked for the side, so scalars that share one ask once."""
    assert c.use.region
    slots, region, side = Slots(c.name, [c.declaration(c.use.ctype)]), c.use.region, c.use.region.side
    sharing = [use for use in c.wrapper.parameters if isinstance(use.role, roles.Scalar) and use.region]
    sharing = [use for use in sharing if use.region and use.region.side == side and isinstance(side, HelperCall)]
    known_side = None
    if sharing and not any(_is_checked_last(replace(c, use=use)) for use in sharing):
        known_side = c.variable(sharing[0].name, "side")
        if c.use is sharing[0]:
            slots.declare.append(f"cdef int64_t {known_side}")
            slots.prepare.append(f"{known_side} = {c.printed(side)}")
    line = f"take_scalar(call, {c.at}, {printed_region(region, c.number, c.python_path, side=known_side)}, &{c.name})"
    _add_check(c, slots, line)
    return slots


def _scalar_result(c: Context, role: roles.ScalarResult) -> Slots:
    element = c.extra("element")
    slots = Slots(
        c.name, [c.declaration(c.use.ctype), f"cdef int {element}"], output=f"load_scalar({element}, {c.name})"
    )
    _add_check(c, slots, f"{element} = take_scalar_result(call, {c.at}, {c.region}, &{c.name})")
    return slots


def _batch(c: Context, role: roles.Batch) -> Slots:
    """Its region is worked out once for each group of arrays. One that varies with no groups has one for each array."""
    region, batch, count = c.use.region, c.extra("batch"), c.extra("count")
    assert region and region.length
    slots = Slots(c.name, [c.declaration(c.use.ctype), f"cdef Batch *{batch}", f"cdef int64_t {count} = 0"])
    length = c.printed(region.length)
    if region.groups:
        groups, in_group = c.printed(region.groups), length
        slots.prepare_last = [f"for position in range({groups}): {count} = cg_add({count}, cg_max({length}, 0))"]
    else:
        groups, in_group = (count, "1") if region.varies_in_batch else ("", count)
        slots.prepare_last = [f"{count} = {length}"]
    names = (name for name in (*region.length.names, *(region.groups.names if region.groups else ())))
    depends_on = " ".join(dict.fromkeys(c.python_path(name) for name in names if name != POSITION))
    flags = "CG_MAY_BE_NULL" if role.optional else c.null_flag or "0"
    table = f'cg_region({count}, CG_OF_INT64, CG_ON_DEVICE, 0, {flags}, "{depends_on}")'
    check = f"check_in_batch(call, {batch}, {in_group}, {c.region}, {_alignment(c)})"
    slots.prepare_last += [f"{batch} = take_batch(call, {c.at}, {table}, &{c.name})", f"if {batch}:"]
    slots.prepare_last.append(f"    for position in range({groups}): {check}" if groups else f"    {check}")
    if groups:
        slots.declare.append("cdef int64_t position")
    return slots


def _reads_callers_memory(c: Context) -> bool:
    return c.use.region is not None and any(map(c.is_in_callers_memory, c.use.region.depends_on))


def _is_checked_last(c: Context) -> bool:
    """After any list or buffer that its region reads, and after its factor."""
    if isinstance(c.use.role, roles.Buffer) and c.use.role.scaled_by:
        return True
    used = c.use.region.depends_on if c.use.region else []
    reads_list = any(isinstance(c.wrapper.parameter(name.partition(".")[0]).role, roles.List) for name in used)
    return reads_list or _reads_callers_memory(c)


def _add_check(c: Context, slots: Slots, line: str) -> None:
    (slots.prepare_last if _is_checked_last(c) else slots.prepare).append(line)


CONVERTERS: dict[type[roles.Role], Callable[[Context, Any], Slots]] = {
    roles.Value: _value,
    roles.List: _list,
    roles.Scalar: _scalar,
    roles.ScalarResult: _scalar_result,
    roles.Batch: _batch,
    **dict.fromkeys((roles.Source, roles.Destination, roles.Image, roles.Address, roles.BareAddress), _memory),
}

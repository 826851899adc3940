"""One converter for each role, but for those in `inputs` and `variants`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cudagen.emit import inputs, variants
from cudagen.emit.inputs import plain_input
from cudagen.emit.slots import Context, Loaded, Slots, Trial
from cudagen.emit.spelling import assignable
from cudagen.emit.tables import needs_own_trampoline
from cudagen.emit.work import is_written_late
from cudagen.plan import types
from cudagen.plan.shapes import is_const, target_of
from cudagen.spec import roles
from cudagen.spec.expressions import Name


def convert(c: Context) -> Slots:
    converter = _CONVERTERS.get(type(c.use.role), plain_input)
    return converter(c, c.use.role)


def _kernel_arguments(c: Context, role: roles.KernelArguments) -> Slots:
    slots = plain_input(c, role)
    if role.kernel:
        given = f"call, {c.at}, {c.name}, {c.wrapper.position(role.kernel)}, {c.variable(role.kernel)}"
        condition = f"if not {c.variable(role.unless)}: " if role.unless else ""
        slots.prepare = [f"{condition}check_launch({given})"]
        slots.if_failed = [f"{condition}check_refused_launch({given})"]
    return slots


def _fixed(c: Context, role: roles.Fixed) -> Slots:
    if role.is_null:
        return Slots(c.name, [c.zeroed(c.use.ctype)])
    target = target_of(c.module.api, c.use.ctype)
    value = c.module.api.values[role.value] if isinstance(role.value, str) else role.value
    return Slots(f"&{c.name}" if target else c.name, [f"{c.declaration(target or c.use.ctype)} = {value}"])


def _stream_flags(c: Context, role: roles.StreamFlags) -> Slots:
    legacy, per_thread = c.module.api.values[role.legacy], c.module.api.values[role.per_thread]
    choose = f"if not {c.name} & {legacy | per_thread} and selects_per_thread_stream(call): {c.name} |= {per_thread}"
    return replace(plain_input(c, role), prepare=[choose])


def _reference(c: Context, role: roles.Reference) -> Slots:
    assert isinstance(c.use.type, types.PointerToOne)
    slots, element = plain_input(c, role), c.use.type.element
    if isinstance(element, types.Struct) and c.module.layouts[element].bounds and not is_const(c.target):
        slots.finish = [f"adopt_argument(call, {c.at})"]
    if isinstance(element, types.Struct) and any(
        "kernel" in each.partners for each in c.module.layouts[element].bounds
    ):
        slots.if_failed = [f"check_refused_struct(call, {c.at})"]
    if role.described_by:
        slots.finish.append(inputs.describing(c, role.described_by))
    if role.measured:
        slots.declare += [c.declaration(c.use.ctype, c.extra("trial")), f"cdef int {c.extra('version')} = 0"]
        slots.trial = _measure(c, role, c.tables.in_cython(element))
    return replace(slots, prepare=_give_version(c, element) + inputs.refusal(c, role))


def _measure(c: Context, role: roles.Reference, row: str) -> Trial:
    made, trial, version = c.extra("made"), c.extra("trial"), c.extra("version")
    pointer = c.speller.spell(assignable(c.module.api, c.use.ctype), "", "c.")
    ask = [f"    c.{c.speller.function(role.version_from)}(&{version})"] if role.version_from else []
    refuse = f'    refuse_layout(call, {made}, {version}, "{c.module.api.release}")'
    return Trial(
        condition=f"not ({row}).is_measured",
        before=[f"{made} = new_trial(call, {row})", f"{trial} = <{pointer}>data_of({made})"],
        passed=trial,
        after=[f"if not has_same_layout({row}, {made}, {role.unwritten}):", *ask, refuse],
    )


def _give_version(c: Context, struct: types.Type) -> list[str]:
    version = c.module.layouts[struct].version if isinstance(struct, types.Struct) else None
    if version is None:
        return []
    return [f"give_version({c.name}, {version.field.offset}, {version.field.size}, {version.value:#x})"]


def _callback(c: Context, role: roles.Callback) -> Slots:
    data_at, data = (c.wrapper.position(role.data), f"&{c.variable(role.data)}") if role.data else (-1, "NULL")
    take = f"{c.extra('python')} = take_callback(call, {c.at}, {data_at}, {c.row}, &{c.name}, {data})"
    if needs_own_trampoline(role):
        take = f"{c.extra('python')} = take_callback_with_no_data(call, {c.at}, {c.row}, &{c.name})"
    return Slots(c.name, [c.declaration(c.use.ctype)], [take])


def _user_data(c: Context, role: roles.UserData) -> Slots:
    """Its callback's converter fills it in."""
    return Slots(c.name, [c.declaration(c.use.ctype)])


def _out(c: Context, role: roles.Role) -> Slots:
    if isinstance(role, roles.Out) and role.type:
        return Slots(f"&{c.name}", [f"cdef uint64_t {c.name} = 0"], output=Loaded(c.row, c.name))
    if isinstance(role, roles.Out) and role.room > 1:
        room = c.extra("room")
        return Slots(
            room,
            [c.zeroed(c.target), c.declaration(c.use.ctype, room)],
            prepare=[f"make_room(call, {c.row}, {role.room}, &{room})"],
            finish=[f"{c.name} = {room}[0]"],
            output=Loaded(c.row, c.name),
        )
    if isinstance(role, roles.Out) and role.margin:
        return replace(_out(c, roles.Out()), finish=[f"{c.name} += cg_max({c.computed(role.margin)}, 0)"])
    if isinstance(role, roles.Out) and role.starts_as:
        return replace(_out(c, roles.Out()), prepare=[f"{c.name} = {c.computed(role.starts_as)}"])
    if is_written_late(c):
        made, place = c.extra("made"), c.extra("place")
        pointer = c.speller.spell(assignable(c.module.api, c.use.ctype), "", "c.")
        return Slots(
            place,
            [c.zeroed(c.target), c.declaration(c.use.ctype, place)],
            prepare=[f"{made} = load({c.row}, &{c.name})", f"{place} = <{pointer}>storage_in({made})"],
            on_return=[f"{c.name} = {place}[0]"],
            finish=[f"leave_to_be_filled(call, {made})"],
            output=made,
        )
    if isinstance(c.use.type, types.Struct):
        made = c.extra("made")
        return Slots(
            c.name,
            [c.declaration(c.use.ctype)],
            prepare=[f"{made} = new_struct({c.row})", *_point_to(c, made)],
            finish=[f"adopt_callbacks({made})"] if c.module.layouts.callbacks_in(c.use.type) else [],
            output=f"adopt({made})" if c.module.layouts[c.use.type].bounds else made,
        )
    slots = Slots(f"&{c.name}", [c.zeroed(c.target)], output=Loaded(c.row, c.name))
    if isinstance(c.use.type, types.Complex | types.Bytes):  # Cython knows no zero for these
        slots.declare, slots.convert = [c.declaration(c.target)], [f"memset(&{c.name}, 0, sizeof({c.name}))"]
    return slots


def _point_to(c: Context, made: str) -> list[str]:
    pointer = c.speller.spell(assignable(c.module.api, c.use.ctype), "", "c.")
    return [f"{c.name} = <{pointer}>data_of({made})", *_give_version(c, c.use.type)]


def _request(c: Context, role: roles.Request) -> Slots:
    struct, made = c.use.type, c.extra("made")
    assert isinstance(struct, types.Struct)
    slots = Slots(c.name, [c.declaration(c.use.ctype)], output=made)
    if role.size:
        room, size = c.extra("room"), c.variable(role.size)
        slots.declare.append(f"cdef size_t {room}")
        slots.prepare = [f"{room} = {size}", f"{made} = new_long_struct(call, {c.row}, {room})", *_point_to(c, made)]
        slots.needs_more_room = f"{size} > {room}"
    elif role.versions:
        slots.declare.append(c.zeroed(c.wrapper.arguments[-1].use.ctype, c.extra("version")))
        slots.convert = _new_version(c, role)
    else:
        slots.convert = _new_request(c, role)

    others = [each for _, each in c.wrapper.versions if role.versions]
    if any(c.module.layouts[each].bounds for each in (struct, *others)):
        slots.convert.append(f"start_request(call, {made})")
        slots.needs_more_room, slots.finish = f"grow_lists(call, {made})", [f"trim_lists({made})"]
    for path in role.gives or ():
        part = f'[:field_of({made}, "{_dotted(c, role.up_to)}")]' if role.up_to else ""
        slots.field_outputs[path] = f'field_of({made}, "{_dotted(c, path)}"){part}'
    return slots


def _dotted(c: Context, path: str) -> str:
    """A field of the request, by its names in Python."""
    assert isinstance(c.use.type, types.Struct)
    return ".".join(each.name for each in c.module.layouts.along(c.use.type, path))


def _new_request(c: Context, role: roles.Request) -> list[str]:
    assert isinstance(c.use.type, types.Struct)
    made = c.extra("made")
    lines = [f"{made} = new_struct({c.row})", *_point_to(c, made)]
    for name, path in role.takes.items():
        at = c.wrapper.position(f"{c.use.name}.{path}")
        if path in c.module.api.paths_in(c.use.type.record):
            lines.append(f'take_field(call, {at}, {made}, "{_dotted(c, path)}")')
        else:
            problem = f"{c.wrapper.name}(): {c.use.type.name} has no {name}, so that must be 0"
            lines.append(f'if is_true(call, {at}): raise ValueError("{problem}")')
    return lines


def _new_version(c: Context, role: roles.Request) -> list[str]:
    """The request, in the version that the last argument asks for."""
    at, number = len(c.wrapper.arguments) - 1, c.extra("version")
    row = c.tables.in_cython(c.wrapper.arguments[at].use.type)
    lines = [f"if is_given(call, {at}): take(call, {at}, {row}, &{number})"]
    for index, (version, struct) in enumerate([(0, c.use.type), *c.wrapper.versions]):
        lines.append(f"{'elif' if index else 'if'} {number} == {version}:")
        lines += [f"    {line}" for line in _new_request(replace(c, use=replace(c.use, type=struct)), role)]
    known = " or ".join(str(version) for version, _ in c.wrapper.versions)
    problem = f"{c.wrapper.name}(): these headers have version {known} of the struct, not {{{number}}}"
    return [*lines, "else:", f'    raise ValueError(f"{problem}")']


def _inout(c: Context, role: roles.Inout) -> Slots:
    slots = _out(c, role)
    slots.convert.append(c.take)
    if role.margin:
        slots.prepare.append(f"{c.name} -= min({c.name}, {role.margin})")
    if role.optional:
        is_given = c.extra("given")
        slots.declare.append(f"cdef bint {is_given} = is_given(call, {c.at})")
        slots.convert[-1] = f"if {is_given}: {c.take}"
        slots.passed = f"&{c.name} if {is_given} else NULL"
        slots.output = f"{slots.output} if {is_given} else None"
    return slots


def _capacity(c: Context, role: roles.Capacity) -> Slots:
    return _out(c, role) if c.at is None else _inout(c, roles.Inout())


def _room_for(c: Context, role: roles.OutList | roles.OutBytes) -> Slots:
    room, count, counter = c.extra("room"), c.printed(c.size) if c.size else "", _counter(c)
    slots = Slots(c.name, [c.zeroed(c.use.ctype), f"cdef size_t {room}"])
    if any(sizer.output == c.use.name for sizer in c.wrapper.sizers):
        if counter:
            slots.prepare.append(f"{c.variable(counter)} = {c.extra('size')}")
        else:
            count = c.extra("size")
    if isinstance(role, roles.OutList) and role.skipped_by:
        count = f"0 if is_true(call, {c.at}) else {count}"
    elements = f"{room} or 1" if isinstance(role, roles.OutList) and role.never_null else room
    make = "make_room"
    if isinstance(role, roles.OutList) and role.measured:
        make = "make_spare_room"
        slots.finish = [f'check_spare_room(call, {c.row}, {elements}, {c.name}, "{c.module.api.release}")']
    slots.prepare += [f"{room} = {count}", f"{make}(call, {c.row}, {elements}, &{c.name})"]
    if c.wrapper.asks_count_first and c.wrapper.too_small is not None:
        slots.needs_more_room = f"<size_t>{count} > {room}"
        if counter:  # a library may want some room even for an empty list
            slots.if_too_small = [f"{c.variable(counter)} = {c.variable(counter)} or 1"]
    return slots


def _counter(c: Context) -> str | None:
    return c.size.path if isinstance(c.size, Name) else None


def _length(c: Context) -> str:
    """Of an output, once the library has said how much of the room it used."""
    name = _counter(c)
    counter = c.wrapper.parameter(name) if name and "." not in name else None
    is_told = (
        counter and isinstance(counter.role, roles.Capacity | roles.Fixed) and target_of(c.module.api, counter.ctype)
    )
    return f"min({c.extra('room')}, <size_t>{c.variable(name)})" if is_told else c.extra("room")


def _out_list(c: Context, role: roles.OutList) -> Slots:
    # Where the status is returned, so is the count, and the list has all the room that was asked for.
    length = _length(c) if c.wrapper.raises else c.extra("room")
    if role.up_to:
        length = f"min({c.extra('room')}, <size_t>{c.variable(role.up_to)})"
    return replace(_room_for(c, role), output=f"load_list({c.row}, {c.name}, {length})")


def _out_bytes(c: Context, role: roles.OutBytes) -> Slots:
    return replace(_room_for(c, role), output=f"load_text({c.row}, {c.name}, {_length(c)})")


def _borrowed_list(c: Context, role: roles.BorrowedList) -> Slots:
    assert isinstance(c.use.type, types.PointerToMany) and c.size
    output = f"load_list({c.tables.in_cython(c.use.type.element)}, {c.name}, max({c.printed(c.size)}, 0))"
    return Slots(f"&{c.name}", [c.zeroed(c.target)], output=output)


def _borrowed_table(c: Context, role: roles.BorrowedTable) -> Slots:
    assert isinstance(c.use.type, types.PointerToMany) and c.size
    rows, row = c.extra("rows"), c.tables.in_cython(c.use.type.element)
    slots = Slots(f"&{c.name}", [c.zeroed(c.target)], output=f"load_table({row}, {c.name}, {rows})")
    return replace(slots, prepare=[f"{rows} = rows_asked_for(call, {c.at}, {c.printed(c.size)})"])


def _fill(c: Context, role: roles.Fill) -> Slots:
    assert isinstance(c.use.type, types.Bytes)
    made, size = c.extra("made"), c.extra("size")
    return Slots(
        c.name,
        [c.declaration(c.use.ctype)],
        prepare=[f"{made} = take_filled(call, {c.at}, {size}, &{c.name})"],
        output=f"load_text({c.row}, {c.name}, {size})" if c.use.type.is_decoded else made,
    )


# Any other role is a plain input.
_CONVERTERS: dict[type[roles.Role], Callable[[Context, Any], Slots]] = {
    roles.Fixed: _fixed,
    roles.Request: _request,
    roles.StreamFlags: _stream_flags,
    roles.Reference: _reference,
    roles.KernelArguments: _kernel_arguments,
    **inputs.CONVERTERS,
    roles.Callback: _callback,
    roles.UserData: _user_data,
    roles.Out: _out,
    roles.Inout: _inout,
    roles.Capacity: _capacity,
    roles.OutList: _out_list,
    roles.OutBytes: _out_bytes,
    roles.BorrowedList: _borrowed_list,
    roles.BorrowedTable: _borrowed_table,
    roles.Fill: _fill,
    **variants.CONVERTERS,
}

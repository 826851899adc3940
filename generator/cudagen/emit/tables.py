"""Each type as a row of the C tables that describe it to the runtime. The rows mirror the structs of _core.h."""

from dataclasses import dataclass, replace

from cudagen.emit import docs
from cudagen.emit.kinds import Flag, Kind
from cudagen.emit.quoting import c_string
from cudagen.emit.regions import CFunction, field_function
from cudagen.emit.spelling import assignable
from cudagen.model import Parameter, Signature, declaration
from cudagen.plan import types
from cudagen.plan.module import Module
from cudagen.plan.names import identifier
from cudagen.plan.structs import Bound, FieldRegion, FieldSpan, PlannedField, size_of
from cudagen.plan.types import Type
from cudagen.spec import roles

MOST_CALLBACKS_WITH_NO_DATA = 64  # of one type, at one time
_KINDS: dict[type, Kind] = {
    types.Integer: Kind.INTEGER,
    types.Real: Kind.REAL,
    types.Complex: Kind.COMPLEX,
    types.Boolean: Kind.BOOLEAN,
    types.Bytes: Kind.BYTES,
    types.Enumeration: Kind.ENUM,
    types.Handle: Kind.HANDLE,
    types.Struct: Kind.STRUCT,
    types.FunctionPointer: Kind.CALLBACK,
    types.FixedArray: Kind.ARRAY,
    types.Memory: Kind.MEMORY,
    types.String: Kind.TEXT,
    types.PointerToOne: Kind.REFERENCE,
    types.PointerToMany: Kind.LIST,
    types.LaunchArguments: Kind.KERNEL_ARGUMENTS,
    types.Alternatives: Kind.CHOICE,
}


@dataclass(frozen=True)
class TrampolineText:
    head: str  # "void cg_call_CUhostFn(void *a0)"
    arguments: list[str]
    token: str
    result: str | None  # the declaration of `result`
    numbered: tuple[str, ...] = ()  # the heads of its copies, each of which stands for one callable with no user data


@dataclass(frozen=True)
class Row:
    id: str  # the variable is cg_t_<id> in C, and t_<id> in Cython
    name: str  # for messages; a class's is "driver.CUstream"
    kind: Kind
    flags: Flag
    size: int
    alignment: int
    count: int = 0
    element: str | None = None  # a row's id
    doc: str = ""
    c_names: str = ""
    entry_type: str = ""  # the C type of `entries`
    entries: tuple[str, ...] = ()  # members, fields or choices, as C initialisers
    bounds: tuple[str, ...] = ()
    trampoline: TrampolineText | None = None
    stream_helper: str | None = None
    dtypes: tuple[tuple[str, int], ...] = ()
    initial: str | None = None  # the name of the struct that a new one is a copy of
    initial_definition: str | None = None  # where the headers have only a macro for that


def needs_own_trampoline(role: roles.Role) -> bool:
    """With no user data, only its address tells a callback from another, once the call has returned."""
    return isinstance(role, roles.Callback) and role.data is None and role.lifetime != "call"


class Tables:
    def __init__(self, module: Module) -> None:
        self._module, self._ids = module, dict[Type, str]()
        taken: set[str] = set()
        for each in sorted(module.collected, key=lambda each: not isinstance(each, types.Class)):
            self._ids[each] = identifier(_description(each), taken)
            taken.add(self._ids[each])
        self.region_functions: dict[FieldRegion, CFunction] = {}
        self._numbers = {each: number for number, each in enumerate(module.collected)}
        self._numbered = {use.type for _, use in module.uses if needs_own_trampoline(use.role)}
        self.rows = [self._row(each) for each in module.collected]

    def in_cython(self, of: Type) -> str:
        return f"&t_{self._ids[of]}"

    def number_of(self, of: Type) -> int:
        """Its place in `rows`."""
        return self._numbers[of]

    def in_c(self, of: Type) -> str:
        return f"&cg_t_{self._ids[of]}"

    def _row(self, of: Type) -> Row:
        if isinstance(of, types.EitherHandle | types.EitherNumber):
            return replace(self._row(of.usual), id=self._ids[of], element=self._ids[of.other])
        size = size_of(of, self._module.api.pointer_size)
        row = Row(self._ids[of], _message_name(of), _KINDS[type(of)], self._flags(of), size, self._alignment(of))
        if isinstance(of, types.Class):
            row = replace(
                row, doc=docs.class_signature(of) + docs.class_doc(of, self._module), c_names=" ".join(of.c_names)
            )
        match of:
            case types.Handle(stream_helper=str(helper)) if helper in self._module.library.helpers:
                return replace(row, stream_helper=None if self._module.regions.helper_problem(helper) else helper)
            case types.Memory():
                return replace(row, count=of.least_bytes)
            case types.FixedArray():
                return replace(row, count=of.length, element=self._ids[of.element])
            case types.PointerToOne() | types.PointerToMany():
                return replace(row, element=self._ids[of.element])
            case types.Enumeration():
                members = [
                    f'{{"{m.name}", {m.value}ull, {c_string(docs.wrapped(self._module.comment(m.doc)))}}}'
                    for m in of.members
                ]
                return _with_entries(replace(row, dtypes=of.dtypes), "cg_Member", members)
            case types.Struct():
                layout = self._module.layouts[of]
                row = replace(
                    self._with_initial(row, of), bounds=tuple(self._bound(of, each) for each in layout.bounds)
                )
                return _with_entries(row, "cg_Field", [self._field(field) for field in layout.fields])
            case types.Alternatives():
                row = replace(row, element=self._ids[of.keys])
                return _with_entries(row, "cg_Choice", [self._choice(each) for each in of.alternatives])
            case types.FunctionPointer(trampoline=types.Trampoline() as trampoline):
                return self._with_trampoline(row, trampoline, is_numbered=of in self._numbered)
        return row

    def _flags(self, of: Type) -> Flag:
        flags = _own_flags(of)
        if isinstance(of, types.FunctionPointer):
            flags |= Flag.OPAQUE
        for held in self._module.layouts.held_in(of):
            held = held.usual if isinstance(held, types.EitherHandle) else held
            if isinstance(held, types.AnyPointer | types.FunctionPointer):
                flags |= Flag.OWNS | Flag.LOCAL
            elif isinstance(held, types.Handle):
                flags |= Flag.LOCAL if held.is_pointer else Flag(0)
                flags |= Flag.OWNS if held.is_device_address or held.is_destroyable else Flag(0)
            elif isinstance(held, types.Struct) and held.describes_memory:
                flags |= Flag.OWNS
        return flags

    def _alignment(self, of: Type) -> int:
        match of:
            case types.Number() | types.Struct():
                return of.alignment
            case types.Bytes() | types.Alternatives():
                return 1
            case types.FixedArray():
                return self._alignment(of.element)
        return size_of(of, self._module.api.pointer_size)

    def _field(self, field: PlannedField) -> str:
        member = field.member
        parts = [
            f'"{field.name}"',
            c_string(self._module.comment(member.doc)),
            self.in_c(field.use.type),
            str(member.offset),
        ]
        if member.bit_width:
            parts += [f".bit_offset = {member.bit_offset}", f".bit_width = {member.bit_width}"]
        if field.counter:
            parts.append(f".counter = {_span(field.counter.field)}")
        if field.counter and field.counter.surplus:
            parts.append(f".surplus = {field.counter.surplus}")
        if field.partner_offset is not None:
            parts.append(f".to_partner = {field.partner_offset - member.offset}")
        if isinstance(field.use.role, roles.UserData):
            parts.append(".is_user_data = 1")
        return _braced(parts)

    def _bound(self, struct: types.Struct, bound: Bound) -> str:
        parts = [c_string(f"{_short_name(struct)}.{bound.path}"), self.in_c(bound.type), str(bound.offset)]
        parts.append(f".is_certain = {int(bound.is_certain)}")
        if bound.region:
            parts += [f".region = {self._region_function(bound.region)}", f".owner = {self.in_c(bound.region.struct)}"]
            parts.append(f".owner_offset = {bound.struct_offset}")
        if bound.has_written_elements:
            parts.append(".has_written_elements = 1")
        if bound.member:
            parts += [f".selector = {_span(bound.member.field)}", f".selected_by = {bound.member.value}"]
        return _braced(parts + [f".{key} = {_span(span)}" for key, span in bound.partners.items()])

    def _region_function(self, of: FieldRegion) -> str:
        if of not in self.region_functions:
            taken = {function.name for function in self.region_functions.values()}
            name = identifier(f"cg_region_of_{self._ids[of.struct]}_{of.path}", taken)
            self.region_functions[of] = field_function(self._module, of, name)
        return self.region_functions[of].name

    def _choice(self, alternative: types.Alternative) -> str:
        parts = [f"{alternative.key}ull", self.in_c(alternative.type)]
        if alternative.count_key is not None:
            parts += [".is_counted = 1", f".count_key = {alternative.count_key}ull"]
        return _braced(parts)

    def _with_initial(self, row: Row, struct: types.Struct) -> Row:
        api, name = self._module.api, f"cg_initial_{row.id}"
        if struct.starts_as is None or api.initialisers[struct.starts_as]:
            return replace(row, initial=struct.starts_as)
        c_name = api.typedef_names.get(struct.record.name, [struct.record.name])[0]
        return replace(row, initial=name, initial_definition=f"static const {c_name} {name} = {struct.starts_as};")

    def _with_trampoline(self, row: Row, trampoline: types.Trampoline, *, is_numbered: bool) -> Row:
        signature = trampoline.signature
        parameters = tuple(Parameter(f"a{index}", each.type) for index, each in enumerate(signature.parameters))
        text = TrampolineText(
            head=declaration(Signature(signature.result, parameters), f"cg_call_{row.id}"),
            arguments=[parameter.name for parameter in parameters],
            token="NULL" if trampoline.user_data is None else parameters[trampoline.user_data].name,
            result=declaration(assignable(self._module.api, signature.result), "result") if trampoline.result else None,
            numbered=tuple(
                declaration(Signature(signature.result, parameters), f"cg_call_{row.id}_{number}")
                for number in range(MOST_CALLBACKS_WITH_NO_DATA * is_numbered)
            ),
        )
        entries = [
            f"{{.type = {self.in_c(received)}, .is_user_data = {int(index == trampoline.user_data)}}}"
            for index, received in enumerate(trampoline.parameters)
        ]
        result = self._ids[trampoline.result] if trampoline.result else None
        return _with_entries(replace(row, trampoline=text, element=result), "cg_Field", entries)


def _with_entries(row: Row, entry_type: str, entries: list[str]) -> Row:
    return replace(row, count=len(entries), entry_type=entry_type, entries=tuple(entries))


def _own_flags(of: Type) -> Flag:
    flags: dict[Flag, bool] = {}
    match of:
        case types.Integer():
            flags = {Flag.SIGNED: of.is_signed, Flag.TRUNCATES: of.truncates, Flag.LETTER: of.is_letter}
        case types.Bytes():
            flags = {Flag.TERMINATED: of.truncated_at_nul, Flag.DECODED: of.is_decoded}
        case types.Enumeration():
            flags = {Flag.SIGNED: of.is_signed, Flag.PLAIN: of.is_int}
        case types.Handle():
            flags = {Flag.SIGNED: of.is_signed, Flag.PLAIN: of.is_int, Flag.OPAQUE: of.is_pointer}
            flags |= {Flag.DEVICE: of.is_device_address, Flag.STREAM: of.is_stream, Flag.KERNEL: of.is_kernel}
            flags |= {Flag.DESTROYABLE: of.is_destroyable, Flag.PER_CONTEXT: of.is_per_context}
            flags |= {Flag.DESCRIBES: of.describes_memory}
        case types.Struct():
            flags = {Flag.NUMPY: of.uses_numpy, Flag.MANY: of.is_array}
        case types.FixedArray():
            flags = {Flag.NUMPY: of.uses_numpy}
        case types.Memory():
            flags = {Flag.WRITABLE: of.is_written, Flag.TERMINATED: of.needs_terminator, Flag.UNREAD: of.is_unread}
            flags |= {Flag.OPAQUE: of.takes_any_handle, Flag.NO_BUFFER: of.refuses_buffers, Flag.GAPS: of.takes_gaps}
        case types.String():
            flags = {Flag.OPTIONAL: of.is_optional, Flag.DECODED: of.is_decoded, Flag.OPAQUE: of.takes_address}
            flags |= {Flag.LASTING: of.is_lasting}
        case types.PointerToOne():
            flags = {Flag.WRITABLE: of.is_written}
        case types.PointerToMany():
            flags = {Flag.WRITABLE: of.is_written, Flag.OPTIONAL: of.is_optional}
            flags |= {Flag.NEVER_NULL: of.is_never_null, Flag.BORROWED: of.is_borrowed, Flag.OPAQUE: of.takes_address}
    return Flag(sum(flag.value for flag, is_set in flags.items() if is_set))


def _description(of: Type) -> str:
    """For a reader of the generated code: "memory_writable"."""
    match of:
        case types.Class():
            return of.name
        case types.Integer(is_letter=True):
            return f"{of.name}_letter"
        case types.Number():
            return f"{of.name}_dimension" if Flag.TRUNCATES in _own_flags(of) else of.name
        case types.EitherHandle() | types.EitherNumber():
            return f"{of.usual.name}_or_{_description(of.other)}"
        case types.FixedArray():
            return f"{_description(of.element)}_{of.length}"
        case types.Alternatives():
            return f"{'word' if of.as_words else 'value'}_by_{of.keys.name}"
    words = [_KINDS[type(of)].name, *(str(flag.name) for flag in _own_flags(of))]
    if isinstance(of, types.Bytes):
        words.insert(1, str(of.size))
    kind = "_".join(words).lower()
    return f"{_description(of.element)}_{kind}" if isinstance(of, types.PointerToOne | types.PointerToMany) else kind


def _message_name(of: Type) -> str:
    match of:
        case types.Class():
            return of.home
        case types.Number():
            return of.name
        case types.Bytes():
            return f"{of.size} bytes"
        case types.FixedArray():
            return f"{_short_name(of.element)}[{of.length}]"
        case types.Alternatives():
            return _short_name(of.keys)
    return "a pointer"


def _short_name(of: Type) -> str:
    return _message_name(of).rpartition(".")[2]


def _span(span: FieldSpan) -> str:
    return f"{{{span.offset}, {span.size}}}"


def _braced(parts: list[str]) -> str:
    return f"{{{', '.join(parts)}}}"

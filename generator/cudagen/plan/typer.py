"""A C type and its role -> how its values are converted."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import translate
from functools import cached_property

from cudagen.model import Api, Array, CType, Enum, Named, Pointer, Record, Scalar, Signature, Typedef, declaration
from cudagen.plan import types
from cudagen.plan.elements import members_by_dtype
from cudagen.plan.names import Names, identifier
from cudagen.plan.shapes import (
    decayed,
    is_char,
    is_const,
    is_integer,
    is_opaque,
    is_read_only,
    is_record,
    is_text,
    is_void,
    is_void_pointer,
    signature_of,
    target_of,
)
from cudagen.plan.types import Type
from cudagen.spec import Library, roles

_SPELLED_TYPES: dict[str, Type] = {
    "bool": types.Boolean("_Bool", 1, 1),
    "int as bool": types.Boolean("int as bool", 4, 4),
    "address": types.Memory(),
    "bare address": types.Memory(refuses_buffers=True),
    "writable buffer": types.Memory(is_written=True),
    # Headers may name these only in their comments.
    **{f"int{8 * size}_t": types.Integer(f"int{8 * size}_t", size, size, True) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": types.Integer(f"uint{8 * size}_t", size, size, False) for size in (1, 2, 4, 8)},
    "float": types.Real("float", 4, 4),
    "double": types.Real("double", 8, 8),
}
SPELLINGS = (*_SPELLED_TYPES, "text")


class Typer:
    """`lenders` are those of the libraries in `shares_types_with` that are in the same package."""

    def __init__(self, api: Api, library: Library, *, raises: bool, lenders: Sequence[Typer] = ()) -> None:
        self.api, self.library, self.names = api, library, Names(api, library)
        self.raises = raises or library.style.raises
        self._decodes = raises or library.style.decodes
        self._lenders = lenders
        self._classes: dict[CType, Type] = {}

    def of_role(self, role: roles.Role, ctype: CType, *, selector: CType | None = None) -> Type:
        """For an output, the type of what the pointer leads to."""
        api = self.api
        target = target_of(api, ctype) or ctype
        match role:
            case roles.Value(also=others) if others:
                usual = self.value(ctype)
                return _either(usual, *(self.alternative(other, usual) for other in others))
            case roles.Value(as_number=True):
                size = api.size_of(ctype)
                return types.Complex(str(self.element_of(ctype)), size, size // 2)
            case roles.Value() | roles.StreamFlags() | roles.Callback() | roles.Status() | roles.Ready():
                return self.value(ctype)
            case roles.Amount() | roles.PartlyFilled():
                return self.value(ctype)
            case roles.Fixed():
                return self.value(ctype if role.is_null else target)
            case roles.Request():
                return self.value(api.named(role.type or "") or target)
            case roles.Dimension():
                number = self.value(ctype)
                return replace(number, truncates=True) if isinstance(number, types.Integer) else number
            case roles.Letter():
                number = self.value(ctype)
                return replace(number, is_letter=True) if isinstance(number, types.Integer) else number
            case roles.Text() if isinstance(api.resolve(ctype), Array):
                return types.Bytes(api.size_of(ctype), truncated_at_nul=True, is_decoded=role.decoded)
            case roles.Text():
                return types.String(role.optional, role.decoded or self._decodes, role.address, role.lasting)
            case roles.Reference():
                one = self.value(target)
                return types.PointerToOne(
                    one, isinstance(one, types.Struct) and one.uses_numpy and not is_const(target)
                )
            case roles.List():
                element = self.spelled(role.type) if role.type else self.value(target)
                assert element
                is_written = role.updated or role.returned
                return types.PointerToMany(
                    element, role.optional, is_written, role.never_null, takes_address=role.address
                )
            case roles.BorrowedList():
                return types.PointerToMany(self.value(target), is_borrowed=True)
            case roles.KernelArguments():
                return types.LaunchArguments()
            case roles.Out(type=str(spelling)):
                spelled = self.spelled(spelling)
                assert spelled
                return spelled
            case roles.Out(on_failure=True) if is_text(api, target):
                return types.String(True, self._decodes)
            case roles.Out() | roles.Inout() | roles.Capacity() | roles.VariantSize() | roles.OutList():
                return self.value(target)
            case roles.OutBytes(text=text) | roles.Fill(text=text):
                return types.Bytes(1, is_decoded=text and self._decodes)
            case roles.Variant():
                assert selector
                keys = target_of(api, selector) or selector
                return self.alternatives(keys, as_words=isinstance(role, roles.VariantWord | roles.Options))
            case roles.Buffer() if (
                role.field or is_device_address(self, ctype) or is_about_kept_array(self, role, ctype)
            ):
                return self.value(ctype)
        return self.value(ctype) if signature_of(api, ctype) else _memory(role, is_read_only(api, target))

    def value(self, ctype: CType) -> Type:
        """For a value of the type. That of a pointer is its address."""
        if ctype not in self._classes:
            self._classes[ctype] = self._value(ctype)
        return self._classes[ctype]

    def element_of(self, ctype: CType) -> str | None:
        """What [types] says that an array of it holds, under its own name or one that it is a typedef of."""
        while isinstance(ctype, Named):
            if stated := self.library.facts_about(ctype.name, ctype.name.rpartition(" ")[2]).element:
                return stated
            typedef = self.api.definitions.get(ctype.name)
            if not isinstance(typedef, Typedef):
                break
            ctype = typedef.type
        return None

    def spelled(self, spelling: str) -> Type | None:
        """A type as the TOML writes it; None if these headers lack it."""
        if spelling.startswith("list of "):
            element = self.spelled(spelling.removeprefix("list of "))
            return types.PointerToMany(element) if element else None
        if " or " in spelling:
            usual, other = map(self.spelled, spelling.split(" or ", 1))
            is_right = isinstance(usual, types.Integer) and isinstance(other, types.Enumeration)
            return _either(usual, other) if is_right else None
        if (size := spelling.removeprefix("text of ")).isdecimal():
            return types.Bytes(int(size), truncated_at_nul=not self._decodes, is_decoded=self._decodes)
        if spelling == "text":
            return types.String(False, self._decodes)
        if spelling in self.macro_enums:
            return self.macro_enums[spelling]
        named = self.api.named(spelling)
        return self.value(named) if named and not is_opaque(self.api, named) else _SPELLED_TYPES.get(spelling)

    @cached_property
    def macro_enums(self) -> dict[str, types.Enumeration]:
        """Those of [enums] whose type and some of whose macros these headers have."""
        enums = {}
        for name, facts in self.library.enums.items():
            ctype = Named(facts.type or name)
            scalar = self.api.definition(ctype)
            pattern = re.compile("|".join(map(translate, (*facts.macros, *facts.members.values()))))
            macros = [(c, c.value) for c in self.api.constants if isinstance(c.value, int) and pattern.match(c.name)]
            if scalar is None or not macros:
                continue
            if not isinstance(scalar, Scalar) or not is_integer(self.api, ctype):
                raise (self.library.place / "enums" / name).error(f"{ctype.name} is not an integer type.")
            member_names = self.names.macro_members(facts, [constant.name for constant, _ in macros])
            members = (types.Member(n, value, c.doc) for n, (c, value) in zip(member_names, macros, strict=True))
            python_name = self.names[name] if name in self.api.definitions else name
            enums[name] = types.Enumeration(
                name=python_name,
                home=self._home(python_name),
                doc="",
                c_names=(name,),
                size=scalar.size,
                is_signed=scalar.kind == "signed",
                members=tuple(members),
                is_int=self.library.style.enums == "ints",
            )
        return enums

    def versions_of(self, record: Record) -> dict[int, types.Struct]:
        """By number, each struct whose name differs from one of its own in that alone, and has a version's constant."""
        api, style = self.api, self.library.style
        numbered = re.compile(rf"(\w+)_v(\d+){re.escape(style.suffix)}")
        families = {found[1] for found in map(numbered.fullmatch, api.names_of(record)) if found}
        versions = {}
        for found in filter(None, map(numbered.fullmatch, api.definitions)):
            if found[1] in families and found[0].removesuffix(style.suffix) in api.values:
                struct = self.value(Named(found[0]))
                if isinstance(struct, types.Struct) and style.version_field in api.paths_in(struct.record):
                    versions[int(found[2])] = struct
        return versions

    def named_types(self) -> Iterator[tuple[str, str, types.Class | None]]:
        """The C name and the Python name of each type, and its class if it has one."""
        api = self.api
        tags = [each.name for each in api.definitions.values() if isinstance(each, Enum | Record)]
        candidates = [(typedef.name, typedef.name) for typedef in api.typedefs]
        candidates += [(alias.name, alias.target) for alias in api.aliases if alias.target in api.definitions]
        candidates += [(tag, tag) for tag in tags if "(" not in tag]
        for c_name, target in candidates:
            yield c_name, self.names[c_name], self._class_named(c_name, Named(target))
        for name, enum in self.macro_enums.items():
            if name not in api.definitions:
                yield name, name, enum

    def _class_named(self, c_name: str, ctype: CType) -> types.Class | None:
        if is_void(self.api, ctype):
            return None
        if isinstance(self.api.definition(ctype), Record) and is_opaque(self.api, ctype):
            ctype = Pointer(ctype)
            if self.names.handle(ctype) != c_name:
                return None
        found = self.value(ctype)
        return found if isinstance(found, types.Class) and has_class(found) else None

    def _value(self, ctype: CType) -> Type:
        resolved, definition = self.api.resolve(ctype), self.api.definition(ctype)
        if signature := signature_of(self.api, ctype):
            return self._function_pointer(ctype, signature)
        if isinstance(ctype, Named) and ctype.name in self.macro_enums:
            return self.macro_enums[ctype.name]
        if c_name := self.names.handle(ctype):
            return self._handle(c_name, ctype)
        match definition or resolved:
            case Enum() as enum:
                return self._enumeration(enum)
            case Record() as record:
                return self._struct(record)
            case Scalar() as scalar:
                return _number(scalar)
            case Array(of=element, length=length):
                scalar_element = self.api.definition(element)
                if isinstance(scalar_element, Scalar) and self.library.style.structs == "records":
                    return types.FixedArray(self.value(element), length or 0, uses_numpy=True)
                if isinstance(scalar_element, Scalar) and scalar_element.name in ("char", "unsigned char"):
                    return types.Bytes(length or 0)
                return types.FixedArray(self.value(element), length or 0)
        return types.String(False, self._decodes) if is_text(self.api, ctype) else types.Memory()

    def _handle(self, c_name: str, ctype: CType) -> types.Handle:
        name, facts = self.names[c_name], self.library.facts_about(c_name)
        scalar, typedef = self.api.definition(ctype), self.api.definitions.get(c_name)
        target = self.api.definition(target_of(self.api, ctype) or ctype)
        tag = target.name.partition(" ")[2] if isinstance(target, Record) else None
        if facts.same_as:
            lent = self._lent(Named(facts.same_as))
        elif isinstance(target, Record):
            lent = self._lent(Pointer(Named(target.name)))
        else:
            lent = self._lent(Named(c_name)) if isinstance(typedef, Typedef) and not typedef.location else None
        return types.Handle(
            name=name,
            home=lent.home if isinstance(lent, types.Handle) else self._home(name),
            doc=typedef.doc if isinstance(typedef, Typedef) else "",
            c_names=tuple(dict.fromkeys(filter(None, (c_name.rpartition(" ")[2], facts.same_as, tag)))),
            size=self.api.size_of(ctype),
            is_pointer=scalar is None,
            is_signed=isinstance(scalar, Scalar) and scalar.kind == "signed",
            is_device_address=facts.handle == "device",
            is_stream=facts.handle == "stream",
            stream_helper=facts.stream,
            device_helper=facts.device,
            busy_helper=facts.is_busy,
            is_kernel=facts.handle == "kernel",
            is_destroyable=bool(facts.destroyers) or (isinstance(lent, types.Handle) and lent.is_destroyable),
            is_per_context=facts.per_context or (isinstance(lent, types.Handle) and lent.is_per_context),
            describes_memory=facts.describes or (isinstance(lent, types.Handle) and lent.describes_memory),
            is_int=self.library.style.handles == "ints",
        )

    def alternative(self, name: str, usual: Type) -> Type | None:
        """A type in `also`. These headers need not use a lender's handle that is only an int."""
        found = self.spelled(name)
        if found is None and isinstance(usual, types.Handle) and usual.is_int:
            for lender in (each for each in self.library.lenders if name in each.types):
                lent = next((each.spelled(name) for each in self._lenders if each.library is lender), None)
                if isinstance(lent, types.Handle):
                    return replace(lent, name=name)  # its name in Python may be one that this module has too
                return replace(usual, name=name, home=f"{lender.name}.{name}", c_names=(name,))
        return found

    def _enumeration(self, enum: Enum) -> types.Enumeration:
        name = self.names.of(enum)
        lent = self._lent(Named(enum.name)) if enum.is_foreign else None
        facts = self.library.facts_about(*self.api.names_of(enum))
        same_as, table = facts.same_as, self.library.helpers.get(facts.dtypes or "")
        return types.Enumeration(
            name=name,
            home=lent.home if lent else self._home(name),
            doc=enum.doc,
            c_names=(name, same_as) if same_as else (name,),
            size=enum.size,
            is_signed=enum.signed,
            members=self._members(enum),
            is_int=self.library.style.enums == "ints",
            dtypes=members_by_dtype(table, self.api.values) if table else (),
        )

    def _members(self, enum: Enum) -> tuple[types.Member, ...]:
        """Each has its usual name, and later come the other names of some."""
        by_c_name, prefix = {member.name: member for member in enum.members}, self.library.style.member_prefix
        facts = self.library.facts_about(*self.api.names_of(enum))
        named = dict(zip(self.names.members(enum), by_c_name, strict=True))
        others = {c_name.removeprefix(prefix): c_name for c_name in by_c_name if prefix and c_name.startswith(prefix)}
        for name, c_name in (others | facts.members).items():
            if c_name in by_c_name and name == identifier(name) and name.isidentifier():
                named.setdefault(name, c_name)
        return tuple(types.Member(name, by_c_name[c].value, by_c_name[c].doc) for name, c in named.items())

    def _struct(self, record: Record) -> types.Struct:
        name = self.names.of(record)
        lent = self._lent(Named(record.name)) if record.is_foreign else None
        typedefs = (self.api.definitions[each] for each in self.api.typedef_names.get(record.name, ()))
        alignments = [each.alignment for each in typedefs if isinstance(each, Typedef) and each.alignment]
        uses_numpy = lent.uses_numpy if isinstance(lent, types.Struct) else self.library.style.structs == "records"
        facts = self.library.facts_about(*self.api.names_of(record))
        return types.Struct(
            name=name,
            home=lent.home if lent else self._home(name),
            doc=record.doc,
            c_names=(),
            size=record.size,
            alignment=max([record.alignment, *alignments]),
            record=record,
            uses_numpy=uses_numpy,
            is_array=uses_numpy and facts.array,
            describes_memory=facts.describes or (isinstance(lent, types.Struct) and lent.describes_memory),
            starts_as=facts.starts_as if facts.starts_as in self.api.initialisers else None,
        )

    def _function_pointer(self, ctype: CType, signature: Signature) -> types.FunctionPointer:
        c_name = self.names.function_pointer(ctype)
        if c_name:
            name = self.names[c_name]
        else:
            name = "_" + identifier(declaration(signature, "callback").replace("*", "p")).strip("_")
        follows = self.library.facts_about(c_name or "").follow
        trampoline = self._trampoline(signature, follows=follows)
        return types.FunctionPointer(name, self._home(name), "", (c_name or name,), self.api.pointer_size, trampoline)

    def _trampoline(self, signature: Signature, *, follows: bool) -> types.Trampoline | None:
        passed = [decayed(self.api, parameter).type for parameter in signature.parameters]
        if signature.variadic or any(is_opaque(self.api, ctype) for ctype in (*passed, signature.result)):
            return None
        result = None if is_void(self.api, signature.result) else self.value(signature.result)
        if not isinstance(result, types.Integer | types.Enumeration | types.Real | types.Boolean | None):
            return None
        user_data = next((index for index, ctype in enumerate(passed) if is_void_pointer(ctype)), None)
        received = tuple(self._received(ctype, follows=follows) for ctype in passed)
        return types.Trampoline(signature, received, user_data, result)

    def _received(self, ctype: CType, *, follows: bool) -> Type:
        """For a callback's parameter. Its pointers come as addresses, unless the TOML says to follow them."""
        if not isinstance(ctype, Pointer) or self.names.handle(ctype) or signature_of(self.api, ctype):
            return self.value(ctype)
        if follows and is_record(self.api, ctype.to):
            return types.PointerToOne(self.value(ctype.to))
        return types.String(False, self._decodes) if follows and is_char(self.api, ctype.to) else types.Memory()

    def alternatives(self, keys: CType, *, as_words: bool) -> types.Alternatives:
        enum, enumeration = self.api.definition(keys), self.value(keys)
        assert isinstance(enum, Enum) and isinstance(enumeration, types.Enumeration)
        alternatives = []
        for member in enum.members:
            choice = self.library.choices.get(member.name)
            if choice and (chosen := self.spelled(choice.type)):
                if as_words and isinstance(chosen, types.Struct):
                    chosen = types.Memory(least_bytes=chosen.size)
                alternatives.append(types.Alternative(member.value, chosen, self.api.values.get(choice.count or "")))
        return types.Alternatives(enumeration, as_words, tuple(alternatives))

    def _home(self, name: str) -> str:
        return f"{self.library.name}.{name}"

    def _lent(self, ctype: Named | Pointer) -> types.Class | None:
        """The class that a lender has for the type."""
        named = ctype.to if isinstance(ctype, Pointer) else ctype
        for lender in self._lenders:
            if isinstance(named, Named) and named.name in lender.api.definitions:
                found = lender.value(ctype)
                if isinstance(found, types.Class) and has_class(found):
                    return found
        return None


def _either(usual: Type | None, other: Type | None, *more: Type | None) -> types.EitherHandle | types.EitherNumber:
    if isinstance(usual, types.Integer | types.Enumeration) and isinstance(other, types.Enumeration):
        return types.EitherNumber(usual, other)
    rest = _either(other, *more) if more else other
    assert isinstance(usual, types.Handle) and isinstance(rest, types.Handle | types.EitherHandle)
    return types.EitherHandle(usual, rest)


def is_device_address(typer: Typer, ctype: CType) -> bool:
    handle = typer.names.handle(ctype)
    return handle is not None and typer.library.facts_about(handle).handle == "device"


def is_about_kept_array(typer: Typer, role: roles.Role, ctype: CType) -> bool:
    """Whether the role stands on a handle, and describes an array that the handle keeps."""
    return (
        isinstance(role, roles.Buffer) and bool(role.kept_as) and not role.kept_by and bool(typer.names.handle(ctype))
    )


def has_class(cls: types.Class) -> bool:
    return not (isinstance(cls, types.Handle) and cls.is_int)


def _number(scalar: Scalar) -> Type:
    measures = (scalar.name, scalar.size, scalar.alignment)
    match scalar.kind:
        case "float":
            return types.Real(*measures)
        case "complex":
            return types.Complex(*measures)
        case "bool":
            return types.Boolean(*measures)
        case "signed" | "unsigned" if scalar.size <= 8:
            return types.Integer(*measures, is_signed=scalar.kind == "signed")
    return types.Bytes(scalar.size)


def _memory(role: roles.Role, leads_to_const: bool) -> types.Memory:
    match role:
        case roles.Destination() | roles.ScalarResult():
            return types.Memory(is_written=True, takes_gaps=bool(role.strides or role.rank))
        case roles.Source():
            return types.Memory(takes_gaps=bool(role.strides or role.rank))
        case roles.Raw():
            return types.Memory(is_written=not leads_to_const)
        case roles.Image():
            return types.Memory(needs_terminator=True)
        case roles.Address():
            return types.Memory(is_unread=True)
        case roles.BareAddress():
            return types.Memory(refuses_buffers=True)
        case roles.AnyHandle():
            return types.Memory(takes_any_handle=True, is_unread=True)
        case roles.UserData():
            return types.Memory(takes_any_handle=True)
    return types.Memory()

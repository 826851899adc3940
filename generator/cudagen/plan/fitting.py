"""Whether a role suits the C declarations that it is about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cudagen.errors import did_you_mean
from cudagen.model import Array, CType, Function, Named, Pointer, Record, declaration
from cudagen.plan import types
from cudagen.plan.regions import MOST_STRIDES, Regions, numbers_in, values_in
from cudagen.plan.shapes import (
    is_byte,
    is_char,
    is_const,
    is_element,
    is_enum,
    is_integer,
    is_record,
    is_void,
    is_void_pointer,
    signature_of,
    target_of,
)
from cudagen.plan.typer import SPELLINGS, Typer, is_about_kept_array, is_device_address
from cudagen.spec import roles
from cudagen.spec.expressions import Expression
from cudagen.spec.roles import Role

_POINTER_KEYS = ("scaled_by", "data", "stream", "kernel", "other_kernel", "unless")
_LIST_KEYS = ("selector", "sizes", "lengths", "pitches")


@dataclass(frozen=True)
class Setting:
    """Where a role would stand."""

    typer: Typer
    regions: Regions
    members: Mapping[str, CType]  # the owner's, by path: "extent.width" too
    is_struct: bool

    def problem(self, role: Role, ctype: CType) -> str | None:
        """Why it cannot stand on a member of this type."""
        if ("field" if self.is_struct else "parameter") not in role.positions:
            return f"the role {role.word!r} is not for a {self._kind}."
        if wanted := self._wanted_type(role, ctype):
            return f"the role {role.word!r} is for {wanted}, and this is {declaration(ctype)}."
        problems = (self._partners, self._expressions, self._keys, self._names)
        return next((problem for check in problems for problem in check(role, ctype)), None)

    def problem_among(self, role: Role, settled: Mapping[str, Role]) -> str | None:
        """Why its partners' roles do not let the wrapper read them."""
        named = ((key, name) for key, each in role.expressions.items() for name in values_in(each))
        used = [(key, name) for key, name in named if name in self.members]
        for key, name in (*role.partners.items(), *used):
            partner, target = settled.get(name), target_of(self.typer.api, self.members[name])
            if key == "scaled_by" and not isinstance(partner, roles.Scalar):
                return f"`scaled_by` names {name}, so give {name} the role 'scalar'."
            if key == "used" and not (target and isinstance(partner, roles.VariantSize)):
                return f"`used` names {name}, so {name} must be a pointer with the role 'variant_size'."
            if key == "count" and target and partner == roles.VariantSize(optional=True):
                return f"`count` names the pointer {name}, and a 'variant_size' that is a pointer cannot be `optional`."
            if key in (*_POINTER_KEYS, "kept_by", "described_by") or not target or self.is_struct or "." in name:
                continue
            if key in role.expressions and not (is_integer(self.typer.api, target) or is_enum(self.typer.api, target)):
                continue  # only its address is used
            if key in role.expressions and isinstance(partner, roles.List) and name not in numbers_in(role):
                continue  # a helper in C is given its address
            if key in role.expressions and isinstance(partner, roles.Buffer) and (partner.size or partner.bytes):
                continue  # the number stands in the caller's memory
            if key in role.expressions and isinstance(partner, roles.Reference):
                continue  # the caller gives the number
            if key in _LIST_KEYS and not isinstance(partner, roles.List):
                return f"`{key}` names {name}, so give {name} the role 'list'."
            if key not in _LIST_KEYS and not isinstance(partner, _COUNTING_ROLES):
                return f"`{key}` uses the pointer {name}, so give {name} the role 'capacity', 'inout' or 'out'."
        return next(filter(None, (self.problem_among(part, settled) for part in role.parts)), None)

    @property
    def _kind(self) -> str:
        return "field" if self.is_struct else "parameter"

    def _wanted_type(self, role: Role, ctype: CType) -> str | None:
        """What the role is for, unless that is what this is."""
        api, target = self.typer.api, target_of(self.typer.api, ctype)
        resolved = api.resolve(ctype)
        match role:
            case roles.Value(also=others):
                if role.optional and (self.is_struct or not (is_integer(api, ctype) or is_enum(api, ctype))):
                    return "an integer parameter, if it is `optional`"
                if role.as_number and self.typer.element_of(ctype) not in ("complex64", "complex128"):
                    return "a struct whose `element` in [types] is complex64 or complex128, if it has `as_number`"
                is_handle = isinstance(self.typer.value(ctype), types.Handle)
                if role.kept_by and not is_handle:
                    return "a handle, if it has `kept_by`"
                if role.refused_if and self.is_struct:
                    return "a parameter, if it has `refused_if`"
                is_one_enum = is_enum(api, ctype) and len(others) == 1
                return "a handle or an enum, if it has `also`" if others and not (is_handle or is_one_enum) else None
            case roles.Fixed(is_null=True):
                return None if target else "a pointer, if its value is NULL"
            case roles.Fixed():
                return None if is_integer(api, target or ctype) else "an integer, or a pointer to one"
            case roles.PartlyFilled():
                return None if isinstance(self.typer.value(ctype), types.FixedArray) else "an array of values"
            case roles.Dimension() | roles.Letter() | roles.StreamFlags():
                return None if is_integer(api, ctype) else "an integer"
            case roles.Buffer(field=str()):
                return None if is_record(api, ctype) else "a struct, if it has `field`"
            case roles.Source() | roles.Destination() if is_device_address(self.typer, ctype):
                return None
            case roles.Source() | roles.Destination() if is_about_kept_array(self.typer, role, ctype):
                return None
            case roles.Text() if isinstance(resolved, Array):
                return None if is_char(api, resolved.of) else "characters"
            case roles.Callback():
                pointer = self.typer.value(ctype)
                if not isinstance(pointer, types.FunctionPointer) or not pointer.trampoline:
                    return "a pointer to a function of fixed parameters that returns a number or nothing"
                has_data = pointer.trampoline.user_data is not None
                return "a function with a `void *` parameter, if it has `data`" if role.data and not has_data else None
            case roles.VariantSize() if target is None:
                return None if is_integer(api, ctype) else "an integer, or a pointer to one"
            case _ if target is None:
                return "a pointer"
            case roles.Batch():
                return None if target_of(api, target) else "a pointer to pointers"
            case roles.Text():
                return None if is_byte(api, target) else "characters"
            case roles.Out(type=str()) | roles.VariantIn() | roles.VariantOut() | roles.VariantWord():
                return None if is_void(api, target) else "a `void *`"
            case roles.VariantsOut() | roles.Options():
                return None if is_void_pointer(target) else "a `void **`"
            case roles.OutBytes() | roles.Fill():
                return None if is_byte(api, target) or is_void(api, target) else "a pointer to bytes"
            case roles.Capacity() | roles.VariantSize():
                return None if is_integer(api, target) and not is_const(target) else "a pointer to an integer"
            case roles.Request():
                return None if is_record(api, target) else "a pointer to a struct"
            case roles.List(returned=True):
                struct = self.typer.value(target) if is_record(api, target) else None
                is_array = isinstance(struct, types.Struct) and struct.is_array and not self.is_struct
                return None if is_array else "a parameter whose struct has `array` in [types], if it is `returned`"
            case roles.Out(starts_as=Expression()) | roles.Out(margin=Expression()):
                return None if is_integer(api, target) and not is_const(target) else "a pointer to an integer"
            case roles.BorrowedTable():
                row = api.resolve(target_of(api, target) or Named("void"))
                number = self.typer.value(row.of if isinstance(row, Array) else row)
                return None if isinstance(number, types.Number) else "a pointer to a pointer to numbers or rows of them"
            case roles.Inout() if is_record(api, target):
                return "a pointer to a number, enum or handle (a struct with the role 'reference' is changed in place)"
            case roles.Out() | roles.Inout() | roles.OutList():
                return None if is_element(api, target) and not is_const(target) else "a pointer to a writable value"
            case roles.BorrowedList() if not self.is_struct:
                element = target_of(api, target)
                return None if element and is_element(api, element) else "a pointer to a pointer to values"
            case roles.List(type=None) | roles.Reference() | roles.BorrowedList():
                return None if is_element(api, target) else "a pointer to values of a known type"
        return (
            "a pointer to data"
            if signature_of(api, ctype) and not isinstance(role, roles.Address | roles.Raw)
            else None
        )

    def _partners(self, role: Role, ctype: CType) -> Iterator[str]:
        api = self.typer.api
        for key, name in role.partners.items():
            if name not in self.members:
                yield (
                    f"`{key}` names {name!r}, but there is no {self._kind} of that "
                    f"name.{did_you_mean(name, self.members)}"
                )
                continue
            partner = self.members[name]
            value = partner if self.is_struct else target_of(api, partner) or partner
            if key in _POINTER_KEYS:
                wanted, fits = "a pointer", target_of(api, partner) is not None
            elif key == "selector":
                wanted, fits = "an enum", is_enum(api, value)
                if isinstance(role, roles.VariantsOut | roles.Options):
                    wanted, fits = "a list of an enum", fits and value is not partner
            elif key == "kept_by":
                wanted, fits = "a handle", not self.is_struct and any(map(self.typer.names.handle, (partner, value)))
            elif key == "described_by":
                wanted = "a handle or a struct that has `describes` in [types]"
                keeper = self.typer.value(partner if self.typer.names.handle(partner) else value)
                fits = not self.is_struct and getattr(keeper, "describes_memory", False)
            elif key in ("lengths", "pitches"):
                wanted = "a parameter that is a list of 64-bit integers"
                fits = value is not partner and is_integer(api, value) and api.size_of(value) == 8
            elif key == "sizes":
                element = target_of(api, partner)
                wanted, fits = "a list of integers", element is not None and is_integer(api, element)
            else:
                wanted, fits = "an integer", is_integer(api, value)
            if not fits:
                yield f"`{key}` must name {wanted}, but it names {declaration(partner, name)}."

    def _expressions(self, role: Role, ctype: CType) -> Iterator[str]:
        return self.regions.problems(role, self.members, self._kind)

    def _has_lists(self, role: roles.Variant) -> bool:
        chosen = self.typer.of_role(role, Named("void"), selector=self.members[role.selector])
        assert isinstance(chosen, types.Alternatives)
        return any(isinstance(each.type, types.PointerToMany) for each in chosen.alternatives)

    def _keys(self, role: Role, ctype: CType) -> Iterator[str]:
        match role:
            case roles.Value() | roles.Reference() if bool(role.refused_if) != bool(role.because):
                yield "`refused_if` and `because` need each other."
            case roles.Value() if role.keeps:
                for name, part in zip(role.keeps, role.parts, strict=True):
                    is_memory = isinstance(part, roles.Source | roles.Destination)
                    if self.is_struct or not (is_memory and is_about_kept_array(self.typer, part, ctype)):
                        yield (
                            "`keeps` is for a parameter that is a handle, and each of its entries must have the "
                            "role 'source' or 'destination'."
                        )
                    elif problem := self.problem(part, ctype):
                        yield f"{name}: {problem}"
            case roles.Out() if role.room != 1:
                if role.starts_as or role.margin:
                    yield "`room` excludes `starts_as` and `margin`. Give only one of them."
                if not (role.room and is_integer(self.typer.api, target_of(self.typer.api, ctype) or ctype)):
                    yield "`room` is 1 or more, and is for a pointer to an integer."
            case roles.OutList() | roles.OutBytes() if role.size is None and not role.size_from:
                yield f"the role {role.word!r} needs a size. Give it `size` or `size_from`."
            case roles.Callback(lifetime="stream", stream=None):
                yield ("the lifetime 'stream' needs the key `stream`, which names the stream that runs the callback.")
            case roles.Callback(data=None) if self.is_struct or role.lifetime == "recent":
                yield (
                    "this callback needs `data`, which names its `void *` of user data. Only a parameter whose "
                    "lifetime is not 'recent' can do without."
                )
            case roles.VariantIn(count=str(), counts=None) if self._has_lists(role):
                yield 'its value may be a list, so say what `count` is: counts = "elements" or counts = "bytes".'
            case roles.VariantIn(count=None, counts=str()) | roles.VariantOut(count=None, counts="elements"):
                yield "`counts` says what `count` is, so it needs that key."
            case roles.Buffer(in_place_at=Expression()) if not role.in_place:
                yield "`in_place_at` needs `in_place`."
            case roles.List(measured=True) if self.is_struct or role.counter not in self.members:
                yield "`measured` is for a list parameter whose `size` is just the name of another parameter."
            case roles.PartlyFilled() if not role.whole and role.counter not in self.members:
                yield "`size` must be the name of another field, unless you set whole = true."
            case roles.List(skip_empty=True) if not (role.measured and self.typer.library.style.raises):
                yield "`skip_empty` needs measured = true here, and raises = true in [python]."
            case roles.KernelArguments(other_kernel=str()) if not self.is_struct:
                yield "`other_kernel` is for a struct's field, and this is a parameter."
            case roles.Reference():
                yield from self._reference_keys(role, ctype)
            case roles.Request():
                yield from self._request_keys(role, ctype)
            case roles.Batch(length=None):
                yield "the role 'batch' needs `length`, the number of arrays in it."
            case roles.Buffer() if len(role.strides) > MOST_STRIDES or (role.strides and not role.size):
                yield f"`strides` must list at most {MOST_STRIDES} expressions, and needs the key `size` beside it."
            case roles.Out(starts_as=Expression(), margin=Expression()):
                yield "`starts_as` and `margin` exclude each other. Give only one of them."
            case roles.Buffer(alignment=Expression()) if (
                self.is_struct or not isinstance(role, roles.Source | roles.Destination | roles.Batch) or role.field
            ):
                yield "`alignment` is for a parameter that is a source, a destination or a batch, and not for a field."
            case roles.Buffer() if role.in_place and (self.is_struct or not self.typer.library.style.refuses_overlap):
                yield "`in_place` is for a parameter, and needs refuses_overlap = true in [python]."
            case roles.Buffer() if unknown := [name for name in role.in_place if name not in self.members]:
                hint = did_you_mean(unknown[0], self.members)
                yield f"`in_place` names {unknown[0]!r}, but there is no parameter of that name.{hint}"
            case roles.Destination(size_from=str()) if self.is_struct or role.field:
                yield "`size_from` is for a parameter that is a pointer."
            case roles.Buffer(exclusive=True) if not role.kept_by or role.size:
                yield "`exclusive` needs the key `kept_by` beside it, and any size in `bytes`."
            case roles.Buffer() if (role.rank or role.lengths or role.pitches) and not (
                role.rank and role.lengths and role.pitches and role.bytes
            ):
                yield "`rank`, `lengths` and `pitches` need each other, and `bytes` for the size of one row."
            case roles.Buffer(described_by=str()) if not isinstance(role, roles.Source | roles.Destination):
                yield "`described_by` is for a source, a destination or a reference."
            case roles.Buffer() if len(role.copies) > len(role.strides) or (role.width and not role.strides):
                yield "`copies` and `width` need `strides`, with one stride at least for each entry of `copies`."
            case roles.Buffer(kept_as=str(), kept_by=None) if not is_about_kept_array(self.typer, role, ctype):
                yield "`kept_as` needs the key `kept_by` beside it, unless the parameter is itself a handle."
            case roles.Buffer(size=Expression(), bytes=Expression()):
                yield "`size` and `bytes` both give the size. Give only one of them."
            case roles.Buffer(field=str(name)):
                record = self.typer.api.definition(ctype)
                fields = [each.name for each in self.typer.api.members(record)] if isinstance(record, Record) else []
                if self.is_struct:
                    yield "`field` is for a parameter. Name a nested field by its path."
                elif name not in fields:
                    yield f"that struct has no field {name!r}.{did_you_mean(name, fields)}"

    def _reference_keys(self, role: roles.Reference, ctype: CType) -> Iterator[str]:
        api, target = self.typer.api, target_of(self.typer.api, ctype)
        is_alone = sum("." not in name for name in self.members) == 1
        if role.measured and not (is_alone and target and is_record(api, target) and not is_const(target)):
            yield "`measured` is for a struct that the library fills in, as the function's only parameter."
        if role.unwritten and not role.measured:
            yield "`unwritten` needs `measured`."
        if role.version_from is None:
            return
        if not role.measured:
            yield "`version_from` needs `measured`."
        function = api.functions_by_name.get(role.version_from)
        if function is None or [each.type for each in function.signature.parameters] != [Pointer(Named("int"))]:
            yield f"the headers have no function {role.version_from}(int *)."

    def _request_keys(self, role: roles.Request, ctype: CType) -> Iterator[str]:
        api = self.typer.api
        struct = api.named(role.type) if role.type else target_of(api, ctype)
        record = api.definition(struct) if struct else None
        if not isinstance(record, Record) or record.fields is None:
            yield f"the headers have no struct {role.type!r}.{did_you_mean(str(role.type), api.definitions)}"
            return
        paths = api.paths_in(record)
        for path in filter(None, (*role.takes.values(), *(role.gives or ()), role.up_to)):
            if path not in paths:
                yield f"that struct has no field {path!r}.{did_you_mean(path, paths)}"
        if role.up_to and len(role.gives or ()) != 1:
            yield "`up_to` needs `gives` to name exactly one field."
        if role.versions and (role.size or role.gives is not None or not self.typer.versions_of(record)):
            yield (
                "`versions` needs a struct with `_v` in its name and a `version_field` in [python]. It cannot "
                "stand beside `gives` or `size`."
            )
        if role.size and (role.takes or not self.typer.library.style.too_small):
            yield "`size` needs `too_small` in [python], and cannot stand beside `takes`."

    def _names(self, role: Role, ctype: CType) -> Iterator[str]:
        """Of the other things in the headers that it names."""
        api = self.typer.api
        match role:
            case roles.Out(type=str(spelling)) | roles.List(type=str(spelling)):
                spelled = self.typer.spelled(spelling)
                if spelled is None:
                    yield unknown_type(self.typer, spelling)
                elif isinstance(role, roles.Out) and not isinstance(spelled, _WORDS):
                    yield f"{spelling} is not a number, an enum, a handle or an address."
            case roles.Value(also=others):
                usual = self.typer.value(ctype)
                for other in others:
                    if type(self.typer.alternative(other, usual)) is not type(usual):
                        kind = "an enum" if is_enum(api, ctype) else "a handle"
                        yield f"{other!r} is not {kind}.{did_you_mean(other, api.definitions)}"
            case roles.StreamFlags():
                yield from unknown_values(self.typer, role.legacy, role.per_thread)
            case roles.Fixed(value=str(value), is_null=False):
                yield from unknown_values(self.typer, value)
            case roles.Fill(size_from=name) | roles.OutList(size_from=str(name)) | roles.OutBytes(size_from=str(name)):
                if name not in api.functions_by_name:
                    yield f"the headers have no function {name!r}.{did_you_mean(name, api.functions_by_name)}"
                elif self.arguments_for(api.functions_by_name[name]) is None:
                    yield (
                        f"{name} must take only what this function takes, and give an integer as its result or "
                        "through one pointer."
                    )

    def arguments_for(self, sizer: Function) -> list[str | None] | None:
        """Our parameter for each of its own, and None where it writes the size. None if there is no such call."""
        api = self.typer.api
        arguments: list[str | None] = []
        for parameter in sizer.named_parameters:
            alike = [name for name, ctype in self.members.items() if ctype == parameter.type and "." not in name]
            target = target_of(api, parameter.type)
            if target and is_integer(api, target) and not is_byte(api, target) and not is_const(target):
                arguments.append(None)
            elif parameter.name in alike or len(alike) == 1:
                arguments.append(parameter.name if parameter.name in alike else alike[0])
            else:
                return None
        places = arguments.count(None)
        return arguments if places == 1 or (places == 0 and is_integer(api, sizer.signature.result)) else None


_COUNTING_ROLES = (roles.Capacity, roles.Inout, roles.Out, roles.VariantSize, roles.Fixed)
_WORDS = (types.Integer, types.Boolean, types.Enumeration, types.Handle, types.Memory)


def unknown_type(typer: Typer, spelling: str) -> str:
    name = spelling.removeprefix("list of ")
    return f"the headers have no type {name!r}.{did_you_mean(name, [*SPELLINGS, *typer.api.definitions])}"


def unknown_values(typer: Typer, *names: str) -> Iterator[str]:
    for name in names:
        if name not in typer.api.values:
            yield f"the headers have no constant {name!r}.{did_you_mean(name, typer.api.values)}"

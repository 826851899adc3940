"""A row for each way in which a module uses a type. Only the rows that are asked for exist."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from cudagen.model import Array, CType, Enum, Named, Parameter, Pointer, Record, Scalar, Signature, declaration
from cudagen.plan import records
from cudagen.plan.docs import wrapped
from cudagen.plan.facts import Facts, TypeFacts, Usage
from cudagen.plan.names import Names, identifier
from cudagen.plan.rows import ChoiceRow, FieldRow, MemberRow, Row, Trampoline
from cudagen.plan.rules import is_char, is_function_pointer, is_record, is_void_pointer

_HANDLE_SIGNATURE = "(value=0, _ptr=0, *, init_value=None)\n--\n\n"


class Table:
    def __init__(self, names: Names, facts: Facts, *, decodes: bool, shared: Mapping[str, str]) -> None:
        """`shared` names the handle classes that are another module's: {"cudaStream_t": "driver.CUstream"}."""
        self.api, self.names, self.facts = names.api, names, facts
        self.decodes, self._shared = decodes, shared
        self.rows: dict[str, Row] = {}
        self.c_types: list[CType] = []  # those that the rows stand for

    def value(self, ctype: CType, also: str | None = None) -> Row:
        """For a value of the type. A pointer's is its address."""
        self.c_types.append(ctype)
        resolved, definition = self.api.resolve(ctype), self.api.definition(ctype)
        if is_function_pointer(self.api, ctype):
            return self._callback(ctype)
        if name := self.names.handle(ctype):
            return self._handle(name, ctype, also)
        if isinstance(definition, Enum):
            return self._enum(definition)
        if isinstance(definition, Record):
            return self._record(definition)
        if isinstance(definition, Scalar):
            return self._scalar(definition)
        if isinstance(resolved, Array):
            return self._array(resolved)
        assert isinstance(resolved, Pointer)
        if is_char(self.api, resolved.to) and getattr(resolved.to, "const", False):
            return self.text()
        return self.memory()

    def used_as(self, usage: Usage, ctype: CType) -> Row:
        """For an input or a field."""
        resolved = self.api.resolve(ctype)
        if usage.role == "dimension":
            plain = self.value(ctype)
            return self._add(
                replace(plain, id=f"{plain.id}_dimension", flags=plain.flags | {"TRUNCATES"}, accepts="float")
            )
        if usage.role in ("value", "callback") or is_function_pointer(self.api, ctype):
            return self.value(ctype, usage.also)
        target = resolved.to if isinstance(resolved, Pointer) else resolved
        if usage.role == "text" and isinstance(resolved, Array):
            return self.characters(self.api.size_of(ctype), "TERMINATED")
        if usage.role == "text":
            return self.text(optional=usage.optional)
        if usage.role == "kernel_arguments":
            return self._pointer("kernel_arguments", "KERNEL_ARGUMENTS", "_KernelArguments", "int")
        if usage.role in ("list", "borrowed_list", "reference"):
            return self._typed_pointer(usage, (usage.type and self.spelled(usage.type)) or self.value(target))
        if usage.role == "bare_address":
            return self.memory("NO_BUFFER")
        is_written = usage.role == "destination" or (usage.role == "raw" and not getattr(target, "const", False))
        flags = {"WRITABLE": is_written, "TERMINATED": usage.role == "image"}
        flags["OPAQUE"] = usage.role in ("any_handle", "user_data")
        flags["UNREAD"] = usage.role in ("address", "any_handle")
        return self.memory(*(flag for flag, is_set in flags.items() if is_set))

    def memory(self, *flags: str, at_least: int = 0) -> Row:
        row_id = "_".join(["memory", *(flag.lower() for flag in flags), *[str(at_least)] * bool(at_least)])
        accepts = "_Memory | _Handle" if "OPAQUE" in flags else "_Memory"
        return self._pointer(row_id, "MEMORY", accepts, "int", *flags, count=at_least)

    def text(self, *, optional: bool = False) -> Row:
        decoded = ["DECODED"] * bool(self.decodes or self.facts.style.prefix)
        accepts, gives = "_Text | None" if optional else "_Text", "str" if decoded else "bytes"
        return self._pointer(
            "text" + "_optional" * optional, "TEXT", accepts, gives, *decoded, *["OPTIONAL"] * optional
        )

    def characters(self, size: int, *flags: str) -> Row:
        row_id = "_".join([f"bytes_{size}", *(flag.lower() for flag in flags)])
        gives = "str" if "DECODED" in flags else "bytes"
        return self._add(Row(row_id, "BYTES", f"{size} bytes", size, 1, "_Bytes", gives, set(flags)))

    def output_text(self, size: int, usage: Usage) -> Row:
        return self.characters(size, *["DECODED"] * (usage.text and self.decodes))

    def choices(self, enum_type: CType, *, as_words: bool) -> Row:
        """The type that goes with each member. As a word, a struct is passed by its address."""
        enum, keys = self.api.definition(enum_type), self.value(enum_type)
        assert isinstance(enum, Enum)
        values, rows = {member.name: member.value for member in enum.members}, []
        for name, value in values.items():
            entry = self.facts.choices.get(name, {})
            entry = {"type": entry} if isinstance(entry, str) else entry
            if entry and (row := self.spelled(entry["type"])):
                row = self.memory(at_least=row.size) if as_words and row.kind == "RECORD" else row
                rows.append(ChoiceRow(value, row, values.get(entry.get("count", ""))))
        row_id = f"{'word' if as_words else 'value'}_by_{keys.id}"
        return self._add(Row(row_id, "CHOICE", keys.class_name, 0, 1, "Any", "Any", element=keys, choices=rows))

    def spelled(self, spelling: str) -> Row | None:
        """A type as the TOML writes it; None if this toolkit lacks it."""
        if spelling.startswith("list of "):
            element = self.spelled(spelling.removeprefix("list of "))
            return element and self._typed_pointer(Usage("list"), element)
        if spelling.startswith("text of "):
            return self.characters(int(spelling.removeprefix("text of ")), "DECODED" if self.decodes else "TERMINATED")
        special: dict[str, Callable[[], Row]] = {
            "bool": lambda: self._scalar(Scalar("_Bool", "bool", 1, 1)),
            "int as bool": lambda: self._scalar(Scalar("int as bool", "bool", 4, 4)),
            "address": self.memory,
            "bare address": lambda: self.memory("NO_BUFFER"),
            "writable buffer": lambda: self.memory("WRITABLE"),
            "text": self.text,
        }
        if spelling in special:
            return special[spelling]()
        names = (tag + spelling for tag in ("", "enum ", "struct "))
        found = next((name for name in names if name in self.api.definitions), None)
        return self.value(Named(found)) if found else None

    def facts_about(self, *names: str) -> TypeFacts:
        return next((self.facts.types[name] for name in names if name in self.facts.types), TypeFacts())

    def _add(self, row: Row) -> Row:
        return self.rows.setdefault(row.id, row)

    def _qualified(self, name: str) -> str:
        return self._shared.get(name, f"{self.api.library}.{name}")

    def _scalar(self, scalar: Scalar) -> Row:
        if scalar.size > 8 and scalar.kind != "float":
            return self.characters(scalar.size)
        kind, accepts, gives = {"float": ("REAL", "float", "float"), "bool": ("BOOLEAN", "int", "bool")}.get(
            scalar.kind, ("INTEGER", "_Int", "int")
        )
        flags = {"SIGNED"} if scalar.kind == "signed" else set()
        return self._add(
            Row(identifier(scalar.name), kind, scalar.name, scalar.size, scalar.alignment, accepts, gives, flags)
        )

    def _pointer(self, row_id: str, kind: str, accepts: str, gives: str, *flags: str, count: int = 0) -> Row:
        size = self.api.pointer_size
        return self._add(Row(row_id, kind, "a pointer", size, size, accepts, gives, {*flags, "OWNS", "LOCAL"}, count))

    def _typed_pointer(self, usage: Usage, element: Row) -> Row:
        flags = ["OPTIONAL"] * usage.optional + ["WRITABLE"] * usage.updated
        flags += ["NEVER_NULL"] * bool(usage.minus) + ["BORROWED"] * (usage.role == "borrowed_list")
        kind = usage.role.removeprefix("borrowed_")
        row_id = "_".join([element.id, kind, *(flag.lower() for flag in flags)])
        accepts = f"Sequence[{element.accepts}]" if kind == "list" else element.accepts.replace(" | None", "")
        row = self._pointer(row_id, kind.upper(), f"{accepts} | None", f"list[{element.gives}]", *flags)
        row.element = element
        return row

    def _array(self, array: Array) -> Row:
        definition, length = self.api.definition(array.of), array.length or 0
        if isinstance(definition, Scalar) and definition.name in ("char", "unsigned char"):
            return self.characters(length)
        element = self.value(array.of)
        accepts, gives = f"Sequence[{element.accepts}]", f"list[{element.gives}]"
        flags = element.flags & {"OWNS", "LOCAL"}
        size, name = element.size * length, f"{element.class_name}[{length}]"
        return self._add(
            Row(
                f"{element.id}_{length}", "ARRAY", name, size, element.alignment, accepts, gives, flags, length, element
            )
        )

    def _handle(self, name: str, ctype: CType, also: str | None) -> Row:
        facts, scalar, size = self.facts_about(name), self.api.definition(ctype), self.api.size_of(ctype)
        flags = (
            {"OPAQUE", "LOCAL"} if scalar is None else {"SIGNED"} if getattr(scalar, "kind", "") == "signed" else set()
        )
        accepts = f"{name} | int | None" + " | _DeviceArray" * facts.device + " | _Stream" * facts.stream
        flags |= {"DEVICE"} if facts.device else {"STREAM"} if facts.stream else set()
        typedef = self.api.definitions.get(name)
        row = Row(name, "HANDLE", self._qualified(name), size, size, accepts, name, flags)
        row.doc = f"{self._qualified(name).rpartition('.')[2]}{_HANDLE_SIGNATURE}{wrapped(getattr(typedef, 'doc', ''))}"
        pointee = self.api.definition(getattr(self.api.resolve(ctype), "to", ctype))
        tag = pointee.name.partition(" ")[2] if isinstance(pointee, Record) else None
        row.c_names = [each for each in dict.fromkeys((name, facts.same_as, tag)) if each]
        if self.facts.style.prefix:
            row = replace(row, accepts="int", gives="int", flags=flags | {"PLAIN"})
        row = self._add(row)
        other, _, rest = (also or "").partition(" ")
        if other not in self.api.definitions:
            return row
        accepted = self.value(Named(other), rest)
        accepts = f"{row.accepts} | {accepted.accepts.replace(' | int | None', '')}"
        return self._add(replace(row, id=f"{name}_or_{accepted.id}", element=accepted, accepts=accepts))

    def _enum(self, enum: Enum) -> Row:
        name = self.names.of(enum)
        if name not in self.rows:
            names = self.names.members(enum)
            row = Row(name, "ENUM", self._qualified(name), enum.size, enum.size, f"{name} | _PlainInt", name)
            row.flags, row.doc = {"SIGNED"} if enum.signed else set(), wrapped(enum.doc)
            row.c_names = [each for each in (name, self.facts_about(name).same_as) if each]
            row.members = [MemberRow(n, m.value, wrapped(m.doc)) for n, m in zip(names, enum.members, strict=True)]
            self._add(row)
        return self.rows[name]

    def _record(self, record: Record) -> Row:
        name = self.names.of(record)
        if name not in self.rows:
            typedefs = (self.api.definitions[n] for n in self.api.typedef_names.get(record.name, ()))
            alignment = max([record.alignment, *(getattr(typedef, "alignment", 0) or 0 for typedef in typedefs)])
            row = self._add(Row(name, "RECORD", self._qualified(name), record.size, alignment, name, name))
            row.doc = f"{name}(**fields)\n--\n\n{wrapped(record.doc)}"
            records.describe(row, record, self)
        return self.rows[name]

    def _callback(self, ctype: CType) -> Row:
        pointer, name = self.api.resolve(ctype), self.names.handle(ctype)
        assert isinstance(pointer, Pointer) and name
        signature = self.api.resolve(pointer.to)
        assert isinstance(signature, Signature)
        if name == "callback":
            name = "_" + identifier(declaration(signature, "callback").replace("*", "p")).strip("_")
        if name in self.rows:
            return self.rows[name]
        size = self.api.pointer_size
        row = self._add(Row(name, "CALLBACK", self._qualified(name), size, size, f"{name} | int | None", name))
        row.flags, row.doc = ({"OPAQUE", "OWNS", "LOCAL"}, f"{name}{_HANDLE_SIGNATURE}The address of a C function.")
        row.c_names = [name]
        returns = signature.result != Named("void")
        if signature.variadic or (returns and self.value(signature.result).kind not in ("INTEGER", "ENUM", "REAL")):
            return row
        parameters = [Parameter(f"a{index}", p.type) for index, p in enumerate(signature.parameters)]
        data = next((p for p in parameters if is_void_pointer(p.type)), None)
        follow = self.facts_about(name).follow
        row.fields = [FieldRow(p.name, self._received(p.type, follow), partner=p is data) for p in parameters]
        row.element = self.value(signature.result) if returns else None
        row.trampoline = Trampoline(
            head=declaration(Signature(signature.result, tuple(parameters)), f"cg_call_{name}"),
            arguments=[p.name for p in parameters],
            token=data.name if data else "NULL",
            result=declaration(signature.result, "result") if returns else None,
        )
        received = ", ".join("Any" if f.partner else f.type.gives for f in row.fields)
        row.accepts += f" | Callable[[{received}], {'int | None' if returns else 'object'}]"
        return row

    def _received(self, ctype: CType, follow: bool) -> Row:
        """For a callback's parameter."""
        if not isinstance(ctype, Pointer) or self.names.handle(ctype):
            return self.value(ctype)
        if follow and is_record(self.api, ctype.to):
            row = self._typed_pointer(Usage("reference"), self.value(ctype.to))
            row.gives = self.value(ctype.to).gives
            return row
        return self.text() if follow and is_char(self.api, ctype.to) else self.memory()

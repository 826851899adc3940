"""What one library's headers declare, with every number as the C compiler gives it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from cudagen.model.types import Array, CType, Named, Parameter, Pointer, Signature

# Plain char has whichever sign the compiler gives it. Of an opaque type, such as va_list's, only the size is known.
ScalarKind = Literal["signed", "unsigned", "float", "bool", "complex", "opaque"]


@dataclass(frozen=True)
class Location:
    file: str  # "cuda.h", "crt/host_defines.h": as an #include would name it
    line: int


@dataclass(frozen=True)
class Scalar:
    """A built-in type that the declarations use."""

    name: str  # one spelling for each: "unsigned int", "long long", "signed char", "_Bool"
    kind: ScalarKind
    size: int
    alignment: int


@dataclass(frozen=True)
class Typedef:
    name: str  # "CUdeviceptr"
    type: CType  # Named("CUdeviceptr_v2")
    location: Location | None  # None for one that is not the library's own: size_t, uint64_t, GLuint
    doc: str = ""
    deprecated: bool = False
    alignment: int | None = None  # where the typedef itself carries an alignment attribute


@dataclass(frozen=True)
class Enumerator:
    name: str  # "CU_FUNC_CACHE_PREFER_SHARED"
    value: int  # 1
    expression: str = ""  # "0x01"; "" where the value is implicit
    doc: str = ""


@dataclass(frozen=True)
class Enum:
    # "enum CUfunc_cache_enum". With no tag: "enum (nvvmResult)" after its first typedef,
    # else after its first member.
    name: str
    members: tuple[Enumerator, ...]
    size: int
    signed: bool
    location: Location
    doc: str = ""
    is_foreign: bool = False  # the library uses it, but another's header declares it


@dataclass(frozen=True)
class Field:
    name: str  # "gridDimX"; "" for an unnamed struct or union, whose members belong to the parent
    type: CType
    offset: int  # in bytes, from the start of the record that lists this field
    bit_offset: int = 0  # of a bit-field's lowest bit within the byte at `offset`
    bit_width: int | None = None  # None unless it is a bit-field; unnamed bit-fields are padding, not fields
    doc: str = ""


@dataclass(frozen=True)
class Record:
    # "struct CUlaunchConfig_st". With no tag: "struct (Padded)" after its first typedef, or
    # "struct (CUlaunchAttributeValue_union.clusterDim)" after the field that holds it, or
    # "union (Tagged.1)" after the position of the unnamed field that holds it.
    name: str
    kind: Literal["struct", "union"]
    fields: tuple[Field, ...] | None  # None if it is never defined, as the target of a handle is not
    size: int  # 0 if never defined
    alignment: int  # 0 if never defined
    location: Location
    doc: str = ""
    is_foreign: bool = False


@dataclass(frozen=True)
class Function:
    name: str  # "cuMemAlloc": the header's public name
    symbol: str | None  # "cuMemAlloc_v2"; None for an inline function
    per_thread_symbol: str | None  # "cuLaunchKernel_ptsz"; None where it is the same as `symbol`
    signature: Signature
    location: Location
    doc: str = ""  # plain text: a one-line summary, a blank line, then paragraphs
    deprecated: bool = False
    calls: tuple[str, ...] = ()  # the library's symbols that an inline function needs
    newer: str | None = None  # the function that has replaced it, if only the library's `older_define` declares it
    only_in_cplusplus: bool = False  # it has C linkage, but a C compiler is not shown its prototype

    @property
    def named_parameters(self) -> tuple[Parameter, ...]:
        """One that the header leaves unnamed is called after its position: `arg0`."""
        parameters = self.signature.parameters
        return tuple(p if p.name else replace(p, name=f"arg{index}") for index, p in enumerate(parameters))


@dataclass(frozen=True)
class Constant:
    """An object-like macro whose expansion is a constant."""

    name: str  # "CU_STREAM_LEGACY"
    value: int | float | str  # 1; a pointer constant is its address
    expression: str  # "((CUstream)0x1)"
    location: Location
    doc: str = ""


@dataclass(frozen=True)
class Variable:
    """One that the library exports, or a constant of the header's that is no number."""

    name: str  # "CUTENSOR_COMPUTE_DESC_32F"
    type: CType
    symbol: str | None  # None if the header has its value
    location: Location
    doc: str = ""


@dataclass(frozen=True)
class Alias:
    """An object-like macro that renames a type or an enumerator."""

    name: str  # "cudaStreamAttrID"
    target: str  # "cudaLaunchAttributeID": a typedef's, record's, enum's or enumerator's name
    location: Location


@dataclass(frozen=True)
class Omission:
    """Something in the headers that has no place in bindings, such as a function-like macro."""

    name: str
    reason: str
    location: Location
    # A header is another library's, which one of its own includes. An initialiser is a macro in braces.
    kind: Literal["", "function", "header", "initialiser"] = ""


Definition = Scalar | Typedef | Enum | Record


@dataclass(frozen=True)
class Api:
    """Each tuple is in the headers' order."""

    library: str  # "driver"
    cuda_version: int  # 13010: the toolkit's CUDA_VERSION; 0 for a library that needs none
    headers: tuple[str, ...]  # ("cuda.h", "cudaProfiler.h"): those that were included, in order
    pointer_size: int
    scalars: tuple[Scalar, ...]
    typedefs: tuple[Typedef, ...]
    enums: tuple[Enum, ...]
    records: tuple[Record, ...]
    functions: tuple[Function, ...]
    constants: tuple[Constant, ...]
    aliases: tuple[Alias, ...] = ()
    omissions: tuple[Omission, ...] = ()
    variables: tuple[Variable, ...] = ()
    library_version: str = ""  # "2.28.9": that of the library's own wheel, if the headers came from one

    @property
    def release(self) -> str:
        """ "13.1" for 13010; empty with no toolkit."""
        return f"{self.cuda_version // 1000}.{self.cuda_version % 1000 // 10}" if self.cuda_version else ""

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """Everything that a `Named` can link to."""
        everything: tuple[Definition, ...] = (*self.scalars, *self.typedefs, *self.enums, *self.records)
        return {definition.name: definition for definition in everything}

    @cached_property
    def functions_by_name(self) -> dict[str, Function]:
        return {function.name: function for function in self.functions}

    @cached_property
    def values(self) -> dict[str, int]:
        """Of every enumerator, and every macro that is an integer."""
        values = {member.name: member.value for enum in self.enums for member in enum.members}
        values |= {constant.name: constant.value for constant in self.constants if isinstance(constant.value, int)}
        return values | {alias.name: values[alias.target] for alias in self.aliases if alias.target in values}

    @cached_property
    def initialisers(self) -> dict[str, CType | None]:
        """What a struct can start from, with its type. A macro has none."""
        macros: dict[str, CType | None] = {each.name: None for each in self.omissions if each.kind == "initialiser"}
        return macros | {each.name: each.type for each in self.variables if each.symbol is None}

    def named(self, name: str) -> Named | None:
        """The type of this name, which may be a tag without its `enum`, `struct` or `union`."""
        spellings = (name, f"enum {name}", f"struct {name}", f"union {name}")
        return next((Named(spelling) for spelling in spellings if spelling in self.definitions), None)

    def resolve(self, ctype: CType) -> CType:
        """Look through typedefs at the top of `ctype`; their qualifiers are not carried along."""
        while isinstance(ctype, Named) and isinstance(typedef := self.definitions.get(ctype.name), Typedef):
            ctype = typedef.type
        return ctype

    def definition(self, ctype: CType) -> Scalar | Enum | Record | None:
        """The scalar, enum or record that `ctype` is; None for void, pointers, arrays and functions."""
        resolved = self.resolve(ctype)
        found = self.definitions.get(resolved.name) if isinstance(resolved, Named) else None
        return None if isinstance(found, Typedef) else found

    def public_name(self, definition: Enum | Record) -> str | None:
        """What users call it: its first typedef with no `_v2`-like suffix, else any typedef, else its tag."""
        names = self.typedef_names.get(definition.name, [])
        if names:
            return next((name for name in names if not is_versioned(name)), names[0])
        tag = definition.name.partition(" ")[2]
        return None if tag.startswith("(") else tag

    def size_of(self, ctype: CType) -> int:
        match self.resolve(ctype):
            case Pointer():
                return self.pointer_size
            case Array(of=element, length=length):
                return self.size_of(element) * (length or 0)
        definition = self.definition(ctype)
        return definition.size if definition else 0

    def members(self, record: Record) -> list[Field]:
        """The fields that C code can name, with those of unnamed members at their offsets in `record`."""
        members = []
        for field in record.fields or ():
            if field.name:
                members.append(field)
            elif isinstance(inner := self.definition(field.type), Record):
                members += [replace(m, offset=field.offset + m.offset) for m in self.members(inner)]
        return members

    def paths_in(self, record: Record) -> dict[str, Field]:
        """Every field, nested ones too ("extent.width"), at its offset in the record."""
        paths = {}
        for member in self.members(record):
            paths[member.name] = member
            if isinstance(inner := self.definition(member.type), Record):
                for path, field in self.paths_in(inner).items():
                    paths[f"{member.name}.{path}"] = replace(field, offset=member.offset + field.offset)
        return paths

    def paths_among(self, parameters: Iterable[Parameter]) -> dict[str, CType]:
        """The type of each parameter, and of each field of one that is a struct or points to one."""
        paths = {}
        for parameter in parameters:
            paths[parameter.name] = parameter.type
            resolved = self.resolve(parameter.type)
            if isinstance(
                record := self.definition(resolved.to if isinstance(resolved, Pointer) else resolved), Record
            ):
                paths |= {f"{parameter.name}.{path}": field.type for path, field in self.paths_in(record).items()}
        return paths

    def names_of(self, definition: Enum | Record) -> list[str]:
        """Its typedefs, and then its tag."""
        return [*self.typedef_names.get(definition.name, ()), definition.name.partition(" ")[2]]

    @cached_property
    def typedef_names(self) -> dict[str, list[str]]:
        """The typedefs of each enum and record, by its name."""
        names: dict[str, list[str]] = {}
        for typedef in self.typedefs:
            if isinstance(target := self.definition(typedef.type), Enum | Record):
                names.setdefault(target.name, []).append(typedef.name)
        return names


def is_versioned(name: str) -> bool:
    """True for "CUdeviceptr_v2"."""
    _, separator, number = name.rpartition("_v")
    return bool(separator) and number.isdigit()

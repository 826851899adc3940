"""The model as Cython declarations, for the .pxd files."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace

from cudagen.model import (
    Api,
    Array,
    CType,
    Enum,
    Function,
    Named,
    Parameter,
    Pointer,
    Record,
    Scalar,
    Signature,
    Typedef,
    declaration,
    named_in,
)
from cudagen.plan.names import identifier

RESERVED = {
    "DEF", "ELIF", "ELSE", "IF", "NULL", "api", "bint", "by", "cdef", "char", "cimport", "complex", "const", "cpdef",
    "cppclass", "ctypedef", "dict", "double", "enum", "exec", "extern", "float", "fused", "gil", "include", "inline",
    "int", "list", "long", "new", "nogil", "noexcept", "object", "packed", "print", "public", "readonly", "short",
    "signed", "sizeof", "str", "struct", "tuple", "type", "typeof", "union", "unsigned", "void", "volatile", "bytes",
    "set",
}  # fmt: skip
# A field hides no other name, so it keeps its own wherever Cython's grammar lets it.
_RESERVED_FOR_FIELDS = {
    "DEF",
    "ELIF",
    "ELSE",
    "IF",
    "cdef",
    "cimport",
    "complex",
    "cpdef",
    "ctypedef",
    "exec",
    "include",
    "print",
}
# Cython knows these by itself, or cannot spell them.
_BUILT_IN = {
    "size_t": "size_t", "ssize_t": "ssize_t", "ptrdiff_t": "ptrdiff_t", "_Bool": "c_bool", "__int128": "c_int128",
    "unsigned __int128": "c_uint128",
}  # fmt: skip


@dataclass(frozen=True)
class Block:
    head: str  # "cdef struct CUlaunchConfig_st"
    lines: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Forwarder:
    """A C function that finds the library's function on first use, and calls it."""

    name: str
    head: str
    arguments: str
    symbol: str
    per_thread_symbol: str | None
    if_missing: str


@dataclass
class Declarations:
    """One .pxd file."""

    module: str
    headers: list[str]
    blocks: list[Block] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    forwarders: list[Forwarder] = field(default_factory=list)


class Speller:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._ordinary = {f.name for f in api.functions} | {m.name for e in api.enums for m in e.members}

    def name(self, c_name: str) -> str:
        definition = self.api.definitions.get(c_name)
        if isinstance(definition, Scalar) or definition is None or c_name in _BUILT_IN:
            return _BUILT_IN.get(c_name, c_name)
        if isinstance(definition, Typedef):
            return identifier(c_name, RESERVED)
        tag = c_name.partition(" ")[2].strip("()")
        namesake = self.api.definitions.get(tag)
        is_taken = tag in self._ordinary or (isinstance(namesake, Typedef) and not self.is_same(namesake))
        return identifier(tag, RESERVED) + "_tag" * is_taken

    def is_same(self, typedef: Typedef) -> bool:
        """True for `typedef struct X X`, which is one name in Cython."""
        return isinstance(typedef.type, Named) and typedef.type.name.partition(" ")[2].strip("()") == typedef.name

    def spell(self, ctype: CType, name: str = "", prefix: str = "") -> str:
        """`prefix` is the module that the types are cimported as."""
        pointer_to_function = isinstance(ctype, Pointer) and isinstance(ctype.to, Signature)
        spelled = declaration(self._renamed(ctype, prefix), name).replace("(void)", "()")
        return spelled + " noexcept nogil" * (pointer_to_function and bool(prefix))

    def _renamed(self, ctype: CType, prefix: str) -> CType:
        match ctype:
            case Named(name=name):
                is_ours = isinstance(self.api.definitions.get(name), Typedef | Enum | Record) or name in _BUILT_IN
                is_ours &= _BUILT_IN.get(name) != name
                return Named(prefix * is_ours + self.name(name), ctype.const)
            case Pointer(to=target):
                return Pointer(self._renamed(target, prefix), ctype.const)
            case Array(of=element, length=length):
                return Array(self._renamed(element, prefix), length or 1)
            case Signature(result=result, parameters=parameters):
                renamed = (
                    Parameter(p.name and identifier(p.name, RESERVED), self._renamed(p.type, prefix))
                    for p in parameters
                )
                return replace(ctype, result=self._renamed(result, prefix), parameters=tuple(renamed))


def declare(
    api: Api,
    functions: Iterable[Function],
    used: Iterable[CType],
    constants: Iterable[str],
    files: list[Declarations],
    status: Enum | None,
) -> None:
    """Fill the files: the last takes what its headers declare, and the first all the rest."""
    speller, functions, constants = Speller(api), list(functions), set(constants)
    needed = _closure(api, [*used, *(function.signature for function in functions)])

    def file_of(item: Typedef | Enum | Record | Function) -> Declarations:
        return files[-1] if item.location and item.location.file in files[-1].headers else files[0]

    for scalar in api.scalars:
        if _BUILT_IN.get(scalar.name):
            like = "bint" if scalar.kind == "bool" else "long long"
            files[0].blocks.append(Block(f'ctypedef {like} {_BUILT_IN[scalar.name]} "{scalar.name}"'))
    for enum in api.enums:
        if enum.name in needed or constants.intersection(member.name for member in enum.members):
            file_of(enum).blocks.append(Block(_head(speller, enum), [_named(m.name) for m in enum.members]))
    records = [record for record in api.records if record.name in needed]
    for record in records:
        file_of(record).blocks.append(Block(_head(speller, record)))
    for typedef in api.typedefs:
        if typedef.name in needed and typedef.name not in _BUILT_IN and not speller.is_same(typedef):
            file_of(typedef).blocks.append(Block(f"ctypedef {speller.spell(typedef.type, _named(typedef.name))}"))
    for record in _innermost_first(api, records, set()):
        members = [speller.spell(m.type, _named(m.name, _RESERVED_FOR_FIELDS)) for m in api.members(record)]
        file_of(record).blocks.append(Block(_head(speller, record), members or ["pass"]))
    for constant in api.constants:
        if constant.name in constants:
            value, blocks = (
                constant.value,
                (files[-1] if constant.location.file in files[-1].headers else files[0]).blocks,
            )
            kind = (
                "char *"
                if isinstance(value, str)
                else "double "
                if isinstance(value, float)
                else "long long "
                if value < 1 << 63
                else "unsigned long long "
            )
            is_small = isinstance(value, int) and abs(value) < 1 << 31
            blocks.append(
                Block(f"enum: {_named(constant.name)}" if is_small else f"const {kind}{_named(constant.name)}")
            )
    for alias in api.aliases:
        if alias.target in needed:
            files[0].blocks.append(Block(f"ctypedef {speller.name(alias.target)} {_named(alias.name)}"))
        elif alias.name in constants:
            files[0].blocks.append(Block(f"enum: {_named(alias.name)}"))
    for function in functions:
        _declare_function(speller, function, file_of(function), status)


def _declare_function(speller: Speller, function: Function, file: Declarations, status: Enum | None) -> None:
    signature, name = function.signature, identifier(function.name, RESERVED)
    if function.symbol is None:
        file.functions.append(speller.spell(signature, _named(function.name)))
        return
    parameters = tuple(Parameter(f"a{index}", p.type) for index, p in enumerate(signature.parameters))
    if status and speller.api.definition(signature.result) is status:
        # Any failure will do as the sign that an exception may be set.
        if_missing = status.members[-1].name
        exception = f"except? {identifier(if_missing, RESERVED)}"
    else:
        if_missing = "" if signature.result == Named("void") else f"({declaration(signature.result)}){{0}}"
        exception = "except *"
    forwarder = f"cg_{function.name}"
    head = declaration(Signature(signature.result, parameters), forwarder)
    arguments = ", ".join(p.name for p in parameters)
    file.forwarders.append(
        Forwarder(function.name, head, arguments, function.symbol, function.per_thread_symbol, if_missing)
    )
    # The clause follows the function's own parameters, also where it returns a pointer to another function.
    call = speller.spell(replace(signature, result=Named("")), f'{name} "{forwarder}"').lstrip()
    file.functions.append(speller.spell(signature.result, f"{call} {exception}"))


def _named(c_name: str, reserved: Container[str] = RESERVED) -> str:
    name = identifier(c_name, reserved)
    return name if name == c_name else f'{name} "{c_name}"'


def _head(speller: Speller, definition: Enum | Record) -> str:
    kind, _, tag = definition.name.partition(" ")
    name, c_name = speller.name(definition.name), tag.strip("()")
    is_typedef = tag.startswith("(") and c_name in speller.api.typedef_names.get(definition.name, ())
    spelled = name if name == c_name or (tag.startswith("(") and not is_typedef) else f'{name} "{c_name}"'
    return f"{'ctypedef' if is_typedef else 'cdef'} {kind} {spelled}"


def _closure(api: Api, types: list[CType]) -> set[str]:
    needed: set[str] = set()
    while types:
        for link in named_in(types.pop()):
            definition = api.definitions.get(link.name)
            if link.name not in needed:
                needed.add(link.name)
                if isinstance(definition, Typedef):
                    types.append(definition.type)
                elif isinstance(definition, Record):
                    types += [member.type for member in api.members(definition)]
                types += [
                    Named(name) for name in api.typedef_names.get(link.name, ()) if not isinstance(definition, Scalar)
                ]
    return needed


def _innermost_first(api: Api, records: Iterable[Record], seen: set[str]) -> Iterator[Record]:
    for record in records:
        if record.fields is not None and record.name not in seen:
            seen.add(record.name)
            inner = (api.definition(_element(api, member.type)) for member in api.members(record))
            yield from _innermost_first(api, [r for r in inner if isinstance(r, Record)], seen)
            yield record


def _element(api: Api, ctype: CType) -> CType:
    resolved = api.resolve(ctype)
    return _element(api, resolved.of) if isinstance(resolved, Array) else resolved

"""Every declaration of the library's headers, before the compiler has supplied any number.

In a draft's types, an array's length is an index into `Drafts.bounds`.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from cudagen.model import VOID, Array, CType, Named, Omission, Pointer, Signature
from cudagen.parse.limits import MAX_FIELDS, MAX_TYPE_DEPTH
from cudagen.parse.normalise import (
    ARITHMETIC,
    OPAQUE,
    QUALIFIERS,
    Declaration,
    Declarator,
    Shape,
    arithmetic_name,
    statements,
    take_apart,
    too_deep,
    without_annotations,
)
from cudagen.parse.read import read
from cudagen.parse.tokens import Group, Item, Token, first, flattened, last, spelled, split


@dataclass(frozen=True)
class Declared:
    """A typedef, function, variable or field."""

    name: str  # "" for an unnamed member
    type: CType
    place: Token
    declaration: Declaration
    declarator: Declarator
    probe_name: str = ""  # what the probe calls a field


@dataclass(frozen=True)
class Member:
    name: Token
    expression: str
    last: Token


@dataclass
class Tagged:
    """A struct, union or enum."""

    name: str
    probe_name: str  # a tag that the probe can use, where the header has none
    declaration: Declaration
    is_defined: bool = False
    fields: list[Declared] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)


class _UnsupportedError(Exception):
    """Its message says what a declaration uses that cannot be modelled."""


class Drafts:
    def __init__(self, items: Sequence[Item]) -> None:
        self.scalars: dict[str, None] = {}
        self.typedefs: dict[str, Declared] = {}
        self.tagged: dict[str, Tagged] = {}
        self.functions: dict[str, list[Declared]] = {}  # C lets one be declared again
        self.variables: dict[str, Declared] = {}
        self.bounds: list[list[Item]] = []
        # (start, end, text): what gives every record and member a name in the text that the probe compiles
        self.edits: list[tuple[int, int, str]] = []
        self.typedef_names: set[str] = set()
        self._foreign: dict[str, Declaration] = {}  # modelled only if the library uses them
        self.foreign_values: dict[str, Declaration] = {}  # other headers' functions and variables
        self.omissions: list[Omission] = []
        self._left_out: set[str] = set()  # typedefs, and the structs of which only the name is modelled
        self._depths: dict[str, int] = {}
        self._field_counts: dict[str, int] = {}  # with the nested ones
        self._open_records = 0
        self._tags_with_body = {tag.text for tag, after in pairwise(flattened(items)) if after.text == "{"}
        for statement in statements(items):
            declaration = take_apart(statement)
            names = [name.text for name in declaration.names]
            typedefs = names if "typedef" in declaration.storage else []
            if declaration.last.header.is_own:
                self._add_or_omit(declaration)
            elif typedefs:
                self._foreign.update(dict.fromkeys(typedefs, declaration))
            else:
                self.foreign_values.update(dict.fromkeys(names, declaration))
            if declaration.body and len(declaration.words) == 2 and not declaration.last.header.is_own:
                self._foreign[" ".join(declaration.words)] = declaration
            self.typedef_names.update(typedefs)

    def resolve(self, ctype: CType) -> CType:
        while isinstance(ctype, Named) and ctype.name in self.typedefs:
            ctype = self.typedefs[ctype.name].type
        return ctype

    def _add_or_omit(self, declaration: Declaration) -> None:
        try:
            self._add(declaration)
        except _UnsupportedError as cause:
            self._left_out.update(name.text for name in declaration.names if name.text not in self.typedefs)
            functions = [each.name.text for each in declaration.declarators if each.name and each.is_function]
            for name in [name.text for name in declaration.names] or [" ".join(declaration.words)]:
                is_function = name in functions and "typedef" not in declaration.storage
                self._omit(name, f"it uses {cause}", declaration.first, is_function=is_function)

    def _omit(self, name: str, reason: str, place: Token, *, is_function: bool = False) -> None:
        if place.header.is_own:
            self.omissions.append(Omission(name, reason, place.location, "function" if is_function else ""))

    def _add(self, declaration: Declaration) -> None:
        is_typedef = "typedef" in declaration.storage
        name = declaration.declarators[0].name if declaration.declarators else None
        is_loose_enum = declaration.words == ["enum"] and not is_typedef
        for declared in self._declared(declaration, name.text if name and not is_loose_enum else ""):
            if is_typedef:
                self.typedefs.setdefault(declared.name, declared)
                self._depths[declared.name] = self._depth(declared.type, declared.place)
            elif not declaration.last.header.is_own:
                continue
            elif isinstance(self.resolve(declared.type), Signature):
                self.functions.setdefault(declared.name, []).append(declared)
            else:
                self.variables.setdefault(declared.name, declared)
        if body := declaration.function_body:
            self.edits.append((body.opener.start + 1, body.closer.start, ""))

    def _declared(self, declaration: Declaration, name_if_untagged: str) -> Iterator[Declared]:
        base = self._type_of(declaration, name_if_untagged)
        for declarator in declaration.declarators:
            if name := declarator.name:  # else it is a bit-field that only pads
                shape = Shape(declaration, base, declarator, self._type_of_parameter, self.typedef_names)
                yield Declared(name.text, read(shape, self._bound), name, declaration, declarator, name.text)

    def _bound(self, expression: list[Item], parameters: Container[str], *, decays: bool) -> int | None:
        if decays:  # `int a[static const 4]`
            items = without_annotations(expression, Declarator())
            expression = [item for item in items if item.text != "static" and item.text not in QUALIFIERS]
        if not expression:
            return None
        if self._is_variable(expression, parameters):
            if decays:
                return None
            raise _UnsupportedError("an array of variable length")
        self.bounds.append(expression)
        return len(self.bounds) - 1

    def _is_variable(self, bound: list[Item], parameters: Container[str]) -> bool:
        words = [token.text for token in flattened(bound)]
        if words == ["*"] or any(word in parameters for word in words):
            return True
        values = (self.variables, self.functions, self.foreign_values)
        return "sizeof" not in words and any(word in known for word in words for known in values)

    def _type_of_parameter(self, declaration: Declaration) -> str:
        if declaration.body:
            raise _UnsupportedError("a type that is defined among its parameters")
        return self._type_of(declaration)

    def _type_of(self, declaration: Declaration, name_if_untagged: str = "") -> str:
        words = declaration.words
        if declaration.unsupported:
            raise _UnsupportedError(declaration.unsupported)
        if declaration.is_tagged:
            return self._tagged(declaration, name_if_untagged).name
        if words and (ARITHMETIC | OPAQUE).issuperset(words):
            name = arithmetic_name(words)
            if name != VOID:
                self.scalars[name] = None
            return name
        if len(words) != 1 or not self._is_modelled(words[0]):
            raise _UnsupportedError(" ".join(words) or "no type")
        return words[0]

    def _is_modelled(self, name: str) -> bool:
        if name not in self.typedefs and name not in self.tagged and name in self._foreign:
            self._add_or_omit(self._foreign.pop(name))
        return name in self.typedefs or name in self.tagged

    def _tagged(self, declaration: Declaration, name_if_untagged: str) -> Tagged:
        kind, body = declaration.words[0], declaration.body
        name = probe_name = " ".join(declaration.words)
        if body and name == kind:
            name = f"{kind} ({name_if_untagged or (body.items[0].text if kind == 'enum' else len(self.tagged))})"
            probe_name = f"{kind} cudagen_tag_{len(self.tagged)}"
            self.edits.append((body.opener.start, body.opener.start, probe_name.removeprefix(kind)))
        if not body:
            if not self._is_modelled(name) and kind == "enum" and declaration.words[-1] not in self._tags_with_body:
                raise _UnsupportedError(f"{name}, which is never defined")
            return self.tagged.setdefault(name, Tagged(name, probe_name, declaration))
        if name in self.tagged and (self.tagged[name].is_defined or name in self._left_out):
            return self.tagged[name]
        tagged = self.tagged[name] = Tagged(name, probe_name, declaration, is_defined=True)
        if kind == "enum":
            tagged.members = [_member(run) for run in split(body.items, ",")]
            return tagged
        self._open_records += 1
        try:
            self._read_fields(tagged, body)
        except _UnsupportedError as cause:
            tagged.is_defined, tagged.fields = False, []
            self._left_out.add(name)
            self._omit(name, f"it has no fields here, since one of them uses {cause}", declaration.first)
        self._open_records -= 1
        return tagged

    def _read_fields(self, record: Tagged, body: Group) -> None:
        if self._open_records > MAX_TYPE_DEPTH:
            raise too_deep(body.opener)
        owner = record.name.partition(" ")[2].strip("()")
        for statement in statements(body.items):
            member, position = take_apart(statement), len(record.fields)
            if not member.declarators and member.words in (["struct"], ["union"]):
                ctype, probe_name = Named(self._type_of(member, f"{owner}.{position}")), f"cudagen_{position}"
                end = member.last.start + len(member.last.text)
                self.edits.append((end, end, f" {probe_name}"))
                record.fields.append(Declared("", ctype, member.first, member, Declarator(), probe_name))
            else:
                name = member.declarators[0].name if member.declarators else None
                record.fields += self._declared(member, f"{owner}.{name.text}" if name else "")
        for declared in record.fields:
            self._check_is_whole(declared.type)
        self._depths[record.name] = 1 + max((self._depth(f.type, f.place) for f in record.fields), default=0)
        inner = (self.resolve(each.type) for each in record.fields)
        count = len(record.fields) + sum(self._field_counts.get(t.name, 0) for t in inner if isinstance(t, Named))
        if count > MAX_FIELDS:
            raise body.opener.error(
                f"with those within it, this has more than {MAX_FIELDS:,} fields, which is the limit."
            )
        self._field_counts[record.name] = count

    def _check_is_whole(self, ctype: CType) -> None:
        match self.resolve(ctype):
            case Array(of=element):
                self._check_is_whole(element)
            case Named(name=name) if name in self._left_out:
                raise _UnsupportedError(name)

    def _depth(self, ctype: CType, place: Token) -> int:
        """Later stages recurse over types, so their depth is limited here, where the line is known."""
        match ctype:
            case Named(name=name):
                target = self.resolve(ctype)
                depth = self._depths.get(target.name if isinstance(target, Named) else name, 0)
            case Pointer(to=inner) | Array(of=inner):
                is_link = isinstance(ctype, Pointer) and isinstance(self.resolve(inner), Named)
                depth = 1 + (0 if is_link else self._depth(inner, place))
            case Signature(result=result, parameters=parameters):
                depth = 1 + max(self._depth(t, place) for t in (result, *(p.type for p in parameters)))
        if depth > MAX_TYPE_DEPTH:
            raise too_deep(place)
        return depth


def _member(run: Sequence[Item]) -> Member:
    equals = next((index for index, item in enumerate(run) if item.text == "="), len(run))
    return Member(first(run[0]), spelled(run[equals + 1 :]), last(run[-1]))

"""What things are called in Python. No two of a module's get one name."""

import keyword
import re
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from cudagen.model import Api, CType, Enum, Named, Pointer, Record, Scalar, Typedef, is_versioned
from cudagen.plan.shapes import is_integer, is_void
from cudagen.spec import Library
from cudagen.spec.tables import MacroEnum

# What every module has besides the library's names.
BUILT_IN = ("LoadError", "is_available", "sizeof")
_ENUM_ATTRIBUTES = ("name", "value", "mro")
_C_LIBRARY_INTEGER = re.compile(r"(u?int\w+|s?size|ptrdiff|wchar|time|off|pid)_t")
# A capital after a digit begins a word only if small letters follow it: ExecC2C, Memcpy2DAsync, Im2Col.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])")


def identifier(name: str, reserved: Container[str] = ()) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    while keyword.iskeyword(name) or name in reserved:
        name += "_"
    return name


def distinct(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """As identifiers, with underscores after any that is taken."""
    taken, made = set(reserved), []
    for name in names:
        made.append(identifier(name, taken))
        taken.add(made[-1])
    return made


def snake_case(name: str, whole_words: Sequence[str] = ()) -> str:
    for word in whole_words:
        name = name.replace(word, word.capitalize())
    return _WORD_START.sub("_", name).lower()


class Names:
    def __init__(self, api: Api, library: Library) -> None:
        self.api, self.library, self.style = api, library, library.style
        self.renamed: dict[str, str] = {}  # by C name, each whose usual Python name was taken
        self._by_c_name: dict[str, str] = {}
        self._taken = {*BUILT_IN, library.error_name, *self.style.aliases, *self.style.checkers}
        self._taken |= set(self.style.dtype_getters)
        self._taken |= {name for name in library.enums if name not in api.definitions}
        for function in api.functions:
            has_version = self.style.symbol_names and (function.symbol or "").startswith(function.name)
            self._claim(function.name, self._cased(self._short(str(function.symbol) if has_version else function.name)))
        for name in [each.name for each in api.typedefs] + [
            each.name for each in api.aliases if each.name not in api.values
        ]:
            self._claim(name, self._short(name).removesuffix(self.style.suffix))
        for name in (*self.constants, *(each.name for each in api.variables)):
            self._claim(name, name)
        definitions: tuple[Enum | Record, ...] = (*api.enums, *api.records)
        for definition in definitions:
            self._claim_tag(definition)

    def __getitem__(self, c_name: str) -> str:
        """Of a function, a typedef, a constant, or a tag such as "struct stat"."""
        return self._by_c_name[c_name]

    def __contains__(self, c_name: str) -> bool:
        return c_name in self._by_c_name

    @cached_property
    def constants(self) -> dict[str, int | float | str]:
        """By C name: the macros, the members of enums that have no name, and the macros that rename a member."""
        api = self.api
        constants = {constant.name: constant.value for constant in api.constants}
        for enum in api.enums:
            if not api.public_name(enum):
                constants |= {member.name: member.value for member in enum.members}
        return constants | {alias.name: api.values[alias.name] for alias in api.aliases if alias.name in api.values}

    def parameter(self, name: str) -> str:
        return identifier(self._cased(name))

    def field(self, name: str) -> str:
        return self.style.fields.get(name) or self._cased(name)

    def dtype(self, class_name: str) -> str:
        return f"{snake_case(class_name, self.style.words)}_dtype"

    def error_for(self, status: str) -> str:
        """NotFoundError for the member ERROR_NOT_FOUND."""
        return identifier(status.removeprefix("ERROR_").title().replace("_", "") + "Error", self._taken)

    def macro_members(self, facts: MacroEnum, macros: Sequence[str]) -> list[str]:
        """Where the library's prefix is dropped, so is the start of the first glob."""
        prefix = facts.prefix
        if prefix is None:
            prefix = re.split(r"[*?[]", facts.macros[0])[0] if self.style.prefixes else ""
        own = {macro: name for name, macro in facts.members.items()}
        short = (macro.removeprefix(prefix) if macro.removeprefix(prefix)[:1].isalpha() else macro for macro in macros)
        cased = (name if name.isupper() or not self.style.snake_case else snake_case(name).upper() for name in short)
        return distinct((own.get(macro, name) for macro, name in zip(macros, cased, strict=True)), _ENUM_ATTRIBUTES)

    def members(self, enum: Enum) -> list[str]:
        """Where the library's prefix is dropped, so is each word that all of them begin with."""
        c_names, facts = [each.name for each in enum.members], self.library.facts_about(*self.api.names_of(enum))
        if (prefix := facts.prefix) is not None:
            own = {c_name: name for name, c_name in facts.members.items() if not c_name.startswith(prefix)}
            short = (name.removeprefix(prefix) if name.removeprefix(prefix)[:1].isalpha() else name for name in c_names)
            return distinct((own.get(name, name) for name in short), _ENUM_ATTRIBUTES)
        words = [name.split("_") for name in c_names]
        if self.style.prefixes and words:
            while all(len(each) > 1 and each[0] == words[0][0] and each[1][:1].isalpha() for each in words):
                words = [each[1:] for each in words]
        return distinct(map("_".join, words), _ENUM_ATTRIBUTES)

    def of(self, definition: Enum | Record) -> str:
        """One that C leaves unnamed is called after the field that holds it."""
        if definition.name in self.api.typedef_names:
            return self[str(self.api.public_name(definition))]
        if definition.name not in self._by_c_name:
            self._claim(definition.name, self._after_its_field(definition))
        return self[definition.name]

    def handle(self, ctype: CType) -> str | None:
        """The C name of the handle that it is: a pointer to an opaque struct, or a typedef that is said to be one."""
        resolved = self.api.resolve(ctype)
        if isinstance(resolved, Pointer):
            target = self.api.definition(resolved.to)
            if isinstance(target, Record) and target.fields is None:
                return self._handles_by_target.get(target.name, target.name)
        if not isinstance(ctype, Named) or isinstance(self.api.definitions.get(ctype.name), Scalar | Enum | Record):
            return None
        name = self._unversioned(ctype.name)
        if name in self.library.enums:
            return None
        if self.library.facts_about(name).handle:
            return name
        is_void_pointer = isinstance(resolved, Pointer) and is_void(self.api, resolved.to)
        is_own_integer = is_integer(self.api, ctype) and not _C_LIBRARY_INTEGER.fullmatch(name)
        return name if self.style.typedef_handles and (is_void_pointer or is_own_integer) else None

    def function_pointer(self, ctype: CType) -> str | None:
        """The C name of its typedef, if it has one."""
        named = ctype.to if isinstance(ctype, Pointer) else ctype
        return self._unversioned(named.name) if isinstance(named, Named) else None

    def _claim(self, c_name: str, usual: str) -> None:
        name = identifier(self.style.renames.get(c_name, usual))
        if name in self._taken:
            name = self.renamed[c_name] = identifier(c_name, self._taken)
        self._by_c_name[c_name] = name
        self._taken.add(name)

    def _claim_tag(self, definition: Enum | Record) -> None:
        """C keeps tags apart from other names, so `struct stat` may stand beside the function `stat`."""
        tag = definition.name.partition(" ")[2]
        typedefs = self.api.typedef_names.get(definition.name, [])
        if same := next((name for name in typedefs if self[name] == identifier(self._short(tag))), None):
            self._by_c_name[definition.name] = self[same]
        elif not tag.startswith("("):
            self._claim(definition.name, self._short(tag))

    def _after_its_field(self, definition: Enum | Record) -> str:
        owner, _, path = definition.name.partition(" ")[2].strip("()").partition(".")
        spellings = (f"struct {owner}", f"union {owner}", f"struct ({owner})", f"union ({owner})")
        for record in map(self.api.definitions.get, spellings if path else ()):
            if isinstance(record, Record):
                owner = self.of(record)
                break
        fields = [part for part in path.split(".") if part and not part.isdigit()]
        return identifier("_".join([owner, *(fields or ["unnamed"])]), self._taken)

    def _short(self, name: str) -> str:
        rest = next((name.removeprefix(prefix) for prefix in self.style.prefixes if name.startswith(prefix)), name)
        return rest if rest[:1].isalpha() else name

    def _cased(self, name: str) -> str:
        return snake_case(name, self.style.words) if self.style.snake_case else name

    def _unversioned(self, name: str) -> str:
        plain = self.api.definitions.get(name.rpartition("_v")[0]) if is_versioned(name) else None
        return plain.name if isinstance(plain, Typedef) and plain.type == Named(name) else name

    @cached_property
    def _handles_by_target(self) -> dict[str, str]:
        """A typedef of the pointer names a handle best, and else one of the struct."""
        names: dict[str, str] = {}
        for typedef in self.api.typedefs:
            if isinstance(typedef.type, Pointer) and isinstance(target := self.api.definition(typedef.type.to), Record):
                names.setdefault(target.name, self._unversioned(typedef.name))
        return {target: typedefs[0] for target, typedefs in self.api.typedef_names.items()} | names

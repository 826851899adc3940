"""The pieces of text that one module's templates are made of."""

import re
from collections.abc import Iterator
from functools import cached_property

from cudagen.emit import docs
from cudagen.emit.capsules import Capsule, capsules_of
from cudagen.emit.declarations import Interface, symbols_of
from cudagen.emit.questions import answerers
from cudagen.emit.quoting import c_string
from cudagen.emit.regions import asking_functions, helper_functions
from cudagen.emit.spelling import Speller
from cudagen.emit.tables import Tables
from cudagen.emit.wrappers import Body
from cudagen.plan import types
from cudagen.plan.elements import Unmapped, unmapped
from cudagen.plan.module import Module
from cudagen.plan.structs import PlannedField
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import with_major
from cudagen.spec.matching import Unmatched, unmatched
from cudagen.targets import is_windows
from cudagen.toolkit import Located, install_command

_OF_ERRORS = {"status", "detail", "function", "description", "log", "outputs", *dir(OSError)}


class ModuleText:
    def __init__(self, module: Module, located: Located) -> None:
        self.module, self.located, self.source = module, located, module.library.source
        self._speller = Speller(module.api)
        self.tables, self.interface = Tables(module), Interface(module, self._speller)
        self.answerers, self.helpers = list(answerers(module)), list(helper_functions(module))
        self.asking_helpers = list(asking_functions(module))
        self.soname = module.library.soname_for(located.major)
        self.banner = with_major(self.source.banner, located.major)
        self.companions = tuple(with_major(glob, located.major) for glob in self.source.companions)

    @property
    def title(self) -> str:
        api = self.module.api
        release = f"version {api.library_version}" if api.library_version else api.release and f"CUDA {api.release}"
        return f"{self.source.title}, from the headers of {release}." if release else f"{self.source.title}."

    @property
    def remedy(self) -> str:
        """For a shared library that is missing."""
        if self.source.remedy:
            return self.source.remedy
        if self.source.wheel:
            return f"Install its wheel: pip install '{self.located.requirement}'."
        if self.source.binary_components and self.source.headers_only:
            command = install_command([self.located])
            return f"Install the toolkit of CUDA {self.located.major}, or NVIDIA's wheel: {command}."
        if self.source.binary_components:
            wheel = f"cuda-toolkit[{','.join(self.source.binary_components)}]=={self.module.api.release}.*"
            return f"Install the toolkit of CUDA {self.located.major}, or NVIDIA's wheel: pip install '{wheel}'."
        return f"Install it, or add its folder to {'PATH' if is_windows(self.located.target) else 'LD_LIBRARY_PATH'}."

    @cached_property
    def docstrings(self) -> dict[str, str]:
        """By the wrapper's name."""
        return {wrapper.name: docs.function_doc(wrapper, self.module) for wrapper in self.module.wrappers}

    @cached_property
    def capsules(self) -> list[Capsule]:
        return list(capsules_of(self.module))

    @property
    def every_symbol(self) -> list[str]:
        """All that the module may ask its library for."""
        functions = self.module.api.functions
        listed = [symbols_of(each, self.module.library, self.module.api) for each in functions]
        listed += [each.per_thread_symbol for each in functions]
        listed += [symbols for each in self.capsules for symbols in (each.symbols, each.per_thread_symbol)]
        return sorted({symbol for each in listed if each for symbol in each.split()}.union(self.module.library.symbols))

    @property
    def other_names(self) -> dict[str, str]:
        """Each export's usual name: {"CUdeviceptr_v2": "CUdeviceptr", "cudaStream_t": "driver.CUstream"}."""
        own = f"{self.module.name}."
        return {name: cls.home.removeprefix(own) for name, cls in self.module.exports.items() if cls.home != own + name}

    @property
    def lenders(self) -> list[str]:
        """The modules whose classes it uses."""
        return sorted({home.partition(".")[0] for home in self.module.borrowed})

    @property
    def defining_lenders(self) -> list[str]:
        """Those that must be imported with it. A handle's class is the same whichever module makes it."""
        classes = (cls for cls in self.module.exports.values() if not isinstance(cls, types.Handle))
        return sorted({cls.home.partition(".")[0] for cls in classes} - {self.module.name})

    @cached_property
    def stream_type(self) -> types.Handle | None:
        return next((each for each in self.module.collected if isinstance(each, types.Handle) and each.is_stream), None)

    @property
    def unmatched(self) -> list[Unmatched]:
        return list(unmatched(self.module.library, [self.module.api]))

    @property
    def unmapped(self) -> list[Unmapped]:
        return list(unmapped(self.module.library, self.module.api))

    @property
    def tags(self) -> list[str]:
        return [record.name for record in self.module.api.records if "(" not in record.name]

    @cached_property
    def confined_macros(self) -> list[str]:
        """Those that must end with the headers. A plain word, such as `size`, would rewrite our C or Cython's."""
        api, library = self.module.api, self.module.library
        names = [each.name for each in api.constants] + [each.name for each in api.aliases]
        names += [each.name for each in api.omissions] + [each.partition("=")[0] for each in self.source.defines]
        code = [question.code for alternatives in library.questions.values() for question in alternatives]
        used_by_toml = re.findall(r"\w+", " ".join(code + [helper.code or "" for helper in library.helpers.values()]))
        plain = {name for name in names if re.fullmatch("[a-z][a-z0-9]*", name)}
        return ["NDEBUG", *sorted(plain.difference(used_by_toml))]

    @property
    def struct_sizes(self) -> Iterator[tuple[str, int]]:
        """Each struct that C can name, and its size in the model."""
        api = self.module.api
        for record in (each.record for each in self.module.collected if isinstance(each, types.Struct)):
            if name := api.public_name(record):
                yield name if record.name in api.typedef_names else record.name, record.size

    @property
    def export_rows(self) -> Iterator[tuple[str, str]]:
        """Each name that is made on first use, and the rest of its cg_Export."""
        module, in_c = self.module, self.tables.in_c
        rows = {name: in_c(cls) for name, cls in module.exports.items()}
        rows |= {name: f"{in_c(struct)}, CG_DTYPE" for name, struct in module.dtypes.items()}
        rows |= {name: f"NULL, CG_ERROR, {status}" for name, status in module.errors.items()}
        for name, (variable, kind) in module.variables.items():
            place = f".symbol = {c_string(variable.symbol)}" if variable.symbol else f".value = &{variable.name}"
            rows[name] = f"{in_c(kind)}, CG_VARIABLE, {place}"
        yield from rows.items()
        yield from ((alias, rows[target]) for alias, target in module.aliases.items() if target in rows)

    @property
    def constants(self) -> dict[str, int | float | str]:
        """By their names in Python."""
        named = self.module.named_constants
        return named | {alias: named[target] for alias, target in self.module.aliases.items() if target in named}

    @property
    def status_fields(self) -> list[PlannedField]:
        """Those of a status that is a struct, which its exception has too."""
        struct = self.module.status.struct if self.module.status else None
        return [each for each in self.module.layouts[struct].fields if each.name not in _OF_ERRORS] if struct else []

    def body(self, wrapper: Wrapper) -> list[str]:
        return Body(self.module, self.tables, self._speller, wrapper).lines()

    def symbols(self, wrapper: Wrapper) -> str | None:
        return symbols_of(wrapper.function, self.module.library, self.module.api)

    def keywords(self, wrapper: Wrapper) -> str:
        """As cg_Function has them: "dev len|length"."""
        return " ".join("|".join(filter(None, (each.name, each.other_keyword))) for each in wrapper.arguments)

    def members(self, cls: types.Type) -> tuple[types.Member, ...]:
        return cls.members if isinstance(cls, types.Enumeration) else ()

    def fields(self, cls: types.Class) -> tuple[PlannedField, ...] | None:
        return self.module.layouts[cls].fields if isinstance(cls, types.Struct) else None

    def within(self, cls: types.Class, annotation: str) -> str:
        """Within a class that has a field named `bytes`, that is what the name means."""
        names = {field.name for field in self.fields(cls) or ()}
        built_in = r"\b(bytes|str|list|bool|object|complex)\b"
        return re.sub(built_in, lambda word: f"builtins.{word[0]}" if word[0] in names else word[0], annotation)

"""A library as Python code sees it, in one toolkit."""

from functools import cached_property

from cudagen.model import Api
from cudagen.plan import types
from cudagen.plan.module import Module, plan_module
from cudagen.plan.structs import PlannedField
from cudagen.plan.typer import Typer
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import Library


class Surface:
    def __init__(self, library: Library, api: Api, *, raises: bool = False) -> None:
        self.library, self.api, self._raises = library, api, raises

    @cached_property
    def module(self) -> Module:
        return plan_module(Typer(self.api, self.library, raises=self._raises), (), ())

    @cached_property
    def names(self) -> set[str]:
        return {*self.module.public_names, *self.module.named_constants}

    @cached_property
    def wrappers(self) -> dict[str, Wrapper]:
        return {wrapper.name: wrapper for wrapper in self.module.wrappers}

    @cached_property
    def classes(self) -> dict[str, types.Class]:
        exports = self.module.exports
        return exports | {alias: exports[name] for alias, name in self.module.aliases.items() if name in exports}

    @cached_property
    def enums(self) -> dict[str, types.Enumeration]:
        return {name: cls for name, cls in self.classes.items() if isinstance(cls, types.Enumeration)}

    @cached_property
    def homes(self) -> dict[str, str]:
        """The enum of each member."""
        return {member.name: cls.name for cls in self.enums.values() for member in cls.members}

    @cached_property
    def c_names(self) -> set[str]:
        """What Cython code can cimport."""
        api = self.api
        names = {*api.functions_by_name, *api.values, *(each.name for each in api.constants)}
        names |= {each.name for each in api.aliases}
        return names | {name.rpartition(" ")[2] for name in api.definitions}

    def fields(self, struct: types.Struct) -> dict[str, PlannedField]:
        return {field.name: field for field in self.module.layouts[struct].fields}

    def python_name(self, c_name: str) -> str | None:
        """Of a function, a constant or a type; None if the module lacks it."""
        spellings = (c_name, f"enum {c_name}", f"struct {c_name}", f"union {c_name}")
        name = next((self.module.names[each] for each in spellings if each in self.module.names), None)
        return name if name in self.names else None

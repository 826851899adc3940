"""The names whose presence, parameters or results differ between the compared releases of one library."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from cudagen.analysis.check.uses import Rule
from cudagen.analysis.surface import Surface
from cudagen.emit.docs import signatures
from cudagen.plan import types

# How the names of these libraries begin. Such a name is theirs, whatever it is looked up on.
UNMISTAKABLE = {"driver": r"cu[A-Z]|CU[a-z_]|CUDA_", "runtime": r"cuda[A-Z]", "nvrtc": r"nvrtc[A-Z]|NVRTC_"}
_HAS_SEVERAL_WORDS = re.compile(r"_|[a-z][A-Z]|^CU[a-z]")


@dataclass(frozen=True)
class Change:
    rule: Rule
    owner: str  # a module, an enum or a struct
    name: str
    forms: Mapping[str, str]  # by release: a function's signature, any other's name, or "" where it is missing
    surfaces: Mapping[str, Surface]
    title: str  # what they are releases of

    def may_be_meant(self, words: Collection[str]) -> bool:
        """In a file with these words. Too much else is called `flags` or `ctx`, so their owner must be named."""
        return self.owner in words or bool(_HAS_SEVERAL_WORDS.search(self.name))

    def __str__(self) -> str:
        if missing := [release for release, form in self.forms.items() if not form]:
            having = ", ".join(release for release, form in self.forms.items() if form)
            return f"{self.owner}.{self.name} is in {self.title} {having}, but not in {', '.join(missing)}"
        wrappers = {release: self.surfaces[release].wrappers.get(self.name) for release in self.forms}
        brief = {release: f"{each.brief_signature} -> {each.results()}" for release, each in wrappers.items() if each}
        forms = brief if len(set(brief.values())) == len(set(self.forms.values())) else self.forms
        return "; ".join(f"{self.title} {release} has {form}" for release, form in forms.items())


def changes_between(surfaces: Mapping[str, Surface], title: str) -> Iterator[Change]:
    """`surfaces` has the library in each release. The parts of a class are compared where the class is present."""
    contents = {release: dict(_contents(surface)) for release, surface in surfaces.items()}
    for rule, owner in sorted({key for each in contents.values() for key in each}):
        parts = {release: each[rule, owner] for release, each in contents.items() if (rule, owner) in each}
        for name in sorted({name for each in parts.values() for name in each}):
            forms = {release: each.get(name, "") for release, each in parts.items()}
            if len(set(forms.values())) > 1:
                yield Change(rule, owner, name, forms, surfaces, title)


def _contents(surface: Surface) -> Iterator[tuple[tuple[Rule, str], dict[str, str]]]:
    functions = {name: signatures(wrapper)[0] for name, wrapper in surface.wrappers.items()}
    yield ("name", surface.library.name), {name: functions.get(name, name) for name in surface.names}
    for owner, cls in surface.classes.items():
        if isinstance(cls, types.Enumeration):
            yield ("member", owner), {member.name: member.name for member in cls.members}
        elif isinstance(cls, types.Struct):
            yield ("field", owner), {name: name for name in surface.fields(cls)}

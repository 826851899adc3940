"""Models and their libraries' TOML -> a plan, which says all that the templates print."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase

from cudagen.errors import CudagenError
from cudagen.libraries import load_library
from cudagen.model import Api, Named, Pointer, named_in
from cudagen.options import Options
from cudagen.plan.facts import Facts, read_facts
from cudagen.plan.module import Module, plan_module
from cudagen.plan.names import Names


@dataclass(frozen=True)
class Plan:
    options: Options
    release: str
    modules: list[Module]


def plan_package(apis: Sequence[Api], options: Options) -> Plan:
    facts = {api.library: read_facts(load_library(api.library)) for api in apis}
    names = {api.library: Names(api, facts[api.library].style) for api in apis}
    offered: set[str] = set()

    def is_wanted(name: str) -> bool:
        offered.add(name)
        return not options.only or any(fnmatchcase(name, glob) for glob in options.only)

    modules: list[Module] = []
    # A module that borrows handles goes first, so that the lender knows which to define.
    for library in sorted(facts, key=lambda name: facts[name].style.shares_handles_with is None):
        lender = names.get(facts[library].style.shares_handles_with or "")
        borrowed = (name.partition(".") for module in modules for name in module.other_names.values())
        module = plan_module(
            load_library(library),
            names[library],
            facts[library],
            raises=options.errors == "raise",
            is_wanted=is_wanted,
            shared=_shared_handles(names[library], facts[library], lender) if lender else {},
            lent={name for owner, _, name in borrowed if owner == library},
        )
        modules.append(module)
    for glob in options.only:
        if not any(fnmatchcase(name, glob) for name in offered):
            close = get_close_matches(glob.strip("*"), offered, n=1)
            raise CudagenError(
                f"--only {glob!r} matches no name in {', '.join(facts)} of CUDA {apis[0].release}. "
                + (f"Did you mean {close[0]!r}?" if close else "`cudagen lookup` finds names.")
            )
    return Plan(options, apis[0].release, sorted(modules, key=lambda module: module.name))


def _shared_handles(names: Names, facts: Facts, lender: Names) -> dict[str, str]:
    """Two handles are one if they point to the same struct, or if the TOML says so."""
    shared = {}
    for typedef in names.api.typedefs:
        ours, ctype = names.handle(Named(typedef.name)), typedef.type
        if not ours:
            continue
        if same_as := getattr(facts.types.get(typedef.name), "same_as", None):
            ctype = Named(same_as)
        elif typedef.location is None:  # GLuint
            ctype = Named(typedef.name)
        elif not (isinstance(ctype, Pointer) and names.api.definition(ctype.to)):
            continue
        if all(link.name in lender.api.definitions for link in named_in(ctype)) and lender.handle(ctype):
            shared[ours] = f"{lender.api.library}.{lender.handle(ctype)}"
    return shared

"""Models and their libraries' TOML -> a plan: data that says all that the emitters print, with no text of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from cudagen.errors import CudagenError, did_you_mean
from cudagen.model import Api
from cudagen.options import Options
from cudagen.plan.module import Module, offered_names, plan_module
from cudagen.plan.typer import Typer
from cudagen.spec import Library


@dataclass(frozen=True)
class Plan:
    options: Options
    modules: list[Module]  # in alphabetical order


def plan_package(models: Sequence[tuple[Library, Api]], options: Options) -> Plan:
    typers: dict[str, Typer] = {}
    # A library has all of its lenders' lenders, so this puts each after those that it borrows from.
    for library, api in sorted(models, key=lambda model: len(model[0].lenders)):
        lenders = [typers[each.name] for each in library.lenders if each.name in typers]
        typers[library.name] = Typer(api, library, raises=options.errors == "raise", lenders=lenders)
    _check_globs(options.only, list(typers.values()))

    modules: list[Module] = []
    for typer in reversed(typers.values()):  # borrowers first, so that a lender knows which classes to define
        lent = {home for module in modules for home in module.borrowed}
        modules.append(replace(plan_module(typer, options.only, lent), has_comments=options.comments))
    return Plan(options, sorted(modules, key=lambda module: module.name))


def _check_globs(globs: Sequence[str], typers: Sequence[Typer]) -> None:
    offered = {name for typer in typers for name in offered_names(typer)} if globs else set()
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in offered):
            where = ", ".join(sorted(typer.library.name for typer in typers))
            if release := max(typer.api.release for typer in typers):
                where += f" of CUDA {release}"
            hint = did_you_mean(glob.strip("*"), offered) or " `cudagen lookup` finds names."
            raise CudagenError(f"--only {glob!r} matches no name in {where}.{hint}")

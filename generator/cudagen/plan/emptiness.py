"""A module that would have nothing of its library is a mistake in the TOML or the options. This says which."""

import json
import logging
from collections.abc import Container

from cudagen.errors import CudagenError
from cudagen.plan import Plan
from cudagen.plan.module import Module

_MOST_NAMED = 5


def refuse_empty(plan: Plan, named: Container[str]) -> None:
    """`named` are the libraries that the user asked for, and that did not just come with another."""
    if plan.options.only:  # it may pick from just one of the libraries
        if not any(m.wrappers or m.exports or m.constants or m.variables or m.dtype_getters for m in plan.modules):
            raise CudagenError(f"--only matches nothing that can be bound. {_left_out(plan.modules)}".strip())
        idle = [each.name for each in plan.modules if each.name in named and each.api.functions and not each.wrappers]
        if idle and len(plan.modules) > 1:
            logging.getLogger(__name__).warning(
                "--only applies to every library, and leaves no function of %s. Add a pattern for what you need there.",
                ", ".join(idle),
            )
        return
    for module in plan.modules:
        # A version's macro or an include guard is no sign that the right header was read.
        has_missed_some = module.left_out("header") or module.left_out("function")
        if not (module.wrappers or module.classes or module.variables) and (has_missed_some or not module.constants):
            headers = ", ".join(module.api.headers)
            problem = f"no function or type of {headers} can be bound. {_cure(module)}"
            raise (module.library.place / "library" / "headers").error(problem)


def _cure(module: Module) -> str:
    if module.left_out("function"):
        return f"{_left_out([module])} Wrap what you need in `static inline` functions, in a header of your own."
    if others := [each.name for each in module.left_out("header")]:
        line = f"own_headers = {json.dumps([*(module.library.source.own_headers or ()), *others])}"
        return (
            "The headers that it includes were taken for other libraries' headers. If they belong to this "
            f"library, write: {line}"
        )
    return (
        "If the declarations stand under an #if, put that macro in `defines`. Otherwise name the header that "
        "has them in `headers`."
    )


def _left_out(modules: list[Module]) -> str:
    omissions = [each for module in modules for each in module.left_out("function")]
    sentences = [f"{each.name} is left out: {each.reason}." for each in omissions[:_MOST_NAMED]]
    if len(omissions) > _MOST_NAMED:
        sentences.append(f"So are {len(omissions) - _MOST_NAMED} more.")
    return " ".join(sentences)

"""The call that tells how large a workspace must be, for a library that takes its caller's word for that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudagen.errors import did_you_mean
from cudagen.model import CType, Function, Parameter, declaration
from cudagen.plan.inference import Use
from cudagen.plan.shapes import is_const, is_integer, target_of
from cudagen.plan.status import Status
from cudagen.plan.typer import Typer
from cudagen.spec import roles


@dataclass(frozen=True)
class WorkspaceQuery:
    workspace: str
    function: Function
    arguments: tuple[Use | Parameter, ...]  # our parameter for each of its own; or that itself, if it is a size
    answer: str  # the one of those sizes that is the workspace's


class MisfitError(Exception):
    pass


def plan_queries(
    typer: Typer, status: Status | None, name: str, uses: Sequence[Use]
) -> tuple[list[Use], list[WorkspaceQuery]]:
    """Return the parameters too. Where the TOML serves many versions, one whose query does not fit says so."""
    planned, queries = list(uses), []
    for at, use in enumerate(uses):
        if isinstance(use.role, roles.Destination) and use.role.size_from:
            try:
                queries.append(_query(typer, status, use.role.size_from.replace("{name}", name), use, uses))
            except MisfitError as problem:
                if not typer.library.source.many_versions:
                    raise (typer.library.place / "functions" / name / use.name).error(
                        f"`size_from`: {problem}"
                    ) from None
                planned[at] = replace(use, origin=f"{use.origin}, whose `size_from` does not fit: {problem}")
    return planned, queries


def _query(typer: Typer, status: Status | None, name: str, workspace: Use, uses: Sequence[Use]) -> WorkspaceQuery:
    """A parameter of the query is given the call's own of that name, or else its only one of that type."""
    api = typer.api
    function = api.functions_by_name.get(name)
    if function is None:
        raise MisfitError(f"the headers have no function {name!r}.{did_you_mean(name, api.functions_by_name)}")
    if not (status and status.field is None and status.is_returned_by(api, function)):
        raise MisfitError(f"{name} must return the library's status.")

    def is_size(ctype: CType) -> bool:
        target = target_of(api, ctype)
        return target is not None and is_integer(api, target) and not is_const(target)

    def is_alike(use: Use, ctype: CType) -> bool:
        return (target_of(api, use.ctype) is None) == (target_of(api, ctype) is None)

    arguments: list[Use | Parameter] = []
    taken = {parameter.name.lower() for parameter in function.named_parameters}
    for parameter in function.named_parameters:
        named = [use for use in uses if use.name.lower() == parameter.name.lower() and is_alike(use, parameter.type)]
        typed = [use for use in uses if use.ctype == parameter.type and use.name.lower() not in taken]
        if named or (len(typed) == 1 and not is_size(parameter.type)):
            arguments.append((named or typed)[0])
        elif is_size(parameter.type):
            arguments.append(parameter)
        else:
            raise MisfitError(f"this function has nothing to give for {declaration(parameter.type, parameter.name)}.")
    sizes = [each.name for each in arguments if isinstance(each, Parameter)]
    told = [each.lower() for each in workspace.region.size.names] if workspace.region and workspace.region.size else []
    answers = [each for each in sizes if each.lower() in told] or sizes[-1:]
    if not answers:
        raise MisfitError(f"{name} must give an integer through a pointer.")
    return WorkspaceQuery(workspace.name, function, tuple(arguments), answers[0])

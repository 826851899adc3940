"""What a handle keeps for later calls: arrays, and notes of how it was set up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from cudagen.plan import types
from cudagen.plan.fitting import Setting
from cudagen.plan.inference import Use
from cudagen.plan.shapes import target_of
from cudagen.spec import Library, roles
from cudagen.spec.expressions import Expression


@dataclass(frozen=True)
class Noted:
    """A number that a successful call notes of a handle."""

    handle: str
    name: str
    value: Expression


def has_belongings(library: Library) -> bool:
    entries = [entry.role for entry in library.functions.every]
    entries += [role for alternatives in library.conventions.values() for role in alternatives]
    return bool(library.notes) or any(getattr(role, "kept_by", None) for role in entries)


def is_callers_struct(use: Use) -> bool:
    """Its address stands for it, as in a library whose handles are structs that the caller owns."""
    if isinstance(use.role, roles.Reference) and isinstance(use.type, types.PointerToOne):
        return isinstance(use.type.element, types.Struct)
    return isinstance(use.role, roles.Out) and isinstance(use.type, types.Struct)


def _is_handles_place(use: Use, setting: Setting) -> bool:
    """Whether the library writes a new handle to the caller's memory."""
    target = target_of(setting.typer.api, use.ctype)
    is_checked = isinstance(use.role, roles.Destination) and use.role.size is not None and not use.role.optional
    return is_checked and target is not None and setting.typer.names.handle(target) is not None


def plan_notes(names: Sequence[str], uses: Sequence[Use], result: Use | None, setting: Setting) -> Iterator[Noted]:
    """`names` are the function's. Every entry that matches applies."""
    library, settled = setting.typer.library, {use.name: use.role for use in uses}
    handles = [use.name for use in uses if _is_handles_place(use, setting) or is_callers_struct(use)]
    handles += [use.name for use in (*uses, result) if use and isinstance(use.type, types.Handle)]
    for notes in library.notes:
        if not any(fnmatchcase(name, glob) for name in names for glob in notes.functions):
            continue
        for name, values in notes.values.items():
            value = next((each for each in values if not _problem(each, setting, settled)), values[0])
            problem = _problem(value, setting, settled)
            if notes.on not in handles:
                problem = f"there is no handle named {notes.on!r}, nor a struct with the role 'reference' or 'out'."
            if problem:  # even where the TOML serves many versions, since a later call would trust an older note
                raise (notes.place / name).error(f"{names[-1]}: {problem}")
            yield Noted(notes.on, name, setting.regions.resolved(value, setting.members))


def _problem(value: Expression, setting: Setting, settled: Mapping[str, roles.Role]) -> str | None:
    role = roles.Note(value)
    problems = setting.regions.problems(role, setting.members, "parameter")
    return next(problems, None) or setting.problem_among(role, settled)

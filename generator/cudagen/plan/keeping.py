"""What must outlast a call, and until when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cudagen.model import Api, CType, Named, Pointer
from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.structs import Layouts
from cudagen.spec import Library, roles
from cudagen.spec.tables import Lifetime


@dataclass(frozen=True)
class UntilReleased:
    """These arguments stay in use until a function releases the handle."""

    family: str
    handle: str
    parameters: tuple[str, ...] | None  # None for all
    when: str | None  # only if this parameter is not 0
    is_added: bool  # to what earlier calls gave, and even if this call fails


@dataclass(frozen=True)
class Release:
    family: str
    handle: str


@dataclass(frozen=True)
class Registration:
    """What a function does with the arguments that are kept for a handle which another one owns."""

    does: Literal["keep", "use", "release"]
    family: str
    handle: str
    owner: str
    parameters: tuple[str, ...] | None = None  # that it keeps; None for all


@dataclass(frozen=True)
class CallbacksKept:
    """The Python callbacks in a parameter, which may be a struct."""

    parameter: str


@dataclass(frozen=True)
class UntilCalled(CallbacksKept):
    pass


@dataclass(frozen=True)
class UntilStreamHasRun(CallbacksKept):
    """Or, if the stream is being captured, until that graph is gone."""

    stream: str


@dataclass(frozen=True)
class WhileRecent(CallbacksKept):
    """Until the function has been given many newer ones."""


@dataclass(frozen=True)
class ForGood(CallbacksKept):
    pass


Keeping = UntilReleased | Release | Registration | UntilCalled | UntilStreamHasRun | WhileRecent | ForGood


def plan_keeping(
    function: str, uses: Sequence[Use], library: Library, api: Api, layouts: Layouts, *, is_work: bool
) -> Iterator[Keeping]:
    """Work on a stream or a graph keeps what its structs hold by itself."""
    names = [use.name for use in uses]
    lasting: set[str] = set()
    for family, lifetime in library.lifetimes.items():
        owner = lifetime.within if lifetime.within in names else None
        if lifetime.within and (lifetime.when or (owner is None and function in (*lifetime.keep, *lifetime.release))):
            raise (library.place / "lifetimes" / family / "within").error(
                f"each function must have the parameter {lifetime.within!r}, and `when` cannot stand beside it."
            )
        if (handle := lifetime.keep.get(function)) in names:
            parameters = tuple(name for name in names if name in lifetime.only or not lifetime.only)
            lasting.update(parameters)
            only = parameters if lifetime.only else None
            if owner is None:
                yield UntilReleased(family, handle, only, lifetime.when, is_added=bool(lifetime.only))
            else:
                yield Registration("keep", family, handle, owner, only)
        if (handle := lifetime.release.get(function)) in names:
            is_part = owner is not None and owner != handle
            yield Registration("release", family, handle, str(owner)) if is_part else Release(family, handle)
        if owner is not None and is_work:
            made = _types_made(lifetime, api)
            yield from (Registration("use", family, use.name, owner) for use in uses if use.ctype in made)

    for use in uses:
        match use.role:
            case roles.Callback(lifetime="once"):
                yield UntilCalled(use.name)
            case roles.Callback(lifetime="stream", stream=str(stream)):
                yield UntilStreamHasRun(use.name, stream)
            case roles.Callback(lifetime="recent"):
                yield WhileRecent(use.name)
            case roles.Callback(lifetime="process"):
                yield ForGood(use.name)
            case roles.Callback(lifetime="kept") if use.name not in lasting:
                place = library.place / "functions" / function / use.name
                raise place.error("the lifetime 'kept' needs an entry in [lifetimes] that keeps this parameter.")
            case roles.Reference() if isinstance(use.type, types.PointerToOne):
                lifetimes = {callback.lifetime for callback in layouts.callbacks_in(use.type.element)}
                if lifetimes and not is_work:
                    yield WhileRecent(use.name) if lifetimes == {"recent"} else ForGood(use.name)


def keeps_arguments(kept: Keeping) -> bool:
    return isinstance(kept, UntilReleased) or (isinstance(kept, Registration) and kept.does == "keep")


def registered_by(function: str, library: Library) -> set[str]:
    return {name for each in library.lifetimes.values() if each.within and function in each.keep for name in each.only}


def _types_made(lifetime: Lifetime, api: Api) -> list[CType]:
    """Of the handles under which it keeps. A bare `void *` says nothing of what another parameter is."""
    functions = (each for each in api.functions if each.name in lifetime.keep)
    outputs = (p.type for each in functions for p in each.named_parameters if p.name == lifetime.keep[each.name])
    return [each.to for each in outputs if isinstance(each, Pointer) and isinstance(each.to, Named)]

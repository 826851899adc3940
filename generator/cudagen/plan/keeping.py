"""What must outlast a call, and until when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudagen.model import Named
from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.structs import Layouts
from cudagen.spec import Library, roles


@dataclass(frozen=True)
class UntilReleased:
    """These arguments stay in use until a function releases the handle."""

    family: str
    handle: str
    parameters: tuple[str, ...]
    when: str | None  # only if this parameter is not 0
    is_added: bool  # to what earlier calls gave, and even if this call fails


@dataclass(frozen=True)
class Release:
    family: str
    handle: str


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
class UntilGraphIsGone(CallbacksKept):
    graph: str


@dataclass(frozen=True)
class ForGood(CallbacksKept):
    pass


Keeping = UntilReleased | Release | UntilCalled | UntilStreamHasRun | UntilGraphIsGone | ForGood


def plan_keeping(function: str, uses: Sequence[Use], library: Library, layouts: Layouts) -> Iterator[Keeping]:
    names = [use.name for use in uses]
    lasting: set[str] = set()
    for family, lifetime in library.lifetimes.items():
        if (handle := lifetime.keep.get(function)) in names:
            parameters = tuple(name for name in names if name in lifetime.only or not lifetime.only)
            lasting.update(parameters)
            yield UntilReleased(family, handle, parameters, lifetime.when, is_added=bool(lifetime.only))
        if (handle := lifetime.release.get(function)) in names:
            yield Release(family, handle)

    handles = ((use.name, use.ctype) for use in uses if isinstance(use.ctype, Named))
    graph = next((name for name, ctype in handles if library.facts_about(ctype.name).handle == "graph"), None)
    for use in uses:
        match use.role:
            case roles.Callback(lifetime="once"):
                yield UntilCalled(use.name)
            case roles.Callback(lifetime="stream", stream=str(stream)):
                yield UntilStreamHasRun(use.name, stream)
            case roles.Callback(lifetime="process"):
                yield ForGood(use.name)
            case roles.Callback(lifetime="kept") if use.name not in lasting:
                place = library.place / "functions" / function / use.name
                raise place.error("the lifetime 'kept' needs an entry in [lifetimes] that keeps this parameter.")
            case roles.Reference() if isinstance(use.type, types.PointerToOne):
                if layouts.holds_callbacks(use.type.element):
                    yield UntilGraphIsGone(use.name, graph) if graph else ForGood(use.name)

"""Whether the code around a use allows for its failure.

A guard is a test that keeps this toolkit from the use, or may do so; or a handler after which the program goes on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cudagen.analysis.check.uses import Problem, Use

# How a block ends, if not by running on. "return" is `break` and `continue` too, and "skip" is a test's.
Ending = Literal["return", "skip", "raise", "exit"] | None
_MOST_CALLERS = 4  # private functions, one behind the other


@dataclass(frozen=True, order=True)
class Site:
    file: Path
    line: int


@dataclass(eq=False)
class Handler:
    site: Site
    names: set[str]  # of the exceptions that it catches
    ending: Ending = None
    raises: str = ""  # another exception in place of the one that it caught
    caught: list["Sighting"] = field(default_factory=list)
    has_substitute: bool = False  # it puts something else in the place of what failed

    def catches(self, error: type[BaseException]) -> bool:
        return any(cls.__name__ in self.names for cls in error.__mro__)

    @property
    def goes_on(self) -> bool:
        return self.ending not in ("raise", "exit")


Handlers = tuple[tuple[Handler, ...], ...]  # of each `try` around a use, from the innermost


@dataclass(frozen=True)
class Context:
    guard: Site | None
    handlers: Handlers
    function: tuple[Path, str] | None  # the private function that it is in, which only its file should call


@dataclass(frozen=True)
class Sighting:
    file: Path
    use: Use
    problem: Problem
    context: Context
    call: tuple[Path, Use] | None = None  # through which it was reached
    is_silent: bool = False  # a handler catches it, but a feature is lost


def guard_of(
    context: Context, error: type[Exception], callers: Mapping[tuple[Path, str], Sequence[Context]], depth: int = 0
) -> Site | Handler | None:
    """`callers` has the places that name each private function, which is guarded if each of them is."""
    if context.guard:
        return context.guard
    for handlers in context.handlers:
        handler = next((each for each in handlers if each.catches(error)), None)
        if handler and handler.ending != "raise":
            return handler if handler.goes_on else None
        if handler and handler.raises:
            error = type(handler.raises, (Exception,), {})
    if context.function is None or depth == _MOST_CALLERS:
        return None
    others = [each for each in callers.get(context.function, ()) if each.function != context.function]
    guards = [guard_of(each, error, callers, depth + 1) for each in others]
    return guards[0] if guards and all(guards) else None

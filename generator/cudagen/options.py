"""The choices that change what is generated."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Options:
    package: str = "cudabind"  # may be dotted: "acme._cuda"
    only: tuple[str, ...] = ()  # globs over public names; empty means everything
    errors: Literal["return", "raise"] = "return"

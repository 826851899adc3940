"""One TOML file per library: where it comes from, and what its headers leave unsaid."""

import tomllib
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from cudagen.errors import CudagenError

FOLDER = Path(__file__).parent
# Our own few typedefs for the GL, EGL and VDPAU headers that NVIDIA's interop headers include.
STAND_INS = FOLDER / "stand_ins"


class Exported(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def symbol(self) -> str | None: ...


@dataclass(frozen=True)
class Library:
    """The `[library]` table. The other tables are `facts`, which `cudagen.plan` reads."""

    name: str  # "driver"
    title: str  # "CUDA driver API"
    headers: list[str]  # a toolkit without one of these lacks the library
    components: list[str]  # extras of the cuda-toolkit package; "crt|nvcc" is the first that a toolkit has
    soname: str  # "libnvrtc.so.{major}"
    included_headers: list[str] = field(default_factory=list)  # needed by `headers`, but packaged apart
    optional_headers: list[str] = field(default_factory=list)  # included where the toolkit has them
    interop_headers: list[str] = field(default_factory=list)  # optional too, and in need of STAND_INS
    interop_needs: list[str] = field(default_factory=list)  # STAND_INS that they use but do not include
    per_thread_define: str | None = None  # the macro that selects the per-thread-stream symbols
    soname_by_major: dict[str, str] = field(default_factory=dict)  # exceptions: {"11": "libcudart.so.11.0"}
    banner: str = ""  # text in the library that tells its major version, if the soname does not
    binary_components: list[str] = field(default_factory=list)  # the first that a toolkit has holds `soname`
    companions: list[str] = field(default_factory=list)  # globs for the files beside it that it opens by name
    older_symbols: list[str] = field(default_factory=list)  # to try where a function's own is missing: "{name}"
    facts: dict[str, Any] = field(default_factory=dict, repr=False)

    def components_in(self, offered: Container[str]) -> list[str]:
        """The components to fetch from a toolkit that offers these. It may lack some."""
        present = ([name for name in choice.split("|") if name in offered] for choice in self.components)
        return [names[0] for names in present if names]

    def soname_for(self, major: int) -> str:
        return self.soname_by_major.get(str(major), self.soname.format(major=major))

    def symbols_of(self, function: Exported, major: int) -> str | None:
        """Its symbol, and then those that an older release of the library may have in its place."""
        older = (pattern.format(name=function.name, major=major) for pattern in self.older_symbols)
        return function.symbol and " ".join(dict.fromkeys([function.symbol, *older]))


def library_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


@cache
def load_library(name: str) -> Library:
    if name not in library_names():
        raise CudagenError(f"There is no library named {name!r}. Choose from: {', '.join(library_names())}.")
    facts = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    return Library(name=name, **facts.pop("library"), facts=facts)

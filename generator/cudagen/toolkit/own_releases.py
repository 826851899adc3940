"""The releases of a library that has a wheel of its own, and the one among them that a user means."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from cudagen.errors import CudagenError
from cudagen.files import cache_folder, read_sealed, write_sealed
from cudagen.spec import Library, with_major
from cudagen.targets import Target
from cudagen.toolkit.contents import Toolkit
from cudagen.toolkit.own_wheel import OwnWheel, fetch_wheel, is_fetched
from cudagen.toolkit.versions import IndexUnreachableError, is_moving, matching


@dataclass(frozen=True)
class OwnReleases:
    stated: Requirement  # the TOML's. Its versions are those with which one build works
    cache_dir: Path
    target: Target | None = None

    @classmethod
    def of(
        cls, library: Library, toolkit: Toolkit | None, cache_dir: Path, target: Target | None = None
    ) -> "OwnReleases":
        assert library.source.wheel
        if "{major}" in library.source.wheel and not (toolkit and library.needs_toolkit):
            raise (library.place / "library" / "wheel").error(
                "{major} stands for a toolkit's major version, and this library uses no toolkit. Name the parts of "
                "the toolkit that it needs in `components`."
            )
        return cls(Requirement(with_major(library.source.wheel, toolkit.major if toolkit else 0)), cache_dir, target)

    @property
    def project(self) -> str:
        return canonicalize_name(self.stated.name)

    def listed(self, *, refresh: bool = True) -> list[str]:
        """Oldest first. Without `refresh`, the list as last seen will do."""
        if not refresh and (remembered := self._remembered()):
            return remembered
        from cudagen.toolkit import index  # only where the network is needed, to keep a cached run short

        listed = index.list_versions(self.project, self.target)
        if listed != self._remembered():
            cache_folder(self.cache_dir, "wheels")
            write_sealed(self._list_file, " ".join(listed))
        return listed

    def is_cached(self, version: str) -> bool:
        return is_fetched(self._exactly(version), self.cache_dir, self.target)

    def fetch(self, request: str, *, headers_only: bool) -> OwnWheel:
        """With no `request`, the newest that the TOML allows."""
        is_fixed = self.stated.url or any(
            each.operator in ("==", "===") and "*" not in each.version for each in self.stated.specifier
        )
        if self.stated.url and request:
            raise CudagenError(f"The TOML names one file of {self.project}, so =={request} cannot apply.")
        wanted = str(self.stated) if is_fixed and not request else self._exactly(self.resolve(request))
        wheel = fetch_wheel(wanted, self.cache_dir, self.target, headers_only=headers_only)
        # A soname is no promise: cuDSS has kept its own while parameters moved.
        is_stated = self.stated.url or (self.stated.specifier and wheel.version in self.stated.specifier)
        return replace(wheel, requirement=str(self.stated) if is_stated else wanted)

    def resolve(self, request: str) -> str:
        if not is_moving(request) and (known := self._meant(request, self._remembered())):
            return known[-1]
        try:
            listed = self.listed()
        except IndexUnreachableError:
            if not (cached := list(filter(self.is_cached, self._meant(request, self._remembered())))):
                raise
            message = "The package index could not be reached: using the cached %s %s."
            logging.getLogger(__name__).warning(message, self.project, cached[-1])
            return cached[-1]
        if not (found := self._meant(request, listed)):
            wanted = request or self.stated.specifier
            raise CudagenError(f"The package index has no {self.project} {wanted}. Choose from: {', '.join(listed)}.")
        return found[-1]

    def _meant(self, request: str, versions: list[str]) -> list[str]:
        if request in versions:
            return [request]
        return matching(request, versions) if request else list(self.stated.specifier.filter(versions))

    def _exactly(self, version: str) -> str:
        exact = Requirement(str(self.stated))
        exact.specifier = SpecifierSet(f"=={version}")
        return str(exact)

    def _remembered(self) -> list[str]:
        return (read_sealed(self._list_file) or b"").decode().split()

    @property
    def _list_file(self) -> Path:
        return self.cache_dir / "wheels" / f"{self.project}.{self.target.name if self.target else 'native'}.versions"

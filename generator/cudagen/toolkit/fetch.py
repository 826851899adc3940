"""Toolkits from the package index, kept in the cache.

    toolkits/linux-x86_64/versions                             the index's list, as last seen
    toolkits/linux-x86_64/13.1/13.1.2.pins                     the wheels of each component
    toolkits/linux-x86_64/13.1/nvidia-cuda-runtime-13.1.80/    one wheel, shared by the patches
    toolkits/linux-x86_64/13.1/nvidia-cublas-13.2.2.2.headers/ one without its libraries

`index` and `wheels` are imported only where the network is needed, to keep a cached run short.
"""

import json
import logging
import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudagen.errors import CudagenError
from cudagen.files import cache_folder, locked, read_sealed, write_sealed
from cudagen.spec import Library
from cudagen.targets import Target
from cudagen.toolkit import unpacked, versions
from cudagen.toolkit.contents import VERSION_HEADER, Toolkit, binary_wheels, header_release

_AREA = "toolkits"
_VERSION_COMPONENT = "cudart"  # holds VERSION_HEADER

Pins = dict[str, dict[str, str]]  # {"cudart": {"nvidia-cuda-runtime": "13.1.80"}}


def fetch_toolkit(
    version: str,
    libraries: Sequence[Library],
    cache_dir: Path,
    *,
    headers_only: bool = False,
    target: Target | None = None,
) -> Toolkit:
    """The newest toolkit that `version` may mean, with cuda.h and those of `libraries` that it has."""
    loaded = [] if headers_only else [library for library in libraries if not library.source.headers_only]
    if not versions.is_version(version):
        raise CudagenError(f"{version[:80]!r} is not a CUDA version. Give one like 13.1, 13.1.1, 13 or latest.")
    try:
        entry = _Entry(cache_dir, _resolve(version, cache_dir), target)
        return entry.load(libraries, loaded) or entry.fetch(libraries, loaded)
    except versions.IndexUnreachableError:
        for cached in reversed(versions.matching(version, cached_releases(cache_dir, target))):
            if toolkit := _Entry(cache_dir, cached, target).load(libraries, loaded):
                logging.getLogger(__name__).warning(
                    "The package index could not be reached: using the cached CUDA %s for %r.", cached, version
                )
                return toolkit
        raise


def list_releases(cache_dir: Path, *, refresh: bool = True) -> list[str]:
    """Every version on the index, oldest first. Without `refresh`, the list as last seen will do."""
    if not refresh and (remembered := _remembered_versions(cache_dir)):
        return remembered
    from cudagen.toolkit import index

    listed = versions.oldest_first(map(versions.normalise, index.list_versions()))
    if listed != _remembered_versions(cache_dir):
        with _writing(cache_dir):
            write_sealed(_root(cache_dir) / "versions", " ".join(listed))
    return listed


def cached_releases(cache_dir: Path, target: Target | None = None) -> list[str]:
    """The versions whose cuda.h is in the cache, oldest first."""
    pinned = (path.stem for path in _root(cache_dir, target).glob("*/*.pins") if versions.is_version(path.stem))
    return versions.oldest_first(version for version in pinned if _Entry(cache_dir, version, target).is_present())


def is_cached(version: str, libraries: Sequence[Library], cache_dir: Path) -> bool:
    """Whether their headers are."""
    return _Entry(cache_dir, version, None).load(libraries, ()) is not None


def _resolve(request: str, cache_dir: Path) -> str:
    if not versions.is_moving(request) and (known := versions.matching(request, _remembered_versions(cache_dir))):
        return known[-1]
    listed = list_releases(cache_dir)
    if found := versions.matching(request, listed):
        return found[-1]
    raise versions.unknown_version(request, listed)


def _remembered_versions(cache_dir: Path) -> list[str]:
    return (read_sealed(_root(cache_dir) / "versions") or b"").decode().split()


def _root(cache_dir: Path, target: Target | None = None) -> Path:
    return cache_dir.resolve() / _AREA / (target.name if target else f"linux-{platform.machine()}")


@contextmanager
def _writing(cache_dir: Path) -> Iterator[None]:
    try:
        cache_folder(cache_dir, _AREA)
        yield
    except OSError as error:
        raise CudagenError(
            f"Cannot write to the cache {cache_dir}: {error}. Make room there, or choose another --cache-dir."
        ) from error


@dataclass(frozen=True)
class _Wheel:
    name: str
    version: str
    folder: Path
    is_loaded: bool  # the package will load a library from its folder


class _Entry:
    """One version in the cache. Reading takes no lock, because a wheel's folder appears by one rename.

    `loaded` are those of the `libraries` whose shared libraries are wanted too.
    """

    def __init__(self, cache_dir: Path, version: str, target: Target | None) -> None:
        self.cache_dir = cache_dir
        self.version = version
        self.target = target
        self.folder = _root(cache_dir, target) / versions.release_of(version)
        self.pins_file = self.folder / f"{version}.pins"

    def is_present(self) -> bool:
        pins = self._read_pins()
        return pins is not None and all(
            unpacked.is_present(self.folder / f"{name}-{version}")
            for name, version in pins.get(_VERSION_COMPONENT, {}).items()
        )

    def load(self, libraries: Sequence[Library], loaded: Sequence[Library]) -> Toolkit | None:
        pins = self._read_pins()
        if pins is None:
            return None
        needed = self._wheels(pins, libraries, loaded)
        return self._toolkit(pins, needed) if all(unpacked.is_intact(each.folder) for each in needed) else None

    def fetch(self, libraries: Sequence[Library], loaded: Sequence[Library]) -> Toolkit:
        from cudagen.toolkit import index, wheels

        with _writing(self.cache_dir), locked(self.folder / "lock"), self._scratch() as scratch:
            pins = self._read_pins() or index.component_pins(self.version, scratch, self.target)
            needed = self._wheels(pins, libraries, loaded)
            new = {
                each: replace(each, folder=scratch / each.folder.name)
                for each in needed
                if not unpacked.is_intact(each.folder)
            }
            wanted = {each.folder: f"{each.name}=={each.version}.*" for each in new.values()}
            wheels.fetch(wanted, unpacked.flattened, scratch, self.target)
            self._check(self._toolkit(pins, [new.get(each, each) for each in needed]))
            for wheel, fetched in new.items():
                with suppress(FileNotFoundError):
                    wheel.folder.rename(scratch / f"{wheel.folder.name}.damaged")
                fetched.folder.rename(wheel.folder)
            write_sealed(self.pins_file, json.dumps(pins))
        return self._toolkit(pins, needed)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        scratch = self.folder / "partial"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _read_pins(self) -> Pins | None:
        sealed = read_sealed(self.pins_file)
        return json.loads(sealed) if sealed else None

    def _wheels(self, pins: Pins, libraries: Sequence[Library], loaded: Sequence[Library]) -> list[_Wheel]:
        """Those that the libraries need; cuda.h's comes first."""
        offered = {component for component, wheels in pins.items() if wheels}
        needed = sorted({component for library in libraries for component in library.components_in(offered)})
        binary = {name for library in loaded for name in binary_wheels(pins, library.source.binary_components)}
        pinned = {name: pin for each in (_VERSION_COMPONENT, *needed) for name, pin in pins.get(each, {}).items()}
        return [
            _Wheel(
                name,
                version,
                unpacked.folder_for(self.folder / f"{name}-{version}", headers_only=name not in binary),
                is_loaded=name in binary,
            )
            for name, version in pinned.items()
        ]

    def _toolkit(self, pins: Pins, wheels: Sequence[_Wheel]) -> Toolkit:
        return Toolkit(
            version=self.version,
            include_dirs=tuple(filter(Path.is_dir, (each.folder / "include" for each in wheels))),
            library_dirs=tuple(filter(Path.is_dir, (each.folder / "lib" for each in wheels if each.is_loaded))),
            pins=pins,
            wheels={each.name: each.folder for each in wheels},
        )

    def _check(self, toolkit: Toolkit) -> None:
        remedy = "Choose another version, or use --cuda-home."
        header = toolkit.find_header(VERSION_HEADER)
        if header is None:
            raise CudagenError(
                f"The wheels of CUDA {self.version} hold no {VERSION_HEADER} for this platform. {remedy}"
            )
        if (arrived := header_release(header)) != toolkit.release:
            raise CudagenError(
                f"The wheels of CUDA {self.version} hold the {VERSION_HEADER} of CUDA {arrived}. {remedy}"
            )

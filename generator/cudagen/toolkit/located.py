"""A library's files on this machine: in a toolkit, in a wheel of its own, or where its TOML says."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from cudagen.spec import STAND_INS, Library, load_library, with_major
from cudagen.targets import Target, is_windows
from cudagen.toolkit import unpacked
from cudagen.toolkit.contents import VERSION_HEADER, Toolkit, find_in
from cudagen.toolkit.own_releases import OwnReleases
from cudagen.toolkit.own_wheel import OwnWheel, fetch_wheel


@dataclass(frozen=True)
class Located:
    library: Library
    include_dirs: tuple[Path, ...]
    own_dirs: tuple[Path, ...]  # those of `include_dirs` that hold this library alone
    library_dirs: tuple[Path, ...]
    cuda_version: int  # 0 if it needs no toolkit
    requirement: str | None  # what pip must install for the shared library to load
    wheel_folders: tuple[str, ...]  # where its own wheel puts the shared library, within site-packages
    pin: tuple[str, str] | None = None  # the toolkit's wheel that has the shared library: its name and version
    wheel: Path | None = None  # that wheel, or its own, in the cache
    toolkit_wheels: tuple[Path, ...] = ()  # all that were fetched with its headers
    target: Target | None = None
    version: str = ""  # of its own wheel

    @property
    def major(self) -> int:
        return self.cuda_version // 1000

    @property
    def headers(self) -> list[str]:
        """What to include, in order."""
        source = self.library.source
        headers = [*source.headers, *filter(self.find_header, source.optional_headers)]
        if interop := list(filter(self.find_header, source.interop_headers)):
            headers += [*source.interop_needs, *interop]
        return headers

    @property
    def include_flags(self) -> list[str]:
        flags = [f"-I{folder}" for folder in self.include_dirs]
        if self.library.source.interop_headers:  # so that the model is the same on a machine that has GL's headers
            return [f"-I{STAND_INS}", *flags]
        return [*flags, f"-idirafter{STAND_INS}"] if self.cuda_version else flags

    @property
    def needs(self) -> list[str]:
        """The sonames of the libraries that it loads, each after those that it needs in turn."""

        def with_theirs(names: Sequence[str]) -> Iterator[str]:
            for library in (load_library(name).on(self.target) for name in names):
                yield from with_theirs(library.source.needs)
                yield library.soname_for(self.major)

        return list(dict.fromkeys(with_theirs(self.library.source.needs)))

    def static_library(self, cache_dir: Path) -> Path | None:
        """If NVIDIA's package has the library linked in, so that ours must too. zig cannot link the one for Windows."""
        capsules = self.library.capsules
        if not (capsules and capsules.linked_in) or is_windows(self.target):
            return None
        name = f"{self.library.soname_for(self.major).partition('.so')[0]}_static.a"
        if self.pin:  # the toolkit's cache has only headers and shared libraries
            wheel = fetch_wheel("{}=={}.*".format(*self.pin), cache_dir, self.target, headers_only=False)
            return next(wheel.root.rglob(name), None)
        return find_in(self.library_dirs, name)

    @property
    def soname_doubt(self) -> str | None:
        """What to say if the files that came with the headers show that `soname` is wrong."""
        source, soname = self.library.source, self.library.soname_for(self.major)
        stem = soname.partition(".so")[0] + ".so"
        beside = {path.name for folder in self.library_dirs for path in folder.glob(f"{escape(stem)}*")}
        wheels = [self.wheel] if self.wheel else self.toolkit_wheels
        in_wheel = {path.name for wheel in wheels for path in unpacked.libraries_in(wheel)}
        if not self.wheel:  # it may be a user's library that only needs the toolkit's types
            in_wheel = {name for name in in_wheel if name.startswith(stem)}
        names = beside | in_wheel
        if source.system or not names or soname in names or (source.banner and stem in names):
            return None
        return (
            f"{self.library.name} will load {soname}, but its {'wheel has' if in_wheel else 'folders have'} only "
            f"{', '.join(sorted(in_wheel or beside))}. Check `soname` in {self.library.path}."
        )

    def find_header(self, name: str) -> Path | None:
        """None for one that only the compiler can find."""
        return find_in(self.include_dirs, name)


def locate(
    library: Library,
    toolkit: Toolkit | None,
    cache_dir: Path,
    *,
    headers_only: bool = False,
    target: Target | None = None,
) -> Located:
    source = library.source
    headers_only = headers_only or source.headers_only
    wheel = _wheel_of(library, toolkit, cache_dir, target, headers_only=headers_only)
    installed = _installed_in(toolkit, library)
    own_dirs = _include_dirs(library, wheel) + ([installed] if installed else [])
    include_dirs = list(own_dirs)
    for lender in library.lenders:
        include_dirs += _include_dirs(lender, _wheel_of(lender, toolkit, cache_dir, target, headers_only=True))
        include_dirs += filter(None, [_installed_in(toolkit, lender)])
    beside_installed = [installed.with_name(name) for name in ("lib64", "lib") if installed]
    toolkit = toolkit if library.needs_toolkit else None
    if toolkit:
        include_dirs += toolkit.include_dirs

    library_dirs = _folders(library, source.library_dirs or ())
    requirement, pin, cached = None, None, None
    if wheel:
        library_dirs += [] if headers_only else [wheel.root / folder for folder in wheel.library_folders]
        requirement, cached = wheel.requirement, wheel.folder
    elif installed:
        library_dirs += filter(Path.is_dir, beside_installed)
        requirement = with_major(str(source.wheel), toolkit.major if toolkit else 0)
    elif toolkit and source.binary_components:
        library_dirs += () if headers_only and toolkit.pins else toolkit.library_dirs
        # A library that is left to the user's wheels is often PyTorch's, which pins an older minor version.
        requirement = toolkit.requirement(source.binary_components, any_minor=source.headers_only)
        pin = toolkit.pin(source.binary_components)
        cached = toolkit.wheels.get(pin[0]) if pin else None
    elif source.library_dirs is None and not source.system:
        library_dirs.append(library.path.parent)
    return Located(
        library=library,
        include_dirs=tuple(dict.fromkeys(include_dirs)),
        own_dirs=tuple(folder for folder in own_dirs if not (folder / VERSION_HEADER).exists()),
        library_dirs=tuple(library_dirs),
        cuda_version=toolkit.cuda_version if toolkit else 0,
        requirement=requirement,
        wheel_folders=wheel.library_folders if wheel else (),
        pin=pin,
        wheel=cached,
        toolkit_wheels=tuple(toolkit.wheels.values()) if toolkit else (),
        target=target,
        version=wheel.version if wheel else "",
    )


def install_command(libraries: Sequence[Located]) -> str:
    return shlex.join(["pip", "install", *sorted({each.requirement for each in libraries if each.requirement})])


def _wheel_of(
    library: Library, toolkit: Toolkit | None, cache_dir: Path, target: Target | None, *, headers_only: bool
) -> OwnWheel | None:
    if library.source.wheel is None or _installed_in(toolkit, library):
        return None
    return OwnReleases.of(library, toolkit, cache_dir, target).fetch(library.version, headers_only=headers_only)


def _installed_in(toolkit: Toolkit | None, library: Library) -> Path | None:
    """The folder of a local toolkit that has the headers of the library's wheel, unless a version is named."""
    if toolkit is None or toolkit.pins or not library.source.wheel or library.version:
        return None
    wheels = [folder.parents[1] for folder in toolkit.include_dirs if folder.match("nvidia/*/include")]
    folders = [*toolkit.include_dirs, *(each for folder in wheels for each in sorted(folder.glob("*/include")))]
    return next((each for each in folders if all((each / name).is_file() for name in library.source.headers)), None)


def _include_dirs(library: Library, wheel: OwnWheel | None) -> list[Path]:
    folders = _folders(library, library.source.include_dirs)
    for folder in folders:
        if not folder.is_dir():
            raise (library.place / "library" / "include_dirs").error(f"{folder} is not a folder.")
    return folders + wheel.include_dirs(library.source.headers) if wheel else folders


def _folders(library: Library, names: Sequence[str]) -> list[Path]:
    return [(library.path.parent / Path(name).expanduser()).resolve() for name in names]

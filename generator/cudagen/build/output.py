"""The package's folder. It is replaced in one step, and files that cudagen did not write stay as they are."""

import ctypes
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cudagen.build.clashes import check_no_clash, users_files_in
from cudagen.build.python import is_compiled_module
from cudagen.errors import CudagenError
from cudagen.files import file_digest, locked

MANIFEST = ".cudagen.json"
_GITIGNORE = ".gitignore"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class Manifest:
    setup: str = ""  # stands for the toolkit and the options: libraries with the same one can share a package
    libraries: list[str] = field(default_factory=list)  # as --library takes them
    sources: str = ""  # stands for all that the sources were made from
    toolchain: str = ""  # "" if they were not compiled
    counts: dict[str, str] = field(default_factory=dict)  # what each library holds, in words
    keys: dict[str, str] = field(default_factory=dict)  # for each module, stands for what it is compiled from
    parts: list[str] = field(default_factory=list)  # the packages within it, one for each major version: "cu12"
    files: dict[str, str] = field(default_factory=dict)  # with their digests


class Output:
    def __init__(self, root: Path, package: str) -> None:
        self.root, self.package, self._names = root, package, package.split(".")
        self.folder = root.joinpath(*self._names)
        self.work_folder = self.folder.with_name(f".{self.folder.name}.cudagen")

    @contextmanager
    def locked(self) -> Iterator[None]:
        check_no_clash(self.package, [], users_files_in(self.root))  # before any folder is made
        with locked(self.work_folder / "lock"):
            if not (self.work_folder / ".gitignore").exists():
                (self.work_folder / ".gitignore").write_text("*\n")
            if (self.work_folder / "old").is_dir() and not self.folder.exists():  # killed between two renames
                (self.work_folder / "old").rename(self.folder)
            self._clean()
            self.check_free()
            try:
                yield
            finally:
                if self.folder.exists() or not (self.work_folder / "old").exists():
                    self._clean()

    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        try:
            return Manifest(**json.loads(path.read_bytes())) if path.exists() else Manifest()
        except (ValueError, TypeError) as error:
            raise CudagenError(
                f"{path} is damaged ({error}), so cudagen cannot tell which files there are its own. "
                "Move that folder away, or choose another --out."
            ) from None

    def part(self, name: str) -> "Output":
        return Output(self.root, f"{self.package}.{name}")

    def files(self) -> list[str]:
        """Those that cudagen wrote, in its parts too."""
        manifest = self.manifest()
        return [*manifest.files, *(f"{part}/{name}" for part in manifest.parts for name in self.part(part).files())]

    def own_paths(self) -> list[Path]:
        return [self.folder / name for name in (*self.manifest().files, MANIFEST)]

    def is_intact(self, manifest: Manifest) -> bool:
        return all(self._is_unchanged(name, known) for name, known in manifest.files.items())

    def still_valid_binaries(self, keys: Mapping[str, str], core: str) -> dict[str, bytes]:
        """The compiled modules there, for any Python, whose sources are still those that `keys` stand for."""
        earlier = self.manifest()
        current = {module for module, key in keys.items() if earlier.keys.get(module) == key}
        return {
            name: (self.folder / name).read_bytes()
            for name, known in earlier.files.items()
            if is_compiled_module(name)
            and {core, name.partition(".")[0]} <= current
            and self._is_unchanged(name, known)
        }

    def _is_unchanged(self, name: str, known: str) -> bool:
        return (self.folder / name).is_file() and file_digest(self.folder / name) == known

    def check_free(self, names: Sequence[str] = ("__init__.py",)) -> None:
        """With no `names`, it finds the clashes that any package would have, before anything is built."""
        if self.folder.is_symlink() or self.folder.is_file():
            raise CudagenError(f"{self.folder} is not a folder that cudagen can replace. Choose another --out.")
        check_no_clash(self.package, names, users_files_in(self.root, {self.folder / name for name in self.files()}))

    def replace(
        self, files: Mapping[str, bytes], manifest: Manifest, check: Callable[[Path], None] | None = None
    ) -> None:
        """`check` is given a root from which the new package can be imported, before it takes its place."""
        self.check_free(list(files))
        earlier = self.manifest()
        if _GITIGNORE in earlier.files or not os.path.lexists(self.folder / _GITIGNORE):
            files = {**files, _GITIGNORE: _ignoring(files)}
        new = self.work_folder.joinpath("new", *self._names)
        new.mkdir(parents=True)
        for name, content in files.items():
            (new / name).parent.mkdir(exist_ok=True)
            (new / name).write_bytes(content)
        digests = {name: file_digest(new / name) for name in sorted(files)}
        (new / MANIFEST).write_text(json.dumps(asdict(manifest) | {"files": digests}, indent=1) + "\n")
        if check:
            check(self.work_folder / "new")
        if not self.folder.exists():
            new.rename(self.folder)
            return
        shutil.copytree(
            self.folder, new, symlinks=True, ignore=self._ours_among, copy_function=_link_or_copy, dirs_exist_ok=True
        )
        if not _exchange(new, self.folder):
            self.folder.rename(self.work_folder / "old")
            new.rename(self.folder)
        for part in earlier.parts:
            if part not in manifest.parts:
                self.part(part).remove()

    def remove(self) -> None:
        names = [path.name for path in self.folder.glob("*")]
        for path in (self.folder / name for name in self._ours_among(str(self.folder), names)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        shutil.rmtree(self.work_folder, ignore_errors=True)
        with suppress(OSError):  # it stays if the user has files in it
            self.folder.rmdir()

    def _ours_among(self, folder: str, names: list[str]) -> list[str]:
        """Of the names in one folder of the package: our files, and our folders if they hold nothing else."""
        ours = set(self.own_paths())
        our_folders = {path.parent for path in ours}

        def is_ours(path: Path) -> bool:
            if path in our_folders:
                return all(map(is_ours, path.iterdir()))
            return path in ours or (path.name == "__pycache__" and path.parent in our_folders)

        return [name for name in names if is_ours(Path(folder, name))]

    def _clean(self) -> None:
        for name in ("new", "old"):
            shutil.rmtree(self.work_folder / name, ignore_errors=True)


def _ignoring(names: Iterable[str]) -> bytes:
    """The files hold NVIDIA's comments. Any that the user keeps beside them stay visible to git."""
    return "".join(f"/{name}\n" for name in sorted([*names, MANIFEST, _GITIGNORE, "__pycache__/"])).encode()


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step; False where the file system cannot."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0

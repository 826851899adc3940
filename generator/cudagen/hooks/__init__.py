"""What a build backend needs of cudagen, to put the package that `[tool.cudagen]` describes into a wheel."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

from cudagen.build import Request
from cudagen.build.clashes import FindFile, check_no_clash
from cudagen.build.majors import build_package
from cudagen.build.output import MANIFEST, Output
from cudagen.build.wheel import shipped_files
from cudagen.choices import (
    CACHE_VARIABLE,
    DEFAULT_LIBRARIES,
    TARGET_VARIABLE,
    chosen_options,
    chosen_sources,
    default_cache,
    libraries_for,
)
from cudagen.config import BUILD_KEYS, TABLE, read_config
from cudagen.errors import CudagenError
from cudagen.options import Options
from cudagen.targets import require_linux


class Project:
    def __init__(self, root: Path, *, is_editable: bool = False) -> None:
        require_linux()
        self.root = root.resolve()
        config = read_config(self.root)
        if config is None:
            raise CudagenError(f"{self.root / 'pyproject.toml'} has no [{TABLE}] to say what to build.")
        values = config.values_for("build", BUILD_KEYS)
        libraries = values.get("libraries", DEFAULT_LIBRARIES)
        values["target"] = None if is_editable else os.environ.get(TARGET_VARIABLE) or values.get("target")
        choices = {each.name: values[each.name] for each in fields(Options) if each.name in values}
        options = chosen_options(libraries, **choices, for_wheel=not is_editable)
        cache_dir = os.environ.get(CACHE_VARIABLE) or values.get("cache_dir") or default_cache(self.root)
        self.request = Request(None, libraries, options, self.root / cache_dir, values.get("out"))
        self._toolkits = chosen_sources(
            values.get("cuda_version", ()), values.get("cuda_home", ()), libraries_for(libraries, options)
        )

    def build_for_wheel(self, scratch: Path, packed: FindFile) -> dict[str, Path]:
        """The files in `scratch`, by their paths in the wheel. `packed` finds what else the wheel will have."""
        output = self.build_in(scratch)
        check_no_clash(output.package, output.files(), packed)
        return shipped_files(output, self.request.options)

    def build_in(self, folder: Path) -> Output:
        return build_package(replace(self.request, out=folder), self._toolkits).output

    def in_sources(self, known: Sequence[Path]) -> Output | None:
        """The bindings' place in the source tree, if that has their outermost package. `known` are the backend's roots.

        A file of the user's that is in their way is refused, even one that the backend would leave out.
        """
        package = self.request.options.package
        root = next((root for root in self._roots(known) if (root / package.partition(".")[0]).is_dir()), None)
        if root is None:
            return None
        output = Output(root, package)
        output.check_free()
        return output

    def built_earlier(self, known: Sequence[Path]) -> Iterator[Path]:
        """The files and work folders that cudagen has left in the project, which no backend may pack."""
        for root in (*self._roots(known), *self.root.glob("generated/*/"), *self.root.glob("generated/*/*-*/")):
            output = Output(root.resolve(), self.request.options.package)
            parts = (output.part(path.parent.name) for path in output.folder.glob(f"*/{MANIFEST}"))
            for each in (output, *parts):
                yield from (each.work_folder, *each.own_paths())

    def _roots(self, known: Sequence[Path]) -> list[Path]:
        """`out` is last, since it may hold an earlier build and nothing of the user's."""
        return [*known, self.root / "src", self.root, *filter(None, [self.request.out])]


@contextmanager
def plain_errors() -> Iterator[None]:
    """A frontend shows the backend's output, in which a traceback would bury the cause."""
    try:
        yield
    except (CudagenError, OSError) as error:
        raise SystemExit(f"cudagen: {error}") from None

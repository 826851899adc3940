"""What a build backend needs of cudagen, to put the package that `[tool.cudagen]` describes into a wheel."""

from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

import click

from cudagen.build.majors import build_package
from cudagen.build.output import Output
from cudagen.build.wheel import shipped_files
from cudagen.cli import main
from cudagen.cli._building import requested
from cudagen.cli.build import command
from cudagen.config import MAIN_COMMAND, TABLE, read_config
from cudagen.errors import CudagenError


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        config = read_config(self.root)
        if config is None:
            raise CudagenError(f"{self.root / 'pyproject.toml'} has no [{TABLE}] to say what to build.")
        group = click.Context(main)
        group.invoked_subcommand = MAIN_COMMAND
        defaults = config.defaults(group)[MAIN_COMMAND]
        with chdir(self.root), command.make_context(MAIN_COMMAND, [], default_map=defaults) as context:
            request, self._sources = requested(**context.params)
        self.request = replace(request, cache_dir=self.root / request.cache_dir, wheel=False)

    def build_for_wheel(self, scratch: Path) -> dict[str, Path]:
        """The files in `scratch`, by their paths in the wheel."""
        return shipped_files(self.build_in(scratch), self.request.options)

    def build_in(self, folder: Path) -> Output:
        return build_package(replace(self.request, out=folder), self._sources).output

    def source_folder(self, known: Iterable[Path] = ()) -> Path | None:
        """The folder that has the package which the bindings nest in, if they do. `known` are the backend's."""
        outermost, _, rest = self.request.options.package.partition(".")
        folders = (*filter(None, [self.request.out]), *known, self.root / "src", self.root)
        return next((folder for folder in folders if rest and (folder / outermost).is_dir()), None)


@contextmanager
def plain_errors() -> Iterator[None]:
    """A frontend shows the backend's output, in which a traceback would bury the cause."""
    try:
        yield
    except (CudagenError, click.ClickException) as error:
        raise SystemExit(f"cudagen: {error}") from None

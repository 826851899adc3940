"""The build hook for hatchling: `[tool.hatch.build.hooks.cudagen]`."""

import glob
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl
from pathspec import GitIgnoreSpec

from cudagen.build.output import Output
from cudagen.build.wheel import wheel_tag
from cudagen.config import TABLE
from cudagen.errors import CudagenError
from cudagen.hooks import Project, plain_errors

_OF_ANY_HOOK = {"dependencies", "enable-by-default", "require-runtime-dependencies", "require-runtime-features"}


class CudagenHook(BuildHookInterface[Any]):
    PLUGIN_NAME = "cudagen"

    @plain_errors()
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if unknown := sorted(self.config.keys() - _OF_ANY_HOOK):
            raise CudagenError(f"The hook's table has no key {unknown[0]!r}. cudagen's options go in [{TABLE}].")
        project = Project(Path(self.root))
        sources = project.source_folder(project.root / folder for folder in self.build_config.sources)
        self._exclude(project, sources)
        if self.target_name != "wheel":
            return
        build_data.update(pure_python=False, tag=wheel_tag(project.request.options))
        if version == "editable" and sources:
            project.build_in(sources)
            return
        self._scratch = TemporaryDirectory(prefix="cudagen-")  # it lasts as long as the hook
        files = project.build_for_wheel(Path(self._scratch.name))
        build_data["force_include"] |= {str(path): place for place, path in files.items()}

    def _exclude(self, project: Project, sources: Path | None) -> None:
        """hatchling reads only the project's own .gitignore, so it would pack the cache and earlier builds."""
        paths = [project.request.cache_dir.resolve(), *_built_earlier(project, sources)]
        within = (path.relative_to(project.root) for path in paths if project.root in path.parents)
        ours = GitIgnoreSpec.from_lines(f"/{glob.escape(path.as_posix())}" for path in within)
        theirs = self.build_config.exclude_spec
        self.build_config.exclude_spec = ours if theirs is None else theirs + ours


def _built_earlier(project: Project, sources: Path | None) -> Iterator[Path]:
    for folder in filter(None, (project.request.out, sources, *project.root.glob("generated/*/"))):
        output = Output(folder.resolve(), project.request.options.package)
        for each in (output, *map(output.part, output.manifest().parts)):
            yield from (each.work_folder, *each.own_paths())


@hookimpl
def hatch_register_build_hook() -> type[CudagenHook]:
    return CudagenHook

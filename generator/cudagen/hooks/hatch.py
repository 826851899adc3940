"""The build hook for hatchling: `[tool.hatch.build.hooks.cudagen]`."""

import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl
from pathspec import GitIgnoreSpec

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
        project = Project(Path(self.root), is_editable=version == "editable")
        roots = [project.root / folder for folder in self.build_config.sources]
        in_sources = project.in_sources(roots)
        self._exclude(project, roots)
        if self.target_name != "wheel":
            return
        build_data.update(pure_python=False, tag=wheel_tag(project.request.options))
        packed = {
            file.distribution_path: Path(file.path) for file in self.build_config.builder.recurse_included_files()
        }
        package = project.request.options.package
        shares_a_folder = "." in package or any(place.startswith(f"{package}/") for place in packed)
        if version == "editable" and in_sources and shares_a_folder:
            project.build_in(in_sources.root)
            return
        self._scratch = TemporaryDirectory(prefix="cudagen-")  # it lasts as long as the hook
        files = project.build_for_wheel(Path(self._scratch.name), packed.get)
        build_data["force_include"] |= {str(path): place for place, path in files.items()}

    def _exclude(self, project: Project, roots: list[Path]) -> None:
        """hatchling reads only the project's own .gitignore, so it would pack the cache and earlier builds."""
        paths = [project.request.cache_dir.resolve(), *project.built_earlier(roots)]
        within = (path.relative_to(project.root) for path in paths if project.root in path.parents)
        ours = GitIgnoreSpec.from_lines(f"/{glob.escape(path.as_posix())}" for path in within)
        theirs = self.build_config.exclude_spec
        self.build_config.exclude_spec = ours if theirs is None else theirs + ours


@hookimpl
def hatch_register_build_hook() -> type[CudagenHook]:
    return CudagenHook

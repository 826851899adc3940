"""For a setup.py: `setup(**arguments())`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from setuptools import Command, Distribution
from setuptools.command.build import build

from cudagen.build.wheel import wheel_tag
from cudagen.errors import CudagenError
from cudagen.hooks import Project, plain_errors


@plain_errors()
def arguments() -> dict[str, Any]:
    options = Project(Path.cwd()).request.options
    oldest_python = wheel_tag(options).partition("-")[0]
    return {
        "cmdclass": {"build": Build, "build_cudagen": BuildBindings},
        "distclass": CompiledDistribution,
        "options": {"bdist_wheel": {"py_limited_api": oldest_python}} if options.abi3 else {},
    }


class CompiledDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class Build(build):
    sub_commands: ClassVar[list[Any]] = [*build.sub_commands, ("build_cudagen", None)]


class BuildBindings(Command):
    editable_mode = False
    build_lib: str | None

    def initialize_options(self) -> None:
        self.build_lib = None

    def finalize_options(self) -> None:
        self.set_undefined_options("build", ("build_lib", "build_lib"))

    @plain_errors()
    def run(self) -> None:
        project = Project(Path.cwd())
        if self.editable_mode:
            named = (self.distribution.package_dir or {}).get("")
            sources = project.source_folder([project.root / named] if named else [])
            if sources is None:
                raise CudagenError("For an editable install, nest the bindings in your package, as in acme._cuda.")
            project.build_in(sources)
            return
        assert self.build_lib
        shutil.rmtree(Path(self.build_lib, *project.request.options.package.split(".")), ignore_errors=True)
        with TemporaryDirectory(prefix="cudagen-") as scratch:
            for place, path in project.build_for_wheel(Path(scratch)).items():
                Path(self.build_lib, place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, Path(self.build_lib, place))

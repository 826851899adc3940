"""For a setup.py: `setup(**arguments())`."""

import shutil
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, cast

from setuptools import Command, Distribution
from setuptools.command.build import build
from setuptools.command.build_py import build_py

from cudagen.build.clashes import users_files_in
from cudagen.build.output import Output
from cudagen.build.wheel import wheel_tag
from cudagen.errors import CudagenError
from cudagen.hooks import Project, plain_errors


@plain_errors()
def arguments() -> dict[str, Any]:
    options = Project(Path.cwd()).request.options
    python, _, platform = wheel_tag(options).split("-")
    tags = {"py_limited_api": python} if options.abi3 else {}
    tags |= {"plat_name": platform} if options.target else {}
    return {
        "cmdclass": {"build": Build, "build_py": BuildOwnPython, "build_cudagen": BuildBindings},
        "distclass": CompiledDistribution,
        "options": {"bdist_wheel": tags},
    }


class CompiledDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class Build(build):
    sub_commands: ClassVar[list[Any]] = [*build.sub_commands, ("build_cudagen", None)]

    def run(self) -> None:
        cast(BuildBindings, self.get_finalized_command("build_cudagen")).prepare()
        super().run()


class BuildOwnPython(build_py):
    """Passes over what cudagen has written in the source tree, and takes the user's files beside it."""

    def find_package_modules(self, package: str, package_dir: Any) -> list[tuple[str, str, str]]:
        found = super().find_package_modules(package, package_dir)  # type: ignore[no-untyped-call]
        return [each for each in found if self._is_users(each[2])]

    def find_data_files(self, package: str, src_dir: Any) -> list[str]:
        return list(filter(self._is_users, super().find_data_files(package, src_dir)))

    def _is_users(self, file: str) -> bool:
        path = Path(file).resolve()
        return self._generated.isdisjoint((path, *path.parents))

    @cached_property
    @plain_errors()
    def _generated(self) -> set[Path]:
        project = Project(Path.cwd())
        return {path.resolve() for path in project.built_earlier(_import_roots(self, project))}


class BuildBindings(Command):
    """A step of `build`, after setuptools' `SubCommand` protocol."""

    editable_mode = False
    build_lib: str

    def initialize_options(self) -> None:
        self.build_lib = None  # type: ignore[assignment]  # setuptools fills in the options that are None
        self._copies: list[str] = []

    def finalize_options(self) -> None:
        self.set_undefined_options("build", ("build_lib", "build_lib"))
        self._project = Project(Path.cwd())

    @plain_errors()
    def prepare(self) -> None:
        """Runs before the user's files are copied to `build_lib`, which setuptools keeps from one build to the next."""
        self._in_sources()
        shutil.rmtree(self._in_build(), ignore_errors=True)

    @plain_errors()
    def run(self) -> None:
        if self.editable_mode:
            if (in_sources := self._in_sources()) is None:
                raise CudagenError("For an editable install, nest the bindings in your package, as in acme._cuda.")
            Project(Path.cwd(), is_editable=True).build_in(in_sources.root)
            return
        with TemporaryDirectory(prefix="cudagen-") as scratch:
            packed = users_files_in(Path(self.build_lib))
            for place, path in self._project.build_for_wheel(Path(scratch), packed).items():
                Path(self.build_lib, place).parent.mkdir(parents=True, exist_ok=True)
                self._copies.append(str(shutil.copy(path, Path(self.build_lib, place))))

    @plain_errors()
    def get_source_files(self) -> list[str]:
        """It adds none, but checks the sources: a wheel that is made from an sdist cannot see what that left out."""
        self._in_sources()
        return []

    def get_outputs(self) -> list[str]:
        return [*self._copies, *self.get_output_mapping()]

    def get_output_mapping(self) -> dict[str, str]:
        """A strict editable install has only the files that are named here."""
        output = self._in_sources() if self.editable_mode else None
        if output is None:
            return {}
        return {str(self._in_build() / name): str(output.folder / name) for name in output.files()}

    def _in_build(self) -> Path:
        return Path(self.build_lib, *self._project.request.options.package.split("."))

    def _in_sources(self) -> Output | None:
        python = self.get_finalized_command("build_py")
        output = self._project.in_sources(_import_roots(python, self._project))
        if output is None:
            return None
        if output.package not in (self.distribution.packages or ()):
            if modules := set(output.folder.rglob("*.py")) - {output.folder / name for name in output.files()}:
                raise CudagenError(
                    f"{min(modules)} is yours, and would be left out: {output.package} is not among "
                    "setuptools' packages. Add it to them, or take it out of their `exclude`."
                )
            if "." not in output.package:  # an editable install would not see it
                return None
        return output


def _import_roots(python: build_py, project: Project) -> list[Path]:
    outermost = project.request.options.package.partition(".")[0]
    return [(project.root / python.get_package_dir(outermost)).parent]

"""Everything from a toolkit to an importable package."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudagen import progress
from cudagen.build.compile import Toolchain, compile_modules, find_toolchain
from cudagen.build.output import Manifest, Output
from cudagen.errors import CudagenError
from cudagen.files import digest, file_digest, source_digest
from cudagen.model.serialize import loads
from cudagen.options import Options
from cudagen.parse import model_text
from cudagen.selection import Selection, select
from cudagen.toolkit.contents import VERSION_HEADER


@dataclass(frozen=True)
class Request:
    source: str | Path  # a version, or a toolkit's folder
    libraries: Sequence[str]
    options: Options
    cache_dir: Path
    out: Path | None = None
    compiles: bool = True
    wheel: bool = False


@dataclass(frozen=True)
class Result:
    selection: Selection
    output: Output
    counts: dict[str, str]
    was_current: bool
    wheel: Path | None


def build(request: Request) -> Result:
    toolchain = find_toolchain() if request.compiles else None  # before any download
    with progress.stage("Finding the headers"):
        selection = select(request.source, request.libraries, request.cache_dir)
    toolkit, options = selection.toolkit, request.options
    output = Output(request.out or Path("generated", toolkit.release), options.package)
    setup = digest(toolkit.version, file_digest(toolkit.include_dirs[0] / VERSION_HEADER), repr(options))
    with output.locked():
        earlier = output.manifest()
        names = [library.name for library in selection.libraries]
        if earlier.setup == setup and set(earlier.libraries) - set(names):  # they stay in the package
            every = select(request.source, [*names, *earlier.libraries], request.cache_dir)
            selection = replace(every, lacking=selection.lacking)
        was_current = _bring_up_to_date(request, selection, output, setup, toolchain)
        wheel = None
        if request.wheel:
            from cudagen.build.wheel import write_wheel

            needs = filter(None, map(selection.toolkit.requirement, selection.libraries))
            wheel = write_wheel(output, options.package, toolkit.version, output.manifest().libraries, needs)
        return Result(selection, output, output.manifest().counts, was_current, wheel)


def _bring_up_to_date(
    request: Request, selection: Selection, output: Output, setup: str, toolchain: Toolchain | None
) -> bool:
    """True if it already was."""
    toolkit, options, earlier = selection.toolkit, request.options, output.manifest()
    with progress.stage("Reading the headers") as step:
        models = {}
        for library in selection.libraries:
            step(library.name)
            models[library.name] = model_text(library, toolkit, request.cache_dir)
    made_from = digest(setup, source_digest("plan", "render.py", "libraries", "templates"), *models.values())
    has_binaries = any(library.binary_components for library in selection.libraries)
    library_dirs = toolkit.library_dirs if has_binaries else ()
    is_compiled = not toolchain or earlier.toolchain == toolchain.identity
    if earlier.sources == made_from and is_compiled and output.is_intact(earlier, library_dirs):
        return True

    with progress.stage("Writing the sources"):
        # Imported late, since a run with nothing to do needs neither.
        from cudagen.plan import plan_package
        from cudagen.render import render_package

        plan = plan_package([loads(text) for text in models.values()], options)
        sources = render_package(plan, toolkit.version)
    output.check_free(list(sources))
    files = {name: text.encode() for name, text in sources.items()}
    if toolchain:
        files |= compile_modules(toolchain, sources, models, options.package, toolkit.include_dirs, request.cache_dir)

    def check(root: Path) -> None:
        if toolchain:
            with progress.stage("Importing"):
                _import(root, [f"{options.package}.{name}" for name in models])

    counts = {module.name: module.summary for module in plan.modules}
    manifest = Manifest(setup, list(models), made_from, toolchain.identity if toolchain else "", counts)
    output.replace(files, library_dirs, manifest, check)
    return False


def _import(root: Path, modules: list[str]) -> None:
    script = "import sys; sys.path.insert(0, sys.argv[1]); [*map(__import__, sys.argv[2:])]"
    result = subprocess.run(
        [sys.executable, "-ISB", "-c", script, root, *modules], capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        said = result.stderr.strip()[-2000:] or f"Python ended with status {result.returncode}."
        raise CudagenError(f"The package was compiled but cannot be imported:\n{said}")

"""Everything from a toolkit to an importable package."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen import progress
from cudagen.build.compile import Toolchain, compile_modules, find_toolchain, source_keys
from cudagen.build.output import Manifest, Output
from cudagen.errors import CudagenError
from cudagen.files import digest, source_digest
from cudagen.model.serialize import loads
from cudagen.options import Options
from cudagen.parse import parsed
from cudagen.selection import Selection, select, select_also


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
    removed: list[str]  # compiled modules of an earlier build that no longer suit the package


def build(request: Request) -> Result:
    toolchain = find_toolchain() if request.compiles else None  # before any download
    with progress.stage("Finding the headers"):
        selection = select(request.source, request.libraries, request.cache_dir)
    toolkit, options = selection.toolkit, request.options
    output = Output(request.out or Path("generated", toolkit.release), options.package)
    setup = digest(toolkit.version, repr(options))
    with output.locked():
        earlier = output.manifest()
        if earlier.setup == setup:  # its libraries stay in the package
            selection = select_also(selection, request.source, earlier.libraries, request.cache_dir)
        was_current = _bring_up_to_date(request, selection, output, setup, toolchain)
        wheel = None
        if request.wheel:
            from cudagen.build.wheel import write_wheel

            needs = filter(None, map(selection.toolkit.requirement, selection.libraries))
            wheel = write_wheel(output, options.package, toolkit.version, output.manifest().libraries, needs)
        now = output.manifest()
        removed = [name for name in earlier.files if name.endswith(".so") and name not in now.files]
        return Result(selection, output, now.counts, was_current, wheel, removed)


def _bring_up_to_date(
    request: Request, selection: Selection, output: Output, setup: str, toolchain: Toolchain | None
) -> bool:
    """True if it already was."""
    toolkit, options, earlier = selection.toolkit, request.options, output.manifest()
    with progress.stage("Reading the headers") as step:
        models, headers = {}, {}
        for library in selection.libraries:
            step(library.name)
            read = parsed(library, toolkit, request.cache_dir)
            models[library.name], headers[library.name] = read.model, read.headers_digest
    own_source = source_digest("plan", "render.py", "libraries", "templates")
    made_from = digest(setup, own_source, *models.values(), *headers.values())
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
    keys = source_keys(sources, headers, options.package)
    files = {name: text.encode() for name, text in sources.items()} | output.still_valid_binaries(keys)
    if toolchain:
        files |= compile_modules(toolchain, sources, keys, options.package, toolkit.include_dirs, request.cache_dir)

    def check(root: Path) -> None:
        if toolchain:
            with progress.stage("Importing"):
                _import(root, [f"{options.package}.{name}" for name in models])

    counts = {module.name: module.summary for module in plan.modules}
    manifest = Manifest(setup, list(models), made_from, toolchain.identity if toolchain else "", counts, keys)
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

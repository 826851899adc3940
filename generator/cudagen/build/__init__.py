"""Everything from a toolkit to an importable package."""

import logging
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cudagen import progress
from cudagen.build import kernels
from cudagen.build.compile import Extension, Toolchain, compile_modules, find_toolchain
from cudagen.build.output import Manifest, Output
from cudagen.build.python import is_compiled_module
from cudagen.choices import libraries_for
from cudagen.errors import CudagenError
from cudagen.files import digest, file_digest, source_digest
from cudagen.model.serialize import loads
from cudagen.options import Options
from cudagen.parse import Parsed, parsed
from cudagen.selection import Selection, ToolkitSource, libraries_named, select
from cudagen.targets import runs_here


@dataclass(frozen=True)
class Request:
    source: ToolkitSource | None
    libraries: Sequence[str]
    options: Options
    cache_dir: Path
    out: Path | None = None
    compiles: bool = True
    wheel: bool = False

    @property
    def all_libraries(self) -> list[str]:
        return libraries_for(self.libraries, self.options)

    @property
    def optional_libraries(self) -> set[str]:
        """Those that only the kernels have brought. Whoever installs the package needs no NVRTC for them."""
        return set(libraries_for([], self.options)) - {each.name for each in libraries_named(self.libraries)}

    def select(self, if_present: Sequence[str] = ()) -> Selection:
        """A library that cannot be loaded here is not downloaded."""
        target = self.options.target
        return select(
            self.source,
            self.all_libraries,
            self.cache_dir,
            if_present=if_present,
            headers_only=not runs_here(target),
            target=target,
        )


@dataclass(frozen=True)
class Result:
    selection: Selection
    output: Output
    counts: dict[str, str]
    was_current: bool
    wheel: Path | None
    removed: list[str]  # compiled modules of an earlier build that no longer suit the package


def build(request: Request) -> Result:
    options = request.options
    # Before any download of NVIDIA's.
    toolchain = find_toolchain(options.abi3, options.target, request.cache_dir) if request.compiles else None
    with progress.stage("Finding the headers"):
        selection = request.select()
    toolkit = selection.toolkit
    output = Output(request.out or default_out([selection], options), options.package)
    setup = digest(toolkit.version if toolkit else "", repr(options))
    with output.locked():
        earlier, earlier_files = output.manifest(), output.files()
        chosen = {each.library.reference for each in selection.libraries}
        if earlier.setup == setup and not chosen.issuperset(earlier.libraries):  # those stay in the package
            selection = request.select(if_present=earlier.libraries)
        for doubt in filter(None, (each.soname_doubt for each in selection.libraries)):
            logging.getLogger(__name__).warning("%s", doubt)
        was_current = _bring_up_to_date(request, selection, output, setup, toolchain)
        wheel = None
        if request.wheel:
            from cudagen.build.wheel import write_wheel

            wheel = write_wheel(output, options, [selection], request.optional_libraries)
        return Result(selection, output, output.manifest().counts, was_current, wheel, lost(earlier_files, output))


def default_out(selections: Sequence[Selection], options: Options) -> Path:
    names = (each.toolkit.release if each.toolkit else each.named[0].library.name for each in selections)
    return Path("generated", "+".join(names), options.target.name if options.target else "")


def lost(earlier_files: Sequence[str], output: Output) -> list[str]:
    """The compiled modules that the package had, and no longer has."""
    files = set(output.files())
    return [name for name in earlier_files if is_compiled_module(name) and name not in files]


def _bring_up_to_date(
    request: Request, selection: Selection, output: Output, setup: str, toolchain: Toolchain | None
) -> bool:
    """True if it already was."""
    with progress.stage("Reading the headers") as step:
        read: dict[str, Parsed] = {}
        for located in selection.libraries:
            step(located.library.name)
            read[located.library.name] = parsed(located, request.cache_dir)
    kernel_sources = kernels.read_sources(request.options)
    made_from = digest(
        setup,
        selection.version_of(request.options),
        kernels.digest_of(kernel_sources),
        source_digest("spec", "plan", "emit", "templates"),
        *(
            repr((each.library.digest, each.library_dirs, each.wheel_folders, each.pin, each.requirement))
            for each in selection.libraries
        ),
        *(part for each in read.values() for part in (each.model, each.headers_digest)),
    )
    earlier = output.manifest()
    is_compiled = not toolchain or earlier.toolchain == toolchain.identity
    if earlier.sources == made_from and is_compiled and output.is_intact(earlier):
        return True
    manifest = Manifest(setup, [each.library.reference for each in selection.libraries], made_from)
    _write(request, selection, read, kernel_sources, output, manifest, toolchain)
    return False


def _write(
    request: Request,
    selection: Selection,
    read: Mapping[str, Parsed],
    kernel_sources: dict[str, Any],
    output: Output,
    manifest: Manifest,
    toolchain: Toolchain | None,
) -> None:
    # Imported late, since a run with nothing to do needs none of them.
    from cudagen.emit import CORE, emit_package
    from cudagen.emit.report import summary
    from cudagen.plan import plan_package
    from cudagen.plan.emptiness import refuse_empty
    from cudagen.plan.wrong_headers import refuse_wrong_headers

    options, located = request.options, {each.library.name: each for each in selection.libraries}
    package, nvrtc = options.package, kernels.local_nvrtc(request.source, request.cache_dir) if kernel_sources else None
    headers = kernels.kernel_headers(request.source, nvrtc, request.cache_dir) if nvrtc else []
    static = {
        name: each.static_library(request.cache_dir) for name, each in located.items() if options.replaces_nvidias
    }
    with progress.stage("Writing the sources"):
        models = [(each.library, loads(read[name].model)) for name, each in located.items()]
        for model in models:
            refuse_wrong_headers(*model)
        plan = plan_package(models, options)
        refuse_empty(plan, {each.library.name for each in selection.named} - request.optional_libraries)
        release, linked = selection.toolkit.release if selection.toolkit else "", list(filter(static.get, static))
        made = emit_package(plan, located, selection.version_of(options), release, headers, linked)
    shipped = {}
    if nvrtc:
        with progress.stage("Compiling the kernels"):
            shipped = kernels.compiled_modules(kernel_sources, options, nvrtc, headers, made.files)
    output.check_free([*made.files, *shipped])
    extensions = []
    for module, compiled in made.extensions.items():
        sources, library = {name: made.files[name] for name in compiled.files}, compiled.library
        if library is None:
            extensions.append(Extension(module, "", sources))
        elif not compiled.is_module and (archive := static[library]):
            extensions.append(Extension(module, package, sources, (), file_digest(archive), archive))
        else:
            flags = located[library].include_flags
            extensions.append(Extension(module, package, sources, flags, read[library].headers_digest))
    keys = {extension.module: extension.key for extension in extensions}
    files = {name: text.encode() for name, text in made.files.items()} | output.still_valid_binaries(keys, CORE)
    files |= shipped
    if toolchain:
        files |= compile_modules(toolchain, extensions, request.cache_dir)

    def check(root: Path) -> None:
        if toolchain and runs_here(options.target):
            modules = (name for name, compiled in made.extensions.items() if compiled.is_module)
            with progress.stage("Importing"):
                _import(root, [f"{package}.{name}" for name in (*modules, *kernel_sources)])

    counts = {module.name: summary(module) for module in plan.modules}
    counts |= {name: f"{counts[name]}, from release {each.version}" for name, each in located.items() if each.version}
    counts |= {name: f"kernels for {', '.join(request.options.arch)}" for name in kernel_sources}
    output.replace(
        files, replace(manifest, toolchain=toolchain.identity if toolchain else "", counts=counts, keys=keys), check
    )


def _import(root: Path, modules: list[str]) -> None:
    script = "import sys; sys.path.insert(0, sys.argv[1]); [*map(__import__, sys.argv[2:])]"
    result = subprocess.run(
        [sys.executable, "-ISB", "-c", script, root, *modules], capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        said = result.stderr.strip()[-2000:] or f"Python ended with status {result.returncode}."
        raise CudagenError(f"The package was compiled but cannot be imported:\n{said}")

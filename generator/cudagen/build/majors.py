"""A package for several major versions of CUDA: a whole one for each, and modules that pick among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudagen import progress
from cudagen.build import Request, Result, build, default_out, lost
from cudagen.build.output import Manifest, Output
from cudagen.errors import CudagenError
from cudagen.files import digest, source_digest
from cudagen.options import Options
from cudagen.selection import Selection, ToolkitSource


@dataclass(frozen=True)
class Package:
    output: Output
    builds: list[Result]  # the oldest toolkit first
    wheel: Path | None
    removed: list[str]


def build_package(request: Request, sources: Sequence[ToolkitSource]) -> Package:
    """`sources` take the place of the request's own. With fewer than two, the package has no parts."""
    if len(sources) < 2:
        result = build(replace(request, source=next(iter(sources), None)))
        return Package(result.output, [result], result.wheel, result.removed)
    chosen = _by_major(request, sources)
    output = Output(
        request.out or default_out([selection for _, selection in chosen.values()], request.options),
        request.options.package,
    )
    with output.locked():
        earlier_files, builds = output.files(), {}
        for major, (source, _) in chosen.items():
            options = replace(request.options, package=output.part(f"cu{major}").package)
            builds[major] = build(replace(request, source=source, options=options, out=output.root, wheel=False))
        selections = {major: result.selection for major, result in builds.items()}
        _write_choosers(output, selections, request.options)
        wheel = None
        if request.wheel:
            from cudagen.build.wheel import write_wheel

            wheel = write_wheel(output, request.options, list(selections.values()), request.optional_libraries)
        return Package(output, list(builds.values()), wheel, lost(earlier_files, output))


def _by_major(request: Request, sources: Sequence[ToolkitSource]) -> dict[int, tuple[ToolkitSource, Selection]]:
    if request.options.replaces_nvidias:
        raise CudagenError("The packages that use cuda.bindings need one major version. Name just one toolkit.")
    chosen: dict[int, tuple[ToolkitSource, Selection]] = {}
    for source in sources:
        with progress.stage("Finding the headers"):
            selection = replace(request, source=source).select()
        assert selection.toolkit
        major = selection.toolkit.major
        if major in chosen:
            raise CudagenError(
                f"{chosen[major][0]} and {source} are both CUDA {major}, and a package holds one toolkit of each "
                "major version. Keep the newer: its bindings work with that version's older libraries too."
            )
        chosen[major] = source, selection
    return dict(sorted(chosen.items()))


def _write_choosers(output: Output, selections: dict[int, Selection], options: Options) -> None:
    shipped = [path.stem for path in options.kernels]
    libraries = {major: [each.library for each in selection.libraries] for major, selection in selections.items()}
    described = repr({major: [each.digest for each in listed] for major, listed in libraries.items()})
    made_from = digest(source_digest("libraries", "emit", "templates"), described, repr(options.target), *shipped)
    earlier = output.manifest()
    if earlier.sources == made_from and output.is_intact(earlier):
        return
    from cudagen.emit.majors import emit_choosers

    files = {
        name: text.encode() for name, text in emit_choosers(output.package, libraries, shipped, options.target).items()
    }
    output.replace(files, Manifest(sources=made_from, parts=[f"cu{major}" for major in selections]))

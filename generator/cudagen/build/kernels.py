"""Compiles the files of `--kernels`, with the very code that a package's `kernels.compile` runs."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from cudagen.errors import CudagenError
from cudagen.files import digest
from cudagen.options import Options
from cudagen.selection import ToolkitSource, select, toolkit_for
from cudagen.toolkit import Located

# The toolkit's parts whose headers a kernel may include.
_COMPONENTS = ("cudart", "crt|nvcc", "cccl")


def _of_runtime(module: str) -> Any:
    return import_module(f"cudagen.templates.runtime.package._kernels.{module}")


def read_sources(options: Options) -> dict[str, Any]:
    """By the name of each one's module."""
    sources = _of_runtime("sources") if options.kernels else None
    return {
        path.stem: sources.Source(sources.text_of(path.read_bytes()), str(path), options.kernel_options, {})
        for path in options.kernels
        if sources
    }


def digest_of(sources: dict[str, Any]) -> str:
    return digest(*(ascii((each.text, each.options, sorted(each.contents.items()))) for each in sources.values()))


def local_nvrtc(source: ToolkitSource | None, cache_dir: Path) -> Located:
    """The one that runs on this machine. What it compiles serves every target."""
    return select(source, ["nvrtc"], cache_dir).named[0]


def kernel_headers(source: ToolkitSource | None, nvrtc: Located, cache_dir: Path) -> list[Path]:
    assert source is not None
    wanting = replace(nvrtc.library, source=replace(nvrtc.library.source, components=_COMPONENTS))
    folders = toolkit_for(source, [wanting], cache_dir).include_dirs
    return [each for folder in folders for each in (folder, folder / "cccl") if each.is_dir()]


def compiled_modules(
    sources: dict[str, Any], options: Options, nvrtc: Located, headers: Sequence[Path], taken: Collection[str]
) -> dict[str, bytes]:
    """The files of each module. `taken` are the package's other files."""
    from cudagen.emit.kernels import shipped_module
    from cudagen.emit.rendering import Renderer, lazy_names

    render = Renderer(options.package, f"{nvrtc.major}.{nvrtc.cuda_version % 1000 // 10}")
    files: dict[str, bytes] = {}
    compiler = _of_runtime("compiler").Compiler(_nvrtc_file(nvrtc), list(map(str, headers)))
    for name, source in sources.items():
        if name in {*(each.split(".")[0].split("/")[0] for each in taken), *lazy_names([])}:
            raise CudagenError(f"{source.path} would be the module {name}, which the package has already. Rename it.")
        if source.has_computed_include:
            raise CudagenError(
                f"{source.path} has an #include that does not plainly name its file. Write the name there."
            )
        try:
            binary, portable = compiler.compile(source, options.arch), source.portable()
        except (_of_runtime("errors").CompileError, ValueError) as error:
            raise CudagenError(str(error)) from None
        if not binary.signatures and not source.templates():
            raise CudagenError(f"{source.path} has no kernel. Give --kernels a file with a __global__ function.")
        if binary.warnings:
            logging.getLogger(__name__).warning("%s", binary.warnings)
        texts = shipped_module(render, name, portable, binary.signatures, source.templates())
        files |= {place: text.encode() for place, text in texts.items()}
        files[f"{name}.kernels"] = bytes(binary._replace(warnings=""))
    return files


def _nvrtc_file(nvrtc: Located) -> str:
    soname = nvrtc.library.soname_for(nvrtc.major)
    path = next(filter(Path.is_file, (folder / soname for folder in nvrtc.library_dirs)), None)
    if path is None:
        raise CudagenError(f"--kernels needs {soname}, which this toolkit lacks. Use --cuda-version.")
    return str(path)

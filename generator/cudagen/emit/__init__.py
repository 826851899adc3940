"""A plan -> the text of every file of the package."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from cudagen.emit import kernels, runtime
from cudagen.emit.module import ModuleText
from cudagen.emit.rendering import Renderer, lazy_names, marked_for_pyright
from cudagen.emit.traced import traced_facts
from cudagen.plan import Plan
from cudagen.targets import runs_here
from cudagen.toolkit import Located

CORE = "_core"


@dataclass(frozen=True)
class Compiled:
    """One extension module."""

    library: str | None  # whose headers it includes
    files: tuple[str, ...]  # its source, and then what that includes
    is_module: bool = True  # else it is the static library, made into a shared one


@dataclass(frozen=True)
class Package:
    files: dict[str, str]  # by their path in the package
    extensions: dict[str, Compiled]  # by the module's name


def emit_package(
    plan: Plan,
    located: Mapping[str, Located],
    version: str,
    release: str,
    kernel_headers: Sequence[Path] = (),
    linked: Container[str] = (),
) -> Package:
    """`release` is the toolkit's, and empty if there is none. `kernel_headers` are more of its folders.

    `linked` are the libraries that the package holds itself.
    """
    render = Renderer(plan.options.package, release)
    texts = [ModuleText(module, located[module.name]) for module in plan.modules]
    files = runtime.runtime_files(render)
    extensions = {CORE: Compiled(None, (*runtime.OF_CORE_ALONE, *runtime.INTERFACE))}
    searched = [text for text in texts if not text.source.system]
    files["_libraries.py"] = render("libraries.py", texts=searched)
    include_folders: list[Path] = []
    if kernels.has_kernels(located):
        files |= kernels.kernels_files(render, located)
        include_folders = list(dict.fromkeys([*located["driver"].include_dirs, *kernel_headers]))
    if runs_here(plan.options.target):
        files["_built_from.py"] = render("built_from.py", texts=searched, include_folders=include_folders)
    files["py.typed"] = ""
    for text in texts:
        name, context = text.module.name, {"text": text, "module": text.module}
        compiled = {f"{name}.pyx": render("module.pyx", **context), f"{name}_tables.h": render("tables.h", **context)}
        for file in text.interface.files:
            compiled[f"{file.module}.pxd"] = render("declarations.pxd", file=file, **context)
        extensions[name] = Compiled(name, (*compiled, *runtime.INTERFACE))
        files |= compiled
        files[f"{name}.pyi"] = render("module.pyi", **context)
        files[f"_{name}.trace.json"] = traced_facts(text.module, text.tables)
        files[f"{name}.report.md"] = render("report.md", **context)
        if plan.options.replaces_nvidias and text.module.library.capsules:
            extensions[f"cy{name}"] = Compiled(name, (f"cy{name}.c",))
            files[f"cy{name}.c"] = render("capsules.c", **context)
            files[f"_internal/{name}.py"] = render("symbols.py", **context)
        if name in linked:
            extensions[f"_linked_{name}"] = Compiled(name, (f"_linked_{name}.c",), is_module=False)
            files[f"_linked_{name}.c"] = render("linked.c", **context)
    implied: tuple[str, ...] = ()
    if plan.options.replaces_nvidias:
        internal = runtime.files_in(runtime.FOLDER / "package/_internal")
        files |= {f"_internal/{name}": text for name, text in internal.items()}
        files["_version.py"] = render("version.py", version=version, numbers=Version(version).release)
        implied = _implied_imports(texts)
    hidden = sorted({*_hidden_imports(texts), *implied})
    common = {"modules": plan.modules, "version": version, "hidden": hidden, "implied": implied}
    lazy = lazy_names(each.name for each in plan.modules)
    files["__init__.py"] = render("init.py", lazy=lazy, with_streams=_giver_of_streams(texts), **common)
    files["__main__.py"] = render("main.py", texts=texts, version=version)
    return Package(marked_for_pyright(files), extensions)


def _giver_of_streams(texts: Sequence[ModuleText]) -> str:
    """The module whose streams `stream_of` gives: one in which they are a class, if there is any."""
    having = (text.module.name for text in texts if text.stream_type and not text.stream_type.is_int)
    return next(having, CORE)


def _hidden_imports(texts: Sequence[ModuleText]) -> list[str]:
    """What the compiled modules import."""
    names = {CORE, "_elements", "_enums", "_errors", "_hints", "_libraries", "_mangling", "_tracer"}
    for text in texts:
        names.update(text.defining_lenders)
        if text.module.library.style.structs == "records":
            names.add("_records")
    return sorted(names)


def _implied_imports(texts: Sequence[ModuleText]) -> tuple[str, ...]:
    """What NVIDIA's package has as attributes once it, or its runtime, is imported."""
    return ("_version", "utils", *(text.module.name for text in texts if text.module.name == "driver"))

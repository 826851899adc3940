"""The files that pick one of a package's major versions."""

from collections.abc import Iterable, Mapping, Sequence

from cudagen.emit import kernels
from cudagen.emit.rendering import Renderer, lazy_names, marked_for_pyright
from cudagen.spec import Library, library_names, load_library
from cudagen.targets import Target


def emit_choosers(
    package: str, libraries: Mapping[int, Sequence[Library]], shipped: Sequence[str], target: Target | None
) -> dict[str, str]:
    """`libraries` has those of each major version, the oldest first. `shipped` are the modules of `--kernels`."""
    render, majors = Renderer(package, ""), list(libraries)
    nvidias = [load_library(name).on(target) for name in library_names()]
    lazy = lazy_names(library.name for each in libraries.values() for library in each)
    files = {"__init__.py": render("majors/init.py", majors=majors, lazy=lazy), "py.typed": ""}
    files["__main__.py"] = render("majors/main.py")
    files["_major.py"] = render(
        "majors/major.py",
        majors=majors,
        own={major: _telling(libraries[major], major, majors) for major in majors},
        every={major: _telling([*libraries[major], *nvidias], major, majors) for major in majors},
        driver=next(library.source for library in nvidias if library.source.version_function),
    )
    modules = {major: ["utils", *shipped, *(library.name for library in libraries[major])] for major in majors}
    modules = {
        major: [*names, kernels.MODULE] if kernels.has_kernels(names) else names for major, names in modules.items()
    }
    for name in sorted({name for names in modules.values() for name in names}):
        having = [major for major in majors if name in modules[major]]
        files[f"{name}.py"] = render("majors/module.py", name=name, majors=majors, having=having)
        files[f"{name}.pyi"] = render("majors/module.pyi", name=name, newest=having[-1])
    return marked_for_pyright(files)


def _telling(libraries: Iterable[Library], major: int, majors: Sequence[int]) -> list[str]:
    """The sonames that only this major version has."""
    sonames = {each.soname_for(major): [each.soname_for(other) for other in majors] for each in libraries}
    return [soname for soname, of_each in sonames.items() if of_each.count(soname) == 1]

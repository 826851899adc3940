"""The runtime's files, as every package has them.

The runtime's C headers are declared to Cython from their own text, so that each declaration is written once.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources.abc import Traversable

from cudagen.emit.kinds import Flag, Kind
from cudagen.emit.rendering import TEMPLATES, Renderer
from cudagen.plan.elements import PAIRS
from cudagen.plan.regions import MOST_STRIDES
from cudagen.plan.wrappers import MAX_ARGUMENTS

FOLDER = TEMPLATES / "runtime"
INTERFACE = (
    "_core.pxd",
    "_core.h",
    "_cpython.h",
    "_kinds.h",
    "_os.h",
    "_regions.h",
    "_windows.h",
)  # what each module needs
OF_CORE_ALONE = ("_core.pyx", "_driver.h", "_state.h", "_windows_core.h")

_INCLUDE = re.compile(r'(?m)^include "(.+)"$')
_CONSTANT = re.compile(r"(?m)^#define (CG_\w+) \(\(([\w *]+)\)")
_ENUM = re.compile(r"(?m)^enum \{([^}]*)\};")
_STRUCT = re.compile(r"(?m)^(?:typedef )?struct (cg_\w+ )?\{([^}]*)\} ?(cg_\w+)?;")
_FUNCTION_TYPE = re.compile(r"(?m)^typedef (.*\(\*cg_\w+\)\(.*\));")
_STATIC = re.compile(r"(?m)^static (?:inline |CG_[A-Z_]+ )*([^{;\n]+?)(?: \{|;)")


def runtime_files(render: Renderer) -> dict[str, str]:
    files = files_in(FOLDER / "package")
    files |= {name: text for name, text in files_in(FOLDER / "base").items() if name.endswith(".h")}
    files["_kinds.h"] = render(
        "kinds.h", kinds=Kind, flags=Flag, pairs=PAIRS, max_arguments=MAX_ARGUMENTS, most_strides=MOST_STRIDES
    )

    def included(line: re.Match[str]) -> str:
        name = line[1]
        return _declared(name, files[name]) if name.endswith(".h") else "\n" + (FOLDER / name).read_text("utf-8")

    # As one file, since Cython tells a traceback's frames apart by their line numbers alone.
    for name in ("_core.pyx", "_core.pxd"):
        files[name] = _INCLUDE.sub(included, (FOLDER / name).read_text("utf-8"))
    return files


def files_in(folder: Traversable) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(folder.iterdir(), key=str) if path.is_file()}


@cache
def _declared(name: str, header: str) -> str:
    """Declare a header to Cython. A type loses its prefix, so `cg_Call` is `Call`; all else keeps its name.

    A function, or a member that points to one, is taken to need no GIL, unless its type has a typedef.
    """
    code = re.sub(r"(?s)/\*.*?\*/", "", header)
    lines = [f"{ctype} {constant}" for constant, ctype in _CONSTANT.findall(code)]
    for members in _ENUM.findall(code):
        if names := re.findall(r"(?:^|,)\s*(CG_\w+)(?=\s*(?:[=,]|$))", members):
            lines += ["enum:", *(f"    {each}" for each in names)]
    lines += [f"ctypedef {each}" for each in _FUNCTION_TYPE.findall(code)]
    for tag, members, typedef in _STRUCT.findall(code):
        if ";" in members and "PyObject_HEAD" not in members:
            lines += [f"ctypedef struct {(typedef or tag).strip()}:", *(f"    {each}" for each in _members(members))]
    lines += _STATIC.findall(code)
    return "\n    ".join([f'cdef extern from "{name}":', *map(_in_cython, lines)])


def _members(body: str) -> Iterator[str]:
    """One for each name, since Cython frowns on `char *a, *b`."""
    for member in filter(None, map(str.strip, body.split(";"))):
        first, *others = [member] if "(" in member else member.split(", ")
        yield first
        yield from (f"{first.rpartition(' ')[0]} {other}" for other in others)


def _in_cython(declaration: str) -> str:
    declaration = declaration.replace("_Bool", "bint").replace("*const ", "*").replace("(void)", "()")
    declaration = re.sub(r"((?<!ctypedef )struct )?\bcg_([A-Z]\w+)", r"\2", declaration)
    if declaration.endswith(")") and not declaration.startswith("ctypedef"):
        declaration += " noexcept nogil"
    return re.sub(r"^(ctypedef struct |ctypedef .*?\(\*)(\w+)", r'\1\2 "cg_\2"', declaration)

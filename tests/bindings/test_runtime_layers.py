"""The shape of the runtime's source, as docs/architecture.md gives it."""

import re

from support.toolkits import ROOT

RUNTIME = ROOT / "templates/runtime"
LAYERS = ["base", "values", "memory", "cuda", "module"]


def code_of(path):
    return re.sub(r'(?s)""".*?"""|"[^"\n]*"|#[^\n]*|/\*.*?\*/', "", path.read_text())


SOURCES = {path: code_of(path) for path in sorted(RUNTIME.glob("*/*.pxi"))}


def defined_in(code):
    """Its functions, classes, structs, variables and constants."""
    heads = re.findall(r"(?m)^(?:cdef|def|ctypedef) (?!enum|extern)([^(:=\n]*)", re.sub(r" +\(", "(", code))
    constants = re.findall(r"\b[A-Z][A-Z_0-9]+\b", "".join(re.findall(r"(?m)^cdef enum:\n((?:    .*\n)+)", code)))
    return {re.findall(r"\w+", head)[-1] for head in heads} | set(constants)


def used_in(code):
    """What it calls, and its capitalised names. A member, as in `handed.memory_in`, is not a use."""
    return set(re.findall(r"(?<![.\w])(\w+(?=\()|[A-Z]\w+)", code))


def test_a_layer_uses_only_those_below_it():
    assert {path.parent.name for path in SOURCES} == set(LAYERS)
    layers = {name: LAYERS.index(path.parent.name) for path, code in SOURCES.items() for name in defined_in(code)}
    assert layers["fate_of"] == 3 and layers["Held"] == 2 and layers["KEEP"] == 3 and len(layers) > 500
    upwards = {
        (path.name, name)
        for path, code in SOURCES.items()
        for name in used_in(code)
        if layers.get(name, 0) > LAYERS.index(path.parent.name)
    }
    assert upwards == set()


def test_only_state_pxi_has_a_variable_that_changes():
    """Any other at the top of a file is a constant, and is named in capitals."""
    for path, code in SOURCES.items():
        variables = re.findall(r"(?m)^cdef (?!class|enum|extern)[\w *\[\]]*?(\w+)(?: =.*|(?:, \w+)*)$", code)
        changing = [name for name in variables if not name.isupper()] + re.findall(r"(?m)^ +global .*", code)
        assert changing == (["lock", "state", "handed"] if path.name == "state.pxi" else []), path


def test_only_state_h_has_one_in_c():
    """Those of a function that caches its own lookup are within that function."""
    for path in RUNTIME.glob("base/*.h"):
        variables = re.findall(r"(?m)^static (?!const)[^(\n]*?(\w+)(?:\[\w*\])?(?: =[^\n]*)?;", code_of(path))
        assert variables == (["cg_shared", "cg_thread"] if path.name == "_state.h" else []), path


def test_only_os_h_uses_the_operating_system():
    standard = {"Python.h", "errno.h", "math.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"}
    for path in [*SOURCES, *RUNTIME.glob("_core.p*"), *RUNTIME.glob("base/*.h")]:
        text = path.read_text()
        headers = set(re.findall(r'(?:#include <|cdef extern from "<?)([^_][\w/.]+\.h)', text))
        uses = headers - standard | set(re.findall(r"posix\.\w+|\b__thread\b|\b(?:dl|pthread_)[a-z]+(?=\()", text))
        assert bool(uses) == (path.name in ("_os.h", "_windows_core.h")), (path, uses)

"""C that the tests compile for themselves, for this machine or for the target that they run on."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cudagen.build.python import find_python, module_suffix
from cudagen.compiler import find_compiler
from cudagen.spec import load_library
from cudagen.targets import is_windows
from support.hosting import TARGET, on_host
from support.toolkits import CACHE

DRIVER = load_library("driver").on(TARGET).source.soname


@on_host
def shared_library(path, source, *flags):
    """It exports every function, and can call Python's."""
    if is_windows(TARGET):
        python = find_python(False, TARGET, CACHE)
        linking = [*python.flags, "-Wl,--export-all-symbols", *python.libraries]
    else:
        linking = ["-pthread", f"-Wl,-soname,{path.name},-Bsymbolic"]
    with TemporaryDirectory() as scratch:
        Path(scratch, "library.c").write_text(source)
        arguments = ["-w", "-pipe", "-g0", "-shared", "-fPIC", *flags, "library.c", "-o", path, *linking]
        result = find_compiler(TARGET, CACHE).run(*arguments, cwd=Path(scratch))
    assert result.returncode == 0, result.stderr[-3000:]
    return path


@on_host
def cython_module(folder, name, source, package_folder, include_folders):
    (folder / f"{name}.pyx").write_text(source)
    subprocess.run([sys.executable, "-m", "cython", "-3", "-I", package_folder, f"{name}.pyx"], cwd=folder, check=True)
    includes = [f"-I{each}" for each in (*find_python(False, TARGET, CACHE).includes, *include_folders)]
    shared_library(folder / (name + module_suffix(False, TARGET)), (folder / f"{name}.c").read_text(), *includes)

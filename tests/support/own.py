"""Small C libraries, such as a user would bind."""

import ctypes
import re
import subprocess
import textwrap
from importlib import import_module
from pathlib import Path

from cudagen.files import digest
from cudagen.spec.references import split_version
from cudagen.targets import is_windows
from support.builds import cudagen, imported
from support.compiling import shared_library
from support.hosting import TARGET, on_host

MINIMAL = '[library]\ntitle = "{title}"\nheaders = ["{name}.h"]\ninclude_dirs = ["."]\nsoname = "{soname}"\n'


def write_library(folder, header, code="", toml="", name="paint", flags=()):
    """The path of its TOML, to which `toml` is added.

    A process loads one library of a soname, so that follows from the content. The compiled module is then cached too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{name}_{digest(header, code, toml, *flags)[:12]}"
    soname = f"{stem}.dll" if is_windows(TARGET) else f"lib{stem}.so"
    (folder / f"{name}.h").write_text(textwrap.dedent(header))
    on_windows = f'windows.dll = "{soname}"\n' if is_windows(TARGET) else ""
    (folder / f"{name}.toml").write_text(
        MINIMAL.format(title=name.title(), name=name, soname=f"lib{stem}.so") + on_windows + textwrap.dedent(toml)
    )
    if code and TARGET:
        shared_library(folder / soname, f'#include "{name}.h"\n{code}', "-I", folder, *flags)
        ctypes.CDLL(str(folder / soname))  # a package for a target does not look beside its TOML
    elif code:
        command = ["cc", "-shared", "-fPIC", "-w", f"-I{folder}", *flags, "-xc", "-", "-o", folder / soname]
        subprocess.run(command, input=f'#include "{name}.h"\n{code}', text=True, check=True)
    return folder / f"{name}.toml"


def bound(toml, *arguments, folder=None):
    """The library's module, built in a package of its own."""
    path = Path(split_version(str(toml))[0])
    named = (Path(toml).name, path.read_text(), *(Path(each).name for each in arguments))
    package, out = f"p{digest(*named)[:12]}", (folder or path.parent) / "out"
    _build("--library", toml, "--package", package, "--out", out, *arguments)
    return imported(path.stem, out, package)


@on_host
def _build(*arguments):
    result = cudagen("build", *arguments, *(["--target", TARGET.name] if TARGET else []))
    assert result.returncode == 0, result.stderr


def sibling(module, name):
    return import_module(f"{module.__name__.rpartition('.')[0]}.{name}")


def report_of(module):
    return Path(module.__file__).with_name(f"{module.__name__.rpartition('.')[2]}.report.md").read_text()


def left_out_of(module):
    """The report's reason for each name."""
    section = report_of(module).split("## Left out")[1].split("\n## ")[0]
    return dict(re.findall(r"(?m)^- `(.+?)` \(.*?\): (.*)", section))


def likely_entries(report):
    """The TOML that it offers."""
    return "\n".join(re.findall(r"(?s)```toml\n(.*?)```", report))

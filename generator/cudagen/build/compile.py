"""Cython, then the C compiler, for each extension module; all at once, and from the cache where possible."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from cudagen import progress
from cudagen.build.python import Python, find_python, module_suffix
from cudagen.compiler import Compiler, find_compiler
from cudagen.errors import CudagenError
from cudagen.files import cache_folder, digest, locked, read_sealed, write_sealed
from cudagen.options import OLDEST_PYTHON
from cudagen.targets import Target, is_windows

_FLAGS = (
    *("-std=gnu17", "-shared", "-fPIC", "-DNDEBUG", "-g0", "-s", "-pipe", "-fvisibility=hidden", "-fno-plt"),
    *("-fno-strict-aliasing", "-fwrapv", "-DCYTHON_CLINE_IN_TRACEBACK=0"),
    # The header checks each call's types.
    *("-Werror=incompatible-pointer-types", "-Werror=int-conversion", "-Werror=implicit-function-declaration"),
    "-Wno-deprecated-declarations",
)
_FULL_API = ("-DCYTHON_USE_TYPE_SPECS=0",)
_LIMITED_API = ("-DPy_LIMITED_API=0x{:02X}{:02X}0000".format(*OLDEST_PYTHON),)
# After the user's flags. Fast maths would drop the checks for infinity, and link in code that makes the whole
# process flush denormals.
_EXACT_MATHS = ("-fno-fast-math", "-fno-unsafe-math-optimizations")
# The time of a call is spent in _core. A library's module is a long row of calls into it.
_OPTIMISE_CORE, _OPTIMISE_LIBRARY = "-O2", "-O1"
# _core is one large file, and a build waits for it. This has gcc optimise it in parts, on all cores.
_IN_PARALLEL = ("-flto=auto", "-frandom-seed=_core")
_OF_GLIBC = ("-ldl", "-lpthread", "-lrt")
# Cython keeps nearly all that it makes, so looking for garbage takes a third of its time and frees nothing.
_CYTHON = "import gc, runpy; gc.disable(); runpy.run_module('cython', run_name='__main__')"
# Only the library's headers have absolute paths.
_CLASH = re.compile(
    r"(?m)^/.*: error: (?:(?:conflicting types for|re(?:definition|declaration) of(?: enumerator)?) '(?:\w+ )?(\w+)'"
    r"|'(\w+)' redeclared as)"
)


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    python: Python
    user_flags: tuple[str, ...]
    abi3: bool
    target: Target | None

    @property
    def suffix(self) -> str:
        return module_suffix(self.abi3, self.target)

    @property
    def flags(self) -> tuple[str, ...]:
        return (*_FLAGS, *(_LIMITED_API if self.abi3 else _FULL_API), *self.python.flags)

    @property
    def identity(self) -> str:
        python = (sys.version, self.suffix, version("cython"))
        return digest(self.compiler.identity, *python, *self.flags, *self.user_flags)


def find_toolchain(abi3: bool, target: Target | None, cache_dir: Path) -> Toolchain:
    compiler = find_compiler(target, cache_dir)
    if target is None:
        compiler.check_is_native()
    try:
        flags = shlex.split(os.environ.get("CFLAGS", "")) + shlex.split(os.environ.get("LDFLAGS", ""))
    except ValueError as error:
        raise CudagenError(f"CFLAGS or LDFLAGS cannot be read: {error}.") from None
    user_flags = (*("-O3" if flag == "-Ofast" else flag for flag in flags), *_EXACT_MATHS)
    return Toolchain(compiler, find_python(abi3, target, cache_dir), user_flags, abi3, target)


@dataclass(frozen=True)
class Extension:
    """One compiled module, and all that it is compiled from."""

    module: str
    package: str  # empty for _core, which is the same in any package and for any toolkit
    sources: Mapping[str, str]  # by file name; the first, Cython or C, includes the others
    include_flags: Sequence[str] = ()
    headers_digest: str = ""  # and of the static library
    static_library: Path | None = None  # all of which is linked in

    @property
    def key(self) -> str:
        return digest(self.package, self.module, self.headers_digest, *self.sources, *self.sources.values())

    @property
    def main(self) -> str:
        return next(iter(self.sources))

    @property
    def is_core(self) -> bool:
        return not self.package


def compile_modules(toolchain: Toolchain, extensions: Sequence[Extension], cache_dir: Path) -> dict[str, bytes]:
    """The compiled files, by name."""
    cache = cache_folder(cache_dir, "modules")

    def compiled(extension: Extension) -> tuple[str, bytes]:
        entry = cache / f"{extension.module}-{digest(toolchain.identity, extension.key)[:24]}"
        with locked(entry.with_suffix(".lock")):
            if (binary := read_sealed(entry)) is None:
                binary = _compile(toolchain, extension)
                write_sealed(entry, binary)
        return extension.module + toolchain.suffix, binary

    longest_first = sorted(extensions, key=lambda each: (not each.is_core, -len(each.sources[each.main])))
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        return dict(pool.map(compiled, longest_first))
    finally:
        pool.shutdown(cancel_futures=True)


def _compile(toolchain: Toolchain, extension: Extension) -> bytes:
    module, folder = extension.module, Path(*extension.package.split("."))
    with tempfile.TemporaryDirectory(prefix="cudagen-") as scratch, progress.stage(f"Compiling {module}") as step:
        # Every path is relative, so that none of this machine's ends up in the module.
        Path(scratch, folder).mkdir(parents=True, exist_ok=True)
        for package in (folder, *folder.parents)[:-1]:
            Path(scratch, package, "__init__.py").touch()
        for file, text in extension.sources.items():
            Path(scratch, folder, file).write_text(text, "utf-8")
        if extension.main.endswith(".pyx"):
            step("Cython")
            options = ["-X", "emit_code_comments=False", "-I", "."]
            options += ["-X", f"binding={toolchain.abi3}"]  # only then has it class methods in the limited API
            _check("Cython", module, run_cython([*options, str(folder / extension.main)], scratch))
        step("C")
        flags = [*toolchain.flags, _OPTIMISE_CORE if extension.is_core else _OPTIMISE_LIBRARY, *extension.include_flags]
        if extension.is_core and toolchain.compiler.is_gcc:
            flags += _IN_PARALLEL
        if not extension.is_core and not is_windows(
            toolchain.target
        ):  # by this name, C code finds the module without Python
            flags.append(f"-Wl,-soname,{extension.package}.{module}")
        # After the library's folders, since it may have an object.h of its own. Python.h finds its others beside it.
        flags += [f"-I{path}" for path in toolchain.python.includes]
        libraries = list(toolchain.python.libraries)
        if extension.static_library:
            libraries = ["-Wl,--whole-archive", str(extension.static_library), "-Wl,--no-whole-archive", *_OF_GLIBC]
        result = toolchain.compiler.run(
            *flags, *toolchain.user_flags, folder / f"{module}.c", "-o", "module.so", *libraries, cwd=Path(scratch)
        )
        _refuse_clashes(module, result.stderr)
        _check("The C compiler", module, result)
        return Path(scratch, "module.so").read_bytes()


def run_cython(arguments: Sequence[str], folder: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", "-c", _CYTHON, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def _refuse_clashes(module: str, log: str) -> None:
    """The headers are valid C by themselves, so a name that one declares twice is also Python.h's."""
    if names := list(dict.fromkeys(found[1] or found[2] for found in _CLASH.finditer(log))):
        defines = ", ".join(f'"{name}={module}_{name}"' for name in names)
        raise CudagenError(
            f"The headers of {module} declare {', '.join(names)}, and so do Python's or the C library's, in another "
            f"way. Give them other names in [library] of the TOML: defines = [{defines}]. A function that is renamed "
            "so cannot be called."
        )


def _check(tool: str, module: str, result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        lines = (result.stderr or result.stdout).strip().splitlines()
        start = max(0, next((i for i, line in enumerate(lines) if "error" in line.lower()), 0) - 2)
        said = "\n".join(lines[start : start + 30]) or f"It ended with status {result.returncode}."
        raise CudagenError(f"{tool} failed on {module}:\n{said}")

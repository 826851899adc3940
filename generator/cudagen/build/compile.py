"""Cython, then the C compiler, for each extension module; all at once, and from the cache where possible."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from cudagen import progress
from cudagen.compiler import Compiler, find_compiler
from cudagen.errors import CudagenError
from cudagen.files import cache_folder, digest, locked, read_sealed, write_sealed
from cudagen.libraries import STAND_INS

CORE = "_core"
SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
_FLAGS = (
    *("-std=gnu17", "-shared", "-fPIC", "-DNDEBUG", "-g0", "-s", "-pipe", "-fvisibility=hidden", "-fno-plt"),
    *("-fno-strict-aliasing", "-fwrapv", "-DCYTHON_USE_TYPE_SPECS=0", "-DCYTHON_CLINE_IN_TRACEBACK=0"),
    # The header checks each call's types.
    *("-Werror=incompatible-pointer-types", "-Werror=int-conversion", "-Werror=implicit-function-declaration"),
    "-Wno-deprecated-declarations",
)
# After the user's flags. Fast maths would drop the checks for infinity, and link in code that makes the whole
# process flush denormals.
_EXACT_MATHS = ("-fno-fast-math", "-fno-unsafe-math-optimizations")
# The time of a call is spent in _core. A library's module is a long row of calls into it.
_OPTIMISE_CORE, _OPTIMISE_LIBRARY = "-O2", "-O1"


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    python_includes: tuple[str, ...]
    user_flags: tuple[str, ...]

    @property
    def identity(self) -> str:
        return digest(self.compiler.identity, sys.version, SUFFIX, version("cython"), *_FLAGS, *self.user_flags)


def find_toolchain() -> Toolchain:
    compiler = find_compiler()
    includes = tuple(dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude")))
    if not Path(includes[0], "Python.h").is_file():
        release = sysconfig.get_python_version()
        raise CudagenError(
            f"Python's C headers are missing: there is no Python.h in {includes[0]}. Install them "
            f"(on Debian or Ubuntu: apt install python{release}-dev; on Fedora: dnf install python3-devel)."
        )
    try:
        flags = shlex.split(os.environ.get("CFLAGS", "")) + shlex.split(os.environ.get("LDFLAGS", ""))
    except ValueError as error:
        raise CudagenError(f"CFLAGS or LDFLAGS cannot be read: {error}.") from None
    return Toolchain(compiler, includes, (*("-O3" if flag == "-Ofast" else flag for flag in flags), *_EXACT_MATHS))


def source_keys(sources: Mapping[str, str], headers: Mapping[str, str], package: str) -> dict[str, str]:
    """For each extension module, a digest of all that it is compiled from. `headers` has one for each library."""
    keys = {}
    for module in (CORE, *headers):
        inputs = _inputs(sources, module)
        keys[module] = digest(_import_name(package, module), headers.get(module, ""), *inputs, *inputs.values())
    return keys


def compile_modules(
    toolchain: Toolchain,
    sources: Mapping[str, str],
    keys: Mapping[str, str],
    package: str,
    include_dirs: Sequence[Path],
    cache_dir: Path,
) -> dict[str, bytes]:
    """The compiled files, by name. `keys` are from `source_keys`."""
    cache = cache_folder(cache_dir, "modules")

    def compiled(module: str) -> bytes:
        entry = cache / f"{module}-{digest(toolchain.identity, keys[module])[:24]}"
        with locked(entry.with_suffix(".lock")):
            if (binary := read_sealed(entry)) is None:
                binary = _compile(toolchain, _import_name(package, module), _inputs(sources, module), include_dirs)
                write_sealed(entry, binary)
        return binary

    longest_first = sorted(keys, key=lambda module: (module != CORE, -len(sources[f"{module}.pyx"])))
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        return dict(zip((module + SUFFIX for module in longest_first), pool.map(compiled, longest_first), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _import_name(package: str, module: str) -> str:
    """_core is the same in any package and for any toolkit."""
    return CORE if module == CORE else f"{package}.{module}"


def _inputs(sources: Mapping[str, str], module: str) -> dict[str, str]:
    return {name: text for name, text in sources.items() if _is_input(name, module)}


def _is_input(name: str, module: str) -> bool:
    if module == CORE:
        return name.endswith(".pxi") or name in ("_core.pyx", "_core.pxd", "_core.h", "_python.h")
    return name in (
        "_core.pxd",
        "_core.h",
        f"{module}.pyx",
        f"{module}_tables.h",
        f"cy{module}.pxd",
        f"cy{module}_interop.pxd",
    )


def _compile(toolchain: Toolchain, name: str, inputs: Mapping[str, str], include_dirs: Sequence[Path]) -> bytes:
    *parents, module = name.split(".")
    with tempfile.TemporaryDirectory(prefix="cudagen-") as scratch, progress.stage(f"Compiling {module}") as step:
        # Every path is relative, so that none of this machine's ends up in the module.
        folder = Path(*parents)
        Path(scratch, folder).mkdir(parents=True, exist_ok=True)
        for depth in range(len(parents)):
            Path(scratch, *parents[: depth + 1], "__init__.py").touch()
        for file, text in inputs.items():
            Path(scratch, folder, file).write_text(text, "utf-8")
        step("Cython")
        cython = [
            sys.executable,
            "-P",
            "-m",
            "cython",
            "-X",
            "emit_code_comments=False",
            "-I",
            ".",
            f"{folder}/{module}.pyx",
        ]
        _check("Cython", module, subprocess.run(cython, cwd=scratch, capture_output=True, text=True, errors="replace"))
        step("C")
        includes = [f"-I{path}" for path in (STAND_INS, *include_dirs, *toolchain.python_includes)]
        flags = [*_FLAGS, _OPTIMISE_CORE if module == CORE else _OPTIMISE_LIBRARY, *includes, *toolchain.user_flags]
        result = toolchain.compiler.run(*flags, folder / f"{module}.c", "-o", "module.so", "-ldl", cwd=Path(scratch))
        _check("The C compiler", module, result)
        return Path(scratch, "module.so").read_bytes()


def _check(tool: str, module: str, result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        lines = (result.stderr or result.stdout).strip().splitlines()
        start = max(0, next((i for i, line in enumerate(lines) if "error" in line.lower()), 0) - 2)
        said = "\n".join(lines[start : start + 30]) or f"It ended with status {result.returncode}."
        raise CudagenError(f"{tool} failed on {module}:\n{said}")

"""The C compiler that reads the headers and builds the modules."""

import os
import platform
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from cudagen.errors import CudagenError
from cudagen.files import cache_folder
from cudagen.targets import TARGETS, Target

_REMEDY = "Install gcc or clang (on Debian or Ubuntu: apt install build-essential), or name one in CC."
_CROSS_PACKAGES = ("ziglang", "rattler")
# As Microsoft's compiler has it, which is the one that NVIDIA's libraries are built with.
_AS_MSVC = ("-mlong-double-64",)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # ("ccache", "gcc", "-m64")
    identity: str  # its command, version and target, for cache keys
    zig_cache: Path | None = None  # where zig keeps the C library that it builds for each target

    @property
    def is_gcc(self) -> bool:
        return "#define __clang__ " not in self.identity

    @cached_property
    def system_dirs(self) -> list[Path]:
        """Where it looks for headers by itself."""
        with TemporaryDirectory(prefix="cudagen-") as scratch:
            log = self.run("-E", "-v", "-xc", os.devnull, cwd=Path(scratch)).stderr
        listing = log.partition("<...> search starts here:\n")[2].partition("End of search list")[0]
        return [Path(os.path.normpath(line.strip())) for line in listing.splitlines()]

    def environment(self, scratch: Path) -> dict[str, str]:
        """Diagnostics are read by their English form. zig would keep each object that it has compiled."""
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(self.zig_cache), "ZIG_LOCAL_CACHE_DIR": str(scratch / "zig")}
        return os.environ | {"LC_ALL": "C"} | (caches if self.zig_cache else {})

    def check_is_native(self) -> None:
        macros = ["__linux__", "__LP64__"]
        macros += [f"__{each.machine}__" for each in TARGETS.values() if each.machine == platform.machine()]
        if not all(f"#define {macro} " in self.identity for macro in macros):
            raise CudagenError(
                f"{shlex.join(self.command)} compiles for another platform than this Python's. To build for one, "
                f"unset CC and give --target with one of {', '.join(TARGETS)}."
            )

    def run(self, *arguments: str | os.PathLike[str], cwd: Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            cwd=cwd,
            env=self.environment(cwd),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def find_compiler(target: Target | None, cache_dir: Path) -> Compiler:
    if target:
        return _zig(target, cache_dir.resolve())
    return _find(os.environ.get("CC", "").strip(), os.environ.get("PATH"))


@cache
def _zig(target: Target, cache_dir: Path) -> Compiler:
    """It is clang, with the headers and the C library of every target."""
    zig, *others = map(find_spec, _CROSS_PACKAGES)
    if not (zig and zig.origin and all(others)):
        raise CudagenError(
            "--target needs a cross compiler. Install it with cudagen's extra: pip install 'cudagen[cross]'."
        )
    options = ("cc", "-target", target.zig_name, "-fno-sanitize=undefined", *(_AS_MSVC if target.is_windows else ()))
    identity = "\n".join(["#define __clang__ 1", version("ziglang"), *options])
    return Compiler((str(Path(zig.origin).with_name("zig")), *options), identity, cache_folder(cache_dir, "zig"))


@cache
def _find(named: str, path: str | None) -> Compiler:
    try:
        candidates = [shlex.split(named)] if named else [["cc"], ["gcc"], ["clang"]]
    except ValueError as error:
        raise CudagenError(f"CC={named} is not a command: {error}. {_REMEDY}") from None
    for program, *options in candidates:
        if found := shutil.which(program, path=path):
            command = (os.path.abspath(found), *options)  # noqa: PTH100  (ccache needs its link's name)
            # The predefined macros tell the version, the target and the effect of any option in CC.
            answer = subprocess.run(
                [*command, "-dM", "-E", "-xc", os.devnull], capture_output=True, text=True, errors="replace"
            )
            if "__GNUC__" not in answer.stdout:
                said = answer.stderr.strip() or "it did not answer as gcc or clang does"
                raise CudagenError(f"The C compiler {shlex.join(command)} does not work: {said}\n{_REMEDY}")
            return Compiler(command, "\n".join([*options, *sorted(answer.stdout.splitlines())]))
    cause = f"The C compiler in CC, {named}, was not found." if named else "No C compiler was found on PATH."
    raise CudagenError(f"{cause} {_REMEDY}")

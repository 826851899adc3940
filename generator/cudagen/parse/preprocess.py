"""Run the real preprocessor, and read its output: tokens with their places, and macros."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.compiler import Compiler
from cudagen.errors import CudagenError
from cudagen.model import Location
from cudagen.parse.cplusplus import Unguarded
from cudagen.parse.limits import MAX_BYTES, MAX_SECONDS
from cudagen.parse.ownership import Ownership
from cudagen.parse.tokens import TOKEN, Header, Token
from cudagen.spec import Library
from cudagen.targets import is_windows
from cudagen.toolkit import Located

DIALECT = ("-std=gnu17", "-w")
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)')
_MACRO = re.compile(r"#(define|undef) ([\w$]+)(\(?)(.*)")
_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$", re.MULTILINE)
_DEFINITION = re.compile(r"\b(\w+)\s*\([^(){};]*\)\s*\{")
_MAIN = "cudagen-includes.c"
_SEPARATOR = "cudagen_next_expansion"
# Python.h sets these, so the headers see them when a module is compiled.
_FEATURES = ("-D_GNU_SOURCE=1", "-D_LARGEFILE_SOURCE=1", "-D_FILE_OFFSET_BITS=64")
# 64-bit Windows has one calling convention, so these say nothing.
_ON_WINDOWS = tuple(f"-D{name}=" for name in ("__stdcall", "__cdecl", "__fastcall"))


@dataclass(frozen=True)
class Macro:
    name: Token
    body: str
    is_function_like: bool


@dataclass(frozen=True)
class Preprocessed:
    text: str  # with its line markers and pragmas, ready to compile
    tokens: list[Token]
    macros: dict[str, Macro]  # the library's, as they stand at the end
    headers: list[Header]  # every file that was read
    others: dict[str, Location]  # other libraries' headers that its own include, and where


@dataclass(frozen=True)
class Preprocessor:
    compiler: Compiler
    located: Located
    scratch: Path
    unguarded: Sequence[Unguarded] = ()

    def leave_out_what_is_not_c(self) -> None:
        """Of the prototypes for C++. A new one with an unknown type must not stop all the others."""
        while self.unguarded:
            self._run("")  # within its limits
            errors = errors_in(self.compiler.run(*self._flags, "-c", _MAIN, cwd=self.scratch).stderr)
            left_out = [error for error in errors for header in self.unguarded if header.leave_out(*error)]
            if not left_out:
                return

    def read(self) -> Preprocessed:
        known: dict[Path, Header] = {}
        others: dict[str, Location] = {}
        ownership = Ownership(self.located, self.compiler.system_dirs)
        current = main = Header(self.located.library.path, "", "other")
        tokens: list[Token] = []
        macros: dict[str, Macro] = {}
        kept: list[str] = []
        line = start = 0
        for text in self._run("", "-dD").split("\n"):
            line += 1
            if not text.startswith("#"):
                tokens += [Token(m[0], current, line, start + m.start()) for m in TOKEN.finditer(text)]
            elif marker := _LINE_MARKER.fullmatch(text):
                path = Path(os.path.normpath(_unescaped(marker[2])))
                if path.is_absolute():
                    if path not in known:
                        check_size(path)
                        known[path] = ownership.header(path, None if current is main else current)
                        if current.is_own and known[path].owner == "other":
                            others[known[path].name] = Location(current.name, line)
                    current = known[path]
                elif marker[3] or not current.is_own:  # else a #line, which renames the file that it is in
                    current = main
                line = int(marker[1]) - 1
            elif macro := _MACRO.match(text):
                macros.pop(macro[2], None)
                if macro[1] == "define" and current.is_own:
                    name = Token(macro[2], current, line, start)
                    macros[name.text] = Macro(name, macro[4].strip(), bool(macro[3]))
                text = ""
            kept.append(text)
            start += len(text) + 1
        return Preprocessed("\n".join(kept), tokens, macros, list(known.values()), others)

    def expand(self, names: Sequence[str], define: str | None = None) -> dict[str, list[str]]:
        """The tokens that each name becomes after the last header."""
        options = [f"-D{define}"] if define else []
        text = self._run("".join(f"{_SEPARATOR} {name}\n" for name in names), *options)
        expansions = (re.sub(r"(?m)^#.*", "", part) for part in text.split(_SEPARATOR)[1:])
        return {name: TOKEN.findall(part) for name, part in zip(names, expansions, strict=True)}

    def defined_functions(self, define: str) -> set[str]:
        """Those that have a body in the headers, and so no symbol in the library."""
        return set(_DEFINITION.findall(self._run("", f"-D{define}", "-P")))

    @property
    def _flags(self) -> list[str]:
        mirrors = {f"-I{each.folder}": f"-I{each.mirror}" for each in self.unguarded}
        features = _ON_WINDOWS if is_windows(self.located.target) else _FEATURES
        return [*DIALECT, *features, *(mirrors.get(flag, flag) for flag in self.located.include_flags)]

    def _with_real_paths(self, text: str) -> str:
        for each in self.unguarded:
            text = text.replace(str(each.mirror), str(each.folder))
        return text

    def _run(self, tail: str, *options: str) -> str:
        (self.scratch / _MAIN).write_text(self.located.library.includes(self.located.headers) + tail, "utf-8")
        log = self.scratch / "errors"
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                [*self.compiler.command, *self._flags, *options, "-E", _MAIN],
                cwd=self.scratch,
                env=self.compiler.environment(self.scratch),
                stdout=subprocess.PIPE,
                stderr=errors,
                process_group=0,  # so that the compiler's own child is stopped too
            ) as process,
        ):
            assert process.stdout
            watchdog = threading.Timer(MAX_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
            watchdog.start()
            try:
                output = process.stdout.read(MAX_BYTES + 1)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
            finally:
                watchdog.cancel()
            if len(output) > MAX_BYTES:
                os.killpg(process.pid, signal.SIGKILL)
        if len(output) > MAX_BYTES or process.returncode == -signal.SIGKILL:
            raise CudagenError(
                f"Preprocessing {self.located.headers[0]} went past the limit of {MAX_BYTES >> 20} MiB or "
                f"{MAX_SECONDS} seconds. Look for a macro or an #include that multiplies itself."
            )
        if process.returncode:
            raise compiler_error(self._with_real_paths(log.read_text("utf-8", "replace")), self.located.library)
        return self._with_real_paths(output.decode(errors="surrogateescape"))


def check_size(header: Path) -> None:
    if header.is_file() and header.stat().st_size > MAX_BYTES:
        raise CudagenError(f"{header} is larger than {MAX_BYTES >> 20} MiB, the limit for a header.")


def errors_in(log: str) -> list[tuple[str, int, str]]:
    """The file, line and message of each error that the compiler printed."""
    return [(file, int(line), message) for file, line, message in _ERROR.findall(log)]


def compiler_error(log: str, library: Library) -> CudagenError:
    for file, line, message in errors_in(log):
        if file == _MAIN:
            return (library.place / "library").error(
                f"the C compiler rejects the headers, defines or prelude: {message}"
            )
        return CudagenError(f"{file}:{line}: the C compiler rejects this header: {message}")
    return CudagenError(f"The C compiler failed while reading the headers:\n{log.strip()[-2000:]}")


def _unescaped(path: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1] else {b"n": b"\n", b"t": b"\t"}.get(escape[2], escape[2])

    return os.fsdecode(re.sub(rb"\\(?:([0-7]{3})|(.))", byte, path.encode(errors="surrogateescape")))

"""Run the real preprocessor, and read its output: tokens with their places, and macros."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.compiler import ENVIRONMENT, Compiler
from cudagen.errors import CudagenError
from cudagen.libraries import STAND_INS
from cudagen.parse.limits import MAX_BYTES, MAX_SECONDS
from cudagen.parse.tokens import TOKEN, Header, Token

DIALECT = ("-std=gnu17", "-w")
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)')
_MACRO = re.compile(r"#(define|undef) ([\w$]+)(\(?)(.*)")
_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$", re.MULTILINE)
_DEFINITION = re.compile(r"\b(\w+)\s*\([^(){};]*\)\s*\{")
_SEPARATOR = "cudagen_next_expansion"
# These are not the toolkit's, even where both lie in one folder such as /usr/include.
_C_LIBRARY = re.compile(
    r"(assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|math|pthread|setjmp|signal|std\w+|string"
    r"|sys/\w+|threads|time|uchar|unistd|wchar|wctype)\.h"
)


@dataclass(frozen=True)
class Macro:
    name: Token
    body: str
    is_function_like: bool


@dataclass(frozen=True)
class Preprocessed:
    text: str  # with its line markers and pragmas, ready to compile
    tokens: list[Token]
    macros: dict[str, Macro]  # the toolkit's, as they stand at the end
    headers: list[Header]  # every file that was read


@dataclass(frozen=True)
class Preprocessor:
    compiler: Compiler
    include_dirs: Sequence[Path]
    headers: Sequence[str]
    scratch: Path

    def read(self) -> Preprocessed:
        known: dict[Path, Header] = {}
        current = main = Header(Path(), "", is_own=False)
        tokens: list[Token] = []
        macros: dict[str, Macro] = {}
        kept: list[str] = []
        line = start = 0
        for text in self._run("", "-dD").split("\n"):
            line += 1
            if not text.startswith("#"):
                tokens += [Token(m[0], current, line, start + m.start()) for m in TOKEN.finditer(text)]
            elif marker := _LINE_MARKER.fullmatch(text):
                line, path = int(marker[1]) - 1, Path(os.path.normpath(_unescaped(marker[2])))
                if path.is_absolute():
                    if path not in known:
                        known[path] = self._header(path, may_be_own=current.is_own or current is main)
                    current = known[path]
                elif marker[3] or not current.is_own:  # else a #line, which renames the file that it is in
                    current = main
            elif macro := _MACRO.match(text):
                macros.pop(macro[2], None)
                if macro[1] == "define" and current.is_own:
                    name = Token(macro[2], current, line, start)
                    macros[name.text] = Macro(name, macro[4].strip(), bool(macro[3]))
                text = ""
            kept.append(text)
            start += len(text) + 1
        return Preprocessed("\n".join(kept), tokens, macros, list(known.values()))

    def expand(self, names: Sequence[str], define: str | None = None) -> dict[str, list[str]]:
        """The tokens that each name becomes after the last header."""
        text = self._run("".join(f"{_SEPARATOR} {name}\n" for name in names), *[f"-D{define}"] * bool(define))
        expansions = (re.sub(r"(?m)^#.*", "", part) for part in text.split(_SEPARATOR)[1:])
        return {name: TOKEN.findall(part) for name, part in zip(names, expansions, strict=True)}

    def defined_functions(self, define: str) -> set[str]:
        """Those that have a body in the headers, and so no symbol in the library."""
        return set(_DEFINITION.findall(self._run("", f"-D{define}", "-P")))

    def _header(self, path: Path, *, may_be_own: bool) -> Header:
        check_size(path)
        names = [path.relative_to(d).as_posix() for d in self.include_dirs if path.is_relative_to(d)]
        name = min(names, key=len, default=path.name)
        is_foreign = not names or path.is_relative_to(STAND_INS) or _C_LIBRARY.fullmatch(name)
        return Header(path, name, is_own=may_be_own and not is_foreign)

    def _run(self, tail: str, *options: str) -> str:
        (self.scratch / "all.c").write_text("".join(f"#include <{h}>\n" for h in self.headers) + tail, "utf-8")
        includes = [f"-I{folder}" for folder in (STAND_INS, *self.include_dirs)]
        log = self.scratch / "errors"
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                [*self.compiler.command, *DIALECT, *includes, *options, "-E", "all.c"],
                cwd=self.scratch,
                env=os.environ | ENVIRONMENT,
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
                f"Preprocessing {self.headers[0]} went past the limit of {MAX_BYTES >> 20} MiB or "
                f"{MAX_SECONDS} seconds. Look for a macro or an #include that multiplies itself."
            )
        if process.returncode:
            raise compiler_error(log.read_text("utf-8", "replace"))
        return output.decode(errors="surrogateescape")


def check_size(header: Path) -> None:
    if header.is_file() and header.stat().st_size > MAX_BYTES:
        raise CudagenError(f"{header} is larger than {MAX_BYTES >> 20} MiB, the limit for a header.")


def errors_in(log: str) -> list[tuple[str, int, str]]:
    """The file, line and message of each error that the compiler printed."""
    return [(file, int(line), message) for file, line, message in _ERROR.findall(log)]


def compiler_error(log: str) -> CudagenError:
    for file, line, message in errors_in(log):
        return CudagenError(f"{file}:{line}: the C compiler rejects this header: {message}")
    return CudagenError(f"The C compiler failed while reading the headers:\n{log.strip()[-2000:]}")


def _unescaped(path: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1] else {b"n": b"\n", b"t": b"\t"}.get(escape[2], escape[2])

    return os.fsdecode(re.sub(rb"\\(?:([0-7]{3})|(.))", byte, path.encode(errors="surrogateescape")))

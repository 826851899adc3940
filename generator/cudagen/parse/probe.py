"""Ask the C compiler for numbers. They are read out of an object file, so nothing is linked or run."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudagen.compiler import Compiler
from cudagen.errors import CudagenError
from cudagen.parse.preprocess import DIALECT, compiler_error, errors_in
from cudagen.parse.tokens import Token
from cudagen.spec import Library

_FILE = "cudagen-probe"
_MARK = re.compile(rb"@cudagen:(\d+)@")
_AS_PREPROCESSED = ("-undef",)  # zig refuses a file that ends in .i
_ELF, _COFF_FOR_X86_64, _BIG_ENDIAN_ELF = b"\x7fELF", b"\x64\x86", re.compile(b"\x7fELF.\x02")
_REAL_CLASS = 8  # of __builtin_classify_type


@dataclass
class Answer:
    """Filled in by `Probe.run`."""

    ctype: str
    initialiser: str
    place: Token | None  # who to blame if it does not compile; None if that is an answer too
    data: bytes | None = None
    byte_order: str = "<"

    @property
    def numbers(self) -> tuple[int, ...]:
        assert self.data is not None
        return struct.unpack(f"{self.byte_order}{len(self.data) // 8}Q", self.data)

    @property
    def value(self) -> int | float:
        """What `Probe.value` asked for."""
        assert self.data is not None
        is_real, is_negative, bits, real = struct.unpack(f"{self.byte_order}3Qd", self.data)
        return float(real) if is_real else int(bits - (is_negative << 64))


class Probe:
    def __init__(self, source: str) -> None:
        self._source = source
        self._answers: list[Answer] = []

    def image(self, ctype: str, initialiser: str, place: Token | None) -> Answer:
        """The bytes of an object."""
        self._answers.append(Answer(ctype, initialiser, place))
        return self._answers[-1]

    def numbers(self, expressions: Sequence[str], place: Token | None) -> Answer:
        return self.image(f"unsigned long long[{len(expressions)}]", f"{{{', '.join(expressions)}}}", place)

    def value(self, expression: str) -> Answer:
        """An integer, an address or a real number; no data if the expression is none of them."""
        is_real = f"__builtin_classify_type({expression}) == {_REAL_CLASS}"
        whole = f"__builtin_choose_expr({is_real}, 0, ({expression}))"
        is_negative = f"__builtin_choose_expr(__builtin_classify_type({whole}) < 5, {whole}, 0) < 0"
        real = f"__builtin_choose_expr({is_real}, ({expression}), 0)"
        fields = f"{{{{{is_real}, {is_negative}, (unsigned long long){whole}}}, {real}}}"
        return self.image("struct cudagen_value", fields, None)

    def run(self, compiler: Compiler, scratch: Path, library: Library) -> None:
        pending = self._answers
        while True:
            (scratch / "probe.c").write_text(self._text(pending), "utf-8", "surrogateescape")
            result = compiler.run(
                *DIALECT, *_AS_PREPROCESSED, "-fno-lto", "-g0", "-c", "probe.c", "-o", "probe.o", cwd=scratch
            )
            if result.returncode == 0:
                break
            errors = errors_in(result.stderr)
            if not errors or errors[0][0] != _FILE:
                raise compiler_error(result.stderr, library)
            failed = {line - 1: message for file, line, message in reversed(errors) if file == _FILE}
            first = min(failed)
            if first >= len(pending):
                raise compiler_error(result.stderr, library)
            if place := pending[first].place:
                raise place.error(f"cannot model this declaration: {failed[first]}")
            pending = [answer for index, answer in enumerate(pending) if answer.place or index not in failed]
        self._read((scratch / "probe.o").read_bytes(), pending)

    def _text(self, answers: Sequence[Answer]) -> str:
        lines = [
            self._source,
            "#pragma pack()",
            "struct cudagen_value { unsigned long long whole[3]; double real; };",
            f'# 1 "{_FILE}"',
        ]
        # An answer's bytes stand just before its mark, and its size after.
        lines += [
            f"const struct {{ union {{ __typeof__({a.ctype}) value; }} u; char mark[24]; char size[8]; }} "
            f'cudagen_answer_{n} = {{{{{a.initialiser}}}, "@cudagen:{n}@", {_little_endian(f"sizeof({a.ctype})")}}};'
            for n, a in enumerate(answers)
        ]
        return "\n".join([*lines, ""])

    def _read(self, image: bytes, answers: Sequence[Answer]) -> None:
        if not image.startswith((_ELF, _COFF_FOR_X86_64)):
            raise CudagenError("The C compiler does not write ELF objects. cudagen needs one for Linux in CC.")
        for mark in _MARK.finditer(image):
            size = int.from_bytes(image[mark.start() + 24 : mark.start() + 32], "little")
            answer = answers[int(mark[1])]
            answer.data = image[mark.start() - size : mark.start()]
            answer.byte_order = ">" if _BIG_ENDIAN_ELF.match(image) else "<"


def _little_endian(number: str) -> str:
    return "{" + ", ".join(f"(char)({number} >> {shift})" for shift in (0, 8, 16, 24)) + "}"

"""Text from a header or a TOML, made safe for where it goes."""

import math
import re

_C_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))}
_C_ESCAPES |= {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", 0: " "}


def c_string(text: str | None) -> str:
    if text is None:
        return "NULL"
    lines = re.findall(r"[^\n]*\n+|[^\n]+", text.encode(errors="replace").decode("latin-1")) or [""]
    # A compiler warns of what would be a trigraph, such as ??/.
    return "\n        ".join(f'"{line.translate(_C_ESCAPES)}"' for line in lines).replace("??", "?\\?")


def within_docstring(text: str, indent: int = 4) -> str:
    """Between triple quotes, which is also how Cython takes C."""
    quoted = re.sub(r'"(?="|$)', r'\\"', text.replace("\\", "\\\\"))
    quoted = re.sub(r"[\0-\x09\x0b-\x1f]", " ", quoted)
    return re.sub(r"\n(?=.)", "\n" + " " * indent, quoted)


def docstring(text: str, indent: int = 4) -> str:
    last_line = "\n" + " " * indent if "\n" in text else ""
    return f'"""{within_docstring(text, indent)}{last_line}"""'


def literal(value: int | float | str | tuple[str, ...]) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return f'"{value}"' if isinstance(value, str) and value.isidentifier() and value.isascii() else ascii(value)


def code_span(text: str) -> str:
    return "`" + re.sub(r"[`\n|]", "'", text) + "`"


def markdown(text: str) -> str:
    return re.sub(r"([\\`*<>\[\]|&#]|\b_|_\b)", r"\\\1", " ".join(text.split()))

"""Docstrings, from the header's comments."""

import re
import textwrap

WIDTH = 88
# The stubs' private aliases, as a reader would say them.
_SPOKEN = {
    "_PlainInt": "int", "_Int": "int", "_Memory": "address | buffer | None", "_Handle": "handle",
    "_Text": "str | bytes | PathLike", "_Bytes": "bytes", "_DeviceArray": "device array", "_Stream": "stream object",
    "_KernelArguments": "list | (values, types) | address | buffer | None", "_Buffer": "buffer",
}  # fmt: skip


def wrapped(text: str, indent: str = "") -> str:
    lines = []
    for line in text.split("\n"):
        if line.startswith("    ") or len(indent + line) <= WIDTH:
            lines.append((indent + line).rstrip())
        else:
            hanging = indent + "  " * line.startswith(("- ", "* "))
            lines += textwrap.wrap(
                line,
                WIDTH,
                initial_indent=indent,
                subsequent_indent=hanging,
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines)


def spoken(annotation: str) -> str:
    return re.sub(r"\b_\w+", lambda name: _SPOKEN.get(name[0], name[0]), annotation)


def function_doc(text: str, sections: dict[str, list[tuple[str, str, str]]]) -> str:
    """In numpy's style. Each entry of a section is a name, an annotation and a description."""
    summary, _, details = text.partition("\n\n")
    parts = [wrapped(summary)]
    for title, entries in sections.items():
        lines = [f"{name} : {spoken(annotation)}\n{wrapped(doc, '    ')}".rstrip() for name, annotation, doc in entries]
        parts += ["\n".join([title, "-" * len(title), *lines])] * bool(lines)
    parts += [f"Notes\n-----\n{wrapped(details)}"] * bool(details)
    return "\n\n".join(filter(None, parts))

"""Docstrings, from the header's comments."""

import re
import textwrap

from cudagen.emit import annotations
from cudagen.plan import types
from cudagen.plan.module import Module
from cudagen.plan.results import Readiness, Result, name_of
from cudagen.plan.status import Status
from cudagen.plan.wrappers import Wrapper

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
            hanging = f"{indent}  " if line.startswith(("- ", "* ")) else indent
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


def signatures(wrapper: Wrapper) -> list[str]:
    overloads = annotations.overloads(wrapper)
    return [spoken(f"{wrapper.name}({', '.join(each.arguments)}) -> {each.returns}") for each in overloads]


def text_signature(wrapper: Wrapper) -> str:
    """As `inspect.signature` reads it from the start of a docstring."""
    return f"{wrapper.name}({', '.join(['$module', '/', *map(str, wrapper.arguments)])})\n--\n\n"


def class_signature(cls: types.Class) -> str:
    name = cls.home.rpartition(".")[2]
    if isinstance(cls, types.Enumeration):
        return ""
    if isinstance(cls, types.Struct) and cls.is_array:
        return f"{name}(size=1, **fields)\n--\n\n"
    return f"{name}({'**fields' if isinstance(cls, types.Struct) else 'value=0, _ptr=0, *, init_value=None'})\n--\n\n"


def class_doc(cls: types.Class, module: Module) -> str:
    return (
        "The address of a C function." if isinstance(cls, types.FunctionPointer) else wrapped(module.comment(cls.doc))
    )


def function_doc(wrapper: Wrapper, module: Module) -> str:
    """In numpy's style."""
    function, names = wrapper.function, module.names
    text = module.comment(function.doc)
    if function.deprecated and "eprecated" not in text:
        text += "\n\nDeprecated."
    summary, _, details = (text.strip() or f"Calls {function.name}.").partition("\n\n")

    parameters = [
        _entry(each.name, annotations.taken_by(each.use), module.comment(each.use.doc)) for each in wrapper.arguments
    ]
    results = wrapper.results()
    returns = [
        _entry(names.parameter(name_of(each)), annotations.given_as(each), _result_doc(each, wrapper, module))
        for each in results.items
    ]
    sections = {"Parameters": parameters, "Returns": returns}
    if wrapper.raises and wrapper.status:
        sections["Raises"] = [_entry("error", names.library.error_name, "If the status is not success.")]
    if details:
        sections["Notes"] = [wrapped(details)]
    parts = ["\n".join([title, "-" * len(title), *entries]) for title, entries in sections.items() if entries]
    return "\n\n".join(filter(None, (wrapped(summary), *parts)))


def _result_doc(result: Result, wrapper: Wrapper, module: Module) -> str:
    if isinstance(result, Readiness):
        return "False if the work is not done yet."
    if isinstance(result, Status):
        return "On failure, the outputs are None." if wrapper.outputs and not wrapper.raises else ""
    return module.comment(result.doc)


def _entry(name: str, annotation: str, doc: str) -> str:
    return f"{name} : {spoken(annotation)}\n{wrapped(doc, '    ')}".rstrip()

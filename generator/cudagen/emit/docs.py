"""Docstrings, from the header's comments."""

import re
import textwrap

from cudagen.emit import annotations
from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.names import Names, identifier
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import RESULT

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


def brief_signature(wrapper: Wrapper) -> str:
    """With no types: "cuGraphGetNodes(hGraph, numNodes=0)"."""
    return f"{wrapper.name}({', '.join(_arguments(wrapper))})"


def result_names(wrapper: Wrapper) -> str:
    """As they would be unpacked: "(status, nodes, numNodes)"."""
    names = ["result" if use.name == RESULT else identifier(use.name.rpartition(".")[2]) for use in wrapper.outputs]
    if wrapper.gives_status:
        names.insert(0, "status")
    return f"({names[0]},)" if len(names) == 1 else f"({', '.join(names)})"


def _arguments(wrapper: Wrapper) -> list[str]:
    defaults = ((argument.name, annotations.default_of(argument)) for argument in wrapper.arguments)
    return [name if default is None else f"{name}={default}" for name, default in defaults]


def text_signature(wrapper: Wrapper) -> str:
    """As `inspect.signature` reads it from the start of a docstring."""
    return f"{wrapper.name}({', '.join(['$module', '/', *_arguments(wrapper)])})\n--\n\n"


def class_signature(cls: types.Class) -> str:
    name = cls.home.rpartition(".")[2]
    if isinstance(cls, types.Enumeration):
        return ""
    if isinstance(cls, types.Struct) and cls.is_array:
        return f"{name}(size=1, **fields)\n--\n\n"
    return f"{name}({'**fields' if isinstance(cls, types.Struct) else 'value=0, _ptr=0, *, init_value=None'})\n--\n\n"


def class_doc(cls: types.Class) -> str:
    return "The address of a C function." if isinstance(cls, types.FunctionPointer) else wrapped(cls.doc)


def function_doc(wrapper: Wrapper, names: Names) -> str:
    """In numpy's style."""
    function = wrapper.function
    text = function.doc
    if function.deprecated and "eprecated" not in text:
        text += "\n\nDeprecated."
    summary, _, details = (text.strip() or f"Calls {function.name}.").partition("\n\n")

    parameters = [_entry(each.name, annotations.taken_by(each.use), each.use.doc) for each in wrapper.arguments]
    returns = [_entry(_output_name(use, names), annotations.given_by(use), use.doc) for use in wrapper.outputs]
    if wrapper.gives_status:
        note = "On failure, the outputs are None." if returns and not wrapper.raises else ""
        returns.insert(0, _entry("status", annotations.given(wrapper.gives_status.whole), note))
    sections = {"Parameters": parameters, "Returns": returns}
    if wrapper.raises and wrapper.status:
        sections["Raises"] = [_entry("error", names.library.error_name, "If the status is not success.")]
    if details:
        sections["Notes"] = [wrapped(details)]
    parts = ["\n".join([title, "-" * len(title), *entries]) for title, entries in sections.items() if entries]
    return "\n\n".join(filter(None, (wrapped(summary), *parts)))


def _output_name(use: Use, names: Names) -> str:
    return "result" if use.name == RESULT else names.parameter(use.name.rpartition(".")[2])


def _entry(name: str, annotation: str, doc: str) -> str:
    return f"{name} : {spoken(annotation)}\n{wrapped(doc, '    ')}".rstrip()

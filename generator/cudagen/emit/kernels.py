"""The module `kernels`, and the modules that `--kernels` makes."""

import keyword
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from cudagen.choices import KERNELS_NEED
from cudagen.emit import runtime
from cudagen.emit.rendering import Renderer, marked_for_pyright

MODULE = "kernels"
_WHOLE_CODES, _COMPLEX_CODE = (0, 1, 6), 5  # DLPack's


def has_kernels(libraries: Iterable[str]) -> bool:
    return set(KERNELS_NEED) <= set(libraries)


def kernels_files(render: Renderer, libraries: Iterable[str]) -> dict[str, str]:
    """A library of the user's that is called `kernels` keeps its name."""
    files = {f"_kernels/{name}": text for name, text in runtime.files_in(runtime.FOLDER / "package/_kernels").items()}
    return files if MODULE in libraries else files | {f"{MODULE}.py": render("kernels.py")}


def shipped_module(
    render: Renderer, name: str, source: Mapping[str, object], signatures: Mapping[str, Any], declared: Iterable[str]
) -> dict[str, str]:
    """`declared` are the names that the source declares as kernels. The stub has those that can be attributes."""
    plain = {_short(each["name"]): each for each in signatures.values() if "<" not in each["name"]}
    counts = Counter(_short(each["name"]) for each in signatures.values())
    kernels = {
        key: _parameters(each["parameters"]) for key, each in plain.items() if counts[key] == 1 and _is_name(key)
    }
    templates = sorted(filter(_is_name, {*map(_short, declared), *counts} - plain.keys()))
    files = {f"{name}.py": render("shipped_kernels.py", name=name, source=ascii(dict(source)))}
    files[f"{name}.pyi"] = render("shipped_kernels.pyi", kernels=kernels, templates=templates)
    return marked_for_pyright(files)


def _short(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2]


def _is_name(name: str | None) -> bool:
    return name is not None and name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("__")


def _parameters(parameters: list[Any]) -> list[str]:
    """One with no name of its own is positional only, and so is each before it."""
    names = [name for name, _ in parameters]
    unnamed = [at for at, name in enumerate(names) if not _is_name(name) or names.count(name) > 1]
    spelt = [
        f"{f'_{at}_' if at in unnamed else name}: {_annotation(each)}" for at, (name, each) in enumerate(parameters)
    ]
    spelt.insert(max(unnamed, default=-1) + 1, "/")
    return ["_self_", *spelt]


def _annotation(ctype: Mapping[str, Any]) -> str:
    if "to" in ctype:
        return "_Pointer"
    if "element" in ctype and "lanes" not in ctype:
        code = ctype["element"][0]
        return "_Whole" if code in _WHOLE_CODES else "_Complex" if code == _COMPLEX_CODE else "_Real"
    if ctype["name"] in ("float2", "double2"):
        return "_Fields | _Complex"
    return "_Fields" if "fields" in ctype else "_Bytes"

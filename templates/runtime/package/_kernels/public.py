"""Your own CUDA kernels, as Python functions that check their arguments."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _core
from . import loading
from .binaries import Binary, binary_in, parts_of
from .namespace import Kernels, Program
from .sources import Source, text_of

_ARCH_OPTIONS = ("-arch", "--gpu-architecture")
_WITH_NO_KERNELS = ("-dlto", "--dlink-time-opt", "-optix-ir", "--optix-ir")
_ELF, _FATBIN = b"\x7fELF", b"\x50\xed\x55\xba"


def compile(
    source: "str | os.PathLike[str]",
    *,
    options: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    arch: str | None = None,
) -> Any:
    """Compile CUDA C++, which is text or a Path, and return its kernels. With an `arch`, this needs no GPU."""
    if (
        isinstance(options, str)
        or not isinstance(options, Sequence)
        or not all(isinstance(each, str) for each in options)
    ):
        raise TypeError(f"compile(): `options` is a list of strings, not {options!r}")
    if any(each.strip().startswith(_ARCH_OPTIONS) for each in options):
        raise ValueError("compile(): give the architecture as `arch`, and not among the options")
    if any(each.strip() in _WITH_NO_KERNELS for each in options):
        raise ValueError(f"compile(): NVRTC gives no code that can be launched with {' or '.join(_WITH_NO_KERNELS)}")
    if not all(isinstance(each, str) for pair in (headers or {}).items() for each in pair):
        raise TypeError("compile(): `headers` has the text of each header, by its name")
    if isinstance(source, os.PathLike):
        text, path = text_of(Path(source).read_bytes()), os.fspath(source)
    elif not isinstance(source, str):
        raise TypeError(f"compile(): the source is text or a Path, not {type(source).__name__}")
    elif source.endswith((".cu", ".cuh")) and "\n" not in source:
        raise ValueError(f"compile(): a str is the source itself; for a file, pass Path({source!r})")
    else:
        text, path = source.removeprefix("\ufeff"), "kernels.cu"
    if arch is not None:
        parts_of(arch)
    return Kernels(Path(path).stem, Program.compiled(Source(text, path, options, headers or {}), arch))


def load(image: "bytes | bytearray | memoryview | os.PathLike[str]") -> Any:
    """Return the kernels of a cubin, a fatbin or PTX, which is bytes or a Path."""
    from .._mangling import demangled, types_of

    if isinstance(image, str):
        raise TypeError("load(): the image is bytes or a Path; encode PTX, or wrap a file's name in Path")
    data = Path(image).read_bytes() if isinstance(image, os.PathLike) else bytes(memoryview(image))
    if _stated_size(data) > len(data):
        raise ValueError(f"load(): the image is cut short: it has {len(data)} bytes of {_stated_size(data)}")
    data = data if data.startswith((_ELF, _FATBIN)) else data.removeprefix(b"\xef\xbb\xbf")
    signatures = {}
    for symbol, sizes in loading.parameter_sizes(data).items():
        types = types_of(symbol, sizes) or [{"name": f"({size} bytes)", "is_unknown": True} for size in sizes]
        # A mangled name does not tell an enum from a struct, or a dependent type from either.
        types = [
            each if "size" in each else each | {"size": size, "is_unknown": True}
            for each, size in zip(types, sizes, strict=True)
        ]
        signatures[symbol] = {"name": demangled(symbol).name, "parameters": [[None, each] for each in types]}
    if not signatures:  # the driver says no more of PTX that it cannot compile
        raise ValueError("load(): the image has no kernel for this GPU, or is damaged")
    name = Path(image).stem if isinstance(image, os.PathLike) else "kernels"
    return Kernels(name, Program(Binary(signatures, {"": data}, "", "")))


def _stated_size(image: bytes) -> int:
    """The driver is not told an image's size, and would read past the end of a part of one."""

    def number(start: int, size: int) -> int:
        return int.from_bytes(image[start : start + size], "little")

    if image.startswith(_ELF):  # its two tables come last
        return max(64, number(32, 8) + number(54, 2) * number(56, 2), number(40, 8) + number(58, 2) * number(60, 2))
    return max(16, number(6, 2) + number(8, 8)) if image.startswith(_FATBIN) else 0


def shipped(module: dict[str, Any], source: dict[str, Any]) -> Kernels:
    """The module that `--kernels` has made, given the globals of its stand-in."""
    path = Path(module["__file__"]).with_suffix(".kernels")
    binary = binary_in(path.read_bytes())
    if binary is None:
        raise ImportError(f"{path} is damaged; install the package again", name=module["__name__"])
    made = Kernels(module["__name__"], Program(binary, Source(**source)))
    vars(made).update({name: module[name] for name in ("__doc__", "__file__", "__loader__", "__package__", "__spec__")})
    return made


Kernel, strided = _core._Kernel, _core._Strided

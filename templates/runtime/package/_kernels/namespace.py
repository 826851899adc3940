"""The kernels of one source or image, by their names."""

import warnings
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import product
from types import ModuleType
from typing import Any

from .. import _core, driver
from . import loading
from .binaries import Binary
from .errors import CompileWarning
from .sources import Source

# The C++ types of the array libraries' dtypes. The first is compiled, and any will do among instances that exist.
_TYPES = {
    "bool": ["bool"], "int8": ["signed char"], "uint8": ["unsigned char"], "int16": ["short"],
    "uint16": ["unsigned short"], "int32": ["int"], "uint32": ["unsigned int"], "int64": ["long long", "long"],
    "uint64": ["unsigned long long", "unsigned long"], "float16": ["__half"], "bfloat16": ["__nv_bfloat16"],
    "float32": ["float"], "float64": ["double"], "complex64": ["float2"], "complex128": ["double2"],
    "float8_e4m3fn": ["__nv_fp8_e4m3"], "float8_e5m2": ["__nv_fp8_e5m2"], "float8_e8m0fnu": ["__nv_fp8_e8m0"],
}  # fmt: skip


class Program:
    """A binary that is there; and, if it has a source, the way to others. `arch` is None to compile for each GPU."""

    def __init__(
        self, binary: Binary, source: Source | None = None, arch: str | None = None, instance: str = ""
    ) -> None:
        self.binary, self.source, self._arch, self._instance = binary, source, arch, instance

    @classmethod
    def compiled(cls, source: Source, arch: str | None, instance: str = "") -> "Program":
        from .toolkit import compiled

        binary = compiled(source, arch or loading.capability_of(loading.current_device()), instance)
        if binary.warnings and not instance:
            warnings.warn(binary.warnings, CompileWarning, stacklevel=3)
        return cls(binary, source, arch, instance)

    def with_instance(self, name: str) -> "Program":
        assert self.source
        return Program.compiled(self.source, self._arch, name)

    def image_for(self, device: int) -> bytes:
        capability = loading.capability_of(device)
        image = self.binary.images.get("") or self.binary.image_for(capability)
        if image is None and self.source and not self._arch:
            from .toolkit import compiled

            image = compiled(self.source, capability, self._instance).image_for(capability)
        if image is None:
            raise driver.LoadError(
                f"The kernel was built for {', '.join(self.binary.images)}, and not for sm_{capability}."
            )
        return image


class Origin:
    """Where a kernel comes from. Its launches ask this what they need of the driver."""

    failure = staticmethod(loading.failure)

    def __init__(self, program: Program, symbol: str) -> None:
        self._program, self._symbol = program, symbol
        self._addresses: dict[int, int] = {}

    def ready(self, device: int, shared_memory: int) -> int:
        """The kernel's address, for a launch with so much dynamic shared memory."""
        if device not in self._addresses:
            self._addresses[device] = loading.kernel_in(self._program.image_for(device), self._symbol)
        if shared_memory:
            loading.allow_shared_memory(self._addresses[device], device, shared_memory)
        return self._addresses[device]

    def handle(self) -> Any:
        return getattr(driver, "CUkernel", int)(self.ready(loading.current_device(), 0))


class Template:
    def __init__(self, name: str, find: Callable[[list[str]], Any]) -> None:
        self._name, self._find = name, find
        self.instance = lru_cache(maxsize=None, typed=True)(self._instance)

    def _instance(self, *arguments: object) -> Any:
        return self._find([f"{self._name}<{', '.join(each)}>" for each in product(*map(_spellings, arguments))])

    def __getitem__(self, sizes: object) -> Any:
        raise TypeError(f"{self._name} is a template; choose its arguments first, as in {self._name}.instance(x.dtype)")

    def configure(self, *sizes: object, **settings: object) -> Any:
        return self[sizes]

    def __repr__(self) -> str:
        return f"<kernel template {self._name}>"


def _spellings(argument: Any) -> list[str]:
    if isinstance(argument, str):
        return [argument]
    if isinstance(argument, bool):
        return [str(argument).lower()]
    if not isinstance(argument, type) and hasattr(argument, "__index__"):
        return [str(argument.__index__())]
    name = argument.__name__ if isinstance(argument, type) else str(argument).rpartition(".")[2]
    name = {"longlong": "int64", "ulonglong": "uint64", "bool_": "bool"}.get(name, name)  # numpy's classes
    if name not in _TYPES:
        raise TypeError(f"a template's argument is a dtype, an int, a bool or a name in C++, and not {argument!r}")
    return _TYPES[name]


class _Finder:
    def __init__(self, program: Program) -> None:
        self._program, self._found = program, dict[str, Any]()
        self._symbols: dict[str, list[str]] = {}
        for symbol, signature in program.binary.signatures.items():
            self._symbols.setdefault(_squeezed(signature["name"]), []).append(symbol)

    @cached_property
    def _templates(self) -> set[str]:
        declared = self._program.source.templates() if self._program.source else set()
        return declared | {name.partition("<")[0] for name in self._symbols if "<" in name}

    def names(self) -> list[str]:
        whole = (each["name"].partition("<")[0] for each in self._program.binary.signatures.values())
        return sorted({name.rpartition("::")[2] for name in (*whole, *self._templates)})

    def find(self, name: str) -> Any:
        if name not in self._found:
            self._found.setdefault(name, self._look_for(name))
        return self._found[name]

    def _look_for(self, name: str) -> Any:
        signatures = self._program.binary.signatures
        if name in signatures:
            return _kernel(self._program, name)
        whole = self._whole_name(_squeezed(name))
        if len(symbols := self._symbols.get(whole, [])) > 1:
            raise KeyError(f"{name} names several kernels; choose one by its symbol: {', '.join(symbols)}")
        if symbols:
            return self.find(symbols[0])
        if "<" in name and self._program.source:
            template, bracket, arguments = name.partition("<")
            program = self._program.with_instance(self._whole_name(_squeezed(template)) + bracket + arguments)
            if program.binary.instance not in program.binary.signatures:
                raise KeyError(f"{name} is not a kernel")
            return _kernel(program, program.binary.instance)
        if whole in self._templates:
            return Template(whole, self._find_any)
        known = self.names() if "<" not in name else sorted(each["name"] for each in signatures.values())
        raise KeyError(f"there is no kernel {name}; there are: {', '.join(known) or 'none'}")

    def _whole_name(self, name: str) -> str:
        """With its namespace, if it lacks one and only one has it."""
        if name in self._symbols or name in self._templates:
            return name
        found = sorted(each for each in (*self._symbols, *self._templates) if each.endswith(f"::{name}"))
        if len(found) > 1:
            raise KeyError(f"{name} names several kernels; choose one by its whole name: {', '.join(found)}")
        return found[0] if found else name

    def _find_any(self, spellings: list[str]) -> Any:
        return self.find(next((each for each in spellings if _squeezed(each) in self._symbols), spellings[0]))


def _squeezed(name: str) -> str:
    return "".join(name.split()).removeprefix("::")


def _kernel(program: Program, symbol: str) -> Any:
    return _core._Kernel(program.binary.signatures[symbol], Origin(program, symbol))


class Kernels(ModuleType):
    """A module, so that it can stand in a package, and since Python finds a module's names fastest."""

    def __init__(self, name: str, program: Program) -> None:
        super().__init__(name)
        self.__finder = finder = _Finder(program)

        def attribute(name: str) -> Any:
            try:
                if name.startswith("__") and name.endswith("__"):
                    raise KeyError(name)
                return vars(self).setdefault(name, finder.find(name))
            except KeyError as problem:
                raise AttributeError(*problem.args) from None

        vars(self).update(__getattr__=attribute, __dir__=finder.names)

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"expected a kernel's name, not {name!r}")
        return self.__finder.find(name)

    __iter__ = None  # or Python would try it as a sequence

    def __repr__(self) -> str:
        return f"<kernels {self.__name__}: {', '.join(self.__finder.names())}>"

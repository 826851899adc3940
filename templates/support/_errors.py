"""The exceptions, and the messages that take some thought."""

from collections.abc import Iterable
from types import GetSetDescriptorType, ModuleType
from typing import Any, ClassVar


class LoadError(RuntimeError):
    """A shared library, or a function in one, was not found."""


class CudaError(Exception):
    """A function returned a status other than success."""

    _status_enum: ClassVar[Any]

    def __init__(
        self,
        status: int,
        function: str = "",
        description: str | None = None,
        log: str | None = None,
        outputs: tuple[Any, ...] = (),
    ) -> None:
        from ._enums import unknown_member

        self.status = unknown_member(self._status_enum, int(status))
        self.function, self.description, self.log = function, description or "", (log or "").strip()
        self.outputs = outputs  # those that describe the failure
        parts = (function, f"{self.status.name} ({int(status)})", self.description)
        super().__init__("\n".join(filter(None, (": ".join(filter(None, parts)), self.log))))

    def __reduce__(self) -> Any:
        return type(self), (int(self.status), self.function, self.description, self.log)


def error_class(module: ModuleType, name: str, status_enum: Any) -> type:
    return type(name, (CudaError,), {"__module__": module.__name__, "_status_enum": status_enum})


def unknown_name(module: ModuleType, name: str) -> str:
    homes = module._enum_members
    hint = _home(name, homes[name]) if name in homes else _nearest(name, module.__all__)
    return f"module {module.__name__!r} has no attribute {name!r}{hint}"


def unknown_member_name(module: ModuleType | None, cls: Any, name: str) -> str:
    homes = getattr(module, "_enum_members", {})
    hint = _home(name, homes[name]) if name in homes else _nearest(name, cls.__members__)
    return f"{cls.__name__} has no member {name!r}{hint}"


def unknown_field(cls: type, name: str) -> str:
    fields = [field for field, value in vars(cls).items() if isinstance(value, GetSetDescriptorType)]
    return f"{cls.__name__} has no field {name!r}{_nearest(name, fields)}"


def _home(name: str, enums: list[str]) -> str:
    return f"; it belongs to {enums[0]}. Write {enums[0]}.{name}"


def _nearest(name: str, candidates: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_case = {candidate.lower(): candidate for candidate in candidates}
    close = get_close_matches(name.lower(), by_case, n=1)
    return f". Did you mean {by_case[close[0]]!r}?" if close else ""

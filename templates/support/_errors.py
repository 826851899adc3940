"""The exceptions."""

from ._enums import unknown_member

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, ClassVar


class LoadError(RuntimeError):
    """A shared library, or a function in one, was not found."""


class CudaError(Exception):
    """A function returned a status other than success."""

    _status_enum: "ClassVar[Any]"

    def __init__(
        self,
        status: int,
        function: str = "",
        description: str | None = None,
        log: str | None = None,
        outputs: "tuple[Any, ...]" = (),
    ) -> None:
        self.status = unknown_member(self._status_enum, int(status))
        self.function, self.description, self.log = function, description or "", (log or "").strip()
        self.outputs = outputs  # those that describe the failure
        parts = (function, f"{self.status.name} ({int(status)})", self.description)
        super().__init__("\n".join(filter(None, (": ".join(filter(None, parts)), self.log))))

    def __reduce__(self) -> "Any":
        return type(self), (int(self.status), self.function, self.description, self.log)


def error_class(module: "ModuleType", name: str, status_enum: "Any") -> type:
    return type(name, (CudaError,), {"__module__": module.__name__, "_status_enum": status_enum})

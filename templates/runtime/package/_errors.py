"""The exceptions."""

import sys

from ._enums import unknown_member

TYPE_CHECKING = False  # importing typing would double the time to the first call
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, ClassVar


class LoadError(RuntimeError):
    """A shared library, or a function in one, was not found."""


class FunctionNotFoundError(LoadError):
    """The library was found, and lacks the function."""


def missing_library(message: str) -> LoadError:
    """Code that was written for `cuda.bindings` catches the exception of `cuda.pathfinder`, which it has imported."""
    theirs = getattr(sys.modules.get("cuda.pathfinder"), "DynamicLibNotFoundError", None)
    if theirs is None:
        return LoadError(message)
    both = type("LoadError", (LoadError, theirs), {"__reduce__": lambda error: (LoadError, error.args)})
    return both(message)  # type: ignore[no-any-return]


def is_from_signal(problem: BaseException) -> bool:
    """Whether a signal's handler raised it. One may run within any Python code, also where failures are ignored."""
    signal = sys.modules.get("signal")
    handlers = {getattr(signal.getsignal(each), "__code__", None) for each in signal.valid_signals()} if signal else ()
    place = problem.__traceback__
    while place:
        # A handler may be replaced by now, or be no plain function. But it is given the frame that it interrupts.
        frame, place = place.tb_frame, place.tb_next
        given = [each for value in frame.f_locals.values() for each in (value if type(value) is tuple else [value])]
        if frame.f_code in handlers or (frame.f_back and any(each is frame.f_back for each in given)):
            return True
    return isinstance(problem, KeyboardInterrupt)


class CudaError(Exception):
    """A function returned a status other than success."""

    _status_enum: "ClassVar[Any]"
    _detail_fields: "ClassVar[list[str]]"
    _c_names: "ClassVar[dict[int, str]]"  # where the enum's members have shorter ones

    def __init__(
        self,
        status: int,
        function: str = "",
        description: str | None = None,
        log: str | None = None,
        outputs: "tuple[Any, ...]" = (),
        detail: "Any" = None,
    ) -> None:
        code: Any = int(status) if self._status_enum is None else unknown_member(self._status_enum, int(status))
        self.status = code
        self.detail = detail  # the whole status, where that is a struct
        for name in self._detail_fields:
            setattr(self, name, getattr(detail, name, None))
        self.function, self.description, self.log = function, description or "", (log or "").strip()
        self.outputs = outputs  # those that describe the failure
        c_name = self._c_names.get(int(status)) or getattr(code, "name", None)
        named = f"{c_name} ({int(status)})" if c_name else f"status {status}"
        parts = (function, named, self.description, "" if detail is None else repr(detail))
        super().__init__("\n".join(filter(None, (": ".join(filter(None, parts)), self.log))))

    def __reduce__(self) -> "Any":
        return type(self), (int(self.status), self.function, self.description, self.log, (), self.detail)


def error_class(
    module: "ModuleType", name: str, status_enum: "Any", detail_fields: str, c_names: "dict[str, int]"
) -> type:
    attributes = {"__module__": module.__name__, "_status_enum": status_enum, "_detail_fields": detail_fields.split()}
    attributes["_c_names"] = {status: c_name for c_name, status in reversed(c_names.items())}
    return type(name, (CudaError,), attributes)


def system_error(base: "Any", errno: int, function: str, description: str) -> "Any":
    """The library's exception, and an OSError too."""
    attributes = {
        "__module__": base.__module__,
        "__reduce__": lambda _: (system_error, (base, errno, function, description)),
    }
    error = type(base.__name__, (base, OSError), attributes)(errno, function, description)
    error.errno, error.strerror = errno, f"{function}: {description}"
    return error


def error_subclass(module: "ModuleType", base: str, name: str) -> "Any":
    """The one for a status, under its first name."""
    return vars(module).setdefault(name, type(name, (getattr(module, base),), {"__module__": module.__name__}))


_joined: "dict[tuple[type, ...], Any]" = {}


def with_status(module: "ModuleType", missing: str, error: LoadError) -> LoadError:
    """If the library has a status for a missing "library" or "function", the error is that status's exception too."""
    if missing not in vars(module).get("_statuses_if_missing", ()):
        return error
    name, status = module._statuses_if_missing[missing]
    return _join(getattr(module, name), status, error)


def _join(base: "Any", status: int, error: LoadError) -> LoadError:
    # The class that `missing_library` joins with another package's is new each time, so its bases are the key.
    kinds = (type(error),) if len(type(error).__bases__) == 1 else type(error).__bases__
    if (base, *kinds) not in _joined:
        attributes = {"__module__": base.__module__, "__reduce__": lambda each: (_join, each._parts)}
        _joined[base, *kinds] = type(base.__name__, (base, *kinds), attributes)
    both = _joined[base, *kinds](status)
    both.args, both._parts = error.args, (base, status, error)
    return both  # type: ignore[no-any-return]

"""Makes a record of each call that _core hands over, and gives it to those who listen."""

import os
from collections.abc import Callable
from threading import RLock, get_ident
from time import perf_counter
from typing import Any, Protocol

from . import _core
from ._errors import CudaError
from ._trace_facts import Function, Library
from ._trace_leaks import Ledger
from ._trace_records import TracedCall, caller_and_origin
from ._trace_values import light
from ._trace_writer import Writer

POINTER_BYTES = 8


class Listener(Protocol):
    waits: bool  # for the work of each launch and copy
    ledger: Ledger | None

    def receive(self, call: TracedCall) -> None: ...


class Tracer:
    def __init__(self) -> None:
        self.libraries: dict[str, Library] = {}
        self.listeners: tuple[Listener, ...] = ()
        self._lock = RLock()

    def add(self, listener: Listener) -> None:
        with self._lock:
            self.listeners += (listener,)
            _core._trace_with(self)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            self.listeners = tuple(each for each in self.listeners if each is not listener)
            _core._trace_with(self if self.listeners else None)

    def prepare(self, name: str) -> None:
        """Now, since a call may come when no file can be read."""
        if name not in self.libraries:
            self.libraries[name] = Library(name)

    def begin(
        self, library_name: str, name: str, positional: list[Any], keywords: dict[str, Any]
    ) -> Callable[..., None]:
        """For a call from Python. The result is to be given what it returns, and what it raises."""
        library = self.libraries[library_name]
        function, as_in_c = library.functions[name], library.probe.as_in_c
        arguments, addresses = {}, {}
        for at, (keyword, other, row) in enumerate(function.arguments):
            for value in positional[at : at + 1] or [keywords[each] for each in (keyword, other) if each in keywords]:
                arguments[keyword] = light(as_in_c(row, value), as_in_c)
                if keyword in function.followed:
                    addresses[keyword] = library.probe.address_in(row, value)
        begun = Begun(self.listeners, library, function, arguments, addresses)
        return begun.returned

    def begin_launch(self, name: str, arguments: dict[str, Any], stream: int | None) -> Callable[..., None]:
        """For one of the module `kernels`. `stream` is None if the launch will be refused."""
        library = self.libraries["driver"]
        function = Function(name, name, has_status=True, queues_work=True, stream=("<stream>", None), is_kernel=True)
        as_in_c = library.probe.as_in_c
        shown = {key: light(as_in_c(None, value), as_in_c) for key, value in arguments.items()}
        return Begun(self.listeners, library, function, shown, {"<stream>": stream}).returned

    def begin_in_c(self, library_name: str, c_name: str, pointers: int) -> Callable[..., None]:
        """`pointers` is the address of an array with that of each argument. The result is to be given the result's."""
        library = self.libraries[library_name]
        read, as_in_c = library.probe.read, library.probe.as_in_c
        function = library.by_c_name.get(c_name) or Function(
            c_name, c_name, has_status=True, c_result=library.status_row
        )
        arguments, outputs = {}, []
        for at, (name, row, is_output) in enumerate(function.c_parameters):
            address = read(None, pointers + at * POINTER_BYTES)
            if is_output:
                outputs.append((name, row, read(None, address)))
            else:
                arguments[name] = light(read(row, address), as_in_c)
        begun = Begun(self.listeners, library, function, arguments, {}, outputs)
        return begun.returned_in_c


class Begun:
    """A call that is under way."""

    def __init__(
        self,
        listeners: tuple[Listener, ...],
        library: Library,
        function: Function,
        arguments: dict[str, Any],
        addresses: dict[str, int | None],
        outputs: list[tuple[str, int | None, int]] | None = None,
    ) -> None:
        """`addresses` has what the library gets for the `followed` arguments, or None for one that is refused."""
        self._addresses = {name: address or 0 for name, address in addresses.items()}
        self._listeners, self._library, self._function, self._outputs = listeners, library, function, outputs or []
        self._call = call = TracedCall(library.name, function.name, *caller_and_origin(2), get_ident(), arguments)
        ledgers = (each.ledger for each in listeners if each.ledger)
        self._freeing = [(ledger, ledger.about_to_free(function, self._value_at)) for ledger in ledgers]
        if function.is_kernel:
            call.library, call.kernel = "kernels", function.name
        elif function.kernel:
            call.kernel = library.probe.name_of_kernel(self._value_at(function.kernel))
        # A fault in earlier work, which another package may have queued, is not this call's.
        may_wait = function.queues_work and None not in addresses.values()
        self._waits = may_wait and any(each.waits for each in listeners) and not self._wait()
        self._began = perf_counter()

    def returned(self, result: Any, problem: BaseException | None) -> None:
        call, library, function = self._call, self._library, self._function
        call.seconds, as_in_c = perf_counter() - self._began, library.probe.as_in_c
        status = library.success if function.has_status else None
        if isinstance(problem, CudaError):
            status, call.log = problem.status, problem.log
        elif problem is not None:
            status, call.error = None, light(f"{type(problem).__name__}: {problem}".partition("\n")[0], as_in_c)
        else:
            values = result if function.is_tuple and isinstance(result, tuple) else [result]
            for (name, row), value in zip(function.results, values, strict=False):
                if name and value is not None:
                    call.results[name] = light(as_in_c(row, value), as_in_c)
                elif not name and function.has_status:
                    status = library.not_yet[0] if value is False else status if value is True else as_in_c(None, value)
        self._judge(status, has_raised=problem is not None)
        if call.failed and problem is None:
            call.log = library.probe.log(call.status or 0, True)
        self._finish()

    def returned_in_c(self, address: int) -> None:
        call, function, probe = self._call, self._function, self._library.probe
        call.seconds = perf_counter() - self._began
        result = None if function.c_result is None else probe.read(function.c_result, address)
        self._judge(result if function.has_status else None, has_raised=False)
        if call.failed:
            call.log = probe.log(call.status or 0, False)
        else:
            results = {} if function.has_status or function.c_result is None else {"result": result}
            results |= {name: probe.read(row, output) for name, row, output in self._outputs if output}
            call.results = {name: light(value, probe.as_in_c) for name, value in results.items()}
        self._finish()

    def _judge(self, status: Any, *, has_raised: bool) -> None:
        library = self._library
        code = status.get(library.status_field, 0) if isinstance(status, dict) else status
        self._call.status = None if code is None else library.probe.as_in_c(library.status_row, int(code))
        passing = (None, library.success, *library.not_yet, *self._function.also_passes)
        self._call.failed = code not in passing or (has_raised and code not in library.not_yet)

    def _value_at(self, path: str) -> int:
        """Of an argument, a result, or a field of one. 0 if it is no number."""
        name, *fields = path.split(".")
        if name in self._addresses and not fields:
            return self._addresses[name]
        value: Any = self._call.results[name] if name in self._call.results else self._call.arguments.get(name)
        for field in fields:
            value = value.get(field) if isinstance(value, dict) else None
        return value if isinstance(value, int) else 0

    def _wait(self) -> str | None:
        path, row = self._function.stream or ("", None)
        return self._library.probe.wait(row, self._value_at(path))

    def _finish(self) -> None:
        call = self._call
        if not call.failed:
            call.fault = self._wait() if self._waits else None
            for ledger, freed in self._freeing:
                ledger.note(self._library, self._function, call, freed, self._value_at)
        for listener in self._listeners:
            listener.receive(call)


TRACER = Tracer()


def start_by_environment() -> None:
    if not any(isinstance(each, Writer) for each in TRACER.listeners):
        TRACER.add(Writer(os.environ["CUDAGEN_TRACE"], os.environ.get("CUDAGEN_TRACE_FILE")))

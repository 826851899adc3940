"""Follows what calls make and free."""

from collections.abc import Callable

from . import _core
from ._trace_facts import Function, Library
from ._trace_records import Leak, TracedCall

Key = tuple[str, int]  # a kind and an address
ValueAt = Callable[[str], int]  # of a call's argument or result, by its path


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[Key, tuple[Leak, tuple[int, int] | None]] = {}  # each with its context

    @property
    def leaks(self) -> list[Leak]:
        return [leak for leak, _ in list(self._entries.values())]

    def about_to_free(self, function: Function, value_at: ValueAt) -> list[Leak]:
        """Looked up before the call, since another thread may be given the same address as soon as it is free."""
        found = (self._entries.get((kind, value_at(path))) for kind, path, _ in function.frees)
        return [entry[0] for entry in found if entry]

    def note(
        self, library: Library, function: Function, call: TracedCall, freed: list[Leak], value_at: ValueAt
    ) -> None:
        """For a call that has succeeded."""
        for leak in freed:
            self._remove(leak)
        for kind, path, size in function.makes:
            if value := value_at(path):
                self._add(Leak(kind, value, value_at(size) if size else None, call), library.probe.context())
        if function.ends_context:
            entries = list(self._entries.values())
            ended = {each for each in {context for _, context in entries} if each and library.probe.has_ended(*each)}
            for leak in [leak for leak, context in entries if context in ended]:
                self._remove(leak)

    def _add(self, leak: Leak, context: tuple[int, int] | None) -> None:
        if earlier := self._entries.get((leak.kind, leak.value)):  # another package has freed that
            self._remove(earlier[0])
        self._entries[leak.kind, leak.value] = leak, context
        self._count(leak, 1)

    def _remove(self, leak: Leak) -> None:
        if self._entries.get((leak.kind, leak.value), [None])[0] is leak:
            del self._entries[leak.kind, leak.value]
            self._count(leak, -1)

    def _count(self, leak: Leak, change: int) -> None:
        pass


class PrintedLedger(Ledger):
    """What is left in it is printed once Python has ended, with a line for each place that made some."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._lines: dict[str, int] = {}
        _core._print_leaks_at_exit(descriptor)

    def _count(self, leak: Leak, change: int) -> None:
        description = f"{leak.kind} from {leak.call.function} at {leak.call.place}"
        if description not in self._lines:
            self._lines[description] = _core._new_leak_line(description.encode())
        _core._count_leak(self._lines[description], change, change * (leak.size or 0))

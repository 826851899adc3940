"""What a trace knows of each function, from the JSON file beside its module. A row is a number among its types."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import _core
from ._trace_values import Address


@dataclass(frozen=True)
class Function:
    """Its parameters go by their names in Python, and a field of one is "config.hStream"."""

    name: str
    c_name: str
    arguments: list[tuple[str, str | None, int]] = field(default_factory=list)  # each has a second keyword, and a row
    results: list[tuple[str, int | None]] = field(default_factory=list)  # the status has no name
    is_tuple: bool = False
    c_parameters: list[tuple[str, int | None, bool]] = field(default_factory=list)  # an output's row is its target's
    c_result: int | None = None
    has_status: bool = False
    also_passes: list[int] = field(default_factory=list)
    queues_work: bool = False
    stream: tuple[str, int | None] | None = None  # the stream, or the handle that has it; and that parameter's row
    is_kernel: bool = False  # of the module `kernels`
    kernel: str | None = None
    ends_context: bool = False
    makes: list[tuple[str, str, str | None]] = field(default_factory=list)  # a kind, its address and its size
    frees: list[tuple[str, str, str | None]] = field(default_factory=list)

    @cached_property
    def followed(self) -> set[str]:
        """The arguments whose values a trace works with, however they are given: as an array, say."""
        paths = [path for _, path, _ in (*self.makes, *self.frees)] + ([self.stream[0]] if self.stream else [])
        return {path.partition(".")[0] for path in paths}


class Library:
    """Its module must have been imported."""

    def __init__(self, name: str) -> None:
        facts = json.loads(Path(__file__).with_name(f"_{name}.trace.json").read_bytes())
        self.name, self.probe = name, _core._Probe(name, Address)
        self.status_row: int | None = facts["status_row"]
        self.status_field: str | None = facts["status_field"]  # of a status that is a struct
        self.success: int = facts["success"]
        self.not_yet: list[int] = facts["not_yet"]
        self.version_function: tuple[str, int] | None = facts["version_function"]  # with its number of arguments
        self.functions = {name: Function(name, **each) for name, each in facts["functions"].items()}
        self.by_c_name = {each.c_name: each for each in reversed(self.functions.values())}

"""The rows of the C tables that describe types to `_core`. They mirror the structs of _core.h."""

from __future__ import annotations

from dataclasses import dataclass, field

from cudagen.plan.facts import Usage


@dataclass(frozen=True)
class Term:
    offset: int = 0
    size: int = 0


@dataclass(frozen=True)
class MemberRow:
    name: str
    value: int
    doc: str


@dataclass(frozen=True)
class Condition:
    field: Term
    value: int


@dataclass(frozen=True)
class FieldRow:
    name: str
    type: Row
    offset: int = 0
    bit_offset: int = 0
    bit_width: int = 0
    count: Term = Term()
    partner: int = 0
    doc: str = ""
    declaration: str = ""  # as C
    usage: Usage = field(default_factory=lambda: Usage("value"))

    @property
    def accepts(self) -> str:
        return "object" if self.partner < 0 else self.type.accepts if self.partner else self.type.as_address

    @property
    def gives(self) -> str:
        return "Any" if self.partner else "bytes | int" if self.type.kind == "TEXT" else self.type.gives


@dataclass(frozen=True)
class BoundRow:
    name: str
    type: Row
    offset: int
    terms: dict[str, Term]  # by their names in cg_Bound
    conditions: dict[str, Condition]  # likewise
    is_certain: bool = True


@dataclass(frozen=True)
class ChoiceRow:
    key: int
    type: Row
    count_key: int | None


@dataclass(eq=False)
class Row:
    id: str  # the C variable is t_<id>
    kind: str  # "ENUM" for CG_ENUM
    name: str  # for messages; a class's is "driver.CUstream"
    size: int
    alignment: int
    accepts: str  # its annotation as an input
    gives: str  # and as an output
    flags: set[str] = field(default_factory=set)
    count: int = 0
    element: Row | None = None
    doc: str = ""
    c_names: list[str] = field(default_factory=list)
    members: list[MemberRow] = field(default_factory=list)
    fields: list[FieldRow] = field(default_factory=list)
    bounds: list[BoundRow] = field(default_factory=list)
    choices: list[ChoiceRow] = field(default_factory=list)
    trampoline: Trampoline | None = None
    holds_callbacks: bool = False

    @property
    def reference(self) -> str:
        return f"&t_{self.id}"

    @property
    def class_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def as_address(self) -> str:
        """What it accepts where a Python callable will not do."""
        return self.accepts.partition(" | Callable")[0]

    @property
    def base(self) -> str:
        """Its class's base in the stubs."""
        handle = "_DevicePointer" if "DEVICE" in self.flags else "_Handle" if "OPAQUE" in self.flags else "_Integer"
        if "STREAM" in self.flags:
            return "_StreamHandle"
        return {"ENUM": "_Enum", "RECORD": "_Struct"}.get(self.kind, handle)

    @property
    def int_limit(self) -> int:
        takes_int = self.kind in ("INTEGER", "ENUM", "HANDLE", "MEMORY")
        return takes_int << (8 * self.size - 1) if self.size else 0

    @property
    def entries(self) -> int:
        return self.count or len(self.members or self.fields or self.choices)


@dataclass(frozen=True)
class Trampoline:
    head: str  # "void cg_call_CUhostFn(void *a0)"
    arguments: list[str]
    token: str
    result: str | None  # the declaration of `result`

"""What a converter is given, and the slots of a wrapper that it fills with lines of Cython.

A parameter's variable is `c_<name>`, and any that go with it have another prefix, so none hides a name of the runtime.
"""

from dataclasses import dataclass, field, replace

from cudagen.emit.regions import printed, printed_region
from cudagen.emit.spelling import Speller, assignable, field_path
from cudagen.emit.tables import Tables
from cudagen.model import CType, Parameter, Scalar
from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.module import Module
from cudagen.plan.names import identifier
from cudagen.plan.regions import POSITION
from cudagen.plan.shapes import is_enum, is_integer, target_of
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import RESULT, roles
from cudagen.spec.expressions import Expression


@dataclass(frozen=True)
class Loaded:
    """An output that is one variable, read by its row of the tables."""

    row: str
    variable: str

    def __str__(self) -> str:
        return f"load_result({self.row}, &{self.variable})"


@dataclass(frozen=True)
class Trial:
    """A call that is made before the real one, while `condition` holds."""

    condition: str
    before: list[str]
    passed: str
    after: list[str]  # on success


@dataclass
class Slots:
    passed: str  # what the C function gets
    declare: list[str] = field(default_factory=list)
    convert: list[str] = field(default_factory=list)  # from the argument; it needs no other parameter
    prepare: list[str] = field(default_factory=list)  # once all are converted and the sizes are known
    prepare_last: list[str] = field(default_factory=list)  # reads what the others have checked
    verify: list[str] = field(default_factory=list)  # once the library has been asked about workspaces
    on_return: list[str] = field(default_factory=list)  # whether it has failed or not
    finish: list[str] = field(default_factory=list)  # after success
    if_failed: list[str] = field(default_factory=list)  # may raise a better error than the status
    output: Loaded | str | None = None  # an expression
    field_outputs: dict[str, str] = field(default_factory=dict)  # likewise, by the path of a struct's field
    needs_more_room: str | None = None  # an expression that is true if the call must be made again
    if_too_small: list[str] = field(default_factory=list)  # before that is asked
    trial: Trial | None = None


def due_variable(size: str) -> str:
    """The one in which a query leaves the size of a workspace."""
    return f"due_{identifier(size)}"


@dataclass(frozen=True)
class Context:
    """One parameter within its wrapper."""

    module: Module
    tables: Tables
    speller: Speller
    wrapper: Wrapper
    use: Use

    @property
    def name(self) -> str:
        return self.variable(self.use.name)

    @property
    def row(self) -> str:
        return self.tables.in_cython(self.use.type)

    @property
    def at(self) -> int | None:
        """The position of its argument, if it has one."""
        return self.wrapper.position(self.use.name)

    @property
    def target(self) -> CType:
        target = target_of(self.module.api, self.use.ctype)
        assert target
        return target

    @property
    def take(self) -> str:
        return f"take(call, {self.at}, {self.row}, &{self.name})"

    def variable(self, path: str | None, prefix: str = "c") -> str:
        """For a parameter, or a field of one: "extent.width"."""
        assert path
        parameter, _, fields = path.partition(".")
        variable = f"{prefix}_{self.wrapper.variable_stems[parameter]}"
        return f"{variable}.{field_path(fields)}" if fields else variable

    def extra(self, prefix: str) -> str:
        return self.variable(self.use.name, prefix)

    def declaration(self, ctype: CType, name: str | None = None) -> str:
        return f"cdef {self.speller.spell(assignable(self.module.api, ctype), name or self.name, 'c.')}"

    def zeroed(self, ctype: CType, name: str | None = None) -> str:
        api = self.module.api
        zero = "NULL" if target_of(api, ctype) else "0"
        if is_enum(api, ctype):
            zero = f"<{self.speller.spell(assignable(self.module.api, ctype), '', 'c.')}>0"
        declared, name = self.declaration(ctype, name), name or self.name
        # Cython takes no initial value after a declarator's brackets.
        return f"{declared} = {zero}" if declared.endswith(name) else f"{declared}\n{name} = {zero}"

    def number(self, path: str) -> str:
        """A parameter or a field of one, as an expression reads it."""
        if path == POSITION and isinstance(self.use.role, roles.Batch):
            return POSITION
        api, value = self.module.api, self.variable(path)
        use = self.wrapper.parameter(path.partition(".")[0])
        ctype = api.paths_among([Parameter(use.name, use.ctype)])[path]
        target = target_of(api, ctype)
        if target and (
            "." in path or isinstance(use.role, roles.List) or not (is_integer(api, target) or is_enum(api, target))
        ):
            value = f"<int64_t><uintptr_t>{value}"
        else:
            value += "[0]" if self.is_in_callers_memory(path) and "." not in path else ""
            scalar = api.definition(target or ctype)
            if isinstance(scalar, Scalar) and (scalar.kind, scalar.size) == ("unsigned", 8):
                value = f"cg_unsigned({value})"
        return f"({value} if {self.variable(use.name)} else 0)" if self.is_in_callers_memory(path) else value

    def is_in_callers_memory(self, path: str) -> bool:
        """Whether it is read through a pointer argument, which may be null, and must be checked first."""
        if path == POSITION and isinstance(self.use.role, roles.Batch):
            return False
        api, use = self.module.api, self.wrapper.parameter(path.partition(".")[0])
        target = target_of(api, use.ctype)
        if target is None or "." in path:
            return target is not None
        is_number = is_integer(api, target) or is_enum(api, target)
        return is_number and isinstance(use.role, roles.Buffer | roles.Reference)

    def handle_key(self, name: str) -> str:
        """The number under which a handle's belongings are filed."""
        if name == RESULT:
            return "<uintptr_t>returned"
        is_behind_pointer = isinstance(self.wrapper.parameter(name).type, types.Memory)
        return f"<uintptr_t>{self.variable(name)}{'[0]' if is_behind_pointer else ''}"

    def printed(self, expression: Expression) -> str:
        return printed(expression, self.number)

    def computed(self, expression: Expression) -> str:
        """A role's own expression for a number, as the TOML has it."""
        members = self.module.api.paths_among([Parameter(use.name, use.ctype) for use in self.wrapper.parameters])
        return self.printed(self.module.regions.resolved(expression, members))

    @property
    def size(self) -> Expression | None:
        return self.use.region.size if self.use.region else None

    @property
    def region(self) -> str:
        assert self.use.region
        region = self.use.region
        if not self.wrapper.refuses_overlap:
            region = replace(region, may_overlap=True)
        text = printed_region(region, self.number, self.python_path, more_flags=self.null_flag)
        for name, when in region.in_place:
            text = f"cg_in_place({text}, {self.wrapper.position(name)}, {self.printed(when)})"
        return f"cg_in_place_at({text}, {self.printed(region.in_place_at)})" if region.in_place_at else text

    @property
    def null_flag(self) -> str | None:
        """The flag of its region, for an array that may be null if its factor is 0."""
        factor = self.use.role.scaled_by if isinstance(self.use.role, roles.Buffer) else None
        at = self.wrapper.position(factor) if factor else None
        return f"(CG_MAY_BE_NULL | CG_IS_UNREAD) * cg_is_zero_scalar(call, {at})" if factor else None

    def python_path(self, path: str) -> str:
        name, _, rest = path.partition(".")
        at, struct = self.wrapper.position(name), self.wrapper.parameter(name).type
        struct = struct.element if isinstance(struct, types.PointerToOne) else struct
        fields = self.module.layouts.along(struct, rest) if rest and isinstance(struct, types.Struct) else []
        return ".".join([name if at is None else self.wrapper.arguments[at].name, *(each.name for each in fields)])

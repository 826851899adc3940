"""A role for each parameter and field: from a TOML entry, else a convention, else its type, else a rule, else raw."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cudagen.model import Api, Array, CType, Enum, Parameter, Pointer, Scalar, declaration
from cudagen.plan.fitting import Setting
from cudagen.plan.regions import Region
from cudagen.plan.rules import RULES, Owner, Subject
from cudagen.plan.shapes import is_char, is_read_only, is_text, signature_of, target_of
from cudagen.plan.types import Type
from cudagen.spec import Entry, roles
from cudagen.spec.expressions import Number, named
from cudagen.spec.roles import Role

_UNDECIDED = "no rule is sure"


@dataclass(frozen=True)
class Use:
    """A parameter, a field or a result, and how it is used."""

    name: str  # as in C
    ctype: CType
    role: Role
    origin: str  # of the role: "TOML", "convention", "its type", "rule: text", or why it is raw
    type: Type  # for an output, that of what the pointer leads to
    doc: str = ""
    region: Region | None = None  # of a pointer to data
    kept: tuple["Use", ...] = ()  # of a handle: the arrays that it keeps

    @property
    def declaration(self) -> str:
        return declaration(self.ctype, self.name)

    @property
    def is_undecided(self) -> bool:
        """Whether it is raw only because nothing gave it a role."""
        return self.origin == _UNDECIDED


def infer(setting: Setting, owner: Owner, entries: Mapping[str, Entry]) -> list[Use]:
    """In C order. `entries` are the TOML's for this owner."""
    settled: dict[str, Role] = {}
    origins: dict[str, str] = {}

    def settle(name: str, role: Role, origin: str) -> None:
        settled[name], origins[name] = role, origin
        if isinstance(role, roles.Callback) and role.data:
            settled[role.data], origins[role.data] = roles.UserData(), origin

    for member in owner.members:
        if member.name not in settled and (found := _stated(setting, member, entries.get(member.name))):
            settle(member.name, *found)
    stated = dict(settled)
    names, api = setting.typer.names, setting.typer.api
    unsettled = [member for member in owner.members if member.name not in settled]
    for rule_name, rule in RULES.items():
        for member in unsettled if rule_name in names.style.rules else ():
            resolved = api.resolve(member.type)
            pointer = resolved if signature_of(api, resolved) or is_text(api, resolved) else member.type
            if member.name in settled or member.from_array or not isinstance(pointer, Pointer):
                continue
            role = rule(Subject(names, owner, member, pointer.to, stated, settled))
            if role and not setting.problem(role, member.type):
                settle(member.name, role, f"rule: {rule_name}")
    for name, role in list(settled.items()):
        if problem := setting.problem_among(role, settled):
            settle(name, *_misfit(setting, entries.get(name), problem))
    return [
        _use(setting, member, settled.get(member.name, roles.Raw()), origins.get(member.name, _UNDECIDED))
        for member in owner.members
    ]


def _stated(setting: Setting, member: Parameter, entry: Entry | None) -> tuple[Role, str] | None:
    typer = setting.typer
    is_value = not target_of(typer.api, member.type) and not signature_of(typer.api, member.type)
    is_value = is_value or (typer.names.handle(member.type) is not None and not member.from_array)
    if entry:
        problem = setting.problem(entry.role, member.type) or _too_little_room(entry.role, member)
        if problem is None:
            return _with_declared_size(typer.api, entry.role, member), "TOML"
        raw, why = _misfit(setting, entry, problem)
        return (roles.Value() if is_value else raw), why
    array = typer.api.resolve(member.type)
    if typer.library.style.text_fields and isinstance(array, Array) and is_char(typer.api, array.of):
        return roles.Text(decoded=True), "its type"
    for role in typer.library.conventions.get(declaration(member.type, member.name), ()):
        if not setting.regions.knows_names_in(role, setting.members):  # `problem` would take long to word that
            continue
        if not setting.problem(role, member.type) and not _too_little_room(role, member):
            return _with_declared_size(typer.api, role, member), "convention"
    if member.length and isinstance(member.type, Pointer):
        memory = roles.Source if is_read_only(typer.api, member.type.to) else roles.Destination
        return _with_declared_size(typer.api, memory(optional=True), member), "its type"
    return (roles.Value(), "its type") if is_value else None


def _with_declared_size(api: Api, role: Role, member: Parameter) -> Role:
    """`float corners[4]` tells its own size, unless the role tells another."""
    if not isinstance(role, roles.Source | roles.Destination) or role.size or role.bytes or role.reason:
        return role
    if not member.length or not isinstance(member.type, Pointer):
        return role
    if isinstance(api.definition(member.type.to), Scalar | Enum):
        return replace(role, size=Number(member.length, text=str(member.length)))
    size = member.length * api.size_of(member.type.to)
    return replace(role, bytes=Number(size, text=str(size)), element=role.element or named("bytes"))


def _too_little_room(role: Role, member: Parameter) -> str | None:
    room = role.room if isinstance(role, roles.Out) else 1
    if isinstance(role, roles.Out | roles.Inout | roles.Reference) and room < (member.length or 0):
        return (
            f"the role {role.word!r} has room for {room}, and the header declares {member.length}. "
            f"Give it 'out_list', 'list' or 'destination', with size = {member.length}."
        )
    return None


def _misfit(setting: Setting, entry: Entry | None, problem: str) -> tuple[Role, str]:
    """An error, unless the TOML serves many versions: then a later one may have changed the declaration."""
    if entry and not setting.typer.library.source.many_versions:
        raise entry.place.error(problem)
    return roles.Raw(), f"its TOML entry does not fit: {problem}"


def _use(setting: Setting, member: Parameter, role: Role, origin: str) -> Use:
    ctype = member.type
    if isinstance(role, roles.BorrowedList) and not setting.is_struct:  # the parameter is where the pointer goes
        ctype = target_of(setting.typer.api, ctype) or ctype
    selector = setting.members[role.selector] if isinstance(role, roles.Variant) else None
    converted, region = (
        setting.typer.of_role(role, ctype, selector=selector),
        setting.regions.of(role, ctype, setting.members),
    )
    kept = tuple(_use(setting, member, part, origin) for part in role.parts)
    return Use(member.name, member.type, role, origin, converted, member.doc, region, kept)

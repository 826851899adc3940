"""What lies behind a pointer, be it a parameter or a field: how much, of which type, and where."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from cudagen.errors import did_you_mean
from cudagen.model import CType, Enum, Named, Scalar, declaration
from cudagen.plan.elements import ELEMENTS
from cudagen.plan.shapes import is_byte, is_const, is_enum, is_integer, signature_of, target_of
from cudagen.plan.typer import Typer, is_about_kept_array, is_device_address
from cudagen.spec import roles
from cudagen.spec.expressions import (
    ASKING_FUNCTIONS,
    ITEM_SIZE,
    PART_SIZE,
    SIZE_FUNCTIONS,
    Expression,
    HelperCall,
    Name,
    Number,
    Operation,
)
from cudagen.spec.helpers import called_by

POSITION = "position"  # in the expressions of a batch: that of the array in the list, or of its group
SIDES = ("either", "host", "device")
MOST_STRIDES = 4
_WORDS_BY_KEY: dict[str, Container[str]] = {"side": SIDES, "element": ELEMENTS}


@dataclass(frozen=True)
class Word(Expression):
    """One of SIDES or ELEMENTS."""

    word: str


@dataclass(frozen=True)
class Region:
    """The only names in its expressions are those of the pointer's fellow parameters or fields."""

    element: Expression  # a word; or else the bits of an element that no array has a type for
    size: Expression | None  # None if any will do
    side: Expression
    is_written: Expression
    counts_bytes: bool = False  # and not elements
    may_be_null: bool = False
    strides: tuple[Expression, ...] = ()
    copies: tuple[Expression, ...] = ()  # along the last strides
    width: Expression | None = None  # of the runs between the strides, if the last run is shorter
    rank: Expression | None = None  # of a tensor, whose rows have `size`
    axes: tuple[str, ...] = ()  # the two lists that have its lengths and its pitches
    real_or_complex: Expression | None = None
    length: Expression | None = None  # of a batch, each of whose arrays the rest describes; or of each of its groups
    groups: Expression | None = None
    alignment: Expression | None = None
    may_overlap: bool = True  # the call's other arrays
    in_place: tuple[tuple[str, Expression], ...] = ()  # the parameters that may have its address, and when
    in_place_at: Expression | None = None  # the element whose address that is

    @property
    def depends_on(self) -> list[str]:
        layout = (
            *self.strides,
            *self.copies,
            self.width,
            self.rank,
            self.in_place_at,
            *(when for _, when in self.in_place),
        )
        named = _names_in(self.size, self.element, self.real_or_complex, self.side, self.is_written, *layout)
        return list(dict.fromkeys([*named, *self.axes]))

    @property
    def varies_in_batch(self) -> bool:
        parts = (self.size, self.element, self.side, self.width, self.alignment, *self.strides, *self.copies)
        return any(POSITION in each.names for each in parts if each)

    @property
    def reasons(self) -> tuple[list[str], list[str]]:
        """The names that explain its size in an error, and those that explain its element."""
        return list(dict.fromkeys([*_names_in(self.size, *self.strides), *self.axes])), _names_in(self.element)


def _names_in(*expressions: Expression | None) -> list[str]:
    return list(dict.fromkeys(name for each in filter(None, expressions) for name in each.names if name != POSITION))


def is_checked(role: roles.Role, region: Region) -> bool:
    """Whether the caller gives the memory, and not any will do."""
    if isinstance(role, roles.Buffer) and role.kept_as and not role.kept_by:
        return True
    if isinstance(role, roles.Buffer | roles.Address | roles.BareAddress):
        has_type = not isinstance(region.element, Number) and region.element != Word("bytes")
        return region.size is not None or region.side != Word("either") or has_type
    return region.size is not None and isinstance(
        role, roles.List | roles.BorrowedList | roles.PartlyFilled | roles.Image
    )


class Regions:
    """Of one module."""

    def __init__(self, typer: Typer) -> None:
        self._typer, self._api, self._helpers = typer, typer.api, typer.library.helpers
        self.helper_problem = cache(self._find_helper_problem)
        self._results_of = cache(self._find_results)

    def of(self, role: roles.Role, ctype: CType, members: Mapping[str, CType]) -> Region | None:
        """None for what leads to no data. The role must fit."""
        api, target = self._api, target_of(self._api, ctype)
        if isinstance(role, roles.Batch):
            target, members = target_of(api, target or ctype), {**members, POSITION: Named("int")}
        elif is_about_kept_array(self._typer, role, ctype):
            target = None
        given = {
            key: self._resolved(each, members, _WORDS_BY_KEY.get(key, ())) for key, each in role.expressions.items()
        }
        leads_to_data = target is not None and not signature_of(api, ctype) and not isinstance(role, roles.Value)
        if not (leads_to_data or isinstance(role, roles.Buffer) or (given and not isinstance(role, roles.Value))):
            return None
        is_typed = target and not isinstance(role, roles.Raw) and not is_device_address(self._typer, ctype)
        is_one = isinstance(role, _OF_ONE_VALUE)
        return Region(
            element=given.get("element") or (self._element(target) if target and is_typed else Word("bytes")),
            size=given.get("size") or given.get("bytes") or (Number(1) if is_one else None),
            side=given.get("side") or Word(_usual_side(role)),
            is_written=given.get("written") or Number(int(_is_written(role, target))),
            counts_bytes="bytes" in given or isinstance(role, roles.Image),
            may_be_null=not isinstance(role, roles.Buffer | roles.Image) or getattr(role, "optional", False),
            strides=tuple(each for key, each in given.items() if key.startswith("stride")),
            copies=tuple(each for key, each in given.items() if key.startswith("copies")),
            width=given.get("width"),
            rank=given.get("rank"),
            axes=tuple(role.partners[key] for key in ("lengths", "pitches") if key in role.partners),
            real_or_complex=given.get("real_or_complex"),
            length=given.get("length"),
            groups=given.get("groups"),
            alignment=given.get("alignment"),
            may_overlap=not (self._typer.library.style.refuses_overlap and isinstance(role, _ARRAYS)),
            in_place=tuple((name, given[f"in_place.{name}"]) for name in getattr(role, "in_place", ())),
            in_place_at=given.get("in_place_at"),
        )

    def helper_bodies(self) -> Iterator[tuple[str, tuple[str, ...], Expression]]:
        """The name, the parameters and the body of each helper that these headers have the constants for."""
        words = {*SIDES, *ELEMENTS}
        for name, helper in self._helpers.items():
            if self.helper_problem(name) or helper.code or helper.is_note:
                continue
            body, parameters = helper.body or Number(0), dict.fromkeys(helper.parameters, Named("long"))
            for constant, result in reversed(helper.cases.items()):
                if constant in self._api.values:
                    body = Operation(
                        "if", (Operation("equal", (Name(helper.parameters[0]), Name(constant))), result, body)
                    )
            yield name, helper.parameters, self._resolved(body, parameters, words - parameters.keys())

    def resolved(self, expression: Expression, members: Mapping[str, CType]) -> Expression:
        """For one that comes out as a number."""
        return self._resolved(expression, members, ())

    def may_be(self, expression: Expression, word: str) -> bool:
        """Whether it can come out as this word."""
        results = (
            self._results_of(each.helper) if isinstance(each, HelperCall) else [each] for each in _results(expression)
        )
        return any(each in (Word(word), Name(word)) for found in results for each in found)

    def knows_names_in(self, role: roles.Role, members: Mapping[str, CType]) -> bool:
        """Whether each name in its expressions is one of the members, a constant or a word."""
        return all(
            name in members or name in self._api.values or name == POSITION
            for key, expression in role.expressions.items()
            for name, _ in _names(expression, _WORDS_BY_KEY.get(key, ()))
        )

    def problems(self, role: roles.Role, members: Mapping[str, CType], kind: str) -> Iterator[str]:
        """Why its expressions make no sense among these parameters or fields."""
        if isinstance(role, roles.Batch):
            members = {**members, POSITION: Named("int")}
        for key, expression in role.expressions.items():
            words = _WORDS_BY_KEY.get(key, ())
            yield from filter(None, map(self.helper_problem, called_by([expression])))
            for measured in _measured_in(expression):
                if not (isinstance(measured, Name) and target_of(self._api, members.get(measured.path, Named("int")))):
                    yield f"{ITEM_SIZE} takes the name of a {kind} that is a pointer."
            for result in _results(expression):
                found = self._results_of(result.helper) if isinstance(result, HelperCall) else [result]
                for each in found:
                    word = each.path if isinstance(each, Name) else ""
                    if key in _WORDS_BY_KEY and word not in words:
                        valid = SIDES if key == "side" else list(ELEMENTS)
                        yield f"`{key}` must come out as one of {', '.join(valid)}.{did_you_mean(word, valid)}"
                    elif key not in _WORDS_BY_KEY and each is not result and word in (*SIDES, *ELEMENTS):
                        yield f"`{key}` must come out as a number, and not as {word}."
            for name, may_be_pointer in _names(expression, words, may_be_pointer=isinstance(role, roles.Note)):
                if name not in members and name not in self._api.values:
                    hint = did_you_mean(name, [*members, *self._api.values])
                    yield (
                        f"`{key}` uses {name!r}, which is neither a {kind} here nor a constant of the headers.{hint}"
                    )
                elif name in members and not self._will_do(members[name], kind, name, may_be_pointer=may_be_pointer):
                    yield f"`{key}` can use only integers, but it uses {declaration(members[name], name)}."

    def _will_do(self, ctype: CType, kind: str, name: str, *, may_be_pointer: bool) -> bool:
        """As a number in an expression. A parameter may have that behind a pointer."""
        if may_be_pointer and target_of(self._api, ctype):
            return True
        value = target_of(self._api, ctype) or ctype if kind == "parameter" and "." not in name else ctype
        scalar = self._api.definition(value)
        is_bool = isinstance(scalar, Scalar) and scalar.kind == "bool"
        return name == POSITION or is_integer(self._api, value) or is_enum(self._api, value) or is_bool

    def _find_helper_problem(self, name: str) -> str | None:
        helper = self._helpers[name]
        words = {*SIDES, *ELEMENTS}
        if any(map(_measured_in, helper.expressions)):
            return (
                f"the helper {name} cannot use {ITEM_SIZE}, since a helper's parameters have no types. Use "
                f"{ITEM_SIZE} where the helper is called, and pass the result."
            )
        for function in helper.calls:
            if function not in self._api.functions_by_name:
                return f"the helper {name} calls {function}, which the headers lack."
        for used, _ in (pair for each in helper.expressions for pair in _names(each, words)):
            if used not in helper.parameters and used not in self._api.values:
                hint = did_you_mean(used, [*helper.parameters, *words, *self._api.values])
                return (
                    f"the helper {name} uses {used!r}, which is neither one of its parameters nor a constant of "
                    f"the headers.{hint}"
                )
        return next(filter(None, map(self.helper_problem, called_by(helper.expressions))), None)

    def _find_results(self, name: str) -> set[Expression]:
        helper = self._helpers[name]
        found: set[Expression] = {Number(0)} if helper.code or helper.is_note else set()
        for result in (each for whole in helper.expressions for each in _results(whole)):
            is_parameter = isinstance(result, Name) and result.path in helper.parameters
            found |= (
                self._results_of(result.helper)
                if isinstance(result, HelperCall)
                else {Number(0) if is_parameter else result}
            )
        return found

    def _resolved(self, expression: Expression, members: Mapping[str, CType], words: Container[str]) -> Expression:
        """`words` count only where they are what the expression comes out as."""
        match expression:
            case Name(path) if path in words:
                return Word(path)
            case Name(path) if path not in members:
                return Number(self._api.values[path], text=path)
            case Operation(operator, (Name(path),)) if operator in SIZE_FUNCTIONS:
                item = target_of(self._api, members[path]) or members[path]
                return Number(self._api.size_of(target_of(self._api, item) or item if operator == PART_SIZE else item))
            case Operation("if", (condition, *branches)):
                chosen = (self._resolved(each, members, words) for each in branches)
                return replace(expression, arguments=(self._resolved(condition, members, ()), *chosen))
            case Operation() | HelperCall():
                return replace(
                    expression, arguments=tuple(self._resolved(each, members, ()) for each in expression.arguments)
                )
        return expression

    def _element(self, target: CType) -> Expression:
        api, definition = self._api, self._api.definition(target)
        bits = 8 * api.size_of(target)
        if stated := self._typer.element_of(target):
            return Word(stated)
        if not bits or is_byte(api, target):
            return Word("bytes")
        kind = definition.kind if isinstance(definition, Scalar) else "signed" if isinstance(definition, Enum) else ""
        word = {"signed": "int", "unsigned": "uint", "float": "float", "complex": "complex"}.get(kind, "") + str(bits)
        return Word(word) if word in ELEMENTS else Number(bits)


_OF_ONE_VALUE = (
    roles.Reference,
    roles.Out,
    roles.Inout,
    roles.Capacity,
    roles.Request,
    roles.Scalar,
    roles.ScalarResult,
)
_ARRAYS = (roles.Source, roles.Destination, roles.Batch)
_ANYWHERE = (roles.Buffer, roles.Address, roles.BareAddress, roles.AnyHandle, roles.Raw, roles.UserData)


def _usual_side(role: roles.Role) -> str:
    if isinstance(role, roles.Batch):
        return "device"
    return "either" if isinstance(role, _ANYWHERE) and not isinstance(role, _OF_ONE_VALUE) else "host"


def numbers_in(role: roles.Role) -> set[str]:
    """The names in its expressions that must have a number's value."""
    return {
        name for each in role.expressions.values() for name, may_be_pointer in _names(each, ()) if not may_be_pointer
    }


def values_in(expression: Expression) -> list[str]:
    """Its names, but for those of which only the type counts."""
    if isinstance(expression, Operation) and expression.operator in SIZE_FUNCTIONS:
        return []
    own = [expression.path] if isinstance(expression, Name) else []
    return own + [name for operand in expression.operands for name in values_in(operand)]


def _is_written(role: roles.Role, target: CType | None) -> bool:
    if isinstance(role, roles.List):
        return role.updated or role.returned
    if isinstance(role, roles.Input) and not isinstance(role, roles.Reference | roles.Batch):
        return isinstance(role, roles.Destination | roles.ScalarResult)
    return target is not None and not is_const(target)


def _measured_in(expression: Expression) -> list[Expression]:
    return [
        each.arguments[0]
        for each in expression.walk()
        if isinstance(each, Operation) and each.operator in SIZE_FUNCTIONS
    ]


def _results(expression: Expression) -> Iterator[Expression]:
    """What it may come out as."""
    if isinstance(expression, Operation) and expression.operator == "if":
        for branch in expression.arguments[1:]:
            yield from _results(branch)
    else:
        yield expression


def _names(expression: Expression, words: Container[str], may_be_pointer: bool = False) -> Iterator[tuple[str, bool]]:
    """Those that are no words, each with whether a pointer will do there."""
    match expression:
        case Name(path) if path not in words:
            yield path, may_be_pointer
        case Operation("if", (condition, *branches)):
            yield from _names(condition, (), may_be_pointer=True)
            for branch in branches:
                yield from _names(branch, words)
        case Operation(operator, arguments):
            for each in arguments:
                yield from _names(each, (), may_be_pointer=operator in (*ASKING_FUNCTIONS, *SIZE_FUNCTIONS, "not"))
        case HelperCall(_, arguments):
            for each in arguments:
                yield from _names(each, (), may_be_pointer=True)

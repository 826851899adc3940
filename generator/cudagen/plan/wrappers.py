"""Each function's wrapper: what it takes, what it gives, and what it does around the call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cudagen.errors import did_you_mean
from cudagen.model import Api, Array, CType, Function, Named, Pointer, Record, Scalar, declaration
from cudagen.plan import types
from cudagen.plan.belongings import Noted, plan_notes
from cudagen.plan.fitting import Setting, unknown_values
from cudagen.plan.inference import Use, infer
from cudagen.plan.keeping import Keeping, plan_keeping, registered_by
from cudagen.plan.names import distinct
from cudagen.plan.regions import Regions
from cudagen.plan.results import Results, plan_results
from cudagen.plan.rules import Owner
from cudagen.plan.shapes import decayed, is_opaque, is_read_only, is_text, is_void, target_of
from cudagen.plan.status import Status, plan_status
from cudagen.plan.structs import Layouts
from cudagen.plan.typer import Typer
from cudagen.plan.work import implied_work, plan_work
from cudagen.plan.workspaces import WorkspaceQuery, plan_queries
from cudagen.spec import RESULT, Entry, roles
from cudagen.spec.decode import Place
from cudagen.spec.expressions import Number
from cudagen.spec.roles import Role
from cudagen.spec.tables import Work

MAX_ARGUMENTS = 64


@dataclass(frozen=True)
class Argument:
    name: str
    other_keyword: str | None
    use: Use
    is_optional: bool

    @property
    def default(self) -> str | None:
        """In Python."""
        if not self.is_optional:
            return None
        if isinstance(self.use.type, types.Integer) and isinstance(self.use.role, roles.Value | roles.Capacity):
            return "0"
        return "False" if isinstance(self.use.role, roles.OutList) else "None"

    def __str__(self) -> str:
        return self.name if self.default is None else f"{self.name}={self.default}"


@dataclass(frozen=True)
class Sizer:
    """A call that tells how much room an output needs."""

    output: str
    function: Function
    arguments: tuple[str | None, ...]  # our parameters; None where it writes the size, unless it returns that
    size_type: CType
    has_status: bool


@dataclass(frozen=True)
class HandleUse:
    """A handle that a call makes or ends."""

    parameter: str
    type: types.Handle


@dataclass(frozen=True)
class Wrapper:
    name: str
    function: Function
    parameters: tuple[Use, ...]  # in C order
    result: Use | None
    arguments: tuple[Argument, ...]  # in C order, but the optional ones last
    outputs: tuple[Use, ...]  # a result that is no status comes first
    status: Status | None  # if the C function returns one
    gives_status: Status | None  # if the Python function does, before its outputs
    successes: tuple[int, ...]
    not_yet: int | None  # the status that it gives as False, where it gives success as True
    in_progress: int | None  # one of the successes, after which the library goes on by itself
    raises: bool
    sizers: tuple[Sizer, ...]
    queries: tuple[WorkspaceQuery, ...]
    asks_count_first: bool  # by a call of the function itself, with no room
    too_small: int | None  # the status with which the library asks for more room
    keeping: tuple[Keeping, ...]
    work: Work | None
    notes: tuple[Noted, ...]
    catches: bool  # what a callback raises during the call
    makes: HandleUse | None
    ends: HandleUse | None
    logged: str | None  # the handle whose log goes into the exception
    releases_gil: bool
    versions: tuple[tuple[int, types.Struct], ...]  # that its last argument picks among, for its request

    def parameter(self, name: str) -> Use:
        return next(use for use in self.parameters if use.name == name)

    @cached_property
    def variable_stems(self) -> dict[str, str]:
        """What follows a prefix such as `c_` in each parameter's variables. No two are alike."""
        names = [use.name for use in self.parameters]
        return {name: stem[1:] for name, stem in zip(names, distinct(f"_{name}" for name in names), strict=True)}

    def position(self, name: str) -> int | None:
        """Of the parameter's argument, if it has one."""
        return next((index for index, each in enumerate(self.arguments) if each.use.name == name), None)

    def results(self, *, has_buffer: bool = False) -> Results:
        """`has_buffer` is true for a call that gives one for the output that is `filled`."""
        outputs = [use for use in self.outputs if not (has_buffer and use is self.filled)]
        return plan_results(outputs, self.gives_status, tells_readiness=self.not_yet is not None, raises=self.raises)

    @property
    def brief_signature(self) -> str:
        """With no types: "cuGraphGetNodes(hGraph, numNodes=0)"."""
        return f"{self.name}({', '.join(map(str, self.arguments))})"

    @property
    def filled(self) -> Use | None:
        """The output that it does not return if it is given a buffer for it, as its one optional argument."""
        optional = [argument.use for argument in self.arguments if argument.is_optional]
        return (
            optional[0]
            if len(optional) == 1 and isinstance(optional[0].role, roles.Fill | roles.ScalarResult)
            else None
        )

    @cached_property
    def refuses_overlap(self) -> bool:
        """Whether it has an output that may not share memory, and so must note the footprint of each array."""
        uses = (each for use in self.parameters for each in (use, *use.kept))
        regions = (use.region for use in uses if use.region and use.region.size and not use.region.may_overlap)
        return any(region.is_written != Number(0) for region in regions)

    @property
    def required(self) -> int:
        return sum(not argument.is_optional for argument in self.arguments)


def why_unwrappable(typer: Typer, function: Function) -> str | None:
    signature, api = function.signature, typer.api
    if signature.variadic:
        return "it takes a variable number of arguments"
    if len(signature.parameters) > MAX_ARGUMENTS:
        return f"it has more than {MAX_ARGUMENTS} parameters"
    for ctype in (signature.result, *(parameter.type for parameter in signature.parameters)):
        if is_opaque(api, ctype):
            return f"Python has no value for its {declaration(ctype)}"
        if _lacks_plain_name(api, ctype):
            return f"its {declaration(ctype)} has no name, or only a const one, so no variable can take its value"
    if _has_const_field(api, signature.result):
        return f"its result, {declaration(signature.result)}, has a const field, so no variable can take its value"
    for symbol in function.calls:
        if called_by_symbol(typer, symbol) is None:
            return f"inline, and it needs {symbol}, which is left out"
    return None


def _lacks_plain_name(api: Api, ctype: CType) -> bool:
    """As in `typedef const struct { ... } point`, or `enum { ... } f(void)`."""
    definition = api.definition(ctype)
    if definition is None or "(" not in definition.name:
        return False
    return all(is_read_only(api, Named(name)) for name in api.typedef_names.get(definition.name, [])[:1])


def _has_const_field(api: Api, ctype: CType) -> bool:
    resolved, record = api.resolve(ctype), api.definition(ctype)
    if isinstance(resolved, Array):
        return _has_const_field(api, resolved.of)
    fields = (record.fields or ()) if isinstance(record, Record) else ()
    return any(is_read_only(api, each.type) or _has_const_field(api, each.type) for each in fields)


def called_by_symbol(typer: Typer, symbol: str) -> Function | None:
    """The function that an inline one calls by this name."""
    named = (each for each in typer.api.functions if each.symbol and symbol in (each.name, each.symbol))
    return next((each for each in named if not why_unwrappable(typer, each)), None)


class Wrapping:
    """Plans the wrappers of one module."""

    def __init__(self, typer: Typer) -> None:
        self.typer, self.api, self.library = typer, typer.api, typer.library
        self.regions = Regions(typer)
        self.layouts, self.status = Layouts(typer, self.regions), plan_status(typer)

    def wrap(self, function: Function, name: str | None = None) -> Wrapper:
        typer, style = self.typer, self.library.style
        second_name = [name] if name in style.aliases else []  # it may have entries of its own
        entries = self.library.functions.of(*self.library.names_for(function), *second_name)
        parameters = [decayed(self.api, parameter) for parameter in function.named_parameters]
        setting = Setting(typer, self.regions, self.api.paths_among(parameters), is_struct=False)
        uses = infer(setting, Owner(function.name, parameters), entries)
        uses, queries = plan_queries(typer, self.status, function.name, uses)
        result = self._result(function, entries.get(RESULT))
        self._check_becomes(uses, result, entries)
        outputs = [output for use in uses for output in self._outputs(use, uses)]

        arguments, makes = self._arguments(uses), _made(uses)
        work = plan_work(self.library.names_for(function), setting.members, self.library) or implied_work(
            uses, self.regions, registered_by(function.name, self.library)
        )
        status, also, not_yet = None, [], None
        match result.role if result else None:
            case roles.Status(also=names):
                status, also = self.status, [self.api.values[each] for each in names]
            case roles.Ready(not_yet=pending):
                status, not_yet = self.status, self.api.values[pending] if typer.raises else None
            case _ if result:
                outputs.insert(0, result)
        if typer.raises:
            gives_status = status if also else None
        else:
            gives_status = self.status if style.always_status and function.symbol else status
        for use in uses:
            is_skipped = isinstance(use.role, roles.List) and use.role.skip_empty
            if is_skipped and (gives_status or not_yet is not None or any(each is not use for each in outputs)):
                raise self._place_of(use, entries).error("`skip_empty` is for a function with no other result.")
        in_progress = self.api.values.get(style.in_progress or "") if status else None
        also += [] if in_progress is None else [in_progress]
        return Wrapper(
            name=name or typer.names[function.name],
            function=function,
            parameters=tuple(uses),
            result=result,
            arguments=arguments,
            outputs=tuple(outputs),
            status=status,
            gives_status=gives_status,
            successes=(self.status.success, *also) if self.status else (),
            not_yet=not_yet,
            in_progress=in_progress,
            raises=typer.raises,
            sizers=tuple(filter(None, (self._sizer(use, setting, status) for use in uses))),
            queries=tuple(queries),
            asks_count_first=typer.raises and any(use.role == roles.Capacity(query=True) for use in uses),
            too_small=self.api.values.get(style.too_small or ""),
            keeping=tuple(
                plan_keeping(function.name, uses, self.library, self.api, self.layouts, is_work=work is not None)
            ),
            work=work,
            notes=tuple(plan_notes(self.library.names_for(function), uses, result, setting)),
            catches=function.name in style.calls_back or any(_is_called_within(use.role) for use in uses),
            makes=makes,
            ends=self._ended(function, arguments),
            logged=self._logged(uses, makes),
            releases_gil=bool(function.symbol or function.calls) and function.name not in style.keep_gil,
            versions=self._versions(uses, entries),
        )

    def _result(self, function: Function, entry: Entry | None) -> Use | None:
        ctype = function.signature.result
        is_status = self.status is not None and self.status.is_returned_by(self.api, function)
        role: Role = roles.Status() if is_status else roles.Value()
        if is_text(self.api, ctype):
            role = roles.Text(optional=True)
        origin = "its type"
        if entry and (problem := self._result_problem(entry.role, ctype, is_status=is_status)):
            if not self.library.source.many_versions:
                raise entry.place.error(f"{function.name}: {problem}")
            origin = f"its TOML entry does not fit: {problem}"
        elif entry:
            role, origin = entry.role, "TOML"
        return None if is_void(self.api, ctype) else Use(RESULT, ctype, role, origin, self.typer.of_role(role, ctype))

    def _result_problem(self, role: Role, ctype: CType, *, is_status: bool) -> str | None:
        match role:
            case roles.Status() | roles.Ready() if not is_status:
                return f"the function returns {declaration(ctype)}, which is not the `status` of [python]."
            case roles.Amount():
                scalar = self.api.definition(ctype)
                is_signed = isinstance(scalar, Scalar) and scalar.kind == "signed"
                return (
                    None
                    if is_signed and self.status
                    else "the role 'amount' needs a function that returns a signed integer, and a `status` in [python]."
                )
            case roles.Status(also=names):
                return next(unknown_values(self.typer, *names), None)
            case roles.Ready(not_yet=name):
                return next(unknown_values(self.typer, name), None)
        if is_void(self.api, ctype):
            return None if role == roles.Value() else "the function returns nothing, so its result can have no role."
        return Setting(self.typer, self.regions, {}, is_struct=False).problem(role, ctype)

    def _check_becomes(self, uses: Sequence[Use], result: Use | None, entries: dict[str, Entry]) -> None:
        record = self.api.definition(result.ctype) if result else None
        fields = [member.name for member in self.api.members(record)] if isinstance(record, Record) else []
        for use in uses:
            if isinstance(use.role, roles.Address) and use.role.becomes and use.role.becomes not in fields:
                raise self._place_of(use, entries).error(
                    f"the result has no field {use.role.becomes!r}.{did_you_mean(use.role.becomes, fields)}"
                )

    def _versions(self, uses: Sequence[Use], entries: dict[str, Entry]) -> tuple[tuple[int, types.Struct], ...]:
        requests = [use for use in uses if isinstance(use.role, roles.Request) and use.role.versions]
        if len(requests) > 1:
            raise self._place_of(requests[1], entries).error("only one of a function's requests can have `versions`.")
        structs = (use.type for use in requests if isinstance(use.type, types.Struct))
        return tuple(pair for struct in structs for pair in self.typer.versions_of(struct.record).items())

    def _version_argument(self, request: Use) -> Argument:
        assert isinstance(request.type, types.Struct)
        numbers = " or ".join(map(str, self.typer.versions_of(request.type.record)))
        field = self._field_of(request, str(self.library.style.version_field))
        doc = f"Which version of the struct to ask for: {numbers}. With 0, it is {request.type.name}."
        return Argument("version", None, replace(field, doc=doc), is_optional=True)

    def _place_of(self, use: Use, entries: dict[str, Entry]) -> Place:
        return entries[use.name].place if use.name in entries else self.library.place / "conventions"

    def _outputs(self, use: Use, uses: Sequence[Use]) -> list[Use]:
        match use.role:
            case roles.Request(gives=tuple(paths)):
                return [self._field_of(use, path) for path in paths]
            case roles.Capacity():  # where failures raise, the list's own length tells it
                return [] if self.typer.raises and _counted_by(use, uses) else [use]
            case roles.Out() if any(each.role.partners.get("up_to") == use.name for each in uses):
                return []
            case roles.Request() | roles.List(returned=True):
                return [use]
        return [use] if isinstance(use.role, _OUTPUT_ROLES) else []

    def _field_of(self, request: Use, path: str) -> Use:
        assert isinstance(request.type, types.Struct)
        return replace(self.layouts.along(request.type, path)[-1].use, name=f"{request.name}.{path}")

    def _arguments(self, uses: Sequence[Use]) -> tuple[Argument, ...]:
        taken = []
        for use in uses:
            if isinstance(role := use.role, roles.Request):
                taken += [
                    Argument(name, None, self._field_of(use, at), role.optional) for name, at in role.takes.items()
                ]
            elif self._is_argument(use, uses):
                name = _keyword(use) or self.typer.names.parameter(use.name)
                taken.append(Argument(name, self.library.style.keywords.get(use.name), use, _is_optional(use)))
        if taken and isinstance(
            taken[-1].use.role, roles.ScalarResult
        ):  # any other stays in its place, and may be None
            taken[-1] = replace(taken[-1], is_optional=True)
        taken.sort(key=lambda argument: argument.is_optional)
        taken += [
            self._version_argument(use) for use in uses if isinstance(use.role, roles.Request) and use.role.versions
        ]
        names = distinct(argument.name for argument in taken)
        return tuple(replace(argument, name=name) for name, argument in zip(names, taken, strict=True))

    def _is_argument(self, use: Use, uses: Sequence[Use]) -> bool:
        match use.role:
            case roles.BorrowedTable():
                return True
            case roles.Out() | roles.OutBytes() | roles.BorrowedList() | roles.Fixed():
                return False
            case roles.VariantSize():
                return use.role.optional
            case roles.OutList():
                return use.role.skipped_by is not None
        lists = (each.role for each in uses if isinstance(each.role, roles.List))
        if any(role.measured and role.counter == use.name for role in lists):
            return False
        # Where failures raise, a list query needs no count from its caller.
        is_measured = any(getattr(output, "size_from", None) for output in _counted_by(use, uses))
        return not (self.typer.raises and (is_measured or use.role == roles.Capacity(query=True)))

    def _sizer(self, use: Use, setting: Setting, status: Status | None) -> Sizer | None:
        role = use.role
        if not isinstance(role, roles.Fill | roles.OutList | roles.OutBytes) or not role.size_from:
            return None
        if not isinstance(role, roles.Fill) and role.size is not None and not self.typer.raises:
            return None  # the caller gives the count
        function = self.api.functions_by_name[role.size_from]
        arguments = setting.arguments_for(function)
        assert arguments is not None
        if None not in arguments:
            return Sizer(use.name, function, tuple(arguments), function.signature.result, has_status=False)
        size_type = target_of(self.api, function.signature.parameters[arguments.index(None)].type)
        assert size_type
        has_status = self.status is not None and self.status.is_returned_by(self.api, function)
        if has_status and not status:
            raise (self.library.place / "functions").error(
                f"`size_from` names {function.name}, which can fail, but the function that takes {use.name} "
                "has no status with which to report that."
            )
        return Sizer(use.name, function, tuple(arguments), size_type, has_status)

    def _ended(self, function: Function, arguments: Sequence[Argument]) -> HandleUse | None:
        for name, facts in self.library.types.items():
            if function.name not in facts.destroyers:
                continue
            destroyed = self.typer.value(Named(name)) if name in self.api.definitions else None
            if not isinstance(destroyed, types.Handle):  # it may be a struct that is only ever pointed to
                destroyed = self.typer.value(Pointer(self.api.named(name) or Named(name)))
            for use in (argument.use for argument in arguments):
                given = use.type.element if isinstance(use.type, types.PointerToOne) else use.type
                given = given.usual if isinstance(given, types.EitherHandle) else given
                if isinstance(given, types.Handle) and given == destroyed:
                    return HandleUse(use.name, given)
            if not self.library.source.many_versions:
                raise (self.library.place / "types" / name / "destroyed_by").error(
                    f"{function.name} must take a {name}, or a pointer to one that has the role 'reference'."
                )
        return None

    def _logged(self, uses: Sequence[Use], made: HandleUse | None) -> str | None:
        if not (uses and self.typer.raises and self.status and self.status.log):
            return None
        first, handle = uses[0], self.status.log.handle
        is_made = made is not None and made.parameter == first.name and first.ctype == Pointer(handle)
        return first.name if is_made or first.ctype == handle else None


def _made(uses: Sequence[Use]) -> HandleUse | None:
    outputs = (use for use in uses if isinstance(use.role, roles.Out))
    return next((HandleUse(use.name, use.type) for use in outputs if isinstance(use.type, types.Handle)), None)


_OUTPUT_ROLES = (
    roles.Out, roles.Inout, roles.OutList, roles.OutBytes, roles.BorrowedList, roles.Fill, roles.VariantOut,
    roles.VariantsOut, roles.ScalarResult,
)  # fmt: skip


def _counted_by(count: Use, uses: Sequence[Use]) -> list[Role]:
    return [use.role for use in uses if _counter_of_output(use.role) == count.name]


def _counter_of_output(role: Role) -> str | None:
    if isinstance(role, roles.OutList | roles.OutBytes):
        return role.counter
    return role.size if isinstance(role, roles.Request) else None


def _is_called_within(role: Role) -> bool:
    return isinstance(role, roles.Callback) and role.lifetime == "call"


def _is_optional(use: Use) -> bool:
    if isinstance(use.role, roles.BorrowedTable):
        return True
    is_room = isinstance(use.role, roles.Fill | roles.VariantOut | roles.VariantsOut | roles.OutList)
    is_said_to_be = isinstance(use.role, roles.Value | roles.VariantSize) and use.role.optional
    return is_room or is_said_to_be or use.role == roles.Capacity(query=True)


def _keyword(use: Use) -> str | None:
    if isinstance(use.role, roles.BorrowedTable):
        return use.role.keyword
    return use.role.skipped_by if isinstance(use.role, roles.OutList) else None

"""Type annotations, for the stubs and the docstrings. The names with an underscore are those of _typing.pyi."""

from dataclasses import dataclass, replace

from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.regions import Word
from cudagen.plan.results import Readiness, Result, Results
from cudagen.plan.status import Status
from cudagen.plan.structs import PlannedField
from cudagen.plan.types import Type
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import roles


@dataclass(frozen=True)
class Overload:
    arguments: list[str]  # "size: _Int"
    returns: str


def accepted(of: Type) -> str:
    match of:
        case types.Integer(truncates=True) | types.Real():
            return "float"
        case types.Integer():
            return "_Int | str" if of.is_letter else "_Int"
        case types.Complex():
            return "complex"
        case types.Boolean():
            return "int"
        case types.Handle(is_int=True):
            return " | ".join(["_Int", "None", *_protocols(of)])
        case types.Bytes():
            return "_Bytes"
        case types.Enumeration():
            return f"{of.name} | _PlainInt{' | _Dtype' if of.dtypes else ''}"
        case types.EitherNumber():
            return " | ".join(dict.fromkeys(f"{accepted(of.usual)} | {accepted(of.other)}".split(" | ")))
        case types.Handle() | types.FunctionPointer():
            return " | ".join([of.name, "int", "None", *_protocols(of)])
        case types.EitherHandle():
            return " | ".join([accepted(of.usual), *_other_handles(of.other)])
        case types.Struct():
            return of.name
        case types.FixedArray(uses_numpy=True):
            return f"Sequence[{accepted(of.element)}] | _Buffer"
        case types.FixedArray(element=types.Struct(is_array=True) as struct):
            return f"{struct.name} | Sequence[{struct.name}]"
        case types.FixedArray():
            return f"Sequence[{accepted(of.element)}]"
        case types.PointerToMany(element=types.Struct(is_array=True) as struct):
            return f"{struct.name} | Sequence[{struct.name} | int | tuple[int, ...]] | int | None"
        case types.PointerToOne(element=types.Struct(uses_numpy=True) as struct):
            return f"{struct.name} | int | None"
        case types.PointerToMany():
            return f"Sequence[{accepted(of.element)}] | {'int | ' if of.takes_address else ''}None"
        case types.PointerToOne(element=types.Handle(is_int=False) as handle):
            return " | ".join([handle.name, "int", *_protocols(handle), "None"])
        case types.PointerToOne(element=types.FunctionPointer() | types.String(is_optional=True)):
            return accepted(of.element)
        case types.PointerToOne():
            return f"{accepted(of.element)} | None"
        case types.Memory():
            return "_Memory | _Handle" if of.takes_any_handle else "_Memory"
        case types.String():
            text = "_Text | int" if of.takes_address else "_Text"
            return f"{text} | None" if of.is_optional else text
        case types.LaunchArguments():
            return "_KernelArguments"
    return "Any"


def given(of: Type) -> str:
    match of:
        case types.Integer() | types.Memory() | types.LaunchArguments() | types.Handle(is_int=True):
            return "int"
        case types.Enumeration(is_int=True):
            return "int"
        case types.FixedArray(uses_numpy=True):
            return "NDArray[Any]"
        case types.FixedArray(element=element) | types.PointerToMany(element=element) if _is_array(element):
            return given(element)
        case types.Real():
            return "float"
        case types.Complex():
            return "complex"
        case types.Boolean():
            return "bool"
        case types.Bytes() | types.String():
            return "str" if of.is_decoded else "bytes"
        case types.Class():
            return of.name
        case types.EitherHandle() | types.EitherNumber():
            return given(of.usual)
        case types.FixedArray() | types.PointerToMany():
            return f"list[{given(of.element)}]"
        case types.PointerToOne():
            return given(of.element)
    return "Any"


def _is_array(of: Type) -> bool:
    return isinstance(of, types.Struct) and of.is_array


def _protocols(of: types.Class) -> list[str]:
    if isinstance(of, types.Handle) and of.is_device_address:
        return ["_DeviceArray"]
    return ["_Stream"] if isinstance(of, types.Handle) and of.is_stream else []


def _other_handles(of: types.Handle | types.EitherHandle) -> list[str]:
    if isinstance(of, types.EitherHandle):
        return _other_handles(of.usual) + _other_handles(of.other)
    return [] if of.is_int else [of.name, *_protocols(of)]


def taken_by(use: Use) -> str:
    """As an argument, or as a field's new value."""
    match use.role, use.type:
        case roles.Callback(), types.FunctionPointer(trampoline=types.Trampoline() as trampoline):
            received = [given(parameter) for parameter in trampoline.parameters]
            if trampoline.user_data is not None:
                received[trampoline.user_data] = "Any"
            answer = "object"
            if trampoline.result:
                answer = "float | None" if isinstance(trampoline.result, types.Real) else "int | None"
            return f"{accepted(use.type)} | Callable[[{', '.join(received)}], {answer}]"
        case roles.VariantSize(), _:
            return "_Memory" if use.region else "_Int"
    return _TAKEN_BY_ROLE.get(type(use.role)) or accepted(use.type)


_TAKEN_BY_ROLE: dict[type[roles.Role], str] = {
    roles.UserData: "object",
    roles.Fill: "_Memory",
    roles.Scalar: "complex | _Memory",
    roles.Batch: "Sequence[_Memory] | _Memory",
    roles.OutList: "bool",
    roles.BorrowedTable: "_Int",
    roles.VariantOut: "_Buffer | None",
    roles.VariantsOut: "Sequence[_Buffer | None] | None",
    roles.Options: "Sequence[Any] | _Buffer | None",
}


def given_by(use: Use) -> str:
    """As an output."""
    match use.role, use.type:
        case roles.OutList() | roles.VariantsOut(), _ if not _is_array(use.type):
            return f"list[{given(use.type)}]"
        case roles.BorrowedTable(), _:  # a stub does not import numpy, which few callers need
            return "Any"
        case roles.ScalarResult(), _:
            kind = use.region.element.word if use.region and isinstance(use.region.element, Word) else ""
            return next((name for name in ("int", "float", "complex") if name in kind), "Any")
        case roles.Buffer(), types.Memory():  # a request's field
            return "bytes"
        case (roles.Inout(optional=True), _) | (_, types.String(is_optional=True)):
            return f"{given(use.type)} | None"
    return given(use.type)


def read_from(owner: types.Class, field: PlannedField) -> str:
    is_column = _is_array(owner) and isinstance(field.use.type, types.Struct | types.FixedArray)
    if field.partner_offset is not None or is_column:
        return "Any"
    return f"{given(field.use.type)} | int" if isinstance(field.use.type, types.String) else given(field.use.type)


def base_of(cls: types.Class) -> str:
    match cls:
        case types.Enumeration():
            return "_Enum"
        case types.Struct(is_array=True):
            return "_RecordArray"
        case types.Struct():
            return "_Record" if cls.uses_numpy else "_Struct"
        case types.Handle(is_stream=True):
            return "_StreamHandle"
        case types.Handle(is_device_address=True):
            return "_DevicePointer"
        case types.Handle(is_pointer=False):
            return "_Integer"
    return "_Handle"


def overloads(wrapper: Wrapper) -> list[Overload]:
    """Two where a buffer may be given, since the result then lacks its data; and one for each version."""
    arguments = [_spelled(each.name, _taken_in(wrapper, each.use), each.default) for each in wrapper.arguments]
    if wrapper.versions:
        return _by_version(wrapper, arguments[:-1])
    if wrapper.filled is None:
        return [Overload(arguments, _returns(wrapper.results()))]
    leading, name = arguments[:-1], wrapper.arguments[-1].name
    given_as_buffer = "_Buffer | int" if isinstance(wrapper.filled.role, roles.Fill) else "_Buffer | _DeviceArray | int"
    return [
        Overload([*leading, _spelled(name, "None", "None")], _returns(wrapper.results())),
        Overload([*leading, _spelled(name, given_as_buffer, None)], _returns(wrapper.results(has_buffer=True))),
    ]


def _taken_in(wrapper: Wrapper, use: Use) -> str:
    count = use.role.count if isinstance(use.role, roles.VariantOut) else None
    takes_address = count and wrapper.parameter(count).role == roles.VariantSize(optional=True)
    return "_Buffer | int | None" if takes_address else taken_by(use)


def _by_version(wrapper: Wrapper, leading: list[str]) -> list[Overload]:
    name = wrapper.arguments[-1].name
    found = [Overload([*leading, f"{name}: Literal[0] = 0"], _returns(wrapper.results()))]
    for number, struct in wrapper.versions:
        outputs = tuple(
            replace(use, type=struct) if isinstance(use.role, roles.Request) and use.role.versions else use
            for use in wrapper.outputs
        )
        returns = _returns(replace(wrapper, outputs=outputs).results())
        found.append(Overload([*leading, "*", f"{name}: Literal[{number}]"], returns))
    return found


def _spelled(name: str, annotation: str, default: str | None) -> str:
    if default == "None" and not annotation.endswith(("None", "_Memory")):
        annotation += " | None"
    return f"{name}: {annotation}" if default is None else f"{name}: {annotation} = {default}"


def given_as(result: Result) -> str:
    if isinstance(result, Readiness):
        return "bool"
    return given(result.whole) if isinstance(result, Status) else given_by(result)


def _returns(results: Results) -> str:
    parts = [given_as(each) for each in results.items]
    return f"tuple[{', '.join(parts)}]" if results.is_tuple else next(iter(parts), "None")

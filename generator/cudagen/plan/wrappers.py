"""Each function's wrapper: its Python signature, and the lines that go around the call."""

import re
from dataclasses import dataclass, field, replace

from cudagen.model import Enum, Function, Named, Pointer, declaration
from cudagen.plan import cython
from cudagen.plan.converters import CONVERTERS, LATE, Context, Output, Slots
from cudagen.plan.docs import function_doc, spoken
from cudagen.plan.facts import Usage
from cudagen.plan.names import identifier
from cudagen.plan.rules import usages_of
from cudagen.plan.table import Table

MAX_ARGUMENTS = 64  # CG_MAX_ARGUMENTS in _core.h
# Every name that a wrapper's lines use, so that no parameter hides one.
_TAKEN = cython.RESERVED | {
    "adopt", "adopt_argument", "c", "call", "callbacks_in", "data_of", "error", "fail", "failure", "handle_key",
    "is_given", "keep_for_graph", "keep_for_stream", "keep_forever", "keep_until_called", "load", "load_list",
    "load_text", "load_variant", "load_variants", "make_room", "max", "min", "new_struct", "outlive", "release",
    "reply", "require", "require_rows", "retain", "returned", "size_t", "status", "status_alone", "status_of",
    "success", "take", "take_callback", "take_filled", "take_options", "took_handle", "took_int32", "uint64_t",
    "uintptr_t", "variant_in", "variant_out", "variant_word", "variants_out", "with_field", "is_true",
    "require_address", "require_bytes", "require_volume", "retain_too", "selects_per_thread_stream",
}  # fmt: skip


@dataclass(frozen=True)
class Argument:
    name: str
    annotation: str
    default: str | None
    keywords: str  # "len|length"


@dataclass(frozen=True)
class Overload:
    arguments: list[Argument]
    returns: str


@dataclass(frozen=True)
class Role:
    declaration: str
    usage: Usage


@dataclass
class Wrapper:
    name: str
    function: Function
    roles: list[Role]
    arguments: list[Argument] = field(default_factory=list)
    overloads: list[Overload] = field(default_factory=list)
    doc: str = ""
    releases_gil: bool = True
    declare: list[str] = field(default_factory=list)
    convert: list[str] = field(default_factory=list)
    measure: str | None = None
    prepare: list[str] = field(default_factory=list)
    call: str = ""
    not_ready: str | None = None
    if_measure_fails: str = ""
    if_failed: str | None = None
    finish: list[str] = field(default_factory=list)
    result: str = ""
    needs: list[str] = field(default_factory=list)

    @property
    def required(self) -> int:
        return sum(argument.default is None for argument in self.arguments)

    @property
    def text_signature(self) -> str:
        """As `inspect.signature` reads it from a docstring."""
        spelled = (a.name if a.default is None else f"{a.name}={a.default}" for a in self.arguments)
        return f"{self.name}({', '.join(['$module', '/', *spelled])})"

    @property
    def signatures(self) -> list[str]:
        return [
            spoken(f"{self.name}({', '.join(spell_argument(a) for a in overload.arguments)}) -> {overload.returns}")
            for overload in self.overloads
        ]


def spell_argument(argument: Argument) -> str:
    return f"{argument.name}: {argument.annotation}" + f" = {argument.default}" * (argument.default is not None)


def why_unwrappable(function: Function) -> str | None:
    if function.signature.variadic:
        return "it takes a variable number of arguments"
    if len(function.signature.parameters) > MAX_ARGUMENTS:
        return f"it has more than {MAX_ARGUMENTS} parameters"
    return None


class Wrapping:
    """Plans the wrappers of one module."""

    def __init__(self, table: Table, *, raises: bool) -> None:
        self.table, self.raises = table, raises
        self.api, self.facts, self.names = table.api, table.facts, table.names
        self.speller = cython.Speller(self.api)
        status = self.api.definition(Named(self.facts.style.status))
        self.status = status if isinstance(status, Enum) else None
        self.status_row = table.value(Named(self.facts.style.status)) if self.status else None

    def wrap(self, function: Function) -> Wrapper:
        parameters = tuple(replace(p, name=p.name or f"arg{i}") for i, p in enumerate(function.signature.parameters))
        function = replace(function, signature=replace(function.signature, parameters=parameters))
        usages = usages_of(function, self.names, self.facts)
        variables = {p.name: identifier(p.name, _TAKEN) for p in parameters}
        slots = {
            p.name: CONVERTERS[usages[p.name].role](
                Context(self.table, self.speller, function, p, usages, variables, self.raises)
            )
            for p in parameters
        }
        roles = [Role(declaration(p.type, p.name), usages[p.name]) for p in parameters]
        wrapper = Wrapper(self.names.function(function.name), function, roles)
        wrapper.releases_gil = bool(function.symbol) and function.name not in self.facts.style.keep_gil
        call = f"c.{identifier(function.name, cython.RESERVED)}({', '.join(s.passed for s in slots.values())})"
        for name in sorted(slots, key=lambda name: usages[name].role in LATE):
            wrapper.prepare += slots[name].prepare
        self._convert(wrapper, slots)
        for filled in slots.values():
            wrapper.declare += filled.declare
            wrapper.finish += filled.finish
            wrapper.needs += filled.needs
            wrapper.measure = wrapper.measure or (filled.measure and filled.measure.replace("@again", call))
        self._keep_alive(wrapper, usages, slots, variables)
        inputs = self._take_arguments(wrapper, slots)
        outputs = self._reply(wrapper, call, usages, slots, variables)
        self._document(wrapper, inputs, outputs)
        _number_arguments(wrapper, inputs)
        return wrapper

    def _convert(self, wrapper: Wrapper, slots: dict[str, Slots]) -> None:
        """The arguments that outlive the call come last."""
        lifetimes = [each for each in self.facts.lifetimes.values() if each.keep.get(wrapper.function.name) in slots]
        lasting = [name for name in slots if any(name in each.only or not each.only for each in lifetimes)]
        wrapper.convert = [line for name in slots if name not in lasting for line in slots[name].convert]
        if lifetimes:
            wrapper.convert += ["outlive(call)", *(line for name in lasting for line in slots[name].convert)]

    def _take_arguments(self, wrapper: Wrapper, slots: dict[str, Slots]) -> list[str]:
        """In C order, but for the optional ones, which go last."""
        inputs = {name: filled.input for name, filled in slots.items() if filled.input}
        order = sorted(inputs, key=lambda name: inputs[name].default is not None)
        for name in order:
            spelled = inputs[name].name or self.names.parameter(name)
            keywords = "|".join(filter(None, (spelled, self.facts.style.keywords.get(name))))
            wrapper.arguments.append(Argument(spelled, inputs[name].annotation, inputs[name].default, keywords))
        return order

    def _keep_alive(
        self, wrapper: Wrapper, usages: dict[str, Usage], slots: dict[str, Slots], variables: dict[str, str]
    ) -> None:
        function, graphs = wrapper.function, self.facts.graphs
        for family, lifetime in self.facts.lifetimes.items():
            if (handle := lifetime.keep.get(function.name)) in variables and lifetime.only:
                # Before the call, since the library may keep them though it fails.
                wrapper.prepare.append(f'retain_too(call, "{family}", <uintptr_t>{variables[handle]})')
            elif handle in variables:
                line = f'retain(call, "{family}", <uintptr_t>{variables[handle]})'
                wrapper.finish.append(f"if {lifetime.when}: {line}" if lifetime.when else line)
            if (handle := lifetime.release.get(function.name)) in variables:
                name = variables[handle]
                key = (
                    f"<uintptr_t>{name}[0] if {name} else 0"
                    if usages[handle].role == "reference"
                    else f"<uintptr_t>{name}"
                )
                wrapper.declare.append("cdef uintptr_t handle_key")
                wrapper.prepare.append(f"handle_key = {key}")
                wrapper.finish.append(f'release("{family}", handle_key)')
        in_graphs = [p.name for p in function.signature.parameters if graphs and p.type == Named(graphs.type)]
        for name, filled in slots.items():
            usage = usages[name]
            if not filled.callbacks or usage.lifetime in ("call", "kept"):
                continue
            if usage.lifetime == "once":
                wrapper.finish.append(f"keep_until_called({filled.callbacks})")
            elif usage.lifetime == "stream" and usage.stream:
                wrapper.finish.append(f"keep_for_stream({filled.callbacks}, {variables[usage.stream]})")
            elif in_graphs and usage.role == "reference":
                wrapper.finish.append(f"keep_for_graph({filled.callbacks}, {variables[in_graphs[0]]})")
            else:
                wrapper.finish.append(f"keep_forever({filled.callbacks})")

    def _reply(
        self, wrapper: Wrapper, call: str, usages: dict[str, Usage], slots: dict[str, Slots], variables: dict[str, str]
    ) -> dict[str, Output]:
        """Fill in the call and what follows it. Returns what the function gives on success, by name."""
        function, result = wrapper.function, wrapper.function.signature.result
        outputs = {name: filled.output for name, filled in slots.items() if filled.output}
        has_status = self.status is not None and self.api.definition(result) is self.status
        variable = "status" if has_status else "returned"
        wrapper.call = call if result == Named("void") else f"{variable} = {call}"
        if result != Named("void"):
            plain = replace(result, const=False) if isinstance(result, Named | Pointer) else result
            wrapper.declare.append(f"cdef {self.speller.spell(plain, variable, 'c.')}")
            if not has_status:
                row = self.table.value(result)
                code = f"load({row.reference}, &returned)"
                for name, usage in usages.items():
                    code = f'with_field({code}, "{usage.becomes}", call, @{name})' if usage.becomes else code
                outputs = {"result": Output(code, row.gives)} | outputs
        on_failure = {name for name in outputs if name in usages and usages[name].on_failure}
        filled = next((name for name, usage in usages.items() if usage.role == "fill"), None)
        if self.raises or not self.status_row or not function.symbol:
            if has_status:
                self._raise_on_failure(
                    wrapper, usages, variables, [outputs[name].code for name in outputs if name in on_failure]
                )
            wrapper.result, returns = (
                _bare([o.code for o in outputs.values()], "({})"),
                _bare([o.annotation for o in outputs.values()], "tuple[{}]"),
            )
            if has_status and function.name in self.facts.style.queries:
                wrapper.not_ready, wrapper.result, returns = self.facts.style.not_ready, "True", "bool"
            without = "None"
            if filled:
                wrapper.result = f"None if is_given(call, @{filled}) else {wrapper.result}"
        else:
            status = self.status_row.gives
            wrapper.result = (
                f"({', '.join(['success(call)', *(o.code for o in outputs.values())])})"
                if outputs
                else "status_alone(call, 0)"
            )
            if len(outputs) == 1 and (loaded := re.fullmatch(r"load\(([^()]*)\)", next(iter(outputs.values())).code)):
                wrapper.result = f"reply(call, {loaded[1]})"  # the same, in one step
            returns, without = (
                f"tuple[{', '.join([status, *(o.annotation for o in outputs.values())])}]",
                f"tuple[{status}]",
            )
            nones = f"not is_given(call, @{filled})" if filled else str(len(outputs))
            wrapper.if_measure_fails = (
                f"return failure(call, status, {nones})" if outputs else "return status_alone(call, status)"
            )
            described = ", ".join(outputs[name].code if name in on_failure else "None" for name in outputs)
            if has_status and not outputs and not wrapper.finish:
                wrapper.result = "status_alone(call, status)"
            elif has_status:
                wrapper.if_failed = (
                    f"return (status_of(call, status), {described})" if on_failure else wrapper.if_measure_fails
                )
            if filled:
                wrapper.result = f"status_alone(call, 0) if is_given(call, @{filled}) else {wrapper.result}"
            outputs = {"status": Output("", status)} | outputs
        wrapper.overloads = [Overload(wrapper.arguments, returns)]
        if filled:
            *leading, buffer = wrapper.arguments
            wrapper.overloads = [
                Overload([*leading, replace(buffer, annotation="None")], returns),
                Overload([*leading, replace(buffer, annotation="_Buffer | int", default=None)], without),
            ]
        return outputs

    def _raise_on_failure(
        self, wrapper: Wrapper, usages: dict[str, Usage], variables: dict[str, str], outputs: list[str]
    ) -> None:
        """Where the library keeps a log for the handle that the call is about, the error carries it."""
        log, subject = (next((f for f in self.api.functions if f.name == self.facts.style.log), None), "NULL, False")
        for p in wrapper.function.signature.parameters[:1]:
            if log and p.type == log.signature.parameters[0].type:
                subject = f"{variables[p.name]}, False"
            elif log and p.type == Pointer(log.signature.parameters[0].type) and usages[p.name].role == "out":
                subject = f"{variables[p.name]}, True"
        described = f"({', '.join(outputs)},)" if outputs else "()"
        wrapper.if_failed = f"fail(call, status, {subject}, {described})"
        wrapper.if_measure_fails = f"fail(call, status, {subject}, ())"

    def _document(self, wrapper: Wrapper, inputs: list[str], outputs: dict[str, Output]) -> None:
        function = wrapper.function
        docs = {p.name: p.doc for p in function.signature.parameters}
        if "status" in outputs and "status" not in docs and len(outputs) > 1:
            docs["status"] = "On failure, the outputs are None."
        text = function.doc + "\n\nDeprecated." * (function.deprecated and "eprecated" not in function.doc)
        sections = {
            "Parameters": [
                (a.name, a.annotation, docs[name]) for name, a in zip(inputs, wrapper.arguments, strict=True)
            ],
            "Returns": [(self.names.parameter(name), o.annotation, docs.get(name, "")) for name, o in outputs.items()],
        }
        if self.raises and wrapper.if_failed:
            sections["Raises"] = [("error", self.facts.style.error, "If the status is not success.")]
        wrapper.doc = function_doc(text.strip() or f"Calls {function.name}.", sections)


def _bare(parts: list[str], several: str) -> str:
    return "None" if not parts else parts[0] if len(parts) == 1 else several.format(", ".join(parts))


def _number_arguments(wrapper: Wrapper, inputs: list[str]) -> None:
    def numbered(line: str) -> str:
        return re.sub(r"@([\w$]+)", lambda name: str(inputs.index(name[1])), line)

    for lines in (wrapper.declare, wrapper.convert, wrapper.prepare, wrapper.finish):
        lines[:] = map(numbered, lines)
    wrapper.result, wrapper.if_measure_fails = numbered(wrapper.result), numbered(wrapper.if_measure_fails)
    wrapper.if_failed = wrapper.if_failed and numbered(wrapper.if_failed)

"""A wrapper's body in Cython: its parameters' slots in order, around the call."""

from collections.abc import Callable, Sequence

from cudagen.emit.converters import convert
from cudagen.emit.quoting import c_string
from cudagen.emit.slots import Context, Loaded, Slots, due_variable
from cudagen.emit.spelling import Speller, assignable, field_path
from cudagen.emit.tables import Tables
from cudagen.emit.work import around, is_written_late
from cudagen.model import CType, Function, Parameter
from cudagen.plan import keeping, types
from cudagen.plan.belongings import is_callers_struct
from cudagen.plan.inference import Use
from cudagen.plan.module import Module
from cudagen.plan.results import Readiness, Result, Results
from cudagen.plan.shapes import target_of
from cudagen.plan.status import Status
from cudagen.plan.wrappers import Sizer, Wrapper
from cudagen.spec import RESULT, roles


class Body:
    def __init__(self, module: Module, tables: Tables, speller: Speller, wrapper: Wrapper) -> None:
        self._module, self._tables, self._speller, self._wrapper = module, tables, speller, wrapper
        self._contexts = {use.name: Context(module, tables, speller, wrapper, use) for use in wrapper.parameters}
        self._slots: dict[str, Slots] = {name: convert(context) for name, context in self._contexts.items()}
        outcome = (self._code, self._has_failed) if wrapper.status else ("0", "0")
        self._around = around(module, wrapper, self._contexts, *outcome)
        self._passed = [slots.passed for slots in self._slots.values()]

    def lines(self) -> list[str]:
        wrapper, every = self._wrapper, self._slots.values()
        lines = self._declarations() + self._conversions() + self._around.converted
        for trial in filter(None, (slots.trial for slots in every)):
            tried = self._call(wrapper.function, [trial.passed]) + self._if_failed(with_outputs=False)
            lines += [f"if {trial.condition}:", *(f"    {line}" for line in trial.before + tried + trial.after)]
        for sizer in wrapper.sizers:
            lines += self._ask_size(sizer)
        if wrapper.asks_count_first and wrapper.too_small is None:
            lines += self._call(wrapper.function, self._passed) + self._if_failed(with_outputs=False)
        if wrapper.ends:
            at, row = wrapper.position(wrapper.ends.parameter), self._tables.in_cython(wrapper.ends.type)
            lines.append(f"ending = begin_ending(call, {at}, {row}, {self._key(wrapper.ends.parameter)})")
        lines += self._attempts() + [line for slots in every for line in slots.on_return] + self._around.on_return

        finish = ["finish_ending(ending)"] if wrapper.ends else []
        finish += self._forgetting() + [line for slots in every for line in slots.finish] + self._around.after
        finish += self._noting()
        finish += [line for each in wrapper.keeping for line in self._keep_after(each)]
        if wrapper.raises and wrapper.result and isinstance(wrapper.result.role, roles.Amount):
            lines += ["if returned < 0:", "    fail_with_amount(call, returned)"]
        if wrapper.not_yet is not None:
            lines += [f"if {self._code} == {wrapper.not_yet}:", f"    return {self._reply(wrapper.results(), 'False')}"]
        if wrapper.status and (wrapper.raises or wrapper.outputs or finish or any(slots.if_failed for slots in every)):
            lines += self._if_failed(with_outputs=True)
        return [*lines, *finish, f"return {self._around.reply.format(self._success())}"]

    def _forgetting(self) -> list[str]:
        """A new handle may have the address of one that another package has destroyed."""
        handles = filter(None, (self._wrapper.ends, self._wrapper.makes) if self._module.has_belongings else ())
        return [f"forget_belongings(call.library, {self._key(each.parameter)})" for each in handles]

    def _noting(self) -> list[str]:
        lines = []
        for handle in dict.fromkeys(noted.handle for noted in self._wrapper.notes):
            c = self._contexts[handle] if handle != RESULT else self._result_context
            if is_callers_struct(c.use):
                given = c.extra("made") if c.at is None else f"<object>call.arguments[{c.at}]"
                lines.append(f"forget_with_struct(call, {given})")
            for noted in (each for each in self._wrapper.notes if each.handle == handle):
                key, number = c.handle_key(handle), self._module.note_numbers[noted.name]
                lines.append(f"note(call, {key}, {number}, {c.printed(noted.value)})  # {noted.name}")
        return lines

    @property
    def _result_context(self) -> Context:
        assert self._wrapper.result
        return Context(self._module, self._tables, self._speller, self._wrapper, self._wrapper.result)

    def _attempts(self) -> list[str]:
        """The call, in a loop if the library may ask for more room. What it counts can grow between two calls."""
        wrapper, every = self._wrapper, self._slots.values()
        lines = [line for slots in every for line in slots.prepare]
        lines += [line for slots in every for line in slots.prepare_last]
        lines += self._ask_about_workspaces() + [line for slots in every for line in slots.verify]
        if wrapper.refuses_overlap:
            lines.append("if call.footprints: check_overlaps(call)")
        lines += [line for each in wrapper.keeping for line in self._keep_before(each)]
        lines += self._around.before
        if wrapper.catches:
            lines.append("catcher = catch_from_callbacks()")
        statement = self._statement(wrapper.function, self._passed)
        lines += self._without_gil([*self._around.just_before, statement, *self._around.just_after])
        if wrapper.catches:
            lines.append("raise_from_callbacks(catcher)")
        needs_more = " or ".join(filter(None, (slots.needs_more_room for slots in every)))
        if not needs_more or not wrapper.status:
            return lines
        if if_too_small := [line for slots in every for line in slots.if_too_small]:
            lines += [f"if {self._code} == {wrapper.too_small}:", *(f"    {line}" for line in if_too_small)]
        hopeful = _tuple([str(status) for status in (*wrapper.successes, wrapper.too_small) if status is not None])
        lines += [f"if {self._code} not in {hopeful} or not ({needs_more}):", "    break"]
        return ["while True:", *(f"    {line}" for line in lines)]

    def _declarations(self) -> list[str]:
        wrapper = self._wrapper
        lines = [line for slots in self._slots.values() for line in slots.declare] + self._around.declare
        for sizer in wrapper.sizers:
            output = self._contexts[sizer.output]
            lines.append(output.zeroed(sizer.size_type, output.extra("size")))
        for size in (each for query in wrapper.queries for each in query.arguments if isinstance(each, Parameter)):
            target = target_of(self._module.api, size.type) or size.type
            lines.append(f"cdef {self._speller.spell(target, due_variable(size.name), 'c.')} = 0")
        if any(isinstance(each, keeping.Release) for each in wrapper.keeping):
            lines.append("cdef uintptr_t released")
        if wrapper.result:
            ctype = assignable(self._module.api, wrapper.result.ctype)
            lines.append(f"cdef {self._speller.spell(ctype, self._result_variable, 'c.')}")
        return list(dict.fromkeys(line for declaration in lines for line in declaration.split("\n")))

    def _conversions(self) -> list[str]:
        is_lasting = any(map(keeping.keeps_arguments, self._wrapper.keeping))
        lines, first = ["call.scope.is_lasting = True"] if is_lasting else [], self._around.stream_parameter
        lines += [*(self._slots[first].convert if first else ()), *self._around.begin]
        return lines + [line for name, slots in self._slots.items() if name != first for line in slots.convert]

    def _call(self, function: Function, passed: Sequence[str], result: str | None = None) -> list[str]:
        return self._without_gil([self._statement(function, passed, result)])

    def _statement(self, function: Function, passed: Sequence[str], result: str | None = None) -> str:
        call = f"c.{self._speller.function(function.name)}({', '.join(passed)})"
        if result is None and function is self._wrapper.function and self._wrapper.result:
            result = self._result_variable
        return f"{result} = {call}" if result else call

    def _without_gil(self, lines: list[str]) -> list[str]:
        return ["with nogil:", *(f"    {line}" for line in lines)] if self._wrapper.releases_gil else lines

    def _ask_size(self, sizer: Sizer) -> list[str]:
        size = self._contexts[sizer.output].extra("size")
        passed = [self._slots[name].passed if name else f"&{size}" for name in sizer.arguments]
        if sizer.has_status:
            return self._call(sizer.function, passed, "status") + self._if_failed(with_outputs=False)
        return self._call(sizer.function, passed, None if None in sizer.arguments else size)

    def _ask_about_workspaces(self) -> list[str]:
        """If the library refuses a query, it will refuse the call too. A bare address has no size to compare."""
        lines = []
        for function in dict.fromkeys(query.function for query in self._wrapper.queries):
            queries = [query for query in self._wrapper.queries if query.function == function]
            passed = [
                f"&{due_variable(each.name)}"
                if isinstance(each, Parameter)
                else self._cast(self._slots[each.name].passed, each.ctype, parameter.type)
                for each, parameter in zip(queries[0].arguments, function.named_parameters, strict=True)
            ]
            spaces = [self._contexts[query.workspace] for query in queries]
            lines.append(f"if {' or '.join(f'cg_needs_check(call, {c.at}, {c.name})' for c in spaces)}:")
            lines += [f"    {line}" for line in self._call(function, passed, "status")]
            for query, c in zip(queries, spaces, strict=True):
                name = c_string(self._module.names[function.name])
                element = c.printed(c.use.region.element) if c.use.region and not c.use.region.counts_bytes else 8
                check = f"check_workspace(call, {c.at}, {c.name}, {due_variable(query.answer)}, {element}, {name})"
                lines.append(f"    if status == {self._wrapper.successes[0]}: {check}")
        return lines

    def _cast(self, value: str, given: CType, due: CType) -> str:
        return value if given == due else f"<{self._speller.spell(due, '', 'c.')}>{value}"

    @property
    def _result_variable(self) -> str:
        return "status" if self._wrapper.status else "returned"

    @property
    def _code(self) -> str:
        """The status as a number."""
        status = self._wrapper.status
        if status is None:
            return str(self._wrapper.successes[0])
        return f"status.{field_path(status.field)}" if status.field else "status"

    @property
    def _has_failed(self) -> str:
        successes = self._wrapper.successes
        return f"{self._code} not in {successes}" if len(successes) > 1 else f"{self._code} != {successes[0]}"

    @property
    def _status_object(self) -> str:
        status = self._wrapper.status
        if status and status.struct:
            return f"load({self._tables.in_cython(status.struct)}, &status)"
        return f"status_of(call, {self._code})"

    @property
    def _has_plain_status(self) -> bool:
        """Whether it gives a tuple that begins with a number, for which the runtime has shortcuts."""
        results = self._wrapper.results()
        status = results.items[0] if results.is_tuple else None
        return isinstance(status, Status) and not self._wrapper.raises and not (self._wrapper.status and status.struct)

    def _if_failed(self, *, with_outputs: bool) -> list[str]:
        """`with_outputs` is false for a call that only asks for a size."""
        wrapper = self._wrapper
        if wrapper.status is None:
            return []
        described = [use for use in wrapper.outputs if with_outputs and _describes_failure(use)]
        lines = [f"if {self._has_failed}:"]
        if questions := [line for slots in self._slots.values() for line in slots.if_failed if with_outputs]:
            lines += [f"    {line}" for line in (f"note_failure(call, {self._code})", *questions)]
        if not wrapper.raises:
            reply = self._without_filled(lambda results: self._failure(results.outputs, described))
            return [*lines, f"    return {reply}"]
        is_new = wrapper.makes is not None and wrapper.makes.parameter == wrapper.logged
        handle = f"{self._contexts[wrapper.logged].name}, {is_new}" if wrapper.logged else "NULL, False"
        outputs = _tuple([str(self._output(use)) for use in described])
        detail = self._status_object if wrapper.status.struct else "None"
        return [*lines, f"    fail(call, {self._code}, {handle}, {outputs}, {detail})"]

    def _failure(self, outputs: Sequence[Use], described: Sequence[Use]) -> str:
        if self._has_plain_status and not described:
            return f"failure(call, {self._code}, {len(outputs)})" if outputs else f"status_alone(call, {self._code})"
        return _tuple(
            [self._status_object, *(str(self._output(use)) if use in described else "None" for use in outputs)]
        )

    def _success(self) -> str:
        return self._without_filled(lambda results: self._reply(results, "True"))

    def _without_filled(self, reply: Callable[[Results], str]) -> str:
        """What goes into a buffer that the caller gave is no output."""
        wrapper = self._wrapper
        if wrapper.filled is None:
            return reply(wrapper.results())
        is_given = f"is_given(call, {self._contexts[wrapper.filled.name].at})"
        return f"{reply(wrapper.results(has_buffer=True))} if {is_given} else {reply(wrapper.results())}"

    def _reply(self, results: Results, readiness: str) -> str:
        match [self._output(use) for use in results.outputs]:
            case [] if self._has_plain_status:
                return f"status_alone(call, {self._code})"
            case [Loaded(row=row, variable=variable)] if self._has_plain_status:
                return f"reply(call, {self._code}, {row}, &{variable})"
            case [made] if self._has_plain_status and _is_one_struct(results.outputs[0]):
                return f"reply_with_struct(call, {self._code}, {made})"
        parts = [self._result(each, readiness) for each in results.items]
        return _tuple(parts) if results.is_tuple else next(iter(parts), "None")

    def _result(self, result: Result, readiness: str) -> str:
        if isinstance(result, Readiness):
            return readiness
        return self._status_object if isinstance(result, Status) else str(self._output(result))

    def _output(self, use: Use) -> Loaded | str:
        if use.name != RESULT:
            parameter, _, path = use.name.partition(".")
            output = self._slots[parameter].field_outputs[path] if path else self._slots[parameter].output
            assert output
            return output
        result: Loaded | str = Loaded(self._tables.in_cython(use.type), "returned")
        for context in self._contexts.values():
            if isinstance(context.use.role, roles.Address) and context.use.role.becomes:
                result = f'with_field({result}, "{context.use.role.becomes}", call, {context.at})'
        return result

    def _keep_before(self, kept: keeping.Keeping) -> list[str]:
        match kept:
            case keeping.UntilReleased(is_added=True):  # the library may keep them though it fails
                return [f'keep_too_until_released({self._lasting(kept)}, "{kept.family}", {self._key(kept.handle)})']
            case keeping.Release():  # the call may clear the handle
                return [f"released = {self._key(kept.handle)}"]
            case keeping.Registration(does="use"):
                return [f"use_registered(call, {self._registration(kept)})"]
        return []

    def _keep_after(self, kept: keeping.Keeping) -> list[str]:
        match kept:
            case keeping.UntilReleased(is_added=False):
                line = f'keep_until_released({self._lasting(kept)}, "{kept.family}", {self._key(kept.handle)})'
                return [f"if {self._contexts[kept.when].name}: {line}" if kept.when else line]
            case keeping.Release():
                return [f'release("{kept.family}", released)']
            case keeping.Registration(does="keep"):
                return [f"register({self._lasting(kept)}, {self._registration(kept)})"]
            case keeping.Registration(does="release"):
                return [f"deregister({self._registration(kept)})"]
            case keeping.UntilCalled():
                return [f"keep_until_called({self._callbacks(kept)})"]
            case keeping.UntilStreamHasRun():
                return [f"keep_for_stream(call, {self._callbacks(kept)}, {self._contexts[kept.stream].name})"]
            case keeping.WhileRecent():
                return [f"keep_while_recent(call, {self._callbacks(kept)})"]
            case keeping.ForGood():
                return [f"keep_for_good({self._callbacks(kept)})"]
        return []

    def _registration(self, kept: keeping.Registration) -> str:
        c = self._contexts[kept.handle]
        handle = c.extra("made") if is_written_late(c) else self._key(kept.handle)
        return f'"{kept.family}", {self._key(kept.owner)}, {handle}'

    def _lasting(self, kept: keeping.UntilReleased | keeping.Registration) -> str:
        """The call, and a bit for each argument that is kept."""
        if kept.parameters is None:
            return "call, CG_EVERY_ARGUMENT"
        positions = (self._wrapper.position(name) for name in kept.parameters)
        return f"call, {sum(1 << at for at in positions if at is not None):#b}"

    def _key(self, handle: str) -> str:
        """The value of a parameter, or of a request's field."""
        context = self._contexts[handle.partition(".")[0]]
        if isinstance(context.use.role, roles.Reference):
            return f"<uintptr_t>{context.name}[0] if {context.name} else 0"
        return f"<uintptr_t>{context.variable(handle)}"

    def _callbacks(self, kept: keeping.CallbacksKept) -> str:
        context = self._contexts[kept.parameter]
        is_struct = isinstance(context.use.role, roles.Reference)
        return f"callbacks_in(call, {context.at})" if is_struct else context.extra("python")


def _describes_failure(use: Use) -> bool:
    return isinstance(use.role, roles.Out) and use.role.on_failure


def _is_one_struct(use: Use) -> bool:
    return isinstance(use.role, roles.Out) and isinstance(use.type, types.Struct)


def _tuple(parts: Sequence[str]) -> str:
    return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"

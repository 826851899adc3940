"""The lines that a wrapper has around its call, for what the function does with a stream or a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cudagen.emit.slots import Context
from cudagen.plan import types
from cudagen.plan.module import Module
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import roles

_QUEUED = ("launch", "queue_copy", "queue")


@dataclass(frozen=True)
class Around:
    declare: list[str] = field(default_factory=list)
    stream_parameter: str | None = None  # it is converted first, since an array may have to be told the stream
    begin: list[str] = field(default_factory=list)  # before the other arguments are converted
    converted: list[str] = field(default_factory=list)  # before they are checked
    before: list[str] = field(default_factory=list)
    just_before: list[str] = field(default_factory=list)  # without the GIL
    just_after: list[str] = field(default_factory=list)  # likewise
    on_return: list[str] = field(default_factory=list)  # whether it has failed or not
    after: list[str] = field(default_factory=list)  # if it succeeds
    reply: str = "{}"  # what becomes of the result


def is_written_late(c: Context) -> bool:
    """Whether the library may fill this output in after the call has returned. Only a handle's class can wait."""
    is_class = isinstance(c.use.type, types.Handle) and not c.use.type.is_int
    return c.module.library.queues_late and is_class and c.use.role == roles.Out()


def around(module: Module, wrapper: Wrapper, contexts: Mapping[str, Context], code: str, has_failed: str) -> Around:
    """`code` is the call's status as a number."""
    lines = _for_work(wrapper, contexts, f"{code}, {has_failed}")
    given = [c for c in contexts.values() if isinstance(c.use.role, roles.Value)]
    handles = [(c.handle_key(c.use.name), c.use.type) for c in given if isinstance(c.use.type, types.Handle)]
    has_memory = any(isinstance(use.role, roles.Buffer) for use in wrapper.parameters)
    asks = [f"work_on_device_of(call, {key}, cg_helper_{h.device_helper})" for key, h in handles if h.device_helper]
    lines = replace(lines, converted=asks[:1] if has_memory else [])
    if not module.library.queues_late:
        return lines

    key, helper = next(((key, each.busy_helper) for key, each in handles if each.busy_helper), ("0", None))
    has_begun = "False" if wrapper.in_progress is None else f"{code} == {wrapper.in_progress}"
    is_ended = wrapper.ends is not None and wrapper.ends.type.busy_helper is not None
    settle = [f"settle_late_work(call, {key}, {'NULL' if is_ended else f'cg_helper_{helper}'})"] if helper else []
    if wrapper.work and wrapper.work.does in _QUEUED:
        return replace(
            lines,
            before=[*settle, *lines.before, "call.is_late = is_in_group(call)"],
            just_after=[
                f"call.is_late |= {has_begun}",
                f"if call.has_sequel and not call.is_late: after_work(call, {code}, {has_failed})",
            ],
            after=[f"if call.is_late: put_off(call, {key})", "elif call.has_sequel: keep_for_work(call)"],
        )
    if wrapper.work and wrapper.work.does == "end_group":
        return replace(lines, on_return=[f"end_group(call, {has_begun})"])
    is_late = [f"call.is_late = is_in_group(call) or {has_begun}"] * any(map(is_written_late, contexts.values()))
    return replace(lines, on_return=is_late, after=[*lines.after, *settle])


def _for_work(wrapper: Wrapper, contexts: Mapping[str, Context], outcome: str) -> Around:
    """`outcome` is the call's status as a number, and whether that is a failure."""
    work = wrapper.work
    if work is None:
        return Around()
    first, second = [*(_handle(path, contexts) for path in work.on), "NULL", "NULL"][:2]
    since = ["cdef uint64_t since = work_so_far()"]
    check_orders = ["if call.scope.operands: check_orders(call)"]
    match work.does:
        case "launch" | "copy" | "queue_copy" | "queue" | "transfer":
            queued = _queued(first, work.does, outcome)
            queued = replace(queued, before=[*_belongings(wrapper, contexts), *queued.before])
            if work.on and (helper := _stream_helper(contexts.get(work.on[0]))):
                handle = contexts[work.on[0]].handle_key(work.on[0])
                begin = f"begin_work_on_handle(call, {handle}, cg_helper_{helper}, CG_DOES_{work.does.upper()})"
                queued = replace(queued, begin=[begin])
            return replace(queued, stream_parameter=work.on[0].partition(".")[0] if work.on else None)
        case "mark":
            return Around()  # each piece of work has its event as soon as it is queued
        case "wait":
            return Around(since, after=[f"stream_is_done(call, {first}, since)"])
        case "poll":
            return Around(after=["let_go_of_passed()"])
        case "finish":
            return Around(since, after=[f"context_is_done(call, {first}, since)"])
        case "end_context":
            return Around(before=["pause = pause_polling()"], after=[f"context_has_ended({first})"])
        case "begin_capture":
            return Around(after=[f"begin_capture(call, {first})"])
        case "end_capture":
            return Around(before=[f"end_capture(call, {first})"])
        case "add_node":
            return Around(before=check_orders, after=[f"add_node(call, {first}, {second})"])
        case "set_node":
            return Around(before=check_orders, after=[f"set_node(call, {first})"])
        case "open_node":
            return Around(after=[f"open_node(call, {first}, {second})"])
        case "end_node":
            return Around(after=[f"end_node(call, {first})"])
        case "list_nodes":
            return Around(reply=f"with_nodes_of(call, {first}, {{}})")
        case "list_neighbours":
            return Around(reply=f"with_neighbours_of(call, {first}, {{}})")
        case "copy_graph":
            return Around(after=[f"copy_graph(call, {first}, {second})"])
        case "end_graph":
            return Around(before=[f"ended = known_graph({first})"], after=["forget_graph(ended)"])
        case "instantiate":
            return Around(after=[f"instantiate({first}, {second})"])
        case "set_executable":
            return Around(before=check_orders, after=[f"set_executable(call, {first}, {second})"])
        case "launch_executable":
            queued = _queued(second, work.does, outcome)
            return replace(queued, begin=[], before=[*queued.begin, f"hold_executable(call, {first})", *queued.before])
        case "begin_group":
            return Around(after=["begin_group(call)"])
        case "end_group":
            return Around(before=["prepare_to_end_group(call)"])
        case "end_executable":
            return Around(after=[f"forget_executable({first})"])


def _queued(stream: str, does: str, outcome: str) -> Around:
    if_needed = "if call.scope.operands:"
    return Around(
        begin=[f"cg_begin_work(call, {stream}, CG_DOES_{does.upper()})"],
        before=[f"{if_needed} find_homes(call)"],
        just_before=[f"{if_needed} before_work(call)"],
        just_after=[f"if call.has_sequel: after_work(call, {outcome})"],
        after=["if call.has_sequel: keep_for_work(call)"],
    )


def _belongings(wrapper: Wrapper, contexts: Mapping[str, Context]) -> list[str]:
    """The work uses the arrays that its handles keep, too."""
    given = (contexts[use.name] for use in wrapper.parameters if isinstance(use.role, roles.Input))
    handles = (c for c in given if isinstance(c.use.type, types.Handle) and not c.use.type.is_stream)
    return [f"use_belongings(call, {c.handle_key(c.use.name)})" for c in handles if c.module.has_belongings]


def _stream_helper(context: Context | None) -> str | None:
    return context.use.type.stream_helper if context and isinstance(context.use.type, types.Handle) else None


def _handle(path: str, contexts: Mapping[str, Context]) -> str:
    parameter, _, fields = path.partition(".")
    context = contexts[parameter]
    if helper := _stream_helper(context):
        return f"<void *><uintptr_t>cg_helper_{helper}({context.number(path)})"
    handle = f"<void *>{context.variable(path)}"
    return f"({handle} if {context.name} else NULL)" if fields and context.is_in_callers_memory(path) else handle

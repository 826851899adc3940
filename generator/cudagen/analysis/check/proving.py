"""Whether a mention of a changed name, in which no problem was seen, is known to be right. When in doubt, it is not."""

import ast
from collections.abc import Sequence
from itertools import pairwise

from cudagen.analysis.check.close_reading import CloseReading
from cudagen.analysis.check.guards import Handler, Site, guard_of
from cudagen.analysis.check.judging import pick
from cudagen.analysis.check.mentions import Mention
from cudagen.analysis.check.values import NONE, UNDECIDED, Named, Value
from cudagen.analysis.check.versions import last_name
from cudagen.emit.annotations import given_as, taken_by
from cudagen.plan.results import name_of
from cudagen.plan.wrappers import Wrapper

Taken = tuple[str, ...] | str | None  # some of a call's results, or one, each by its name and type; None if unknown


def doubt_of(mention: Mention, readings: Sequence[CloseReading]) -> tuple[str, Site | None]:
    """What could not be told, or "" if it is right; and the guard, if one makes that harmless."""
    forms, node = mention.change.forms, mention.node
    guards = {each: _guard(mention, each) for each in readings if each.bindings.release in forms}
    live = [each for each, guard in guards.items() if not guard]
    values = {each: _value(each, node) for each in live or guards}
    if not isinstance(node, ast.Constant) and all(map(_is_the_codes_own, values.values())):
        return "", None
    judged = [each for each, value in values.items() if each.bindings.judges(value)]
    if judged and all(each.bindings.owns(value) for each, value in values.items()):
        judged = [each for each in judged if each in live and forms[each.bindings.release]]
        differs = len({forms[each.bindings.release] for each in judged}) > 1
        return _doubt_of_call(mention, judged) if differs else "", None
    is_one_form = len({forms[each.bindings.release] for each in live}) <= 1
    is_harmless = is_one_form and all(_would_work(mention, each.bindings.release) for each in live)
    return "what it is looked up on", next(filter(None, guards.values())) if is_harmless else None


def _value(reading: CloseReading, node: ast.AST) -> Value:
    return reading.seen[node][0] if node in reading.seen else None


def _is_the_codes_own(value: Value) -> bool:
    return not (value is None or value is UNDECIDED or value == NONE or isinstance(value, Named))


def _guard(mention: Mention, reading: CloseReading) -> Site | None:
    """What keeps this toolkit from it, or catches its failure."""
    forms = mention.change.forms
    error: type[Exception] = ImportError if isinstance(mention.node, ast.alias) else AttributeError
    if forms[reading.bindings.release]:
        error = TypeError if len({form.partition(" -> ")[0] for form in forms.values()}) > 1 else ValueError
    guard = guard_of(reading.seen[mention.node][1], error, reading.callers) if mention.node in reading.seen else None
    return guard.site if isinstance(guard, Handler) else guard


def _call_of(mention: Mention) -> ast.Call | None:
    """If it is called where it stands, with arguments that can be counted."""
    call = mention.around[0]
    if not (isinstance(call, ast.Call) and call.func is mention.node):
        return None
    is_open = any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords)
    return None if is_open else call


def _would_work(mention: Mention, release: str) -> bool:
    """If it is the bindings', as far as its spelling tells. This keeps a test whose branches are swapped in doubt."""
    wrapper, call = mention.change.surfaces[release].wrappers.get(mention.change.name), _call_of(mention)
    if wrapper and call:
        return wrapper.required <= len(call.args) + len(call.keywords) <= len(wrapper.arguments)
    return bool(mention.change.forms[release])


def _doubt_of_call(mention: Mention, readings: Sequence[CloseReading]) -> str:
    """For a function of the bindings that is reached with toolkits in which it differs."""
    if isinstance(mention.node, ast.alias) and mention.node.asname in (None, mention.node.name):
        return ""  # each use has this name too
    if not (call := _call_of(mention)):
        return "which arguments it is given"
    keywords, types = {each.arg for each in call.keywords}, set()
    for reading in readings:
        if not (wrapper := _wrapper(reading, mention)):  # it is C's, in Cython
            return "the types of its arguments"
        given = (each for at, each in enumerate(wrapper.arguments) if at < len(call.args) or each.name in keywords)
        types.add(tuple(taken_by(each.use) for each in given))
    if len(types) > 1:
        return "the types of its arguments"
    results = {mention.change.forms[each.bindings.release].partition(" -> ")[2] for each in readings}
    return "" if len(results) == 1 or _takes_the_same_results(mention, readings) else "what is done with its results"


def _takes_the_same_results(mention: Mention, readings: Sequence[CloseReading]) -> bool:
    """They are followed through helpers and indexes, but not beyond their statement."""
    for node, parent in pairwise(mention.around):
        taken = [_taken(each, mention, node) for each in readings]
        if None in taken or not any(taken):
            return False
        if len(set(taken)) == 1 or isinstance(parent, ast.Expr):
            return True
        match parent:
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)]):
                stars = [at for at, each in enumerate(targets) if isinstance(each, ast.Starred)]
                kept = [at for at, each in enumerate(targets) if last_name(getattr(each, "value", each)) != "_"]
                steps = [f"[{at - len(targets) if stars and at > stars[0] else at}]" for at in kept]
                are_same = (len({_picked(each, step) for each in taken}) == 1 for step in steps)
                return all(are_same) and set(stars).isdisjoint(kept)
        if not isinstance(parent, ast.Call | ast.Subscript):
            break
    return False


def _wrapper(reading: CloseReading, mention: Mention) -> Wrapper | None:
    value = _value(reading, mention.node)
    meaning = reading.bindings.meaning(value.path) if isinstance(value, Named) else None
    return meaning if isinstance(meaning, Wrapper) else None


def _taken(reading: CloseReading, mention: Mention, node: ast.AST) -> Taken:
    value, wrapper = _value(reading, node), _wrapper(reading, mention)
    if not (wrapper and isinstance(value, Named) and wrapper.name in value.path):
        return () if value == NONE else None
    results = wrapper.results()
    taken: Taken = tuple(f"{name_of(each)}: {given_as(each)}" for each in results.items)
    for step in value.path[value.path.index(wrapper.name) + 2 :]:
        taken = _picked(taken, step) if results.is_tuple else None
    return taken


def _picked(taken: Taken, step: str) -> Taken:
    return pick(taken, step) if isinstance(taken, tuple) else taken

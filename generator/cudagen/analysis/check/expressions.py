"""The values of expressions, and the uses of the bindings in them. The source is parsed and never run."""

import ast
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cudagen.analysis.check import builtins
from cudagen.analysis.check.calls import Arguments, Caller
from cudagen.analysis.check.close_reading import CloseReading
from cudagen.analysis.check.flow import Flow
from cudagen.analysis.check.guards import Context, Handler, Handlers, Sighting, Site
from cudagen.analysis.check.uses import ANY_CALL, Call, Constant, Dotted, Given, Use
from cudagen.analysis.check.values import (
    NONE,
    UNDECIDED,
    Class,
    Definition,
    Function,
    Items,
    Known,
    Method,
    Named,
    Object,
    Scope,
    Undecided,
    Value,
    compute,
    is_of_toolkit,
    items_of,
    only,
    truth,
    type_name,
    uncomputable,
    widened,
)
from cudagen.analysis.check.versions import compares_a_version, dotted, last_name, names_version_of, release_as_text

Verdict = Known | Undecided | None
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_LOOKUPS = ("getattr", "hasattr", "import_module")
_IMPORTS = re.compile(r"(?i)import(?!_?error)|^find_spec$")


@dataclass(eq=False)
class Evaluator(ABC):
    """Of one module, or of one run of a function. With no `caller`, the function is read for any arguments."""

    reading: CloseReading
    scope: Scope
    flow: Flow
    caller: Caller | None = None

    def __post_init__(self) -> None:
        self.bindings, self.file, caller = self.reading.bindings, self.scope.file, self.caller
        self.line = 0  # of the statement
        self.handlers: Handlers = caller.handlers if caller else ()
        self.private = caller.private if caller else None
        self.function: Function | None = None
        self.uses: list[Use] = []
        self._test: Verdict = None  # the last test of the toolkit

    @abstractmethod
    def store(self, target: ast.expr, value: Value, last_line: int = 0) -> None: ...

    @abstractmethod
    def refill(self, container: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def define(self, node: Definition) -> Function: ...

    @abstractmethod
    def choose(self, verdict: Verdict, line: int, yes: Callable[[], Value], no: Callable[[], Value]) -> Value: ...

    @abstractmethod
    def invoke(self, callee: Value, arguments: Arguments, at: Use) -> Value: ...

    def value(self, node: ast.AST | None) -> Value:
        value = self._value(node)
        if not isinstance(node, ast.Attribute):  # which is observed with its owner
            self.observe(node, value)
        return value

    def observe(self, node: ast.AST | None, value: Value, owner: Value = None) -> None:
        """Keep the value of a node that is watched. An attribute that the code defines stands for its `owner`."""
        if node in self.reading.watched and not self.caller:
            cls = owner.cls if isinstance(owner, Object) else owner
            is_own = isinstance(cls, Class) and self.reading.defines(cls, last_name(node))
            self.reading.seen[node] = owner if is_own else self.reading.resolve(value), self.context()

    def _value(self, node: ast.AST | None) -> Value:
        match node:
            case ast.Name(id=name):
                return self._or_version_by_name(node, self._variable(node, name))
            case ast.Constant(value=constant):
                return Known((constant,))
            case ast.Attribute():
                return self._or_version_by_name(node, self._attribute_of(node, self.value(node.value)))
            case ast.Call():
                return self._or_version_by_name(node.func, self._call(node))
            case ast.Subscript():
                return self._subscript(node)
            case ast.Tuple() | ast.List() | ast.Set():
                values, is_open = self._spread(node.elts)
                return None if is_open else Items(tuple(values))
            case ast.BinOp():
                return builtins.operate(node.op, self.value(node.left), self.value(node.right))
            case ast.Compare():
                return self._compare(node)
            case ast.UnaryOp(op=ast.Not()):
                operand = self.value(node.operand)
                return compute(operator.not_, operand if isinstance(operand, Known) else self._truth(operand))
            case ast.UnaryOp(op=ast.USub()):
                return compute(operator.neg, self.value(node.operand))
            case ast.BoolOp():
                return self._boolean(node.values, is_and=isinstance(node.op, ast.And))
            case ast.IfExp():
                yes, no = partial(self.value, node.body), partial(self.value, node.orelse)
                return self.choose(self.verdict(self.value(node.test)), node.test.lineno, yes, no)
            case ast.Dict():
                return Items(tuple(map(self.value, node.values)), keys=tuple(map(self.value, node.keys)))
            case ast.JoinedStr():
                text = compute(lambda *parts: "".join(map(str, parts)), *map(self.value, node.values))
                return text if isinstance(text, Known) else None
            case ast.FormattedValue(format_spec=None, conversion=-1) | ast.Await():
                return self.value(node.value)
            case ast.NamedExpr():
                self.store(node.target, result := self.value(node.value))
                return result
            case ast.Lambda():
                return self.define(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.AST():
                for child in ast.iter_child_nodes(node):
                    self.value(child)
        return None

    def verdict(self, value: Value) -> Verdict:
        """A plain constant decides only within a call: `DEBUG = False` may be changed, and its branch is checked."""
        verdict = self._truth(value)
        return verdict if self.caller or (is_of_toolkit(verdict) and self.reading.decides(self.origin())) else None

    def _truth(self, value: Value) -> Verdict:
        return truth(self._length(value) or value)

    def _length(self, value: Value) -> Value:
        """Of a call's results. In a helper it is no test of the toolkit: its other branches are for other functions."""
        length = self.bindings.length(value)
        return None if length is None else Known((length,), is_of_toolkit=not self.caller)

    def context(self) -> Context:
        return Context(self.flow.guard, self.handlers, self.private)

    def origin(self) -> Site:
        """Where a reading must begin, to get here."""
        return Site(self.caller.call[0], self.caller.call[1].line) if self.caller else self.site(self.line)

    def site(self, line: int) -> Site:
        return Site(self.file, line)

    def note(self, use: Use) -> None:
        self.uses.append(use)
        if self.bindings.is_resolved(use):
            self.reading.resolved.add((self.file, use.line, use.column))
        self.reading.uses[Use(use.path, 0, 0, use.how)].add(self.origin())
        if problem := self.bindings.problem(use):
            sighting = Sighting(self.file, use, problem, self.context(), self.caller.call if self.caller else None)
            self.reading.sightings.append(sighting)
            handlers = () if self.flow.is_dead else (each for group in self.handlers for each in group)
            if handler := next((each for each in handlers if each.catches(problem.error)), None):
                handler.caught.append(sighting)

    def refer(self, owner: Dotted, step: str, at: Use) -> Value:
        self.note(replace(at, path=(*owner, step)))
        return self.bindings.value((*owner, step))

    def attribute(self, owner: Value, name: str, at: Use) -> Value:
        match owner:
            case Named(("torch", "version")) if name == "cuda":
                return release_as_text(self.bindings.cuda, patch="")
            case Named() if name == "__doc__" and self.bindings.owns(owner):
                return UNDECIDED  # it shows the signature, which tells the toolkits apart
            case Named(path):
                found = self.reading.member(self.file, path, name)
                is_step = self.bindings.owns(owner) or found == Named((*path, name))
                is_use = is_step and self.reading.modules.is_of_bindings((*path, name))
                return self.refer(path, name, at) if is_use else found
            case Object() | Class():
                found = self.reading.attribute(owner, name)
                if not (isinstance(found, Function) and found.owner) or "staticmethod" in found.decorators:
                    return found
                if "classmethod" in found.decorators:
                    return Method(found, owner.cls if isinstance(owner, Object) else owner)
                if any(each.endswith("property") for each in found.decorators):
                    return self.invoke(found, ([owner], {}, False), at)
                return Method(found, owner) if isinstance(owner, Object) else found
            case Known() if name in builtins.PARTS_OF_A_VERSION:
                return compute(operator.attrgetter(name), owner)
        return uncomputable([owner]) if isinstance(owner, Items | Undecided) else None

    def _or_version_by_name(self, node: ast.AST, value: Value) -> Value:
        """What is not known may still be called a CUDA version."""
        if last_name(node) == "TYPE_CHECKING":
            return Known((False,), is_of_toolkit=True)  # it keeps every toolkit away
        if value is None or isinstance(value, Constant):
            return UNDECIDED if names_version_of(self.bindings.subject, dotted(node)) else value
        is_anothers = isinstance(value, Named) and names_version_of(self.bindings.subject, ".".join(value.path))
        return UNDECIDED if is_anothers and not self.bindings.owns(value) else value

    def _variable(self, node: ast.Name, name: str) -> Value:
        value = self.reading.variable(self.scope, self.flow, name)
        self._mention(name, value)
        value = self.reading.resolve(value) if self.reading.wants(self.file, name) else value
        if isinstance(value, Named) and value.is_starred:
            return self.refer(value.path[:-1], value.path[-1], place_of(node))
        return value

    def _attribute_of(self, node: ast.Attribute, owner: Value) -> Value:
        self._mention(node.attr)
        if isinstance(owner, Object) and (key := dotted(node)) in self.flow.variables:
            value = self.flow.variables[key]
        else:
            value = self.attribute(owner, node.attr, place_of(node))
        self.observe(node, value, owner)
        return value

    def _mention(self, name: str, value: Value = None) -> None:
        if not self.caller and (name.startswith("_") or isinstance(value, Function)):
            self.reading.callers[self.file, name].append(self.context())

    def _subscript(self, node: ast.Subscript) -> Value:
        owner, key = self.value(node.value), node.slice
        if isinstance(key, ast.Slice):
            bounds = [self.value(each) if each else NONE for each in (key.lower, key.upper, key.step)]
            if bounds[2] != NONE or not all(each == NONE or type(only(each)) is int for each in bounds):
                return uncomputable([owner])
            return self.part(owner, only(bounds[0]), only(bounds[1]))
        index = self.value(key)
        match owner, only(index):
            case Named(path), int(number) if self.bindings.owns(owner):
                return self.refer(path, f"[{number:d}]", Use((), key.lineno, key.col_offset, "key"))
            case Named(path), str(name) if self.bindings.owns(owner) and name.isidentifier():
                return self.refer(path, name, Use((), key.lineno, key.col_offset, "key"))
            case Items(values, tuple(keys)), _ if isinstance(index, Known) and index in keys:
                return values[keys.index(index)]
            case Items(values, None), int(number):
                return values[number] if -len(values) <= number < len(values) else None
        return compute(operator.getitem, owner, index) if owner else None

    def part(self, owner: Value, start: int | None, end: int | None) -> Value:
        if isinstance(owner, Named):
            return self.bindings.value((*owner.path, f"[{start or 0}:{'' if end is None else end}]"))
        if isinstance(owner, Items):
            return Items(owner.values[start:end])
        return compute(lambda whole: whole[start:end], owner)

    def _compare(self, node: ast.Compare) -> Value:
        sides = [self.value(each) for each in (node.left, *node.comparators)]
        links = [builtins.compare(op, sides[at], sides[at + 1], self.bindings) for at, op in enumerate(node.ops)]
        result = links[0] if len(links) == 1 else compute(lambda *each: all(each), *links)
        # A device's `major` is a field of the bindings, or a number with several cases.
        is_of_another = any(self.bindings.owns(each) or (isinstance(each, Known) and each.cases[1:]) for each in sides)
        is_of_another |= self.bindings.subject != "CUDA"
        return UNDECIDED if not (is_of_toolkit(result) or is_of_another) and compares_a_version(node) else result

    def _boolean(self, operands: Sequence[ast.expr], *, is_and: bool) -> Value:
        first = self.value(operands[0])
        if len(operands) == 1:
            return first
        verdict, later = self.verdict(first), []

        def rest() -> Value:
            later.append(self._boolean(operands[1:], is_and=is_and))
            return later[0]

        self.choose(verdict, operands[0].lineno, *((rest, lambda: None) if is_and else (lambda: None, rest)))
        if isinstance(verdict, Known):
            return later[0] if only(verdict) == is_and and later else first
        second = later[0] if later else None
        if isinstance(settled := self.verdict(second), Known) and only(settled) != is_and:
            return settled
        if UNDECIDED in (verdict, truth(second)):
            return UNDECIDED
        return first if not is_and and isinstance(first, Named) and first == second else None

    def _comprehension(self, node: _Comprehension) -> Value:
        outside, ever = dict(self.flow.variables), dict(self.scope.ever)
        first, *others = node.generators
        clauses = [*first.ifs, *(clause for each in others for clause in (each, *each.ifs))]

        def produce(clauses: Sequence[ast.AST]) -> Value:
            match clauses:
                case [ast.comprehension(target, source), *rest]:
                    self.store(target, uncomputable([self.value(source)]))
                    return produce(rest)
                case [ast.expr() as test, *rest]:
                    verdict = self.verdict(self.value(test))
                    item = self.choose(verdict, test.lineno, partial(produce, rest), lambda: NONE)
                    return UNDECIDED if is_of_toolkit(verdict) and type_name(item) == "str" else item
            parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
            return [self.value(each) for each in parts][-1]

        source = self.value(first.iter)
        items = items_of(source) if is_of_toolkit(source) or looks_up_by(first.target, node) else None
        results = []
        for item in items or [uncomputable([source])]:
            self.store(first.target, item)
            results.append(produce(clauses))
        self.flow.variables, self.scope.ever = outside, ever
        is_in_place = items and not clauses and not isinstance(node, ast.DictComp)
        return Items(tuple(results)) if is_in_place else uncomputable(results)

    def _spread(self, nodes: Sequence[ast.expr]) -> tuple[list[Value], bool]:
        """The values before any `*` of unknown length, and whether there is one."""
        values: list[Value] = []
        is_open = False
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node)
            items = items_of(value) if is_starred else [value]
            is_open |= items is None
            values += () if is_open or items is None else items
        return values, is_open

    def _call(self, node: ast.Call) -> Value:
        positional, has_star = self._spread(node.args)
        keywords = {each.arg or "": self.value(each.value) for each in node.keywords}
        is_open, name = has_star or "" in keywords, last_name(node.func)
        keywords.pop("", None)
        is_helper = any(map(self.bindings.matters, (*positional, *keywords.values())))  # even a survey needs one
        start = self.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        owner = callee = self.reading.resolve(start) if is_helper else start
        if isinstance(node.func, ast.Attribute):
            if isinstance(owner, Known):
                is_pure = name in builtins.TEXT_METHODS
                return compute(getattr(str, name), owner, *positional) if is_pure else uncomputable([owner])
            if isinstance(owner, Items) or self._length(owner):  # the method may change it
                lists_missing_names = name == "append" and self._test and list(map(type_name, positional)) == ["str"]
                self.refill(node.func.value, UNDECIDED if lists_missing_names else uncomputable([owner]))
            callee = self._or_version_by_name(node.func, self._attribute_of(node.func, owner))
        if isinstance(callee, Method):
            positional, callee = [callee.receiver, *positional], callee.function
        at = place_of(node, node.end_lineno)
        text = only(positional[0]) if positional else None
        if isinstance(text, str) and _IMPORTS.search(name):
            return self._import_by_name(name, tuple(text.split(".")), len(positional) + len(keywords), at)
        match callee:
            case Named(path) if self.bindings.owns(callee):
                if path[-1] == "is_available" and positional:
                    return builtins.has(Named(path[:-1]), positional[0], self.bindings)
                by_name = {keyword: self._given(each) for keyword, each in keywords.items()}
                call = Call(tuple(map(self._given, positional)), by_name, is_open)
                return self.refer(
                    path, ANY_CALL if is_open else f"({len(positional) + len(keywords)})", replace(at, how=call)
                )
            case Named(("builtins", "getattr" | "setattr" | "isinstance" | "super")) if not is_open:
                return self._introspect(callee.path[1], node, positional)
            case Named(("builtins", "len")) if positional and (length := self._length(positional[0])):
                return length
            case Named(path):
                return builtins.call_function(path, positional, self.bindings)
        return self.invoke(callee, (positional, keywords, is_open), at)

    def _introspect(self, function: str, node: ast.Call, arguments: Sequence[Value]) -> Value:
        match function, arguments:
            case "super", _ if self.function and self.function.owner:
                return Object(Class(self.function.owner.bases))
            case "getattr", [owner, Known((str(name),))]:
                return self.attribute(owner, name, place_of(node.args[-1]))
            case "getattr", [Named(path) as owner, name, default]:
                found = builtins.has(owner, name, self.bindings)
                if only(found):
                    value = self.bindings.value((*path, only(name)))
                    return replace(value, is_probed=True) if isinstance(value, Named) else value
                if isinstance(found, Known):
                    return replace(default, is_of_toolkit=True) if isinstance(default, Known) else default
                return found
            case "setattr", [Named(path), Known((str(name),)), _]:
                self.reading.tree.assigned.add((*path, name))
            case "isinstance", [value, _]:
                result = builtins.call_function((function,), arguments, self.bindings)
                if result is None and self.caller and isinstance(node.args[0], ast.Name) and not is_of_toolkit(value):
                    self.flow.variables[node.args[0].id] = None  # each branch is for another type of argument
                return result
        return None

    def _import_by_name(self, function: str, path: Dotted, count: int, at: Use) -> Value:
        """By importlib, or by any function that is named for importing, as `lazy_import` is."""
        if not self.reading.modules.is_of_bindings(path):
            return Named(path) if function == "import_module" and all(path) else None
        use = replace(at, path=path, how="import")
        if function == "find_spec":
            is_missing = self.bindings.problem(use)
            return Known((None,), is_of_toolkit=True) if is_missing else Named(("spec",), is_probed=True)
        if function == "importorskip" and self.bindings.problem(use):
            self.flow.guard_with(self.site(at.line), is_sure=True)
        if function in ("import_module", "__import__", "importorskip") or "lazy" in function.lower():
            self.note(use)
            return Named(path[:1] if function == "__import__" and count == 1 else path)
        outer = self.handlers  # any other, as `optional_import`, is taken to catch the error
        self.handlers = ((Handler(self.site(at.line), {"ImportError"}),), *outer)
        self.note(use)
        self.handlers = outer
        return Named(path) if count == 1 else None

    def _given(self, value: Value) -> Given:
        if isinstance(value, Named):
            return value.path if self.bindings.owns(value) else None
        return widened(value)


def looks_up_by(variable: ast.expr, loop: ast.AST) -> bool:
    """Whether a loop looks something up by its variable, so that each turn may use another name."""
    calls = (each for each in ast.walk(loop) if isinstance(each, ast.Call))
    given = (name for call in calls if last_name(call.func) in _LOOKUPS for name in call.args[:2])
    return isinstance(variable, ast.Name) and variable.id in map(dotted, given)


def place_of(node: ast.expr | ast.stmt | ast.alias | ast.pattern, last_line: int | None = 0) -> Use:
    """A use that has no path yet. That of an attribute is at its name."""
    if isinstance(node, ast.Attribute):
        column = (node.end_col_offset or 0) - len(node.attr.encode())
        return Use((), node.end_lineno or node.lineno, column, last_line=last_line or 0)
    return Use((), node.lineno, node.col_offset, last_line=last_line or 0)

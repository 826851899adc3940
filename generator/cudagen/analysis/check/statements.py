"""Statements, read in the order in which they would run with one toolkit."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from cudagen.analysis.check import builtins
from cudagen.analysis.check.assignments import Binder
from cudagen.analysis.check.calls import Arguments, Caller, CallResult
from cudagen.analysis.check.expressions import Verdict, looks_up_by, place_of
from cudagen.analysis.check.flow import Flow, merge
from cudagen.analysis.check.guards import Ending, Handler, Site
from cudagen.analysis.check.skimming import Import
from cudagen.analysis.check.uses import Call, Unpacking, Use
from cudagen.analysis.check.values import (
    NONE,
    UNDECIDED,
    Class,
    Function,
    Known,
    Named,
    Object,
    Value,
    as_flag,
    is_of_toolkit,
    items_of,
    join_all,
    only,
    uncomputable,
)
from cudagen.analysis.check.versions import dotted, last_name

DEEPEST = 5  # calls, one within the other
_ENDINGS: dict[str, Ending] = dict.fromkeys(("exit", "quit", "sys.exit", "os._exit", "os.abort"), "exit")
_ENDINGS |= {"pytest.fail": "exit", "self.fail": "exit", "parser.error": "exit"}
_ENDINGS |= {"pytest.skip": "skip", "pytest.xfail": "skip", "self.skipTest": "skip"}
_ERRORS: dict[object, tuple[type[Exception], ...]] = {  # that each kind of use may raise
    "import": (ModuleNotFoundError,),
    "from import": (ImportError,),
    "attribute": (AttributeError,),
    "key": (KeyError, IndexError),
    Call: (TypeError,),
    Unpacking: (ValueError,),
}


@dataclass(eq=False)
class Reader(Binder):
    _returns: list[tuple[Flow, Value]] = field(default_factory=list)
    _raising_tests: set[Site] = field(default_factory=set)  # the tests of the toolkit that raise

    def run_module(self) -> None:
        for statements in self.reading.tree.cells(self.file):
            self.block(statements)
            self.flow.ending = None

    def run(self, function: Function) -> CallResult:
        self.function, body = function, self.reading.tree.body(self.file, function.node)
        is_local = function.scope.outer and function.name and not function.owner
        if not self.caller and (is_local or (function.name.startswith("_") and not function.name.endswith("__"))):
            self.private = self.file, function.name
        if self.caller:  # it is read as in its first call, whose tests of the toolkit hold for the later ones
            self.flow.variables = dict.fromkeys(_remembered(*body), NONE) | self.flow.variables
        elif self.reading.wants(self.file, function.name):
            self._pass_tests_before(function, next(iter(self.flow.variables.values()), None))
        self.block(body)
        if not self.flow.ending:
            self._returns.append((self.flow, NONE))
        returns = [each for each in self._returns if not each[0].is_dead] or self._returns
        if not returns:
            return CallResult(ending=self.flow.ending)
        value = join_all(each for _, each in returns)
        if self._test:
            value = as_flag(value, self._test)
        last, is_barred = returns[-1][0], all(flow.guard in self._raising_tests for flow, _ in returns)
        return CallResult(value, last.guard if is_barred else None, is_barred and last.is_dead)

    def _pass_tests_before(self, function: Function, receiver: Value) -> None:
        """A decorator, or the `__init__` of its class, may keep a toolkit from a function."""
        at = place_of(function.node)
        for decorator in self._own_decorators(function):
            self.invoke(self.invoke(decorator, ([NONE], {}, False), at), ((), {}, True), at)
        if isinstance(receiver, Object) and (initializer := self.reading.method(receiver.cls, "__init__")):
            made = self.reading.read_function(initializer)
            if function.owner and made.guard and made.is_dead:
                self.flow.guard_with(made.guard, is_sure=True)

    def block(self, statements: Sequence[ast.stmt]) -> Value:
        for statement in statements:
            if self.flow.ending:
                break
            self.line = statement.lineno
            self._statement(statement)
        return None

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.store(target, value, node.end_lineno or 0)
            case ast.Expr():
                self._expression(node.value)
            case ast.If():
                self._if(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                function = self.define(node)
                if "overload" not in map(last_name, node.decorator_list):  # the last definition replaces these
                    self._bind(node.name, function)
            case ast.Return():
                value = self.value(node.value) if node.value else NONE
                self._returns.append((self.flow.fork(), value))
                self.flow.ending = "return"
            case ast.Break() | ast.Continue():
                self.flow.ending = "return"
            case ast.Raise():
                self.value(node)
                name = _raised(node)
                self.flow.ending = "exit" if name == "SystemExit" else "skip" if name == "SkipTest" else "raise"
            case ast.Assert():
                fail = partial(self._statement, ast.Raise(node.msg))
                self.choose(self.verdict(self.value(node.test)), node.lineno, lambda: None, fail)
            case ast.AnnAssign():
                is_local = self.function is not None and not self._class
                declared = self._annotation(node.annotation, is_local=is_local)
                if node.value or declared:
                    self.store(node.target, self.value(node.value) or declared, node.end_lineno or 0)
            case ast.AugAssign():
                self.store(node.target, builtins.operate(node.op, self.value(node.target), self.value(node.value)))
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Match():
                self._match(self.value(node.subject), node.cases)
            case ast.ClassDef():
                self._define_class(node)
            case ast.Global() | ast.Nonlocal():
                for name in node.names:
                    self._elsewhere[name] = self._home_of(name, is_global=isinstance(node, ast.Global))
            case ast.Delete():
                for target in node.targets:
                    if not isinstance(target, ast.Name):
                        self.store(target, NONE)
            case _:
                self.value(node)

    def _expression(self, node: ast.expr) -> None:
        self.value(node)
        if not isinstance(node, ast.Call):
            return
        is_near_a_guard = self.handlers or self.flow.guard or self._test
        if dotted(node.func) in _ENDINGS:
            self.flow.ending = _ENDINGS[dotted(node.func)]
        elif isinstance(node.func, ast.Name) and is_near_a_guard and self.reading.wants(self.file, node.func.id):
            callee = self.reading.resolve(self.reading.variable(self.scope, self.flow, node.func.id))
            if isinstance(callee, Function) and not callee.decorators:  # it may never return, as `die` does
                self.flow.ending = self.reading.read_function(callee).ending

    def _if(self, node: ast.If) -> None:
        verdict = self.verdict(self.value(node.test))
        either = node.test.values if isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.Or) else ()
        flags = (each for each in either if isinstance(each, ast.Name))
        is_opened = verdict is UNDECIDED and any(self.verdict(self.value(each)) is None for each in flags)

        def otherwise() -> Value:
            if is_opened:  # in `flag or cuda_version < 13`, the flag lets any toolkit into the first branch
                self.flow.guard_with(self.site(node.lineno), is_sure=False)
                self._raising_tests.update([self.site(node.lineno)] if isinstance(node.body[-1], ast.Raise) else [])
            return self.block(node.orelse)

        self.choose(None if is_opened else verdict, node.lineno, partial(self.block, node.body), otherwise)

    def choose(self, verdict: Verdict, line: int, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Take the branch that would run. The other is read too, so that what the test excuses can be listed."""
        if isinstance(verdict, Known) and not verdict.is_of_toolkit:
            return yes() if only(verdict) else no()
        before, site, flows, values = self.flow, self.site(line), [], []
        self._test = verdict if verdict and self._test is not UNDECIDED else self._test
        for branch, is_yes in ((yes, True), (no, False)):
            self.flow = before.fork()
            is_excluded = isinstance(verdict, Known) and only(verdict) != is_yes
            if is_excluded or verdict is UNDECIDED:
                self.flow.guard_with(site, is_sure=is_excluded)
            value = branch()
            values += [] if is_excluded else [value]
            flows.append(self.flow)
        self._meet(before, flows, verdict, site)
        return as_flag(join_all(values), verdict) if verdict else join_all(values)

    def _meet(self, before: Flow, flows: Sequence[Flow], verdict: Verdict, site: Site) -> None:
        self.flow = merge(flows)
        if not verdict:
            return
        if any(each.ending in ("skip", "raise", "exit") for each in flows):
            self._raising_tests.add(site)
        if self.flow.guard == site and not self.flow.is_dead and not any(each.ending for each in flows):
            self.flow.guard = before.guard
        for name, value in self.flow.variables.items():
            is_set = any(each.variables.get(name) is not before.variables.get(name) for each in flows)
            flag = as_flag(value, verdict) if is_set else value
            if is_set and isinstance(value, Named) and any(each.variables.get(name) == NONE for each in flows):
                flag = replace(value, is_probed=True) if self.bindings.owns(value) else value  # or else it is None
            if flag is not value:
                self.flow.variables[name] = flag
                if name in self.scope.ever and not self.flow.is_dead:
                    self.scope.ever[name] = flag

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        source = None if isinstance(node, ast.While) else self.value(node.iter)
        self.flow.variables.update(dict.fromkeys(name for name in _stored(node) if name in self.flow.variables))

        def turn(item: Value) -> Value:
            guard, is_dead = self.flow.guard, self.flow.is_dead
            if not isinstance(node, ast.While):
                self.store(node.target, item)
            self.block(node.body)
            if self.flow.guard in self._raising_tests:
                guard, is_dead = self.flow.guard, self.flow.is_dead
            self.flow = Flow(self.flow.variables, guard, is_dead)
            return None

        if isinstance(node, ast.For) and (names := items_of(source)) and looks_up_by(node.target, node):
            for name in names:
                turn(name)
        else:
            verdict = self.verdict(self.value(node.test)) if isinstance(node, ast.While) else None
            self.choose(verdict, node.lineno, partial(turn, uncomputable([source])), lambda: None)
        self.choose(None, node.lineno, partial(self.block, node.orelse), lambda: None)

    def _match(self, subject: Value, cases: Sequence[ast.match_case]) -> Value:
        if not cases:
            return None
        case = cases[0]
        self.flow.variables.update(dict.fromkeys(_stored(case.pattern)))
        verdict = self.verdict(self._fits(subject, case.pattern))
        yes, no = partial(self.block, case.body), partial(self._match, subject, cases[1:])
        if case.guard:
            condition = self.verdict(self.value(case.guard))
            yes = partial(self.choose, condition, case.guard.lineno, yes, lambda: None)
            verdict = None if only(verdict) else verdict
        return self.choose(verdict, case.pattern.lineno, yes, no)

    def _fits(self, subject: Value, pattern: ast.pattern) -> Value:
        match pattern:
            case ast.MatchValue():
                return builtins.compare(ast.Eq(), subject, self.value(pattern.value), self.bindings)
            case ast.MatchAs(pattern=None, name=name):
                self.flow.variables[name or "_"] = subject
                return Known((True,))
        self.value(pattern)
        return UNDECIDED if is_of_toolkit(subject) else None

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        outer, before = self.handlers, self.flow.fork()
        for item in node.items:
            self.value(call := item.context_expr)
            if isinstance(call, ast.Call) and re.fullmatch(r"suppress|raises|assertRaises\w*", last_name(call.func)):
                names = {name for each in call.args for name in _names_in(each)}
                handler = Handler(self.site(node.lineno), names, has_substitute=last_name(call.func) != "suppress")
                self.handlers = ((handler,), *self.handlers)
            if item.optional_vars:
                self.store(item.optional_vars, None)
        self.block(node.body)
        if self.handlers is not outer:
            self.flow, self.handlers = merge([self.flow, before]), outer

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        handlers = {Handler(self.site(each.lineno), _names_in(each.type)): each for each in node.handlers}
        before, outer, first_use = self.flow.fork(), self.handlers, len(self.uses)
        handled: dict[Handler, Flow] = {}
        verdict: Verdict = None
        for statement in node.body:
            start, self.handlers = self.flow.fork(), (tuple(handlers), *outer)
            ever = dict(self.scope.ever)
            self.block([statement])
            self.handlers = outer
            for handler in (each for each in handlers if each.caught and each not in handled):
                is_sure, if_it_worked = not hasattr(statement, "body"), self.scope.ever
                self.scope.ever = ever if is_sure else if_it_worked
                handled[handler] = self._handle(handler, handlers[handler], start.fork())
                substitutes = handled[handler].set_since(start)  # as in `except ImportError: cudart = other`
                same = substitutes.keys() & self.flow.set_since(start).keys()
                handler.has_substitute |= any(not isinstance(substitutes[name], Known) for name in same)
                if not handler.goes_on or all(self.reading.loses_feature(each, handler) for each in handler.caught):
                    self.scope.ever |= if_it_worked  # that is a finding, so read on as if it had been mended
                elif is_sure:  # this toolkit gets no further
                    self.scope.where_dead.update(if_it_worked)
                    self.flow.guard_with(handler.site, is_sure=True)
                    verdict = Known((False,), is_of_toolkit=True)
        tried = self.uses[first_use:]
        for handler in (each for each in handlers if each not in handled):
            start = merge([before.fork(), Flow(dict(self.flow.variables), before.guard, before.is_dead)])
            if _is_fallback(handler, handlers[handler], node, tried):
                start.guard_with(handler.site, is_sure=True)
                verdict = verdict or Known((True,), is_of_toolkit=True)
            handled[handler] = self._handle(handler, handlers[handler], start)
        self.block(node.orelse)
        self._test = self._test or verdict
        self._meet(before, [self.flow, *handled.values()], verdict, self.site(node.lineno))
        ending, self.flow.ending = self.flow.ending, None
        self.block(node.finalbody)
        self.flow.ending = self.flow.ending or ending

    def _handle(self, handler: Handler, node: ast.ExceptHandler, start: Flow) -> Flow:
        interrupted, self.flow = self.flow, start
        test, self._test = self._test, self._test or Known((True,))
        self.value(node.type)
        if node.name:
            self.flow.variables[node.name] = None
        uses_before = len(self.uses)
        self.block(node.body)
        handler.has_substitute = len(self.uses) > uses_before
        handler.ending, last = self.flow.ending, node.body[-1]
        handler.raises = _raised(last) if isinstance(last, ast.Raise) and _raised(last) != node.name else ""
        end, self.flow, self._test = self.flow, interrupted, test
        return end

    def invoke(self, callee: Value, arguments: Arguments, at: Use) -> Value:
        """Call something of the checked code's own."""
        positional, keywords, is_open = arguments
        match callee:
            case Function():
                value = self._outcome(callee, arguments, at).value
                # A decorator may take the status off.
                return None if self.bindings.matters(value) and self._own_decorators(callee) else value
            case Class():
                if initializer := self.reading.method(callee, "__init__"):
                    self._outcome(initializer, ([Object(callee), *positional], keywords, is_open), at)
                return Object(callee)
        return uncomputable([callee])

    def _own_decorators(self, function: Function) -> list[Function]:
        return [each for each in map(self.reading.resolve, function.decorators.values()) if isinstance(each, Function)]

    def _outcome(self, function: Function, arguments: Arguments, at: Use) -> CallResult:
        call, depth = (self.caller.call, self.caller.depth + 1) if self.caller else ((self.file, at), 1)
        if depth > DEEPEST:
            return CallResult()
        caller = Caller(call, depth, self.handlers, self.private)
        outcome = self.reading.outcome_of(function, arguments, self.flow, caller)
        if outcome.guard:
            self.flow.guard_with(outcome.guard, is_sure=outcome.is_dead)
            self._raising_tests.add(outcome.guard)
        return outcome


def _is_fallback(handler: Handler, node: ast.ExceptHandler, statement: ast.Try | ast.TryStar, tried: list[Use]) -> bool:
    """Whether it is there for another toolkit, in which what is tried fails."""
    is_import = [isinstance(each, Import) for each in statement.body]
    if tried and all(is_import):  # they work in this toolkit, so no handler runs, whatever it catches
        return True
    errors = (error for use in tried for error in _ERRORS[use.how if isinstance(use.how, str) else type(use.how)])
    if not any(map(handler.catches, errors)):
        return False
    if not handler.catches(Exception):
        return True
    is_one_attempt = len(statement.body) == 1 and not hasattr(statement.body[0], "body")
    return (is_one_attempt or is_import[0]) and not isinstance(node.body[-1], ast.Raise)


def _names_in(exceptions: ast.expr | None) -> set[str]:
    return set(map(last_name, ast.walk(exceptions))) if exceptions else {"Exception"}


def _raised(node: ast.Raise) -> str:
    return last_name(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)


@cache
def _remembered(*body: ast.stmt) -> set[str]:
    """The globals and attributes that a function tests and also sets, as it does a cache or `_is_checked`."""
    tested = set()
    for statement in body:
        match statement:
            case ast.If(ast.UnaryOp(ast.Not(), flag) | ast.Compare(flag, [ast.Is() | ast.IsNot()]) | flag):
                tested.add(dotted(flag))
    shared = {name for each in body if isinstance(each, ast.Global) for name in each.names}
    return {name for name in tested & set().union(*map(_stored, body)) if name in shared or "." in name}


@cache
def _stored(node: ast.AST) -> set[str]:
    """The variables and attributes that a statement or a pattern binds."""
    if isinstance(node, ast.Name | ast.Attribute):
        return set() if isinstance(node.ctx, ast.Load) else {dotted(node)}
    own = {node.name} if isinstance(node, ast.MatchAs | ast.MatchStar) and node.name else set()
    parts = (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.Call | ast.BinOp))
    return own.union(*map(_stored, parts))

"""What gives a name its value: assignments, imports and definitions."""

import ast
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudagen.analysis.check.expressions import Evaluator, place_of
from cudagen.analysis.check.flow import Flow
from cudagen.analysis.check.skimming import Import, expression_at
from cudagen.analysis.check.sources import CYTHON_SUFFIXES
from cudagen.analysis.check.uses import ANY_CALL, Unpacking, Use
from cudagen.analysis.check.values import (
    UNDECIDED,
    Class,
    Definition,
    Function,
    Imported,
    Items,
    Named,
    Object,
    Scope,
    Value,
    is_of_toolkit,
    items_of,
    join,
    only,
    truth,
    uncomputable,
)
from cudagen.analysis.check.versions import dotted, last_name


@dataclass(eq=False)
class Binder(Evaluator):
    _class: Class | None = None  # whose body is being read
    _elsewhere: dict[str, Scope] = field(default_factory=dict)  # the variables that are `global` or `nonlocal`

    @abstractmethod
    def block(self, statements: Sequence[ast.stmt]) -> Value: ...

    def store(self, target: ast.expr, value: Value, last_line: int = 0) -> None:
        match target:
            case ast.Name(id=name):
                self._bind(name, value)
            case ast.Tuple() | ast.List():
                self._unpack(target, value, last_line)
            case ast.Attribute(attr=name):
                owner = self.value(target.value)
                self.observe(target, Named((*owner.path, name)) if isinstance(owner, Named) else None, owner)
                if isinstance(owner, Object):
                    self.flow.variables[dotted(target)] = value
                if isinstance(owner, Object | Class) and not (self.flow.is_dead or self.caller):
                    _also(owner.cls.fields if isinstance(owner, Object) else owner.members, name, value)
                elif isinstance(owner, Named) and self.bindings.owns(owner):
                    if any(step.startswith("(") for step in owner.path):
                        self.refer(owner.path, name, place_of(target))
                    else:  # anything may be set on a module or a class
                        self.reading.tree.assigned.add((*owner.path, name))
            case ast.Subscript():
                owner = self.value(target.value)
                self.value(target.slice)
                if isinstance(owner, Items) or self._length(owner):
                    self.refill(target.value, uncomputable([owner]))

    def refill(self, container: ast.expr, value: Value) -> None:
        if isinstance(container, ast.Name) and container.id not in self.flow.variables:
            self._elsewhere[container.id] = self._home_of(container.id, is_global=False)
        self.store(container, value)

    def _unpack(self, target: ast.Tuple | ast.List, value: Value, last_line: int) -> None:
        count, items = len(target.elts), items_of(value)
        star = next((index for index, each in enumerate(target.elts) if isinstance(each, ast.Starred)), count)
        place = self.reading.modules.place(value.path) if isinstance(value, Named) else None
        path = value.path if isinstance(value, Named) and place and place.steps else None
        if place and not path:  # a module with a flag, from a function such as `optional_import`
            items = (value, None)
        if path:
            self.note(
                Use(path, target.lineno, target.col_offset, Unpacking(count - (star < count), star < count), last_line)
            )
        for index, each in enumerate(target.elts):
            position = index if index < star else index - count
            if isinstance(each, ast.Starred):
                self.store(each.value, self.part(value, index, position + 1 or None), last_line)
            elif path:
                self.store(each, self.bindings.value((*path, f"[{position}]")), last_line)
            elif items is not None and -len(items) <= position < len(items):
                self.store(each, items[position], last_line)
            else:
                self.store(each, uncomputable([value]), last_line)

    def _bind(self, name: str, value: Value) -> None:
        variables = self.flow.variables
        if isinstance(variables.get(name), Object):
            for key in [each for each in variables if each.startswith(f"{name}.")]:
                del variables[key]
        variables[name] = value
        if self._class:
            return
        scope = self._elsewhere.get(name, self.scope)
        if self.flow.is_dead:
            scope.where_dead.setdefault(name, value)
        elif scope is self.scope or not self.caller:
            _also(scope.ever, name, value)

    def _import(self, node: Import) -> None:
        modules = self.reading.modules
        if isinstance(node, ast.Import):
            for alias in node.names:
                path = modules.module_of(self.file, node, alias.name)
                if modules.is_of_bindings(path):
                    self.note(Use(path, alias.lineno, alias.col_offset, "import", node.lineno))
                self._bind(alias.asname or path[0], Named(path if alias.asname else path[:1]))
            return
        module = modules.module_of(self.file, node, node.module or "")
        if modules.is_of_bindings(module):
            self.note(Use(module, node.lineno, node.col_offset, "import", node.end_lineno or 0))
        for alias in node.names:
            path = modules.step(module, alias.name)
            if alias.name == "*":
                for name, value in self.reading.star(self.file, module).items():
                    self._bind(name, value)
            elif modules.is_of_bindings(path):
                at = Use((), alias.lineno, alias.col_offset, "from import", node.lineno)
                self._bind(alias.asname or alias.name, self.refer(path[:-1], path[-1], at))
            else:
                self._bind(alias.asname or alias.name, Imported(self.file, module, alias.name))
            self.observe(alias, self.flow.variables.get(alias.asname or alias.name))

    def define(self, node: Definition) -> Function:
        signature, outside = node.args, self.flow
        self.flow = Flow(outside.variables, outside.guard, outside.is_dead)
        decorators = self._decorate(getattr(node, "decorator_list", ()))
        positional = [*signature.posonlyargs, *signature.args]
        with_defaults = [*positional[len(positional) - len(signature.defaults) :], *signature.kwonlyargs]
        given = zip(with_defaults, (*signature.defaults, *signature.kw_defaults), strict=True)
        defaults = {each.arg: self.value(default) for each, default in given if default}
        parameters = {each.arg: self._annotation(each.annotation) for each in (*positional, *signature.kwonlyargs)}
        for each in filter(None, (signature.vararg, signature.kwarg)):
            self._annotation(each.annotation)
        self._annotation(getattr(node, "returns", None))
        owner = None if isinstance(node, ast.Lambda) else self._class
        if owner and positional and "staticmethod" not in decorators:
            is_of_class = "classmethod" in decorators or getattr(node, "name", "") == "__new__"
            parameters[positional[0].arg] = owner if is_of_class else Object(owner)
        function = Function(
            node, self.scope, parameters, defaults, decorators, self.flow.guard, self.flow.is_dead, owner
        )
        self.flow = outside
        self.scope.functions.append(function)
        if owner:
            owner.methods.append(function)
        if "setter" in decorators and isinstance(getter := outside.variables.get(function.name), Function):
            return getter
        return function

    def _decorate(self, decorators: Sequence[ast.expr]) -> dict[str, Value]:
        """A decorator that skips a test is a guard."""
        values: dict[str, Value] = {}
        for each in decorators:
            value, site = self.value(each), self.site(each.lineno)
            values[last_name(each.func if isinstance(each, ast.Call) else each)] = value
            if isinstance(each, ast.Call) and each.args and is_of_toolkit(condition := self.value(each.args[0])):
                name, verdict = last_name(each.func).lower().replace("_", ""), truth(condition)
                if name in ("skipif", "xfail", "skipunless") and verdict is not UNDECIDED:
                    if only(verdict) == (name != "skipunless"):
                        self.flow.guard_with(site, is_sure=True)
                    continue
                value = UNDECIDED
            if value is UNDECIDED:
                self.flow.guard_with(site, is_sure=False)
        return values

    def _define_class(self, node: ast.ClassDef) -> None:
        outside, outer_class = self.flow, self._class
        self.flow = outside.fork()
        self._decorate(node.decorator_list)
        self._class = cls = Class([self.reading.resolve(self.value(each)) for each in node.bases])
        self.block(node.body)
        cls.members |= self.flow.set_since(outside)
        self.flow, self._class = outside, outer_class
        if any(map(self.bindings.owns, cls.bases)):
            self.reading.tree.subclasses.add(cls)
        self._bind(node.name, cls)

    def _annotation(self, node: ast.expr | None, *, is_local: bool = False) -> Value:
        """An instance of it. One that Python never evaluates still tells the type, but is its own guard."""
        if node is None:
            return None
        outside = self.flow
        is_postponed = is_local or self.file in self.reading.tree.with_postponed_annotations
        if isinstance(node, ast.Constant) or (is_postponed and self.file.suffix not in (".pyi", *CYTHON_SUFFIXES)):
            self.flow = Flow(outside.variables, self.site(node.lineno), is_dead=True)
        instance, self.flow = self._instance_of(node), outside
        return instance

    def _instance_of(self, node: ast.expr | None) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return self._instance_of(expression_at(text, node.lineno, node.col_offset + 1))
            case ast.BinOp(left=inner, right=ast.Constant(value=None)) | ast.Subscript(ast.Name("Optional"), inner):
                return self._annotation(inner)
            case ast.Name() | ast.Attribute() if node not in self.reading.watched:
                if not self.reading.has_word(self.file, dotted(node).split(".")[0]):
                    return None
        cls = self.value(node)
        if isinstance(cls, Class):
            return Object(cls)
        return Named((*cls.path, ANY_CALL)) if isinstance(cls, Named) and self.reading.modules.place(cls.path) else None

    def _home_of(self, name: str, *, is_global: bool) -> Scope:
        scope = self.scope
        while scope.outer and (is_global or scope is self.scope or name not in scope.ever):
            scope = scope.outer
        return scope


def _also(values: dict[str, Value], name: str, value: Value) -> None:
    values[name] = join(values[name], value) if name in values else value

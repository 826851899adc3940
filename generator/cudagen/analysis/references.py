"""Where Python source names something of the bindings. The source is parsed, and never run.

A variable's value is followed as a dotted path, such as ("cuda", "bindings", "driver", "CUresult").
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

Dotted = tuple[str, ...]
Variables = dict[str, Dotted | None]  # None where the value is not known

_GUARD = re.compile(r"(?i)hasattr|getattr|is_available|version|(?<![a-z])ver(?![a-z])|(?<![a-z])major(?![a-z])")
_CAUGHT = {"AttributeError", "ImportError", "KeyError"}
_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(frozen=True)
class Reference:
    path: Dotted
    line: int
    column: int  # of its last part, from 0, in bytes of UTF-8
    is_guarded: bool  # the code around it allows for its absence


@dataclass
class Usage:
    references: list[Reference] = field(default_factory=list)
    exports: Variables = field(default_factory=dict)


def read_usage(tree: ast.Module, package: Dotted, star: Callable[[Dotted], Iterable[str]]) -> Usage:
    """`package` is what relative imports start from, and `star` gives the names of `from module import *`."""
    reader = _Reader(package, star)
    reader.usage.exports = reader.read_scope(tree.body, {}, guarded=False)
    return reader.usage


def words_in(tree: ast.Module) -> set[str]:
    """Every name, attribute and string."""
    fields = {ast.Attribute: "attr", ast.Name: "id", ast.Constant: "value"}
    words = (getattr(node, fields.get(type(node), ""), None) for node in ast.walk(tree))
    return {word for word in words if isinstance(word, str)}


def imports_in(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    return (statement for statement in _statements(node) if isinstance(statement, ast.Import | ast.ImportFrom))


def module_of(node: ast.Import | ast.ImportFrom, package: Dotted) -> Dotted:
    """What the statement's names are taken from."""
    if isinstance(node, ast.Import):
        return ()
    base = package[: len(package) - node.level + 1] if node.level else ()
    return (*base, *filter(None, (node.module or "").split(".")))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Much quicker than ast.walk, which visits every expression."""
    for part in ("body", "orelse", "handlers", "finalbody", "cases"):
        children = getattr(node, part, None)
        for child in children if isinstance(children, list) else ():
            yield child
            yield from _statements(child)


class _Reader:
    def __init__(self, package: Dotted, star: Callable[[Dotted], Iterable[str]]) -> None:
        self.usage, self._package, self._star = Usage(), package, star
        self._functions: list[tuple[_Scope, bool]] = []
        self._ever: Variables = {}  # what each variable of this scope always is

    def read_scope(self, body: Sequence[ast.AST], outer: Variables, *, guarded: bool) -> Variables:
        """A function may run at any later time, so it sees only the variables that never change."""
        saved, self._functions, self._ever = (self._functions, self._ever), [], {}
        self._block(body, dict(outer), guarded)
        functions, visible = self._functions, outer | self._ever
        for function, _ in functions:
            for name in (
                n for node in _statements(function) if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
            ):
                self._assigned_elsewhere(name, function, visible)
        for function, is_guarded in functions:
            statements = function.body if isinstance(function.body, list) else [function.body]
            self.read_scope(statements, visible | dict.fromkeys(_stored(function.args)), guarded=is_guarded)
        self._functions, self._ever = saved
        return visible

    def _assigned_elsewhere(self, name: str, function: _Scope, visible: Variables) -> None:
        """By `global`, as a lazy import is."""
        for node in ast.walk(function):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for bound, path in self._imported(node):
                    if bound == name:
                        _join(visible, name, path)
            elif isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
                visible[name] = None

    def _block(self, statements: Sequence[ast.AST], variables: Variables, guarded: bool) -> None:
        for statement in statements:
            self._visit(statement, variables, guarded)
            # `if too_old: return` guards what follows it.
            if isinstance(statement, ast.If) and _is_guard(statement.test):
                guarded |= isinstance(statement.body[-1], ast.Return | ast.Raise | ast.Continue)

    def _branches(self, branches: Iterable[Sequence[ast.AST]], variables: Variables, guarded: bool) -> None:
        merged: Variables = {}
        for branch in branches:
            own = dict(variables)
            self._block(branch, own, guarded)
            for name, path in own.items():
                _join(merged, name, path)
        variables.update(merged)

    def _visit(self, node: ast.AST, variables: Variables, guarded: bool) -> Dotted | None:
        """Returns the value of an expression."""
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return variables.get(name)
            case ast.Name(id=name):
                self._bind(variables, name, None)
            case ast.Attribute(value=value, attr=name, ctx=context):
                owner = self._visit(value, variables, guarded)
                if owner and isinstance(context, ast.Load):
                    end_line, end = node.end_lineno or node.lineno, node.end_col_offset or 0
                    return self._refer((*owner, name), end_line, end - len(name.encode()), guarded)
            case (
                ast.Call(func=ast.Name(id="getattr"), args=[value, ast.Constant(value=str(name)) as key])
                | ast.Subscript(value=value, slice=ast.Constant(value=str(name)) as key, ctx=ast.Load())
            ):
                if owner := self._visit(value, variables, guarded):
                    return self._refer((*owner, name), key.lineno, key.col_offset, guarded)
            case ast.Import() | ast.ImportFrom():
                for name, path in self._imported(node):
                    self._bind(variables, name, path)
                for alias in node.names:
                    module = module_of(node, self._package)
                    if alias.name != "*":
                        self._refer((*module, *alias.name.split(".")), alias.lineno, alias.col_offset, guarded)
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, value, variables, guarded)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
                self._assign([target], value, variables, guarded)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                decorators = getattr(node, "decorator_list", [])
                self._block(
                    [*decorators, *node.args.defaults, *filter(None, node.args.kw_defaults)], variables, guarded
                )
                self._functions.append((node, guarded or any(map(_is_guard, decorators))))
                if not isinstance(node, ast.Lambda):
                    self._bind(variables, node.name, None)
            case ast.ClassDef():
                ever, self._ever = self._ever, {}  # its methods do not see its variables
                self._block(
                    [*node.bases, *node.body], dict(variables), guarded or any(map(_is_guard, node.decorator_list))
                )
                self._ever = ever
                self._bind(variables, node.name, None)
            case ast.If(test=test) | ast.IfExp(test=test):
                self._visit(test, variables, guarded)
                branches = [branch if isinstance(branch, list) else [branch] for branch in (node.body, node.orelse)]
                self._branches(branches, variables, guarded or _is_guard(test))
            case ast.BoolOp(values=values):
                for value in values:
                    self._visit(value, variables, guarded)
                    guarded |= _is_guard(value)
            case ast.Try(handlers=handlers):
                self._block(node.body, variables, guarded or any(_catches(handler.type) for handler in handlers))
                self._branches([node.orelse, *([handler] for handler in handlers)], variables, guarded)
                self._block(node.finalbody, variables, guarded)
            case ast.With(items=items):
                self._block([*items, *node.body], variables, guarded or any(_catches(item) for item in items))
            case ast.For() | ast.AsyncFor() | ast.While() | ast.Match():
                changed = dict.fromkeys(name for name in _stored(node) if name in variables)
                variables.update(changed)
                self._branches([[], list(ast.iter_child_nodes(node))], variables, guarded)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                ever, self._ever = self._ever, {}
                self._block(list(ast.iter_child_nodes(node)), variables | dict.fromkeys(_stored(node)), guarded)
                self._ever = ever
            case _:
                self._block(list(ast.iter_child_nodes(node)), variables, guarded)
        return None

    def _assign(self, targets: Sequence[ast.expr], value: ast.expr, variables: Variables, guarded: bool) -> None:
        first = targets[0]
        if isinstance(first, ast.Tuple) and isinstance(value, ast.Tuple) and len(first.elts) == len(value.elts):
            pairs = [
                (target, self._visit(part, variables, guarded))
                for target, part in zip(first.elts, value.elts, strict=True)
            ]
        else:
            path = self._visit(value, variables, guarded)
            pairs = [(target, path) for target in targets]
        for target, path in pairs:
            if not isinstance(target, ast.Name):
                self._visit(target, variables, guarded)
            elif not (isinstance(value, ast.Constant) and value.value is None):  # None stands in for a failed import
                self._bind(variables, target.id, path)

    def _bind(self, variables: Variables, name: str, path: Dotted | None) -> None:
        variables[name] = path
        _join(self._ever, name, path)

    def _refer(self, path: Dotted, line: int, column: int, guarded: bool) -> Dotted:
        self.usage.references.append(Reference(path, line, column, guarded))
        return path

    def _imported(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Dotted]]:
        for alias in node.names:
            parts = tuple(alias.name.split("."))
            if isinstance(node, ast.Import):
                yield (alias.asname, parts) if alias.asname else (parts[0], parts[:1])
            elif alias.name == "*":
                yield from (
                    (name, (*module_of(node, self._package), name))
                    for name in self._star(module_of(node, self._package))
                )
            else:
                yield alias.asname or alias.name, (*module_of(node, self._package), alias.name)


# The modules' names before they moved into cuda.bindings.
FORMER_NAMES: dict[Dotted, str] = {
    ("cuda", "cuda"): "driver",
    ("cuda", "cudart"): "runtime",
    ("cuda", "nvrtc"): "nvrtc",
}


def _join(variables: Variables, name: str, path: Dotted | None) -> None:
    """The variable may also be `path`. Trying one module of a name and then another is still that module."""
    if name in variables and (known := variables[name]) != path:
        is_alike = known and path and FORMER_NAMES.get(known, known[-1]) == FORMER_NAMES.get(path, path[-1])
        path = known if is_alike else None
    variables[name] = path


def _is_guard(test: ast.AST) -> bool:
    return any(_GUARD.search(getattr(node, "id", "") or getattr(node, "attr", "")) for node in ast.walk(test))


def _catches(node: ast.AST | None) -> bool:
    return node is not None and any(getattr(part, "id", "") in _CAUGHT for part in ast.walk(node))


def _stored(node: ast.AST) -> Iterator[str]:
    """The variables that are bound within the node, but not within a function inside it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and not isinstance(child.ctx, ast.Load):
            yield child.id
        elif isinstance(child, ast.arg):
            yield child.arg
        elif isinstance(child, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and child.name:
            yield child.name
        if not isinstance(child, _Scope):
            yield from _stored(child)

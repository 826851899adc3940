"""The uses of the bindings in Python source, which is parsed and never run."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cudagen.analysis.check.modules import Modules
from cudagen.analysis.check.skimming import Import, parse
from cudagen.analysis.check.uses import ANY_CALL, Call, Constant, Dotted, Given, Unpacking, Use

Variables = dict[str, Dotted | None]  # None where the value is not known
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Reader:
    """`star` gives the names of a module of the bindings."""

    def __init__(self, file: Path, modules: Modules, star: Callable[[Dotted], Iterable[str]]) -> None:
        self.uses: list[Use] = []
        self._file, self._modules, self._star = file, modules, star
        self._functions: list[tuple[_Function, Variables]] = []  # each with its parameters
        self._starred: set[Dotted] = set()
        self._ever: Variables = {}  # what each variable of this scope always is

    def read_scope(self, body: Sequence[ast.AST], outer: Variables) -> Variables:
        """A function may run at any later time, so it sees only the variables that never change."""
        saved, self._functions, self._ever = (self._functions, self._ever), [], {}
        self._block(body, dict(outer))
        functions, visible = self._functions, outer | self._ever
        for function, _ in functions:
            for statement in statements_in(function):
                for name in statement.names if isinstance(statement, ast.Global | ast.Nonlocal) else ():
                    self._assigned_elsewhere(name, function, visible)
        for function, parameters in functions:
            self.read_scope(function.body if isinstance(function.body, list) else [function.body], visible | parameters)
        self._functions, self._ever = saved
        return visible

    def _assigned_elsewhere(self, name: str, function: _Function, visible: Variables) -> None:
        """By `global`, as a lazy import is."""
        for node in ast.walk(function):
            if isinstance(node, Import):
                for bound, path in self._bound_by(node):
                    if bound == name:
                        self._join(visible, name, path)
            elif isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
                visible[name] = None

    def _block(self, nodes: Iterable[ast.AST], variables: Variables) -> None:
        for node in nodes:
            self._visit(node, variables)

    def _branches(self, branches: Iterable[Sequence[ast.AST]], variables: Variables) -> None:
        merged: Variables = {}
        for branch in branches:
            own = dict(variables)
            self._block(branch, own)
            for name, path in own.items():
                self._join(merged, name, path)
        variables.update(merged)

    def _visit(self, node: ast.AST, variables: Variables) -> Dotted | None:
        """Returns the value of an expression."""
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                path = variables.get(name)
                if path in self._starred and path and path[-1] == name:  # no import has named it
                    self.uses.append(Use(path, node.lineno, node.col_offset))
                return path
            case ast.Constant():
                pass
            case ast.Name(id=name) | ast.MatchStar(name=str(name)):
                self._bind(variables, name, None)
            case ast.Attribute():
                return self._attribute(node, variables)
            case ast.Call(func=ast.Name(id="getattr"), args=[value, ast.Constant(value=str(name)) as key]):
                return self._refer(self._visit(value, variables), name, Use((), key.lineno, key.col_offset))
            case ast.Call():
                return self._call(node, variables)
            case ast.Subscript(ctx=ast.Load()):
                return self._subscript(node, variables)
            case ast.Import() | ast.ImportFrom():
                self._import(node, variables)
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, value, variables)
            case ast.AnnAssign(target=target, annotation=annotation, value=value):
                instance = self._annotation(annotation, variables)
                if value:
                    self._assign([target], value, variables)
                if value and instance and isinstance(target, ast.Name) and variables.get(target.id) is None:
                    variables[target.id] = instance
            case ast.NamedExpr(target=target, value=value):
                self._assign([target], value, variables)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._function(node, variables)
            case ast.ClassDef():
                self._apart([*node.decorator_list, *node.bases, *node.body], dict(variables))
                self._bind(variables, node.name, None)
            case ast.If(test=test) | ast.IfExp(test=test):
                self._visit(test, variables)
                self._branches([b if isinstance(b, list) else [b] for b in (node.body, node.orelse)], variables)
            case ast.Try() | ast.TryStar():
                self._block(node.body, variables)
                self._branches([node.orelse, *([handler] for handler in node.handlers)], variables)
                self._block(node.finalbody, variables)
            case ast.For() | ast.AsyncFor() | ast.While() | ast.Match() | ast.ExceptHandler(name=str()):
                variables.update(dict.fromkeys(name for name in _stored(node) if name in variables))
                self._branches([[], list(ast.iter_child_nodes(node))], variables)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._apart(ast.iter_child_nodes(node), variables | dict.fromkeys(_stored(node)))
            case _:
                self._block(ast.iter_child_nodes(node), variables)
        return None

    def _apart(self, nodes: Iterable[ast.AST], variables: Variables) -> None:
        """In a scope whose variables no function sees."""
        ever, self._ever = self._ever, {}
        self._block(nodes, variables)
        self._ever = ever

    def _attribute(self, node: ast.Attribute, variables: Variables) -> Dotted | None:
        owner = self._visit(node.value, variables)
        if not owner or not (isinstance(node.ctx, ast.Load) or any(step.startswith("(") for step in owner)):
            return None  # anything may be set on a module or a class
        line, end = node.end_lineno or node.lineno, node.end_col_offset or 0
        return self._refer(owner, node.attr, Use((), line, end - len(node.attr.encode())))

    def _subscript(self, node: ast.Subscript, variables: Variables) -> Dotted | None:
        owner, key = self._visit(node.value, variables), node.slice
        self._visit(key, variables)
        if owner and isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.isidentifier():
            return self._refer(owner, key.value, Use((), key.lineno, key.col_offset, "key"))
        if owner and isinstance(key, ast.Constant) and type(key.value) is int:
            return self._refer(owner, f"[{key.value}]", Use((), key.lineno, key.col_offset, "key"))
        return None

    def _call(self, node: ast.Call, variables: Variables) -> Dotted | None:
        function = self._visit(node.func, variables)
        positional = [self._given(argument, variables) for argument in node.args]
        keywords = {keyword.arg: self._given(keyword.value, variables) for keyword in node.keywords}
        if not function:
            return None
        stars = [index for index, argument in enumerate(node.args) if isinstance(argument, ast.Starred)]
        call = Call(
            tuple(positional[: min(stars, default=None)]),
            {name: given for name, given in keywords.items() if name},
            is_open=bool(stars) or None in keywords,
        )
        step = ANY_CALL if call.is_open else f"({len(positional) + len(keywords)})"
        return self._refer(function, step, Use((), node.lineno, node.col_offset, call, node.end_lineno or 0))

    def _given(self, node: ast.expr, variables: Variables) -> Given:
        match node:
            case ast.Constant(value=value) | ast.UnaryOp(operand=ast.Constant(value=value)) if value is not None:
                return Constant(type(value).__name__)
        return self._visit(node, variables)

    def _function(self, node: _Function, variables: Variables) -> None:
        arguments = node.args
        self._block(filter(None, (*arguments.defaults, *arguments.kw_defaults)), variables)
        single = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
        parameters = {each.arg: self._annotation(each.annotation, variables) for each in single}
        for each in filter(None, (arguments.vararg, arguments.kwarg)):
            self._annotation(each.annotation, variables)
            parameters[each.arg] = None
        self._functions.append((node, parameters))
        if not isinstance(node, ast.Lambda):
            self._block(node.decorator_list, variables)
            self._annotation(node.returns, variables)
            self._bind(variables, node.name, None)

    def _annotation(self, node: ast.expr | None, variables: Variables) -> Dotted | None:
        """An instance of it."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):  # it is parsed where it stands, so that its places are the file's
                placed = "\n" * (node.lineno - 1) + "(" + " " * node.col_offset + node.value + ")"
                statement = parse(placed).body[0]
                node = statement.value if isinstance(statement, ast.Expr) else None
        cls = self._visit(node, variables) if node else None
        return (*cls, ANY_CALL) if cls and self._modules.place(cls) else None

    def _assign(self, targets: Sequence[ast.expr], value: ast.expr, variables: Variables) -> None:
        first = targets[0]
        if isinstance(first, ast.Tuple) and isinstance(value, ast.Tuple) and len(first.elts) == len(value.elts):
            pairs = [
                (target, self._visit(part, variables)) for target, part in zip(first.elts, value.elts, strict=True)
            ]
            pairs += [(target, None) for target in targets[1:]]
        else:
            path = self._visit(value, variables)
            pairs = [(target, path) for target in targets]
        is_none = isinstance(value, ast.Constant) and value.value is None  # it stands in for a failed import
        for target, path in pairs:
            if not (is_none and isinstance(target, ast.Name)):
                self._store(target, path, variables, value.end_lineno or 0)

    def _store(self, target: ast.expr, path: Dotted | None, variables: Variables, last_line: int) -> None:
        if isinstance(target, ast.Name):
            self._bind(variables, target.id, path)
        elif path and self._modules.place(path) and isinstance(target, ast.Tuple | ast.List):
            count = len(target.elts)
            star = next((index for index, each in enumerate(target.elts) if isinstance(each, ast.Starred)), count)
            unpacking = Unpacking(count - (star < count), has_star=star < count)
            self.uses.append(Use(path, target.lineno, target.col_offset, unpacking, last_line))
            for index, each in enumerate(target.elts):
                self._store(each, (*path, f"[{index if index < star else index - count}]"), variables, last_line)
        else:
            self._visit(target, variables)

    def _import(self, node: Import, variables: Variables) -> None:
        for name, path in self._bound_by(node):
            self._bind(variables, name, path)
        is_plain = isinstance(node, ast.Import)
        module = None if isinstance(node, ast.Import) else self._modules.module_of(self._file, node, node.module or "")
        if module and self._modules.is_of_bindings(module):
            self.uses.append(Use(module, node.lineno, node.col_offset, "import", node.end_lineno or 0))
        elif not is_plain:
            return  # what another file passes on is judged there
        for alias, path in self._modules.imported(self._file, node):
            if path and alias.name != "*" and self._modules.is_of_bindings(path):
                self.uses.append(
                    Use(path, alias.lineno, alias.col_offset, "import" if is_plain else "from import", node.lineno)
                )

    def _bound_by(self, node: Import) -> Iterator[tuple[str, Dotted | None]]:
        for alias, path in self._modules.imported(self._file, node):
            if alias.name != "*":
                is_outermost = isinstance(node, ast.Import) and not alias.asname
                name = alias.asname or alias.name.partition(".")[0]
                yield name, self._modules.module_of(self._file, node, name) if is_outermost else path
            elif path and (file := self._modules.file_of(self._file, path)):
                yield from self._modules.exports.get(file, {}).items()
            elif path:
                paths = {name: (*path, name) for name in self._star(path)}
                self._starred.update(paths.values())
                yield from paths.items()

    def _refer(self, owner: Dotted | None, step: str, at: Use) -> Dotted | None:
        path = self._modules.step(self._file, owner, step) if owner else None
        if path and path[:-1] == owner and self._modules.is_of_bindings(path):
            self.uses.append(Use(path, at.line, at.column, at.how, at.last_line))
        return path

    def _bind(self, variables: Variables, name: str, path: Dotted | None) -> None:
        variables[name] = path
        self._join(self._ever, name, path)

    def _join(self, variables: Variables, name: str, path: Dotted | None) -> None:
        """The variable may also be `path`. Trying one package's module and then another's is still that module."""
        if name in variables and (known := variables[name]) != path:
            first, second = (self._modules.place(each) if each else None for each in (known, path))
            is_alike = first and second and (first.module, first.steps) == (second.module, second.steps)
            path = known if is_alike and first and second and first.major == second.major else None
        variables[name] = path


def statements_in(node: ast.AST) -> Iterator[ast.AST]:
    """Much quicker than ast.walk, which visits every expression."""
    for part in ("body", "orelse", "handlers", "finalbody", "cases"):
        children = getattr(node, part, None)
        for child in children if isinstance(children, list) else ():
            yield child
            yield from statements_in(child)


def _stored(node: ast.AST) -> Iterator[str]:
    """The variables that the node binds, but not within a function inside it."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
        yield node.name
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _Function):
            yield from _stored(child)

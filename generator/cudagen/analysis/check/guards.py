"""Whether the code around a use allows for its failure.

A guard is a test of the CUDA version, a test of one of the bindings' names, or a handler that would catch the error.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from cudagen.analysis.check.python import statements_in
from cudagen.analysis.check.uses import Problem, Use

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OF_CUDA = {
    "cuda",
    "cudart",
    "cu",
    "ctk",
    "toolkit",
    "driver",
    "runtime",
    "binding",
    "bindings",
    "nvrtc",
    "nvvm",
    "nvml",
}
_OF_A_VERSION = {"version", "versions", "ver", "major", "minor"}
_OF_ANOTHER = {"sys", "python", "py", "capability", "compute", "arch", "sm", "cc", "row", "col", "column"}
_NAMES_A_RELEASE = re.compile(r"(?i)(cuda|ctk|cu)_?(ge_|lt_)?1\d")
_RELEASE = re.compile(r"1[1-9](\.\d+)*|1[1-9]\d{3}")
_DEMANDS = re.compile(r"(?i)check|require|assert|ensure|skip|verify")
_LEAVES = re.compile(r"(?i)skip|exit|fail|abort")
_ASKS_FOR_A_NAME = ("hasattr", "getattr", "is_available")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def names_cuda_version(text: str) -> bool:
    """As `torch.version.cuda`, `cuDriverGetVersion` and `IS_CUDA_13` do."""
    words = _words(text)
    is_of_cuda = words & _OF_CUDA and not words & _OF_ANOTHER
    return bool(_NAMES_A_RELEASE.search(text) or (is_of_cuda and words & _OF_A_VERSION))


class Guards:
    """Of one file. `is_imported_test` tells of a variable whether another file has it as such a test."""

    def __init__(self, tree: ast.Module, bindings: Collection[str], is_imported_test: Callable[[str], bool]) -> None:
        self._tree, self._bindings, self._is_imported_test = tree, bindings, is_imported_test
        # The variables and functions that hold or give the version, or the result of a test.
        self.tests: set[str] = set()
        statements, count = list(statements_in(tree)), -1
        while count != len(self.tests):  # one may be made from another
            count = len(self.tests)
            for statement in statements:
                self.tests.update(list(self._tests_defined_by(statement)))

    def cover(self, use: Use, problem: Problem) -> bool:
        return self._cover((use.line, use.column), problem.error, depth=0)

    def _cover(self, position: tuple[int, int], error: type[Exception], depth: int) -> bool:
        chain = list(_enclosing(self._tree, position))
        functions = [index for index, node in enumerate(chain) if isinstance(node, _Function | ast.Lambda)]
        for index, (parent, child) in enumerate(pairwise(chain)):
            # A handler around a function's definition catches nothing of its calls.
            is_running = index >= max(functions, default=0)
            if self._is_tested(parent, child) or (is_running and _is_caught(parent, child, error)):
                return True
        # A private function is guarded if each of its callers is.
        name = getattr(chain[functions[-1]], "name", "") if functions else ""
        if not name.startswith("_") or name.endswith("__") or depth > 3:
            return False
        callers = self._mentions.get(name, [])
        return bool(callers) and all(self._cover(each, error, depth + 1) for each in callers)

    @cached_property
    def _mentions(self) -> dict[str, list[tuple[int, int]]]:
        found: dict[str, list[tuple[int, int]]] = {}
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name | ast.Attribute):
                found.setdefault(_last_name(node), []).append((node.lineno, node.col_offset))
        return found

    def _is_tested(self, parent: ast.AST, child: ast.AST) -> bool:
        match parent:
            case ast.If() | ast.IfExp() | ast.While() if child is not parent.test and self._is_test(parent.test):
                return True
            case ast.Match() if child is not parent.subject and self._is_test(parent.subject):
                return True
            case ast.BoolOp(values=values) if any(map(self._is_test, _before(child, values))):
                return True
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if any(
                map(self._is_test, parent.decorator_list)
            ):
                return True
            case ast.Try() if child not in parent.body and child not in parent.finalbody and self._is_probe(parent):
                return True
        blocks = (getattr(parent, part, None) for part in ("body", "orelse", "finalbody"))
        earlier = (_before(child, block) for block in blocks if isinstance(block, list) and child in block)
        return any(map(self._bars_the_rest, next(earlier, ())))

    def _bars_the_rest(self, statement: ast.AST) -> bool:
        match statement:
            case ast.If(body=[*_, last]) if _leaves(last) and self._is_test(statement.test):
                return True
            case ast.If(orelse=[*_, last]) if _leaves(last) and self._is_test(statement.test):
                return True
            case ast.Assert(test=test):
                return self._is_test(test)
            case ast.Expr(value=ast.Call(func=function) as call) if _DEMANDS.search(_last_name(function)):
                return self._is_test(call)
        return False

    def _is_probe(self, statement: ast.Try) -> bool:
        """Whether it tries the bindings, so that its handlers and its `else` each know what there is."""
        nodes = (node for each in statement.body for node in ast.walk(each))
        names = (node.asname or node.name if isinstance(node, ast.alias) else getattr(node, "id", "") for node in nodes)
        caught = {name for handler in statement.handlers for name in _names_in(handler.type)}
        is_for_a_name = caught & {"ImportError", "ModuleNotFoundError", "AttributeError"}
        is_for_an_import = isinstance(statement.body[0], ast.Import | ast.ImportFrom)
        return bool(is_for_a_name or is_for_an_import) and any(
            name.partition(".")[0] in self._bindings for name in names
        )

    def _is_test(self, expression: ast.AST) -> bool:
        for node in ast.walk(expression):
            match node:
                case ast.Name() | ast.Attribute() if (
                    names_cuda_version(_dotted(node)) or _last_name(node) in self.tests
                ):
                    return True
                case ast.Name(id=name) if self._is_imported_test(name):
                    return True
                case ast.Call(func=function, args=[first, *_]) if _last_name(function) in _ASKS_FOR_A_NAME:
                    is_plain_access = _last_name(function) == "getattr" and len(node.args) < 3
                    if not is_plain_access and (self._is_of_bindings(first) or self._is_of_bindings(function)):
                        return True
                case ast.Call(func=function, args=[ast.Constant(value=str(name))]) if name.startswith("cuda."):
                    if _last_name(function) == "find_spec":
                        return True
                case ast.Compare(left=ast.Constant(value=str()), ops=[ast.In() | ast.NotIn()], comparators=[among]):
                    if self._is_of_bindings(among):
                        return True
                case ast.Compare() if _compares_with_a_release(node):
                    return True
        return False

    def _is_of_bindings(self, expression: ast.AST) -> bool:
        return any(name in self._bindings for name in _names_in(expression))

    def _tests_defined_by(self, statement: ast.AST) -> Iterator[str]:
        match statement:
            case ast.ImportFrom(module=str(module), names=aliases):
                yield from (each.asname or each.name for each in aliases if names_cuda_version(f"{module}.{each.name}"))
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) if self._gives_test(value):
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                for target in targets:
                    # The first of a call's results is its status.
                    is_of_call = isinstance(target, ast.Tuple) and isinstance(value, ast.Call) and len(target.elts) > 1
                    parts = target.elts if isinstance(target, ast.Tuple) else [target]
                    has_status = is_of_call and not _words(_last_name(parts[0])) & _OF_A_VERSION
                    yield from filter(None, map(_last_name, parts[1:] if has_status else parts))
            case ast.If() | ast.Try() if self._sets_flags(statement):
                assignments = (each for each in statements_in(statement) if isinstance(each, ast.Assign))
                yield from (_last_name(each.targets[0]) for each in assignments if _is_boolean(each.value))
            case ast.FunctionDef(name=name) if name not in self.tests and self._is_testing_function(statement):
                yield name

    def _gives_test(self, value: ast.expr) -> bool:
        """Not a value that a test only chooses."""
        return not isinstance(value, ast.IfExp | ast.Dict | ast.JoinedStr) and self._is_test(value)

    def _sets_flags(self, statement: ast.If | ast.Try) -> bool:
        if isinstance(statement, ast.If):
            return self._is_test(statement.test)
        return self._is_probe(statement) and any("AttributeError" in _names_in(h.type) for h in statement.handlers)

    def _is_testing_function(self, function: ast.FunctionDef) -> bool:
        body = list(statements_in(function))
        results = [each.value for each in body if isinstance(each, ast.Return) and each.value]
        if any(map(self._gives_test, results)):
            return True
        branches = (each for each in body if isinstance(each, ast.If | ast.Try))
        gives_a_verdict = any(map(_is_boolean, results)) or _DEMANDS.search(function.name)
        return bool(gives_a_verdict) and any(map(self._sets_flags, branches))


def _is_caught(parent: ast.AST, child: ast.AST, error: type[Exception]) -> bool:
    catching = {cls.__name__ for cls in error.__mro__}
    if isinstance(parent, ast.Try | ast.TryStar) and child in parent.body:
        handler = next((h for h in parent.handlers if h.type is None or catching & _names_in(h.type)), None)
        return handler is not None and not (isinstance(last := handler.body[-1], ast.Raise) and last.exc is None)
    if isinstance(parent, ast.With) and child in parent.body:  # suppress(...), pytest.raises(...)
        return any(catching & _names_in(item) for item in parent.items)
    return False


def _enclosing(node: ast.AST, position: tuple[int, int]) -> Iterator[ast.AST]:
    """From the module down."""
    yield node
    for child in ast.iter_child_nodes(node):
        parts = [child] if hasattr(child, "lineno") else ast.walk(child)
        if any(_holds(part, position) for part in (*parts, *getattr(child, "decorator_list", ()))):
            yield from _enclosing(child, position)
            return


def _holds(node: ast.AST, position: tuple[int, int]) -> bool:
    line, column, last_line, end = (getattr(node, name, 0) for name in ast.stmt._attributes)
    return (line, column) <= position < (last_line, end)


def _before(child: ast.AST, siblings: Sequence[ast.AST]) -> Sequence[ast.AST]:
    return siblings[: siblings.index(child)] if child in siblings else ()


def _compares_with_a_release(node: ast.Compare) -> bool:
    """As `version >= (12, 3)` does, whatever its version is of, unless that is evidently something else."""
    words = {word for part in ast.walk(node) for word in _words(_last_name(part))}
    sides = (
        side.elts[0] if isinstance(side, ast.Tuple) and side.elts else side for side in (node.left, *node.comparators)
    )
    constants = (part.value for side in sides for part in ast.walk(side) if isinstance(part, ast.Constant))
    has_release = any(_RELEASE.fullmatch(str(value)) for value in constants)
    return has_release and bool(words & _OF_A_VERSION) and not words & _OF_ANOTHER


def _leaves(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return bool(_LEAVES.search(_last_name(statement.value.func)))
    return isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break)


def _is_boolean(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool)


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)}


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _dotted(node: ast.AST) -> str:
    return f"{_dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else _last_name(node)


def _names_in(node: ast.AST | None) -> set[str]:
    return set(map(_last_name, ast.walk(node))) if node else set()

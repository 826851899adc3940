"""Each place that spells a changed name. It takes no inference, so no idiom of the checked code can hide one."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cudagen.analysis.check.changes import Change
from cudagen.analysis.check.skimming import words_in
from cudagen.analysis.check.tree import Tree
from cudagen.analysis.check.versions import last_name


@dataclass(frozen=True)
class Mention:
    file: Path
    change: Change
    node: ast.expr | ast.alias | ast.pattern  # that spells it
    around: tuple[ast.AST, ...]  # from its parent outwards

    @property
    def expressions(self) -> list[ast.expr | ast.alias | ast.pattern]:
        """The node, and those of its statement that it is a part of."""
        return [self.node, *(each for each in self.around if isinstance(each, ast.expr))]

    @property
    def statement(self) -> ast.stmt:
        return next(each for each in self.around if isinstance(each, ast.stmt))


def mentions_in(tree: Tree, changes: Iterable[Change]) -> list[Mention]:
    by_name, mentions = defaultdict(list), list[Mention]()
    for change in changes:
        by_name[change.name].append(change)
    for file, source in tree.sources.items() if by_name else ():
        words = words_in(source.text.replace(".", " "))
        spelt = (each for name in words & by_name.keys() for each in reversed(by_name[name]))
        if meant := {each.name: each for each in spelt if each.may_be_meant(words)}:
            mentions += _mentions_of(meant, tree, file)
    # A string beside a use of its name is only a label, as in `check(cuInit(0), "cuInit")`.
    in_code = [each for each in mentions if not isinstance(each.node, ast.Constant)]
    labelled = {(each.statement, each.change.name) for each in in_code}
    return in_code + [each for each in mentions if (each.statement, each.change.name) not in labelled]


def _mentions_of(changes: Mapping[str, Change], tree: Tree, file: Path) -> Iterator[Mention]:
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(each, ()) for cell in tree.cells(file) for each in cell]
    while waiting:
        node, around = waiting.pop()
        match node:
            case ast.Attribute(attr=name) if name in changes:
                yield Mention(file, changes[name], node, around)
            case ast.Name(name, ast.Load()) | ast.alias(name) if name in changes and changes[name].rule != "field":
                yield Mention(file, changes[name], node, around)
            case ast.keyword(str(name)) if name in changes and isinstance(call := around[0], ast.Call):
                if last_name(call.func) == changes[name].owner:  # a field, given to its class
                    yield Mention(file, changes[name], call.func, around)
            case ast.MatchClass(kwd_attrs=names):
                yield from (Mention(file, changes[name], node, around) for name in names if name in changes)
            case ast.Constant(str(name)) if name in changes and not _only_asks(around[0], changes[name]):
                yield Mention(file, changes[name], node, around)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            is_worth_parsing = any(name in tree.body_text(file, node) for name in changes)
            children = [each for each in children if not isinstance(each, ast.stmt)]
            children += tree.body(file, node) if is_worth_parsing else []
        waiting += ((each, (node, *around)) for each in children)


def _only_asks(parent: ast.AST, change: Change) -> bool:
    """Whether what is done with a name in a string is right in any toolkit."""
    has_default = isinstance(parent, ast.Call) and _function_of(parent) == "getattr" and len(parent.args) == 3
    is_question = isinstance(parent, ast.Compare | ast.Expr) or _function_of(parent) in ("hasattr", "is_available")
    return is_question or (has_default and len(set(change.forms.values()) - {""}) == 1)


def _function_of(node: ast.AST) -> str:
    return last_name(node.func) if isinstance(node, ast.Call) else ""

"""The checked files as they would run with one toolkit. A file or a function is read once something leads to it."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Protocol

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.calls import Arguments, Caller, CallResult, bind
from cudagen.analysis.check.flow import Flow
from cudagen.analysis.check.guards import Context, Handler, Sighting, Site
from cudagen.analysis.check.skimming import set_in, shared_in, words_in
from cudagen.analysis.check.tree import Tree
from cudagen.analysis.check.uses import Dotted, Use
from cudagen.analysis.check.values import (
    Class,
    Function,
    Imported,
    Items,
    Known,
    Named,
    Object,
    Scope,
    Value,
    is_of_toolkit,
    join_all,
)

_LONGEST_TEST = 25  # lines of a function that may test the version and never say so


class Runner(Protocol):
    """What reads the statements. It asks the reading about names, so the reading is handed its class."""

    def __init__(self, reading: "CloseReading", scope: Scope, flow: Flow, caller: Caller | None) -> None: ...

    def run_module(self) -> None: ...

    def run(self, function: Function) -> CallResult: ...


class CloseReading:
    def __init__(self, tree: Tree, bindings: Bindings, runner: type[Runner]) -> None:
        self.tree, self.bindings, self.modules = tree, bindings, tree.modules
        self._runner = runner
        self.uses: dict[Use, set[Site]] = defaultdict(set)  # each with the places where a reading must begin to meet it
        self.sightings: list[Sighting] = []
        self.resolved: set[tuple[Path, int, int]] = set()
        self.watched: set[ast.AST] = set()
        self.seen: dict[ast.AST | None, tuple[Value, Context]] = {}  # of those that were reached
        self.callers: dict[tuple[Path, str], list[Context]] = defaultdict(list)  # what names each private function
        self._scopes: dict[Path, Scope] = {}
        self._read: dict[Function, CallResult] = {}
        self._being_read: set[Function] = set()
        self._followed: dict[object, CallResult] = {}
        self._setting: dict[Class, dict[str, list[Function]]] = {}  # the methods that set each attribute
        self._words_in = cache(lambda function: words_in(self._text(function)))
        self._resolving: set[Imported] = set()

    def read_at(self, sites: Iterable[Site]) -> None:
        """Read the functions around them, and the callers of those that are private, which may guard them."""
        for file, within in groupby(sorted(sites), lambda site: site.file):
            lines = [site.line for site in within]
            with self.tree.reading(file):
                for function in self.module(file).functions:
                    last_line = self.tree.last_line(file, function.node)
                    if bisect_left(lines, function.node.lineno) < bisect_left(lines, last_line + 1):
                        self.read_function(function)
        done: set[tuple[Path, str]] = set()
        watched = {context.function for _, context in self.seen.values()}
        while private := set(filter(None, (*watched, *(each.context.function for each in self.sightings)))) - done:
            done |= private
            for file, name in sorted(private):
                with self.tree.reading(file):
                    for function in self.functions_with(file, name, f".{name}"):
                        self.read_function(function)

    def is_set_by_the_code(self, sighting: Sighting) -> bool:
        """Whether the missing attribute is one that the code sets itself, or that a subclass has."""
        path = sighting.use.path
        if sighting.problem.rule != "field":
            return path in self.tree.assigned and bool(sighting.problem.c_name)
        heirs = (cls for cls in self.tree.subclasses if Named(path[:-2]) in cls.bases)
        is_inherited = any(self.defines(cls, path[-1]) for cls in heirs)
        return is_inherited or (*path[:-2], path[-1]) in self.tree.assigned

    def loses_feature(self, sighting: Sighting, handler: Handler) -> bool:
        """Whether it is an optional import of something that was removed, and the code has no other way to get it."""
        use = sighting.use
        if use.how not in ("import", "from import") or handler.has_substitute or not self.bindings.was_removed(use):
            return False
        place = self.modules.place(use.path)
        is_renamed = place and place.former_name and sighting.problem.rule == "module"
        return not (place and is_renamed and self.tree.imports(sighting.file, (*place.package, place.module)))

    def decides(self, test: Site) -> bool:
        """Whether a test of the toolkit picks its branch."""
        return True

    def has_word(self, file: Path, name: str) -> bool:
        return not self.tree.words[file].isdisjoint((name, ""))

    def variable(self, scope: Scope, flow: Flow, name: str) -> Value:
        is_shared = name in shared_in(self.tree.text(scope.file))
        if name in flow.variables and not (is_shared and name in scope.ever):
            return flow.variables[name]
        if is_shared and self.wants(scope.file, name):
            for function in self.functions_with(scope.file, name):
                if name in shared_in(self._text(function)):
                    self.read_function(function)
        home = scope if is_shared or name in scope.where_dead else scope.outer
        while home:
            if name in home.ever or name in home.where_dead:
                return home.ever.get(name, home.where_dead.get(name))
            home = home.outer
        if (pxd := self.tree.pxd_of(scope.file)) and name in self.module(pxd).ever:
            return self.module(pxd).ever[name]
        return Named(("builtins", name))

    def resolve(self, imported: Value) -> Value:
        if not isinstance(imported, Imported):
            return imported
        if imported in self._resolving:  # as `from . import x` in an `__init__.py` is
            return Named(self.modules.step(imported.module, imported.name))
        self._resolving.add(imported)
        try:
            return self.member(imported.importer, imported.module, imported.name)
        finally:
            self._resolving.remove(imported)

    def wants(self, file: Path, word: str) -> bool:
        """Whether other files and functions are read for its value. Here any may hold a version."""
        return True

    def member(self, importer: Path, module: Dotted, name: str) -> Value:
        path, file = self.modules.step(module, name), self.modules.file_of(importer, module)
        text = self.tree.sources[file].text if file in self.tree.sources else ""
        if file and not self.modules.is_of_bindings(path) and (name in text or "import *" in text):
            value = self.variable(Scope(file, self.module(file)), Flow({}), name)
            if value != Named(("builtins", name)):
                return self.resolve(value)
        return Named(path)

    def star(self, importer: Path, module: Dotted) -> dict[str, Value]:
        if file := self.modules.file_of(importer, module):
            return {name: each for name, each in self.module(file).ever.items() if not name.startswith("_")}
        return {name: Named((*module, name), is_starred=True) for name in self.bindings.star(module)}

    def attribute(self, owner: Object | Class, name: str) -> Value:
        lineage = (owner.cls if isinstance(owner, Object) else owner).lineage()
        if method := self.method(lineage[0], name):
            return method
        for function in (each for cls in lineage for each in self._setters(cls, name)):
            if self.wants(function.scope.file, f".{name}"):
                self.read_function(function)
        inherited = [cls.members[name] for cls in lineage if name in cls.members][:1]
        values = inherited + [cls.fields[name] for cls in lineage if name in cls.fields]
        value = join_all(values) if values else None
        is_settable = isinstance(value, Known | Items) and not is_of_toolkit(value)  # by whoever has the object
        return None if is_settable else self.resolve(value)

    def method(self, cls: Class, name: str) -> Function | None:
        found = next((each.members[name] for each in cls.lineage() if name in each.members), None)
        return found if isinstance(found, Function) else None

    def defines(self, cls: Class, name: str) -> bool:
        return any(name in each.members or self._setters(each, name) for each in cls.lineage())

    def outcome_of(self, function: Function, arguments: Arguments, flow: Flow, caller: Caller) -> CallResult:
        """Only a call that may have to do with the bindings or their version is followed."""
        given = [each for each in (*arguments[0], *arguments[1].values()) if not isinstance(each, Object | Class)]
        is_given_bindings = any(self.bindings.matters(each) or is_of_toolkit(each) for each in given)
        text, is_constant = self._text(function), all(isinstance(each, Known | Items) for each in given)
        may_test = is_constant and (text.count("\n") < _LONGEST_TEST or "version" in text)
        if is_given_bindings or may_test or function.scope.outer or self._has_a_word(function):
            return self._follow(function, arguments, flow, caller)
        return CallResult()

    def _follow(self, function: Function, arguments: Arguments, flow: Flow, caller: Caller) -> CallResult:
        values = bind(function, arguments)
        call = caller.call if any(map(self.bindings.matters, values.values())) else None  # it may be blamed
        context = Context(flow.guard, caller.handlers, caller.private)
        key = (function, *values.values(), context, flow.is_dead, caller.depth, call)
        if key not in self._followed:
            start = Flow(values, flow.guard or function.guard, flow.is_dead or function.is_dead)
            scope = Scope(function.scope.file, function.scope, dict(values))
            self._followed[key] = self._runner(self, scope, start, caller).run(function)
        return self._followed[key]

    def read_function(self, function: Function) -> CallResult:
        """For any arguments."""
        if function not in self._read and function not in self._being_read:
            self._being_read.add(function)
            values = bind(function, ((), {}, True))
            scope = Scope(function.scope.file, function.scope, dict(values))
            start = Flow(values, function.guard, function.is_dead)
            self._read[function] = self._runner(self, scope, start, None).run(function)
            self._being_read.remove(function)
            for inner in scope.functions:
                self.read_function(inner)
        return self._read.get(function, CallResult())

    def module(self, file: Path) -> Scope:
        if file not in self._scopes:
            scope = self._scopes[file] = Scope(file)
            self._runner(self, scope, Flow({}), None).run_module()
        return self._scopes[file]

    def functions_with(self, file: Path, *words: str) -> list[Function]:
        """Those whose text has one of them. Each text is searched once, however often this is asked."""
        scope = self.module(file)
        for function in scope.functions[len(scope.by_word[""]) :]:
            for each in self._words_in(function):
                scope.by_word[each].append(function)
        return list(dict.fromkeys(each for word in words for each in scope.by_word[word]))

    def _has_a_word(self, function: Function) -> bool:
        words = self.tree.words[function.scope.file]
        return bool(words) and not words.isdisjoint(self._words_in(function))

    def _setters(self, cls: Class, name: str) -> list[Function]:
        if cls not in self._setting:
            self._setting[cls] = defaultdict(list)
            for method in cls.methods:
                for each in set_in(self._text(method)):
                    self._setting[cls][each].append(method)
        return self._setting[cls][name]

    def _text(self, function: Function) -> str:
        return self.tree.body_text(function.scope.file, function.node)

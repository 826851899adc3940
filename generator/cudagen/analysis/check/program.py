"""The checked files as they would run. A file or a function is read once something leads to it.

They are read twice. A survey follows only what comes from the bindings, and finds the places that may have a problem.
Those are then read closely for each toolkit, with what they import and call, which may be a test of the version.

A file's "words" are its variables that lead to the bindings, and such attributes, with a dot before them. The survey
parses only the functions whose text has one of those words, which is what makes a large tree quick.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.calls import Arguments, Caller, CallResult, bind
from cudagen.analysis.check.flow import Flow
from cudagen.analysis.check.guards import Context, Handler, Sighting, Site
from cudagen.analysis.check.skimming import mention_of, set_in, shared_in
from cudagen.analysis.check.statements import Reader
from cudagen.analysis.check.tree import Tree
from cudagen.analysis.check.uses import Dotted, Use
from cudagen.analysis.check.values import (
    Class,
    Each,
    Function,
    Giving,
    Imported,
    Items,
    Known,
    Named,
    Object,
    Scope,
    Value,
    any_item,
    is_dict,
    is_of_toolkit,
    join_all,
    widened,
)

_LONGEST_TEST = 25  # lines of a function that may test the version and never say so


@dataclass
class ReadModule:
    scope: Scope
    words: set[str] = field(default_factory=set)
    searched: set[str] = field(default_factory=set)  # the words whose functions have been read
    is_being_read: bool = True


class Program:
    def __init__(self, tree: Tree, bindings: Bindings, survey: "Program | None" = None) -> None:
        """With no `survey`, it is one."""
        self.is_close, self._survey = survey is not None, survey
        self.uses: dict[Use, set[Site]] = defaultdict(set)  # that a survey finds, each with the places that lead to it
        self.doubtful: set[Site] = set()  # where a survey cannot tell
        self.bindings, self.modules, self._tree = bindings, tree.modules, tree
        self.sightings: list[Sighting] = []
        self.resolved: set[tuple[Path, int, int]] = set()
        self.mentions: dict[tuple[Path, str], list[Context]] = {}  # of private names
        # What the code itself sets on the bindings' modules and classes.
        self.assigned: set[Dotted] = survey.assigned if survey else set()
        self.subclasses: list[Class] = survey.subclasses if survey else []  # of the bindings' classes
        self._modules: dict[Path, ReadModule] = {}
        self.dispatchers: set[Function | None] = set()  # that take a function of the bindings by any name
        self._read: dict[Function, CallResult] = {}
        self._followed: dict[object, CallResult] = {}
        self._setting: dict[Class, dict[str, list[Function]]] = {}  # the methods that set each attribute
        self._resolving: set[Imported] = set()
        self._waiting: list[Path] = []

    def survey(self) -> None:
        self._waiting += [each for file in self._tree.seeds for each in (file, *self._tree.importers.get(file, ()))]
        while self._waiting:
            batch, self._waiting = sorted(set(self._waiting)), []
            for file in batch:
                if (words := set(self._imported_words(file))) and not self._is_noted_unparsed(file, words):
                    with self._tree.reading(file):
                        if file in self._modules and not words <= self._modules[file].words:
                            words |= self._modules.pop(file).words  # it was read before what it imports
                        self._module(file, words)

    def _is_noted_unparsed(self, file: Path, words: set[str]) -> bool:
        """Most files of a library of kernels name only a handle's class, as in `stream: driver.CUstream`."""
        is_plain = file not in self._modules and words == self._tree.seeds.get(file)
        uses = self._tree.plain_uses(file) if is_plain else None
        if not (uses and all(self.bindings.is_handle_or_module(use.path) for use in uses)):
            return False
        for use in uses:
            self.uses[Use(use.path, 0, 0, use.how)].add(Site(file, use.line))
            self.resolved |= {(file, use.line, use.column)} if self.bindings.is_resolved(use) else set()
        return True

    def _words(self, file: Path) -> set[str]:
        return self._modules[file].words if file in self._modules else self._tree.seeds.get(file, set())

    def read_closely(self, sites: Iterable[Site]) -> None:
        for site in sorted(sites):
            with self._tree.reading(site.file):
                for function in self._module(site.file).scope.functions:
                    if function.node.lineno <= site.line <= self._tree.last_line(site.file, function.node):
                        self.read_function(function)
        done: set[tuple[Path, str]] = set()
        while private := {each.context.function for each in self.sightings if each.context.function} - done:
            done |= private
            for file, name in sorted(private):  # its callers may guard it
                with self._tree.reading(file):
                    for function in self._modules[file].scope.functions:
                        if name in self._text(function):
                            self.read_function(function)

    def is_set_by_the_code(self, sighting: Sighting) -> bool:
        """Whether the missing attribute is one that the code sets itself, or that a subclass has."""
        path = sighting.use.path
        if sighting.problem.rule != "field":
            return path in self.assigned and bool(sighting.problem.c_name)
        heirs = (cls for cls in self.subclasses if Named(path[:-2]) in cls.bases)
        is_inherited = any(path[-1] in cls.members or self._setters(cls, path[-1]) for cls in heirs)
        return is_inherited or (*path[:-2], path[-1]) in self.assigned

    def loses_feature(self, sighting: Sighting, handler: Handler) -> bool:
        """Whether it is an optional import of something that was removed, and the code has no other way to get it."""
        use = sighting.use
        if use.how not in ("import", "from import") or handler.has_substitute or not self.bindings.was_removed(use):
            return False
        place = self.modules.place(use.path)
        is_renamed = place and place.former_name and sighting.problem.rule == "module"
        return not (place and is_renamed and self._tree.imports(sighting.file, (*place.package, place.module)))

    def has_word(self, file: Path, name: str) -> bool:
        return not self._words(file).isdisjoint((name, ""))

    def postpones_annotations(self, file: Path) -> bool:
        return file in self._tree.with_postponed_annotations

    def variable(self, scope: Scope, flow: Flow, name: str) -> Value:
        is_shared = name in shared_in(self._tree.text(scope.file))
        if name in flow.variables and not (is_shared and name in scope.ever):
            return flow.variables[name]
        if is_shared and (self.is_close or self.has_word(scope.file, name)):
            for function in list(self._modules[scope.file].scope.functions):
                if name in shared_in(self._text(function)):
                    self.read_function(function)
        home = scope if is_shared or name in scope.where_dead else scope.outer
        while home:
            if name in home.ever or name in home.where_dead:
                return home.ever.get(name, home.where_dead.get(name))
            home = home.outer
        for other in self._tree.partners[scope.file]:
            if name in (declared := self._module(other).scope.ever):
                return declared[name]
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

    def member(self, importer: Path, module: Dotted, name: str, *, is_needed: bool = True) -> Value:
        path, file = self.modules.step(module, name), self.modules.file_of(importer, module)
        if file and not self.modules.is_of_bindings(path) and self._tree.may_define(file, name):
            if not (is_needed or self.has_word(file, name)):
                return Named(path) if self.modules.file_of(importer, path) else Imported(importer, module, name)
            value = self.variable(Scope(file, self._module(file).scope), Flow({}), name)
            if value != Named(("builtins", name)):
                return self.resolve(value)
        return Named(path)

    def star(self, importer: Path, module: Dotted) -> dict[str, Value]:
        if file := self.modules.file_of(importer, module):
            scopes = [self._module(each).scope for each in (*self._tree.partners[file], file)]
            return {name: each for scope in scopes for name, each in scope.ever.items() if not name.startswith("_")}
        return {name: Named((*module, name), is_starred=True) for name in self.bindings.star(module)}

    def attribute(self, owner: Object | Class, name: str, *, is_needed: bool) -> Value:
        if isinstance(owner, Object) and name in (own := dict(owner.fields)):
            return own[name]
        lineage = (owner.cls if isinstance(owner, Object) else owner).lineage()
        inherited = [cls.members[name] for cls in lineage if name in cls.members][:1]
        if inherited and isinstance(inherited[0], Function):
            return inherited[0]
        setters = [each for cls in lineage for each in self._setters(cls, name)]
        if setters and not (is_needed or any(self.has_word(each.scope.file, f".{name}") for each in setters)):
            return None
        for function in setters:
            self.read_function(function)
        inherited = [cls.members[name] for cls in lineage if name in cls.members][:1]
        values = inherited + [cls.fields[name] for cls in lineage if name in cls.fields]
        value = join_all(values) if values else None
        is_settable = isinstance(value, Known | Items) and not (is_of_toolkit(value) or self.bindings.matters(value))
        if is_settable:  # by whoever has the object, so that only its type is relied on
            if isinstance(value, Items):
                return Each(any_item(value), is_dict(value))
            return widened(value)
        return self.resolve(value)

    def method(self, cls: Class, name: str) -> Function | None:
        found = next((each.members[name] for each in cls.lineage() if name in each.members), None)
        return found if isinstance(found, Function) else None

    def stand_in(self, cls: Class, name: str) -> Function | None:
        """The `__getattr__` that answers for an attribute which the class lacks."""
        has_it = any(name in each.members or self._setters(each, name) for each in cls.lineage())
        return None if has_it else self.method(cls, "__getattr__")

    def outcome_of(self, function: Function, arguments: Arguments, flow: Flow, caller: Caller) -> CallResult:
        """Only a call that may have to do with the bindings or their version is followed."""
        given = [*arguments[0], *arguments[1].values()]
        plain = [each for each in given if not isinstance(each, Object | Class)]
        has_fields = any(isinstance(each, Object) and each.fields for each in given)
        if has_fields or any(map(self.bindings.matters, plain)) or self._encloses_bindings(function):
            return self._follow(function, arguments, flow, caller)
        may_use_bindings = self._may_use_bindings(function, self._modules[function.scope.file].words)
        if not self.is_close:
            return CallResult(self.read_function(function).value if may_use_bindings else None)
        is_constant = all(isinstance(each, Known | Items | Giving) for each in plain)
        may_test = is_constant and (
            self._text(function).count("\n") < _LONGEST_TEST or "version" in self._text(function)
        )
        if may_use_bindings or may_test or function.scope.outer or any(map(is_of_toolkit, plain)):
            return self._follow(function, arguments, flow, caller)
        return CallResult()

    def _encloses_bindings(self, function: Function) -> bool:
        """As the wrapper that a decorator makes does."""
        scope = function.scope
        return scope.is_of_call and any(map(self.bindings.matters, scope.ever.values()))

    def _follow(self, function: Function, arguments: Arguments, flow: Flow, caller: Caller) -> CallResult:
        values = bind(function, arguments)
        call = caller.call if any(map(self.bindings.matters, values.values())) else None  # it may be blamed
        context = Context(flow.guard, caller.handlers, caller.private)
        key = (function, *values.values(), context, flow.is_dead, caller.depth, call)
        if key not in self._followed:
            start = Flow(values, flow.guard or function.guard, flow.is_dead or function.is_dead)
            reader = Reader(
                self, Scope(function.scope.file, function.scope, dict(values), is_of_call=True), start, caller
            )
            self._followed[key] = reader.run(function, self._tree.body(function.scope.file, function.node))
        return self._followed[key]

    def read_function(self, function: Function) -> CallResult:
        """For any arguments."""
        if function not in self._read:
            self._read[function] = CallResult()  # for a call of itself
            file, values = function.scope.file, bind(function, ((), {}, True))
            scope = Scope(file, function.scope, dict(values))
            reader = Reader(self, scope, Flow(values, function.guard, function.is_dead))
            is_local = function.scope.outer and function.name and not function.owner
            if is_local or (function.name.startswith("_") and not function.name.endswith("__")):
                reader.private = file, function.name
            self._read[function] = reader.run(function, self._tree.body(file, function.node))
            for inner in scope.functions:
                self.read_function(inner)
        return self._read[function]

    def _module(self, file: Path, words: Iterable[str] = ()) -> ReadModule:
        if file not in self._modules:
            module = self._modules[file] = ReadModule(Scope(file))
            module.words.update(words, self._imported_words(file))
            reader = Reader(self, module.scope, Flow({}))
            for statements in self._tree.cells(file):
                reader.block(statements)
                reader.flow.ending = None
            module.is_being_read = False
            self._read_functions_with_words(file)
        return self._modules[file]

    def _read_functions_with_words(self, file: Path) -> None:
        """Read the functions that have one of its words, which may yield more words."""
        module = self._modules[file]
        if self.is_close or module.is_being_read or not module.words:
            return
        module.is_being_read = True
        while new := (module.words | set(self._new_words(module))) - module.searched:
            module.words |= new
            module.searched |= new
            self._followed.clear()
            busy = [each for each in module.scope.functions if self._may_use_bindings(each, new)]
            for function in busy:
                self._read.pop(function, None)
            for function in busy:
                self.read_function(function)
            self._waiting += self._tree.importers.get(file, ())
        module.is_being_read = False

    def _new_words(self, module: ReadModule) -> Iterator[str]:
        matters = self.bindings.matters
        functions = module.scope.functions
        read = [each for each in functions if each in self._read]
        givers = [
            (each.owner, each.name) for each in read if each in self.dispatchers or matters(self._read[each].value)
        ]
        classes = [*(each.owner for each in functions), *module.scope.ever.values()]
        for cls in {each for each in classes if isinstance(each, Class)}:
            givers += [(cls, name) for name, value in (*cls.fields.items(), *cls.members.items()) if matters(value)]
        for owner, name in givers:
            if name:
                yield f".{name}" if owner else name
                if owner:
                    owner.gives_bindings = True
        for name, value in module.scope.ever.items():
            is_wrapper = isinstance(value, Function) and self._encloses_bindings(value)
            if matters(value) or is_wrapper:
                yield name

    def _imported_words(self, file: Path) -> Iterator[str]:
        """The words that its imports bring."""
        if self._survey:
            yield from self._survey._words(file)
            return
        yield from self._tree.seeds.get(file, ())
        text = self._tree.sources[file].text
        for variable, other, name in self._tree.links[file]:
            words = self._words(other)
            if name == "*":
                yield from words
            elif name in words or (not name and any(f"{variable}.{each}" in text for each in words)):
                yield variable
                yield from (each for each in words if each.startswith("."))

    def _may_use_bindings(self, function: Function, words: Iterable[str]) -> bool:
        if any(map(self.bindings.is_struct, function.parameters.values())):
            return True
        return bool(words) and bool(mention_of(frozenset(words)).search(self._text(function)))

    def _setters(self, cls: Class, name: str) -> list[Function]:
        if cls not in self._setting:
            self._setting[cls] = defaultdict(list)
            for method in cls.methods:
                for each in set_in(self._text(method)):
                    self._setting[cls][each].append(method)
        return self._setting[cls][name]

    def _text(self, function: Function) -> str:
        return self._tree.body_text(function.scope.file, function.node)

"""Which places may have a problem in some toolkit, and so must be read with each.

A file's "words" are its variables that lead to the bindings, and such attributes, with a dot before them. Only the
functions whose text has a word are parsed, which is what makes a large tree quick. They are read with one toolkit.
"""

from collections.abc import Iterator
from pathlib import Path

from cudagen.analysis.check.bindings import Bindings
from cudagen.analysis.check.calls import Arguments, Caller, CallResult
from cudagen.analysis.check.close_reading import CloseReading
from cudagen.analysis.check.flow import Flow
from cudagen.analysis.check.guards import Site
from cudagen.analysis.check.statements import DEEPEST
from cudagen.analysis.check.values import Class, Function, Scope


class Survey(CloseReading):
    def run(self) -> None:
        self._tests: set[Site] = set()  # of the toolkit
        waiting, done = set(self.tree.sources), set[Path]()
        while waiting:
            batch, waiting = sorted(waiting), set()
            for file in batch:
                imported = set(self._imported_words(file))
                if not imported <= self.tree.words[file] or (self.tree.words[file] and file not in done):
                    self.tree.words[file] |= imported
                    with self.tree.reading(file):
                        self._read_functions_with_words(self.module(file))
                    self._being_read.clear()  # an expression that is too deep may have ended them
                    done.add(file)
                    waiting |= self.tree.importers[file]

    def places_for(self, bindings: Bindings) -> set[Site]:
        """After a test of the version, another toolkit may have other values, and so other problems."""
        suspects = (sites for use, sites in self.uses.items() if bindings.problem(use) or not self.tree.skims)
        return self._tests.union(*suspects)

    def decides(self, test: Site) -> bool:
        self._tests.add(test)
        return False  # either branch may run with one of the toolkits

    def wants(self, file: Path, word: str) -> bool:
        return self.has_word(file, word)

    def outcome_of(self, function: Function, arguments: Arguments, flow: Flow, caller: Caller) -> CallResult:
        """It need not find guards, so it follows only a call that is given something of the bindings."""
        if any(map(self.bindings.matters, (*arguments[0], *arguments[1].values()))):
            return self._follow(function, arguments, flow, caller)
        is_wanted = len(self._being_read) < DEEPEST and self._has_a_word(function)  # a long chain is read from its end
        return CallResult(self.read_function(function).value if is_wanted else None)

    def _read_functions_with_words(self, scope: Scope) -> None:
        """A function that gives something of the bindings is a word too, and so its callers are read."""
        words = self.tree.words[scope.file]
        words.update(self._holders(scope))
        annotated = [each for each in scope.functions if any(map(self.bindings.is_struct, each.parameters.values()))]
        busy = [*self.functions_with(scope.file, *sorted(words)), *annotated]
        while busy:
            self._followed.clear()
            for function in busy:  # what is known of it may be from before its words were
                self._read.pop(function, None)
            givers = [each for each in busy if self.bindings.matters(self.read_function(each).value) and each.name]
            new = {f".{each.name}" if each.owner else each.name for each in givers} - words
            new = new or set(self._holders(scope)) - words
            words |= new
            busy = self.functions_with(scope.file, *sorted(new))

    def _holders(self, scope: Scope) -> Iterator[str]:
        """The variables and attributes that hold something of the bindings, and the classes that have such."""
        yield from (name for name, value in scope.ever.items() if self.bindings.matters(value))
        for name, cls in ((name, each) for name, each in scope.ever.items() if isinstance(each, Class)):
            attributes = {f".{key}": each for key, each in (cls.members | cls.fields).items()}
            words = self.tree.words[scope.file]
            if held := [key for key, each in attributes.items() if key in words or self.bindings.matters(each)]:
                yield from (name, *held)

    def _imported_words(self, file: Path) -> Iterator[str]:
        text = self.tree.sources[file].text
        for variable, other, name in self.tree.links[file]:
            words = self.tree.words[other]
            if name == "*":
                yield from words
            elif name in words or (not name and any(f"{variable}.{each}" in text for each in words)):
                yield from (variable, *(each for each in words if each.startswith(".")))

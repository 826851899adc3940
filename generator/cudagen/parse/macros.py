"""What each object-like macro is: another name for a function, type or enumerator, a constant, or none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cudagen.model import Alias, Constant, Omission
from cudagen.parse.comments import Comments
from cudagen.parse.doxygen import plain
from cudagen.parse.drafts import Declared, Drafts
from cudagen.parse.normalise import ARITHMETIC, QUALIFIERS, TAGS
from cudagen.parse.preprocess import Macro
from cudagen.parse.probe import Answer, Probe
from cudagen.parse.tokens import TOKEN, Token, is_name, spelled

_OPERATORS = {"sizeof", "_Alignof", "__alignof__", "__builtin_offsetof", "__builtin_inf", "__builtin_inff"}


@dataclass(frozen=True)
class _Candidate:
    name: Token
    expression: str
    answer: Answer
    is_text: bool


def expandable(macros: Mapping[str, Macro]) -> list[str]:
    """A macro with an open bracket would swallow what follows it."""
    bodies = {name: TOKEN.findall(m.body) for name, m in macros.items() if not m.is_function_like}
    return [name for name, body in bodies.items() if body.count("(") == body.count(")") and "_Pragma" not in body]


class Macros:
    def __init__(
        self, macros: Mapping[str, Macro], expansions: Mapping[str, list[str]], drafts: Drafts, probe: Probe
    ) -> None:
        self.aliases: list[Alias] = []
        self.function_names: dict[str, list[str]] = {}  # the macros that name each declared function
        self.variables: list[Declared] = []  # those that are not just a name for a number or a text
        self._omissions: list[Omission] = []
        self._candidates: list[_Candidate] = []
        self._drafts, self._probe = drafts, probe
        self._enumerators = {member.name.text for t in drafts.tagged.values() for member in t.members}
        for name, macro in macros.items():
            words = expansions.get(name)
            if words is None:
                self._omit(macro.name, "a function-like macro" if macro.is_function_like else "not a constant")
            elif words and words != [name]:
                self._classify(macro, words)
        for variable in drafts.variables.values():
            initialiser = variable.declarator.initialiser
            if initialiser and "const" in variable.declaration.qualifiers and initialiser[0].text != "{":
                expression = spelled(initialiser)
                self._ask(variable.place, expression, TOKEN.findall(expression), variable.name)
            else:
                self.variables.append(variable)

    def constants(self, comments: Comments) -> Iterator[Constant]:
        """Once the probe has run."""
        for candidate in self._candidates:
            name, answer = candidate.name, candidate.answer
            if answer.data is not None:
                value = answer.data[:-1].decode(errors="replace") if candidate.is_text else answer.value
                doc = plain(comments.of(name, name)).text
                yield Constant(name.text, value, candidate.expression, name.location, doc)

    def omissions(self) -> list[Omission]:
        rejected = (candidate.name for candidate in self._candidates if candidate.answer.data is None)
        return self._omissions + [Omission(name.text, "not a constant", name.location) for name in rejected]

    def _classify(self, macro: Macro, words: Sequence[str]) -> None:
        name, text, drafts = macro.name, " ".join(words), self._drafts
        tagged = [f"{kind} {text}" for kind in TAGS if f"{kind} {text}" in drafts.tagged]
        if text in drafts.functions:
            self.function_names.setdefault(text, []).append(name.text)
        elif text in drafts.typedefs or text in drafts.tagged or text in self._enumerators or tagged:
            is_tag_only = tagged and text not in drafts.typedefs and text not in self._enumerators
            self.aliases.append(Alias(name.text, tagged[0] if is_tag_only else text, name.location))
        else:
            self._ask(name, macro.body, words, text)

    def _ask(self, name: Token, source: str, words: Sequence[str], expression: str) -> None:
        bare = [word for word in words if word not in ("(", ")")]
        if bare and all(word.endswith('"') for word in bare):
            text = " ".join(bare)
            self._candidates.append(
                _Candidate(name, source, self._probe.image(f"char[sizeof({text})]", text, None), True)
            )
        elif self._may_be_constant(words):
            self._candidates.append(_Candidate(name, source, self._probe.value(expression), False))
        elif "{" in bare and bare[-1] == "}" and ";" not in bare:
            reason = "an initialiser; a struct can start from it, with `starts_as` in [types]"
            self._omissions.append(Omission(name.text, reason, name.location, "initialiser"))
        else:
            self._omit(name, "not a constant")

    def _may_be_constant(self, words: Sequence[str]) -> bool:
        """The compiler decides; but it would accept the address of a function or a text, which no one knows yet."""
        if {"{", "}", ";"}.intersection(words) or words.count("[") != words.count("]"):
            return False
        if _OPERATORS.intersection(words):
            return True
        types = (ARITHMETIC, QUALIFIERS, TAGS, self._drafts.typedef_names)
        return all(
            word in self._enumerators or before in TAGS or any(word in known for known in types)
            for before, word in zip(["", *words], words, strict=False)
            if is_name(word) or word.endswith('"')
        )

    def _omit(self, name: Token, reason: str) -> None:
        self._omissions.append(Omission(name.text, reason, name.location))

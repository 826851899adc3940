"""The differences from the peer that we mean to have."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from support.toolkits import ROOT


@dataclass(frozen=True)
class Intended:
    """One difference, which excuses only these parts of these subjects, and only while `holds(ours, theirs)`."""

    subjects: str  # globs over "function", "function/member" or a class's name
    parts: str  # globs over what is observed of each, with commas between
    holds: Callable

    def excuses(self, subject, part, ours, theirs):
        matches = any(fnmatchcase(subject, glob) for glob in self.subjects.split())
        return matches and any(fnmatchcase(part, glob) for glob in self.parts.split(", ")) and self.holds(ours, theirs)


def unexcused(differences, intended):
    return [each for each in differences if not any(one.excuses(*each) for one in intended.values())]


def unreal_or_undocumented(differences, intended):
    """`intended` is keyed by a word that docs/migrating.md has in its line about each."""
    guide = (ROOT / "docs/migrating.md").read_text()
    return [
        word
        for word, one in intended.items()
        if f"`{word}`" not in guide or not any(one.excuses(*each) for each in differences)
    ]

"""The names that stand for several of our libraries."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cudagen.files import read_toml


@dataclass(frozen=True)
class Group:
    libraries: list[str]
    if_present: bool = False


GROUPS = {name: Group(**keys) for name, keys in read_toml(Path(__file__).with_suffix(".toml")).items()}
ALL = "all"  # where the commands that search begin


def members_of(reference: str) -> list[str]:
    return GROUPS[reference].libraries if reference in GROUPS else [reference]


def optional_groups(references: Iterable[str]) -> list[str]:
    return [each for each in references if each in GROUPS and GROUPS[each].if_present]

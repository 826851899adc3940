"""Each word that a TOML file may have is in one row of the references, and they have no other."""

import re
from collections import Counter
from dataclasses import fields, is_dataclass
from typing import get_args, get_type_hints

from cudagen.spec import roles, size_keys, tables
from support.manual import tokens
from support.toolkits import ROOT

TABLES = {
    tables.Source: "[library]",
    tables.OnWindows: "[library.windows]",
    tables.Style: "[python]",
    tables.LastError: "[python.last_error]",
    tables.DriverLog: "[python.driver_log]",
    tables.TypeFacts: "[types]",
    tables.MacroEnum: "[enums]",
    tables.Choice: "[choices]",
    tables.Lifetime: "[lifetimes]",
    tables.Allocation: "[allocations]",
    tables.Work: "[work]",
    tables.Question: "[questions]",
    tables.Capsules: "[capsules]",
    tables.Undeclared: "[capsules.undeclared]",
}
VALUES = {
    "role": roles.BY_WORD,
    "rule": get_args(tables.RuleName),
    "question": get_args(tables.QuestionName),
    "lifetime": get_args(get_type_hints(roles.Callback)["lifetime"]),
    "does": get_args(get_type_hints(tables.Work)["does"]),
}


def keys_of(cls):
    return {field.name for field in fields(cls)}


def accepted():
    """Pairs of where a word may stand and the word."""
    found = [(place, word) for place, words in VALUES.items() for word in words]
    found += [(TABLES[cls], key) for cls in vars(tables).values() if is_dataclass(cls) for key in keys_of(cls)]
    found += [("memory", key) for key in keys_of(roles.Buffer)]
    found += [(role, key) for role, cls in size_keys.KEYS_BY_ROLE.items() for key in keys_of(cls)]
    for role, cls in roles.BY_WORD.items():
        found += [
            (role, key) for key in keys_of(cls) - (keys_of(roles.Buffer) if issubclass(cls, roles.Buffer) else set())
        ]
    return Counter(found)


def documented(page):
    """A table says where its words stand in its first heading, or else in a column "of"."""
    lines = (ROOT / page).read_text().splitlines()
    for table in (token for token in tokens(page) if token.type == "table_open"):
        header, _, *rows = (line.strip("| ").split(" | ") for line in lines[slice(*table.map)])
        place = header[0].removeprefix("key of ").strip("`")
        for row in rows if place in {"key", "memory", *VALUES, *TABLES.values()} else ():
            places = re.findall(r"`(\w+)`", row[1]) if header[1] == "of" else [place]
            yield from ((each, word) for each in places for word in re.findall(r"`(\w+)`", row[0]))


def test_each_key_is_documented_once():
    found = Counter([*documented("docs/keys.md"), *documented("docs/maintaining.md")])
    assert dict(accepted() - found) == {}, "these are missing"
    assert dict(found - accepted()) == {}, "these are unknown, or are there twice"

"""A list of changes as text, markdown or JSON. A report has names and numbers, and none of NVIDIA's prose."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

import click

from cudagen.analysis.diff import GROUPS, Change

Item = TypeVar("Item")
Key = TypeVar("Key")
Quote = Callable[[object], str]
_WIDTH = 110
_KINDS = [kind for kinds in GROUPS.values() for kind in kinds]


@dataclass(frozen=True)
class Section:
    title: str
    counted: str  # after their number
    mark: str
    colour: str
    is_folded: bool = False


_SECTIONS = {
    "source": Section("Breaks Python source", "that break source", "!", "red"),
    "binary": Section("Needs only a rebuild", "that need a rebuild", "*", "magenta"),
    "compatible": Section("Compatible", "compatible", "~", "yellow", is_folded=True),
    "added": Section("Added", "added", "+", "green", is_folded=True),
}


@dataclass(frozen=True)
class Line:
    text: str
    below: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    old: str  # "13.0"
    new: str
    changes: Sequence[Change]
    of: str = "CUDA"  # what `old` and `new` are releases of; empty if they are paths

    def as_json(self) -> str:
        rows = [
            {key: value for key, value in asdict(change).items() if value not in (None, "")} for change in self.changes
        ]
        severities = ("breaking", "compatible", "added")
        summary = {severity: sum(change.severity == severity for change in self.changes) for severity in severities}
        return json.dumps({"old": self.old, "new": self.new, "summary": summary, "changes": rows}, indent=1)

    def as_text(self) -> str:
        lines = [click.style(f"{self.of} {self.old} -> {self.new}".lstrip(), bold=True)]
        for section, library, changes in self._parts():
            lines += ["", click.style(f"{section.title} ({library})", bold=True, underline=True)]
            for line in _lines(changes, str):
                first, *rest = textwrap.wrap(line.text, _WIDTH, break_long_words=False, break_on_hyphens=False)
                lines.append(f"  {click.style(section.mark, fg=section.colour)} {first}")
                lines += [f"      {each}" for each in (*rest, *line.below)]
        return "\n".join([*lines, "", self._totals()])

    def as_markdown(self) -> str:
        title = f"{self.of} {self.old} to {self.new}" if self.of else f"{_code(self.old)} to {_code(self.new)}"
        lines = [f"# {title}", "", f"**{self._totals()}**"]
        for section, parts in _grouped(self._parts(), key=lambda part: part[0]).items():
            lines += ["", f"## {section.title}"]
            for _, library, changes in parts:
                name = re.sub(r"\W", "", library)
                heading = f"<details><summary>{name}: {len(changes)}</summary>" if section.is_folded else f"### {name}"
                lines += ["", heading, ""]
                for line in _lines(changes, _code):
                    lines += [f"- {line.text}", *(f"  - {each}" for each in line.below)]
                if section.is_folded:
                    lines.append("</details>")
        return "\n".join(lines)

    def _totals(self) -> str:
        counts = {section: sum(_section_of(each) == section for each in self.changes) for section in _SECTIONS.values()}
        totals = ", ".join(f"{count} {section.counted}" for section, count in counts.items())
        return f"Changes: {totals}." if self.changes else "No changes."

    def _parts(self) -> Iterator[tuple[Section, str, list[Change]]]:
        ordered = sorted(self.changes, key=lambda change: (change.library, _KINDS.index(change.kind)))
        for section in _SECTIONS.values():
            own = (change for change in ordered if _section_of(change) == section)
            yield from ((section, *part) for part in _grouped(own, key=lambda change: change.library).items())


def _section_of(change: Change) -> Section:
    return _SECTIONS[change.breaks or change.severity]


def _lines(changes: Sequence[Change], quote: Quote) -> Iterator[Line]:
    """A line for each enum, each struct and each new signature, and for each kind of change to the rest."""
    # An enum or a struct that has only come or gone stands in the line of its kind, as a new field does.
    has_parts = (c for c in changes if c.change not in ("added", "removed") or c.name != c.owner)
    with_lines = {change.owner for change in has_parts if (change.kind, change.change) != ("field", "added")}

    def group_of(change: Change) -> tuple[str, ...]:
        if change.change == "signature":
            return "signature", change.name
        has_own_line = change.owner and change.owner in with_lines
        return ("owner", str(change.owner)) if has_own_line else ("kind", change.kind, change.change)

    for (how, subject, *_), group in _grouped(changes, key=group_of).items():
        first = group[0]
        if how == "signature":
            was, now = (first.python_old, first.python_new) if first.python_old else (first.old, first.new)
            remark = first.note if "symbol" not in first.note and first.breaks != "source" else ""
            text = f"{quote(first.name)} has a new signature" + (f" ({remark})" if remark else "")
            yield Line(text, (f"was {quote(was)}", f"now {quote(now)}") if was != now else ())
        elif how == "owner":
            by_change = _grouped(group, key=lambda change: (change.name == change.owner, change.change))
            yield Line(f"{quote(subject)}: {'; '.join(_phrase(each, quote) for each in by_change.values())}")
        else:
            noun = subject if len(group) == 1 else "libraries" if subject == "library" else f"{subject}s"
            what = {"symbol": "with a new symbol", "value": "with a new value", "type": "of a new type"}
            names = ", ".join(quote(c.name) if subject == "field" else _item(c, quote) for c in group)
            yield Line(f"{noun} {what.get(first.change, first.change)}: {names}")


def _phrase(alike: Sequence[Change], quote: Quote) -> str:
    """For what became of an enum or a struct, or of some of its parts."""
    first = alike[0]
    if (first.kind, first.change) == ("enum", "renamed"):
        return f"renamed from {quote(first.old)}"
    if first.name == first.owner:
        is_measure = first.change in ("size", "alignment")
        return f"{first.change} {first.old} -> {first.new}" if is_measure else f"the {first.kind} is {first.change}"
    if first.change == "moved" and len(alike) > 3:
        return f"{len(alike)} fields moved, from {quote(_short(first))} on"
    return f"{first.change.replace('type', 'retyped')} {', '.join(_item(change, quote) for change in alike)}"


def _item(change: Change, quote: Quote) -> str:
    name = quote(_short(change))
    old, new = (repr(value) if change.kind == "constant" else value for value in (change.old, change.new))
    match change.change:
        case "added" if change.kind in ("enumerator", "constant"):
            return quote(f"{_short(change)} = {new}")
        case "removed" if change.successor:
            return f"{name} (use {quote(change.successor)})"
        case "renamed":
            return f"{name} to {quote(new)}"
        case "renumbered" | "value" | "type":
            return f"{name} ({quote(old)} -> {quote(new)})"
    return name


def _short(change: Change) -> str:
    return change.name.removeprefix(f"{change.owner}.")


def _grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _code(value: object) -> str:
    """A code span that nothing in the value can end."""
    text = " ".join(str(value).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"

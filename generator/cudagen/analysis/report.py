"""A list of changes as text, markdown or JSON. A report has names and numbers, and none of NVIDIA's prose."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass

import click

from cudagen.analysis.diff import GROUPS, Change

_MARKS = {"breaking": ("!", "red"), "compatible": ("~", "yellow"), "added": ("+", "green")}


@dataclass(frozen=True)
class Report:
    old: str  # "13.0"
    new: str
    changes: Sequence[Change]
    is_of_toolkits: bool = True  # else `old` and `new` are paths

    def as_json(self) -> str:
        rows = [
            {key: value for key, value in asdict(change).items() if value not in (None, "")} for change in self.changes
        ]
        return json.dumps({"old": self.old, "new": self.new, "summary": self._severities(), "changes": rows}, indent=1)

    def as_text(self) -> str:
        lines = [click.style(f"{'CUDA ' if self.is_of_toolkits else ''}{self.old} -> {self.new}", bold=True)]
        for heading, owners in self._sections():
            lines += ["", click.style(heading, bold=True, underline=True)]
            for owner, changes in owners.items():
                if owner:
                    lines.append(f"  {click.style(owner, bold=True)}")
                indent = "    " if owner else "  "
                for change in changes:
                    mark, colour = _MARKS[change.severity]
                    lines.append(
                        f"{indent}{click.style(f'{mark} {_subject(change)}', fg=colour)} {_what(change, str)}".rstrip()
                    )
                    if change.change == "signature":
                        lines += [f"{indent}    was {change.old}", f"{indent}    now {change.new}"]
        legend = ", ".join(
            f"{count} {severity} ({_MARKS[severity][0]})" for severity, count in self._severities().items()
        )
        return "\n".join([*lines, "", *self._tallies(), legend if self.changes else "No changes."])

    def as_markdown(self) -> str:
        totals = ", ".join(f"{count} {severity}" for severity, count in self._severities().items())
        title = f"CUDA {self.old} to {self.new}" if self.is_of_toolkits else f"{_code(self.old)} to {_code(self.new)}"
        lines = [f"# {title}", "", f"**{totals}**" if self.changes else "No changes.", ""]
        lines += [f"- {tally}" for tally in self._tallies()]
        for heading, owners in self._sections():
            lines += ["", f"## {heading}"]
            for owner, changes in owners.items():
                lines += ["", f"### {_code(owner)}", ""] if owner else [""]
                for change in changes:
                    label = "**Breaking:** " if change.severity == "breaking" else ""
                    lines.append(f"- {label}{_code(_subject(change))} {_what(change, _code)}".rstrip())
                    if change.change == "signature":
                        lines += [f"  - was {_code(change.old)}", f"  - now {_code(change.new)}"]
        return "\n".join(lines).rstrip()

    def _severities(self) -> dict[str, int]:
        return {severity: sum(change.severity == severity for change in self.changes) for severity in _MARKS}

    def _tallies(self) -> Iterator[str]:
        for kind in (kind for kinds in GROUPS.values() for kind in kinds):
            counts = Counter(
                c.change if c.change in ("added", "removed") else "changed" for c in self.changes if c.kind == kind
            )
            if counts:
                plural = "libraries" if kind == "library" else f"{kind}s"
                yield f"{plural}: {', '.join(f'{count} {what}' for what, count in sorted(counts.items()))}"

    def _sections(self) -> Iterator[tuple[str, dict[str, list[Change]]]]:
        libraries = list(dict.fromkeys(change.library for change in self.changes))
        for group, kinds in GROUPS.items():
            for library in libraries:
                owners: dict[str, list[Change]] = {}
                for change in self.changes:
                    if change.kind in kinds and change.library == library:
                        owners.setdefault(change.owner or "", []).append(change)
                for changes in owners.values():
                    changes.sort(key=lambda change: change.severity != "breaking")
                if owners:
                    suffix = f" ({re.sub(r'[^a-z0-9]', '', library)})" if len(libraries) > 1 else ""
                    yield group.capitalize() + suffix, owners


def _subject(change: Change) -> str:
    return change.kind if change.name == change.owner else change.name.removeprefix(f"{change.owner}.")


def _what(change: Change, quote: Callable[[object], str]) -> str:
    old, new = (repr(v) if change.kind == "constant" else v for v in (change.old, change.new))
    if change.change in ("added", "removed"):
        value = change.new if change.change == "added" else change.old
        shown = (
            ""
            if value is None or change.kind == "function"
            else f" ({quote(new if change.change == 'added' else old)})"
        )
        what = change.change + shown
    elif change.change == "renamed":
        what = f"renamed to {quote(new)}"
    elif change.old is None or change.change == "signature":
        what = change.change.replace("signature", "has a new signature")
    else:
        what = f"{change.change}: {quote(old)} -> {quote(new)}"
    return what + (f" [{quote(change.note) if 'symbol' in change.note else change.note}]" if change.note else "")


def _code(value: object) -> str:
    """A code span that nothing in the value can end."""
    text = " ".join(str(value).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"

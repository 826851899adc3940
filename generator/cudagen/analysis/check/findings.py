"""What `check` found, as text, as JSON and as GitHub's annotations."""

import json
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, order=True)
class Location:
    file: Path
    cell: int  # of a notebook, from 1; else 0
    line: int

    def __str__(self) -> str:
        return f"{self.file}:cell {self.cell}:{self.line}" if self.cell else f"{self.file}:{self.line}"

    def as_row(self) -> dict[str, object]:
        return {"file": str(self.file), "cell": self.cell or None, "line": self.line}


@dataclass(frozen=True, order=True)
class Finding:
    location: Location
    column: int
    rule: str
    message: str
    releases: tuple[str, ...] = ()
    guard: Location | None = field(default=None, compare=False)  # with one, it is only counted

    def as_text(self) -> str:
        guard = f" The guard is at {self.guard}." if self.guard else ""
        return f"{self.location}:{self.column}: {self.message}{guard}"

    def as_annotation(self, level: str) -> str:
        file = _escaped(str(self.location.file)).replace(":", "%3A").replace(",", "%2C")
        cell, line = self.location.cell, self.location.line
        if cell:  # a line of a cell is no line of the file
            return f"::{level} file={file},title=cudagen::{_escaped(f'cell {cell}:{line}: {self.message}')}"
        return f"::{level} file={file},line={line},col={self.column},title=cudagen::{_escaped(self.message)}"

    def as_row(self) -> dict[str, object]:
        row = {"column": self.column, "rule": self.rule, "message": self.message, "releases": self.releases}
        return self.location.as_row() | row | ({"guard": self.guard.as_row()} if self.guard else {})


@dataclass
class Report:
    files: int
    toolkits: int  # with fewer than two, no name has changed, and so none is unverified
    findings: list[Finding] = field(default_factory=list)
    resolved: int = 0  # uses of a library's names
    guarded: list[Finding] = field(default_factory=list)
    unverified: list[Finding] = field(default_factory=list)
    ignored: int = 0  # by a comment

    @property
    def unread(self) -> list[str]:
        return sorted({str(finding.location.file) for finding in self.findings if finding.rule == "unread"})

    def as_json(self, coverage: list[dict[str, object]], *, lists_guarded: bool) -> str:
        counts = {"files": self.files, "resolved": self.resolved, "guarded": len(self.guarded)}
        report: dict[str, object] = {
            "findings": [finding.as_row() for finding in self.findings],
            "unverified": [each.as_row() for each in self.unverified],
            "summary": counts | {"unverified": len(self.unverified), "ignored": self.ignored, "unread": self.unread},
        }
        if lists_guarded:
            report["guarded"] = [each.as_row() for each in self.guarded]
        return json.dumps(report | ({"coverage": coverage} if coverage else {}), indent=1)

    def summary(self) -> str:
        counts = [f"Files: {self.files}", f"uses of the bindings: {self.resolved}", f"findings: {len(self.findings)}"]
        if self.toolkits > 1:
            counts.append(f"unverified: {len(self.unverified)}")
        if self.guarded:
            counts.append(f"problems that the code guards against: {len(self.guarded)} (--guarded lists them)")
        if self.ignored:
            counts.append(f"ignored by a comment: {self.ignored}")
        lines = ["; ".join(counts) + "."]
        if self.unread:
            lines.append(f"Could not read: {', '.join(self.unread)}.")
        if not self.resolved:
            lines.append("No use of the bindings was found. If their package has another name, give it as --package.")
        elif self.toolkits == 1:
            lines.append("Give a second release too, to list the uses of changed names that could not be verified.")
        return "\n".join(lines)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

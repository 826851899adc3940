"""What a part of the benchmark publishes, and how that gets into the docs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from support.toolkits import ROOT

PAGE, README = ROOT / "docs/performance.md", ROOT / "README.md"


class Summary(str):
    """Markdown for docs/performance.md. A plain `str` is only printed."""


@dataclass(frozen=True)
class Headline:
    """A row of the README's table. It takes the place of the row with the same subject."""

    subject: str
    ours: str
    others: str

    def __str__(self) -> str:
        return row((self.subject, self.ours, self.others))


Figure = str | Headline


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(row, (heads, ["---"] + ["---:"] * (len(heads) - 1), *rows)))


def publish(part: str, figures: Sequence[Figure], machine: str) -> None:
    page, readme = PAGE.read_text(), README.read_text()
    if summaries := [each for each in figures if isinstance(each, Summary)]:
        text = "\n\n".join(summaries)
        page = _replaced(rf"<!-- make bench: {part}\b.*?<!-- end -->", page, _block(part, text, machine))
    for headline in (each for each in figures if isinstance(each, Headline)):
        readme = _replaced(re.escape(f"| {headline.subject} |") + r"[^\n]*", readme, str(headline))
    PAGE.write_text(page)
    README.write_text(readme)


def _block(part: str, text: str, machine: str) -> str:
    return f"<!-- make bench: {part}, on {machine} -->\n{text}\n\n<!-- end -->"


def _replaced(pattern: str, text: str, new: str) -> str:
    text, count = re.subn(pattern, lambda _: new, text, flags=re.DOTALL)
    if count != 1:
        raise LookupError(f"The docs have {count} places for this, and need one:\n{new}")
    return text

"""A Doxygen comment as plain text."""

import html
import re
from dataclasses import dataclass, field

_MARGIN = re.compile(r"^[ \t]*(?:\*+(?!/)|//[/!])? ?")
_SECTION = re.compile(
    r"[\\@](brief|details|param|returns?|retval|sa|see|notes?|notefnerr|note_\w+|warning|deprecated|ingroup|par|li"
    r"|remarks?|attention|section|subsection|struct|enum|typedef|union|def)\b(?:\s*\[([a-z, ]+)\])?[ \t]*"
)
_LABELS = {
    "note": "Note: ",
    "notes": "Note: ",
    "warning": "Warning: ",
    "attention": "Warning: ",
    "deprecated": "Deprecated. ",
    "li": "- ",
}
# Lists of statuses and of links, and notes whose text is in NVIDIA's Doxygen settings, not in the header.
_LEFT_OUT = re.compile(r"returns?|retval|sa|see|notefnerr|note_\w+|ingroup|struct|enum|typedef|union|def")
_CODE = re.compile(r"[\\@](?:code|verbatim)\b(?:\{\.\w+\})?(.*?)(?:[\\@]end(?:code|verbatim)\b|\Z)", re.DOTALL)
_LIST_ITEM = re.compile(r"\s*(?:[-+*]#?|\d+[.)])\s")
_TAGS = r"a|b|i|em|tt|code|strong|p|br|pre|sup|sub|table|t[rdh]|[uo]l|li|h\d|dl|d[td]"
_INLINE = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (r"\\(latex|xml|html)only\b.*?\\end\1only\b", ""),
        (r'[\\@]ref\s+[\w:#-]+\s+"([^"]*)"', r"\1"),
        (r"\\anchor\s+\w+", ""),
        (r"(?<![\w\\])[\\@](?:p|c|e|b|a|em|ref|link)\s+", ""),
        (r"(?<![\w\\])\\(?:endlink|parblock|endparblock|f\$)(?!\w)", ""),
        (r"(?i)</t[dh]>\s*<t[dh]\b[^<>]{0,200}>", " | "),
        (rf"(?i)</?(?:{_TAGS})(?:\s[^<>]{{0,300}})?/?>", ""),
        (r"(?<![\w>)])::(?=\w)", ""),
        (r"(?<![\w\\])\\([#<>&%@])", r"\1"),
        (r"&(?:lt|gt|amp|nbsp|quot|[mn]dash|le|ge|times);", lambda entity: html.unescape(entity[0])),
    )
]  # fmt: skip


@dataclass
class Doc:
    text: str = ""  # paragraphs between blank lines; a list item or a line of code has a line to itself
    parameters: dict[str, tuple[str, str]] = field(default_factory=dict)  # name -> (direction, text)
    is_deprecated: bool = False


def plain(comment: str) -> Doc:
    doc = Doc()
    paragraphs: list[str] = []
    lines = "\n".join(_MARGIN.sub("", line, count=1) for line in comment.split("\n"))
    for index, part in enumerate(_CODE.split(lines)):
        if index % 2:
            paragraphs.append("\n".join(f"    {_inline(line)}".rstrip() for line in part.strip("\n").split("\n")))
            continue
        for block in re.split(r"\n\s*\n", part):
            lead, *sections = _SECTION.split(block)
            paragraphs.append(_prose(lead))
            for command, direction, text in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
                doc.is_deprecated |= command == "deprecated"
                if command == "param":
                    name, _, meaning = " ".join(_inline(text).split()).partition(" ")
                    doc.parameters[name.strip("-:")] = ((direction or "").replace(" ", ""), meaning.lstrip("-: "))
                elif not _LEFT_OUT.fullmatch(command):
                    paragraphs.append((_LABELS.get(command, "") + _prose(text)).strip())
    doc.text = "\n\n".join(paragraph.rstrip() for paragraph in paragraphs if paragraph.strip())
    return doc


def _prose(text: str) -> str:
    items: list[str] = []
    text = re.sub(r"(?m)\\n[ \t]*$|(?<=\s)\\n(?=\s)", "", text)  # Doxygen's line break
    for line in _inline(re.sub(r"(?i)<(?:li|tr)>", "\n- ", text)).split("\n"):
        if _LIST_ITEM.match(line) or not items:
            items.append(line)
        else:
            items[-1] += f" {line}"
    return "\n".join(" ".join(item.split()) for item in items if item.strip())


def _inline(text: str) -> str:
    for pattern, replacement in _INLINE:
        text = pattern.sub(replacement, text)
    return text

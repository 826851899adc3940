"""Find the Doxygen comment that belongs to a line of a header."""

import re
from dataclasses import dataclass, field

from cudagen.parse.tokens import CHARACTER, STRING, Header, Token

_PIECE = re.compile(
    rf"(?P<comment>/\*.*?(?:\*/|\Z)|//[^\n]*(?:\n[ \t]*//[/!](?!<)[^\n]*)*)"
    r"|(?P<skipped>\#[ \t]*(?!define)\w+)(?:\\\n|[^\n/])*+"
    rf"|{STRING}|{CHARACTER}|[^\s/\"'][^\n/\"']*+|\S",
    re.DOTALL,
)
_DOC = re.compile(r"(?:/\*[*!](?![*/])|//[/!](?!/))(<?)")
_ABOUT_A_GROUP = re.compile(r"[\\@](?:defgroup|addtogroup|file|mainpage)\b|@[{}]")


@dataclass
class _Comments:
    before: dict[int, str] = field(default_factory=dict)  # by the line of the code that follows
    after: dict[int, str] = field(default_factory=dict)  # `/**< */`, by the line of the code that precedes


class Comments:
    def __init__(self) -> None:
        self._by_header: dict[Header, _Comments] = {}

    def of(self, first: Token, last: Token) -> str:
        """The comment on the code from `first` to `last`, with its markup; "" if there is none."""
        if not last.header.is_own:
            return ""
        if last.header not in self._by_header:
            self._by_header[last.header] = _scan(last.header.path.read_text("utf-8-sig", "replace"))
        found = self._by_header[last.header]
        return found.after.get(last.line) or found.before.get(first.line, "")


def _scan(text: str) -> _Comments:
    found = _Comments()
    line, position, code_line, waiting = 1, 0, 0, ""
    for piece in _PIECE.finditer(text):
        line += text.count("\n", position, piece.start())
        position = piece.start()
        if piece["comment"]:
            if opening := _DOC.match(piece[0]):
                body = piece[0][opening.end() :].removesuffix("*/")
                if opening[1]:
                    found.after[code_line] = f"{found.after.get(code_line, '')}\n{body}"
                else:
                    waiting = "" if _ABOUT_A_GROUP.search(body) else body
        elif not piece["skipped"]:
            if waiting:
                found.before[line], waiting = waiting, ""
            code_line = line
    return found

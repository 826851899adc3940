"""A kernel's source, and the files that it includes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_INCLUDE = r'(?m)(?:^[ \t]*#[ \t]*include|__has_include\s*\()[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\S))'
_NOT_CODE = r'(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|#\s*define(?:\\\r?\n|[^\n])*'
_STRUCTURE = r"\bnamespace\s+([\w:]+)\s*\{|[{}]|\btemplate\s*<[^;{}]*?\b__global__\b([^;{]*)"
_FOLDER_OPTIONS, _FILE_OPTIONS = ("--include-path", "-I"), ("--pre-include", "-include")


class Source:
    """It is read once, with all that it may include: a line that the preprocessor would skip counts too."""

    def __init__(self, text: str, path: str, options: Sequence[str], headers: Mapping[str, str]) -> None:
        self.text, self.path, self.options, self.headers = text, path, list(options), dict(headers)
        self.included: dict[tuple[str, Path], bytes] = {}  # the user's files, by their names as written and their paths
        self.contents: dict[Path, bytes] = {}  # of those, and of each other file that one of the names may mean
        self.others: set[str] = set()  # the names that are left to the toolkit's folders
        self.has_computed_include = False  # such as `#include MACRO`, so that its files cannot be told
        self._folders = [Path(each).absolute() for each in _values_of(_FOLDER_OPTIONS, self.options)]
        first = "".join(f'#include "{name}"\n' for name in _values_of(_FILE_OPTIONS, self.options))
        folder = Path(path).absolute().parent
        unread = [(first, [Path().absolute(), folder]), (text, [folder])]
        unread += [(each, [Path(name).absolute().parent, folder]) for name, each in self.headers.items()]
        while unread:
            unread += self._includes_in(*unread.pop())

    def _includes_in(self, text: str, beside: list[Path]) -> Iterator[tuple[str, list[Path]]]:
        """The text and the folder of each file that has not been seen yet."""
        for quoted, bracketed, unreadable in re.findall(_INCLUDE, text) if "include" in text else ():
            name = quoted or bracketed
            self.has_computed_include |= bool(unreadable)
            if unreadable or name in self.headers:
                continue
            places = [each / name for each in (beside if quoted else []) + self._folders]
            paths = [each.parent.resolve() / each.name for each in places if os.path.isfile(each)]  # noqa: PTH113
            for path in paths:
                if path not in self.contents:
                    self.contents[path] = path.read_bytes()
                    yield text_of(self.contents[path]), [path.parent]
            if paths:
                self.included[name, paths[0]] = self.contents[paths[0]]
            else:
                self.others.add(name)

    def templates(self) -> set[str]:
        """The whole names of its kernel templates. Only the text tells those, since one gives no code until used."""
        found: set[str] = set()
        for text in (self.text, *self.headers.values(), *map(text_of, self.included.values())):
            within: list[str] = []  # a namespace, or "", for each brace that is open
            for token in re.finditer(_STRUCTURE, re.sub(_NOT_CODE, "", text)):
                if token[0] == "}":
                    del within[-1:]
                elif token[2] is None:
                    within.append(token[1] or "")
                elif name := _declared_in(token[2]):
                    found.add("::".join(filter(None, [*within, name])))
        return found

    def portable(self) -> "dict[str, object]":
        """The arguments for a copy that needs no file of the user's."""
        headers: dict[str, str] = {}
        for (name, path), content in self.included.items():
            if headers.setdefault(name, text_of(content)) != text_of(content):
                raise ValueError(f"{path} and another file are both included as {name}; give them different names")
        folders = set(_values_of(_FOLDER_OPTIONS, self.options))
        options = [
            each for each in self.options if not each.strip().startswith(_FOLDER_OPTIONS) and each not in folders
        ]
        return {"text": self.text, "path": Path(self.path).name, "options": options, "headers": headers}


def _declared_in(head: str) -> str:
    """The last word that has parentheses, as in `void __launch_bounds__(8 * sizeof(T)) scale(T *x)`."""
    while (flatter := re.sub(r"\([^()]*\)", "@", head)) != head:
        head = flatter
    names = [name for name in re.findall(r"(\w+|>)\s*@", head) if name not in ("noexcept", "requires", "__attribute__")]
    return names[-1].strip(">") if names else ""


def text_of(content: bytes) -> str:
    """A comment need not be UTF-8."""
    return content.decode("utf-8-sig", "surrogateescape")


def _values_of(names: Sequence[str], options: Sequence[str]) -> Iterator[str]:
    """NVRTC takes `-I=x`, `-Ix`, `-I x`, and `-I` with `x` as the next option."""
    for option, following in zip(options, [*options[1:], ""], strict=False):
        for name in filter(option.strip().startswith, names):
            yield option.strip().removeprefix(name).lstrip("= ") or following

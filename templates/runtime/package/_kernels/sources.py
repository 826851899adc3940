"""A kernel's source, and the files that it includes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_INCLUDE = r'(?:#\s*include\s*|__has_include\s*\(\s*)(?:"([^"\n]+)"|<([^>\n]+)>|(?<=\s)(\w))'
_COMMENT_OR_MACRO = r"(?s)//[^\n]*|/\*.*?\*/|#\s*define(?:\\\r?\n|[^\n])*"
_FOLDER_OPTIONS, _FILE_OPTIONS = ("--include-path", "-I"), ("--pre-include", "-include")


class Source:
    """It is read once, with all that it may include: a line that the preprocessor would skip counts too."""

    def __init__(self, text: str, path: str, options: Sequence[str], headers: Mapping[str, str]) -> None:
        self.text, self.path, self.options, self.headers = text, path, list(options), dict(headers)
        self.included: dict[tuple[str, Path], bytes] = {}  # the user's files, by their names as written and their paths
        self.others: set[str] = set()  # the names that are left to the toolkit's folders
        self.has_computed_include = False  # `#include MACRO`, so that its files cannot be told
        self._folders = [Path(each).absolute() for each in _values_of(_FOLDER_OPTIONS, self.options)]
        first = "".join(f'#include "{name}"\n' for name in _values_of(_FILE_OPTIONS, self.options))
        unread = [(each, Path(path).absolute().parent) for each in (first, text, *self.headers.values())]
        while unread:
            unread += self._includes_in(*unread.pop())

    def _includes_in(self, text: str, folder: Path) -> Iterator[tuple[str, Path]]:
        """The text and the folder of each file that has not been seen yet."""
        for quoted, bracketed, macro in re.findall(_INCLUDE, text) if "include" in text else ():
            name = quoted or bracketed
            self.has_computed_include |= bool(macro)
            if macro or name in self.headers:
                continue
            places = [each / name for each in ([folder] if quoted else []) + self._folders]
            path = next((Path(os.path.normpath(each)) for each in places if os.path.isfile(each)), None)  # noqa: PTH113
            if path is None:
                self.others.add(name)
            elif (name, path) not in self.included:
                self.included[name, path] = path.read_bytes()
                yield text_of(self.included[name, path]), path.parent

    def templates(self) -> set[str]:
        """The names that are declared as kernels. A template is found only so, since it gives no code until used."""
        text = "\n".join([self.text, *self.headers.values(), *map(text_of, self.included.values())])
        heads = re.findall(r"\b__global__\b([^;{]*)", re.sub(_COMMENT_OR_MACRO, "", text))
        return {found[1] for head in heads if (found := re.search(r"\b(?!__\w+__\b)(\w+)\s*\(", head))}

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


def text_of(content: bytes) -> str:
    """A comment need not be UTF-8."""
    return content.decode("utf-8-sig", "surrogateescape")


def _values_of(names: Sequence[str], options: Sequence[str]) -> Iterator[str]:
    """NVRTC takes `-I=x`, `-Ix`, `-I x`, and `-I` with `x` as the next option."""
    for option, following in zip(options, [*options[1:], ""], strict=False):
        for name in filter(option.strip().startswith, names):
            yield option.strip().removeprefix(name).lstrip("= ") or following

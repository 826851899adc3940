"""The manual's pages, and a reader who follows one from top to bottom. docs/architecture.md explains the marks."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt
from support.toolkits import CACHE, ROOT

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
NEEDS = {"build", "network", "gpu", "cuda.bindings"}
_KINDS = {"python": "session", "pycon": "session", "sh": "commands", "console": "commands"}
_INSTALLS = re.compile(r"\b(pip3?|(?m:^(\$ )?make)) ")
_CHANGES_THE_SYSTEM = re.compile(r"\b(apt|apt-get|dnf|sudo) ")
_FILE = re.compile(r"(?:#|//) ([\w/.-]+\.\w+)(, continued)?\n")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    heading: str
    language: str
    text: str
    needs: frozenset
    status: int  # of its last command
    why_not_run: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def kind(self):
        """None if there is no way to run it."""
        return "file" if _FILE.match(self.text) and self.language != "sh" else _KINDS.get(self.language)


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def blocks(page):
    found, heading, every = [], "", tokens(page)
    for before, token in zip([None, *every], every, strict=False):
        if before and before.type == "heading_open":
            heading = token.content
        if token.type in ("fence", "code_block"):
            marks = _marks(before.content) if before and before.type == "html_block" else {}
            needs, status = frozenset(marks.pop("needs", "").replace(",", " ").split()), int(marks.pop("status", 0))
            reason = marks.pop("not run", "")
            assert not marks and needs <= NEEDS, f"{page}:{token.map[0]} has an unknown mark"
            found.append(Block(page, token.map[0] + 1, heading, token.info, token.content, needs, status, reason))
    return found


def _marks(comment):
    text = " ".join(comment.strip().removeprefix("<!--").removesuffix("-->").split())
    parts = [text] if text.startswith("not run: ") else text.split("; ")
    return dict(part.partition(": ")[::2] for part in parts)


def pages_that_need(*needs):
    return [page for page in PAGES if any(block.needs.intersection(needs) for block in blocks(page))]


def is_shown(shown, written):
    """`...` stands for any text within a line, and alone for any lines. Lines before and after may be left out."""
    lines = (line.replace(", ...", "...") for line in shown.splitlines())
    patterns = (
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n" for line in lines
    )
    return re.search("(?m)^" + "".join(patterns), written) is not None


class Reader:
    """One shell in `folder`, which remembers its variables and where it is.

    `python` there can import what is in `packages` too, and `cudagen` is that of this tree. `edits` are
    replacements in the text of each block.
    """

    def __init__(self, folder, packages=(), variables=None, edits=None):
        self.home, self.folder, self.edits = folder, folder / "work", edits or {}
        self.problems = []
        self.folder.mkdir(exist_ok=True)
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        ours = [ROOT / "generator", *(Path(each).resolve() for each in inherited if each)]
        python = shlex.quote(sys.executable)
        self._script("cudagen", f"PYTHONPATH={_search_path(ours)} exec {python} -m cudagen")
        for name in ("python", "python3"):
            search = "${PYTHONPATH:+$PYTHONPATH:}$FIRST_PACKAGE" + _search_path([*packages, *ours])
            self._script(name, f"PYTHONPATH={search} exec {python}")
        unwanted = ("PYTHONPATH", "CUDA_HOME", "CUDA_PATH", "MAKEFLAGS", "ARGS", "PYTEST_")
        self.variables = {key: value for key, value in os.environ.items() if not key.startswith(unwanted)}
        self.variables |= {"CUDAGEN_CACHE_DIR": str(CACHE)} | {k: str(v) for k, v in (variables or {}).items()}
        self.variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{self.variables['PATH']}"

    def _script(self, name, command):
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).write_text(f'#!/bin/sh\n{command} "$@"\n')
        (self.home / "bin" / name).chmod(0o755)

    def follow(self, page, has=(), under_nvidias_name=None):
        """Run each block that needs no more than the reader `has`. It goes on after a failure, and lists them all."""
        chosen = [each for each in blocks(page) if each.kind and not each.why_not_run and each.needs <= set(has)]
        for block in chosen:  # before anything runs, since `pip` may be that of the environment which runs the tests
            assert "network" in block.needs or not _INSTALLS.search(block.text), f"{block} must need the network"
            assert not _CHANGES_THE_SYSTEM.search(block.text), f"{block} must be marked as not run"
        for kind, group in groupby(chosen, lambda block: block.kind):
            if kind == "session":
                self._run_session(list(group))
                continue
            for block in group:
                if kind == "file":
                    self.save(block)
                else:
                    self._run_commands(block, f"{under_nvidias_name()}:" if "cuda.bindings" in block.needs else "")
        assert not self.problems, "\n\n".join(self.problems)
        assert chosen, f"{page} has nothing to run"

    def _edited(self, block):
        text = block.text
        for old, new in self.edits.items():
            text = text.replace(old, new)
        return text

    def save(self, block):
        name, is_continued = _FILE.match(block.text).groups()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("a" if is_continued else "w") as file:
            file.write(self._edited(block))

    def _run_session(self, group):
        pieces = [(each.page, each.line, each.language, self._edited(each)) for each in group]
        (self.home / "session.json").write_text(json.dumps(pieces))
        arguments = (Path(__file__).with_name("session.py"), self.home / "session.json")
        status, written = self.shell(f"python -P {shlex.join(map(str, arguments))}")
        if status:
            self.problems.append(f"The Python session from {group[0]} on ended with {status}:\n{written}")

    def _run_commands(self, block, first_package):
        text = self._edited(block)
        steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text) if block.language == "console" else [(text, "")]
        assert steps, f"{block} has no command"
        for number, (command, shown) in enumerate(steps, 1):
            status, written = self.shell(command, FIRST_PACKAGE=first_package)
            if status != (block.status if number == len(steps) else 0) or not is_shown(shown, written):
                self.problems.append(
                    f"{block}: {command}\nshows:\n{shown}but ended with {status} and wrote:\n{written}"
                )

    def shell(self, commands, **variables):
        """Their exit status, and all that they wrote."""
        state = self.home / "state"
        script = f"trap {shlex.quote(f'env -0 > {shlex.quote(str(state))}')} EXIT\n{commands}"
        result = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        written = result.stdout.replace(f"{self.folder}/", "")
        self.variables = dict(each.split("=", 1) for each in state.read_text().split("\0") if each)
        self.variables.pop("FIRST_PACKAGE", None)
        self.folder = Path(self.variables["PWD"])
        print(f"$ {commands}\n{written[-3000:]}")
        return result.returncode, written


def _search_path(folders):
    return shlex.quote(os.pathsep.join(map(str, folders)))

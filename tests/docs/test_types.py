"""mypy and pyright accept the Python on each page, against the stubs of what the page builds and torch's own types."""

import doctest
import os
import re
import subprocess
import sys
import zipfile
from functools import cache

import pytest
from cudagen.files import cache_folder, locked
from support.builds import built
from support.manual import PAGES, Reader, blocks
from support.toolkits import CACHE

pytestmark = pytest.mark.shipping
NOT_INSTALLED = ("cuda", "cupy")
SETS_UP = re.compile(r"(?m)^(?:\$ )?((?:mkdir|touch|cudagen build) ?[^#\n]*)")


@cache
def torch_sources():
    """Only its Python files, which are a tenth of it."""
    folder = cache_folder(CACHE, "peers") / "torch-sources"
    with locked(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", partial, "torch"], check=True
            )
            with zipfile.ZipFile(wheel := next(partial.glob("*.whl"))) as archive:
                archive.extractall(
                    partial, [each for each in archive.namelist() if each.endswith((".py", ".pyi", "py.typed"))]
                )
            wheel.unlink()
            partial.rename(folder)
    return folder


def code_of(block):
    """Without the examples that show a mistake."""
    if block.language == "python":
        return block.text
    return "".join(each.source for each in doctest.DocTestParser().get_examples(block.text) if not each.exc_msg)


def programs_on(page, reader):
    """Save its files, and generate its packages. Its sessions become one file."""
    session = ""
    for block in blocks(page):
        if "from numba import" in block.text:  # a program to trace, which uses none of our names
            continue
        if block.kind == "file":
            reader.save(block)
        elif block.kind == "session" and not block.why_not_run:
            session += f"# {block}\n{code_of(block)}"
        elif block.kind == "commands" and not block.why_not_run:
            for command in SETS_UP.findall(block.text):
                if not re.search("--wheel|examples/|--library all", command):
                    status, written = reader.shell(command.replace("cudagen build", "cudagen generate"))
                    assert status == 0, written
    (reader.folder / "session.py").write_text(session)
    return [
        each for each in reader.folder.rglob("*.py") if not any((up / ".cudagen.json").exists() for up in each.parents)
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(each.language.startswith("py") for each in blocks(page))]
)
def test_the_type_checkers_accept_a_page(page, tmp_path):
    reader = Reader(tmp_path)
    programs = programs_on(page, reader)
    places = [reader.folder / each for each in (".", "src", "generated/13.1")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*places, built(), torch_sources()]))}
    checkers = [
        ("mypy", "--check-untyped-defs", "--cache-dir", cache_folder(CACHE, "mypy")),
        ("pyright", "--pythonpath", sys.executable),
    ]
    for checker in checkers:
        result = subprocess.run(
            [sys.executable, "-m", *checker, *programs],
            cwd=reader.folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        errors = [line for line in result.stdout.splitlines() if "error:" in line]
        assert result.returncode == bool(errors), result.stdout + result.stderr
        lacking = re.compile(rf'(module named|Import) "({"|".join(NOT_INSTALLED)})\b')
        assert not [line for line in errors if not lacking.search(line)], result.stdout

"""Each page's commands and programs do what it says, with a fake driver. tests/gpu/test_docs.py has a real one."""

import os
import shutil
import subprocess
import sys

import pytest
from support.builds import built
from support.conda import c_libraries
from support.fake_build import build_fake
from support.manual import PAGES, Reader, blocks, is_shown, pages_that_need
from support.toolkits import ROOT


def has_quick_blocks(page):
    return any(each.kind in ("session", "commands") and not (each.needs or each.why_not_run) for each in blocks(page))


def fakes():
    return {"LD_LIBRARY_PATH": os.pathsep.join(str(build_fake(library=name).parent) for name in ("driver", "nvml"))}


@pytest.mark.parametrize("page", [page for page in PAGES if has_quick_blocks(page)])
def test_the_quick_blocks(page, tmp_path):
    """A package that is already built stands in for those that the page builds."""
    shutil.copytree(ROOT / "examples", tmp_path / "work/examples")
    Reader(tmp_path, [built()], fakes()).follow(page)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files of this tree, committed or not, as a repository to clone and to install from."""
    folder = tmp_path_factory.mktemp("repository")
    copy = f"git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C {folder}"
    subprocess.run(copy, shell=True, cwd=ROOT, check=True)
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.shipping if page == "docs/tutorial.md" else pytest.mark.exhaustive)
        for page in pages_that_need("build", "network")
    ],
)
def test_a_whole_page_in_a_new_environment(page, repository, tmp_path):
    """Only what the page itself builds can be imported. Its `make test` runs one small file, and not this one."""
    if page != "docs/tutorial.md":  # which begins with nothing
        subprocess.run(["git", "clone", "-q", repository, tmp_path / "work"], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "environment"], check=True)
    c_libraries()  # the README binds zlib
    variables = fakes() | {"PYTEST_ADDOPTS": "tests/docs/test_pages.py"}
    reader = Reader(
        tmp_path, variables=variables, edits={"<the URL of this repository>": f"file://localhost{repository}"}
    )
    reader.shell(f". {tmp_path}/environment/bin/activate")
    reader.follow(page, has=("build", "network"))


WRONG_PAGES = {
    "a command fails": "```sh\nfalse\ntrue\n```",
    "a command should fail": "<!-- status: 2 -->\n```console\n$ true\n```",
    "other output": "```console\n$ echo 12\n2\n```",
    "a program raises": "```python\n1 / 0\n```\n\n```python\npass\n```",
    "another value": "```python\nx = 1\n```\n\n```pycon\n>>> x\n2\n```",
    "another message": "```pycon\n>>> int('x')\nTraceback (most recent call last):\nValueError: no\n```",
    "a saved file raises": "```python\n# a.py\n1 / 0\n```\n\n```sh\npython a.py\n```",
    "it would install here": "```sh\ntrue pip install\n```",
    "it would change the system": "```sh\ntrue apt install\n```",
    "an unknown mark": "<!-- needs: luck -->\n```sh\ntrue\n```",
}


@pytest.mark.parametrize("fault", WRONG_PAGES)
def test_the_reader_notices(fault, tmp_path):
    (tmp_path / "page.md").write_text(WRONG_PAGES[fault] + "\n")
    with pytest.raises(AssertionError, match=r"page\.md:\d"):
        Reader(tmp_path).follow(str(tmp_path / "page.md"))


def test_what_dots_stand_for():
    assert is_shown("a(x=1, ...) in ... us\n...\nend\n", "first\na(x=1, y=2) in 3 us\nb\nc\nend\nlast\n")
    assert not is_shown("a...b\n", "a\nb\n") and not is_shown("a\nb\n", "a\nc\nb\n")

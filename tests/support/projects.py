"""examples/acme as a project of a user's, and the commands that build it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.manual import blocks
from support.toolkits import CACHE, ROOT


def recipe(heading, language):
    return next(
        each.text for each in blocks("docs/shipping.md") if (each.heading, each.language) == (heading, language)
    )


def runner(wheels):
    """Its `requirement` is a wheel of this cudagen."""
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", wheels, ROOT], check=True)
    usual = {"CUDAGEN_CACHE_DIR": str(CACHE), "PYTHONPATH": ""}
    usual["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(*command, cwd, **variables):
        environment = os.environ | usual | variables
        result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    run.requirement = f"cudagen[cross] @ {next(wheels.glob('*.whl')).as_uri()}"
    return run


def project(folder, run, backend="hatchling"):
    shutil.copytree(ROOT / "examples/acme", folder / "acme")
    file = folder / "acme/pyproject.toml"
    text = file.read_text().replace('"cudagen[cross]"]', f'"{run.requirement}"]')
    if backend == "setuptools":
        ours = recipe("With setuptools", "toml").replace('"cudagen[cross]"]', f'"{run.requirement}"]')
        text = ours + text[text.index("[project]") : text.index("[tool.hatch")]
        (folder / "acme/setup.py").write_text(recipe("With setuptools", "python"))
    file.write_text(text)
    return folder / "acme"

"""Run a function in a process of its own: for what may crash, and for libraries that must not meet."""

import faulthandler
import functools
import os
import pickle
import runpy
import sys
import tempfile
from pathlib import Path

from support.forking import run_in_new_interpreter, run_module

TESTS = Path(__file__).parents[1]


def run_isolated(function, *arguments, path=(), env=None, timeout=300, is_forked=True, **keywords):
    """Return what the module-level `function` returns; fail with the child's output if it raises or dies.

    `path` goes first on PYTHONPATH and `env` is added to the environment. Arguments and result are pickled.
    A process that `is_forked` starts with numpy, pytest and our helpers imported.
    """
    search = os.pathsep.join(filter(None, map(str, (*path, TESTS, os.environ.get("PYTHONPATH", "")))))
    environment = os.environ | {"PYTHONPATH": search} | {k: str(v) for k, v in (env or {}).items()}
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "call")
        exchange.write_bytes(pickle.dumps((arguments, keywords)))
        target = (function.__code__.co_filename, function.__name__, exchange)
        run = run_module if is_forked and hasattr(os, "fork") else run_in_new_interpreter
        child = run("support.isolation", target, env=environment, timeout=timeout)
        assert child.returncode == 0, (
            f"{function.__name__} ended with {child.returncode}:\n{child.stdout}{child.stderr}"
        )
        return pickle.loads(exchange.read_bytes())


def isolated(path=tuple, env=None, is_forked=True):
    """Decorate a test to run in a process of its own. `path()` gives folders for PYTHONPATH when it runs."""

    def decorate(test):
        @functools.wraps(test)
        def parent(**fixtures):
            run_isolated(test, path=path(), env=env, is_forked=is_forked, **fixtures)

        return parent

    return decorate


def _child(file, name, exchange):
    faulthandler.enable()
    if setup := os.environ.get("CUDAGEN_TESTS_RUN_FIRST"):
        exec(setup, {})
    function = runpy.run_path(file, run_name=Path(file).stem)[name]
    arguments, keywords = pickle.loads(Path(exchange).read_bytes())
    result = getattr(function, "__wrapped__", function)(*arguments, **keywords)
    Path(exchange).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _child(*sys.argv[1:])

"""What the commands that run within a test's process need not repeat. Those in a process of their own have no shortcut."""

from functools import cache
from importlib import import_module

from cudagen.analysis import surface
from cudagen.build import compile as compiling
from cudagen.model import serialize
from cudagen.toolkit import index
from support.forking import run_module


def install():
    loads = cache(serialize.loads)  # a model never changes
    for name in ("cudagen.parse", "cudagen.build", "cudagen.analysis.lookup"):
        import_module(name).loads = loads
    surface.plan_module = _planned_once(surface.plan_module)
    compiling.run_cython = lambda arguments, folder: run_module("cython", arguments, cwd=folder)
    index.start_pip = lambda arguments, environment: run_module("pip", arguments, env=environment)


def _planned_once(plan_module):
    plans = {}

    def planned(typer, *choices):
        key = typer.library, id(typer.api), typer.raises, choices  # the plan keeps the model, and so its id
        if key not in plans:
            plans[key] = plan_module(typer, *choices)
        return plans[key]

    return planned

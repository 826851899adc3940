"""Real toolkits and their models, fetched once into the project's cache."""

import os
from functools import cache
from pathlib import Path

from cudagen.emit.annotations import taken_by
from cudagen.options import Options
from cudagen.parse import load_api
from cudagen.plan import plan_package, types
from cudagen.selection import select
from cudagen.spec import load_library
from support.hosting import TARGET, on_host

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("CUDAGEN_CACHE_DIR", ROOT / "headers_cache")).resolve()
RELEASES = "11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5".split()  # noqa: SIM905
MAIN_RELEASES = ["11.8", "12.9", "13.1", "13.5"]


@cache
@on_host
def toolkit(version, library="driver"):
    """`version` may also be a folder."""
    return select(version, [library], CACHE, headers_only=bool(TARGET), target=TARGET).toolkit


@cache
@on_host
def libraries_of(version):
    return [
        each.library.name
        for each in select(version, ["all"], CACHE, headers_only=bool(TARGET), target=TARGET).libraries
    ]


@cache
def located(version, library="driver"):
    """`library` may also be the path of a TOML, and `version` None."""
    return select(version, [str(library)], CACHE, headers_only=bool(TARGET), target=TARGET).named[0]


@cache
@on_host
def model(version, library="driver"):
    return load_api(located(version, library), CACHE)


def write_toolkit(folder, declarations, cuda_version=13010):
    """A toolkit whose cuda.h has only these declarations, from its first line on."""
    (folder / "include").mkdir(parents=True, exist_ok=True)
    (folder / "include/cuda.h").write_text(f"{declarations}\n#define CUDA_VERSION {cuda_version}\n")
    return folder


@cache
def planned(version, library="driver"):
    return plan_package([(load_library(library), model(version, library))], Options()).modules[0]


def annotation(argument_or_field):
    return taken_by(argument_or_field.use)


def struct_fields(version="13.1"):
    """The driver's planned fields, by the name of their struct."""
    module = planned(version)
    return {cls.name: module.layouts[cls].fields for cls in module.classes if isinstance(cls, types.Struct)}

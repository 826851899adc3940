import gc
import os
import shutil
import sys
import tomllib
import uuid

import pytest
from cudagen.files import cache_folder
from support import conda, shortcuts
from support.builds import built, imported
from support.fake import load_fake
from support.toolkits import CACHE, ROOT

# The runs under a sanitizer or another interpreter need only the driver.
IS_NESTED = "CUDAGEN_TESTS_NESTED" in os.environ
LIBRARIES = ("driver",) if IS_NESTED else ("all",)
HAS_USERS_FLAGS = "CFLAGS" in os.environ
_MARKS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]["markers"]
OUR_MARKS = {line.partition(":")[0] for line in _MARKS}


def pytest_configure():
    os.environ["CUDAGEN_KERNEL_CACHE"] = str(cache_folder(CACHE, "kernels") / "private")
    os.environ.setdefault("CUDAGEN_TESTS_RUN", uuid.uuid4().hex)  # so that each build is checked once in a run
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of interpreters
    sys.dont_write_bytecode = False
    gc.set_threshold(100_000)  # as cudagen's command line sets it
    conda.show_to_the_compiler()
    shortcuts.install()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The usual tests compile without optimisation. Those with a mark of ours, such as `gpu`, build as users do."""
    if not (HAS_USERS_FLAGS or IS_NESTED):
        is_usual = OUR_MARKS.isdisjoint(mark.name for mark in item.iter_markers())
        if is_usual:
            os.environ["CFLAGS"] = "-O0"
        else:
            os.environ.pop("CFLAGS", None)
    gc.collect()
    gc.freeze()  # a test's own collections then pass over the models and plans of earlier tests


@pytest.fixture(scope="session")
def fake():
    """The recording driver of 13.1. Once it is loaded, nothing in this process can reach a real one."""
    return load_fake("13.1")


@pytest.fixture(scope="session")
def driver(fake):
    return imported("driver", built(libraries=LIBRARIES))


@pytest.fixture
def new_cache(tmp_path):
    """Empty, but for the compiled _core, which takes long and knows no toolkit."""
    built()
    (tmp_path / "cache/modules").mkdir(parents=True)
    for entry in (CACHE / "modules").glob("_core-*"):
        shutil.copy(entry, tmp_path / "cache/modules")
    return tmp_path / "cache"

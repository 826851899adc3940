import os
import shutil

import pytest
from support.builds import built, imported
from support.fake import load_fake
from support.toolkits import CACHE

# The runs under a sanitizer or another interpreter need only the driver.
LIBRARIES = ("driver",) if "CUDAGEN_TESTS_NESTED" in os.environ else ("all",)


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

import os

import pytest
from support.builds import built, imported
from support.fake import load_fake

# The runs under a sanitizer or another interpreter need only the driver.
LIBRARIES = ("driver",) if "CUDAGEN_TESTS_NESTED" in os.environ else ("all",)


@pytest.fixture(scope="session")
def fake():
    """The recording driver of 13.1. Once it is loaded, nothing in this process can reach a real one."""
    return load_fake("13.1")


@pytest.fixture(scope="session")
def driver(fake):
    return imported("driver", built(libraries=LIBRARIES))

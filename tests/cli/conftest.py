import shutil
import socket

import pytest
from support.builds import built
from support.index import Index, only_index
from support.toolkits import CACHE


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index")


@pytest.fixture
def offline():
    """An index that refuses connections: a port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield only_index(f"http://127.0.0.1:{held.getsockname()[1]}/simple")


@pytest.fixture
def new_cache(tmp_path):
    """Empty, but for the compiled _core, which takes long and knows no toolkit."""
    built()
    (tmp_path / "cache/modules").mkdir(parents=True)
    for entry in (CACHE / "modules").glob("_core-*"):
        shutil.copy(entry, tmp_path / "cache/modules")
    return tmp_path / "cache"

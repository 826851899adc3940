import socket

import pytest
from support.index import Index, only_index


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index")


@pytest.fixture
def offline():
    """An index that refuses connections: a port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield only_index(f"http://127.0.0.1:{held.getsockname()[1]}/simple")

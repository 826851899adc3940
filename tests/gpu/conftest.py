import pytest
from support.gpu import has_gpu


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if not has_gpu():
        pytest.skip("there is no NVIDIA GPU")

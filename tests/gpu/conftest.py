import pytest
from support.gpu import has_gpu


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if not has_gpu():
        pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(autouse=True, params=["alone", "after torch"])
def process(request, monkeypatch):
    """PyTorch loads its own copies of the runtime, NVRTC and nvJitLink, and takes the primary context."""
    if request.param == "after torch":
        monkeypatch.setenv("CUDAGEN_TESTS_RUN_FIRST", "import torch; torch.ones(1, device='cuda').sum().item()")

import os
import subprocess
import sys

import pytest
from support.gpu import packages
from support.toolkits import ROOT

pytestmark = pytest.mark.gpu
EXPECTED = {
    "vector_add": [f"CU_FUNC_CACHE_PREFER_{name}: 100000 sums are right" for name in ("NONE", "SHARED", "L1", "EQUAL")],
    "compile_and_launch": ["squares: [0, 1, 4, 9, 16, 25, 36, 49]"],
    "device_limits": ["A block of 1024 threads has 32 warps of 32."],
    "cluster_launch": ["Clusters of 2: [2, 2, 2, 2, 2, 2, 2, 2]", "Preferring 4: CUDA_"],
    "on_torch.rmsnorm": [f"{how}: the same as torch" for how in ("called", "compiled", "replayed")],
    "on_torch.transpose": ["transposed: the same as torch"],
    "on_torch.cluster_sum": ["CU_FUNC_CACHE_PREFER_L1: the same as torch"],
    "list_gpus": ["total, MiB", "  0  NVIDIA"],
    "runtime_stream": ["wrote [7, 7, 7, 7]"],
}


@pytest.mark.parametrize("example", EXPECTED)
def test_example(example):
    environment = os.environ | {"PYTHONPATH": str(packages()[0])}
    script = f"{os.environ.get('CUDAGEN_TESTS_RUN_FIRST', '')}\nimport runpy; runpy.run_module({example!r}, run_name='__main__')"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "examples", env=environment, text=True)
    print(output)
    assert all(line in output for line in EXPECTED[example])

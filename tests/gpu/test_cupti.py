"""Callbacks that last and have no user data, on the real CUPTI."""

import ctypes
from importlib import import_module

import pytest
from cudagen.files import cache_folder
from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import isolated
from support.toolkits import CACHE

pytestmark = pytest.mark.gpu
TOML = """
[library]
title = "CUPTI"
headers = ["cupti_activity.h"]
wheel = "nvidia-cuda-cupti==13.0.85"
headers_only = true
soname = "libcupti.so.13"
shares_types_with = ["runtime"]

[python]
status = "CUptiResult"
raises = true

[functions]
cuptiActivityRegisterCallbacks."funcBufferRequested funcBufferCompleted" = "callback"
cuptiActivityGetNextRecord.record = "inout"
"""


def package():
    toml = cache_folder(CACHE, "test-libraries") / "cupti.toml"
    toml.write_text(TOML)
    return [built(TOOLKIT, (str(toml),), "cuptibind", only=("cuptiActivity*", "CUpti_ActivityMemset4"))]


@isolated(package)
def test_activity_records_reach_python():
    import cupy
    import torch

    cupti, buffers, sizes = import_module("cuptibind.cupti"), [], []

    def request(buffer, size, most_records):
        buffers.append((ctypes.c_uint64 * 1024)())
        for place, value in ((buffer, ctypes.addressof(buffers[-1])), (size, 8192), (most_records, 0)):
            ctypes.c_size_t.from_address(place).value = value

    def complete(context, stream, buffer, size, valid):
        record = 0
        try:
            while record := cupti.cuptiActivityGetNextRecord(buffer, valid, record):
                sizes.append(cupti.CUpti_ActivityMemset4(_ptr=record).bytes)
        except cupti.CuptiError as error:
            assert error.status.name == "CUPTI_ERROR_MAX_LIMIT_REACHED"

    x = torch.zeros(2000, device="cuda")
    cupti.cuptiActivityRegisterCallbacks(request, complete)
    cupti.cuptiActivityEnable(cupti.CUpti_ActivityKind.CUPTI_ACTIVITY_KIND_MEMSET)
    del request, complete
    for size in range(1, 1001):
        cupy.cuda.runtime.memset(x.data_ptr(), 0, size)
    torch.cuda.synchronize(), cupti.cuptiActivityFlushAll(1)
    assert sorted(sizes) == [*range(1, 1001)] and len(buffers) > 1

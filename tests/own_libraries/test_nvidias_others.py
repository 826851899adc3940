"""NVIDIA's other libraries, described as a user would: their real headers, and a few lines of C in place of each."""

import copy
import ctypes
import gc
import subprocess
import weakref

import numpy as np
import pytest
from support.arrays import Library, Tensor
from support.builds import cudagen
from support.own import bound
from support.streams import goes_unaided, is_gone, simulated
from support.toolkits import ROOT, located
from support.values import ADDRESS

HEAD = """
[library]
title = "{name}"
headers = ["{header}"]
wheel = "{wheel}"
headers_only = true
soname = "{soname}"
shares_types_with = ["{lender}"]
"""
LIBRARIES = {
    "cudnn": ("cudnn_graph.h", "nvidia-cudnn-cu13==9.16.0.29", "libcudnn.so.9"),
    "nvcomp": ("nvcomp/lz4.h", "nvidia-libnvcomp-cu13==5.1.0.21", "libnvcomp.so.5"),
    "cutensor": ("cutensor.h", "cutensor-cu13==2.4.1", "libcutensor.so.2"),
    "cupti": ("cupti_activity.h", "nvidia-cuda-cupti==13.1.115", "libcupti.so.13"),
    "cusparselt": ("cusparseLt.h", "nvidia-cusparselt-cu13==0.8.1", "libcusparseLt.so.0"),
}
CUDNN = """
[choices]
CUDNN_TYPE_INT64 = "list of int64_t"
CUDNN_TYPE_FLOAT = "float"
[functions]
cudnnBackendSetAttribute.arrayOfElements = { role = "variant_in", selector = "attributeType", count = "elementCount" COUNTS }
cudnnBackendSetAttribute.elementCount = "variant_size"
cudnnBackendGetAttribute.arrayOfElements = { role = "variant_out", selector = "attributeType", count = "requestedElementCount", used = "elementCount" COUNTS }
cudnnBackendGetAttribute."requestedElementCount elementCount" = "variant_size"
[python]
status = "cudnnStatus_t"
raises = true
"""


def written(folder, name, rest):
    header, wheel, soname = LIBRARIES[name]
    lender = "cusparse" if name == "cusparselt" else "runtime"
    (folder / f"{name}.toml").write_text(HEAD.format_map(locals()) + rest)
    return folder / f"{name}.toml"


def module_of(toml, code, *only, folder=None):
    """The C is compiled against the same headers, and loaded under the library's name."""
    place = located("13.1", toml)
    soname, path = place.library.source.soname, (folder or toml.parent) / "stand_in.so"
    command = ["cc", "-shared", "-fPIC", "-w", f"-Wl,-soname,{soname}", *place.include_flags, "-xc", "-", "-o", path]
    subprocess.run(command, input=place.library.includes(place.headers) + code, text=True, check=True)
    ctypes.CDLL(str(path))
    return bound(toml, "--cuda-version", "13.1", *(word for each in only for word in ("--only", each)), folder=folder)


def test_cudnn_counts_a_list_in_elements(tmp_path):
    code = """
    #include <string.h>
    static char kept[800]; static int64_t count;
    cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t n, const void *values) {
        return count = n, memcpy(kept, values, n * (type == CUDNN_TYPE_FLOAT ? 4 : 8)), 0;
    }
    cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t room, int64_t *n, void *values) {
        return *n = count, memcpy(values, kept, (room < count ? room : count) * (type == CUDNN_TYPE_FLOAT ? 4 : 8)), 0;
    }
    """
    toml = written(tmp_path, "cudnn", CUDNN.replace("COUNTS", ""))
    result = cudagen("generate", "--cuda-version", "13.1", "--library", toml, cwd=tmp_path)
    assert result.returncode == 2 and 'counts = "elements" or counts = "bytes"' in result.stderr
    toml = written(tmp_path, "cudnn", CUDNN.replace("COUNTS", ', counts = "elements"'))
    cudnn = module_of(toml, code, "cudnnBackend?etAttribute")
    kinds = cudnn.cudnnBackendAttributeType_t
    for kind, value in (
        (kinds.CUDNN_TYPE_INT64, [*range(2**40, 2**40 + 50)]),
        (kinds.CUDNN_TYPE_INT64, []),
        (kinds.CUDNN_TYPE_FLOAT, 1.5),
    ):
        cudnn.cudnnBackendSetAttribute(0, 0, kind, value)
        assert cudnn.cudnnBackendGetAttribute(0, 0, kind) == value
    cudnn.cudnnBackendSetAttribute(0, 0, kinds.CUDNN_TYPE_INT64, np.array([3, 4]))
    assert cudnn.cudnnBackendGetAttribute(0, 0, kinds.CUDNN_TYPE_INT64) == [3, 4]


def test_nvcomps_default_options(tmp_path):
    start = '[types]\nnvcompBatchedLZ4CompressOpts_t = { starts_as = "nvcompBatchedLZ4%sDefaultOpts" }'
    result = cudagen(
        "generate",
        "--cuda-version",
        "13.1",
        "--library",
        written(tmp_path, "nvcomp", start % "Decompress"),
        cwd=tmp_path,
    )
    assert result.returncode == 2 and "a value of that struct" in result.stderr
    code = "const void *defaults = &nvcompBatchedLZ4CompressDefaultOpts;"
    nvcomp = module_of(written(tmp_path, "nvcomp", start % "Compress"), code, "*DefaultOpts")
    changed = nvcomp.nvcompBatchedLZ4CompressDefaultOpts
    by_c = ctypes.string_at(ctypes.c_void_p.in_dll(ctypes.CDLL("libnvcomp.so.5"), "defaults"), len(bytes(changed)))
    changed.data_type = 3
    assert bytes(nvcomp.nvcompBatchedLZ4CompressOpts_t()) == bytes(nvcomp.nvcompBatchedLZ4CompressDefaultOpts) == by_c


def test_cutensors_exported_variables(tmp_path):
    code = f"const cutensorComputeDescriptor_t CUTENSOR_COMPUTE_DESC_32F = (void *){ADDRESS};"
    cutensor = module_of(written(tmp_path, "cutensor", ""), code, "CUTENSOR_COMPUTE_DESC_*")
    assert cutensor.cutensorComputeDescriptor_t(ADDRESS) == cutensor.CUTENSOR_COMPUTE_DESC_32F
    with pytest.raises(cutensor.LoadError, match="CUTENSOR_COMPUTE_DESC_64F"):
        cutensor.CUTENSOR_COMPUTE_DESC_64F  # noqa: B018
    assert "CUTENSOR_COMPUTE_DESC_32F" in set(dir(cutensor)) - set(cutensor.__all__)


def test_cuptis_callbacks_last_and_have_no_user_data(tmp_path):
    code = """
    static CUpti_BuffersCallbackRequestFunc request; static CUpti_BuffersCallbackCompleteFunc complete;
    CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) { return request = a, complete = b, 0; }
    CUptiResult cuptiActivityFlushAll(uint32_t flag) { uint8_t *buffer; size_t size, most; request(&buffer, &size, &most); complete(0, flag, buffer, size, 7); return 0; }
    """
    toml = '[functions]\ncuptiActivityRegisterCallbacks."funcBufferRequested funcBufferCompleted" = "callback"'
    cupti = module_of(written(tmp_path, "cupti", toml), code, "cuptiActivityRegisterCallbacks", "cuptiActivityFlushAll")
    seen = []

    def request(buffer, size, most):
        ctypes.c_void_p.from_address(buffer).value, ctypes.c_size_t.from_address(size).value = ADDRESS, 4096

    for number in range(64):
        cupti.cuptiActivityRegisterCallbacks(request, lambda *given, number=number: seen.append((number, *given[1:])))
        cupti.cuptiActivityFlushAll(3)
    gc.collect()
    cupti.cuptiActivityFlushAll(3)
    assert seen == [(number, 3, ADDRESS, 4096, 7) for number in (*range(64), 63)]
    with pytest.raises(ValueError, match="64 callables of this type are kept already"):
        cupti.cuptiActivityRegisterCallbacks(request, print)


def test_cusparselts_handles_are_the_callers_structs(tmp_path):
    toml = """
    prelude = "#include <stdalign.h>"
    [notes]
    cusparseLtDenseDescriptorInit = { on = "matDescr", elements_of = "rows * cols" }
    [functions]
    cusparseLtDenseDescriptorInit.matDescr = "reference"
    cusparseLtSpMMACompress2.d_dense = { role = "source", size = "elements_of(sparseMatDescr)" }
    """
    code = 'int init() __asm__("cusparseLtDenseDescriptorInit"), compress() __asm__("cusparseLtSpMMACompress2");'
    code += "int init() { return 0; } int compress() { return 0; }"
    lt = module_of(written(tmp_path, "cusparselt", toml), code, "*DenseDescriptorInit", "*Compress2")

    def compress(matrix, size):
        return lt.cusparseLtSpMMACompress2(None, matrix, 1, 0, bytes(size), 0, 0, 0)

    for rows in (4, 8):
        matrix = lt.cusparseLtMatDescriptor_t()
        assert compress(matrix, 1) == 0  # nothing is known of it, though it may lie where the last one did
        lt.cusparseLtDenseDescriptorInit(None, matrix, rows, 4, 4, 16, 0, 1)
        assert compress(matrix, 4 * rows) == compress(copy.copy(matrix), 1) == 0
        with pytest.raises(ValueError, match=f"needs {4 * rows}"):
            compress(matrix, 4 * rows - 1)
        del matrix


def test_cudss_has_its_stream_noted(fake, tmp_path):
    code = """
    #define MAKES(name, ...) int name##_(__VA_ARGS__) __asm__(#name); int name##_(__VA_ARGS__)
    static char places[64], *next = places;
    MAKES(cudssCreate, void **made) { return *made = next++, 0; }
    MAKES(cudssMatrixCreateDn, void **made) { return *made = next++, 0; }
    MAKES(cudssMatrixCreateCsr, void **made) { return *made = next++, 0; }
    MAKES(cudssMatrixDestroy) { return 0; } MAKES(cudssSetStream) { return 0; } MAKES(cudssExecute) { return 0; }
    """
    cudss = module_of(f"{ROOT}/examples/cudss/cudss.toml==0.8.0.10", code, folder=tmp_path)
    home, other, single, index = ADDRESS + 0x100, ADDRESS + 0x200, cudss.DataType.R_32F, cudss.DataType.R_32I
    with pytest.raises(ValueError, match="has 2 elements, but needs 3"):
        cudss.matrix_create_csr(
            2, 2, 1, np.zeros(2, "i4"), None, np.zeros(1, "i4"), np.zeros(1, "f4"), index, index, single, 0, 0, 0
        )
    with simulated(fake) as gpu:
        values, handle = Library(gpu, Tensor, home).full(1), cudss.create()
        matrix, reference = cudss.matrix_create_dn(2, 2, 2, values, single, 0), weakref.ref(values.storage)
        cudss.set_stream(handle, other), cudss.execute(handle, 1, 0, 0, matrix, matrix, matrix)
        cudss.matrix_destroy(matrix)
        del values
        assert gpu.waits == [(other, home)] and not is_gone(reference)
        gpu.run()
        assert goes_unaided(reference)

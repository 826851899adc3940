"""cuBLASLt's attributes, and its arrays as their descriptors have them."""

import ctypes
import enum
import re
import sys
import weakref
from collections import defaultdict
from contextlib import ExitStack
from importlib import import_module

import ml_dtypes
import numpy as np
import pytest
from support.builds import built, imported
from support.fake import load_fake
from support.isolation import run_isolated
from support.math_libraries import OnDevice, module, on_device, package_of
from support.peer import installed, peer
from support.streams import goes_unaided, is_gone, simulated
from support.toolkits import toolkit

HALF, FLOAT, DOUBLE, COMPLEX, INT8, FP8 = 2, 0, 1, 4, 3, 28  # cudaDataType
COMPUTE_32F = 68
HANDLE, STREAM, OTHER_STREAM = 0x7000, 0x51000, 0x52000
ENUMS = {
    "matrix_layout": "MatrixLayoutAttribute",
    "matmul_desc": "MatmulDescAttribute",
    "matrix_transform_desc": "MatrixTransformDescAttribute",
    "emulation_desc": "EmulationDescAttribute",
    "matmul_preference": "MatmulPreferenceAttribute",
    "matmul_algo_config": "MatmulAlgoConfigAttribute",
    "matmul_algo_cap": "MatmulAlgoCapAttribute",
}


@pytest.fixture
def fake():
    return load_fake(library="cublasLt")


@pytest.fixture
def lt(fake):
    """Its descriptors give back the bytes that they were given."""
    stored = defaultdict(bytes)

    def set_attribute(descriptor, attribute, value, size):
        stored[int(descriptor), attribute] = value.read(size)

    def get_attribute(descriptor, attribute, value, size, written):
        known = stored[int(descriptor), attribute].ljust(size, b"\0")
        ctypes.memmove(int(value), known, size)
        if written:
            written[0] = len(known)

    with ExitStack() as stack:
        for kind in ("MatrixLayout", "MatmulDesc", "MatrixTransformDesc", "MatmulPreference"):
            stack.enter_context(fake.on(f"cublasLt{kind}SetAttribute", set_attribute))
            stack.enter_context(fake.on(f"cublasLt{kind}GetAttribute", get_attribute))
        yield module("cublasLt")


def with_attributes(lt, kind, descriptor, attributes):
    for name, value in attributes.items():
        getattr(lt, f"{kind}_set_attribute")(descriptor, getattr(lt, ENUMS[kind])[name.upper()], value)
    return descriptor


def layout(lt, rows, cols, ld=None, type=FLOAT, **others):
    attributes = {"type": type, "rows": rows, "cols": cols, "ld": ld or rows, "batch_count": 1} | others
    return with_attributes(lt, "matrix_layout", lt.matrix_layout_create(type, rows, cols, ld or rows), attributes)


def operation(lt, **attributes):
    defaults = {"scale_type": FLOAT, "bias_data_type": -1, "epilogue_aux_data_type": -1}
    return with_attributes(lt, "matmul_desc", lt.matmul_desc_create(COMPUTE_32F, FLOAT), defaults | attributes)


def multiply(lt, **changes):
    """A 3x4 matrix by a 4x5 one."""
    arguments = {"light_handle": HANDLE, "alpha": 1.0, "beta": 1.0, "algo": None, "stream": 0}
    arguments |= {"workspace": None, "workspace_size_in_bytes": 0}
    for name, shape in {"a": (3, 4), "b": (4, 5), "c": (3, 5), "d": (3, 5)}.items():
        arguments |= {name: on_device(shape), f"{name}desc": changes.get(f"{name}desc") or layout(lt, *shape)}
    lt.matmul(**arguments | {"compute_desc": changes.get("compute_desc") or operation(lt)} | changes)


def needs_exactly(count, call, dtype="float32"):
    call(on_device(count, dtype))
    with pytest.raises(ValueError, match=f"has {count - 1} .* but needs {count}\\b"):
        call(on_device(count - 1, dtype))


@pytest.mark.parametrize(
    ("kind", "name", "value", "dtype"),
    [
        ("matmul_desc", "TRANSA", 1, "i4"),
        ("matmul_desc", "FAST_ACCUM", 1, "i1"),
        ("matmul_desc", "BIAS_DATA_TYPE", -1, "i4"),
        ("matmul_desc", "BIAS_POINTER", 0x7F00_0000_1000, "i8"),
        ("matrix_layout", "LD", -(2**40), "i8"),
        ("matmul_preference", "IMPL_MASK", 2**64 - 1, "u8"),
        ("matmul_preference", "MAX_WAVES_COUNT", 1.5, "f4"),
    ],
)
def test_an_attribute_is_a_value_or_an_address_with_a_size(lt, kind, name, value, dtype):
    put, get = getattr(lt, f"{kind}_set_attribute"), getattr(lt, f"{kind}_get_attribute")
    attribute, cell, written = getattr(lt, ENUMS[kind])[name], np.zeros(1, dtype), np.zeros(1, "u8")
    assert getattr(lt, f"get_{kind}_attribute_dtype")(attribute) is cell.dtype.type
    put(HANDLE, attribute, value)
    assert get(HANDLE, attribute, cell.ctypes.data, cell.nbytes, written.ctypes.data) is None
    assert (cell[0], written[0]) == (value, cell.nbytes)
    for other, given in enumerate((cell.ctypes.data, cell), start=HANDLE + 1):
        put(other, attribute, given, cell.nbytes)
        assert get(other, attribute) == value


def test_the_two_forms_are_not_mistaken_for_each_other(lt):
    transa = lt.MatmulDescAttribute.TRANSA
    with pytest.raises(ValueError, match=r"no memory at address 1\. .* leave the size out"):
        lt.matmul_desc_set_attribute(HANDLE, transa, 1, 4)
    with pytest.raises(OverflowError, match="out of range for int32_t"):
        lt.matmul_desc_set_attribute(HANDLE, transa, np.zeros(1, "i4").ctypes.data | 1 << 40)
    with pytest.raises(ValueError, match="its length is 2, but the size calls for 4"):
        lt.matmul_desc_get_attribute(HANDLE, transa, bytearray(2), 4)
    with pytest.raises(ValueError, match="'size_written': its length is 4"):
        lt.matmul_desc_get_attribute(HANDLE, transa, bytearray(4), 4, bytearray(4))
    with pytest.raises(TypeError, match="read-only"):
        lt.matmul_desc_get_attribute(HANDLE, transa, bytes(4), 4)
    with pytest.raises(TypeError, match="size_written needs size_in_bytes"):
        lt.matmul_desc_get_attribute(HANDLE, transa, size_written=bytearray(8))
    with pytest.raises(TypeError, match="in host memory"):
        lt.matmul_desc_set_attribute(HANDLE, lt.MatmulDescAttribute.BIAS_POINTER, on_device(3), 8)


def test_another_of_our_enums_is_refused_but_not_a_callers_own(lt):
    with pytest.raises(TypeError, match="expected a member of Epilogue"):
        operation(lt, epilogue=lt.Order.ROW)
    made = layout(lt, 1, 1, type=enum.IntEnum("CudaDataType", {"DOUBLE": DOUBLE}).DOUBLE)
    assert lt.matrix_layout_get_attribute(made, lt.MatrixLayoutAttribute.TYPE) == DOUBLE


def test_an_attribute_that_is_newer_than_the_headers_needs_a_size(lt):
    with pytest.raises(ValueError, match="does not know the type"):
        lt.matmul_desc_set_attribute(HANDLE, 99, 1)
    lt.matmul_desc_set_attribute(HANDLE, 99, b"abc", 3)
    assert lt.matmul_desc_get_attribute(HANDLE, 99, bytearray(3)) == b"abc"


@pytest.mark.parametrize("tiles", [[], [7, 20, 600]])
def test_a_list_is_as_long_as_the_library_says(lt, fake, tiles):
    def capability(algo, attribute, values, size, written):
        written[0] = 4 * len(tiles)
        ctypes.memmove(int(values), np.array(tiles, "u4").tobytes(), size)

    with fake.on("cublasLtMatmulAlgoCapGetAttribute", capability):
        assert lt.matmul_algo_cap_get_attribute(lt.MatmulAlgo(), lt.MatmulAlgoCapAttribute.TILE_IDS) == tiles


def test_each_attribute_has_the_type_that_its_comment_begins_a_line_with(lt):
    (header,) = (path for folder in toolkit("13.1", "cublasLt").include_dirs for path in folder.glob("cublasLt.h"))
    stated = re.findall(r"\* +(u?int\d+)_t(?! ?\*)[^/]*/\s*CUBLASLT_(\w+)", header.read_text(errors="replace"))
    prefixes = "MATRIX_LAYOUT MATMUL_DESC MATRIX_TRANSFORM_DESC EMULATION_DESC MATMUL_PREF ALGO_CONFIG ALGO_CAP"
    sizes = {
        f"{prefix}_{member.name}": getattr(lt, f"get_{kind}_attribute_dtype")(member)().nbytes
        for (kind, name), prefix in zip(ENUMS.items(), prefixes.split(), strict=True)
        for member in getattr(lt, name)
    }
    due = {name: np.dtype(dtype).itemsize for dtype, name in stated if name in sizes and "_AVERAGE_" not in name}
    assert len(due) > 60
    assert {name: sizes[name] for name in due} == due


def sizes_in_the_real_library():
    lt = imported("cublasLt", *package_of("cublasLt"))
    descriptors = {
        "matrix_layout": lt.matrix_layout_create(FLOAT, 3, 4, 5),
        "matmul_desc": lt.matmul_desc_create(COMPUTE_32F, FLOAT),
        "matrix_transform_desc": lt.matrix_transform_desc_create(FLOAT),
        "emulation_desc": lt.emulation_desc_create(),
        "matmul_preference": lt.matmul_preference_create(),
        "matmul_algo_config": lt.MatmulAlgo(),
    }
    theirs, ours, written = {}, {}, np.zeros(1, "u8")
    for kind, descriptor in descriptors.items():
        get = getattr(lt, f"{kind}_get_attribute")
        for member in getattr(lt, ENUMS[kind]):
            get(descriptor, member, 0, 0, written)
            theirs[kind, member.name] = int(written[0])
            ours[kind, member.name] = getattr(lt, f"get_{kind}_attribute_dtype")(member)(get(descriptor, member)).nbytes
    assert ours == theirs and len(ours) > 70
    # It has no handle without a GPU, so a call that passes the checks fails in the library.
    with pytest.raises(lt.cuBLASLtError, match="NOT_INITIALIZED"):
        multiply(lt, light_handle=0, adesc=descriptors["matrix_layout"], a=on_device(18))
    with pytest.raises(ValueError, match="has 17 elements, but needs 18"):
        multiply(lt, light_handle=0, adesc=descriptors["matrix_layout"], a=on_device(17))


@pytest.mark.exhaustive
def test_each_attribute_has_the_size_that_the_real_library_has():
    package_of("cublasLt")
    folder = installed("nvidia-cublas==13.2.2.2") / "nvidia/cu13/lib"
    run_isolated(sizes_in_the_real_library, env={"LD_LIBRARY_PATH": folder})


@pytest.mark.parametrize("name", "abcd")
@pytest.mark.parametrize("order", ["COL", "ROW"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_matrix_is_what_its_layout_says(lt, name, order, count):
    rows, columns = (3, 4) if order == "COL" else (4, 3)
    made = layout(lt, rows, columns, 7, DOUBLE, order=lt.Order[order], batch_count=count, strided_batch_offset=35)
    whole, numbers = np.zeros((3, 5, 7)), np.arange(105).reshape(3, 5, 7)

    def call(array):
        multiply(lt, **{name: array, f"{name}desc": made})

    needs_exactly(numbers[:count, :4, :3].max() + 1, call, "float64")
    call(OnDevice(whole[:count, :4, :3]))
    with pytest.raises(ValueError, match="would reach outside"):
        call(OnDevice(whole[:count, :4, :2]))
    with pytest.raises(TypeError, match=f"'{name}': it must hold float64"):
        call(on_device(500))
    with pytest.raises(TypeError, match="host memory"):
        call(whole)


@pytest.mark.parametrize(
    ("attributes", "dtype", "count"),
    [
        ({"order": 2, "ld": 96}, "float32", 96 + 96),  # COL32: two groups of 3 rows
        ({"order": 3, "ld": 512}, "float32", 512 + 32 * 8),
        ({"order": 4, "ld": 1024}, "float32", 2 * 32 * 32),
        ({"batch_mode": 1, "batch_count": 6}, "int64", 6),
        ({"type": COMPLEX, "plane_offset": 512}, "uint8", 512 + 3 * 33 * 4),
    ],
)
def test_the_rarer_layouts(lt, attributes, dtype, count):
    made = layout(lt, 3, 33, **attributes)
    needs_exactly(count, lambda b: multiply(lt, b=b, bdesc=made), dtype)


def test_only_the_result_must_be_writable_and_c_may_be_null_if_beta_is_0(lt):
    fixed = np.zeros(20, "f4")
    fixed.flags.writeable = False
    multiply(lt, a=OnDevice(fixed), b=OnDevice(fixed), c=OnDevice(fixed))
    multiply(lt, c=None, beta=0.0)
    with pytest.raises(TypeError, match="read-only"):
        multiply(lt, d=OnDevice(fixed))
    with pytest.raises(ValueError, match="'c': there is no memory"):
        multiply(lt, c=None)


def test_the_workspace_has_its_size(lt):
    needs_exactly(64, lambda room: multiply(lt, workspace=room, workspace_size_in_bytes=64), "uint8")


@pytest.mark.parametrize(("type", "dtype"), [(HALF, "f2"), (FLOAT, "f4"), (DOUBLE, "f8"), (COMPLEX, "c8"), (10, "i4")])
def test_alpha_and_beta_have_the_scale_type(lt, fake, type, dtype):
    received, size = [], np.dtype(dtype).itemsize
    with fake.on("cublasLtMatmul", lambda *given: received.append(given[2].read(size) + given[7].read(size))):
        multiply(lt, compute_desc=operation(lt, scale_type=type), alpha=2.0, beta=np.array(3, dtype))
    assert received == [np.array([2, 3], dtype).tobytes()]


def test_alpha_and_beta_follow_the_pointer_mode(lt):
    def in_mode(mode, **scalars):
        multiply(lt, compute_desc=operation(lt, pointer_mode=lt.PointerMode[mode]), **scalars)

    in_mode("DEVICE", alpha=on_device(1), beta=on_device(1))
    needs_exactly(3, lambda beta: in_mode("DEVICE_VECTOR", alpha=on_device(3), beta=beta))
    needs_exactly(3, lambda alpha: in_mode("ALPHA_DEVICE_VECTOR_BETA_HOST", alpha=alpha))
    for beta in (None, 0, 0.0):
        in_mode("ALPHA_DEVICE_VECTOR_BETA_ZERO", alpha=on_device(3), beta=beta)
    with pytest.raises(TypeError, match=r"'alpha'.*DEVICE"):
        in_mode("DEVICE")
    with pytest.raises(TypeError, match=r"'beta'.*host"):
        in_mode("HOST", beta=on_device(1))
    with pytest.raises(ValueError, match=r"write 1\.0"):
        in_mode("HOST", alpha=1)


@pytest.mark.parametrize(
    ("name", "attributes", "dtype", "count"),
    [
        ("bias_pointer", {"epilogue": "RELU_BIAS"}, "float32", 3),
        ("bias_pointer", {"epilogue": "BIAS", "bias_data_type": HALF, "bias_batch_stride": 8}, "float16", 8 + 3),
        ("bias_pointer", {"epilogue": "BGRADB"}, "float32", 5),
        (
            "epilogue_aux_pointer",
            {"epilogue": "GELU_AUX", "epilogue_aux_ld": 8, "epilogue_aux_batch_stride": 40},
            "float32",
            40 + 4 * 8 + 3,
        ),
        ("epilogue_aux_pointer", {"epilogue": "DRELU", "epilogue_aux_ld": 128}, "uint8", 5 * 16),
        ("a_scale_pointer", {}, "float32", 1),
        ("b_scale_pointer", {"b_scale_mode": 3}, "float32", 5),
        ("amax_d_pointer", {}, "float32", 1),
    ],
)
def test_a_descriptors_arrays_are_checked_at_the_product(lt, name, attributes, dtype, count):
    attributes = attributes | {"epilogue": lt.Epilogue[attributes.get("epilogue", "DEFAULT")]}
    result = {"ddesc": layout(lt, 3, 5, batch_count=2, strided_batch_offset=15), "d": on_device(30)}

    def call(array):
        multiply(lt, compute_desc=operation(lt, **attributes, **{name: array}), **result)

    needs_exactly(count, call, dtype)
    with pytest.raises(TypeError, match=f"{name.upper()}: .*host memory"):
        call(np.zeros(count, dtype))
    if dtype != "uint8":
        with pytest.raises(TypeError, match=f"{name.upper()}: its array must hold {dtype}"):
            call(on_device(count, "float64"))


def test_a_bias_is_left_alone_where_it_is_unused(lt):
    multiply(lt, compute_desc=operation(lt, epilogue=lt.Epilogue.RELU, bias_pointer=on_device(1, "f8")))


def test_the_bias_of_an_fp8_product_is_wider_than_its_result(lt):
    def call(bias):
        narrow = {"adesc": layout(lt, 3, 4, type=FP8), "ddesc": layout(lt, 3, 5, type=FP8)}
        narrow |= {"a": on_device(12, "u1"), "d": on_device(15, "u1")}
        multiply(lt, compute_desc=operation(lt, epilogue=lt.Epilogue.BIAS, bias_pointer=bias), **narrow)

    needs_exactly(3, call, ml_dtypes.bfloat16)


def test_gelus_matrix_has_the_type_of_c_if_the_result_is_fp8(lt):
    def call(aux):
        narrow = {"cdesc": layout(lt, 3, 5, type=HALF), "ddesc": layout(lt, 3, 5, type=FP8)}
        gelu = operation(lt, epilogue=lt.Epilogue.GELU_AUX, epilogue_aux_ld=3, epilogue_aux_pointer=aux)
        multiply(lt, compute_desc=gelu, c=on_device(15, "f2"), d=on_device(15, "u1"), **narrow)

    needs_exactly(15, call, "float16")


def test_a_handle_of_cublas_will_do_and_no_other(fake):
    load_fake(), load_fake(library="cublas")
    only = ("cublasCreate", "cublasLtMatmulPreferenceCreate", "cublasLtMatmulAlgoGetIds")
    folder = built(libraries=("cublas", "cublasLt"), package="both_blas", only=only)
    cublas, lt = (imported(name, folder, "both_blas") for name in ("cublas", "cublasLt"))
    with fake.on("cublasLtMatmulAlgoGetIds") as calls:
        lt.matmul_algo_get_ids(handle := cublas.create(), cublas.ComputeType.COMPUTE_32F, *[np.float32] * 5, 1)
    assert calls[-1].arguments["lightHandle"] == handle
    with pytest.raises(TypeError, match="expected a Handle of cublasLt"):
        lt.matmul_algo_get_ids(lt.matmul_preference_create(), COMPUTE_32F, *[np.float32] * 5, 1)


def test_a_batch_needs_an_alpha_for_each_of_its_matrices(lt):
    batch = {"ddesc": layout(lt, 3, 5, batch_count=8, strided_batch_offset=15), "d": on_device(120)}
    mode = {"pointer_mode": lt.PointerMode.ALPHA_DEVICE_VECTOR_BETA_HOST, "alpha_vector_batch_stride": 4}
    needs_exactly(7 * 4 + 3, lambda alpha: multiply(lt, compute_desc=operation(lt, **mode), alpha=alpha, **batch))


def test_a_result_may_not_share_memory_with_its_descriptors_arrays(lt):
    d = on_device((3, 5))
    with pytest.raises(ValueError, match="shares memory with BIAS_POINTER of 'compute_desc'"):
        multiply(lt, compute_desc=operation(lt, epilogue=lt.Epilogue.BIAS, bias_pointer=d), d=d)


@pytest.mark.parametrize("ending", ["destroyed", "a value", "an address and a size"])
def test_a_descriptor_keeps_an_array_until_it_is_replaced(lt, ending):
    bias, attribute = on_device(3), lt.MatmulDescAttribute.BIAS_POINTER
    descriptor, reference = operation(lt, bias_pointer=bias, a_scale_pointer=on_device(1)), weakref.ref(bias)
    assert lt.matmul_desc_get_attribute(descriptor, attribute) == bias.address
    del bias
    lt.matmul_desc_set_attribute(descriptor, lt.MatmulDescAttribute.A_SCALE_POINTER, None)
    assert not is_gone(reference)
    if ending == "destroyed":
        lt.matmul_desc_destroy(descriptor)
    else:
        lt.matmul_desc_set_attribute(descriptor, attribute, *([None] if ending == "a value" else [bytes(8), 8]))
    assert is_gone(reference)


def test_a_product_waits_for_its_bias_and_keeps_it_until_it_has_run(lt):
    with simulated(load_fake()) as gpu:
        bias, order = on_device(3, stream=OTHER_STREAM), []
        gpu.queue(OTHER_STREAM, lambda: order.append("bias"))
        descriptor, reference = operation(lt, epilogue=lt.Epilogue.BIAS, bias_pointer=bias), weakref.ref(bias)
        multiply(lt, compute_desc=descriptor, stream=STREAM)
        lt.matmul_desc_destroy(descriptor)
        del bias
        assert not is_gone(reference)
        gpu.run(STREAM)
        assert order == ["bias"]
        gpu.run()
        assert goes_unaided(reference)


def test_a_destroyed_descriptor_or_one_of_another_kind_is_refused(lt):
    destroyed = layout(lt, 3, 4)
    lt.matrix_layout_destroy(destroyed)
    with pytest.raises(ValueError, match="'adesc': this MatrixLayout has been destroyed"):
        multiply(lt, adesc=destroyed)
    with pytest.raises(TypeError, match="expected a MatrixLayout"):
        multiply(lt, adesc=operation(lt))


def test_a_transform(lt):
    descriptor = with_attributes(lt, "matrix_transform_desc", HANDLE, {"scale_type": DOUBLE})
    source, target = layout(lt, 3, 4), layout(lt, 3, 4, 4, INT8, order=lt.Order.ROW)

    def transform(a=None, c=None, alpha=1.0):
        a, c = a or on_device(12), c or on_device(12, "i1")
        lt.matrix_transform(HANDLE, descriptor, alpha, a, source, 0.0, None, None, c, target, 0)

    needs_exactly(12, lambda a: transform(a=a))
    needs_exactly(12, lambda c: transform(c=c), "int8")
    with pytest.raises(TypeError, match="'alpha': it must hold float64"):
        transform(alpha=np.ones(1, "f4"))


def test_heuristics(lt, fake):
    def suggest(*given):
        results, count = given[-2:]
        results[0].workspaceSize, results[1].workspaceSize, count[0] = 10, 20, 2

    results, count = lt.MatmulHeuristicResult(3), np.zeros(1, "i4")
    with fake.on("cublasLtMatmulAlgoGetHeuristic", suggest):
        assert lt.matmul_algo_get_heuristic(*[HANDLE] * 7, 3, results) == 2
        assert lt.matmul_algo_get_heuristic(*[HANDLE] * 7, 3, results.ptr, count.ctypes.data) is None
        with pytest.raises(ValueError, match="has 3 elements, but needs 4"):
            lt.matmul_algo_get_heuristic(*[HANDLE] * 7, 4, results)
    assert results[: count[0]]["workspace_size"].tolist() == [10, 20]
    assert results[[1, 0]].workspace_size.tolist() == [20, 10] and not len(results[[]])
    results[2] = results[1]._data
    assert np.frombuffer(results, lt.matmul_heuristic_result_dtype)["workspace_size"].tolist() == [10, 20, 20]

    with fake.on("cublasLtMatmul") as calls:
        for algo in (results[1], results[1].algo, results[1].ptr, lt.MatmulAlgo.from_ptr(results[1].ptr)):
            multiply(lt, algo=algo)
            assert calls[-1].arguments["algo"] == results.ptr + lt.sizeof(lt.MatmulHeuristicResult)
    with pytest.raises(ValueError, match="empty"):
        multiply(lt, algo=results[:0])


def test_only_the_ids_that_were_found_come_back(lt, fake):
    def find(*given):
        ids, count = given[-2:]
        ids[0], ids[1], count[0] = 5, 21, 2

    with fake.on("cublasLtMatmulAlgoGetIds", find):
        assert lt.matmul_algo_get_ids(HANDLE, COMPUTE_32F, *[FLOAT] * 5, 8) == [5, 21]


def start_nvmath():
    for library in ("cublas", "cublasLt", "cufft"):
        sys.modules[f"nvmath.bindings.{library}"] = module(library)
    import_module("nvmath.fft")
    advanced = import_module("nvmath.linalg.advanced")
    assert advanced.MatmulEpilog is module("cublasLt").Epilogue
    algorithm = advanced.Algorithm(module("cublasLt").MatmulHeuristicResult(2)[1])
    with load_fake(library="cublasLt").on("cublasLtMatmulAlgoConfigGetAttribute", write_7):
        assert algorithm.algorithm_id == 7


def write_7(algo, attribute, value, size, written):
    ctypes.c_int32.from_address(value).value, written[0] = 7, 4


def test_nvmath_starts_on_our_modules():
    package_of("cublas"), package_of("cublasLt"), package_of("cufft")
    folders = installed("nvmath-python==1.1.0", "cuda-pathfinder"), installed("cuda-core==0.5.1"), peer("13.1")
    run_isolated(start_nvmath, path=folders)

"""`kernel[grid, block](...)` on a simulated GPU, with kernels that the real NVRTC has compiled."""

import ctypes
import struct
import weakref
from importlib import import_module

import numpy as np
import pytest
from support.arrays import CupyArray, Immutable, Interfaced, Library, Tensor, tensor_map
from support.streams import LEGACY, PRIMARY, goes_unaided, is_gone
from support.toolkits import model
from support.values import ADDRESS, CPU, Dlpack, Tabled, _tensor_in

HOME, OTHER = ADDRESS + 0x100, ADDRESS + 0x200
SOURCE = """
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuComplex.h>
struct Point { float x; int id; };
struct Flags { unsigned a : 3, b : 5; };
struct Node { Node *next; };
__global__ void saxpy(float a, const float *x, float *y, int n) {}
extern "C" __global__ void bytes(unsigned char *target, const unsigned char *source) {}
__global__ void kinds(void *any, char *text, float4 *quads, __half2 *pairs, Point *points, float **rows, Node *nodes) {}
__global__ void values(cuComplex z, Point point, Flags flags, bool is_on) {}
__global__ void described(const __grid_constant__ CUtensorMap map, cudaTextureObject_t texture) {}
__global__ void nothing() {}
"""


@pytest.fixture
def ops(kernels, launches):
    return kernels.compile(SOURCE, arch="sm_90")


def floats(*shape, dtype="f4"):
    return Tabled(np.zeros(shape, dtype))


def test_the_driver_gets_the_sizes_and_the_arguments(ops, launches):
    x, y, launches.sizes = floats(4), floats(2, 2), (4, 8, 8, 4)
    ops.saxpy[3, 256](2, x, y, np.int64(4))
    ops.saxpy[(3, np.int32(2)), [8, 4, 2]](2.0, n=4, y=y, x=x)
    expected = [
        struct.pack("f", 2),
        *(struct.pack("P", each.array.ctypes.data) for each in (x, y)),
        struct.pack("i", 4),
    ]
    assert [each["sizes"] for each in launches] == [[3, 1, 1, 256, 1, 1], [3, 2, 1, 8, 4, 2]]
    assert all(each["data"] == expected and each["symbol"] == "_Z5saxpyfPKfPfi" for each in launches)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": floats(4, dtype="f8")}, TypeError, r"^saxpy\(\) argument 'x': it must hold float32, and this Tabled holds float64$"),
        ({"x": floats(4, dtype="u1")}, TypeError, "holds uint8"),
        ({"x": floats(4, dtype="c8")}, TypeError, "holds complex64"),
        ({"x": np.zeros(4, "f4,f4")}, TypeError, "holds structs"),
        ({"y": Tabled(np.zeros((2, 3), "f4").T)}, ValueError, "'y': it must be in row order .* kernels.strided"),
        ({"y": Tabled(np.zeros(8, "f4")[::2])}, ValueError, "no gaps"),
        ({"y": Tabled(read_only(np.zeros(4, "f4")))}, TypeError, "'y': it is written to"),
        ({"x": np.zeros(4, "f4")}, TypeError, "'x': this ndarray is in host memory that the GPU cannot read"),
        ({"x": Dlpack(np.zeros(4, "f4"), CPU)}, TypeError, "host memory"),
        ({"x": 4}, TypeError, r"expected an array for const float \*, and 4 is too small"),
        ({"n": 4.0}, TypeError, "'n': expected an integer, for int, not float"),
        ({"n": 1 << 31}, OverflowError, "'n': 2147483648 is out of range for int"),
        ({"n": np.array(4)}, TypeError, "not ndarray"),
        ({"a": np.array(2.0)}, TypeError, "'a': expected a number, for float"),
        ({"a": 1e39}, OverflowError, "'a'"),
        ({"m": 1}, TypeError, r"saxpy\(float a, const float \*x, float \*y, int n\) got an unexpected keyword argument 'm'"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_and_never_launched(change, error, message, ops, gpu, launches):
    gpu.pinned = False
    for grid in (1, 0):
        with pytest.raises(error, match=message):
            ops.saxpy[grid, 1](**{"a": 1.0, "x": floats(4), "y": floats(4), "n": 4} | change)
    assert not launches


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda k: k[1, 1](1.0, None, None), TypeError, "is missing argument 'n'"),
        (lambda k: k[1, 1](1.0, None, None, 1, 2), TypeError, "takes 4 arguments, but got 5"),
        (lambda k: k[1, 1](1.0, None, None, 1, a=2), TypeError, "multiple values for argument 'a'"),
        (lambda k: k(1.0, None, None, 1), TypeError, r"as in saxpy\[blocks, threads\]"),
        (lambda k: k[1], TypeError, r"expected saxpy\[grid, block\]"),
        (lambda k: k[1, 1, 0, 0], TypeError, "`configure`"),
        (lambda k: k[7 / 2, 1], TypeError, "grid takes integers, not float"),
        (lambda k: k[-1, 1], ValueError, "not -1"),
        (lambda k: k[1, (1, 1, 1, 1)], ValueError, "the block has 1 to 3 sizes"),
        (lambda k: k.configure(1, 1, stream="side"), TypeError, "saxpy: stream: expected"),
        (lambda k: k.configure(1, 1, attributes=[1]), TypeError, "CUlaunchAttribute"),
    ],
)
def test_a_wrong_use(use, error, message, ops):
    with pytest.raises(error, match=message):
        use(ops.saxpy)


def test_what_else_a_pointer_takes(ops, kernels, driver, launches):
    matrix, launches.sizes = np.zeros((4, 6), "f4"), (4, 8)
    for given, address in [
        (kernels.strided(Tabled(matrix.T)), matrix.ctypes.data),
        (kernels.strided(Dlpack(matrix[::-1, 1::2])), matrix[3, 1:].ctypes.data),
        (Tabled(read_only(matrix[:, :][1:])), matrix[1].ctypes.data),
        (Tabled(matrix[:1].T), matrix.ctypes.data),
        (driver.CUdeviceptr(ADDRESS), ADDRESS),
        (ctypes.c_void_p(ADDRESS), ADDRESS),
        (matrix, matrix.ctypes.data),  # page-locked
    ]:
        ops.saxpy[1, 1](1, given, None, 0)
        assert launches[-1]["data"][1] == struct.pack("P", address)
    with pytest.raises(TypeError, match="must hold float32"):
        ops.saxpy[1, 1](1, kernels.strided(floats(4, dtype="i4")), None, 0)


def test_each_kind_of_pointer(ops):
    point = np.dtype([("a", "f4"), ("b", "u4")])
    aligned = np.zeros(64, "f4")
    aligned = aligned[-aligned.ctypes.data // 4 % 4 :]
    taken = {
        "any": [floats(2, dtype="f8")], "text": [floats(2)], "quads": [Tabled(aligned), Tabled(aligned[:8].view("c8"))],
        "pairs": [floats(4, dtype="f2")], "points": [floats(16, dtype="u1"), np.zeros(2, point)],
        "rows": [floats(2, dtype="i8")], "nodes": [np.zeros(2, [("next", "u8")])],
    }  # fmt: skip
    refused = [
        ("quads", Tabled(aligned[1:]), "multiple of 16 bytes, for float4"),
        ("quads", floats(4, dtype="i4"), "must hold float32"),
        ("pairs", Tabled(np.zeros(4, "f2")[1:]), "multiple of 4"),
        ("points", floats(4), "bytes or structs like Point, .* it holds float32"),
        ("points", np.zeros(2, "f4,f4"), "nothing like Point.id at byte 4"),
        ("points", np.zeros(2, "f4,i4,i4"), "12 bytes, and Point has 8"),
        ("points", Tabled(np.zeros(17, "u1")[1:]), "multiple of 4"),
        ("rows", floats(2), "must hold uint64"),
    ]
    for name, values in taken.items():
        for value in values:
            ops.kinds[1, 1](**dict.fromkeys(taken) | {name: value})
    for name, value, message in refused:
        with pytest.raises((TypeError, ValueError), match=f"'{name}': .*{message}"):
            ops.kinds[1, 1](**dict.fromkeys(taken) | {name: value})


def test_a_pointer_to_a_struct_that_is_only_declared(kernels, launches):
    launch = kernels.compile("struct State; __global__ void k(State *state) {}", arch="sm_90").k[1, 1]
    launch(floats(4, dtype="u1"))
    with pytest.raises(TypeError, match="bytes or structs like State"):
        launch(floats(4))


def test_values_that_know_their_bytes(ops, launches):
    class Point(ctypes.Structure):
        _fields_ = (("x", ctypes.c_float), ("id", ctypes.c_int))

    launches.sizes, flags, record = (8, 8, 4, 1), np.array((9,), [("bits", "u4")]), np.array((1.5, 7), "f4,i4")
    for z, point in [(1 + 2j, Point(1.5, 7)), ((1, 2), record), (np.complex64(1 + 2j), record[()])]:
        ops.values[1, 1](z, point, flags, np.True_)
        assert launches[-1]["data"] == [struct.pack("ff", 1, 2), struct.pack("fi", 1.5, 7), flags.tobytes(), b"\1"]
    for point, bits, message in [
        (np.array((1, 2, 3), "f4,i4,i4"), flags, "'point': it must have 8 bytes, and this ndarray has 12"),
        (
            ctypes.c_double(1),
            flags,
            "'point': expected a dict, a tuple, a ctypes or numpy struct of 8 bytes, for Point",
        ),
        ({"x": 1, "ID": 2}, flags, "Point has the fields x, id, and 'ID' is unknown and 'id' is missing"),
        ({"x": 1, "id": 2.5}, flags, "'point': field 'id': expected an integer"),
        (np.zeros((), "i4,f4"), flags, "not laid out as Point: it has nothing like Point.x at byte 0"),
        (np.datetime64(1, "s"), flags, "'point': expected a dict"),
        (record, {"a": 1, "b": 2}, "'flags': expected a ctypes or numpy struct of 4 bytes"),
    ]:
        with pytest.raises(TypeError, match=message):
            ops.values[1, 1](0, point, bits, True)


@pytest.mark.parametrize("cls", [Tensor, CupyArray, Interfaced])
@pytest.mark.parametrize("home", [HOME, LEGACY])
def test_it_runs_on_its_first_arrays_home_stream_from_any_thread(cls, home, ops, gpu, launches):
    first, second = Library(gpu, cls, home).full(1), Library(gpu, Interfaced, OTHER).full(2)
    contexts, reference = [], weakref.ref(first.storage)
    launches.on_launch = lambda *_: contexts.append(gpu.contexts[-1])
    with gpu.with_no_context():
        ops.bytes[1, 1](first, second)
    del first
    assert launches[0]["stream"] == home and gpu.waits[0][1] == OTHER and is_gone(reference)
    assert contexts == [PRIMARY if home == LEGACY else 0] and not gpu.synchronisations


def test_an_array_that_tells_its_home_leads_one_that_does_not(ops, kernels, gpu, launches):
    both = kernels.compile("__global__ void k(const char *a, const char *b) {}", arch="sm_90").k
    both[1, 1](Library(gpu, Immutable, OTHER).full(1), Library(gpu, Tensor, HOME).full(1))
    ops.nothing[1, 1]()
    assert [each["stream"] for each in launches] == [HOME, LEGACY] and gpu.waits == [(HOME, (LEGACY, PRIMARY))]


def test_on_another_stream_it_follows_the_rule(ops, driver, gpu, launches):
    array, stream = Library(gpu, Tensor, HOME).full(1), driver.CUstream(OTHER)
    launch, reference = ops.bytes.configure(1, 1, stream=stream), weakref.ref(array.storage)
    launch(array, None)
    gpu.captured[HOME] = ADDRESS
    with pytest.raises(ValueError, match=r"bytes\(\): .*stream_of"):
        ops.bytes.configure(1, 1, stream=0)(array, None)
    assert gpu.contexts == [PRIMARY]
    del array
    assert gpu.waits == [(OTHER, HOME)] and not is_gone(reference)
    gpu.run(), driver.cuStreamDestroy(stream)
    assert goes_unaided(reference)
    with pytest.raises(ValueError, match="has been destroyed"):
        launch(None, None)


def test_a_tensor_map_gives_the_stream_and_a_graph_keeps_its_array(ops, driver, gpu, launches):
    array = Library(gpu, Tensor, HOME).full(1)
    reference, gpu.captured[HOME] = weakref.ref(array.storage), ADDRESS
    ops.described[1, 1](tensor_map(driver, array), driver.CUtexObject(3))
    del array
    assert launches[0]["stream"] == HOME and not is_gone(reference)
    gpu.destroy(ADDRESS)
    assert is_gone(reference)


@pytest.mark.parametrize("device", [CPU, 3])  # DLPack has a kind of its own for page-locked memory
def test_a_page_locked_tensor_is_kept_even_on_its_home_stream(device, ops, gpu, launches):
    tensor = Library(gpu, Tensor, HOME).full(1)
    tensor.device, reference = device, weakref.ref(tensor.storage)
    ops.bytes[1, 1](tensor, None)
    del tensor
    assert launches[0]["stream"] == HOME and not is_gone(reference)


def test_arrays_of_two_devices(ops):
    class OnTheSecond(Dlpack):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            ctypes.c_int32.from_address(ctypes.addressof(_tensor_in(capsule)) + 44).value = 1
            return capsule

    with pytest.raises(ValueError, match=r"saxpy\(\): its arrays are on two devices, 0 and 1"):
        ops.saxpy[1, 1](1, floats(4), OnTheSecond(np.zeros(4, "f4")), 4)


def test_a_grid_of_no_blocks_does_nothing(ops, launches):
    ops.saxpy[0, 256](1, floats(0), floats(0), 0), ops.nothing[(4, 0), 1]()
    assert not launches


def test_the_other_settings(ops, driver, fake, launches):
    seen, kinds = [], driver.CUlaunchAttributeID
    priority = driver.CUlaunchAttribute(id=kinds.CU_LAUNCH_ATTRIBUTE_PRIORITY)
    priority.value.priority = -2

    def launch(config, kernel, *_):
        view = driver.CUlaunchConfig(_ptr=int(config))
        given = {each.id: each.value for each in view.attrs}
        cluster = given[kinds.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION].clusterDim
        seen.extend(
            [view.gridDimY, view.blockDimX, view.sharedMemBytes, int(view.hStream), (cluster.x, cluster.y, cluster.z)]
        )
        seen.extend([given[kinds.CU_LAUNCH_ATTRIBUTE_COOPERATIVE].cooperative, given[priority.id].priority])

    with fake.on("cuLaunchKernelEx", launch), fake.on("cuKernelSetAttribute") as calls:
        settings = {"stream": OTHER, "cluster": (2, 2), "cooperative": True, "attributes": [priority]}
        ops.nothing.configure((4, 6), 32, shared_memory=99_000, **settings)()
        ops.nothing.configure(1, 1, shared_memory=98_000)()
        raised = [call.arguments for call in calls if call.name == "cuKernelSetAttribute"]
    assert seen == [6, 32, 99_000, OTHER, (2, 2, 1), 1, -2] and launches[0]["shared_memory"] == 98_000
    most = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    assert [(each["attrib"], each["val"], each["kernel"]) for each in raised] == [
        (most, 99_000, int(ops.nothing.handle))
    ]


def test_a_launch_that_the_driver_refuses_raises_and_is_traced(ops, kernels, launches):
    with import_module("cudabind").trace() as calls:
        ops.saxpy[2, 32](1.5, floats(4), None, 4)
        with pytest.raises(TypeError):
            ops.saxpy[2, 32](1.5, None, None, 4.5)
        launches.on_launch = lambda *_: 701
        with pytest.raises(kernels.DriverError, match="saxpy: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"):
            ops.saxpy[2, 32](1.5, None, None, 4)
    assert [(each.kernel, each.failed, each.status) for each in calls] == [("saxpy", False, 0), ("saxpy", True, None), ("saxpy", True, 701)]  # fmt: skip
    assert "kernels.saxpy(<grid>=[2, 1, 1], <block>=[32, 1, 1], a=1.5, x=" in str(calls[0])
    assert calls[0].caller.file == __file__ and len(launches) == 2


def test_a_tensor_map_from_an_array(kernels, fake, gpu):
    class Shaped(Tabled):
        def __getattr__(self, name):
            return getattr(self.array, name)

    seen, matrix = [], np.zeros((6, 64), "f2")

    def encode(made, data_type, rank, address, shape, strides, box, steps, *rest):
        seen.append((data_type, address, shape[:rank], strides[: rank - 1], box[:rank], steps[:rank], rest))

    with fake.on("cuTensorMapEncodeTiled", encode):
        kernels.tensor_map(Shaped(matrix[:, :32]), (2, 16), swizzle=1)
    assert seen == [(6, matrix.ctypes.data, [32, 6], [128], [16, 2], [1, 1], (0, 1, 0, 0))]
    for array, box, message in [
        (matrix.T, (8, 8), "no gaps"),
        (matrix, (8,), "the box as many"),
        (matrix, (8, 4), "16 bytes"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernels.tensor_map(Shaped(array), box)


def test_the_drivers_numbers_that_the_python_files_hold(kernels):
    loading, maps = (import_module(f"cudabind._kernels.{name}") for name in ("loading", "tensor_maps"))
    held = {f"CU_TENSOR_MAP_DATA_TYPE_{name.upper()}": value for name, value in maps._DATA_TYPES.items()}
    held |= {f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * size}": value for size, value in maps._UNSIGNED_BY_SIZE.items()}
    held |= {
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": loading._CAPABILITY_MAJOR,
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": loading._CAPABILITY_MINOR,
        "CU_STREAM_CAPTURE_MODE_RELAXED": loading._RELAXED,
        "CUDA_ERROR_INVALID_VALUE": loading._INVALID_VALUE,
    }
    assert held == {name: model("13.1").values[name] for name in held}

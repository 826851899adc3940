"""Every function, name and field, beside cuda-bindings."""

from fnmatch import fnmatchcase
from functools import cache

import pytest
from support import differential
from support.builds import built
from support.isolation import run_isolated
from support.peer import peer
from support.toolkits import ROOT

# By the name that docs/migrating.md gives each under. The globs are over "function" and "function/member".
INTENDED = {
    "cuDeviceGetName": ("cuDeviceGetName cuDeviceGetPCIBusId", "what the driver leaves unwritten is NULs"),
    "cuDeviceGetLuid": ("cuDeviceGetLuid", "all 8 bytes come back"),
    "cuTexRefSetBorderColor": ("cuTexRef?etBorderColor", "a colour is four floats, and the peer has room for one"),
    "cuMemGetLocationInfo": ("cu*MemGetLocationInfo", "the list is an output, and the peer has room for one"),
    "cuGraphicsMapResources": (
        "cu*Graphics*apResources cuMemBatchDecompressAsync cu*DevSmResourceSplit",
        "one element with a count of 3 is refused",
    ),
    "cuGraphGetEdges": ("cuGraphGetEdges cuGraphNodeGetDependen*", "13.1.1 returns edge data that it has freed"),
    "cuGraphExecUpdate": (
        "cu*GraphExecUpdate cuGetProcAddress cudaGetDriverEntryPoint* nvrtc*BundledHeaders*",
        "an output that describes a failure is returned",
    ),
    "CU_JIT_GLOBAL_SYMBOL_ADDRESSES": ("cuLibraryLoad*/*_ADDRESSES", "13.1.1 passes rubbish for the list"),
    "CU_JIT_WALL_TIME": ("*/CU_JIT_WALL_TIME", "a float is passed in the word itself"),
    "CU_MEMPOOL_ATTR_LOCATION_TYPE": (
        "cuMemPoolGetAttribute/*_TYPE* cuMemRangeGetAttribute*/*_TYPE",
        "an enum's member comes back, not a bare int",
    ),
    "cuVDPAUGetDevice": ("cuVDPAUGetDevice cuVDPAUCtxCreate", "the function's address is passed, not the address of that"),
    "cudaVDPAUSetVDPAUDevice": ("cudaVDPAUSetVDPAUDevice", "the runtime is asked, and the peer answers by itself"),
}  # fmt: skip
# The peer refuses these values, and we take them. Its manual lists the attributes that it knows.
PEER_REFUSALS = ("Unsupported attribute", "has no attribute 'getPtr'", "has incorrect type")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
CALLED = [
    ("13.1", "driver"),
    ("13.5", "driver"),
    ("13.1", "runtime"),
    ("13.5", "runtime"),
    ("13.1", "nvrtc"),
    ("13.5", "nvrtc"),
]


def of_both(function, release, *arguments):
    packages = (("cudabind", built(release)), ("cuda.bindings", peer(release)))
    return [
        run_isolated(function, package, release, *arguments, path=[folder], env=NO_GPU) for package, folder in packages
    ]


@cache
def signatures(release, library):
    return of_both(differential.signatures, release, library)


@cache
def differing_calls(release, library, status):
    ours, theirs = of_both(differential.observe, release, library, signatures(release, library)[1], status)
    assert ours.keys() == theirs.keys() and len(ours) > {"driver": 440, "runtime": 300, "nvrtc": 20}[library]
    return {
        key: (ours[key], answer)
        for key, answer in theirs.items()
        if (ours[key] != answer or isinstance(answer["returned"], str))
        and not any(refusal in str(answer["returned"]) for refusal in PEER_REFUSALS)
    }


def reasons_for(key):
    return {name for name, (globs, _) in INTENDED.items() if any(fnmatchcase(key, glob) for glob in globs.split())}


@pytest.mark.parametrize("status", [0, 1], ids=["success", "failure"])
@pytest.mark.parametrize(("release", "library"), CALLED)
def test_c_receives_the_same_and_python_gets_the_same(release, library, status):
    differing = differing_calls(release, library, status)
    assert {key: both for key, both in differing.items() if not reasons_for(key)} == {}


def test_each_intended_difference_is_real_and_documented():
    seen = {
        name
        for pair in CALLED
        for status in (0, 1)
        for key in differing_calls(*pair, status)
        for name in reasons_for(key)
    }
    assert seen == INTENDED.keys()
    guide = (ROOT / "docs/migrating.md").read_text()
    assert [name for name in INTENDED if f"`{name}`" not in guide] == []


@pytest.mark.parametrize(("release", "library"), CALLED)
def test_arguments_have_the_same_order(release, library):
    """That the peer's keywords work is shown by the calls above."""
    renamed = {"length": "len", "typename": "type", "pformat": "format", "numbytes": "bytes", "input_": "input"}
    ours, theirs = signatures(release, library)
    for name in (name for name in theirs if not name.endswith("MemGetLocationInfo")):
        expected = [renamed.get(parameter, parameter) for parameter, *_ in theirs[name]]
        assert [renamed.get(p, p) for p, *_ in ours[name]][: len(expected)] == expected, name
        assert sum(required for *_, required in ours[name]) <= sum(required for *_, required in theirs[name]), name


def test_the_runtime_has_what_the_peer_omits():
    ours, theirs = signatures("13.1", "runtime")
    omitted = {name for name in ours.keys() - theirs.keys() if not name.startswith(("cudaGL", "make_"))}
    assert len(omitted) >= 21 and "cudaLaunchKernel" in omitted


@pytest.mark.parametrize(
    ("release", "library"), [*CALLED, ("13.1", "nvvm"), ("13.1", "nvjitlink"), ("13.5", "nvfatbin")]
)
def test_enums_constants_and_struct_fields_are_the_same(release, library):
    ours, theirs = of_both(differential.names, release, library)
    assert theirs and theirs.keys() <= ours.keys()
    for name, expected in theirs.items():
        if isinstance(expected, dict):
            assert {key: ours[name].get(key) for key in expected} == expected, name
        else:
            assert ours[name] == expected, name

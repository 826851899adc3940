"""Code that was written for nvmath.bindings moves over by its import: the same calls of both, on one fake library."""

import contextlib
import ctypes
import enum
import inspect
import re

import pytest
from cudagen.model import Enum, Pointer, Scalar, declaration
from support.fake import load_fake
from support.fake_memory import Address
from support.isolation import run_isolated
from support.math_libraries import module, package_of
from support.peer import NVMATH, installed, nvmath_binding
from support.toolkits import model

ARENA = (ctypes.c_char * (1 << 20))()  # addresses are in real memory, which a scalar's must be
TEXT = ctypes.create_string_buffer(b"some text")
# nvmath loads these first.
NEEDED_BY = {
    "cublas": ["cublasLt"],
    "cufft": ["nvjitlink"],
    "cusparse": ["nvjitlink"],
    "cusolverDn": ["nvjitlink", "cublasLt", "cublas", "cusparse"],
}
# By library: a pattern for differences that are meant, with the reason.
INTENDED = {
    "cublas": {"c(sy|he)rk(3m)?_ex.*'ctype': it must be C_32F": "the library would write past a narrower result"},
    "cublasLt": {
        "MatmulBatchInvarianceFlags: ours is missing|MatmulTile.TILE_4x1: ours is 'missing'": "they came after 13.1",
        r"disable_cpu_instructions_set_mask: .*, None\), and ours .*, 0\)": "C's result is the former mask",
        r"matmul_algo_get_ids: .*\((\d[\d, ]*)\)\), and ours .*\[\1\]\)": "ours gives a list, and theirs a tuple",
    },
    "cufft": {
        r"xt_set_jit_callback: theirs gives \('TypeError'": "ours takes the symbol's name as text too",
        "exec_.*made for another type of transform": "this test gives one plan to them all",
    },
    "cusolverDn": {"(c[key]_|irs_x)gels_buffer_size": "the library uses more than it tells"},
    "cusolver": {"EigComp: ours is missing": "it came with CUDA 13.2"},
    "curand": {r"get_(direction_vectors|scramble_constants).*'size'": "C has no `size`; test_curand.py covers these"},
    "cusparse": {
        "create_.*needs indices of 32 or 64 bits": "the library would misread narrower ones",
        "(SpMatStorage|SymmetryType|ApiParam|Sp(MVOp|MatConvert|GEAM)Alg|get_api_param_dtype): ours is m": "after 13.1",
        "sp_mv_op_(create_descr|buffer_size): theirs takes .*'alg'": "that parameter came with CUDA 13.3",
        r"sp_mv_op_set_global_user_data: theirs gives \('TypeError'": "ours takes the name as text too",
    },
}


def squeezed(name):
    return re.sub(r"_v\d$|_", "", name).lower()


def c_function(api, name):
    """The one that a Python name stands for."""
    by_name = {squeezed(re.sub("^cu[a-z]+(Dn|Lt)?", "", each.name)): each for each in reversed(api.functions)}
    return by_name.get(squeezed(name))


def value_for(api, parameter, position):
    """Each is distinct, so that a mistaken order shows."""
    definition = api.definition(parameter.type)
    if declaration(parameter.type) == "const char *":
        return f"text {position}"
    if isinstance(api.resolve(parameter.type), Pointer):
        return ctypes.addressof(ARENA) + 4096 * (position + 1) + -ctypes.addressof(ARENA) % 256
    if isinstance(definition, Enum):
        return definition.members[position % len(definition.members)].value
    return position + 0.5 if isinstance(definition, Scalar) and definition.kind == "float" else position + 1


def observed(fake, function, call, arguments, status):
    """What the library received, and what came back."""
    api, received = fake.api, []

    def handler(*values):
        received.clear()
        for position, (parameter, value) in enumerate(zip(function.signature.parameters, values, strict=True)):
            is_made_by_wrapper = isinstance(value, Address) and not 0 <= value - ctypes.addressof(ARENA) < len(ARENA)
            if declaration(parameter.type) == "const char *":
                received.append(value.read())
            elif not is_made_by_wrapper:
                received.append(value + 0 if isinstance(value, int | float) else bytes(value))
            elif value and not getattr(parameter.type.to, "const", False):
                target = api.definition(value.target)
                value[0] = target.members[-1].value if isinstance(target, Enum) else 0x7000 + position
        return ctypes.addressof(TEXT) if declaration(function.signature.result) == "const char *" else status

    with fake.on(function.name, handler) as calls:
        try:
            result = call(**arguments)
        except Exception as error:
            return type(error).__name__, getattr(error, "status", str(error))
        symbols = [each.symbol for each in calls if each.name == function.name][-1:]
    return symbols, received, result


def differences_in(library):
    fake, driver, api = load_fake(library=library), load_fake(), model("13.1", library)
    for needed in NEEDED_BY.get(library, ()):
        load_fake(library=needed)
    ctypes.CDLL(fake.path, ctypes.RTLD_GLOBAL)  # or nvmath's cusolver would look for the libraries that it needs
    ours, found, compared = module(library), [], 0
    with driver.on("cuDriverGetVersion", lambda version: version.__setitem__(0, 13010)):
        peer = nvmath_binding(library)
        for name, value in vars(peer).items():
            if name.startswith("_") or getattr(value, "__module__", peer.__name__) != peer.__name__:
                continue
            function = c_function(api, name)
            if isinstance(value, type) or name.endswith("_dtype"):
                found += differences_between(name, value, getattr(ours, name, None))
            elif function and not hasattr(ours, name):
                found.append(f"{name}: ours is missing")
            elif function:
                found += differences_in_calls(fake, function, value, getattr(ours, name))
                compared += 1
    return compared, found


def differences_between(name, their_class, our_class):
    if our_class is None:
        return [f"{name}: ours is missing"]
    if not (isinstance(their_class, type) and issubclass(their_class, enum.Enum)):
        return []
    # Theirs is made from later headers, so only the values that ours has can be compared.
    values = {int(member) for member in our_class.__members__.values()}
    return [
        f"{name}.{key}: ours is {getattr(our_class, key, 'missing')!r}, among {list(our_class.__members__)[:3]}..."
        for key, member in their_class.__members__.items()
        if member in values and getattr(our_class, key, None) != int(member)
    ]


def differences_in_calls(fake, function, their_call, our_call):
    parameters = {squeezed(each.name): (each, at) for at, each in enumerate(function.named_parameters)}
    names = list(inspect.signature(their_call).parameters)
    if not all(squeezed(name) in parameters for name in names):
        return [f"{their_call.__name__}: theirs takes {names}, and C {list(parameters)}"]
    arguments = {name: value_for(fake.api, *parameters[squeezed(name)]) for name in names}
    statuses = fake.api.definition(function.signature.result)
    found = []
    with_texts = [each.name for each in fake.api.functions if re.search("Get(Status|Error)(Name|String)$", each.name)]
    with contextlib.ExitStack() as stack:
        for name in with_texts:
            stack.enter_context(fake.on(name, lambda status: ctypes.addressof(TEXT)))
        for status in (0, statuses.members[1].value) if isinstance(statuses, Enum) else (0,):
            due = observed(fake, function, their_call, arguments, status)
            for call in (our_call, lambda **given: our_call(*given.values())):
                if (seen := observed(fake, function, call, arguments, status)) != due:
                    found.append(f"{their_call.__name__}: theirs gives {due}, and ours {seen}")
    return found[:1]


@pytest.mark.parametrize("library", ["cublas", "cublasLt", "cufft", "cusolver", "cusolverDn", "curand", "cusparse"])
def test_each_name_and_call_is_the_same(library):
    package_of(library)
    compared, found = run_isolated(differences_in, library, path=[installed(*NVMATH)])
    unexpected = [each for each in found if not any(re.match(meant, each) for meant in INTENDED.get(library, ()))]
    assert not unexpected, "\n".join(each[:400] for each in unexpected[:40])
    assert compared > len(model("13.1", library).functions) // 3

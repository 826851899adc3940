"""A call of each function of cuBLAS, made up from its plan: each enum value and type, with sizes that a seed draws."""

import itertools
from functools import partial

import numpy as np
from cudagen.plan import types
from cudagen.plan.regions import Word
from cudagen.spec import roles
from cudagen.spec.expressions import HelperCall
from support.sweep.coverage import TYPE_ENUMS, arrays_of, members_of, size_enums
from support.sweep.memory import numpy_type
from support.sweep.recording import enum_of

BATCH, GROUPS = 3, [1, 2]
DRAWS = ("aligned", "small", "odd", "empty", "padded")
LENGTHS = ("m", "n", "k", "nrhs", "rows", "cols", "M", "N", "K")
USUAL_WORK = (68, 72)  # COMPUTE_32F and COMPUTE_32I
WIDER_TYPES = ("R_16F", "R_32F", "R_32I", "C_32F", "R_64F")
OTHERS = {"algo": -1, "stream": 0, "elemSize": 4, "C_mult": 1, "group_count": len(GROUPS), "group_size": GROUPS}
OTHERS |= dict.fromkeys(("batchCount", "batchSize"), BATCH) | dict.fromkeys(
    ("A_bias", "B_bias", "C_bias", "C_shift"), 0
)


def programs(library):
    for wrapper in library.plan.wrappers:
        if not arrays_of(wrapper) or any(use.role.kept_by for use in arrays_of(wrapper)):
            continue
        shaping = [use for use in size_enums(wrapper) if enum_of(use).name not in TYPE_ENUMS]
        shapes = [dict(zip([use.name for use in shaping], each, strict=True)) for each in itertools.product(*map(members_of, shaping))]  # fmt: skip
        typings = list(_typings(library, wrapper))
        is_twin = wrapper.function.name.endswith("_64")
        for typing in typings:
            # Most types are refused at once. Those of single precision get every shape.
            is_usual = set(typing.values()) <= {0, 4, 68}
            for number, shape in enumerate(shapes if is_usual else [{name: int(name.startswith("transa")) for name in shapes[0]}]):  # fmt: skip
                draws = DRAWS if is_usual else DRAWS[: 1 if is_twin else 3 : 2]
                if len(shapes) > 4 and is_usual:  # they take turns
                    draws = [draws[(number + turn) % len(draws)] for turn in ((0,) if is_twin else (0, 2))]
                for draw in draws:
                    title = f"{wrapper.function.name} {shape | typing} {draw}"
                    yield title, partial(one_call, wrapper, shape | typing, draw)
    yield "cublasSetWorkspace", with_a_workspace


def _typings(library, wrapper):
    """Every type for the inputs, with the same or a wider one for the results, and either for the work."""
    typed = [use for use in wrapper.parameters if enum_of(use) and enum_of(use).name in TYPE_ENUMS]
    data = [use for use in typed if enum_of(use).name == "cudaDataType"]
    computing = [use for use in typed if use not in data]
    if not data:
        yield {}
        return
    of_arrays = {name: use for use in arrays_of(wrapper) for name in use.region.element.names}
    is_level_3 = any(use.name.startswith("C") for use in arrays_of(wrapper))
    wider = [library.module.cudaDataType[name] for name in WIDER_TYPES]
    seen = set()
    for narrow, wide in itertools.product(members_of(data[0]), [None, *wider]):
        for keeps_result in (False, True):
            typing = {}
            for use in data:
                array = of_arrays.get(use.name)
                is_result = array is not None and (array.name[0] == "C" if is_level_3 else array.name == "result")
                is_narrow = array is not None and not isinstance(array.role, roles.Scalar) and (keeps_result or not is_result)  # fmt: skip
                typing[use.name] = narrow if is_narrow or wide is None else int(wide)
            computes = members_of(computing[0]) if computing else [None]
            for compute in computes if wide is None or not computing else USUAL_WORK:
                whole = typing | {use.name: compute for use in computing}
                if tuple(whole.values()) not in seen:
                    seen.add(tuple(whole.values()))
                    yield whole


def _numbers(draw, random):
    """Aligned sizes get the library's fastest kernels, and odd ones leave a part of a tile."""
    if draw == "aligned":
        lengths = sorted(8 * random.integers(2, 5, 3), reverse=True)
    else:
        lengths = random.integers(*{"odd": (33, 71), "padded": (9, 33)}.get(draw, (1, 8)), 3)
    numbers = dict(zip(LENGTHS, map(int, [*lengths, lengths[2], *lengths[:2], *lengths]), strict=True))
    if draw == "empty":
        numbers |= dict.fromkeys([("m", "rows"), ("n", "cols"), ("k", "nrhs")][random.integers(3)], 0)
    numbers["kl"], numbers["ku"] = map(int, random.integers(0, 4, 2))
    longest = max(*lengths, 7) + 1
    for name in ("lda", "ldb", "ldc", "lda_inv"):
        numbers[name] = 40 if draw in ("aligned", "padded") else int(longest + random.integers(0, 4))
    for name in ("incx", "incy"):
        numbers[name] = 1 if draw in ("aligned", "padded") else int(random.choice([1, 2, 3, -2]))
    matrix = int(max(numbers["lda"], longest + 4) * (longest + 1))
    strides = {"strideA": matrix, "strideB": matrix, "strideC": matrix, "stridex": 4 * longest, "stridey": 4 * longest}
    return numbers | {name: 8 * -(-int(each) // 8) + (draw != "aligned") for name, each in strides.items()}, matrix


def one_call(wrapper, enums, draw, blas, handles):
    numbers, room = _numbers(draw, blas.random)
    has_device_scalars = draw == "odd" and "Grouped" not in wrapper.function.name
    if "Vector" in wrapper.function.name:  # these take no negative step
        numbers |= {name: abs(numbers[name]) for name in ("incx", "incy")}
    numbers |= {use.name: int(blas.random.integers(2)) for use in wrapper.parameters if enum_of(use)}
    if "gels" in wrapper.function.name:  # which takes no other
        numbers["trans"] = 0
    is_fast = draw in ("aligned", "padded") and blas.random.random() < 0.5
    numbers |= OTHERS | enums | {"handle": handles[2 if is_fast else has_device_scalars]}
    arguments = {}
    for argument in wrapper.arguments:
        use, stem = argument.use, argument.use.name.removesuffix("_array")
        if isinstance(use.type, types.PointerToMany):
            value = numbers.get(use.name, numbers.get(stem, 2.0))
            arguments[argument.name] = value if isinstance(value, list) else [value] * len(GROUPS)
        elif isinstance(use.role, roles.Buffer):
            arguments[argument.name] = _memory(blas, use, numbers, room, has_device_scalars, draw)
        else:
            arguments[argument.name] = numbers[use.name]
    blas.call(wrapper.name, **arguments)


def _memory(blas, use, numbers, room, has_device_scalars, draw):
    element, side = use.region.element, use.region.side
    if isinstance(element, HelperCall) and element.helper == "data_type":
        element = Word(blas.library.data_type(numbers[element.names[0]]))
    word = element.word if isinstance(element, Word) else "bytes"
    is_on_host = side.word == "host" if isinstance(side, Word) else not has_device_scalars
    if isinstance(use.role, roles.Scalar) and use.region.size.value == 1 and is_on_host and draw != "small":
        return 2.0
    if not use.region.size.names:
        array = blas.ample(word, 32, is_on_host=is_on_host)
        if use.name == "param":  # its flag for a full matrix
            array.data.view(numpy_type(word))[:1] = np.array([-1]).astype(numpy_type(word))
        return array
    is_pivots = word == "int32" and isinstance(use.role, roles.Source) and isinstance(use.region.element, Word)
    count = room * (BATCH + 1 if use.role.copies else 1) * (4 if word == "bytes" else 1)
    arrays = [blas.ample(word, count, is_on_host=is_on_host, is_index=is_pivots) for _ in range(BATCH if isinstance(use.role, roles.Batch) else 1)]  # fmt: skip
    return arrays if isinstance(use.role, roles.Batch) else arrays[0]


def with_a_workspace(blas, handles):
    """A long sum is split among blocks, which leave their parts in the workspace."""
    handle, size, k = blas.create(), 1 << 16, 1 << 14
    blas.set_workspace(handle, blas.ample("bytes", size, is_scratch=True), size)
    a, b, c = (blas.holding(blas.random.random(count, "f4")) for count in (8 * k, 8 * k, 64))
    blas.sgemm(handle, 0, 0, 8, 8, k, 1.0, a, 8, b, k, 0.0, c, 8)


def shared(module):
    """A handle for scalars on the host, one for scalars on the device, and one that uses tensor cores."""
    handles = module.create(), module.create(), module.create()
    module.set_math_mode(handles[2], module.Math.TF32_TENSOR_OP_MATH)
    module.set_pointer_mode(handles[1], module.PointerMode.DEVICE)
    return handles

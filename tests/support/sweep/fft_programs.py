"""Transforms of cuFFT with each type, each way to plan them, and each layout."""

import itertools
from functools import partial

import numpy as np

TYPES = {"C2C": ("C_32F", "C_32F"), "R2C": ("R_32F", "C_32F"), "C2R": ("C_32F", "R_32F")}
TYPES |= {"Z2Z": ("C_64F", "C_64F"), "D2Z": ("R_64F", "C_64F"), "Z2D": ("C_64F", "R_64F")}
SHAPES = [(3, 16), (2, 4, 8), (2, 4, 2, 8)]  # the batch comes first. Half precision needs powers of 2
LAYOUTS = ("basic", "in place", "gaps", "strided", "windows")


def programs(library):
    cufft = library.module
    for kind in (member.name for member in cufft.Type):
        for planner in ("plan1d", "make_plan1d", "plan2d", "make_plan2d", "plan3d", "make_plan3d"):
            shape = {"1": (3, 15), "2": (1, 6, 9), "3": (1, 3, 5, 6)}[planner[-2]]
            for layout in LAYOUTS[: 1 + planner.startswith("make")]:
                yield f"cufft {planner} {kind} {layout}", partial(transform, planner, kind, TYPES[kind], shape, layout)
        for shape, layout in itertools.product(SHAPES, LAYOUTS[2:]):
            planner = ("plan_many", "make_plan_many", "make_plan_many64")[len(shape) - 2]
            yield (
                f"cufft {planner} {kind} {shape} {layout}",
                partial(transform, planner, kind, TYPES[kind], shape, layout),
            )
    for name in (member.name for member in cufft.cudaDataType if member.name.startswith("C_")):
        real = f"R_{name[2:]}"
        for types, shape, layout in itertools.product([(name, name), (real, name), (name, real)], SHAPES[:2], LAYOUTS[:3]):  # fmt: skip
            yield f"cufft {types} {shape} {layout}", partial(transform, "xt_make_plan_many", None, types, shape, layout)
    yield "cufftSetWorkArea", with_a_work_area


def side(shape, layout, is_half, is_padded, is_input):
    """Its shape and strides, with the batch first; and its embedding, stride and distance for the plan."""
    shape = (*shape[:-1], shape[-1] // 2 + 1 if is_half else shape[-1])
    embedding, stride = list(shape[1:]), 2 if layout == "strided" else 1
    if is_padded:
        embedding[-1] = 2 * (shape[-1] // 2 + 1)
    elif layout in ("gaps", "strided"):
        embedding = [length + 2 for length in embedding]
    strides = [stride * int(np.prod(embedding[axis:])) for axis in range(len(shape))]
    if layout == "windows" and is_input:  # as `unfold` gives them
        strides[0] = strides[0] // 4 * 2
    return (shape, tuple(strides)), (None if layout in LAYOUTS[:2] else embedding, stride, strides[0])


def transform(planner, kind, types, shape, layout, cufft, _):
    is_real = [name.startswith("R") for name in types]
    if layout == "windows" and is_real[1]:  # it would overwrite its input
        layout = "gaps"
    sides = [side(shape, layout, is_real[1 - at], is_real[at] and layout == "in place", at == 0) for at in (0, 1)]
    data_types = [cufft.cudaDataType[name] for name in types]
    if planner == "xt_make_plan_many":
        layouts = (*sides[0][1], data_types[0], *sides[1][1], data_types[1])
        arguments = len(shape) - 1, shape[1:], *layouts, shape[0], data_types[is_real[0]]
    elif "many" in planner:
        arguments = len(shape) - 1, shape[1:], *sides[0][1], *sides[1][1], cufft.Type[kind], shape[0]
    else:
        arguments = *shape[1:], cufft.Type[kind], *[shape[0]] * (len(shape) == 2)
    if planner.startswith("plan"):
        made = np.zeros(1, "i4")
        cufft.call(planner, made, *arguments)
        plan = int(made[0])
    else:
        cufft.call(planner, plan := cufft.create(), *arguments)

    arrays = []
    for (view, _), data_type in zip(sides, data_types, strict=True):
        count = sum((length - 1) * stride for length, stride in zip(*view, strict=True)) + 1
        arrays.append(cufft.ample(cufft.library.data_type(data_type), 2 * count, view=view))
        arrays[-1].length = count * arrays[-1].item_size
    if layout == "in place":
        arrays = [arrays[is_real[0]]] * 2
    direction = cufft.CUFFT_INVERSE if is_real[1] else cufft.CUFFT_FORWARD
    if kind is None:
        cufft.xt_exec(plan, *arrays, direction)
    else:
        cufft.call(f"exec_{kind.lower()}", plan, *arrays, *[direction] * (kind[0] == kind[2]))


def with_a_work_area(cufft, _):
    plan, length = cufft.create(), 10007  # a prime needs one
    cufft.set_auto_allocation(plan, False)
    size = cufft.make_plan1d(plan, length, cufft.Type.C2C, 2)
    cufft.set_work_area(plan, cufft.holding(np.zeros(size, "u1")))
    signal, spectrum = (cufft.holding(np.ones(2 * length, "c8")) for _ in range(2))
    cufft.exec_c2c(plan, signal, spectrum, cufft.CUFFT_FORWARD)


def shared(module):
    return None

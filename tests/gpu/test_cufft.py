"""Each kind of FFT against numpy, in arrays that are exactly as long as the bindings ask for."""

import itertools
import traceback
from importlib import import_module

import numpy as np
import pytest
from support.banded import Banded
from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import isolated

pytestmark = pytest.mark.gpu
KINDS = {"C2C": ("c8", "c8"), "R2C": ("f4", "c8"), "C2R": ("c8", "f4")}
KINDS |= {"Z2Z": ("c16", "c16"), "D2Z": ("f8", "c16"), "Z2D": ("c16", "f8")}
DATA_TYPES = {"f4": 0, "f8": 1, "c8": 4, "c16": 5}


def package():
    return [built(TOOLKIT, ("math",), "mathbind")]


def example(kind, shape):
    """An input and its transform, which is not normalised. The first axis is the batch."""
    (source, target), axes = KINDS[kind], range(1, len(shape))
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    if source == target:
        pair = real + 1j * imaginary, np.fft.fftn(real + 1j * imaginary, axes=axes)
    elif "f" in source:
        pair = real, np.fft.rfftn(real, axes=axes)
    else:
        pair = np.fft.rfftn(real, axes=axes), real * np.prod(shape[1:])
    return pair[0].astype(source, order="C"), pair[1].astype(target, order="C")


def execute(cufft, kind, plan, source, target):
    direction = [cufft.CUFFT_FORWARD] if kind[0] == kind[2] else []
    getattr(cufft, f"exec_{kind.lower()}")(plan, source, target, *direction)


def assert_close(found, due):
    np.testing.assert_allclose(found, due, atol=100 * np.finfo(due.dtype).eps * abs(due).max(), rtol=0, equal_nan=False)


def simple_plan(cufft, kind, shape):
    plan, (batch, *lengths) = cufft.create(), shape
    getattr(cufft, f"make_plan{len(lengths)}d")(plan, *lengths, cufft.Type[kind], *[batch] * (len(lengths) == 1))
    return plan


def transforms(cufft, kind, plan, given, due):
    source, target = Banded(given.ravel()), Banded(np.full(due.size, np.nan, due.dtype))
    with pytest.raises(ValueError, match="but needs"):
        execute(cufft, kind, plan, source, Banded(due.ravel()[1:]))
    execute(cufft, kind, plan, source, target)
    assert_close(target.get(), due.ravel())
    assert kind in ("C2R", "Z2D") or (source.get() == given.ravel()).all(), "it changed its input"
    source.get()
    cufft.destroy(plan)


def basic(cufft, kind, shape):
    transforms(cufft, kind, simple_plan(cufft, kind, shape), *example(kind, shape))


def in_place(cufft, kind, shape):
    (given, due), plan = example(kind, shape), simple_plan(cufft, kind, shape)
    memory = np.zeros_like(given if np.iscomplexobj(given) else due)
    memory.view(given.dtype)[..., : given.shape[-1]] = given
    array = Banded(memory.ravel())
    execute(cufft, kind, plan, array, array)
    assert_close(array.get().reshape(memory.shape).view(due.dtype)[..., : due.shape[-1]], due)
    cufft.destroy(plan)


def advanced(cufft, kind, shape):
    """With gaps after each element, row and slice, and nothing after the last element."""
    (given, due), plan, layouts, places = example(kind, shape), cufft.create(), [], []
    for array, dtype, stride in zip((given, due), KINDS[kind], (2, 3), strict=True):
        embedding = [length + 3 for length in array.shape[1:]]
        every = np.arange(len(array) * np.prod(embedding) * stride).reshape(len(array), *embedding, stride)
        layouts += [embedding, stride, every[0].size, DATA_TYPES[dtype]]
        places.append(every[(*map(slice, array.shape), 0)])
    cufft.xt_make_plan_many(plan, len(shape) - 1, shape[1:], *layouts, shape[0], max(layouts[3], layouts[7]))
    spread = np.full(places[0].max() + 1, np.nan, given.dtype)
    spread[places[0]] = given
    source, target = Banded(spread), Banded(np.full(places[1].max() + 1, np.nan, due.dtype))
    cufft.xt_exec(plan, source, target, cufft.CUFFT_INVERSE if kind in ("C2R", "Z2D") else cufft.CUFFT_FORWARD)
    assert_close(target.get()[places[1]], due)
    source.get()
    cufft.destroy(plan)


def with_one_embedding(cufft, inembed, onembed):
    """So the bindings need not know which layout that would mean."""
    with pytest.raises(cufft.cuFFTError, match="INVALID_VALUE"):
        cufft.plan_many(np.zeros(1, "i4"), 1, [8], inembed, 2, 16, onembed, 2, 16, cufft.Type.C2C, 3)


def on_a_stream_with_a_work_area(cufft, length):
    import torch

    (given, due), plan, stream = example("Z2Z", (2, length)), cufft.create(), torch.cuda.Stream()
    cufft.set_auto_allocation(plan, False)
    size = cufft.make_plan_many64(plan, 1, [length], None, 1, 0, None, 1, 0, cufft.Type.Z2Z, 2)
    assert size, "this length needs no work area"
    with pytest.raises(ValueError, match=f"but needs {size}"):
        cufft.set_work_area(plan, Banded(np.zeros(size - 1, "u1")))
    area, signal = Banded(np.zeros(size, "u1")), torch.zeros(2, length, dtype=torch.cdouble).cuda()
    cufft.set_work_area(plan, area), cufft.set_stream(plan, stream.cuda_stream)
    late = torch.from_numpy(given).cuda()
    torch.cuda._sleep(20_000_000)
    signal.copy_(late)
    cufft.exec_z2z(plan, signal, signal, cufft.CUFFT_FORWARD)
    stream.synchronize()
    assert_close(signal.cpu().numpy(), due)
    area.get()
    cufft.destroy(plan)
    with pytest.raises(ValueError, match="has been destroyed"):
        cufft.get_size(plan)


@isolated(package)
def test_each_kind_gives_numpys_result():
    cufft, failures = import_module("mathbind.cufft"), []
    cases = [
        *itertools.product([basic], KINDS, [(3, 15), (1, 6, 8), (1, 3, 4, 5)]),
        *itertools.product([in_place], KINDS, [(3, 16), (1, 4, 7)]),
        *itertools.product([advanced], KINDS, [(3, 16), (2, 4, 6)]),
        (advanced, "C2C", (2, 3, 4, 5)),
        (on_a_stream_with_a_work_area, 10007),
        (with_one_embedding, [8], None),
        (with_one_embedding, None, [8]),
    ]
    for case, *arguments in cases:
        try:
            case(cufft, *arguments)
        except (Exception, pytest.fail.Exception):
            failures.append(f"{case.__name__}{arguments}: {traceback.format_exc(-2)[-700:]}")
    assert not failures, "\n".join(failures)


@isolated(package)
def test_a_destroyed_plan_is_refused_though_it_is_a_plain_int():
    import torch

    cufft, made = import_module("mathbind.cufft"), np.zeros(1, "i4")
    signal = torch.ones(8, dtype=torch.complex64, device="cuda")
    cufft.plan1d(made, 8, cufft.Type.C2C, 1)
    execute(cufft, "C2C", int(made[0]), signal, signal)
    assert signal.tolist() == [8] + [0] * 7
    cufft.destroy(int(made[0]))
    for call in (lambda plan: execute(cufft, "C2C", plan, signal, signal), cufft.destroy):
        with pytest.raises(cufft.cuFFTError, match="INVALID_PLAN"):
            call(int(made[0]))

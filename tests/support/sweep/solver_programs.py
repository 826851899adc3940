"""The cases of `support.cusolver_cases`, which give each function of cuSOLVER Dn data that suits it."""

from contextlib import suppress
from functools import partial

import numpy as np
from support.cusolver_calls import Call, routines, variants
from support.cusolver_cases import CASES, Inputs
from support.sweep.changes import changed_enums, changed_types

SHAPES = [(7, 5), (90, 67)]  # the library has other kernels for small matrices


def programs(library):
    for routine in routines(library.plan.api):
        if not library.module.is_available(routine.within(library.module).__name__):
            continue
        wrapper = library.wrappers[routine.within(library.module).__name__]
        for dtype, options in variants(routine):
            for shape in SHAPES:
                yield f"{routine.function.name} {dtype} {shape} {options}", partial(one_case, routine, dtype, shape, options)  # fmt: skip
        dtype, options = variants(routine)[0]
        program = partial(one_case, routine, dtype, (7, 6), options)
        for title, change in changed_enums(wrapper):
            yield f"{routine.function.name} {title}", program, change
        for title, change in changed_types(library, [wrapper], mixes=False):
            yield f"{routine.function.name} {title}", program, change


def one_case(routine, dtype, shape, options, dn, handle):
    def place(values, is_on_host):
        element = getattr(dn.change, "inputs", None) if values.dtype.kind in "fc" else None
        array = dn.holding(values, element, is_on_host=is_on_host)
        array.get = lambda: dn.arenas.now(array).view(values.dtype)
        return array

    case = CASES[routine.family][0](Inputs(routine.family, dtype, *shape), **options)
    call = Call(
        dn, handle, routine, dtype, next(case), partial(place, is_on_host=False), partial(place, is_on_host=True)
    )
    if dn.change:
        call.function(**call.arguments)
        return
    with suppress(StopIteration), np.errstate(all="ignore"):
        case.send(call.run())


def shared(module):
    return module.create()

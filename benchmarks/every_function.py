"""Each function that takes only numbers, handles and addresses, on a library that only fills in its results."""

import ctypes
import inspect
import random
import re
import statistics
import timeit
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from cudagen.model import declaration
from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.owning import made_by
from cudagen.plan.wrappers import Wrapper
from cudagen.spec import GROUPS, roles
from support.builds import built
from support.fake_build import build_fake
from support.isolation import run_isolated
from support.peer import NVMATH, installed, nvmath_binding, peer
from support.toolkits import planned
from turns import least_binding

RELEASE = "13.5"
OURS, ABI3, PEER, FLOOR, ABI3_FLOOR = "cudagen", "abi3", "NVIDIA's", "floor", "floor with abi3"
SETS = {"driver": ("driver",), "nvml": ("nvml",), "math": tuple(GROUPS["math"].libraries)}
UNROLLED, REPEATS = 10, 30
MEMORY = (ctypes.c_char * (1 << 16))()  # for addresses, since a scalar's must be real
ADDRESS = ctypes.addressof(MEMORY) + -ctypes.addressof(MEMORY) % 256
ADDRESS_OF_OLD = "0x7f3a2e001200"  # what a getter gives each time
# NVIDIA's bindings give this one a single byte of their stack for its text.
_OVERRUN = "nvmlDeviceGetGspFirmwareVersion"
_NUMBERS = (roles.Value, roles.Dimension, roles.StreamFlags)
_RESULTS = (roles.Out, roles.OutBytes, roles.Fixed)


def time_functions(which: str, rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds by function and contender. The peer's is that of the faster of its two ways, where it has two."""
    folders = [built(RELEASE, SETS[which], "usual"), built(RELEASE, SETS[which], "limited", abi3=True)]
    folders += [installed(*NVMATH) if which == "math" else peer(RELEASE), Path(__file__).parent]
    return run_isolated(_take_turns, which, rounds, path=folders, timeout=900)


def _is_plain(wrapper: Wrapper, *, takes_addresses: bool) -> bool:
    def is_number(use: Use) -> bool:
        return isinstance(use.role, _NUMBERS) and not isinstance(use.type, types.Struct | types.FunctionPointer)

    def is_address(use: Use) -> bool:
        return takes_addresses and isinstance(use.role, roles.Buffer)

    plain = (is_number(use) or is_address(use) or isinstance(use.role, _RESULTS) for use in wrapper.parameters)
    return bool(wrapper.function.symbol) and all(plain)


def _filling_in(wrapper: Wrapper, *, makes_one: bool) -> str:
    """C that gives each result a value such as a real library's."""
    lines = ['r = "some text";'] if wrapper.result and isinstance(wrapper.result.type, types.String) else []
    for at, use in enumerate(wrapper.parameters):
        match use.role, use.type:
            case roles.OutBytes(), _:
                lines.append(f'if (a{at}) strcpy((char *)a{at}, "some text");')
            case roles.Out(), types.String():
                lines.append(f'if (a{at}) *a{at} = "some text";')
            case roles.Out(), types.Enumeration(members=members):
                lines.append(f"if (a{at}) *a{at} = {members[0].value};")
            case roles.Out(), types.Memory() if declaration(use.ctype) != "void *":  # a peer may read from it
                lines.append(f"static char memory{at}[4096]; if (a{at}) *a{at} = (void *)memory{at};")
            case roles.Out(), types.Handle(size=8) if declaration(use.ctype) != "void *":
                lines.append(
                    f"if (a{at}) *a{at} = (__typeof__(*a{at})){'new_address()' if makes_one else ADDRESS_OF_OLD};"
                )
            case roles.Out(), types.Integer() | types.Handle() if declaration(use.ctype) != "void *":
                lines.append(f"if (a{at}) *a{at} = {'13050' if 'Version' in wrapper.function.name else '32'};")
    return " ".join(lines)


def _load_fakes(which: str) -> None:
    others = ["driver", "nvjitlink"] if which == "math" else []  # nvmath loads these too
    for library in (*others, *SETS[which]):
        module = planned(RELEASE, library)
        wrappers = (each for each in module.wrappers if _is_plain(each, takes_addresses=False))
        behaviour = {
            each.function.name: _filling_in(each, makes_one=bool(made_by(each, module.library))) for each in wrappers
        }
        ctypes.CDLL(str(build_fake(RELEASE, library, behaviour=behaviour)), ctypes.RTLD_GLOBAL)


def _argument(use: Use, module: ModuleType | None) -> Any:
    """As a user of the module would have it. With none, it is a plain int."""
    match use.type:
        case types.Enumeration(name=name, members=members):
            return getattr(module, name)(members[0].value) if module else members[0].value
        case types.Handle() | types.EitherHandle():
            handle = use.type if isinstance(use.type, types.Handle) else use.type.usual
            value = ADDRESS if handle.size == 8 else 0
            return getattr(module, handle.name)(value) if module and not handle.is_int else value
        case types.Memory():
            return ADDRESS
    return 0.5 if isinstance(use.type, types.Real) else True if isinstance(use.type, types.Boolean) else 16


def _squeezed(name: str) -> str:
    return re.sub(r"^cu(?=[A-Z])|_", "", name).lower()


def _calls(wrapper: Wrapper, module: ModuleType, *, by_class: bool) -> Iterator[tuple[Callable[..., Any], list[Any]]]:
    """The module's function and its arguments, if it has one that takes them."""
    found = (_functions_in(module).get(_squeezed(name)) for name in (str(wrapper.function.symbol), wrapper.name))
    uses = {_squeezed(each.name): each.use for each in wrapper.arguments}
    for function in islice(filter(None, found), 1):
        try:
            names = [_squeezed(each.name) for each in inspect.signature(function).parameters.values()]
            # A handle that is destroyed would be refused from the second call on.
            typed = module if by_class and not wrapper.ends else None
            arguments = [_argument(uses[name], typed) for name in names]
            function(*arguments)
        except Exception:  # it takes other arguments, or refuses what the fake gives
            continue
        yield function, arguments


@cache
def _functions_in(module: ModuleType) -> dict[str, Callable[..., Any]]:
    return {_squeezed(name): value for name, value in vars(module).items() if not isinstance(value, type)}


def _timer(function: Callable[..., Any], arguments: list[Any]) -> Callable[[int], float]:
    names = {f"a{at}": value for at, value in enumerate(arguments)}
    return timeit.Timer(f"f({', '.join(names)})\n" * UNROLLED, globals=names | {"f": function}).timeit


def _contenders(which: str, library: str) -> list[tuple[str, ModuleType, bool]]:
    """Each with whether its users pass members and handles, or plain ints."""
    ours = [
        (title, import_module(f"{package}.{library}"), True) for title, package in ((OURS, "usual"), (ABI3, "limited"))
    ]
    if which == "math":
        return [*ours, (PEER, nvmath_binding(library), True)]
    theirs = [(PEER, import_module(f"cuda.bindings.{library}"), True)]
    return (
        [*ours, *theirs, (PEER, import_module("cuda.bindings._v2.driver"), False)]
        if library == "driver"
        else ours + theirs
    )


def _take_turns(which: str, rounds: int) -> dict[str, dict[str, float]]:
    _load_fakes(which)
    times, floors = {}, {FLOOR: least_binding(), ABI3_FLOOR: least_binding(abi3=True)}
    for library in SETS[which]:
        contenders = _contenders(which, library)
        for wrapper in planned(RELEASE, library).wrappers:
            if not _is_plain(wrapper, takes_addresses=which == "math") or wrapper.function.name == _OVERRUN:
                continue
            timers = [
                (title, _timer(*call), list[float]())
                for title, module, by_class in contenders
                for call in _calls(wrapper, module, by_class=by_class)
            ]
            if {title for title, _, _ in timers} != {OURS, ABI3, PEER}:
                continue
            timers += [(title, _timer(least, [16] * len(wrapper.arguments)), []) for title, least in floors.items()]
            for _ in range(rounds):
                for _, timer, samples in random.sample(timers, len(timers)):
                    samples.append(timer(REPEATS) / REPEATS / UNROLLED * 1e9)
            medians = sorted(((statistics.median(samples), title) for title, _, samples in timers), reverse=True)
            times[wrapper.function.name] = {title: median for median, title in medians}
    return times

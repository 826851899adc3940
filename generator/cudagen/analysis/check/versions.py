"""The ways in which code learns the CUDA version, and what each gives with one toolkit."""

import ast
import re
from functools import cache

from cudagen.analysis.check.judging import pick
from cudagen.analysis.check.uses import Dotted
from cudagen.analysis.check.values import UNDECIDED, Known, Value
from cudagen.analysis.surface import Surface
from cudagen.plan.inference import Use as Parameter

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OF_CUDA = {"cuda", "cudart", "cu", "ctk", "toolkit", "driver", "runtime", "binding", "bindings"}
_OF_CUDA |= {"nvrtc", "nvvm", "nvml"}
_OF_A_VERSION = {"version", "versions", "ver", "major", "minor"}
_OF_ANOTHER = {"sys", "python", "py", "capability", "compute", "arch", "sm", "cc", "row", "col", "column"}
_HAS_ITS_OWN_VERSION = {"properties", "props", "prop", "device", "gpu", "torch", "tensorrt", "trt", "triton", "gcc"}
_NAMES_A_RELEASE = re.compile(r"(?i)(cuda|ctk|cu)_?(ge_|lt_)?1\d")
_RELEASE = re.compile(r"1[1-9](\.\d+)*|1[1-9]\d{3}")
_OF_THE_DRIVER = re.compile(r"(?i)^cu(da)?DriverGetVersion|cuda_?driver_?version")
_OF_THE_TOOLKIT = re.compile(r"Runtime(Get)?Version|^nvrtcVersion")
DISTRIBUTIONS = re.compile(r"(?i)cuda[-_.](bindings|python)")


def release_as_text(release: str, patch: str = ".0") -> Value:
    return Known((release + patch,), is_of_toolkit=True) if release else UNDECIDED


def version_at(surface: Surface, steps: Dotted, release: str) -> Value:
    """What a constant or a call's result is, if it is a version."""
    name = steps[0]
    if len(steps) == 1:
        is_version = (
            re.search("_VERSION|_MAJOR$|_MINOR$", name) and name in surface.names and name in surface.api.values
        )
        return Known((surface.api.values[name],), is_of_toolkit=True) if is_version else None
    if not (release and name in surface.wrappers and steps[1].startswith("(")):
        return None
    major, minor = map(int, release.split(".")[:2])
    if _OF_THE_DRIVER.search(name):  # a toolkit runs on any driver of its major version, and on any later one
        versions = [(each, step) for each in (major, major + 1, major + 2) for step in range(10)]
    elif _OF_THE_TOOLKIT.search(name):
        versions = [(major, minor)]
    else:
        return None
    results, cases = surface.wrappers[name].results(), []
    for version in versions:
        numbers = iter(version if len(results.outputs) == 2 else [version[0] * 1000 + version[1] * 10])
        given = tuple(next(numbers, None) if isinstance(each, Parameter) else None for each in results.items)
        case = given if results.is_tuple else given[0]
        for step in steps[2:]:
            case = pick(case, step) if isinstance(case, tuple) else None
        if case is None or (isinstance(case, tuple) and None in case):
            return None
        cases.append(case)
    return Known(tuple(cases), is_of_toolkit=True)


@cache
def names_version_of(subject: str, text: str) -> bool:
    """As `config.cuda_version` and `IS_CUDA_13` do for "CUDA", and `config.nccl_version` does for "nccl"."""
    words = _words(text)
    if subject != "CUDA":
        return _words(subject) <= words and bool(words & _OF_A_VERSION)
    is_of_cuda = words & _OF_CUDA and not words & _OF_ANOTHER
    return bool(_NAMES_A_RELEASE.search(text) or (is_of_cuda and words & _OF_A_VERSION))


def compares_a_version(node: ast.Compare) -> bool:
    """As `version >= (12, 3)` does, whatever its version is of, unless that is evidently something else."""
    sides = [
        side.elts[0] if isinstance(side, ast.Tuple) and side.elts else side for side in (node.left, *node.comparators)
    ]
    constants = (part.value for side in sides for part in ast.walk(side) if isinstance(part, ast.Constant))
    if not any(_RELEASE.fullmatch(str(value)) for value in constants):
        return False
    words = {word for part in ast.walk(node) for word in _words(last_name(part))}
    return bool(words & _OF_A_VERSION) and words.isdisjoint(_OF_ANOTHER | _HAS_ITS_OWN_VERSION)


def last_name(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def dotted(node: ast.AST) -> str:
    return f"{dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else last_name(node)


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)}

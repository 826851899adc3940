"""The runtime declares a little of cuda.h for itself. The compiler holds that against the real header."""

import re
import subprocess
import sysconfig

import pytest
from cudagen.model import Enum, Pointer, Signature
from support.builds import built
from support.toolkits import model, toolkit


def declared(macro):
    """The arguments of each X(...) in it, as the preprocessor gives them."""
    source = f'#include "_driver.h"\n#define X(...) @__VA_ARGS__@\n{macro}(X)'
    folders = [built() / "cudabind", sysconfig.get_path("include"), *toolkit("13.1").include_dirs]
    command = ["cc", "-E", "-P", *(f"-I{folder}" for folder in folders), "-xc", "-"]
    output = subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout
    return [[part.strip() for part in each.split(",")] for each in re.findall(r"@([^@\n]+)@", output)]


@pytest.mark.parametrize("release", ["12.9", "13.1"])
def test_its_constants(release):
    constants = {name: int(value) for name, value in declared("CG_DRIVER_CONSTANTS")}
    assert len(constants) > 10 and constants == {name: model(release).values[name] for name in constants}


def test_its_structs():
    same = {"cg_LaunchConfig": "CUlaunchConfig", "cg_LaunchAttribute": "CUlaunchAttribute"}
    fields = {"block": "blockDimX", "shared_memory": "sharedMemBytes", "stream": "hStream", "attributes": "attrs", "attribute_count": "numAttrs"}  # fmt: skip
    facts = [f"sizeof({ours}) == sizeof({theirs})" for ours, theirs in same.items()]
    facts += [f"offsetof(cg_LaunchConfig, {a}) == offsetof(CUlaunchConfig, {b})" for a, b in fields.items()]
    facts.append("offsetof(cg_LaunchAttribute, value) == offsetof(CUlaunchAttribute, value)")
    source = '#include "_driver.h"\n#include <cuda.h>\n' + "".join(f'_Static_assert({each}, "");' for each in facts)
    folders = [built() / "cudabind", sysconfig.get_path("include"), *toolkit("13.1").include_dirs]
    command = ["cc", "-fsyntax-only", *(f"-I{folder}" for folder in folders), "-xc", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


def shape(api, ctype):
    """What matters to a call: a size, and the size behind a pointer that is written through."""
    resolved = api.resolve(ctype)
    if isinstance(resolved, Pointer) and not isinstance(resolved.to, Signature):
        target = api.resolve(resolved.to)
        is_value = isinstance(target, Pointer) or isinstance(api.definition(target), Enum) or api.size_of(target)
        return 8, api.size_of(target) if is_value else None
    return api.size_of(ctype), None


def test_its_functions():
    sizes = {"int": 4, "unsigned": 4, "uint64_t": 8, "size_t": 8}
    functions = {f.symbol: (api, f) for api in (model("12.9"), model("13.5")) for f in api.functions}
    for name, *parameters in declared("CG_DRIVER_FUNCTIONS"):
        api, function = functions[name]
        for ours, theirs in zip(parameters, function.signature.parameters, strict=True):
            target = 8 if ours.endswith("**") else sizes.get(ours.removesuffix(" *")) if ours.endswith("*") else None
            size, their_target = shape(api, theirs.type)
            assert sizes.get(ours, 8) == size and target in (None, their_target), (name, theirs.name)

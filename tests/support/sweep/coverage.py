"""What a library's plan says that the sweep must visit, and the reason for each function that it cannot."""

import re
from fnmatch import fnmatchcase

from cudagen.spec import roles
from support.sweep.recording import enum_of

TYPE_ENUMS = ("cudaDataType", "ComputeType", "IndexType")
LETTERS = [ord(each) for each in "ASON"]
UNREACHED = {
    "cublasSetFixedPointEmulationMantissaBitCountPointer": "It serves only the emulation of doubles, on later GPUs.",
    "cufftXtMemcpy cufftXtQueryPlan": "They are for a plan that spans several GPUs.",
    "cufftXtSetJITCallback": "Its array is code, in host memory. test_math_checks.py runs it.",
    "cufftXtSetWorkAreaPolicy": "Its array is one number on the host, which the policies that exist do not use.",
    "cusolverDn?sytri": "The bindings refuse it, since the library does nothing.",
    "cusparseSpMMOp cusparseSpMMOp_createPlan": "They need operators that are compiled for the library's own linker.",
}
# Findings that are no faults. Most are where the bindings ask for all that the routine's definition has.
LOOSE = {
    r"REFUSED without its last element.*: x \| cublasI.?am(ax|in)": "Only the largest or smallest element matters.",
    r"REFUSED without its last element.*: x \| cublas.gbmv": "A wide band does not reach every element of x.",
    r"REFUSED without its last element.*: x \| cublas.t[rbp][ms]v.*'diag': 1": "With ones on the diagonal, it may stay.",
    r"REFUSED without its last element.*: p \| cublas.getriBatched": "The last pivot can only be the last row.",
    r"REFUSED without .*\| cublas(.gels|GemmGrouped)Batched.* empty": "A problem with no elements is passed over.",
    r"REFUSED without .*: [ac] \| cublasLtMatmul.*DRELU": "The mask hides some elements of the product.",
    r"DEPENDS .*\| curand generate_uniform.* TEST": "This generator's numbers repeat for a while, and then change.",
}


def arrays_of(wrapper):
    """The parameters that take an array, or that are a handle whose arrays are checked."""
    uses = (each for use in wrapper.parameters for each in (use, *use.kept))
    return [use for use in uses if isinstance(use.role, roles.Buffer) and use.region]


def size_enums(wrapper):
    """The parameters that are an enum or a letter, and on which an array's size or element depends."""
    named = {name for use in arrays_of(wrapper) for name in use.region.depends_on}
    choices = (use for use in wrapper.parameters if enum_of(use) or isinstance(use.role, roles.Letter))
    return [use for use in choices if use.name in named]


def members_of(use):
    return list(dict.fromkeys(member.value for member in enum_of(use).members)) if enum_of(use) else LETTERS


def visits_of(step):
    """What a call adds to the record of what was tried."""
    name = step.wrapper.function.name
    for use in size_enums(step.wrapper):
        value = step.value_of(use.name)
        for each in value if isinstance(value, list) else [value]:
            yield f"{name}.{use.name}={ord(each) if isinstance(each, str) else int(each)}"


def takes_arrays(wrapper):
    """More than the single numbers that some functions take or give."""
    return any(not isinstance(use.role, roles.Scalar | roles.ScalarResult) for use in arrays_of(wrapper))


def is_explained(finding):
    return any(re.match(pattern, finding) for pattern in LOOSE)


def reason_for(name, plan):
    if any(fnmatchcase(name, glob) for glob in plan.library.source.never_exported):
        return "No release of the library has it."
    return next(
        (why for globs, why in UNREACHED.items() if any(fnmatchcase(name, each) for each in globs.split())), None
    )


def gaps_in(plan, reached, tried, shown):
    """Each line is something that the plan has, and that the sweep has neither done nor has a reason for."""
    for wrapper in (each for each in plan.wrappers if takes_arrays(each)):
        name = wrapper.function.name
        if name not in reached:
            if not reason_for(name, plan):
                yield f"UNREACHED {name}"
            continue
        if reason_for(name, plan):
            yield f"REACHED after all: {name}"
        for use in size_enums(wrapper):
            if untried := [value for value in members_of(use) if f"{name}.{use.name}={value}" not in tried]:
                yield f"UNTRIED {name}.{use.name} = {untried}"
        for use in arrays_of(wrapper):
            if use.role.in_place and f"in place {name}.{use.name}" not in shown:
                yield f"UNPROVEN in place: {name}.{use.name}"
            if use.role.scaled_by and f"null {name}.{use.name}" not in shown:
                yield f"UNPROVEN as null: {name}.{use.name}"

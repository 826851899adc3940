"""How far the rules get without the TOML, and that the TOML holds nothing stale."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

import pytest
from cudagen.model import Enum, Named, declaration
from cudagen.plan import types
from cudagen.plan.elements import unmapped
from cudagen.plan.typer import Typer
from cudagen.plan.wrappers import Wrapping
from cudagen.selection import libraries_named
from cudagen.spec import library_names, load_library
from cudagen.spec.library import Entries
from cudagen.spec.matching import unmatched
from cudagen.spec.roles import Callback, Raw
from support.toolkits import MAIN_RELEASES, RELEASES, ROOT, libraries_of, model, planned, write_toolkit


def roles_by_function(api, library):
    wrapping = Wrapping(Typer(api, library, raises=False))
    return {f.name: {use.name: use.role for use in wrapping.wrap(f).parameters} for f in api.functions}


def declarations_in(apis):
    parameters = (p for api in apis for f in api.functions for p in f.signature.parameters)
    fields = (f for api in apis for record in api.records for f in api.members(record))
    return {declaration(each.type, each.name) for each in (*parameters, *fields)}


def without_what_came_after_12_9(library):
    """The new functions, by their worst parameter."""
    old, new, full = model("12.9", library), model("13.5", library), load_library(library)
    known, declared = {f.name for f in old.functions}, declarations_in([old])
    reduced = replace(
        full,
        functions=Entries(tuple(replace(e, owners=tuple(known.intersection(e.owners))) for e in full.functions.every)),
        conventions={key: usages for key, usages in full.conventions.items() if key in declared},
    )
    outcomes = {"same": [], "kept": [], "raw": [], "wrong": []}
    all_right, all_ruled = roles_by_function(new, full), roles_by_function(new, reduced)
    for function in (f for f in new.functions if f.name not in known):
        right, ruled = all_right[function.name], all_ruled[function.name]
        verdicts = {verdict(ruled[name], right[name]) for name in right} | {"same"}
        outcomes[max(verdicts, key=list(outcomes).index)].append(function.name)
    return outcomes


def verdict(ruled, right):
    """`kept` is a callback that is kept for good, where the TOML knows when to let go of it."""
    if ruled == right:
        return "same"
    if isinstance(ruled, Raw):
        return "raw"
    return "kept" if isinstance(right, Callback) and ruled == replace(right, lifetime="process") else "wrong"


def test_the_rules_wrap_no_new_function_wrongly_and_most_the_same():
    both = [without_what_came_after_12_9(library) for library in ("driver", "runtime")]
    outcomes = {outcome: both[0][outcome] + both[1][outcome] for outcome in both[0]}
    total = sum(map(len, outcomes.values()))
    assert outcomes["wrong"] == [] and len(outcomes["same"]) >= 0.75 * total, outcomes
    figure = f"Of the {total} functions that were added up to 13.5, {len(outcomes['raw'])} then have"
    assert figure in (ROOT / "docs/maintaining.md").read_text()


def test_with_no_toml_at_all_the_rules_mistake_only_what_no_header_tells():
    api, full = model("13.5"), load_library("driver")
    ruled, right = (
        roles_by_function(api, replace(full, functions=Entries(), conventions={})),
        roles_by_function(api, full),
    )
    mistaken = {
        function
        for function, roles in right.items()
        for name, role in roles.items()
        if ruled[function][name].word not in ("raw", "value", role.word)
    }
    # One `float *` is four floats, and a frame that the driver fills is an argument in cuda.bindings.
    assert mistaken == {"cuTexRefGetBorderColor", "cuEGLStreamProducerReturnFrame"}


@pytest.mark.parametrize(
    "release", [r if r in MAIN_RELEASES else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES]
)
def test_nothing_is_raw_without_a_reason_and_every_choice_has_a_type(release):
    for library in libraries_of(release):
        module = planned(release, library)
        assert [(owner, use.name) for owner, use in module.raw if not use.role.reason] == [], library
        for choices in (each for each in module.collected if isinstance(each, types.Alternatives)):
            typed = {alternative.key for alternative in choices.alternatives}
            untyped = [m.name for m in choices.keys.members if m.value not in typed]
            assert all(fnmatchcase(name, "*_MAX") or name.endswith("_NUM_OPTIONS") for name in untyped), untyped


@pytest.mark.parametrize(
    ("release", "group"),
    [
        pytest.param(release, group, marks=[pytest.mark.exhaustive] * (release not in usual))
        for group, usual in {"runtime": MAIN_RELEASES, "math": ["13.1"]}.items()
        for release in RELEASES
        if (release, group) != ("11.8", "math")
    ],
)
def test_each_member_of_an_enum_of_types_has_an_element(release, group):
    for library in libraries_named([group]):
        assert list(unmapped(library, model(release, library.name))) == [], library.name


def unmatched_in(library, releases):
    math = [each.name for each in libraries_named(["math"])]
    apis = [model(release, library) for release in releases if library in (*libraries_of(release), *math)]
    apis += [model("13.1", f"{library}==2.32.7")] if library == "nccl" else []
    return [f"{each.place}: {each}" for each in unmatched(load_library(library), apis)]


FOR_OTHER_RELEASES_TOO = ("cufft", "cusolverDn")  # some of their entries match none of the main ones


@pytest.mark.parametrize(
    "library",
    [pytest.param(each, marks=[pytest.mark.exhaustive] * (each in FOR_OTHER_RELEASES_TOO)) for each in library_names()],
)
def test_every_toml_entry_matches_some_toolkit(library):
    assert unmatched_in(library, MAIN_RELEASES) == [] or unmatched_in(library, RELEASES) == []


def likeness(first, second):
    return SequenceMatcher(None, *(re.sub("^cu(da)?|_", "", name.lower()) for name in (first, second))).ratio()


@pytest.mark.parametrize(
    "release", [r if r in MAIN_RELEASES else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES]
)
def test_a_value_means_the_same_in_paired_enums(release):
    """Of all the driver's members, one with the same value has the closest name, or nearly."""
    ours, theirs, compared = model(release, "runtime"), model(release), 0
    for name, facts in load_library("runtime").types.items():
        first, second = (
            ours.definition(Named(name)) or ours.definitions.get(f"enum {name}"),
            theirs.definition(Named(facts.same_as or "")),
        )
        if isinstance(first, Enum) and isinstance(second, Enum) and name != "cudaError_t":  # whose names are older
            for member in (m for m in first.members if not re.search("Reserved|Max$|TypeCount$", m.name)):
                scores = {other: likeness(member.name, other.name) for other in second.members}
                if same := [score for other, score in scores.items() if other.value == member.value]:
                    assert max(same) > max(0.6, max(scores.values()) - 0.1), (release, member.name)
                    compared += 1
    assert compared > 200


FUTURE = r"""
#include <stddef.h>
typedef enum { CUDA_SUCCESS } CUresult;
typedef struct CUthing_st *CUthing;
typedef struct { int size; float *weights; } CUthingInfo;
/** \param thing - Returned thing */
CUresult cuThingCreate(CUthing *thing, const CUthingInfo *info, const char *name);
CUresult cuThingMix(CUthing thing, int *values, size_t count);
/** \param things - Array of things, \p numThings long */
CUresult cuThingJoin(const CUthing *things, unsigned numThings);
CUresult cuThingGetSizes(CUthing thing, size_t *sizes, unsigned numSizes);
CUresult cuThingPoke(CUthing thing, int *mystery, void *blob);
"""


def test_a_pointer_that_no_rule_is_sure_of_is_raw(tmp_path):
    module = planned(write_toolkit(tmp_path, FUTURE, 14020))
    found = {w.name: [use.role.word for use in w.parameters] for w in module.wrappers}
    assert found == {
        "cuThingCreate": ["out", "reference", "text"],
        "cuThingMix": ["value", "raw", "value"],
        "cuThingJoin": ["list", "value"],
        "cuThingGetSizes": ["value", "raw", "value"],
        "cuThingPoke": ["value", "raw", "raw"],
    }
    assert ("CUthingInfo", "float *weights") in [(owner, use.declaration) for owner, use in module.raw]

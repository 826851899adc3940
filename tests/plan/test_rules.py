"""How far the rules get without the TOML, and that the TOML holds nothing stale."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

import pytest
from cudagen.libraries import library_names, load_library
from cudagen.model import Enum, Named, declaration
from cudagen.plan.facts import read_facts
from cudagen.plan.names import Names
from cudagen.plan.records import names_of, paths_in
from cudagen.plan.rules import usages_of
from support.toolkits import MAIN_RELEASES, RELEASES, ROOT, libraries_of, model, planned, write_toolkit


def roles(function, api, facts):
    usages = usages_of(function, Names(api, facts.style), facts)
    return {name: replace(usage, origin="") for name, usage in usages.items()}


def declarations_in(apis):
    parameters = (p for api in apis for f in api.functions for p in f.signature.parameters)
    fields = (f for api in apis for record in api.records for f in api.members(record))
    return {declaration(each.type, each.name) for each in (*parameters, *fields)}


def without_what_came_after_12_9(library):
    """The new functions, by their worst parameter."""
    old, new, full = model("12.9", library), model("13.5", library), read_facts(load_library(library))
    known, declared = {f.name for f in old.functions}, declarations_in([old])
    reduced = replace(
        full,
        functions={name: entries for name, entries in full.functions.items() if name in known},
        conventions={key: usages for key, usages in full.conventions.items() if key in declared},
    )
    outcomes = {"same": [], "kept": [], "raw": [], "wrong": []}
    for function in (f for f in new.functions if f.name not in known):
        right, ruled = roles(function, new, full), roles(function, new, reduced)
        verdicts = {verdict(ruled[name], right[name]) for name in right} | {"same"}
        outcomes[max(verdicts, key=list(outcomes).index)].append(function.name)
    return outcomes


def verdict(ruled, right):
    """`kept` is a callback that is kept for good, where the TOML knows when to let go of it."""
    if ruled == right:
        return "same"
    return "raw" if ruled.role == "raw" else "kept" if ruled == replace(right, lifetime="process") else "wrong"


@pytest.mark.parametrize("library", ["driver", "runtime"])
def test_the_rules_wrap_no_new_function_wrongly_and_most_the_same(library):
    outcomes = without_what_came_after_12_9(library)
    counts = [len(names) for names in outcomes.values()]
    assert outcomes["wrong"] == [] and len(outcomes["same"]) >= 0.75 * sum(counts), outcomes
    row = " | ".join(map(str, (f"`{library}`", sum(counts), *counts)))
    assert f"| {row} |" in (ROOT / "docs/libraries.md").read_text()


def test_with_no_toml_at_all_the_rules_mistake_only_what_no_header_tells():
    api, full = model("13.5"), read_facts(load_library("driver"))
    bare, mistaken = replace(full, functions={}, conventions={}), set()
    for function in api.functions:
        ruled, right = roles(function, api, bare), roles(function, api, full)
        mistaken |= {function.name for name in right if ruled[name].role not in ("raw", "value", right[name].role)}
    # One `float *` is four floats, and a frame that the driver fills is an argument in cuda.bindings.
    assert mistaken == {"cuTexRefGetBorderColor", "cuEGLStreamProducerReturnFrame"}


@pytest.mark.parametrize(
    "release", [r if r in MAIN_RELEASES else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES]
)
def test_nothing_is_raw_without_a_reason_and_every_choice_has_a_type(release):
    for library in libraries_of(release):
        module = planned(release, library)
        assert [entry[:2] for entry in module.raw if not entry[2].reason] == [], library
        for row in (row for row in module.rows if row.kind == "CHOICE"):
            typed = {choice.key for choice in row.choices}
            untyped = [m.name for m in row.element.members if m.value not in typed]
            assert all(fnmatchcase(name, "*_MAX") or name.endswith("_NUM_OPTIONS") for name in untyped), untyped


def unmatched(library, releases):
    facts = read_facts(load_library(library))
    apis = [model(release, library) for release in releases if library in libraries_of(release)]
    functions = {f.name for api in apis for f in api.functions}
    parameters = {(f.name, p.name) for api in apis for f in api.functions for p in f.signature.parameters}
    fields = {
        (name, path) for api in apis for r in api.records for name in names_of(api, r) for path in paths_in(api, r)
    }
    members = {m.name for api in apis for e in api.enums for m in e.members}
    types = {name.rpartition(" ")[2] for api in apis for name in api.definitions}
    style, declared = facts.style, declarations_in(apis)
    named = [*style.keep_gil, *style.queries, *style.aliases.values(), style.describe, style.log, style.destroy]
    # A key may pair several functions with several parameters, so each of them must match, and not each pair.
    pairs = [(f, p) for f, entries in facts.functions.items() for p in entries]
    missing = [f for f in facts.functions if not any((f, p) in parameters for p in facts.functions[f])]
    missing += [f"{f}.{p}" for f, p in pairs if not any((g, p) in parameters for g, q in pairs if q == p)]
    missing += [f"{s}.{path}" for s, entries in facts.structs.items() for path in entries if (s, path) not in fields]
    missing += [
        pair
        for life in facts.lifetimes.values()
        for pair in (life.keep | life.release).items()
        if pair not in parameters
    ]
    missing += [name for name in filter(None, named) if name not in functions]
    missing += [member for t in facts.types.values() for member in t.selects.values() if member not in members]
    return (
        missing
        + sorted(facts.conventions.keys() - declared)
        + sorted(facts.choices.keys() - members)
        + sorted(facts.types.keys() - types)
    )


@pytest.mark.parametrize("library", library_names())
def test_every_toml_entry_matches_some_toolkit(library):
    assert unmatched(library, MAIN_RELEASES) == [] or unmatched(library, RELEASES) == []


def likeness(first, second):
    return SequenceMatcher(None, *(re.sub("^cu(da)?|_", "", name.lower()) for name in (first, second))).ratio()


@pytest.mark.parametrize(
    "release", [r if r in MAIN_RELEASES else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES]
)
def test_a_value_means_the_same_in_paired_enums(release):
    """Of all the driver's members, one with the same value has the closest name, or nearly."""
    ours, theirs, compared = model(release, "runtime"), model(release), 0
    for name, facts in read_facts(load_library("runtime")).types.items():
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
    found = {w.name: [role.usage.role for role in w.roles] for w in module.wrappers}
    assert found == {
        "cuThingCreate": ["out", "reference", "text"],
        "cuThingMix": ["value", "raw", "value"],
        "cuThingJoin": ["list", "value"],
        "cuThingGetSizes": ["value", "raw", "value"],
        "cuThingPoke": ["value", "raw", "raw"],
    }
    assert ("CUthingInfo", "float *weights") in [entry[:2] for entry in module.raw]

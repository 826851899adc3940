"""The default rules and `evident_output`, on six libraries with a TOML of a few lines each.

judged.toml has every role that they give there. Each was model-labelled as right, from its header's text.
"""

import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from cudagen.options import Options
from cudagen.plan import plan_package
from cudagen.plan.shapes import target_of
from cudagen.spec import load_library
from cudagen.spec.roles import Out, Raw, UserData, Value
from support.conda import c_libraries
from support.oracle import clang_functions
from support.toolkits import ROOT, located, model

FOLDER = Path(__file__).with_name("minimal")
JUDGED = tomllib.loads(FOLDER.with_name("judged.toml").read_text())
NEED_NO_TOOLKIT = ("zlib", "sqlite")


@cache
def module_of(name):
    c_libraries()
    path = FOLDER / f"{name}.toml"
    library = load_library(str(path))
    library = replace(library, style=replace(library.style, rules=(*library.style.rules, "evident_output")))
    return plan_package([(library, model(None if name in NEED_NO_TOOLKIT else "13.1", path))], Options()).modules[0]


@pytest.mark.parametrize("name", JUDGED)
def test_each_role_from_a_rule_is_one_that_was_judged(name):
    ruled = {
        (use.role.word, f"{owner}.{use.name}")
        for owner, use in module_of(name).uses
        if not isinstance(use.role, Raw | UserData | Value)
    }
    judged = {(word, subject) for word, subjects in JUDGED[name].items() for subject in subjects.split()}
    assert ruled == judged and ruled


def test_the_manual_has_how_many_pointers_the_default_rules_take():
    roles = [
        use.role
        for module in map(module_of, JUDGED)
        for wrapper in module.wrappers
        for use in wrapper.parameters
        if target_of(module.api, use.ctype) and not isinstance(use.role, Value)
    ]
    ruled = sum(not isinstance(role, Raw | Out) for role in roles)
    assert f"{ruled} of the {len(roles):,} pointers" in (ROOT / "docs/libraries.md").read_text()


@pytest.mark.parametrize("name", JUDGED)
def test_a_module_has_every_function_of_its_own_headers_and_no_other(name):
    module = module_of(name)
    accounted = {wrapper.function.symbol or wrapper.function.name for wrapper in module.wrappers}
    omitted = {omission.name for omission in module.omissions}
    declared = clang_functions(located(None if name in NEED_NO_TOOLKIT else "13.1", FOLDER / f"{name}.toml"))
    own = {function for function, file in declared.items() if file.name.startswith(name[:4])}
    assert accounted <= own <= accounted | omitted

"""The real headers, against libclang."""

import re

import pytest
from cudagen.spec import library_names, load_library
from support.oracle import clang_cplusplus_functions, clang_macros, clang_symbols, differences, model_reading
from support.toolkits import MAIN_RELEASES, RELEASES, libraries_of, model, toolkit

EVERY_RELEASE = [r if r in MAIN_RELEASES else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES]
FROM_12 = [r if r == "13.1" else pytest.param(r, marks=pytest.mark.exhaustive) for r in RELEASES if r != "11.8"]
OWN_HEADERS = {
    "cublas": {"cublas_v2.h", "cublas_api.h"},
    "cublasLt": {"cublasLt.h"},
    "cufft": {"cufft.h", "cufftXt.h", "cudalibxt.h"},
    "curand": {"curand.h"},
    "cusolver": {"cusolver_common.h"},
    "cusolverDn": {"cusolverDn.h"},
    "cusparse": {"cusparse.h"},
}


@pytest.mark.parametrize("release", EVERY_RELEASE)
def test_each_model_is_what_libclang_reads(release):
    for library in libraries_of(release):
        lent = ["cuda.h"] if library == "cufile" else []
        found = differences(model(release, library), toolkit(release, library).include_dirs, lent)
        found.pop(("function", "cuFileDriverClose"), None)  # a macro hides this declaration behind that of _v2
        assert found == {}, library


@pytest.mark.parametrize("release", FROM_12)
@pytest.mark.parametrize("library", OWN_HEADERS)
def test_each_math_model_is_what_libclang_reads(release, library):
    api, include_dirs = model(release, library), toolkit(release, library).include_dirs
    own = OWN_HEADERS[library] | {each.location.file for each in api.functions}
    lent = {path.name for folder in include_dirs for path in folder.rglob("*")} - own
    found = differences(api, include_dirs, lent)
    for name in ("__half", "__nv_bfloat16"):  # from the TOML's prelude
        found.pop(("typedef", name), None)
    assert found == {}


@pytest.mark.parametrize("release", FROM_12)
@pytest.mark.parametrize("library", OWN_HEADERS)
def test_a_math_model_has_every_function_that_cplusplus_gets(release, library):
    api, include_dirs = model(release, library), toolkit(release, library).include_dirs
    ours, theirs = model_reading(api), clang_cplusplus_functions(api, include_dirs)
    assert theirs.keys() == {each.symbol for each in api.functions if each.symbol}
    only_there = [each.symbol for each in api.functions if each.only_in_cplusplus]
    assert {name: ours["function", name] for name in only_there} == {name: theirs[name] for name in only_there}
    if release == "13.1":
        assert len(only_there) == {"cublas": 22, "cusparse": 12}.get(library, 0)


@pytest.mark.parametrize("release", EVERY_RELEASE)
@pytest.mark.parametrize("library", ["driver", "runtime"])
def test_each_name_has_the_symbols_that_the_macros_give(release, library):
    api, include_dirs = model(release, library), toolkit(release, library).include_dirs
    per_thread = f"-D{load_library(library).source.per_thread_define}"
    assert {f.name: f.symbol or f.name for f in api.functions} == clang_symbols(api, include_dirs)
    assert {f.name: f.per_thread_symbol or f.symbol or f.name for f in api.functions} == clang_symbols(
        api, include_dirs, per_thread
    )


@pytest.mark.parametrize("release", EVERY_RELEASE)
def test_every_macro_of_the_driver_is_accounted_for(release):
    api = model(release)
    accounted = {item.name for item in (*api.constants, *api.aliases, *api.omissions, *api.functions)}
    accounted |= {function.symbol for function in api.functions}
    assert clang_macros(api, toolkit(release).include_dirs) <= accounted
    assert all(
        omission.reason == "a function-like macro" or omission.name.startswith("_") for omission in api.omissions
    )


def test_all_of_cuda_h_13_1_is_there():
    api = model("13.1")
    assert len({f.symbol for f in api.functions if f.location.file == "cuda.h"}) == 458
    assert sum(len(e.members) for e in api.enums if e.location.file == "cuda.h") == 907
    assert {"cuProfilerStart", "cuGraphicsGLRegisterBuffer", "cuVDPAUGetDevice"} <= {f.name for f in api.functions}
    assert "CUcheckpointRestoreArgs" in {api.public_name(record) for record in api.records}


def test_an_enum_that_ors_shifted_members_has_the_compilers_values():
    api = model("13.1")
    values = {m.name: m.value for enum in api.enums for m in enum.members}
    (enum,) = (e for e in api.enums if api.public_name(e) == "CUstreamAtomicReductionDataType")
    for member in enum.members:
        parts = re.findall(r"CU_\w+", member.expression)
        assert len(parts) > 1
        assert member.value == sum(values[part] for part in parts) > 0


@pytest.mark.parametrize("library", library_names())
def test_docs_are_free_of_doxygen_markup(library):
    api = model("13.5", library)
    texts = [item.doc for item in (*api.functions, *api.enums, *api.records)]
    texts += [p.doc for f in api.functions for p in f.signature.parameters] + [
        m.doc for e in api.enums for m in e.members
    ]
    markup = re.compile(
        r"\\(brief|param|p|c|e|b|ref|sa|note\w*|code|endcode|return|deprecated)\b|(?<![\w>)])::\w|</?[bi]>"
    )
    assert any(texts) or library in ("cublas", "cufft", "cusolver", "cusolverDn", "nccl")  # which have no Doxygen
    assert [
        text[max(0, found.start() - 30) : found.end() + 30] for text in texts if (found := markup.search(text))
    ] == []

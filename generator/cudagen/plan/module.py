"""One library's module: what it exports, and everything that its templates need."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from cudagen.libraries import Library
from cudagen.model import Api, CType, Enum, Function, Named, Omission, Pointer, Record, Signature
from cudagen.plan import cython
from cudagen.plan.facts import Facts, Graphs, Usage
from cudagen.plan.names import BUILT_IN, Names, identifier
from cudagen.plan.rows import Row
from cudagen.plan.table import Table
from cudagen.plan.wrappers import Wrapper, Wrapping, why_unwrappable


@dataclass(frozen=True)
class Errors:
    """What goes into an exception. The names are of C functions."""

    describe: str | None
    describes_by_pointer: bool  # `f(status, &text)`, and not `text = f(status)`
    log: str | None
    log_size: str | None
    log_handle: str | None  # a type
    destroy: str | None


@dataclass(frozen=True)
class Capture:
    facts: Graphs
    info: str
    stream_type: str
    info_types: list[str]  # of the status, the id and the graph
    unwanted: int  # the outputs after those
    object_type: str


@dataclass(frozen=True)
class Question:
    name: str
    head: str
    body: str


_QUESTIONS = {
    "device_address": "void *cg_device_address(void *host)",
    "array_element": "size_t cg_array_element(void *array, size_t *block_side)",
}


@dataclass
class Module:
    library: Library
    api: Api
    wrappers: list[Wrapper]
    rows: list[Row]
    exports: dict[str, Row]
    constants: dict[str, int | float | str]
    omissions: list[Omission]
    declarations: list[cython.Declarations]
    status: Row | None
    status_type: str
    error_name: str | None
    errors: Errors | None
    capture: Capture | None
    keeps_for_graphs: bool
    questions: list[Question]

    @property
    def remedy(self) -> str:
        if not self.library.binary_components:
            return "It comes with NVIDIA's GPU driver; install that."
        wheel = f"cuda-toolkit[{','.join(self.library.binary_components)}]=={self.api.release}.*"
        return f"Install the toolkit of CUDA {self.api.cuda_version // 1000}, or NVIDIA's wheel: pip install '{wheel}'."

    @property
    def lacking_headers(self) -> list[str]:
        return [h for h in self.library.optional_headers + self.library.interop_headers if h not in self.api.headers]

    @property
    def name(self) -> str:
        return self.library.name

    @property
    def soname(self) -> str:
        return self.library.soname_for(self.api.cuda_version // 1000)

    @property
    def classes(self) -> list[Row]:
        """Those that this module defines, each under its own name."""
        return [row for name, row in self.exports.items() if row.name == f"{self.name}.{name}"]

    @property
    def other_names(self) -> dict[str, str]:
        """The rest of the exports: {"CUdeviceptr_v2": "CUdeviceptr", "cudaStream_t": "driver.CUstream"}."""
        own = f"{self.name}."
        return {name: row.name.removeprefix(own) for name, row in self.exports.items() if row.name != own + name}

    @property
    def siblings(self) -> list[str]:
        return sorted({name.partition(".")[0] for name in self.other_names.values() if "." in name})

    @property
    def raw(self) -> list[tuple[str, str, Usage]]:
        """The owner, the C declaration and the usage of each parameter and field that is raw."""
        every = [(w.function.name, role.declaration, role.usage) for w in self.wrappers for role in w.roles]
        every += [(row.class_name, f.declaration, f.usage) for row in self.classes for f in row.fields]
        return [entry for entry in every if entry[2].role == "raw"]

    @property
    def summary(self) -> str:
        kinds = [row.kind for row in self.classes]
        counts = {"function": len(self.wrappers), "enum": kinds.count("ENUM"), "struct": kinds.count("RECORD")}
        counts |= {"constant": len(self.constants), "raw pointer": len(self.raw)}
        listed = ", ".join(f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)
        summary = listed or "nothing"
        if self.raw:
            summary += f" (see {self.name}.report.md)"
        if self.lacking_headers:
            summary += f"; nothing of {', '.join(self.lacking_headers)}, which the toolkit lacks"
        return summary

    @property
    def public_names(self) -> list[str]:
        names = [*(w.name for w in self.wrappers), *self.exports, *self.constants, *BUILT_IN]
        return sorted(name for name in {*names, self.error_name or "_"} if not name.startswith("_"))


def named_types(names: Names) -> Iterator[tuple[str, CType]]:
    """Each Python name that stands for a type, and that type."""
    api = names.api
    definitions: list[Enum | Record] = [*api.enums, *(r for r in api.records if r.fields is not None)]
    candidates: list[tuple[str, CType]] = [(t.name, Named(t.name)) for t in api.typedefs]
    candidates += [(a.name, Named(a.target)) for a in api.aliases if a.target in api.definitions]
    candidates += [(d.name.partition(" ")[2], Named(d.name)) for d in definitions if "(" not in d.name]
    for name, ctype in candidates:
        ctype = Pointer(ctype) if isinstance(api.resolve(ctype), Signature) else ctype
        definition = api.definition(ctype)
        if (names.handle(ctype) and not names.style.prefix) or any(definition is d for d in definitions if definition):
            yield names.type(name), ctype


def constants_of(names: Names) -> dict[str, int | float | str]:
    """The macros, the members of enums that have no name, and the macros that rename a member."""
    api = names.api
    members = {member.name: member.value for enum in api.enums for member in enum.members}
    constants: dict[str, int | float | str] = {constant.name: constant.value for constant in api.constants}
    constants |= {m.name: m.value for enum in api.enums if not api.public_name(enum) for m in enum.members}
    return constants | {alias.name: members[alias.target] for alias in api.aliases if alias.target in members}


def plan_module(
    library: Library,
    names: Names,
    facts: Facts,
    *,
    raises: bool,
    is_wanted: Callable[[str], bool],
    shared: Mapping[str, str],
    lent: set[str],
) -> Module:
    """`shared` are the handles that another module defines; `lent` are those that another takes from this one."""
    api = names.api
    table = Table(names, facts, decodes=raises, shared=shared)
    wrapping = Wrapping(table, raises=raises or bool(facts.style.prefix))
    wanted = [f for f in api.functions if is_wanted(names.function(f.name)) | is_wanted(f.name)]
    omitted = [Omission(f.name, reason, f.location) for f in wanted if (reason := why_unwrappable(f))]
    wrappers = [wrapping.wrap(function) for function in wanted if not why_unwrappable(function)]
    aliased = ((alias, f) for alias, name in facts.style.aliases.items() for f in api.functions if f.name == name)
    wrappers += [replace(wrapping.wrap(function), name=alias) for alias, function in aliased if is_wanted(alias)]
    types = dict(named_types(names))
    for name, ctype in types.items():
        enum = api.definition(ctype)
        members = [is_wanted(member) for member in names.members(enum)] if isinstance(enum, Enum) else []
        if is_wanted(name) or any(members) or name in lent:
            table.value(ctype)
    constants = {name: value for name, value in constants_of(names).items() if is_wanted(name)}

    functions = {function.name: function for function in api.functions}
    errors = _errors(facts, functions, wrapping.speller) if wrapping.raises and wrapping.status else None
    keeps_for_graphs = any(line.startswith("keep_for_") for wrapper in wrappers for line in wrapper.finish)
    capture = _capture(facts, functions, wrapping.speller) if keeps_for_graphs else None
    needed = {w.function.name for w in wrappers} | {name for w in wrappers for name in w.needs}
    if errors:
        needed |= {name for name in (errors.describe, errors.log, errors.log_size, errors.destroy) if name}
    questions = []
    for name, question in facts.questions.items():
        if functions.keys() >= set(question.calls):
            needed |= set(question.calls)
            body = re.sub(rf"\b({'|'.join(question.calls)})\b", r"cg_\1", textwrap.dedent(question.code).strip())
            questions.append(Question(name, _QUESTIONS[name], body))
    flags = []
    if capture:
        needed |= {capture.info, capture.facts.create_object, capture.facts.retain_object}
        flags = [capture.facts.create_flag, capture.facts.retain_flag]

    interop = [header for header in api.headers if header in library.interop_needs + library.interop_headers]
    files = [cython.Declarations(f"cy{library.name}", [h for h in api.headers if h not in interop])]
    files += [cython.Declarations(f"cy{library.name}_interop", interop)] * bool(interop)
    declared = (function for function in api.functions if function.name in needed)
    cython.declare(api, declared, table.c_types, [*constants, *flags], files, wrapping.status)

    exports = {row.id: row for row in table.rows.values() if _is_class(row, table)}
    exports |= {name: table.value(ctype) for name, ctype in types.items() if _class_name(names, ctype) in exports}
    return Module(
        library=library,
        api=api,
        wrappers=wrappers,
        rows=list(table.rows.values()),
        exports=exports,
        constants={identifier(name): value for name, value in constants.items()},
        omissions=[*omitted, *api.omissions],
        declarations=files,
        status=wrapping.status_row,
        status_type=facts.style.status,
        error_name=facts.style.error if errors else None,
        errors=errors,
        capture=capture,
        keeps_for_graphs=keeps_for_graphs,
        questions=questions,
    )


def _is_class(row: Row, table: Table) -> bool:
    is_handle = row.kind == "HANDLE" and row.element is None and not table.facts.style.prefix
    return is_handle or row.kind in ("ENUM", "RECORD", "CALLBACK")


def _class_name(names: Names, ctype: CType) -> str | None:
    definition = names.api.definition(ctype)
    return names.of(definition) if isinstance(definition, Enum | Record) else names.handle(ctype)


def _errors(facts: Facts, functions: Mapping[str, Function], speller: cython.Speller) -> Errors:
    describe, log = functions.get(facts.style.describe or ""), functions.get(facts.style.log or "")
    return Errors(
        describe=describe.name if describe else None,
        describes_by_pointer=describe is not None and len(describe.signature.parameters) == 2,
        log=log.name if log else None,
        log_size=f"{log.name}Size" if log else None,
        log_handle=speller.spell(log.signature.parameters[0].type, "", "c.") if log else None,
        destroy=facts.style.destroy if log else None,
    )


def _capture(facts: Facts, functions: Mapping[str, Function], speller: cython.Speller) -> Capture | None:
    graphs = facts.graphs
    info = next((functions[name] for name in graphs.capture_info if name in functions), None) if graphs else None
    if not graphs or not info or not {graphs.create_object, graphs.retain_object} <= functions.keys():
        return None

    def pointee(function: Function, index: int) -> str:
        pointer = function.signature.parameters[index].type
        assert isinstance(pointer, Pointer)
        return speller.spell(pointer.to, "", "c.")

    return Capture(
        facts=graphs,
        info=info.name,
        stream_type=speller.spell(info.signature.parameters[0].type, "", "c."),
        info_types=[pointee(info, index) for index in (1, 2, 3)],
        unwanted=len(info.signature.parameters) - 4,
        object_type=pointee(functions[graphs.create_object], 0),
    )

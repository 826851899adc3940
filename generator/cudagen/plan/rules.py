"""A role for each parameter: from the TOML, else from a convention, else from a rule that is sure, else raw."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from cudagen.model import (
    Api,
    Array,
    CType,
    Enum,
    Function,
    Named,
    Parameter,
    Pointer,
    Record,
    Scalar,
    Signature,
    declaration,
)
from cudagen.plan.facts import Facts, Usage
from cudagen.plan.names import Names

RAW = Usage("raw", "no rule is sure")

_COUNT = re.compile(
    r"p?[nN](um|b)?([A-Z_]\w*)?|\w*([cC]ount|[cC]nt|[lL]en|[lL]ength|Rank|[cC]apacity)|num\w+|max[A-Z]\w*s"
)
_SIZE = re.compile(r"(?i)\w*(size|bytes)\w*")
_ARRAY = re.compile(
    r"(?i)(?<!cuda )(?<!mipmapped )(?<!allocated )\b(arrays?|list|set) (of|to|containing|in|that|where)\b"
    r"|^(an? |the |optional |sorted |output |input )*(array|list|buffer)\b(?! handle| desc)"
)
_OUTPUT = re.compile(
    r"(?i)\b(returned|returns|^return|(pointer|location|structure) (in which )?to return|output|stores?|stored"
    r"|receives?|retriev\w+|resulting|newly created|to create$)\b"
)
_INPUT_TOO = re.compile(
    r"(?i)\b(input|in/out|on entry|swap|exchange|updated?|specif\w+ing|modif\w+|initiali[sz]ed by the caller)\b"
)
_PLURAL = re.compile(
    r"(?i)(?!p?num|p?nb).*(?<!flag)(?<!statu)(?<!byte)(?<!second)(?<!element)(?<![sm])(?<!bia)s(_?out|Ret)?"
)
_PRODUCES = re.compile(r"Get|Create|Alloc(?!Node)|Malloc|Version")
_READS = re.compile(r"Set|Add|Launch|Async|Begin|Process|WithParams")


@dataclass(frozen=True)
class Subject:
    """One parameter, and what the rules may know of the others."""

    names: Names
    function: Function
    parameter: Parameter
    target: CType  # what it points to
    settled: Mapping[str, Usage]

    @property
    def api(self) -> Api:
        return self.names.api

    @property
    def others(self) -> list[Parameter]:
        return [p for p in self.function.signature.parameters if p is not self.parameter]

    @property
    def following(self) -> Parameter | None:
        parameters = self.function.signature.parameters
        return next((after for p, after in pairwise(parameters) if p is self.parameter), None)

    @property
    def is_const(self) -> bool:
        return getattr(self.target, "const", False)

    @property
    def is_record(self) -> bool:
        return is_record(self.api, self.target)

    def integers(self, pattern: re.Pattern[str]) -> list[Parameter]:
        return [p for p in self.others if pattern.fullmatch(p.name) and is_integer(self.api, p.type)]

    @property
    def may_have_capacity(self) -> bool:
        """A count behind a pointer may tell how much room another pointer has, and then neither is one output."""
        parameters = self.function.signature.parameters
        pointers = {p.name: p.type.to for p in parameters if isinstance(p.type, Pointer) and not p.direction}
        unexplained = {
            name: target
            for name, target in pointers.items()
            if not getattr(target, "const", False)
            and getattr(self.settled.get(name), "origin", "rule").startswith("rule")
        }
        has_bytes = Named("void") in unexplained.values()
        return len(unexplained) > 1 and any(
            is_integer(self.api, target) and (_COUNT.fullmatch(name) or (has_bytes and _SIZE.fullmatch(name)))
            for name, target in unexplained.items()
        )

    @property
    def may_be_array(self) -> bool:
        """Anything that could count it, and is not known to count something else, is reason enough."""
        explained = {name for usage in self.settled.values() for name in usage.partners}
        counts = self.integers(_COUNT) + [
            p for p in self.others
            if _COUNT.fullmatch(p.name) and isinstance(p.type, Pointer) and _PLURAL.fullmatch(self.parameter.name)
        ]  # fmt: skip
        is_handle = isinstance(self.api.resolve(self.target), Pointer) or self.names.handle(self.target)
        if not (is_handle or self.parameter.doc):
            counts += self.integers(_SIZE)
        return bool(
            _ARRAY.search(self.parameter.doc)
            or any(p.name not in explained or (not self.parameter.doc and not is_handle) for p in counts)
            or (_PLURAL.fullmatch(self.parameter.name) and (not self.is_record or self.integers(_SIZE)))
        )


def text(subject: Subject) -> Usage | None:
    """`const char *` with no size after it."""
    after = subject.following
    is_sized = after in subject.integers(_SIZE) + subject.integers(_COUNT) and after is not None
    is_counted_elsewhere = after is not None and any(after.name in u.partners for u in subject.settled.values())
    if subject.is_const and is_char(subject.api, subject.target) and (not is_sized or is_counted_elsewhere):
        return Usage("text")
    return None


def callback(subject: Subject) -> Usage | None:
    """A function with one `void *` parameter, followed by a `void *`."""
    signature, after = subject.api.resolve(subject.target), subject.following
    if not isinstance(signature, Signature) or signature.variadic or not after or not is_void_pointer(after.type):
        return None
    return (
        Usage("callback", data=after.name) if sum(is_void_pointer(p.type) for p in signature.parameters) == 1 else None
    )


def sized_result(subject: Subject) -> Usage | None:
    """`fooGetX(handle, char *x)` beside `fooGetXSize(handle, size_t *size)`."""
    name = f"{subject.function.name}Size"
    sizer = next((f for f in subject.api.functions if f.name == name), None)
    is_bytes = is_char(subject.api, subject.target) or subject.target == Named("void")
    if sizer and is_bytes and not subject.is_const and subject.following is None:
        *leading, last = (p.type for p in sizer.signature.parameters)
        if leading == [p.type for p in subject.others] and last == Pointer(Named("size_t")):
            return Usage("fill", size_from=name)
    return None


def documented_list(subject: Subject) -> Usage | None:
    """The comment calls it an array that is read, and names its count or leaves only one."""
    doc, counts = subject.parameter.doc, subject.integers(_COUNT)
    is_read = subject.is_const or subject.parameter.direction == "in"
    if not (is_read and _ARRAY.search(doc) and is_element(subject.api, subject.target)):
        return None
    named = [p for p in counts if re.search(rf"\b{re.escape(p.name)}\b", doc)] or counts
    return Usage("list", count=named[0].name, optional=doc.startswith("Optional")) if len(named) == 1 else None


def counted_list(subject: Subject) -> Usage | None:
    """A count's comment gives it as the size of this array, or the array's comment names its size."""
    name, doc = re.escape(subject.parameter.name), subject.parameter.doc
    counts = [
        p
        for p in subject.integers(_COUNT)
        if re.match(rf"(?i)(.* and )?(size|count) of [\w, ]*\b{name}\b", p.doc)
        or doc.startswith(f"Array of size {p.name} ")
    ]
    if len(counts) != 1 or not is_element(subject.api, subject.target):
        return None
    if doc.startswith("Returned") and not subject.is_const:
        return Usage("out_list", count=counts[0].name)
    # Work that is only queued has no results to write yet.
    is_queued = subject.function.name.endswith("Async") and doc.startswith("Array") and not _OUTPUT.search(doc)
    return Usage("list", count=counts[0].name) if subject.is_const or is_queued else None


def single_output(subject: Subject) -> Usage | None:
    """One value, which its comment, its name or the function's verb calls a result."""
    parameter, api = subject.parameter, subject.api
    if subject.is_const or not is_element(api, subject.target) or subject.may_be_array:
        return None
    if subject.may_have_capacity:
        return None
    pointee = api.resolve(subject.target)
    if isinstance(pointee, Pointer) and not subject.names.handle(subject.target):
        is_text = is_char(api, pointee.to) and getattr(pointee.to, "const", False)
        if not (is_text or is_void_pointer(pointee)):
            return None
    if parameter.direction == "out":
        return Usage("out")
    if parameter.direction or _INPUT_TOO.search(parameter.doc):
        return None
    is_only_one = not any(
        isinstance(p.type, Pointer) and not getattr(p.type.to, "const", False) for p in subject.others
    )
    is_produced = _PRODUCES.search(subject.function.name) and (
        not subject.is_record or (is_only_one and "Get" in subject.function.name)
    )
    if _OUTPUT.search(parameter.doc) or re.search(r"(_out|Out)$", parameter.name) or is_produced:
        return Usage("out")
    return None


def single_struct(subject: Subject) -> Usage | None:
    """One struct that is const, or that a function which sets or starts something takes."""
    is_read = subject.is_const or subject.parameter.direction == "in"
    is_setting = _READS.search(subject.function.name) and not _OUTPUT.search(subject.parameter.doc)
    if (
        subject.is_record
        and not subject.may_be_array
        and (is_read or (is_setting and "Get" not in subject.function.name))
    ):
        return Usage("reference")
    return None


# In order. Each answers or passes; none guesses.
RULES: Sequence[Callable[[Subject], Usage | None]] = (
    documented_list, counted_list, callback, text, sized_result, single_output, single_struct,
)  # fmt: skip


def usages_of(function: Function, names: Names, facts: Facts) -> dict[str, Usage]:
    """By parameter name, in C order."""
    api, parameters = names.api, function.signature.parameters
    present = {parameter.name for parameter in parameters}
    entries = facts.functions.get(function.name, {})
    settled: dict[str, Usage] = {}
    for p in parameters:
        if usage := stated(api, entries.get(p.name), facts, p.name, p.type, present):
            settled[p.name] = usage
        elif not p.from_array and (
            (names.handle(p.type) and not is_function_pointer(api, p.type))
            or (isinstance(api.resolve(p.type), Named) and api.definition(p.type))
        ):
            settled[p.name] = Usage("value", "its type")
    for rule in RULES:
        for p in parameters:
            pointer = api.resolve(p.type) if is_function_pointer(api, p.type) else p.type
            if p.name in settled or not isinstance(pointer, Pointer) or p.from_array:
                continue
            if usage := rule(Subject(names, function, p, pointer.to, settled)):
                settled[p.name] = replace(usage, origin=f"rule: {rule.__name__.replace('_', ' ')}")
        for usage in list(settled.values()):
            if usage.data:
                settled[usage.data] = Usage("user_data", usage.origin)
    return {p.name: settled.get(p.name, RAW) for p in parameters}


def stated(api: Api, entry: Usage | None, facts: Facts, name: str, ctype: CType, present: set[str]) -> Usage | None:
    """The TOML's word on it, if that still fits: a later toolkit may have changed the declaration."""
    candidates = [entry] if entry else facts.conventions.get(declaration(ctype, name), [])
    for usage in candidates:
        has_sizer = not usage.size_from or any(f.name == usage.size_from for f in api.functions)
        if (
            present.issuperset(name.partition(".")[0] for name in usage.partners)
            and has_sizer
            and _fits(api, usage, ctype)
        ):
            return usage
    return (
        replace(RAW, origin="its TOML entry no longer fits")
        if entry and isinstance(api.resolve(ctype), Pointer) and usage.role != "value"
        else None
    )


def _fits(api: Api, usage: Usage, ctype: CType) -> bool:
    resolved = api.resolve(ctype)
    if usage.field:
        return is_record(api, ctype)
    if usage.role == "text" and isinstance(resolved, Array):
        return is_char(api, resolved.of)
    if usage.role in ("value", "dimension", "stream_flags"):
        return usage.role == "value" or is_integer(api, ctype)
    if not isinstance(resolved, Pointer):
        return False
    if usage.role in ("list", "reference", "out", "inout", "out_list", "borrowed_list", "capacity"):
        return bool(usage.type) or is_element(api, resolved.to) or usage.role == "reference"
    return usage.role != "callback" or is_function_pointer(api, ctype)


def is_integer(api: Api, ctype: CType) -> bool:
    scalar = api.definition(ctype)
    return isinstance(scalar, Scalar) and scalar.kind in ("signed", "unsigned")


def is_char(api: Api, ctype: CType) -> bool:
    scalar = api.definition(ctype)
    return isinstance(scalar, Scalar) and scalar.name == "char"


def is_record(api: Api, ctype: CType) -> bool:
    record = api.definition(ctype)
    return isinstance(record, Record) and record.fields is not None


def is_element(api: Api, ctype: CType) -> bool:
    """Whether a pointer to it can be a pointer to values of a known type, and not to bytes."""
    definition, resolved = api.definition(ctype), api.resolve(ctype)
    if isinstance(resolved, Array | Signature):
        return False
    is_wide = isinstance(definition, Scalar) and not definition.name.endswith("char")
    return is_wide or is_record(api, ctype) or isinstance(definition, Enum) or isinstance(resolved, Pointer)


def is_void_pointer(ctype: CType) -> bool:
    return isinstance(ctype, Pointer) and isinstance(ctype.to, Named) and ctype.to.name == "void"


def is_function_pointer(api: Api, ctype: CType) -> bool:
    resolved = api.resolve(ctype)
    return isinstance(resolved, Pointer) and isinstance(api.resolve(resolved.to), Signature)

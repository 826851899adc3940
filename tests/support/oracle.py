"""libclang's reading of the headers, and a model's, in one form so that they can be compared."""

import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from clang.cindex import CursorKind, Diagnostic, Index, TranslationUnit, TypeKind
from cudagen.model import Array, Enum, Named, Pointer, Record, Signature, Typedef
from cudagen.spec import STAND_INS, load_library
from cudagen.spec.library import FOLDER

TAGGED = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL, CursorKind.ENUM_DECL)


@cache
def _builtin_headers():
    return subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()


def _defines(library):
    """Those of one of our own TOMLs."""
    return load_library(library).source.defines if (FOLDER / f"{library}.toml").exists() else ()


def _parse(api, include_dirs, tail="", *options, standard="gnu17", stand_ins=(STAND_INS,)):
    source = "".join(f"#include <{header}>\n" for header in api.headers) + tail
    flags = [
        "-w",
        f"-std={standard}",
        *(f"-I{d}" for d in (*stand_ins, *include_dirs)),
        *(f"-D{each}" for each in _defines(api.library)),
        "-isystem",
        _builtin_headers(),
        *options,
    ]
    unit = Index.create().parse("all.c", flags, [("all.c", source)], TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD)
    errors = [str(d) for d in unit.diagnostics if d.severity >= Diagnostic.Error]
    assert not errors, errors
    return unit


def clang_reading(api, include_dirs, lent=(), options=()):
    """Of the model, only the names of its headers and of its constants are used. The headers `lent` are passed over."""
    numbers = [c.name for c in api.constants if isinstance(c.value, int)]
    tail = "".join(f"enum : unsigned long long {{ value_of_{n} = (unsigned long long)({n}) }};\n" for n in numbers)
    facts, is_own = {}, cache(lambda file: any(Path(file).is_relative_to(folder) for folder in include_dirs))
    for cursor in _parse(api, include_dirs, tail, *options).cursor.get_children():
        file = cursor.location.file
        if file and file.name == "all.c" and cursor.kind == CursorKind.ENUM_DECL:
            (member,) = cursor.get_children()
            facts["constant", member.spelling.removeprefix("value_of_")] = member.enum_value % 2**64
        elif file and is_own(file.name) and Path(file.name).name not in lent:
            _read(cursor, facts)
    return facts


def clang_functions(located, *options):
    """The path of the file that declares each function."""
    api = SimpleNamespace(headers=located.headers, library="")  # a user's TOML may be named like one of ours
    # Without SSE, OpenCL's header does not ask for gcc's intrinsics, which clang cannot read.
    options += ("-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", "-U__MMX__", "-U__SSE__", "-U__SSE2__")
    unit = _parse(api, located.include_dirs, "", *options, stand_ins=[STAND_INS] if located.cuda_version else [])
    functions = (cursor for cursor in unit.cursor.get_children() if cursor.kind == CursorKind.FUNCTION_DECL)
    return {cursor.spelling: Path(cursor.location.file.name) for cursor in functions}


def clang_cplusplus_functions(api, include_dirs):
    """The type of each function that has C linkage and no body, when the headers are read as C++.

    With no C++ library at hand, integers stand in for the half-precision classes, and the runtime is its C part.
    """
    classes = ["-D__CUDA_FP16_H__", "-D__CUDA_BF16_H__", "-D__half=unsigned short", "-D__nv_bfloat16=unsigned short"]
    c_runtime = ["-D__CUDA_RUNTIME_H__", "-includecuda_runtime_api.h", "-includelibrary_types.h"]
    unit = _parse(api, include_dirs, "", "-xc++", "-nostdinc++", *classes, *c_runtime, standard="gnu++17")
    return {
        cursor.spelling: _clang_type(cursor.type)
        for block in unit.cursor.get_children()
        if block.kind == CursorKind.LINKAGE_SPEC
        for cursor in block.get_children()
        if cursor.kind == CursorKind.FUNCTION_DECL and not cursor.get_definition()
        if Path(cursor.location.file.name).name in {each.location.file for each in api.functions}
    }


def clang_macros(api, include_dirs):
    """The toolkit's macros that have a body and are still defined at the end."""
    definitions = (c for c in _parse(api, include_dirs).cursor.get_children() if c.kind == CursorKind.MACRO_DEFINITION)
    own = (
        c
        for c in definitions
        if c.location.file and any(Path(c.location.file.name).is_relative_to(d) for d in include_dirs)
    )
    bodies = {c.spelling: c.extent.end.offset - c.extent.start.offset > len(c.spelling) for c in own}
    tail = "".join(f"#ifdef {name}\nint defined_{name};\n#endif\n" for name, has_body in bodies.items() if has_body)
    cursors = _parse(api, include_dirs, tail).cursor.get_children()
    return {c.spelling.removeprefix("defined_") for c in cursors if c.kind == CursorKind.VAR_DECL}


def clang_symbols(api, include_dirs, *options):
    """What each of the model's function names refers to."""
    tail = "".join(f"void *use_{f.name} = {f.name};\n" for f in api.functions)
    uses = (c for c in _parse(api, include_dirs, tail, *options).cursor.get_children() if c.spelling.startswith("use_"))
    referred = {c.spelling[4:]: next(d for d in c.walk_preorder() if d.kind == CursorKind.DECL_REF_EXPR) for c in uses}
    return {name: _exported(reference.referenced) for name, reference in referred.items()}


def _exported(function):
    """An inline function has no symbol. One that is named for a stream stands for the function that it calls."""
    definition = function.get_definition()
    if definition is None or not function.spelling.endswith(("_ptsz", "_ptds")):
        return function.spelling
    return next(c.spelling for c in definition.walk_preorder() if c.kind == CursorKind.CALL_EXPR)


def _read(cursor, facts):
    if cursor.kind == CursorKind.FUNCTION_DECL and cursor.get_definition() is None:
        facts["function", cursor.spelling] = _clang_type(cursor.type)
    elif cursor.kind == CursorKind.FUNCTION_DECL:
        # An inline function that forwards to a private symbol gives that symbol its public signature.
        calls = (c.spelling for c in cursor.walk_preorder() if c.kind == CursorKind.CALL_EXPR)
        symbol = next((name for name in calls if name.startswith("__")), cursor.spelling)
        facts["function", symbol] = _clang_type(cursor.type)
    elif cursor.kind == CursorKind.TYPEDEF_DECL:
        facts["typedef", cursor.spelling] = _clang_type(cursor.underlying_typedef_type)
    elif cursor.kind == CursorKind.ENUM_DECL and cursor.is_definition():
        members = [(m.spelling, m.enum_value) for m in cursor.get_children() if m.kind == CursorKind.ENUM_CONSTANT_DECL]
        facts["enum", members[0][0]] = (cursor.type.get_size(), members)
    elif cursor.kind in TAGGED and cursor.is_definition():
        if _tag(cursor):
            facts["record", _tag(cursor)] = _clang_layout(cursor.type)
        for child in cursor.get_children():
            _read(child, facts)


def _tag(cursor):
    """libclang gives a record with no tag the name of its typedef, but its USR tells."""
    is_tagged = cursor.get_usr().rpartition("@")[0].endswith(("@S", "@U")) and not cursor.is_anonymous()
    return cursor.spelling if is_tagged else None


def _clang_layout(ctype):
    fields = [
        (
            f.spelling if f.spelling.isidentifier() else "",
            f.get_field_offsetof(),
            f.get_bitfield_width() if f.is_bitfield() else None,
            _clang_type(f.type),
        )
        for f in ctype.get_canonical().get_fields()
        if f.spelling or not f.is_bitfield()
    ]
    return ctype.get_size(), ctype.get_align(), fields


def _clang_type(ctype):
    ctype = ctype.get_canonical()
    if ctype.kind == TypeKind.POINTER:
        target = ctype.get_pointee()
        is_const = target.is_const_qualified() and target.kind not in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
        return "pointer", is_const, _clang_type(target)
    if ctype.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY):
        return "array", max(ctype.get_array_size(), 0), _clang_type(ctype.get_array_element_type())
    if ctype.kind in (TypeKind.FUNCTIONPROTO, TypeKind.FUNCTIONNOPROTO):
        has_prototype = ctype.kind == TypeKind.FUNCTIONPROTO
        parameters = [_clang_type(t) for t in ctype.argument_types()] if has_prototype else []
        return ("function", _clang_type(ctype.get_result()), parameters, has_prototype and ctype.is_function_variadic())
    if ctype.kind == TypeKind.ENUM:
        return "enum", next(ctype.get_declaration().get_definition().get_children()).spelling
    if ctype.kind == TypeKind.RECORD:
        return "record", _tag(ctype.get_declaration()) or _clang_layout(ctype.get_declaration().type)
    return " ".join(word for word in ctype.spelling.split() if word not in ("const", "volatile"))


def model_reading(api):
    facts = {("constant", c.name): c.value % 2**64 for c in api.constants if isinstance(c.value, int)}
    facts |= {("function", f.symbol or f.name): _model_type(api, f.signature) for f in api.functions}
    facts |= {("typedef", t.name): _model_type(api, t.type) for t in api.typedefs if t.location}
    facts |= {("enum", e.members[0].name): (e.size, [(m.name, m.value) for m in e.members]) for e in api.enums}
    for record in api.records:
        if record.fields is not None and "(" not in record.name:
            facts["record", record.name.partition(" ")[2]] = _model_layout(api, record)
    return facts


def _model_layout(api, record):
    fields = [(f.name, 8 * f.offset + f.bit_offset, f.bit_width, _model_type(api, f.type)) for f in record.fields]
    return record.size, record.alignment, fields


def _is_const(api, ctype):
    typedef = api.definitions.get(ctype.name) if isinstance(ctype, Named) else None
    return getattr(ctype, "const", False) or (isinstance(typedef, Typedef) and _is_const(api, typedef.type))


def _model_parameter(api, ctype):
    """The model keeps a typedef of an array or a function, where libclang has the pointer that is passed."""
    match api.resolve(ctype):
        case Array(of=element):
            is_const = _is_const(api, ctype) or _is_const(api, element)
            return "pointer", is_const and not isinstance(api.resolve(element), Array), _model_type(api, element)
        case Signature():
            return "pointer", False, _model_type(api, ctype)
    return _model_type(api, ctype)


def _model_type(api, ctype):
    match api.resolve(ctype):
        case Pointer(to=target):
            return (
                "pointer",
                _is_const(api, target) and not isinstance(api.resolve(target), Array),
                _model_type(api, target),
            )
        case Array(of=element, length=length):
            return "array", length or 0, _model_type(api, element)
        case Signature(result=result, parameters=parameters, variadic=variadic):
            return ("function", _model_type(api, result), [_model_parameter(api, p.type) for p in parameters], variadic)
    definition = api.definition(ctype)
    if isinstance(definition, Enum):
        return "enum", definition.members[0].name
    if isinstance(definition, Record):
        return "record", _model_layout(api, definition) if "(" in definition.name else definition.name.partition(" ")[2]
    return definition.name if definition else "void"


def differences(api, include_dirs, lent=(), options=(), system=(Path("/usr/include"),)):
    """Of a header that another library lends, and of the system's, a model has only what it uses."""
    in_c = tuple(each for each in api.functions if not each.newer and not each.only_in_cplusplus)
    api = replace(api, functions=in_c)
    ours, theirs = model_reading(api), clang_reading(api, include_dirs, lent, options)
    assert theirs
    if lent:
        everything = clang_reading(api, [*include_dirs, *system], options=options)
        theirs |= {key: everything.get(key) for key in ours.keys() - theirs.keys()}
    return {
        key: (ours.get(key), theirs.get(key)) for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)
    }

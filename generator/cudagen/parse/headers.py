"""The parser's stages, in order."""

import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from cudagen.compiler import Compiler
from cudagen.model import Api, Constant, Function, Omission, Variable
from cudagen.parse.comments import Comments
from cudagen.parse.cplusplus import Unguarded
from cudagen.parse.drafts import Drafts
from cudagen.parse.functions import older_functions, public_functions
from cudagen.parse.layout import Layout
from cudagen.parse.macros import Macros, expandable
from cudagen.parse.preprocess import Preprocessor, check_size
from cudagen.parse.probe import Probe
from cudagen.parse.tokens import Header, grouped
from cudagen.parse.variables import readable_variables
from cudagen.spec import Library
from cudagen.toolkit import Located

_RECURSION_LIMIT = 4000  # pyparsing spends dozens of frames on each level of a declarator


def parse_headers(located: Located, compiler: Compiler) -> tuple[Api, list[Header]]:
    """The model, and every file that it was read from."""
    api, files = _parse(located, compiler)
    library, source = located.library, located.library.source
    if source.older_define is None:
        return api, files
    with_define = replace(library, source=replace(source, defines=(*source.defines, source.older_define)))
    other, other_files = _parse(replace(located, library=with_define), compiler)
    older = older_functions(api, other)
    if not older and not source.many_versions:
        raise (library.place / "library" / "older_define").error("the headers declare no older function under it.")
    return replace(api, functions=(*api.functions, *older)), files + [each for each in other_files if each not in files]


def _parse(located: Located, compiler: Compiler) -> tuple[Api, list[Header]]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    library, headers = located.library, located.headers
    for path in filter(None, map(located.find_header, [*headers, *library.source.cplusplus_headers])):
        check_size(path)
    with tempfile.TemporaryDirectory(prefix="cudagen-") as folder:
        scratch = Path(folder)
        unguarded = [Unguarded(name, located, scratch) for name in library.source.cplusplus_headers]
        preprocessor = Preprocessor(compiler, located, scratch, unguarded)
        preprocessor.leave_out_what_is_not_c()
        source = preprocessor.read()
        items = grouped(source.tokens)
        Probe(source.text).run(compiler, scratch, library)  # from here on, the text is known to be valid C
        drafts, comments = Drafts(items), Comments()
        expansions = preprocessor.expand(expandable(source.macros))
        values = Probe(source.text)
        macros = Macros(source.macros, expansions, drafts, values)
        values.run(compiler, scratch, library)
        layout = Layout(source.text, drafts, comments)
        layout.probe.run(compiler, scratch, library)
        shadowed = {name for name, words in expansions.items() if words != [name]}
        functions, hidden = public_functions(drafts, macros.function_names, shadowed, layout.complete, comments)
        variables = list(readable_variables(macros.variables, shadowed, layout.complete, comments))
        hidden += [each for each in variables if isinstance(each, Omission)]
        if library.source.per_thread_define:
            functions = _with_per_thread_symbols(functions, preprocessor, library.source.per_thread_define)
    for header in unguarded:
        functions = [replace(f, only_in_cplusplus=True) if header.declares(f.location) else f for f in functions]
        hidden += header.omissions
    reason = "another library's header; if it is this one's, name it in own_headers"
    others = [Omission(name, reason, location, "header") for name, location in source.others.items()]
    api = Api(
        library=library.name,
        cuda_version=located.cuda_version,
        headers=tuple(headers),
        pointer_size=layout.pointer_size,
        scalars=layout.scalars(),
        typedefs=layout.typedefs(),
        enums=layout.enums(),
        records=layout.records(),
        functions=tuple(functions),
        constants=tuple(macros.constants(comments)),
        aliases=tuple(macros.aliases),
        omissions=(*others, *drafts.omissions, *macros.omissions(), *hidden),
        variables=tuple(each for each in variables if isinstance(each, Variable)),
        library_version=located.version,
    )
    return _without_unwanted(api, library), source.headers


def _without_unwanted(api: Api, library: Library) -> Api:
    everything: tuple[Function | Variable | Constant, ...] = (*api.functions, *api.variables, *api.constants)
    omissions: dict[str, Omission] = {}
    for glob in library.source.leave_out:
        found = [each for each in everything if fnmatchcase(each.name, glob)]
        if not found and not library.source.many_versions:
            place = library.place / "library" / "leave_out"
            raise place.error(f"the headers have no function, variable or constant {glob!r}.")
        omissions |= {each.name: Omission(each.name, "`leave_out` has it", each.location) for each in found}
    return replace(
        api,
        functions=tuple(each for each in api.functions if each.name not in omissions),
        variables=tuple(each for each in api.variables if each.name not in omissions),
        constants=tuple(each for each in api.constants if each.name not in omissions),
        omissions=(*api.omissions, *omissions.values()),
    )


def _with_per_thread_symbols(functions: list[Function], preprocessor: Preprocessor, define: str) -> list[Function]:
    names = [function.name for function in functions]
    usual, per_thread = preprocessor.expand(names), preprocessor.expand(names, define)
    inline = preprocessor.defined_functions(define)
    symbols = {name: "".join(words) for name, words in per_thread.items() if words != usual[name]}
    symbols = {name: symbol for name, symbol in symbols.items() if symbol not in inline}
    return [replace(function, per_thread_symbol=symbols.get(function.name)) for function in functions]

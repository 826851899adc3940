"""The parser's stages, in order."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from cudagen.compiler import Compiler
from cudagen.libraries import Library
from cudagen.model import Api, Function
from cudagen.parse.comments import Comments
from cudagen.parse.drafts import Drafts
from cudagen.parse.functions import public_functions
from cudagen.parse.layout import Layout
from cudagen.parse.macros import Macros, expandable
from cudagen.parse.preprocess import Preprocessor, check_size
from cudagen.parse.probe import Probe
from cudagen.parse.tokens import Header, grouped
from cudagen.toolkit import Toolkit

_RECURSION_LIMIT = 4000  # pyparsing spends dozens of frames on each level of a declarator


def parse_headers(library: Library, toolkit: Toolkit, compiler: Compiler) -> tuple[Api, list[Header]]:
    """The model, and every file that it was read from."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    headers = toolkit.headers_of(library)
    for path in filter(None, map(toolkit.find_header, headers)):
        check_size(path)
    with tempfile.TemporaryDirectory(prefix="cudagen-") as folder:
        scratch = Path(folder)
        preprocessor = Preprocessor(compiler, toolkit.include_dirs, headers, scratch)
        source = preprocessor.read()
        items = grouped(source.tokens)
        Probe(source.text).run(compiler, scratch)  # from here on, the text is known to be valid C
        drafts, comments = Drafts(items), Comments()
        expansions = preprocessor.expand(expandable(source.macros))
        values = Probe(source.text)
        macros = Macros(source.macros, expansions, drafts, values)
        values.run(compiler, scratch)
        layout = Layout(source.text, drafts, comments)
        layout.probe.run(compiler, scratch)
        shadowed = {name for name, words in expansions.items() if words != [name]}
        functions, hidden = public_functions(drafts, macros.function_names, shadowed, layout.complete, comments)
        if library.per_thread_define:
            functions = _with_per_thread_symbols(functions, preprocessor, library.per_thread_define)
    api = Api(
        library=library.name,
        cuda_version=toolkit.cuda_version,
        headers=tuple(headers),
        pointer_size=layout.pointer_size,
        scalars=layout.scalars(),
        typedefs=layout.typedefs(),
        enums=layout.enums(),
        records=layout.records(),
        functions=tuple(functions),
        constants=tuple(macros.constants(comments)),
        aliases=tuple(macros.aliases),
        omissions=(*macros.omissions(), *hidden),
    )
    return api, source.headers


def _with_per_thread_symbols(functions: list[Function], preprocessor: Preprocessor, define: str) -> list[Function]:
    names = [function.name for function in functions]
    usual, per_thread = preprocessor.expand(names), preprocessor.expand(names, define)
    inline = preprocessor.defined_functions(define)
    symbols = {name: "".join(words) for name, words in per_thread.items() if words != usual[name]}
    symbols = {name: symbol for name, symbol in symbols.items() if symbol not in inline}
    return [replace(function, per_thread_symbol=symbols.get(function.name)) for function in functions]

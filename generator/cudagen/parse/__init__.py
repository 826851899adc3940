"""Headers -> model. pyclibrary reads the shapes, and the C compiler supplies every number."""

import json
from contextlib import suppress
from pathlib import Path

from cudagen.compiler import find_compiler
from cudagen.files import cache_folder, digest, file_digest, read_sealed, source_digest, write_sealed
from cudagen.libraries import Library
from cudagen.model import Api
from cudagen.model.serialize import dumps, loads
from cudagen.toolkit import Toolkit


def load_api(library: Library, toolkit: Toolkit, cache_dir: Path) -> Api:
    return loads(model_text(library, toolkit, cache_dir))


def model_text(library: Library, toolkit: Toolkit, cache_dir: Path) -> str:
    """The library's model as JSON, from the cache if no file that it was read from has changed."""
    compiler, headers = find_compiler(), toolkit.headers_of(library)
    key = digest(
        source_digest("parse", "model", "libraries/stand_ins"),
        compiler.identity,
        repr((library.name, library.per_thread_define, toolkit.cuda_version, headers)),
        *(_digest_of(name, toolkit) for name in headers),
    )
    entry = cache_dir / "models" / f"{library.name}-{toolkit.release}-{key[:24]}"
    if sealed := read_sealed(entry):
        inputs, _, text = sealed.decode().partition("\n")
        if all(_digest_of(name, toolkit) == known for name, known in json.loads(inputs).items()):
            return text

    from cudagen.parse.headers import parse_headers  # importing pyclibrary takes longer than a cached run

    api, files = parse_headers(library, toolkit, compiler)
    names = (file.name if file.is_own else str(file.path) for file in files)
    text = dumps(api)
    cache_folder(cache_dir, "models")
    write_sealed(entry, f"{json.dumps({name: _digest_of(name, toolkit) for name in names})}\n{text}")
    return text


def _digest_of(header: str, toolkit: Toolkit) -> str:
    """`header` is a name within the toolkit, or an absolute path."""
    with suppress(OSError):
        if path := toolkit.find_header(header):
            return file_digest(path)
    return ""

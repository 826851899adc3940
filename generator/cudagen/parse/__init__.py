"""Headers -> model. pyclibrary reads the shapes, and the C compiler supplies every number."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cudagen.compiler import find_compiler
from cudagen.files import cache_folder, digest, file_digest, read_sealed, source_digest, write_sealed
from cudagen.libraries import Library
from cudagen.model import Api
from cudagen.model.serialize import dumps, loads
from cudagen.toolkit import Toolkit


@dataclass(frozen=True)
class Parsed:
    model: str  # as JSON
    headers_digest: str  # of every file that was read. The model lacks some of their text, such as inline bodies


def load_api(library: Library, toolkit: Toolkit, cache_dir: Path) -> Api:
    return loads(model_text(library, toolkit, cache_dir))


def model_text(library: Library, toolkit: Toolkit, cache_dir: Path) -> str:
    return parsed(library, toolkit, cache_dir).model


def parsed(library: Library, toolkit: Toolkit, cache_dir: Path) -> Parsed:
    """From the cache, if no file that it was read from has changed."""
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
        digests = json.loads(inputs)
        if all(_digest_of(name, toolkit) == known for name, known in digests.items()):
            return Parsed(text, digest(*digests.values()))

    from cudagen.parse.headers import parse_headers  # importing pyclibrary takes longer than a cached run

    api, files = parse_headers(library, toolkit, compiler)
    names = (file.name if file.is_own else str(file.path) for file in files)
    text, digests = dumps(api), {name: _digest_of(name, toolkit) for name in names}
    cache_folder(cache_dir, "models")
    write_sealed(entry, f"{json.dumps(digests)}\n{text}")
    return Parsed(text, digest(*digests.values()))


def _digest_of(header: str, toolkit: Toolkit) -> str:
    """`header` is a name within the toolkit, or an absolute path."""
    with suppress(OSError):
        if path := toolkit.find_header(header):
            return file_digest(path)
    return ""

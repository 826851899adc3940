"""Headers -> model. pyclibrary reads the shapes, and the C compiler supplies every number."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cudagen.compiler import find_compiler
from cudagen.files import cache_folder, digest, file_digest, read_sealed, source_digest, write_sealed
from cudagen.model import Api
from cudagen.model.serialize import dumps, loads
from cudagen.spec.matching import unmatched
from cudagen.toolkit import Located


@dataclass(frozen=True)
class Parsed:
    model: str  # as JSON
    headers_digest: str  # of every file that was read. The model lacks some of their text, such as inline bodies


def load_api(located: Located, cache_dir: Path) -> Api:
    return loads(parsed(located, cache_dir).model)


def parsed(located: Located, cache_dir: Path) -> Parsed:
    """It is an error if the library's TOML names something that the headers lack."""
    read = _cached(located, cache_dir)
    if not located.library.source.many_versions:
        for problem in unmatched(located.library, [loads(read.model)]):
            raise problem.error()
    return read


def _cached(located: Located, cache_dir: Path) -> Parsed:
    """From the cache, if no file that it was read from has changed."""
    compiler, library, headers = find_compiler(located.target, cache_dir), located.library, located.headers
    key = digest(
        source_digest("parse", "model", "libraries/stand_ins"),
        compiler.identity,
        repr([(each.name, each.source) for each in (library, *library.lenders)]),
        repr((located.cuda_version, located.version, headers, located.own_dirs)),
        *(_digest_of(name, located) for name in headers),
    )
    entry = cache_dir / "models" / f"{library.name}-{key[:24]}"
    if sealed := read_sealed(entry):
        inputs, _, text = sealed.decode().partition("\n")
        digests = json.loads(inputs)
        if all(_digest_of(name, located) == known for name, known in digests.items()):
            return Parsed(text, digest(*digests.values()))

    from cudagen.parse.headers import parse_headers  # importing pyclibrary takes longer than a cached run

    api, files = parse_headers(located, compiler)
    # By name too, so that a file is noticed when it is put where the compiler would find it first.
    names = [file.name for file in files]
    names += [str(file.path) for file in files if located.find_header(file.name) != file.path]
    text, digests = dumps(api), {name: _digest_of(name, located) for name in names}
    cache_folder(cache_dir, "models")
    write_sealed(entry, f"{json.dumps(digests)}\n{text}")
    return Parsed(text, digest(*digests.values()))


def _digest_of(header: str, located: Located) -> str:
    """`header` is a name within the library's folders, or an absolute path."""
    with suppress(OSError):
        if path := Path(header) if header.startswith("/") else located.find_header(header):
            return file_digest(path)
    return ""

"""A built package as a wheel."""

import base64
import hashlib
import io
import re
import sysconfig
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging import tags
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cudagen.build.output import Output
from cudagen.build.python import module_suffix
from cudagen.errors import CudagenError
from cudagen.files import write_atomic
from cudagen.options import OLDEST_PYTHON, Options
from cudagen.selection import Selection
from cudagen.toolkit import Located
from cudagen.toolkit.versions import METAPACKAGE

_GENERATOR = "Generator: cudagen"
# NVIDIA's wheel requires it, so cuda-core 0.6 and numba-cuda 0.27 import it without requiring it themselves.
_PATHFINDER = "cuda-pathfinder>=1.1"


def shipped_files(output: Output, options: Options) -> dict[str, Path]:
    """What it takes to run and to type-check the package, by its path in a wheel."""
    suffix = re.escape(module_suffix(options.abi3, options.target))
    needed = re.compile(rf"\w+{suffix}|(?!_built_from\.)\w+\.pyi?|py\.typed|\w+\.(trace\.json|kernels)")
    return _in_wheel(output, (name for name in output.files() if needed.fullmatch(Path(name).name)))


def wheel_tag(options: Options) -> str:
    """With no target it is plain linux_*, since the modules may need whatever this machine's glibc has."""
    own = next(iter(tags.sys_tags()))
    python = "cp{}{}-abi3".format(*OLDEST_PYTHON) if options.abi3 else f"{own.interpreter}-{own.abi}"
    platform = options.target.wheel_tag if options.target else re.sub(r"[-.]", "_", sysconfig.get_platform())
    return f"{python}-{platform}"


def _in_wheel(output: Output, names: Iterable[str]) -> dict[str, Path]:
    return {f"{output.package.replace('.', '/')}/{name}": output.folder / name for name in names}


def write_wheel(
    output: Output, options: Options, selections: Sequence[Selection], optional: Collection[str] = ()
) -> Path:
    """With several `selections`, the newest is last. The wheel does not require the `optional` libraries."""
    needed = [
        replace(each, libraries=tuple(one for one in each.libraries if one.library.name not in optional))
        for each in selections
    ]
    package, libraries = options.package, [each.library.name for each in selections[-1].libraries]
    own_version = selections[-1].version_of(options)
    version = _marked_as_ours(own_version) if options.replaces_nvidias else own_version
    name, tag = re.sub(r"[._]+", "_", package).strip("_").lower(), wheel_tag(options)
    info = f"{name}-{version}.dist-info"
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name.replace('_', '-')}",
        f"Version: {version}",
        f"Summary: Python bindings for {', '.join(libraries)}",
        *(_needs_like_nvidias(needed[0], output) if options.replaces_nvidias else _needs_of_each(needed)),
    ]
    for_cython = (each for each in output.files() if Path(each).match("cy*.pxd"))
    paths = shipped_files(output, options) | _in_wheel(output, for_cython)
    files = {place: path.read_bytes() for place, path in paths.items()}
    files[f"{info}/METADATA"] = _lines(metadata)
    files[f"{info}/WHEEL"] = _lines(["Wheel-Version: 1.0", _GENERATOR, "Root-Is-Purelib: false", f"Tag: {tag}"])
    records = [f"{path},sha256={_hash(content)},{len(content)}" for path, content in files.items()]
    files[f"{info}/RECORD"] = _lines([*records, f"{info}/RECORD,,"])

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            member = zipfile.ZipInfo(path)  # dated 1980, so that the same files give the same wheel
            member.external_attr = (0o100755 if path.endswith(".so") else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    wheel = output.root / f"{name}-{version}-{tag}.whl"
    if wheel.exists() and not _is_ours(wheel, info):
        raise CudagenError(f"{wheel} was not written by cudagen, and will not be replaced. Move it away.")
    write_atomic(wheel, buffer.getvalue())
    return wheel


def _marked_as_ours(version: str) -> str:
    """With a local part, pip installs it over NVIDIA's of the same version, and it still meets others' requirements.

    Some releases of cuda.core turn the text between the first three dots into ints, so a fourth number comes before
    the local part. A zero there changes no comparison.
    """
    parsed = Version(version)
    zeros = ".0" * (4 - len(parsed.release))
    return f"{parsed.base_version}{zeros}{parsed.public.removeprefix(parsed.base_version)}+cudagen"


def _needs(libraries: Sequence[Located], extra: str | None = None) -> list[str]:
    needs = {each.requirement for each in libraries if each.requirement}
    needs |= {"numpy" for each in libraries if each.library.style.structs == "records"}
    return [f"Requires-Dist: {_only_with(extra, each) if extra else each}" for each in sorted(needs)]


def _only_with(extra: str, requirement: str) -> Requirement:
    required, condition = Requirement(requirement), f'extra == "{extra}"'
    required.marker = Marker(f"({required.marker}) and {condition}" if required.marker else condition)
    return required


def _needs_of_each(selections: Sequence[Selection]) -> list[str]:
    """Of several major versions, whoever installs it names one as an extra."""
    if len(selections) == 1:
        return _needs(selections[0].libraries)
    lines = []
    for selection in selections:
        assert selection.toolkit
        extra = f"cu{selection.toolkit.major}"
        lines += [f"Provides-Extra: {extra}", *_needs(selection.libraries, extra)]
    return lines


def _needs_like_nvidias(selection: Selection, output: Output) -> list[str]:
    """Any minor version will do, so that it can be installed beside packages that pin the libraries."""
    lines, components = ["Provides-Extra: all", f"Requires-Dist: {_PATHFINDER}"], set()
    for each in selection.libraries:
        capsules, offered = each.library.capsules, selection.toolkit.pins if selection.toolkit else {}
        is_optional = each.library.source.headers_only  # NVIDIA's package does without these large wheels
        if not (capsules or is_optional) or each.library.source.wheel:
            lines += _needs([each])
        elif not each.requirement or f"_linked_{each.library.name}" in output.manifest().keys:
            continue
        elif capsules and capsules.linked_in:
            required = Requirement(each.requirement)
            required.specifier = SpecifierSet(f"=={each.major}.*")
            lines.append(f"Requires-Dist: {required}")
        else:
            names = each.library.source.binary_components
            components.add(next((name for name in names if name in offered), names[0]))
    if components:
        assert selection.toolkit
        wheels = f"{METAPACKAGE}[{','.join(sorted(components))}]=={selection.toolkit.major}.*"
        lines.append(f'Requires-Dist: {wheels}; extra == "all"')
    return lines


def _is_ours(wheel: Path, info: str) -> bool:
    try:
        with zipfile.ZipFile(wheel) as archive:
            return _GENERATOR.encode() in archive.read(f"{info}/WHEEL")
    except (zipfile.BadZipFile, KeyError):
        return False


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()

"""A built package as a wheel."""

import base64
import hashlib
import io
import re
import sysconfig
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from cudagen.build.compile import SUFFIX
from cudagen.build.output import Output
from cudagen.errors import CudagenError
from cudagen.files import write_atomic
from cudagen.options import Options
from cudagen.selection import Selection
from cudagen.toolkit import Located
from cudagen.toolkit.versions import METAPACKAGE

_SHIPPED = re.compile(rf"\w+{re.escape(SUFFIX)}|(?!_built_from\.).*\.(py|pyi)|cy\w+\.pxd|py\.typed")
_GENERATOR = "Generator: cudagen"


def write_wheel(output: Output, options: Options, selection: Selection) -> Path:
    package, libraries = options.package, [each.library.name for each in selection.libraries]
    # With a local part, pip installs it over NVIDIA's of the same version, and it still meets others' requirements.
    version = selection.version_of(options) + ("+cudagen" if options.replaces_nvidias else "")
    name = re.sub(r"[._]+", "_", package).strip("_").lower()
    # Plain linux_*: a manylinux tag is a promise about glibc that only the machine that builds can keep.
    interpreter = next(iter(tags.sys_tags()))
    tag = f"{interpreter.interpreter}-{interpreter.abi}-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"
    info = f"{name}-{version}.dist-info"
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name.replace('_', '-')}",
        f"Version: {version}",
        f"Summary: Python bindings for {', '.join(libraries)}",
        *(_needs_like_nvidias(selection) if options.replaces_nvidias else _needs(selection.libraries)),
    ]
    files = {
        f"{package.replace('.', '/')}/{file}": (output.folder / file).read_bytes()
        for file in output.manifest().files
        if _SHIPPED.fullmatch(file)
    }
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


def _needs(libraries: Sequence[Located]) -> list[str]:
    needs = {each.requirement for each in libraries if each.requirement}
    needs |= {"numpy" for each in libraries if each.library.style.structs == "records"}
    return [f"Requires-Dist: {each}" for each in sorted(needs)]


def _needs_like_nvidias(selection: Selection) -> list[str]:
    """Any minor version will do, so that it can be installed beside packages that pin the libraries."""
    lines, components = ["Provides-Extra: all"], set()
    for each in selection.libraries:
        capsules, offered = each.library.capsules, selection.toolkit.pins if selection.toolkit else {}
        if not capsules:
            lines += _needs([each])
        elif not each.requirement:
            continue
        elif capsules.linked_in:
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

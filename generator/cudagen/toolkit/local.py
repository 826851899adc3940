"""Toolkits that are already on this machine."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

from cudagen.errors import CudagenError
from cudagen.targets import Target
from cudagen.toolkit.contents import VERSION_HEADER, Toolkit, header_release

# NVIDIA's wheels share nvidia/cu13 from 13.0 on; before, each has a folder of its own under nvidia/.
_SHARED_WHEEL_FOLDER = re.compile(r"cu[0-9]+")
_WHEEL_FOLDERS = ("*", "nvidia/*", "lib/python*/site-packages/nvidia/*")


def local_toolkit(folder: Path, target: Target | None = None) -> Toolkit:
    """An installed toolkit, a conda environment, a folder of NVIDIA's wheels, or just the headers."""
    try:
        include = _find_include(folder.resolve(), target.machine if target else platform.machine())
        roots = _roots(include) if include.name == "include" else []
        includes = (root / name for root in roots for name in ("include", "nvvm/include"))
        libraries = (root / name for root in roots for name in ("lib64", "lib", "nvvm/lib64"))
        return Toolkit(
            version=header_release(include / VERSION_HEADER),
            include_dirs=_existing([include, *includes]),
            library_dirs=_existing(libraries),
        )
    except OSError as error:
        raise CudagenError(f"Cannot read the toolkit in {folder}: {error}. Check its permissions.") from error


def _find_include(folder: Path, machine: str) -> Path:
    if not folder.is_dir():
        raise CudagenError(f"{folder} is not a folder. Name a CUDA toolkit's folder, or use --cuda-version.")
    targets = [f"{machine}-linux", *(["sbsa-linux"] if machine == "aarch64" else [])]
    places = [folder / "include", *(folder / "targets" / name / "include" for name in targets)]
    for include in (*(places if machine == platform.machine() else reversed(places)), folder):
        if (include / VERSION_HEADER).is_file():
            return include
    headers = (h for pattern in _WHEEL_FOLDERS for h in sorted(folder.glob(f"{pattern}/include/{VERSION_HEADER}")))
    wheels = _existing(header.parent.parent for header in headers if header.parents[2].name == "nvidia")
    if len(wheels) > 1:
        choices = " or ".join(map(str, wheels))
        raise CudagenError(f"{folder} holds the wheels of several toolkits. Name one of them: {choices}.")
    if not wheels:
        raise CudagenError(
            f"There is no {VERSION_HEADER} in {folder}, nor in its include/, targets/{targets[-1]}/include/ or "
            "nvidia/*/include/. Name a CUDA toolkit's folder, or use --cuda-version."
        )
    return wheels[0] / "include"


def _roots(include: Path) -> list[Path]:
    """The folders whose include/, lib/ and nvvm/ belong with this cuda.h."""
    root = include.parent
    if root.parent.name == "targets":
        return [root, root.parent.parent]
    if root.parent.name == "nvidia" and not _SHARED_WHEEL_FOLDER.fullmatch(root.name):
        return [root, *(p for p in sorted(root.parent.iterdir()) if not _SHARED_WHEEL_FOLDER.fullmatch(p.name))]
    return [root, include.resolve().parent] if include.resolve().parents[1].name == "targets" else [root]


def _existing(folders: Iterable[Path]) -> tuple[Path, ...]:
    """Resolved, so that a build stays with its toolkit when a link such as `cuda` is moved to another."""
    return tuple(dict.fromkeys(folder.resolve() for folder in folders if folder.is_dir()))

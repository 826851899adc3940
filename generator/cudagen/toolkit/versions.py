"""A version is "13.1.2", its release is "13.1", and a request is either of them, "13" or "latest"."""

import re
from collections.abc import Iterable

from packaging.version import Version

from cudagen.errors import CudagenError
from cudagen.spec.references import VERSION

METAPACKAGE = "cuda-toolkit"  # has one version per toolkit; its extras name the component wheels


class IndexUnreachableError(CudagenError):
    """The index gave no answer, so nothing is known about which versions it has."""


def is_version(text: str) -> bool:
    """Whether `fetch_toolkit` takes the text as a request."""
    return VERSION.fullmatch(text) is not None


def is_moving(request: str) -> bool:
    """Whether the request follows NVIDIA from release to release."""
    return "." not in request


def normalise(version: str) -> str:
    """The index spells some versions with a fourth number: "13.1.2.0" is "13.1.2"."""
    return re.sub(r"^(\d+\.\d+\.\d+)(\.0)+$", r"\1", version)


def release_of(version: str) -> str:
    parsed = Version(version)
    return f"{parsed.major}.{parsed.minor}"


def oldest_first(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=Version)


def newest_patches(versions: Iterable[str]) -> dict[str, str]:
    """Each release's newest version, oldest release first: {"13.0": "13.0.3", "13.1": "13.1.2"}."""
    return {release_of(version): version for version in oldest_first(versions)}


def matching(request: str, versions: Iterable[str]) -> list[str]:
    """The versions that the request may mean, oldest first. Numbers are compared whole."""
    if request == "latest":
        return oldest_first(versions)
    wanted = Version(request)
    if wanted.is_postrelease:
        return [version for version in versions if Version(version) == wanted]
    length = len(wanted.release)
    return [v for v in oldest_first(versions) if (*Version(v).release, 0, 0, 0)[:length] == wanted.release]


def unknown_version(request: str, versions: list[str], of: str = "CUDA") -> CudagenError:
    patches = matching(release_of(request), versions) if request.count(".") > 1 else []
    choices = ", ".join(patches or newest_patches(versions))
    advice = " For a toolkit that is installed here, use --cuda-home." if of == "CUDA" else ""
    return CudagenError(f"The package index has no {of} {request}. Choose from: {choices}.{advice}")

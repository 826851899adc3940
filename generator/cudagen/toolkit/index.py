"""The package index, reached by running pip so that the user's index, proxy and certificates apply."""

import ast
import json
import logging
import os
import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from email import message_from_bytes
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from cudagen.errors import CudagenError
from cudagen.targets import Target
from cudagen.toolkit.versions import METAPACKAGE, IndexUnreachableError, oldest_first, release_of

# pip reports an index that fails only in its debug log, and then goes on as if the index were empty.
_FETCH_FAILURE = re.compile(r"Could not fetch URL (\S+): (?!404 )(.*) - skipping")
_SETTINGS = "`pip config debug` shows the index, proxy and certificates in use"
# Settings for what a user installs. These downloads go to the cache, and have versions of their own.
_OVERRIDES = {
    "PIP_CONSTRAINT": os.devnull,
    "PIP_REQUIREMENT": os.devnull,
    "PIP_REQUIRE_HASHES": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_QUIET": "0",
    "PYTHONIOENCODING": "utf-8",
}


def list_versions(project: str = METAPACKAGE, target: Target | None = None) -> list[str]:
    """Oldest first, as the index spells them."""
    arguments = ("index", "versions", *_for_platform(target), project)
    log = _run_pip(f"list the versions of {project}", *arguments, variables=_as_for_a_download())
    listing = re.search(r"^Available versions: (.+)$", log, re.MULTILINE)
    if not listing:
        raise CudagenError(f"pip printed no list of versions for {project}. Upgrade pip and try again.")
    return oldest_first(v for v in listing[1].split(", ") if not Version(v).is_prerelease)


def download(wanted: Sequence[str], folder: Path, target: Target | None = None) -> dict[str, Path]:
    """Download the requirements, without their dependencies, and return the wheel files by name."""
    _run_pip(f"download {', '.join(wanted)}", "download", *_choosing(target), f"--dest={folder}", *wanted)
    return {parse_wheel_filename(wheel.name)[0]: wheel for wheel in folder.glob("*.whl")}


def download_one(requirement: str, empty_folder: Path, target: Target | None) -> Path:
    for wheel in download([_as_seen_on(target, requirement)], empty_folder, target).values():
        return wheel
    raise CudagenError(f"pip downloaded nothing for {requirement}. Check that its marker holds on this platform.")


def wheel_url(requirement: str, target: Target | None) -> str | None:
    """Of the wheel that `download` would get. None if only that can tell, or say what is wrong."""
    if Requirement(requirement).url:
        return None
    with TemporaryDirectory(prefix="cudagen-") as scratch:
        report = Path(scratch, "report.json")
        # With fast-deps, pip reads just the wheel's metadata, even where the index does not offer that apart.
        dry_run = ("--dry-run", "--ignore-installed", "--use-feature=fast-deps", f"--report={report}")
        try:
            arguments = ("install", *dry_run, *_choosing(target), _as_seen_on(target, requirement))
            _run_pip(f"find {requirement}", *arguments, variables=_as_for_a_download())
        except IndexUnreachableError:
            raise
        except CudagenError:
            return None
        return next((each["download_info"]["url"] for each in json.loads(report.read_bytes())["install"]), None)


def _as_for_a_download() -> dict[str, str]:
    """`pip download` neither lists nor reports its choice, so the commands that do are given its settings."""
    variables = {f"PIP_{key.upper().replace('-', '_')}": value for key, value in settings().items()}
    return variables | {"PIP_CONFIG_FILE": os.devnull}


def _choosing(target: Target | None) -> list[str]:
    return ["--no-deps", "--progress-bar=off", *_for_platform(target)]


def _for_platform(target: Target | None) -> list[str]:
    return ["--only-binary=:all:", *(f"--platform={tag}" for tag in (target.accepted_tags if target else ()))]


def _as_seen_on(target: Target | None, requirement: str) -> str:
    """pip holds a marker against this machine, whatever platform it is told."""
    wanted = Requirement(requirement)
    if target and wanted.marker:
        wanted.marker = None if wanted.marker.evaluate(target.markers) else Marker("os_name == ''")
    return str(wanted)


@cache
def settings() -> dict[str, str]:
    """pip's options for a download, from its files and the environment: {"proxy": "..."}."""
    lines = re.findall(r"^([\w:]+)\.([\w-]+)=(['\"].*)$", _run_pip("read its settings", "config", "list"), re.MULTILINE)
    return {
        key.removeprefix("default-"): value
        for wanted in ("global", "download", ":env:")
        for section, key, text in lines
        if section == wanted and (value := ast.literal_eval(text))
    }


def component_pins(version: str, folder: Path, target: Target | None) -> dict[str, dict[str, str]]:
    """Each component's wheels on the platform: {"cudart": {"nvidia-cuda-runtime": "13.1.80"}}."""
    with opened(download([f"{METAPACKAGE}=={version}"], folder)[METAPACKAGE]) as wheel:
        name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = message_from_bytes(wheel.read(name))
        requirements = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
    return {
        extra: {
            canonicalize_name(requirement.name): _own_version(requirement, version)
            for requirement in requirements
            if requirement.marker
            and requirement.marker.evaluate({"extra": extra, **(target.markers if target else {})})
        }
        for extra in metadata.get_all("Provides-Extra", [])
    }


@contextmanager
def opened(wheel: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, InvalidRequirement) as error:
        raise CudagenError(
            f"{wheel.name} from the package index is damaged: {error}. Run `pip cache purge` and try again."
        ) from error


def _own_version(requirement: Requirement, toolkit_version: str) -> str:
    """The lower bound: for ">=13.1.115,<14" pip would choose a later toolkit's wheel."""
    bounds = (s.version.removesuffix(".*") for s in requirement.specifier if s.operator in ("==", ">=", "~="))
    return str(max(map(Version, bounds), default=release_of(toolkit_version)))


def start_pip(arguments: Sequence[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", "-m", "pip", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")


def _run_pip(purpose: str, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
    options = ["-vv", "--no-input", "--no-color", "--disable-pip-version-check"]
    pip = start_pip([*arguments, *options], {"PIP_RETRIES": "1", **os.environ, **(variables or {}), **_OVERRIDES})
    failures = "".join(f"\n  {url}: {reason}" for url, reason in _FETCH_FAILURE.findall(pip.stdout))
    if pip.returncode == 0:
        if failures:
            logging.getLogger(__name__).warning("pip went on without an index it could not reach:%s", failures)
        return pip.stdout
    if failures:
        raise IndexUnreachableError(
            f"The package index could not be reached to {purpose}:{failures}\n"
            f"Check the network and pip's settings ({_SETTINGS}), or use --cuda-home."
        )
    # With -vv a traceback may follow pip's own messages.
    errors = re.findall(r"^ERROR: (.+)$|^(\w+Error: .+)$", pip.stderr, re.MULTILINE)
    said = "".join(f"\n  {line}" for line in dict.fromkeys(map("".join, errors))) or f"\n  {pip.stderr.strip()}"
    raise CudagenError(
        f"pip could not {purpose}:{said}\n"
        f"Use an index that has NVIDIA's wheels for this platform ({_SETTINGS}), or use --cuda-home."
    )

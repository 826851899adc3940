"""The Python that modules are compiled for: this one, or the same version for a target, from conda-forge."""

import asyncio
import os
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cudagen import progress
from cudagen.errors import CudagenError
from cudagen.files import cache_folder, locked
from cudagen.targets import Target

CHANNEL_VARIABLE = "CUDAGEN_CONDA_CHANNEL"
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
_VERSION = "{}.{}".format(*sys.version_info)
_ABI = _VERSION.replace(".", "") + "t" * IS_FREE_THREADED  # "312", "314t"


@dataclass(frozen=True)
class Python:
    includes: tuple[str, ...]
    flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ("-ldl",)  # that a module is linked to


def module_suffix(abi3: bool, target: Target | None) -> str:
    if target and target.is_windows:
        return ".pyd" if abi3 else f".cp{_ABI}-{target.wheel_tag}.pyd"
    if abi3:
        return ".abi3.so"
    return f".cpython-{_ABI}-{target.machine}-linux-gnu.so" if target else sysconfig.get_config_var("EXT_SUFFIX")


def is_compiled_module(name: str) -> bool:
    return name.endswith((".so", ".pyd"))


def find_python(abi3: bool, target: Target | None, cache_dir: Path) -> Python:
    if abi3 and IS_FREE_THREADED:
        raise CudagenError("A free-threaded Python has no limited API. Drop --abi3, or build with another Python.")
    if target is None:
        return _this_python()
    folder = _fetched(target, cache_dir)
    includes = (str(next(folder.glob("include/**/Python.h")).parent),)
    if not target.is_windows:
        return Python(includes)
    # Its pyconfig.h sets the first only for Microsoft's compiler, and leaves the second to a build.
    flags = ("-DMS_WIN64", *["-DPy_GIL_DISABLED=1"] * IS_FREE_THREADED)
    return Python(includes, flags, (str(folder / f"libs/python{3 if abi3 else _ABI}.lib"),))


def _this_python() -> Python:
    includes = tuple(dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude")))
    if not Path(includes[0], "Python.h").is_file():
        raise CudagenError(
            f"Python's C headers are missing: there is no Python.h in {includes[0]}. Install them "
            f"(on Debian or Ubuntu: apt install python{_VERSION}-dev; on Fedora: dnf install python3-devel)."
        )
    return Python(includes)


def _fetched(target: Target, cache_dir: Path) -> Path:
    """It appears by one rename."""
    folder = cache_dir.resolve() / "pythons" / f"{_ABI}-{target.name}"
    if not folder.exists():
        cache_folder(cache_dir, "pythons")
        with locked(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.exists():
                with progress.stage(f"Fetching Python {_VERSION} for {target.name}"):
                    asyncio.run(_download(target, Path(scratch)))
                Path(scratch, "python").rename(folder)
    return folder


async def _download(target: Target, scratch: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    channel = os.environ.get(CHANNEL_VARIABLE) or "conda-forge"
    build = f"*_cp{_ABI}" if sys.version_info >= (3, 13) else "*_cpython"
    wanted, gateway = f"python {_VERSION}.* {build}", rattler.Gateway(cache_dir=scratch)
    try:
        found = await gateway.query([channel], [rattler.Subdir(target.conda_platform)], [wanted], recursive=False)
        records = [record for each in found for record in each if "debug" not in str(record.build)]
        if newest := max(records, key=lambda record: (record.version, record.build_number), default=None):
            sha256 = newest.sha256
            await download_and_extract(rattler.Client(), newest.url, scratch / "python", expected_sha=sha256)
    except Exception as error:  # rattler's have no common base
        raise CudagenError(
            f"Python's headers for {target.name} could not be fetched from {channel}: {error}\n"
            f"Check the network, or name a mirror of conda-forge in {CHANNEL_VARIABLE}."
        ) from None
    if not records:
        raise CudagenError(f"{channel} has no Python {_VERSION} for {target.name}. Run cudagen with another version.")

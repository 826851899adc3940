"""Libraries and interpreters from conda-forge, so that the tests need nothing of the system but a compiler."""

import asyncio
import ctypes
import os
from functools import cache

from cudagen.files import cache_folder, digest, locked
from support.toolkits import CACHE

# tests/plan/judged.toml is about these versions of zlib and SQLite.
PACKAGES = ("libblas * *netlib", "liblapack * *netlib", "zlib ==1.2.13", "libsqlite ==3.40.0")
PREFIX = CACHE / "conda" / digest(*PACKAGES)[:12]


def show_to_the_compiler():
    """As a folder of the system's, ahead of any other copy of these headers. It is filled when a test needs that."""
    cache_folder(CACHE, "conda")
    (PREFIX / "include").mkdir(parents=True, exist_ok=True)
    folders = [str(PREFIX / "include"), *os.environ.get("C_INCLUDE_PATH", "").split(os.pathsep)]
    os.environ["C_INCLUDE_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))


@cache
def c_libraries():
    """Fetch them, and give the folder that has their `include` and `lib`."""
    install(PREFIX, PACKAGES)
    ctypes.CDLL(PREFIX / "lib/libz.so.1")  # so that its soname is known, where the system has none
    return PREFIX


def install(prefix, packages, target=None):
    with locked(prefix.with_name(f"{prefix.name}.lock")):
        if not (prefix / "whole").exists():
            asyncio.run(_install(prefix, packages, target))
            (prefix / "whole").touch()


async def _install(prefix, packages, target):
    import rattler

    downloads, virtual = cache_folder(CACHE, "conda") / "downloads", rattler.VirtualPackage.detect()
    platform = rattler.Subdir(target.conda_platform) if target else rattler.Subdir.current()
    if target:
        system = {"__win": "10"} if target.is_windows else {"__unix": "0", "__linux": "5", "__glibc": "2.28"}
        parts = (
            (rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in system.items()
        )
        virtual = [rattler.GenericVirtualPackage(*each) for each in parts]
    gateway = rattler.Gateway(cache_dir=downloads)
    records = await rattler.solve(
        ["conda-forge"], packages, gateway=gateway, platforms=[platform, "noarch"], virtual_packages=virtual
    )
    await rattler.install(records, prefix, cache_dir=downloads, platform=platform, show_progress=False)

"""The platforms that `--target` builds for. Wherever a target may be None, that stands for this machine as it is."""

import platform
import sys
from dataclasses import dataclass

from cudagen.errors import CudagenError

# The oldest that NVIDIA's own wheels run on. A wheel that needs no newer one is manylinux2014.
GLIBC_MINOR = 17
_NEWEST_GLIBC_MINOR = 50  # pip takes each manylinux tag by itself, so all are listed


@dataclass(frozen=True)
class Target:
    system: str
    machine: str
    conda_platform: str

    @property
    def name(self) -> str:
        return f"{self.system}-{self.machine}"

    @property
    def is_windows(self) -> bool:
        return self.system == "windows"

    @property
    def runs_here(self) -> bool:
        return not self.is_windows and self.machine == platform.machine()

    @property
    def zig_name(self) -> str:
        return f"{self.machine}-{self.system}-gnu" + ("" if self.is_windows else f".2.{GLIBC_MINOR}")

    @property
    def wheel_tag(self) -> str:
        return "win_amd64" if self.is_windows else f"manylinux_2_{GLIBC_MINOR}_{self.machine}"

    @property
    def accepted_tags(self) -> list[str]:
        """Of the wheels that can be installed there, in the order in which pip prefers them."""
        if self.is_windows:
            return [self.wheel_tag]
        by_glibc = [f"manylinux_2_{minor}" for minor in range(_NEWEST_GLIBC_MINOR, 4, -1)]
        return [f"{each}_{self.machine}" for each in (*by_glibc, "manylinux2014", "linux")]

    @property
    def markers(self) -> dict[str, str]:
        """What a requirement's marker sees there."""
        if self.is_windows:
            return {"os_name": "nt", "sys_platform": "win32", "platform_system": "Windows", "platform_machine": "AMD64"}
        return {"platform_machine": self.machine}


TARGETS = {
    each.name: each
    for each in (
        Target("linux", "x86_64", "linux-64"),
        Target("linux", "aarch64", "linux-aarch64"),
        Target("windows", "x86_64", "win-64"),
    )
}


def target_named(name: str | None) -> Target | None:
    if name and name not in TARGETS:
        raise CudagenError(f"{name!r} is not a target. Choose from {', '.join(TARGETS)}.")
    return TARGETS[name] if name else None


def is_windows(target: Target | None) -> bool:
    return target is not None and target.is_windows


def runs_here(target: Target | None) -> bool:
    return target is None or target.runs_here


def require_linux() -> None:
    if sys.platform != "linux":
        raise CudagenError(
            "cudagen runs only on Linux, so run it there or in WSL, where `--target windows-x86_64` builds for Windows."
        )

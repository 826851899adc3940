"""What the examples share: checking a status, and choosing a GPU."""

from enum import IntEnum
from typing import TypeVar

from cudabind import driver

T = TypeVar("T")


def check(result: tuple[IntEnum]) -> None:
    (status,) = result
    if status:
        raise RuntimeError(status.name)


def checked(result: tuple[IntEnum, T]) -> T:
    """The output of a call that must succeed."""
    check(result[:1])
    return result[1]


def use_first_gpu() -> driver.CUdevice:
    check(driver.cuInit(0))
    device = checked(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(device))))
    return device

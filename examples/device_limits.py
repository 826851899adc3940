"""Read the warp size and the most threads per block from the device, and steer a kernel by them."""

import ctypes

from common import check, checked, use_first_gpu
from compile_and_launch import compile_kernel, read_ints
from cudabind import driver

SOURCE = """
extern "C" __global__ void count(int *totals, int warp_size, int threads) {
    if (threadIdx.x % warp_size == 0) atomicAdd(&totals[0], 1);
    if (threadIdx.x == threads - 1) totals[1] = warp_size == warpSize;
}
"""


def main() -> None:
    device, attribute = use_first_gpu(), driver.CUdevice_attribute
    warp_size = checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE, device))
    threads = checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device))

    count = compile_kernel(device, SOURCE, "count")
    totals = checked(driver.cuMemAlloc(8))
    check(driver.cuMemsetD32(totals, 0, 2))
    arguments = (totals, warp_size, threads), (None, ctypes.c_int, ctypes.c_int)
    check(driver.cuLaunchKernel(count, 1, 1, 1, threads, 1, 1, 0, None, arguments, None))
    warps, kernel_agrees = read_ints(totals, 2)
    assert warps == threads // warp_size and kernel_agrees
    print(f"A block of {threads} threads has {warps} warps of {warp_size}.")
    check(driver.cuMemFree(totals))


if __name__ == "__main__":
    main()

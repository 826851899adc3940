"""Launch blocks in clusters with cuLaunchKernelEx. It needs compute capability 9.0 or later."""

from common import check, checked, use_first_gpu
from compile_and_launch import compile_kernel, read_ints
from cudabind import driver

SOURCE = """
extern "C" __global__ void cluster_size(int *sizes) {
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(sizes[blockIdx.x]));
}
"""
BLOCKS = 8


def main() -> None:
    kernel = compile_kernel(use_first_gpu(), SOURCE, "cluster_size")
    sizes = checked(driver.cuMemAlloc(4 * BLOCKS))

    cluster = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    cluster.value.clusterDim.x = 2
    cluster.value.clusterDim.y = cluster.value.clusterDim.z = 1
    config = driver.CUlaunchConfig(gridDimX=BLOCKS, gridDimY=1, gridDimZ=1, blockDimX=1, blockDimY=1, blockDimZ=1)
    config.attrs = [cluster]
    check(driver.cuLaunchKernelEx(config, kernel, [sizes], None))
    assert read_ints(sizes, BLOCKS) == [2] * BLOCKS
    print("Clusters of 2:", read_ints(sizes, BLOCKS))

    # A wish for larger clusters, which a GPU may grant, pass over or refuse.
    preferred = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION)
    preferred.value.preferredClusterDim.x = 4
    preferred.value.preferredClusterDim.y = preferred.value.preferredClusterDim.z = 1
    config.attrs = [cluster, preferred]
    check(driver.cuMemsetD32(sizes, 0, BLOCKS))
    (status,) = driver.cuLaunchKernelEx(config, kernel, [sizes], None)
    print(f"Preferring 4: {status.name}", read_ints(sizes, BLOCKS))
    check(driver.cuMemFree(sizes))


if __name__ == "__main__":
    main()

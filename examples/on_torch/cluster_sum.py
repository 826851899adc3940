"""The sums of a matrix's rows, each by a cluster of blocks. It needs a GPU of compute capability 9.0 or later."""

import torch
from cudabind import driver, kernels

BLOCKS_IN_CLUSTER, THREADS = 4, 256
ops = kernels.compile(r"""
__global__ void row_sums(float *sums, const float *x, int n) {
    extern __shared__ float partial[];  // one for each thread
    unsigned blocks = __clusterSizeInBlocks(), rank = __clusterRelativeBlockRank();
    float sum = 0;
    x += (long long)blockIdx.y * n;
    for (int i = rank * blockDim.x + threadIdx.x; i < n; i += blocks * blockDim.x) sum += x[i];
    partial[threadIdx.x] = sum;
    __cluster_barrier_arrive(), __cluster_barrier_wait();
    if (rank == 0 && threadIdx.x == 0) {
        sum = 0;
        for (unsigned block = 0; block < blocks; block++) {
            const float *theirs = (const float *)__cluster_map_shared_rank(partial, block);
            for (unsigned thread = 0; thread < blockDim.x; thread++) sum += theirs[thread];
        }
        sums[blockIdx.y] = sum;
    }
    __cluster_barrier_arrive(), __cluster_barrier_wait();  // a block's shared memory goes with it
}
""")


def row_sums(x: torch.Tensor) -> torch.Tensor:
    rows, n = x.shape
    sums = x.new_empty(rows)
    grid = BLOCKS_IN_CLUSTER, rows
    ops.row_sums.configure(grid, THREADS, shared_memory=4 * THREADS, cluster=BLOCKS_IN_CLUSTER)(sums, x, n)
    return sums


if __name__ == "__main__":
    matrix = torch.rand(100, 50_000, device="cuda")
    preference = driver.CUfunc_cache.CU_FUNC_CACHE_PREFER_L1
    (status,) = driver.cuKernelSetCacheConfig(ops.row_sums.handle, preference, torch.cuda.current_device())
    assert status == driver.CUresult.CUDA_SUCCESS
    torch.testing.assert_close(row_sums(matrix), matrix.sum(1), rtol=1e-4, atol=0)
    print(f"summed with {preference.name}: the same as torch")

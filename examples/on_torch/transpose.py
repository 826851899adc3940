"""A transpose that loads its tiles through a tensor map. It needs a GPU of compute capability 9.0 or later."""

import torch
from cudabind import kernels

TILE = 32
ops = kernels.compile(
    r"""
#include <cuda.h>

__global__ void transpose(float *out, const __grid_constant__ CUtensorMap map, int rows, int columns) {
    __shared__ alignas(128) float tile[TILE][TILE];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), has_arrived = 0;
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" :: "r"(at) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(at), "n"(sizeof tile) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];" :: "r"(to), "l"(&map), "r"(left), "r"(top), "r"(at) : "memory");
    }
    __syncthreads();
    while (!has_arrived)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_arrived) : "r"(at) : "memory");
    int row = top + threadIdx.x, column = left + threadIdx.y;
    if (row < rows && column < columns) out[(long long)column * rows + row] = tile[threadIdx.x][threadIdx.y];
}
""",
    options=[f"-DTILE={TILE}"],
)


def transpose(x: torch.Tensor) -> torch.Tensor:
    if x.dtype != torch.float32:  # a map's type is not part of the kernel's declaration
        raise TypeError(f"x must hold float32, not {x.dtype}")
    rows, columns = x.shape
    out = x.new_empty(columns, rows)
    grid = -(-columns // TILE), -(-rows // TILE)
    ops.transpose[grid, (TILE, TILE)](out, kernels.tensor_map(x, box=(TILE, TILE)), rows, columns)
    return out


if __name__ == "__main__":
    matrix = torch.randn(1000, 600, device="cuda")[:, :500]
    torch.testing.assert_close(transpose(matrix), matrix.T, rtol=0, atol=0)
    print("transposed: the same as torch")

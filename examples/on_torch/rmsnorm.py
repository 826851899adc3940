"""RMSNorm in bfloat16, as a custom operator of torch that runs under torch.compile and in a CUDA graph."""

import torch
from cudabind import kernels

THREADS = 256
ops = kernels.compile("""
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// One block for each row. The rows of x lie `pitch` elements apart.
template <class T, int THREADS>
__global__ void rmsnorm(T *out, const T *x, const T *weight, long long pitch, int n, float eps) {
    __shared__ float sums[THREADS / 32];
    x += blockIdx.x * pitch, out += (long long)blockIdx.x * n;
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += THREADS) sum += float(x[i]) * float(x[i]);
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (float each : sums) sum += each;
    float scale = rsqrtf(sum / n + eps);
    for (int i = threadIdx.x; i < n; i += THREADS) out[i] = T(float(x[i]) * scale * float(weight[i]));
}
""")


@torch.library.custom_op("example::rmsnorm", mutates_args=())
def rmsnorm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    rows, n = x.shape
    if weight.shape != (n,) or x.stride(1) != 1:  # no declaration tells how far a kernel reads
        raise ValueError("x must have no gaps within a row, and a weight for each column")
    out = x.new_empty(rows, n)
    ops.rmsnorm.instance(x.dtype, THREADS)[rows, THREADS](out, kernels.strided(x), weight, x.stride(0), n, eps)
    return out


@rmsnorm.register_fake
def _(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    return x.new_empty(x.shape)


def main() -> None:
    x = torch.randn(512, 5000, dtype=torch.bfloat16, device="cuda")[:, :4096]
    weight = torch.rand(4096, dtype=torch.bfloat16, device="cuda")

    def check(result: torch.Tensor, how: str) -> None:
        torch.testing.assert_close(result, torch.nn.functional.rms_norm(x, (4096,), weight, 1e-6))
        print(f"{how}: the same as torch")

    check(rmsnorm(x, weight), "called")
    check(torch.compile(lambda x, weight: rmsnorm(x * 2, weight * 2) / 2, fullgraph=True)(x, weight), "compiled")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = rmsnorm(x, weight)
    x.normal_()
    graph.replay()
    check(result, "replayed")


if __name__ == "__main__":
    main()

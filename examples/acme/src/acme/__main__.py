from acme import to_ptx
from acme._cuda import cuda_major_reason, driver

print(cuda_major_reason())
print(f"The driver's bindings are from CUDA_VERSION {driver.CUDA_VERSION}.")
print(to_ptx('extern "C" __global__ void twice(int *x) { *x *= 2; }'))

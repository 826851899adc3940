"""Compile a kernel with NVRTC, and launch it."""

from array import array

from common import check, checked, use_first_gpu
from cudabind import driver, nvrtc

SOURCE = 'extern "C" __global__ void squares(int *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }'


def compile_kernel(device: driver.CUdevice, source: str, name: str) -> driver.CUfunction:
    attribute = driver.CUdevice_attribute
    major = checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))
    minor = checked(driver.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
    program = checked(nvrtc.nvrtcCreateProgram(source, f"{name}.cu", 0, None, None))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture=sm_{major}{minor}"])
        if status:
            raise RuntimeError(checked(nvrtc.nvrtcGetProgramLog(program)).decode())
        # A cubin, unlike PTX, also loads on a driver that is older than NVRTC.
        module = checked(driver.cuModuleLoadData(checked(nvrtc.nvrtcGetCUBIN(program))))
    finally:
        check(nvrtc.nvrtcDestroyProgram(program))
    return checked(driver.cuModuleGetFunction(module, name))


def read_ints(pointer: driver.CUdeviceptr, count: int) -> list[int]:
    result = array("i", [0] * count)
    check(driver.cuMemcpyDtoH(result, pointer, 4 * count))
    return result.tolist()


def main() -> None:
    squares = compile_kernel(use_first_gpu(), SOURCE, "squares")
    out = checked(driver.cuMemAlloc(4 * 8))
    check(driver.cuLaunchKernel(squares, 1, 1, 1, 8, 1, 1, 0, None, [out], None))
    assert read_ints(out, 8) == [n * n for n in range(8)]
    print("squares:", read_ints(out, 8))
    check(driver.cuMemFree(out))


if __name__ == "__main__":
    main()

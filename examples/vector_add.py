"""Add two vectors on the GPU, once with each cache preference. It needs only the driver module."""

import ctypes
from array import array

from common import check, checked, use_first_gpu
from cudabind import driver

# c[i] = a[i] + b[i] for i < n
PTX = """
.version 7.8
.target sm_75
.address_size 64
.visible .entry add(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 n) {
    .reg .u32 %block, %width, %i, %n;
    .reg .u64 %a, %b, %c;
    .reg .f32 %x, %y;
    .reg .pred %done;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %i, %tid.x;
    mad.lo.u32 %i, %block, %width, %i;
    ld.param.u32 %n, [n];
    setp.ge.u32 %done, %i, %n;
    @%done ret;
    ld.param.u64 %a, [a];
    ld.param.u64 %b, [b];
    ld.param.u64 %c, [c];
    mad.wide.u32 %a, %i, 4, %a;
    mad.wide.u32 %b, %i, 4, %b;
    mad.wide.u32 %c, %i, 4, %c;
    ld.f32 %x, [%a];
    ld.f32 %y, [%b];
    add.f32 %x, %x, %y;
    st.f32 [%c], %x;
    ret;
}
"""
COUNT, THREADS = 100_000, 256


def main() -> None:
    use_first_gpu()
    module = checked(driver.cuModuleLoadData(PTX.encode()))
    add = checked(driver.cuModuleGetFunction(module, "add"))

    size = 4 * COUNT
    a, b, c = (checked(driver.cuMemAlloc(size)) for _ in range(3))
    check(driver.cuMemcpyHtoD(a, array("f", range(COUNT)), size))
    check(driver.cuMemcpyHtoD(b, array("f", range(0, 2 * COUNT, 2)), size))

    blocks = (COUNT + THREADS - 1) // THREADS
    for preference in driver.CUfunc_cache:
        check(driver.cuFuncSetCacheConfig(add, preference))
        check(driver.cuMemsetD8(c, 0, size))
        check(driver.cuLaunchKernel(add, blocks, 1, 1, THREADS, 1, 1, 0, None, [a, b, c, ctypes.c_uint(COUNT)], None))
        result = array("f", bytes(size))
        check(driver.cuMemcpyDtoH(result, c, size))
        assert result == array("f", range(0, 3 * COUNT, 3))
        print(f"{preference.name}: {COUNT} sums are right")

    for pointer in (a, b, c):
        check(driver.cuMemFree(pointer))
    check(driver.cuModuleUnload(module))


if __name__ == "__main__":
    main()

import ctypes

import pytest
from support.builds import built
from support.fake import load_fake
from support.isolation import isolated


def package():
    return [built()]


@isolated(package)
def test_handles_pass_between_the_runtime_and_the_driver():
    fake_driver, fake_runtime = load_fake(), load_fake(library="runtime")
    from cudabind import driver, runtime

    with (
        fake_runtime.on("cudaStreamCreate", lambda out: out.__setitem__(0, 5)),
        fake_driver.on("cuStreamQuery") as calls,
    ):
        driver.cuStreamQuery(runtime.cudaStreamCreate()[1])
    assert calls[0].arguments == {"hStream": 5}
    with fake_runtime.recording() as calls:
        runtime.cudaEventRecord(driver.CUevent(6), driver.CUstream(7))
        runtime.cudaFree(driver.CUdeviceptr(8))
        runtime.cudaFreeArray(driver.CUarray(9))
    assert [list(call.arguments.values()) for call in calls] == [[6, 7], [8], [9]]
    with pytest.raises(TypeError):
        runtime.cudaEventRecord(driver.CUstream(7), driver.CUstream(7))


@isolated(package)
def test_launching_and_copying():
    fake, seen = load_fake(library="runtime"), []
    from cudabind import driver, runtime

    def launch(function, grid, block, arguments, shared, stream):
        seen.append((function, grid.x, block.x, arguments[0].cast("int")[0]))

    with fake.on("cudaLaunchKernel", launch):
        runtime.cudaLaunchKernel(
            driver.CUkernel(3), runtime.dim3(x=4, y=1, z=1), runtime.dim3(x=32, y=1, z=1), [ctypes.c_int(-5)], 0, None
        )
    assert seen == [(3, 4, 32, -5)]
    with pytest.raises(ValueError, match="'dst': its length is 8"):
        runtime.cudaMemcpy(bytearray(8), 0x1000, 9, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost)
    with pytest.raises(ValueError, match="'src': its length is 41"):
        runtime.cudaMemcpy2D(0x1000, 16, bytes(41), 16, 10, 3, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice)
    copy = runtime.cudaMemcpy3DParms(
        srcPtr=runtime.make_cudaPitchedPtr(bytearray(63), 8, 8, 4), extent=runtime.make_cudaExtent(8, 4, 2)
    )
    with pytest.raises(ValueError, match="has 63 bytes"):
        runtime.cudaMemcpy3D(copy)


@isolated(package)
def test_graphics_interop_needs_no_graphics_headers():
    fake = load_fake()
    from cudabind import driver

    with fake.recording() as calls:
        (
            driver.cuGraphicsGLRegisterBuffer(3, 0),
            driver.cuGraphicsEGLRegisterImage(4, 0),
            driver.cuGraphicsVDPAURegisterVideoSurface(5, 0),
        )
    assert [list(call.arguments.values())[1] for call in calls] == [3, 4, 5]

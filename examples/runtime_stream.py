"""Use the runtime's stream and memory in driver calls, and the driver's event in a runtime call."""

from array import array

from common import check, checked
from cudabind import driver, runtime


def main() -> None:
    stream = checked(runtime.cudaStreamCreate())
    memory = checked(runtime.cudaMalloc(16))
    check(driver.cuMemsetD32Async(memory, 7, 4, stream))

    event = checked(driver.cuEventCreate(0))
    check(runtime.cudaEventRecord(event, stream))
    check(runtime.cudaEventSynchronize(event))

    result = array("i", [0] * 4)
    check(runtime.cudaMemcpy(result, memory, 16, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost))
    assert result.tolist() == [7] * 4
    print(f"{stream} wrote {result.tolist()}")
    check(driver.cuEventDestroy(event))
    check(runtime.cudaFree(memory))
    check(runtime.cudaStreamDestroy(stream))


if __name__ == "__main__":
    main()

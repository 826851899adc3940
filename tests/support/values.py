"""Values of the sizes that a driver hands out."""

ADDRESS = 0x7F3A_2E00_1200  # 47 bits, as on x86-64 Linux


class DeviceArray:
    """For tests with no GPU; tests/gpu has the real ones."""

    def __init__(self, address=ADDRESS):
        self.__cuda_array_interface__ = {"data": (address, False), "shape": (16,), "typestr": "<f4", "version": 3}

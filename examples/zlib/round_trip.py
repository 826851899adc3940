"""Compress and uncompress with the system's zlib. It needs no CUDA.

cudagen build --library examples/zlib/zlib.toml
PYTHONPATH=generated/zlib python examples/zlib/round_trip.py
"""

from cudabind import zlib

data = b"a rose is a rose is a rose " * 100
packed = zlib.compress2(data, len(data), zlib.Z_BEST_COMPRESSION)
assert zlib.uncompress(len(data), packed, len(packed)) == data
print(f"{len(data)} bytes in {len(packed)}, with the CRC {zlib.crc32(0, data, len(data)):#x}")

try:
    zlib.uncompress(len(data), packed[:-9], len(packed) - 9)
except zlib.ZlibError as error:
    print(error)

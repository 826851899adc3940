"""The example, against Python's own zlib."""

import os
import random
import subprocess
import sys
import zlib

import pytest
from support.builds import built, imported
from support.conda import c_libraries
from support.toolkits import ROOT

EXAMPLE = ROOT / "examples/zlib"
DATA = [b"", b"\0", b"a rose " * 9999, random.Random(0).randbytes(1 << 20)]


def folder(package):
    c_libraries()
    return built(None, (str(EXAMPLE / "zlib.toml"),), package)


@pytest.fixture(scope="module")
def ours():
    return imported("zlib", folder("squeeze"), "squeeze")


@pytest.mark.parametrize("data", DATA, ids=len)
def test_round_trips(ours, data):
    assert zlib.decompress(ours.compress2(data, len(data), 6)) == data
    packed = zlib.compress(data)
    assert ours.uncompress(len(data) + 9, packed, len(packed)) == data
    assert (ours.crc32(0, data, len(data)), ours.adler32(1, data, len(data))) == (zlib.crc32(data), zlib.adler32(data))


def test_a_stream_in_small_pieces(ours):
    stream, unpacked, piece = ours.z_stream(), b"", bytearray(1000)
    ours.inflateInit_(stream, ours.ZLIB_VERSION.encode(), ours.sizeof(ours.z_stream))
    stream.next_in = packed = zlib.compress(DATA[2])
    stream.avail_in, status = len(packed), None
    while status is not ours.Status.Z_STREAM_END:
        stream.next_out, stream.avail_out = piece, len(piece)
        status = ours.inflate(stream, ours.Z_NO_FLUSH)
        unpacked += piece[: len(piece) - stream.avail_out]
    assert unpacked == DATA[2]
    stream.next_out, stream.avail_out = piece, len(piece) + 1
    with pytest.raises(ValueError, match="next_out has 1000 bytes"):
        ours.inflate(stream, 0)
    stream.avail_out = 0
    ours.inflateEnd(stream)


def test_failures_raise_and_sizes_are_checked(ours):
    with pytest.raises(ours.ZlibError, match=r"uncompress: Z_DATA_ERROR \(-3\): data error"):
        ours.uncompress(99, b"not packed", 10)
    with pytest.raises(ValueError, match="it has 3 bytes, but needs 4 for sourceLen=4"):
        ours.compress2(b"abc", 4, 6)


def test_the_example_runs():
    environment = os.environ | {"PYTHONPATH": str(folder("cudabind")), "LD_LIBRARY_PATH": str(c_libraries() / "lib")}
    printed = subprocess.check_output([sys.executable, EXAMPLE / "round_trip.py"], env=environment, text=True)
    assert f"{zlib.crc32(b'a rose is a rose is a rose ' * 100):#x}" in printed and "Z_DATA_ERROR" in printed

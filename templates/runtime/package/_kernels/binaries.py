"""What a source is compiled to, and its one format for the cache and for a wheel: a digest, JSON, and the images."""

import hashlib
import json
import re
from typing import Any, NamedTuple

FORMAT = b"cudagen kernels 1\n"
_DIGEST_BYTES = 32


class Binary(NamedTuple):
    signatures: dict[str, Any]  # by symbol
    images: dict[str, bytes]  # a cubin for an architecture such as "sm_90", and PTX for one such as "compute_90"
    instance: str  # the symbol of the template's instance that was asked for, if any
    warnings: str

    def __bytes__(self) -> bytes:
        described = self._asdict() | {"images": {name: len(image) for name, image in self.images.items()}}
        content = b"".join([json.dumps(described).encode(), b"\n", *self.images.values()])
        return FORMAT + hashlib.sha256(content).digest() + content

    def image_for(self, capability: int) -> bytes | None:
        """The newest cubin that runs on a GPU of this compute capability, such as 90; or else the newest PTX."""
        fitting = []
        for name, image in self.images.items():
            kind, built_for, suffix = parts_of(name)
            lasts_until = (
                built_for if suffix == "a" else built_for // 10 * 10 + 9 if suffix or kind == "sm" else capability
            )
            if built_for <= capability <= lasts_until:
                fitting.append((kind == "sm", built_for, suffix, image))
        return max(fitting)[-1] if fitting else None


def binary_in(data: bytes) -> Binary | None:
    """None if it is damaged."""
    start = len(FORMAT) + _DIGEST_BYTES
    if data[:start] != FORMAT + hashlib.sha256(memoryview(data)[start:]).digest():
        return None
    at = data.index(b"\n", start) + 1
    described, images = json.loads(data[start:at]), {}
    for name, size in described["images"].items():
        images[name], at = data[at : at + size], at + size
    return Binary(**described | {"images": images})


def parts_of(arch: str) -> tuple[str, int, str]:
    found = re.fullmatch(r"(sm|compute)_([0-9]{2,3})([af]?)", str(arch))
    if not found:
        raise ValueError(f"{arch!r} is not an architecture; give one such as sm_90, sm_90a or compute_90")
    return found[1], int(found[2]), found[3]

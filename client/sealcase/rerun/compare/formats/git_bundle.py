"""Reads a git bundle as its refs and prerequisites, whose ids are hashes of all the objects in its pack."""

import hashlib
from collections.abc import Iterator

from sealcase.rerun.compare.formats.archive import Member

_OBJECT_COUNT = slice(8, 12)


def is_bundle(data: bytes) -> bool:
    return data.startswith((b"# v2 git bundle\n", b"# v3 git bundle\n"))


def members(data: bytes) -> Iterator[tuple[str, Member]]:
    header, _, pack = data.partition(b"\n\n")
    checksum = hashlib.new("sha256" if b"\n@object-format=sha256" in header else "sha1", usedforsecurity=False)
    checksum.update(pack[: -checksum.digest_size])
    if not pack.startswith(b"PACK") or not pack.endswith(checksum.digest()):
        raise ValueError("its pack is damaged")
    yield "refs", Member(header)
    yield "number of objects", Member(b"%d" % int.from_bytes(pack[_OBJECT_COUNT]))

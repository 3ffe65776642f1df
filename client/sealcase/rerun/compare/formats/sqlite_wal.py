"""Reads SQLite's write-ahead log as the pages that it holds, without its random salts and the checksums on them.

The layout is that of https://sqlite.org/fileformat2.html#the_write_ahead_log.
"""

import struct
from collections.abc import Iterator

from sealcase.rerun.compare.formats.archive import Member

# The last bit says in which byte order the checksums read the words.
_BYTE_ORDERS = {b"\x37\x7f\x06\x82": "<", b"\x37\x7f\x06\x83": ">"}
_HEADER = struct.Struct(">4s4xI4x8s2I")
_FRAME_HEADER = struct.Struct(">8s8s2I")
_BEFORE_SALTS = 16
_BEFORE_CHECKSUM = 24

Checksum = tuple[int, int]


def is_wal(data: bytes) -> bool:
    return data[:4] in _BYTE_ORDERS


def members(data: bytes) -> Iterator[tuple[str, Member]]:
    """Raises `ValueError` or `struct.error` if the log is cut short or fails a checksum."""
    magic, page_bytes, salts, *stated = _HEADER.unpack_from(data)
    order = _BYTE_ORDERS[magic]
    checksum = _checked((0, 0), data[:_BEFORE_CHECKSUM], order, stated)
    yield "settings", Member(data[:_BEFORE_SALTS].hex().encode())

    frames = bytearray()
    frame_bytes = _FRAME_HEADER.size + page_bytes
    for start in range(_HEADER.size, len(data), frame_bytes):
        place, frame_salts, *stated = _FRAME_HEADER.unpack_from(data, start)
        # The log has started over, and SQLite never reads what is left of the earlier round.
        if frame_salts != salts:
            break
        page = data[start + _FRAME_HEADER.size : start + frame_bytes]
        checksum = _checked(checksum, place + page, order, stated)
        frames += place + page
    yield "pages", Member(bytes(frames))


def _checked(earlier: Checksum, data: bytes, order: str, stated: list[int]) -> Checksum:
    """Carries a checksum on over some bytes, and returns it if it is the stated one."""
    first, second = earlier
    for one, other in struct.iter_unpack(f"{order}2I", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    if [first, second] != stated:
        raise ValueError("a checksum is wrong")
    return first, second

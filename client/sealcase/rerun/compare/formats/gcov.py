"""Finds the stamp by which GCC ties a program to its coverage files. Each compilation takes one from the clock."""

from collections.abc import Mapping

NOTES_ENDING = ".gcno"
_NOTES = b"oncg"
_HOLD_STAMPS = (_NOTES, b"adcg", b"\x7fELF")
# Each of these files begins with its magic number, GCC's version and the stamp.
_STAMP = slice(8, 12)
HEAD_BYTES = _STAMP.stop


def stamp_in_notes(head: bytes) -> bytes | None:
    return head[_STAMP] if head.startswith(_NOTES) and len(head) >= HEAD_BYTES else None


def may_hold_stamps(head: bytes) -> bool:
    return head.startswith(_HOLD_STAMPS)


def with_first_stamps(first: bytes, second: bytes, stamps: Mapping[bytes, bytes]) -> bytes:
    """Gives the second file the first one's stamps, wherever one faces its counterpart in `stamps`."""
    mended = bytearray(second)
    for old, new in stamps.items():
        at = first.find(old)
        while at >= 0:
            if second[at : at + len(new)] == new:
                mended[at : at + len(new)] = old
            at = first.find(old, at + 1)
    return bytes(mended)

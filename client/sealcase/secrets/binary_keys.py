"""Picks the bytes by which a copy of a binary key or key store is known. Such a file has no settings to search for."""

import os
import re

_MARK_BYTES = 32
# Padding, and the tables with which many formats end, have fewer different bytes than this.
_DISTINCT_IN_A_MARK = 22
_CONTROL_BYTE = rb"[\0-\x08\x0e-\x1a]"
# From RFC 7292: the id of a bag. Its last byte is 1 or 2 for a key, and 3 for a certificate.
_PKCS12_BAG = re.escape(bytes.fromhex("2a864886f70d010c0a01")) + rb"([\1-\3])"


def mark_of_binary_key(name: str, data: bytes) -> str | None:
    """Returns the last random bytes of a credential file, unless it is text or holds no key."""
    if not _is_binary(data) or _is_public(name, data):
        return None
    for end in range(len(data), _MARK_BYTES - 1, -_MARK_BYTES):
        piece = data[end - _MARK_BYTES : end]
        if len(set(piece)) >= _DISTINCT_IN_A_MARK and not _is_printable(piece):
            return os.fsdecode(piece)
    return None


def is_mark(value: str) -> bool:
    """Tells whether a known value is only the piece by which a binary key is known."""
    data = value.encode("utf-8", "surrogateescape")
    return len(data) == _MARK_BYTES and not _is_printable(data)


def _is_binary(data: bytes) -> bool:
    # A short key may lack control bytes by chance. A longer file without any is text, in whichever encoding.
    is_short_key = len(data) <= 2 * _MARK_BYTES and not _is_printable(data)
    return is_short_key or re.search(_CONTROL_BYTE, data) is not None


def _is_public(name: str, data: bytes) -> bool:
    """Tools keep their plugins beside their logins, and a trust store holds only certificates."""
    is_code = data.startswith(b"\x7fELF") or name.endswith(".pyc")
    return is_code or set(re.findall(_PKCS12_BAG, data)) == {b"\3"}


def _is_printable(data: bytes) -> bool:
    return "".join(data.decode("utf-8-sig", "surrogateescape").split()).isprintable()

"""Writes and reads the order in which a run's folders were listed, which differs from one file system to the next.

Folders and names are kept only as short hashes, so that the order tells nothing of a file that is not sealed.
"""

import hashlib
import struct
from collections.abc import Mapping, Sequence

_NAME_BYTES = 4
_FOLDER_BYTES = 8
_HEADER = struct.Struct(f">{_FOLDER_BYTES}sI")


def encode_order(listings: Mapping[bytes, Sequence[bytes]]) -> bytes:
    """Takes each folder's absolute path with its names, in the order in which the kernel gave them."""
    parts = []
    for folder, names in sorted(listings.items()):
        parts.append(_HEADER.pack(_short_hash(folder, _FOLDER_BYTES), len(names)))
        parts.extend(_short_hash(name, _NAME_BYTES) for name in names)
    return b"".join(parts)


class ListingOrder:
    """Reads what `encode_order` wrote. It passes over an end that is cut off, since any order is a possible one."""

    def __init__(self, data: bytes) -> None:
        self._folders: dict[bytes, bytes] = {}
        position = 0
        while position + _HEADER.size <= len(data):
            folder, count = _HEADER.unpack_from(data, position)
            start = position + _HEADER.size
            position = start + count * _NAME_BYTES
            self._folders[folder] = data[start:position]

    def knows(self, folder: bytes) -> bool:
        return _short_hash(folder, _FOLDER_BYTES) in self._folders

    def arrange(self, folder: bytes, names: Sequence[bytes]) -> list[bytes]:
        """Returns a folder's names in their sealed order. Any that it didn't hold then come first."""
        hashes = self._folders.get(_short_hash(folder, _FOLDER_BYTES), b"")
        ranks = {hashes[start : start + _NAME_BYTES]: start for start in range(0, len(hashes), _NAME_BYTES)}
        return sorted(names, key=lambda name: (ranks.get(_short_hash(name, _NAME_BYTES), -1), name))


def _short_hash(data: bytes, size: int) -> bytes:
    return hashlib.sha256(data).digest()[:size]

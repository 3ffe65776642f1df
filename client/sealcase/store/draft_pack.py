"""Builds a pack in the store's scratch folder."""

import os
from contextlib import suppress
from pathlib import Path

from sealcase.store.durable import new_file
from sealcase.store.local import Place
from sealcase.store.pack import HEADER

_FULL_BYTES = 64 << 20


class DraftPack:
    """A pack that is still being written."""

    def __init__(self, scratch: Path) -> None:
        self.path, self.file = new_file(scratch)
        self.name = os.urandom(10).hex()
        self.size = self.file.write(HEADER)

    @property
    def is_full(self) -> bool:
        return self.size >= _FULL_BYTES

    def append(self, entry: bytes) -> Place:
        place = Place(self.name, self.size, len(entry))
        self.size += self.file.write(entry)
        return place

    def entry_at(self, place: Place) -> bytes:
        self.file.flush()
        with self.path.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), place.length, place.start)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        # Closing flushes, which fails on a full disk.
        with suppress(OSError):
            self.file.close()

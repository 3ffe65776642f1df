"""Add blobs to the local store."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from sealcase.errors import BlobCorrupt
from sealcase.format.digest import digest_of
from sealcase.store.durable import new_file, publish
from sealcase.store.local import LocalStore, Place
from sealcase.store.pack import HEADER, MAX_PACKED, pack_entries, unpack_entry
from sealcase.store.source import CHUNK

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_PACK_BYTES = 64 << 20
_BATCH_BYTES, _BATCHES_AT_ONCE = 4 << 20, 2


class BlobWriter:
    """What is put is durable and readable after `commit`. Leaving the `with` block drops the rest."""

    def __init__(self, store: LocalStore) -> None:
        self._store = store
        self._pending: dict[str, Place] = {}
        self._pack: tuple[Path, BinaryIO] | None = None
        self._large: dict[str, Path] = {}
        self._pack_name = ""
        self._pack_size = 0
        self._loose: dict[str, bytes] = {}
        self._loose_bytes = 0
        self._pool: ThreadPoolExecutor | None = None
        self._packing: list[tuple[dict[str, bytes], Future[dict[str, bytes]]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
        for draft in self._large.values():
            draft.unlink(missing_ok=True)
        if self._pack:
            self._pack[0].unlink(missing_ok=True)
            with suppress(OSError):
                self._pack[1].close()

    def _holds(self, digest: str) -> bool:
        return digest in self._pending or self._store.place(digest) is not None

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        if len(data) > MAX_PACKED:
            return digest if self._holds(digest) else self.put_stream([data])[0]
        self._loose[digest] = data
        self._loose_bytes += len(data)
        if self._loose_bytes >= _BATCH_BYTES:
            self._pack_behind()
        return digest

    def _pack_behind(self) -> None:
        """Compress a batch on another core while the caller reads the next. One task for each file would be slower."""
        from concurrent.futures import ThreadPoolExecutor

        self._pool = self._pool or ThreadPoolExecutor(_BATCHES_AT_ONCE)
        batch = self._new_blobs()
        self._packing.append((batch, self._pool.submit(pack_entries, batch)))
        if len(self._packing) > _BATCHES_AT_ONCE:
            self._append(self._packing.pop(0)[1].result())

    def _new_blobs(self) -> dict[str, bytes]:
        """Those put since the last batch that are held nowhere. The index is asked about many at once."""
        loose, self._loose, self._loose_bytes = self._loose, {}, 0
        unseen = loose.keys() - self._pending.keys() - {digest for batch, _ in self._packing for digest in batch}
        return {digest: loose[digest] for digest in self._store.missing(filter(unseen.__contains__, loose))}

    def _append(self, entries: Mapping[str, bytes]) -> None:
        for digest, entry in entries.items():
            self.put_entry(digest, entry)

    def put_entry(self, digest: str, entry: bytes) -> None:
        """Add a pack entry that the caller has checked."""
        if self._pack is None:
            self._pack = new_file(self._store.folder / "tmp")
            self._pack_name = os.urandom(10).hex()
            self._pack_size = self._pack[1].write(HEADER)
        self._pack[1].write(entry)
        self._pending[digest] = Place(self._pack_name, self._pack_size, len(entry))
        self._pack_size += len(entry)
        if self._pack_size >= _PACK_BYTES:
            self._publish()

    def put_stream(self, pieces: Iterable[bytes], expected: str | None = None) -> tuple[str, int]:
        """Store bytes of any length, and return their digest and size."""
        rest, head, size = iter(pieces), [], 0
        for piece in rest:
            head.append(piece)
            if (size := size + len(piece)) > MAX_PACKED:
                return self._put_large(chain(head, rest), expected)
        data = b"".join(head)
        if expected and digest_of(data) != expected:
            raise BlobCorrupt(expected)
        return self.put(data), size

    def _put_large(self, pieces: Iterable[bytes], expected: str | None) -> tuple[str, int]:
        hasher, size = hashlib.sha256(), 0
        draft, file = new_file(self._store.folder / "tmp")
        try:
            with file:
                for piece in pieces:
                    hasher.update(piece)
                    size += file.write(piece)
                digest = hasher.hexdigest()
                if expected and digest != expected:
                    raise BlobCorrupt(expected)
            if not self._holds(digest):
                self._large[digest], self._pending[digest] = draft, Place(None, 0, size)
        finally:
            if self._large.get(hasher.hexdigest()) != draft:
                draft.unlink()
        return digest, size

    def stream(self, digest: str) -> Iterator[bytes]:
        """A blob that was put, or that the store holds. The writer must be settled."""
        place = self._pending.get(digest)
        if digest in self._loose:
            yield self._loose[digest]
        elif place is None:
            yield from self._store.stream(digest)
        elif self._pack and place.pack:
            yield unpack_entry(digest, _entry_in(self._pack, place))
        else:
            with self._large[digest].open("rb") as file:
                yield from iter(lambda: file.read(CHUNK), b"")

    def withdraw(self, digests: Set[str]) -> None:
        """Take blobs back from a settled writer. Those that the index names stay, since another seal may need them."""
        for digest in digests:
            self._loose.pop(digest, None)
            if digest in self._large:
                self._large.pop(digest).unlink()
                del self._pending[digest]
        if (old := self._pack) and not digests.isdisjoint(self._pending):
            packed = {digest: place for digest, place in self._pending.items() if place.pack}
            self._pack, self._pending = None, {digest: self._pending[digest] for digest in self._large}
            try:
                for digest in packed.keys() - digests:
                    self.put_entry(digest, _entry_in(old, packed[digest]))
            finally:
                old[0].unlink()
                old[1].close()

    def settle(self) -> None:
        """End our threads. One that lived on could take a signal that `run` means to wait for."""
        while self._packing:
            self._append(self._packing.pop(0)[1].result())
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def commit(self) -> None:
        self.settle()
        self._append(pack_entries(self._new_blobs()))
        self._publish()

    def _publish(self) -> None:
        if self._pack:
            publish(self._pack[1], self._pack[0], self._store.pack_path(self._pack_name))
            self._pack = None
        for digest, draft in self._large.items():
            with draft.open("r+b") as file:
                publish(file, draft, self._store.large_path(digest))
        self._large.clear()
        if self._pending:
            rows = sorted((bytes.fromhex(digest), *place) for digest, place in self._pending.items())
            with self._store.transaction() as index:
                index.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)", rows)
            self._pending.clear()


def _entry_in(pack: tuple[Path, BinaryIO], place: Place) -> bytes:
    pack[1].flush()
    with pack[0].open("rb", buffering=0) as file:
        return os.pread(file.fileno(), place.length, place.start)

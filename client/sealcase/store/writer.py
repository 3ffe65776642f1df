"""Adds blobs to the local store.

A small blob is buffered, then compressed with its batch, and appended to a draft pack. A large one gets a draft file of
its own. Publishing gives the drafts their names, and only then adds their rows to the index.

A very large blob is cut into chunks only by `commit`. So one that is withdrawn, or that fails half-way, leaves none.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sealcase.config import CaptureLimits
from sealcase.errors import BlobCorrupt
from sealcase.format.digest import digest_of
from sealcase.store.draft_pack import DraftPack
from sealcase.store.durable import new_file, publish
from sealcase.store.local import LocalStore, Place
from sealcase.store.pack import MAX_PACKED, pack_entries, read_head, unpack_entry
from sealcase.store.source import CHUNK

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_BATCH_BYTES = 4 << 20
_BATCHES_AT_ONCE = 2
_SPARE_BYTES = 64 << 20


class BlobWriter:
    """Collects blobs, which are durable and readable after `commit`. Leaving the `with` block drops the rest."""

    def __init__(self, store: LocalStore, progress: Callable[[str], None] = lambda _: None) -> None:
        self._store = store
        self._progress = progress
        self._buffer: dict[str, bytes] = {}
        self._buffered_bytes = 0
        self._pool: ThreadPoolExecutor | None = None
        self._compressing: list[tuple[dict[str, bytes], Future[dict[str, bytes]]]] = []
        self._pack: DraftPack | None = None
        self._large_drafts: dict[str, Path] = {}
        self._software: set[str] = set()
        # Where each blob will lie once its row is added.
        self._pending: dict[str, Place] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
        for draft in self._large_drafts.values():
            draft.unlink(missing_ok=True)
        if self._pack:
            self._pack.discard()

    def put(self, data: bytes) -> str:
        """Adds a blob, and returns its digest."""
        digest = digest_of(data)
        if len(data) > MAX_PACKED:
            if not self._holds(digest):
                self._put_large([data], digest)
            return digest
        self._buffer[digest] = data
        self._buffered_bytes += len(data)
        if self._buffered_bytes >= _BATCH_BYTES:
            self._compress_in_background()
        return digest

    def put_stream(
        self, pieces: Iterable[bytes], expected: str | None = None, *, is_software: bool = False
    ) -> tuple[str, int]:
        """Adds a blob of any length, and returns its digest and size. Installed software is less readily chunked."""
        rest = iter(pieces)
        head = read_head(rest)
        if len(head) > MAX_PACKED:
            digest, size = self._put_large(chain([head], rest), expected)
            if is_software:
                self._software.add(digest)
            return digest, size
        if expected and digest_of(head) != expected:
            raise BlobCorrupt(expected)
        return self.put(head), len(head)

    def put_entry(self, digest: str, entry: bytes) -> None:
        """Adds a pack entry that the caller has checked."""
        if self._pack is None:
            self._pack = DraftPack(self._store.scratch)
        self._pending[digest] = self._pack.append(entry)
        if self._pack.is_full:
            self._publish()

    def stream(self, digest: str) -> Iterator[bytes]:
        """Yields a blob that was put, or that the store holds. Call `settle` first."""
        place = self._pending.get(digest)
        if digest in self._buffer:
            yield self._buffer[digest]
        elif digest in self._large_drafts:
            with self._large_drafts[digest].open("rb") as file:
                yield from iter(lambda: file.read(CHUNK), b"")
        elif self._pack and place:
            yield unpack_entry(digest, self._pack.entry_at(place))
        else:
            yield from self._store.stream(digest)

    def withdraw(self, digests: Set[str]) -> None:
        """Takes blobs back, after `settle`. Those that the index names stay, since another seal may need them."""
        for digest in digests:
            self._buffer.pop(digest, None)
            if digest in self._large_drafts:
                self._large_drafts.pop(digest).unlink()
        old_pack = self._pack
        if old_pack is None or digests.isdisjoint(self._pending):
            return
        # The withdrawn bytes must not stay on disk, so the pack is written anew without them.
        packed = self._pending
        self._pack = None
        self._pending = {}
        try:
            for digest in packed.keys() - digests:
                self.put_entry(digest, old_pack.entry_at(packed[digest]))
        finally:
            old_pack.discard()

    def settle(self) -> None:
        """Waits for the compression, and ends its threads. One that lived on could take a signal that `run` awaits."""
        self._collect_batches(leave=0)
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def commit(self) -> None:
        self.settle()
        self._put_entries(pack_entries(self._take_new_blobs()))
        for digest in list(self._large_drafts):
            self._publish_large(digest)
        self._publish()

    def _holds(self, digest: str) -> bool:
        return digest in self._large_drafts or not self._store.missing([digest])

    def _compress_in_background(self) -> None:
        """Compresses a batch on another core while the caller reads the next. A task for each file would be slower."""
        # A run that stores less than one batch is spared this import.
        from concurrent.futures import ThreadPoolExecutor

        if self._pool is None:
            self._pool = ThreadPoolExecutor(_BATCHES_AT_ONCE)
        batch = self._take_new_blobs()
        self._compressing.append((batch, self._pool.submit(pack_entries, batch)))
        self._collect_batches(leave=_BATCHES_AT_ONCE)

    def _collect_batches(self, leave: int) -> None:
        """Waits for the oldest batches and packs them, until at most `leave` are under way."""
        while len(self._compressing) > leave:
            _, entries = self._compressing.pop(0)
            self._put_entries(entries.result())

    def _take_new_blobs(self) -> dict[str, bytes]:
        """Empties the buffer, and returns those of its blobs that are held nowhere. The index is asked in bulk."""
        buffered, self._buffer = self._buffer, {}
        self._buffered_bytes = 0
        under_way = {digest for batch, _ in self._compressing for digest in batch}
        unseen = buffered.keys() - self._pending.keys() - under_way
        new = self._store.missing(digest for digest in buffered if digest in unseen)
        return {digest: buffered[digest] for digest in new}

    def _put_entries(self, entries: Mapping[str, bytes]) -> None:
        for digest, entry in entries.items():
            self.put_entry(digest, entry)

    def _put_large(self, pieces: Iterable[bytes], expected: str | None) -> tuple[str, int]:
        hasher = hashlib.sha256()
        size = 0
        draft, file = new_file(self._store.scratch)
        is_kept = False
        try:
            with file:
                for piece in pieces:
                    hasher.update(piece)
                    size += file.write(piece)
                digest = hasher.hexdigest()
                if expected and digest != expected:
                    raise BlobCorrupt(expected)
            if not self._holds(digest):
                self._large_drafts[digest] = draft
                is_kept = True
        finally:
            if not is_kept:
                draft.unlink()
        return digest, size

    def _publish_large(self, digest: str) -> None:
        """Names a large blob's draft, or cuts it into chunks."""
        draft = self._large_drafts[digest]
        size = draft.stat().st_size
        limit = CaptureLimits.from_environ().whole_file_bytes
        if digest in self._software:
            # Programs such as Node seldom change, and each rerun would wait for their chunks to be expanded.
            limit *= 2
        # The chunks need room beside the draft, while naming the draft needs none.
        if size > limit and _free_bytes(draft) > size + _SPARE_BYTES:
            # Few runs meet such a file, and the others are spared this import.
            from sealcase.store.chunk_writer import ChunkWriter

            with ChunkWriter(self._store) as chunks:
                chunks.put_file(digest, draft, self._progress)
            draft.unlink()
        else:
            with draft.open("r+b") as file:
                publish(file, draft, self._store.large_path(digest))
            self._pending[digest] = Place(None, 0, size)
        del self._large_drafts[digest]

    def _publish(self) -> None:
        if self._pack:
            publish(self._pack.file, self._pack.path, self._store.pack_path(self._pack.name))
            self._pack = None
        if self._pending:
            rows = sorted((bytes.fromhex(digest), *place) for digest, place in self._pending.items())
            with self._store.transaction() as index:
                index.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)", rows)
            self._pending.clear()


def _free_bytes(path: Path) -> int:
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize

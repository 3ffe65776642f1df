"""Adds very large blobs to the local store by the chunk, so that a new version costs only what has changed.

A pack of chunks is written first, then its rows, and the blob's list last. A crash in between leaves chunks that no
list names. The next try uses them, or `gc` removes them.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Self

from sealcase.errors import BlobError
from sealcase.format.digest import digest_of
from sealcase.store.chunk_list import MIN_CHUNK, ListedChunk, encode_list
from sealcase.store.draft_pack import DraftPack
from sealcase.store.durable import publish, sync
from sealcase.store.local import LocalStore, Place
from sealcase.store.pack import MAX_PACKED, pack_entry

# Other sizes would still be read, but would cut elsewhere and so share nothing with what is stored.
_USUAL_CHUNK = 256 << 10
_CUT_AT_ONCE = 16
_THREADS = 2


class ChunkWriter:
    """Collects chunks, which are durable and readable after `commit`. Leaving the `with` block drops the rest."""

    def __init__(self, store: LocalStore) -> None:
        self._store = store
        self._pack: DraftPack | None = None
        self._pending: dict[str, Place] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pack:
            self._pack.discard()

    def put_file(self, digest: str, path: Path, progress: Callable[[str], None]) -> None:
        """Stores and commits the blob in a draft file, which the caller has found to have this digest."""
        size = path.stat().st_size
        chunks: list[ListedChunk] = []
        done = 0
        with ThreadPoolExecutor(_THREADS) as pool:
            for pieces in _cut(path):
                digests = list(pool.map(digest_of, pieces))
                chunks += map(ListedChunk, digests, map(len, pieces))
                distinct = dict(zip(digests, pieces, strict=True))
                new = {name: piece for name, piece in distinct.items() if not self.holds(name)}
                for name, entry in zip(new, pool.map(pack_entry, new, new.values()), strict=True):
                    self.put_entry(name, entry)
                done += sum(map(len, pieces))
                progress(f"Storing a large file: {done / 1e6:,.0f} of {size / 1e6:,.0f} MB")
        self.put_list(digest, chunks)

    def holds(self, digest: str) -> bool:
        """Tells whether a chunk is here. It is read, so that no new blob is built on a damaged one."""
        if digest in self._pending:
            return True
        try:
            self._store.chunk(digest)
        except BlobError:
            return False
        return True

    def put_entry(self, digest: str, entry: bytes) -> None:
        """Adds a chunk's pack entry, which the caller has checked."""
        if self._pack is None:
            self._pack = DraftPack(self._store.scratch)
        self._pending[digest] = self._pack.append(entry)
        if self._pack.is_full:
            self.commit()

    def put_list(self, digest: str, chunks: Sequence[ListedChunk]) -> None:
        """Commits the chunks, and then their list. The caller has checked that they make this digest."""
        self.commit()
        row = (bytes.fromhex(digest), encode_list(chunks))
        self._store.index.execute("INSERT OR REPLACE INTO chunk_lists VALUES (?, ?)", row)

    def commit(self) -> None:
        if self._pack is None:
            return
        target = self._store.chunk_pack_path(self._pack.name)
        if not target.parent.is_dir():
            target.parent.mkdir(exist_ok=True)
            sync(self._store.folder)
        publish(self._pack.file, self._pack.path, target)
        self._pack = None
        rows = sorted((bytes.fromhex(digest), *place) for digest, place in self._pending.items())
        with self._store.transaction() as index:
            index.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", rows)
        self._pending.clear()


def _cut(path: Path) -> Iterator[list[bytes]]:
    """Yields a file's chunks, a few at a time. Contents decide where they end, so an insertion moves no others."""
    # Pulling and trimming cut nothing, and are spared this import.
    from pyfastcdc import FastCDC

    cutter = FastCDC(_USUAL_CHUNK, min_size=MIN_CHUNK, max_size=MAX_PACKED)
    with path.open("rb") as file:
        # The library uses a chunk's memory again for the next.
        pieces = (bytes(chunk.data) for chunk in cutter.cut_stream(file))
        while batch := list(islice(pieces, _CUT_AT_ONCE)):
            yield batch

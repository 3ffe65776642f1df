"""The store on a client's own machine.

    index.sqlite3   where each blob lies, and a row for each seal, push and rerun
    packs/, blobs/  small and large blobs
    chunks/         packs of the chunks of very large blobs
    seals/          each seal's document, named by its id
    key             the signing key
    cache/, tmp/    safe to delete while no command runs

Bytes are written first, then their index rows, then the seal. So whatever the index names is on disk.

Chunks have a folder and tables of their own, which release 0.1 neither reads nor trims. To it such a blob is missing.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

from sealcase.errors import BlobCorrupt, BlobError, BlobMissing, FormatError, SealcaseError
from sealcase.format.envelope import SigningKey
from sealcase.store.chunk_list import ListedChunk, parse_list
from sealcase.store.durable import write_file
from sealcase.store.pack import Packed, unpack_entry
from sealcase.store.source import CHUNK, BlobSource, checked

VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS blobs (
    digest BLOB PRIMARY KEY, pack TEXT, start INTEGER NOT NULL, length INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seals (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, root TEXT, added REAL NOT NULL);
CREATE TABLE IF NOT EXISTS pushes (
    seal TEXT NOT NULL, server TEXT NOT NULL, done INTEGER NOT NULL, PRIMARY KEY (seal, server)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reruns (seal TEXT NOT NULL, verdict TEXT NOT NULL, finished REAL NOT NULL);
CREATE INDEX IF NOT EXISTS reruns_by_seal ON reruns (seal);
CREATE TABLE IF NOT EXISTS chunks (
    digest BLOB PRIMARY KEY, pack TEXT NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS chunk_lists (digest BLOB PRIMARY KEY, list BLOB NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""

Table = Literal["blobs", "chunks", "chunk_lists"]
"""The tables of the index whose rows are named by a digest."""

_FOLDERS = ("packs", "blobs", "seals", "cache/stat", "tmp")


def is_store(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in (*_FOLDERS, "index.sqlite3"))


class Place(NamedTuple):
    """Where a blob lies. A large one is a file of its own, and has no pack."""

    pack: str | None
    start: int
    length: int


class LocalStore(BlobSource):
    """An open store. Any number of processes may have it open at once, until one calls `lock_exclusively`."""

    stands_in_for: Path | None = None
    """In the fallback, the folder of the store that can't be written."""

    def __init__(self, folder: Path, stands_in_for: Path | None = None) -> None:
        self.stands_in_for = stands_in_for
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder = folder.resolve()
            self.scratch = self.folder / "tmp"
            for name in _FOLDERS:
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            self.index = self._open_index()
        except (OSError, sqlite3.Error) as error:
            advice = "Set SEALCASE_HOME to a folder that you can write to."
            raise SealcaseError(f"can't open the local store at {folder}: {error}.\n{advice}") from error

    def _open_index(self) -> sqlite3.Connection:
        index = sqlite3.connect(self.folder / "index.sqlite3", timeout=120, isolation_level=None)
        # The journal file is kept, which saves a sync of the folder on each write and works on network disks.
        index.execute("PRAGMA journal_mode = TRUNCATE")
        (version,) = index.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise SealcaseError(f"the store at {self.folder} was written by a later release. Upgrade Sealcase.")
        if not index.execute("SELECT 1 FROM sqlite_master WHERE name = 'chunk_lists'").fetchone():
            index.executescript(_SCHEMA)
        return index

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.index.close()
        os.close(self._lock)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Writes to the index all at once or not at all."""
        self.index.execute("BEGIN IMMEDIATE")
        with self.index:
            yield self.index

    def lock_exclusively(self, wait_seconds: float) -> None:
        """Keeps every other process out until this store is closed."""
        deadline = time.monotonic() + wait_seconds
        while True:
            try:
                return fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise SealcaseError("another command is using the store. Try again when it has ended.") from None
                time.sleep(0.05)

    def signing_key(self) -> SigningKey:
        """Returns this machine's key, which is made on first use."""
        path = self.folder / "key"
        # A sandbox that can read the machine's key signs with it, since that is the one that the team has registered.
        if self.stands_in_for and os.access(self.stands_in_for / "key", os.R_OK):
            path = self.stands_in_for / "key"
        if not path.exists():
            # Of two first uses at once, both get the key of the one that wins.
            with suppress(FileExistsError):
                write_file(path, os.urandom(32).hex().encode() + b"\n", self.scratch, replace=False)
        try:
            return SigningKey(bytes.fromhex(path.read_text()))
        except ValueError:
            raise SealcaseError(f"the key in {path} is damaged. Restore it, or delete it to get a new one.") from None

    def large_path(self, digest: str) -> Path:
        return self.folder / "blobs" / digest

    def pack_path(self, name: str) -> Path:
        return self.folder / "packs" / name

    def chunk_pack_path(self, name: str) -> Path:
        return self.folder / "chunks" / name

    def place(self, digest: str, table: Table = "blobs") -> Place | None:
        """Returns where a blob or a chunk lies. A blob that is kept by the chunk has no place of its own."""
        query = f"SELECT pack, start, length FROM {table} WHERE digest = ?"
        row = self.index.execute(query, (bytes.fromhex(digest),)).fetchone()
        return Place(*row) if row else None

    def chunk_list(self, digest: str) -> list[ListedChunk] | None:
        """Returns the chunks of a blob that is kept so, whether or not all of them are still here."""
        row = self.index.execute("SELECT list FROM chunk_lists WHERE digest = ?", (bytes.fromhex(digest),)).fetchone()
        if row:
            with suppress(FormatError):
                return parse_list(row[0])
        return None

    def missing(self, digests: Iterable[str]) -> list[str]:
        wanted = list(digests)
        held = self._present("blobs", wanted)
        for digest in self._present("chunk_lists", [digest for digest in wanted if digest not in held]):
            # A chunk that was found damaged is lacking from every blob that shares it, until any of them is mended.
            names = {chunk.digest for chunk in self.chunk_list(digest) or ()}
            if names and self._present("chunks", list(names)) == names:
                held.add(digest)
        return [digest for digest in wanted if digest not in held]

    def _present(self, table: Table, digests: Sequence[str]) -> set[str]:
        found: set[str] = set()
        for start in range(0, len(digests), 500):
            batch = [bytes.fromhex(digest) for digest in digests[start : start + 500]]
            query = f"SELECT digest FROM {table} WHERE digest IN ({','.join('?' * len(batch))})"
            found.update(digest.hex() for (digest,) in self.index.execute(query, batch))
        return found

    def stream(self, digest: str) -> Iterator[bytes]:
        place = self.place(digest)
        if place is None:
            yield from self._stream_chunked(digest)
        elif place.pack:
            yield self.packed(digest, place)[0]
        else:
            with self._noting_damage(digest, "blobs"), self.large_path(digest).open("rb") as file:
                yield from checked(digest, iter(lambda: file.read(CHUNK), b""))

    def joined(self, digest: str, chunks: Iterable[ListedChunk]) -> Iterator[bytes]:
        """Yields the blob that these chunks should make. An error names the chunk that is at fault, if one is."""
        return checked(digest, (self.chunk(chunk.digest).data for chunk in chunks))

    def _stream_chunked(self, digest: str) -> Iterator[bytes]:
        chunks = self.chunk_list(digest)
        if chunks is None:
            raise BlobMissing(digest)
        try:
            yield from self.joined(digest, chunks)
        except BlobError as error:
            if error.digest != digest:
                raise type(error)(digest) from None
            # Each chunk was sound, so it is the list that is wrong.
            with self._noting_damage(digest, "chunk_lists"):
                raise

    def packed(self, digest: str, place: Place) -> tuple[bytes, bytes]:
        """Reads and checks a small blob. Returns it, and its pack entry."""
        assert place.pack
        with self._noting_damage(digest, "blobs"):
            found = _read_entry(digest, self.pack_path(place.pack), place)
        return found.data, found.entry

    def chunk(self, digest: str) -> Packed:
        """Reads and checks a chunk."""
        place = self.place(digest, "chunks")
        if place is None:
            raise BlobMissing(digest)
        assert place.pack
        with self._noting_damage(digest, "chunks"):
            return _read_entry(digest, self.chunk_pack_path(place.pack), place)

    @contextmanager
    def _noting_damage(self, digest: str, table: Table) -> Iterator[None]:
        """Drops what is damaged from the index, so that the next seal or pull that has its bytes stores them anew."""
        try:
            yield
        except (FileNotFoundError, BlobCorrupt) as error:
            with suppress(OSError, sqlite3.Error):
                self.drop_stat_caches()
                self.index.execute(f"DELETE FROM {table} WHERE digest = ?", (bytes.fromhex(digest),))
            if isinstance(error, BlobCorrupt):
                raise
            raise BlobMissing(digest) from None

    def drop_stat_caches(self) -> None:
        """Deletes the stat caches. They vouch that a file's bytes are stored, so they must go before any blob does."""
        for cache in (self.folder / "cache/stat").iterdir():
            cache.unlink(missing_ok=True)


def _read_entry(digest: str, pack: Path, place: Place) -> Packed:
    with open(pack, "rb", buffering=0) as file:
        entry = os.pread(file.fileno(), place.length, place.start)
    return Packed(digest, unpack_entry(digest, entry), entry)

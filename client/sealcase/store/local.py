"""The store on a client's own machine.

    index.sqlite3   where each blob lies, and a row for each seal, push and rerun
    packs/, blobs/  small and large blobs
    seals/          each seal's document, named by its id
    key             the signing key
    cache/, tmp/    safe to delete while no command runs

Bytes are written first, then their index rows, then the seal. So whatever the index names is on disk.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from sealcase.errors import BlobCorrupt, BlobMissing, SealcaseError
from sealcase.format.envelope import SigningKey
from sealcase.store.durable import write_file
from sealcase.store.pack import unpack_entry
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
PRAGMA user_version = {VERSION};
COMMIT;
"""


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
        if version < VERSION:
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

    def place(self, digest: str) -> Place | None:
        query = "SELECT pack, start, length FROM blobs WHERE digest = ?"
        row = self.index.execute(query, (bytes.fromhex(digest),)).fetchone()
        return Place(*row) if row else None

    def missing(self, digests: Iterable[str]) -> list[str]:
        wanted = list(digests)
        held: set[str] = set()
        for start in range(0, len(wanted), 500):
            batch = [bytes.fromhex(digest) for digest in wanted[start : start + 500]]
            query = f"SELECT digest FROM blobs WHERE digest IN ({','.join('?' * len(batch))})"
            held.update(digest.hex() for (digest,) in self.index.execute(query, batch))
        return [digest for digest in wanted if digest not in held]

    def stream(self, digest: str) -> Iterator[bytes]:
        place = self.place(digest)
        if place is None:
            raise BlobMissing(digest)
        if place.pack:
            yield self.packed(digest, place)[0]
            return
        with self._noting_damage(digest), self.large_path(digest).open("rb") as file:
            yield from checked(digest, iter(lambda: file.read(CHUNK), b""))

    def packed(self, digest: str, place: Place) -> tuple[bytes, bytes]:
        """Reads and checks a small blob. Returns it, and its pack entry."""
        assert place.pack
        with self._noting_damage(digest), open(self.pack_path(place.pack), "rb", buffering=0) as file:
            entry = os.pread(file.fileno(), place.length, place.start)
            return unpack_entry(digest, entry), entry

    @contextmanager
    def _noting_damage(self, digest: str) -> Iterator[None]:
        """Drops a damaged blob from the index, so that the next seal or pull that has its bytes stores them anew."""
        try:
            yield
        except (FileNotFoundError, BlobCorrupt) as error:
            with suppress(OSError, sqlite3.Error):
                self.drop_stat_caches()
                self.index.execute("DELETE FROM blobs WHERE digest = ?", (bytes.fromhex(digest),))
            if isinstance(error, BlobCorrupt):
                raise
            raise BlobMissing(digest) from None

    def drop_stat_caches(self) -> None:
        """Deletes the stat caches. They vouch that a file's bytes are stored, so they must go before any blob does."""
        for cache in (self.folder / "cache/stat").iterdir():
            cache.unlink(missing_ok=True)

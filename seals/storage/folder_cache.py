"""Remembers a team's folder listings from one seal to the next, which names nearly the same ones."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache

from sealcase.errors import BlobError, FormatError
from sealcase.format.tree import FOLDER, MAX_DEPTH, parse_folder
from sealcase.store.pack import MAX_PACKED
from sealcase.store.references import Contents, contents_of
from sealcase.store.source import gather
from seals.storage.reading import TeamBlobs
from teams.models import Team


class _Size(NamedTuple):
    """How many files and folders lie below a folder, at any depth."""

    files: int
    folders: int


# All are keyed by a team's `folder` and a digest, so that no team learns what another holds.
_listings: LRUCache[tuple[object, str], bytes] = LRUCache(16 << 20, lambda listing: len(listing) + 300)
_contents: LRUCache[tuple[object, str], Contents] = LRUCache(30_000, lambda contents: sum(map(len, contents)) + 4)
_sizes: LRUCache[tuple[object, str], _Size] = LRUCache(20_000)
_lock = threading.Lock()


class CachedFolders(TeamBlobs):
    """Reads folder listings through this process's cache.

    It serves only to learn what a folder names. Whether its bytes are still stored is for the index and `fsck` to say.
    """

    def __init__(self, team: Team) -> None:
        super().__init__(team)
        self._absent: set[str] = set()

    def missing(self, digests: Iterable[str]) -> list[str]:
        """Returns the folders that can't be opened: those that are neither cached nor held."""
        with _lock:
            unknown = [digest for digest in digests if (self.team.folder, digest) not in _listings]
        return self.lacking(unknown)

    def lacking(self, digests: Iterable[str]) -> list[str]:
        """Returns the blobs that the team lacks, whatever is cached."""
        wanted = list(dict.fromkeys(digests))
        # A folder that arrives after it was passed over stays missing here, or what it names would be overlooked.
        self._absent.update(super().missing(wanted))
        return [digest for digest in wanted if digest in self._absent]

    def stream_many(self, digests: Iterable[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        with _lock:
            known = {digest: _listings.get((self.team.folder, digest)) for digest in digests}
        yield from ((digest, iter([listing])) for digest, listing in known.items() if listing)
        for digest, pieces in super().stream_many(digest for digest, listing in known.items() if not listing):
            yield digest, self._remembering(digest, pieces)

    def contents_of(self, digest: str, pieces: Iterator[bytes], max_files: int | None) -> Contents:
        """Returns what a folder names. Its listing is parsed only once."""
        with _lock:
            contents = _contents.get((self.team.folder, digest))
        if contents is None:
            contents = contents_of(digest, pieces, max_files)
            # The cache refuses a folder that is larger than itself.
            with _lock, suppress(ValueError):
                _contents[self.team.folder, digest] = contents
        return contents

    def require_within(self, tree: str, max_files: int) -> None:
        """Refuses a tree that is too deep, or holds too many files or folders.

        One folder may stand in many places, so a few small listings can name any number of files.
        """
        sizes: dict[str, _Size] = {}
        opened: dict[str, tuple[int, list[str]]] = {}
        level = {tree}
        while level:
            with _lock:
                for digest in level:
                    if size := _sizes.get((self.team.folder, digest)):
                        sizes[digest] = size
            below: set[str] = set()
            for digest, pieces in self.stream_many(level - sizes.keys()):
                entries = parse_folder(gather(digest, pieces))
                folders = [entry.ref for _, entry in entries if entry.kind == FOLDER]
                opened[digest] = (len(entries) - len(folders), folders)
                below.update(folders)
            level = below - opened.keys()

        def size_of(digest: str, depth: int) -> _Size:
            if depth > MAX_DEPTH:
                raise _past_limit(f"{MAX_DEPTH} levels of folders")
            if digest not in sizes:
                files, folders = opened[digest]
                inner = [size_of(folder, depth + 1) for folder in folders]
                files += sum(size.files for size in inner)
                sizes[digest] = _Size(files, len(inner) + sum(size.folders for size in inner))
            if max(sizes[digest]) > max_files:
                raise _past_limit(f"{max_files:,} files")
            return sizes[digest]

        size_of(tree, 0)
        with _lock:
            _sizes.update({(self.team.folder, digest): sizes[digest] for digest in opened})

    def _remembering(self, digest: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Passes a listing on, and caches it if it is small."""
        count = 0
        piece = b""
        try:
            for piece in pieces:
                count += 1
                yield piece
        except BlobError:
            self._absent.add(digest)
            raise
        if count == 1 and len(piece) <= MAX_PACKED:
            with _lock:
                _listings[self.team.folder, digest] = piece


def _past_limit(limit: str) -> FormatError:
    return FormatError(f"is past the limit of {limit}", field="env_snapshot.workdir", code="too_many_files")

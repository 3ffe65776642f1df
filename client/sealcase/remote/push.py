"""Send a seal to the server: first the bytes that it lacks, then the seal. An interrupted push resumes by itself."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from sealcase.errors import BlobError, SealcaseError
from sealcase.format.seal import Seal
from sealcase.remote.connection import Server, ServerDown
from sealcase.store.local import LocalStore
from sealcase.store.pack import HEADER, MEDIA_TYPE
from sealcase.store.references import referenced

_ASKED_AT_ONCE = 10_000
_BATCH_BYTES = 14 << 20
_ROUNDS = 8


class Pushed(Struct, frozen=True):
    id: str
    url: str
    blobs: int
    bytes: int


class Incomplete(SealcaseError):
    """The server has the seal, but some of its bytes are lost here too."""


def push(seal: Seal, store: LocalStore, server: Server, progress: Callable[[str], None] = lambda _: None) -> Pushed:
    # Only what the seal stands on is ever sent, whatever a server asks for.
    needed = sorted(referenced(seal, store))
    wanted: set[str] = set()
    for start in range(0, len(needed), _ASKED_AT_ONCE):
        wanted.update(
            server.json("POST", "/blobs/missing", {"digests": needed[start : start + _ASKED_AT_ONCE]})["missing"]
        )
    sender = _Sender(store, server, progress)
    for _ in range(_ROUNDS):
        sender.send(wanted.intersection(needed) - sender.lost)
        answer = server.json("POST", "/seals", seal.document)
        if answer["id"] != seal.id:
            raise ServerDown(f"the server took seal {seal.id[:12]} for another.")
        wanted = set(answer["missing"])
        if not wanted:
            return Pushed(seal.id, answer["url"], sender.blobs, sender.bytes)
        if not wanted.intersection(needed) - sender.lost:
            raise Incomplete(
                f"{len(wanted):,} of the files of {seal.id[:12]} are neither on the server nor whole here."
            )
    raise ServerDown(f"the server still lacks {len(wanted):,} files of {seal.id[:12]} after they were sent.")


class _Sender:
    def __init__(self, store: LocalStore, server: Server, progress: Callable[[str], None]) -> None:
        self._store, self._server, self._progress = store, server, progress
        self.lost: set[str] = set()
        self.blobs = self.bytes = 0

    def send(self, digests: set[str]) -> None:
        places = {digest: place for digest in digests if (place := self._store.place(digest))}
        self.lost |= digests - places.keys()
        total, entries, size = self.bytes + sum(place.length for place in places.values()), [], 0
        for digest, place in sorted(places.items(), key=lambda item: (item[1].pack or "", item[1].start)):
            try:
                if place.pack is None:
                    self._put(digest, place.length, total)
                    continue
                entries.append(self._store.packed(digest, place)[1])
            except BlobError:
                self.lost.add(digest)
                continue
            if (size := size + place.length) >= _BATCH_BYTES or len(entries) >= _ASKED_AT_ONCE:
                self._batch(entries, total)
                entries, size = [], 0
        if entries:
            self._batch(entries, total)

    def _batch(self, entries: list[bytes], total: int) -> None:
        body = b"".join((HEADER, *entries))
        self._server.read(self._server.request("POST", "/blobs/batch", body, {"Content-Type": MEDIA_TYPE}))
        self.blobs, self.bytes = self.blobs + len(entries), self.bytes + len(body) - len(HEADER)
        self._show(self.bytes, total)

    def _put(self, digest: str, size: int, total: int) -> None:
        def pieces() -> Iterable[bytes]:
            done = self.bytes
            for piece in self._store.stream(digest):
                yield piece
                self._show(done := done + len(piece), total)

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        self._server.read(self._server.request("PUT", f"/blobs/{digest}", pieces, headers))
        self.blobs, self.bytes = self.blobs + 1, self.bytes + size

    def _show(self, done: int, total: int) -> None:
        self._progress(f"Sending: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")

"""Send a seal to the server: first the bytes that it lacks, then the seal. An interrupted push resumes by itself."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from sealcase.errors import BlobError, SealcaseError
from sealcase.format.digest import digest_of
from sealcase.format.seal import Seal
from sealcase.remote.connection import Server, ServerDown
from sealcase.store.local import LocalStore
from sealcase.store.pack import HEADER, MAX_PACKED, MEDIA_TYPE, pack_entry
from sealcase.store.references import referenced

_ASKED_AT_ONCE = 10_000
_BATCH_BYTES = 14 << 20
_UNASKED_BYTES = 32 << 10
_ROUNDS = 8
_PACK = {"Content-Type": MEDIA_TYPE}


class Pushed(Struct, frozen=True):
    id: str
    url: str
    blobs: int
    bytes: int


class _Answer(Struct, frozen=True):
    id: str
    url: str
    missing: list[str]
    stored: int


class Incomplete(SealcaseError):
    """The server has the seal, but some of its bytes are lost here too."""


def push(
    seal: Seal, store: LocalStore, server: Server, progress: Callable[[str], None], earlier: Seal | None = None
) -> Pushed:
    """`earlier` was sent before. Its bytes are taken to be on the server, until the server says otherwise."""
    sender = _Sender(seal, store, server, progress)
    if earlier:
        folders: set[str] = set()
        held = referenced(earlier, store, known=folders)
        new = referenced(seal, store, known=folders) - held
        # Asking for the workspace takes some 64 bytes a file, so this much is sent sooner than asked about.
        answer = sender.post_with(new, _UNASKED_BYTES + 64 * len(held)) or sender.post_after(_lacking(new, server))
        if not answer.missing:
            return sender.pushed(answer)
    # Only what the seal stands on is ever sent, whatever a server asks for.
    needed = referenced(seal, store)
    wanted = _lacking(needed, server)
    for _ in range(_ROUNDS):
        answer = sender.post_after(wanted - sender.lost)
        if not answer.missing:
            return sender.pushed(answer)
        wanted = needed.intersection(answer.missing)
        if not wanted - sender.lost:
            lost = len(answer.missing)
            raise Incomplete(f"{lost:,} of the files of {seal.id[:12]} are neither on the server nor whole here.")
    raise ServerDown(f"the server still lacks {len(wanted):,} files of {seal.id[:12]} after they were sent.")


def _lacking(digests: set[str], server: Server) -> set[str]:
    asked, found = sorted(digests), set()
    for start in range(0, len(asked), _ASKED_AT_ONCE):
        answer = server.json("POST", "/blobs/missing", {"digests": asked[start : start + _ASKED_AT_ONCE]})
        found.update(answer["missing"])
    return found & digests


class _Sender:
    def __init__(self, seal: Seal, store: LocalStore, server: Server, progress: Callable[[str], None]) -> None:
        self._seal, self._store, self._server, self._progress = seal, store, server, progress
        self.lost: set[str] = set()
        self.blobs = self.bytes = 0

    def post_with(self, digests: set[str], room: int) -> _Answer | None:
        """Post the seal and these blobs in one request, unless they take more than `room` bytes."""
        document, entries, size = self._seal.document, [], 0
        if len(document) > MAX_PACKED:
            return None
        for digest in digests:
            place = self._store.place(digest)
            if place is None or place.pack is None or (size := size + place.length) > min(room, _BATCH_BYTES):
                return None
            try:
                entries.append(self._store.packed(digest, place)[1])
            except BlobError:
                return None
        answer = self._post("/push", b"".join((HEADER, pack_entry(digest_of(document), document), *entries)), _PACK)
        self.blobs, self.bytes = self.blobs + answer.stored, self.bytes + size
        return answer

    def post_after(self, digests: set[str]) -> _Answer:
        self._send(digests)
        return self._post("/seals", self._seal.document)

    def pushed(self, answer: _Answer) -> Pushed:
        return Pushed(answer.id, answer.url, self.blobs, self.bytes)

    def _post(self, path: str, body: bytes, headers: dict[str, str] | None = None) -> _Answer:
        said = self._server.json("POST", path, body, headers)
        if said["id"] != self._seal.id:
            raise ServerDown(f"the server took seal {self._seal.id[:12]} for another.")
        return _Answer(said["id"], said["url"], said["missing"], said.get("stored", 0))

    def _send(self, digests: set[str]) -> None:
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
        self._server.read(self._server.request("POST", "/blobs/batch", body, _PACK))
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

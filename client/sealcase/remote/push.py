"""Sends a seal to the server: first the bytes that it lacks, then the seal. An interrupted push resumes by itself."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from sealcase.errors import BlobError, BlobMissing, SealcaseError
from sealcase.format.digest import digest_of
from sealcase.format.seal import Seal
from sealcase.remote.batches import OFFERED_AT_ONCE, missing_blobs
from sealcase.remote.connection import Server, ServerDown
from sealcase.store.chunk_list import total_size
from sealcase.store.local import LocalStore
from sealcase.store.pack import HEADER, MAX_PACKED, MEDIA_TYPE, pack_entry
from sealcase.store.references import referenced

_BATCH_BYTES = 14 << 20
_UNASKED_BYTES = 32 << 10
_ROUNDS = 8
_PACK = {"Content-Type": MEDIA_TYPE}


class Pushed(Struct, frozen=True):
    """Tells where a seal now is, and how much had to be sent."""

    id: str
    url: str
    blobs: int
    bytes: int


class _Answer(Struct, frozen=True):
    """Holds the server's answer to a posted seal."""

    url: str
    missing: list[str]
    stored: int


def push(
    seal: Seal, store: LocalStore, server: Server, progress: Callable[[str], None], earlier: Seal | None = None
) -> Pushed:
    """Sends a seal. The bytes of an `earlier` one are taken to be on the server, until the server says otherwise."""
    sender = _Sender(seal, store, server, progress)
    if earlier:
        folders: set[str] = set()
        held = referenced(earlier, store, known=folders)
        new = referenced(seal, store, known=folders) - held
        # Asking for the workspace takes some 64 bytes a file, so this much is sent sooner than asked about.
        answer = sender.post_with(new, _UNASKED_BYTES + 64 * len(held)) or sender.post_after(sender.lacking(new))
        if not answer.missing:
            return sender.pushed(answer)
    # Only what the seal stands on is ever sent, whatever a server asks for.
    needed = referenced(seal, store)
    wanted = sender.lacking(needed)
    for _ in range(_ROUNDS):
        answer = sender.post_after(wanted - sender.lost)
        if not answer.missing:
            return sender.pushed(answer)
        wanted = needed.intersection(answer.missing)
        if not wanted - sender.lost:
            # The answer's own list may be cut short.
            lost = max(len(answer.missing), len(sender.lost))
            raise SealcaseError(f"{lost:,} of the files of {seal.id[:12]} are neither on the server nor whole here.")
    raise ServerDown(f"the server still lacks {len(wanted):,} files of {seal.id[:12]} after they were sent.")


class _Upload(Struct, frozen=True):
    """Streams a large blob from its start each time that it is iterated over, so that a retry sends it whole."""

    store: LocalStore
    digest: str
    progress: Callable[[int], None]

    def __iter__(self) -> Iterator[bytes]:
        done = 0
        for piece in self.store.stream(self.digest):
            yield piece
            done += len(piece)
            self.progress(done)


class _Sender(Struct):
    """Sends one seal and its blobs, and counts what it has sent."""

    seal: Seal
    store: LocalStore
    server: Server
    progress: Callable[[str], None]
    lost: set[str] = set()
    """The blobs that are missing or damaged here."""
    sent_blobs: int = 0
    sent_bytes: int = 0
    total_bytes: int = 0

    def lacking(self, digests: set[str]) -> set[str]:
        return digests.intersection(missing_blobs(self.server, sorted(digests), self.seal.id))

    def post_with(self, digests: set[str], room: int) -> _Answer | None:
        """Posts the seal and these blobs in one request, unless they take more than `room` bytes."""
        document = self.seal.document
        if len(document) > MAX_PACKED:
            return None
        entries = []
        size = 0
        for digest in digests:
            place = self.store.place(digest)
            if place is None or place.pack is None:
                return None
            size += place.length
            if size > min(room, _BATCH_BYTES):
                return None
            try:
                entries.append(self.store.packed(digest, place)[1])
            except BlobError:
                return None
        answer = self._post("/push", b"".join((HEADER, pack_entry(digest_of(document), document), *entries)), _PACK)
        self.sent_blobs += answer.stored
        self.sent_bytes += size
        return answer

    def post_after(self, digests: set[str]) -> _Answer:
        """Sends these blobs, and then posts the seal."""
        self._send(digests)
        return self._post("/seals", self.seal.document)

    def pushed(self, answer: _Answer) -> Pushed:
        return Pushed(self.seal.id, answer.url, self.sent_blobs, self.sent_bytes)

    def _post(self, path: str, body: bytes, headers: dict[str, str] | None = None) -> _Answer:
        said = self.server.json("POST", path, body, headers)
        if said["id"] != self.seal.id:
            raise ServerDown(f"the server took seal {self.seal.id[:12]} for another.")
        return _Answer(said["url"], said["missing"], said.get("stored", 0))

    def _send(self, digests: set[str]) -> None:
        found = {digest: self.store.place(digest) for digest in digests}
        places = {digest: place for digest, place in found.items() if place}
        for digest in sorted(digests - places.keys()):
            try:
                self._send_chunked(digest)
            except BlobError:
                self.lost.add(digest)
        self.total_bytes = self.sent_bytes + sum(place.length for place in places.values())
        entries = []
        size = 0
        # In the order in which they lie, so that each pack is read from its start to its end.
        for digest, place in sorted(places.items(), key=lambda item: (item[1].pack or "", item[1].start)):
            try:
                if place.pack is None:
                    self._put(digest, place.length)
                    continue
                entries.append(self.store.packed(digest, place)[1])
            except BlobError:
                self.lost.add(digest)
                continue
            size += place.length
            if size >= _BATCH_BYTES or len(entries) >= OFFERED_AT_ONCE:
                self._batch(entries)
                entries = []
                size = 0
        if entries:
            self._batch(entries)

    def _send_chunked(self, digest: str) -> None:
        chunks = self.store.chunk_list(digest)
        if chunks is None:
            raise BlobMissing(digest)
        # Few seals have such a file, and the others are spared this import.
        from sealcase.remote.chunks import ChunkSender, WholeFilesOnly

        sender = ChunkSender(digest, chunks, self.store, self.server, self.progress)
        try:
            sender.send()
        except WholeFilesOnly:
            self.total_bytes = self.sent_bytes + total_size(chunks)
            self._put(digest, total_size(chunks))
            return
        self.sent_blobs += 1
        self.sent_bytes += sender.sent_bytes

    def _batch(self, entries: list[bytes]) -> None:
        self.server.read(self.server.request("POST", "/blobs/batch", b"".join((HEADER, *entries)), _PACK))
        self.sent_blobs += len(entries)
        self.sent_bytes += sum(map(len, entries))
        self._show()

    def _put(self, digest: str, size: int) -> None:
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        upload = _Upload(self.store, digest, self._show)
        self.server.read(self.server.request("PUT", f"/blobs/{digest}", upload, headers))
        self.sent_blobs += 1
        self.sent_bytes += size

    def _show(self, under_way: int = 0) -> None:
        self.progress(f"Sending: {(self.sent_bytes + under_way) / 1e6:,.0f} of {self.total_bytes / 1e6:,.0f} MB")

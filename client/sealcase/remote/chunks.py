"""Sends and fetches a very large blob by the chunk. Only the chunks that the other side lacks travel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from sealcase.errors import BlobCorrupt, BlobError, FormatError
from sealcase.remote.connection import Refused, Server, ServerDown
from sealcase.store import chunk_list, pack
from sealcase.store.chunk_list import ListedChunk, in_batches, total_size
from sealcase.store.chunk_writer import ChunkWriter
from sealcase.store.local import LocalStore

_ROUNDS = 4
_MAX_LIST_BYTES = 64 << 20


class WholeFilesOnly(Exception):
    """The server is of a release that knows no chunks."""


class _Upload(Struct, frozen=True):
    """Holds the server's answer to a list of chunks. There is no `upload` if it holds the blob already."""

    upload: str | None
    missing: list[str]


class _Check(Struct, frozen=True):
    """Holds one line of the server's account of joining the chunks."""

    state: str
    checked: int


class ChunkSender(Struct):
    """Sends one blob, and counts the bytes that this takes."""

    digest: str
    chunks: Sequence[ListedChunk]
    store: LocalStore
    server: Server
    progress: Callable[[str], None]
    sent_bytes: int = 0

    def send(self) -> None:
        """Returns once the server holds the blob. Raises `BlobError` if it needs a chunk that is damaged here."""
        for _ in range(_ROUNDS):
            begun = self._begin()
            if begun.upload is None:
                return
            try:
                self._send_chunks(begun.upload, set(begun.missing))
                if self._finish(begun.upload):
                    return
            except Refused as refusal:
                # Another client that sent the same blob has ended the upload.
                if refusal.code != "upload_gone":
                    raise
        raise ServerDown(f"the server still lacks chunks of the file {self.digest} after they were sent.")

    def _begin(self) -> _Upload:
        body = chunk_list.encode_list(self.chunks)
        headers = {"Content-Type": chunk_list.MEDIA_TYPE}
        try:
            answer = self.server.json("POST", f"/blobs/{self.digest}/uploads", body, headers)
        except Refused as refusal:
            if refusal.status == 404:
                raise WholeFilesOnly from None
            raise
        self.sent_bytes += len(body)
        return _Upload(answer["upload"], answer["missing"])

    def _send_chunks(self, upload: str, missing: set[str]) -> None:
        wanted = [chunk for chunk in dict.fromkeys(self.chunks) if chunk.digest in missing]
        size = total_size(wanted)
        done = 0
        for batch in in_batches(wanted):
            self.progress(f"Sending a large file: {done / 1e6:,.0f} of {size / 1e6:,.0f} MB")
            body = b"".join([pack.HEADER, *(self.store.chunk(chunk.digest).entry for chunk in batch)])
            self.server.json("POST", f"/uploads/{upload}/chunks", body, {"Content-Type": pack.MEDIA_TYPE})
            self.sent_bytes += len(body)
            done += total_size(batch)

    def _finish(self, upload: str) -> bool:
        """Has the server check the whole blob. Returns False if it finds that it needs more chunks."""
        size = total_size(self.chunks)
        state = "checking"
        for line in self.server.lines(self.server.request("POST", f"/uploads/{upload}/finish", b"")):
            with suppress(msgspec.MsgspecError):
                check = msgspec.json.decode(line, type=_Check)
                state = check.state
                self.progress(f"The server checks a large file: {check.checked / 1e6:,.0f} of {size / 1e6:,.0f} MB")
        if state == "checking":
            raise ServerDown(f"the connection to {self.server.url} broke while it checked the file {self.digest}.")
        if state == "digest_mismatch":
            # Reading it here drops the damaged list, so that the next seal or pull stores it anew.
            for _ in self.store.stream(self.digest):
                pass
            raise BlobCorrupt(self.digest)
        return state == "held"


def fetch_chunked(digest: str, store: LocalStore, server: Server, progress: Callable[[str], None]) -> bool:
    """Fetches a blob that the server keeps by the chunk. Returns whether the store holds it now."""
    chunks = _fetch_list(digest, server)
    if not chunks:
        return False
    with ChunkWriter(store) as writer:
        progress("Looking for the chunks of a large file that are here")
        wanted = [chunk for chunk in dict.fromkeys(chunks) if not writer.holds(chunk.digest)]
        try:
            _fetch_chunks(digest, wanted, writer, server, progress)
        except ServerDown:
            # The next try goes on from here.
            writer.commit()
            raise
        writer.commit()
        size = total_size(chunks)
        done = 0
        try:
            for piece in store.joined(digest, chunks):
                done += len(piece)
                progress(f"Checking a large file: {done / 1e6:,.0f} of {size / 1e6:,.0f} MB")
        except BlobError:
            return False
        writer.put_list(digest, chunks)
    return True


def _fetch_list(digest: str, server: Server) -> list[ListedChunk] | None:
    """Returns None if the server keeps the blob whole, knows no chunks, or gives a damaged list."""
    try:
        response = server.request("GET", f"/blobs/{digest}/chunks")
    except Refused as refusal:
        if refusal.status == 404:
            return None
        raise
    with suppress(FormatError):
        return chunk_list.parse_list(server.read(response, _MAX_LIST_BYTES))
    return None


def _fetch_chunks(
    digest: str, wanted: list[ListedChunk], writer: ChunkWriter, server: Server, progress: Callable[[str], None]
) -> None:
    size = total_size(wanted)
    done = 0
    for batch in in_batches(wanted):
        progress(f"Fetching a large file: {done / 1e6:,.0f} of {size / 1e6:,.0f} MB")
        left = {chunk.digest for chunk in batch}
        asked = msgspec.json.encode({"digests": sorted(left)})
        response = server.request("POST", f"/blobs/{digest}/chunks/fetch", asked)
        for packed in pack.read_pack(partial(server.read, response)):
            if packed.digest in left:
                left.remove(packed.digest)
                writer.put_entry(packed.digest, packed.entry)
        done += total_size(batch)

"""Fetches a seal and its bytes. The server is not trusted: ids, signatures and hashes are all checked here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from sealcase.errors import BlobCorrupt, BlobMissing, FormatError, UsageError
from sealcase.format.documents.parse import parse_seal
from sealcase.format.seal import Seal
from sealcase.remote.batches import FETCHED_AT_ONCE, missing_blobs, packed_blobs
from sealcase.remote.chunks import fetch_chunked
from sealcase.remote.connection import Refused, Server, ServerDown
from sealcase.store.local import LocalStore
from sealcase.store.references import referenced
from sealcase.store.writer import BlobWriter


def fetch_seal(server: Server, prefix: str) -> Seal:
    try:
        document = server.read(server.request("GET", f"/seals/{prefix}/document"))
    except Refused as refusal:
        if refusal.status == 404:
            raise UsageError(f"no seal starts with {prefix}, here or at {server.url}.") from None
        raise
    seal = parse_seal(document)
    if not seal.id.startswith(prefix):
        raise FormatError(f"the server gave seal {seal.id[:12]} when asked for {prefix[:12]}", code="digest_mismatch")
    return seal


def fetch_blobs(seal: Seal, store: LocalStore, server: Server, progress: Callable[[str], None]) -> list[str]:
    """Fetches what the local store lacks. Returns the digests that the server lacks too."""
    asked: set[str] = set()
    # Each round brings folders, which name the next round's files.
    while True:
        absent = store.missing(referenced(seal, store))
        wanted = sorted(set(absent) - asked)
        if not wanted:
            return absent
        for start in range(0, len(wanted), FETCHED_AT_ONCE):
            progress(f"Fetching: {len(asked) + start:,} of {len(asked) + len(wanted):,} files")
            _fetch(wanted[start : start + FETCHED_AT_ONCE], store, server, progress)
        asked.update(wanted)


def _fetch(digests: Sequence[str], store: LocalStore, server: Server, progress: Callable[[str], None]) -> None:
    """Fetches the small blobs in one pack, and then each large one by itself."""
    left = set(digests)
    with BlobWriter(store, progress) as writer:
        for packed in packed_blobs(server, digests):
            if packed.digest in left:
                left.remove(packed.digest)
                writer.put_entry(packed.digest, packed.entry)
        writer.commit()
        for digest in sorted(left.difference(missing_blobs(server, sorted(left)))):
            # If its chunks don't make it, a download of the whole has the server find the damage too.
            if fetch_chunked(digest, store, server, progress):
                continue
            # A blob that is damaged or gone stays absent, and the caller reports it.
            with suppress(BlobCorrupt, BlobMissing):
                # A large file that its sender kept whole is most likely a program.
                writer.put_stream(_download(digest, server, progress), expected=digest, is_software=True)
                writer.commit()


def _download(digest: str, server: Server, progress: Callable[[str], None]) -> Iterator[bytes]:
    done = 0
    try:
        for piece in server.blob(digest):
            done += len(piece)
            progress(f"Fetching a large file: {done / 1e6:,.0f} MB")
            yield piece
    except ServerDown:
        # A server that meets damage in the middle of a file can only hang up. From then on, it lists it as missing.
        with suppress(ServerDown):
            if missing_blobs(server, [digest]):
                raise BlobCorrupt(digest) from None
        raise

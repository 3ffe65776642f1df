"""Chunk lists: the pieces that make up a very large blob, in their order.

The local store, the API and the server's index share this format. A list is `HEADER` and then, for each chunk:

    SHA-256 (32 bytes) | size (4 bytes, big-endian)

A list proves nothing. A blob's name is the SHA-256 of all its bytes, and whoever joins the chunks checks that.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sealcase.errors import FormatError
from sealcase.store.pack import MAX_PACKED

HEADER = b"SEALCHNK\x01"
MEDIA_TYPE = "application/vnd.sealcase.chunks"
MIN_CHUNK = 64 << 10
"""Only a blob's last chunk may be smaller. None is larger than `MAX_PACKED`, so that packs can hold them."""

_ENTRY = struct.Struct(">32sI")
# A server needs several times this in memory for each batch that it handles.
_BATCH_BYTES = 4 << 20


class ListedChunk(NamedTuple):
    """One chunk of a list."""

    digest: str
    size: int


def encode_list(chunks: Iterable[ListedChunk]) -> bytes:
    return HEADER + b"".join(_ENTRY.pack(bytes.fromhex(chunk.digest), chunk.size) for chunk in chunks)


def parse_list(data: bytes) -> list[ListedChunk]:
    """Reads a list, or raises `FormatError`."""
    entries = data[len(HEADER) :]
    if not data.startswith(HEADER) or not entries or len(entries) % _ENTRY.size:
        raise FormatError("this is not a version 1 list of chunks", code="invalid_chunk_list")
    chunks = [ListedChunk(digest.hex(), size) for digest, size in _ENTRY.iter_unpack(entries)]
    for number, chunk in enumerate(chunks, 1):
        smallest = 1 if number == len(chunks) else MIN_CHUNK
        if not smallest <= chunk.size <= MAX_PACKED:
            problem = f"chunk {number} has {chunk.size:,} bytes, and must have {smallest:,} to {MAX_PACKED:,}"
            raise FormatError(problem, code="invalid_chunk_list")
    return chunks


def longest_list(blob_bytes: int) -> int:
    """Returns how many bytes the list of a blob of this size can take."""
    return len(HEADER) + (blob_bytes // MIN_CHUNK + 1) * _ENTRY.size


def total_size(chunks: Iterable[ListedChunk]) -> int:
    return sum(chunk.size for chunk in chunks)


def in_batches(chunks: Iterable[ListedChunk]) -> Iterator[list[ListedChunk]]:
    """Groups chunks, in their order, into as much as is read or sent at once."""
    batch = []
    size = 0
    for chunk in chunks:
        batch.append(chunk)
        size += chunk.size
        if size >= _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch

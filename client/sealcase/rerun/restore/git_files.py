"""Writes git's own formats, as far as a restored repository needs them: a pack and the index."""

import hashlib
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

from sealcase.format.git_state import object_id

_TYPES = {"commit": 1, "tree": 2, "blob": 3, "tag": 4}
_NO_ZLIB_STREAM = b"\xff\xff"
# A later offset would need the pack index's table of large offsets.
_MAX_OFFSET = (1 << 31) - 1

# Bits of an index entry's flags.
ASSUME_UNCHANGED = 0x8000
_EXTENDED = 0x4000
# Bits of its extended flags.
SKIP_WORKTREE = 0x4000
INTENT_TO_ADD = 0x2000

Owner = tuple[int, int]
"""The ids of a user and a group."""


class Staged(NamedTuple):
    """Holds one entry of git's index."""

    path: bytes
    stage: int
    mode: int
    oid: bytes
    status: os.stat_result | None
    """Of the file, if git may take it for unchanged."""
    flags: int = 0
    extended_flags: int = 0
    is_stale: bool = False
    """Git must first read the file to see that. A command that doesn't, such as `reset --hard`, writes it again."""


def commits_in_graph(graph: bytes) -> list[bytes]:
    """Returns the ids in a commit graph, as gitformat-commit-graph(5) lays it out. A damaged one gives fewer."""
    if len(graph) < 8:
        return []
    id_size = 32 if graph[5] == 2 else 20
    # Each row of the table names a chunk and its start. A last row gives the end.
    table = graph[8 : 8 + 12 * (graph[6] + 1)]
    rows = struct.iter_unpack(">4sQ", table[: len(table) // 12 * 12])
    for (name, start), (_, end) in pairwise(rows):
        if name == b"OIDL":
            return [graph[at : at + id_size] for at in range(start, min(end, len(graph)) - id_size + 1, id_size)]
    return []


class Hollow(NamedTuple):
    """Describes an object that git finds, and whose size it can tell, but that it fails to read."""

    oid: bytes
    kind: str
    size: int


def write_pack(
    folder: Path, algorithm: str, objects: Iterable[tuple[str, bytes]], hollow: Iterable[Hollow] = (), level: int = 0
) -> int:
    """Writes objects, each given as its type and bytes, as one pack. Past 2 GiB, the rest is left out.

    Those of `hollow` that are not among the objects follow them. `level` is zlib's. Returns how many it wrote.
    """
    crcs = {}
    offsets = {}
    with open(folder / "pack-sealed.pack", "x+b") as pack:
        # The header holds the number of objects, so it is written last.
        offset = pack.write(bytes(12))
        headers = ((oid, _entry_header(_TYPES[kind], size) + _NO_ZLIB_STREAM) for oid, kind, size in hollow)
        for oid, entry in chain(_pack_entries(algorithm, objects, level), headers):
            if oid not in offsets and offset <= _MAX_OFFSET:
                crcs[oid] = zlib.crc32(entry)
                offsets[oid] = offset
                offset += pack.write(entry)
        pack.seek(0)
        pack.write(struct.pack(">4sII", b"PACK", 2, len(offsets)))
        pack.seek(0)
        checksum = hashlib.file_digest(pack, lambda: hashlib.new(algorithm, usedforsecurity=False)).digest()
        pack.write(checksum)
    ids = sorted(offsets)
    counts = [0] * 256
    for oid in ids:
        counts[oid[0]] += 1
    numbers = struct.pack(f">{2 * len(ids)}I", *map(crcs.get, ids), *map(offsets.get, ids))
    index = b"\xfftOc" + struct.pack(">257I", 2, *accumulate(counts)) + b"".join(ids) + numbers + checksum
    (folder / "pack-sealed.idx").write_bytes(_with_checksum(algorithm, index))
    return len(ids)


def _pack_entries(algorithm: str, objects: Iterable[tuple[str, bytes]], level: int) -> Iterator[tuple[bytes, bytes]]:
    for kind, data in objects:
        if kind in _TYPES:
            yield object_id(algorithm, kind, data), _entry_header(_TYPES[kind], len(data)) + zlib.compress(data, level)


def encode_index(algorithm: str, entries: Iterable[Staged], owner: Owner) -> bytes:
    """Returns the bytes of `.git/index`."""
    records = []
    version = 2
    for entry in sorted(entries, key=lambda entry: (entry.path, entry.stage)):
        flags = entry.flags | entry.stage << 12 | min(len(entry.path), 0xFFF)
        record = struct.pack(">10I", *(number % 2**32 for number in _status_fields(entry, owner)))
        record += entry.oid
        if entry.extended_flags:
            version = 3
            record += struct.pack(">2H", flags | _EXTENDED, entry.extended_flags)
        else:
            record += struct.pack(">H", flags)
        record += entry.path
        records.append(record + bytes(8 - len(record) % 8))
    return _with_checksum(algorithm, struct.pack(">4sII", b"DIRC", version, len(records)) + b"".join(records))


def _status_fields(entry: Staged, owner: Owner) -> tuple[int, ...]:
    """By these, git tells that a file is unchanged without reading it."""
    status = entry.status
    if status is None or entry.is_stale:
        return (0, 0, 0, 0, 0, 0, entry.mode, 0, 0, 0)
    times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
    return (*times, status.st_dev, status.st_ino, entry.mode, *owner, status.st_size)


def _entry_header(kind: int, size: int) -> bytes:
    """Encodes the type and size of an object in a pack. A byte's top bit says that more of the size follows."""
    header = [kind << 4 | size & 0xF]
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def _with_checksum(algorithm: str, data: bytes) -> bytes:
    return data + hashlib.new(algorithm, data, usedforsecurity=False).digest()

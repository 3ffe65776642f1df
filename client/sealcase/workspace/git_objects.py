"""Reads single objects of a git repository, and tells which objects lie where in a pack."""

import os
import struct
import subprocess
import sys
from array import array
from collections.abc import Set
from typing import NamedTuple, Self

from sealcase.format.text import to_os
from sealcase.store.source import CHUNK
from sealcase.workspace.git_command import GitError, start_git

_MAX_OBJECT_BYTES = 256 << 20
# The layout of version 2 of a pack's index, from gitformat-pack(5).
_INDEX_START = b"\xfftOc\0\0\0\2"
_IDS_START = 8 + 256 * 4
_LARGE_OFFSET = 1 << 31


class GitObject(NamedTuple):
    kind: str
    data: bytes | None
    """None if it is too large to keep."""
    delta_base: str | None
    """The object against which its pack holds it."""


class ObjectReader:
    """Keeps one `git cat-file` running, until the `with` block ends."""

    def __init__(self, folder: str, max_bytes: int) -> None:
        self._max_bytes = min(max_bytes, _MAX_OBJECT_BYTES)
        command = ("--no-replace-objects", "cat-file", "--batch=%(objecttype) %(objectsize) %(deltabase)")
        self._git = start_git(folder, *command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._git.communicate()

    def read(self, oid: str) -> GitObject | None:
        """Returns None for an object that the repository lacks."""
        assert self._git.stdin is not None
        assert self._git.stdout is not None
        try:
            os.write(self._git.stdin.fileno(), f"{oid}\n".encode())
        except BrokenPipeError:
            raise GitError("git can't read its objects") from None
        # Git answers with the three fields, the bytes and a newline, or else with "ID missing".
        header = self._git.stdout.readline().decode().split()
        if len(header) != 3:
            return None
        kind, size, base = header[0], int(header[1]), header[2]
        delta_base = base if base.strip("0") else None
        if size <= self._max_bytes:
            return GitObject(kind, self._git.stdout.read(size + 1)[:-1], delta_base)
        for start in range(0, size + 1, CHUNK):
            self._git.stdout.read(min(CHUNK, size + 1 - start))
        return GitObject(kind, None, delta_base)


def object_sizes(folder: str, ids: Set[str]) -> dict[str, int]:
    """Returns the sizes of those of the objects that the repository holds."""
    command = ("--no-replace-objects", "cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer")
    git = start_git(folder, *command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    answer, _ = git.communicate("".join(f"{oid}\n" for oid in sorted(ids)).encode())
    pairs = (line.partition(" ") for line in answer.decode().splitlines())
    return {oid: int(size) for oid, _, size in pairs if size.isdigit()}


def ids_in_pack(pack: str, offsets: Set[int]) -> set[str]:
    """Returns the ids of the objects that begin at these offsets. Raises `OSError` if the pack's index is gone."""
    # A pack is named after its checksum, which is as long as an id.
    id_size = 32 if len(pack.rpartition("-")[2]) > 64 else 20
    with open(to_os(pack.removesuffix(".pack") + ".idx"), "rb") as index:
        start = index.read(_IDS_START)
        if len(start) < _IDS_START or not start.startswith(_INDEX_START):
            raise OSError("the pack's index is of an unknown version")
        (count,) = struct.unpack_from(">I", start, _IDS_START - 4)
        # After the ids come their checksums, their offsets, and the offsets that need eight bytes.
        index.seek(_IDS_START + count * (id_size + 4))
        table = array("I", index.read(count * 4))
        if sys.byteorder == "little":
            table.byteswap()
        large = struct.iter_unpack(">Q", index.read()[: -2 * id_size])
        wanted = {offset for offset in offsets if offset < _LARGE_OFFSET}
        wanted.update(_LARGE_OFFSET | number for number, (offset,) in enumerate(large) if offset in offsets)
        positions = [position for position, offset in enumerate(table) if offset in wanted]
        return {os.pread(index.fileno(), id_size, _IDS_START + position * id_size).hex() for position in positions}

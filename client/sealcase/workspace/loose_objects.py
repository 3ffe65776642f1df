"""Reads the objects that git has written as files of their own, as it does with new ones."""

import os
import zlib
from contextlib import suppress
from typing import NamedTuple

from sealcase.format.git_state import object_id
from sealcase.format.text import from_os
from sealcase.host.files import open_plain_file

_MAX_OBJECT_BYTES = 1 << 20
_SHA1_NAME_LENGTH = 38


class GitObject(NamedTuple):
    kind: bytes
    content: bytes
    algorithm: str

    @property
    def id(self) -> bytes:
        """In hex digits."""
        return object_id(self.algorithm, self.kind.decode(), self.content).hex().encode()


def loose_object(git_folder: str, prefix: str, since_ns: int = 0) -> GitObject | None:
    """Returns the object whose id begins so, if it is small and was written at or after `since_ns`."""
    folder = f"{git_folder}/objects/{prefix[:2]}"
    # A command chose what lies here, and a link could lead out of its root.
    if os.path.realpath(folder) != f"{os.path.realpath(git_folder)}/objects/{prefix[:2]}":
        return None
    with suppress(OSError, zlib.error):
        for name in os.listdir(folder):
            if name.startswith(prefix[2:]) and os.lstat(f"{folder}/{name}").st_mtime_ns >= since_ns:
                return _inflated(f"{folder}/{name}", "sha1" if len(name) == _SHA1_NAME_LENGTH else "sha256")
    return None


def _inflated(path: str, algorithm: str) -> GitObject | None:
    with open_plain_file(from_os(path)) as file:
        deflated = file.read(_MAX_OBJECT_BYTES) or b""
    inflater = zlib.decompressobj()
    header, _, content = inflater.decompress(deflated, _MAX_OBJECT_BYTES).partition(b"\0")
    if not inflater.eof:
        return None
    return GitObject(header.partition(b" ")[0], content, algorithm)

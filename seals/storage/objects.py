"""The little that we ask of an object store. An object is written once, under a name that is never used again."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from django.conf import settings

_opening = threading.Lock()


class ObjectMissing(Exception):
    """The store answered, and has no such object. A store that is down raises `OSError` instead."""


class ObjectStore(Protocol):
    def put(self, key: str, data: bytes) -> None:
        """Return only once the bytes are durable."""

    def put_file(self, key: str, path: Path) -> None:
        """The same for a scratch file, which may be moved away."""

    def stream(self, key: str) -> Iterator[bytes]: ...

    def read_range(self, key: str, start: int, length: int) -> bytes:
        """Fewer bytes come back where the object ends early."""

    def delete(self, key: str) -> None: ...

    def prepare(self) -> None:
        """Make the folder or bucket if it is absent."""

    def check(self) -> None:
        """Raise `OSError` unless the store answers."""


def object_store() -> ObjectStore:
    # Threads that arrived together would each build a client of their own, at many megabytes each.
    with _opening:
        return _open(settings.S3_BUCKET, settings.S3_ENDPOINT, settings.DATA_DIR)


def read_back(key: str, written: Iterable[bytes]) -> None:
    """Raise `OSError` unless an object that was just written holds these bytes."""
    with suppress(ObjectMissing):
        if _digest(object_store().stream(key)) == _digest(written):
            return
    raise OSError(f"Object {key} did not read back as it was written.")


def _digest(pieces: Iterable[bytes]) -> bytes:
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.digest()


@cache
def _open(bucket: str, endpoint: str, data_dir: Path) -> ObjectStore:
    # boto3 takes long to import, and most commands never need it.
    if bucket:
        from seals.storage.s3 import S3Store

        return S3Store(bucket, endpoint, settings.S3_ENCRYPTION, settings.S3_KMS_KEY)
    from seals.storage.files import FileStore

    return FileStore(data_dir / "objects")


# A worker's processes are forked. If they shared the S3 client's open connections, each would read the other's answers.
os.register_at_fork(after_in_child=_open.cache_clear)

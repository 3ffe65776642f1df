"""Copies a running server into a new data folder: the database at one moment, and then the objects that it names."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, transaction

from sealcase.errors import BlobCorrupt
from sealcase.store.pack import unpack_entry
from sealcase_server.maintenance.tables import DATABASE, copy_rows, migrated
from seals.models import Blob, Chunk
from seals.storage.interface import ObjectMissing
from seals.storage.keys import is_list_key, model_of
from seals.storage.local import FileStore
from seals.storage.objects import object_store
from seals.storage.repacking import deletion_lock

_MAX_SNAPSHOTS = 3
_MAX_READS = 3

_Place = tuple[str, int | None, int | None]
"""A blob's or a chunk's digest, and its offset and length if it is in a pack."""


def back_up(folder: Path, previous: Path | None) -> list[str]:
    """Fills `folder`, and returns the keys of the objects that are lost or damaged."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise CommandError(f"{folder} is not empty. Name a new folder; --link-to shares files with an earlier backup.")
    folder.chmod(0o700)
    if previous and not (previous / DATABASE).is_file():
        raise CommandError(f"{previous} is not a whole backup: it has no {DATABASE}.")
    files = FileStore(folder)
    with suppress(FileNotFoundError):
        files.put("secret-key", (settings.DATA_DIR / "secret-key").read_bytes())
    (folder / "objects").mkdir()
    for _ in range(_MAX_SNAPSHOTS):
        with deletion_lock(shared=False), tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            _snapshot(scratch)
            with closing(sqlite3.connect(scratch / DATABASE)) as snapshot:
                keys = _object_keys(snapshot)
                absent = [
                    key for key in keys if not _copy_object(key, _places(snapshot, key), folder, previous, scratch)
                ]
            # An upload may have replaced a damaged object since the snapshot. A later one then names the new object.
            if all(model_of(key).objects.filter(key=key).exists() for key in absent):
                # The database comes last, so a folder that has one is whole.
                files.put_file(DATABASE, scratch / DATABASE)
                return absent
    raise CommandError("Repairs kept replacing the files that were being copied. Try again when they have ended.")


def _snapshot(scratch: Path) -> None:
    """Copies the database as it is at one moment into an SQLite file in `scratch`."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(scratch / DATABASE)) as copy:
            connection.connection.backup(copy)
        return
    with migrated(scratch) as alias, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        copy_rows("default", alias)


def _object_keys(snapshot: sqlite3.Connection) -> Iterator[str]:
    for model in (Blob, Chunk):
        for (key,) in snapshot.execute(f"SELECT DISTINCT key FROM {model._meta.db_table}"):
            if not is_list_key(key):
                yield key


def _places(snapshot: sqlite3.Connection, key: str) -> list[_Place]:
    table = model_of(key)._meta.db_table
    return list(snapshot.execute(f'SELECT digest, "offset", length FROM {table} WHERE key = ?', [key]))


def _copy_object(key: str, places: list[_Place], folder: Path, previous: Path | None, scratch: Path) -> bool:
    """Copies one object, and returns whether the copy is sound. One that is not is kept, for any sound blobs in it."""
    name = f"objects/{key}"
    draft = scratch / "object"
    files = FileStore(folder)
    # An earlier round may have copied it.
    if _is_sound(folder / name, places):
        return True
    files.delete(name)
    if previous and _is_sound(previous / name, places):
        _link_or_copy(previous / name, draft)
        files.put_file(name, draft)
        return True
    for _ in range(_MAX_READS):
        try:
            with draft.open("wb") as file:
                file.writelines(object_store().stream(key))
        except ObjectMissing:
            draft.unlink()
            continue
        files.put_file(name, draft)
        if _is_sound(folder / name, places):
            return True
    return False


def _is_sound(path: Path, places: list[_Place]) -> bool:
    """Checks every blob that the snapshot places in this file."""
    with suppress(FileNotFoundError, BlobCorrupt), path.open("rb") as file:
        for digest, offset, length in places:
            if offset is None:
                return hashlib.file_digest(file, "sha256").hexdigest() == digest
            file.seek(offset)
            unpack_entry(digest, file.read(length))
        return True
    return False


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)

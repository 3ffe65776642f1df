"""Copy a running server into a new data folder: the database at one moment, and then the objects that it names."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, transaction

from sealcase_server.copying.tables import DATABASE, copy_rows, migrated
from seals.models import Blob
from seals.storage.files import FileStore
from seals.storage.objects import ObjectMissing, object_store
from seals.storage.repacking import deletion_lock

_ROUNDS = 3


def back_up(folder: Path, previous: Path | None) -> list[str]:
    """Returns the objects that the server has lost. The database comes last, so a folder that has one is whole."""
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
    for _ in range(_ROUNDS):
        with deletion_lock(shared=False), tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            _snapshot(scratch)
            with closing(sqlite3.connect(scratch / DATABASE)) as snapshot:
                keys = (key for (key,) in snapshot.execute(f"SELECT DISTINCT key FROM {Blob._meta.db_table}"))
                absent = [key for key in keys if not _fetch(key, folder, previous, scratch)]
            # An upload may have replaced a damaged object since the snapshot. A later one then names the new object.
            if all(Blob.objects.filter(key=key).exists() for key in absent):
                files.put_file(DATABASE, scratch / DATABASE)
                return absent
    raise CommandError("Repairs kept replacing the files that were being copied. Try again when they have ended.")


def _snapshot(scratch: Path) -> None:
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(scratch / DATABASE)) as copy:
            connection.connection.backup(copy)
        return
    with migrated(scratch) as alias, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        copy_rows("default", alias)


def _fetch(key: str, folder: Path, previous: Path | None, scratch: Path) -> bool:
    """An object never changes, so one that an earlier backup holds is still right."""
    name, draft = f"objects/{key}", scratch / "object"
    if (folder / name).exists():
        return True
    try:
        if previous and (previous / name).is_file():
            _link_or_copy(previous / name, draft)
        else:
            with draft.open("xb") as file:
                file.writelines(object_store().stream(key))
    except ObjectMissing:
        draft.unlink()
        return False
    FileStore(folder).put_file(name, draft)
    return True


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)

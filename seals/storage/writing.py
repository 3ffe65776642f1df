"""Stores a team's blobs: first the bytes, then their index. Every write can be repeated, and repairs any damage."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path

from django.conf import settings
from django.db import transaction

from sealcase.errors import FormatError
from sealcase.format.digest import digest_of
from sealcase.store import pack
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from seals import changes
from seals.models import Blob, PendingRepack, Stored
from seals.storage.entries import EntryReader, Row, is_sound
from seals.storage.keys import is_list_key, model_of, new_blob_key, new_pack_key
from seals.storage.objects import object_store
from seals.storage.reading import TeamBlobs
from teams.models import Team


def store_blob(team: Team, digest: str, pieces: Iterable[bytes]) -> bool:
    """Stores one blob of any size. Returns whether it was needed."""
    rest = iter(pieces)
    head = pack.read_head(rest)
    if len(head) > pack.MAX_PACKED:
        return _store_large(team, digest, chain([head], rest))
    _require_digest(digest, digest_of(head))
    return bool(store_packed(team, [pack.Packed(digest, head, pack.pack_entry(digest, head))]))


def store_packed(team: Team, blobs: Iterable[pack.Packed]) -> list[str]:
    """Stores checked small blobs in one pack. Returns the digests that were needed."""
    rows = write_pack(TeamBlobs(team), blobs)
    if rows:
        _index(team, rows)
    return [row.digest for row in rows]


def write_pack(source: EntryReader[Row], offered: Iterable[pack.Packed]) -> list[Row]:
    """Puts those that `source` has no sound copy of into a new pack. Returns their rows, which are not yet added."""
    entries = {each.digest: (len(each.data), each.entry) for each in offered}
    for digest in _held_sound(source, entries):
        del entries[digest]
    if not entries:
        return []
    key = new_pack_key(source.team, source.model)
    rows = []
    offset = len(pack.HEADER)
    for digest, (size, entry) in entries.items():
        rows.append(source.model(team=source.team, digest=digest, size=size, key=key, offset=offset, length=len(entry)))
        offset += len(entry)
    object_store().put(key, b"".join([pack.HEADER, *(entry for _, entry in entries.values())]))
    return rows


def remove_stale_uploads() -> None:
    """Removes what a killed process left of its uploads. Other processes may be receiving theirs right now."""
    for folder in settings.UPLOAD_DIR.glob("*"):
        with suppress(FileNotFoundError):
            if max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < time.time() - 3600:
                shutil.rmtree(folder)


def _store_large(team: Team, digest: str, pieces: Iterable[bytes]) -> bool:
    settings.UPLOAD_DIR.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.UPLOAD_DIR) as scratch:
        path = Path(scratch, "blob")
        hasher = hashlib.sha256()
        with path.open("wb") as file:
            for piece in pieces:
                hasher.update(piece)
                file.write(piece)
        _require_digest(digest, hasher.hexdigest())
        if _held_sound(TeamBlobs(team), [digest]):
            return False
        size = path.stat().st_size
        key = new_blob_key(team, digest)
        object_store().put_file(key, path)
    _index(team, [Blob(team=team, digest=digest, size=size, key=key)])
    return True


def _held_sound(source: EntryReader[Row], digests: Iterable[str]) -> list[str]:
    """Returns the digests whose stored copies read sound."""
    # The index is not enough, since whoever sends bytes again may know of damage that it doesn't.
    known = source.find(plain_sql.present(source.model, "digest", digests, team_id=source.team.pk))
    return [row.digest for row, pieces in source.open(known) if is_sound(pieces)]


def _index(team: Team, rows: list[Blob]) -> None:
    # One row is written by one statement, and a transaction around it would cost two more round trips.
    with transaction.atomic() if len(rows) > 1 else nullcontext():
        doubtful = add_rows(team, rows)
    # After the commit: a seal that arrives meanwhile is then either found here, or counted with these rows in sight.
    changes.note_blobs(team.pk, [row.digest for row in rows])
    for key, entries in doubtful.items():
        drop_unused(team, key, entries)


def add_rows(team: Team, rows: Sequence[Stored]) -> dict[str, int | None]:
    """Adds the rows of one new object. A row that exists is pointed at it only if its own copy is damaged.

    Returns what to give `drop_unused` after the commit: each object that may now hold unused bytes, with its entries.
    """
    key = rows[0].key
    table = model_of(key).objects
    doubtful: dict[str, int | None] = {}
    # Writers that lock rows in one order can't deadlock.
    for batch in batches(sorted(rows, key=lambda row: row.digest)):
        if plain_sql.insert_absent(batch) == len(batch):
            continue
        new = {row.digest: row for row in batch}
        for old in table.filter(team=team, digest__in=new).exclude(state=Stored.State.HELD).order_by("digest"):
            row = new[old.digest]
            place = {"key": key, "offset": row.offset, "length": row.length, "size": row.size}
            table.filter(pk=old.pk, key=old.key).update(state=Stored.State.HELD, **place)
            doubtful[old.key] = None
        doubtful[key] = len(rows)
    return doubtful


def drop_unused(team: Team, key: str, entries: int | None = None) -> None:
    """Deletes an object that no row points at, or has it repacked unless all of its `entries` are in use.

    Bytes fall out of use when a repair replaces them, or the same bytes win a race. No purge would find them.
    """
    # `seals.storage.uploads` finds an unused list by itself.
    if is_list_key(key):
        return
    used = model_of(key).objects.filter(key=key).count()
    if not used:
        object_store().delete(key)
    elif used != entries:
        PendingRepack.objects.create(team=team, key=key)


def _require_digest(named: str, found: str) -> None:
    if named != found:
        raise FormatError(f"the bytes have the hash {found}, not {named}", field="sha256", code="digest_mismatch")

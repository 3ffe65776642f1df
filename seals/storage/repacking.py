"""Take bytes out of the store. A pack is written anew with the blobs that still point at it, and then deleted.

The old pack may be the only copy, so it goes only once each of its blobs was read sound and the new pack reads back.
"""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F

from sealcase.store import pack
from seals.models import Blob, Spent
from seals.storage.objects import object_store, read_back
from seals.storage.reading import TeamBlobs, is_sound
from seals.storage.writing import drop_spare, new_key
from teams.models import Team

PATIENCE = 24 * 60
"""Tries, one a minute, after which a blob that never read sound is taken for damaged and is moved as it is."""

_DELETION_LOCK = int.from_bytes(b"deletion")


@contextmanager
def deletion_lock(*, shared: bool) -> Iterator[None]:
    """A backup holds this alone, so that the objects which its database names stay until it has copied them."""
    if connection.vendor == "sqlite":
        with (settings.DATA_DIR / "deletion.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock{'_shared' * shared}(%s)", [_DELETION_LOCK])
        try:
            yield
        finally:
            cursor.execute(f"SELECT pg_advisory_unlock{'_shared' * shared}(%s)", [_DELETION_LOCK])


def rewrite_spent() -> None:
    """A note goes only after its object, so a crash leaves the work to the next call."""
    last = 0
    while spent := Spent.objects.select_related("team").filter(pk__gt=last).order_by("pk").first():
        last, is_patient = spent.pk, spent.misreads < PATIENCE
        notes = list(Spent.objects.filter(team=spent.team, key=spent.key).values_list("pk", flat=True))
        kept = Blob.objects.filter(key=spent.key)
        _move(spent.team, spent.key, list(kept.all()), only_sound=is_patient)
        if not kept.exists():
            with deletion_lock(shared=True):
                object_store().delete(spent.key)
        elif is_patient:
            Spent.objects.filter(pk=spent.pk).update(misreads=F("misreads") + 1)
            notes = [pk for pk in notes if pk > spent.pk]
        Spent.objects.filter(pk__in=notes).delete()


def _move(team: Team, old_key: str, blobs: list[Blob], *, only_sound: bool) -> None:
    source = TeamBlobs(team)
    entries = {
        blob.pk: entry
        for blob, entry in source.entries(blobs)
        if (is_sound(source.unpacked(blob, entry)) or not only_sound) and entry is not None
    }
    if not entries:
        return
    key, offset = new_key(team, "packs", uuid.uuid4().hex), len(pack.HEADER)
    _put_and_read_back(key, b"".join([pack.HEADER, *entries.values()]))
    places = {}
    for pk, entry in entries.items():
        places[pk] = {"key": key, "offset": offset, "length": max(len(entry), 1)}
        offset += len(entry)
    with transaction.atomic():
        # A purge and a sweep lock these rows in no set order, but take the team's lock first.
        Team.objects.select_for_update(no_key=True).get(pk=team.pk)
        for blob in sorted(blobs, key=lambda blob: blob.digest):
            if blob.pk in places:
                Blob.objects.filter(pk=blob.pk, key=old_key).update(**places[blob.pk])
    drop_spare(team, key, len(entries))


def _put_and_read_back(key: str, data: bytes) -> None:
    store = object_store()
    store.put(key, data)
    try:
        read_back(key, [data])
    except OSError:
        store.delete(key)
        raise

"""Take bytes out of the store. A pack is written anew with the blobs that still point at it, and then deleted."""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection, transaction

from sealcase.store import pack
from seals.models import Blob, Spent
from seals.storage.objects import object_store
from seals.storage.reading import TeamBlobs
from seals.storage.writing import drop_spare, new_key
from teams.models import Team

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
    while spent := Spent.objects.select_related("team").order_by("pk").first():
        notes = list(Spent.objects.filter(team=spent.team, key=spent.key).values_list("pk", flat=True))
        if kept := list(Blob.objects.filter(key=spent.key)):
            _move(spent.team, spent.key, kept)
        if not Blob.objects.filter(key=spent.key).exists():
            with deletion_lock(shared=True):
                object_store().delete(spent.key)
        Spent.objects.filter(pk__in=notes).delete()


def _move(team: Team, old_key: str, blobs: list[Blob]) -> None:
    # Entries are copied unchecked: one that is corrupt stays so, and is found like any other.
    entries = {blob.pk: entry for blob, entry in TeamBlobs(team).entries(blobs) if entry is not None}
    if not entries:
        return
    key, offset = new_key(team, "packs", uuid.uuid4().hex), len(pack.HEADER)
    object_store().put(key, b"".join([pack.HEADER, *entries.values()]))
    places = {}
    for pk, entry in entries.items():
        places[pk] = {"key": key, "offset": offset, "length": max(len(entry), 1)}
        offset += len(entry)
    with transaction.atomic():
        for blob in sorted(blobs, key=lambda blob: blob.digest):
            if blob.pk in places:
                Blob.objects.filter(pk=blob.pk, key=old_key).update(**places[blob.pk])
    drop_spare(team, key, len(entries))

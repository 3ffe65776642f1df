"""Takes bytes out of the store. A pack is written anew with the blobs that still point at it, and then deleted.

The old pack may be the only copy, so it goes only once each of its blobs was read sound and the new pack reads back.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F

from sealcase.store import pack
from sealcase_web.locks import advisory_lock
from seals.models import Chunk, PendingRepack
from seals.storage import uploads
from seals.storage.chunks import TeamChunks
from seals.storage.entries import EntryReader, Row, is_sound
from seals.storage.keys import is_list_key, model_of, new_pack_key
from seals.storage.objects import object_store, read_back
from seals.storage.reading import TeamBlobs
from seals.storage.writing import drop_unused

MAX_MISREADS = 24 * 60
"""Tries, one a minute, after which a blob that never read sound is taken for damaged and is moved as it is."""


@contextmanager
def deletion_lock(*, shared: bool) -> Iterator[None]:
    """Guards the deletion of objects. A backup holds it alone, so that those it names stay until they are copied."""
    if connection.vendor == "sqlite":
        with (settings.DATA_DIR / "deletion.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield
    else:
        with advisory_lock(b"deletion", shared=shared):
            yield


def repack_pending() -> None:
    """Works through `PendingRepack`. A row goes only after its object, so a crash leaves the work to the next call."""
    # This puts the packs of a removed blob's chunks down, so it comes first.
    uploads.drop_unneeded_lists()
    last = 0
    while pending := PendingRepack.objects.select_related("team").filter(pk__gt=last).order_by("pk").first():
        last = pending.pk
        if is_list_key(pending.key):
            pending.delete()
            continue
        may_retry = pending.misreads < MAX_MISREADS
        done = list(PendingRepack.objects.filter(team=pending.team, key=pending.key).values_list("pk", flat=True))
        model = model_of(pending.key)
        if model is Chunk:
            _move_to_new_pack(TeamChunks(pending.team), pending.key, only_sound=may_retry)
        else:
            _move_to_new_pack(TeamBlobs(pending.team), pending.key, only_sound=may_retry)
        if not model.objects.filter(key=pending.key).exists():
            with deletion_lock(shared=True):
                object_store().delete(pending.key)
        elif may_retry:
            # This row stays to count the tries. Later ones for the same object add nothing.
            PendingRepack.objects.filter(pk=pending.pk).update(misreads=F("misreads") + 1)
            done = [pk for pk in done if pk > pending.pk]
        PendingRepack.objects.filter(pk__in=done).delete()


def _move_to_new_pack(source: EntryReader[Row], old_key: str, *, only_sound: bool) -> None:
    team = source.team
    kept = source.model._default_manager.filter(key=old_key)
    entries: dict[Row, bytes] = {}
    for blob, entry in source.entries(list(kept.all())):
        # Each is read in any case, so that its row says what was found.
        if (is_sound(source.unpacked(blob, entry)) or not only_sound) and entry is not None:
            entries[blob] = entry
    if not entries:
        return
    key = new_pack_key(team, source.model)
    data = b"".join([pack.HEADER, *entries.values()])
    object_store().put(key, data)
    try:
        read_back(key, [data])
    except OSError:
        object_store().delete(key)
        raise
    offsets = {}
    offset = len(pack.HEADER)
    for blob, entry in entries.items():
        offsets[blob] = offset
        offset += len(entry)
    with transaction.atomic():
        # A purge and a sweep lock these rows in no set order, but take the team's lock first.
        team.locked()
        for blob in sorted(entries, key=attrgetter("digest")):
            # A damaged entry may be empty, and a ranged read can't ask for no bytes.
            length = max(len(entries[blob]), 1)
            kept.filter(pk=blob.pk).update(key=key, offset=offsets[blob], length=length)
    drop_unused(team, key, len(entries))

"""Takes in a very large blob by the chunk, and removes the chunks that nothing needs any more.

The order of writes:

1. `begin` saves the list, with a `ChunkUse` for each of its chunks. From then on none of them is removed.
2. `store_chunks` writes a pack, and then its `Chunk` rows. It takes only chunks that the list names.
3. `finish` reads every chunk back and hashes the whole. Only then is the `Blob` added, with the list's key.

A crash at any point leaves an upload that the next `begin` of the same list takes up again.

A sweep judges only blobs. `drop_unneeded_lists` then deletes a list whose blob is gone and, in the same transaction,
the chunks that no other list names. So no chunk is ever without a list. Each of these writes holds the team's lock.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sealcase.errors import BlobError, FormatError
from sealcase.format.digest import digest_of
from sealcase.store.chunk_list import ListedChunk, in_batches, parse_list, total_size
from sealcase.store.pack import Packed
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from sealcase_web.problems import Problem
from seals import changes
from seals.models import Blob, Chunk, ChunkList, ChunkUse, PendingRepack
from seals.storage.chunks import TeamChunks, listed_in
from seals.storage.keys import is_list_key, new_list_key
from seals.storage.objects import object_store
from seals.storage.writing import add_rows, drop_unused, write_pack
from teams.models import Team

ABANDONED_AFTER = timedelta(days=7)
"""How long an upload may make no progress before its chunks are removed."""


@dataclass(frozen=True)
class Check:
    """How far `finish` has come, in bytes. Any state but `checking` is its last word."""

    state: Literal["checking", "held", "incomplete", "digest_mismatch"]
    checked: int


def begin(team: Team, digest: str, body: bytes) -> tuple[ChunkList, list[str]]:
    """Begins or resumes the upload of a blob from its list of chunks. Returns it, with the chunks to send."""
    chunks = parse_list(body)
    if total_size(chunks) > settings.MAX_BLOB_BYTES:
        problem = f"is past the limit of {settings.MAX_BLOB_BYTES:,} bytes for one stored file"
        raise FormatError(problem, field=digest, code="too_large")
    names = list(dict.fromkeys(chunk.digest for chunk in chunks))
    source = TeamChunks(team)
    sizes = {row.digest: row.size for row in source.find(names)}
    for chunk in chunks:
        if sizes.setdefault(chunk.digest, chunk.size) != chunk.size:
            raise FormatError("this chunk has another size", field=chunk.digest, code="invalid_chunk_list")
    # Another list for the same blob may be wrong, so only the very same one is shared.
    same = {"team": team, "digest": digest, "body_digest": digest_of(body), "body": body}
    with transaction.atomic():
        team.locked()
        upload = ChunkList.objects.filter(is_finished=False, **same).first()
        if upload:
            _note_activity(upload)
        else:
            upload = ChunkList.objects.create(key=new_list_key(), active_at=timezone.now(), **same)
            uses = ((team.pk, upload.pk, name) for name in names)
            plain_sql.insert_values(ChunkUse, ("team_id", "chunk_list_id", "digest"), uses)
    return upload, source.missing(names)


def find_upload(team: Team, key: str) -> ChunkList:
    if not is_list_key(key):
        raise _gone()
    upload = ChunkList.objects.filter(team=team, key=key, is_finished=False).select_related("team").first()
    if upload is None:
        raise _gone()
    return upload


def store_chunks(upload: ChunkList, offered: Iterable[Packed]) -> int:
    """Stores checked chunks in one pack, and repairs any that are damaged. Returns how many were needed."""
    team = upload.team
    source = TeamChunks(team)
    rows = write_pack(source, _only_listed(offered, set(listed_in(upload))))
    if not rows:
        return 0
    with transaction.atomic():
        team.locked()
        is_open = _note_activity(upload)
        if is_open:
            doubtful = add_rows(team, rows)
            source.mend_blobs(row.digest for row in rows)
    if not is_open:
        object_store().delete(rows[0].key)
        raise _gone()
    for key, entries in doubtful.items():
        drop_unused(team, key, entries)
    return len(rows)


def finish(upload: ChunkList) -> Iterator[Check]:
    """Adds the blob if its stored chunks make its hash. Yields after each batch, so that no caller waits for long."""
    source = TeamChunks(upload.team)
    chunks = listed_in(upload)
    hasher = hashlib.sha256()
    is_whole = True
    checked = 0
    for batch in in_batches(chunks):
        # It reads on past a damaged chunk, so that the next round is asked for all of them.
        for piece in source.read(batch):
            if isinstance(piece, BlobError):
                is_whole = False
            else:
                hasher.update(piece)
        checked += total_size(batch)
        yield Check("checking", checked)
    if not is_whole:
        yield Check("incomplete", checked)
    elif hasher.hexdigest() != upload.digest:
        # A finished list without a blob is dropped.
        ChunkList.objects.filter(pk=upload.pk).update(is_finished=True)
        yield Check("digest_mismatch", checked)
    elif _add_blob(upload, checked):
        yield Check("held", checked)
    else:
        yield Check("incomplete", checked)


def drop_unneeded_lists() -> None:
    """Deletes the lists of removed blobs and of abandoned uploads, and puts their chunks' packs down for repacking."""
    for pk, team_id in list(_unneeded_lists().values_list("pk", "team")):
        with transaction.atomic():
            team = Team(pk=team_id).locked()
            # Its upload may have been taken up again, or finished, before the lock was ours.
            chunk_list = _unneeded_lists().filter(pk=pk).first()
            if chunk_list:
                _drop(team, chunk_list)


def _unneeded_lists() -> QuerySet[ChunkList]:
    is_in_use = Exists(Blob.objects.filter(key=OuterRef("key")))
    is_abandoned = Q(active_at__lt=timezone.now() - ABANDONED_AFTER, team__hold="")
    # A blob that came by another way needs its upload no longer, which would only outlive the blob's purge.
    return ChunkList.objects.filter(~is_in_use, Q(is_finished=True) | is_abandoned | Q(Blob.is_held()))


def _drop(team: Team, chunk_list: ChunkList) -> None:
    names = list(chunk_list.uses.values_list("digest", flat=True))
    chunk_list.delete()
    is_used = Exists(ChunkUse.objects.filter(team=team, digest=OuterRef("digest")))
    keys: set[str] = set()
    for batch in batches(names):
        unused = Chunk.objects.filter(~is_used, team=team, digest__in=batch)
        keys.update(unused.values_list("key", flat=True))
        unused.delete()
    PendingRepack.objects.bulk_create(PendingRepack(team=team, key=key) for key in keys)


def _add_blob(upload: ChunkList, size: int) -> bool:
    """Adds the row of a checked blob. Returns False if its upload has ended, or a chunk was found damaged since."""
    team = upload.team
    with transaction.atomic():
        team.locked()
        if not TeamChunks(team).are_all_held(upload):
            return False
        if not ChunkList.objects.filter(pk=upload.pk, is_finished=False).update(is_finished=True):
            return False
        doubtful = add_rows(team, [Blob(team=team, digest=upload.digest, size=size, key=upload.key, length=0)])
    changes.note_blobs(team.pk, [upload.digest])
    for key, entries in doubtful.items():
        drop_unused(team, key, entries)
    return True


def _note_activity(upload: ChunkList) -> bool:
    """Keeps an upload from counting as abandoned. Returns False if it has ended."""
    return bool(ChunkList.objects.filter(pk=upload.pk, is_finished=False).update(active_at=timezone.now()))


def _only_listed(offered: Iterable[Packed], listed: set[ListedChunk]) -> Iterator[Packed]:
    for chunk in offered:
        if (chunk.digest, len(chunk.data)) not in listed:
            raise FormatError("the upload's list has no such chunk", field=chunk.digest, code="unlisted_chunk")
        yield chunk


def _gone() -> Problem:
    return Problem(404, "upload_gone", "This team has no such upload under way. Post its list of chunks again.")

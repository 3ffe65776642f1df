"""Reads the chunks of a team's very large blobs, and keeps each blob's state in step with its chunks'."""

from collections.abc import Iterable, Iterator, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from sealcase.errors import BlobCorrupt, BlobError, BlobMissing
from sealcase.format.digest import digest_of
from sealcase.store.chunk_list import ListedChunk, in_batches, parse_list
from sealcase_web.batches import batches
from seals import changes
from seals.models import Blob, Chunk, ChunkList, ChunkUse
from seals.storage.entries import EntryReader
from seals.storage.interface import ObjectMissing


class TeamChunks(EntryReader[Chunk]):
    """One team's chunks."""

    model = Chunk

    def list_of(self, blob: Blob) -> ChunkList | None:
        return ChunkList.objects.filter(team=self.team, key=blob.key, digest=blob.digest).first()

    def pieces_of(self, blob: Blob) -> Iterator[bytes]:
        """Yields a blob's chunks, each checked, and fails as the stream of an object would."""
        chunk_list = self.list_of(blob)
        if chunk_list is None:
            raise ObjectMissing(blob.key)
        for batch in in_batches(listed_in(chunk_list)):
            for piece in self.read(batch):
                if isinstance(piece, BlobMissing):
                    raise ObjectMissing(blob.key)
                if isinstance(piece, BlobError):
                    raise BlobCorrupt(blob.digest)
                yield piece

    def read(self, batch: Sequence[ListedChunk]) -> list[bytes | BlobError]:
        """Returns, in their order, each chunk's checked bytes or what is wrong with it."""
        listed = set(batch)
        # A list that understates its sizes must not fill the memory.
        rows = [row for row in self.find({chunk.digest for chunk in batch}) if (row.digest, row.size) in listed]
        found: dict[ListedChunk, bytes | BlobError] = {}
        for row, pieces in self.open(rows):
            try:
                found[ListedChunk(row.digest, row.size)] = b"".join(pieces)
            except BlobError as error:
                found[ListedChunk(row.digest, row.size)] = error
        return [found.get(chunk, BlobMissing(chunk.digest)) for chunk in batch]

    def are_all_held(self, chunk_list: ChunkList) -> bool:
        """Tells whether the index has every chunk of a list, and knows of no damage to any."""
        held = Chunk.objects.filter(team=self.team, digest=OuterRef("digest"), state=Chunk.State.HELD)
        return not chunk_list.uses.filter(~Exists(held)).exists()

    def mend_blobs(self, digests: Iterable[str]) -> None:
        """Counts as held again each blob that lacked only these chunks. The caller holds the team's lock."""
        for batch in batches(digests):
            for blob in self._blobs_with(batch).exclude(state=Blob.State.HELD).order_by("digest"):
                # Its list was found to make it when it arrived, so an unaltered list of sound chunks still does.
                chunk_list = self.list_of(blob)
                if chunk_list and _is_unaltered(chunk_list) and self.are_all_held(chunk_list):
                    self._set_state(blob, Blob.State.HELD)

    @transaction.atomic
    def _save_state(self, row: Chunk, state: str) -> None:
        # Under the lock, a blob that is arriving either sees this finding, or is seen here.
        self.team.locked()
        if not Chunk.objects.filter(pk=row.pk, key=row.key).update(state=state):
            return
        if state == Chunk.State.HELD:
            self.mend_blobs([row.digest])
            return
        for blob in self._blobs_with([row.digest]).filter(state=Blob.State.HELD).order_by("digest"):
            self._set_state(blob, state)

    def _blobs_with(self, digests: list[str]) -> QuerySet[Blob]:
        uses = ChunkUse.objects.filter(team=self.team, digest__in=digests)
        return Blob.objects.filter(key__in=uses.values("chunk_list__key"))

    def _set_state(self, blob: Blob, state: str) -> None:
        Blob.objects.filter(pk=blob.pk, key=blob.key).update(state=state)
        changes.note_blobs(self.team.pk, [blob.digest])


def listed_in(chunk_list: ChunkList) -> list[ListedChunk]:
    """Returns the chunks of a stored list, or raises `BlobCorrupt` for its blob."""
    if not _is_unaltered(chunk_list):
        raise BlobCorrupt(chunk_list.digest)
    return parse_list(bytes(chunk_list.body))


def _is_unaltered(chunk_list: ChunkList) -> bool:
    return digest_of(bytes(chunk_list.body)) == chunk_list.body_digest

"""Reads a team's blobs. Each read is checked, and what it finds is noted in the index."""

from collections.abc import Iterable, Iterator

from sealcase.errors import BlobCorrupt, BlobError, BlobMissing
from sealcase.store.source import BlobSource, checked
from sealcase_web.batches import batches
from seals import changes
from seals.models import Blob
from seals.storage.chunks import TeamChunks
from seals.storage.entries import EntryReader, is_sound
from seals.storage.keys import is_list_key


class TeamBlobs(EntryReader[Blob], BlobSource):
    """One team's blobs, whether they lie in packs, in objects of their own or in chunks."""

    model = Blob

    def stream(self, digest: str) -> Iterator[bytes]:
        for _, pieces in self.stream_many([digest]):
            yield from pieces

    def stream_many(self, digests: Iterable[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        for batch in batches(dict.fromkeys(digests), 20_000):
            blobs = self.find(batch)
            for digest in set(batch).difference(blob.digest for blob in blobs):
                yield digest, _raising(BlobMissing(digest))
            yield from ((blob.digest, pieces) for blob, pieces in self.open(blobs))

    def open(self, rows: list[Blob]) -> Iterator[tuple[Blob, Iterator[bytes]]]:
        """Yields each blob with its checked pieces, packed blobs first."""
        yield from super().open(rows)
        for blob in rows:
            if blob.offset is None:
                yield blob, self._whole(blob)

    def _whole(self, blob: Blob) -> Iterator[bytes]:
        with self._noting(blob):
            if is_list_key(blob.key):
                pieces = TeamChunks(self.team).pieces_of(blob)
            else:
                pieces = self._objects.stream(blob.key)
            yield from checked(blob.digest, _within_size(blob, pieces))

    def _save_state(self, row: Blob, state: str) -> None:
        Blob.objects.filter(pk=row.pk, key=row.key).update(state=state)
        changes.note_blobs(row.team_id, [row.digest])


class RereadBlobs(TeamBlobs):
    """Gives up on no blob without reading it: the store may have erred when the damage was noted."""

    def missing(self, digests: Iterable[str]) -> list[str]:
        absent = super().missing(digests)
        sound = {blob.digest for blob, pieces in self.open(self.find(absent)) if is_sound(pieces)}
        return [digest for digest in absent if digest not in sound]


def _within_size(blob: Blob, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Passes pieces on, and fails on an object that has grown before a download has reached its promised length."""
    left = blob.size
    for piece in pieces:
        left -= len(piece)
        if left < 0:
            raise BlobCorrupt(blob.digest)
        yield piece


def _raising(error: BlobError) -> Iterator[bytes]:
    """Makes the pieces of a blob that fails only once it is read, as any other does."""
    yield from ()
    raise error

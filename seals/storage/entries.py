"""Reads the entries of a team's packs, which hold small blobs or chunks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Generic, TypeVar

from sealcase.errors import BlobCorrupt, BlobError, BlobMissing
from sealcase.store.pack import unpack_entry
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from seals.models import Stored
from seals.storage.interface import ObjectMissing
from seals.storage.objects import object_store
from teams.models import Team

Row = TypeVar("Row", bound=Stored)

# Reading past this much that nobody asked for is cheaper than a second request.
_MAX_GAP = 256 << 10
_MAX_SPAN = 8 << 20


class EntryReader(ABC, Generic[Row]):
    """Reads one team's rows of one table. `saw_damage` tells whether any of its reads found one lost or corrupt."""

    model: type[Row]

    def __init__(self, team: Team) -> None:
        self.team = team
        self.saw_damage = False
        self._objects = object_store()

    def missing(self, digests: Iterable[str]) -> list[str]:
        wanted = dict.fromkeys(digests)
        held = plain_sql.present(self.model, "digest", wanted, team_id=self.team.pk, state=Stored.State.HELD.value)
        return [digest for digest in wanted if digest not in held]

    def find(self, digests: Iterable[str]) -> list[Row]:
        """Returns the index's rows for these digests, whatever their state."""
        rows = self.model._default_manager
        return [row for batch in batches(digests) for row in rows.filter(team=self.team, digest__in=batch)]

    def open(self, rows: list[Row]) -> Iterator[tuple[Row, Iterator[bytes]]]:
        """Yields each packed row with its checked bytes."""
        for row, entry in self.entries(rows):
            yield row, self.unpacked(row, entry)

    def sound_entries(self, digests: Iterable[str]) -> Iterator[bytes]:
        """Yields the pack entries of those that are packed and sound, as they are stored."""
        for row, entry in self.entries(self.find(digests)):
            if is_sound(self.unpacked(row, entry)) and entry:
                yield entry

    def entries(self, rows: list[Row]) -> Iterator[tuple[Row, bytes | None]]:
        """Yields the packed rows with their entries, unchecked. An entry is None if its pack is gone."""
        for span in _spans(rows):
            key = span[0].key
            start = span[0].extent.start
            try:
                data = self._objects.read_range(key, start, span[-1].extent.stop - start)
            except ObjectMissing:
                # A purge may have moved them to a new pack since their rows were read.
                moved = {row.digest: row for row in self.find(old.digest for old in span) if row.key != key}
                yield from self.entries(list(moved.values()))
                yield from ((row, None) for row in span if row.digest not in moved)
                continue
            for row in span:
                yield row, data[row.extent.start - start : row.extent.stop - start]

    def unpacked(self, row: Row, entry: bytes | None) -> Iterator[bytes]:
        """Yields the checked bytes of a packed row, given what `entries` read for it."""
        with self._noting(row):
            if entry is None:
                raise ObjectMissing
            data = unpack_entry(row.digest, entry)
        yield data

    @contextmanager
    def _noting(self, row: Row) -> Iterator[None]:
        """Records in the row what the read within the block finds."""
        try:
            yield
        except ObjectMissing:
            self._note(row, Stored.State.LOST)
            raise BlobMissing(row.digest) from None
        except BlobCorrupt:
            self._note(row, Stored.State.CORRUPT)
            raise
        self._note(row, Stored.State.HELD)

    def _note(self, row: Row, state: str) -> None:
        self.saw_damage |= state != Stored.State.HELD
        if row.state != state:
            self._save_state(row, state)
            row.state = state

    @abstractmethod
    def _save_state(self, row: Row, state: str) -> None:
        """Saves a finding, unless the row has another key by now: an upload has then repaired it."""


def is_sound(pieces: Iterator[bytes]) -> bool:
    """Reads a blob to its end, and returns whether that went well."""
    try:
        for _ in pieces:
            pass
    except BlobError:
        return False
    return True


def _spans(rows: list[Row]) -> list[list[Row]]:
    """Groups the packed rows that one ranged read can fetch."""
    packed = [row for row in rows if row.offset is not None]
    spans: list[list[Row]] = []
    for row in sorted(packed, key=attrgetter("key", "offset")):
        if spans and _can_join(spans[-1], row):
            spans[-1].append(row)
        else:
            spans.append([row])
    return spans


def _can_join(span: list[Row], row: Row) -> bool:
    return (
        row.key == span[0].key
        and row.extent.start - span[-1].extent.stop <= _MAX_GAP
        and row.extent.stop - span[0].extent.start <= _MAX_SPAN
    )

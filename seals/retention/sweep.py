"""Removes the blobs that no run needs: those that a purge released, and old uploads that no seal ever named.

A sweep asks the index of `seals.retention.needs`, and reads the seals of the runs that are not in it yet. It deletes
rows under the team's lock, which holds back the commit of any run or blob. Under that lock it first reads what arrived
meanwhile. So a run is either seen by the sweep, or commits after it and finds `Team.sweeps` raised; ingest then looks
for its blobs again before it answers.

If such a seal or one of its folders is damaged, nobody knows what it needs, so nothing is removed.
"""

import logging
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import takewhile

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from sealcase.errors import BlobError, FormatError, SealcaseError
from sealcase.store.references import named_trees
from sealcase_web.batches import batches
from seals import changes
from seals.models import Blob, Damage, PendingRepack, Remains, Run
from seals.retention import needs, needs_check, remains
from seals.storage import repacking
from seals.storage.reading import TeamBlobs
from teams.models import Team

GRACE = timedelta(days=7)
"""How long an upload may wait for the seal that names it."""

_AT_ONCE = 10_000
_OLD_UPLOADS_AT_ONCE = 2_000

log = logging.getLogger(__name__)


class NeedsUnknown(SealcaseError):
    """A kept seal, a folder or the index is damaged, so nobody can tell which blobs a run needs."""


def sweep_released() -> None:
    """Sweeps each team that has released blobs and no legal hold."""
    has_released = Exists(Blob.objects.filter(team=OuterRef("pk"), released=True))
    has_remains = Exists(Remains.objects.filter(run__team=OuterRef("pk"), checked_at=None))
    for team in Team.objects.filter(has_released | has_remains, hold=""):
        try:
            sweep(team)
        except NeedsUnknown as error:
            log.error("Purged bytes of team %s are not removed yet: %s", team, error)
    repacking.repack_pending()


def sweep(team: Team, *, thorough: bool = False) -> int:
    """Removes a team's unneeded blobs, and returns how many.

    It judges all that were released, and the next few old uploads or, if it is `thorough`, all of them.
    """
    if Damage.objects.filter(team=team, kind=needs_check.KIND).exists():
        raise NeedsUnknown("the index of what runs need is incomplete. Run `sealcase-server fsck --repair`.")
    unchecked = list(Remains.objects.filter(run__team=team, checked_at=None))
    needs.index(team)
    released = set(Blob.objects.filter(team=team, released=True).values_list("digest", flat=True))
    old = _old_uploads(team, thorough)
    everything = released | set(old.values())
    candidates = _Candidates(team, set(everything))
    removed = 0
    for batch in batches(sorted(everything), _AT_ONCE):
        # Most of the reading is done before the lock is taken, since uploads wait for it.
        candidates.catch_up()
        with transaction.atomic():
            if Team.objects.select_for_update().get(pk=team.pk).hold:
                return removed
            candidates.catch_up()
            unneeded = candidates.unneeded.intersection(batch)
            removed += _remove(team, unneeded - needs.needed_among(team, unneeded))
            # A blob that was spared for a run that has been purged since is the next sweep's.
            if not candidates.has_seen_a_purge():
                for kept in batches(released.intersection(batch)):
                    Blob.objects.filter(team=team, digest__in=kept).update(released=False)
    if old:
        Team.objects.filter(pk=team.pk).update(swept_up_to=max(old))
    repacking.repack_pending()
    # A purge since the index was brought up to date would leave a keeper in it, or a file unjudged.
    if unchecked and not Blob.objects.filter(team=team, released=True).exists():
        remains.name_keepers(team, unchecked)
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        # The write-ahead log still holds the pages of purged seals.
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return removed


def _old_uploads(team: Team, thorough: bool) -> dict[int, str]:
    """Returns the digests of blobs whose grace is over, by row number. Once judged, only a purge can free one."""
    blobs = Blob.objects.filter(team=team).order_by("pk")
    ended = timezone.now() - GRACE
    if thorough:
        return dict(blobs.filter(stored_at__lt=ended).values_list("pk", "digest").iterator())
    judged = Team.objects.values_list("swept_up_to", flat=True).get(pk=team.pk)
    following = blobs.filter(pk__gt=judged).values_list("pk", "digest", "stored_at")[:_OLD_UPLOADS_AT_ONCE]
    return {pk: digest for pk, digest, _ in takewhile(lambda row: row[2] < ended, following)}


class _Candidates:
    """Holds the candidates for removal, and strikes from them whatever a kept run needs that the index lacks."""

    def __init__(self, team: Team, candidates: set[str]) -> None:
        self.unneeded = candidates
        self._team = team
        self._source = TeamBlobs(team)
        self._seen_runs: dict[int, bool] = {}
        """Whether each run's recording had been purged."""
        self._opened_folders: set[str] = set()
        self._absent_folders: set[str] = set()

    def catch_up(self) -> None:
        """Reads the runs and the folders that have arrived since the last call."""
        # Row numbers are not committed in order, so the last one seen tells nothing.
        kept = Run.objects.filter(team=self._team, is_indexed=False, purged_at=None)
        unseen = [pk for pk in kept.values_list("pk", flat=True).iterator(20_000) if pk not in self._seen_runs]
        for batch in batches(unseen, 100):
            self._open(self._trees_of(kept.filter(pk__in=batch).select_related("document")))
        self._open(self._absent_folders.copy())

    def has_seen_a_purge(self) -> bool:
        """Tells whether a run that was read here, or its recording, has been purged since."""
        for batch in batches(self._seen_runs):
            rows = Run.objects.filter(pk__in=batch).values_list("pk", "purged_at", "recording_purged_at")
            if any(whole or bool(recording) != self._seen_runs[pk] for pk, whole, recording in rows):
                return True
        return False

    def _trees_of(self, runs: Iterable[Run]) -> Iterator[str]:
        """Strikes the blobs that these runs' seals name, and yields the trees that they name."""
        for run in runs:
            try:
                seal = run.seal()
            except FormatError as error:
                raise NeedsUnknown(f"seal {run.seal_id} is damaged ({error}). Post it again, or purge it.") from None
            self._seen_runs[run.pk] = run.recording_purged_at is not None
            self.unneeded -= needs.blobs_of(run, seal)
            yield from named_trees(seal)

    def _open(self, trees: Iterable[str]) -> None:
        """Strikes these trees and all below them, a level at a time."""
        level = set(trees) - self._opened_folders
        while level:
            self.unneeded -= level
            blobs = self._source.find(level)
            self._opened_folders.update(blob.digest for blob in blobs)
            self._absent_folders = (self._absent_folders | level) - self._opened_folders
            below: set[str] = set()
            for blob, pieces in self._source.open(blobs):
                try:
                    contents = needs.named_by(blob.digest, pieces)
                except BlobError as error:
                    if Blob.objects.filter(pk=blob.pk).exists():
                        raise NeedsUnknown(f"folder {blob.digest} is {error.state}. Push its seal again.") from None
                    # Its run was purged since its row was read, and another sweep took it.
                    self._opened_folders.remove(blob.digest)
                    self._absent_folders.add(blob.digest)
                    continue
                self.unneeded -= contents.files
                below |= contents.folders
            level = below - self._opened_folders


def _remove(team: Team, digests: set[str]) -> int:
    """Deletes the blobs' rows, and puts their objects down for repacking. The caller holds the team's lock."""
    if not digests:
        return 0
    removed = 0
    for batch in batches(sorted(digests)):
        rows = Blob.objects.filter(team=team, digest__in=batch)
        keys = set(rows.select_for_update().order_by("digest").values_list("key", flat=True))
        PendingRepack.objects.bulk_create(PendingRepack(team=team, key=key) for key in keys)
        removed += rows.delete()[0]
    Team.objects.filter(pk=team.pk).update(sweeps=F("sweeps") + 1)
    changes.note_blobs(team.pk, digests)
    return removed

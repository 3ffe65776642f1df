"""Checks that the index of `seals.retention.needs` has lost no row, since a sweep would then take needed blobs.

Each indexed run is held against its seal, and each folder that some row needs against its listing. Between them,
that covers every row. A seal or a folder that is damaged is passed over here, and is a finding of its own.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from django.db import transaction

from sealcase.errors import BlobError, FormatError
from sealcase_web.batches import batches
from seals.models import Blob, Need, Run
from seals.retention import needs
from seals.storage.reading import TeamBlobs
from teams.models import Team

KIND = "index"
"""The kind of the finding."""


def lacks_rows_of_runs(team: Team, runs: Iterable[Run]) -> bool:
    expected: dict[Run, needs.Rows] = {}
    for run in runs:
        if run.is_indexed:
            with suppress(FormatError):
                rows: needs.Rows = {}
                rows[needs.run_holder(run)] = needs.needs_of_seal(run, run.seal(), rows)
                expected[run] = rows
    if not _lacking(team, expected.values()):
        return False
    # A purge may have dropped rows since the runs were read. Under the team's lock, none can.
    with transaction.atomic():
        team.locked()
        still_indexed = Run.objects.filter(pk__in=[run.pk for run in expected], is_indexed=True, purged_at=None)
        states = set(still_indexed.values_list("pk", "recording_purged_at"))
        return _lacking(team, (rows for run, rows in expected.items() if (run.pk, run.recording_purged_at) in states))


def lacks_rows_of_folders(team: Team, blobs: Iterable[Blob]) -> bool:
    """Checks those of the blobs that the index knows as folders."""
    by_holder = {needs.folder_holder(blob.digest): blob for blob in blobs}
    folders = [by_holder[holder] for holder in needs.needed_among(team, by_holder)]
    expected: dict[str, needs.Rows] = {}
    for blob, pieces in TeamBlobs(team).open(folders):
        with suppress(BlobError):
            holder = needs.folder_holder(blob.digest)
            rows: needs.Rows = {}
            rows[holder] = needs.needs_of_folder(blob.digest, needs.named_by(blob.digest, pieces), rows)
            expected[holder] = rows
    if not _lacking(team, expected.values()):
        return False
    with transaction.atomic():
        team.locked()
        return _lacking(team, (expected[holder] for holder in needs.needed_among(team, expected)))


def build_anew(team: Team) -> None:
    """Empties the team's index and fills it again. Until a run is back in it, a sweep reads that run's seal."""
    # Purged runs release their blobs as they leave the index.
    needs.index(team)
    with transaction.atomic():
        team.locked()
        Need.objects.filter(team=team).delete()
        Run.objects.filter(team=team, is_indexed=True).update(is_indexed=False)
        # A blob whose row was lost was never released, so all old ones are judged again.
        Team.objects.filter(pk=team.pk).update(swept_up_to=0)
    needs.index(team)


def _lacking(team: Team, expected: Iterable[Mapping[str, list[str]]]) -> bool:
    """Tells whether any of these rows is not in the index."""
    wanted = {holder: names for rows in expected for holder, names in rows.items()}
    for batch in batches(wanted):
        found = set(Need.objects.filter(team=team, holder__in=batch).values_list("holder", "needed"))
        if any((holder, name) not in found for holder in batch for name in wanted[holder]):
            return True
    return False

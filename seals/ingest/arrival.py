"""Tracks the files that a run waits for, and starts its schedule once the last has arrived.

A seal and its last blob may arrive at the same moment. Each side commits its own write before it looks for the
other's, so at least one of them sees both. `sweep` finishes what a crash left between the two steps.
"""

import logging
from collections.abc import Iterable

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from sealcase.errors import BlobError, FormatError
from sealcase.format.seal import Seal
from sealcase.store.references import referenced
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from seals import due
from seals.models import AwaitedBlob, Blob, Run
from seals.search import lineage
from seals.storage.folder_cache import CachedFolders
from seals.storage.reading import TeamBlobs
from teams.models import Team

MAX_MISSING = 10_000

log = logging.getLogger(__name__)


def find_missing(seal: Seal, team: Team, run: Run | None) -> list[str]:
    """Returns up to `MAX_MISSING` of the blobs that a seal needs and the team lacks.

    If none is missing, this also checks the size of the workspace and indexes the folders that the run read.
    """
    source = CachedFolders(team)
    needed = referenced(seal, source, settings.MAX_FILES, read_folder=source.contents_of)
    if run:
        needed -= run.given_up
    if missing := source.lacking(sorted(needed)):
        return missing[:MAX_MISSING]
    try:
        if workdir := seal.predicate.env_snapshot.workdir:
            source.require_within(workdir, settings.MAX_FILES)
        lineage.index_folders(seal, source)
    except BlobError as error:
        return [error.digest]
    return []


def mark_complete(run: Run) -> None:
    """Starts the run's schedule, and saves nothing."""
    run.complete_at = timezone.now()
    run.next_rerun_at = due.next_due(run, run.team)


def await_or_complete(run: Run, seal: Seal, missing: list[str]) -> list[str]:
    """Notes that the run waits for `missing`, or completes it. Returns what is still missing."""
    source = TeamBlobs(run.team)
    while missing:
        rows = (AwaitedBlob(run=run, team=run.team, digest=digest) for digest in missing)
        AwaitedBlob.objects.bulk_create(rows, ignore_conflicts=True)
        still_missing = source.missing(missing)
        if still_missing == missing:
            return missing
        for batch in batches(set(missing).difference(still_missing)):
            run.awaited.filter(digest__in=batch).delete()
        missing = find_missing(seal, run.team, run)
    mark_complete(run)
    changes = {name: getattr(run, name) for name in ("complete_at", "next_rerun_at", "why_not_rerunnable")}
    Run.objects.filter(pk=run.pk, complete_at=None).update(**changes)
    run.awaited.all().delete()
    return []


def blobs_arrived(team: Team, digests: Iterable[str]) -> None:
    """Strikes these blobs from what the team's runs wait for, and completes the runs that have everything."""
    waiting: set[int] = set()
    for batch in batches(plain_sql.present(AwaitedBlob, "digest", digests, team_id=team.pk)):
        awaited = AwaitedBlob.objects.filter(team=team, digest__in=batch)
        if found := set(awaited.values_list("run", flat=True)):
            awaited.delete()
            waiting |= found
    for batch_of_runs in batches(waiting):
        _look_again(Run.objects.filter(pk__in=batch_of_runs))


def complete_stranded() -> None:
    """Completes the runs whose last blob was stored by a process that then crashed."""
    AwaitedBlob.objects.filter(Blob.is_held()).delete()
    _look_again(Run.objects.all())


def _look_again(runs: QuerySet[Run]) -> None:
    """Checks anew the runs with nothing left on their lists, since a folder that has arrived may name more files."""
    for run in runs.filter(complete_at=None, awaited=None).select_related("team"):
        try:
            seal = run.seal()
        except FormatError as error:
            log.error("Seal %s is damaged: %s", run.seal_id, error)
            continue
        try:
            missing = find_missing(seal, run.team, run)
        except FormatError as error:
            run.why_not_rerunnable = f"Its files can't be restored: {error}."
            missing = []
        await_or_complete(run, seal, missing)

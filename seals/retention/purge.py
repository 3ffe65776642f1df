"""Purges runs and recordings: on a lead's word, or when the team's period is over. A legal hold stops both.

A purged run's row stays as its tombstone, with the counts that it had and its place in the log. Its blobs are only
released here. `seals.retention.sweep` removes those that no other run needs.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from sealcase.errors import FormatError
from sealcase.format.log import evidence
from sealcase.format.seal import Seal
from sealcase.store.references import referenced
from sealcase_web.batches import batches
from sealcase_web.problems import Problem
from seals import changes
from seals.downloads import refuse_purged
from seals.log import entries
from seals.models import Blob, ConclusionChange, Document, Run, UnannouncedClaim
from seals.retention import remains
from seals.search import sessions, terms
from seals.search.origins import ORIGINS
from seals.storage.reading import TeamBlobs
from teams import audit
from teams.models import Action, Team

RETENTION = "the retention period"
"""The actor that the audit trail names for a purge by age."""


def purge_expired() -> None:
    """Purges every team's runs and recordings that are older than it keeps them."""
    for team in Team.objects.filter(Q(keep_days__isnull=False) | Q(keep_recordings_days__isnull=False), hold=""):
        # A lead may place a hold meanwhile.
        with suppress(Problem):
            for run in _while_unchanged(expired(team, team.keep_days), team, "keep_days"):
                purge(run, RETENTION, f"It was older than {team.keep_days} days.")
            recordings = expired_recordings(team, team.keep_recordings_days)
            for run in _while_unchanged(recordings, team, "keep_recordings_days"):
                purge_recording(run, RETENTION, f"It was older than {team.keep_recordings_days} days.")


def expired(team: Team, days: int | None) -> QuerySet[Run]:
    """Returns the runs that a period of `days` would purge. Age counts from arrival, which no agent can choose."""
    if days is None:
        return team.runs.none()
    old = team.runs.filter(purged_at=None, hold="", received_at__lt=timezone.now() - timedelta(days=days))
    # Witnesses need a toolchain's files for as long as it is trusted.
    return old.filter(as_toolchain=None)


def expired_recordings(team: Team, days: int | None) -> QuerySet[Run]:
    return expired(team, days).filter(recording_purged_at=None).exclude(recording="")


def describe_expiry(run: Run) -> str:
    """Says what the team's periods are about to purge of a run, or returns an empty string."""
    team = run.team
    if team.hold:
        return ""
    soon = "so it is purged within ten minutes. That can't be undone."
    if expired(team, team.keep_days).filter(pk=run.pk).exists():
        return f"The run is older than the team's period of {team.keep_days:,} days, {soon}"
    if expired_recordings(team, team.keep_recordings_days).filter(pk=run.pk).exists():
        return f"The run's recording is older than the team's period of {team.keep_recordings_days:,} days, {soon}"
    return ""


def forks_holding(run: Run, *, only_recording: bool) -> list[Run]:
    """Returns the run's forks, and theirs, that still hold copies of it, or of its recording."""
    found: list[Run] = []
    parents = [run.seal_id]
    # An id is the hash of a seal that names its parent, so no fork is its own ancestor.
    while parents:
        forks = run.team.runs.filter(counted=False).order_by("pk")
        level = [fork for batch in batches(parents) for fork in forks.filter(parent__in=batch)]
        found += [fork for fork in level if not fork.purged_at]
        parents = [fork.seal_id for fork in level]
    if only_recording:
        return [fork for fork in found if fork.recording and not fork.recording_purged_at]
    return found


def purge(run: Run, actor: str, why: str) -> None:
    """Reduces a run to its tombstone, and releases its blobs for the next sweep."""
    named: set[str] = {run.recording, *run.artifacts.values_list("digest", flat=True)}
    made, had = named - {""}, set[str]()
    # A run whose seal is damaged can still be purged.
    with suppress(FormatError):
        seal = run.seal()
        named |= referenced(seal, TeamBlobs(run.team), settings.MAX_FILES)
        if actor != RETENTION:
            made, had = remains.files_of(run, seal)
    with transaction.atomic():
        run = _lock_unless_held(run)
        if run.purged_at:
            return
        run.artifacts.update(was_held=Blob.is_held(), path="")
        Document.objects.filter(run=run).delete()
        _withdraw_alerts(run)
        _blank_causes(run)
        for rows in (run.inputs, run.agent_texts, run.awaited, run.shares, run.reruns.exclude(state="done")):
            rows.all().delete()
        # Its counts are filed under these.
        run.terms.exclude(kind__in=(terms.LABEL, terms.GAP, *ORIGINS)).delete()
        run.reruns.update(body=None)
        session = run.session
        run.claim = run.command = run.hostname = run.git_head = ""
        run.claim_words = run.command_words = run.claim_reason = run.session = ""
        run.claim_queued = False
        run.pull_request = None
        run.purged_at = timezone.now()
        run.is_indexed = False
        run.next_rerun_at = None
        run.why_not_rerunnable = "It was purged."
        run.complete_at = run.complete_at or run.purged_at
        run.save()
        sessions.forget_if_empty(run.team, session)
        _release(run.team, named)
        remains.forget_keeper(run)
        if actor != RETENTION:
            remains.note(run, made, had)
        changes.note_run(run)
        # From here on, `fsck` doesn't miss the run's document and reports.
        entries.append(run, evidence.PURGE)
        audit.record(run.team, actor, Action.PURGED, run.seal_id, why)


@transaction.atomic
def purge_recording(run: Run, actor: str, why: str) -> None:
    """Releases a run's recording and keeps the rest. The run can't be rerun afterwards."""
    run = _lock_unless_held(run)
    if not run.recording or run.recording_purged_at or run.purged_at:
        return
    run.recording_purged_at = timezone.now()
    run.is_indexed = False
    run.next_rerun_at = None
    run.why_not_rerunnable = "Its recording was purged."
    run.save()
    run.awaited.filter(digest=run.recording).delete()
    ConclusionChange.objects.filter(run=run).update(why="")
    run.reruns.exclude(state="done").delete()
    _release(run.team, [run.recording])
    remains.forget_keeper(run)
    if actor != RETENTION:
        remains.note(run, [run.recording])
    audit.record(run.team, actor, Action.PURGED, run.seal_id, f"Its recording. {why}")


def release_again(run: Run, seal: Seal) -> None:
    """Releases what a client may have uploaded for a seal that it sent again, though that was purged."""
    since = run.purged_at or run.recording_purged_at
    if since is None:
        return
    named = {run.recording}
    if run.purged_at:
        with suppress(FormatError):
            named |= referenced(seal, TeamBlobs(run.team), settings.MAX_FILES)
    # What was stored before has been judged, and releasing it would cost a sweep for nothing.
    for batch in batches(sorted(named)):
        Blob.objects.filter(team=run.team, digest__in=batch, stored_at__gte=since).update(released=True)


@transaction.atomic
def set_hold(run: Run, actor: str, why: str) -> None:
    """Places a legal hold on a run, or lifts it if `why` is empty."""
    refuse_purged(run.locked())
    Run.objects.filter(pk=run.pk).update(hold=why)
    audit.record(run.team, actor, Action.CHANGED, run.seal_id, f"legal hold: {why}" if why else "legal hold lifted")


def _withdraw_alerts(run: Run) -> None:
    """Drops a run's alerts that have not gone out, and takes its words from the log of those that have."""
    # The changes go first: an alert that is being queued for one is committed before that change can be deleted.
    ConclusionChange.objects.filter(run=run).delete()
    UnannouncedClaim.objects.filter(run=run).delete()
    run.deliveries.filter(state="queued").update(state="failed", result="Not sent, since its run was purged.")
    run.deliveries.update(headline="About a run that was purged", detail="")


def _blank_causes(run: Run) -> None:
    """Takes the names of a run's files from the causes under which its reruns are ranked on the board."""
    for rerun in run.reruns.filter(cause__regex="^[a-z]+:(artifact|nondeterminism|state):"):
        verdict, layer, subject = rerun.cause.split(":", 2)
        if subject not in ("sealed bytes", "unsealed state"):
            run.reruns.filter(pk=rerun.pk).update(cause=f"{verdict}:{layer}:a purged run")


def _while_unchanged(runs: QuerySet[Run], team: Team, period: str) -> Iterator[Run]:
    """Yields runs that the caller purges, until none is left or a lead changes the setting named `period`."""
    unchanged = Team.objects.filter(pk=team.pk, **{period: getattr(team, period)})
    while unchanged.exists():
        batch = list(runs.order_by("received_at")[:100])
        if not batch:
            return
        yield from batch


def _lock_unless_held(run: Run) -> Run:
    """Locks a run and its team, and refuses if either is under a legal hold."""
    # The team's lock comes first, as in the schedule. A hold that is being placed waits for these, or they for it.
    team = run.team.locked()
    run = run.locked()
    if why := run.hold or team.hold:
        raise Problem(409, "legal_hold", f"This run is under a legal hold, so it can't be purged: {why}")
    return run


def _release(team: Team, digests: Iterable[str]) -> None:
    """Marks blobs for the next sweep to judge."""
    for batch in batches(sorted(digests)):
        Blob.objects.filter(team=team, digest__in=batch, released=False).update(released=True)

"""Keeps the queue of reruns in the database. Each move of a job is one conditional update, so workers may race.

A claim raises the job's attempt number, and each later write names that number. A worker that was thought lost
therefore can't finish a job that another has taken over, and no rerun counts twice.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from replays import causes
from replays.models import Rerun, State
from sealcase.format.report import Cause, Report, Verdict, Witness
from sealcase_web.problems import Problem
from seals import conclusions
from seals.downloads import refuse_purged, refuse_purged_recording
from seals.models import REVOKED, Run, WitnessState
from teams import audit
from teams.models import Action, Team, ids_of

# Seconds before each retry after an error. The schedule can sit out a long outage; a person who waits can't.
SCHEDULED_RETRIES = (5, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)
ASKED_RETRIES = (1, 5)

log = logging.getLogger(__name__)


def refuse_unrerunnable(run: Run) -> None:
    """Refuses a run whose rerun could only be blocked. The API queues one all the same, and its report says why."""
    refuse_purged(run)
    refuse_purged_recording(run)
    if run.why_not_rerunnable:
        raise Problem(409, "not_rerunnable", f"This run can't be rerun. {run.why_not_rerunnable}")
    if run.complete_at is None:
        raise Problem(409, "not_rerunnable", "This run can't be rerun until all of its files are uploaded.")


def ask(run: Run, asked_by: str) -> Rerun:
    """Queues a rerun that someone wants, or returns one that is already waiting."""
    now = timezone.now()
    refuse_purged(run)
    refuse_purged_recording(run)
    audit.record(run.team, asked_by, Action.ASKED, run.seal_id)
    already_waiting = run.reruns.filter(scheduled=False, witness=False, state=State.QUEUED).first()
    if already_waiting:
        return already_waiting
    return run.reruns.create(team=run.team, scheduled=False, asked_by=asked_by, created_at=now, due_at=now)


@transaction.atomic
def ask_for_witness(run: Run, asked_by: str) -> Rerun:
    """Queues a witness that a lead wants. An agent may not, or it could ask until a flaky run passed."""
    run = run.locked()
    refuse_purged(run)
    refuse_purged_recording(run)
    if run.kind != "signed":
        raise Problem(409, "not_signed", "Only a signed seal can be witnessed.")
    audit.record(run.team, asked_by, Action.ASKED, run.seal_id, "a witness")
    return add_witness(run, asked_by)


def add_witness(run: Run, asked_by: str = "") -> Rerun:
    """Queues a witness of a locked run, or returns one that is already waiting."""
    now = timezone.now()
    return run.reruns.filter(witness=True, state=State.QUEUED).first() or run.reruns.create(
        team=run.team, scheduled=False, witness=True, asked_by=asked_by, created_at=now, due_at=now
    )


def open_witnesses(run: Run) -> QuerySet[Rerun]:
    return run.reruns.filter(witness=True).exclude(state=State.DONE)


def waiting() -> QuerySet[Rerun]:
    """Returns the jobs that are due and not yet claimed."""
    return Rerun.objects.filter(state=State.QUEUED, due_at__lte=timezone.now())


def retrying() -> QuerySet[Rerun]:
    """Returns the jobs that wait out the pause after an error."""
    return Rerun.objects.filter(state=State.QUEUED, due_at__gt=timezone.now())


def latest_errors(teams: Sequence[Team], limit: int) -> list[Rerun]:
    """Returns, for some of the teams, a job whose last attempt ended in an error.

    That is one that waits for its next attempt, or else the last that the team's workers tried.
    """
    of_team = Rerun.objects.filter(team=OuterRef("pk"))
    waiting_again = of_team.filter(state=State.QUEUED, errors__gt=0).order_by("-due_at").values("pk")[:1]
    last = of_team.filter(started_at__isnull=False).order_by("-started_at").values("pk")[:1]
    latest = Team.objects.filter(pk__in=ids_of(teams)).values_list(Coalesce(waiting_again, last))
    has_erred = Q(verdict=Verdict.ERROR) | (~Q(state=State.DONE) & Q(errors__gt=0))
    jobs = Rerun.objects.filter(has_erred, pk__in=latest, body__isnull=False)
    return list(jobs.select_related("run__team").order_by("-pk")[:limit])


def claim(worker: str, among: QuerySet[Rerun] | None = None) -> Rerun | None:
    """Takes the next job. Teams take turns, and within a team, those asked for go first."""
    jobs = waiting() if among is None else among
    for team in _teams_in_turn(jobs):
        # Other workers race for the same jobs, so several are tried.
        for pk, attempt in jobs.filter(team=team).order_by("scheduled", "due_at").values_list("pk", "attempt")[:32]:
            taken = {"state": State.RUNNING, "attempt": attempt + 1, "worker": worker, "started_at": timezone.now()}
            unclaimed = Rerun.objects.filter(pk=pk, state=State.QUEUED, attempt=attempt)
            if unclaimed.update(lease_until=_lease_end(), **taken):
                return Rerun.objects.select_related("run__team").get(pk=pk)
    return None


def renew(job: Rerun) -> bool:
    """Extends the lease. Returns False if the job is no longer this worker's."""
    return bool(_held(job).update(lease_until=_lease_end()))


def release(job: Rerun) -> None:
    """Hands a job back unharmed, as a worker does when it is stopped."""
    _held(job).update(state=State.QUEUED, lease_until=None)


def finish(job: Rerun, report: Report, *, retry: bool = True, finished_at: datetime | None = None) -> bool:
    """Stores a report, or queues the job again after an error. Returns False if the report came too late to count."""
    now = timezone.now()
    report = msgspec.structs.replace(report, id=str(job.uid), seal=job.run.seal_id, attempt=job.attempt)
    if job.witness and report.witness is None:
        report = msgspec.structs.replace(report, witness=Witness())
    stored: dict[str, Any] = {"body": msgspec.json.encode(report), "lease_until": None}
    retries = SCHEDULED_RETRIES if job.scheduled or job.witness else ASKED_RETRIES
    if report.verdict == Verdict.ERROR and retry and job.errors < len(retries):
        due_at = now + timedelta(seconds=retries[job.errors])
        return bool(_held(job).update(state=State.QUEUED, due_at=due_at, errors=job.errors + 1, **stored))
    stored["cause"] = causes.key_of(report)
    stored["finished_at"] = finished_at or now
    stored["day"] = stored["finished_at"].date()
    with transaction.atomic():
        # The run's lock comes first, as in a purge.
        job.run.locked()
        done = _held(job).update(state=State.DONE, verdict=report.verdict, **stored)
        if not done:
            return False
        record = Rerun.objects.get(pk=job.pk).record()
        if job.witness:
            conclusions.note_witness_and_log(job.run, report, record)
        else:
            conclusions.apply_and_log(job.run, report, record)
            run = job.run.locked()
            if report.verdict == Verdict.REPRODUCED and _wants_witness(run):
                add_witness(run)
    return True


def _wants_witness(run: Run) -> bool:
    """A witness that gave another result is not repeated, since a flaky run would pass one in the end."""
    is_undecided = run.witness_state in ("", WitnessState.BLOCKED, REVOKED)
    is_wanted = run.team.witness_runs and run.kind == "signed" and run.holds
    return is_wanted and is_undecided and not open_witnesses(run).exists()


def bare_report(verdict: Verdict, layer: str, subject: str, message: str) -> Report:
    """Makes the report of a job that ended without a result from the engine. `finish` fills its ids in."""
    return Report(id="", seal="", verdict=verdict, causes=(Cause(layer, subject, message),))


def requeue_lost() -> None:
    """Ends as an error each attempt whose lease has run out, so that its job is retried."""
    for job in Rerun.objects.filter(state=State.RUNNING, lease_until__lt=timezone.now()).select_related("run"):
        log.warning("Worker %s was lost during rerun %s", job.worker, job.uid)
        finish(job, bare_report(Verdict.ERROR, "environment", "worker", "The worker stopped answering."))


def _teams_in_turn(jobs: QuerySet[Rerun]) -> list[int]:
    """Orders teams by how few reruns they have running, and then by how long ago they were last served."""
    started = Rerun.objects.filter(team=OuterRef("pk"), started_at__isnull=False).order_by("-started_at")
    teams = Team.objects.filter(Exists(jobs.filter(team=OuterRef("pk"))))
    teams = teams.annotate(served=Subquery(started.values("started_at")[:1]))
    in_turn = list(teams.order_by(F("served").asc(nulls_first=True)).values_list("pk", flat=True))
    if len(in_turn) > 1:
        running = Counter(Rerun.objects.filter(state=State.RUNNING).values_list("team", flat=True))
        in_turn.sort(key=running.__getitem__)
    return in_turn


def _held(job: Rerun) -> QuerySet[Rerun]:
    """Selects the job only while this attempt still holds it."""
    return Rerun.objects.filter(pk=job.pk, state=State.RUNNING, attempt=job.attempt)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RERUN_LEASE_SECONDS)

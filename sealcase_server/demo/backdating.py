"""Files the demo's runs and reruns under earlier days. Seals and verdicts stay as they were made.

Only what the server itself dates is moved: when a run arrived, and when a rerun finished. A run's day follows from its
arrival, and a rerun's date is set before it is logged, so the log and `fsck` agree with every row.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

from replays import queue, worker
from replays.models import State
from seals import due
from seals.ingest import rows
from seals.models import Run
from teams.models import Team

_RERUN_AFTER = timedelta(seconds=30)


@contextmanager
def schedule_paused(team: Team) -> Iterator[None]:
    """Keeps the schedule from rerunning a new run under today's date before it has been moved."""
    teams = Team.objects.filter(pk=team.pk)
    teams.update(daily_budget=0)
    try:
        yield
    finally:
        teams.update(daily_budget=None)


def backdate(run: Run, days: int) -> None:
    """Moves a run's arrival back. Of its reruns, the schedule is left with those that are still to come."""
    now = timezone.now()
    run.received_at = run.complete_at = now - timedelta(days=days, minutes=5)
    run.scheduled_at = now
    run.next_rerun_at = due.next_due(run, run.team)
    run.save(update_fields=["received_at", "complete_at", "scheduled_at", "next_rerun_at"])
    rows.restore(run, run.seal())


def rerun_at_age(run: Run, days: float, stopping: Callable[[], bool]) -> None:
    """Reruns a moved run now, and files the result under the day on which it had this age, unless that is done."""
    assert run.complete_at
    then = run.complete_at + timedelta(days=days)
    if stopping() or then + _RERUN_AFTER > timezone.now():
        return
    # A run has one open scheduled rerun at most. One that ended in an error is left to the workers.
    if run.reruns.filter(scheduled=True).exclude(state=State.DONE).exclude(age_days=days).exists():
        return
    # It is due only later, so that no worker takes it first. One that a stopped demo left is taken up again.
    times = {"created_at": then, "due_at": timezone.now() + timedelta(hours=1)}
    run.reruns.get_or_create(team=run.team, scheduled=True, age_days=days, defaults=times)
    job = queue.claim(worker.own_name(), run.reruns.filter(scheduled=True, age_days=days, state=State.QUEUED))
    if job:
        worker.carry_out(job, stopping, finished_at=then + _RERUN_AFTER)

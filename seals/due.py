"""Works out when a run's next scheduled rerun is due. `Team.rerun_days` count from its last file's arrival."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from seals.models import Conclusion, Run
from teams.models import Team

CLOSED = (Conclusion.WITHDRAWN, Conclusion.SUPERSEDED)


def next_due(run: Run, team: Team) -> datetime | None:
    """Returns the time of the run's next scheduled rerun, if it is to have one."""
    if run.complete_at is None or run.why_not_rerunnable or run.lot >= team.sample_rate or run.conclusion in CLOSED:
        return None
    times = [run.complete_at + timedelta(days=days) for days in team.rerun_days]
    if run.scheduled_at:
        # The rerun that was queued last covers every time that had passed by then, so a backlog never doubles.
        times = [time for time in times if time > run.scheduled_at]
    return min(times, default=None)


def latest_passed(rerun_days: Iterable[float], age: timedelta) -> float | None:
    """Returns the last day of a schedule that a run of this age has reached."""
    return max((days for days in rerun_days if timedelta(days=days) <= age), default=None)


def reschedule(team: Team) -> None:
    """Applies a changed schedule to the runs that the team has. Times in the past are not made up for."""
    now = timezone.now()
    runs = Run.objects.filter(team=team)
    dropped = runs.filter(next_rerun_at__isnull=False)
    if team.rerun_days:
        # A run that is due already stays due, unless it has left the sample.
        dropped = dropped.filter(Q(next_rerun_at__gt=now) | Q(lot__gte=team.sample_rate))
    dropped.update(next_rerun_at=None)
    sampled = runs.filter(why_not_rerunnable="", lot__lt=team.sample_rate).exclude(conclusion__in=CLOSED)
    for days in sorted(team.rerun_days):
        wait = timedelta(days=days)
        sampled.filter(next_rerun_at=None, complete_at__gt=now - wait).update(next_rerun_at=F("complete_at") + wait)

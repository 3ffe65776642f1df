"""When a run's next scheduled rerun is due. The team's `rerun_days` count from the moment that nothing was missing."""

from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from seals.models import Conclusion, Run
from teams.models import Team

CLOSED = (Conclusion.WITHDRAWN, Conclusion.SUPERSEDED)


def next_due(run: Run, team: Team) -> datetime | None:
    """Times that passed while a rerun was already waiting are covered by it, so a backlog never doubles."""
    if run.complete_at is None or run.why_not_rerunnable or run.lot >= team.sample_rate or run.conclusion in CLOSED:
        return None
    times = (run.complete_at + timedelta(days=days) for days in team.rerun_days)
    return min((time for time in times if run.scheduled_at is None or time > run.scheduled_at), default=None)


def reschedule(team: Team) -> None:
    """Apply a changed schedule to the runs that the team has. Times in the past are not made up for."""
    now = timezone.now()
    runs = Run.objects.filter(team=team)
    dropped = Q(next_rerun_at__gt=now) | Q(lot__gte=team.sample_rate) if team.rerun_days else Q()
    runs.filter(dropped, next_rerun_at__isnull=False).update(next_rerun_at=None)
    sampled = runs.filter(why_not_rerunnable="", lot__lt=team.sample_rate).exclude(conclusion__in=CLOSED)
    for days in sorted(team.rerun_days):
        wait = timedelta(days=days)
        sampled.filter(next_rerun_at=None, complete_at__gt=now - wait).update(next_rerun_at=F("complete_at") + wait)

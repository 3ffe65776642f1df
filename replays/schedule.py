"""Turns runs that are due into jobs, within each team's daily budget."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from replays.models import Rerun, State
from seals import due
from seals.models import Run
from teams import audit
from teams.models import Team

# The rest of a backlog waits in the runs' own due times, so claiming stays quick however long it is.
MAX_QUEUED = 200

# The bounds of a schedule, for the API and for the settings page.
MAX_RERUNS = 20
MAX_DAYS = 3650
MAX_BUDGET = 10**9


def queue_due() -> int:
    """Queues a rerun of the runs that are due, as far as each team has room. Returns how many."""
    now = timezone.now()
    teams = Team.objects.filter(Exists(due_runs(now).filter(team=OuterRef("pk"))))
    return sum(_queue_for(team, now) for team in teams if _room(team, now) > 0)


def due_runs(now: datetime) -> QuerySet[Run]:
    return Run.objects.filter(next_rerun_at__lte=now)


def spent_today(team: Team, now: datetime) -> int:
    """Counts the scheduled reruns that were queued on this UTC day."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return team.reruns.filter(scheduled=True, created_at__gte=midnight).count()


@transaction.atomic
def change(team: Team, actor: str, **settings: Any) -> Team:
    """Changes a team's schedule, for the runs that it already has too. Returns the team as it is now."""
    team = team.locked()
    before = (team.rerun_days, team.sample_rate)
    audit.change(team, actor, "schedule", **settings)
    if (team.rerun_days, team.sample_rate) != before:
        due.reschedule(team)
    return team


def _room(team: Team, now: datetime) -> int:
    """Returns how many more scheduled reruns the team may queue now. That may be less than none."""
    room = MAX_QUEUED - team.reruns.filter(scheduled=True, state=State.QUEUED).count()
    if team.daily_budget is None:
        return room
    return min(room, team.daily_budget - spent_today(team, now))


@transaction.atomic
def _queue_for(team: Team, now: datetime) -> int:
    # Two schedulers must not both spend the last of a budget.
    team = team.locked()
    runs = due_runs(now).filter(team=team).order_by("next_rerun_at").select_for_update(no_key=True)
    batch = list(runs[: max(_room(team, now), 0)])
    open_jobs = Rerun.objects.filter(run__in=batch, scheduled=True).exclude(state=State.DONE)
    covered = set(open_jobs.values_list("run", flat=True))
    for run in batch:
        run.scheduled_at = now
        run.next_rerun_at = due.next_due(run, team)
    Run.objects.bulk_update(batch, ["scheduled_at", "next_rerun_at"])
    return len(Rerun.objects.bulk_create(_job_for(run, team, now) for run in batch if run.pk not in covered))


def _job_for(run: Run, team: Team, now: datetime) -> Rerun:
    age_days = due.latest_passed(team.rerun_days, now - (run.complete_at or now))
    return Rerun(run=run, team=team, scheduled=True, age_days=age_days, created_at=now, due_at=now)

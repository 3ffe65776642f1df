"""Measures the backlog of reruns and the storage of some teams, for the board and for Prometheus."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import BigIntegerField, Count, Min, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from metrics.models import Usage
from replays import queue, schedule
from seals.models import Blob, Chunk
from teams.models import Team, ids_of

MAX_COUNTED = 1000
"""A page counts no further than this, so that a backlog can't slow it down."""

# A blob in a pack takes its `length` there, and one in an object its whole `size`. Chunks count for themselves.
_STORED = Sum(Coalesce("length", "size", output_field=BigIntegerField()), default=0)


@dataclass(frozen=True)
class Vitals:
    """Holds how many reruns wait (`is_more` if counting stopped short), since when, and the bytes stored."""

    waiting: int
    is_more: bool
    oldest: datetime | None
    stored: int


def vitals(teams: Sequence[Team], limit: int | None = MAX_COUNTED) -> Vitals:
    counts: list[int] = []
    times: list[datetime] = []
    # A rerun waits as a job, for its next attempt after an error, or behind the jobs as a run that is due.
    backlogs: list[tuple[QuerySet[Any], str]] = [
        (queue.waiting(), "due_at"),
        (queue.retrying(), "created_at"),
        (schedule.due_runs(timezone.now()), "next_rerun_at"),
    ]
    team_ids = ids_of(teams)
    for rows, field in backlogs:
        counts.append(rows.filter(team__in=team_ids)[:limit].count())
        if counts[-1]:
            # An index gives each team's oldest, where one query for all teams would sort their whole backlogs.
            oldest = rows.filter(team=OuterRef("pk")).order_by(field).values(field)[:1]
            times.append(Team.objects.filter(pk__in=team_ids).aggregate(time=Min(Subquery(oldest)))["time"])
    return Vitals(sum(counts), limit in counts, min(filter(None, times), default=None), stored_bytes(teams))


def stored_bytes(teams: Sequence[Team]) -> int:
    """Returns what these teams store: exactly if that is little, and otherwise as it was last measured."""
    team_ids = ids_of(teams)
    tables = (model.objects.filter(team__in=team_ids).order_by("team", "digest") for model in (Blob, Chunk))
    few = [rows[:MAX_COUNTED].aggregate(stored=_STORED, count=Count("pk")) for rows in tables]
    if all(each["count"] < MAX_COUNTED for each in few):
        return sum(int(each["stored"]) for each in few)
    sizes = dict(Usage.objects.filter(team__in=team_ids).values_list("team", "size"))
    return sum(sizes.values()) + sum(_measure(team).size for team in teams if team.pk not in sizes)


def measure_usage() -> None:
    for team in Team.objects.all():
        _measure(team)


def _measure(team: Team) -> Usage:
    size = sum(model.objects.filter(team=team).aggregate(stored=_STORED)["stored"] for model in (Blob, Chunk))
    usage, _ = Usage.objects.update_or_create(team=team, defaults={"size": size})
    return usage

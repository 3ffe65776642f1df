"""The board's own health: the queue, the workers and the storage."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import BigIntegerField, Count, QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from metrics.models import Usage
from replays import queue, schedule
from seals.models import Blob
from teams.models import Team

COUNTED = 1000
"""A page counts no further than this, so that a backlog can't slow it down."""

_STORED = Sum(Coalesce("length", "size", output_field=BigIntegerField()), default=0)


@dataclass(frozen=True)
class Vitals:
    waiting: int
    is_more: bool
    oldest: datetime | None
    stored: int


def vitals(teams: Sequence[Team], limit: int | None = COUNTED) -> Vitals:
    """A rerun waits as a job, or behind the jobs as a run that is due."""
    counts, times = list[int](), list[datetime]()
    for team in teams:
        for rows, field in ((queue.waiting(), "due_at"), (schedule.due_runs(timezone.now()), "next_rerun_at")):
            due = rows.filter(team=team).order_by(field).values_list(field, flat=True)
            counts.append(due[:limit].count())
            times += due[:1] if counts[-1] else []
    return Vitals(sum(counts), limit in counts, min(times, default=None), sum(map(stored_bytes, teams)))


def stored_bytes(team: Team) -> int:
    """Exact for a small team. For a large one, as it was last measured."""
    few = _blobs(team).order_by("digest")[:COUNTED].aggregate(stored=_STORED, count=Count("pk"))
    if few["count"] < COUNTED:
        return int(few["stored"])
    return (Usage.objects.filter(team=team).first() or _measure(team)).size


def measure_usage() -> None:
    for team in Team.objects.all():
        _measure(team)


def _measure(team: Team) -> Usage:
    return Usage.objects.update_or_create(team=team, defaults={"size": _blobs(team).aggregate(n=_STORED)["n"]})[0]


def _blobs(team: Team) -> QuerySet[Blob]:
    return Blob.objects.filter(team=team)

"""Keep the tallies true. A block that changed is counted again from its rows, so a tally never drifts."""

from collections import defaultdict
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from metrics.definitions import ARTIFACT_COUNTS, RERUN_COUNTS, RUN_COUNTS
from metrics.models import Tally
from replays.models import Rerun, State
from seals.changes import BLOCK
from seals.models import Artifact, Change, Run
from teams.models import Team


def refresh(team: Team | None = None) -> None:
    """Bring one team's tallies, or all, up to every write that was committed before this call."""
    changes = Change.objects.filter(team=team) if team else Change.objects.all()
    for team_id, block in list(changes.values_list("team", "block").distinct()):
        _recount(team_id, block)


@transaction.atomic
def _recount(team_id: int, block: int) -> None:
    # Recounts of one team take turns, so an older count can't overwrite a newer one. Seals go on arriving.
    Team.objects.select_for_update(no_key=True).get(pk=team_id)
    # The notes go first: a write that commits from here on keeps its own.
    if not Change.objects.filter(team_id=team_id, block=block).delete()[0]:
        return
    span = (block * BLOCK, (block + 1) * BLOCK - 1)
    of_runs = Q(run__gte=span[0], run__lte=span[1], run__team_id=team_id, run__counted=True)
    days: dict[date, dict[str, int]] = defaultdict(dict)
    _count(days, Run.objects.filter(team_id=team_id, pk__range=span, counted=True), "day", RUN_COUNTS)
    _count(days, Artifact.objects.filter(of_runs), "run__day", ARTIFACT_COUNTS)
    _count(days, Rerun.objects.filter(of_runs, scheduled=True, state=State.DONE), "day", RERUN_COUNTS)
    Tally.objects.filter(team_id=team_id, block=block).delete()
    Tally.objects.bulk_create(Tally(team_id=team_id, block=block, day=day, **counts) for day, counts in days.items())


def _count(days: dict[date, dict[str, int]], rows: QuerySet[Any], day: str, conditions: dict[str, Q]) -> None:
    counts = {f"count_{name}": Count("pk", filter=condition or None) for name, condition in conditions.items()}
    for row in rows.values(day).annotate(**counts):
        days[row[day]].update({name: row[f"count_{name}"] for name in conditions})
